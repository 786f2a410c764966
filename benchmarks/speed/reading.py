"""Time the reading of a wide CSV file into numbers, beside pandas."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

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


def run(repeats: int, rows: int = 20_000, columns: int = 500) -> list[Target]:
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
