"""Where a model stopped in its rows, and so which rows of a later file it has seen."""

import copy
import logging
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import InputError
from leastaction.models.handle import labelled
from leastaction.tables.batches import (
    Batch,
    Converter,
    Item,
    Revision,
    Seen,
    Skipped,
    joined,
)
from leastaction.tables.chunk import Chunk
from leastaction.tables.reading import Reading
from leastaction.tables.stops import UNKNOWN
from leastaction.tables.table import Table

Keys = NDArray[np.uint64]

_log = logging.getLogger("leastaction")

_KEPT = 1000  # the most rows that are remembered at one time, and the most files
_RUN = 16  # so many rows in a run are the same rows, if most of them differ from each other
_REVISED = 20_000  # rows whose labels are compared with the model's at one time

EDITED = (
    "it begins like a file that the model has learned, but has since been changed or cut short; "
    "with no time column, give a file of only the new rows"
)


class FileStart(NamedTuple):
    """A file's first rows: how many, a checksum of their keys, and the first few of those."""

    rows: int = 0
    digest: int = 0
    head: tuple[int, ...] = ()

    def extended(self, keys: Keys) -> "FileStart":
        digest = zlib.crc32(keys.astype("<u8").tobytes(), self.digest)
        head = (*self.head, *keys[: _RUN - len(self.head)].tolist())
        return FileStart(self.rows + len(keys), digest, head)


class Bookmark(NamedTuple):
    """Plain data. A row is known by its key, which is a hash of its values."""

    time: Any = None  # the last row's time: a number, or a date as NumPy writes it
    stamp: str = ""  # that time as the file spelled it
    ties: int = 0  # how many rows had that time
    keys: tuple[int, ...] = ()  # the first keys of that time, or with no time column the last keys
    position: int = 0  # with no time column, the next row's time
    files: tuple[FileStart, ...] = ()  # the last file read, or with no time column each one
    clock: tuple[Any, ...] = ()  # the `Times.state` from which the next dates are read
    unfinished: dict[str, str] | None = None  # the cells of a last line that had no line end

    def after(self, batch: Batch, clock: tuple[Any, ...]) -> "Bookmark":
        """Moved on to the last of these rows, whether a file or a request brought them."""
        time, stamp = to_plain(batch.t[-1]), str(batch.stamps[-1])
        return self._replace(time=time, stamp=stamp, clock=clock, unfinished=None)

    @property
    def last(self) -> Any:
        return from_plain(self.time)

    @property
    def zoned(self) -> bool:
        """Whether the dates had a zone, and so are held as UTC."""
        return bool(self.clock and self.clock[0])


def to_plain(time: Any) -> Any:
    """One of an array of times, as a model file can hold it."""
    return str(time) if time.dtype.kind == "M" else time.item()


def from_plain(time: Any) -> Any:
    return np.datetime64(time) if isinstance(time, str) else time


def keys_of(batch: Batch) -> Keys:
    """The same however the values were spelled, and whichever categories had appeared."""
    X, Y, names = batch.X, batch.Y, batch.names
    if batch.counted is not None:
        own = [k for k, name in enumerate(names) if name not in batch.relative]
        X = np.hstack([X[:, own], batch.counted])
        names = [names[k] for k in own] + [f"#{k}" for k in range(batch.counted.shape[1])]
    if Y.ndim == 1:
        codes = {name: zlib.crc32(str(name).encode()) for name in set(Y)}
        Y = np.array([codes[name] for name in Y], float)[:, None]
    salts = [zlib.crc32(name.encode()) for name in names] + list(range(Y.shape[1]))
    values = np.hstack([X, Y])
    bits = values.view(np.uint64) ^ np.array(salts, np.uint64)
    for factor in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(factor)
    keys: Keys = np.where(np.abs(values) > 0, bits, np.uint64(0)).sum(axis=1) >> np.uint64(11)
    return keys


def _end_of_run(run: Keys, window: Keys, count: int) -> int | None:
    """The first of the window's last `count` rows at which this run of keys ends."""
    start = len(window) - count
    for end in np.flatnonzero(window[start:] == run[-1]).tolist():
        if np.array_equal(window[: start + end + 1][-run.size :], run):
            return int(end)
    return None


