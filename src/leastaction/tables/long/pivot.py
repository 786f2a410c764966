"""Readings as a table with a column for each tag, in which a tag holds its last value."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from leastaction.errors import InputError
from leastaction.tables.chunk import Chunk, Moved, clock_text
from leastaction.tables.formats import reader
from leastaction.tables.formats.header import distinct
from leastaction.tables.formats.reader import ChunkOrFault, TableReader
from leastaction.tables.long.grid import Held, step_of
from leastaction.tables.long.holding import Holding
from leastaction.tables.long.readings import TagReadings, TagValue
from leastaction.tables.long.spool import Spool
from leastaction.tables.long.tags import Tags
from leastaction.tables.place import BadRowError, Place
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find, parts
from leastaction.tables.values.cells import is_missing
from leastaction.tables.values.doubts import lookalikes

_Row = tuple[int, list[str], dict[str, str]]  # its line, its time and device, and its tags' values
_Devices = dict[str, Holding]


class Pivot(TableReader):
    """A file is read through when this is opened, and a pipe as far as its first whole row.

    A pipe's later tags are added to `names`. With no `tags`, it puts a wide table on a grid.
    """

    def __init__(
        self,
        base: TableReader,
        reading: Reading,
        tags: Tags | None,
        resumed: bool,
        own_labels: bool,
    ) -> None:
        super().__init__(base.file, base.strict, base.growing)
        self._base, self.tags, self.usual_decimal = base, tags, base.usual_decimal
        self.about = base.about + (", a line for each tag and time" if tags else "")
        self.noun = "tag" if tags else "column"
        self._readings = readings = TagReadings(base, reading, tags, resumed)
        self.reading = reading = readings.reading
        self._step, self._own_labels = self._step_size(), own_labels
        self._devices: _Devices = {}
        self._spool = None if self.live else Spool(readings.all(), self.strict)
        self._columns: list[str] = []  # after those of the time and the device
        self._column_of: dict[str, str] = {}  # for each tag
        self._labels: set[str] = set()
        self._open = True  # to more columns
        self.names = list(readings.own)
        self._name_columns()
        self._head: list[ChunkOrFault] = []
        if self.live:
            self._rest = self._parts(readings.all(), self._devices)
            for part in self._rest:
                self._head.append(part)
                if isinstance(part, Chunk) or self.strict:
                    break
        # A name that is no tag is refused from a file that begins a model, and is else waited for.
        absent = self._expected() if self.live or reading.settled else []
        # The model's tags that a whole file lacks. One that was renamed would be held for ever.
        self.quiet = [] if self.live else [x for x in reading.measured if x in absent]
        self._add([x for x in absent if x not in self._columns])
        self._add([x for x in parts(reading.ignore) if base.find(x) and not self.find(x)])
        self._open = not reading.by

    @property
    def held(self) -> dict[str, Any]:
        """Where each device's tags stand, for the next run."""
        return self.reading.held | {name: own.state for name, own in self._devices.items()}

    @property
    def notes(self) -> list[str]:
        grids = [own.grid for own in self._devices.values()]
        left = sum(name in grid.values for grid in grids for name in self._labels)
        replaced = sum(grid.replaced for grid in grids) if self._step else 0
        counts = {
            "Readings replaced by another of the same tag and time": self._readings.clashes,
            "Labels replaced by a later one in the same step of --every": replaced,
            "Labels after the last row of --every, which no row has yet": left,
        }
        own = [f"{text}: {count:,}." for text, count in counts.items() if count]
        own += [
            f"The tags {a!r} and {b!r} were kept apart." for a, b in lookalikes(self._readings.seen)
        ][:3]
        return [*self._base.notes, *(self.tags.notes if self.tags else ()), *own]

    def chunks(self) -> Iterator[ChunkOrFault]:
        if self._spool is None:
            yield from map(self._named, chain(self._head, self._rest))
            return
        self._devices = {}
        for part in self._parts(self._spool, self._devices):
            self.file.progress = self._spool.progress
            yield part

    def in_view(self) -> Iterator[ChunkOrFault]:
        return map(self._named, self._head) if self._spool is None else self._parts(self._spool, {})

    def _named(self, part: ChunkOrFault) -> ChunkOrFault:
        """A pipe's first rows are made before all the columns have their names."""
        if not isinstance(part, Chunk) or list(part.cells) == self.names:
            return part
        columns = chain(part.cells.values(), [[""] * len(part.lines)] * len(self.names))
        return part._replace(cells=dict(zip(self.names, columns, strict=False)))

    def _step_size(self) -> Any:
        if self.reading.every is None:
            return None
        times = self._readings.times
        step = step_of(times, self.reading.every)
        return step * (self._readings.per_second // 10**6) if times.dated else step

    def _expected(self) -> list[str]:
        reading = self.reading
        labels = reading.of_labels if self._own_labels else []
        names = [*(reading.inputs or ()), *reading.categorical, *labels, *reading.ignore]
        names = names if reading.settled else parts(names)
        names += reading.watched
        unique = {find(name, names[:i]) or name for i, name in enumerate(names)}
        return [x for x in dict.fromkeys(names) if x in unique and not self.find(x)]

    def _name_columns(self) -> None:
        """Give each new tag a column: one that waits for it, or else a new one."""
        reading, seen = self.reading, self._readings.seen
        new = [tag for tag in seen if tag not in self._column_of]
        waiting = set(self._columns).difference(self._column_of.values())
        known = [*waiting, *(self._expected() if reading.settled else ())]
        claimed = {find(name, new): name for name in known}
        self._column_of |= {tag: claimed.get(tag, tag) for tag in new}
        unknown = [self._column_of[tag] for tag in new if self._column_of[tag] not in waiting]
        if not self._open and (read := [tag for tag in unknown if seen.get(tag)]):
            cause = f"the tag {read[0]!r} was not in the first row; list the tags in --inputs"
            raise self.file.error(cause)
        self._add(unknown)

    def _add(self, columns: Sequence[str]) -> None:
        self._columns += columns
        self.names[:] = distinct([*self.names, *columns])
        labels = [*self.reading.of_labels, *parts(self.reading.of_labels)]
        self._labels |= {x for name in labels if (x := find(name, self._columns))}

    def _parts(
        self, source: Iterable[list[TagValue] | BadRowError], devices: _Devices
    ) -> Iterator[ChunkOrFault]:
        """The rows, in chunks. Those of a pipe come as soon as a later time has."""
        rows: list[_Row] = []
        for samples in source:
            if isinstance(samples, BadRowError):
                yield samples
                continue
            if len(self._column_of) < len(self._readings.seen):
                self._name_columns()
            for row in self._rows(samples, devices):
                rows.append(row)
                if len(rows) * len(self.names) >= reader.CHUNK_CELLS:
                    yield self._gathered(rows)
                    rows = []
            if rows and self.live:
                yield self._gathered(rows)
                rows = []
        if rows := [*rows, *self._last_rows(devices)]:
            yield self._gathered(rows)

    def _rows(self, samples: Iterable[TagValue], devices: _Devices) -> Iterator[_Row]:
        column_of, labels = self._column_of, self._labels
        for t, device, tag, cell, line, stamp in samples:
            if (own := devices.get(device)) is None:
                saved = self.reading.held.get(device)
                own = devices[device] = Holding(self._step, labels, saved, self.growing)
            column, later = column_of[tag], t != own.grid.latest
            blank = column in labels and is_missing(cell)  # it must not take a label's place
            try:
                done = own.add(t, "" if blank else column, _traceable(cell, line))
            except InputError as error:
                raise error.at(Place(self.name, line)) from None
            if done:
                yield from self._spelled(done, device, own)
            own.line, own.stamp = line, stamp if later else own.stamp

    def _last_rows(self, devices: _Devices) -> Iterator[_Row]:
        """If the last line may be half written, the row that ends with it is kept apart."""
        doubtful = self._readings.unfinished
        self.unfinished = {} if self._base.unfinished is not None and doubtful is None else None
        for device, own in devices.items():
            for row in self._spelled(own.end(), device, own):
                if doubtful and doubtful[:2] == (own.grid.latest, device):
                    self.unfinished = {x: y[0] for x, y in self._gathered([row]).cells.items()}
                else:
                    yield row

    def _spelled(self, rows: list[Held], device: str, own: Holding) -> Iterator[_Row]:
        by, blanks = [device] * len(self.reading.by), [""] * (len(self.reading.time or ()) - 1)
        for t, values in rows:
            time = own.stamp.split("\0") if self._step is None else [self._stamp(t), *blanks]
            yield own.line, time + by, values

    def _stamp(self, t: Any) -> str:
        """A point of the grid as a cell."""
        times = self._readings.times
        if times.dated:
            return str(times.iso(t // (self._readings.per_second // 10**6)))
        if times.form == "number":
            return str(t).replace(".", self.reading.decimal or ".")
        return clock_text(t)

    def _gathered(self, rows: Sequence[_Row]) -> Chunk:
        lines, own, values = zip(*rows, strict=True)
        tags = ([row.get(name, "") for row in values] for name in self._columns)
        columns = chain(zip(*own, strict=True), tags)
        return Chunk(self.name, dict(zip(self.names, columns, strict=True)), lines)


def _traceable(cell: str, line: int) -> str:
    """A cell that may yet be refused remembers its line, for the message."""
    if cell.replace(".", "", 1).removeprefix("-").isdecimal():
        return cell
    moved = Moved(cell)
    moved.line = line
    return moved
