"""What each label is set against: its row's answer, the mean over its window, or nothing."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.models.arguments.timeline import Timeline
from leastaction.models.handle import labelled
from leastaction.native.state import Floats
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.account import counted
from leastaction.tables.batches import Batch
from leastaction.tables.feed import Feed
from leastaction.tables.place import Place

_AVERAGED = "prediction", "lower", "upper", "last_label", "running_mean"
_KEPT = 100_000  # rows that the seats keep between them, for a longer window than any so far
_FEWEST = 200  # rows that each keeps, however many there are


class Judging(Sink):
    """Passes rows on to the sinks that judge them, with each label beside what it should match.

    A stopped row loses its label. The row of a composite has the means over its window in place of
    its own answers. `earlier` gives the time of a seat's last row before this run, if it had any.
    """

    def __init__(self, judges: Iterable[Sink], earlier: Callable[[str], Any]) -> None:
        self._judges, self._earlier = list(judges), earlier
        self._recent: dict[str, _Recent] = {}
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
        if name not in self._recent:
            self._recent[name] = _Recent(batch.t, self._earlier(name))
        recent = self._recent[name]
        recent.reach = float(np.fmax.reduce(window, initial=recent.reach))
        said = np.stack([getattr(answers, each) for each in _AVERAGED], axis=2)
        first = recent.add(batch.t, said, max(_FEWEST, _KEPT // len(self._recent)))
        rows = np.flatnonzero((window > 0) & labelled(batch.Y).any(axis=1))
        if not rows.size:
            return answers
        ends = recent.floats((batch.t if batch.sampled is None else batch.sampled)[rows])
        means, sizes, whole = recent.means(ends, window[rows], first + rows)
        # With no baseline, a label is counted and not scored.
        said[rows[~whole], :, _AVERAGED.index("last_label") :] = np.nan
        usable = whole[:, None, None] & ~np.isnan(means)
        said[rows] = np.where(usable, means, said[rows])
        self._composites += rows.size
        self._unscored += int((~whole).sum())
        self._narrow += int(((sizes == 1) & whole).sum())
        averaged: dict[str, Any] = dict(zip(_AVERAGED, np.moveaxis(said, 2, 0), strict=True))
        return answers._replace(**averaged)


class _Recent:
    """One seat's latest answers, as far back as a window may reach."""

    def __init__(self, t: NDArray[Any], earlier: Any) -> None:
        self._timeline = Timeline.starting_at(t)
        self._t, self._said, self._size = np.zeros(0), np.zeros(0), 0
        # The time of the last row that is not held.
        self._lost = -np.inf if earlier is None else float(self.floats(np.array([earlier]))[0])
        self.reach = 0.0  # the longest window so far

    def floats(self, t: NDArray[Any]) -> Floats:
        return self._timeline.floats("t", t)

    def add(self, t: NDArray[Any], said: Floats, fewest: int) -> int:
        """Take in some rows' answers, and return the place of the first."""
        times, count = self.floats(t), len(t)
        if self._size + count >= len(self._t):  # `reduceat` needs a place after the last
            held = self._t[: self._size]
            start = min(int(held.searchsorted(times[0] - self.reach)), max(0, len(held) - fewest))
            self._lost, self._size = held[start - 1] if start else self._lost, len(held) - start
            room = 2 * self._size + count + 1
            old, self._said = self._said[start : len(held)], np.zeros((room, *said.shape[1:]))
            self._t = np.append(held[start:], np.zeros(room - self._size))
            if self._size:
                self._said[: self._size] = old
        first, self._size = self._size, self._size + count
        self._t[first : self._size], self._said[first : self._size] = times, said
        return first

    def means(
        self, ends: Floats, lengths: Floats, own: NDArray[np.intp]
    ) -> tuple[Floats, NDArray[np.intp], NDArray[np.bool_]]:
        """For windows that end on these rows: the means, the rows in each, and whether that is all.

        A row counts if it has a baseline, so not if it was stopped or came before the first label.
        """
        starts = ends - lengths
        starts += 4 * np.spacing(np.abs(ends) + lengths)  # a row at the very start is outside
        firsts = np.minimum(self._t[: self._size].searchsorted(starts, "right"), own)
        said = self._said[firsts.min() : own[-1] + 2]
        counts = ~np.isnan(said[:, :, [_AVERAGED.index("last_label")]])
        edges = np.column_stack([firsts, own + 1]).ravel() - firsts.min()
        sums = np.add.reduceat(np.where(counts, said, 0.0), edges)[::2]
        sizes = np.add.reduceat(counts, edges, dtype=float)[::2]
        return sums / np.where(sizes, sizes, np.nan), own + 1 - firsts, starts >= self._lost
