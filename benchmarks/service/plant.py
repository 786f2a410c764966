"""Sensors of a settings file on a simulated plant's OPC UA server: restarts, and memory."""

import json
import re
import shutil
import signal
import time
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import leastaction as la
from benchmarks.report import Target, print_table
from benchmarks.service.historian import Historian
from benchmarks.service.served import COMMAND, PATIENCE, Client, Served
from leastaction.models.packing import pack

START = datetime(2024, 5, 1, tzinfo=UTC)
BURST = 40  # rows


def _minute(number: float) -> datetime:
    return START + timedelta(minutes=number)


def _served(folder: Path, url: str, sensors: Iterable[str], inputs: list[str]) -> Served:
    """A sensor has the nodes `NAME_INPUT`, `NAME_y` for its target and `NAME_out` to write."""
    lines = ['target = "y"', f"inputs = {json.dumps(inputs)}", 'every = "1min"']
    lines += ['checkpoint = "10s"', "[opcua]", f'url = "{url}"', 'security = "none"']
    for name in sensors:
        lines += [f"[sensors.{name}]", f'model = "{name}.npz"', f'write.y = "ns=2;s={name}_out"']
        lines += [f'tags.{tag} = "ns=2;s={name}_{tag}"' for tag in (*inputs, "y")]
    (folder / "plant.toml").write_text("\n".join(lines))
    return Served([*COMMAND, folder / "plant.toml"], folder / "log")


def _wait_for(server: Historian, sensors: Iterable[str], minute: int) -> None:
    deadline = time.monotonic() + PATIENCE
    while any(server.get(f"{name}_out").SourceTimestamp != _minute(minute) for name in sensors):
        if time.monotonic() > deadline:
            raise RuntimeError(f"row {minute} was not answered")
        time.sleep(0.02)


def over_opcua(restarts: int) -> list[Target]:
    """In the midst of each burst of readings, the server restarts or the service is killed."""
    rng, model, wrong = np.random.default_rng(0), la.Regressor(), 0
    with TemporaryDirectory() as name, Historian(["m_a", "m_b", "m_y", "m_out"]) as server:
        server.set(START, m_a=0, m_b=0)
        model.step(START, row := {"a": 0.0, "b": 0.0})
        with _served(Path(name), server.url, ["m"], ["a", "b"]) as served:
            _wait_for(server, ["m"], 0)
            for turn in range(restarts):
                cut = rng.integers(BURST)
                for step, minute in enumerate(range(turn * BURST + 1, (turn + 1) * BURST + 1)):
                    if step == cut:
                        time.sleep(rng.uniform(0, 3))
                        served.stop(signal.SIGKILL) if turn % 2 else server.stop()
                    if rng.random() < 0.5:
                        server.set(_minute(minute - rng.uniform(0, 0.9)), m_b=(b := rng.normal()))
                        row = row | {"b": b}
                    server.set(_minute(minute), m_a=(a := rng.normal()))
                    row, y = row | {"a": a}, None
                    if rng.random() < 0.2:
                        server.set(_minute(minute), m_y=(y := 2 * a - row["b"]))
                    expected = model.step(_minute(minute), row, y)
                served.start() if turn % 2 else server.start()
                _wait_for(server, ["m"], minute)
                wrong += server.get("m_out").Value.Value != expected
            served.stop()
        ours = la.load(Path(name) / "m.npz")
    lost = sum(abs(ours.counts[name] - count) for name, count in model.counts.items())
    try:
        np.testing.assert_equal(*(pack(each)["state"]["agent"] for each in (ours, model)))
    except AssertionError:
        lost = max(lost, 1)
    title = f"{restarts} restarts over OPC UA"
    print_table(title, ["Rows", "Labels"], [(model.counts["rows"], model.counts["labels"])])
    return [
        Target(f"Estimates written unlike an unbroken run's, {title}", wrong, 0),
        Target(f"Differences from its model, {title}", lost, 0),
    ]


def sensors(count: int = 20, tags: int = 30, days: int = 45, live: int = 30) -> list[Target]:
    """Each model has had a row a minute and a result every two hours, and goes on over OPC UA."""
    rng, rows = np.random.default_rng(0), days * 1440
    names, inputs = [f"s{i}" for i in range(count)], [f"x{j}" for j in range(tags)]
    read = [f"{name}_{tag}" for name in names for tag in inputs]
    nodes = [*read, *(f"{name}_{end}" for name in names for end in ("y", "out"))]
    X = rng.normal(size=(tags, rows)).cumsum(axis=1) / 100
    y = np.where(np.arange(rows) % 120, np.nan, X[0] - X[1] + rng.normal(0, 0.05, rows))
    table = {"time": [_minute(i - rows).isoformat() for i in range(rows)], "y": y}
    with TemporaryDirectory() as place, Historian(nodes) as server:
        folder = Path(place)
        la.learn(table | dict(zip(inputs, X, strict=True)), target="y", model=folder / "m.npz")
        for name in names:
            shutil.copy(folder / "m.npz", folder / f"{name}.npz")
        served = _served(folder, server.url, names, inputs)
        with served, closing(Client(served.port)) as client:
            for minute in range(live):
                values = np.tile(X[:, -1], count) + rng.normal(0, 0.01, len(read))
                server.set(_minute(minute), **dict(zip(read, values, strict=True)))
                if minute % 10 == 9:
                    server.set(_minute(minute), **{f"{x}_y": values[0] - values[1] for x in names})
                    _wait_for(server, names, minute)
                    time.sleep(10)  # for a checkpoint of each
            for name in names:
                client.raw("GET", f"/{name}/view")
            status = Path(f"/proc/{served.process.pid}/status").read_text()
    most = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    print_table(
        f"{count} sensors of {tags} tags", ["Rows each", "Most resident MB"], [(rows + live, most)]
    )
    return [Target(f"Memory of {count} sensors, in MB", most, 1000)]
