"""Named inputs that appear and vanish. All the data is simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la

pytestmark = pytest.mark.parametrize("front_end", ["Regressor", "Classifier"])


def with_a_newcomer(subject):
    frame = pd.DataFrame(subject.X[:, ::-1].copy(), columns=["load", "heat", "flow"])
    frame.loc[:99, "flow"] = frame.loc[300:, "load"] = np.nan
    return frame, [row.dropna().to_dict() for _, row in frame.iterrows()]


def test_an_absent_name_is_an_empty_column(untuned):
    (frame, rows), t, Y = with_a_newcomer(untuned), untuned.t, untuned.Y
    expected, model = untuned.new().run(t, frame, Y), untuned.new()
    for i, row in enumerate(rows):
        assert_array_equal(model.predict(row, t=t[i]), expected[i])
        assert_array_equal(model.step(t[i], row, Y[i]), expected[i])
    assert_array_equal(untuned.new().run(t, frame.to_numpy(), Y), expected)


def test_a_new_input_is_learned_with_late_labels_too(untuned):
    frame, truth = with_a_newcomer(untuned)[0], untuned.truth[300:]
    P = untuned.new().run(untuned.t, frame, untuned.Y, untuned.t + 20)[300:]
    if untuned.front_end == "Classifier":
        assert np.mean(truth == P) > 0.65
    else:
        assert np.std(P - truth) < 0.6 * truth.std()


def test_a_new_input_disturbs_nothing_that_was_learned(untuned):
    frame = pd.DataFrame(untuned.X, columns=list("abc"))
    frame["new"] = np.where(np.arange(400) < 200, np.nan, 7.0)
    widened = untuned.run(untuned.new(), untuned.t, frame, untuned.Y)
    usual = untuned.run(untuned.new(), *untuned.rows())
    assert_allclose(widened[:201], usual[:201], rtol=1e-9, atol=1e-12)
    assert np.abs(widened - usual)[200:].mean() < 0.05 * usual[200:].std()


def test_a_prediction_admits_no_input(untuned):
    frame, model = pd.DataFrame(untuned.X, columns=list("abc")), untuned.new()
    model.run(untuned.t[:50], frame[:50], untuned.Y[:50])
    model.predict({"a": 1.0, "stranger": 2.0})
    untuned.assert_untouched(model, 50)


def test_a_law_with_a_value_for_each_weight_refuses_a_new_input(front_end):
    model = getattr(la, front_end)(la.Gradient([1.0, 2.0, 3.0]), hidden=[], spacing=0.1)
    model.step(0, {"flow": 1.0, "heat": None}, 1)
    with pytest.raises(ValueError, match="cannot take the new input 'flwo'; did you mean 'flow'"):
        model.step(1, {"flwo": 1.0}, 0)
