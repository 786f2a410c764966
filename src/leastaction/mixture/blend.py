"""Weights for a head's members, from the errors of the predictions that they really issued."""

import math

import numpy as np

from leastaction.native.algebra import add_outer, combine, dot, matrix_vector, scale
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

_DISCOUNT, _SLOW_DISCOUNT = 0.985, 0.998  # a label, of the losses and of the products
_POWER, _BORROWED_POWER, _POWER_A_LABEL = 8.0, 3.0, 0.3
_RIDGE = 50.0
_LOWEST = -0.5  # of a weight
_TINY = 1e-100


class Blend(State):
    """Weights that sum to 1, and may be negative: a quick ranking, and a slow correction to it.

    The ranking v is a negative power of each member's discounted squared error. The correction u
    descends (v + u)ᵀ C (v + u) + λ |u|², where C sums the products of the members' errors. That is
    stacking (Wolpert 1992), and lets errors cancel.
    """

    trust: Floats  # a factor on each member's ranking, which is 0 for one that takes no part
    ridge: float  # λ, in labels of the best member's squared error
    count: Kept[int] = 0
    losses: Kept[Floats]
    products: Kept[Floats]  # C
    correction: Kept[Floats]
    weights: Kept[Floats]
    slope: Floats

    @classmethod
    def of(cls, trust: Floats, first: Floats, ridge: float = _RIDGE) -> "Blend":
        """A blend whose first weights are in proportion to `first`."""
        zeros = np.zeros(len(trust))
        return cls(
            trust=trust,
            ridge=ridge,
            losses=zeros,
            products=np.outer(zeros, zeros),
            correction=zeros,
            weights=first / first.sum(),
            slope=zeros,
        )

    @kernel
    def mean(self, outputs: Floats) -> float:
        """The weighted mean of the members' outputs."""
        return dot(self.weights, outputs)

    @kernel
    def score(self, errors: Floats) -> None:
        """Count each member's error on one label, and weigh the members anew."""
        self.count += 1
        products = span(self.products, 0, self.products.size)
        scale(products, _SLOW_DISCOUNT, products)
        add_outer(products, 1.0, errors, errors, span(errors, 0, 0))
        for k in range(errors.size):
            self.losses[k] = _DISCOUNT * self.losses[k] + errors[k] ** 2 + _TINY
        self.rank(self.losses, min(_POWER, _POWER_A_LABEL * self.count))  # early, a loss is luck
        self.correct()

    @kernel
    def borrow(self, other: "Blend") -> None:
        """Go by another blend's losses, gently, for want of any of its own."""
        self.rank(other.losses, min(_BORROWED_POWER, _POWER_A_LABEL * other.count))

    @kernel
    def rank(self, losses: Floats, power: float) -> None:
        """Set the weights to v."""
        weights, least, total = self.weights, math.inf, 0.0
        for k in range(weights.size):
            least = min(least, losses[k] if self.trust[k] else math.inf)
        for k in range(weights.size):
            weights[k] = self.trust[k] * (least / losses[k]) ** power if self.trust[k] else 0.0
            total += weights[k]
        scale(weights, 1.0 / total, weights)

    @kernel
    def correct(self) -> None:
        """Add the last u, and improve it by one exact trade between each pair of members."""
        C, w, u, slope = self.products, self.weights, self.correction, self.slope
        least = math.inf
        for k in range(w.size):
            least = min(least, C[k, k] if self.trust[k] else math.inf)
        ridge = self.ridge * least * max(1.0 / self.count, 1.0 - _SLOW_DISCOUNT) + _TINY
        combine(w, w, 1.0, u)
        matrix_vector(slope, C, w)
        for i in range(w.size):
            for j in range(i):
                if self.trust[i] and self.trust[j]:
                    curvature = max(C[i, i] + C[j, j] - 2.0 * C[i, j], 0.0) + 2.0 * ridge
                    trade = (slope[j] - slope[i] + ridge * (u[j] - u[i])) / curvature
                    trade = min(max(trade, _LOWEST - w[i]), w[j] - _LOWEST)
                    w[i], u[i], w[j], u[j] = w[i] + trade, u[i] + trade, w[j] - trade, u[j] - trade
                    for k in range(w.size):
                        slope[k] += trade * (C[i, k] - C[j, k])
