"""Consecutive rows of a table, by column. A column is a list of text, or is typed."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from leastaction.tables.place import BadRowError, Place
from leastaction.tables.typed import Seconds, Typed, concatenated

_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?$")  # as a database writes a date alone
_WHOLE_DAY = "1900-01-01"  # a spreadsheet's time of day that was typed as 24:00


class Moved(str):
    """A cell that stands in another row than that of its own `line`, as a held value does."""

    line: int


def clock_text(seconds: float) -> str:
    """As a clock would show it, whose hours may pass 24."""
    minutes, micro = divmod(round(seconds * 1e6), 60 * 10**6)
    fraction = f".{micro % 10**6:06}".rstrip("0").rstrip(".")
    return f"{minutes // 60:02}:{minutes % 60:02}:{micro // 10**6:02}{fraction}"


class Column(NamedTuple):
    file: str
    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    def place(self, row: int) -> Place:
        return Place(self.file, getattr(self.cells[row], "line", self.lines[row]), self.name)

    def error(self, row: int, cause: str) -> BadRowError:
        return self.place(row).bad_row(cause)


class Chunk(NamedTuple):
    file: str
    cells: Mapping[str, Sequence[str]]
    lines: Sequence[int]

    @classmethod
    def of(cls, file: str, names: Sequence[str], chunks: Sequence["Chunk"]) -> "Chunk":
        """These columns of several chunks, end to end."""
        cells = {name: concatenated([chunk.cells[name] for chunk in chunks]) for name in names}
        return cls(file, cells, [line for chunk in chunks for line in chunk.lines])

    def column(self, name: str) -> Column:
        return Column(self.file, name, self.cells[name], self.lines)

    def joined(self, names: Sequence[str]) -> Column:
        """Columns side by side as one, such as a date and a time of day."""
        if len(names) == 1:
            return self.column(names[0])
        parts = [list(map(_part, self.cells[name])) for name in names]
        parts[0] = [_MIDNIGHT.sub("", x) if ":" in x else x for x in parts[0]]
        parts[1] = ["24:00" if x == _WHOLE_DAY else x for x in parts[1]]
        cells = [" ".join(row) for row in zip(*parts, strict=True)]
        return Column(self.file, ",".join(names), cells, self.lines)

    def take(self, rows: Sequence[int]) -> "Chunk":
        rows = list(rows)
        cells = {
            name: column[rows] if isinstance(column, Typed) else [column[row] for row in rows]
            for name, column in self.cells.items()
        }
        return Chunk(self.file, cells, [self.lines[row] for row in rows])


def _part(cell: str) -> str:
    if type(cell) is Seconds and cell != "NA":  # a spreadsheet's time of day, formatted [h]:mm
        return clock_text(float(cell))
    return cell.strip().removesuffix(".0") or "?"
