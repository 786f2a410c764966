"""Rows that are not valid, weights, composites and bounds. All the data is simulated."""

import copy
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import leastaction as la

RNG = np.random.default_rng(0)
T = np.cumsum(RNG.uniform(0.5, 1.5, 300))
X = RNG.normal(size=(300, 3))
Y = np.where(np.arange(300) % 3, np.nan, X @ [2.0, -1.0, 0.0] + 0.1 * RNG.normal(size=300))
LINE = la.Network.layered([3, 1])
MODELS = {
    "default": la.Regressor,
    "constrained": partial(la.Regressor, la.Constrained()),
    "learner": partial(la.Learner, LINE, la.Riccati()),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


@each_model
@pytest.mark.parametrize("delay", [0.0, 7.5])
def test_a_row_that_is_not_valid_is_as_if_it_had_never_come(make, delay):
    valid, inputs, labels = RNG.random(300) < 0.8, X.copy(), Y.copy()
    valid[0] = valid[100:150] = False
    inputs[~valid], labels[~valid] = 1e9, -1e9
    model, shorter = make(), make()
    P = model.run(T, inputs, labels, T + delay, valid=valid)
    assert_array_equal(P[valid], shorter.run(T[valid], X[valid], Y[valid], T[valid] + delay))
    assert np.isnan(P[~valid]).all()
    model.label(T[120], 5.0)
    assert_array_equal(model.predict(X[0], t=999.0), shorter.predict(X[0], t=999.0))


@each_model
def test_a_weight_of_zero_is_no_label(make):
    weight = np.arange(300) % 2
    weighed, plain = make(), make()
    found = weighed.run(T, X, np.where(weight, Y, 1e9), weight=weight)
    assert_array_equal(found, plain.run(T, X, np.where(weight, Y, np.nan)))
    weighed.label(T[298], 1e9, weight=0)
    weighed.label(T[297], 1e9, weight=0)
    plain.retract(T[297])
    assert_array_equal(weighed.predict(X[0]), plain.predict(X[0]))
    assert weighed.counts == plain.counts


def test_a_class_with_no_weight_is_never_met():
    model = la.Classifier()
    model.run(T[:3], X[:3], ["a", "b", "c"], weight=[1, 0, 2], valid=[True, True, False])
    model.label(T[0], "d", weight=0)
    assert (model.classes, model.counts["labels"]) == (["a"], 0)


@pytest.mark.parametrize("late", [False, True])
def test_weights_and_windows_give_weighted_least_squares_on_the_means(late):
    t, weight = np.arange(300.0), RNG.uniform(0.1, 5, 300)
    window = np.where(t % 2, 7.0, 0.0)
    learner = la.Learner(LINE, la.Riccati(mass=1e30, noise=0.5, prior=2.0), spacing=1.0)
    learner.run(t[:10], X[:10])
    learner.run(t[10:], X[10:], Y[10:], t[10:] + 4 * late, weight[10:], window[10:])
    learner.step(400, X[0])
    rows = [row for row in range(10, 300) if not np.isnan(Y[row])]
    A = np.array([[*X[row - (6 if row % 2 else 0) : row + 1].mean(axis=0), 1] for row in rows])
    precision, pull = A.T * weight[rows] @ A / 0.5, A.T * weight[rows] @ Y[rows] / 0.5
    expected = np.linalg.solve(precision + np.eye(4) / 2, pull + LINE.weights / 2)
    assert_allclose(learner.network.weights, expected, atol=1e-9)


@pytest.mark.parametrize("law", [None, la.Green()], ids=repr)
def test_doubted_labels_do_little_harm(law):
    doubted = np.arange(300) % 6 == 3
    labels, truth = Y + 3 * doubted * np.random.default_rng(1).normal(size=300), X @ [2, -1, 0]
    weighed, plain = (
        np.std((la.Regressor(law).run(T, X, labels, weight=weight) - truth)[150:])
        for weight in (np.where(doubted, 1e-3, 1.0), None)
    )
    assert weighed < 0.5 * plain


@each_model
def test_a_new_weight_or_window_replaces_the_old(make, tmp_path):
    first, right = np.ones(300), np.ones(300)
    first[210], right[210] = 4.0, 0.25
    window = np.where(np.arange(300) % 6, 0.0, 5.0)
    corrected, direct = make(), make()
    corrected.run(T, X, Y, weight=first, window=window)
    direct.run(T, X, Y, weight=right, window=window)
    corrected.save(tmp_path / "model.npz")
    corrected = la.load(tmp_path / "model.npz")
    corrected.label(T[210], Y[210], weight=0.25, window=5.0)
    assert_array_equal(corrected.predict(X[0]), direct.predict(X[0]))
    corrected.label(T[297], Y[297], window=9.0)
    direct.retract(T[297])
    direct.label(T[297], Y[297], window=9.0)
    assert_array_equal(corrected.predict(X[0]), direct.predict(X[0]))


@each_model
def test_a_composite_with_its_row_is_a_step_and_then_a_label(make):
    model, expected = make(), make().run(T[:60], X[:60], Y[:60], window=4.0)
    for t, x, y, prediction in zip(T, X, Y, expected, strict=False):
        assert_array_equal(model.step(t, x), prediction)
        model.label(t, y, window=4.0)


def test_composites_teach_what_happens_between_them():
    rng, t = np.random.default_rng(0), pd.date_range("2026-01-01", periods=4800, freq="10min")
    inputs = lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(4800, 3)), axis=0)
    truth, labels = 2 * inputs[:, 0] - inputs[:, 1], np.full(4800, np.nan)
    labels[47::48] = truth.reshape(-1, 48).mean(axis=1) + 0.05 * rng.normal(size=100)
    spot = la.Regressor().run(t, inputs, labels)
    P, status, _ = la.Regressor().run(
        t, inputs, labels, window=timedelta(hours=8), return_status=True
    )
    assert np.std((P - truth)[2400:]) < min(0.25 * truth.std(), 0.4 * np.std((spot - truth)[2400:]))
    assert np.mean(status[2400:] == "ok") > 0.95


