"""Input columns as named numbers: as they are, as categories, or from the calendar."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import (
    Numbers,
    is_blank,
    is_missing,
    is_status,
    is_truth,
    is_value,
    is_word,
    number,
)
from leastaction.tables.values.classes import identity

MOST_CATEGORIES = 250

_ADVICE = "; or use --categorical or --ignore on the column"

NamedValues = dict[str, NDArray[np.float64]]
CALENDAR = [f"{wave}({name})" for name in ("day", "week", "year") for wave in ("sin", "cos")]


class InputReader:
    """A column's first value settles its kind. A shallow copy is a snapshot."""

    def __init__(self, reading: Reading) -> None:
        self._names, self._forced = reading.underived(reading.inputs or ()), reading.categorical
        # These two are replaced, never changed.
        self.numeric = frozenset(reading.numeric)
        self.categories = {name: list[str]() for name in self._forced} | reading.categories

    def add(self, names: list[str]) -> None:
        self._names = [*self._names, *names]

    def reconsider(self, chunk: Chunk) -> None:
        """After a single row, whose text may be a garbled number: numbers now make it one."""
        for name in self.categories.keys() - set(self._forced):
            cells = [cell for cell in chunk.cells[name] if not is_blank(cell)]
            if cells and all(map(is_value, cells)):
                self.categories = {x: own for x, own in self.categories.items() if x != name}
                self.numeric |= {name}

    def read(self, chunk: Chunk, numbers: Numbers) -> NamedValues:
        features: NamedValues = {}
        for name in self._names:
            column, start = chunk.column(name), 0
            if name not in self.numeric and name not in self.categories:
                start = self._settle(column, numbers)
            if name in self.categories:
                features |= self._indicators(column, numbers, start)
            else:
                features[name] = numbers.read(column, _ADVICE)
        return features

    def _settle(self, column: Column, numbers: Numbers) -> int:
        """Take the column's kind from its first value, if it has one, and return that row."""
        for cell in dict.fromkeys(column.cells):
            if not (is_blank(cell) or is_status(cell) or numbers.is_na(cell)):
                if is_value(cell) or is_truth(cell) or number(cell) is not None:
                    self.numeric |= {column.name}
                else:
                    self.categories = self.categories | {column.name: []}
                return column.cells.index(cell)
        return 0

    def _indicators(self, column: Column, numbers: Numbers, start: int) -> NamedValues:
        """1 or 0 for each category, and missing until it appears, so the past does not know it."""
        names = list(self.categories[column.name])
        known, cells = len(names), column.cells[start:]
        codes = {identity(name): code for code, name in enumerate(names)}
        coded = dict.fromkeys(cells, -1)
        for cell in coded:
            text = cell.strip()
            if is_missing(text) or numbers.is_na(text):
                continue
            coded[cell] = codes.setdefault(identity(text), len(names))
            if coded[cell] == len(names):
                self._check_new(column, cell, names)
                names.append(text)
        self.categories = self.categories | {column.name: names}
        rows = np.append(np.full(start, -1), np.fromiter(map(coded.get, cells), int, len(cells)))
        seen = np.maximum.accumulate(np.maximum(rows, known - 1))
        return {
            f"{column.name}={name}": np.where((rows >= 0) & (seen >= code), rows == code, np.nan)
            for code, name in enumerate(names)
        }

    def _check_new(self, column: Column, cell: str, names: list[str]) -> None:
        row = column.cells.index(cell)
        if column.name not in self._forced and is_value(cell):
            word = next(filter(is_word, chain(names, column.cells)), names[0] if names else "")
            raise column.error(
                row,
                f"{quoted(cell)} is a number, but the column holds mostly text; if that means "
                f"missing, give --na {quoted(word)}{_ADVICE}",
            )
        if len(names) == MOST_CATEGORIES:
            cause = f"there are more than {MOST_CATEGORIES} categories; leave it out with --ignore"
            raise column.place(row).error(cause)


def calendar(local: NDArray[Any]) -> NamedValues:
    """The phase of the day, the week (from Monday) and the year, each as a sine and a cosine."""
    year = local.astype("datetime64[Y]")
    days = (local - np.datetime64("1970-01-05")) / np.timedelta64(1, "D")
    length = (year + 1).astype(local.dtype) - year
    phases = days % 1, days / 7 % 1, (local - year) / length
    waves: Iterable[np.ufunc] = np.sin, np.cos
    values = (wave(2 * np.pi * phase) for phase in phases for wave in waves)
    return dict(zip(CALENDAR, values, strict=True))
