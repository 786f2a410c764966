"""Scores of a forecast, on every row with a target but the first tenth of the rows."""

from typing import NamedTuple

import numpy as np

from benchmarks.protocol import LEVEL, Forecast, Stream

FLOOR = 1e-3
"""The least probability in a log loss, since neighbours and trees often give a class none."""


class Scores(NamedTuple):
    """NaN stands for what a learner does not give."""

    error: float = np.nan
    """The error rate, or the RMSE over the targets' deviation."""
    coverage: float = np.nan
    width: float = np.nan
    """The intervals' mean width over the targets' deviation."""
    interval_score: float = np.nan
    """Winkler's (1972): that width, plus 20 times the mean miss for a 90% interval."""
    log_loss: float = np.nan


def score(stream: Stream, forecast: Forecast) -> Scores:
    """A row without a prediction counts as a wrong class, or as an infinite error."""
    rows = np.flatnonzero(~np.isnan(stream.targets))
    rows = rows[rows >= len(stream.targets) // 10]
    targets, predictions = stream.targets[rows], forecast.predictions[rows]
    if stream.categorical:
        error = float(np.mean(predictions != targets))
        if forecast.probabilities is None:
            return Scores(error)
        given = forecast.probabilities[rows, targets.astype(int)]
        return Scores(error, log_loss=float(-np.log(np.fmax(given, FLOOR)).mean()))
    misses = np.where(np.isnan(predictions), np.inf, predictions - targets)
    with np.errstate(over="ignore"):
        error = float(np.sqrt(np.mean(misses**2)) / targets.std())
    if forecast.intervals is None:
        return Scores(error)
    lower, upper = forecast.intervals[rows].T
    covered = (lower <= targets) & (targets <= upper)
    outside = np.fmax(lower - targets, 0) + np.fmax(targets - upper, 0)
    width, penalty = (upper - lower).mean(), 2 / (1 - LEVEL) * outside.mean()
    unit = targets.std()
    return Scores(
        error, float(covered.mean()), float(width / unit), float((width + penalty) / unit)
    )
