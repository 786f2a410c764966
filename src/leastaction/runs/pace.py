"""Steps that are short whatever the model, so that a run can stop soon after it is told to."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from leastaction.fleet.workers import AHEAD
from leastaction.runs.sources import Part
from leastaction.tables.batches import Batch, Item
from leastaction.tables.table import Table

AIM = 0.2  # seconds from a signal to the end of the step
_FIRST, _GROWTH = 32, 4  # rows, and the factor by which a step may outgrow the one before

Items = Iterator[tuple[str, Sequence[Item]]]


class Pace:
    """A source's parts, with the table's `most_rows` fitted to the time that each has taken.

    Once it is `stopping`, a part leaves out the devices that have not begun. Each has a bookmark
    of its own, so a later run takes their rows.
    """

    def __init__(self, source: Iterable[Part], table: Table, stopping: Callable[[], bool]) -> None:
        self._source, self._table, self._stopping = source, table, stopping
        self._begun: set[str] = set()
        self._new = 0  # rows of the latest part that the models had not seen

    def __iter__(self) -> Iterator[Part]:
        table, warm = self._table, False
        table.most_rows = _FIRST
        for part in self._source:
            owners, started = list(part.owners), time.monotonic()
            self._begun, self._new = set(), 0
            yield Part(self._until_stopped(part, owners), owners)
            # A signal waits only for the devices that are under way.
            under_way = AHEAD * (os.cpu_count() or 1) / max(len(self._begun), 1)
            lag = (time.monotonic() - started) * min(under_way, 1.0)
            most: float = min(_GROWTH * table.most_rows, sys.maxsize)
            if self._new and warm:
                most = min(most, AIM * self._new / max(lag, 1e-9))
            elif self._new:  # the first answers have waited for the kernels too
                most, warm = table.most_rows, True
            table.most_rows = max(int(most), 1)

    def _until_stopped(self, part: Part, owners: list[str | None]) -> Items:
        for name, items in part.items:
            self._begun.add(name)
            self._new += sum(len(item.t) for item in items if isinstance(item, Batch))
            yield name, items
            if self._stopping():
                owners[:] = [x for x in owners if x is None or x in self._begun]
                return
