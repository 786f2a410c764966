"""Class probabilities from scores, calibrated online on predictions really issued."""

import math

import numpy as np

from leastaction.native.algebra import scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_SUREST = 0.98  # of a score
_MEMORY = 0.998  # the share of the evidence that outlasts a label
_CONVICTION = 5.0  # the evidence that the first sharpness counts for
_BLUNTEST, _SHARPEST = 0.02, 3.0


class Calibration(State):
    """A softmax of β atanh(score), with β found by Newton's steps on the log loss.

    With two classes and β = ½, that is the probability (1 + score)/2. As in a blend, rows that
    come straight after a label have a table of their own.
    """

    sharpness: Kept[Floats]
    evidence: Kept[Floats]
    counts: Kept[Floats]

    @classmethod
    def new(cls) -> "Calibration":
        """A calibration that takes scores at their word."""
        return cls(sharpness=np.full(2, 0.5), evidence=np.zeros(2), counts=np.zeros(2))

    @kernel
    def apply(self, chances: Floats, scores: Floats, table: int) -> None:
        """Write each class's probability."""
        sharpness, total = self.sharpness[table if self.counts[table] else 1 - table], 0.0
        for k in range(chances.size):
            chances[k] = math.exp(sharpness * _odds(scores[k]))
            total += chances[k]
        scale(chances, 1.0 / total, chances)

    @kernel
    def record(self, chances: Floats, scores: Floats, table: int, rank: int) -> None:
        """Learn from the scores that were issued for a row of this class."""
        self.counts[table] += 1.0
        self.apply(chances, scores, table)
        mean = square = 0.0
        for k in range(chances.size):
            mean += chances[k] * _odds(scores[k])
            square += chances[k] * _odds(scores[k]) ** 2
        slope = _odds(scores[rank]) - mean
        self.evidence[table] = _MEMORY * self.evidence[table] + 0.5 * (square - mean**2 + slope**2)
        sharpness = self.sharpness[table] + slope / (self.evidence[table] + _CONVICTION)
        self.sharpness[table] = min(max(sharpness, _BLUNTEST), _SHARPEST)


@kernel
def _odds(score: float) -> float:
    return 2.0 * math.atanh(_SUREST * score)
