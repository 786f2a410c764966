import pickle

import numpy as np
import pytest
from twins.graphs import ACTIVATIONS, LAYERS, layered_graph, random_graph

import leastaction as la


def assert_computes(graph):
    X = np.random.default_rng(0).normal(size=(5, graph.inputs))
    net = graph.network()
    np.testing.assert_allclose(net(X), [graph(x) for x in X], rtol=1e-12, atol=1e-13)
    np.testing.assert_allclose(net(X[2]), graph(X[2]), rtol=1e-12, atol=1e-13, strict=True)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("output", ACTIVATIONS)
def test_outputs_equal_the_twins_on_random_graphs(activation, output):
    for seed in range(10):
        assert_computes(random_graph(seed, activation, output))


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("sizes", LAYERS, ids=str)
def test_outputs_equal_the_twins_on_dense_layers(sizes, skip):
    assert_computes(layered_graph(sizes, skip=skip))


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_accurate_from_tiny_to_huge_arguments(name):
    net = la.Network.from_matrix([[0, 0], [1, 0]], [0, 0], inputs=1, outputs=1, output=name)
    size = np.concatenate([np.logspace(-20, 30, 200), np.linspace(0, 40, 400), [709.0, 746.0]])
    a = np.concatenate([size, -size])
    expected = [ACTIVATIONS[name][0](value) for value in a]
    np.testing.assert_allclose(net(a[:, None])[:, 0], expected, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("seed", range(10))
def test_the_matrix_and_the_flat_weights_describe_the_same_graph(seed):
    graph = random_graph(seed)
    net = graph.network()
    assert (net.inputs, net.outputs, net.neurons) == (graph.inputs, graph.outputs, graph.neurons)
    np.testing.assert_array_equal(net.weights, graph.weights)
    other = np.arange(1.0, len(graph.weights) + 1)
    changed = np.column_stack(net.with_weights(other).to_matrix())
    np.testing.assert_array_equal(changed, graph.with_weights(other).table)
    np.testing.assert_array_equal(np.column_stack(net.to_matrix()), graph.table)


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("sizes", LAYERS, ids=str)
def test_layered_has_exactly_the_arcs_between_layers(sizes, skip):
    W, _ = la.Network.layered(sizes, skip=skip).to_matrix()
    np.testing.assert_array_equal(W != 0, layered_graph(sizes, skip=skip).present[:, :-1])


def test_the_seed_fixes_the_weights():
    first, again, other = (la.Network.layered([3, 4, 1], seed=seed).weights for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_mask_gives_arcs_that_start_at_zero_and_learn():
    mask = np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0]], dtype=bool)
    net = la.Network.from_matrix(np.zeros((3, 3)), np.zeros(3), inputs=2, outputs=1, mask=mask)
    learner = la.Learner(net, la.Gradient(friction=10.0), spacing=1.0)
    learner.step(0.0, [1.0, 2.0], [1.0])
    np.testing.assert_allclose(learner.network.to_matrix()[0], 0.2 * mask)


def test_a_network_shares_no_memory_with_its_caller():
    graph = random_graph(0)
    net, weights = graph.network(), graph.weights
    graph.table[:] = 0
    net.to_matrix()[0][:] = 0
    np.testing.assert_array_equal(net.weights, weights)


def test_a_pickled_network_computes_the_same():
    net = la.Network.layered([3, 9, 2], activation="softplus", output="sigmoid", skip=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(net))([1, 2, 3]), net([1, 2, 3]))


CHAIN = {"W": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "bias": [0, 0, 0], "inputs": 1, "outputs": 1}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"W": [[0, 0, 0], [1, 0, 1], [0, 1, 0]]}, "cycl"),
        ({"W": [[0, 0, 0], [1, 1, 0], [0, 1, 0]]}, "cycl"),
        ({"W": [[0, 0, 0], [np.nan, 0, 0], [0, 1, 0]]}, "finite|NaN"),
        ({"W": [[0, 0, 0], [1, 0, 0]]}, "shape|square"),
        ({"bias": [0, 0]}, "bias"),
        ({"bias": [1, 0, 0]}, "input"),
        ({"inputs": 2}, "input"),
        ({"outputs": 3}, "output"),
        ({"outputs": 0}, "output"),
        ({"activation": "tahn"}, "tanh"),
        ({"mask": np.ones((2, 2), dtype=bool)}, "mask"),
    ],
    ids=str,
)
def test_a_bad_graph_is_refused_with_the_cause(change, cause):
    arguments = CHAIN | change
    with pytest.raises(ValueError, match=cause):
        la.Network.from_matrix(arguments.pop("W"), arguments.pop("bias"), **arguments)


@pytest.mark.parametrize("sizes", [[], [3], [3, 0, 1], [3, -2, 1], [3, 2.5, 1]], ids=str)
def test_bad_layer_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match=r"size|layer"):
        la.Network.layered(sizes)


def test_wrong_shapes_are_refused():
    net = la.Network.layered([3, 2, 1])
    with pytest.raises(ValueError, match="3"):
        net([1.0, 2.0])
    with pytest.raises(ValueError, match="11"):
        net.with_weights(np.zeros(10))
