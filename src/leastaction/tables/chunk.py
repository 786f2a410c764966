"""Consecutive rows of a table, as text by column."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.place import BadRowError, Place

_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?$")  # as a database writes a date alone
_WHOLE_DAY = "1900-01-01"  # a spreadsheet's time of day that was typed as 24:00


class Seconds(str):
    """The cell of a duration in a format that has types, which says its unit."""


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


@dataclass(eq=False)
class ParsedCells(Mapping[str, Sequence[str]]):
    """A chunk's cells, of which the `numeric` columns are text only if that is asked for."""

    names: Sequence[str]
    lines: Sequence[str]
    separator: str
    texts: Mapping[str, Sequence[str]]  # the other columns
    numeric: Sequence[str]
    numbers: NDArray[np.float64]  # (columns, rows)

    def __getitem__(self, name: str) -> Sequence[str]:
        return self.texts[name] if name in self.texts else self._split[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def part(self, rows: slice) -> "ParsedCells":
        texts = {name: cells[rows] for name, cells in self.texts.items()}
        return replace(self, lines=self.lines[rows], texts=texts, numbers=self.numbers[:, rows])

    @cached_property
    def _split(self) -> dict[str, list[str]]:
        flat = self.separator.join(self.lines).split(self.separator)
        return {name: flat[i :: len(self.names)] for i, name in enumerate(self.names)}


class Chunk(NamedTuple):
    file: str
    cells: Mapping[str, Sequence[str]]
    lines: Sequence[int]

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
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        return Chunk(self.file, cells, [self.lines[row] for row in rows])


def _part(cell: str) -> str:
    if type(cell) is Seconds and cell != "NA":  # a spreadsheet's time of day, formatted [h]:mm
        return clock_text(float(cell))
    return cell.strip().removesuffix(".0") or "?"
