"""Which rows fail --valid-when, and why."""

import operator
from collections.abc import Mapping
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.condition import Comparison, Condition, Name, Operand, parse, respelled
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


class Stops:
    """`columns` has the table's name for each of the condition's.

    A comparison with a missing value is neither true nor false, as in SQL. A row is stopped unless
    the whole condition is true.
    """

    def __init__(self, text: str, columns: Mapping[str, str]) -> None:
        self._condition = respelled(parse(text), columns.__getitem__)
        self._failed = f"{' '.join(text.split())} does not hold"

    def read(self, chunk: Chunk, numbers: Measures) -> NDArray[np.object_]:
        """Why each row is stopped, and empty text where it is not."""
        gaps: _Gaps = {}
        truth = _truth(self._condition, chunk, numbers, gaps)
        reasons = np.full(len(truth), "", object)
        reasons[truth == 0] = self._failed
        for row in np.flatnonzero(truth == _OPEN).tolist():
            lacking = [name for name, missing in gaps.items() if missing[row]]
            verb = "is" if len(lacking) == 1 else "are"
            reasons[row] = f"{', '.join(lacking)} {verb} missing, {UNKNOWN}"
        return reasons


def _truth(part: Condition, chunk: Chunk, numbers: Measures, gaps: _Gaps) -> NDArray[np.float64]:
    if isinstance(part, Comparison):
        return _compared(part, chunk, numbers, gaps)
    each = [_truth(inner, chunk, numbers, gaps) for inner in part.parts]
    if part.word == "not":
        return 1 - each[0]
    return reduce(np.minimum if part.word == "and" else np.maximum, each)


def _compared(
    part: Comparison, chunk: Chunk, numbers: Measures, gaps: _Gaps
) -> NDArray[np.float64]:
    sides = part.left, part.right
    if "" in sides:  # this asks whether the value is missing, which is always known
        missing = [is_blank(x) or numbers.is_na(x) for x in chunk.cells[part.names[0]]]
        return np.equal(missing, part.sign == "=").astype(float)
    unknown = np.zeros(len(chunk.lines), bool)

    def values(side: Operand) -> Any:
        if not isinstance(side, Name):
            return np.array(_likeness(side), object) if isinstance(side, str) else side
        column = chunk.column(side.text)
        if part.of_numbers:
            missing = np.isnan(found := numbers.read(column, _ADVICE))
            if (
                column.name not in numbers.column_notes.units
            ):  # words are statuses only among numbers
                numbers.strict().read(column, _ADVICE)
        else:
            found = _words(column, numbers, wordy=any(map(_is_word, sides)))
            missing = np.equal(found, np.array(None))
        gaps[side.text] = gaps.get(side.text, False) | missing
        unknown[missing] = True
        return found

    holds = _SIGNS[part.sign](*map(values, sides))
    return np.where(unknown, _OPEN, holds)


def _is_word(side: Operand) -> bool:
    return isinstance(side, str) and not is_value(side)


def _words(column: Column, numbers: Measures, wordy: bool) -> NDArray[Any]:
    """None where a cell is missing. Unless the column is `wordy`, a dash or `None` is that too."""
    absent = is_missing if wordy else is_blank
    read = {x: None if absent(x) or numbers.is_na(x) else _likeness(x) for x in set(column.cells)}
    return np.fromiter(map(read.get, column.cells), object, len(column.cells))


def _likeness(text: str) -> Decimal | str:
    return identity(text.strip().casefold())
