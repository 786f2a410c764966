"""What each label is set against: its row's answer, the mean over its window, or nothing."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from leastaction.models.answers import Answers
from leastaction.models.handle import labelled
from leastaction.monitor.bias import Bias
from leastaction.monitor.trace import LAST_LABEL, Trace, moments, window_starts
from leastaction.native.state import Floats
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.batches import Batch
from leastaction.tables.feed import Feed
from leastaction.tables.place import Place, counted

_KEPT = 100_000  # rows that the seats keep between them, for a longer window than any so far
_FEWEST = 200  # rows that each keeps, however many there are


class Judging(Sink):
    """Passes rows on to the sinks that judge them, with each label beside what it should match.

    A stopped row loses its label. The row of a composite has the means over its window in place of
    its own answers. `earlier` gives the time of a seat's last row before this run, if it had any.
    A base is scored only if `bias` gives the seat's, with which it is then updated.
    """

    def __init__(
        self,
        judges: Iterable[Sink],
        earlier: Callable[[str], Any],
        bias: Callable[[str], Bias] | None = None,
    ) -> None:
        self._judges, self._earlier, self._bias = list(judges), earlier, bias
        self._traces: dict[str, Trace] = {}
        self._longest: dict[str, float] = {}  # of each seat's windows so far
        self.stopped = 0  # labels on stopped rows
        self._composites = 0
        self._unscored = 0  # of those, as the answers in their windows are not all at hand
        self._narrow = 0  # of those, with no other row in their windows

    def answered(self, name: str, rows: Answered) -> None:
        batch, answers, classes = rows
        self.stopped += batch.stopped_labels
        batch = batch._replace(Y=batch.valid_labels)
        if batch.window is not None:
            answers = self._averaged(name, batch, batch.window, answers)
        if self._bias and rows.answers.base is not None:
            answers = _with_bias(self._bias(name), batch, answers)
        elif answers.base is not None:
            answers = answers._replace(base=None)
        for judge in self._judges:
            judge.answered(name, Answered(batch, answers, classes))

    def check_running(self, feed: Feed) -> None:
        """For a run that has had no label: say so if the condition is the cause."""
        if self.stopped:
            raise Place(feed.rows.name).error(
                f"no row that has a label meets --valid-when {feed.reading.valid_when!r}, so there "
                "is nothing to learn"
            )

    def notes(self) -> list[str]:
        found = []
        if self._unscored:
            found.append(
                f"Did not score {counted(self._unscored, 'composite')}, whose window began before "
                "the answers that this run had at hand."
            )
        if self._narrow == self._composites > 0:
            found.append(
                "No --sample-window held more than one row. A bare number is in the time's unit, "
                "which is seconds for dates; for hours, write 8h."
            )
        return found

    def _averaged(self, name: str, batch: Batch, window: Floats, answers: Answers) -> Answers:
        trace = self._traced(name, batch, window, answers)
        rows = np.flatnonzero((window > 0) & labelled(batch.Y).any(axis=1))
        if not rows.size:
            return answers
        ends = moments(batch.sample_times[rows])
        means, sizes = trace.means(ends, window[rows], len(trace) - len(batch.t) + rows)
        whole = window_starts(ends, window[rows]) >= trace.lost
        said = trace.coded_answers(answers)
        # With no baseline, a label is counted and not scored.
        said[rows[~whole], :, LAST_LABEL:] = np.nan
        usable = whole[:, None, None] & ~np.isnan(means)
        said[rows] = np.where(usable, means, said[rows])
        self._composites += rows.size
        self._unscored += int((~whole).sum())
        self._narrow += int(((sizes == 1) & whole).sum())
        return trace.decoded(said)._replace(status=answers.status, reason=answers.reason)

    def _traced(self, name: str, batch: Batch, window: Floats, answers: Answers) -> Trace:
        """The seat's answers with these added, as far back as a window may reach."""
        if name not in self._traces:
            self._traces[name], self._longest[name] = Trace(batch.Y.shape[1], None), 0.0
            if (earlier := self._earlier(name)) is not None:
                self._traces[name].lost = moments(np.array([earlier]))[0]
        trace = self._traces[name]
        self._longest[name] = longest = np.fmax.reduce(window, initial=self._longest[name])
        needed = len(trace) - int(trace.times.searchsorted(moments(batch.t[:1])[0] - longest))
        trace.add(batch, answers, (), max(needed + 1, _FEWEST, _KEPT // len(self._traces)))
        return trace


def _with_bias(bias: Bias, batch: Batch, answers: Answers) -> Answers:
    """The base is updated on the rows that have a label, and NaN on the others."""
    assert answers.base is not None
    base = np.full(answers.base.shape, np.nan)
    if (own := labelled(batch.Y).any(axis=1)).any():
        times = moments(batch.sample_times[own])
        known = times if batch.known_at is None else moments(batch.known_at[own])
        said = answers.base[own], answers.last_label[own]
        base[own] = bias.updated(times, known, batch.Y[own], *said)
    return answers._replace(base=base)
