"""Eqs. 5 to 7 of Betti et al. (2020) with dense NumPy matrices, for tanh networks, by LSODA."""

from itertools import pairwise

import numpy as np
from scipy.integrate import odeint

import leastaction as la
from benchmarks.protocol import Floats


def solve(
    net: la.Network, law: la.Constrained, signal: la.Signal, edges: Floats, tolerance: float
) -> Floats:
    """The weights at the edges, which hold every switch. A label is constant between two."""
    n, inputs = net.neurons, net.inputs
    m_x, m_W, damping = law.neuron_mass, law.weight_mass, law.damping
    present = np.column_stack(net.with_weights(np.ones(net.weights.size)).to_matrix()) != 0
    owner, source = np.nonzero(present)
    W, W_dot, identity, count = np.zeros((n, n + 1)), np.zeros((n, n + 1)), np.eye(n), owner.size
    x1, active = np.ones(n + 1), 1.0 * (np.arange(n) >= inputs)

    def slope(z: Floats, t: float, label: Floats | None) -> Floats:
        x, x_dot, w, w_dot = z[:n], z[n : 2 * n], z[2 * n : -count], z[-count:]
        W[present], W_dot[present], x1[:n] = w, w_dot, x
        image = np.tanh(W @ x1)
        rise = active * (1 - image**2)
        Gx = identity - rise[:, None] * W[:, :n]
        Gw = -rise[:, None] * x1 * present  # row j holds the derivatives in neuron j's weights
        a_dot = W_dot @ x1 + W[:, :n] @ x_dot
        c = 2 * rise * (image * a_dot**2 - W_dot[:, :n] @ x_dot)
        c[:inputs] = -signal.inputs(t)[2]
        Vx = np.zeros(n)
        if label is not None:
            Vx[-label.size :] = x[-label.size :] - label
        gram = Gx @ Gx.T / m_x + np.diag((Gw**2).sum(axis=1) / m_W)
        delta = np.linalg.solve(gram, c - damping * (x_dot - rise * a_dot) - Gx @ Vx / m_x)
        x_ddot = -damping * x_dot - (delta @ Gx + Vx) / m_x
        w_ddot = -damping * w_dot - delta[owner] * Gw[owner, source] / m_W
        return np.concatenate([x_dot, x_ddot, w_dot, w_ddot])

    W[present], x_dot = net.weights, np.zeros(n)
    x1[:inputs], x_dot[:inputs], _ = signal.inputs(edges[0])
    for j in range(inputs, n):
        x1[j] = np.tanh(W[j] @ x1)
        x_dot[j] = (1 - x1[j] ** 2) * (W[j, :n] @ x_dot)
    states = [np.concatenate([x1[:n], x_dot, net.weights, np.zeros(count)])]
    for start, end in pairwise(edges):
        label, options = signal.target((start + end) / 2), {"rtol": tolerance, "atol": tolerance}
        states.append(odeint(slope, states[-1], [start, end], (label,), mxstep=10**7, **options)[1])
    return np.array(states)[:, 2 * n : -count]
