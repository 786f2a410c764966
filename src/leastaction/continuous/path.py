"""What a simulation returns."""

from dataclasses import dataclass
from typing import NamedTuple

from leastaction.native.state import Floats
from leastaction.network.network import Network


class Energy(NamedTuple):
    """One value a time. kinetic + potential + dissipated − work is constant."""

    kinetic: Floats
    potential: Floats
    dissipated: Floats
    """By friction, since the start."""
    work: Floats
    """Done by the signal since the start: by moving the inputs, and by changing the potential."""


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """A trajectory, with one row for each of the times `t`."""

    t: Floats
    weights: Floats
    """In the order of `Network.weights`."""
    neurons: Floats
    multipliers: Floats
    """δ = λ/ϖ, one a neuron."""
    violation: Floats
    """G, one a neuron."""
    energy: Energy
    network: Network
    """The network at the end of the run."""

    def __repr__(self) -> str:
        return f"Path({self.t.size} times from {self.t[0]:g} to {self.t[-1]:g}, {self.network!r})"
