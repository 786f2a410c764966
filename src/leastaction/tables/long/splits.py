"""A further column of a long table that parts one tag's values into groups that plainly differ."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.chunk import Chunk
from leastaction.tables.spelling import key
from leastaction.tables.values.cells import (
    amount,
    is_blank,
    is_finite_number,
    is_unit,
    rough_number,
)
from leastaction.tables.values.dates import CLOCK, is_date

_MOST_GROUPS = 30  # a column with more within one tag names samples, and no kinds of them
_KEPT = 300  # values of a group
_FEWEST = 5  # values that show how a group spreads
_FEWEST_APART = 3  # in a column that is usually empty, fewer are remarks on single results

_Values = NDArray[np.float64]


class _Group:
    def __init__(self, cell: str) -> None:
        self.cell = cell.strip()
        self.readings: list[tuple[Any, str]] = []  # each with its time
        self.borders: list[tuple[str, str]] = []  # neighbouring values, one of another group


class _Series:
    """One tag's values, by their cell in one column."""

    def __init__(self) -> None:
        self.groups: dict[str, _Group] = {}
        self._group: _Group | None = None
        self._cell, self._value = "\0", ""

    def add(self, cell: str, time: Any, value: str) -> None:
        if len(self.groups) > _MOST_GROUPS:
            return
        if cell != self._cell or self._group is None:
            group = self.groups.setdefault(key(cell), _Group(cell))
            if self._group is not None and self._group is not group:
                for side in (x for x in (group, self._group) if len(x.borders) < _KEPT):
                    side.borders.append((self._value, value))
            self._cell, self._group = cell, group
        if len(self._group.readings) < _KEPT:
            self._group.readings.append((time, value))
        self._value = value


class Splits:
    """Watches the columns that no option names. Memory does not grow with the lines."""

    def __init__(self, columns: Sequence[str], time: Sequence[str], device: str | None) -> None:
        self._columns, self._time, self._device = columns, time, device
        self._series: dict[str, dict[tuple[str, str], _Series]] | None = None

    def add(self, chunk: Chunk, tags: Sequence[str], values: Sequence[str]) -> None:
        if self._series is None and chunk.lines:
            dates = [name for name in self._columns if _is_time(chunk.cells[name][0].strip())]
            self._time = self._time or dates
            self._series = {name: {} for name in self._columns if name not in dates}
        if not self._series:
            return
        devices = chunk.cells[self._device] if self._device else repeat("")
        owners = list(zip(devices, tags, strict=False))
        times = list(zip(*map(chunk.cells.__getitem__, self._time), strict=True)) or chunk.lines
        given = {cell for cell in set(values) if not is_blank(cell)}
        for name, series in self._series.items():
            series |= {owner: _Series() for owner in dict.fromkeys(owners) if owner not in series}
            lines = zip(owners, chunk.cells[name], times, values, strict=True)
            for owner, cell, time, value in lines:
                if value in given:
                    series[owner].add(cell, time, value)

    def found(self) -> Iterator[tuple[str, str]]:
        """Each such column, and in words how it parts a tag."""
        for name, series in (self._series or {}).items():
            for (_, tag), own in series.items():
                if 1 < len(own.groups) <= _MOST_GROUPS:
                    usual, *others = sorted(own.groups.values(), key=lambda x: -len(x.readings))
                    for text in filter(None, (_difference(usual, other) for other in others)):
                        yield name, f"{tag!r} {text}"


def _is_time(cell: str) -> bool:
    return not is_finite_number(cell) and (is_date(cell) or bool(CLOCK.fullmatch(cell)))


def _number(cell: str) -> float:
    """NaN for a word or a limit, which say for themselves what they are."""
    found = amount(cell)
    return rough_number(found.number) if found and not (found.below or found.above) else np.nan


def _difference(usual: _Group, other: _Group) -> str:
    if is_unit(usual.cell) and is_unit(other.cell) and _unit(usual.cell) != _unit(other.cell):
        return f"is in {usual.cell!r} and in {other.cell!r}, and units are not converted"
    a, b = (np.array([_number(cell) for _, cell in x.readings]) for x in (usual, other))
    a, b = a[np.isfinite(a)], b[np.isfinite(b)]
    if len(a) < _FEWEST or len(b) < (_FEWEST_APART if is_blank(usual.cell) else 1):
        return ""
    borders, ours = _pairs(other.borders), dict(usual.readings)
    twins = _pairs([(ours[time], cell) for time, cell in other.readings if time in ours])
    positive = min(a.min(), b.min(), borders.min(initial=1)) > 0
    in_ratio = positive and _apart(np.log(a), np.log(b), np.log(borders))
    if not (in_ratio or _apart(a, b, borders) or _offset(twins)):
        return ""
    return (
        f"is about {np.median(a):.4g} where this is {usual.cell!r}, "
        f"and {np.median(b):.4g} where it is {other.cell!r}"
    )


def _unit(cell: str) -> str:
    return key(cell).replace("μ", "u").replace(" ", "")


def _pairs(cells: Sequence[tuple[str, str]]) -> _Values:
    pairs = np.array([(_number(a), _number(b)) for a, b in cells]).reshape(-1, 2)
    finite: _Values = pairs[np.isfinite(pairs).all(axis=1)]
    return finite


def _spread(values: _Values) -> float:
    return float(np.ptp(np.percentile(values, [25, 75])))


def _apart(a: _Values, b: _Values, borders: _Values) -> bool:
    """The groups lie far apart, and the tag leaps between them. By shift or by day, it drifts."""
    distance, step = np.median(np.abs(b - np.median(a))), np.median(np.abs(np.diff(a)))
    ours, theirs = max(_spread(a), step), _spread(b)
    leap = np.median(np.abs(np.diff(borders))) if len(borders) else 0
    if not ours + theirs or leap < max(distance / 2, 3 * step):
        return False
    stuck = len(b) >= _FEWEST and theirs < ours / 10 and distance > ours
    far = distance > (2 if len(b) >= _FEWEST else 4) * (ours + theirs)
    return bool(stuck or far or 0 < 10 * ours < distance)


def _offset(twins: _Values) -> bool:
    """Of two values for one time, the same group's is nearly always well above the other."""
    if len(twins) < 2 * _FEWEST:
        return False
    gaps = twins[:, 0] - twins[:, 1]
    one_way = max(np.mean(gaps > 0), np.mean(gaps < 0)) >= 0.9
    return bool(one_way and abs(np.median(gaps)) > min(map(_spread, twins.T)) / 4)
