"""A target with a base has a *spare* head too, which does without it in case it fails."""

import math

import numpy as np

from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_OWN, _SPARE, _COUNT = range(3)
_DISCOUNT, _FURTHEST = 0.9, 3.0  # a label; and the most that an error counts for, in deviations
_ODDS, _POWER = 100.0, 4.0  # on the base at first; and on the ratio of the losses in the end


class Spares(State):
    """How much each target's spare head counts, by both heads' recent errors."""

    losses: Kept[Floats]  # a row a target
    shares: Floats  # on the row last predicted

    @classmethod
    def of(cls, targets: int) -> "Spares":
        """They have scored no label."""
        return cls(losses=np.zeros((targets, 3)), shares=np.zeros(targets))

    @kernel
    def weigh(self, k: int, alone: bool, learned: float) -> float:
        """Set a spare's share, which is all if it is to answer `alone`.

        The head with the base has `learned` this share of the labels, and is favoured accordingly.
        """
        own = self.losses[k]
        ratio = min((own[_SPARE] + 1e-12) / (own[_OWN] + 1e-12), 1e6)
        odds = _ODDS**learned * ratio ** min(0.5 * own[_COUNT], _POWER)
        self.shares[k] = 1.0 if alone else 1.0 / (1.0 + odds)
        return float(self.shares[k])

    @kernel
    def score(self, k: int, error: float, spare_error: float) -> None:
        """Count a label that at least one of them came near. Errors are in deviations."""
        if math.isfinite(error + spare_error) and min(abs(error), abs(spare_error)) < _FURTHEST:
            own = self.losses[k]
            own[_OWN] = _DISCOUNT * own[_OWN] + min(abs(error), _FURTHEST) ** 2
            own[_SPARE] = _DISCOUNT * own[_SPARE] + min(abs(spare_error), _FURTHEST) ** 2
            own[_COUNT] += 1.0
