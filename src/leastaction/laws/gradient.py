"""The first-order limit of the constrained law (Betti et al. 2020, Eqs. 10 to 12)."""

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.laws.law import Law, Motion, add_scaled, default_rate, split
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.passes import Passes


class Gradient(Law):
    """γ Ẇ = −∇V: backpropagation. On rows τ apart it is SGD with the learning rate τ/γ.

    `friction` is γ, a number or one value a weight. Left out, it follows τ, at a learning rate
    that suits standardised data.
    """

    _reads_curvature = False

    def __init__(self, friction: ArrayLike | None = None) -> None:
        self.friction = checks.positives("friction", friction)

    def _start(self, network: Network) -> "GradientMotion":
        net, timed = Passes.of(network), self.friction is not None
        rate = 1 / self.friction if timed else default_rate(network.neurons)
        amount, mobility = split(net, "friction", rate)
        return GradientMotion(
            net=net,
            rests=True,
            needs_spacing=timed,
            rate=amount,
            mobility=mobility,
            weights=net.stored("weights", network.weights),
            delta=np.zeros_like(net.x),
        )


class GradientMotion(Motion):
    """The weights alone: without mass they have no velocity."""

    rate: float
    mobility: Floats
    weights: Kept[Floats]
    delta: Floats

    def predicted_weights(self) -> Floats:
        return self.weights

    @kernel
    def predict(self) -> None:
        self.net.forward(self.weights)

    @kernel
    def learn(self, forces: Forces) -> bool:
        rate = self.row_rate()
        self.net.backpropagate(self.delta, self.weights, forces.gradient)
        if not self.is_tame(rate, self.delta):
            return False
        self.net.push(self.weights, -rate, self.delta, self.mobility)
        return True

    @kernel
    def pull(self, slope: Floats, residual: float) -> None:
        add_scaled(self.weights, -self.row_rate() * residual, slope, self.mobility)

    @kernel
    def row_rate(self) -> float:
        """τ/γ."""
        return self.rate * self.spacing if self.needs_spacing else self.rate
