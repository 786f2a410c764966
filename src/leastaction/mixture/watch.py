"""Which values of each input a head's labels have tested, and which inputs matter to it."""

import math

import numpy as np

from leastaction.native.algebra import exchange, fill
from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

_ENOUGH, _LASTING = 3, 24  # labels that test a value; and so many, if they all come in one stretch
_MARGIN, _SPAN = 1.7, 8.0  # deviations: beyond the labelled values, and the most across them

# An input's *cover*: the tested range, its labels, how many of the latest were outside that range,
# and its lowest and highest labelled values, in ascending order. Then come the widest *hole*
# among those values, the labels that have since fallen into it, the last labelled value, and how
# far the input usually moves from one label to the next, in deviations.
LOW, HIGH, LABELS, OUTSIDE, LOWEST = range(5)
HIGHEST = LOWEST + _ENOUGH
HOLE_LOW, HOLE_HIGH, IN_HOLE, LAST, MOVE, COVER = range(HIGHEST + _ENOUGH, HIGHEST + _ENOUGH + 6)
_WIDE, _RIM = 0.35, 0.2  # of the labelled range; and of a hole, at each end
_MOVES = 32  # labels

_OVERDUE, _LEAST_AGE, _FADE = 2.0, 10.0, 0.01  # of the longest age; rows; and its fading a label


class Watch(State):
    """An input's *influence* is how far the target moves with it, both in standard deviations."""

    influences: Kept[Floats]
    covers: Kept[Floats]
    longest_age: Kept[float] = 0.0  # of labelled rows, of late

    @classmethod
    def of(cls, inputs: int) -> "Watch":
        """It has seen no label."""
        return cls(influences=np.zeros(inputs), covers=np.zeros((inputs, COVER)))

    @kernel
    def cover(self, i: int, value: float, deviation: float) -> None:
        """Count an input's value on a labelled row.

        A stretch outside the tested range is tested only once it has ended, or has lasted.
        """
        own = self.covers[i]
        lowest, highest = span(own, LOWEST, _ENOUGH), span(own, HIGHEST, _ENOUGH)
        if not own[LABELS]:
            fill(lowest, math.inf)
            fill(highest, -math.inf)
        else:
            _follow_hole(own, value)
        if own[LABELS] and deviation:
            move = min(abs(value - own[LAST]) / deviation, 2.0)
            own[MOVE] += (move - own[MOVE]) / min(own[LABELS], _MOVES)
        own[LAST] = value
        exchange(lowest, lowest[-1], min(value, lowest[-1]))
        exchange(highest, highest[0], max(value, highest[0]))
        in_range = own[LABELS] >= _ENOUGH and own[LOW] <= value <= own[HIGH]
        own[OUTSIDE] = 0.0 if in_range else own[OUTSIDE] + 1.0
        own[LABELS] += 1.0
        if own[LABELS] <= _LASTING or not 0.0 < own[OUTSIDE] < _LASTING:
            own[LOW], own[HIGH] = lowest[-1] - _MARGIN * deviation, highest[0] + _MARGIN * deviation

    @kernel
    def is_tested(self, i: int, value: float) -> bool:
        """Whether enough labels have had an input near this value."""
        own = self.covers[i]
        in_range = own[LABELS] >= _ENOUGH and own[LOW] <= value <= own[HIGH]
        return bool(in_range and not _depth(own, value))

    @kernel
    def beyond(self, i: int, value: float) -> float:
        """How far a value is from all that an input has had on labelled rows."""
        own = self.covers[i]
        if not own[LABELS]:
            return math.inf
        return float(
            max(own[LOWEST] - value, value - own[HIGHEST + _ENOUGH - 1], _depth(own, value))
        )

    @kernel
    def is_unknown(self, i: int) -> bool:
        """Whether too few labels have seen an input move, to say if it matters."""
        return bool(not self.covers[i, LOWEST + _ENOUGH - 1] < self.covers[i, HIGHEST])

    @kernel
    def stake(self, i: int, deviation: float) -> float:
        """An input's influence, or more if labels have had it far from its usual values."""
        width = self.covers[i, HIGHEST] - self.covers[i, HIGHEST - 1]
        spans = width / deviation / _SPAN if deviation else 0.0
        return float(self.influences[i] * max(spans, 1.0))

    @kernel
    def least_influence(self, error: float) -> float:
        """That of an input that matters, given the usual error in the target's deviations."""
        largest = 0.0
        for influence in self.influences:
            largest = max(largest, influence)
        return max(0.5 * min(error, largest), min(2.0 * error, 0.1), 0.02)

    @kernel
    def count_age(self, age: float) -> None:
        """Count a labelled row that came so many rows after the last label that it knew."""
        if age >= 0.0:  # one outage can do no more than double it
            age = min(age, _OVERDUE * self.longest_age) if self.longest_age >= 1.0 else age
            self.longest_age = max(self.longest_age * (1.0 - _FADE), age)

    @kernel
    def is_stale(self, age: float) -> bool:
        """Whether a row comes far longer after the last label than is usual."""
        return age > max(_OVERDUE * self.longest_age, _LEAST_AGE)


@inline
def _depth(own: Floats, value: float) -> float:
    """How far a value lies inside a wide hole, as between two grades; or else 0."""
    width, inside = (
        own[HOLE_HIGH] - own[HOLE_LOW],
        min(value - own[HOLE_LOW], own[HOLE_HIGH] - value),
    )
    wide = own[LABELS] >= _LASTING and width > _WIDE * (own[HIGHEST + _ENOUGH - 1] - own[LOWEST])
    return float(inside) if wide and inside > _RIM * width else 0.0


@kernel
def _follow_hole(own: Floats, value: float) -> None:
    """A value far outside the others opens a hole. Enough labels inside leave its wider part."""
    low, high, highest = own[HOLE_LOW], own[HOLE_HIGH], own[HIGHEST + _ENOUGH - 1]
    if value - highest > high - low:
        own[HOLE_LOW], own[HOLE_HIGH], own[IN_HOLE] = highest, value, 0.0
    elif own[LOWEST] - value > high - low:
        own[HOLE_LOW], own[HOLE_HIGH], own[IN_HOLE] = value, own[LOWEST], 0.0
    elif low < value < high:
        deep = _depth(own, value) > 0.0
        own[IN_HOLE] = (own[IN_HOLE] + deep) % _ENOUGH
        if not (deep and own[IN_HOLE]):
            own[HOLE_LOW if value - low < high - value else HOLE_HIGH] = value
