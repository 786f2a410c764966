"""Garbled times that lie ahead, after which every good row would seem to be late.

A leap is a gap that is `too_long`. A table's later rows may settle it, and a request has none.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from leastaction.native.state import Floats
from leastaction.tables.batches import Batch, Converter
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.reader import ChunkOrFault
from leastaction.tables.place import quoted

ZONES = 15 * 3600  # seconds: local time is up to 14 hours ahead of UTC, and clocks drift

_FACTOR = 100  # a leap is over so many usual gaps
_PLAIN_FACTOR = 5_000_000  # for a request's plain numbers: eight weeks of a row a second
_DAY = 86400
_JUMP = 5400  # seconds: more than the clocks go forward in spring
_DOUBT = 10  # a file's last row waits to be borne out after so many of the longest gaps
_YEAR = 300 * _DAY  # about the least by which a garbled year leaps
_LATELY = 30 * _DAY  # a date so near the present may follow a history of any age
_LATEST, _FEWEST = 1000, 5  # the most and the fewest gaps of a table that say what is usual


def too_long(gap: Any, usual: float, least: float = 0) -> Any:
    """Whether a gap, or each of an array of them, is long enough to be a leap."""
    return (gap > _FACTOR * usual) & (gap > least)


def first_leap(
    times: Floats, last: float, spacing: float | None, now: float | None, lead: float = -np.inf
) -> tuple[int, str] | None:
    """The place and the cause of the first among times that have no later rows to bear them out.

    Dates are in seconds since 1970, as `now` is, and plain numbers have no `now`. `last` is the
    time before these, or −∞. `lead` is the most by which the stream has been ahead of `now`.
    """
    before = np.append(last, times[:-1])
    gaps = np.where(np.isfinite(before), times - before, 0.0)
    if not spacing:
        steps = np.sort(gaps[gaps > 0])
        spacing = float(steps[(steps.size - 1) // 2]) if steps.size else np.inf
    if now is None:
        far = too_long(gaps, spacing, _PLAIN_FACTOR * spacing)
        kinds = [(far, f"the time before it by over {_PLAIN_FACTOR:,} spacings")]
    else:
        early = (times > now + ZONES) & (too_long(gaps, spacing) | (before <= now + ZONES))
        far = too_long(gaps, spacing, _YEAR) & (times < now - _LATELY)
        kinds = [
            (early, f"this computer's clock by over {ZONES // 3600} hours"),
            (far, f"the time before it by over {_YEAR // _DAY} days"),
        ]
        if lead >= -ZONES:  # the stream is live, so its clock keeps pace with this one
            ahead = times > now + max(lead, min(0, time.localtime(now).tm_gmtoff)) + _JUMP
            jumps = ahead & (gaps > max(_JUMP, 3 * spacing))
            kinds.append((jumps, "the time before it, and of this computer's clock"))
    found = [(int(x.argmax()), f"leaps ahead of {what}") for x, what in kinds if x.any()]
    return min(found, key=lambda each: each[0], default=None)


class Leaps:
    """Makes a table's leaps bad rows. `timing` reads the time column alone, in any order.

    The next two rows show whether a time is a leap. Where more rows may come but none is in view,
    a very long gap is taken for one, until a second row bears it out. If `strict`, a leap stops
    the run, so only a garbled year counts: a saved model would pass over all rows until then.
    A shorter one on a file's last row is `held_back`, for the next file to bear out.
    That is all that is done where the rows are those of several `devices`, in no one order.
    """

    def __init__(
        self,
        timing: Converter,
        time: list[str],
        *,
        live: bool,
        growing: bool,
        strict: bool,
        devices: bool = False,
    ) -> None:
        self._timing, self._time = timing, time
        second = 10**9 if timing.times.form == "ns" else 10**6
        self._least = np.inf if devices else _YEAR * second if strict else 0  # of a leap
        self._jump = _JUMP * second
        self._holds_back = growing and not live and timing.times.dated
        self.held_back: Chunk | None = None
        self._live, self._open_ended = live, live or growing
        self._gaps: deque[Any] = deque(maxlen=_LATEST)
        self._last: Any = None
        self._doubted: Any = None  # the time of the row before, if that was a leap
        self._moved = False  # whether the last gap is that before the latest row

    def sifted(self, parts: Iterable[ChunkOrFault]) -> Iterator[ChunkOrFault]:
        held: deque[tuple[ChunkOrFault, dict[int, Any]]] = deque()  # with the time of each line
        for part in chain(parts, [None]):
            if part is not None:
                held.append((part, self._times(part)))
            while held:
                later = (t for _, times in islice(held, 1, None) for t in times.values())
                ahead = list(islice(later, 2))
                if not (len(ahead) == 2 or part is None or self._live or len(held) > _LATEST):
                    break
                yield from self._split(*held.popleft(), ahead)

    def _times(self, part: ChunkOrFault) -> dict[int, Any]:
        found: dict[int, Any] = {}
        for item in self._timing.convert(part):
            if isinstance(item, Batch):
                t = item.t.view(np.int64) if item.t.dtype.kind == "M" else item.t
                found.update(zip(item.lines, t.tolist(), strict=True))
        return found

    def _split(
        self, part: ChunkOrFault, times: dict[int, Any], ahead: list[Any]
    ) -> Iterator[ChunkOrFault]:
        t, start = [*times.values(), *ahead], 0
        leaps = [line for i, line in enumerate(times) if self._is_leap(t[i], t[i + 1 : i + 3])]
        ends = self._holds_back and not (ahead or leaps)
        if ends and isinstance(part, Chunk) and part.lines[-1] in times and self._ends_in_doubt():
            *rest, last = range(len(part.lines))
            self.held_back = part.take([last])
            yield from [part.take(rest)] if rest else []
            return
        if not (leaps and isinstance(part, Chunk)):
            yield part
            return
        for row in [*np.searchsorted(part.lines, leaps).tolist(), len(part.lines)]:
            if start < row:
                yield part.take(range(start, row))
            if row < len(part.lines):
                column = part.take([row]).joined(self._time)
                yield column.error(0, f"{quoted(column.cells[0])} leaps ahead of the other times")
            start = row + 1

    def _ends_in_doubt(self) -> bool:
        *earlier, gap = self._gaps or [0]
        is_far = len(earlier) >= _FEWEST and gap > max(_DOUBT * max(earlier), self._jump)
        return is_far and self._moved

    def _is_leap(self, t: Any, ahead: list[Any]) -> bool:
        last, gaps, doubted = self._last, self._gaps, self._doubted
        if ahead:
            leap = ahead[0] <= ahead[-1] < t and (last is None or last <= ahead[0])
            leap = leap and t - ahead[0] > self._least
        else:
            leap = self._open_ended and len(gaps) >= _FEWEST and (doubted is None or t < doubted)
            # The last gap mostly settles it, and spares a search for the longest.
            leap = (
                leap and too_long(t - last, gaps[-1]) and too_long(t - last, max(gaps), self._least)
            )
        self._doubted = t if leap else None
        self._moved = not leap and (last is None or t > last)
        if self._moved:
            if last is not None:
                gaps.append(t - last)
            self._last = t
        return bool(leap)
