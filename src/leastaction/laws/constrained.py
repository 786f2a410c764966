"""Constrained neural units (Betti, Gori, Marullo and Melacci 2020) on sampled rows."""

import math

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.laws.implicit import ImplicitStep
from leastaction.laws.law import Law, Motion, add_scaled, split
from leastaction.native.algebra import (
    assign,
    combine,
    fill,
    multiply,
    scale,
    unsigned,
    vector_matrices,
)
from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import WIDTH, Lanes, fma, load, span, store
from leastaction.native.state import Floats, Kept
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.passes import Layer, Passes

# The defaults, with time counted in rows. Weaker damping can run away on rough inputs.
_DAMPING = 2.0
_FRICTION = 20.0  # m_W ϑ
_MASS_RATIO = 1e-5  # m_x / m_W

_TINY = 1e-200  # added and removed, it rounds off what would decay to a slow, subnormal float


class Constrained(Law):
    """Weights and neurons are damped masses, tied together by the network (Eqs. 5 to 7).

    The step on rows is implicit in the loss, keeps the constraints exactly, and converges to the
    paper's equations at first order in the spacing τ.

    Args:
        neuron_mass: m_x, which may be 0. Left out, it is 1e-5 of the lightest weight's mass.
        weight_mass: m_W, a number or one value a weight. Left out, it is 20 τ/ϑ.
        damping: ϑ. Left out, it is 2/τ.
    """

    def __init__(
        self,
        neuron_mass: float | None = None,
        weight_mass: ArrayLike | None = None,
        damping: float | None = None,
    ) -> None:
        self.neuron_mass = checks.positive("neuron_mass", neuron_mass, or_zero=True)
        self.weight_mass = checks.positives("weight_mass", weight_mass)
        self.damping = checks.positive("damping", damping, or_zero=True)

    def _start(self, network: Network) -> "ConstrainedMotion":
        net = Passes.of(network)
        weights = net.stored("weights", network.weights)
        mass = math.nan if self.weight_mass is None else self.weight_mass
        lightest = float(np.min(mass))
        return ConstrainedMotion(
            net=net,
            rests=False,
            paced=True,
            needs_spacing=bool(self._settings()),
            neuron_mass=math.nan if self.neuron_mass is None else self.neuron_mass,
            weight_mass=lightest,
            mobility=split(net, "weight_mass", lightest / mass)[1],
            damping=math.nan if self.damping is None else self.damping,
            weights=weights,
            velocity=np.zeros_like(weights),
            ahead=weights,
            remembered=np.full(4, math.nan),
            no_shifts=np.zeros_like(net.x),
            neurons=np.zeros_like(net.x),
            neuron_velocity=np.zeros_like(net.x),
            implicit=ImplicitStep.of(net),
        )


@kernel
def _row_damping(damping: float, spacing: float) -> float:
    """ϑτ."""
    return _DAMPING if math.isnan(damping) else damping * spacing


@kernel
def coasting(damping: float, spacing: float, gap: float) -> tuple[float, float]:
    """ρ = e^{−ϑh}, the share of a velocity that lasts, and φ, the rows for which it counts."""
    rate, rows = _row_damping(damping, spacing), gap / spacing
    lost = -math.expm1(-rate * rows)
    return 1.0 - lost, lost / rate if rate > 0.0 else rows


@kernel
def row_masses(neuron: float, weight: float, damping: float, spacing: float) -> tuple[float, float]:
    """m_x/τ² and m_W/τ². NaN is a default."""
    neuron, weight = neuron / spacing**2, weight / spacing**2
    if math.isnan(weight):
        weight = _FRICTION / (_row_damping(damping, spacing) or _DAMPING)
    return _MASS_RATIO * weight if math.isnan(neuron) else neuron, weight


@inline
def _is_spared(layer: Layer) -> bool:
    """Whether W̃ is left unwritten. Only the forward pass reads a layer that only inputs feed."""
    return bool(layer.by_source and layer.sums.size > 0)


