"""What the bare learner, the regressor and the classifier each add to the contract."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la

scaled = pytest.mark.parametrize("front_end", ["Regressor", "Classifier"])
regressor = pytest.mark.parametrize("front_end", ["Regressor"])
classifier = pytest.mark.parametrize("front_end", ["Classifier"])


@pytest.mark.parametrize("front_end", ["Learner"])
def test_a_learner_predicts_with_its_own_network_and_leaves_the_given_one(untuned):
    net = la.Network.layered([2, 4, 1])
    initial, learner = net.weights.copy(), la.Learner(net, untuned.law)
    learner.run([0, 1, 2], [[1, 2], [3, 4], [5, 6]], [[1], [2], [3]])
    snapshot = learner.network
    assert_allclose(learner.predict([1, 1]), snapshot([1, 1]), rtol=1e-12, strict=True)
    assert learner.step(3, [7, 8], [4]).shape == (1,)
    assert not np.array_equal(snapshot.weights, learner.network.weights)
    assert_array_equal(net.weights, initial)


def test_data_frames_give_the_same_result_as_arrays(untuned):
    t, X, Y = untuned.rows()
    frames = pd.Series(t), pd.DataFrame(X, columns=list("abc"))
    labels = pd.Series(Y) if Y.ndim == 1 else pd.DataFrame(Y)
    expected = untuned.run(untuned.new(), t, X, Y)
    assert_array_equal(untuned.run(untuned.new(), *frames, labels), expected)
    assert_array_equal(untuned.run(untuned.new(), *frames, labels.convert_dtypes()), expected)


@scaled
def test_columns_are_matched_by_name(untuned):
    model, frame = untuned.new(), pd.DataFrame(untuned.X, columns=["flow", "heat", "load"])
    model.run(untuned.t[:50], frame[:50], untuned.Y[:50])
    shuffled = frame[50:][["load", "flow", "heat"]]
    expected = untuned.run(untuned.new(), *untuned.rows())[50:]
    assert_array_equal(untuned.run(model, untuned.t[50:], shuffled, untuned.Y[50:]), expected)


@scaled
def test_the_inputs_units_do_not_matter(untuned):
    t, X, Y = untuned.rows()
    converted = untuned.run(untuned.new(), t, X * [1e-9, 1.0, 1e9] + [0.0, 1e4, -1e10], Y)
    assert_allclose(converted, untuned.run(untuned.new(), t, X, Y), atol=1e-4)


@regressor
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_targets_unit_does_not_matter(untuned, unit):
    t, X, Y = untuned.rows()
    converted = untuned.new().run(t, X, unit * (Y + 273))
    assert_allclose(converted[1:] / unit - 273, untuned.new().run(t, X, Y)[1:], atol=1e-6)


@scaled
def test_missing_and_constant_inputs_do_little_harm(untuned):
    t, X, Y = untuned.rows()
    rough = np.column_stack([X, np.full(400, 0.1), np.full(400, np.nan)])
    rough[:20, 0] = rough[::3, 2] = rough[30] = np.nan
    P = untuned.run(untuned.new(), t, rough, Y)
    assert np.isfinite(P[1:]).all()
    usual = untuned.run(untuned.new(), t, X, Y)[200:]
    assert np.abs(P[200:] - usual).mean() < 0.4 * usual.std()
    with_none = np.where(np.isnan(rough), None, rough).tolist()
    assert_array_equal(untuned.run(untuned.new(), t, with_none, Y), P)


@regressor
def test_predictions_have_the_shape_of_the_labels(untuned):
    t, X, Y = untuned.rows()
    for labels in [Y, Y[:, None], np.column_stack([Y, Y[::-1]])]:
        model = untuned.new()
        assert model.run(t, X, labels).shape == labels.shape
        assert np.shape(model.predict(X[0])) == labels.shape[1:]
    assert isinstance(untuned.after(50).predict(X[0]), float)


@regressor
def test_each_target_is_learned_from_its_own_labels(untuned):
    truth = np.column_stack([untuned.truth, 1e3 * untuned.X[:, 2]])
    Y = np.where(np.arange(400)[:, None] % 2 == [0, 1], truth, np.nan)
    errors = (untuned.new().run(untuned.t, untuned.X, Y) - truth)[200:]
    assert (np.sqrt(np.mean(errors**2, axis=0)) < 0.6 * truth.std(axis=0)).all()


@regressor
def test_intervals_surround_the_prediction_and_most_targets(untuned):
    P, lower, upper = untuned.new().run(*untuned.rows(), return_interval=True)
    assert_array_equal(P, untuned.new().run(*untuned.rows()))
    assert ((lower < P) & (upper > P))[50:].all()
    assert np.mean(((lower < untuned.truth) & (untuned.truth < upper))[50:]) > 0.8
    interval = untuned.after(200).predict_interval(untuned.X[200], t=untuned.t[200])
    assert_array_equal(interval, (lower[200], upper[200]))


@classifier
def test_classes_come_in_order_of_appearance_with_their_probabilities(untuned):
    model = untuned.new()
    P, probabilities = model.run(*untuned.rows(), return_proba=True)
    assert P[0] is None
    assert list(model.classes) == [y for y in dict.fromkeys(untuned.Y) if y is not None]
    assert_allclose(probabilities[1:].sum(axis=1), 1.0)
    assert list(P[1:]) == [model.classes[i] for i in probabilities[1:].argmax(axis=1)]
    peeked = untuned.after(200).predict_proba(untuned.X[200], t=untuned.t[200])
    assert_array_equal(peeked, probabilities[200])


@classifier
def test_a_class_that_first_appears_late_is_learned(untuned):
    Y = np.where((np.arange(400) < 100) & (untuned.truth == "high"), None, untuned.truth)
    P = untuned.new().run(untuned.t, untuned.X, Y)
    assert "high" not in P[:100]
    assert np.mean(P[250:][untuned.truth[250:] == "high"] == "high") > 0.6


@pytest.mark.parametrize("classes", [(0, 1), (False, True), (-1.5, 2.5), ("no", "yes")], ids=str)
def test_a_class_comes_back_as_it_was_given(classes):
    model = la.Classifier()
    for row, x in enumerate(np.random.default_rng(0).integers(2, size=100)):
        model.step(row, [x], classes[x])
    predicted = [model.predict([0]), model.predict([1])]
    assert predicted == list(classes)
    assert type(predicted[0]) is type(classes[0])


@scaled
def test_the_seed_and_the_hidden_layers_are_used(untuned):
    if isinstance(untuned.law, la.Green):
        pytest.skip("it has no network")
    settings = [{"hidden": []}, {"hidden": [4, 4]}, {"hidden": [4, 4], "seed": 1}]
    results = [untuned.run(untuned.new(**s), *untuned.rows()).ravel() for s in settings]
    assert len(np.unique(results, axis=0)) == 3
