"""Times that lie too far ahead. After one of them, every good row would seem to be late."""

from typing import Any

import numpy as np

from leastaction.native.state import Floats

VOUCHER = "time_is_right"  # the key with which a client says that a leap is real
ADVICE = f'if that is right, send it once more with "{VOUCHER}": true'
ZONES = 15 * 3600.0  # seconds: local time is up to 14 hours ahead of UTC, and clocks drift

_DAY = 86400.0
_YEAR = 300 * _DAY  # about the least by which a garbled year leaps
_LATELY = 30 * _DAY  # a date so near the present may follow a history of any age
_SPACINGS = 100  # between dates
_PLAIN_SPACINGS = 5_000_000  # between numbers: eight weeks of a row a second


def take_voucher(objects: list[dict[str, Any]]) -> bool:
    """Whether any of them vouches for the times. The key is removed, as it is no column."""
    return "True" in [each.pop(VOUCHER, None) for each in objects]


def first_leap(
    times: Floats, last: float, spacing: float | None, now: float | None
) -> tuple[int, str] | None:
    """Its place and its cause. `last` is −∞ before the first row, and numbers have no `now`."""
    before = np.append(last, times[:-1])
    gaps = np.where(np.isfinite(before), times - before, 0.0)
    if not spacing:
        steps = np.sort(gaps[gaps > 0])
        spacing = float(steps[(steps.size - 1) // 2]) if steps.size else np.inf
    if now is None:
        far = gaps > _PLAIN_SPACINGS * spacing
        kinds = [(far, f"the time before it by over {_PLAIN_SPACINGS:,} spacings")]
    else:
        long, limit = gaps > _SPACINGS * spacing, now + ZONES
        early = (times > limit) & (long | (before <= limit))
        far = long & (gaps > _YEAR) & (times < now - _LATELY)
        kinds = [
            (early, f"this computer's clock by over {ZONES / 3600:g} hours"),
            (far, f"the time before it by over {_YEAR / _DAY:g} days"),
        ]
    found = [(int(x.argmax()), f"leaps ahead of {what}; {ADVICE}") for x, what in kinds if x.any()]
    return min(found, default=None)
