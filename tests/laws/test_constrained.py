import numpy as np
import pytest
from twins import continuous
from twins.graphs import ACTIVATIONS, LAYERS, layered_graph, random_graph
from twins.losses import LOSSES
from twins.rows import Rows, assert_follows, random_rows
from twins.sampled import constrained, sgd

import leastaction as la

LAW = {"neuron_mass": 0.05, "weight_mass": 4.0, "damping": 3.0}


def assert_is_dense_step(graph, loss="Squared", rows=None, **changes):
    rows, law = rows or random_rows(graph, loss=loss, spacing=0.5), LAW | changes
    twin = constrained(graph, rows, **law, spacing=0.5, loss=loss)
    assert_follows(twin, graph, la.Constrained(**law), rows, 1e-6, loss=loss, spacing=0.5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("neuron_mass", [0.0, 1e-6, 0.3])
def test_equals_the_dense_step_on_random_graphs(seed, activation, neuron_mass):
    output = ["linear", "tanh", "sigmoid", "softplus"][seed]
    assert_is_dense_step(random_graph(seed, activation, output), neuron_mass=neuron_mass)


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("sizes", LAYERS, ids=str)
@pytest.mark.parametrize("neuron_mass", [0.0, 0.05])
def test_equals_the_dense_step_on_dense_layers(sizes, skip, neuron_mass):
    assert_is_dense_step(layered_graph(sizes, skip=skip), neuron_mass=neuron_mass)


@pytest.mark.parametrize("graph", [random_graph(0, outputs=3), layered_graph([4, 9, 18])])
@pytest.mark.parametrize("neuron_mass", [0.0, 0.05])
@pytest.mark.parametrize("loss", LOSSES)
def test_equals_the_dense_step_under_each_loss(graph, neuron_mass, loss):
    assert_is_dense_step(graph, loss, neuron_mass=neuron_mass)


@pytest.mark.parametrize("graph", [random_graph(3), layered_graph([5, 9, 3], skip=True)])
@pytest.mark.parametrize("neuron_mass", [0.0, 0.05])
def test_weight_mass_may_differ_by_weight(graph, neuron_mass):
    mass = np.random.default_rng(0).uniform(1, 20, len(graph.weights))
    assert_is_dense_step(graph, weight_mass=mass, neuron_mass=neuron_mass)


@pytest.mark.parametrize("damping", [0.0, 1e-12, 1e3])
def test_equals_the_dense_step_at_extreme_damping(damping):
    graph = random_graph(1)
    assert_is_dense_step(graph, rows=random_rows(graph, count=8), damping=damping)


@pytest.mark.parametrize("gap", [0.0, 1e-12, 1e3, 1e12])
def test_equals_the_dense_step_across_an_extreme_gap(gap):
    graph = random_graph(1)
    _, X, Y = random_rows(graph, count=10)
    assert_is_dense_step(graph, rows=Rows(np.cumsum([0, 1, 1, 1, 1, gap, 1, 1, 1, 1.0]), X, Y))


@pytest.mark.parametrize(
    ("graph", "neuron_mass", "weight_mass", "damping"),
    [
        (random_graph(0, "tanh", "tanh", hidden=4), 0.2, 1.0, 1.0),
        (random_graph(1, "sigmoid", hidden=3), 0.5, 0.5, 2.0),
        (random_graph(2, "softplus", hidden=5), 0.05, 1.0, 0.0),
        (random_graph(3, "linear", hidden=2), 0.1, 2.0, 1.0),
        (layered_graph([2, 3, 3, 2], skip=True), 0.3, 1.0, 0.5),
        (layered_graph([2, 2, 1], "tanh", "tanh"), 1e-4, 1e-2, 33.3),
    ],
)
def test_converges_at_first_order_to_the_papers_equations(graph, neuron_mass, weight_mass, damping):
    law = {"neuron_mass": neuron_mass, "weight_mass": weight_mass, "damping": damping}
    inputs, target = continuous.smooth_signal(graph)
    exact = continuous.solve(graph, inputs, target, [0.0, 2.0], **law).weights[-1]
    errors = []
    for steps in [2000, 4000, 8000]:
        t, h = np.linspace(0, 2, steps + 1, retstep=True)
        learner = la.Learner(graph.network(), la.Constrained(**law), spacing=h)
        learner.run(t, inputs(t[:, None])[0], target(t[:, None]))
        errors.append(np.linalg.norm(learner.network.weights - exact))
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 1.0, atol=0.1)
    assert errors[-1] < 0.01 * np.linalg.norm(exact - graph.weights)


def test_tends_to_sgd_as_the_masses_vanish_and_the_rows_come_closer():
    graph, distances = random_graph(4), []
    for spacing in [1e-4, 1e-5, 1e-6]:
        rows, mass = random_rows(graph, spacing=spacing), 1e-3 * spacing
        _, expected = sgd(graph, rows, spacing)
        law = la.Constrained(neuron_mass=mass * spacing**2, weight_mass=mass, damping=1 / mass)
        learner = la.Learner(graph.network(), law, spacing=spacing)
        learner.run(*rows)
        moved = np.linalg.norm(expected - graph.weights)
        distances.append(np.linalg.norm(learner.network.weights - expected) / moved)
    np.testing.assert_allclose(-np.diff(np.log10(distances)), 1.0, atol=0.1)
    assert distances[-1] < 1e-3
