"""Bad input is refused with its cause, and the model goes on as if it had never been offered."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import leastaction as la


def with_cell(array, value):
    changed = array.astype(object if isinstance(value, str) else float)
    changed[7] = value
    return changed


FAULTS = {
    "infinite input": (lambda t, X, Y: (t, with_cell(X, np.inf), Y), "row 7.*finite"),
    "text input": (lambda t, X, Y: (t, with_cell(X, "oops"), Y), "oops"),
    "time going back": (lambda t, X, Y: (with_cell(t, 0.0), X, Y), "row 7.*time"),
    "missing time": (lambda t, X, Y: (with_cell(t, np.nan), X, Y), "row 7.*time"),
    "infinite time": (lambda t, X, Y: (with_cell(t, np.inf), X, Y), "row 7.*time"),
    "too few times": (lambda t, X, Y: (t[1:], X, Y), "19"),
    "too few labels": (lambda t, X, Y: (t, X, Y[1:]), "19"),
    "three dimensions": (lambda t, X, Y: (t, X[:, :, None], Y), "shape|dimension"),
}


@pytest.mark.parametrize("start", [0, 50])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_run_changes_nothing(untuned, fault, start):
    spoil, cause = FAULTS[fault]
    model = untuned.after(start) if start else untuned.new()
    with pytest.raises(ValueError, match=cause):
        model.run(*spoil(*untuned.rows(start, start + 20)))
    untuned.assert_untouched(model, start)


@pytest.mark.parametrize(
    ("t", "x", "cause"),
    [
        (0.0, [1.0, 2.0, 3.0], "time"),
        (np.nan, [1.0, 2.0, 3.0], "time"),
        (np.datetime64("2024-01-01"), [1.0, 2.0, 3.0], "time"),
        (1e6, [1.0, 2.0], "3"),
        (1e6, [1.0, 2.0, 3.0, 4.0], "3"),
        (1e6, [1.0, -np.inf, 3.0], "finite"),
        (1e6, [1.0, "oops", 3.0], "oops"),
    ],
    ids=str,
)
def test_a_bad_step_or_prediction_changes_nothing(untuned, t, x, cause):
    model = untuned.after(50)
    with pytest.raises(ValueError, match=cause):
        model.step(t, x, untuned.truth[50])
    with pytest.raises(ValueError, match=cause):
        model.predict(x, t=t)
    untuned.assert_untouched(model, 50)


@pytest.mark.parametrize("front_end", ["Learner", "Regressor"])
@pytest.mark.parametrize(("value", "cause"), [(np.inf, "finite"), ("oops", "oops")])
def test_a_bad_label_changes_nothing(untuned, value, cause):
    model = untuned.after(50)
    t, X, Y = untuned.rows(50)
    with pytest.raises(ValueError, match=cause):
        model.run(t, X, with_cell(Y, value))
    with pytest.raises(ValueError, match=r"label|target"):
        model.step(t[0], X[0], [1.0, 2.0, 3.0])
    untuned.assert_untouched(model, 50)


@pytest.mark.parametrize("front_end", ["Learner"])
def test_the_bare_learner_refuses_a_missing_input(untuned):
    model = untuned.after(50)
    with pytest.raises(ValueError, match=r"missing|NaN"):
        model.step(1e6, [1.0, np.nan, 3.0])
    untuned.assert_untouched(model, 50)


@pytest.mark.parametrize("front_end", ["Classifier"])
def test_a_refused_row_adds_no_class(untuned):
    model = untuned.after(50)
    with pytest.raises(ValueError, match="time"):
        model.step(0.0, [1.0, 2.0, 3.0], "new")
    assert "new" not in model.classes


@pytest.mark.parametrize("spacing", [0.0, -1.0, np.nan, np.inf])
def test_a_bad_spacing_is_refused(untuned, spacing):
    with pytest.raises(ValueError, match="spacing"):
        untuned.new(spacing=spacing)


@pytest.mark.parametrize(
    ("potential", "label"),
    [("Logistic", [2.0, 0.0]), ("Softmax", [1.0, np.nan]), ("Softmax", [1.0, 1.0])],
)
def test_a_label_that_is_no_probability_is_refused(potential, label):
    potential = getattr(la.potentials, potential)()
    learner = la.Learner(la.Network.layered([1, 2]), la.Gradient(), potential=potential)
    with pytest.raises(ValueError, match="label"):
        learner.step(0.0, [1.0], label)


@pytest.mark.parametrize("potential", ["Logistic", "Softmax"])
def test_logits_must_be_linear(potential):
    net, potential = la.Network.layered([1, 2], output="tanh"), getattr(la.potentials, potential)()
    with pytest.raises(ValueError, match="linear"):
        la.Learner(net, la.Gradient(), potential=potential)


def test_masked_values_are_missing():
    t, X, Y = np.arange(50.0), np.random.default_rng(0).normal(size=(50, 2)), np.arange(50.0)
    hidden = np.ma.masked_greater(X, 1.0), np.ma.masked_where(t % 3 == 1, Y)
    expected = la.Regressor().run(t, *(values.filled(np.nan) for values in hidden))
    np.testing.assert_array_equal(la.Regressor().run(t, *hidden), expected)
    with pytest.raises(ValueError, match="row 7: the time is missing"):
        la.Regressor().run(np.ma.masked_equal(t, 7), X, Y)


def test_times_with_and_without_a_zone_do_not_mix():
    model, naive = la.Regressor(), datetime(2024, 1, 1)
    model.step(naive, [1.0], 1.0)
    with pytest.raises(ValueError, match="time zone"):
        model.step(datetime(2024, 1, 2, tzinfo=UTC), [1.0], 1.0)
    with pytest.raises(ValueError, match="time zone"):
        la.Regressor().run([naive, datetime(2024, 1, 2, tzinfo=UTC)], [[1.0], [2.0]])


def test_other_shapes_of_rows_are_read_or_named():
    t, columns, Y = [0, 1, 2], {"a": [1.0, 2.0, 4.0], "b": [0.0, None, 1.0]}, [1.0, 2.0, 3.0]
    frame, model = pd.DataFrame(columns), la.Regressor()
    expected = model.run(t, frame, Y)
    assert model.predict(frame[:1]) == model.predict(frame.iloc[0])
    for X in [columns, iter(frame.to_numpy())]:
        np.testing.assert_array_equal(la.Regressor().run(t, X, Y), expected)
    durations = [timedelta(seconds=second) for second in t]
    np.testing.assert_array_equal(la.Regressor().run(durations, frame, Y), expected)
    assert la.Regressor(spacing=timedelta(minutes=1)).spacing == 60
    with pytest.raises(ValueError, match="differ in length"):
        model.step(3, [1.0, [2.0, 3.0]])


def test_a_clock_that_stands_still_is_pointed_out():
    with pytest.warns(RuntimeWarning, match="same time"):
        la.Regressor(la.Gradient(10.0)).run(np.zeros(20), np.eye(20), np.arange(20))


def test_an_absurd_step_is_not_taken():
    net = la.Network.layered([1, 1])
    learner = la.Learner(net, la.Gradient(1e-12), spacing=1.0)
    with pytest.raises(la.DivergenceError):
        learner.step(0.0, [1.0], 5.0)
    np.testing.assert_array_equal(learner.network.weights, net.weights)


def test_a_diverged_learner_still_predicts():
    learner = la.Learner(la.Network.layered([1, 1]), la.Gradient(1.0), spacing=1.0)
    with pytest.raises(la.DivergenceError):
        learner.run(np.arange(99), np.full((99, 1), 5.0), np.ones(99))
    assert np.isfinite(learner.predict([5.0]))
