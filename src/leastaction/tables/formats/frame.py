"""Rows from a data frame, as the text that a CSV file would hold."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from leastaction.errors import InputError
from leastaction.models.arguments.arrow import is_index, is_zoned
from leastaction.tables.chunk import Seconds
from leastaction.tables.place import Row

_BLOCK = 50_000  # cells that are text at one time
_MISSING = {"None", "nan", "NaT", "<NA>", ""}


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

    def rows(self) -> Iterator[Row]:
        """The header and then the rows, numbered as the lines of the same table in CSV."""
        yield self.header
        size = max(1, _BLOCK // max(1, len(self._columns)))
        for start in range(0, self.length, size):
            cells = [_texts(column, slice(start, start + size)) for _, column in self._columns]
            yield from enumerate(map(list, zip(*cells, strict=True)), start + 2)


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


def _texts(column: Any, rows: slice) -> list[str]:
    values = getattr(column, "iloc", column)[rows]
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        values = list(values)  # as `tolist` would make nanoseconds into plain numbers
    elif hasattr(values, "to_pylist"):
        values = values.to_pylist()
    elif hasattr(values, "tolist"):
        values = values.tolist()
    return list(map(_text, values))


def _text(value: object) -> str:
    if isinstance(value, str):
        return value or "NA"
    if isinstance(value, timedelta | np.timedelta64):
        return Seconds(_text(float(value / np.timedelta64(1, "s"))))
    text = str(value)
    if text in _MISSING:
        return "NA"
    # pandas makes whole numbers into floats where one is missing, and they may be classes.
    return text.removesuffix(".0") if isinstance(value, float) else text
