"""The columns of a data frame."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from leastaction.errors import InputError
from leastaction.models.arguments.arrow import is_index, is_zoned, listed
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.place import Row
from leastaction.tables.typed import Typed, column_of, frame_cell

_EXACT = 2**53  # up to which a float holds every whole number


class Frame:
    """A pandas, Polars or Arrow table, or a mapping of columns. Messages call it `name`."""

    def __init__(self, table: Any, name: str) -> None:
        self.name, self._columns = name, _columns(table, name)
        for title, column in self._columns:
            flat = hasattr(column, "__len__") and getattr(column, "ndim", 1) == 1
            if isinstance(column, str | Mapping) or not flat:
                raise InputError(f"{name}: column {title!r} must hold one value a row")
        if len(lengths := {len(column) for _, column in self._columns}) > 1:
            raise InputError(f"{name}: its columns differ in length")
        self.length = max(lengths, default=0)

    @property
    def header(self) -> Row:
        return 1, [title for title, _ in self._columns]

    def blocks(self, plan: BlockPlan) -> Iterator[Block]:
        """Rows are numbered as the lines of the same table in CSV."""
        for start in range(0, self.length, plan.size):
            parts = (getattr(x, "iloc", x)[start : start + plan.size] for _, x in self._columns)
            yield Block.of(start + 2, list(map(frame_column, parts)))


def _columns(table: Any, name: str) -> list[tuple[str, Any]]:
    if isinstance(table, Mapping):
        return [(str(title), column) for title, column in table.items()]
    if hasattr(table, "column_names"):  # Arrow
        table = flattened(table)
        pairs = zip(table.column_names, table.columns, strict=True)
        return [(x, y) for x, y in pairs if not is_index(x) or is_zoned(y) is not None]  # or times
    if not (hasattr(table, "__len__") and hasattr(table, "columns")):  # a lazy one has no length
        kind = type(table).__name__
        raise InputError(f"{name} must be a path, a data frame or a dict of columns, not a {kind}")
    if not hasattr(table, "iloc"):
        return [pair for title in table.columns for pair in _fields(str(title), table[title])]
    columns = [(str(title), column) for title, column in table.items()]
    return [*_index(table), *columns]


def flattened(table: Any) -> Any:
    """An Arrow table with each field of a struct as a column, named as JSON's nested keys are."""
    while hasattr(table, "flatten") and (flat := table.flatten()).schema != table.schema:
        table = flat
    return table


def _fields(title: str, column: Any) -> Iterator[tuple[str, Any]]:
    """The same for one column of Polars."""
    if not hasattr(getattr(column, "dtype", None), "to_schema"):
        yield title, column
        return
    for name in column.struct.fields:
        yield from _fields(f"{title}.{name}", column.struct.field(name))


def _index(table: Any) -> Iterator[tuple[str, Any]]:
    """The levels of a pandas index that have a name or hold times, and are no column as well."""
    for level in map(table.index.get_level_values, range(table.index.nlevels)):
        title = "time" if level.name is None and level.dtype.kind == "M" else level.name
        if title is not None and title not in table.columns:
            yield str(title), level


def frame_column(column: Any) -> Sequence[str]:
    """A column of NumPy, pandas, Polars or Arrow, or a list, typed if it holds numbers or dates."""
    if isinstance(column, Sequence | np.ma.MaskedArray) or is_zoned(column):
        return column_of(listed(column), frame_cell)
    values = np.asarray(column)
    kind = values.dtype.kind if values.ndim == 1 else "O"
    # Whole numbers become floats where one is missing, and the largest would then lose digits.
    if kind == "i" or (kind in "uf" and not (np.abs(values) >= np.float64(_EXACT)).any()):
        return Typed(values, values, frame_cell)
    if kind == "M":
        return Typed(values, np.fromiter(_listed(column), object), frame_cell)
    return column_of(_listed(column), frame_cell)


def _listed(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        return list(column)  # as `tolist` would make nanoseconds into plain numbers
    dates = getattr(column, "array", None)
    if dates is not None and hasattr(dates, "to_pydatetime") and not dates.nanosecond.any():
        return dates.to_pydatetime()  # which are far quicker to spell than pandas' own
    return listed(column)
