"""Time the reading of tables: a wide CSV file beside pandas, and `la.learn` beside `run`."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.timing import best_seconds
from leastaction.tables.batches import Batch
from leastaction.tables.feed import Feed
from leastaction.tables.reading import Reading


def ours(path: Path) -> Floats:
    """All that `learn` does before a model sees the rows."""
    items = Feed(path, Reading(targets=["y"])).batches()
    return np.array([item.X[-1, -1] for item in items if isinstance(item, Batch)])


def theirs(path: Path) -> Floats:
    return pd.read_csv(path)["y"].to_numpy()


def wide(repeats: int, rows: int = 20_000, columns: int = 500) -> list[Target]:
    """The file is simulated: a date and time, and then numbers with four decimals."""
    values = np.random.default_rng(0).normal(50, 10, (rows, columns))
    table = pd.DataFrame(values, columns=[*(f"tag{k}" for k in range(1, columns)), "y"])
    table.index = pd.date_range("2024-01-01", periods=rows, freq="min", name="time")
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "wide.csv"), float_format="%.4f")
        calls = {"leastaction": partial(ours, path), "pandas.read_csv": partial(theirs, path)}
        seconds = best_seconds(calls, repeats)
    print_table(f"Reading {rows:,} rows of {columns} columns", ["By", "Seconds"], seconds.items())
    ratio = seconds["leastaction"] / seconds["pandas.read_csv"]
    return [Target(f"reading {columns} columns / pandas.read_csv", ratio, 2.0)]


def learned(source: pd.DataFrame | Path) -> Floats:
    return la.learn(source, target="y").predictions["prediction"].to_numpy()[-1:]


def beside_run(repeats: int, rows: int = 50_000, inputs: int = 30) -> list[Target]:
    """The rows are simulated, a minute apart, and one in a hundred has a label."""
    rng = np.random.default_rng(0)
    X = rng.normal(50, 10, (rows, inputs)).round(4)
    y = (X[:, :3].sum(axis=1) + rng.normal(size=rows)).round(4)
    y[np.arange(rows) % 100 > 0] = np.nan
    t = pd.date_range("2024-01-01", periods=rows, freq="min").to_numpy()
    table = pd.DataFrame({"time": t, **{f"tag{k}": x for k, x in enumerate(X.T)}, "y": y})
    with TemporaryDirectory() as folder:
        table.to_parquet(parquet := Path(folder, "rows.parquet"))
        table.to_csv(csv := Path(folder, "rows.csv"), index=False)
        calls = {
            "run": lambda: la.Regressor().run(t, X, y)[-1:],
            "a data frame": partial(learned, table),
            "Parquet": partial(learned, parquet),
            "CSV": partial(learned, csv),
        }
        seconds = best_seconds(calls, repeats, time.process_time)
    ratios = {name: each / seconds["run"] for name, each in seconds.items()}
    print_table(
        f"`la.learn` beside `run`, on {rows:,} rows of {inputs} inputs",
        ["From", "Seconds of process time", "Ratio"],
        [(name, seconds[name], ratios[name]) for name in calls],
    )
    limits = {"a data frame": 1.5, "Parquet": 1.5, "CSV": 2.0}
    return [Target(f"la.learn on {name} / run", ratios[name], x) for name, x in limits.items()]


def run(repeats: int) -> list[Target]:
    return [*wide(repeats), *beside_run(repeats)]
