"""Text cells to times: plain numbers, or moments in microseconds."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import InputError
from leastaction.tables.chunk import Column
from leastaction.tables.place import quoted
from leastaction.tables.reading import duration
from leastaction.tables.values import dates
from leastaction.tables.values.cells import Numbers, is_blank, is_finite_number, number

_EPOCHS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_UNITS = _EPOCHS | {"excel": 86400.0}  # in seconds
FORMATS = {
    "number": "plain numbers",
    "clock": "hours, minutes and seconds",
    **{order: f"dates, {words}" for order, words in dates.ORDERS.items()},
    **{unit: f"{unit} since 1970" for unit in _EPOCHS},
    "excel": "a spreadsheet's days",
}

_MICROSECOND = timedelta(microseconds=1)
_NAIVE, _AWARE = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)


def find_format(columns: Callable[[], Iterator[Column]], fallback: str | None = None) -> str:
    """The kind of the first time. Numbers that would fall in 1985 to 2100 count from 1970."""
    for cell in (cell.strip() for column in columns() for cell in column.cells[:100]):
        if dates.readings(cell) and (not cell.isdigit() or cell.startswith(("19", "20"))):
            return dates.find_order(columns(), fallback)
        if is_finite_number(cell):
            value = number(cell) or number(cell, ",") or 0
            plain = "excel" if fallback == "excel" else "number"
            return next((x for x, unit in _EPOCHS.items() if 4.8e8 < value * unit < 4.1e9), plain)
        if dates.CLOCK.fullmatch(cell):
            return "clock"
    return fallback or "ymd"


class Times:
    """Reads a time column chunk after chunk. A shallow copy is a snapshot."""

    def __init__(self, form: str, timezone: str | None) -> None:
        if form not in FORMATS and "%" not in form:
            raise InputError(
                f"--time-format takes {', '.join(FORMATS)}, or a pattern such as "
                f"'%d/%m/%Y %H:%M', not {form!r}"
            )
        self.form, self.dated = form, form not in ("number", "clock")
        self.unit = _UNITS.get(form, 1)  # of the column, on the model's clock
        self._zone = None if timezone is None else _zone(timezone)
        self.zoned = True if timezone or form in _EPOCHS else None  # else as the first time is
        self._latest = self._earlier = -(2**62)  # the last two local times, in UTC
        self._ordered = True

    @property
    def state(self) -> tuple[Any, ...]:
        """What the times so far mean for the next."""
        return self.zoned, self._earlier, self._latest

    @state.setter
    def state(self, state: tuple[Any, ...]) -> None:
        self.zoned, self._earlier, self._latest = state

    def read(self, column: Column, decimal: str | None) -> NDArray[Any]:
        """The times as datetime64, or as int64 if all are whole, or else as float64."""
        if self.form == "clock":
            return np.array(self._each(column, _clock), float)
        if self.form == "number":
            return _numbers(column, decimal)
        if self.form in _EPOCHS:
            return _since_1970(column, _numbers(column, decimal), _UNITS[self.form])
        moments = self._moments(column, decimal)
        if self._zone is not None:
            ticks = [self._placed(moment, column, row) for row, moment in enumerate(moments)]
            return np.array(ticks, np.int64).view("datetime64[us]")
        if self.zoned is None:
            self.zoned = moments[0].tzinfo is not None
        epoch = _AWARE if self.zoned else _NAIVE
        try:
            ticks = [(moment - epoch) // _MICROSECOND for moment in moments]
        except TypeError:
            row = [moment.tzinfo is None for moment in moments].index(self.zoned)
            cause = "mixes times with and without a UTC offset; give --timezone"
            raise column.error(row, f"{quoted(column.cells[row])} {cause}") from None
        return np.array(ticks, np.int64).view("datetime64[us]")

    def afresh(self) -> "Times":
        """A reader of the same form for times in no order, whose repeated hour is the later."""
        other = copy.copy(self)
        other._ordered = False
        return other

    def local(self, times: NDArray[Any], column: Column) -> NDArray[Any]:
        """What the clock on the wall said: in --timezone, or else as the cells have it."""
        if self._zone is not None:
            utc = times.astype("datetime64[us]").tolist()
            moments = [moment.replace(tzinfo=UTC).astimezone(self._zone) for moment in utc]
        elif self.zoned and self.form not in _UNITS:
            moments = self._moments(column, None)
        else:
            return times
        return np.array([moment.replace(tzinfo=None) for moment in moments], "datetime64[us]")

    def length(self, text: str, option: str) -> float:
        """A length of time on the model's clock. A bare number is in the column's own unit."""
        size, has_unit = duration(text)
        if has_unit and self.form == "number":
            raise InputError(
                f"{option} {text} has a unit, but the times are plain numbers or rows; "
                "give a bare number, or name the times' unit with --time-format"
            )
        return size if has_unit else size * self.unit

    def delay(self, text: str) -> Any:
        """A --delay, to be added to these times."""
        size = self.length(text, "--delay")
        if not self.dated:
            return int(size) if size.is_integer() and size < 2**53 else size
        return np.timedelta64(round(min(size, 3e9) * 1e6), "us")

    def _moments(self, column: Column, decimal: str | None) -> list[datetime]:
        if self.form == "excel":  # a day's fraction is good to a millisecond
            days = _numbers(column, decimal) - 25569
            times = _since_1970(column, np.round(days * 86400e3), 1e-3)
            return list(times.tolist())
        if self.form not in dates.ORDERS:
            return self._each(column, lambda cell: datetime.strptime(cell.strip(), self.form))
        with suppress(ValueError):
            if all(cell[4:5] == "-" for cell in column.cells):
                return list(map(datetime.fromisoformat, column.cells))
        return self._each(column, lambda cell: dates.parse(cell, self.form))

    def _each(self, column: Column, parse: Callable[[str], Any]) -> list[Any]:
        found = []
        try:
            for cell in column.cells:
                found.append(parse(cell))
        except (ValueError, OverflowError, re.error):  # the last is a pattern's own fault
            form = FORMATS.get(self.form, self.form)
            cause = f"{quoted(cell)} is not a time of the form in use ({form}); see --time-format"
            raise column.error(len(found), _or_missing(cell, cause)) from None
        return found

    def _placed(self, moment: datetime, column: Column, row: int) -> int:
        """A time in --timezone. Of an hour that comes twice, the first unless that is past."""
        if moment.tzinfo is not None:
            return (moment - _AWARE) // _MICROSECOND
        first, second = (
            (moment.replace(tzinfo=self._zone, fold=fold) - _AWARE) // _MICROSECOND
            for fold in (0, 1)
        )
        if second < first:
            cause = f"does not exist in {self._zone}, as the clocks went forward; see --timezone"
            raise column.error(row, f"{quoted(column.cells[row])} {cause}")
        hourly = self._latest - self._earlier >= second - first
        past = first < self._latest or (first == self._latest and hourly)
        tick = second if past or not self._ordered else first
        if tick != self._latest:
            self._earlier, self._latest = self._latest, tick
        return tick


def check_order(times: NDArray[Any], column: Column, last: Sequence[Any], advice: str) -> None:
    """`last` is the time before these and its cell, if there was one."""
    last_time, last_cell = last or (times[0], "")
    backwards = np.append(times[0] < last_time, times[1:] < times[:-1])
    if backwards.any():
        row = int(backwards.argmax())
        before, now = quoted(column.cells[row - 1] if row else last_cell), quoted(column.cells[row])
        raise column.error(row, f"time goes backwards, from {before} to {now}; {advice}")


def _zone(name: str) -> tzinfo:
    with suppress(ValueError):
        return datetime.strptime(name, "%z").tzinfo or UTC
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        example = "a name such as Europe/Rome, or an offset such as +01:00"
        raise InputError(f"--timezone takes {example}, not {name!r}") from None


def _or_missing(cell: str, cause: str) -> str:
    return "the time is missing" if is_blank(cell) else cause


def _clock(cell: str) -> float:
    if (match := dates.CLOCK.fullmatch(cell.strip())) is None:
        raise ValueError(cell)
    return dates.time_of_day(*match.groups())


def _numbers(column: Column, decimal: str | None) -> NDArray[Any]:
    with suppress(InputError):
        values = Numbers(decimal, ()).read(column)
        if not np.isnan(values).any():
            try:  # nanoseconds since 1970 have more digits than a float holds
                return np.fromiter(map(int, column.cells), np.int64, len(values))
            except (ValueError, OverflowError):
                return values
    sizes = (number(cell, decimal or ".") for cell in column.cells)
    row = next((i for i, x in enumerate(sizes) if x is None or not abs(x) <= 1e150), 0)
    cause = f"{quoted(column.cells[row])} is not a finite number, as the times are"
    raise column.error(row, _or_missing(column.cells[row], cause))


def _since_1970(column: Column, values: NDArray[Any], unit: float) -> NDArray[Any]:
    if (far := np.abs(values * unit) > 9e9).any():
        row = int(far.argmax())
        cause = "is centuries from 1970 in the unit in use; see --time-format"
        raise column.error(row, f"{quoted(column.cells[row])} {cause}")
    ticks = values if unit == 1e-9 else values * round(unit * 1e6)
    whole = np.round(ticks).astype(np.int64)
    return whole.view("datetime64[ns]" if unit == 1e-9 else "datetime64[us]")