def trial_converter(table: Table, reading: Reading) -> Converter:
    """One that leaves no trace in the table. It starts from the table's units, to be as quick."""
    converter = Converter(reading, table.reader.usual_decimal, ordered=True)
    converter.column_notes.units = dict(table.converter.column_notes.units)
    return converter


def _are_varied(keys: Iterable[int]) -> bool:
    """Whether other rows would hardly have these keys by chance."""
    return len(set(keys)) > _RUN // 2


class Search:
    """For the last row that was seen, in rows with no time: as a file's start, or else as a run."""

    def __init__(self, bookmark: Bookmark) -> None:
        self._files, self._read = bookmark.files, FileStart()
        self._tail = np.array(bookmark.keys if _are_varied(bookmark.keys) else (), np.uint64)
        self._window = self._tail[:0]
        self._file: FileStart | None = None  # the longest with which the rows begin
        self._file_end = self._run_end = -1

    def take(self, batch: Batch) -> None:
        """Look through the next rows."""
        keys, read = keys_of(batch), self._read
        for file in sorted(x for x in self._files if 0 < x.rows - read.rows <= len(keys)):
            if read.extended(keys[: file.rows - read.rows]) == file:
                self._file, self._file_end = file, int(batch.t[file.rows - read.rows - 1])
        self._read, self._window = read.extended(keys), np.append(self._window[-_RUN:], keys)
        if self.ended:
            self._run_end = -1
        elif self._tail.size and self._run_end < 0:
            end = _end_of_run(self._tail, self._window, len(keys))
            self._run_end = -1 if end is None else int(batch.t[end])

    @property
    def ended(self) -> bool:
        """Whether the rows begin with the last file, so that the rest need not be looked at."""
        return self._file in self._files[-1:]

    @property
    def found(self) -> int | None:
        """That row's position."""
        last = max(self._file_end, self._run_end)
        return None if last < 0 else last

    @property
    def is_sure(self) -> bool:
        """Whether it has been found by more than a few rows, or rows that repeat themselves."""
        return self._run_end >= 0 or (self._file is not None and _are_varied(self._file.head))

    @property
    def is_edited(self) -> bool:
        """Whether the rows begin like an earlier file, and yet that row is not among them."""
        head = self._read.head
        return self.found is None and _are_varied(head) and any(x.head == head for x in self._files)

    @property
    def other_files(self) -> tuple[FileStart, ...]:
        """The bookmark's files, but for one whose place these rows take."""
        replaced = self._file if self._run_end <= self._file_end else None
        return tuple(file for file in self._files if file != replaced)


