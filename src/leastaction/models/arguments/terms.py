"""What a call may say beside its rows and labels: weights, windows, and which rows are valid."""

from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction import checks
from leastaction.errors import InputError
from leastaction.models.arguments.columns import is_missing
from leastaction.models.arguments.timeline import as_times
from leastaction.native.state import Floats

_LEAST_WEIGHT, _MOST_WEIGHT = 1e-12, 1e6


class Terms(NamedTuple):
    """One value for each row."""

    weights: Floats
    windows: Floats  # 0 for a label that is no composite
    stopped: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: int, weight: Any = None, window: Any = None, valid: Any = None) -> "Terms":
        """Each is one value for all the rows, or one a row. A missing one is as if not given."""
        weights, windows, stopped = np.ones(rows), np.zeros(rows), np.zeros(rows, bool)
        if weight is not None:
            weights = np.nan_to_num(_by_row("weight", _floats(weight), rows), nan=1.0)
            fits = (weights == 0) | ((weights >= _LEAST_WEIGHT) & (weights <= _MOST_WEIGHT))
            _require(fits, f"a weight must be 0, or from {_LEAST_WEIGHT:g} to {_MOST_WEIGHT:g}")
        if window is not None:
            windows = np.nan_to_num(_by_row("window", _lengths(window), rows), posinf=-1.0)
            _require(windows >= 0, "a window must be a finite length of time, and not negative")
        if valid is not None:
            given = _by_row("valid", _floats(valid, "valid"), rows)
            _require((given == 0) | (given == 1), "valid must be True or False")
            stopped = given == 0
        return cls(weights, windows, stopped)

    @property
    def unlabelled(self) -> NDArray[np.bool_]:
        """The rows whose labels count for nothing."""
        rows: NDArray[np.bool_] = self.stopped | (self.weights == 0)
        return rows


def _floats(values: Any, name: str = "weight") -> Floats:
    given = checks.array(name, values)
    if given.dtype == object:
        given = np.where(np.frompyfunc(is_missing, 1, 1)(given), np.nan, given)
    return checks.floats(name, given)


def _lengths(window: Any) -> Floats:
    """In seconds, if they are durations."""
    single = isinstance(window, timedelta) or np.ndim(window) == 0
    if isinstance(window, str):
        raise InputError(f"window must be a number or a timedelta, not the text {window!r}")
    lengths = as_times("window", [window] if single else window)
    if lengths.dtype.kind == "M":
        raise InputError("window must be a length of time, and not a date")
    return lengths.astype(float).reshape(() if single else -1)


def _by_row(name: str, values: Floats, rows: int) -> Floats:
    if values.shape not in ((), (rows,)):
        raise InputError(f"{name} must have one value, or one a row, not shape {values.shape}")
    return np.broadcast_to(values, rows)


def _require(holds: NDArray[np.bool_], cause: str) -> None:
    if not holds.all():
        raise InputError(cause, int(np.argmin(holds)) if holds.size > 1 else None)
