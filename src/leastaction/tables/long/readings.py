"""A table's lines as single readings, each with its time, device and tag."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from leastaction.tables.batches import Batch, Converter
from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.formats.header import MOST_COLUMNS, ROW_NAMES
from leastaction.tables.formats.reader import ChunkOrFault, TableReader
from leastaction.tables.leaps import Leaps
from leastaction.tables.long.tags import Tags
from leastaction.tables.place import BadRowError, Place, quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import key, keys_named, parts
from leastaction.tables.timing import assign_time, check_time_of_day, plain_time
from leastaction.tables.values.cells import Numbers, amount, find_decimal, is_garbled, is_missing
from leastaction.tables.values.times import going_back

# Its time as a number, device, tag, value and line, and its time's cells with NULs between them.
TagValue = tuple[Any, str, str, str, int, str]

_CLASHES = 10  # so many, if they are a fifth of the readings, show that series have been mixed


class TagReadings:
    """Opening it settles the time. With no `tags` the table is wide, and each cell is a reading.

    Each tag's readings must be in order of time, unless the table is to be sorted.
    """

    def __init__(
        self, base: TableReader, reading: Reading, tags: Tags | None, resumed: bool
    ) -> None:
        self._base, self.tags = base, tags
        self.reading = reading = _settle(base, reading, tags, resumed)
        self._timing = replace(reading.of_times_alone(), every=None)
        self._clocks = [self._clock(), *([self._clock()] if reading.timezone else [])]
        for fold, clock in enumerate(self._clocks):
            clock.times = clock.times.afresh(fold)
        self.per_second = 10**9 if reading.time_format == "ns" else 10**6  # of a date's number
        self.own = [*(reading.time or ()), *reading.by]  # the columns that are no tags
        named = [*reading.of_labels, *reading.watched, *(reading.inputs or ())]
        self._named, self._ignored = keys_named(named), keys_named(reading.ignore)
        self._targets, self._worded = keys_named(reading.targets), keys_named(reading.categorical)
        # What a label's line says of it, such as its weight, is read as if it were a tag.
        beside = parts(reading.of_labels[len(reading.targets) :]) if tags else []
        self._beside = [name for name in map(base.find, beside) if name]
        self._wide = [name for name in base.names if name not in (*self.own, ROW_NAMES)]
        self.seen: dict[str, bool] = {}  # each tag, and whether it is read
        for name in self._beside if tags else self._wide:
            self._is_read(name)
        self._last: dict[tuple[str, str], tuple[Any, str, str, bool]] = {}
        self._numbers = Numbers(reading.decimal, reading.na)
        self._latest: dict[str, Any] = {}  # in a pipe, each device's time
        self._previous: Any = None  # the time of the line before
        self.count = self.clashes = 0  # readings, and those with another value for the same time
        self.unfinished: TagValue | None = None  # that of a last line with no line end

    @property
    def times(self) -> Any:
        return self._clocks[0].times

    def all(self) -> Iterator[list[TagValue] | BadRowError]:
        """The readings in the table's order, as many at a time as have come."""
        base, time = self._base, self.reading.time or []
        lines: Iterable[ChunkOrFault] = base.chunks()
        if base.live and not base.strict:
            leaps = Leaps(self._clock(), time, live=True, growing=base.growing, strict=False)
            lines = leaps.sifted(lines)
        for part in lines:
            yield from self._of(part) if isinstance(part, Chunk) else [part]
        if last := base.unfinished_row():
            found = list(self._of(last))
            if len(found) == 1 and isinstance(found[0], list):
                self.unfinished = found[0][0] if found[0] else None
                yield found[0]
        if self.tags and not self.reading.settled:
            self.tags.check_some_good()
        if self.tags:
            self.tags.check_splits()

    def _clock(self) -> Converter:
        return Converter(self._timing, self._base.usual_decimal, ordered=False)

    def _is_read(self, tag: str) -> bool:
        if tag not in self.seen:
            every = self.reading.inputs is None and key(tag) not in self._ignored
            read = every or key(tag) in self._named
            if len(self.seen) < MOST_COLUMNS or (read and not every):
                self.seen[tag] = read
            elif read:
                cause = f"there are more tags than the limit of {MOST_COLUMNS:,}"
                raise self._base.file.error(f"{cause}; check --long, or choose some with --inputs")
        return self.seen.get(tag, False)

    def _of(self, chunk: Chunk) -> Iterator[list[TagValue] | BadRowError]:
        chunk, cells = self._cells(chunk)
        time, by = self.reading.time or [], self.reading.by
        stamps = list(map("\0".join, zip(*map(chunk.cells.__getitem__, time), strict=True)))
        ticks = self._ticks(chunk, stamps)
        devices = list(map(str.strip, chunk.cells[by[0]])) if by else [""] * len(stamps)
        found: list[TagValue] = []
        for row, tag, cell in cells:
            stamp, device, line = stamps[row], devices[row], chunk.lines[row]
            t, fault = self._placed(device, tag, cell, stamp, ticks[stamp], line)
            if fault:
                yield from ([found] if found else [])
                yield fault
                found = []
            if t is not None:
                found.append((t, device, tag, "" if fault else cell, line, stamp))
        yield found
        self._check_clashes()

    def _cells(self, chunk: Chunk) -> tuple[Chunk, Iterable[tuple[int, str, str]]]:
        """The lines that are read, and the position, tag and value of each reading in them."""
        if self.tags is None:
            names = [name for name in self._wide if self.seen[name]]
            each = ((i, x, chunk.cells[x][i]) for i in range(len(chunk.lines)) for x in names)
            return chunk, (reading for reading in each if not is_missing(reading[2]))
        tags = self.tags.names(chunk)
        unread = {tag for tag in dict.fromkeys(tags) if tag and not self._is_read(tag)}
        if unread:
            rows = [row for row, tag in enumerate(tags) if tag not in unread]
            chunk, tags = chunk.take(rows), [tags[row] for row in rows]
        values = self.tags.values(chunk, tags)
        cells = list(zip(range(len(tags)), tags, values, strict=True))
        if self._beside:
            rows = [row for row, tag, _ in cells if key(tag) in self._targets]
            cells += [(row, x, chunk.cells[x][row]) for row in rows for x in self._beside]
            cells.sort(key=lambda reading: reading[0])
        return chunk, cells

    def _ticks(self, chunk: Chunk, stamps: Sequence[str]) -> dict[str, Any]:
        """For each spelling of a time, its error or its earlier and its later meaning."""
        rows = {stamp: row for row, stamp in reversed(list(enumerate(stamps)))}
        if not rows:
            return {}
        times = chunk._replace(cells={name: chunk.cells[name] for name in self.reading.time or ()})
        order, meanings = sorted(rows.values()), list[list[Any]]()
        for clock in self._clocks:
            meanings.append([])
            for item in clock.convert(times.take(order)):
                if isinstance(item, Batch):
                    dated = item.t.dtype.kind == "M"
                    meanings[-1] += (item.t.view("int64") if dated else item.t).tolist()
                else:
                    meanings[-1].append(item.error)
        pairs = zip(order, meanings[0], meanings[-1], strict=True)
        return {stamps[row]: a if isinstance(a, BadRowError) else (a, b) for row, a, b in pairs}

    def _placed(
        self, device: str, tag: str, cell: str, stamp: str, ticks: Any, line: int
    ) -> tuple[Any, BadRowError | None]:
        """A reading's time, or None if it is to be left out, and what is wrong with it."""
        if isinstance(ticks, BadRowError):
            return None, ticks
        if not tag:
            return None, Place(self._base.name, line).bad_row("the tag is missing")
        before, had, spelled, falling = self._last.get((device, tag)) or (None, "", "", False)
        t = ticks[0] if ticks[0] == ticks[1] else self._fold(ticks[0], ticks[1], before, falling)
        if self._base.live:
            if t < self._latest.setdefault(device, t):
                cause = "time goes backwards; a pipe must be in order of time, so give a file"
                return None, Place(self._base.name, line).bad_row(cause)
            self._latest[device] = t
        elif before is not None and t < before and not self.reading.sort:
            name = ",".join(self.reading.time or ())
            pairs = (before, spelled.replace("\0", " ")), (t, stamp.replace("\0", " "))
            cause = f"for {tag!r}, {going_back(self.times, name, *pairs)}"
            return None, Place(self._base.name, line, name).bad_row(cause)
        self.count += 1
        self.clashes += t == before and cell != had
        self._previous = t
        if is_garbled(cell) and self._is_measured(tag, had) and not self._numbers.is_na(cell):
            cause = f"{quoted(cell)} is not a number, as the other readings of {tag!r} are"
            return t, Place(self._base.name, line).bad_row(f"{cause}; see --na or --categorical")
        self._last[device, tag] = t, cell, stamp, before is not None and t < before
        return t, None

    def _is_measured(self, tag: str, had: str) -> bool:
        classes = self.reading.task == "classification" and key(tag) in self._targets
        return amount(had) is not None and not classes and key(tag) not in self._worded

    def _fold(self, first: int, second: int, before: int | None, falling: bool) -> int:
        """Of the hour that comes twice, the one that follows the tag's last reading and line."""
        if falling and before is not None:
            return second if second < before else first
        past = before is not None and first <= before
        return second if past or first < (self._previous or first) <= second else first

    def _check_clashes(self) -> None:
        if self.reading.every is None and self.clashes >= max(_CLASHES, self.count / 5):
            if self.tags:
                self.tags.check_splits()
            raise self._base.file.error(
                "its tags often have several values at one time; give --by if they are of several "
                "devices, more columns in --long if those tell them apart, the time of day in "
                "--time, or --every to take the last"
            )


