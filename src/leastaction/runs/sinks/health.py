"""The sinks that bring each seat's log up to date, from which its health is judged."""

from collections.abc import Callable

import numpy as np

from leastaction.models.handle import Handle, labelled
from leastaction.monitor.log import KEPT, Log
from leastaction.monitor.trace import moments
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink

_FEWEST = 50  # rows that each model keeps, however many models there are


class Healths(Sink):
    """Each seat's log. It takes the rows as they are answered, and `judge` takes their labels.

    The seats keep about `rows` of their latest answers between them. `now` is when the rows came,
    which only a service says.
    """

    def __init__(self, found: Callable[[str], Log], rows: int) -> None:
        self._found, self._rows = found, rows
        self._each: dict[str, Log] = {}
        self.now: float | None = None
        self.judge = _Judge(self)

    def __getitem__(self, name: str) -> Log:
        if name not in self._each:
            self._each[name] = self._found(name)
        return self._each[name]

    def answered(self, name: str, rows: Answered) -> None:
        batch, answers, classes = rows
        if batch.unfinished:  # its line had no end, so only the next run learns it
            return
        log = self[name]
        assert answers.status is not None
        log.statuses.update(answers.status.tolist())
        # A request's rows may come in two parts, and the second must not push out the first.
        begun = self.now is not None and log.row_came == self.now
        log.row_came = self.now
        # A service keeps all the rows of a request, since a client may send them all again.
        if self.now is None and len(batch.t) > self._share:
            last = slice(-self._share, None)
            batch, answers = batch.part(last), answers.part(last)
        log.trace.add(batch, answers, classes, max(self._share, begun * len(log.trace)))

    def note(self, name: str, model: Handle) -> None:
        """Put a seat's log into its model's memo."""
        if name in self._each and model.source:
            log = self._each[name]
            keep = self._share if self.now is None else len(log.trace)
            model.source = model.source | {"health": log.plain(keep)}

    @property
    def _share(self) -> int:
        return max(_FEWEST, self._rows // len(self._each))


class _Judge(Sink):
    def __init__(self, healths: Healths) -> None:
        self._healths = healths

    def answered(self, name: str, rows: Answered) -> None:
        batch, answers, _ = rows
        present = labelled(batch.Y)
        if batch.unfinished or not present.any():
            return
        own = np.unique(np.concatenate([np.flatnonzero(each)[-KEPT:] for each in present.T]))
        log = self._healths[name]
        times = moments((batch.t if batch.sampled is None else batch.sampled)[own])
        said = log.trace.coded_answers(answers.part(own))
        log.add_labels(times, log.trace.coded(batch.Y[own]), said)
        log.label_came = self._healths.now
