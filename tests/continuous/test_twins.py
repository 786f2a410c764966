"""`simulate` against solutions that share no code with it."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from twins import continuous
from twins.graphs import layered_graph, random_graph

import leastaction as la

TIMES = np.linspace(0, 3, 4)
FORMS = [{}, {"multipliers": "iterative"}, {"stabilise": False}]


def windowed(graph, seed):
    """Inputs that start in motion, and a target that is shown from 0.4 to 1.7 and after 2.5."""
    inputs, target = continuous.smooth_signal(graph, seed)
    switches = [0.4, 1.7, 2.5]
    return (
        lambda t: inputs(t + 1),
        lambda t: target(t) ** 2 if np.searchsorted(switches, t, "right") % 2 else None,
        switches,
    )


@pytest.mark.parametrize(
    ("seed", "activation", "output", "loss"),
    [
        (0, "tanh", "linear", "Squared"),
        (1, "tanh", "tanh", "Squared"),
        (2, "sigmoid", "linear", "Logistic"),
        (3, "softplus", "sigmoid", "Squared"),
        (4, "linear", "softplus", "Squared"),
    ],
)
def test_the_constrained_law_on_random_graphs(seed, activation, output, loss):
    graph, rng = random_graph(seed, activation, output), np.random.default_rng(seed)
    inputs, target, switches = windowed(graph, seed)
    law = {
        "neuron_mass": 10 ** rng.uniform(-2, 0),
        "weight_mass": rng.uniform(0.3, 2, graph.weights.size),
        "damping": rng.uniform(0.5, 3),
    }
    twin = continuous.solve(graph, inputs, target, TIMES, switches=switches, loss=loss, **law)
    assert np.abs(twin.weights[-1] - graph.weights).max() > 0.01
    signal, potential = la.Signal(inputs, target, switches), getattr(la.potentials, loss)()
    for form in FORMS:
        path = la.simulate(
            graph.network(),
            la.Constrained(**law),
            signal,
            3,
            times=TIMES,
            potential=potential,
            **form,
        )
        for name in twin._fields:
            np.testing.assert_allclose(getattr(path, name), getattr(twin, name), 0, 1e-6)
        np.testing.assert_array_equal(path.network.weights, path.weights[-1])


def filtered_descent(graph, inputs, target, chi, gain):
    """chi(D) w = -gain * gradient, for chi's coefficients from the constant term up."""

    def slope(t, z):
        derivatives = z.reshape(len(chi) - 1, -1)
        now, e = graph.with_weights(derivatives[0]), inputs(t)[0]
        highest = -gain * now.backpropagate(e, now(e) - target(t)) - chi[:-1] @ derivatives
        return np.append(derivatives[1:], highest)

    z = np.pad(graph.weights, (0, (len(chi) - 2) * graph.weights.size))
    solution = solve_ivp(slope, (0, 3), z, "DOP853", TIMES, rtol=1e-10, atol=1e-10)
    return solution.y[: graph.weights.size].T


@pytest.mark.parametrize(
    ("law", "chi", "gain"),
    [
        (la.Gradient(2.0), [0, 1], 0.5),
        (la.Constrained(0.0, 0.5, 3.0), [0, 3, 1], 2.0),
        (la.Dissipative([0.2, 2.0], 1.0, 0.5), [0.09, 1, 1], 0.5),
        (la.Dissipative.from_roots([0, -1, -1 + 1j, -1 - 1j], 0.7), [0, 2, 4, 3, 1], 0.7),
    ],
)
def test_laws_without_neuron_mass_filter_the_gradient(law, chi, gain):
    graph = random_graph(5)
    inputs, target = continuous.smooth_signal(graph)
    path = la.simulate(graph.network(), law, la.Signal(inputs, target), 3, times=TIMES)
    expected = filtered_descent(graph, inputs, target, np.array(chi, float), gain)
    np.testing.assert_allclose(path.weights, expected, 0, 1e-6)


def test_the_law_tends_to_backpropagation_as_the_masses_vanish():
    graph = layered_graph([2, 3, 1])
    inputs, target = continuous.smooth_signal(graph)
    descent = filtered_descent(graph, inputs, target, np.array([0.0, 1.0]), 0.5)
    errors = []
    for mass in 1e-2, 1e-3, 1e-4:  # the frictions are m_W ϑ = 2 and m_x ϑ = 2 m_W
        law = la.Constrained(mass**2, mass, 2 / mass)
        path = la.simulate(graph.network(), law, la.Signal(inputs, target), 3, times=TIMES)
        errors.append(np.abs(path.weights - descent).max())
    np.testing.assert_allclose(np.diff(np.log10(errors)), -1, atol=0.1)
    assert errors[-1] < 1e-3


@pytest.mark.parametrize("method", ["BDF", "Radau", "RK23", "RK45", "DOP853"])
def test_every_method_finds_the_same_path(method):
    run = layered_graph([2, 2, 1]).network(), la.Constrained(0.1, 1, 1), la.signals.xor(), 12
    path = la.simulate(*run, method=method, rtol=1e-7, atol=1e-7)
    np.testing.assert_allclose(path.weights, la.simulate(*run).weights, 0, 1e-4)
