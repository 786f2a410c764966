"""A separate table of labels, such as lab results, joined to the rows by time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.batches import Batch, Item, Results, labelled
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.reading import Reading
from leastaction.tables.roles import no_labels
from leastaction.tables.table import Table


class Labels:
    """Held in memory, in order of time. Each goes to the last row at or before its time.

    A row takes one result for each target, the one nearest to it in time. After the last row, a
    result counts only if it comes before the next row would have. With a `bookmark` more runs
    follow, so that result is left for the run that knows the next row.
    """

    def __init__(
        self, path: Path, reading: Reading, rows: Table, bookmark: Bookmark | None = None
    ) -> None:
        self._rows, self._open_ended = rows, bookmark is not None
        self._resumed_at = bookmark and bookmark.last
        if not rows.reading.time:
            raise rows.source.file.error("--labels needs a time column here; name it with --time")
        own = Reading(
            reading.targets,
            time=reading.sample_time,
            inputs=[],
            task=reading.task,
            classes=reading.classes,
            label_time=reading.label_time,
            delay=reading.delay,
            timezone=reading.timezone,
            na=reading.na,
            encoding=reading.encoding,
            sheet=None if rows.source.about.startswith("xlsx") else reading.sheet,
            skip_bad_rows=reading.skip_bad_rows,
        )
        self.table = table = Table(path, own, beside=rows.reading, growing=self._open_ended)
        if not table.reading.time:
            raise table.source.file.error("no column is plainly the time; give --sample-time")
        batches = [item for item in table.batches() if isinstance(item, Batch)]
        if not any(labelled(batch.Y).any() for batch in batches):
            raise no_labels(table.name, table.reading.targets[0])
        t = np.concatenate([batch.t for batch in batches])
        Y = np.concatenate([batch.Y for batch in batches])
        known_at = np.concatenate([x.t if x.known_at is None else x.known_at for x in batches])
        order = np.argsort(t, kind="stable")
        self._t, self._Y, self._known_at = t[order], Y[order], known_at[order]
        self._next = 0  # the first result that has yet to be given to a row
        fates = "used", "before_first_row", "after_last_row", "same_row", "earlier_run"
        self.counts = dict.fromkeys(fates, 0)

    def join(self, items: Iterable[Item]) -> Iterator[Item]:
        """The rows with their labels. A batch waits for the next, which says where it ends."""
        held: Batch | None = None
        waiting: list[Item] = []
        latest: NDArray[Any] = self._t[:0]  # the last two distinct times
        for item in items:
            if not isinstance(item, Batch):
                yield from () if held else [item]
                waiting += [item] if held else ()
                continue
            self._check_kinds()
            end = max(self._next, int(np.searchsorted(self._t, item.t[0])))
            if held:
                yield self._attach(held, end)
            else:
                yield from self._before(end)
            yield from waiting
            held, waiting, latest = item, [], np.unique(np.append(latest, item.t))[-2:]
            if self._next == len(self._t):  # there is no result left to wait for
                yield self._attach(item, self._next)
                held = None
        if held:
            gap = latest[-1] - latest[-1 if self._open_ended else 0]
            end = int(np.searchsorted(self._t, latest[-1] + gap, "left" if gap else "right"))
            yield self._attach(held, max(end, self._next))
        elif not latest.size and self._resumed_at is not None:
            self._check_kinds()
            yield from self._before(0)
        self._pass("after_last_row", len(self._t))
        yield from waiting

    def amended(self, results: Results, count: int) -> None:
        """Note that this many of these results were new to the model."""
        self.counts["used"] += count
        self.counts["earlier_run"] += int(labelled(results.Y).sum()) - count

    def _before(self, end: int) -> Iterator[Results]:
        """The results before this run's first row, which may be for the rows of the last run."""
        if self._resumed_at is None:
            self._pass("before_first_row", end)
            return
        end = max(end, int(np.searchsorted(self._t, self._resumed_at, "right")))
        rows, self._next = slice(self._next, end), end
        if rows.start < end:
            yield Results(self._t[rows], self._Y[rows], self._known_at[rows])

    def _pass(self, reason: str, end: int) -> None:
        self.counts[reason] += int(labelled(self._Y[self._next : end]).sum())
        self._next = end

    def _attach(self, batch: Batch, end: int) -> Batch:
        results, count = np.arange(self._next, end), len(batch.t)
        rows = np.searchsorted(batch.t, self._t[results], side="right") - 1
        blank = None if self._Y.ndim == 1 else np.nan
        Y = np.full((count, *self._Y.shape[1:]), blank, self._Y.dtype)
        known_at = batch.t.astype(np.result_type(batch.t, self._known_at))
        given, taken = self._Y.reshape(len(self._Y), -1), Y.reshape(count, -1)
        for target, present in enumerate(labelled(self._Y[results]).T):
            chosen, first = np.unique(rows[present], return_index=True)
            nearest = results[present][first]
            taken[chosen, target] = given[nearest, target]
            known_at[chosen] = np.maximum(known_at[chosen], self._known_at[nearest])
            self.counts["used"] += len(chosen)
            self.counts["same_row"] += int(present.sum()) - len(chosen)
        self._next = end
        return batch._replace(Y=Y, known_at=known_at)

    def _check_kinds(self) -> None:
        ours, theirs = self.table.converter.times, self._rows.converter.times
        start = f"its times and those of {self._rows.name} cannot be compared"
        if ours.dated != theirs.dated:
            raise self.table.source.file.error(f"{start}: only one has dates; see --time-format")
        if ours.dated and ours.zoned != theirs.zoned:
            raise self.table.source.file.error(f"{start}: only one has a zone; give --timezone")
