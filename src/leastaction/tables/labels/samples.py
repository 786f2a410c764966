"""One device's lab results in order of time, as they stood at any moment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.handle import labelled
from leastaction.tables.batches import Batch, Results, blanks, joined, taken
from leastaction.tables.values.repeats import blank_repeats


class LabSamples:
    """Two results with one sample time and target are a retest, and the later replaces the other.

    The later is the one that became known later, or else the one further down the table.
    """

    def __init__(self, batches: Sequence[Batch], held: Sequence[int] = ()) -> None:
        """`held` are the targets whose results are repeated until the next."""
        t = np.concatenate([batch.t for batch in batches])
        Y = np.concatenate([batch.Y for batch in batches])
        known_at = np.concatenate([batch.known_times for batch in batches])
        order = np.lexsort((known_at, t))
        self.t, self._Y, self._known_at = t[order], Y[order], known_at[order]
        self._weight = taken(joined([batch.weight for batch in batches]), order)
        self._window = taken(joined([batch.window for batch in batches]), order)
        for column in held:
            blank_repeats(_by_target(self._Y)[:, column])
        old, new, target = self._pairs()
        self.retested = len(old)
        at_once = self._known_at[old] == self._known_at[new]
        _erase(self._Y, old[at_once], target[at_once])
        self._old, self._new, self._target = self._pairs()
        self.retests = np.sort(self._known_at[self._new])  # when each of the others became known

    def before(self, time: Any) -> int:
        """How many lines of results have a sample time before this."""
        return int(self.t.searchsorted(time, "left"))

    def through(self, time: Any) -> int:
        """How many have one up to this, and including it."""
        return int(self.t.searchsorted(time, "right"))

    def results(self, start: int, end: int, now: Any = None) -> Results:
        """These lines, with the retests that were known before `now`, or by default with all."""
        if start >= end:
            return self._lines(slice(0), self._Y[:0])
        Y = self._Y[start:end].copy()
        known = True if now is None else self._known_at[self._new] < now
        hidden = np.where(known, self._old, self._new)
        within = (start <= hidden) & (hidden < end)
        _erase(Y, hidden[within] - start, self._target[within])
        kept = labelled(Y).any(axis=1)
        return self._lines(start + np.flatnonzero(kept), Y[kept])

    def counts(self, start: int = 0, end: int | None = None) -> NDArray[np.int64]:
        """For each target, how many samples of these lines have a result."""
        results = self.results(start, len(self.t) if end is None else end)
        counts: NDArray[np.int64] = labelled(results.Y).sum(axis=0)
        return counts

    def _lines(self, lines: Any, Y: NDArray[Any]) -> Results:
        more = taken(self._weight, lines), taken(self._window, lines)
        return Results(self.t[lines], Y, self._known_at[lines], *more)

    def _pairs(self) -> NDArray[np.intp]:
        """For each retest: the line that it replaces, its own line, and its target."""
        target, line = np.nonzero(labelled(self._Y).T)
        again = (target[1:] == target[:-1]) & (self.t[line[1:]] == self.t[line[:-1]])
        return np.array([line[:-1], line[1:], target[1:]])[:, again]


def _erase(Y: NDArray[Any], lines: NDArray[np.intp], targets: NDArray[np.intp]) -> None:
    _by_target(Y)[lines, targets] = blanks(Y, 1).flat[0]


def _by_target(Y: NDArray[Any]) -> NDArray[Any]:
    """A view with a column for each target, which for classes is one."""
    return Y[:, None] if Y.ndim == 1 else Y


def attached(batch: Batch, results: Results) -> Batch:
    """Each result goes to the last row at or before it, and a row takes its first for a target.

    Its sample time, weight and window are those of its first result of all.
    """
    Y = blanks(results.Y, len(batch.t))
    given = results.weight, results.window
    weight, window = (None if each is None else np.full(len(Y), np.nan) for each in given)
    batch = batch._replace(weight=weight, window=window)
    if not len(results.t):  # as for most rows of a pipe
        return batch._replace(Y=Y, known_at=batch.t, sampled=None)
    rows = np.searchsorted(batch.t, results.t, side="right") - 1
    known_at = batch.t.astype(np.result_type(batch.t, results.known_at))
    sampled = batch.t.astype(np.result_type(batch.t, results.t))
    with_result, first = np.unique(rows, return_index=True)
    sampled[with_result] = results.t[first]
    for ours, theirs in zip((weight, window), given, strict=True):
        if ours is not None:
            ours[with_result] = taken(theirs, first)
    for target, present in enumerate(labelled(results.Y).T):
        chosen, first = np.unique(rows[present], return_index=True)
        nearest = np.flatnonzero(present)[first]
        _by_target(Y)[chosen, target] = _by_target(results.Y)[nearest, target]
        known_at[chosen] = np.maximum(known_at[chosen], results.known_at[nearest])
    return batch._replace(Y=Y, known_at=known_at, sampled=sampled)


def overruled(batch: Batch, results: Results) -> int:
    """How many results, once attached, have another target's weight or window for their own."""
    rows = np.searchsorted(batch.t, results.t, side="right") - 1
    differs = np.zeros(len(rows), bool)
    for ours, theirs, empty in (batch.weight, results.weight, 1), (batch.window, results.window, 0):
        if ours is not None and theirs is not None:
            differs |= np.nan_to_num(ours[rows], nan=empty) != np.nan_to_num(theirs, nan=empty)
    if not differs.any():
        return 0
    firsts = (differs[x][np.unique(rows[x], return_index=True)[1]] for x in labelled(results.Y).T)
    return sum(int(each.sum()) for each in firsts)
