"""Whether each input can be trusted on a row, and how far it may be from the truth if not."""

import math

import numpy as np

from leastaction.mixture.scaling import DEVIATION, standard
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

(
    SEEN,  # values
    LAST,  # the last of them, trusted or not
    CHANGES,
    REST,  # how often the last has been repeated
    LONGEST,  # the longest rest that is usual
    STUCK,  # the values in rests that were longer
    PACE,  # the mean square of a step from one value to the next, in standard deviations
    LOST,  # rows since the last value that was trusted and new
    JUMP,  # the step to that value, and its distance from the mean, both in standard deviations
    REACH,
    COLUMNS,
) = range(11)

_LEAST_CHANGES, _LEAST_REST, _RESTS = 10, 12, 4.0  # frozen is this many of the longest rests
_RESTING = 0.2  # an input that spends this share of its life in long rests is of that kind
_FADE, _MEMORY = 1e-5, 200  # of the longest rest, a value; and the steps behind the pace
_FURTHEST = 5.0
_SLOW, _OVERDUE = 1.5, 2.5  # rows between a slow input's values; and so many of those periods


class Health(State):
    """A row for each input."""

    kept: Kept[Floats]
    next: Floats

    @classmethod
    def of(cls, inputs: int) -> "Health":
        """Of inputs that have had no value."""
        return cls(kept=np.zeros((inputs, COLUMNS)), next=np.zeros((inputs, COLUMNS)))

    @kernel
    def is_frozen(self, i: int, value: float) -> bool:
        """Whether a value repeats the last for far longer than the input ever rests."""
        own = self.kept[i]
        return bool(value == own[LAST] and own[REST] + 1.0 > _longest_allowed(own))

    @kernel
    def repeats_oddly(self, i: int, value: float) -> bool:
        """Whether a value repeats the last, in an input that mostly changes with each."""
        own = self.kept[i]
        return bool(value == own[LAST] and 2.0 * own[CHANGES] > own[SEEN] - own[REST])

    @kernel
    def has_just_frozen(self, i: int) -> bool:
        """Whether an input's last value was the first of its rest to be frozen."""
        own = self.kept[i]
        return bool(own[REST] - 1.0 <= _longest_allowed(own) < own[REST])

    @kernel
    def shortest_freeze(self) -> float:
        """For how many values all the frozen inputs have been at rest, with the one in hand."""
        shortest = math.inf
        for i in range(len(self.next)):
            if self.next[i, REST] > _longest_allowed(self.next[i]):
                shortest = min(shortest, self.next[i, REST])
        return shortest

    @kernel
    def consider(self, i: int, value: float, wild: bool, statistics: Floats, rows: float) -> None:
        """Work out an input's `next` health, given its statistics from before this value."""
        new = self.next[i]
        assign(new, self.kept[i])
        new[LOST] += max(rows, 1.0)
        if math.isnan(value):
            return
        if new[SEEN] and value == new[LAST]:
            new[REST] += 1.0
        elif new[SEEN]:
            _end_rest(new)
        if not (wild or new[REST]):
            step = abs(value - new[LAST]) / statistics[DEVIATION] if statistics[DEVIATION] else 0.0
            new[JUMP] = min(step, _FURTHEST)
            new[PACE] += (new[JUMP] ** 2 / new[LOST] - new[PACE]) / min(new[SEEN] + 1.0, _MEMORY)
            new[LOST], new[REACH] = 0.0, standard(statistics, value, _FURTHEST)
        new[SEEN], new[LAST] = new[SEEN] + 1.0, value

    @kernel
    def doubt(self, i: int) -> float:
        """The variance of what the last trusted value may be off by.

        The truth has moved no further than all its steps together, and lies about its mean.
        """
        own = self.next[i]
        moved = own[JUMP] + math.sqrt(own[PACE]) * own[LOST]
        return float(min(moved * moved, 1.0 + own[REACH] ** 2)) if own[SEEN] > 1.0 else 1.0

    @kernel
    def adopt(self) -> None:
        """Keep the health last worked out."""
        assign(self.kept, self.next)


@kernel
def is_overdue(usual: float, since: float) -> bool:
    """Whether an input that has no value on a row is missing, or only reports slowly."""
    return usual < _SLOW or since > _OVERDUE * usual


@kernel
def _longest_allowed(own: Floats) -> float:
    return max(_RESTS * own[LONGEST], _LEAST_REST) if own[CHANGES] >= _LEAST_CHANGES else math.inf


@kernel
def _end_rest(own: Floats) -> None:
    """One fault must not hide the next, so a rest that was too long counts only in part."""
    rest = own[REST]
    if rest > _longest_allowed(own):
        own[STUCK] += rest
        rest = rest if own[STUCK] > _RESTING * own[SEEN] else 0.5 * _longest_allowed(own)
    own[LONGEST] = max(own[LONGEST] * (1.0 - _FADE), rest)
    own[REST], own[CHANGES] = 0.0, own[CHANGES] + 1.0
