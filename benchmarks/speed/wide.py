"""Time each `step` of the default model on simulated rows with many inputs and rare labels."""

import time

import numpy as np

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.speed.constrained import Case, simulated_rows

PERIOD = 20  # rows to a label


def step_seconds(X: Floats, labels: list[float | None]) -> Floats:
    model, seconds = la.Regressor(), np.empty(len(X))
    for t, (x, y) in enumerate(zip(X, labels, strict=True)):
        start = time.perf_counter()
        model.step(t, x, y)
        seconds[t] = time.perf_counter() - start
    return seconds


def run(repeats: int, inputs: int = 500, labels: int = 450) -> list[Target]:
    """Each step's time is its least over two or three runs, so that compiling is left out."""
    X, Y = simulated_rows(Case((inputs, 1), PERIOD * labels))
    labelled = np.arange(len(X)) % PERIOD == PERIOD - 1
    given = [y if wanted else None for y, wanted in zip(Y[:, 0].tolist(), labelled, strict=True)]
    seconds = np.min([step_seconds(X, given) for _ in range(np.clip(repeats, 2, 3))], axis=0)
    plain, taught = 1e3 * seconds[~labelled], 1e3 * seconds[labelled]
    table = [
        (name, len(each), float(np.median(each)), float(each.mean()), float(each.max()))
        for name, each in [("unlabelled", plain), ("labelled", taught)]
    ]
    title = f"Milliseconds a `step` of Regressor(), {inputs} simulated inputs"
    print_table(title, ["Row", "Count", "Median", "Mean", "Longest"], table)
    return [
        Target(f"{inputs} inputs: an unlabelled row, mean ms", float(plain.mean()), 1, strict=True),
        Target(f"{inputs} inputs: the longest step, s", float(seconds.max()), 1, strict=True),
    ]
