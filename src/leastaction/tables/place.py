"""The parts of a message: where in a user's file something is, and cells, names and counts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from leastaction.errors import InputError


class BadRowError(InputError):
    """A fault of one row alone, which --skip-bad-rows passes over."""


# The line on which a row starts, and its cells. Line 0 is no row: a pipe has nothing more for now.
Row = tuple[int, list[str] | BadRowError]


class LineOf(int):
    """The number of a line in one of a folder's files, which knows that file."""

    file: str

    @classmethod
    def each(cls, file: str, lines: Iterable[int]) -> list[int]:
        made = list(map(cls, lines))
        for line in made:
            line.file = file
        return list(made)


class Place(NamedTuple):
    """A file, and perhaps a line of it (counted from 1) and a column."""

    file: str
    line: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        parts = [self.line.file if isinstance(self.line, LineOf) else self.file]
        if self.line is not None:
            parts.append(f"line {self.line}")
        if self.column is not None:
            parts.append(f"column {self.column!r}")
        return ", ".join(parts)

    def error(self, cause: str) -> InputError:
        return InputError(cause, place=self)

    def bad_row(self, cause: str) -> BadRowError:
        return BadRowError(cause, place=self)


def printable(text: str) -> str:
    """With escapes for line breaks, and for whatever else a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(x if x.isprintable() or x == "\xa0" else repr(x)[1:-1] for x in text)


def printable_lines(text: str) -> str:
    """The same for a text whose line breaks are meant."""
    return "\n".join(map(printable, text.split("\n")))


def quoted(cell: str) -> str:
    """A cell as a message shows it: escaped, and cut short if it is long."""
    return repr(cell) if len(cell) <= 40 else f"{cell[:40]!r}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name if name.isprintable() else repr(name) for name in names[:most]) + more
