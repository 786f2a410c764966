from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad
from sklearn.datasets import load_digits
from twins.graphs import random_graph

import leastaction as la
from examples.covariance_blocks import error


def end_of_least_action(start, times, slopes, labels, law, until):
    """Minimise the action over the weights at every label's time at once, by least squares.

    Between two times, the least of ∫ e^{ϑs} ½ μ |α₀w + α₁ẇ|² is a square in its two ends.
    """
    size, knots = len(start), np.unique([*times, until])
    decay, mass, prior = (
        np.broadcast_to(value, size)
        for value in (law["operator"][0] / law["operator"][1], law["mass"], law["prior"])
    )
    rows, right = [], []

    def square(weight, target, *terms):
        row = np.zeros((len(knots), size))
        for place, coefficient in terms:
            row[place] += coefficient
        rows.append(np.sqrt(weight) * row.ravel())
        right.append(np.sqrt(weight) * target)

    for i in range(size):
        square(1 / prior[i], start[i], ((0, i), 1.0))
        for k in range(1, len(knots)):
            a, b = knots[k - 1], knots[k]
            give = quad(
                lambda s, i=i, b=b: np.exp(-2 * decay[i] * (b - s) - law["damping"] * s), a, b
            )[0]
            stiffness = mass[i] * law["operator"][1] ** 2 / give
            square(stiffness, 0.0, ((k, i), 1.0), ((k - 1, i), -np.exp(-decay[i] * (b - a))))
    for t, slope, label in zip(times, slopes, labels, strict=True):
        for output in np.flatnonzero(~np.isnan(label)):
            weight = np.exp(law["damping"] * t) / law["noise"]
            square(weight, label[output], (np.searchsorted(knots, t), slope[output]))
    return np.linalg.lstsq(np.array(rows), np.array(right))[0][-size:]


@pytest.mark.parametrize("by_weight", [False, True])
@pytest.mark.parametrize("damping", [0.0, 0.2])
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (3, 2), (9, 2), (18, 1)])
def test_a_linear_network_ends_where_the_action_is_least(inputs, outputs, damping, by_weight):
    rng, network = np.random.default_rng(inputs), la.Network.layered([inputs, outputs])
    size = network.weights.size if by_weight else None
    law = {
        "operator": [rng.uniform(0, 0.4, size) * (rng.random(size) < 0.7), 2.0],
        "damping": damping,
        "mass": rng.uniform(2, 20, size),
        "noise": 0.3,
        "prior": rng.uniform(0.5, 2, size),
    }
    times = np.append(0.0, np.cumsum(rng.choice([0.0, 0.3, 1.0, 2.5], 19)))
    X, Y = rng.normal(size=(20, inputs)), rng.normal(size=(20, outputs))
    Y[rng.random(Y.shape) < 0.3] = np.nan
    learner = la.Learner(network, la.Riccati(**law))
    learner.run(50 + times, X, Y)
    slopes = [np.kron(np.eye(outputs), np.append(x, 1.0)) for x in X]
    expected = end_of_least_action(network.weights, times, slopes, Y, law, times[-1])
    np.testing.assert_allclose(learner.network.weights, expected, atol=1e-9)


def kalman(network, X, Y, drift, noise, block):
    """The extended Kalman filter, with numerical slopes and P cut to blocks from its end."""
    w, size = network.weights, network.weights.size
    P, blocks = np.eye(size), np.arange(size)[::-1] // block
    for row, (x, y) in enumerate(zip(X, Y, strict=True)):
        P += drift * np.eye(size) * (row > 0)
        moved = [[network.with_weights(w + h * e)(x) for e in np.eye(size)] for h in (1e-6, -1e-6)]
        J = np.subtract(*moved).T / 2e-6
        K = P @ J.T @ np.linalg.inv(J @ P @ J.T + noise * np.eye(len(y)))
        w = w + K @ (y - network.with_weights(w)(x))
        P = (P - K @ J @ P) * (blocks[:, None] == blocks)
    return w


