"""Rows of text from a CSV file, a chunk at a time. Nothing here gives a cell a meaning."""

import csv
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from leastaction.errors import InputError
from leastaction.tables.place import Place

CHUNK_CELLS = 50_000

_Row = tuple[int, list[str]]  # the line on which the row starts, and its cells


class Column(NamedTuple):
    """One column of a chunk, as text."""

    file: str
    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    def error(self, row: int, cause: str) -> InputError:
        return Place(self.file, self.lines[row], self.name).error(cause)


class Chunk(NamedTuple):
    """Consecutive rows, by column."""

    file: str
    cells: Mapping[str, Sequence[str]]
    lines: Sequence[int]
    progress: float  # the share of the file read so far

    def column(self, name: str) -> Column:
        return Column(self.file, name, self.cells[name], self.lines)


class CsvSource:
    """A comma-separated UTF-8 file with a header. It can be read any number of times."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)
        if not path.is_file():
            cause = "this is not a regular file" if path.exists() else "there is no such file"
            raise Place(self.name).error(cause)
        with self._open() as text:
            self.header = self._names(next(self._rows(text), None))

    def chunks(self) -> Generator[Chunk, None, None]:
        """The rows under the header, from the first."""
        size = max(1, CHUNK_CELLS // len(self.header))
        length = self.path.stat().st_size
        with self._open() as text:
            rows = islice(self._rows(text), 1, None)
            while True:
                lines, columns = self._gather(islice(rows, size))
                if not lines:
                    return
                yield Chunk(self.name, columns, lines, text.buffer.tell() / length)

    def head(self, name: str, rows: int) -> list[str]:
        """The first cells of one column."""
        with closing(self.chunks()) as chunks:
            return list(islice((cell for chunk in chunks for cell in chunk.cells[name]), rows))

    def _open(self) -> TextIO:
        try:
            return self.path.open(encoding="utf-8-sig", newline="")
        except OSError as error:
            raise Place(self.name).error(f"cannot read it: {error.strerror}") from error

    def _rows(self, text: TextIO) -> Iterator[_Row]:
        """Every row. A blank line is none, except that in a one-column file it is an empty cell."""
        reader = csv.reader(text, strict=True)
        line, width = 1, 0
        try:
            for cells in reader:
                if cells or width == 1:
                    width = width or len(cells)
                    yield line, cells or [""]
                line = reader.line_num + 1
        except csv.Error as error:
            raise Place(self.name, line).error(f"this is not valid CSV ({error})") from error
        except UnicodeDecodeError as error:
            raise Place(self.name).error("this is not UTF-8 text; save it as UTF-8 CSV") from error

    def _names(self, row: _Row | None) -> list[str]:
        if row is None:
            raise Place(self.name).error("the file is empty")
        place = Place(self.name, row[0])
        names = [cell.strip() for cell in row[1]]
        if "" in names:
            raise place.error(f"column {names.index('') + 1} has no name")
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise place.error(f"{count} columns are named {name!r}; the first row must be a header")
        return names

    def _gather(self, rows: Iterator[_Row]) -> tuple[list[int], dict[str, list[str]]]:
        # One flat list: keeping a list a row makes the garbage collector take most of the time.
        flat: list[str] = []
        lines = []
        width = len(self.header)
        for line, cells in rows:
            if len(cells) != width:
                raise Place(self.name, line).error(
                    f"the header has {width} cells, but this row has {len(cells)}"
                )
            lines.append(line)
            flat += cells
        return lines, {name: flat[start::width] for start, name in enumerate(self.header)}
