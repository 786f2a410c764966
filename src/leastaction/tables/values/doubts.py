"""What was read as it stands, but may have been meant otherwise."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.codes import may_be_code
from leastaction.tables.values.cells import rough_number

_WITH_UNIT = re.compile(r"[-+]?\d+([^\d\s]\S*)")  # with a space or a fraction it is a number
_DATE = re.compile(r"\s*(19|20)\d\d +[0-3]?\d?\d\s*")  # a year, and its month or its day
_FEWEST = 10  # other values, to show what is usual


def missing_codes(values: NDArray[Any], names: Sequence[str]) -> dict[float, str]:
    """The codes that stand far from all of a column's other values, and the first such column."""
    found: dict[float, str] = {}
    if len(values) <= _FEWEST:
        return found
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    far = (np.abs(ends) >= 99) & (ends[1] - ends[0] > np.abs(ends) / 2)
    for i in np.flatnonzero(far.any(axis=0)).tolist():
        if not any(map(may_be_code, ends[:, i].tolist())):
            continue
        column = values[~np.isnan(values[:, i]), i]
        distinct = np.unique(column).tolist()
        codes = list(filter(may_be_code, {*distinct[:3], *distinct[-3:]}))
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


def spreadsheet_days(cells: Sequence[str]) -> bool:
    """Whether these times would fall in 2000 to 2050, as a spreadsheet counts days."""
    return bool(cells) and all(36526 <= rough_number(cell) < 54789 for cell in cells)


def falling(cells: Mapping[str, Sequence[str]]) -> list[str]:
    """The columns that fall on every row, as a time does in a file that is newest first.

    A column of years is taken with those after it, which may hold the rest of the date.
    """
    names, found = list(cells), []
    for i, name in enumerate(names):
        dated = all(_DATE.fullmatch(" ".join(row)) for row in _rows(cells, names[i : i + 2]))
        parts = names[i : i + 6] if dated else [name]
        rows = ([rough_number(x) for x in row] for row in _rows(cells, parts))
        if len(cells[name]) >= _FEWEST and all(a > b for a, b in pairwise(rows)):
            found.append(name)
    return found


def _rows(cells: Mapping[str, Sequence[str]], names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(cells[name] for name in names), strict=True)


def shuffles(t: NDArray[Any], order: NDArray[Any]) -> bool:
    """Whether this order mixes stretches of rows that each were in order of time."""
    stretch = np.append(0, np.cumsum(t[1:] < t[:-1]))
    return bool(np.count_nonzero(np.diff(stretch[order])) > 5 * (stretch[-1] + 1))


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