@pytest.mark.parametrize(
    ("network", "block"),
    [(random_graph(seed).network(), 1000) for seed in range(3)]
    + [(la.Network.layered([3, 8, 2], skip=True), 1000)]
    + [(la.Network.layered([28, 1]), block) for block in (1, 5, 16)],
)
def test_equals_the_extended_kalman_filter(network, block):
    rng = np.random.default_rng(1)
    X, Y = rng.normal(size=(12, network.inputs)), rng.normal(size=(12, network.outputs))
    learner = la.Learner(network, la.Riccati(mass=100.0, noise=0.5, block=block))
    learner.run(np.arange(12), X, Y)
    expected = kalman(network, X, Y, 0.01, 0.5, block)
    np.testing.assert_allclose(learner.network.weights, expected, atol=1e-6)


def test_fading_leaves_an_unexcited_direction_bounded_and_ready_to_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 4))
    X[:-200, 1], X[:-200, 2] = X[:-200, 0], 0.0
    times = np.arange(len(X)) + 1e15 * (np.arange(len(X)) > 1000)
    learner = la.Learner(la.Network.layered([4, 1]), la.Riccati(damping=0.1, noise=1e-4))
    assert np.isfinite(learner.run(times, X, X @ [1.0, 2.0, 3.0, 4.0])).all()
    np.testing.assert_allclose(learner.network.weights, [1, 2, 3, 4, 0], atol=1e-5)


def test_a_wide_networks_covariance_grows_in_proportion_to_its_weights():
    def stored(inputs):
        learner = la.Learner(la.Network.layered([inputs, 8, 1]), la.Riccati())
        return learner._agent.motion.covariance.entries.size

    assert stored(2000) < 4.1 * stored(500)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"operator": [0, 1, 1]}, "operator must be"),
        ({"operator": [1, 0]}, "α₁ must be positive"),
        ({"operator": [-1, 1]}, "α₀ must be zero or positive"),
        ({"noise": 0}, "noise must be positive"),
        ({"prior": [1, -1]}, "prior must be positive"),
        ({"block": 0}, "block must be a whole number"),
    ],
)
def test_wrong_parameters_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        la.Riccati(**settings)


def test_laws_with_a_decay_for_each_weight_compare_and_print():
    law = la.Riccati([[0.0, 0.5], 1.0])
    assert law == la.Riccati([np.array([0, 0.5]), 1]) != la.Riccati([[0.0, 0.4], 1.0])
    assert repr(law) == "Riccati(operator=[[0.0, 0.5], 1.0])"


@pytest.mark.parametrize("loss", [la.potentials.Softmax(), la.potentials.Logistic()], ids=repr)
def test_the_defaults_suit_a_cross_entropy(loss):
    digits, order = load_digits(), np.random.default_rng(0).permutation(1797)
    learner = la.Learner(la.Network.layered([64, 16, 10]), la.Riccati(), potential=loss)
    chances = learner.run(None, digits.data[order] / 16, np.eye(10)[digits.target[order]])
    assert np.mean((chances.argmax(axis=1) == digits.target[order])[900:]) > 0.88


def test_the_covariance_changes_form_gradually():
    def filled(weights):
        network = la.Network.layered([weights - 1, 1])
        learner = la.Learner(network, la.Riccati())
        learner.step(0, np.ones(weights - 1), 1.0)
        return np.mean(learner.covariance != 0)

    shares = [filled(weights) for weights in (512, 513, 530, 560, 600)]
    assert shares[0] == 1
    assert shares[1] > 0.99
    assert all(0.75 < later / earlier < 1 for earlier, later in pairwise(shares))


def test_the_error_has_no_jump_past_512_weights():
    whole = error(52, 521, seed=0)
    assert error(52, None, seed=0) == pytest.approx(whole, rel=0.03)
    assert error(52, 128, seed=0) > 1.03 * whole
