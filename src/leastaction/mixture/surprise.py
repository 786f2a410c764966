"""Whether to believe a label that no input explains, and that lies far from all expectation."""

import math

from leastaction.native.compiler import kernel
from leastaction.native.state import Kept, State

_UNHEARD_OF, _FEW = 20.0, 20.0  # spreads; after only n changes it is (1 + _FEW / n) times as many
_AGREEING, _ROOM = 0.3, 8.0  # of a miss; and the factor by which each that agrees makes room
_CLOSE = 4.0  # spreads
_LASTING = 32  # repeats of one far value, which until then may mean "no result"
_STEPWISE, _MEMORY = 0.3, 200  # the share of repeats in a target that moves in steps; and labels
_RECENT, _LARGEST = 50, 5.0  # changes in the mean miss; and spreads, the most that one counts for


class Surprise(State):
    """One such label is taken for a slip. Several that agree are a change, however far off.

    Labels that repeat, as at a detection limit, shrink the spread but say nothing of how far the
    target goes when it moves. So it keeps its own measure of that, in which doubted labels count.
    """

    last: Kept[float] = math.nan  # label
    miss: Kept[float] = 0.0  # of that label
    room: Kept[float] = 1.0
    run: Kept[int] = 0  # labels in a row that were not believed
    steady: bool = False  # the last label agreed closely with one that was not believed
    repeats: Kept[float] = 0.0  # the share of believed labels that equal the one before
    changes: Kept[int] = 0  # labels that differed from the one before, believed or not
    size: Kept[float] = 0.0  # their mean miss

    @kernel
    def believes(self, y: float, miss: float, sizes: tuple[float, float], errors: int) -> bool:
        """Judge a label by its miss, given a spread of so many errors and an ordinary miss."""
        spread, ordinary = sizes
        self.steady = self.run > 0 and abs(miss - self.miss) < _CLOSE * spread
        repeated, agrees = y == self.last, abs(miss - self.miss) < _AGREEING * abs(miss)
        if not (agrees and self.run):
            self.room, self.run = 1.0, 0
        elif not repeated or self.repeats > _STEPWISE:
            self.room *= _ROOM
        self.changes = min(self.changes, errors)
        spread = max(spread, self.size) * (1.0 + _FEW / max(self.changes, 1))
        limit = _UNHEARD_OF * spread * self.room
        if not repeated:
            self.changes += 1
            size = min(abs(miss), _LARGEST * spread)
            self.size += (size - self.size) / min(self.changes, _RECENT)
        self.last, self.miss = y, miss
        if limit > 0.0 and abs(miss) > max(limit, ordinary) and self.run < _LASTING:
            self.run += 1
            return False
        self.repeats += (repeated - self.repeats) / min(errors + 1, _MEMORY)
        return True
