"""One file's rows under its header, whatever its format."""

import math
from collections.abc import Iterable, Iterator, Sequence

from leastaction.tables.chunk import Chunk
from leastaction.tables.formats import reader
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.formats.database import Database
from leastaction.tables.formats.file import File
from leastaction.tables.formats.frame import Frame
from leastaction.tables.formats.header import (
    Format,
    distinct,
    filled,
    find_header,
    given_header,
    is_marker,
    width,
)
from leastaction.tables.formats.parquet import parquet_format
from leastaction.tables.formats.queried import database_format
from leastaction.tables.formats.reader import ChunkOrFault, TableReader
from leastaction.tables.formats.sqlite import sqlite_format
from leastaction.tables.formats.text import text_format
from leastaction.tables.formats.xlsx import xlsx_format
from leastaction.tables.place import BadRowError, Place, Row
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import key, keys_named, whole_and_parts
from leastaction.tables.typed import typed_values
from leastaction.tables.values.cells import is_value

ZIP = b"PK\x03\x04"

_BOM = "\ufeff"
_NUMBERS_A_CELL = 40  # a chunk may hold so many typed numbers in place of one cell of text
_LEAST_CELLS = 10  # but such a row still counts as so many cells, since its answers need room too


class FileReader(TableReader):
    """The header is the row that has the `wanted` names. Unless `named`, it need have none."""

    def __init__(
        self, file: File, reading: Reading, wanted: Sequence[str], growing: bool, named: bool
    ) -> None:
        super().__init__(file, not reading.skip_bad_rows, growing)
        self._format = _open(file, reading, wanted, named)
        self.about, self.usual_decimal = self._format.about, self._format.decimal
        head = self._format.head
        if reading.names:
            self._header = given_header(self.name, head, reading.names, self.strict)
        else:
            self._header = find_header(self.name, head, wanted, self.strict)
        self.names = distinct(self._header.names)
        self._notes = [*self._header.notes, *self._repeated_names(reading)]
        self._check_formulas(reading, wanted)
        # InfluxDB writes its annotations again before each table.
        above = (cells[0] for _, cells in filled(head[: self._header.start]))
        self._remarks = {cell for cell in above if cell.startswith("#")}
        header, *units = self._header.rows
        marked = _BOM + header[0].strip(), f'{_BOM}"{header[0]}"', *self._remarks
        # The first cells of the rows that may be no data.
        self._starts = {"", *marked, *map(str.strip, header), *(row[0].strip() for row in units)}
        data, count = [cells for _, cells in filled(head[self._header.start :])], len(self.names)
        self._often_short = sum(1 < len(cells) < count for cells in data) > (not self.live)
        self._ends_empty = any(width(cells) < count <= len(cells) for cells in data)
        self._short = self._suspect = 0  # short rows that were taken, and that were met

    @property
    def notes(self) -> list[str]:
        notes, gaps = list(self._notes), self.file.gaps
        if self._short:
            notes.append(f"Short rows, whose last cells were taken as missing: {self._short:,}.")
        if gaps:
            torn = sum(gaps.values())
            notes.append(
                f"NULs, as a power cut leaves them, were passed over, first on line {min(gaps)}."
                + f" Rows that they cut short, which were left out: {torn:,}." * bool(torn)
            )
        return notes

    def chunks(self) -> Iterator[ChunkOrFault]:
        return self._under_header(self._format.body(self._plan(*self._numbers)))

    def in_view(self) -> Iterator[ChunkOrFault]:
        if self.live:
            return self._under_header([Block(self._format.head[self._header.start :])])
        return self._under_header(self._format.body(self._plan([], ".")))

    def _plan(self, numeric: list[str], decimal: str) -> BlockPlan:
        count, expected = len(self.names), set(numeric)
        columns = [i for i, name in enumerate(self.names) if name in expected]
        cells = count - len(columns) + len(columns) / _NUMBERS_A_CELL
        size = math.ceil(reader.CHUNK_CELLS / max(cells, min(count, _LEAST_CELLS)))
        return BlockPlan(self._header.start, size, count, columns, decimal)

    def _under_header(self, blocks: Iterable[Block]) -> Iterator[ChunkOrFault]:
        self.unfinished, self._short, self._suspect = None, 0, 0
        for block in blocks:
            if self._is_all_data(block):
                cells = dict(zip(self.names, block.columns, strict=True))
                yield Chunk(self.name, cells, block.lines)
            else:
                yield from self._gather(block.rows)

    def _is_all_data(self, block: Block) -> bool:
        """Whether each of its rows is whole, and none can be blank, a header or half written."""
        unfinished = self.growing and self.file.unended in block.lines
        if unfinished or len(block.columns) != len(self.names):
            return False
        dated = typed_values(block.columns[0], "M") is not None
        return dated or self._starts.isdisjoint(map(str.strip, block.columns[0]))

    def _repeated_names(self, reading: Reading) -> Iterator[str]:
        targets = keys_named(reading.targets)
        for given, name in zip(self._header.names, self.names, strict=True):
            if given != name and key(given) in targets:
                count = self._header.names.count(given)
                cause = f"{count} columns are named {given!r}; tell them apart with --names"
                raise self.file.error(cause)
            if given != name:
                yield f"Another column is named {given!r}, and was read as {name!r}."

    def _check_formulas(self, reading: Reading, wanted: Sequence[str]) -> None:
        if not self._format.uncomputed:
            return

        def present(names: Sequence[str]) -> set[str | None]:
            return set(map(self.find, whole_and_parts(names)))

        every = reading.inputs is None and not reading.long
        used = (set(self.names) if every else present(wanted)) - present(reading.ignore)
        for i, line in self._format.uncomputed.items():
            if line > self._header.start and i < len(self.names) and self.names[i] in used:
                raise Place(self.name, line, self.names[i]).error(
                    "its formula has no stored value; open the workbook in a spreadsheet and save "
                    "it, or leave the column out with --ignore"
                )

    def _gather(self, rows: Iterable[Row]) -> Iterator[ChunkOrFault]:
        flat: list[str] = []
        lines: list[int] = []
        count, starts = len(self.names), self._starts
        for line, row in rows:
            cells = row
            if type(row) is list and (len(row) != count or row[0].strip() in starts):
                cells = self._fitted(line, row)
            if self.growing and line == self.file.unended and line and cells:
                whole = isinstance(cells, list) and zip(self.names, cells, strict=True)
                self.unfinished, cells = dict(whole or ()), []
            if type(cells) is list and cells:
                lines.append(line)
                flat += cells
            fault = cells if isinstance(cells, BadRowError) else None
            if lines and (fault or not line or len(flat) >= reader.CHUNK_CELLS):
                yield self._chunk(flat, lines)
                flat, lines = [], []
            if fault:
                yield fault
        if lines:
            yield self._chunk(flat, lines)

    def _chunk(self, flat: list[str], lines: list[int]) -> Chunk:
        """From the cells of row after row. A list a row would keep the garbage collector busy."""
        count = len(self.names)
        return Chunk(self.name, {name: flat[i::count] for i, name in enumerate(self.names)}, lines)

    def _fitted(self, line: int, cells: list[str]) -> list[str] | BadRowError:
        """No cells for a repeated header or a blank row, unless that is a lone column's cell."""
        count, used = len(self.names), width(cells)
        if not used:
            return [""] if count == 1 and line and line not in self.file.gaps else []
        if cells[0] in self._remarks or self._repeats_header(line, cells):
            return []
        if used <= count <= len(cells):
            return cells[:count]
        if is_marker(cells[0]):
            return []
        cause = f"the header has {count} cells, but this row has {len(cells)}"
        if self.about.startswith("space"):
            cause += "; between spaces, write a missing value as NA"
        elif used < count and self._lacks_only_its_end(line, cells):
            self._short += 1
            return cells + [""] * (count - len(cells))
        return Place(self.name, line).bad_row(cause)

    def _lacks_only_its_end(self, line: int, cells: list[str]) -> bool:
        """Some programs leave out a row's last empty cells. From others, a short row is torn.

        So unless short rows are common, one is a bad row if other rows write out their empty
        cells, if it has no line end, or if bad rows are skipped.
        """
        if len(cells) == 1 and not is_value(cells[0]):
            return False
        self._suspect += 1
        often = self._often_short or self._suspect > max(2, line / 10)
        return often or not (self._ends_empty or line == self.file.unended or not self.strict)

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        """As where files were joined, or a log began anew."""
        if cells in self._header.rows:
            return True
        own, ours = _keys(cells), _keys(self._header.rows[0])
        if own != ours and sorted(own) == sorted(ours):  # no bad row: the rest would be misread
            cause = "the header comes again with its columns in another order; split the rows here"
            raise Place(self.name, line).error(cause)
        return own == ours


def _keys(cells: list[str]) -> list[str]:
    return [key(cell.removeprefix(_BOM).strip('"')) for cell in cells[: width(cells)]]


def _open(file: File, reading: Reading, wanted: Sequence[str], named: bool) -> Format:
    if isinstance(frame := file.origin, Frame):
        return Format("data frame", [frame.header], frame.blocks, ".")
    if isinstance(database := file.origin, Database):
        return database_format(file, database, reading)
    start = file.start()
    if start.startswith(ZIP):
        return xlsx_format(file, reading.sheet, wanted)
    if start.startswith(b"PAR1"):
        return parquet_format(file)
    if start == b"SQLite format 3\0":
        return sqlite_format(file, reading, wanted)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise file.error("this is an old or encrypted Excel file; save it as xlsx or CSV")
    return text_format(file, reading, wanted, named)
