"""Columns of measurements as instruments write them: with status words, limits and units."""

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.chunk import Column
from leastaction.tables.place import quoted
from leastaction.tables.values.cells import (
    Numbers,
    amount,
    if_missing,
    is_blank,
    is_truth,
    is_value,
    is_word,
)

_MOST_WORDS = 1000  # that are counted apart
OTHER_WORDS = "other words"


class ColumnNotes:
    """What a table's columns have held besides plain numbers. A shallow copy is a snapshot."""

    def __init__(self, earlier: Mapping[str, str]) -> None:
        self._earlier = earlier  # the units that other files have had
        # These are replaced, never changed.
        self.units: dict[str, str] = {}  # of each column that has shown a number; empty for none
        self.words = Counter[tuple[str, str]]()  # by column and word
        self.limits = Counter[str]()  # cells such as <50, by column
        self.ceilings = Counter[str]()  # and such as >2419.6

    @property
    def known_units(self) -> dict[str, str]:
        return {**self._earlier, **{name: unit for name, unit in self.units.items() if unit}}

    def expect(self, column: Column) -> None:
        """Take a column's unit from most of its first numbers, as one may be garbled."""
        amounts = islice(filter(None, map(amount, column.cells)), 5)
        if units := Counter(x.unit for x in amounts if x.unit or not (x.below or x.above)):
            self.check_unit(column, units.most_common(1)[0][0], 0)

    def check_unit(self, column: Column, unit: str, row: int) -> None:
        name = column.name
        if (had := self.units.get(name)) == unit:
            return
        if had is None and not (unit and self._earlier.get(name, unit) != unit):
            self.units = self.units | {name: unit}
            return
        if had is None:
            cause = f"its unit is {unit!r}, but the model has learned it in {self._earlier[name]!r}"
            raise column.place(row).error(f"{cause}; convert it")
        cell = quoted(column.cells[row])
        if not had:
            advice = if_missing(column.cells[row])
            cause = f"is not a number like the others, which have no unit; {advice}"
            raise column.error(row, f"{cell} {cause}")
        cause = f"{cell} is not in {had!r} as the others are; units are not converted"
        raise column.error(row, f"{cause}, so write the column in one unit, or see --categorical")

    def take_counts(self, other: Self) -> None:
        """Move here what another has counted, as a device does of its part of a table."""
        self.units = other.units | self.units
        self.words, other.words = self.words + other.words, Counter()
        self.limits, other.limits = self.limits + other.limits, Counter()
        self.ceilings, other.ceilings = self.ceilings + other.ceilings, Counter()


class Measures(Numbers):
    """A word is missing, <50 is 25, >50 is 50, and a column's unit is dropped. All are noted."""

    def __init__(self, decimal: str | None, na: Sequence[str], column_notes: ColumnNotes) -> None:
        super().__init__(decimal, na)
        self.column_notes, self._na = column_notes, na

    def strict(self) -> Numbers:
        """For columns that hold nothing but numbers."""
        return Numbers(self._decimal, self._na)

    def uncounted(self) -> "Measures":
        """For a column that is read a second time."""
        return Measures(self._decimal, self._na, copy.copy(self.column_notes))

    def _plain(self, column: Column) -> NDArray[np.float64]:
        values = super()._plain(column)
        if self.column_notes.units.get(column.name) != "" and not np.isnan(values).all():
            raise ValueError  # to be read cell by cell, which looks at the unit
        return values

    def _cell_by_cell(self, column: Column, advice: str) -> NDArray[np.float64]:
        column_notes, counts = self.column_notes, Counter(column.cells)
        values, words = dict.fromkeys(counts, math.nan), Counter[tuple[str, str]]()
        rows = {cell: row for row, cell in reversed(list(enumerate(column.cells)))}
        for cell, count in counts.items():
            if self.is_na(cell) or is_blank(cell):
                continue
            found = amount(cell)
            if found is None and is_word(cell):
                word = column.name, cell.strip()
                apart = (
                    word in column_notes.words or len(column_notes.words) + len(words) < _MOST_WORDS
                )
                words[word if apart else (column.name, OTHER_WORDS)] += count
            elif found is None or (found.below and found.number.startswith("-")):
                values[cell] = self._value(column, cell, cell, advice)
            elif not self.is_na(found.number):
                values[cell] = self._value(column, cell, found.number, advice) / (1 + found.below)
                if found.unit or not (found.below or found.above):
                    column_notes.check_unit(column, found.unit, rows[cell])
                if found.below:
                    column_notes.limits = column_notes.limits + Counter({column.name: count})
                if found.above:
                    column_notes.ceilings = column_notes.ceilings + Counter({column.name: count})
        if words:
            column_notes.words = column_notes.words + words
        return np.fromiter(map(values.get, column.cells), float, len(column.cells))


def holds_numbers(cells: Mapping[str, int], numbers: Numbers) -> bool | None:
    """From how often each cell comes: whether the words are only statuses among measurements.

    None if there are no numbers. A plant may be `Shutdown` for most of a file, but then its numbers
    still vary more than its words.
    """
    given = [cell for cell in cells if not (is_blank(cell) or numbers.is_na(cell))]
    if _one_unit(given):
        return True
    values = {cell for cell in given if is_value(cell) or is_truth(cell) or _is_plain(cell)}
    if not any(not is_truth(cell) for cell in values):
        return None
    words = [cell for cell in given if cell not in values]
    many = sum(cells[cell] for cell in values) >= sum(cells[cell] for cell in words)
    return many or len(values) > max(len(words), 2)


def _is_plain(cell: str) -> bool:
    return (found := amount(cell)) is not None and not found.unit


def _one_unit(cells: Sequence[str]) -> bool:
    """As in 12kW, 15kW and 14kW. A few such as 1A or 1 (fault) are rather the names of things."""
    units = Counter(x.unit for x in map(amount, cells) if x and x.unit)
    if not units:
        return False
    ((unit, count),) = units.most_common(1)
    others = sum(not is_word(cell) for cell in cells) - count
    return count > (2 if len(unit) > 1 and unit[0] not in "([" else 9) and count > 2 * others
