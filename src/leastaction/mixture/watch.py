"""Which values of each input a head's labels have tested, and which inputs matter to it."""

import math

import numpy as np

from leastaction.native.algebra import exchange, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

_ENOUGH, _LASTING = 3, 24  # labels that test a value; and so many, if they all come in one stretch
_MARGIN = 1.7  # deviations

# An input's *cover*: the tested range, its labels, how many of the latest were outside that range,
# and its lowest and highest labelled values, in ascending order.
LOW, HIGH, LABELS, OUTSIDE, LOWEST = range(5)
HIGHEST, COVER = LOWEST + _ENOUGH, LOWEST + 2 * _ENOUGH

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
        exchange(lowest, lowest[-1], min(value, lowest[-1]))
        exchange(highest, highest[0], max(value, highest[0]))
        own[OUTSIDE] = 0.0 if self.is_tested(i, value) else own[OUTSIDE] + 1.0
        own[LABELS] += 1.0
        if own[LABELS] <= _LASTING or not 0.0 < own[OUTSIDE] < _LASTING:
            own[LOW], own[HIGH] = lowest[-1] - _MARGIN * deviation, highest[0] + _MARGIN * deviation

    @kernel
    def is_tested(self, i: int, value: float) -> bool:
        """Whether enough labels have had an input about as far out as this."""
        own = self.covers[i]
        return bool(own[LABELS] >= _ENOUGH and own[LOW] <= value <= own[HIGH])

    @kernel
    def beyond(self, i: int, value: float) -> float:
        """How far a value is from all that an input has had on labelled rows."""
        own = self.covers[i]
        if not own[LABELS]:
            return math.inf
        return float(max(own[LOWEST] - value, value - own[COVER - 1], 0.0))

    @kernel
    def is_unknown(self, i: int) -> bool:
        """Whether too few labels have seen an input move, to say if it matters."""
        return bool(not self.covers[i, LOWEST + _ENOUGH - 1] < self.covers[i, HIGHEST])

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