def _settle(base: TableReader, reading: Reading, tags: Tags | None, resumed: bool) -> Reading:
    by = base.columns("--by", reading.by, reading.settled)
    time = base.columns("--time", reading.time or (), reading.settled)
    if not time:
        taken = {*by, *(tags.taken if tags else ()), *map(base.find, parts(reading.of_labels))}
        free = [name for name in base.names if name not in taken]
        if not (time := plain_time(base, base.first(resumed), free, "--time")):
            option = "--long" if tags else "--every"
            raise base.file.error(f"{option} needs a time column; name it with --time")
    if tags and not reading.settled:
        ignored = filter(None, map(base.find, parts(reading.ignore)))
        reading = replace(reading, disregard=[*reading.disregard, *ignored])
        check_time_of_day(base, base.first(resumed), replace(reading, time=time), "--time")
    every = reading.every
    reading = assign_time(base, replace(reading, time=time, by=by, every=None), None)
    if reading.decimal is None and reading.time_format == "number":  # a grid is spelled with it

        def columns() -> Iterator[Column]:
            names = [*time, tags.columns[-1]] if tags else base.names
            return (chunk.column(name) for chunk in base.ahead() for name in names)

        reading = replace(reading, decimal=find_decimal(columns(), base.usual_decimal))
    return replace(reading, every=every, long=tags.columns if tags else reading.long)
