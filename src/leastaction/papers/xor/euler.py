"""The paper's first-order model: Eqs. 10 and 12, stepped by Euler's method."""

import numpy as np

from leastaction import signals
from leastaction.continuous.equations import Equations, Options
from leastaction.continuous.mechanics import Mechanics
from leastaction.continuous.system import OdeSystem
from leastaction.laws.law import Law
from leastaction.native.state import Floats
from leastaction.network.forces import Forces
from leastaction.papers.xor.experiment import SPACING, Experiment, rows


def euler_path(experiment: Experiment, law: Law, seed: int, until: float) -> Floats:
    """The weights at the times 0, Δt, … `until`, from the right-hand side that `simulate` uses."""
    network, signal = experiment._start(seed), signals.xor()
    source = signal._source(network.inputs, network.outputs)
    mechanics, forces = Mechanics.of(law, network, False), Forces.of(experiment.potential, network)
    system = OdeSystem(Equations.of(network, mechanics, source, forces, Options()), signal, None, 1)
    states = [system.first_state(network.weights, at_rest=True)]
    for t in rows(until)[0].tolist():
        system.cover(t, t)
        z = states[-1]
        states.append(z + SPACING * system.slope(0.0, z, system.stretch, system.rate))
    return np.array(states)[:, : network.weights.size]
