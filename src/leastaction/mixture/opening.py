"""A column's first values, which nothing before them can judge, judged by those that follow."""

import math

import numpy as np

from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, Kept, State

LENGTH = 16  # values
_SUSPECTS, _LEAST_JUDGES = 3, 3
_FAR, _FEW = 6.0, 15.0  # standard deviations; with few judges it is (1 + _FEW / judges) times that
_UNLIKE = 0.15  # of the values' size. A plant that is still settling is off by less.


class Opening(State):
    """A verdict has a bit for each of the first three values, which is set if it was junk."""

    floor: float  # the least standard deviation of judges that are all equal, over their size
    values: Kept[Floats]  # a row a column
    counts: Kept[Ints]
    verdicts: Kept[Ints]

    @classmethod
    def of(cls, columns: int, floor: float = 0.0) -> "Opening":
        """Of columns that have had no value."""
        zeros = np.zeros(columns, int)
        return cls(floor=floor, values=np.zeros((columns, LENGTH)), counts=zeros, verdicts=zeros)

    def is_sound(self) -> bool:
        """Whether its counts are as its kernels take them to be."""
        return bool((self.counts >= 0).all())

    def close(self, column: int) -> Floats:
        """End a column's opening, and return those of its values that were not junk."""
        good = [k for k in range(self.counts[column]) if not self.verdicts[column] >> k & 1]
        self.verdicts[column], self.counts[column] = 0, LENGTH
        return self.values[column, good]

    @kernel
    def add(self, column: int, value: float) -> None:
        """Take in a value, unless the opening is over."""
        count, values = self.counts[column], self.values[column]
        if count >= LENGTH or math.isnan(value):
            return
        values[count], self.counts[column], judges = value, count + 1, count + 1 - _SUSPECTS
        if judges < _LEAST_JUDGES:
            return
        mean = deviation = 0.0
        for k in range(_SUSPECTS, count + 1):
            mean += (values[k] - mean) / (k + 1 - _SUSPECTS)
        for k in range(_SUSPECTS, count + 1):
            deviation = math.hypot(deviation, values[k] - mean)
        deviation = deviation / math.sqrt(judges - 1) or self.floor * abs(mean)
        for k in range(_SUSPECTS):
            distance = abs(values[k] - mean)
            unlike = distance > _UNLIKE * max(abs(mean), abs(values[k]))
            if unlike and distance > _FAR * (1.0 + _FEW / judges) * deviation > 0.0:
                self.verdicts[column] |= 1 << k
