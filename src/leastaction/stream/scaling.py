"""Online standardisation that a spike cannot spoil and a change of regime cannot outrun."""

import math

import numpy as np

from leastaction.native.algebra import scale
from leastaction.native.compiler import inline, kernel
from leastaction.native.state import Floats, Kept, State

COUNT, MEAN, VARIANCE, DEVIATION, STREAK = range(5)

_WINDOW = 20_000  # values; the statistics forget older ones
_WILD = 10.0  # standard deviations
_PATIENCE = 4  # this many wild values in a row are a new regime, not a spike


class Scales(State):
    """The statistics of some columns, one row each."""

    kept: Kept[Floats]
    next: Floats  # as they would be with the values last considered

    @classmethod
    def of(cls, columns: int) -> "Scales":
        """Statistics of no values."""
        return cls(kept=np.zeros((columns, 5)), next=np.zeros((columns, 5)))

    @kernel
    def consider(self, column: int, value: float) -> bool:
        """Work out a column's `next` statistics, and say whether the value is wild."""
        old, new = self.kept[column], self.next[column]
        count, change, streak = old[COUNT], value - old[MEAN], 0.0
        if math.isnan(value):
            scale(new, 1.0, old)
            return False
        limit = _WILD * (1.0 + 20.0 / (count + 1.0)) * old[DEVIATION]
        if count >= 3 and abs(change) > limit:
            streak = old[STREAK] + 1.0
            if streak < _PATIENCE:
                change = math.copysign(_WILD * old[DEVIATION], change)
            else:
                count, streak = min(count, 2.0 * _PATIENCE), 0.0
        new[COUNT], new[STREAK] = min(count + 1.0, _WINDOW), streak
        share = 1.0 / new[COUNT]
        new[MEAN] = old[MEAN] + share * change
        new[VARIANCE] = (1.0 - share) * (old[VARIANCE] + share * change * change)
        new[DEVIATION] = math.sqrt(new[VARIANCE])
        return streak > 0.0

    @kernel
    def adopt(self) -> None:
        """Keep the statistics last worked out."""
        scale(self.kept, 1.0, self.next)


@inline
def standard(statistics: Floats, value: float, limit: float) -> float:
    """A value's distance from the mean in standard deviations, clipped at a limit."""
    change = value - statistics[MEAN]
    if abs(change) < limit * statistics[DEVIATION]:
        return float(change / statistics[DEVIATION])
    return math.copysign(limit, change) if change else 0.0
