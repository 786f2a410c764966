"""Labels that come after their rows, under every law. All the data is simulated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la
from leastaction.models.handle import Handle


def regular(subject):
    subject.t = np.arange(400.0)
    return subject.rows()


def test_known_at_equals_calling_label_in_order_of_arrival(subject):
    t, X, Y = regular(subject)
    known = t + np.random.default_rng(0).uniform(0.1, 30, 400) * (t > 20)
    expected, model = subject.new().run(t, X, Y, known), subject.new()
    for row in range(400):
        for past in sorted(np.flatnonzero((known > t) & (np.ceil(known) == row)), key=known.item):
            model.label(t[past] + 0.5, Y[past])
        on_time = Y[row] if known[row] == t[row] else None
        assert_array_equal(model.step(t[row], X[row], on_time), expected[row])


def test_a_label_serves_only_rows_later_than_its_arrival(untuned):
    t, X, Y = regular(untuned)
    Y, other = untuned.truth, untuned.truth.copy()
    other[100] = next(y for y in Y[:100] if np.all(y != Y[100]))
    both = [untuned.run(untuned.new(), t, X, labels, t + 10) for labels in (Y, other)]
    assert_array_equal(both[0][:111], both[1][:111])
    assert not np.array_equal(both[0][111:115], both[1][111:115])


def test_waiting_labels_outlast_a_call_and_a_prediction(untuned):
    t, X, Y = untuned.rows()
    expected, model = untuned.new().run(t, X, Y, t + 25), untuned.new()
    for part in np.array_split(np.arange(400), 13):
        if part[0]:
            assert_array_equal(model.predict(X[part[0]], t=t[part[0]]), expected[part[0]])
        assert_array_equal(model.run(t[part], X[part], Y[part], t[part] + 25), expected[part])


@pytest.mark.parametrize(
    "law", [la.Gradient(30.0), la.Dissipative([0, 1], 0.5, 100.0), la.Riccati([0.01, 1], 0, 1e3)]
)
def test_labels_that_come_late_but_in_order_cost_nothing(law):
    rng = np.random.default_rng(0)
    t, X, Y = np.cumsum(rng.random(200)), rng.normal(size=(200, 2)), rng.normal(size=(200, 1))
    Y[150:] = np.nan
    prompt, late = (la.Learner(la.Network.layered([2, 4, 1]), law, spacing=0.5) for _ in range(2))
    expected = prompt.run(t, X, Y)
    assert_allclose(late.run(t, X, Y, t + 10)[185:], expected[185:], rtol=1e-10)


def test_labels_in_any_order_are_learned_with_their_own_rows(untuned):
    t, X, _ = regular(untuned)
    model = untuned.new()
    model.run(t[:300], X[:300])
    for row in np.random.default_rng(0).permutation(300):
        model.label(t[row], untuned.truth[row])
    P, truth = model.run(t[300:], X[300:]), untuned.truth[300:]
    if untuned.front_end == "Classifier":
        assert np.mean(truth == P) > 0.7
    else:
        assert np.std(P - truth) < 0.6 * truth.std()


def test_every_label_is_accounted_for():
    t, model = np.arange(100.0), la.Regressor(buffer=10)
    with pytest.warns(RuntimeWarning, match="a larger `buffer`"):
        model.run(t, t, t, known_at=t + 1000 * (t >= 80))
    with pytest.warns(RuntimeWarning, match="a larger `buffer`"):
        model.label(89.5, 1.0)
    model.label(90, 1.0)
    expected = {"rows": 100, "labels": 81, "waiting": 10, "missed": 11}
    assert {name: model.counts[name] for name in expected} == expected


def test_many_classes_shorten_the_buffer_to_keep_its_size():
    model, t = la.Classifier(la.Gradient(), hidden=[]), np.arange(9000)
    model.run(t, np.sin(t), t % 100)
    assert 2**24 < model._stream.ledger.records.rows.nbytes <= 1.02 * 2**25


def test_a_label_added_to_a_seen_row_is_not_released_early_by_rounding():
    model = la.Regressor()
    model.run([0.6, 0.7], [[1.0], [2.0]], [1.0, None])
    assert 0.7 + 0.1 < 0.8
    assert Handle(model).reconcile_rows([0.7], np.array([2.0]), [0.7 + 0.1]).added == 1
    model.step(0.8, [1.0])
    assert model.counts["waiting"] == 1
    model.step(0.9, [1.0])
    assert model.counts["labels"] == 2
