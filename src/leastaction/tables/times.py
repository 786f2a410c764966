"""Text cells to times: numbers, or ISO 8601 dates and times."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.cells import MISSING, is_finite_number, number, numbers
from leastaction.tables.place import quoted
from leastaction.tables.source import Column

_MICROSECOND = timedelta(microseconds=1)


def date(cell: str) -> datetime | None:
    """The cell as an ISO 8601 date and time, if it is one. Digits alone are a number instead."""
    try:
        return datetime.fromisoformat(cell.strip()) if number(cell) is None else None
    except ValueError:
        return None


class Times:
    """Reads a time column chunk after chunk. Its first cell settles what the others must be."""

    def __init__(self, first: str) -> None:
        moment = date(first)
        self.dated = moment is not None
        self._zone = UTC if moment is not None and moment.tzinfo is not None else None
        self._numeric = is_finite_number(first)
        self._last: tuple[Any, str] | None = None  # the latest time, and its cell

    def read(self, column: Column) -> NDArray[Any]:
        """The times as datetime64, or as int64 if all are whole, or else as float64."""
        times = self._dates(column) if self.dated else self._numbers(column)
        self._check_order(times, column)
        return times

    def _dates(self, column: Column) -> NDArray[Any]:
        epoch, parse = datetime(1970, 1, 1, tzinfo=self._zone), datetime.fromisoformat
        try:
            ticks = [(parse(cell.strip()) - epoch) // _MICROSECOND for cell in column.cells]
        except (ValueError, TypeError):
            self._check_cells(column)
            raise
        return np.array(ticks, np.int64).view("datetime64[us]")

    def _numbers(self, column: Column) -> NDArray[Any]:
        try:
            values = numbers(column)
        except ValueError:
            self._check_cells(column)
            raise
        if np.isnan(values).any():
            self._check_cells(column)
        try:  # nanoseconds since 1970 have more digits than a float holds
            return np.fromiter(map(int, column.cells), np.int64, len(values))
        except (ValueError, OverflowError):
            return values

    def _check_cells(self, column: Column) -> None:
        for row, cell in enumerate(column.cells):
            if fault := self._fault(cell):
                raise column.error(row, fault)

    def _fault(self, cell: str) -> str | None:
        if cell.strip() in MISSING:
            return "the time is missing"
        if not self.dated:
            if is_finite_number(cell):
                return None
            if self._numeric:
                return f"{quoted(cell)} is not a finite number, as the first time is"
            return f"{quoted(cell)} is neither a number nor an ISO time like 2024-03-31T18:00:00"
        moment = date(cell)
        if moment is None:
            return f"{quoted(cell)} is not an ISO time like 2024-03-31T18:00:00"
        if (moment.tzinfo is None) != (self._zone is None):
            return f"{quoted(cell)} mixes times with and without a UTC offset"
        return None

    def _check_order(self, times: NDArray[Any], column: Column) -> None:
        last_time, last_cell = self._last or (times[0], "")
        backwards = np.append(times[0] < last_time, times[1:] < times[:-1])
        if backwards.any():
            row = int(backwards.argmax())
            before = column.cells[row - 1] if row else last_cell
            raise column.error(
                row,
                f"time goes backwards, from {quoted(before)} to {quoted(column.cells[row])}; "
                "sort the rows oldest first",
            )
        self._last = times[-1], column.cells[-1]
