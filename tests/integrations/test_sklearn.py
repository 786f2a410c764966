import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import leastaction as la
from leastaction.sklearn import LeastActionClassifier, LeastActionRegressor


def series(rows=1500, share=1.0):
    """Slow inputs, so that the last label is a fine guess for the next row and for no other."""
    rng = np.random.default_rng(0)
    X = lfilter([0.14], [1, -0.99], rng.normal(size=(rows, 3)), axis=0)
    y = X @ [1.0, -2.0, 0.5] + lfilter([0.02], [1, -0.95], rng.normal(size=rows))
    y[rng.random(rows) >= share] = np.nan
    return np.cumsum(rng.uniform(0.5, 1.5, rows)), X, y


@pytest.mark.parametrize("kind", [LeastActionRegressor, LeastActionClassifier])
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(), on_skip=None)
    assert len(results) > 40
    others = {result["check_name"] for result in results if result["status"] != "passed"}
    assert others <= {"check_array_api_input"}  # which needs a switch in the environment


def test_predict_then_learn_is_the_cores_run_however_the_rows_are_parted():
    t, X, y = series(300, share=0.3)
    estimator = LeastActionRegressor(random_state=3)
    parts = np.split(np.arange(300), [1, 100])
    ours = np.concatenate([estimator.partial_fit_predict(X[i], y[i], t[i]) for i in parts])
    np.testing.assert_array_equal(ours, la.Regressor(seed=3).run(t, X, y))


@pytest.mark.parametrize("timed", [False, True])
def test_a_held_out_series_does_not_lean_on_the_last_label(timed):
    t, X, y = series()
    estimator = LeastActionRegressor().fit(X[:1000], y[:1000], t=t[:1000])
    assert estimator.score(X[1000:], y[1000:], t=t[1000:] if timed else None) > 0.75
    y[999] += 1.0
    jolted = LeastActionRegressor().fit(X[:1000], y[:1000], t=t[:1000])
    held = [each.predict(X[1000:], t[1000:] if timed else None) for each in (jolted, estimator)]
    following = [each.model_.predict(X[1000]) for each in (jolted, estimator)]
    assert abs(np.subtract(*held).mean()) < 0.5 * np.subtract(*following)


def test_held_out_rows_in_no_order_score_like_a_batch_learners():
    X, held, y, truth = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
    ridge = make_pipeline(StandardScaler(), Ridge()).fit(X, y).score(held, truth)
    assert LeastActionRegressor().fit(X, y).score(held, truth) > ridge - 0.07
    X, held, y, truth = train_test_split(*load_wine(return_X_y=True), random_state=0)
    assert LeastActionClassifier().fit(X, y).score(held, truth) > 0.9


def test_predict_takes_rows_one_by_one_and_changes_nothing():
    t, X, y = series(200)
    dates = pd.Timestamp("2026-01-01") + pd.to_timedelta(t, "min")
    estimator = LeastActionRegressor().fit(X[:150], y[:150], t=dates[:150])
    before = pickle.dumps(estimator)
    backwards = estimator.predict(X[:149:-1], t=dates[:149:-1])
    assert pickle.dumps(estimator) == before
    alone = [estimator.model_.predict(X[i], t=dates[i]) for i in range(150, 200)]
    np.testing.assert_array_equal(backwards[::-1], alone)
    np.testing.assert_array_equal(estimator.predict(X[:9], t=dates[:9]), estimator.predict(X[:9]))


def test_a_search_over_a_pipeline_with_times_and_rare_labels():
    t, X, y = series(share=0.2)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = LeastActionRegressor().set_fit_request(t=True).set_score_request(t=True)
        laws = {"leastactionregressor__law": [la.Gradient(friction=1e9), None]}
        search = GridSearchCV(
            make_pipeline(StandardScaler().set_output(transform="pandas"), estimator),
            laws,
            cv=TimeSeriesSplit(3),
            error_score="raise",
        ).fit(frame, y, t=t)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.5
    assert search.best_estimator_[-1].feature_names_in_.tolist() == ["a", "b", "c"]
    assert search.best_estimator_[-1].model_._stream.clock.now == t[-1]


@pytest.mark.parametrize(
    ("classes", "missing", "container"),
    [
        (["low", "high"], np.nan, list),
        (["low", "high"], None, lambda y: pd.Series(y, dtype="string")),
        ([7, 3], None, list),
        ([7.0, 3.0], np.nan, np.array),
    ],
)
def test_a_missing_class_is_no_class(classes, missing, container):
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = container([missing if i % 2 else classes[int(x[0] > 0)] for i, x in enumerate(X)])
    estimator = LeastActionClassifier().fit(X, y)
    assert estimator.classes_.tolist() == sorted(classes)
    assert estimator.model_.counts["labels"] == 200
    assert estimator.score(X, y) > 0.9


def test_classes_may_be_announced_or_appear_later():
    X = np.repeat([[1.0], [-1.0], [0.0]], 2, axis=0)
    estimator = LeastActionClassifier().partial_fit(X[:2], ["c", "c"], classes=["a", "c"])
    np.testing.assert_array_equal(estimator.predict_proba(X[:1]), [[0.0, 1.0]])
    assert estimator.partial_fit_predict(X[2:], ["b", "b", "a", None])[0] == "c"
    assert estimator.classes_.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("kind", [LeastActionRegressor, LeastActionClassifier])
def test_only_partial_fit_may_go_without_a_label(kind):
    X, y = np.eye(4), np.full(4, np.nan)
    with pytest.raises(ValueError, match="no label"):
        kind().fit(X, y)
    estimator = kind().partial_fit(X, y)
    with pytest.raises(ValueError, match="no label yet"):
        estimator.predict(X)
    with pytest.raises(ValueError, match="time goes backwards"):
        estimator.partial_fit(X, [0, 1, 0, 1], t=[9, 8, 7, 6])
    assert estimator.model_.counts["rows"] == 4


@pytest.mark.parametrize("kind", [LeastActionRegressor, LeastActionClassifier])
def test_masked_values_are_missing(kind):
    _, X, y = series(60)
    y = np.sign(y - np.median(y))
    X[::5, 0] = y[::3] = np.nan
    masked = [np.ma.masked_equal(np.nan_to_num(each, nan=-999), -999) for each in (X, y)]
    ours, expected = kind().fit(*masked), kind().fit(X, y)
    np.testing.assert_array_equal(ours.predict(masked[0]), expected.predict(X))
    assert ours.score(*masked) == expected.score(X, y)


@pytest.mark.filterwarnings("error")
def test_too_few_labels_are_named_and_one_row_is_enough():
    with pytest.raises(ValueError, match="column 1 of y has no label"):
        LeastActionRegressor().fit(np.eye(2), [[1.0, np.nan], [2.0, np.nan]])
    estimator = LeastActionRegressor().fit([[1.0]], [3.0])
    assert estimator.predict([[1.0]]) == pytest.approx([3.0])
    with pytest.raises(ValueError, match="no label to score"):
        estimator.score([[1.0]], [np.nan])


@pytest.mark.parametrize(("y", "classes"), [([0, 1, 0], [0, 1]), (["a", "b"], ["a", "b"])])
def test_classes_in_the_place_of_the_times_are_pointed_to_their_keyword(y, classes):
    model, X = LeastActionClassifier(), np.eye(len(y))
    with pytest.raises(ValueError, match="classes="):
        model.partial_fit(X, y, classes)
    assert not hasattr(model, "model_")
    assert list(model.partial_fit(X, y, range(len(y)), classes=classes).classes_) == classes