def test_a_composite_outlives_the_rows_of_its_window():
    small, large = (la.Regressor(la.Riccati(), buffer=rows) for rows in (16, 1000))
    labels = np.where(np.arange(300) % 30 == 9, X[:, 0], np.nan)
    for model in small, large:
        model.run(T, X, labels, T + 40, window=6.0)
        model.label(T[39], 3.0, window=6.0)
    assert small.predict(X[0]) == large.predict(X[0])


def test_bounds_hold_predictions_and_intervals(tmp_path):
    model, free = la.Regressor(bounds=(-1, None)), la.Regressor()
    rows = T, X, np.column_stack([Y, -Y])
    found, expected = (each.run(*rows, return_interval=True) for each in (model, free))
    assert_array_equal(found, np.maximum(expected, -1))
    model.save(tmp_path / "model.npz")
    for each in la.load(tmp_path / "model.npz"), copy.deepcopy(model):
        assert each.step(400.0, [-9.0, 0, 0])[0] == each.assess([-9, 0, 0]).lower[0] == -1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.run(T, X, Y, weight=-1), "a weight must be"),
        (lambda m: m.run(T, X, Y, weight=[np.inf] * 300), "row 0: a weight must be"),
        (lambda m: m.run(T, X, Y, weight=[1, 2]), "one a row"),
        (lambda m: m.run(T, X, Y, window=-2.0), "not negative"),
        (lambda m: m.run(T, X, Y, window="8h"), "or a timedelta"),
        (lambda m: m.run(T, X, Y, valid=X[:, 0]), "True or False"),
        (lambda m: m.run(T, X, Y, valid=[None] * 300), "True or False"),
        (lambda m: la.Classifier().run(T, X, Y > 0, window=3), "is for a Regressor"),
        (lambda m: la.Regressor(bounds=(1, 0)), "below the upper"),
        (lambda m: la.Regressor(bounds=5), "must be a pair"),
    ],
)
def test_wrong_terms_are_named_and_change_nothing(call, message):
    model = la.Regressor()
    with pytest.raises(ValueError, match=message):
        call(model)
    assert model.counts["rows"] == 0


@pytest.mark.parametrize("window", [4.0, None])
def test_a_composite_of_a_forgotten_stop_may_be_given_another_window(window):
    t, X = np.arange(700.0), np.random.default_rng(0).normal(size=(700, 4))
    X[400:500] = X[399]
    model = la.Regressor()
    model.run(t[:480], X[:480], np.where(t % 5 == 0, X.sum(axis=1), np.nan)[:480])
    model.label(471.0, 1.0, window=8.0)
    model.run(t[480:], X[480:])
    before = model.predict(X[0])
    model.label(471.0, 1.0, window=window)
    assert model.predict(X[0]) == before
