"""A call's times and labels, checked against each other and against the stream's clock."""

import math
from typing import Any, NamedTuple

import numpy as np

from leastaction.errors import BackwardsError, InputError
from leastaction.models.arguments.columns import Columns
from leastaction.models.arguments.terms import Terms
from leastaction.models.arguments.timeline import Timeline
from leastaction.native.state import Floats, Ints


class Rows(NamedTuple):
    """The rows of one call, as floats."""

    timeline: Timeline
    times: Floats
    inputs: Columns
    labels: Any  # as the model's `_read_labels` gives them
    known_at: Floats
    sampled: Floats  # each label's sample time, where NaN is its row's time
    terms: Terms
    devices: Ints

    def check(self, now: float) -> None:
        """Refuse rows that cannot follow a row at this time, which is NaN if there was none."""
        times, known, count = self.times, self.known_at, len(self.inputs.values)
        for name, length in ("t", len(times)), ("known_at", len(known)):
            if length != count:
                raise InputError(f"{name} has {length} rows, but X has {count}")
        require(np.isfinite(times), "the time is missing or infinite")
        before = np.append(now, times)[:-1]
        if (times < before).any():
            row = int(np.argmax(times < before))
            earlier, later = (self.timeline.shown(float(time[row])) for time in (times, before))
            raise BackwardsError(f"time goes backwards, from {later} to {earlier}", row)
        if (known < times).any():
            unlabelled = np.isnan(self.labels.values).all(axis=1)
            require(~(known < times) | unlabelled, "the label is known before its row's time")


def require(holds: Any, cause: str) -> None:
    """Refuse the first row for which something does not hold."""
    if not holds.all():
        raise InputError(cause, int(np.argmin(holds)))


def read_numbers(
    Y: Any, rows: int, width: int | None, *, single: bool, blank: Any = False
) -> Columns:
    """Numeric labels for this many rows, but for those that are marked `blank`.

    `width` is the number of targets, once it is known.
    """
    if Y is None:
        return Columns(np.full((rows, width or 0), math.nan))
    labels = Columns.of_row("y", Y) if single else Columns.of_rows("Y", Y)
    found, columns = labels.values.shape
    if found != rows:
        raise InputError(f"Y has {found} rows, but X has {rows}")
    labels.values[blank] = math.nan
    if labels.flat and np.isnan(labels.values).all():
        return read_numbers(None, rows, width, single=single)
    if width is not None and columns != width and labels.names is None:
        raise InputError(f"a label must have {width} values, one for each output, not {columns}")
    return labels
