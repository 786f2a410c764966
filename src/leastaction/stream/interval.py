"""Prediction intervals, calibrated online on the errors of predictions really issued."""

import math

import numpy as np

from leastaction.native.algebra import scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_WIDENING = 0.15  # the width grows as this power of the rows since the last label
_RECENT = 30  # labels over which the size of errors is averaged
_MEMORY = 0.998  # the share of the histogram that outlasts a label
_BINS, _LOWEST, _STEP = 96, -6.0, 0.125  # of log(error / spread)


class Interval(State):
    """Half a width is a spread, which follows the errors' size, times a quantile of their ratio."""

    errors: Kept[int] = 0
    variance: Kept[float] = 0.0
    histogram: Kept[Floats]
    mass: Kept[float]
    level: float = math.nan  # for which `quantile` was last found
    quantile: float = 0.0

    @classmethod
    def new(cls) -> "Interval":
        """Before any error, the ratios are five imagined draws from Student's t of 2 degrees."""
        edges = np.exp(_LOWEST + _STEP * np.arange(_BINS + 1))
        histogram = 5 * np.diff(edges / np.sqrt(2 + edges**2))
        return cls(histogram=histogram, mass=histogram.sum())

    @kernel
    def spread(self, age: float) -> float:
        """The expected size of an error, this many rows after the last label."""
        return math.sqrt(self.variance) * _widening(age) if self.errors else math.inf

    @kernel
    def multiple(self, level: float) -> float:
        """How many spreads cover this share of the errors."""
        if level != self.level:
            beyond, i = (1.0 - level) * self.mass, _BINS - 1
            while i > 0 and self.histogram[i] < beyond:
                beyond, i = beyond - self.histogram[i], i - 1
            inside = 1.0 - min(beyond / (self.histogram[i] + 1e-300), 1.0)
            self.level, self.quantile = level, math.exp(_LOWEST + _STEP * (i + inside))
        return self.quantile

    @kernel
    def record(self, error: float, spread: float, age: float) -> None:
        """Count the error of a prediction that was issued with this spread and at this age."""
        if 0.0 < spread < math.inf:
            place = (math.log(abs(error) / spread + 1e-300) - _LOWEST) / _STEP
            scale(self.histogram, _MEMORY, self.histogram)
            self.histogram[int(min(max(place, 0.0), _BINS - 1.0))] += 1.0
            self.mass, self.level = _MEMORY * self.mass + 1.0, math.nan
        square = (error / _widening(age)) ** 2
        self.errors += 1
        self.variance += (square - self.variance) / min(self.errors, _RECENT)


@kernel
def _widening(age: float) -> float:
    return math.exp(_WIDENING * math.log1p(age))
