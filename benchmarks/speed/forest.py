"""Time a row of the default model beside River's adaptive random forest, on a real stream."""

from functools import partial

import numpy as np

import leastaction as la
from benchmarks.protocol import REGIMES, Floats, Stream
from benchmarks.report import Target, print_table
from benchmarks.rivals.replay import moments
from benchmarks.rivals.rivers import river_model
from benchmarks.timing import best_seconds

SPEED_UPS = {"dense": 50, "sparse": 15}  # the least that each may be


def regressor(stream: Stream, labels: Floats) -> Floats:
    return la.Regressor().run(stream.times, stream.inputs, labels)


def forest(rows: list[dict[int, float]], labels: list[float]) -> list[float]:
    model, predictions = river_model("arf", classes=0), []
    for x, y in zip(rows, labels, strict=True):
        predictions.append(model.predict_one(x))
        if not np.isnan(y):
            model.learn_one(x, y)
    return predictions


def standardised(values: Floats) -> Floats:
    mean, deviation = moments(values)
    return (values - mean) / deviation


def run(stream: Stream, repeats: int) -> list[Target]:
    """Ours is timed from the raw columns. The forest's rows are prepared beforehand."""
    rows = [dict(enumerate(x)) for x in np.nan_to_num(standardised(stream.inputs)).tolist()]
    table, targets = [], []
    for regime, least in SPEED_UPS.items():
        labels = REGIMES[regime].of(stream).labels
        calls = {
            "Regressor": partial(regressor, stream, labels),
            "river_arf": partial(forest, rows, standardised(labels[:, None])[:, 0].tolist()),
        }
        ours, theirs = (1e6 * s / len(rows) for s in best_seconds(calls, repeats).values())
        table.append((regime, ours, theirs, theirs / ours))
        name = f"river_arf / Regressor, {stream.name}, {regime}"
        targets.append(Target(name, theirs / ours, least=least))
    header = ["Labels", "Regressor", "river_arf", "river_arf / Regressor"]
    print_table(f"Microseconds a row of {stream.name}", header, table)
    return targets
