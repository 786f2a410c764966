"""The member that ignores the inputs, for a target that they say little about."""

import math

import numpy as np

from leastaction.native.algebra import exchange, fill
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

WINDOW = 64  # labels


class Level(State):
    """The median of the latest labels."""

    count: Kept[int] = 0
    latest: Kept[Floats]  # a ring
    ascending: Kept[Floats]  # the same labels, sorted

    @classmethod
    def new(cls) -> "Level":
        """The level of no labels."""
        return cls(latest=np.full(WINDOW, math.inf), ascending=np.full(WINDOW, math.inf))

    def is_sound(self) -> bool:
        """Whether its labels and their count are as its kernels take them to be."""
        return self.count >= 0 and np.array_equal(np.sort(self.latest), self.ascending)

    @kernel
    def forget(self) -> None:
        """Have had no label."""
        self.count = 0
        fill(self.latest, math.inf)
        fill(self.ascending, math.inf)

    @kernel
    def predict(self, default: float) -> float:
        """The median, or the default before the first label."""
        count = min(self.count, WINDOW)
        if not count:
            return default
        return float(0.5 * (self.ascending[(count - 1) // 2] + self.ascending[count // 2]))

    @kernel
    def learn(self, y: float) -> None:
        """Take in a label."""
        exchange(self.ascending, self.latest[self.count % WINDOW], y)
        self.latest[self.count % WINDOW] = y
        self.count += 1

    @kernel
    def move(self, by: float) -> None:
        """Add to every label so far."""
        for k in range(WINDOW):
            self.latest[k] += by
            self.ascending[k] += by
