"""Users' times, numbers or datetimes, as the floats that the kernels count in."""

import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction import checks
from leastaction.errors import InputError
from leastaction.models.arguments import arrow
from leastaction.native.state import Floats

_EXACT = 2**53  # floats hold every whole number up to this
_NANOSECONDS = 10**9
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": _NANOSECONDS}
_UNITS: dict[Any, str] = {np.dtype(f"datetime64[{unit}]"): unit for unit in _PER_SECOND}
_YEARS = range(1678, 2262)  # that can be counted in nanoseconds
_EPOCH, _ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Timeline:
    """The first row's time is subtracted before a datetime or a huge integer becomes a float."""

    dated: bool = False
    origin: int = 0  # in nanoseconds since 1970 for datetimes
    zoned: bool | None = None

    @classmethod
    def starting_at(cls, values: Any) -> "Timeline":
        """The timeline of a stream that begins with these times."""
        times = as_times("t", values)
        if times.dtype.kind == "M":
            seconds, nanoseconds = _split(times[:1])
            origin = int(seconds[0]) * _NANOSECONDS + int(nanoseconds[0])
            return cls(True, origin, max(_zones(values), default=None))
        huge = times.dtype.kind in "iu" and abs(int(times[0])) > _EXACT
        return cls(False, int(times[0]) if huge else 0)

    def floats(self, name: str, values: Any) -> Floats:
        """Seconds from the first row for datetimes, and numbers as they are. Missing is NaN."""
        times = as_times(name, values)
        if self.dated and _zones(values) | {self.zoned} >= {True, False}:
            raise InputError(
                f"{name} and the stream mix times that have a time zone with times that have none"
            )
        if (times.dtype.kind == "M") != self.dated:
            if np.isnan(times).all():
                return np.full(times.shape, np.nan)
            had, has = ("datetimes", "numbers") if self.dated else ("numbers", "datetimes")
            raise InputError(f"{name} holds {has}, but the stream's times are {had}")
        if self.dated:
            seconds, nanoseconds = _split(times)
            whole, part = divmod(self.origin, _NANOSECONDS)
            elapsed = (seconds - whole) + (nanoseconds - part) / _NANOSECONDS
            return np.where(np.isnat(times), np.nan, elapsed)
        if self.origin and times.dtype.kind in "iu":
            return np.asarray(times.astype(np.int64) - self.origin, float)
        return np.asarray(times.astype(float) - self.origin)

    def plain(self, t: Any) -> float | None:
        """One time of a usual kind, as `floats` would give it. None for any other."""
        if not self.dated:
            return t if isinstance(t, float | int) and not self.origin else None
        if isinstance(t, datetime):
            zoned = t.tzinfo is not None
            if t != t or self.zoned == (not zoned):
                return None
            if type(t) is datetime:
                since = t - (_ZONED_EPOCH if zoned else _EPOCH)
                seconds, part = since.days * 86400 + since.seconds, 1000 * since.microseconds
            elif hasattr(t, "nanosecond") and t.year in _YEARS:  # of pandas
                seconds, part = divmod(t.value, _NANOSECONDS)  # type: ignore[attr-defined]
            else:
                return None
        elif type(t) is np.datetime64 and t == t and (unit := _UNITS.get(t.dtype)):
            seconds, part = _in_seconds(t, unit)
        else:
            return None
        whole, rest = divmod(self.origin, _NANOSECONDS)
        return (seconds - whole) + (part - rest) / _NANOSECONDS

    def given(self, t: float) -> Any:
        """A float time as the user would give it to a model."""
        if self.dated:
            return np.datetime64(self.shown(t))
        return self.origin + int(t) if self.origin else t

    def shown(self, t: float) -> str:
        """A float time as the user would write it."""
        if not self.dated:
            return str(self.origin + int(t)) if self.origin or t.is_integer() else repr(t)
        moment = np.datetime64(round(self.origin // 1000 + t * 1e6), "us")
        return str(moment).removesuffix(".000000")


def as_times(name: str, values: Any) -> NDArray[Any]:
    """A flat array of numbers or of datetime64. Times with a zone become UTC."""
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        values = np.asarray(values, dtype=f"datetime64[{values.dtype.unit}]")
    times = checks.array(name, values)
    if times.dtype == object and times.ndim == 1 and any(map(arrow.is_value, times)):
        times = checks.array(name, list(map(arrow.plain, times)))
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        times = np.where(
            values.mask, np.array("NaT", times.dtype) if times.dtype.kind in "mM" else np.nan, times
        )
    if times.dtype == object and any(isinstance(time, timedelta) for time in times.flat):
        times = times.astype("timedelta64[ns]")
    if times.ndim != 1:
        raise InputError(f"{name} must hold one time a row, not have shape {times.shape}")
    if times.dtype.kind in "iuM":
        return times
    if times.dtype.kind == "m":
        seconds: Floats = times / np.timedelta64(1, "s")
        return seconds
    if times.dtype.kind in "US":
        raise InputError(f"{name} must hold numbers or datetimes, not text such as {times[:1]}")
    if times.dtype == object and any(isinstance(time, date | np.datetime64) for time in times):
        return np.array([_datetime64(name, time) for time in times])
    return checks.floats(name, times)


def _zones(values: Any) -> set[bool]:
    """Whether the datetimes among some values have a zone. NumPy's cannot say, and go with both."""
    if (zoned := arrow.is_zoned(values)) is not None:
        return {zoned}
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "kind", "O") != "O":
        return set() if isinstance(values, np.ndarray) else {hasattr(dtype, "tz")}
    times = map(arrow.plain, values)
    return {x.tzinfo is not None for x in times if isinstance(x, datetime) and x == x}


def _datetime64(name: str, time: Any) -> np.datetime64:
    if time is None or time != time:
        return np.datetime64("NaT", "s")
    if not isinstance(time, date | np.datetime64):
        raise InputError(f"{name} mixes datetimes with {time!r}")
    if hasattr(time, "to_datetime64"):  # pandas, whose times have nanoseconds
        time = time.to_datetime64()
    elif isinstance(time, datetime) and time.tzinfo is not None:
        time = time.astimezone(UTC).replace(tzinfo=None)
    moment: np.datetime64 = np.datetime64(time)
    return moment


def _in_seconds(time: np.datetime64, unit: str) -> tuple[int, int]:
    """`_split` for one time, in a unit that is known."""
    ticks = int.from_bytes(time.data, sys.byteorder, signed=True)
    seconds, part = divmod(ticks, _PER_SECOND[unit])
    return seconds, part * (_NANOSECONDS // _PER_SECOND[unit])


def _split(times: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Whole seconds since 1970 and the nanoseconds beyond, neither of which can overflow."""
    seconds = times.astype("datetime64[s]")
    return seconds.astype(np.int64), (times - seconds).astype("timedelta64[ns]").astype(np.int64)
