"""Weights for a head's members, from the errors of the predictions that they really issued."""

import math

import numpy as np

from leastaction.native.algebra import add_outer, assign, combine, dot, fill, matrix_vector, scale
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

_DISCOUNT, _SLOW_DISCOUNT = 0.985, 0.998  # a label, of the losses and of the products
_POWER, _BORROWED_POWER, _POWER_A_LABEL = 8.0, 3.0, 0.3
_RIDGE = 50.0
_RECENT, _OUTGROWN = 6, 60.0  # labels; and the most that a loss may be, over what those show
_LOWEST = -0.5  # of a weight
_TINY = 1e-100


class Blend(State):
    """Weights that sum to 1, and may be negative: a quick ranking, and a slow correction to it.

    The ranking v is a negative power of each member's discounted squared error. The correction u
    descends (v + u)ᵀ C (v + u) + λ Σ C_kk u_k², where C sums the products of the members' errors.
    That is stacking (Wolpert 1992), and lets errors cancel.
    """

    trust: Floats  # a factor on each member's ranking, which is 0 for one that takes no part
    ridge: float  # λ, in labels
    first: Floats  # weights
    young: int  # labels, within which a member is forgiven its first errors
    count: Kept[int] = 0
    losses: Kept[Floats]
    recent: Kept[Floats]  # each one's mean size of error over its last few labels
    products: Kept[Floats]  # C
    correction: Kept[Floats]
    weights: Kept[Floats]
    slope: Floats

    @classmethod
    def of(cls, trust: Floats, first: Floats, ridge: float = _RIDGE, young: int = 0) -> "Blend":
        """A blend whose first weights are in proportion to `first`."""
        zeros = np.zeros(len(trust))
        return cls(
            trust=trust,
            ridge=ridge,
            young=young,
            first=first / first.sum(),
            losses=zeros,
            recent=zeros,
            products=np.outer(zeros, zeros),
            correction=zeros,
            weights=first / first.sum(),
            slope=zeros,
        )

    @kernel
    def forget(self) -> None:
        """Have scored no label."""
        self.count = 0
        fill(self.losses, 0.0)
        fill(self.recent, 0.0)
        fill(self.products, 0.0)
        fill(self.correction, 0.0)
        assign(self.weights, self.first)

    @kernel
    def mean(self, outputs: Floats) -> float:
        """The weighted mean of the members' outputs."""
        return dot(self.weights, outputs)

    @kernel
    def score(self, errors: Floats, share: float, moved: bool) -> None:
        """Count a share of each member's error on one label, and weigh the members anew.

        A member that is right on a label that has not `moved` has not shown that it is better.
        """
        self.count += 1
        rate = share * moved / min(self.count, _RECENT)
        for k in range(errors.size):
            self.recent[k] += rate * (abs(errors[k]) - self.recent[k])
            errors[k] *= share
        products = span(self.products, 0, self.products.size)
        scale(products, _SLOW_DISCOUNT, products)
        add_outer(products, 1.0, errors, errors, span(errors, 0, 0))
        for k in range(errors.size):
            self.losses[k] = _DISCOUNT * self.losses[k] + errors[k] ** 2 + _TINY
            if moved and self.count <= self.young:
                self.forgive(k, (self.recent[k] ** 2 + _TINY) * _OUTGROWN / (1.0 - _DISCOUNT))
        self.rank(self.losses, min(_POWER, _POWER_A_LABEL * self.count))  # early, a loss is luck
        self.correct()

    @kernel
    def forgive(self, k: int, most: float) -> None:
        """A member that has become far better is not judged by its first errors."""
        if self.losses[k] > most:
            factor, self.losses[k] = most / self.losses[k], most
            for j in range(self.losses.size):
                self.products[k, j] = self.products[j, k] = factor * self.products[k, j]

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
        share = self.ridge * max(1.0 / self.count, 1.0 - _SLOW_DISCOUNT)
        combine(w, w, 1.0, u)
        matrix_vector(slope, C, w)
        for i in range(w.size):
            for j in range(i):
                if self.trust[i] and self.trust[j]:
                    own, other = share * C[i, i] + _TINY, share * C[j, j] + _TINY
                    curvature = max(C[i, i] + C[j, j] - 2.0 * C[i, j], 0.0) + own + other
                    trade = (slope[j] - slope[i] + other * u[j] - own * u[i]) / curvature
                    trade = min(max(trade, _LOWEST - w[i]), w[j] - _LOWEST)
                    w[i], u[i], w[j], u[j] = w[i] + trade, u[i] + trade, w[j] - trade, u[j] - trade
                    for k in range(w.size):
                        slope[k] += trade * (C[i, k] - C[j, k])
