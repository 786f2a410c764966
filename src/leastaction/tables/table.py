"""A user's table, from its path and the reading options to batches for a model."""

import copy
import logging
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from leastaction.errors import InputError
from leastaction.tables.batches import Batch, Converter, Skipped, number_columns
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats import reader as readers
from leastaction.tables.formats.file import Origin
from leastaction.tables.formats.folder import open_reader
from leastaction.tables.formats.reader import TableReader
from leastaction.tables.leaps import Leaps
from leastaction.tables.long.markers import Unmarked
from leastaction.tables.long.pivot import Pivot
from leastaction.tables.long.results import LongResults
from leastaction.tables.long.signs import check_lab, long_doubts
from leastaction.tables.long.tags import Tags
from leastaction.tables.long.trends import as_trends
from leastaction.tables.place import BadRowError
from leastaction.tables.reading import Reading
from leastaction.tables.roles import (
    assign_columns,
    assign_kinds,
    assign_task,
    check_formulas,
    check_operands,
    counters,
    label_columns,
    with_derived,
    without_derived,
)
from leastaction.tables.timing import assign_time
from leastaction.tables.values.cells import find_decimal, is_finite_number
from leastaction.tables.values.doubts import missing_codes, shuffles
from leastaction.tables.values.repeats import held_targets

_log = logging.getLogger("leastaction")

_SHUFFLED = (
    "--sort mixed stretches of rows that cover the same times. If they repeat each other, each "
    "counts twice. If they are of several devices, give --by; if the clock went back in autumn, "
    "give --timezone; if it restarted, do not sort."
)


