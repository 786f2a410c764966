"""Which rows fail --valid-when, and why."""

import operator
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.chunk import Column
from leastaction.tables.derived import Sheet
from leastaction.tables.formula import Name, Operation, Tree, condition, is_of_numbers, names
from leastaction.tables.values.cells import is_blank, is_missing, is_value
from leastaction.tables.values.classes import identity
from leastaction.tables.values.measures import Measures

UNKNOWN = "so the condition cannot be known"  # how the reason for such a row ends

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIGNS |= {"=": operator.eq, "!=": operator.ne}
_ADVICE = "; or in --valid-when, compare the column with text in quotes"
# Between false and true, so that `and` is the least of its parts and `or` the greatest.
_OPEN = 0.5

_Gaps = dict[str, NDArray[np.bool_]]  # by column, the rows in which it is missing


def stops(text: str, sheet: Sheet) -> NDArray[np.object_]:
    """Why each row is stopped, and empty text where it is not.

    A comparison with a missing value is neither true nor false, as in SQL. A row is stopped unless
    the whole condition is true.
    """
    gaps: _Gaps = {}
    truth = _truth(condition(text), sheet, gaps)
    reasons = np.full(len(truth), "", object)
    reasons[truth == 0] = f"{' '.join(text.split())} does not hold"
    for row in np.flatnonzero(truth == _OPEN).tolist():
        lacking = [name for name, missing in gaps.items() if missing[row]]
        verb = "is" if len(lacking) == 1 else "are"
        reasons[row] = f"{', '.join(lacking)} {verb} missing, {UNKNOWN}"
    return reasons


def _truth(part: Tree, sheet: Sheet, gaps: _Gaps) -> NDArray[np.float64]:
    assert isinstance(part, Operation)
    if part.word in _SIGNS:
        return _compared(part, sheet, gaps)
    each = [_truth(inner, sheet, gaps) for inner in part.parts]
    if part.word == "not":
        return 1 - each[0]
    return reduce(np.minimum if part.word == "and" else np.maximum, each)


def _compared(part: Operation, sheet: Sheet, gaps: _Gaps) -> NDArray[np.float64]:
    sides, numbers = part.parts, sheet.uncounted
    if "" in sides:  # this asks whether the value is missing, which is always known
        side = sides[sides[0] == ""]
        if column := sheet.column(side):
            blank: Any = [is_blank(x) or numbers.is_na(x) for x in column.cells]
        else:
            blank = np.isnan(sheet.value(side))
        return np.where(np.equal(blank, part.word == "="), 1.0, 0.0)
    unknown = np.zeros(len(sheet.chunk.lines), bool)
    derived = any(isinstance(x, Name) and not sheet.column(x) for x in sides)

    def values(side: Tree) -> Any:
        if isinstance(side, str | float):
            return np.array(_likeness(side), object) if isinstance(side, str) else side
        if not (column := sheet.column(side)):
            missing = np.isnan(found := sheet.value(side))
        elif derived or is_of_numbers(part):
            missing = np.isnan(found := numbers.read(column, _ADVICE))
            if column.name not in numbers.column_notes.units:  # a word is a status among numbers
                numbers.strict().read(column, _ADVICE)
        else:
            found = _words(column, numbers, wordy=any(map(_is_word, sides)))
            missing = np.equal(found, np.array(None))
        name = column.name if column else _described(side)
        gaps[name] = gaps.get(name, False) | missing
        unknown[missing] = True
        return found

    holds = _SIGNS[part.word](*map(values, sides))
    return np.where(unknown, _OPEN, holds)


def _described(side: Tree) -> str:
    return side.text if isinstance(side, Name) else f"a value from {' and '.join(names(side))}"


def _is_word(side: Tree) -> bool:
    return isinstance(side, str) and not is_value(side)


def _words(column: Column, numbers: Measures, wordy: bool) -> NDArray[Any]:
    """None where a cell is missing. Unless the column is `wordy`, a dash or `None` is that too."""
    absent = is_missing if wordy else is_blank
    read = {x: None if absent(x) or numbers.is_na(x) else _likeness(x) for x in set(column.cells)}
    return np.fromiter(map(read.get, column.cells), object, len(column.cells))


def _likeness(text: str) -> Decimal | str:
    return identity(text.strip().casefold())
