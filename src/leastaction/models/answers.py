"""All that a model says about some rows, for the command and the reports."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.native.state import Floats

STATUSES = "ok", "untrained", "stopped", "missing", "frozen", "suspect", "novel", "stale"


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
    p_off_spec: Floats | None = None  # with a specification; NaN for a target that has none
    ahead: Floats | None = None  # with a horizon, the forecast that was made at each row
    ahead_lower: Floats | None = None
    ahead_upper: Floats | None = None
    base: Floats | None = None  # its column, which a run fills in; NaN for a target with none

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        """The answers of one model, end to end. A class that came later had no chance before."""
        if len(parts) == 1:
            return parts[0]
        if (last := parts[-1].probabilities) is not None:
            parts = [part._with_classes(last.shape[1]) for part in parts]
        columns: list[Any] = [
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        ]
        return cls(*columns)

    def part(self, rows: Any) -> "Answers":
        """The answers to some of the rows."""
        columns: list[Any] = [None if column is None else column[rows] for column in self]
        return Answers(*columns)

    def _with_classes(self, count: int) -> "Answers":
        known = np.asarray(self.probabilities)
        wider = np.pad(known, ((0, 0), (0, count - known.shape[1])))
        wider[np.isnan(known).all(axis=1)] = np.nan
        return self._replace(probabilities=wider)
