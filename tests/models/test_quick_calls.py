"""The short ways through `step` and `predict` give the bits of the long ones."""

import copy
import pickle
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.models.model import Model

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = X @ [1.0, -2.0]
MICROSECONDS = np.cumsum(RNG.integers(1, 10**8, 120)).tolist()
KINDS = {
    "naive": lambda moment: moment,
    "zoned": lambda moment: moment.replace(tzinfo=timezone(timedelta(hours=5.5))),
    "pandas": pd.Timestamp,
    "pandas, zoned": lambda moment: pd.Timestamp(moment, tz="Asia/Tokyo"),
    "pandas, ns": lambda moment: pd.Timestamp(moment) + pd.Timedelta(moment.second, "ns"),
    "numpy": np.datetime64,
    "numpy, s": lambda moment: np.datetime64(moment, "s"),
}


@pytest.fixture
def long_ways(monkeypatch):
    """The calls that were checked in Python."""
    calls, check = [], Model._check
    monkeypatch.setattr(Model, "_check", lambda *given: calls.append(1) or check(*given))
    return calls


@pytest.mark.parametrize("year", [1969, 2025])
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_steps_with_dates_are_a_run(kind, year, long_ways):
    times = [kind(datetime(year, 12, 31, 23) + timedelta(microseconds=n)) for n in MICROSECONDS]
    model, whole = la.Regressor(), la.Regressor()
    assert_array_equal(list(map(model.step, times, X, Y)), whole.run(times, X, Y))
    assert model._stream.clock.now == whole._stream.clock.now
    assert len(long_ways) < 20


@pytest.mark.parametrize(
    ("t", "cause"),
    [
        (datetime(2030, 1, 1, tzinfo=UTC), "time zone"),
        (pd.NaT, "missing"),
        (np.datetime64("NaT", "s"), "missing"),
        (5.0, "holds numbers"),
        (datetime(2020, 1, 1), "backwards"),
    ],
)
def test_a_time_that_does_not_fit_is_still_refused(t, cause):
    model = la.Regressor()
    for day in 1, 2, 3:
        model.step(datetime(2025, 1, day), X[day], Y[day])
    with pytest.raises(ValueError, match=cause):
        model.step(t, X[0])


@pytest.mark.parametrize("kind", [la.Regressor, la.Classifier])
def test_a_prediction_ahead_of_labels_is_the_step_and_changes_nothing(kind, long_ways):
    t, labels = np.arange(120.0), Y if kind is la.Regressor else np.sign(Y)
    model = kind()
    model.run(t[:100], X[:100], labels[:100], t[:100] + 30.5)
    untouched = copy.deepcopy(model)
    changes = [
        lambda each: None,
        lambda each: each.label(90.0, labels[0]),
        lambda each: each.retract(60.0),
        lambda each: each.step(101.0, X[101], labels[101]),
    ]
    for change in changes:
        change(model), change(untouched)
        for time in 110.0, 110.0, 125.0, 104.0, 1000.0, 104.2:
            assert model.assess(X[100], time) == copy.deepcopy(untouched).assess(X[100], time)
            assert model.predict(X[100], t=time) == copy.deepcopy(untouched).step(time, X[100])
    long_ways.clear()
    model.predict(X[0], t=120.0)
    assert not long_ways
    assert len(pickle.dumps(model)) < 1.1 * len(pickle.dumps(untouched))
    assert_array_equal(*(each.run(t[102:], X[102:], labels[102:]) for each in (model, untouched)))


def ending_in_a_stop(model):
    """The last running row's label has come due during a stopped row."""
    t, known_at = np.append(np.arange(59.0), 58.3), np.append(np.arange(58.0), [58.1, 58.3])
    model.run(t, X[:60], np.sin(Y[:60]), known_at, valid=t <= 58)
    return model


def test_a_prediction_after_a_stop_is_the_same_by_both_ways(long_ways):
    model = ending_in_a_stop(la.Regressor())
    long_ways.clear()
    assert model.predict(X[0]) == model.predict(X[0])
    assert len(long_ways) == 1


def test_a_learners_network_after_a_stop_has_learned_the_labels_that_are_due(tmp_path):
    model = ending_in_a_stop(la.Learner(la.Network.layered([2, 3, 1]), la.Riccati()))
    model.save(tmp_path / "model.npz")
    assert_array_equal(model.network.weights, la.load(tmp_path / "model.npz").network.weights)
    assert model.network(X[0]) == pytest.approx(model.predict(X[0]), rel=1e-12)
