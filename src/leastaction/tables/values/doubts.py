"""What was read as it stands, but may have been meant otherwise."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.values.cells import number

# What loggers write for a missing value: these, nines such as -7999, a repeated digit, or 1e30.
_CODES = (-99, -200, -127, -1000, -10000, -32767, -32768, 32767, 65535, -(2**31), 2**31 - 1)
_CODE = re.compile(r"-?(\d?9{3,}(\.9+)?|99\.9+|(\d)\3{2,}(\.\3+)?|[\d.]+e\+[2-9]\d)")
_WITH_UNIT = re.compile(r"[-+]?\d+([^\d\s]\S*)")  # with a space or a fraction it is a number
_FEWEST = 10  # other values, to show what is usual


def missing_codes(values: NDArray[Any], names: Sequence[str]) -> dict[float, str]:
    """The codes that stand far from all of a column's other values, and the first such column."""
    found: dict[float, str] = {}
    if len(values) <= _FEWEST:
        return found
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    far = (np.abs(ends) >= 99) & (ends[1] - ends[0] > np.abs(ends) / 2)
    for i in np.flatnonzero(far.any(axis=0)).tolist():
        if not any(map(_is_code, ends[:, i].tolist())):
            continue
        column = values[~np.isnan(values[:, i]), i]
        distinct = np.unique(column).tolist()
        codes = list(filter(_is_code, {*distinct[:3], *distinct[-3:]}))
        rest = column[~np.isin(column, codes)]
        for code in codes if rest.size >= _FEWEST else ():
            if max(rest.min() - code, code - rest.max()) > abs(code) / 2:
                found.setdefault(code, names[i])
    return found


def code_text(code: float) -> str:
    """As --na takes it. A code of single precision loses the digits that it never had."""
    short = f"{code:.7g}" if abs(code) < 1e7 or abs(code) > 1e15 else f"{code:.0f}"
    with np.errstate(over="ignore"):
        return short if code in (float(short), float(np.float32(short))) else repr(code)


def _is_code(value: float) -> bool:
    return value in _CODES or _CODE.fullmatch(f"{value:.7g}") is not None


def spreadsheet_days(cells: Sequence[str]) -> bool:
    """Whether these times would fall in 2000 to 2050, as a spreadsheet counts days."""
    return bool(cells) and all(
        36526 <= (number(cell) or number(cell, ",") or 0) < 54789 for cell in cells
    )


def measured(names: Sequence[str]) -> bool:
    """Whether these categories or classes are numbers with one unit, as in 12kW."""
    units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, names)}
    return len(names) > 2 and len(units) == 1 and None not in units


def lookalikes(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The pairs that differ only in letter case, spaces or a final point."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault("".join(name.casefold().split()).removesuffix("."), name)
        if other != name:
            yield other, name
