"""The laws on sampled rows. Each twin returns (predictions, final weights)."""

import numpy as np
from numpy.polynomial import Polynomial
from scipy.linalg import expm

from twins.losses import LOSSES


def sgd(graph, rows, rate, loss="Squared"):
    predictions = []
    for _, e, y in zip(*rows, strict=True):
        prediction, error, _ = LOSSES[loss](graph(e), y)
        predictions.append(prediction)
        graph = graph.with_weights(graph.weights - rate * graph.backpropagate(e, error))
    return np.array(predictions), graph.weights


def characteristic(operator, damping):
    """The monic multiple of p(s) p(-s - damping)."""
    p = Polynomial(operator)
    chi = p * p(Polynomial([-damping, -1]))
    return chi / chi.coef[-1]


def dissipative(graph, rows, chi, gain, loss="Squared"):
    """chi(D) w = -gain * (gradient impulses), with SciPy's expm between them."""
    companion = np.eye(chi.degree(), k=1)
    companion[-1] = -chi.coef[:-1]
    z = np.zeros((chi.degree(), len(graph.weights)))
    z[0] = graph.weights
    predictions = []
    for gap, e, y in zip(np.diff(rows.t, prepend=rows.t[0]), rows.X, rows.Y, strict=True):
        z = expm(companion * gap) @ z
        graph = graph.with_weights(z[0])
        prediction, error, _ = LOSSES[loss](graph(e), y)
        predictions.append(prediction)
        z[-1] -= gain * graph.backpropagate(e, error)
    return np.array(predictions), z[0]


def constrained(graph, rows, neuron_mass, weight_mass, damping, spacing=1.0, loss="Squared"):
    """The implicit step, with the Jacobian stored and the system solved among the weights."""
    free, out = slice(graph.inputs, None), slice(-graph.outputs, None)
    w, x = graph.weights, graph.forward(rows.X[0])[free]
    v, u = np.zeros_like(w), np.zeros_like(x)
    predictions = []
    for gap, e, y in zip(np.diff(rows.t, prepend=rows.t[0]), rows.X, rows.Y, strict=True):
        h = max(gap, spacing)
        rho = np.exp(-damping * h)
        phi = -np.expm1(-damping * h) / damping if damping else h
        coasted = graph.with_weights(w + phi * v)
        neurons = coasted.forward(e)
        Gx, Gw = coasted.constraint_jacobians(neurons)
        J = -np.linalg.solve(Gx, Gw)[free]
        prediction, error, curvature = LOSSES[loss](neurons[out], y)
        predictions.append(prediction)

        A = neuron_mass * np.eye(len(x))
        A[out, out] += phi * spacing * curvature
        r = neuron_mass * (neurons[free] - x - phi * u)
        r[out] += phi * spacing * error
        change = np.linalg.solve(weight_mass * np.eye(len(w)) + J.T @ A @ J, -J.T @ r)

        w, v = coasted.weights + change, rho * (v + change / phi)
        moved = graph.with_weights(w).forward(e)[free]
        x, u = moved, rho * (moved - x) / phi
    return np.array(predictions), w
