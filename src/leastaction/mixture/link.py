"""How a member's output stands for a target, and what a label asks of that output."""

import math

from leastaction.mixture.moments import COUNT, DEVIATION, MEAN
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_FADE = 1 / 20_000  # of an extreme's distance from the mean, a label
_MARGIN = 0.1  # standard deviations beyond an extreme
_FEWEST = 10  # labels
_STRAIGHT = 1e-6
CLIP = 10.0  # standard deviations, of a target


class Skew(State):
    """s = 1/a − 1/b, where labels reach a standard deviations below their mean and b above it."""

    lowest: Kept[float] = math.inf
    highest: Kept[float] = -math.inf
    s: Kept[float] = 0.0

    @kernel
    def add(self, y: float, statistics: Floats) -> None:
        """Take in a label that the statistics already count."""
        mean, deviation = statistics[MEAN], statistics[DEVIATION]
        below = max((mean - min(self.lowest, y)) * (1.0 - _FADE), 0.0)
        above = max((max(self.highest, y) - mean) * (1.0 - _FADE), 0.0)
        self.lowest, self.highest, self.s = mean - below, mean + above, 0.0
        if deviation > 0.0 and statistics[COUNT] > _FEWEST:
            s = 1.0 / (below / deviation + _MARGIN) - 1.0 / (above / deviation + _MARGIN)
            self.s = min(max(s, -1.0), 1.0)


class Link(State):
    """An output o stands for the standardised target (e^{so} − 1)/s, which ends at −1/s.

    So inputs multiply a target that sits just above zero, as counts and concentrations do, and add
    to a symmetric one.
    """

    bend: float = 0.0  # the share of the skew that makes s
    reach: float = math.inf  # the largest error that is heeded
    margin: bool = False  # an output that is already beyond its class's ±1 is left alone

    @kernel
    def target_of(self, output: float, skew: Skew) -> float:
        """The standardised target that an output stands for."""
        s = self.bend * skew.s
        if abs(s) < _STRAIGHT:
            return output
        return min(max(math.expm1(min(s * output, 3.0)) / s, -CLIP), CLIP)

    @kernel
    def label_for(self, output: float, target: float, skew: Skew) -> float:
        """Where the link's tangent at the output meets the target, damped if far. NaN is none."""
        s, error = self.bend * skew.s, target - output
        if math.isnan(target) or (self.margin and output * target > 1.0):
            return math.nan
        if abs(s) >= _STRAIGHT:
            ratio = max(1.0 + s * target, 0.05) * math.exp(-min(max(s * output, -20.0), 20.0))
            error = (ratio - 1.0 if ratio < 2.0 else 1.0 + 2.0 * math.log(0.5 * ratio)) / s
        return output + min(max(error, -self.reach), self.reach)
