"""Keeping the labels that a model has passed over out of a run's errors, as health does."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from leastaction.monitor.log import RECENT, slips, unexpected
from leastaction.monitor.scores import Slip
from leastaction.native.state import Floats
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink

_AFTER = 20  # labels that are awaited after one, before it is judged
_ROOM = 20_000  # rows that may wait for them, in all the seats together


class _Line:
    """One seat's rows that wait, and by target its latest labels as `slips` takes them."""

    def __init__(self, targets: int) -> None:
        self.held: deque[Answered] = deque()
        self.rows = 0
        self.tables = [np.zeros((0, 4)) for _ in range(targets)]
        self.waiting = np.zeros(targets, int)  # so many of those labels are on such rows
        self.stand_ins: list[dict[float, float]] = [{} for _ in range(targets)]


class Sifting(Sink):
    """Passes rows on to the sinks that judge them, with no baseline beside a slip.

    So it is counted and not scored. `wild` says how many labels a seat's model has passed over.
    """

    def __init__(self, judges: Iterable[Sink], wild: Callable[[str], int]) -> None:
        self._judges, self._wild = list(judges), wild
        self._lines: dict[str, _Line] = {}
        self.slips: defaultdict[str, list[Slip]] = defaultdict(list)

    def answered(self, name: str, rows: Answered) -> None:
        if rows.answers.probabilities is not None:
            self._tell(name, rows)
            return
        line = self._lines.get(name) or self._lines.setdefault(name, _Line(rows.batch.Y.shape[1]))
        line.held.append(rows)
        line.rows += len(rows.batch.t)
        scored = _scored(rows)
        line.waiting += scored.sum(axis=0)
        for k in np.flatnonzero(scored.any(axis=0)):
            said: list[Any] = [rows.answers.prediction, rows.answers.lower, rows.answers.upper]
            new = np.column_stack([each[:, k] for each in (rows.batch.Y, *said)])
            line.tables[k] = np.concatenate([line.tables[k], new[scored[:, k]]])
        while line.held and self._is_due(line):
            self._release(name, line)

    def empty(self) -> None:
        """Pass on all that waits, since no more labels will come."""
        for name, line in self._lines.items():
            while line.held:
                self._release(name, line)

    def _is_due(self, line: _Line) -> bool:
        own = _scored(line.held[0]).sum(axis=0)
        full = line.rows - len(line.held[0].batch.t) > _ROOM / len(self._lines)
        return full or bool((line.waiting - own >= _AFTER)[own > 0].all())

    def _release(self, name: str, line: _Line) -> None:
        rows = line.held.popleft()
        batch, answers, _ = rows
        line.rows -= len(batch.t)
        scored, last = _scored(rows), answers.last_label.copy()
        for k in np.flatnonzero(scored.any(axis=0)).tolist():
            own, table, stand_ins = np.flatnonzero(scored[:, k]), line.tables[k], line.stand_ins[k]
            start = len(table) - line.waiting[k]
            doubts = np.flatnonzero(unexpected(table[start : start + own.size])).tolist()
            found = own[[place for place in doubts if _is_slip(table, start + place)]]
            if found.size:
                had = sum(slip.target == k for slip in self.slips[name])
                found = found[: max(self._wild(name) - had, 0)]
            for row in found.tolist():
                label, said = float(batch.Y[row, k]), float(answers.prediction[row, k])
                self.slips[name].append(Slip(k, str(batch.stamps[row]), label, said))
                stand_ins[label] = stand_ins.get(last[row, k], last[row, k])
            for label, before in stand_ins.items():  # the last label must not suffer either
                last[own[last[own, k] == label], k] = before
            line.stand_ins[k] = dict(list(stand_ins.items())[-_AFTER:])
            last[found, k] = np.nan
            if found.size:  # nor may the report's ridge learn it
                weight = batch.weights
                weight[found] = 0.0
                batch = batch._replace(weight=weight)
            line.waiting[k] -= own.size
            line.tables[k] = table[-(RECENT + line.waiting[k]) :]
        self._tell(name, rows._replace(batch=batch, answers=answers._replace(last_label=last)))

    def _tell(self, name: str, rows: Answered) -> None:
        for judge in self._judges:
            judge.answered(name, rows)


def _is_slip(table: Floats, place: int) -> bool:
    """Among the same neighbours, however the rows were parted into batches."""
    first = max(place - RECENT, 0)
    return place - first in slips(table[first : place + _AFTER + 1])


def _scored(rows: Answered) -> np.ndarray:
    return np.asarray(~np.isnan(rows.batch.Y + rows.answers.last_label))
