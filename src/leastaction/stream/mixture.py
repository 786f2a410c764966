"""Weights for a head's members, from the errors of the predictions that they really issued."""

import math

import numpy as np

from leastaction.native.algebra import scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, Kept, State

_DISCOUNT = 0.99  # a label
_POWER, _POWER_A_LABEL = 10.0, 0.3


class Mixture(State):
    """A member's weight is a negative power of its discounted squared error.

    Rows that come straight after a label have their own table, the second, and followers are in
    that one alone.
    """

    follows: Ints
    losses: Kept[Floats]
    counts: Kept[Ints]
    weights: Kept[Floats]

    @classmethod
    def of(cls, follows: list[bool]) -> "Mixture":
        """Equal weights on all but the followers."""
        serves = np.tile(1.0 - np.array(follows), (2, 1))
        return cls(
            follows=np.array(follows, int),
            losses=0 * serves,
            counts=np.zeros(2, int),
            weights=serves / serves[0].sum(),
        )

    @kernel
    def blend(self, outputs: Floats, table: int) -> float:
        """The weighted mean of the members' outputs."""
        total = 0.0
        for k in range(outputs.size):
            total += self.weights[table, k] * outputs[k]
        return total

    @kernel
    def score(self, errors: Floats, table: int) -> None:
        """Count each member's error on one label, and weigh the members anew."""
        losses, weights, least, total = self.losses[table], self.weights[table], math.inf, 0.0
        self.counts[table] += 1
        for k in range(errors.size):
            if table or not self.follows[k]:
                losses[k] = _DISCOUNT * losses[k] + errors[k] ** 2 + 1e-100
                least = min(least, losses[k])
        power = min(_POWER, _POWER_A_LABEL * self.counts[table])
        for k in range(errors.size):
            weights[k] = (least / losses[k]) ** power if losses[k] else 0.0
            total += weights[k]
        scale(weights, 1.0 / total, weights)
        if not self.counts[1]:
            scale(self.weights[1], 1.0, weights)
