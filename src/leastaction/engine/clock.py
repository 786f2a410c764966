"""The stream's present time, and its nominal spacing τ."""

import math

import numpy as np

from leastaction.native.algebra import exchange
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_WINDOW = 31


class Clock(State):
    """Unless it is given, τ is the lower median of the latest positive gaps."""

    measures: bool
    spacing: Kept[float]  # NaN until there has been a positive gap
    now: Kept[float] = math.nan
    rows: Kept[int] = 0
    gaps: Kept[int] = 0
    latest: Kept[Floats]  # a ring of gaps
    ascending: Kept[Floats]  # the same gaps, sorted

    @classmethod
    def of(cls, spacing: float | None) -> "Clock":
        """A clock that has seen no row."""
        empty = np.full(_WINDOW, math.inf)
        return cls(
            measures=spacing is None, spacing=spacing or math.nan, latest=empty, ascending=empty
        )

    @kernel
    def spacing_at(self, t: float) -> float:
        """τ for a row at time t. The first positive gap serves the row that ends it."""
        return t - self.now if math.isnan(self.spacing) and t > self.now else self.spacing

    @kernel
    def tick(self, t: float) -> None:
        """Count a row."""
        if self.measures and t > self.now:
            slot = self.gaps % _WINDOW
            exchange(self.ascending, self.latest[slot], t - self.now)
            self.latest[slot] = t - self.now
            self.gaps += 1
            self.spacing = self.ascending[(min(self.gaps, _WINDOW) - 1) // 2]
        self.now = t
        self.rows += 1
