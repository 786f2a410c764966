"""What a head's labels have covered, which inputs matter to it, and so a row's status."""

import math

import numpy as np
from numpy.typing import NDArray

from leastaction.mixture.recipe import Recipe
from leastaction.mixture.signs import BACK, DOUBT, FAR, FAULT, FROZEN, HELD, MISSING, VALUE, WILD
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

# An answer ends with its *flags*: its status, how many inputs are to blame, and the first few of
# those, each as FAULTS times its number plus its fault. The statuses are in order of gravity.
OK, STALE, UNTRAINED, NOVEL, IS_FROZEN, IS_MISSING = range(6)
STATUS, BLAMED, FIRST_BLAMED, FLAGS = 0, 1, 2, 8
BEYOND, FAULTS = BACK + 1, BACK + 2  # one more fault: beyond what the labels have covered

TRAINED = 10  # labels
_MARGIN, _SHRINK = 0.15, 1e-4  # of the covered range: beyond it, and what a label takes off it
# An input matters if its influence is above the first of these, and above a share of the usual
# error, which is kept between two shares of the largest influence.
_LEAST_INFLUENCE, _OF_ERROR, _OF_LARGEST = 0.1, 0.5, (0.2, 0.5)
_MOST = 0.75  # of the inputs
_OVERDUE, _LEAST_AGE, _FADE = 2.0, 10.0, 0.01  # of the longest age; rows; and its fading a label


class Watch(State):
    """An input's *influence* is how far the target moves with it, both in standard deviations."""

    each: int  # the features of one input
    signs_at: int  # and where its signs are among them
    influences: Kept[Floats]
    lowest: Kept[Floats]  # of each input on the labelled rows
    highest: Kept[Floats]
    longest_age: Kept[float] = 0.0  # of labelled rows, of late

    @classmethod
    def of(cls, recipe: Recipe, inputs: int) -> "Watch":
        """It has seen no label."""
        return cls(
            each=recipe.features_for(1),
            signs_at=recipe.signs_at,
            influences=np.zeros(inputs),
            lowest=np.full(inputs, math.inf),
            highest=np.full(inputs, -math.inf),
        )

    def widen(self, inputs: int) -> None:
        """Have more inputs."""
        more = (0, inputs - self.influences.size)
        self.influences = np.pad(self.influences, more)
        self.lowest = np.pad(self.lowest, more, constant_values=math.inf)
        self.highest = np.pad(self.highest, more, constant_values=-math.inf)

    def has_influence(self, inputs: NDArray[np.bool_]) -> bool:
        """Whether any of the inputs that are marked moves the target noticeably."""
        return bool((self.influences[inputs] > _LEAST_INFLUENCE).any())

    @kernel
    def cover(self, features: Floats, age: float) -> None:
        """Count a labelled row, which came so many rows after the last label that it knew."""
        for i in range(self.influences.size):
            value = features[i * self.each + self.signs_at + VALUE]
            if not math.isnan(value):
                low, high = min(self.lowest[i], value), max(self.highest[i], value)
                self.lowest[i] = low + _SHRINK * (value - low)
                self.highest[i] = high + _SHRINK * (value - high)
        self.count_age(age)

    @kernel
    def count_age(self, age: float) -> None:
        """Count the age of a labelled row alone."""
        if age >= 0.0:  # one outage can do no more than double it
            age = min(age, _OVERDUE * self.longest_age) if self.longest_age >= 1.0 else age
            self.longest_age = max(self.longest_age * (1.0 - _FADE), age)

    @kernel
    def lost_variance(self, features: Floats) -> float:
        """What the inputs that cannot be trusted could have changed, in the target's variance."""
        variance = 0.0
        for i in range(self.influences.size):
            doubt = features[i * self.each + self.signs_at + DOUBT]
            if doubt > 0.0:
                variance += doubt * self.influences[i] ** 2
        return variance

    @kernel
    def is_stale(self, age: float) -> bool:
        """Whether a row comes far longer after the last label than is usual."""
        return age > max(_OVERDUE * self.longest_age, _LEAST_AGE)

    @kernel
    def is_usual(self, features: Floats) -> bool:
        """Whether every input is sound, and within what the labels have covered."""
        usual = True
        for i in range(self.influences.size):
            at = i * self.each + self.signs_at
            usual &= not (features[at + FAULT] > 0.0 or self.is_beyond(i, features[at + VALUE]))
        return usual

    @kernel
    def is_beyond(self, i: int, value: float) -> bool:
        """Whether a value is well outside those that an input has had on the labelled rows."""
        margin = _MARGIN * (self.highest[i] - self.lowest[i])
        return not self.lowest[i] - margin <= value <= self.highest[i] + margin

    @kernel
    def is_blind(self, features: Floats) -> bool:
        """Whether most inputs are lost. The labels of such a stretch wear all influences away."""
        lost = 0
        for i in range(self.influences.size):
            if FAR < features[i * self.each + self.signs_at + FAULT] < BACK:
                lost += 1
        return lost >= max(_MOST * self.influences.size, 2.0)

    @kernel
    def flag(self, flags: Floats, features: Floats, error: float) -> None:
        """Raise a row's flags for its inputs. The usual error is in the target's deviation."""
        largest, halted = 0.0, False
        for i in range(self.influences.size):
            largest = max(largest, self.influences[i])
        least = min(max(_OF_ERROR * error, _OF_LARGEST[0] * largest), _OF_LARGEST[1] * largest)
        least = max(least, _LEAST_INFLUENCE)
        blind = largest <= least and self.is_blind(features)
        for i in range(self.influences.size):
            halted |= features[i * self.each + self.signs_at + FAULT] == FAR
        for i in range(self.influences.size):
            at, matters = i * self.each + self.signs_at, self.influences[i] > least
            fault = int(features[at + FAULT]) if features[at + FAULT] > 0.0 else 0
            matters |= fault in (HELD, BACK)
            fault = FROZEN if fault == HELD else fault
            if matters and not fault and self.highest[i] > self.lowest[i]:
                fault = BEYOND if self.is_beyond(i, features[at + VALUE]) else 0
            if fault and (matters or blind or (halted and fault in (FAR, WILD))):
                _blame(flags, i, fault)


@kernel
def _blame(flags: Floats, i: int, fault: int) -> None:
    status = IS_MISSING if fault == MISSING else IS_FROZEN if fault == FROZEN else NOVEL
    flags[STATUS], count = max(flags[STATUS], status), int(flags[BLAMED])
    for k in range(FIRST_BLAMED, min(FIRST_BLAMED + count, FLAGS)):
        if flags[k] == FAULTS * i + fault:  # another head has blamed it
            return
    if FIRST_BLAMED + count < FLAGS:
        flags[FIRST_BLAMED + count] = FAULTS * i + fault
    flags[BLAMED] = count + 1
