"""Time the calls that a live program makes of the default model, each beside a plain `step`."""

import copy
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.speed import Case, simulated_rows
from benchmarks.timing import best_seconds

PLAIN, DUE = "step, a float", "predict, with a label due"
BARS = {"step, a datetime": 2.0, "step, a pandas Timestamp": 2.0, DUE: 3.0}
_LEARNED = 200  # rows, each with a label, before the timing


def stepped(model: Any, times: Sequence[Any], rows: Sequence[Floats]) -> float:
    twin = copy.deepcopy(model)
    return [twin.step(t, x) for t, x in zip(times, rows, strict=True)][-1]


def predicted(model: Any, times: Sequence[Any], rows: Sequence[Floats]) -> float:
    twin = copy.deepcopy(model)
    return [twin.predict(x, t=t) for t, x in zip(times, rows, strict=True)][-1]


def run(repeats: int, rows: int = 10_000) -> list[Target]:
    """The timed rows have no label, so that a call's own cost is as large a share as it can be.

    The predictions follow one another, and share one twin that has learned the labels that are due.
    """
    X, Y = simulated_rows(Case((10, 1), _LEARNED + rows))
    seconds = np.arange(float(len(X))).tolist()
    dates = [datetime(2024, 1, 1) + timedelta(seconds=each) for each in seconds]
    ways = {
        PLAIN: (stepped, seconds),
        "step, a datetime": (stepped, dates),
        "step, a pandas Timestamp": (stepped, list(map(pd.Timestamp, dates))),
        DUE: (predicted, seconds),
    }
    calls = {}
    for name, (call, times) in ways.items():
        model = la.Regressor()
        model.run(times[:_LEARNED], X[:_LEARNED], Y[:_LEARNED, 0], times[5 : _LEARNED + 5])
        calls[name] = partial(call, model, times[_LEARNED:], list(X[_LEARNED:]))
    times = {name: 1e6 * s / rows for name, s in best_seconds(calls, repeats).items()}
    print_table("Microseconds a call of the default model", ["Call", "Time"], times.items())
    return [Target(f"{name} / {PLAIN}", times[name] / times[PLAIN], BARS[name]) for name in BARS]
