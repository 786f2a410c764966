"""What is compared, with settings that were chosen on the seeds from 100 up."""

from typing import NamedTuple

from leastaction.laws.constrained import Constrained
from leastaction.laws.dissipative import Dissipative
from leastaction.laws.gradient import Gradient
from leastaction.laws.law import Law
from leastaction.laws.riccati import Riccati
from leastaction.network.potential import Potential, Softmax
from leastaction.torch import Information, MotionCoherence

ADAM = "Adam"
ALONE, MOTION, BOTH = TERMS = "labels alone", "motion", "motion and information"
NEURONS = "maps", ""  # the motion term reads the maps, and the information term the logits
_DAMPING = 2.0  # a frame
_MEMORY = 300.0  # the frames over which every class should be used


class MotionMethod(NamedTuple):
    """`size` is Adam's rate, Riccati's prior, or how far a gradient of 1 finally moves a weight."""

    name: str
    size: float
    motion: float = 0.0
    information: float = 0.0

    @property
    def terms(self) -> str:
        return BOTH if self.information else MOTION if self.motion else ALONE

    def law(self) -> Law:
        mass = 1 / (_DAMPING * self.size)
        return {
            "Gradient": Gradient(friction=1 / self.size),
            "Dissipative": Dissipative(damping=_DAMPING, mass=mass),
            "Constrained": Constrained(neuron_mass=0.0, weight_mass=mass, damping=_DAMPING),
            "Riccati": Riccati(prior=self.size),
        }[self.name]

    def potential(self) -> Potential:
        potential: Potential = Softmax()
        if self.motion:
            potential += MotionCoherence(self.motion, layer=0)
        if self.information:
            potential += Information(_MEMORY, self.information, layer=1)
        return potential


METHODS = (
    MotionMethod(ADAM, 0.007),
    MotionMethod("Gradient", 0.06),
    MotionMethod("Gradient", 0.06, 0.03),
    MotionMethod("Gradient", 0.06, 0.06, 0.015),
    MotionMethod("Dissipative", 0.06),
    MotionMethod("Dissipative", 0.06, 0.03),
    MotionMethod("Dissipative", 0.06, 0.06, 0.015),
    MotionMethod("Constrained", 0.1),
    MotionMethod("Constrained", 0.1, 0.03),
    MotionMethod("Constrained", 0.1, 0.06, 0.015),
    MotionMethod("Riccati", 0.3),
    MotionMethod("Riccati", 0.3, 0.04),
    MotionMethod("Riccati", 0.3, 0.04, 0.015),
)
