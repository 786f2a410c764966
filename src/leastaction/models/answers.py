"""All that a model says about some rows, for the command and the reports."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from leastaction.native.state import Floats

STATUSES = "ok", "untrained", "stopped", "missing", "frozen", "novel", "stale"


class Answers(NamedTuple):
    """One row for each row given: a column a target for regression, or a class.

    The last label and the running mean, or majority, are the baselines. They use the labels that
    the model had when it predicted, and are NaN or None before the first.
    """

    prediction: NDArray[Any]
    last_label: NDArray[Any]
    running_mean: NDArray[Any]
    lower: Floats | None = None
    upper: Floats | None = None
    probabilities: Floats | None = None
    status: NDArray[Any] | None = None  # one of `STATUSES` for each row
    reason: NDArray[Any] | None = None  # in words, and empty for a row that is ok
