"""Eqs. 5-7 of Betti, Gori, Marullo and Melacci (2020), divided by the weighting, for SciPy.

A signal is `inputs(t) -> (e, de/dt, d2e/dt2)` and `target(t) -> y or None`.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

from twins.losses import LOSSES


class Motion(NamedTuple):
    """One row a time."""

    weights: np.ndarray
    neurons: np.ndarray
    multipliers: np.ndarray


def accelerations(graph, state, e_ddot, y, neuron_mass, weight_mass, damping, loss="Squared"):
    """The neurons' and the weights' accelerations, and the multipliers."""
    x, x_dot, w, w_dot = state
    graph = graph.with_weights(w)
    rates = graph.with_weights(w_dot).table
    Gx, Gw = graph.constraint_jacobians(x)
    Vx = np.zeros_like(x)
    if y is not None:
        Vx[-graph.outputs :] = LOSSES[loss](x[-graph.outputs :], np.asarray(y, float))[1]

    # The terms of the constraints' second time derivative that hold no acceleration.
    a_dot = rates @ np.append(x, 1) + graph.table[:, :-1] @ x_dot
    c = -graph.slopes(x, 2) * a_dot**2 - 2 * graph.slopes(x) * (rates[:, :-1] @ x_dot)
    c[: graph.inputs] = -np.asarray(e_ddot)

    gram = Gx @ Gx.T / neuron_mass + (Gw / weight_mass) @ Gw.T
    delta = np.linalg.solve(gram, c - damping * (Gx @ x_dot + Gw @ w_dot) - Gx @ Vx / neuron_mass)
    x_ddot = -damping * x_dot - (Gx.T @ delta + Vx) / neuron_mass
    w_ddot = -damping * w_dot - Gw.T @ delta / weight_mass
    return x_ddot, w_ddot, delta


def solve(graph, inputs, target, times, *, switches=(), **law):
    """The motion at `times`, from still weights and neurons that keep to the constraints."""
    cuts = np.cumsum([graph.neurons, graph.neurons, len(graph.weights)])
    e, e_dot, _ = inputs(times[0])
    x = graph.forward(e)
    drive = np.pad(np.asarray(e_dot, float), (0, graph.neurons - graph.inputs))
    x_dot = np.linalg.solve(graph.constraint_jacobians(x)[0], drive)
    states = {times[0]: np.concatenate([x, x_dot, graph.weights, 0 * graph.weights])}

    def forces(t, z, label_time):
        return accelerations(graph, np.split(z, cuts), inputs(t)[2], target(label_time), **law)

    def slope(t, z, start, end):
        margin = 1e-10 * (end - start)  # a jump at either end belongs to the next interval
        x_ddot, w_ddot, _ = forces(t, z, np.clip(t, start + margin, end - margin))
        _, x_dot, _, w_dot = np.split(z, cuts)
        return np.concatenate([x_dot, x_ddot, w_dot, w_ddot])

    for span in pairwise(sorted({*times, *(s for s in switches if times[0] < s < times[-1])})):
        result = solve_ivp(slope, span, states[span[0]], "LSODA", args=span, rtol=1e-10, atol=1e-12)
        assert result.success, result.message
        states[span[1]] = result.y[:, -1]
    neurons, _, weights, _ = np.split(np.array([states[t] for t in times]), cuts, axis=1)
    return Motion(weights, neurons, np.array([forces(t, states[t], t)[2] for t in times]))


def smooth_signal(graph, seed=0):
    """Simulated inputs that start at rest, and a smooth target."""
    rng = np.random.default_rng(seed)
    omega, size = rng.uniform(0.5, 2, graph.inputs), rng.uniform(0.5, 1, graph.inputs)
    phase = rng.uniform(0, 6, graph.outputs)

    def inputs(t):
        e = size * np.cos(omega * t)
        return e, -size * omega * np.sin(omega * t), -(omega**2) * e

    return inputs, lambda t: 0.8 * np.sin(t + phase)
