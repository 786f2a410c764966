"""The three laws in one form: χ(D) w = gain · force, among neurons that may have mass."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastaction.errors import InputError
from leastaction.laws.constrained import Constrained
from leastaction.laws.dissipative import Dissipative
from leastaction.laws.gradient import Gradient
from leastaction.laws.law import Law
from leastaction.laws.riccati import Riccati
from leastaction.native.state import Floats
from leastaction.network.activations import RELU
from leastaction.network.network import Network


@dataclass(frozen=True)
class Mechanics:
    """A law's parameters on one network."""

    chi: Floats  # monic, from the constant term up
    gain: Floats  # one a weight
    neuron_mass: float = 0.0
    damping: float | None = None

    @classmethod
    def of(cls, law: Law, network: Network, weighted: bool) -> "Mechanics":
        """Read a law. Under a general weighting, the damping comes later."""
        if isinstance(law, Riccati):
            raise InputError(
                "the Riccati law learns from rows only, so give it to la.Learner; "
                "simulate takes a Constrained, Gradient or Dissipative law"
            )
        if weighted and not isinstance(law, Constrained):
            raise InputError(f"only the Constrained law takes a weighting, not {law!r}")
        if isinstance(law, Constrained):
            return cls._constrained(law, network, weighted)
        if isinstance(law, Gradient):
            _require(law, "friction")
            return cls(np.array([0.0, 1.0]), _each("friction", 1 / law.friction, network))
        if isinstance(law, Dissipative):
            names = ("damping", "mass") if law.roots is None else ("gain",)
            _require(law, *names)
            gain = _each(names[-1], law._gain(np.nan), network)
            return cls(law._characteristic().coefficients, gain, damping=law.damping)
        raise InputError(f"simulate takes a Constrained, Gradient or Dissipative law, not {law!r}")

    @classmethod
    def _constrained(cls, law: Constrained, network: Network, weighted: bool) -> "Mechanics":
        _require(law, "neuron_mass", "weight_mass", *([] if weighted else ["damping"]))
        if weighted and law.damping is not None:
            raise InputError("the weighting sets the damping, so leave damping out of the law")
        if law.neuron_mass and any(group.activation == RELU for group in network._groups):
            raise InputError(
                "neurons with mass need a second derivative, which ReLU lacks; "
                "use softplus, or neuron_mass=0"
            )
        gain = _each("weight_mass", 1 / law.weight_mass, network)
        return cls(np.array([0.0, law.damping or 0.0, 1.0]), gain, law.neuron_mass, law.damping)

    @property
    def order(self) -> int:
        """How many derivatives of each weight the state holds, the weight included."""
        return self.chi.size - 1

    def stored_energy(self, derivatives: Floats) -> tuple[Floats, Floats]:
        """The weights' kinetic and elastic energy, from an array [time, derivative, weight].

        The power ẇ χ(D) w / gain, integrated by parts, is the rate of these two plus the
        dissipation. For χ = s² + ϑs the kinetic part is ½ m ẇ².
        """

        def pair(i: int, k: int) -> Floats:
            return (derivatives[:, i] * derivatives[:, k]) @ (1 / self.gain)

        kinetic = np.zeros(len(derivatives))
        for k in range(2, self.order + 1):
            for i in range(1, k // 2 + 1):
                kinetic -= (-1) ** i * self.chi[k] * pair(i, k - i) / (2 if 2 * i == k else 1)
        return kinetic, self.chi[0] * pair(0, 0) / 2


def _require(law: Law, *names: str) -> None:
    if missing := [name for name in names if getattr(law, name) is None]:
        raise InputError(
            f"{law!r} needs {', '.join(missing)} in continuous time, "
            "where there is no row spacing to take a default from"
        )


def _each(name: str, values: Any, network: Network) -> Floats:
    count = network.weights.size
    if np.ndim(values) and np.size(values) != count:
        raise InputError(f"{name} has {np.size(values)} values for a network of {count} weights")
    return np.full(count, values, float)
