"""What a runner tells of its rows, and the sinks that pass the predictions on."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain

from leastaction.runs.seats import Answered, Late, Unplaced
from leastaction.tables.output.predictions import Cells, Layout

_log = logging.getLogger("leastaction")


class Sink:
    """It is told of each seat's rows in their order. By default it does nothing."""

    def answered(self, name: str, rows: Answered) -> None:
        """Rows of the seat with this name, and their answers."""

    def unanswered(self, name: str, stamps: Sequence[object]) -> None:
        """Rows that get no answer."""

    def late(self, name: str, rows: Late) -> None:
        """Rows from before the model's last, which it had not seen as they are now."""

    def unplaced(self, name: str, results: Unplaced) -> None:
        """Lab results that have no row near them."""

    def failed(self, name: str, error: Exception) -> None:
        """The seat answers no more."""

    def end_part(self, owners: Sequence[str | None]) -> None:
        """All of a part has been told. If its rows were interleaved, these are their devices."""


class FailureLog(Sink):
    """Says at once that a device has failed, since a pipe's summary may be a year away."""

    def failed(self, name: str, error: Exception) -> None:
        _log.warning("device %r failed: %s", name, error)


class Predictions(Sink):
    """Gives `write` the rows of the predictions table, in the order of the input."""

    def __init__(self, layout: Layout, write: Callable[[Cells], None]) -> None:
        self._layout, self.writers = layout, [write]
        self._held: defaultdict[str, list[Cells]] = defaultdict(list)

    def answered(self, name: str, rows: Answered) -> None:
        self._held[name].append(self._layout.answered(rows.batch.stamps, *rows[1:]))

    def unanswered(self, name: str, stamps: Sequence[object]) -> None:
        self._held[name].append(self._layout.unanswered(stamps))

    def late(self, name: str, rows: Late) -> None:
        if rows.answered and rows.kind == "taken":
            self._held[name].append(self._layout.answered(rows.batch.stamps, *rows.answered[1:]))
        else:
            self.unanswered(name, rows.batch.stamps)

    def _write(self, cells: Cells) -> None:
        for write in self.writers:
            write(cells)

    def end_part(self, owners: Sequence[str | None]) -> None:
        held, self._held = self._held, defaultdict(list)
        if not owners:
            for cells in held[""]:
                self._write(cells)
            return
        own = {
            name: chain.from_iterable(zip(*cells, strict=True) for cells in blocks)
            for name, blocks in held.items()
        }
        blank = [column[0] for column in self._layout.unanswered([""])]
        rows = (blank if name is None else next(own[name]) for name in owners)
        self._write([*zip(*rows, strict=True), owners])
