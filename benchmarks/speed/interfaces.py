"""Each feature of the default model through each interface, as a user would time it.

The rows are simulated, and one in 20 has a label. The command, the pipe and the service are timed
from the start of their processes, with the kernels already compiled.
"""

import copy
import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import leastaction as la
from benchmarks.report import Target, print_frame
from benchmarks.service.served import COMMAND, Client, Served
from benchmarks.speed.forest import forest, standardised

SIZES = (3_000, 6), (30_000, 40)  # rows and inputs
FEATURES: dict[str, dict[str, Any]] = {
    "none": {},
    "base": {"base": "x0"},
    "sign": {"sign": "x1=+"},
    "ramp": {"ramp": "10min"},
    "derive": {"derive": "r = x1 * x2"},
    "spec": {"spec": ",1"},
    "ahead": {"ahead": "30min"},
    "hindsight": {"hindsight": True},
}
IN_PYTHON = {
    "none": {},
    "base": {"base": "x0"},
    "sign": {"signs": {"x1": 1}},
    "ramp": {"ramp": 600},
}
_BATCH, _PEER_ROWS = 1000, 3000


def table(rows: int, inputs: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    X = lfilter([0.2], [1, -0.98], rng.normal(size=(rows, inputs)), axis=0).round(4)
    y = (X[:, 0] + np.tanh(X[:, 1]) + rng.normal(0, 0.1, rows)).round(4)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=np.where(np.arange(rows) % 20, np.nan, y))
    frame.insert(0, "time", pd.date_range("2024-01-01", periods=rows, freq="min"))
    return frame


def _seconds(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - start


def _by_row(frame: pd.DataFrame, told: dict[str, Any]) -> float:
    model, rows = la.Regressor(**told), frame.iloc[:, 1:-1].to_dict("records")
    given = zip(frame["time"], rows, frame["y"].tolist(), strict=True)
    return _seconds(lambda: [model.step(*row) for row in given])


def _by_command(file: Path, flags: list[str], piped: bool) -> float:
    line = [sys.executable, "-m", "leastaction", "learn", "-" if piped else str(file), *flags]
    line += ["--predictions", str(file.with_name("out.csv"))]
    text = file.read_bytes() if piped else b""
    return _seconds(subprocess.run, line, input=text, check=True, capture_output=True)


def _by_service(frame: pd.DataFrame, flags: list[str], model: Path) -> float:
    rows = json.loads(frame.to_json(orient="records", date_format="iso"))
    bodies = [json.dumps(rows[k : k + _BATCH]).encode() for k in range(0, len(rows), _BATCH)]
    start = time.perf_counter()
    with (
        Served([*COMMAND, "--model", model, *flags], model.with_suffix(".log")) as served,
        closing(Client(served.port)) as client,
    ):
        for body in bodies:
            client.raw("POST", "/rows", body)
        return time.perf_counter() - start


def _times(frame: pd.DataFrame, folder: Path, name: str) -> dict[str, float]:
    given, file = FEATURES[name], folder / "rows.csv"
    flags = ["--target=y", *(f"--{k}" if x is True else f"--{k}={x}" for k, x in given.items())]
    live = name != "hindsight"
    return {
        "`step`": _by_row(frame, IN_PYTHON[name]) if name in IN_PYTHON else np.nan,
        "`la.learn`": _seconds(la.learn, frame, target="y", **given),
        "Command": _by_command(file, flags, False),
        "Pipe": _by_command(file, flags, True) if live else np.nan,
        "Service": _by_service(frame, flags, folder / f"{name}.npz") if live else np.nan,
    }


def _questions(frame: pd.DataFrame, folder: Path) -> dict[str, float]:
    model, last, path = la.Regressor(), frame["time"].iloc[-100], folder / "m.npz"
    model.run(frame["time"], frame.iloc[:, 1:-1], frame["y"])
    fresh = copy.deepcopy(model)
    return {
        "First `forecast`": _seconds(model.forecast, 1800),
        "Next `forecast`": _seconds(model.forecast, 1800, {"x1": 0.0}),
        "`contributions`": _seconds(fresh.contributions, last),
        "`explain`": _seconds(model.explain),
        "`save`": _seconds(model.save, path),
        "`load`": _seconds(la.load, path),
    }


def _peer(frame: pd.DataFrame) -> float:
    """Seconds a row of River's forest, on rows that are prepared beforehand."""
    values = standardised(frame.iloc[:_PEER_ROWS, 1:].to_numpy())
    rows = [dict(enumerate(x)) for x in values[:, :-1].tolist()]
    return _seconds(forest, rows, values[:, -1].tolist()) / len(rows)


def run(_: int) -> list[Target]:
    """Each is run once."""
    la.learn(table(100, 3), target="y")
    targets, questions = [], {}
    for rows, inputs in SIZES:
        frame, size = table(rows, inputs), f"{rows:,} rows of {inputs} inputs"
        with TemporaryDirectory() as name:
            frame.to_csv(Path(name) / "rows.csv", index=False)
            times = pd.DataFrame({each: _times(frame, Path(name), each) for each in FEATURES}).T
            questions[size] = _questions(frame, Path(name))
        peer = rows * _peer(frame)
        print_frame(f"Seconds for {size}; River's forest: {peer:.2g}", times.rename_axis("Feature"))
        for way, own in times.loc["none"].iloc[: 2 if rows <= _PEER_ROWS else None].items():
            targets.append(Target(f"river_arf / {way}, {size}", peer / own, least=2))
    print_frame("Milliseconds a call", 1e3 * pd.DataFrame(questions).rename_axis("Call"))
    return targets
