"""The end point of the path of least action: Mortensen's (1968) minimum-energy estimator."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.errors import InputError
from leastaction.laws.covariance import Covariance, block_for
from leastaction.laws.law import Law, Motion
from leastaction.native.algebra import assign, combine, dot, fill, multiply, scale, unsigned
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, Kept
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.passes import Passes

_NOISE = 0.1
_DRIFT = 1e-4  # the default q, in priors a row
_CEILING = 1e8  # on a variance, in priors or rows of drift
_LOGIT_PRIOR, _LOGIT_VARIANCE = 0.1, 25.0  # the widest prior of a weight, and of a neuron's arcs
_JITTER = 1e-14  # of a variance, a label: more than rounding can take, so P stays definite


class Filter(NamedTuple):
    """The law's parameters, of which the first four have one value a weight."""

    prior: Floats
    decay: Floats
    drift: Floats
    ceiling: Floats
    damping: float
    noise: float
    block: int


class Riccati(Law):
    """The weights are the end of the path that minimises the action, found causally.

    The action is ½ |w(0) − w₀|²/p₀ + ∫ e^{ϑs} ½ μ |α₀ w + α₁ ẇ|² ds + Σ_k e^{ϑ t_k} V_k / r. Its
    minimiser is a fading-memory extended Kalman filter: exact for a linear network, and a
    Gauss–Newton approximation otherwise.

    Args:
        operator: [α₀, α₁], by default [0, 1]. Weights decay at the rate α₀/α₁.
        damping: ϑ, the rate at which the past is forgotten. By default 0.
        mass: μ. A weight drifts by a variance of 1/(μ α₁²) in unit time. Left out, that is 1e-4
            of the prior a row, until a variance is back at its prior.
        noise: r, the variance of a label's error. By default 0.1, and 1 under a cross-entropy or
            a `Loss`, which are likelihoods as they stand.
        prior: p₀, the variance of the first weights. By default 1. Under those losses it is 0.1,
            and 25/fan-in where more than 250 arcs lead to a neuron.
        block: how many weights share a block of the covariance. Left out, all do up to 512.
            Beyond that the blocks shrink gradually, to 128 at 2,048 weights.

    α₀, `mass` and `prior` take a number or one value a weight.
    """

    _in_rows = False  # time is counted in rows in every parameter
    _ceiling = _CEILING

    def __init__(
        self,
        operator: Sequence[ArrayLike] | None = None,
        damping: float | None = None,
        mass: ArrayLike | None = None,
        noise: float | None = None,
        prior: ArrayLike | None = None,
        *,
        block: int | None = None,
    ) -> None:
        self.operator = None if operator is None else _checked_operator(operator)
        self.damping = checks.positive("damping", damping, or_zero=True)
        self.mass = checks.positives("mass", mass)
        self.noise = checks.positive("noise", noise)
        self.prior = checks.positives("prior", prior)
        self.block = None if block is None else checks.whole("block", block, 1)

    def _fits_any_network(self) -> bool:
        return super()._fits_any_network() and not (self.operator and np.ndim(self.operator[0]))

    def _for_likelihood(self, fan_ins: Floats) -> "Riccati":
        """A cross-entropy has next to no curvature where it is confidently wrong. A label then
        moves the logits by their whole variance, so the prior must keep that moderate."""
        law = copy.copy(self)
        law.noise = self.noise or 1.0
        if self.prior is None:
            law.prior = _LOGIT_VARIANCE / np.maximum(fan_ins, _LOGIT_VARIANCE / _LOGIT_PRIOR)
        return law

    def _filter(self, by_weight: Callable[[str, Any], Floats]) -> "Filter":
        """The parameters with their defaults. `by_weight` gives a named one for each weight."""
        alpha_0, alpha_1 = self.operator or (0.0, 1.0)
        prior = by_weight("prior", 1.0 if self.prior is None else self.prior)
        if self.mass is None:
            drift = _DRIFT * prior
        else:
            drift = by_weight("mass", 1 / (self.mass * alpha_1**2))
        is_default = self.mass is None and not self.damping
        ceiling = np.minimum(np.maximum(prior, drift), 1e100) * (1 if is_default else self._ceiling)
        decay, block = by_weight("α₀", alpha_0 / alpha_1), self.block or block_for(prior.size)
        return Filter(
            prior, decay, drift, ceiling, self.damping or 0.0, self.noise or _NOISE, block
        )

    def _start(self, network: Network) -> "RiccatiMotion":
        net = Passes.of(network)
        weights = net.stored("weights", network.weights)
        prior, decay, drift, ceiling, damping, noise, block = self._filter(net.stored)
        changing = np.flatnonzero((decay > 0) | (damping > 0))
        ones = np.ones_like(weights)
        return RiccatiMotion(
            net=net,
            rests=True,
            paced=self._in_rows,
            needs_spacing=False,
            drifts_by_row=self.mass is None,
            damping=damping,
            noise=noise,
            decay=decay,
            drift=drift,
            ceiling=ceiling,
            first=changing[0] if changing.size else 0,
            stop=changing[-1] + 1 if changing.size else 0,
            weights=weights,
            covariance=Covariance.of(prior, block),
            ahead=weights,
            lasting=ones,
            growth=ones,
            elapsed=ones,
            jacobian=ones,
            gain=ones,
            delta=np.zeros_like(net.x),
        )


