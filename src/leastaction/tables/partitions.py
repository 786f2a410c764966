"""An interleaved table, a partition at a time, with its rows parted by device."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leastaction.tables.chunk import Chunk
from leastaction.tables.place import BadRowError
from leastaction.tables.table import Table
from leastaction.tables.values.cells import is_missing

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
    reader, reading, names = table.reader, table.reading, _columns(table)
    held: list[Chunk | BadRowError] = []
    rows = 0
    parts = table.sorted() if reading.sort else ((x, None) for x in table.interleaved())
    for part, _ in table.sliced(parts):
        held.append(part)
        rows += len(part.lines) if isinstance(part, Chunk) else 1
        if reader.live or rows >= table.most_rows or rows * len(names) >= PARTITION_CELLS:
            yield _parted(table, held, names)
            held, rows = [], 0
    yield _parted(table, held, names)
    if (cells := table.held_back or reader.unfinished) is not None:
        last = Chunk(table.name, {x: [cell] for x, cell in cells.items()}, [reader.file.unended])
        device = device_in(cells.get(reading.by[0], ""))
        yield Partition([device], {device: Piece(last, True)} if device else {})


def devices(table: Table) -> set[str]:
    """All that a file names, from a pass of its own."""
    chunks = (x for x in table.reader.chunks() if isinstance(x, Chunk))
    cells = {cell for chunk in chunks for cell in chunk.cells[table.reading.by[0]]}
    return set(filter(None, map(device_in, cells)))


def ahead(table: Table) -> Iterator[dict[str, Chunk]]:
    """A file's rows by device, a partition at a time, from a pass that leaves no trace."""
    names = _columns(table)
    chunks = (x for x in table.reader.chunks() if isinstance(x, Chunk))
    for first in chunks:
        held, rows = [first], len(first.lines)
        while rows * len(names) < PARTITION_CELLS and (chunk := next(chunks, None)) is not None:
            held.append(chunk)
            rows += len(chunk.lines)
        whole = Chunk.of(table.name, names, held)
        yield parted(whole, list(map(device_in, whole.column(names[0]).cells)))


def parted(chunk: Chunk, devices: Sequence[str | None]) -> dict[str, Chunk]:
    """Each device's rows, given each row's device. A row with none is left out."""
    rows = defaultdict(list)
    for row, device in enumerate(devices):
        if device:
            rows[device].append(row)
    return {device: chunk.take(own) for device, own in rows.items()}


def device_in(cell: str) -> str | None:
    return None if is_missing(cell) else cell.strip()


def _columns(table: Table) -> list[str]:
    """Those that are read, with that of the devices first."""
    reading = table.reading
    wanted = [*reading.by, *(reading.time or ()), *reading.underived(reading.inputs or ())]
    wanted += filter(None, map(table.reader.find, reading.watched))
    return list(dict.fromkeys([*wanted, *reading.of_labels]))


def _parted(table: Table, parts: Sequence[Chunk | BadRowError], names: list[str]) -> Partition:
    owners: list[str | None] = []
    chunks: list[Chunk] = []
    devices: list[str | None] = []  # of the rows in those chunks
    for part in parts:
        if isinstance(part, BadRowError):
            table.pass_over(part)
            owners.append(None)
            continue
        column = part.column(names[0])
        own = list(map(device_in, column.cells))
        for row in (row for row, device in enumerate(own) if device is None):
            cause = f"the device's name is missing: the cell holds {column.cells[row]!r}"
            table.pass_over(column.error(row, cause))
        owners += own
        devices += own
        chunks.append(part)
    pieces = parted(Chunk.of(table.name, names, chunks), devices)
    return Partition(owners, {device: Piece(chunk) for device, chunk in pieces.items()})
