import numpy as np
import pytest
from twins.graphs import ACTIVATIONS, LAYERS, layered_graph, random_graph
from twins.losses import LOSSES
from twins.rows import assert_follows, random_rows
from twins.sampled import sgd

import leastaction as la


def assert_is_sgd(graph, friction=20.0, spacing=0.5, loss="Squared"):
    rows = random_rows(graph, loss=loss, spacing=spacing)
    twin = sgd(graph, rows, spacing / friction, loss)
    law = la.Gradient(friction=friction)
    assert_follows(twin, graph, law, rows, 1e-10, loss=loss, spacing=spacing)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("output", ["linear", "tanh", "sigmoid", "softplus"])
def test_equals_sgd_on_random_graphs(seed, activation, output):
    assert_is_sgd(random_graph(seed, activation, output))


def test_equals_sgd_with_rectified_outputs():
    assert_is_sgd(layered_graph([3, 5, 6], "relu", "relu"))


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("sizes", LAYERS, ids=str)
def test_equals_sgd_on_dense_layers(sizes, skip):
    assert_is_sgd(layered_graph(sizes, skip=skip))


@pytest.mark.parametrize("outputs", [2, 5, 20])
@pytest.mark.parametrize("loss", LOSSES)
def test_equals_sgd_under_each_loss(loss, outputs):
    assert_is_sgd(random_graph(outputs, outputs=outputs), loss=loss)


@pytest.mark.parametrize("graph", [random_graph(3), layered_graph([5, 9, 3], skip=True)])
def test_friction_may_differ_by_weight(graph):
    assert_is_sgd(graph, friction=np.random.default_rng(0).uniform(5, 50, len(graph.weights)))
