import copy
import datetime as dt
import random

import numpy as np
import pytest
from river import checks, evaluate, metrics, preprocessing

import leastaction as la
from leastaction.river import LeastActionClassifier, LeastActionRegressor

START = dt.datetime(2026, 1, 1)


def stream(rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    y = X @ [1.0, -2.0] + 0.1 * rng.normal(size=rows)
    return np.cumsum(rng.integers(30, 90, rows)).tolist(), [{"a": a, "b": b} for a, b in X], y


def delayed_error(model, delay):
    """River's own replay, which predicts later rows before it hands over an earlier label."""
    times, X, y = stream()
    moments = [START + dt.timedelta(seconds=t) for t in times]
    when = {x["a"]: moment for x, moment in zip(X, moments, strict=True)}
    rows = [(x, label, {"t": t}) for x, label, t in zip(X, y, moments, strict=True)]
    metric = metrics.RMSE()
    steps = evaluate.iter_progressive_val_score(
        rows, model, metric, lambda x: when[x["a"]], delay, step=300
    )
    first, whole = (step["RMSE"].get() for step in steps)
    return (2 * whole**2 - first**2) ** 0.5  # over the second half


@pytest.mark.parametrize("kind", [LeastActionRegressor, LeastActionClassifier])
def test_rivers_checks_pass(kind):
    random.seed(0)
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


@pytest.mark.parametrize("timed", [False, True])
def test_predict_then_learn_is_the_cores_run(timed):
    times, X, y = stream(100)
    labels = [None if i % 3 else label for i, label in enumerate(y)]
    model, ours = LeastActionRegressor(seed=2), []
    for t, x, label in zip(times if timed else [None] * 100, X, labels, strict=True):
        ours.append(model.predict_one(x, t=t))
        model.learn_one(x, label, t=t)
    assert ours == la.Regressor(seed=2).run(times if timed else None, X, labels).tolist()


def test_labels_for_past_times_after_later_predictions_are_learned_as_if_on_time():
    late, prompt = LeastActionRegressor(), LeastActionRegressor()
    assert delayed_error(late, dt.timedelta(minutes=20)) < 0.5  # the labels' own spread is 2.2
    for t, x, y in zip(*stream(), strict=True):
        prompt.learn_one(x, y, t=START + dt.timedelta(seconds=t))
    assert late.predict_one({"a": 1.0, "b": 1.0}) == prompt.predict_one({"a": 1.0, "b": 1.0})


def test_labels_out_of_order_are_learned_with_their_own_inputs_in_a_pipeline():
    rng, model = random.Random(0), LeastActionRegressor()
    pipeline = preprocessing.StandardScaler() | model
    assert delayed_error(pipeline, lambda x, y: dt.timedelta(minutes=rng.uniform(1, 40))) < 0.25
    assert model._model.counts["labels"] == 600
    assert model._timeline.dated


def test_a_row_that_came_without_its_label_gets_it_later():
    times, X, y = stream(50)
    model, core = LeastActionRegressor(), la.Regressor()
    for i, (t, x) in enumerate(zip(times, X, strict=True)):
        model.learn_one(x, None, t=t)
        core.step(t, x)
        if i >= 5:
            model.learn_one(X[i - 5], y[i - 5], t=times[i - 5])
            core.label(times[i - 5], y[i - 5])
    assert model._model.counts == core.counts
    assert model.predict_one(X[0], t=1e4) == core.predict(X[0], t=1e4)


def test_a_late_label_never_goes_to_another_row_of_its_time():
    model, core = LeastActionRegressor(), la.Regressor()
    for t, a in (0, 1.0), (1, 2.0), (1, 3.0), (2, 4.0):
        model.learn_one({"a": a}, None, t=t)
        core.step(t, {"a": a})
    for t, a in (1, 2.0), (0.5, 7.0):
        model.learn_one({"a": a}, a, t=t)
        core.step(2, {"a": a}, a)
    assert model.predict_one({"a": 5.0}, t=3) == core.predict({"a": 5.0}, t=3)


def test_probabilities_name_their_classes_and_asking_changes_nothing():
    model = LeastActionClassifier()
    assert (model.predict_one({"a": 1.0}), model.predict_proba_one({"a": 1.0})) == (None, {})
    for t, x, y in zip(*stream(200), strict=True):
        model.learn_one(x, "high" if y > 0 else "low", t=t)
    unasked = copy.deepcopy(model)
    assert model.predict_proba_one({"a": 1.0, "b": -1.0, "new": 2.0}, t=t + 60)["high"] > 0.9
    assert model.predict_one({"a": -1.0, "b": 1.0}, t=0) == "low"
    for each in model, unasked:
        each.learn_one(x, "low")
    assert model.predict_proba_one(x) == unasked.predict_proba_one(x)


def test_bad_rows_are_refused_and_leave_no_trace():
    model = LeastActionRegressor()
    with pytest.raises(ValueError, match=r"'colour'.*'red', which is no number"):
        model.learn_one({"colour": "red"}, 1.0, t=START)
    model.learn_one({"a": 1.0}, 1.0, t=5)
    with pytest.raises(ValueError, match="holds datetimes"):
        model.learn_one({"a": 1.0}, 1.0, t=START)
    with pytest.raises(ValueError, match="time is missing"):
        model.learn_one({"a": 1.0}, 1.0, t=float("nan"))
    assert model._model.counts["rows"] == 1


def test_the_last_row_gets_its_label_and_is_not_taken_twice():
    model, core = LeastActionRegressor(), la.Regressor()
    for t, x, y in zip(*stream(20), strict=True):
        model.learn_one(x, None, t=t)
        model.learn_one(x, y, t=t)
        core.step(t, x)
        core.label(t, y)
    for row, label in (x, None), ({"a": 9.0, "b": 9.0}, 1.0):  # two rows of one time
        model.learn_one(row, label, t=1e4)
        core.step(1e4, row, label)
    assert model._model.counts == core.counts
    assert model.predict_one(x, t=2e4) == core.predict(x, t=2e4)


def test_rivers_measure_of_memory_leaves_out_the_compiler():
    model = LeastActionRegressor()
    for t, x, y in zip(*stream(5), strict=True):
        model.learn_one(x, y, t=t)
    shortcut = model._raw_memory_usage
    model._model._quick = None
    assert 1 < shortcut / model._raw_memory_usage < 1.1


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("scaler", ["StandardScaler", "MinMaxScaler", "MaxAbsScaler"])
def test_the_last_row_is_not_taken_twice_behind_a_scaler(scaler, every):
    model = LeastActionRegressor()
    pipeline, (times, X, y) = getattr(preprocessing, scaler)() | model, stream(100)
    X[50]["a"] = 1e3
    for i, (t, x) in enumerate(zip(times, X, strict=True)):
        pipeline.learn_one(x, None, t=t)
        if i % every == 0:
            pipeline.learn_one(x, y[i], t=t)
    assert (model._model.counts["rows"], model._model.counts["labels"]) == (100, 100 // every)


def test_once_rows_have_shared_a_time_a_similar_row_is_another_row():
    model = LeastActionRegressor()
    for t, a, y in (0, 1.0, None), (0, 5.0, None), (1, 2.0, None), (1, 2.1, 1.0):
        model.learn_one({"a": a}, y, t=t)
    assert model._model.counts["rows"] == 4
