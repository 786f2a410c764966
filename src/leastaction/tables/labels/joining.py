"""A lab table's results, joined by time to the rows of one device."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.handle import labelled
from leastaction.tables.batches import Batch, Item, Results, Seen, taken
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.labels.lab import Lab, check_times
from leastaction.tables.labels.samples import attached, overruled
from leastaction.tables.table import Table

_PLAINLY_NEAR = 3  # usual gaps after its row, within which any model takes a sample to be near it
_RECENT = 32  # earlier rows whose gaps count, so that a short batch has some


class Labels:
    """Each result goes to the last row at or before its time.

    It comes with its row if it can. Otherwise it comes as `Results`, before the first row that it
    could serve. After the last row, a result counts only if it comes before the next row would
    have. With a `bookmark` more runs follow, so that result is left for the run that knows the
    next row.

    Only the model can say whether a result that is long after its row is near enough, so that one
    comes as `Results` too. If it is not, the lab is told to set it aside.
    """

    def __init__(self, lab: Lab, rows: Table, bookmark: Bookmark | None, device: str = "") -> None:
        self._lab, self._rows, self._device = lab, rows, device
        self._open_ended = bookmark is not None
        self._samples = lab.samples(device)
        self._last: Any = bookmark.last if bookmark else None  # the time of the model's last row
        self._step: Any = None  # from the time before that
        self._recent: NDArray[Any] | None = None  # the times of this run's latest rows
        self._stale = self._last is not None  # the model may hold other results than the table
        self._closed = False  # the last row was unfinished, and so the model has not had it
        self._stopped = False  # the last row was, as far as this run knows
        lab.places[device] = self._samples.through(self._last) if self._stale else 0

    def join(self, items: Iterable[Item], ending: bool = True) -> Iterator[Item]:
        """The rows with their labels. A file's batch waits for the next, to see where it ends."""
        held: Batch | Seen | None = None
        waiting: list[Item] = []
        for item in items:
            if not isinstance(item, Batch | Seen):
                if held:
                    waiting.append(item)
                else:
                    yield item
                continue
            t = _rows(item).t
            check_times(self._lab.table, self._rows)
            self._lab.current |= isinstance(item, Batch) or bool(t[-1] >= self._last)
            if held:
                yield from self._labelled(held, t[0])
            yield from waiting
            held, waiting = item, []
            if self._rows.reader.live or self._samples.before(t[-1]) == len(self._samples.t):
                yield from self._labelled(item, None)
                held = None
        if held:
            yield from self._labelled(held, self._expected(_rows(held).t) if ending else None)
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
        results = samples.results(samples.before(batch.t[0]), end)
        if aside := self._lab.aside.get(self._device):
            results = _only(results, np.array([t not in aside for t in results.t], bool))
        return attached(batch, results)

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

    def _labelled(self, batch: Batch | Seen, until: Any) -> Iterator[Item]:
        """A batch is cut where a retest becomes known, so that only later rows are served by it.

        It is also cut after a row whose results are not all plainly near it.
        """
        self._lab.follow()
        samples, t = self._lab.samples(self._device), _rows(batch).t
        span = samples.before(t[0]), samples.through(t[-1])
        reach = self._reach(t, until)
        if isinstance(batch, Seen):  # for those of the rows that turn out to be back-filled
            results = samples.results(span[0], span[1] if until is None else samples.before(until))
            near = _only(results, ~_doubtful(t, results.t, reach))
            yield batch._replace(rows=attached(batch.rows, near))
            return
        count, sampled = len(t), samples.t[slice(*span)]
        cuts = np.searchsorted(t, samples.retests, "right").tolist()
        cuts += np.searchsorted(t, sampled[_doubtful(t, sampled, reach)], "right").tolist()
        for start, end in pairwise(sorted({0, count, *cuts})):
            rows = batch.part(slice(start, end))
            yield from self._caught_up(rows.t[0], rows.t[0])
            if end < count:
                yield self._attach(rows._replace(after=None, cut=True), t[end], reach)
            else:
                yield self._attach(rows, until, reach)
        self._closed = batch.unfinished

    def _reach(self, t: NDArray[Any], until: Any) -> Any:
        """How long after one of these rows a sample is plainly near it. One gap tells nothing."""
        times = t if self._recent is None else np.append(self._recent, t)
        self._recent = times[-_RECENT:]
        gaps = np.diff(times if until is None else np.append(times, until))
        gaps = np.sort(gaps[gaps > (none := t[0] - t[0])])
        return _PLAINLY_NEAR * gaps[(len(gaps) - 1) // 2] if len(gaps) > 1 else none

    def _attach(self, batch: Batch, until: Any, reach: Any) -> Batch:
        samples, last = self._samples, batch.t[-1]
        end = samples.through(last) if until is None else samples.before(until)
        end = max(self._next, min(end, samples.through(last + reach)))
        results = samples.results(self._next, end, batch.t[0])
        batch = attached(batch, results)
        if len(results.t):
            given = int(labelled(results.Y).sum())
            self._lab.fates += _fates(int(labelled(batch.Y).sum()), given, batch.stopped_labels)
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
            for t in np.unique(samples.t[start:end]):
                first = samples.before(t)
                had, new = samples.counts(own, first), samples.counts(first, samples.through(t))
                placed = int(((had == 0) & (new > 0)).sum())
                lab.presume(self._device, t, _fates(placed, int(new.sum()), placed * self._stopped))
            yield samples.results(own, end, now)


def _fates(placed: int, given: int, stopped: int) -> Counter[str]:
    return Counter(used=placed - stopped, stopped=stopped, same_row=given - placed)


def _rows(item: Batch | Seen) -> Batch:
    return item.rows if isinstance(item, Seen) else item


def _only(results: Results, kept: NDArray[np.bool_]) -> Results:
    terms = taken(results.weight, kept), taken(results.window, kept)
    return Results(results.t[kept], results.Y[kept], results.known_at[kept], *terms)


def _doubtful(t: NDArray[Any], sampled: NDArray[Any], reach: Any) -> NDArray[np.bool_]:
    """Which samples are not plainly near the last of these rows before them."""
    doubtful: NDArray[np.bool_] = sampled > t[np.searchsorted(t, sampled, "right") - 1] + reach
    return doubtful
