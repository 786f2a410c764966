"""One device's rows of an interleaved table, read as if they were a table of their own."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from leastaction.errors import InputError
from leastaction.tables.batches import Batch, Converter, Failed, Item, Skipped
from leastaction.tables.bookmark import EDITED, Bookmark, Resumption, Search, trial_converter
from leastaction.tables.chunk import Chunk
from leastaction.tables.feed import Feed
from leastaction.tables.labels.joining import Labels
from leastaction.tables.partitions import Piece, ahead
from leastaction.tables.reading import Reading
from leastaction.tables.table import Table


class Left(NamedTuple):
    """What earlier runs left for one device."""

    reading: Reading | None = None
    bookmark: Bookmark = Bookmark()


def of_device(whole: Reading, own: Reading | None) -> Reading:
    """How one device's rows are read, given what earlier runs found of its inputs."""
    worded = {name: kinds for name, kinds in whole.categories.items() if not kinds}
    reading = replace(whole, by=[], sort=False, categories=worded, held={}, totals={})
    if own is None:
        return reading
    numeric = {*reading.numeric, *own.numeric} - own.categories.keys()
    return replace(
        reading,
        numeric=sorted(numeric),
        categories=own.categories,
        repeated=list(dict.fromkeys([*reading.repeated, *own.repeated])),
        results=own.results,
        totals=own.totals,
    )


def searches(whole: Feed, left: Mapping[str, Left]) -> dict[str, Search]:
    """Where some devices stopped in a file with no time column, from one pass for them all.

    An idle device may well repeat its rows in a new file. So the file counts as an earlier one only
    if one device is sure of its place, or each has found it.
    """
    table, found = whole.rows, dict[str, Search]()
    converters: dict[str, Converter] = {}
    for pieces in ahead(table):
        for name in pieces.keys() & left.keys():
            if name not in found:
                reading = of_device(table._reading, left[name].reading)
                converters[name] = trial_converter(table, reading)
                found[name] = Search(left[name].bookmark)
            with suppress(InputError):  # the device will fail there, and the others go on
                for item in () if found[name].ended else converters[name].convert(pieces[name]):
                    if isinstance(item, Batch) and not found[name].ended:
                        found[name].take(item)
    each = found.values()
    if whole.learning and any(x.is_edited for x in each):
        raise table.reader.file.error(EDITED)
    return found if any(x.is_sure for x in each) or all(x.found is not None for x in each) else {}


class _Reader:
    """What a table and its resumption ask of a reader, for one piece at a time."""

    growing = live = False

    def __init__(self, whole: Table) -> None:
        self.file, self.names = whole.reader.file, whole.reader.names
        self.about, self.usual_decimal = whole.reader.about, whole.reader.usual_decimal
        self.piece: Piece | None = None

    def chunks(self) -> Iterator[Chunk]:
        if self.piece and not self.piece.unfinished:
            yield self.piece.chunk

    @property
    def unfinished(self) -> dict[str, str] | None:
        if not (self.piece and self.piece.unfinished):
            return None
        return {name: cells[0] for name, cells in self.piece.chunk.cells.items()}


class _Table(Table):
    """It ends at its first error, and keeps that, so that the other devices can go on."""

    def __init__(self, whole: Table, first: Chunk, own: Reading | None) -> None:
        reading = of_device(whole._reading, own)
        self.reader: Any = _Reader(whole)
        self.name, self.first, self._reading = whole.name, first, reading
        self.skipped, self.codes = 0, {}
        self.pivoted, self._open_ended = whole.pivoted, False
        self.converter = Converter(
            reading, whole.reader.usual_decimal, ordered=True, live=whole.reader.live
        )
        self.converter.column_notes.units = whole.converter.column_notes.units
        self.error: InputError | None = None
        self.given = 0  # rows of the latest piece

    def batches(self) -> Iterator[Batch | Skipped]:
        try:
            for item in self._items():
                self.given += len(item.t) if isinstance(item, Batch) else 1
                yield item
        except InputError as error:
            self.error = error.at(error.place)  # without its traceback, which holds the rows


class DeviceFeed(Feed):
    """A device's rows, read as the whole table's are, but with its own clock and categories."""

    rows: _Table

    def __init__(
        self, whole: Feed, name: str, first: Chunk, left: Left | None, search: Search | None
    ) -> None:
        """With nothing `left` it keeps no bookmark. With no `search`, rows with no time are new."""
        own, bookmark = left or (None, None)
        self._whole, self._told = whole.rows, (0, 0)
        self.rows = _Table(whole.rows, first, own)
        self.lab, self.classes = whole.lab, whole.classes
        self.resumption = bookmark and Resumption(self.rows, bookmark, search or Search(bookmark))
        self.labels = Labels(self.lab, self.rows, bookmark, name) if self.lab else None

    def read(self, piece: Piece) -> list[Item]:
        """The items of the device's next rows."""
        table, items = self.rows, list[Item]()
        table.given = 0
        if table.error is None:
            table.reader.piece = piece
            items += self.batches(ending=False)
            table.reader.piece = None
            self._tell_whole()
        if table.error:
            time, chunk = table.reading.time, piece.chunk
            time = time and time[: 1 if table.reading.every else None]
            stamps = chunk.joined(time).cells if time else [""] * len(chunk.lines)
            items.append(Failed(stamps[table.given :], table.error))
        return items

    def end(self) -> list[Item]:
        """The items that are left when the whole table has ended."""
        return [] if self.rows.error else list(self.batches())

    def _tell_whole(self) -> None:
        """Add this device's counts and kinds of inputs to those of the whole table."""
        table, whole = self.rows, self._whole
        ours, theirs = table.converter.inputs, whole.converter.inputs
        theirs.numeric |= ours.numeric
        theirs.categories = theirs.categories | {
            column: list(dict.fromkeys([*theirs.categories.get(column, ()), *names]))
            for column, names in ours.categories.items()
        }
        whole.converter.column_notes.take_counts(table.converter.column_notes)
        whole.codes = table.codes | whole.codes
        whole.skipped += table.skipped - self._told[0]
        whole.converter.undated += table.converter.undated - self._told[1]
        self._told = table.skipped, table.converter.undated
