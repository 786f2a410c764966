"""Intervals and probabilities mean what they say. All the data is simulated."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import leastaction as la

ROWS = 20_000


def drifting(persistence, labels):
    """A line, plus noise of heavy tails that may last from row to row."""
    rng, t = np.random.default_rng(0), np.arange(ROWS)
    X = rng.normal(size=(ROWS, 2))
    y = X @ [1.0, 2.0] + 0.1 * lfilter([1], [1, -persistence], rng.standard_t(5, ROWS))
    given = {"dense": t >= 0, "sparse": t % 20 == 0, "random": rng.random(ROWS) < 0.05}[labels]
    return t, X, np.where(given, y, np.nan), y


@pytest.mark.parametrize("labels", ["dense", "sparse", "random"])
@pytest.mark.parametrize("persistence", [0.0, 0.95])
def test_the_default_interval_holds_nine_targets_in_ten(persistence, labels):
    t, X, Y, y = drifting(persistence, labels)
    _, lower, upper = la.Regressor().run(t, X, Y, return_interval=True)
    assert 0.85 < np.mean(((lower < y) & (y < upper))[2000:]) < 0.96


@pytest.mark.parametrize("level", [0.5, 0.8, 0.99])
def test_other_levels_are_calibrated_too(level):
    t, X, Y, y = drifting(0.0, "dense")
    _, lower, upper = la.Regressor().run(t, X, Y, return_interval=True, level=level)
    assert np.mean(~((lower < y) & (y < upper))[2000:]) == pytest.approx(1 - level, rel=0.2)


def test_intervals_widen_with_age_and_faster_where_errors_do():
    def widths(persistence):
        model = la.Regressor()
        model.run(*drifting(persistence, "random")[:3])
        model.step(ROWS, [0, 0], 0.0)
        ages = [1, 10, 100, 1e4, 1e9]
        return np.ravel([np.diff(model.predict_interval([0, 0], t=ROWS + age)) for age in ages])

    steady, wandering = widths(0.0), widths(0.99)
    assert (np.diff([steady, wandering]) > 0).all()
    assert wandering[2] / wandering[0] > 1.5 * steady[2] / steady[0]
    assert wandering[-1] < 50  # the target's deviation is about 2.4


@pytest.mark.parametrize("steepness", [0.5, 2.0, 8.0])
def test_probabilities_are_near_the_true_ones(steepness):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 2))
    truth, model = expit(steepness * X[:, 0]), la.Classifier()
    _, P = model.run(np.arange(ROWS), X, rng.random(ROWS) < truth, return_proba=True)
    assert np.abs(P[:, model.classes.index(True)] - truth)[2000:].mean() < 0.04


def test_intervals_widen_when_dense_labels_stop():
    t, X, _, y = drifting(0.99, "dense")
    silent = t % 2000 >= 1900
    _, lower, upper = la.Regressor().run(t, X, np.where(silent, np.nan, y), return_interval=True)
    width = (upper - lower).reshape(-1, 2000)
    assert (width[:, -1] > 2 * width[:, 1900]).all()
