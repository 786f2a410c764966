"""The benchmarks' peers solve the same problems as the library."""

import numpy as np

import leastaction as la
from benchmarks.papers import multipliers
from benchmarks.rivals import dense_law


def test_the_dense_peer_finds_the_same_path():
    net, signal = la.Network.layered([2, 3, 1], output="tanh"), la.signals.xor(12)
    law, edges = la.Constrained(0.1, 0.5, 2.0), np.concatenate([[0], signal.switches, [12]])
    expected = dense_law.solve(net, law, signal, edges, 1e-10)
    path = la.simulate(net, law, signal, 12, times=edges)
    np.testing.assert_allclose(path.weights, expected, 0, 1e-6)


def test_a_warm_start_saves_iterations_and_agrees_with_lapack():
    net = la.Network.layered([5, 20, 20, 20, 1])
    cold, warm, *_, error = multipliers.measure(net, la.Constrained(1.0, 1.0, 1.0), repeats=1)
    assert 0 < warm < cold < 15
    assert error < 1e-10
