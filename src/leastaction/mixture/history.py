"""What a target's own labels say, with no inputs: the baselines, and features for followers."""

import math

import numpy as np

from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

LAST_LABELS, MEMORIES = 3, (4.0, 20.0)  # the latter in labels, of two leaky means of them all
HISTORY = LAST_LABELS + len(MEMORIES)

_SOON = 3.0  # rows


class LabelHistory(State):
    """A label for an earlier row than the latest labelled one counts only towards the mean."""

    count: Kept[int] = 0
    mean: Kept[float] = math.nan
    time: Kept[float] = -math.inf  # of the latest labelled row
    latest: Kept[Floats]
    updates: Kept[int] = 0  # of `latest`
    seen: Kept[int] = 0  # how many there had been when the last row was predicted
    next_seen: int = 0

    @classmethod
    def new(cls) -> "LabelHistory":
        """The history of no labels."""
        return cls(latest=np.full(HISTORY, math.nan))

    @kernel
    def is_news(self, rows: float) -> bool:
        """Whether a row this many spacings after the last comes straight after a label."""
        self.next_seen = self.updates
        return self.updates > self.seen and rows <= _SOON

    @kernel
    def forget(self) -> None:
        """Have had no label."""
        self.count = self.updates = self.seen = self.next_seen = 0

    @kernel
    def adopt(self) -> None:
        """Count the row last asked about as seen."""
        self.seen = self.next_seen

    @kernel
    def add(self, t: float, y: float) -> None:
        """Take in a label."""
        self.count += 1
        self.mean = y if self.count == 1 else self.mean + (y - self.mean) / self.count
        if t >= self.time:
            latest = self.latest
            if not self.updates:
                fill(latest, y)
            latest[0], latest[1], latest[2] = y, latest[0], latest[1]
            latest[3] += (y - latest[3]) / MEMORIES[0]
            latest[4] += (y - latest[4]) / MEMORIES[1]
            self.time, self.updates = t, self.updates + 1
