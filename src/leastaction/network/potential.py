"""Potentials V(t, x_out): what users choose, and the compiled form that the laws read."""

import math
from dataclasses import dataclass

import numpy as np

from leastaction.errors import InputError
from leastaction.native.algebra import combine, fill, scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, State
from leastaction.network.activations import LINEAR, sigmoid, softplus
from leastaction.network.network import Network

SQUARED, LOGISTIC, SOFTMAX = range(3)

_LEAST_VARIANCE = 1e-12  # keeps a saturated class's residual finite; the gradient stays exact


class Potential:
    """A penalty on a network's outputs."""

    _loss = SQUARED


@dataclass(frozen=True)
class Squared(Potential):
    """V = ½ |x_out − y|², over the outputs that have a label."""


@dataclass(frozen=True)
class Logistic(Potential):
    """Cross-entropy for each labelled output on its own. Outputs are logits, labels in [0, 1]."""

    _loss = LOGISTIC


@dataclass(frozen=True)
class Softmax(Potential):
    """Cross-entropy over all outputs, which are logits. A label is a vector that sums to 1."""

    _loss = SOFTMAX


class Forces(State):
    """A potential near the present outputs, as a sum of squares ½ Σ (slope · dx + residual)².

    That form gives a first-order law its gradient, an implicit step its curvature, and a
    least-squares law its observations.
    """

    loss: int
    slopes: Floats
    residuals: Floats
    count: int = 0  # how many of the squares are in use
    gradient: Floats
    value: float = 0.0
    shown: Floats  # the outputs as users see them

    @classmethod
    def of(cls, potential: Potential | None, network: Network) -> "Forces":
        """Check a potential against a network, and compile it."""
        potential = Squared() if potential is None else potential
        if not isinstance(potential, Potential):
            raise InputError(f"potential must come from leastaction.potentials: {potential!r}")
        if potential._loss != SQUARED and network._groups[-1].activation != LINEAR:
            raise InputError(f"{potential!r} takes logits, so the network needs output='linear'")
        outputs = network.outputs
        return cls(
            loss=potential._loss,
            slopes=np.zeros((outputs, outputs)),
            residuals=np.zeros(outputs),
            gradient=np.zeros(outputs),
            shown=np.zeros(outputs),
        )

    @kernel
    def show(self, x: Floats) -> None:
        """Fill `shown` with the outputs, or with the probabilities that they stand for."""
        if self.loss == SQUARED:
            scale(self.shown, 1.0, x)
        elif self.loss == LOGISTIC:
            for i in range(x.size):
                self.shown[i] = sigmoid(x[i])
        else:
            normaliser = _log_sum_exp(x)
            for i in range(x.size):
                self.shown[i] = math.exp(x[i] - normaliser)

    @kernel
    def evaluate(self, x: Floats, y: Floats) -> None:
        """Expand the loss at the outputs x, for labels y in which NaN is missing."""
        self.count, self.value = 0, 0.0
        fill(self.gradient, 0.0)
        self.show(x)
        normaliser = _log_sum_exp(x) if self.loss == SOFTMAX else 0.0
        for i in range(x.size):
            if math.isnan(y[i]):
                continue
            p, slope = self.shown[i], self.slopes[self.count]
            fill(slope, 0.0)
            if self.loss == SQUARED:
                root = 1.0
                self.value += 0.5 * (p - y[i]) ** 2
            elif self.loss == LOGISTIC:
                root = math.sqrt(max(p * (1.0 - p), _LEAST_VARIANCE))
                self.value += softplus(x[i]) - y[i] * x[i]
            else:
                root = math.sqrt(max(p, _LEAST_VARIANCE))
                scale(slope, -root, self.shown)
                self.value += y[i] * (normaliser - x[i])
            slope[i] += root
            self.add_square((p - y[i]) / root)

    @kernel
    def add_square(self, residual: float) -> None:
        """Accept the slope that has been written to the next free row."""
        self.residuals[self.count] = residual
        combine(self.gradient, self.gradient, residual, self.slopes[self.count])
        self.count += 1


@kernel
def _log_sum_exp(x: Floats) -> float:
    top, total = -math.inf, 0.0
    for value in x:
        top = max(top, value)
    for value in x:
        total += math.exp(value - top)
    return top + math.log(total)
