"""The twins judge the library, so they are checked first against differences and invariants."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from twins import continuous
from twins.graphs import ACTIVATIONS, random_graph


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_backpropagation_and_the_jacobian_equal_finite_differences(activation):
    graph = random_graph(1, activation, activation, outputs=2, hidden=5)
    e, error = np.linspace(0.3, 1, graph.inputs), np.array([0.7, -1.3])
    J = approx_fprime(graph.weights, lambda w: graph.with_weights(w).forward(e))
    Gx, Gw = graph.constraint_jacobians(graph.forward(e))
    np.testing.assert_allclose(-np.linalg.solve(Gx, Gw), J, atol=1e-6)
    np.testing.assert_allclose(graph.backpropagate(e, error), error @ J[-2:], atol=1e-6)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "softplus"])
def test_the_literal_equations_keep_the_constraints(activation):
    graph = random_graph(2, activation, activation, hidden=3)
    inputs, target = continuous.smooth_signal(graph)
    law = {"neuron_mass": 0.1, "weight_mass": 0.5, "damping": 1.0}
    motion = continuous.solve(graph, inputs, target, [1.0, 3.0], **law)
    assert np.abs(motion.weights[-1] - graph.weights).max() > 0.01
    expected = graph.with_weights(motion.weights[-1]).forward(inputs(3.0)[0])
    np.testing.assert_allclose(motion.neurons[-1], expected, atol=1e-7)
