"""A table of any format as columns of text, a chunk at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from leastaction.errors import suggestion
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.binary import parquet_rows, xlsx_rows
from leastaction.tables.formats.file import File, Origin
from leastaction.tables.formats.frame import Frame
from leastaction.tables.formats.header import HEAD, Format, find, find_header, key, width
from leastaction.tables.formats.text import text_rows
from leastaction.tables.place import BadRowError, Place, Row
from leastaction.tables.reading import Reading

CHUNK_CELLS = 50_000

_BOM = "\ufeff"


class Reader:
    """The header is the row that has the `wanted` names. Unless `named`, it need have none of them.

    If the table may be `growing`, a last line that has no line end is kept apart, in `unfinished`.
    """

    def __init__(
        self, origin: Origin, reading: Reading, wanted: Sequence[str], growing: bool, named: bool
    ) -> None:
        self.growing = growing
        self.unfinished: dict[str, str] | None = None  # empty if it lacks cells
        self.file = File(origin, reading.encoding)
        self.name, self.live = self.file.name, self.file.live
        self._strict = not reading.skip_bad_rows
        self._format = _open(self.file, origin, reading, wanted, named)
        self.about, self.usual_decimal = self._format.about, self._format.decimal
        self._header = find_header(self.name, self._format.head, wanted, self._strict)
        self.names, self.notes = list(self._header.names), self._header.notes

    def find(self, name: str) -> str | None:
        return find(name, self.names)

    def column(self, option: str, name: str, hint: str = "") -> str:
        """The one column that an option names. `hint` ends the message if there is none."""
        if (column := self.find(name)) is None:
            advice = suggestion(name, self.names) + (f" ({hint})" if hint else "")
            if len(self.names) == 1:
                advice = f"the header reads as the one column {self.names[0]!r}; see --separator"
            raise self.file.error(f"there is no column {name!r} for {option}; {advice}")
        return column

    def columns(self, option: str, given: Iterable[str], respell: bool = False) -> list[str]:
        """The columns that an option names, each value being a name or a list with commas.

        With `respell` they take the names as given.
        """
        found = []
        for name in (x for text in given for x in ([text] if self.find(text) else text.split(","))):
            column = self.column(option, name)
            if respell:
                self.names[self.names.index(column)] = column = name
            found.append(column)
        return found

    def chunks(self) -> Iterator[Chunk | BadRowError]:
        """The rows under the header, in order. A pipe gives what it has without waiting."""
        return self._gather(self._format.every())

    def ahead(self) -> Iterator[Chunk]:
        """What can be seen before the run: all of a file, and the first row of a pipe."""
        for chunk in self._gather(self._format.head if self.live else self._format.every()):
            if isinstance(chunk, Chunk):
                yield chunk
            elif self._strict:
                raise chunk

    def first(self) -> Chunk:
        """The first rows that can be read, up to `HEAD` of them, from which roles are judged."""
        chunks = self.ahead()
        rows = (x for chunk in chunks for x in zip(chunk.lines, *chunk.cells.values(), strict=True))
        if not (columns := list(zip(*islice(rows, HEAD), strict=True))):
            if self.unfinished:
                cells = {name: [cell] for name, cell in self.unfinished.items()}
                return Chunk(self.name, cells, [self.file.unended])
            raise self.file.error("there are no rows under the header that can be read")
        return Chunk(self.name, dict(zip(self.names, columns[1:], strict=True)), columns[0])

    def _gather(self, rows: Iterable[Row]) -> Iterator[Chunk | BadRowError]:
        # One flat list: keeping a list a row makes the garbage collector take most of the time.
        flat: list[str] = []
        lines: list[int] = []
        count, (header, *units) = len(self.names), self._header.rows
        marked = _BOM + header[0].strip(), f'{_BOM}"{header[0]}"'
        starts = {"", *marked, *map(str.strip, header), *(row[0].strip() for row in units)}
        self.unfinished = None
        for line, row in islice(rows, self._header.start, None):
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
            if lines and (fault or not line or len(flat) >= CHUNK_CELLS):
                yield self._chunk(flat, lines)
                flat, lines = [], []
            if fault:
                yield fault
        if lines:
            yield self._chunk(flat, lines)

    def _chunk(self, flat: list[str], lines: list[int]) -> Chunk:
        count = len(self.names)
        return Chunk(self.name, {name: flat[i::count] for i, name in enumerate(self.names)}, lines)

    def _fitted(self, line: int, cells: list[str]) -> list[str] | BadRowError:
        """No cells for a repeated header or a blank row, unless that is a lone column's cell."""
        count, used = len(self.names), width(cells)
        if not used:
            return [""] if count == 1 and line else []
        if self._repeats_header(line, cells):
            return []
        if used <= count <= len(cells):
            return cells[:count]
        cause = f"the header has {count} cells, but this row has {len(cells)}"
        if self.about.startswith("space"):
            cause += "; between spaces, write a missing value as NA"
        return Place(self.name, line).bad_row(cause)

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


def _open(
    file: File, origin: Origin, reading: Reading, wanted: Sequence[str], named: bool
) -> Format:
    if isinstance(origin, Frame):
        return Format("data frame", [origin.header], origin.rows, ".")
    start = file.start()
    if start == b"PK\x03\x04":
        return xlsx_rows(file, reading.sheet, wanted)
    if start == b"PAR1":
        return parquet_rows(file)
    if start == b"\xd0\xcf\x11\xe0":
        raise file.error("this is an old or encrypted Excel file; save it as xlsx or CSV")
    return text_rows(file, reading, wanted, named)
