"""A table's rows many at a time, as columns, which is how every file and data frame is read."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from leastaction.tables.place import Row


class BlockPlan(NamedTuple):
    """What a reader asks of a format, once it has found the header."""

    start: int  # the position of the first row of data
    size: int  # the rows of a block
    width: int  # the number of columns
    numeric: Sequence[int]  # the columns of which text is expected to hold plain numbers
    decimal: str


class Block(NamedTuple):
    """Consecutive rows. Those that are irregular have no `columns`, and are taken one by one."""

    rows: Iterable[Row]  # made only if they are asked for
    lines: Sequence[int] = ()
    columns: Sequence[Sequence[str]] = ()

    @classmethod
    def of(cls, line: int, columns: Sequence[Sequence[str]]) -> "Block":
        """From columns whose first row is on this line."""
        lines = range(line, line + len(columns[0]))

        def rows() -> Iterator[Row]:
            yield from zip(lines, map(list, zip(*columns, strict=True)), strict=True)

        return cls(rows(), lines, columns)
