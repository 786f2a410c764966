"""The rows of each status, the errors on them, and the commonest reasons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import STATUSES
from leastaction.monitor.keeping import Arrays, taken
from leastaction.monitor.scores import Score
from leastaction.native.state import Floats

OK, UNTRAINED, STOPPED = (STATUSES.index(name) for name in ("ok", "untrained", "stopped"))
FLAGS = [k for k in range(len(STATUSES)) if k not in (OK, UNTRAINED, STOPPED)]
MEANINGS = {
    "ok": "The row is like those that the model was tested on.",
    "untrained": "The model has had too few labels to be trusted.",
    "stopped": "The plant is stopped, so there is no prediction.",
    "missing": "An input that matters has no value.",
    "frozen": "An input that matters is stuck.",
    "suspect": "An input that matters behaves unlike itself, or unlike those that it follows.",
    "novel": "The plant is outside what the labels have covered.",
    "stale": "The last label is far older than usual.",
}
_MOST_REASONS = 200


def numbered(status: NDArray[Any]) -> NDArray[np.intp]:
    """Each status's place in `STATUSES`."""
    numbers, others = np.full(len(status), OK), np.flatnonzero(status != STATUSES[OK])
    numbers[others] = [STATUSES.index(name) for name in status[others]]
    return numbers


class Reason(NamedTuple):
    rows: int
    first: float  # the times of those rows
    last: float


class Statuses:
    """A status is given by its place in `STATUSES`. Labels are scored for so many `targets`."""

    def __init__(self, targets: int = 0, classifying: bool = False) -> None:
        self.rows, self._classifying = np.zeros(len(STATUSES), int), classifying
        self._scores = [[Score(classifying) for _ in STATUSES] for _ in range(targets)]
        self.reasons: dict[tuple[int, str], Reason] = {}  # by status and text
        self.forgot = False  # whether rare reasons were dropped, so that counts may be too low

    def add(self, t: Floats, status: NDArray[Any], reason: NDArray[Any]) -> None:
        self.rows += np.bincount(status, minlength=len(STATUSES))
        changes = (status[1:] != status[:-1]) | (reason[1:] != reason[:-1])
        edges = np.flatnonzero(np.concatenate([[True], changes, [True]]))
        flagged = status[edges[:-1]] != OK
        for start, end in zip(edges[:-1][flagged], edges[1:][flagged], strict=True):
            key = int(status[start]), str(reason[start])
            self._note(key, Reason(int(end - start), float(t[start]), float(t[end - 1])))

    def add_labels(self, target: int, status: NDArray[Any], terms: Arrays) -> None:
        for number in np.unique(status).tolist():
            self._scores[target][number].add(taken(terms, status == number))

    def include(self, other: "Statuses") -> None:
        self.rows += other.rows
        self._scores = [
            [Score.pooled(self._classifying, pair) for pair in zip(ours, theirs, strict=True)]
            for ours, theirs in zip(self._scores, other._scores, strict=True)
        ]
        self.forgot |= other.forgot
        for key, reason in other.reasons.items():
            self._note(key, reason)

    def score(self, target: int, statuses: Sequence[int]) -> Score:
        """Over the labels of the rows that had these statuses."""
        return Score.pooled(self._classifying, (self._scores[target][k] for k in statuses))

    def commonest(self, count: int) -> dict[tuple[int, str], Reason]:
        return dict(sorted(self.reasons.items(), key=lambda item: -item[1].rows)[:count])

    def _note(self, key: tuple[int, str], new: Reason) -> None:
        if old := self.reasons.get(key):
            new = Reason(old.rows + new.rows, min(old.first, new.first), max(old.last, new.last))
        elif len(self.reasons) == _MOST_REASONS:
            self.reasons, self.forgot = self.commonest(_MOST_REASONS // 2), True
        self.reasons[key] = new
