"""The rows of each status, the errors on them, and the commonest reasons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import STATUSES
from leastaction.native.state import Floats

OK, UNTRAINED, STOPPED = (STATUSES.index(name) for name in ("ok", "untrained", "stopped"))
FLAGS = [k for k in range(len(STATUSES)) if k not in (OK, UNTRAINED, STOPPED)]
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
    """Arrays have a place for each status, after one for each target if they are about labels."""

    def __init__(self, targets: int) -> None:
        self.rows = np.zeros(len(STATUSES), int)
        self.labels, self.held = np.zeros((2, targets, len(STATUSES)), int)
        self._norms = np.zeros((targets, len(STATUSES)))  # of the model's errors
        self.reasons: dict[tuple[int, str], Reason] = {}  # by status and text
        self.forgot = False  # some rare reasons, so the count of one that came back is too low

    def add(self, t: Floats, status: NDArray[Any], reason: NDArray[Any]) -> None:
        self.rows += np.bincount(status, minlength=len(STATUSES))
        changes = (status[1:] != status[:-1]) | (reason[1:] != reason[:-1])
        edges = np.flatnonzero(np.concatenate([[True], changes, [True]]))
        flagged = status[edges[:-1]] != OK
        for start, end in zip(edges[:-1][flagged], edges[1:][flagged], strict=True):
            key = int(status[start]), str(reason[start])
            self._note(key, Reason(int(end - start), float(t[start]), float(t[end - 1])))

    def score(self, target: int, status: NDArray[Any], errors: Floats, held: NDArray[Any]) -> None:
        self.labels[target] += np.bincount(status, minlength=len(STATUSES))
        self.held[target] += np.bincount(status[held], minlength=len(STATUSES))
        np.hypot.at(self._norms[target], status, errors)

    def include(self, other: "Statuses") -> None:
        self.rows += other.rows
        self.labels += other.labels
        self.held += other.held
        self._norms = np.hypot(self._norms, other._norms)
        self.forgot |= other.forgot
        for key, reason in other.reasons.items():
            self._note(key, reason)

    def error(self, target: int, statuses: Sequence[int], classifying: bool) -> float:
        """The RMSE, or error rate, over the labels of these statuses. They must have some."""
        norm = np.hypot.reduce(self._norms[target, statuses])
        root = float(norm / np.sqrt(self.labels[target, statuses].sum()))
        return root**2 if classifying else root

    def commonest(self, count: int) -> dict[tuple[int, str], Reason]:
        return dict(sorted(self.reasons.items(), key=lambda item: -item[1].rows)[:count])

    def _note(self, key: tuple[int, str], new: Reason) -> None:
        if old := self.reasons.get(key):
            new = Reason(old.rows + new.rows, min(old.first, new.first), max(old.last, new.last))
        elif len(self.reasons) == _MOST_REASONS:
            self.reasons, self.forgot = self.commonest(_MOST_REASONS // 2), True
        self.reasons[key] = new
