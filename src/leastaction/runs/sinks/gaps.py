"""The sinks for gaps in the rows: the results sampled in them, and the rows that fill them."""

import logging
from collections import Counter

from leastaction.models.handle import labelled
from leastaction.runs.late import KINDS, LACKING
from leastaction.runs.seats import Late, Unplaced
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.feed import Feed
from leastaction.tables.place import Place, counted

_log = logging.getLogger("leastaction")

_TAKEN = {
    "taken": "Back-filled {} that the model lacked, as if they had come in order.",
    "coarse": "Back-filled {} too old to be answered, as coarse rows for late labels.",
}
_LEFT_OUT = {
    "other_inputs": "at a time that the model has seen with other inputs, which it keeps",
    "before_first_row": "from before the model's first row",
}


class Gaps(Sink):
    """Tells the lab table of the results that wait for their rows, so that they are not scored."""

    def __init__(self, feed: Feed) -> None:
        self._lab, self._by = feed.lab, bool(feed.reading.by)

    def unplaced(self, name: str, results: Unplaced) -> None:
        assert self._lab is not None
        self._lab.set_aside(name if self._by else "", results.t)


class LateCounts(Sink):
    """Counts them by kind. It warns at once of the first that is left out, for a pipe's sake."""

    def __init__(self, file: str) -> None:
        self._file, self._rows = file, Counter[str]()
        self._first: dict[str, str] = {}
        self.labels = 0  # of the rows that were taken

    def late(self, name: str, rows: Late) -> None:
        kind, batch, _ = rows
        self._rows[kind] += len(batch.t)
        if kind in LACKING:
            self.labels += int(labelled(batch.valid_labels).sum())
        elif kind not in self._first:
            self._first[kind] = first = f"{Place(self._file, batch.lines[0])}, at {batch.stamps[0]}"
            _log.warning("%s: left out a row %s", first, _LEFT_OUT[kind])

    def counts(self) -> dict[str, int]:
        return {kind: self._rows[kind] for kind in KINDS[1:]}

    def notes(self) -> list[str]:
        taken = [text.format(self._said(x)) for x, text in _TAKEN.items() if self._rows[x]]
        return [*taken, *self.warnings()]

    def warnings(self) -> list[str]:
        return [
            f"Left out {self._said(kind)} {_LEFT_OUT[kind]}. The first is {first}."
            for kind, first in self._first.items()
        ]

    def _said(self, kind: str) -> str:
        return counted(self._rows[kind], "row")
