"""What the service costs, on simulated rows with ten inputs and a label on one in twenty."""

import csv
import json
import mmap
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.report import Target, print_table
from benchmarks.service.served import COMMAND, Client, Served
from benchmarks.speed.command import cost, learn, write_rows

PERIOD = 20
BATCH = 1000


@contextmanager
def on_disk() -> Iterator[Path]:
    """In the working directory, since /tmp may be memory, where a commit costs nothing."""
    with TemporaryDirectory(dir=".", prefix=".served-") as name:
        yield Path(name).resolve()


def serving(folder: Path, name: str = "m", *options: str) -> Served:
    line = *COMMAND, "--model", folder / f"{name}.npz", "--target", "y", *options
    return Served(line, folder / f"{name}.log")


def _bodies(file: Path, size: int, **more: Any) -> Iterator[bytes]:
    with file.open(encoding="utf-8") as text:
        rows = (
            {name: x if name == "time" else float(x) for name, x in row.items() if x} | more
            for row in csv.DictReader(text)
        )
        while batch := list(islice(rows, size)):
            yield json.dumps(batch).encode()


def _timed(client: Client, body: bytes) -> float:
    start = time.perf_counter()
    client.raw("POST", "/rows", body)
    return time.perf_counter() - start


def latency(rows: int = 4000, turn: int = 20) -> list[Target]:
    """The two take turns of a few requests, so that they share any noise."""
    with on_disk() as folder, ExitStack() as stack:
        bodies = list(_bodies(write_rows(folder / "in.csv", rows, PERIOD), 1))
        bare = Served(
            ["-m", "benchmarks.service.bare_route", folder / "bare.db"], folder / "bare.log"
        )
        servers = {"bare route": stack.enter_context(bare)}
        servers["service"] = stack.enter_context(serving(folder))
        own = {name: stack.enter_context(closing(Client(x.port))) for name, x in servers.items()}
        times: dict[str, list[float]] = {name: [] for name in servers}
        for start in range(0, rows, turn):
            for name, client in own.items():
                times[name] += [_timed(client, body) for body in bodies[start : start + turn]]
    figures = {name: _milliseconds(each[rows // 10 :]) for name, each in times.items()}
    table = [(name, *each) for name, each in figures.items()]
    print_table("One row a request, in ms", ["Server", "Median", "Mean", "99th percentile"], table)
    ratio = figures["service"][0] / figures["bare route"][0]
    return [Target("One row, service / bare route, medians", ratio, 2)]


def _milliseconds(seconds: list[float]) -> list[float]:
    return [
        1e3 * float(x) for x in (np.median(seconds), np.mean(seconds), np.quantile(seconds, 0.99))
    ]


def batches(rows: int = 100_000, repeats: int = 3) -> list[Target]:
    """Neither start is counted: the command's time on a few rows is taken off its time on all."""
    rounds = []
    with on_disk() as folder:
        few, long = (write_rows(folder / f"{n}.csv", n, PERIOD) for n in (100, rows))
        bodies, output = list(_bodies(long, BATCH)), ("--predictions", folder / "out.csv")
        for repeat in range(repeats):
            with serving(folder, str(repeat)) as served, closing(Client(served.port)) as client:
                ours = sum(_timed(client, body) for body in bodies)
            whole, start = (cost(learn(file, *output, "--status")).seconds for file in (long, few))
            rounds.append((ours, whole, start))
    ours, whole, start = np.min(rounds, axis=0).tolist()
    rates = {f"service, batches of {BATCH:,}": rows / ours, "learn": rows / (whole - start)}
    print_table(
        f"{rows:,} rows", ["Way", "Rows a second"], [(x, round(y)) for x, y in rates.items()]
    )
    return [Target("Rate in batches / the command's", (whole - start) / ours, least=0.5)]


def clients(count: int = 10, rows: int = 1000) -> list[Target]:
    """Each is a device of one fleet, and sends its next row as soon as it has an answer."""
    with on_disk() as folder, serving(folder, "m", "--by", "unit") as served:
        file = write_rows(folder / "in.csv", rows, PERIOD)

        def send(bodies: list[bytes]) -> list[float]:
            with closing(Client(served.port)) as client:
                return [_timed(client, body) for body in bodies]

        each = [list(_bodies(file, 1, unit=f"u{number}")) for number in range(count)]
        start = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            times = [seconds for own in pool.map(send, each) for seconds in own]
        rate = round(len(times) / (time.perf_counter() - start))
    header = ["Median", "Mean", "99th percentile", "Requests a second"]
    print_table(f"{count} clients at once, in ms", header, [(*_milliseconds(times), rate)])
    return []


def memory(rows: int) -> list[Target]:
    """Resident memory, as Linux has it, and the size of the history's files."""
    table, every = [], max(rows // BATCH // 10, 1)
    with on_disk() as folder, serving(folder) as served, closing(Client(served.port)) as client:
        bodies = _bodies(write_rows(folder / "in.csv", rows, PERIOD), BATCH)
        for number, body in enumerate(bodies, 1):
            client.raw("POST", "/rows", body)
            if number % every == 0:
                client.raw("GET", "/view")
                pages = int(Path(f"/proc/{served.process.pid}/statm").read_text().split()[1])
                history = sum(file.stat().st_size for file in folder.glob("m.npz.history*"))
                table.append((number * BATCH, pages * mmap.PAGESIZE / 1e6, history / 1e6))
    print_table("The service as rows come", ["Rows", "Resident MB", "History MB"], table)
    sizes = [size for _, size, _ in table]
    early, late = max(sizes[:3]), max(sizes[3:])
    return [Target("Most memory later / in the first 30% of the rows", late / early, 1.1)]
