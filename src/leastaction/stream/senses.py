"""Raw inputs as the features that the networks see: scaled, and with gaps filled in."""

import math

import numpy as np

from leastaction.native.algebra import scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State
from leastaction.stream.scaling import COUNT, MEAN, Scales, standard

_CLIP = 5.0  # standard deviations
_STALE = 10.0  # rows in which a missing input fades from its last value to its mean


class Senses(State):
    """For each input, its scale and its last trusted value."""

    scales: Scales
    held: Kept[Floats]
    next_held: Floats
    wild: Kept[int] = 0
    next_wild: int = 0

    @classmethod
    def of(cls, inputs: int) -> "Senses":
        """Senses that have seen nothing."""
        return cls(scales=Scales.of(inputs), held=np.zeros(inputs), next_held=np.zeros(inputs))

    @kernel
    def sense(self, features: Floats, x: Floats, rows: float) -> None:
        """The features of a row that comes this many spacings after the last. Keep nothing."""
        self.next_wild = self.wild
        for i in range(x.size):
            wild, statistics, value = self.scales.consider(i, x[i]), self.scales.next[i], x[i]
            if math.isnan(value):
                mean = statistics[MEAN]
                value = mean + (self.held[i] - mean) * math.exp(-rows / _STALE)
            self.next_wild += wild
            self.next_held[i] = self.held[i] if wild else value
            features[i] = standard(statistics, value, _CLIP) if statistics[COUNT] else 0.0

    @kernel
    def adopt(self) -> None:
        """Keep what the last row showed."""
        self.scales.adopt()
        scale(self.held, 1.0, self.next_held)
        self.wild = self.next_wild
