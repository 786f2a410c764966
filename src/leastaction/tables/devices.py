"""An interleaved table, a partition at a time, as one table for each device."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from leastaction.errors import InputError
from leastaction.tables.batches import Batch, Converter, Skipped
from leastaction.tables.bookmark import Bookmark, Resumption
from leastaction.tables.cells import is_missing
from leastaction.tables.chunk import Chunk
from leastaction.tables.feed import Feed
from leastaction.tables.place import BadRowError
from leastaction.tables.reading import Reading
from leastaction.tables.table import Table

PARTITION_CELLS = 2_000_000


class Piece(NamedTuple):
    """A device's rows of one partition. If `unfinished`, it is a last line with no line end."""

    chunk: Chunk
    unfinished: bool = False


class Partition(NamedTuple):
    owners: list[str | None]  # each row's device, or None for a bad row that has none
    pieces: dict[str, Piece]


def partitions(table: Table) -> Iterator[Partition]:
    """All the rows in order. A pipe gives what it has without waiting."""
    source, reading = table.source, table.reading
    wanted = [*reading.by, *(reading.time or ()), *(reading.inputs or ())]
    names = list(dict.fromkeys([*wanted, *reading.targets, *reading.label_time]))
    held: list[Chunk | BadRowError] = []
    rows = 0
    for part in (part for part, _ in table.sorted()) if reading.sort else source.chunks():
        held.append(part)
        rows += len(part.lines) if isinstance(part, Chunk) else 1
        if source.live or rows * len(names) >= PARTITION_CELLS:
            yield _parted(table, held, names)
            held, rows = [], 0
    yield _parted(table, held, names)
    if (cells := source.unfinished) is not None:
        last = Chunk(table.name, {x: [cell] for x, cell in cells.items()}, [source.file.unended])
        device = _device(cells.get(reading.by[0], ""))
        yield Partition([device], {device: Piece(last, True)} if device else {})


def _device(cell: str) -> str | None:
    return None if is_missing(cell) else cell.strip()


def _parted(table: Table, parts: Sequence[Chunk | BadRowError], names: list[str]) -> Partition:
    owners: list[str | None] = []
    cells: dict[str, list[str]] = {name: [] for name in names}
    lines: list[int] = []
    rows = defaultdict(list)
    for part in parts:
        if isinstance(part, BadRowError):
            table.pass_over(part)
            owners.append(None)
            continue
        column = part.column(names[0])
        for row, device in enumerate(map(_device, column.cells)):
            owners.append(device)
            if device:
                rows[device].append(len(lines) + row)
            else:
                cause = f"the device's name is missing: the cell holds {column.cells[row]!r}"
                table.pass_over(column.error(row, cause))
        lines += part.lines
        for name in names:
            cells[name] += part.cells[name]
    whole = Chunk(table.name, cells, lines)
    return Partition(owners, {device: Piece(whole.take(own)) for device, own in rows.items()})


class _Source:
    """What a table and its resumption ask of a source, for one piece at a time."""

    growing = False

    def __init__(self, whole: Table) -> None:
        self.file, self.names = whole.source.file, whole.source.names
        self.usual_decimal = whole.source.usual_decimal
        self.live = not whole.reading.time  # so that rows with no time are all new, as a pipe's are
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
    def __init__(self, whole: Table, first: Chunk, own: Reading | None) -> None:
        reading = replace(whole._reading, by=[], sort=False, categories={})
        if own:
            numeric = {*reading.numeric, *own.numeric} - own.categories.keys()
            reading = replace(reading, numeric=sorted(numeric), categories=own.categories)
        self.source: Any = _Source(whole)
        self.name, self.first, self._reading = whole.name, first, reading
        self.skipped, self.codes = 0, {}
        self.converter = Converter(reading, whole.source.usual_decimal, ordered=True)

    def batches(self) -> Iterator[Batch | Skipped]:
        return self._items()


class DeviceFeed(Feed):
    """A device's rows, read as the whole table's are, but with its own clock and categories.

    It holds no other device's rows and no open file, and so it can travel to a worker.
    """

    def __init__(
        self, whole: Feed, first: Piece, own: Reading | None, bookmark: Bookmark | None
    ) -> None:
        """`own` and `bookmark` are what earlier runs left for this device."""
        self.rows = self.labelled = _Table(whole.rows, first.chunk.take([0]), own)
        self.labels, self.classes = None, whole.classes
        self.resumption = bookmark and Resumption(self.rows, bookmark)

    def hold(self, piece: Piece | None) -> None:
        """Have `batches` give these rows."""
        self.rows.source.piece = piece  # type: ignore[attr-defined]

    def tell(self, whole: Table) -> None:
        """Add the kinds of inputs that this device has shown to the whole table's reading."""
        ours, theirs = self.rows.converter.inputs, whole.converter.inputs
        theirs.numeric |= ours.numeric
        theirs.categories = theirs.categories | {
            column: list(dict.fromkeys([*theirs.categories.get(column, ()), *names]))
            for column, names in ours.categories.items()
        }
        whole.codes = self.rows.codes | whole.codes


def check_one_column(reading: Reading) -> None:
    if len(reading.by) != 1:
        raise InputError("--by takes the one column that names each row's device")