def _checked_operator(operator: Any) -> tuple[Any, float]:
    if not hasattr(operator, "__len__") or len(operator) != 2 or np.ndim(operator[1]):
        raise InputError(f"operator must be [α₀, α₁], such as [0, 1], not {operator!r}")
    alpha_1 = checks.positive("the operator's α₁", operator[1])
    return checks.positives("the operator's α₀", operator[0], or_zero=True), alpha_1


class RiccatiMotion(Motion):
    """ŵ and its covariance P. When it is `paced`, its time is counted in rows."""

    drifts_by_row: bool
    damping: float
    noise: float
    decay: Floats  # a
    drift: Floats  # q
    ceiling: Floats
    first: int  # the weights from `first` to `stop` are all that decay or fade
    stop: int
    weights: Kept[Floats]
    covariance: Covariance
    ahead: Floats  # ŵ after the gap
    lasting: Floats  # e^{−ah}
    growth: Floats  # e^{(ϑ/2 − a)h}
    elapsed: Floats  # ∫₀ʰ e^{(ϑ − 2a)s} ds
    jacobian: Floats
    gain: Floats
    delta: Floats

    def predicted_weights(self) -> Floats:
        return self.ahead

    def inherit(self, old: Self, weights: Ints, neurons: Ints) -> None:
        super().inherit(old, weights, neurons)
        self.covariance.inherit(old.covariance, self.stored_places(old, weights))

    @kernel
    def duration(self) -> float:
        """h, in the unit of the parameters."""
        return self.gap / self.spacing if self.paced else self.gap

    @kernel
    def predict(self) -> None:
        h, rate, lasting = self.duration(), 0.0, 1.0
        for i in range(self.first, self.stop):
            if self.decay[i] != rate:
                rate, lasting = self.decay[i], math.exp(-min(self.decay[i] * h, 300.0))
            self.lasting[i] = lasting
        multiply(self.ahead, self.weights, self.lasting)
        self.net.forward(self.ahead)

    @kernel
    def learn(self, forces: Forces) -> bool:
        if not dot(forces.gradient, forces.gradient) < math.inf:
            return False
        self.diffuse(self.duration())
        assign(self.weights, self.ahead)
        J = self.jacobian
        for k in range(forces.count):  # the squares are independent, so they can come one by one
            self.net.backpropagate(self.delta, self.ahead, forces.slopes[k])
            fill(J, 0.0)
            self.net.push(J, 1.0, self.delta, self.delta[:0])
            if k:
                self.pull(J, forces.residuals[k])
            else:
                self.observe(J, forces.residuals[k])
        return True

    @kernel
    def pull(self, slope: Floats, residual: float) -> None:
        combine(self.gain, self.weights, -1.0, self.ahead)
        self.observe(slope, residual + dot(slope, self.gain))

    @kernel
    def observe(self, J: Floats, residual: float) -> None:
        """Take in the square with the slope J, and this residual at the present weights."""
        gain = self.gain
        self.covariance.times(gain, J)
        variance = max(dot(J, gain), 0.0) + self.noise
        combine(self.weights, self.weights, -residual / variance, gain)
        scale(gain, 1.0 / math.sqrt(variance), gain)
        self.covariance.shrink(gain)

    @kernel
    def diffuse(self, h: float) -> None:
        """Solve Ṗ = (ϑ − 2a) P + q over the gap, with each variance held to its ceiling."""
        P, diagonal = self.covariance.entries, self.covariance.diagonal
        fill(self.elapsed, h)
        rate, growth, elapsed = 0.0, 1.0, h
        for i in range(self.first, self.stop):
            if self.damping - 2.0 * self.decay[i] != rate:
                rate = self.damping - 2.0 * self.decay[i]
                exponent = min(max(rate * h, -300.0), 300.0)
                growth = math.exp(0.5 * exponent)
                elapsed = math.expm1(exponent) / rate if rate else h
            room = math.sqrt(self.ceiling[i] / abs(P[diagonal[i]]))
            self.growth[i], self.elapsed[i] = min(growth, room), elapsed
        if self.stop:
            self.covariance.stretch(self.growth, self.first, self.stop)
        unit = 1.0 / self.spacing if self.drifts_by_row else 1.0
        for i in range(diagonal.size):
            at = unsigned(diagonal[i])
            added = min(unit * self.drift[i] * self.elapsed[i], self.ceiling[i] - P[at])
            P[at] += max(added, _JITTER * P[at])
