"""What the history and the checkpoints cost, on simulated rows a minute apart."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.report import Target, print_table
from benchmarks.service.costs import on_disk, serving
from benchmarks.service.served import Client
from leastaction.serve import earlier
from leastaction.serve.sensor.opening import Wanted
from leastaction.serve.service import ROWS, TAGS, Service

DAY = 1440  # rows
PERIOD = 240  # rows between two labels


def _rows(tags: int) -> Iterator[dict[str, Any]]:
    rng, names = np.random.default_rng(0), [f"x{k}" for k in range(tags)]
    for number in count():
        x = rng.normal(size=tags).round(4).tolist()
        row = {"time": f"{np.datetime64('2024-01-01T00:00') + number}:00Z"}
        label = {} if number % PERIOD else {"y": x[0] - x[1] + rng.normal(0, 0.1)}
        yield row | dict(zip(names, x, strict=True)) | label


def _body(given: object) -> bytes:
    return json.dumps(given).encode()


def _written() -> int:
    """Bytes that this process has sent to the disk, as Linux counts them."""
    lines = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(lines["write_bytes"])


def day(tags: int = 100, before: int = 45, tagged: int = 60) -> list[Target]:
    """A day of a service whose model has had so many days `before`, and so has its full size.

    It runs in this process, so that the clock's work can be done after each row with no wait. A
    message for each tag is measured over so many minutes.
    """
    rows = _rows(tags)
    with on_disk() as folder:
        service = Service(Wanted.of(folder / "m.npz", {"target": "y"}), 1)
        with service.running(), ThreadPoolExecutor(1) as pool:
            for _ in range(before):
                service.take(ROWS, _body(list(islice(rows, DAY))))
            service.checkpoint()
            start, kept = _written(), (folder / "m.npz.history").stat().st_size / before
            for row in islice(rows, DAY):
                service.take(ROWS, _body(row))
                with service.settled():
                    pass
            for _ in range(24):
                service.expire()
            by_row, start = _written() - start, _written()
            for file in earlier.kept(service.path).values():  # so that today's is copied again
                file.unlink()
            saving, waits = pool.submit(service.checkpoint), []
            while not saving.done():
                body, began = _body(next(rows)), time.perf_counter()
                service.take(ROWS, body)
                waits.append(time.perf_counter() - began)
                time.sleep(0.01)
            saving.result()
            saved, start = _written() - start, _written()
            for row in islice(rows, tagged):
                for tag in row.keys() - {"time"}:
                    sent = {"time": row["time"], "value": row[tag]}
                    service.take(TAGS, _body({"every": "1min", "tag": tag, "sent": sent}))
                with service.settled():
                    pass
            by_tag, model = (_written() - start) * DAY / tagged, service.path.stat().st_size
    sizes = {
        "The model's file": model,
        "Written for a day's rows, a request each": by_row,
        "The same, with a message for each tag": by_tag,
        "Written for a checkpoint, with its earlier copy": saved,
        "The history's file, for each day": kept,
    }
    print_table(
        f"{tags} tags, a row a minute", ["What", "MB"], [(x, n / 1e6) for x, n in sizes.items()]
    )
    return [
        Target("GB written a day, a request for each row", (by_row + saved) / 1e9, 1),
        Target("GB written a day, a message for each tag", (by_tag + saved) / 1e9, 1),
        Target("Seconds of the longest request during a checkpoint", max(waits), 1, strict=True),
    ]


def year() -> list[Target]:
    """The first request for each chart is timed, over HTTP."""
    rows, table = _rows(2), []
    with on_disk() as folder, serving(folder) as served, closing(Client(served.port)) as client:
        for _ in range(73):
            client.raw("POST", "/rows", _body(list(islice(rows, 5 * DAY))))
        first = np.datetime64("2024-01-01", "s").astype(float)
        for days in 365, 30, 1:
            began = time.perf_counter()
            chart = client.ask("GET", f"/chart?start={first}&end={first + 86400 * days}")
            seconds = time.perf_counter() - began
            table.append((days, sum(chart["rows"]), len(chart["t"]), len(chart["labels"]), seconds))
    print_table("Charts", ["Days", "Rows", "Buckets", "Labels", "Seconds"], table)
    return [Target("Seconds for a year's chart", table[0][-1], 1)]