class Table:
    """Opening it settles how it is read.

    Without `own_labels` the targets need not be there, and are not read if they are. A table that
    stands `beside` another may be in any order, and takes after it where it is unclear. One
    that is `growing` leaves out a last line that may be half written. One that a model has
    `resumed` with, as it has if the reading is settled, may have no rows.
    """

    most_rows = sys.maxsize  # of a batch or a partition; a run may change it between two
    held_back: dict[str, str] | None = None  # the cells of a last row whose time may be mistyped

    def __init__(
        self,
        origin: Origin,
        reading: Reading,
        *,
        own_labels: bool = True,
        beside: Reading | None = None,
        growing: bool = False,
        resumed: bool = False,
    ) -> None:
        reading, derived = without_derived(reading)
        wanted = [*(reading.time or ()), *(reading.inputs or ()), *reading.categorical, *reading.by]
        labels, given = reading.of_labels, reading
        watched = reading.watched
        every = [*labels, *wanted, *reading.ignore, *watched]
        named, resumed = own_labels or bool(wanted or watched), resumed or reading.settled
        if reading.long:
            every = [*reading.long, *filter(None, [reading.quality]), *every]
        reader = open_reader(origin, reading, every, growing and not reading.sort, named)
        if reading.sort and reader.live:
            raise reader.file.error("--sort needs a file, as a pipe cannot be read ahead")
        if trends := as_trends(reader, reading):
            reader, reading = trends, trends.reading
        if beside is None:
            reader = _widened(reader, reading, resumed, own_labels)
        elif reading.long:
            reader = LongResults(_unmarked(reader, reading, "--labels-long"), reading, resumed)
        self.reader = reader
        self.name, self.skipped, self.unread = reader.name, 0, list[str]()
        self.pivoted = isinstance(reader, Pivot)  # its rows are then in order
        self._open_ended = self.pivoted and reader.live and reading.inputs is None
        if isinstance(reader, Pivot):
            reading = replace(reader.reading, sort=False, held={})
        if trends:  # the next file shows its own layout
            reading = replace(reading, long=given.long)
        check_formulas(reader, reading, own_labels)
        if not own_labels:
            present = label_columns(reader, reading, [*wanted, *watched])
            self.unread = sorted(present)
            ignore = sorted(present.union(reader.columns("--ignore", reading.ignore)))
            reading = replace(reading.without_labels(), ignore=ignore)
        if reading.settled:
            reader.columns("the model", wanted + (labels if own_labels else []), respell=True)
        if beside and reading.time is None and all(map(reader.find, beside.time or ())):
            reading = replace(reading, time=beside.time)
        self.first = first = reader.first(may_be_empty=resumed)
        reading = _settle(reader, first, reading, beside)
        self._reading = with_derived(reading, derived)
        self.converter = Converter(self._reading, reader.usual_decimal, beside is None, reader.live)
        self.converter.remarks = _remarks(reader, reading) if beside else []
        self._expect_numbers([name for name in map(reader.find, watched) if name])
        self.converter.task_guessed = reader.live and given.task is None
        self.counters = counters(first, reading.inputs or ())
        plain = not (resumed or given.long or given.by or trends)
        self.doubts = long_doubts(reader, first, reading) if plain and not beside else []
        if beside and not (resumed or given.by or reader.live):
            check_lab(reader, reading)
        self._width = len(reader.names)
        self.codes: dict[float, str] = {}  # numbers that may mean missing, and where they stand

    def _expect_numbers(self, watched: list[str]) -> None:
        """Settle each column's unit from the first rows, and tell the reader which have none."""
        reading, column_notes, first = self._reading, self.converter.column_notes, self.first
        targets = reading.targets if self.classes is None else []
        compared = [name for name in watched if any(map(is_finite_number, first.cells[name]))]
        for name in [*reading.underived(reading.numeric), *targets, *compared]:
            if name not in reading.categories:
                column_notes.expect(first.column(name))
        needed = {*watched, *(reading.time or ())}
        bare = [x for x in reading.numeric if column_notes.units.get(x) == "" and x not in needed]
        self.reader.expect_numbers(bare, reading.decimal or ".")

    @property
    def reading(self) -> Reading:
        """How the table has been read so far, with the categories and classes met on the way."""
        return self.converter.reading

    @property
    def classes(self) -> list[str] | None:
        """The classes known before the run: a file's, or those of --classes. None for numbers."""
        return self._reading.classes if self._reading.task == "classification" else None

    def batches(self) -> Iterator[Batch | Skipped]:
        """Every row, once. Unless bad rows are to be skipped, the first is an error."""
        start = self.converter.position
        yield from self._items()
        if self.skipped >= max(1, self.converter.position - start):
            raise self.reader.file.error("every row is bad, so there is nothing to read")

    def pass_over(self, error: InputError) -> None:
        """Count a bad row, or refuse it."""
        if not self._reading.skip_bad_rows:
            raise InputError(f"{error.cause} (--skip-bad-rows skips such rows)", place=error.place)
        self.skipped += 1
        if self.skipped <= 10 or self.skipped % 1000 == 0:
            _log.warning("skipped bad row number %d: %s", self.skipped, error)

    def _items(self) -> Iterator[Batch | Skipped]:
        parts = self.sorted() if self._reading.sort else ((x, None) for x in self._chunks())
        for chunk, t in self.sliced(parts):
            yield from self.converted(chunk, t)

    def sliced(
        self, parts: Iterable[tuple[Chunk | BadRowError, Any]]
    ) -> Iterator[tuple[Chunk | BadRowError, Any]]:
        """Chunks and their times, cut down to `most_rows` as that stands when each is taken."""
        for chunk, t in parts:
            if isinstance(chunk, BadRowError) or len(chunk.lines) <= self.most_rows:
                yield chunk, t
                continue
            rows = range(len(chunk.lines))
            while rows:
                own, rows = rows[: self.most_rows], rows[self.most_rows :]
                yield chunk.take(own), None if t is None else t[own]

    def converted(self, chunk: Chunk | BadRowError, t: Any = None) -> Iterator[Batch | Skipped]:
        """The items of some of its rows. `t` holds their times if those have been read already."""
        for item in self.converter.convert(chunk, t):
            if isinstance(item, Skipped):
                self.pass_over(item.error)
            else:
                labels = missing_codes(item.Y, self._reading.targets) if item.Y.ndim == 2 else {}
                self.codes = missing_codes(item.X, item.names) | labels | self.codes
            yield item

    def _chunks(self) -> Iterator[Chunk | BadRowError]:
        reader, time = self.reader, self._reading.time
        strict = not self._reading.skip_bad_rows
        if self.pivoted:
            return map(self._with_new_tags, reader.chunks())
        watched = not strict or (reader.growing and self.converter.times.dated)
        if not (time and watched and self.converter.ordered):
            return reader.chunks()
        leaps = Leaps(self._timing(), time, live=reader.live, growing=reader.growing, strict=strict)
        return self._sifted(leaps)

    def interleaved(self) -> Iterator[Chunk | BadRowError]:
        """The chunks of a table of several devices, but for a last row that is `held_back`."""
        reader, time = self.reader, self._reading.time
        watched = reader.growing and self.converter.times.dated
        if self.pivoted or reader.live or not (time and watched):
            return reader.chunks()
        leaps = Leaps(self._timing(), time, live=False, growing=True, strict=True, devices=True)
        return self._sifted(leaps)

    def _sifted(self, leaps: Leaps) -> Iterator[Chunk | BadRowError]:
        yield from leaps.sifted(self.reader.chunks())
        if (last := leaps.held_back) is None:
            return
        if self.reader.unfinished is not None:  # it is not the last row after all
            yield last
            return
        self.held_back = {name: str(cells[0]) for name, cells in last.cells.items()}
        self.doubts.append(
            f"The time on the last line of {self.name} is far ahead and may be mistyped, so that "
            "row is learned only once a later one bears it out."
        )

    def _with_new_tags(self, part: Chunk | BadRowError) -> Chunk | BadRowError:
        """A tag that a pipe brings late is an input from then on, as a new category is."""
        if self._open_ended and isinstance(part, Chunk) and len(part.cells) > self._width:
            new, self._width = list(part.cells)[self._width :], len(part.cells)
            self._reading = replace(self._reading, inputs=[*(self._reading.inputs or ()), *new])
            self.converter.add_inputs(new)
        return part

    def _timing(self) -> Converter:
        """A converter of the times alone, in any order."""
        return Converter(self._reading.of_times_alone(), self.converter.decimal, ordered=False)

    def sorted(self) -> Iterator[tuple[Chunk | BadRowError, Any]]:
        """The rows that have no time, and then the others by time. The file is held in memory."""
        names, decimal = self._reading.time or [], self.converter.decimal
        good: list[Chunk] = []
        trial, rough = self._timing(), []
        for chunk in self.reader.chunks():
            for item in trial.convert(chunk):
                if isinstance(item, Skipped):
                    yield BadRowError(item.error.cause, place=item.error.place), None
                elif isinstance(chunk, Chunk):
                    rough.append(item.t)
                    good.append(chunk.take(np.searchsorted(chunk.lines, item.lines).tolist()))
        if not good:
            return
        whole = Chunk.of(self.name, self.reader.names, good)
        if rough[0][0] > rough[-1][-1]:  # newest first: so are equal times, and a repeated hour
            whole = whole.take(range(len(whole.lines) - 1, -1, -1))
        t = copy.copy(self.converter.times).read(whole.joined(names), decimal)
        self.converter.times.zoned = trial.times.zoned
        order, size = np.argsort(t, kind="stable"), max(1, readers.CHUNK_CELLS // len(whole.cells))
        if self.converter.ordered and not self._reading.by and shuffles(t, order):
            self.doubts.append(_SHUFFLED)
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            yield whole.take(rows.tolist()), t[rows]


def _widened(reader: TableReader, reading: Reading, resumed: bool, own_labels: bool) -> TableReader:
    """With a column for each tag, if it is long or is to be put on a grid."""
    tags = None
    if reading.long and not _has_become_wide(reader, reading):
        reader = _unmarked(reader, reading, "--long")
        tags = Tags(reader, reading, "--long", shared_quality=bool(reading.labels_long))
    return Pivot(reader, reading, tags, resumed, own_labels) if tags or reading.every else reader


def _remarks(reader: TableReader, reading: Reading) -> list[str]:
    """The further columns of a lab table with one result on each line."""
    if isinstance(reader, LongResults) or reading.targets[1:] or reading.task != "regression":
        return []
    return [x for x in reader.names if x not in (*reading.of_labels, *(reading.time or ()))]


def _unmarked(reader: TableReader, reading: Reading, option: str) -> TableReader:
    return Unmarked(reader, reader.columns(option, reading.long))


def _has_become_wide(reader: TableReader, reading: Reading) -> bool:
    """A model that began with a long table can go on with a wide one."""
    if not (reading.settled and all(map(reader.find, reading.measured or reading.targets))):
        return False
    tag = reader.find(reading.long[0])  # a pipe of JSON Lines has every column that is asked for
    return tag is None or set(reader.first(may_be_empty=True).cells[tag]) == {"NA"}


def _settle(reader: TableReader, first: Chunk, reading: Reading, beside: Reading | None) -> Reading:
    new = not reading.settled
    reading = assign_columns(reader, first, reading, "--sample-time" if beside else "--time")
    reading = replace(assign_time(reader, reading, beside), settled=True)
    names = number_columns(reading, reader.names)
    columns = (chunk.column(name) for chunk in reader.ahead() for name in names)
    try:
        decimal = reading.decimal or find_decimal(columns, reader.usual_decimal)
    except InputError:
        if not (decimal := beside.decimal if beside else None):
            raise
    reading = assign_kinds(reader, first, replace(reading, decimal=decimal))
    if new and not reader.live:
        check_operands(reader, reading)
    if not reading.targets:
        return reading
    reading = assign_task(reader, reading)
    rows = (part for part in reader.in_view() if isinstance(part, Chunk))
    return replace(reading, repeated=held_targets(rows, reading))
