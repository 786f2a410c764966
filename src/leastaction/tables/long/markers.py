"""A long table without the lines that a panel writes about its own log."""

from collections.abc import Iterator, Sequence

from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import is_marker
from leastaction.tables.formats.reader import ChunkOrFault, TableReader
from leastaction.tables.values.cells import is_blank, is_finite_number
from leastaction.tables.values.dates import is_date


class Unmarked(TableReader):
    """Leaves out markers such as `$RT_OFF$`, and a count: a line with no value and no date."""

    def __init__(self, base: TableReader, columns: Sequence[str]) -> None:
        super().__init__(base.file, base.strict, base.growing)
        self._base, self._tags, self._value = base, columns[:-1], columns[-1]
        self.about, self.usual_decimal, self.names = base.about, base.usual_decimal, base.names
        first = base.first(may_be_empty=True).cells.items()
        tops = ((name, cell.strip()) for name, cells in first for cell in cells[:1])
        self._dates = [
            self.names.index(x) for x, y in tops if not is_finite_number(y) and is_date(y)
        ]
        self._count = 0

    @property
    def notes(self) -> list[str]:
        note = f"Marker lines and counts, which are no readings: {self._count:,}."
        return [*self._base.notes, *[note] * bool(self._count)]

    def chunks(self) -> Iterator[ChunkOrFault]:
        yield from self._unmarked(self._base.chunks())
        last = self._base.unfinished_row()
        self.unfinished = None if last and not self._readings(last) else self._base.unfinished

    def in_view(self) -> Iterator[ChunkOrFault]:
        return self._unmarked(self._base.in_view())

    def _unmarked(self, parts: Iterator[ChunkOrFault]) -> Iterator[ChunkOrFault]:
        self._count = 0
        for part in parts:
            if not isinstance(part, Chunk) or len(rows := self._readings(part)) == len(part.lines):
                yield part
                continue
            self._count += len(part.lines) - len(rows)
            if rows:
                yield part.take(rows)

    def _readings(self, chunk: Chunk) -> list[int]:
        """The rows that are neither."""
        others = set[int]()
        for cells in (chunk.cells[name] for name in self._tags):
            if markers := set(filter(is_marker, set(cells))):
                others.update(row for row, cell in enumerate(cells) if cell in markers)
        dates = [chunk.cells[self.names[i]] for i in self._dates]
        for row, value in enumerate(chunk.cells[self._value] if dates else ()):
            if not value and all(is_blank(x[row]) or x[row].strip().isdecimal() for x in dates):
                others.add(row)
        return [row for row in range(len(chunk.lines)) if row not in others]
