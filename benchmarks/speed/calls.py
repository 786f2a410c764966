"""Time the calls that a live program makes of the default model, each beside a plain `step`."""

import copy
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.speed.constrained import Case, simulated_rows
from benchmarks.timing import best_seconds

PLAIN = "step, a float"
BARS = {"step, a datetime": 2.0, "step, a pandas Timestamp": 2.0}
_LEARNED = 200  # rows, each with a label, before the timing


def stepped(model: Any, times: Sequence[Any], rows: Sequence[Floats]) -> float:
    twin = copy.deepcopy(model)
    return [twin.step(t, x) for t, x in zip(times, rows, strict=True)][-1]


def due(period: int, labels: int = 600) -> tuple[float, float]:
    """The mean times of a `predict` and the `step` after it, on rows where a label is due."""
    X, Y = simulated_rows(Case((10, 1), period * labels + 1))
    model, t, spent = la.Regressor(), np.arange(float(len(X))), np.zeros(2)
    y = np.where(t % period, np.nan, Y[:, 0])
    for row in range(period, len(X), period):
        rows = slice(row - period + 1, row + 1)
        model.run(t[rows], X[rows], y[rows], t[rows] + 0.5)
        times = [time.perf_counter()]
        model.predict(X[row], t=row + 0.75)
        times.append(time.perf_counter())
        model.step(row + 0.75, X[row])
        spent += np.diff([*times, time.perf_counter()])
    return 1e6 * spent[0] / labels, 1e6 * spent[1] / labels


def run(repeats: int, rows: int = 10_000) -> list[Target]:
    """The timed rows have no label, so that a call's own cost is as large a share as it can be."""
    X, Y = simulated_rows(Case((10, 1), _LEARNED + rows))
    seconds = np.arange(float(len(X))).tolist()
    dates = [datetime(2024, 1, 1) + timedelta(seconds=each) for each in seconds]
    ways = {
        PLAIN: (stepped, seconds),
        "step, a datetime": (stepped, dates),
        "step, a pandas Timestamp": (stepped, list(map(pd.Timestamp, dates))),
    }
    calls = {}
    for name, (call, times) in ways.items():
        model = la.Regressor()
        model.run(times[:_LEARNED], X[:_LEARNED], Y[:_LEARNED, 0], times[5 : _LEARNED + 5])
        calls[name] = partial(call, model, times[_LEARNED:], list(X[_LEARNED:]))
    times = {name: 1e6 * s / rows for name, s in best_seconds(calls, repeats).items()}
    print_table("Microseconds a call of the default model", ["Call", "Time"], times.items())
    targets = [Target(f"{name} / {PLAIN}", times[name] / times[PLAIN], BARS[name]) for name in BARS]
    table = [(period, *np.min([due(period) for _ in range(repeats)], axis=0)) for period in (1, 20)]
    print_table("Microseconds with a label due", ["Rows a label", "`predict`", "`step`"], table)
    name = "predict / step, with a label due, one in"
    return targets + [Target(f"{name} {period}", own / step, 3.0) for period, own, step in table]
