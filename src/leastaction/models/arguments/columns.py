"""Users' rows, be they sequences, arrays, mappings or data frames, as matrices of floats."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from leastaction import checks
from leastaction.engine.loop import LARGEST
from leastaction.errors import InputError
from leastaction.models.arguments import arrow
from leastaction.native.state import Floats

Names = tuple[Hashable, ...]


class Columns(NamedTuple):
    """Values with a row for each row, and the columns' names where they have any."""

    values: Floats
    names: Names | None = None
    flat: bool = False  # it was given as one number a row

    @classmethod
    def of_row(cls, what: str, row: Any) -> "Columns":
        """One row: a number, a sequence, a mapping or a pandas series."""
        row = arrow.plain(row)
        if hasattr(row, "columns"):
            if len(row) != 1:
                raise InputError(f"{what} must be one row, not of shape {np.shape(row)}")
            return cls.of_rows(what, row)
        if hasattr(row, "keys"):
            return cls.of_rows(what, [dict(row)])
        if checks.array(what, row).ndim > 1:
            raise InputError(f"{what} must be one row, not of shape {np.shape(row)}")
        return cls.of_rows(what, [row])

    @classmethod
    def of_rows(cls, what: str, rows: Any, names: Sequence[Hashable] | None = None) -> "Columns":
        """Many rows: an array, a data frame, a mapping of columns, or any sequence of rows."""
        if isinstance(rows, Mapping):
            if len({np.shape(column) for column in rows.values()}) != 1:
                raise InputError(f"the columns of {what} differ in length")
            rows, names = np.array(list(rows.values()), dtype=object).T, list(rows)
        elif isinstance(rows, Iterator):
            rows = list(rows)
        if arrow.is_table(rows):
            rows, names = arrow.cells(rows), [name for name, _ in arrow.named_columns(rows)]
        elif hasattr(type(rows), "collect"):
            raise InputError(f"{what} is a lazy frame; call its collect() first")
        elif hasattr(rows, "columns"):
            names = list(rows.columns)
        elif isinstance(rows, list | tuple):
            rows, names = _rectangular(rows, names)
        values = _floats(what, rows, names)
        if values.ndim not in (1, 2):
            raise InputError(f"{what} must have a row for each row, not shape {values.shape}")
        if names is not None and len(set(names)) < len(names):
            twice = next(name for name in names if list(names).count(name) > 1)
            raise InputError(f"{what} has two columns named {twice!r}")
        flat = values.ndim == 1
        columns = cls(
            values[:, None] if flat else values, None if names is None else tuple(names), flat
        )
        ends = (extreme.reduce(values, axis=None, initial=0.0) for extreme in (np.fmin, np.fmax))
        if max(map(abs, ends)) > LARGEST:
            wrong = np.abs(columns.values) > LARGEST
            columns.refuse(what, wrong, "must be finite and below 1e150")
        return columns

    def refuse(self, what: str, wrong: Any, rule: str) -> None:
        """Raise an error about the first value that is marked wrong, if any is."""
        if wrong.any():
            row, column = (int(i) for i in np.argwhere(wrong)[0])
            place = "" if self.flat else f"[{self.names[column] if self.names else column!r}]"
            raise InputError(f"{what}{place} is {self.values[row, column]}, but {rule}", row)

    def first_unknown(self, known: Names) -> Hashable | None:
        """The first of the columns' names that is not among these, if any."""
        names = set(known)
        return next((name for name in self.names or () if name not in names), None)

    def arranged(self, names: Names) -> Floats:
        """The values under these names, with NaN under those that it lacks."""
        if self.names is None or self.names == names:
            return self.values
        places = {name: i for i, name in enumerate(self.names)}
        padded = np.column_stack([self.values, np.full(len(self.values), np.nan)])
        return padded[:, [places.get(name, -1) for name in names]]


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _rectangular(rows: Sequence[Any], names: Any) -> tuple[Any, Any]:
    """Turn mappings into lists, and a None that stands for a whole row into a row of them."""
    first: Any = next((row for row in rows if row is not None), None)
    if isinstance(first, Mapping) and all(row is None or isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row or ()))
        return [[(row or {}).get(name) for name in names] for row in rows], names
    if np.ndim(first) == 1:
        return [[None] * np.size(first) if row is None else row for row in rows], names
    return rows, names


def _floats(what: str, rows: Any, names: Any) -> Floats:
    try:
        return checks.floats(what, rows)
    except InputError:
        cells = np.array(rows, dtype=object)
        if cells.ndim not in (1, 2) or getattr(getattr(rows, "dtype", None), "kind", "O") in "cmM":
            raise
    for place, cell in np.ndenumerate(cells):
        if np.ndim(cell):
            raise InputError(f"the rows of {what} differ in length")
        try:
            value = arrow.plain(cell)
            cells[place] = np.nan if is_missing(value) else float(value)
        except (TypeError, ValueError, OverflowError):
            column = f"[{names[place[1]] if names else place[1]!r}]" if len(place) > 1 else ""
            raise InputError(f"{what}{column} is {cell!r}, which is no number", place[0]) from None
    return cells.astype(float)
