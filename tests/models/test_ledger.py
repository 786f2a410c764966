"""Labels that are replaced or retracted, under every law. All the data is simulated.

The twin of a corrected model is one that was given the right labels from the start.
"""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la
from leastaction.models.handle import Changes, Handle


def with_a_wrong_label(subject, row):
    subject.t = np.arange(400.0)
    subject.Y[row], wrong = subject.truth[row], subject.Y.copy()
    wrong[row] = next(y for y in subject.truth[:row] if np.all(y != subject.truth[row]))
    return wrong


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("retracted", [False, True])
def test_a_corrected_label_leaves_no_trace_across_a_save(subject, delay, retracted, tmp_path):
    wrong, (t, X, Y) = with_a_wrong_label(subject, 150), subject.rows()
    model, twin = subject.new(), subject.new()
    if retracted:
        Y[150] = subject.missing
    model.run(t[:300], X[:300], wrong[:300], t[:300] + delay)
    twin.run(t[:300], X[:300], Y[:300], t[:300] + delay)
    rest = t[300:], X[300:], Y[300:]
    expected = subject.run(twin, *rest)
    assert not np.array_equal(subject.run(copy.copy(model), *rest), expected)

    model.save(tmp_path / "model.npz")
    model = la.load(tmp_path / "model.npz")
    if retracted:
        model.retract(150)
    else:
        model.label(150, Y[150])
    assert_array_equal(subject.run(model, *rest), expected)
    assert model.counts == twin.counts


def plant(rows, every, seed=0):
    rng = np.random.default_rng(seed)
    t, X = np.arange(float(rows)), rng.normal(size=(rows, 3))
    y = 90 + X @ [2.0, -1.0, 0.0] + 0.1 * rng.normal(size=rows)
    return t, X, np.where(t % every == 0, y, np.nan)


def following(model):
    t, X, y = plant(40, 4, seed=1)
    return model.run(t + 1e5, X, y, return_interval=True)


@pytest.mark.parametrize("law", [None, la.Constrained(), la.Gradient()], ids=repr)
@pytest.mark.parametrize("every", [1, 30])
@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_corrections_is_exact_past_the_buffer_and_snapshots(
    law, every, seed, tmp_path
):
    rng, (t, X, y) = np.random.default_rng(seed), plant(5000, every)
    known_at, given = t + rng.choice([0, 3, 90], t.size), y.copy()
    wrong = np.flatnonzero(~np.isnan(y) & (rng.random(t.size) < 0.002 * every))
    given[wrong] += 700
    y[wrong[::2]] = np.nan
    model, twin = (la.Regressor(law, hidden=[2], buffer=128) for _ in range(2))
    for start in range(0, t.size, 200):
        part = slice(start, start + 200)
        model.run(t[part], X[part], given[part], known_at[part])
        if rng.random() < 0.2:
            model.save(tmp_path / "model.npz")
            model = la.load(tmp_path / "model.npz")
        for row in wrong[(wrong >= start - 200) & (wrong < start)]:
            if np.isnan(y[row]):
                model.retract(t[row])
            else:
                model.label(t[row], y[row])
    y[-200:] = given[-200:]
    twin.run(t, X, y, known_at)
    assert_array_equal(following(model), following(twin))


def test_a_correction_reaches_fifty_labels_back_and_then_says_that_it_cannot():
    (t, X, y), model = plant(9000, 30), la.Regressor(buffer=64)
    for stop in range(3000, 9001, 600):
        part = slice(model.counts["rows"], stop)
        model.run(t[part], X[part], y[part])
        copy.copy(model).retract(stop - 50 * 30)
    with pytest.raises(ValueError, match="too old to be taken back"):
        model.retract(3000)
    with pytest.warns(RuntimeWarning, match="too old to be taken back"):
        model.label(3000, 5.0)


def test_a_correction_survives_new_inputs_and_classes():
    t, X, y = plant(300, 2)
    X[:100, 2], classes = np.nan, np.where(np.isnan(y), None, y > 90)
    classes[200] = "late"
    wrong = classes.copy()
    wrong[50] = not wrong[50]
    model, twin, uncorrected = (la.Classifier() for _ in range(3))
    for each, labels in (model, wrong), (twin, classes), (uncorrected, wrong):
        for part in np.split(np.arange(300), 3):
            each.run(t[part], X[part], labels[part])
    model.label(50, classes[50])
    after, expected, before = (
        each.run(t + 300, X, return_proba=True)[1] for each in (model, twin, uncorrected)
    )
    assert np.abs(after - expected).mean() < 0.1 * np.abs(before - expected).mean()


