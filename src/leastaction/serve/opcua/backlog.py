"""One sensor's readings until their rows are complete, and the time up to which they are.

Times are in microseconds since 1970, but for those of `time.monotonic`, which are in seconds.
"""

import math
import time
from collections import deque
from collections.abc import Collection
from typing import Any

from leastaction.serve.opcua.session import MICRO, Sample
from leastaction.serve.sensor.tags import Scan

_QUARTER = 900 * MICRO  # every time zone is a whole number of these from UTC
_LIVE = 60 * MICRO  # a source whose readings are no older when they come keeps our time
_MOST = 2000  # readings in one scan


class Backlog:
    """Of an input it keeps the last reading in each slot, which is all that a row can show."""

    def __init__(self, step: int, targets: Collection[str], wait: float, held: bool) -> None:
        self._slot, self._targets = math.gcd(step, _QUARTER), targets
        self._wait, self._held = wait, held
        self._readings: dict[tuple[int, str | None], Sample] = {}
        self._latest: dict[str, int] = {}  # the time of each input's last reading
        self._newest = deque[tuple[float, int]]()  # when the latest of those times came, and it
        self._lag: int | None = None  # of that time behind our clock, if the source is live
        self._sent: int | None = None
        self.standing: dict[str, tuple[int, Any]] = {}
        self.complete: int | None = None  # no more readings are expected up to this time

    def add(self, tag: str, sample: Sample) -> None:
        if tag in self._targets:
            self._readings[sample.time, tag] = sample
            return
        key = -(-sample.time // self._slot), tag
        if key not in self._readings or self._readings[key].time <= sample.time:
            self._readings[key] = sample

    def arrive(self, tag: str, sample: Sample) -> None:
        """Take what is now a tag's value, even if its source's clock has been set back."""
        if not sample.time:
            sample = Sample(max([self.complete or 0, *self._latest.values()]) + 1, None)
        elif tag not in self._targets:
            if sample.time < self._latest.get(tag, 0):
                kept = self._readings.items()
                self._readings = {k: x for k, x in kept if k[1] != tag or x.time < sample.time}
            self._latest[tag] = sample.time
            newest = max(self._latest.values())
            if not self._newest or newest != self._newest[-1][1]:
                self._newest.append((time.monotonic(), newest))
                lag = round(time.time() * MICRO) - newest
                self._lag = max(lag, 0) if lag < _LIVE else None
        self.add(tag, sample)

    def input_times(self, after: int) -> list[int]:
        inputs = (x for (_, tag), x in self._readings.items() if tag and tag not in self._targets)
        return sorted({x.time for x in inputs if x.time > after})

    def skip(self, start: int, end: int) -> None:
        """Make no rows between two times. What the inputs read meanwhile holds from the end."""
        moved = {}
        for key, sample in self._ordered():
            if key[1] and key[1] not in self._targets and start < sample.time <= end:
                moved[key[1]] = self._readings.pop(key).value
        for tag, value in moved.items():
            self.add(tag, Sample(end, value))
        self._readings[start, None] = Sample(start, None)

    def scan(self, heard: float) -> tuple[Scan, dict[Any, Sample]] | None:
        """The next, if a slot has closed or a result has come, with what to `forget` after it.

        The server had published all that it had when it was last `heard`.
        """
        settled = heard - self._wait
        while len(self._newest) > 1 and self._newest[1][0] <= settled:
            self._newest.popleft()
        if not self._newest or self._newest[0][0] > settled:
            return None
        self.complete = self._newest[0][1]
        if self._lag is not None:  # a steady tag says nothing, and its rows go by the clock
            then = round((time.time() - (time.monotonic() - settled)) * MICRO)
            self.complete = max(self.complete, then - self._lag)
        until = self.complete // self._slot * self._slot
        due = [(key, x) for key, x in self._ordered() if x.time <= until]
        if until == self._sent and not any(key[1] in self._targets for key, _ in due):
            return None
        if len(due) > _MOST:
            until = min(until, -(-due[_MOST][1].time // self._slot) * self._slot)
            due = [(key, x) for key, x in due if x.time <= until]
        readings = [(x.time, key[1], x.value) for key, x in due]
        return Scan(until, readings, dict(self.standing), self._held), dict(due)

    def forget(self, scan: Scan, taken: dict[Any, Sample]) -> None:
        """Readings that came while the scan was with the sensor stay."""
        self._readings = {k: x for k, x in self._readings.items() if taken.get(k) is not x}
        self._sent, self.standing = scan.until, {}

    def _ordered(self) -> list[tuple[tuple[int, str | None], Sample]]:
        """At one time the inputs come first, then the results, and then a gap."""
        return sorted(
            self._readings.items(),
            key=lambda x: (x[1].time, x[0][1] is None, x[0][1] in self._targets),
        )
