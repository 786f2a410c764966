"""What was read as it stands, but may have been meant otherwise."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.values.cells import number

# Numbers that loggers write for a missing value.
_CODES = (-99, -99.9, -200, -999, -999.9, -9999, -32768, -99999, 999.9, 9999, 32767, 65535, 99999)
_WITH_UNIT = re.compile(r"[-+]?\d+([^\d\s]\S*)")  # with a space or a fraction it is refused
_FEWEST = 10  # other values, to show what is usual


def missing_codes(values: NDArray[Any], names: Sequence[str]) -> dict[float, str]:
    """The codes that stand far from all of a column's other values, and the first such column."""
    found: dict[float, str] = {}
    if len(values) <= _FEWEST:
        return found
    coded = np.isin(values, _CODES)
    for i in np.flatnonzero(coded.any(axis=0)).tolist():
        rest = values[~coded[:, i] & ~np.isnan(values[:, i]), i]
        if rest.size < _FEWEST:
            continue
        for code in np.unique(values[coded[:, i], i]).tolist():
            if max(rest.min() - code, code - rest.max()) > abs(code) / 2:
                found.setdefault(code, names[i])
    return found


def spreadsheet_days(cells: Sequence[str]) -> bool:
    """Whether these times would fall in 2000 to 2050, as a spreadsheet counts days."""
    return all(36526 <= (number(cell) or number(cell, ",") or 0) < 54789 for cell in cells)


def measured(names: Sequence[str]) -> bool:
    """Whether these categories or classes are numbers with one unit, as in 12kW."""
    units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, names)}
    return len(names) > 2 and len(units) == 1 and None not in units


def lookalikes(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The pairs that differ only in letter case, spaces or a final point."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault("".join(name.casefold().split()).removesuffix("."), name)
        if other != name:
            yield other, name
