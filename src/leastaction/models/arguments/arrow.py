"""Arrow's and Polars' tables, columns and values, known without importing either library."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_index(name: str) -> bool:
    """Whether Arrow has made this column from an index of pandas or Dask that had no name."""
    return name.startswith("__index_level_") or name == "__null_dask_index__"


def is_table(data: Any) -> bool:
    """Whether it is a table or a record batch of Arrow, or a data frame of Polars."""
    return hasattr(type(data), "column_names") or hasattr(type(data), "get_columns")


def named_columns(table: Any) -> list[tuple[str, Any]]:
    """Each column of such a table, with its name. An index that had no name is no column."""
    if hasattr(table, "column_names"):
        pairs = zip(table.column_names, table.columns, strict=True)
        return [(name, column) for name, column in pairs if not is_index(name)]
    return list(zip(table.columns, table.get_columns(), strict=True))


def cells(table: Any) -> NDArray[Any]:
    """A table as a matrix. The libraries' own conversion would take a date for a number."""
    columns = [_numbers_or_objects(column) for _, column in named_columns(table)]
    return np.column_stack([np.zeros((len(table), 0)), *columns])


def listed(column: Any) -> Any:
    """A column of NumPy, pandas, Arrow or Polars as Python's own values."""
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(column, method):
            return getattr(column, method)()
    return column


def is_value(value: Any) -> bool:
    """Whether it is one of Arrow's own scalars, which is what a column gives for a row."""
    return hasattr(type(value), "as_py")


def plain(value: Any) -> Any:
    """One value, as Python's own if it is Arrow's."""
    return value.as_py() if is_value(value) else value


def is_zoned(column: Any) -> bool | None:
    """Whether a column of Arrow's or Polars' datetimes has a zone. None for any other."""
    for kind, zone in ("type", "tz"), ("dtype", "time_zone"):
        if hasattr(getattr(column, kind, None), zone):
            return getattr(getattr(column, kind), zone) is not None
    return None


def _numbers_or_objects(column: Any) -> NDArray[Any]:
    values = np.asarray(column)
    if values.dtype.kind in "fiub" and values.ndim == 1:
        return values
    return np.fromiter(listed(column), object, len(column))
