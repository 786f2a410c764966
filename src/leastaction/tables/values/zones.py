"""The hour that comes twice, when the clocks go back."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

REPEATED = (
    "is before the model's last row, in an hour that comes twice where the clocks go back; "
    "give --timezone, which is UTC for a clock that never changes"
)

_SPARSE = 5400  # seconds: rows so far apart do not come in both passes of an hour


def may_come_twice(time: np.datetime64, spacing: float | None) -> bool:
    """Whether some place has this local time twice, and rows are close enough to show that."""
    quarter = time.astype("datetime64[m]").astype(np.int64) // 15 * 15
    return (spacing or 0) < _SPARSE and _twice_somewhere(np.datetime64(int(quarter), "m").item())


def in_utc(local: datetime, zone: tzinfo, fold: int = 0) -> datetime:
    return local.replace(tzinfo=zone, fold=fold).astimezone(UTC)


@lru_cache(maxsize=4096)
def _twice_somewhere(local: datetime) -> bool:
    return any(in_utc(local, zone) < in_utc(local, zone, 1) for zone in _zones())


@lru_cache(maxsize=1)
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones()]
