"""A lab table's results, joined by time to the rows of one device."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from leastaction.models.handle import labelled
from leastaction.tables.batches import Batch, Item, Results, Seen
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.labels.lab import Lab, check_times
from leastaction.tables.labels.samples import attached, overruled
from leastaction.tables.table import Table


class Labels:
    """Each result goes to the last row at or before its time.

    It comes with its row if it can. Otherwise it comes as `Results`, before the first row that it
    could serve. After the last row, a result counts only if it comes before the next row would
    have. With a `bookmark` more runs follow, so that result is left for the run that knows the
    next row.
    """

    def __init__(self, lab: Lab, rows: Table, bookmark: Bookmark | None, device: str = "") -> None:
        self._lab, self._rows, self._device = lab, rows, device
        self._open_ended = bookmark is not None
        self._samples = lab.samples(device)
        self._last: Any = bookmark.last if bookmark else None  # the time of the model's last row
        self._step: Any = None  # from the time before that
        self._stale = self._last is not None  # the model may hold other results than the table
        self._closed = False  # the last row was unfinished, and so the model has not had it
        self._stopped = False  # the last row was, as far as this run knows
        lab.places[device] = self._samples.through(self._last) if self._stale else 0

    def join(self, items: Iterable[Item], ending: bool = True) -> Iterator[Item]:
        """The rows with their labels. A file's batch waits for the next, to see where it ends."""
        held: Batch | None = None
        waiting: list[Item] = []
        for item in items:
            if isinstance(item, Seen) and item.rows.t[-1] >= self._last:
                self._lab.current = True
            if not isinstance(item, Batch):
                if held:
                    waiting.append(item)
                else:
                    yield item
                continue
            check_times(self._lab.table, self._rows)
            self._lab.current = True
            if held:
                yield from self._labelled(held, item.t[0])
            yield from waiting
            held, waiting = item, []
            if self._rows.reader.live or self._samples.before(item.t[-1]) == len(self._samples.t):
                yield from self._labelled(item, None)
                held = None
        if held:
            yield from self._labelled(held, self._expected(held.t) if ending else None)
        yield from waiting
        if ending and self._last is not None and not self._closed:
            check_times(self._lab.table, self._rows)
            self._lab.follow(patient=False)
            yield from self._caught_up(self._last, self._expected(np.array([self._last])))

    def final(self, batch: Batch, until: Any) -> Batch:
        """Rows that were answered, with their results as the table has them now, to score them.

        `until` is the time of the next row, or None if there has been none.
        """
        samples = self._samples
        end = self._next if until is None else samples.before(until)
        return attached(batch, samples.results(samples.before(batch.t[0]), end))

    @property
    def _next(self) -> int:
        """The first line of results that the rows have yet to pass."""
        return self._lab.places[self._device]

    def _expected(self, t: Any) -> Any:
        """When the row after these last ones would have come, or None if that is left open."""
        step = self._last_step(t)
        return None if self._open_ended or step is None else t[-1] + step

    def _last_step(self, t: Any) -> Any:
        if t[0] < t[-1]:
            return t[-1] - t[t.searchsorted(t[-1]) - 1]
        return self._step if self._last is None or self._last == t[-1] else t[-1] - self._last

    def _labelled(self, batch: Batch, until: Any) -> Iterator[Item]:
        """A batch is cut where a retest becomes known, so that only later rows are served by it."""
        self._lab.follow()
        count = len(batch.t)
        cuts = np.searchsorted(batch.t, self._lab.samples(self._device).retests, "right")
        for start, end in pairwise(sorted({0, count, *cuts.tolist()})):
            rows = batch.part(slice(start, end))
            yield from self._caught_up(rows.t[0], rows.t[0])
            if end < count:
                yield self._attach(rows._replace(after=None, cut=True), batch.t[end])
            else:
                yield self._attach(rows, until)
        self._closed = batch.unfinished

    def _attach(self, batch: Batch, until: Any) -> Batch:
        samples, last = self._samples, batch.t[-1]
        end = max(self._next, samples.through(last) if until is None else samples.before(until))
        results = samples.results(self._next, end, batch.t[0])
        batch = attached(batch, results)
        if len(results.t):
            given = int(labelled(results.Y).sum())
            self._count(int(labelled(batch.Y).sum()), given, batch.stopped_labels)
            self._lab.overruled += overruled(batch, results)
        self._stopped = batch.stops is not None and bool(batch.stops[-1])
        self._step, self._last = self._last_step(batch.t), last
        self._lab.places[self._device] = end
        return batch

    def _caught_up(self, now: Any, until: Any) -> Iterator[Results]:
        """What the model lacks of the results for the rows that it has, which end at `until`."""
        lab, last = self._lab, self._last
        if (samples := lab.samples(self._device)) is not self._samples:
            self._samples, self._stale = samples, last is not None
            lab.places[self._device] = samples.through(last) if self._stale else 0
        start = self._next
        end = lab.places[self._device] = (
            start if until is None else max(start, samples.before(until))
        )
        if last is None:
            lab.fates["before_first_row"] += int(samples.counts(start, end).sum())
        elif self._stale or ((last <= samples.retests) & (samples.retests < now)).any():
            self._stale = False
            yield samples.results(0, end, now)._replace(whole=True, since=lab.since(self._device))
        elif start < end:  # the last row was answered before it was known where its span ends
            own = samples.before(last)
            had, new = samples.counts(own, start), samples.counts(start, end)
            placed = int(((had == 0) & (new > 0)).sum())
            self._count(placed, int(new.sum()), placed * self._stopped)
            yield samples.results(own, end, now)

    def _count(self, placed: int, given: int, stopped: int) -> None:
        self._lab.fates.update(used=placed - stopped, stopped=stopped, same_row=given - placed)
