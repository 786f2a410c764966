"""The scales of the Green's function and each feature's relevance, which the evidence moves."""

import math
from typing import NamedTuple

import numpy as np

from leastaction.laws.green.lags import LAGS, MEMORIES, WINDOWS
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

# The scales. Variances are in the target's, and times in usual gaps between labels.
(
    LINEAR,  # a, the variance of the part that is linear in the features
    CURVED,  # b, that of the Matérn part
    BENDS,  # c, which shortens that part's reach
    DRIFT,  # d, the share of both parts that changes with time
    DRIFT_TIME,
    QUICK,  # s₁, the variance of an offset that soon passes
    QUICK_TIME,
    SLOW,  # s₂, that of a lasting one
    SLOW_TIME,
    NOISE,  # r
    SCALES,
) = range(11)

# In octaves from the usual gap between labels: a lag is late from the first below it, and is left
# out from the second above it.
_PROMPT, _PLAUSIBLE = 1.0, 6.5
_RATE, _INERTIA, _MEMORY, _LEAST_SLOPE = 0.5, 0.5, 0.95, 0.3  # Adam's α, β₁, β₂ and ε
_BOLD, _CALMEST = 50, 0.35  # after so many steps α falls as their root, down to this share
_FURTHEST = 12.0  # of a logarithm from its prior


class Beliefs(NamedTuple):
    """What the law assumes before any label. A saved model keeps its own."""

    medians: tuple[float, ...] = (0.25, 0.6, 0.15, 0.1, 50.0, 0.1, 2.0, 0.1, 30.0, 0.12)  # scales
    favours: tuple[float, float, float] = (1.2, -0.7, 0.3)  # log relevance: value, window, mean
    falls: tuple[float, float] = (0.1, 0.5)  # its fall with each octave, and with each late one
    deviations: tuple[float, float, float, float] = (1.5, 1.5, 1.5, 0.5)  # scale, v, u, w


class Priors(State):
    """Each logarithm is Gaussian, and that of a relevance is u(input) + v(lag) + w(input, lag).

    `offsets` are their distances from their medians: the scales', then v, and then u and w for
    each input. They climb the log evidence plus the log prior by Adam (Kingma and Ba 2015).
    """

    medians: Floats
    octaves: Floats  # of each lag
    favours: Floats
    falls: Floats
    deviations: Floats
    offsets: Kept[Floats]
    momentum: Kept[Floats]
    power: Kept[Floats]
    steps: Kept[int] = 0
    gradient: Floats  # of the log evidence
    scales: Floats

    @classmethod
    def of(cls, beliefs: Beliefs, inputs: int) -> "Priors":
        """Priors at their medians."""
        octaves = np.append(np.arange(1.0 + WINDOWS), np.log2(MEMORIES))
        scale, v, u, w = beliefs.deviations
        deviations = np.array([scale] * SCALES + [v] * LAGS + ([u] + [w] * LAGS) * inputs, float)
        zeros = np.zeros(deviations.size)
        return cls(
            medians=np.array(beliefs.medians, float),
            octaves=octaves,
            favours=np.repeat(beliefs.favours, [1, WINDOWS, len(MEMORIES)]),
            falls=np.array(beliefs.falls, float),
            deviations=deviations,
            offsets=zeros,
            momentum=zeros,
            power=zeros,
            gradient=zeros,
            scales=np.zeros(SCALES),
        )

    def inherit(self, old: "Priors") -> None:
        """Take over what the evidence said of the first inputs."""
        size, self.steps = old.offsets.size, old.steps
        self.offsets[:size], self.momentum[:size] = old.offsets, old.momentum
        self.power[:size] = old.power

    @kernel
    def forget(self) -> None:
        """Be at the medians again."""
        self.steps = 0
        fill(self.offsets, 0.0)
        fill(self.momentum, 0.0)
        fill(self.power, 0.0)

    @kernel
    def set_scales(self) -> None:
        """Bring `scales` up to date with the offsets."""
        for k in range(SCALES):
            self.scales[k] = self.medians[k] * math.exp(self.offsets[k])

    @kernel
    def relevance(self, i: int, lag: int, gap: float) -> float:
        """ρ, where labels are so many rows apart. It is 0 for a lag too long to be plausible."""
        octave, usual = self.octaves[lag], math.log2(gap)
        if octave >= usual + _PLAUSIBLE:
            return 0.0
        late = max(octave - max(usual - _PROMPT, 0.0), 0.0)
        median = self.favours[lag] - self.falls[0] * octave - self.falls[1] * late
        offsets, own = self.offsets, self.place_of(i)
        return math.exp(median + offsets[SCALES + lag] + offsets[own] + offsets[own + 1 + lag])

    @kernel
    def place_of(self, i: int) -> int:
        """Where an input's u is among the offsets."""
        return SCALES + LAGS + i * (1 + LAGS)

    @kernel
    def add_slope(self, i: int, lag: int, slope: float) -> None:
        """Count the slope of the log evidence along a feature's log relevance."""
        self.gradient[SCALES + lag] += slope
        self.gradient[self.place_of(i)] += slope
        self.gradient[self.place_of(i) + 1 + lag] += slope

    @kernel
    def plan_step(self) -> None:
        """Take in the gradient. The offsets stay as they are until `take_step`."""
        self.steps += 1
        for k in range(self.offsets.size):
            slope = self.gradient[k] - self.offsets[k] / self.deviations[k] ** 2
            self.momentum[k] += (1.0 - _INERTIA) * (slope - self.momentum[k])
            self.power[k] += (1.0 - _MEMORY) * (slope * slope - self.power[k])

    @kernel
    def take_step(self) -> None:
        """Move the offsets as planned."""
        if not self.steps:
            return
        rate = _RATE / (1.0 - math.pow(_INERTIA, self.steps))
        rate *= max(math.sqrt(min(_BOLD / self.steps, 1.0)), _CALMEST)
        unbias = 1.0 / (1.0 - math.pow(_MEMORY, self.steps))
        for k in range(self.offsets.size):
            step = rate * self.momentum[k] / (math.sqrt(unbias * self.power[k]) + _LEAST_SLOPE)
            self.offsets[k] = min(max(self.offsets[k] + step, -_FURTHEST), _FURTHEST)
