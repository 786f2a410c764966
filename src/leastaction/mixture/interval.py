"""Prediction intervals, calibrated online on the errors of predictions really issued."""

import math

import numpy as np

from leastaction.native.algebra import scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_RECENT = 30  # labels over which the size of errors is averaged
_MEMORY = 0.998  # the share of the histogram that outlasts a label
BINS, LOWEST, STEP = 96, -6.0, 0.125  # of log(error / spread)
_GROWTH, _SLOWEST, _FASTEST = 0.05, 0.03, 0.5  # the power of the age, at first and at its limits
_UNTRIED = 0.2  # the least power, at ages beyond those that labels have tested
_CONVICTION = 30.0  # the evidence that the first power counts for
_DOUBT = 0.025  # the margin, for each e-fold of the usual age
_SURPRISE = 5.0  # spreads; a larger error counts as this large
_UNHEARD_OF, _FADE = 20.0, 1 / 2000  # spreads; and the share of the peak that a label takes off


class Interval(State):
    """Half a width is a spread times a quantile of past errors over their spreads.

    The spread follows the size of recent errors. It grows as a power of the row's age, the rows
    since the last label, and that power is learned where the labelled rows' ages differ.
    """

    errors: Kept[int] = 0
    size: Kept[float] = 0.0  # of an error at the usual age
    usual: Kept[float] = 0.0  # log(1 + age) of labelled rows
    growth: Kept[float] = _GROWTH
    evidence: Kept[float] = _CONVICTION
    peak: Kept[float] = 0.0  # the largest error of late, in spreads
    histogram: Kept[Floats]
    mass: Kept[float]
    level: float = math.nan  # for which `quantile` was last found
    quantile: float = 0.0

    @classmethod
    def new(cls) -> "Interval":
        """Before any error, the ratios are five imagined draws from Student's t of 2 degrees."""
        edges = np.exp(LOWEST + STEP * np.arange(BINS + 1))
        histogram = 5 * np.diff(edges / np.sqrt(2 + edges**2))
        return cls(histogram=histogram, mass=histogram.sum())

    @kernel
    def spread(self, age: float, deviation: float) -> float:
        """The expected size of an error at an age. It levels off near the target's deviation."""
        if not self.size:
            return 0.0 if self.errors else math.inf
        older = math.log1p(age) - self.usual
        variance = max(self.evidence - _CONVICTION, 0.0) * max(1.0 / self.errors, 1.0 - _MEMORY)
        untried = max(older - 2.0 * math.sqrt(variance), 0.0)
        widening = math.exp(self.growth * older + max(_UNTRIED - self.growth, 0.0) * untried)
        room = max(2.0, 2.0 * deviation / self.size)
        return self.size * widening * room / (room + widening - 1.0)

    @kernel
    def multiple(self, level: float) -> float:
        """How many spreads cover this share of the errors.

        Evenly spaced labels score one age alone, so a margin is added for the ages between them.
        """
        if level != self.level:
            beyond, i = (1.0 - level) * self.mass, BINS - 1
            while i > 0 and self.histogram[i] < beyond:
                beyond, i = beyond - self.histogram[i], i - 1
            inside = 1.0 - min(beyond / (self.histogram[i] + 1e-300), 1.0)
            self.level, self.quantile = level, math.exp(LOWEST + STEP * (i + inside))
        return self.quantile * (1.0 + _DOUBT * self.usual * _CONVICTION / self.evidence)

    @kernel
    def tamed(self, error: float, spread: float) -> float:
        """An error as it should be learned: shrunk, if none of late came near its size."""
        if not (spread > 0.0 and self.errors >= _RECENT):
            return error
        ratio, limit = abs(error) / spread, max(_UNHEARD_OF, 2.0 * self.peak)
        self.peak = max(min(ratio, 1e6), self.peak * (1.0 - _FADE))
        return error * (limit / ratio) ** 2 if ratio > limit else error

    @kernel
    def record(self, error: float, spread: float, age: float) -> None:
        """Count the error of a prediction that was issued with this spread and at this age.

        If that spread was widened, both are given as they would have been without.
        """
        error, older = abs(error), math.log1p(age) - self.usual if self.errors else 0.0
        if 0.0 < spread < math.inf:
            ratio = error / spread
            place = (math.log(ratio + 1e-300) - LOWEST) / STEP
            scale(self.histogram, _MEMORY, self.histogram)
            self.histogram[int(min(place, BINS - 1.0)) if place > 0.0 else 0] += 1.0
            self.mass, self.level = _MEMORY * self.mass + 1.0, math.nan
            self.evidence = _MEMORY * (self.evidence - _CONVICTION) + _CONVICTION + older**2
            step = older * (min(ratio, _SURPRISE) - 1.0) / self.evidence
            self.growth = min(max(self.growth + step, _SLOWEST), _FASTEST)
            error = min(error, 10 * _SURPRISE * spread)
        self.errors += 1
        share = 1.0 / min(self.errors, _RECENT)
        self.size += share * (error * math.exp(-self.growth * older) - self.size)
        self.usual += (math.log1p(age) - self.usual) * max(1.0 / self.errors, 1.0 - _MEMORY)