def test_a_label_that_still_waits_is_replaced_at_once_or_retracted():
    model, twin = la.Regressor(), la.Regressor()
    t, X, y = plant(20, 1)
    model.run(t, X, y, known_at=np.where(t >= 18, 1000, t))
    model.label(18, 91.0)
    model.retract(19)
    twin.run(t, X, np.where(t >= 18, np.nan, y))
    twin.label(18, 91.0)
    assert model.counts == twin.counts
    assert_array_equal(following(model), following(twin))


def test_two_rows_with_one_time_and_two_samples_of_one_row_all_count():
    model = la.Regressor()
    model.run([0, 1, 1], [0.0, 1.0, 2.0], [1.0, 2.0, 3.0])
    model.step(1, [3.0])
    model.label(1, 4.0)
    model.label(1.5, 5.0)
    assert model.counts["labels"] == 5
    model.label(1.5, 6.0)
    assert model.counts["labels"] == 5
    model.retract(1)
    assert model.counts["labels"] == 2


def test_each_target_is_replaced_on_its_own():
    model, twin = la.Regressor(), la.Regressor()
    t, X, y = plant(30, 1)
    Y = np.column_stack([y, -y])
    twin.run(t, X, Y)
    Y[10, 1] = 0.0
    model.run(t, X, Y)
    model.label(10, [None, -y[10]])
    assert_array_equal(model.predict(X[0]), twin.predict(X[0]))


def test_retracting_what_was_never_given_is_refused():
    model = la.Regressor()
    with pytest.raises(ValueError, match="no row yet"):
        model.retract(3)
    model.run(*plant(10, 2))
    model.retract(4)
    for time in 3, 4, 4.5:
        with pytest.raises(ValueError, match=f"no label with the sample time {time}"):
            model.retract(time)


def test_a_correction_that_diverges_changes_nothing():
    t, X, _ = plant(100, 1)
    learner = la.Learner(la.Network.layered([3, 1]), la.Gradient(0.2), spacing=1.0)
    learner.run(t, 0 * X, learner.network(0 * X))
    twin = copy.copy(learner)
    with pytest.raises(la.DivergenceError):
        learner.label(5, 1.0)
    assert_array_equal(learner.run(t + 100, X), twin.run(t + 100, X))


@pytest.mark.parametrize("buffer", [None, 50])
def test_a_table_given_again_adds_replaces_and_retracts(buffer):
    t, X, y = plant(400, 10)
    edited = y.copy()
    edited[100], edited[200] = 80.0, np.nan
    model, twin = la.Regressor(buffer=buffer), la.Regressor(buffer=buffer)
    model.run(t, X, y)
    twin.run(t, X, edited)
    twin.label(395, 90.0)
    edited[395] = 90.0
    assert Handle(model).reconcile_rows(t, edited[:, None], t) == Changes(1, 1, 1)
    assert Handle(model).reconcile_rows(t, edited[:, None], t) == Changes()
    assert_array_equal(following(model), following(twin))


@pytest.mark.parametrize("buffer", [None, 50])
def test_lab_results_given_again_are_retracted_only_where_the_table_is_complete(buffer):
    t, X, y = plant(400, 10)
    model, twin = la.Regressor(buffer=buffer), la.Regressor(buffer=buffer)
    Handle(model).answer(t, X, y, t + 5, sampled=t + 0.5)
    y[300], y[310] = np.nan, 85.0
    twin.run(t, X, y, t + 5)
    recent = np.flatnonzero(~np.isnan(y) & (t >= 200))
    results = t[recent] + 0.5, y[recent, None], t[recent] + 5
    assert Handle(model).reconcile_results(*results, None) == Changes(replaced=1)
    assert Handle(model).reconcile_results(*results, 200.0) == Changes(retracted=1)
    assert_array_equal(following(model), following(twin))


def test_a_table_does_not_undo_a_call():
    t, X, y = plant(100, 10)
    model = la.Regressor()
    model.run(t, X, y)
    model.label(10, 80.0)
    model.label(15, 85.0)
    model.retract(20)
    assert Handle(model).reconcile_rows(t, y[:, None], t) == Changes()


def test_an_edit_beyond_reach_is_counted_once():
    t, X, y = plant(3000, 1)
    model = la.Regressor(la.Gradient(), buffer=64)
    model.run(t, X, y)
    before, y[10] = model.predict(X[0]), 0.0
    assert Handle(model).reconcile_rows(t, y[:, None], t) == Changes(too_old=1)
    assert Handle(model).reconcile_rows(t, y[:, None], t) == Changes()
    assert_allclose(model.predict(X[0]), before, rtol=0)
