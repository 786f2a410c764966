"""The sinks that bring each seat's log up to date, from which its health is judged."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.handle import labelled
from leastaction.monitor.bias import Bias
from leastaction.monitor.log import KEPT, Log
from leastaction.monitor.trace import BASE, LAST_LABEL, Trace, moments
from leastaction.native.state import Floats
from leastaction.runs.seats import Answered, Late
from leastaction.runs.sinks.sink import Sink

_TRACED = 2000  # rows whose answers are saved with the models, by all the seats together
_FEWEST = 50  # rows that each model keeps, however many models there are


class Healths(Sink):
    """Each seat's log. It takes the rows as they are answered, and `judge` takes their labels.

    A label that comes out of turn is set against the answers that `recall` finds between two times,
    or else against the log's own. `now` is when the rows came, which only a service says.
    """

    def __init__(
        self,
        found: Callable[[str], Log],
        recall: Callable[[str, float, float], Trace] | None = None,
    ) -> None:
        self._found = found
        self._recall = recall or (lambda name, start, end: self[name].trace)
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
        log.row_came = self.now
        if len(batch.t) > self._share:
            last = slice(-self._share, None)
            batch, answers = batch.part(last), answers.part(last)
        log.trace.add(batch, answers, classes, self._share)

    def late(self, name: str, rows: Late) -> None:
        if rows.answered is None:
            return
        self.answered(name, rows.answered)
        batch, Y = rows.batch, rows.batch.valid_labels
        own = _latest_labelled(Y)
        times = moments(batch.sample_times[own])
        near = np.max(times - moments(batch.t[own]), initial=0)
        self.labelled(name, times, Y[own], batch.windows[own], near)

    def labelled(
        self, name: str, times: Floats, Y: NDArray[Any], windows: Floats, near: float
    ) -> None:
        """Labels out of turn, in place of any of their samples. `near` bounds a row's age."""
        if not len(times):
            return
        log, windows = self[name], np.nan_to_num(windows)
        trace = self._recall(name, (times - windows).min(), times.max())
        said = np.array([trace.said_of(*each, near) for each in zip(times, windows, strict=True)])
        for time, given in zip(times, labelled(Y), strict=True):
            log.remove_labels(time, np.flatnonzero(given))
        if any(log.bias.based):
            known = np.full(len(times), np.nextafter(log.trace.times.max(initial=-np.inf), np.inf))
            said[:, :, BASE] = log.bias.updated(
                times, known, Y, said[:, :, BASE], said[:, :, LAST_LABEL]
            )
        self._add(log, times, Y, said)

    def bias(self, name: str) -> Bias:
        return self[name].bias

    def judged(self, name: str, rows: Answered) -> None:
        """Labels in their turn, each beside the answer that it should match."""
        batch, answers, _ = rows
        if not batch.unfinished and (own := _latest_labelled(batch.Y)).size:
            log = self[name]
            times = moments(batch.sample_times[own])
            self._add(log, times, batch.Y[own], log.trace.coded_answers(answers.part(own)))

    def plain(self, name: str) -> dict[str, Any] | None:
        """A seat's log as its model's memo holds it, if this run has used it."""
        return self._each[name].plain(self._share) if name in self._each else None

    def _add(self, log: Log, times: Floats, Y: NDArray[Any], said: Floats) -> None:
        log.add_labels(times, log.trace.coded(Y), said)
        log.label_came = self.now

    @property
    def _share(self) -> int:
        return max(_FEWEST, _TRACED // len(self._each))


class _Judge(Sink):
    def __init__(self, healths: Healths) -> None:
        self._healths = healths

    def answered(self, name: str, rows: Answered) -> None:
        self._healths.judged(name, rows)


def _latest_labelled(Y: NDArray[Any]) -> NDArray[np.intp]:
    """The rows that hold as many of each target's last labels as a log keeps."""
    if not (present := labelled(Y)).any():
        return np.zeros(0, np.intp)
    return np.unique(np.concatenate([np.flatnonzero(each)[-KEPT:] for each in present.T]))
