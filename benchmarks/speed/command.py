"""Simulated files, and what a whole process costs on them."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

_BLOCK = 10_000


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # resident at the peak; never less than that of the process that started it


def write_rows(path: Path, rows: int, period: int = 1) -> Path:
    """Rows a second apart: a time, ten normal inputs, and one in `period` a noisy target `y`."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(0, 10**-0.5, 10)
    with path.open("w", encoding="utf-8") as text:
        print("time", *(f"x{i}" for i in range(10)), "y", sep=",", file=text)
        for start in range(0, rows, _BLOCK):
            t = np.datetime64("2024-01-01T00:00:00") + np.arange(start, min(start + _BLOCK, rows))
            X = rng.normal(size=(len(t), 10))
            values = np.column_stack([X, np.sin(X @ mixing) + rng.normal(0, 0.1, len(t))])
            for row, (stamp, (*x, y)) in enumerate(zip(t, values.tolist(), strict=True), start):
                label = "" if row % period else f"{y:.4f}"
                text.write(f"{stamp}{',%.4f' * 10 % tuple(x)},{label}\n")
    return path


def learn(path: Path, *options: object) -> list[object]:
    """Python's arguments to learn such a file."""
    return ["-m", "leastaction", "learn", path, "--target", "y", *options]


def cost(arguments: list[object], **variables: str) -> Cost:
    """Run Python to its end. It keeps its bytecode, as an installed package does."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, usage.ru_maxrss * unit / 1e6)


def least_costs(runs: dict[str, list[object]], repeats: int) -> dict[str, Cost]:
    """The least time and memory of each. The runs take turns, so they share any noise."""
    rounds = [[cost(arguments) for arguments in runs.values()] for _ in range(repeats)]
    return {
        name: Cost(*least) for name, least in zip(runs, np.min(rounds, 0).tolist(), strict=True)
    }
