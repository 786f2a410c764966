"""Cells to times: plain numbers, or moments in microseconds."""

import copy
import itertools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import InputError
from leastaction.tables.chunk import Column
from leastaction.tables.place import quoted
from leastaction.tables.reading import duration
from leastaction.tables.typed import typed_values
from leastaction.tables.values import dates
from leastaction.tables.values.cells import Numbers, is_blank, number
from leastaction.tables.values.zones import in_utc

EPOCHS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_UNITS = EPOCHS | {"excel": 86400.0}  # in seconds
FORMATS = {
    "number": "plain numbers",
    "clock": "hours, minutes and seconds",
    **{order: f"dates, {words}" for order, words in dates.ORDERS.items()},
    **{unit: f"{unit} since 1970" for unit in EPOCHS},
    "excel": "a spreadsheet's days",
    **{digits: f"a time of day as {digits}" for digits in dates.DIGITS},
}
_CLOCKS = "clock", *dates.DIGITS

_NEVER = -(2**62)
_MICROSECOND = timedelta(microseconds=1)
_NAIVE, _AWARE = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)


class Times:
    """Reads a time column chunk after chunk. A shallow copy is a snapshot.

    If `gridded`, dates are those of --every, which are in ISO 8601 whatever the file's form.

    A model's clock is in UTC if its dates have a zone. One that took its zone only `after` some
    local time keeps its clock: that is local time up to then, and runs on evenly from there.
    """

    def __init__(
        self, form: str, timezone: str | None, gridded: bool = False, after: str | None = None
    ) -> None:
        order, _, digits = form.partition(" ")
        self._digits, self._gridded = None, gridded
        if order in dates.ORDERS and digits in dates.DIGITS:
            form, self._digits = order, digits
        if form not in FORMATS and "%" not in form:
            raise InputError(
                f"--time-format takes {', '.join(FORMATS)}, or a pattern such as "
                f"'%d/%m/%Y %H:%M', not {form!r}"
            )
        self.form, self.dated = form, form not in ("number", *_CLOCKS)
        self.unit = _UNITS.get(form, 1)  # of the column, on the model's clock
        self._zone = None if timezone is None else _zone(timezone)
        self.zoned = True if timezone or form in EPOCHS else None  # else as the first time is
        self._after, self._offset = _NEVER, 0  # that time in UTC, and the clock's lead from then
        if after and self._zone:
            local = datetime.fromisoformat(after)
            self._after = _utc(in_utc(local, self._zone))
            self._offset, self.zoned = (local - _NAIVE) // _MICROSECOND - self._after, False
        self._latest = self._earlier = _NEVER  # the last two local times, on the model's clock
        self._fold: int | None = None  # which of an hour that comes twice; else by the order

    @property
    def state(self) -> tuple[Any, ...]:
        """What the times so far mean for the next."""
        return self.zoned, self._earlier, self._latest

    @state.setter
    def state(self, state: tuple[Any, ...]) -> None:
        self.zoned, self._earlier, self._latest = state

    @property
    def zoneless(self) -> bool:
        """Whether these are dates of which the zone is not known."""
        return self.dated and not self.zoned and self._zone is None

    @property
    def in_utc_from(self) -> tuple[float, float]:
        """The time from which the model's clock runs as UTC does, and its lead, in seconds."""
        return (self._after + self._offset) / 1e6, self._offset / 1e6

    def resume(self, state: tuple[Any, ...], last: Any) -> None:
        """Go on from a saved state, whose `last` time may have been read with no zone."""
        self.state = state
        if self._zone is not None and self._latest == _NEVER and last is not None:
            self._latest = int(ticks_of(last))

    def other_pass(self, times: NDArray[Any]) -> NDArray[Any]:
        """Each time of an hour that comes twice in --timezone as that of its other pass."""
        if self._zone is None:
            return times
        ticks = ticks_of(times)
        local = [self._on_wall(tick) for tick in ticks.tolist()]
        other = [self.tick(_utc(x.replace(fold=1 - x.fold))) for x in local]
        return np.asarray(times + (np.array(other, np.int64) - ticks).astype("timedelta64[us]"))

    def tick(self, utc: int) -> int:
        """Microseconds since 1970 in UTC, on the model's clock."""
        if utc >= self._after:
            return utc + self._offset
        local = (_AWARE + utc * _MICROSECOND).astimezone(self._zone)
        return (local.replace(tzinfo=None) - _NAIVE) // _MICROSECOND

    def _on_wall(self, tick: int) -> datetime:
        """A time on the model's clock, in --timezone."""
        if tick - self._offset >= self._after:
            return (_AWARE + (tick - self._offset) * _MICROSECOND).astimezone(self._zone)
        return (_NAIVE + tick * _MICROSECOND).replace(tzinfo=self._zone)

    def read(self, column: Column, decimal: str | None) -> NDArray[Any]:
        """The times as datetime64, or as int64 if all are whole, or else as float64."""
        if self.form in _CLOCKS:
            return np.array(self._each(column, self._clock), float)
        if self.form == "number":
            return _numbers(column, decimal)
        if self.form in EPOCHS and not self._in_iso(column):
            times = _since_1970(column, _numbers(column, decimal), _UNITS[self.form])
            if self._after == _NEVER:
                return times
            utc = ticks_of(times).tolist()
            return np.asarray(times + np.array([self.tick(x) - x for x in utc], "timedelta64[us]"))
        if (typed := self._typed_dates(column)) is not None:
            self.zoned = False
            return typed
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

    def afresh(self, fold: int = 1) -> "Times":
        """A reader of the same form for times in no order. Its repeated hour is the later, or at
        a `fold` of 0 the earlier."""
        other = copy.copy(self)
        other._fold = fold
        return other

    def iso(self, tick: int) -> str:
        """Microseconds since 1970 as a date, with an offset if these times have a zone."""
        if self._zone is not None:
            return self._on_wall(tick).isoformat()
        return ((_AWARE if self.zoned else _NAIVE) + tick * _MICROSECOND).isoformat()

    def local(self, times: NDArray[Any], column: Column) -> NDArray[Any]:
        """What the clock on the wall said: in --timezone, or else as the cells have it."""
        if self._zone is not None:
            moments = list(map(self._on_wall, ticks_of(times).tolist()))
        elif self.zoned and self.form not in _UNITS:
            moments = self._moments(column, None)
        else:
            return times
        return np.array([moment.replace(tzinfo=None) for moment in moments], "datetime64[us]")

    def length(self, text: str, option: str) -> float:
        """A length of time on the model's clock. A bare number is in the column's own unit."""
        size, has_unit = duration(text, option)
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

    def _typed_dates(self, column: Column) -> NDArray[Any] | None:
        """Dates that have come as such, unless one is missing or they are to have a zone."""
        values = typed_values(column.cells, "M")
        if (
            values is None
            or not self.zoneless
            or self.form not in dates.ORDERS
            or np.isnat(values).any()
        ):
            return None
        return values.astype("datetime64[us]")

    def _moments(self, column: Column, decimal: str | None) -> list[datetime]:
        if self._in_iso(column):
            with suppress(ValueError):
                return list(map(datetime.fromisoformat, column.cells))
        if self.form == "excel":  # a day's fraction is good to a millisecond
            days = _numbers(column, decimal) - 25569
            times = _since_1970(column, np.round(days * 86400e3), 1e-3)
            return list(times.tolist())
        return self._each(column, self._moment)

    def _in_iso(self, column: Column) -> bool:
        """Whether the cells may be read the quick way."""
        usual = self._gridded or (self.form in dates.ORDERS and not self._digits)
        return usual and all(cell[4:5] == "-" for cell in column.cells)

    def _moment(self, cell: str) -> datetime:
        text, name = dates.zone_name(dates.clocked(cell, self._digits) if self._digits else cell)
        if self.form in dates.ORDERS:
            moment = dates.parse(text, self.form)
        else:
            pattern = re.sub(r" ?\(?%Z\)?", "", self.form) if name else self.form
            moment = dates.by_pattern(text, pattern)
        return moment if name is None or moment.tzinfo else self._named(moment, name, cell)

    def _named(self, moment: datetime, name: str, cell: str) -> datetime:
        """A name such as EST means what it does in --timezone, even out of its season."""
        if (zone := self._zone) is None:
            raise InputError(
                f"{quoted(cell)} names its zone, and such names differ from place to place; "
                "give --timezone, such as America/New_York"
            )
        if name == str(zone):
            return moment
        for days, fold in itertools.product((0, -120, 120, -182, 182), (0, 1)):
            local = (moment + timedelta(days)).replace(tzinfo=zone, fold=fold)
            if (own := local.tzname() or "") == name:
                return moment.replace(tzinfo=timezone(local.utcoffset() or timedelta()))
            if name == own[:1] + "T" and len(own) == 3:  # ET is EST or EDT, by the season
                return moment
        raise InputError(f"{name!r} is not a name of the time in {zone}; see --timezone")

    def _clock(self, cell: str) -> float:
        text = cell.strip()
        if self.form != "clock" and ":" not in text:
            text = dates.with_colons(text, self.form)
        if (match := dates.CLOCK.fullmatch(text)) is None:
            raise ValueError(cell)
        return dates.time_of_day(*match.groups())

    def _each(self, column: Column, parse: Callable[[str], Any]) -> list[Any]:
        found = []
        try:
            for cell in column.cells:
                found.append(parse(cell))
        except InputError as error:
            raise column.error(len(found), str(error)) from None
        except (ValueError, OverflowError, re.error):  # the last is a pattern's own fault
            form = FORMATS.get(self.form, self.form)
            cause = f"{quoted(cell)} is not a time of the form in use ({form}); see --time-format"
            raise column.error(len(found), _or_missing(cell, cause)) from None
        return found

    def _placed(self, moment: datetime, column: Column, row: int) -> int:
        """A time in --timezone. Of an hour that comes twice, the first unless that is past."""
        if moment.tzinfo is not None:
            return self.tick(_utc(moment))
        first, second = (_utc(moment.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        if max(first, second) < self._after:  # as it was read when the model had no zone
            return (moment - _NAIVE) // _MICROSECOND
        if second < first:
            cause = f"does not exist in {self._zone}, as the clocks went forward; see --timezone"
            raise column.error(row, f"{quoted(column.cells[row])} {cause}")
        first, second = self.tick(first), self.tick(second)
        hourly = self._latest - self._earlier >= second - first
        past = first < self._latest or (first == self._latest and hourly)
        tick = second if (past if self._fold is None else self._fold) else first
        if tick != self._latest:
            self._earlier, self._latest = self._latest, tick
        return tick


def ticks_of(times: Any) -> Any:
    """Dates as whole microseconds since 1970. Times that are numbers stay as they are."""
    dated = times.dtype.kind == "M"
    return times.astype("datetime64[us]", copy=False).view(np.int64) if dated else times


def times_of(ticks: NDArray[Any], like: NDArray[Any]) -> NDArray[Any]:
    """The reverse of `ticks_of`, for times of the same kind as `like`."""
    return ticks.astype(np.int64).view("datetime64[us]") if like.dtype.kind == "M" else ticks


def check_order(times: NDArray[Any], column: Column, last: Sequence[Any], clock: Times) -> None:
    """`last` is the time before these and its cell, if there was one."""
    last_time, last_cell = last or (times[0], "")
    backwards = np.append(times[0] < last_time, times[1:] < times[:-1])
    if backwards.any():
        row = int(backwards.argmax())
        before = (times[row - 1], column.cells[row - 1]) if row else (last_time, last_cell)
        cause = going_back(clock, column.name, before, (times[row], column.cells[row]))
        raise column.error(row, cause)


def going_back(clock: Times, name: str, before: Sequence[Any], now: Sequence[Any]) -> str:
    """What to say of a time that is earlier than the one before. Each comes with its cell."""
    advice = "give --sort for a file that is not oldest first"
    if clock.zoneless:
        advice += ", or --timezone if the clocks went back"
    elif not clock.dated and 0 <= now[0] < before[0] / 2:
        what = "an uptime" if clock.form == "number" else "an uptime or a time of day"
        advice = (
            f"if it is {what} that starts again, sorting would mix its runs: give --time a column "
            f"with dates, or else leave out --time and give --ignore {name!r} to count the rows"
        )
    return f"time goes backwards, from {quoted(before[1])} to {quoted(now[1])}; {advice}"


def _utc(moment: datetime) -> int:
    return (moment - _AWARE) // _MICROSECOND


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


def _numbers(column: Column, decimal: str | None) -> NDArray[Any]:
    if (whole := typed_values(column.cells, "i")) is not None:
        return whole.astype(np.int64)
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
