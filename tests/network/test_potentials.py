"""Potentials that need no label, against plain formulas on a linear network."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

import leastaction as la
from examples.mass_balance import compare
from leastaction.potentials import (
    Balance,
    Bounds,
    Coherence,
    Custom,
    Logistic,
    Loss,
    Penalty,
    Region,
    Squared,
)

NET = la.Network.layered([2, 3], seed=3)
RNG = np.random.default_rng(0)
T, X = np.cumsum(RNG.uniform(0, 2, 60)), RNG.normal(size=(60, 2))
Y = np.where(RNG.random((60, 3)) < 0.2, RNG.normal(size=(60, 3)), np.nan)
A = np.array([1.0, -2.0, 0.5])


def quartic(t, x):
    return 0.01 * (1 + np.sin(t) ** 2) * np.sum(x**4)


def quartic_gradient(t, x):
    return 0.04 * (1 + np.sin(t) ** 2) * x**3


def balance(t, x):
    return (A @ x - 0.3) ** 2


def coherence_gradient():
    memory = {}

    def gradient(t, x):
        trace = x + np.exp((memory.get("t", -np.inf) - t) / 3) * (memory.get("trace", x) - x)
        memory.update(t=t, trace=trace)
        return 2 * (x - trace)

    return gradient


CASES = [
    (Bounds(-0.2, [0.1, None, 1], 2), lambda t, x: 2 * (x - np.clip(x, -0.2, [0.1, np.inf, 1]))),
    (Bounds(lower=0), lambda t, x: np.minimum(x, 0)),
    (Balance(A, 0.3, 2), lambda t, x: 2 * (A @ x - 0.3) * A),
    (Coherence(3, 2), coherence_gradient()),
    (Custom(quartic, quartic_gradient), quartic_gradient),
    (Custom(quartic), quartic_gradient),
    (
        Squared() + Bounds(upper=0) + Custom(quartic) + Custom(balance),
        lambda t, x: np.maximum(x, 0) + quartic_gradient(t, x) + 2 * (A @ x - 0.3) * A,
    ),
]


@pytest.mark.parametrize(("potential", "gradient"), CASES)
def test_gradient_law_descends_the_sum(potential, gradient):
    weights = NET.weights.reshape(3, 3)
    for t, x, y in zip(T, X, Y, strict=True):
        out = weights @ [*x, 1]
        weights -= 0.02 * np.outer(np.nan_to_num(out - y) + gradient(t, out), [*x, 1])
    learner = la.Learner(NET, la.Gradient(friction=50), spacing=1, potential=potential)
    learner.run(T, X, Y)
    assert_allclose(learner.network.weights, weights.ravel(), atol=1e-9)


@pytest.mark.parametrize("potential", [Balance(A, 0.3, 2), Custom(balance)])
def test_constrained_law_is_implicit_in_a_balance(potential):
    law = la.Constrained(neuron_mass=0, weight_mass=1e-9, damping=1)
    learner = la.Learner(NET, law, spacing=1, potential=potential)
    learner.step(0, X[0])
    assert A @ learner.predict(X[0]) == pytest.approx(0.3, abs=1e-6)


@pytest.mark.parametrize("law", [la.Gradient(), la.Constrained(), la.Dissipative()])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_clone_keeps_its_potential(law, clone):
    potential = Coherence(3) + Custom(quartic) + Bounds(-1, 1)
    expected = la.Learner(NET, law, potential=potential).run(T, X, Y)
    learner = la.Learner(NET, law, potential=potential)
    learner.run(T[:30], X[:30], Y[:30])
    assert_array_equal(clone(learner).run(T[30:], X[30:], Y[30:]), expected[30:])


def test_an_exception_in_a_custom_potential_reaches_the_caller():
    learner = la.Learner(NET, la.Gradient(), potential=Custom(lambda t, x: 1 / int(5 - t) ** 2))
    for t in range(5):
        learner.step(t, X[t])
    with pytest.raises(ZeroDivisionError):
        learner.step(5, X[5])
    assert np.isfinite(learner.step(7, X[7])).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Bounds(1, 0), "above the upper"),
        (lambda: Bounds([0, 0]), "3 outputs"),
        (lambda: Balance([1, 1]), "3 outputs"),
        (lambda: Balance(A, strength=-1), "strength"),
        (lambda: Coherence(0), "time"),
        (lambda: Squared() + Logistic(), "one loss"),
        (lambda: Custom(lambda t, x: np.nan), "gave nan"),
        (lambda: Custom(quartic, lambda t, x: 0.0), "gradient of 3"),
    ],
)
def test_bad_potentials_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        la.Learner(NET, la.Gradient(), potential=make()).step(0, X[0])


def test_a_mass_balance_makes_up_for_scarce_labels():
    alone, with_balance, by_subtraction, constant = compare(la.Constrained())
    assert with_balance < min(0.5 * alone, by_subtraction, 0.6 * constant)


CURVED = [la.Riccati(noise=0.5, prior=0.3), la.Constrained(0.1, 2.0, 1.0)]
LAWS = [la.Gradient(), la.Dissipative(), *CURVED]


def predictions(law, potential, network=NET, known_at=None):
    return la.Learner(network, law, potential=potential).run(T, X, Y, known_at)


@pytest.mark.parametrize("law", CURVED, ids=repr)
@pytest.mark.parametrize("constant", [-3.0, 100.0])
@pytest.mark.parametrize(
    "make",
    [
        lambda c: Custom(lambda t, x: quartic(t, x) + c),
        lambda c: Custom(lambda t, x: quartic(t, x) + c, quartic_gradient),
        lambda c: Penalty(lambda i: quartic(i.t, i.outputs) + c),
        lambda c: Penalty(lambda i: quartic(i.t, i.weights) + c),
    ],
)
def test_a_constant_in_a_potential_changes_nothing(law, constant, make):
    assert_allclose(predictions(law, make(constant)), predictions(law, make(0.0)), atol=1e-6)


@pytest.mark.parametrize("law", LAWS, ids=repr)
@pytest.mark.parametrize("known_at", [None, T + 3])
def test_a_loss_written_by_hand_learns_as_the_built_in_one(law, known_at):
    own = Loss(lambda instant: 0.5 * np.nansum((instant.outputs - instant.label) ** 2))
    expected = predictions(law, None, known_at=known_at)
    assert_allclose(predictions(law, own, known_at=known_at), expected, atol=1e-6)


@pytest.mark.parametrize("law", [*LAWS[:3], la.Constrained(0.0, 2.0, 1.0)], ids=repr)
def test_a_square_acts_alike_on_the_outputs_and_on_the_weights(law):
    def through_weights(instant):
        return balance(instant.t, instant.weights.reshape(3, 3) @ [*instant.inputs, 1])

    found, expected = (
        la.Learner(NET, law, potential=potential).run(T, X)
        for potential in (through_weights, Balance(A, 0.3, 2))
    )
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu", "softplus"])
def test_gradient_law_descends_a_function_of_all_that_an_instant_shows(activation):
    network = la.Network.layered([2, 3, 1], activation=activation, skip=True, seed=2)
    squash = {
        "tanh": np.tanh,
        "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
        "relu": lambda a: np.maximum(a, 0),
        "softplus": lambda a: np.log1p(np.exp(a)),
    }[activation]

    def neurons(w, x):
        hidden = squash(w[:9].reshape(3, 3) @ [*x, 1])
        return hidden, w[9:] @ [*x, *hidden, 1]

    def seen(now):
        before = now.previous.hidden.sum() + now.previous.t if now.previous else 0.0
        far = now.at(2 * now.inputs).outputs[0]
        return np.sin(now.hidden @ A + before) + far * now.outputs[0] + now.t * now.weights[3] ** 2

    def plain(w, t, x, before):
        hidden, out = neurons(w, x)
        return np.sin(hidden @ A + before) + neurons(w, 2 * x)[1] * out + t * w[3] ** 2

    w, before = network.weights, 0.0
    for t, x in zip(T[:6], X, strict=False):
        steps = 1e-6 * np.eye(w.size)
        slope = [plain(w + h, t, x, before) - plain(w - h, t, x, before) for h in steps]
        w, before = w - 0.01 * np.array(slope) / 2e-6, neurons(w, x)[0].sum() + t
    learner = la.Learner(network, la.Gradient(100), spacing=1, potential=seen)
    learner.run(T[:6], X[:6])
    assert_allclose(learner.network.weights, w, atol=1e-8)


def test_a_region_pulls_on_a_point_inside_its_box():
    """On a linear network, the step of the arcs over that of the bias is the point itself."""
    region = Region([1.0, -1.0, None], [None, 3.0, None], upper=-50.0, strength=0.5)
    learner = la.Learner(la.Network.layered([3, 1]), la.Gradient(1e4), spacing=1, potential=region)
    rows, points = np.random.default_rng(1).normal(size=(300, 3)), []
    for t, x in enumerate(rows):
        before = learner.network
        learner.step(t, x)
        step = before.weights - learner.network.weights
        points.append(step[:3] / step[3])
        assert step[3] == pytest.approx(1e-4 * 0.5 * (before(points[-1])[0] + 50))
    first, second, third = np.transpose(points)
    assert_allclose(first, 1 + np.abs(rows[:, 0] - 1), atol=1e-6)
    assert kstest(second, "uniform", (-1, 4)).pvalue > 0.01
    assert_allclose(third, rows[:, 2], atol=1e-6)


def test_a_region_is_saved_and_a_correction_repeats_its_points(tmp_path):
    potential = Region([0.0, None], None, lower=[0.5, None, None]) + Coherence(3)
    learner, wrong = la.Learner(NET, la.Riccati(), potential=potential), Y.copy()
    row = np.flatnonzero(~np.isnan(Y).all(axis=1))[2]
    wrong[row] += 1
    learner.run(T[:30], X[:30], wrong[:30])
    learner.save(tmp_path / "model.npz")
    learner = la.load(tmp_path / "model.npz")
    learner.label(T[row], Y[row])
    assert_array_equal(
        learner.run(T[30:], X[30:], Y[30:]), predictions(la.Riccati(), potential)[30:]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Penalty(quartic), "goes in Custom"),
        (lambda: Penalty(lambda i: i.label[0]), r"potentials\.Loss"),
        (lambda: Penalty(lambda i: i.outputs), "one number"),
        (lambda: Penalty(lambda i: None), "one number"),
        (lambda: Penalty(lambda i: i.at([1.0]).outputs[0]), "row of 2 inputs"),
        (lambda: Loss(lambda i: i.label @ i.outputs), "NaN for each output that it lacks"),
        (lambda: Loss(len) + Logistic(), "one loss"),
        (lambda: Region(0, 1), "needs a lower or an upper bound"),
        (lambda: Region(2, 1, 0), "is empty"),
        (lambda: Region([0, 0, 0], None, 0), "inputs' shape"),
        (lambda: Region(0, None, [0, 0]), "3 outputs"),
        (lambda: Logistic, "must come from"),
    ],
)
def test_bad_functions_and_regions_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        la.Learner(NET, la.Gradient(), potential=make()).step(0, X[0], [1.0, np.nan, 0.0])


def test_continuous_time_refuses_a_function_of_the_instant():
    with pytest.raises(ValueError, match=r"give it to la\.Learner"):
        la.simulate(
            la.Network.layered([2, 1]), la.Gradient(1.0), la.signals.xor(), 1.0, potential=len
        )


def test_a_function_may_work_in_place_on_what_an_instant_shows():
    def in_place(instant):
        error = instant.label
        error -= instant.outputs
        return 0.5 * np.nansum(error**2)

    def steady(instant, spoils=False):
        if instant.previous is None:
            return 0.0
        before = instant.previous.outputs
        change = np.subtract(before, instant.outputs, out=before if spoils else None)
        return 0.1 * change @ change

    spoiling = Loss(in_place) + (lambda instant: steady(instant, True))
    found, expected = (la.Learner(NET, la.Gradient(), potential=p) for p in (spoiling, steady))
    assert_allclose(found.run(T, X, Y), expected.run(T, X, Y), atol=1e-8)
