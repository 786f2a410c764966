"""Potentials that need no label, against plain formulas on a linear network."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la
from examples.mass_balance import compare
from leastaction.potentials import Balance, Bounds, Coherence, Custom, Logistic, Squared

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
        (lambda: Custom(lambda t, x: -1.0), "zero or positive"),
        (lambda: Custom(quartic, lambda t, x: 0.0), "gradient of 3"),
    ],
)
def test_bad_potentials_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        la.Learner(NET, la.Gradient(), potential=make()).step(0, X[0])


def test_a_mass_balance_makes_up_for_scarce_labels():
    alone, with_balance, by_subtraction, constant = compare(la.Constrained())
    assert with_balance < min(0.5 * alone, by_subtraction, 0.6 * constant)