class Resumption:
    """Parts a table's rows into those before a bookmark and the rest, which move it on.

    It does not ask the model, which may be busy or on a worker. `runs/late.py` later asks it which
    of the rows before the bookmark it lacks.
    """

    def __init__(
        self, table: Table, bookmark: Bookmark, search: Search | None = None, *, strict: bool = True
    ) -> None:
        """If `strict`, a file is refused where it is unclear which of its rows were seen.

        A table that cannot be read ahead for the `search` is given one that has been made.
        """
        self._table, self.start = table, bookmark
        self.mark = bookmark  # as it stands after the rows so far
        self._timed = bool(table.reading.time)
        self._read = FileStart()  # the rows of this file so far
        self._files: tuple[FileStart, ...] = ()  # the earlier ones that are still remembered
        self._ties, self._tied = bookmark.ties, Counter(bookmark.keys)
        self._by_count = False  # whether rows of the last time are told by count, and not by key
        self._fresh = bookmark.time is None  # whether all rows from here on are new
        self.seen = 0
        self.carried = False  # whether the last run's unfinished line is to be learned first
        self._begun = False
        self._revised: list[list[Revision]] = [[]]  # the labels of rows seen, until given on
        self._current = False  # whether the rows have reached the bookmark, unlike an old export's
        if self._fresh:
            return
        if self._timed:
            self._place_by_time()
        else:
            self._place_by_rows(search or self._searched(strict))

    def batches(self, ending: bool = True) -> Iterator[Item]:
        """The table's items. Each new batch has the reading and the bookmark that follow it."""
        table, begun, self._begun = self._table, self._begun, True
        if self.carried and not begun and (batch := self._converted(self.start.unfinished or {})):
            yield self._marked(batch, keys_of(batch))._replace(carried=True)
        for item in table.batches():
            if isinstance(item, Batch):
                yield from self._parted(item)
                continue
            if isinstance(item, Skipped) and isinstance(item.stamp, int):
                self.mark = self.mark._replace(position=max(self.mark.position, item.stamp + 1))
            yield item
        cells = table.held_back or table.reader.unfinished
        last = [] if cells is None else [self._unfinished(cells)]
        if ending or last:
            yield from self._revision()
        yield from last

    def _converted(self, cells: dict[str, str]) -> Batch | None:
        """One row, or None if it is bad."""
        names = self._table.reader.names
        chunk = Chunk(self._table.name, {name: [cells.get(name, "")] for name in names}, [0])
        (item,) = self._table.converter.convert(chunk)
        return item if isinstance(item, Batch) else None

    def _unfinished(self, cells: dict[str, str]) -> Item:
        """It may be half written, so it is answered, and left for the next run to learn."""
        time, reading = self._table.reading.time, self._table.reading
        stamp = " ".join(cells.get(x, "") for x in time) if time else self._table.converter.position
        if cells and (batch := self._converted(cells)):
            older = not (self._timed or self._fresh) and self._read != self.start.files[-1]
            if older or self._count_seen(batch.t, keys_of(batch)):
                self.seen += 1
                return Seen(batch)
            self.mark = self.mark._replace(unfinished=cells)
            return batch._replace(after=(reading, self.mark), unfinished=True)
        return Skipped(stamp, self._table.reader.file.error("the last line is unfinished"))

    def _parted(self, batch: Batch) -> Iterator[Item]:
        keys = keys_of(batch)
        seen = self._count_seen(batch.t, keys)
        self._read = self._read.extended(keys)
        if seen and not self.seen and self._table.reader.live:  # a pipe may never give a summary
            _log.warning("rows that the model has seen, up to %s, are skipped", self.start.stamp)
        if seen:
            # Whether a file's first row is stopped may depend on the row before it.
            unsure = not self.seen and batch.stops is not None and batch.stops[0].endswith(UNKNOWN)
            self.seen += seen
            self._revise(batch.part(slice(int(unsure), seen)))
            yield self._seen(batch.part(slice(seen)))
        if seen < len(keys):
            yield from self._revision()
            self._fresh = True
            yield self._marked(batch.part(slice(seen, None)), keys[seen:])

    def _seen(self, rows: Batch) -> Seen:
        """A category is missing until it has appeared, and a tag until it has reported."""
        reading = self._table.reading
        plain = () if self._table.pivoted else set(reading.inputs or ()) - set(reading.added)
        loose = [name for name in rows.names if name not in plain]
        clock = copy.copy(self._table.converter.times)
        return Seen(rows._replace(after=(reading, self.mark)), self._timed, loose, clock)

    def _revise(self, rows: Batch) -> None:
        """Gather the labels of rows seen, until it is known whether this is an old export.

        Rows that share a time stay in one part.
        """
        if not (self._timed and rows.Y.size):
            return
        held = self._revised[-1]
        if sum(len(each.t) for each in held) >= _REVISED and held[-1].t[-1] < rows.t[0]:
            self._revised.append([])
        self._revised[-1].append(
            Revision(rows.t, rows.valid_labels, rows.known_times, rows.weight, rows.window)
        )

    def _revision(self) -> Iterator[Revision]:
        parts, self._revised, reader = self._revised, [[]], self._table.reader
        for held in filter(None, parts):
            *columns, _ = zip(*held, strict=True)
            revision = Revision(*map(joined, columns))._replace(current=self._current)
            # In a pipe of JSON Lines, only a label shows that there is such a column at all.
            if labelled(revision.Y).any() or not reader.file.columns_assumed:
                yield revision

    def _count_seen(self, t: NDArray[Any], keys: Keys) -> int:
        """How many of these rows, from the first, are before the bookmark."""
        if self._fresh:
            return 0
        self._current |= bool(t[-1] >= self.start.last)
        before, through = int((t < self.start.last).sum()), int((t <= self.start.last).sum())
        if not self._timed:
            return through
        # A file that reaches further back has all the rows of the last time, in their order.
        many = self.start.ties > len(self.start.keys)
        self._by_count |= before > 0 or (many and self.start.keys[:1] in ((), (int(keys[0]),)))
        for row in range(before, through):
            if not self._ties or not (self._by_count or self._tied[int(keys[row])]):
                return row
            self._ties -= 1
            self._tied[int(keys[row])] -= 1
        return through

    def _marked(self, batch: Batch, keys: Keys) -> Batch:
        mark, last = self.mark, batch.t[-1]
        if self._timed:
            ties = int((batch.t == last).sum())
            before = mark if mark.time is not None and mark.last == last else Bookmark()
            kept = (*before.keys, *keys[-ties:][: _KEPT - len(before.keys)].tolist())
            mark = mark._replace(ties=before.ties + ties, keys=kept)
        else:
            kept = (*mark.keys, *keys[-_RUN:].tolist())[-_RUN:]
            mark = mark._replace(position=int(last) + 1, keys=kept)
        if self._read.rows:
            mark = mark._replace(files=(*self._files[1 - _KEPT :], self._read))
        self.mark = mark.after(batch, self._table.converter.times.state)
        return batch._replace(after=(self._table.reading, self.mark))

    def _place_by_time(self) -> None:
        table, start, times = self._table, self.start, self._table.converter.times
        if times.dated != isinstance(start.time, str):
            had = "plain numbers" if times.dated else "dates"
            raise table.reader.file.error(f"the model's times are {had}; see --time-format")
        if not table.first.lines:  # a header alone
            return
        first = table.first.take([0])
        head = tuple(key for x in self._trial([first]) for key in keys_of(x).tolist())
        if start.clock:
            afresh = (start.clock[0], *times.state[1:])
            times.resume(start.clock, start.last)
            if self._starts_again(afresh, any(file.head[:1] == head for file in start.files)):
                times.state = afresh
        if cells := start.unfinished:
            same = all(first.cells.get(x, [""])[0].startswith(cell) for x, cell in cells.items())
            held = Chunk(table.name, {x: [cells.get(x, "")] for x in first.cells}, [0])
            self.carried = not same and len(list(self._trial([held, first]))) == 2

    def _starts_again(self, afresh: tuple[Any, ...], again: bool) -> bool:
        """Whether a file that begins in an hour that comes twice does so in its first pass.

        The right reading has the more rows in order, or else has the model's last row. If neither
        tells, a file that begins as the last one did is read `again` from the first pass.
        """
        table, merits, ends = self._table, [], []
        if not table.reading.timezone:
            return again
        for state in afresh, table.converter.times.state:
            converter = trial_converter(table, table.reading)
            converter.times.state = state
            try:
                rows = [x for x in converter.convert(table.first) if isinstance(x, Batch)]
            except InputError:
                return again
            last = {key for x in rows for key in keys_of(x)[x.t == self.start.last].tolist()}
            count = len({time for x in rows for time in x.t.tolist()})
            merits.append((count, not last.isdisjoint(self.start.keys)))
            ends.append([x.t[-1] for x in rows[-1:]])
        if merits[0] != merits[1]:
            return merits[0] > merits[1]
        return again and ends[0] != ends[1]

    def _place_by_rows(self, search: Search) -> None:
        """Number the rows so that the last that was seen has the bookmark's time."""
        start, found = self.start, search.found
        self._table.converter.position = start.position if found is None else start.last - found
        self._files, self._fresh = search.other_files, found is None
        self.carried = self._fresh and bool(start.unfinished)

    def _searched(self, strict: bool) -> Search:
        reader, search = self._table.reader, Search(self.start)
        for batch in () if reader.live else self._trial(reader.chunks()):
            search.take(batch)
            if search.ended:
                break
        if strict and search.is_edited:
            raise reader.file.error(EDITED)
        return search

    def _trial(self, chunks: Iterable[Any]) -> Iterator[Batch]:
        """The good rows, read without a trace."""
        converter = trial_converter(self._table, self._table.reading)
        return (x for chunk in chunks for x in converter.convert(chunk) if isinstance(x, Batch))
