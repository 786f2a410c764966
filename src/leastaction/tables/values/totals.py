"""The rise of a counter from one row to the next, whenever and in whatever order they come."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.values.times import ticks_of

Floats = NDArray[np.float64]

KEPT = 1000  # readings of a counter that are remembered, for the next run and for late rows
_NONE = np.empty((0, 3))


class Rises(NamedTuple):
    """Of one counter, for each row. Where a row has no reading, all three are NaN."""

    own: Floats
    next_time: Floats  # of the reading that follows, as `ticks_of` has it, if one is known
    next_rise: Floats


class Totals:
    """The latest readings of each counter in order of time: a time, a total and its row's mark.

    An `ordered` table may bring rows of an earlier run again, and the marks tell those from
    further rows of the same time. A shallow copy is a snapshot.
    """

    def __init__(self, saved: Mapping[str, Any], ordered: bool) -> None:
        held = {name: np.array(own, float).reshape(-1, 3) for name, own in saved.items()}
        self._ordered = ordered
        # These are replaced, never changed.
        self._earlier, self._own = (held, {}) if ordered else ({}, held)

    @property
    def saved(self) -> dict[str, Any]:
        return {name: _latest(self._held(name)).tolist() for name in self._earlier | self._own}

    def rises(self, name: str, t: NDArray[Any], totals: Floats, marks: Floats) -> Rises:
        """Each total's rise from the reading before it in time. A fall is a restart from 0."""
        times, given = ticks_of(t), ~np.isnan(totals)
        new = np.column_stack([times, totals, marks])[given]
        if len(earlier := self._earlier.get(name, _NONE)) and earlier[-1, 0] >= times[0]:
            again = set(map(tuple, new.tolist()))
            others = [tuple(reading) not in again for reading in earlier.tolist()]
            self._earlier = self._earlier | {name: earlier[others]}
        held = self._held(name)
        every = np.concatenate([held, new])
        order = np.argsort(every[:, 0], kind="stable")
        when, total = every[order, :2].T
        before = np.append(np.nan, total)[:-1]
        rises = np.where(total < before, total, total - before)
        nexts = np.append(when, np.nan)[1:], np.append(rises, np.nan)[1:]
        found = np.full((3, len(totals)), np.nan)
        found[:, given] = np.array([rises, *nexts])[:, np.argsort(order)[len(held) :]]
        if len(self._earlier.get(name, _NONE) if self._ordered else held) == KEPT:
            older = times < held[0, 0]  # the readings around these may have been forgotten
            found[1:, older & (found[1] == held[0, 0])] = np.nan
            found[:, older & (not self._ordered)] = np.nan
        self._own = self._own | {name: _latest(np.concatenate([self._own.get(name, _NONE), new]))}
        return Rises(*found)

    def _held(self, name: str) -> Floats:
        return np.concatenate([self._earlier.get(name, _NONE), self._own.get(name, _NONE)])


def _latest(readings: Floats) -> Floats:
    return readings[np.argsort(readings[:, 0], kind="stable")[-KEPT:]]
