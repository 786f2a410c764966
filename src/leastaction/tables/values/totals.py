"""The rise of a counter from one row to the next, whenever and in whatever order they come."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

KEPT = 1000  # readings of a counter that are remembered, for the next run and for late rows


class Totals:
    """The latest readings of each counter, as pairs of a time and a total, in order of time.

    An `ordered` table may bring rows of an earlier run again. A shallow copy is a snapshot.
    """

    def __init__(self, saved: Mapping[str, Any], ordered: bool) -> None:
        held = {name: np.array(pairs, float).reshape(-1, 2) for name, pairs in saved.items()}
        self._ordered = ordered
        # These are replaced, never changed.
        self._earlier, self._own = (held, {}) if ordered else ({}, held)

    @property
    def saved(self) -> dict[str, Any]:
        every = {name: self._held(name) for name in self._earlier | self._own}
        return {name: _in_order(pairs)[-KEPT:].tolist() for name, pairs in every.items()}

    def rises(self, name: str, t: NDArray[Any], totals: Floats) -> Floats:
        """Each total's rise from the reading before it in time. A fall is a restart from 0."""
        times = t.astype("datetime64[us]").view("int64") if t.dtype.kind == "M" else t
        given = ~np.isnan(totals)
        new, none = np.column_stack([times, totals])[given], np.empty((0, 2))
        if len(earlier := self._earlier.get(name, none)) and earlier[-1, 0] >= times[0]:
            again = np.isin(earlier @ [1, 1j], new @ [1, 1j])
            self._earlier = self._earlier | {name: earlier[~again]}
        held = self._held(name)
        pairs = np.concatenate([held, new])
        order, before = np.argsort(pairs[:, 0], kind="stable"), np.full(len(pairs), np.nan)
        before[order[1:]] = pairs[order[:-1], 1]
        before, rises = before[len(held) :], np.full(len(totals), np.nan)
        if not self._ordered and len(held) == KEPT:  # the reading before may have been forgotten
            before[new[:, 0] < held[0, 0]] = np.nan
        rises[given] = np.where(new[:, 1] < before, new[:, 1], new[:, 1] - before)
        own = np.concatenate([self._own.get(name, none), new])
        self._own = self._own | {name: _in_order(own)[-KEPT:].copy()}
        return rises

    def _held(self, name: str) -> Floats:
        return np.concatenate([x.get(name, np.empty((0, 2))) for x in (self._earlier, self._own)])


def _in_order(pairs: Floats) -> Floats:
    return pairs[np.argsort(pairs[:, 0], kind="stable")]
