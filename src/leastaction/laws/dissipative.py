"""Learning as a dissipative process (Gori, Maggini and Rossi 2016)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.errors import InputError
from leastaction.laws.characteristic import Characteristic
from leastaction.laws.law import Law, Motion, add_scaled, default_rate, split
from leastaction.laws.propagator import Propagator
from leastaction.native.algebra import assign, vector_matrix
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.passes import Passes

_DEFAULT_DAMPING = 2.0  # a row


class Dissipative(Law):
    """χ(D) w = −Σ_k ∇V_k δ(t − t_k) / (μ α_ℓ²): each label kicks weights that then move freely.

    With p(s) = Σ α_j s^j of degree ℓ, χ(s) = (−1)^ℓ p(s) p(−s − ϑ) / α_ℓ².

    Args:
        operator: α₀, α₁, …, α_ℓ. The default [0, 1] is plain velocity.
        damping: ϑ. Left out it is 2, and time in all the parameters is counted in rows.
        mass: μ, a number or one value a weight. Left out, a label finally moves the weights as
            far as a step of gradient descent that suits standardised data.
    """

    _reads_curvature = False

    def __init__(
        self,
        operator: ArrayLike | None = None,
        damping: float | None = None,
        mass: ArrayLike | None = None,
    ) -> None:
        self.operator = None if operator is None else checks.finite("operator", operator)
        self.damping = checks.positive("damping", damping, or_zero=True)
        self.mass = checks.positives("mass", mass)
        self.roots: Any = None
        self.gain: Any = None
        self._characteristic()

    @classmethod
    def from_roots(cls, roots: ArrayLike, gain: ArrayLike | None = None) -> "Dissipative":
        """The law whose χ has these roots, with `gain` in the place of 1/(μ α_ℓ²).

        Complex roots come in conjugate pairs. `gain` is a number or one value a weight.
        """
        law = cls()
        try:
            law.roots = np.real_if_close(np.array(roots, dtype=complex), tol=1e-300)
        except (TypeError, ValueError):
            raise InputError(f"roots must be numbers, not {roots!r}") from None
        law.gain = checks.positives("gain", gain)
        law._characteristic()
        return law

    def __repr__(self) -> str:
        text = super().__repr__()
        return text if self.roots is None else text.replace("(", ".from_roots(", 1)

    @property
    def _in_rows(self) -> bool:
        """Whether time is counted in rows in every parameter."""
        return self.roots is None and self.damping is None

    def _characteristic(self) -> Characteristic:
        if self.roots is not None:
            return Characteristic.from_roots(self.roots)
        operator = np.array([0.0, 1.0]) if self.operator is None else self.operator
        damping = _DEFAULT_DAMPING if self.damping is None else self.damping
        return Characteristic.from_operator(operator, damping)

    def _gain(self, rate: float) -> Any:
        """1/(μ α_ℓ²), or else the gain at which a label acts like a gradient step of `rate`."""
        if self.gain is not None:
            return self.gain
        if self.mass is not None:
            return 1 / (self.mass * (1.0 if self.operator is None else self.operator[-1] ** 2))
        return rate * self._characteristic().resistance

    def _start(self, network: Network) -> "DissipativeMotion":
        net, chi = Passes.of(network), self._characteristic()
        name = "mass" if self.roots is None else "gain"
        gain, mobility = split(net, name, self._gain(default_rate(network.neurons)))
        derivatives = np.zeros((chi.order, net.order.size))
        derivatives[0] = net.stored("weights", network.weights)
        return DissipativeMotion(
            net=net,
            rests=True,
            needs_spacing=False,
            paced=self._in_rows,
            propagator=Propagator.of(chi),
            kick=gain / chi.rate ** (chi.order - 1),
            mobility=mobility,
            derivatives=derivatives,
            moved=derivatives,
            delta=np.zeros_like(net.x),
        )


class DissipativeMotion(Motion):
    """Each weight with its derivatives, the k-th divided by the k-th power of χ's fastest rate.

    When it is `paced`, its time is counted in rows.
    """

    propagator: Propagator
    kick: float
    mobility: Floats
    derivatives: Kept[Floats]
    moved: Floats
    delta: Floats

    def predicted_weights(self) -> Floats:
        weights: Floats = self.moved[0]
        return weights

    def predicted_velocities(self) -> Floats:
        flow = self.propagator
        rate = flow.rate / self.spacing if self.paced else flow.rate
        velocities: Floats = rate * flow.generator[0] @ flow.matrix @ self.derivatives
        return velocities

    def displace(self, shift: Floats) -> None:
        self.derivatives[0] += shift

    @kernel
    def predict(self) -> None:
        self.propagator.cover(self.gap / self.spacing if self.paced else self.gap)
        vector_matrix(self.moved[0], self.propagator.matrix[0], self.derivatives)
        self.net.forward(self.moved[0])

    @kernel
    def learn(self, forces: Forces) -> bool:
        self.net.backpropagate(self.delta, self.moved[0], forces.gradient)
        if not self.is_tame(self.kick, self.delta):
            return False
        # `predict` has moved the weights themselves, and the highest derivative can move in place.
        matrix, last = self.propagator.matrix, len(self.derivatives) - 1
        for k in range(1, last):
            vector_matrix(self.moved[k], matrix[k], self.derivatives)
        vector_matrix(self.derivatives[last], matrix[last], self.derivatives)
        for k in range(last):
            assign(self.derivatives[k], self.moved[k])
        self.net.push(self.derivatives[last], -self.kick, self.delta, self.mobility)
        return True

    @kernel
    def pull(self, slope: Floats, residual: float) -> None:
        highest = self.derivatives[len(self.derivatives) - 1]
        add_scaled(highest, -self.kick * residual, slope, self.mobility)
