"""Text cells to numbers, a whole column at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.place import quoted
from leastaction.tables.source import Column

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})

_AS_NAN = dict.fromkeys(MISSING, "nan")


def number(cell: str) -> float | None:
    """The cell's value: NaN if it is missing, None if it is no number."""
    if cell.strip() in MISSING:
        return math.nan
    if "_" in cell:  # Python would read 2024_01 as 202401
        return None
    try:
        return float(cell)
    except ValueError:
        return None


def is_finite_number(cell: str) -> bool:
    value = number(cell)
    return value is not None and math.isfinite(value)


def numbers(column: Column, advice: str = "") -> NDArray[np.float64]:
    """The column's values, NaN where missing. `advice` ends the message about a text cell."""
    cells = column.cells
    try:
        values = np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), np.float64, len(cells))
    except ValueError:
        return _cell_by_cell(column, advice)
    if "_" in "".join(cells) or np.isinf(values).any():
        return _cell_by_cell(column, advice)
    return values


def _cell_by_cell(column: Column, advice: str) -> NDArray[np.float64]:
    values = np.empty(len(column.cells))
    for row, cell in enumerate(column.cells):
        value = number(cell)
        if value is None:
            raise column.error(row, f"{quoted(cell)} is not a number{advice}")
        if math.isinf(value):
            raise column.error(row, f"{quoted(cell)} is infinite; leave a missing value empty")
        values[row] = value
    return values
