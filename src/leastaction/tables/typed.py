"""Cells and columns that have come with a type, and so need not be parsed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import chain
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

_NUMBERS = {int, float, type(None)}
_DURATIONS = timedelta, np.timedelta64
_MISSING = {"None", "nan", "NaT", "<NA>", ""}


class Number(str):
    """The cell of a number that was no text, so it has a point whatever a file's decimal mark."""


class Seconds(Number):
    """The cell of a duration in a format that has types, which says its unit."""


@dataclass(frozen=True, eq=False)
class Typed(Sequence[str]):
    """A column of numbers, or of dates with no zone. Its `values` are NaN or NaT where missing.

    It is also a sequence of cells, for messages, classes and categories. A cell is made only when
    it is asked for, by `spell` from what was `given`.
    """

    values: NDArray[Any]
    given: NDArray[Any]
    spell: Callable[[Any], str]

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return map(self.spell, self.given.tolist())

    @overload
    def __getitem__(self, rows: int) -> str: ...

    @overload
    def __getitem__(self, rows: slice | list[int]) -> "Typed": ...

    def __getitem__(self, rows: int | slice | list[int]) -> "str | Typed":
        if isinstance(rows, slice | list):
            return Typed(self.values[rows], self.given[rows], self.spell)
        return self.spell(self.given.item(rows))


def typed_values(cells: Sequence[str], kinds: str) -> NDArray[Any] | None:
    """A column's values, if it is typed and they are of one of these kinds of NumPy's."""
    return cells.values if isinstance(cells, Typed) and cells.values.dtype.kind in kinds else None


def column_of(given: Sequence[Any], spell: Callable[[Any], str]) -> Sequence[str]:
    """Python's values as a column, which is typed if they are all numbers or all dates."""
    kinds = set(map(type, given))
    if kinds <= _NUMBERS:
        with suppress(OverflowError):
            values = np.array(given, np.int64 if kinds == {int} else float)
            return Typed(values, np.array(given, object), spell)
    if kinds == {datetime} and not any(moment.tzinfo for moment in given):
        return Typed(np.array(given, "datetime64[us]"), np.array(given, object), spell)
    return list(map(spell, given))


def concatenated(parts: Sequence[Sequence[str]]) -> Sequence[str]:
    """The parts of a column end to end. It stays typed if they are all typed alike."""
    typed = [part for part in parts if isinstance(part, Typed)]
    kinds = {(part.values.dtype, part.given.dtype, part.spell) for part in typed}
    if len(typed) < len(parts) or len(kinds) != 1:
        return list(chain.from_iterable(parts))
    values = np.concatenate([part.values for part in typed])
    return Typed(values, np.concatenate([part.given for part in typed]), typed[0].spell)


def stored_cell(value: object) -> str:
    """A value of a workbook or a database, as a CSV file would spell it."""
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        value = value.date()  # the time of day may be in the next column
    if isinstance(value, float):
        return Number(value)
    if isinstance(value, timedelta):
        return Seconds(value.total_seconds())
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def stored_cell_or_na(value: object) -> str:
    """The same for a format in which a row that has no values is still a row."""
    return stored_cell(value) or "NA"


def frame_cell(value: object) -> str:
    """A value of a data frame, as a CSV file would spell it."""
    if isinstance(value, str):
        return value or "NA"
    if isinstance(value, _DURATIONS):
        return Seconds(frame_cell(float(value / np.timedelta64(1, "s"))))
    text = str(value)
    if text in _MISSING:
        return "NA"
    # pandas makes whole numbers into floats where one is missing, and they may be classes.
    return Number(text.removesuffix(".0")) if isinstance(value, float) else text