class ConstrainedMotion(Motion):
    """Positions and velocities, the latter a row rather than a unit of time. NaN is a default."""

    neuron_mass: float
    weight_mass: float
    mobility: Floats  # weight_mass over each weight's own mass
    damping: float
    weights: Kept[Floats]
    velocity: Kept[Floats]
    ahead: Floats  # W̃, the weights after coasting through the gap, but see `_is_spared`
    no_shifts: Floats
    coasted: float = math.nan  # the φ for which `ahead` holds
    # The last step's φ and ρ. If it is `unfinished`, the layers that are spared have yet to take
    # it, and their ΔW/φ is the outer product of their `incoming` and `outgoing`.
    phi: float = 0.0
    rho: float = 0.0
    unfinished: bool = False
    remembered: Floats  # a spacing and a gap, with their ρ and φ
    neurons: Kept[Floats]
    neuron_velocity: Kept[Floats]
    started: Kept[bool] = False
    implicit: ImplicitStep

    _by_neuron = frozenset({"neurons", "neuron_velocity"})

    def predicted_weights(self) -> Floats:
        return self.weights + self.coasted * self.velocity

    def predicted_velocities(self) -> Floats:
        return self.velocity * coasting(self.damping, self.spacing, self.gap)[0] / self.spacing

    def multipliers(self) -> Floats:
        """δ at the last step. It is 0 for inputs, and for neurons whose slope σ′ was 0."""
        scales = self.implicit.R[:-1] * self.implicit.phi
        return np.divide(self.implicit.u[:-1], scales, np.zeros(scales.size), where=scales > 0)

    def place_neurons(self, network: Network) -> None:
        self.neurons[:] = *network._neurons_at(self.neurons[: network.inputs]), 1.0

    @kernel
    def coasting(self, gap: float) -> tuple[float, float]:
        """ρ and φ. Most gaps are like the last, and an exponential is slow."""
        known = self.remembered
        if known[0] != self.spacing or known[1] != gap:
            known[0], known[1] = self.spacing, gap
            known[2], known[3] = coasting(self.damping, self.spacing, gap)
        return known[2], known[3]

    @kernel
    def constants(self) -> tuple[float, float, float, float]:
        """ρ, φ, m_x and m_W for the step through `gap`."""
        rho, phi = self.coasting(max(self.gap, self.spacing))
        m_x, m_W = row_masses(self.neuron_mass, self.weight_mass, self.damping, self.spacing)
        return rho, phi, m_x, m_W

    @kernel
    def predict(self) -> None:
        phi = self.coasting(self.gap)[1]
        for layer in self.net.layers:
            size = layer.width * layer.seen.size
            weights = span(self.weights, layer.offset, size)
            velocity = span(self.velocity, layer.offset, size)
            if _is_spared(layer):
                layer.gather(layer.seen, self.net.x)
                if self.unfinished:
                    self.move_and_weigh(layer, phi)
                else:
                    vector_matrices(layer.sums, layer.seen, weights, phi, velocity)
                continue
            ahead = span(self.ahead, layer.offset, size)
            if phi != self.coasted:
                combine(ahead, weights, phi, velocity)
            if layer.sums.size:
                layer.gather(layer.seen, self.net.x)
                layer.weigh(layer.sums, self.ahead, layer.seen)
        self.coasted, self.unfinished = phi, False
        self.net.forward_again(self.ahead, self.no_shifts)

    @kernel
    def learn(self, forces: Forces) -> bool:
        net, implicit, late = self.net, self.implicit, self.gap == 0.0
        rho, phi, m_x, m_W = self.constants()

        # r = m_x (x̃ − x − φ u) + φ V_x. A late label finds the neurons elsewhere, so they rest.
        r = implicit.residual
        if late or not self.started:
            fill(r, 0.0)
        else:
            combine(r, net.x, -1.0, self.neurons)
            combine(r, r, -phi, self.neuron_velocity)
            scale(r, m_x, r)
        on_outputs = span(r, net.neurons - net.outputs, net.outputs)
        combine(on_outputs, on_outputs, phi, forces.gradient)
        implicit.solve_for(net, self.ahead, forces, (0.0 if late else m_x, m_W, phi), self.mobility)
        if not self.is_tame(1.0 / m_W, implicit.step):
            return False

        if late:
            net.push(self.weights, 1.0 / m_W, implicit.step, self.mobility)
            net.push(self.velocity, rho / (m_W * phi), implicit.step, self.mobility)
            self.coasted = math.nan
            assign(span(net.x, 0, net.inputs), self.neurons)
            net.forward(self.weights)
        else:
            if not self.started:
                assign(self.neurons, net.x)
                self.started = True
            self.begin_move(1.0 / (m_W * phi), phi, rho)
            multiply(r, implicit.u, implicit.reach)
            net.forward_again(self.weights, r)
            combine(self.neuron_velocity, net.x, -1.0, self.neurons)
            scale(self.neuron_velocity, rho / phi, self.neuron_velocity)
            if not self.may_wait:
                self.finish()
        assign(self.neurons, net.x)
        return True

    @kernel
    def pull(self, slope: Floats, residual: float) -> None:
        """The step is implicit in this square alone. The neurons' mass answers on the next row."""
        self.finish()
        rho, phi, _, m_W = self.constants()
        stiffness = 0.0
        for i in range(slope.size):
            stiffness += slope[i] ** 2 * (self.mobility[i] if self.mobility.size else 1.0)
        kick = -residual / (m_W + phi * stiffness)
        add_scaled(self.weights, phi * kick, slope, self.mobility)
        add_scaled(self.velocity, rho * kick, slope, self.mobility)
        self.coasted = math.nan

    @kernel
    def begin_move(self, amount: float, phi: float, rho: float) -> None:
        """Move the layers, but leave those that are spared to the next prediction's sweep."""
        self.phi, self.rho, self.coasted, self.unfinished = phi, rho, phi, True
        for layer in self.net.layers:
            rows, columns = layer.sides(self.implicit.step)
            if _is_spared(layer):
                scale(layer.incoming, amount, rows)
                assign(layer.outgoing, columns)
            else:
                self.move(layer.offset, amount, rows, columns)

    @kernel
    def finish(self) -> None:
        for layer in self.net.layers:
            if self.unfinished and _is_spared(layer):
                self.move_and_weigh(layer, self.phi)
        self.unfinished = False

    @kernel
    def move(self, offset: int, amount: float, rows: Floats, columns: Floats) -> None:
        """Move a layer's weights, in one sweep that also finds W̃ for a gap like the last."""
        arrays, n, next_phi = (self.weights, self.velocity, self.mobility), columns.size, self.phi
        ahead, rates = self.ahead, (self.phi, self.rho, next_phi)
        for row in range(rows.size):
            kick = amount * rows[row]
            for i in range(0, n, WIDTH):
                at, left = offset + row * n + i, n - i
                store(
                    ahead, at, left, _moved(arrays, rates, at, left, kick, load(columns, i, left))
                )

    @kernel
    def move_and_weigh(self, layer: Layer, next_phi: float) -> None:
        """Move a layer that is spared, and find the sums of W̃ times what it has `seen`."""
        arrays, rates = (self.weights, self.velocity, self.mobility), (self.phi, self.rho, next_phi)
        kicks, seen, sums, n = layer.incoming, layer.seen, layer.sums, layer.width
        fill(sums, 0.0)
        for row in range(0, kicks.size, 2):  # two rows share each load and store of the sums
            pair = row + 1 < kicks.size
            below = unsigned(row + pair)
            p, q, x, y = kicks[row], kicks[below], seen[row], seen[below]
            for i in range(0, n, WIDTH):
                at, left = layer.offset + row * n + i, n - i
                part = load(layer.outgoing, i, left)
                weighed = fma(x, _moved(arrays, rates, at, left, p, part), load(sums, i, left))
                if pair:
                    weighed = fma(y, _moved(arrays, rates, at + n, left, q, part), weighed)
                store(sums, i, left, weighed)


@inline
def _moved(
    arrays: tuple[Floats, Floats, Floats],
    rates: tuple[float, float, float],
    at: int,
    count: int,
    kick: float,
    part: Lanes,
) -> Lanes:
    """v += ΔW/φ, W += φ v and v *= ρ for some weights, whose ΔW/φ is kick · part. Return W̃."""
    (weights, velocity, mobility), (phi, rho, next_phi) = arrays, rates
    if mobility.size:
        part = part * load(mobility, at, count)
    v = fma(kick, part, load(velocity, at, count))
    w = fma(phi, v, load(weights, at, count))
    v = fma(rho, v, _TINY) - _TINY
    store(weights, at, count, w)
    store(velocity, at, count, v)
    return fma(next_phi, v, w)
