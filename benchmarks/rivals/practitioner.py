"""A practitioner's 17 pipelines: five refitted models, three bias updates, and two baselines."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks import cache
from benchmarks.protocol import Case, Floats
from benchmarks.rivals import batch, refits
from benchmarks.rivals.refits import Refitted, Rows

MODELS = {
    "ridge": Refitted(batch.ridge, growth=0.03),
    "pls": Refitted(batch.pls, growth=0.03, window=100),
    "svr": Refitted(batch.svr, growth=0.04),
    "lightgbm": Refitted(batch.lightgbm, growth=0.1, package="lightgbm"),
    "extra_trees": Refitted(batch.extra_trees, growth=0.1),
}
GAINS = (0.3, 0.8)  # of the bias update, besides none


def predictions(
    cases: Sequence[Case], folder: Path, fresh: bool = False
) -> list[dict[str, Floats]]:
    """Every pipeline's predictions, for cases that differ only in when their labels arrive."""
    arrivals = [_arrivals(case) for case in cases]
    (rows, _), starts = arrivals[0], [start for _, start in arrivals]
    if any(not np.array_equal(rows, others) for others, _ in arrivals):  # no fit can be shared
        return [predictions([case], folder, fresh)[0] for case in cases]
    inputs, y = cases[0].stream.inputs, cases[0].labels[rows]
    results = [
        {
            "last_label": _held(y, start, len(inputs)),
            "mean": _held(np.cumsum(y) / np.arange(1, len(y) + 1), start, len(inputs)),
        }
        for start in starts
    ]
    for name, model in MODELS.items():
        code = cache.source(refits), cache.source(model.fit), version(model.package)
        key = code, model.growth, model.window, inputs, rows, y, starts
        made = cache.kept(key, partial(_refitted, model, inputs, rows, y, starts), folder, fresh)
        for result, plain, start in zip(results, made, starts, strict=True):
            result[name] = plain
            result |= {f"{name}+bias{g}": with_bias(plain, rows, y, start, g) for g in GAINS}
    return results


def with_bias(plain: Floats, rows: Rows, y: Floats, start: Rows, gain: float) -> Floats:
    """Add a bias, which each label moves by `gain` towards the plain prediction's miss of it."""
    bias = lfilter([gain], [1, gain - 1], np.nan_to_num(y - plain[rows]))
    return plain + _held(bias, start, len(plain))


def _refitted(model: Refitted, inputs: Floats, rows: Rows, y: Floats, starts: list[Rows]) -> Floats:
    return model.predictions(refits.features(inputs), rows, y, starts)


def _arrivals(case: Case) -> tuple[Rows, Rows]:
    """The labelled rows in the order that their labels arrive, and the first row each serves."""
    order = np.argsort(case.serves_from, kind="stable")
    return case.labelled[order], case.serves_from[order]


def _held(values: Floats, start: Rows, rows: int) -> Floats:
    """For each row, the value of the latest label to have arrived, or NaN before the first."""
    return np.append(np.nan, values)[np.searchsorted(start, np.arange(rows), "right")]
