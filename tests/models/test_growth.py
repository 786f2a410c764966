"""A running learner's graph changes, and its law's state can be read."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la

NET = la.Network.layered([3, 4, 3, 2], seed=1)
RNG = np.random.default_rng(0)
T, X = np.cumsum(RNG.uniform(0.5, 1.5, 80)), RNG.normal(size=(80, 3))
Y = np.where(RNG.random((80, 2)) < 0.6, np.sin(X[:, :2]) + X[:, 2:], np.nan)
LAWS = [
    la.Gradient(30.0),
    la.Constrained(0.3, 8.0, 1.5),
    la.Dissipative([0.01, 1.0], 1.0, 40.0),
    la.Riccati([0.01, 1.0]),
    la.Riccati(block=7),
]
each_law = pytest.mark.parametrize("law", LAWS, ids=repr)


def running(law, **options):
    learner = la.Learner(NET, law, **options)
    learner.run(T[:40], X[:40], Y[:40])
    return learner


def grow(learner):
    assert learner.add_neurons(2) == range(10, 12)
    assert learner.add_neurons(3, sources=[0, 2], targets=[7, 13], activation="relu") == range(
        7, 10
    )
    learner.add_arcs([(0, 15), (3, 4), (15, 16)])


@each_law
def test_growth_changes_no_prediction_and_then_the_new_parts_learn(law):
    learner = running(law, potential=la.potentials.Coherence(3.0, 0.1))
    before = copy.deepcopy(learner)
    grow(learner)
    assert learner.network.neurons == NET.neurons + 5
    assert_allclose(learner.network(X), before.network(X), atol=1e-14)
    assert_allclose(learner.step(T[40], X[40], Y[40]), before.step(T[40], X[40], Y[40]), atol=1e-14)
    learner.run(T[41:], X[41:], Y[41:])
    W = learner.network.to_matrix()[0]
    assert W[15:, 13:15].all()
    assert W[[15, 4, 16], [0, 3, 15]].all()


@pytest.mark.parametrize("law", LAWS[:4], ids=repr)
def test_removing_what_was_just_added_leaves_the_whole_state_as_it_was(law):
    learner, before = running(law), running(law)
    grow(learner)
    learner.remove_arcs([(0, 15), (3, 4), (15, 16)])
    learner.remove_neurons([7, 8, 9, 13, 14])
    later = T[40:], X[40:], Y[40:]
    assert_allclose(learner.run(*later), before.run(*later), atol=1e-6)


def test_a_removed_parts_mean_goes_into_the_biases():
    learner = running(la.Riccati())
    before = learner.network(X[:40])
    learner.remove_neurons([8])
    learner.remove_arcs([(7, 10)])
    after = learner.network(X[:40])
    assert np.abs(after - before).max() > 0.1
    assert_allclose(after.mean(axis=0), before.mean(axis=0), atol=1e-12)


def test_a_line_that_grows_learns_a_curve():
    x = np.random.default_rng(0).normal(size=(1200, 1))
    learner = la.Learner(la.Network.layered([1, 1]), la.Riccati())
    straight = learner.run(np.arange(400), x[:400], np.abs(x[:400])) - np.abs(x[:400])
    learner.add_neurons(8)
    curved = learner.run(np.arange(400, 1200), x[400:], np.abs(x[400:])) - np.abs(x[400:])
    assert curved[-200:].std() < 0.25 * straight[-200:].std()


@each_law
def test_a_grown_learner_saves_and_learns_the_labels_that_were_waiting(law, tmp_path):
    learner = la.Learner(NET, law, potential=la.potentials.Region(0, 1, upper=0.0))
    learner.run(T[:40], X[:40], Y[:40], T[:40] + 5)
    grow(learner)
    learner.save(tmp_path / "model.npz")
    later = T[40:], X[40:], Y[40:]
    assert_array_equal(la.load(tmp_path / "model.npz").run(*later), learner.run(*later))
    assert learner.counts["labels"] == np.sum(~np.isnan(Y).all(axis=1))


def test_only_labels_from_after_a_change_can_be_corrected():
    right, wrong, row = running(la.Riccati()), running(la.Riccati()), 45
    for learner, label in (right, [1.0, 2.0]), (wrong, [9.0, 9.0]):
        grow(learner)
        learner.run(T[40:], X[40:], np.where(np.arange(40, 80)[:, None] == row, label, Y[40:]))
    wrong.label(T[row], [1.0, 2.0])
    assert_array_equal(wrong.network.weights, right.network.weights)
    with pytest.raises(ValueError, match="too old"):
        wrong.retract(T[np.flatnonzero(~np.isnan(Y[:, 0]))[0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.add_neurons(0), "count must be"),
        (lambda m: m.add_neurons(1, sources=[8], targets=[4]), "must precede"),
        (lambda m: m.add_neurons(1, targets=[1]), "targets cannot hold neuron 1"),
        (lambda m: m.add_neurons(1, activation="tan"), "did you mean 'tanh'"),
        (lambda m: m.add_arcs([(0, 3)]), "already an arc 0 → 3"),
        (lambda m: m.add_arcs([(5, 3)]), "can be no arc 5 → 3"),
        (lambda m: m.add_arcs((0, 11)), "list of pairs"),
        (lambda m: m.add_arcs([(0, 12)]), "cannot hold neuron 12"),
        (lambda m: m.remove_arcs([(0, 3), (0, 11)]), "has no arc 0 → 11"),
        (lambda m: m.remove_neurons([11]), "neurons 3 to 9"),
        (lambda m: m.remove_neurons(4), "must be a list"),
    ],
)
def test_a_wrong_change_is_named_and_changes_nothing(change, message):
    learner = running(la.Gradient())
    before = learner.network.weights
    with pytest.raises(ValueError, match=message):
        change(learner)
    assert_array_equal(learner.network.weights, before)


def test_a_law_with_a_value_for_each_weight_keeps_its_graph():
    with pytest.raises(ValueError, match="a value for each weight"):
        running(la.Gradient(np.full(NET.weights.size, 30.0))).add_neurons(1)


@pytest.mark.parametrize("law", [LAWS[1], LAWS[2], la.Dissipative()], ids=repr)
def test_velocities_are_the_rate_at_which_the_weights_go_on(law):
    learner = running(law, spacing=1e-4 if law is LAWS[1] else 0.7)
    if law is LAWS[1]:  # with no force and no neuron mass, the next short step only coasts
        learner = running(la.Constrained(0.0, 8e-4, 1.5), spacing=1e-4)
    learner.step(T[40], X[40])
    weights, velocities = learner.network.weights, learner.velocities
    learner.step(T[40] + 1e-4, X[40])
    assert np.abs(velocities).max() > 1e-3
    moved = (learner.network.weights - weights) / 1e-4
    assert_allclose(moved, velocities, atol=1e-3 * np.abs(velocities).max())


def test_multipliers_tend_to_those_of_the_continuous_equations(tmp_path):
    network = la.Network.layered([2, 3, 1], output="tanh")
    law, signal = la.Constrained(0.05, 1.0, 3.0), la.signals.xor()
    label = la.potentials.Bounds(0.8, 0.8)
    exact = la.simulate(network, law, signal, until=3.0, potential=label).multipliers[-1]
    errors = []
    for rows in 750, 1500:
        learner = la.Learner(network, law, spacing=3.0 / rows, potential=label)
        for t in np.linspace(0.0, 3.0, rows + 1):
            learner.step(t, signal.inputs(t)[0], signal.target(t))
        errors.append(np.abs(learner.multipliers[2:] / exact[2:] - 1).max())
    assert errors[1] == pytest.approx(errors[0] / 2, rel=0.1)
    assert errors[1] < 0.05
    learner.save(tmp_path / "model.npz")
    assert_array_equal(la.load(tmp_path / "model.npz").multipliers, learner.multipliers)


def test_the_covariance_is_that_of_bayesian_regression():
    learner = la.Learner(la.Network.layered([3, 8]), la.Riccati(mass=1e30, noise=0.5, prior=2.0))
    learner.run(T, X, np.ones((80, 8)))
    design = np.column_stack([X, np.ones(80)])
    expected = np.kron(np.eye(8), np.linalg.inv(np.eye(4) / 2.0 + design.T @ design / 0.5))
    assert_allclose(learner.covariance, expected, atol=1e-10)
    learner.covariance[:] = 0.0
    assert learner.covariance.any()
    assert learner.velocities is learner.multipliers is running(la.Gradient()).covariance is None


def test_stopped_rows_take_no_part_in_a_removed_parts_mean():
    learner, stopped = running(la.Gradient()), running(la.Gradient())
    stopped.run(T[40:], X[40:] + 50, valid=np.zeros(40, bool))
    learner.remove_neurons([8])
    stopped.remove_neurons([8])
    assert_allclose(stopped.network(X), learner.network(X))
