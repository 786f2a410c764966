"""The task: what is learned, how one run goes, and how it is scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks, signals
from leastaction.continuous.path import Path
from leastaction.continuous.simulate import simulate
from leastaction.errors import InputError
from leastaction.laws.constrained import Constrained
from leastaction.laws.gradient import Gradient
from leastaction.laws.law import Law
from leastaction.models.learner import Learner
from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.network.potential import Potential

CORNERS = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
TARGETS = np.array([-1.0, 1.0, 1.0, -1.0])
DISC_RADIUS = 0.2
SPACING = 0.1  # the paper's Δt
TOLERANCE = 1.49e-8  # its rtol and atol
POINTS_A_DISC = 250

_GRAPH = Network.layered([2, 2, 1], output="tanh")


@dataclass(frozen=True)
class Experiment:
    """The 2020 paper's experiment. Pass any of these to change it.

    Args:
        network: any graph with two inputs and one output. Each run draws its own weights.
        law: makes the second-order model's law from m_x, m_W and ϑ.
        potential: from `leastaction.potentials`, for targets of ±1; by default the squared loss.
        until: T, the length of a run.
    """

    network: Network = _GRAPH
    law: Callable[[float, float, float], Law] = Constrained
    potential: Potential | None = None
    until: float = 2000.0

    def __post_init__(self) -> None:
        network = self.network
        if not isinstance(network, Network) or (network.inputs, network.outputs) != (2, 1):
            raise InputError(f"XOR needs a Network with 2 inputs and 1 output, not {network!r}")
        if not callable(self.law):
            raise InputError(f"law must be a function of m_x, m_W and ϑ, not {self.law!r}")
        if not (checks.positive("until", self.until) or 0) >= SPACING:
            raise InputError(f"until must be at least one row, {SPACING}, not {self.until}")

    def _start(self, seed: int) -> Network:
        """The network with every weight and bias drawn from U(−√2, √2)."""
        draws = np.random.default_rng(seed).uniform(-1, 1, self.network.weights.size)
        return self.network.with_weights(math.sqrt(2) * draws)

    def _sampled(self, law: Law, seed: int) -> Network:
        """The network after learning from rows Δt apart."""
        learner = self._learner(law, seed)
        learner.run(*rows(self.until))
        return learner.network

    def _sampled_path(
        self, law: Law, seed: int, until: float, stride: int
    ) -> tuple[Floats, Floats]:
        """Times and weights, every `stride` rows. A row at t acts until t + Δt."""
        learner, (t, X, Y) = self._learner(law, seed), rows(until)
        times, weights = [0.0], [learner.network.weights]
        for first in range(0, len(t), stride):
            chunk = slice(first, first + stride)
            learner.run(t[chunk], X[chunk], Y[chunk])
            times.append(t[chunk][-1] + SPACING)
            weights.append(learner.network.weights)
        return np.array(times), np.array(weights)

    def _solved(
        self,
        law: Law,
        seed: int,
        times: Floats,
        tolerance: float = TOLERANCE,
        restarts: ArrayLike = (),
        **options: Any,
    ) -> Path:
        """The law in continuous time, by LSODA. It starts anew at each switch and restart."""
        signal = signals.xor(times[-1])
        signal._switches = np.union1d(signal.switches, restarts)
        return simulate(
            self._start(seed),
            law,
            signal,
            float(times[-1]),
            potential=self.potential,
            times=times,
            rtol=tolerance,
            atol=tolerance,
            **options,
        )

    def _learner(self, law: Law, seed: int) -> Learner:
        return Learner(self._start(seed), law, spacing=SPACING, potential=self.potential, buffer=1)


def baseline(rate: float) -> Law:
    """Stochastic gradient descent with this learning rate η = Δt/γ."""
    return Gradient(SPACING / rate)


@cache
def rows(until: float) -> tuple[Floats, Floats, Floats]:
    """The signal at the times 0, Δt, … before `until`. An unsupervised row's label is NaN."""
    signal = signals.xor()
    t = SPACING * np.arange(round(until / SPACING), dtype=np.float64)
    labels = [signal.target(time) for time in t]
    Y = np.array([math.nan if y is None else np.ravel(y)[0] for y in labels])
    return t, np.array([signal.inputs(time)[0] for time in t]), Y


def score(network: Network) -> list[float]:
    """Acc and Loss on the corners, then Acc2 and Loss2 on the discs around them."""
    measures = []
    for points in CORNERS, disc_points():
        outputs = network(points)[..., 0]
        measures += [np.mean(outputs * TARGETS > 0), np.mean((outputs - TARGETS) ** 2)]
    return [float(measure) for measure in measures]


@cache
def disc_points() -> Floats:
    """Points uniform over each disc, the same for every run: (point, corner, coordinate)."""
    area, turn = np.random.default_rng(0).random((2, POINTS_A_DISC, len(CORNERS)))
    offsets = DISC_RADIUS * np.sqrt(area) * np.exp(2j * np.pi * turn)
    points: Floats = CORNERS + np.stack([offsets.real, offsets.imag], axis=-1)
    return points
