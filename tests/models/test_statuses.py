"""Each answer's status and reason, on a simulated plant whose `feed` and `heat` matter."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

import leastaction as la

RNG, T = np.random.default_rng(0), np.arange(4000)
X = pd.DataFrame(
    lfilter([0.1**0.5], [1, -0.95], RNG.normal(size=(4000, 4)), axis=0) + 10,
    columns=["feed", "heat", "idle", "spare"],
)
TRUTH = (2 * X["feed"] - 1.5 * X["heat"]).to_numpy()
Y = np.where(T % 10, np.nan, TRUTH + 0.2 * RNG.normal(size=4000))
LATER = slice(3000, None)


@pytest.fixture(scope="module", params=[None, la.Riccati()], ids=repr)
def trained(request):
    model = la.Regressor(request.param)
    return model, model.run(T[:3000], X[:3000], Y[:3000], return_status=True)


def later(trained, inputs=X, labels=Y):
    rows = T[LATER], inputs[LATER], labels[LATER]
    return copy.deepcopy(trained[0]).run(*rows, return_interval=True, return_status=True)


def test_rows_are_untrained_at_first_and_then_ok(trained):
    _, status, reason = trained[1]
    assert set(status[:91]) == {"untrained"}
    assert np.mean(status[500:] == "ok") > 0.97
    assert_array_equal(reason == "", status == "ok")


@pytest.mark.parametrize("fault", ["missing", "frozen"])
@pytest.mark.parametrize("name", ["feed", "heat"])
def test_a_lost_input_is_named_and_widens_the_interval(trained, name, fault):
    inputs = X.copy()
    inputs.loc[3000:3599, name] = np.nan if fault == "missing" else X[name][3000]
    _, lower, upper, status, reason = later(trained, inputs)
    assert set(status[20:600]) == {fault}
    assert all(name in each and "idle" not in each for each in reason[20:600])
    assert np.mean(((lower < TRUTH[LATER]) & (TRUTH[LATER] < upper))[:600]) > 0.8
    assert np.mean(status[601:] == "ok") > 0.9


@pytest.mark.parametrize("value", [np.nan, 10.0, 1e6])
def test_an_input_that_does_not_matter_raises_no_flag(trained, value):
    _, lower, upper, status, _ = later(trained, X.assign(idle=value))
    _, usual_lower, usual_upper, _, _ = later(trained)
    assert np.mean(status == "ok") > 0.95
    assert np.mean(upper - lower) < 1.4 * np.mean(usual_upper - usual_lower)


def test_assess_is_the_next_answer_and_changes_nothing(trained):
    model, usual = copy.deepcopy(trained[0]), X.iloc[2999].to_dict()
    assert model.assess(usual).status == "ok"
    far = model.assess(usual | {"feed": 16.0})
    assert far[3:] == ("novel", "unlike the labelled rows: feed")
    assert model.assess(usual | {"heat": 1e9})[3:] == ("suspect", "has leapt far away: heat")
    assert model.assess({"idle": 10.0})[3:] == ("missing", "no value: feed, heat, spare")
    assert model.assess(usual, t=3100).status == "stale"
    assert model.assess(X.iloc[3000], 3000) == tuple(each[0] for each in later(trained))


def test_rows_go_stale_when_labels_stop(trained):
    status = later(trained, labels=np.where(T < 3500, np.nan, Y))[3]
    assert "stale" not in status[:5]
    assert set(status[30:501]) <= {"stale", "novel"}
    assert "stale" not in status[501:]


def test_slow_sensors_and_settings_are_neither_missing_nor_frozen():
    setting = np.repeat(np.random.default_rng(1).integers(3, size=40), 100)
    inputs = np.column_stack([np.where(T % 5, np.nan, X["feed"]), setting])
    status = la.Regressor().run(T, inputs, Y + 2 * setting, return_status=True)[1]
    assert not {"missing", "frozen"} & set(status)


def test_many_inputs_to_blame_are_counted():
    inputs = np.random.default_rng(0).normal(size=(400, 8))
    model = la.Regressor(la.Riccati(), hidden=[])
    model.run(T[:400], inputs, inputs.sum(axis=1))
    named = ", ".join(f"input {i}" for i in range(6))
    assert model.assess(np.full(8, np.nan)).reason == f"no value: {named}; and 2 more"


def test_a_classifier_has_statuses_too():
    model = la.Classifier()
    classes, chances, status, _ = model.run(
        T[:600], X[:600], np.where(X["feed"][:600] > 10, "high", "low"), valid=T[:600] != 300,
        return_proba=True, return_status=True,
    )  # fmt: skip
    assert (classes[300], status[300], status[0]) == (None, "stopped", "untrained")
    assert np.isnan(chances[300]).all()
    assert model.assess(X.iloc[599].to_dict() | {"feed": None})[1:4] == (None, None, "missing")


def test_composites_that_take_longer_than_their_period_leave_no_row_stale():
    status = la.Regressor().run(T, X, Y, T + 35, window=5, return_status=True)[1]
    assert "stale" not in status[500:]
