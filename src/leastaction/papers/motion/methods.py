"""What is compared, with settings that were chosen on the seeds from 100 up."""

from collections.abc import Callable
from typing import Any, NamedTuple

from leastaction.laws.constrained import Constrained
from leastaction.laws.dissipative import Dissipative
from leastaction.laws.gradient import Gradient
from leastaction.laws.law import Law
from leastaction.laws.riccati import Riccati
from leastaction.network.potential import Penalty, Potential
from leastaction.torch import Information, MotionCoherence

ADAM = "Adam"
TERMS = "labels alone", "motion", "motion and information", "labels copied along their clips"
ALONE, MOTION, BOTH, COPIED = TERMS
_DAMPING = 0.1  # a step
_MEMORY = 50.0  # the steps over which every class should be used


class MotionMethod(NamedTuple):
    """`size` is Adam's rate, Riccati's prior, or how far a gradient of 1 finally moves a weight."""

    name: str
    size: float
    motion: float = 0.0
    information: float = 0.0
    copied: bool = False  # each label counts for every frame of its clip

    @property
    def terms(self) -> str:
        if self.copied:
            return COPIED
        return BOTH if self.information else MOTION if self.motion else ALONE

    def law(self) -> Law:
        mass = 1 / (_DAMPING * self.size)
        return {
            ADAM: Gradient(friction=1.0),  # it only finds the gradient for Adam
            "Gradient": Gradient(friction=1 / self.size),
            "Dissipative": Dissipative(damping=_DAMPING, mass=mass),
            "Constrained": Constrained(neuron_mass=0.0, weight_mass=mass, damping=_DAMPING),
            "Riccati": Riccati(prior=self.size, noise=1.0),
        }[self.name]

    def potential(self, loss: Callable[[Any], Any]) -> Potential:
        potential: Potential = Penalty(loss)
        if self.motion:
            potential += MotionCoherence(self.motion, layer=0)
        if self.information:
            potential += Information(_MEMORY, self.information, layer=1)
        return potential


METHODS = (
    MotionMethod(ADAM, 0.001),
    MotionMethod(ADAM, 0.01, 0.1),
    MotionMethod(ADAM, 0.01, 0.1, 0.2),
    MotionMethod(ADAM, 0.01, copied=True),
    MotionMethod("Gradient", 0.2),
    MotionMethod("Gradient", 0.2, 0.06, 0.1),
    MotionMethod("Dissipative", 0.2),
    MotionMethod("Dissipative", 0.3, 0.06, 0.3),
    MotionMethod("Constrained", 0.2),
    MotionMethod("Constrained", 0.3, 0.06, 0.3),
    MotionMethod("Riccati", 1.0),
    MotionMethod("Riccati", 1.0, 0.1, 0.2),
)
