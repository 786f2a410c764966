"""Rows from tags that report at their own times: each tag holds its last value."""

from collections.abc import Collection
from typing import Any

from leastaction.errors import InputError
from leastaction.tables.values.times import Times

LONGEST_GAP = 1_000_000  # steps between one reading and the next

Held = tuple[Any, dict[str, Any]]  # a row's time, and by tag the values that stood then


def step_of(times: Times, every: str) -> float:
    """The length of --every on a grid's clock, which counts dates in microseconds."""
    length = times.length(every, "--every")
    if not length > 0:
        raise InputError(f"--every takes a time that is more than 0, not {every!r}")
    if not times.dated:
        return int(length) if length == int(length) else length
    if not 1e-6 <= length <= 3e9:
        raise InputError("--every takes a time from a microsecond to 95 years")
    return round(length * 10**6)


class Grid:
    """Takes readings one by one, in order of time, and gives the rows that they complete.

    There is a row at each multiple of `step` from the first reading on, or with no step at each
    time that has a reading. A row has only readings from its own time or before. The `labels` are
    tags that are not held: each reading of one is in the first row at or after it, and no other.

    Times are numbers in any one unit. Rows may share a dict, so a caller must not change one.
    """

    def __init__(self, step: float | None, labels: Collection[str] = ()) -> None:
        self.step, self._labels = step, labels
        self.values: dict[str, Any] = {}  # as they stand after the latest reading
        self.latest: Any = None  # the time of that reading
        self.due: Any = None  # the time of the next row, if that is known
        self.replaced = 0  # labels that gave way to another before their row came

    def add(self, t: float, tag: str, value: Any) -> list[Held]:
        """Take a reading, and return the rows from before its time. An error changes nothing."""
        rows: list[Held] = []
        if t != self.latest or self.due is None:
            if self.latest is not None and t < self.latest:
                raise InputError("the reading is older than the one before it")
            rows = self._rows(t, inclusive=False)
            if self.due is None:
                self.due = t if self.step is None else self._point(self._index(t))
            self.latest = t
        if tag in self._labels:
            self.replaced += self.values.get(tag, value) != value
        self.values[tag] = value
        return rows

    def until(self, t: float) -> list[Held]:
        """The rows up to and including a time, once no more readings are to come for it."""
        return self._rows(t, inclusive=True)

    def _rows(self, t: float, inclusive: bool) -> list[Held]:
        if self.due is None or t < self.due or (t == self.due and not inclusive):
            return []
        times, due = [self.due], None
        if self.step is not None:
            start, end = self._index(self.due), self._index(t)
            end += inclusive and self._point(end) == t
            if end - start > LONGEST_GAP:
                raise InputError(
                    f"the gap before this time is over the limit of {LONGEST_GAP:,} steps; "
                    "if the time is right, give a longer --every"
                )
            times, due = [self._point(i) for i in range(start, end)], self._point(end)
        first, held = self.values, {x: y for x, y in self.values.items() if x not in self._labels}
        self.values, self.due = dict(held), due
        return [(times[0], first), *((time, held) for time in times[1:])]

    def _index(self, t: float) -> int:
        """That of the first point at or after a time."""
        assert self.step is not None
        index = int(t // self.step)
        return index + (self._point(index) < t)

    def _point(self, index: int) -> float:
        """Whole numbers stay exact, and three steps of 0.1 are 0.3."""
        assert self.step is not None
        point = index * self.step
        return point if isinstance(point, int) else float(f"{point:.15g}")
