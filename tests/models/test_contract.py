"""What every law promises in every front end. Equality here is to the last bit."""

import copy
import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal


def test_it_learns(untuned):
    P, truth = untuned.new().run(*untuned.rows())[200:], untuned.truth[200:]
    if untuned.front_end == "Classifier":
        assert np.mean(truth != P) < 0.4  # guessing errs 0.6 of the time
    else:
        assert np.sqrt(np.mean((P - truth) ** 2)) < 0.6 * truth.std()


@pytest.mark.parametrize("seed", range(3))
def test_any_chunking_gives_the_same_result(subject, seed):
    cuts = np.random.default_rng(seed).integers(400, size=12).tolist()
    model, edges = subject.new(), sorted([0, seed + 1, *cuts, cuts[0], 400])  # one chunk is empty
    parts = [subject.run(model, *subject.rows(*span)) for span in pairwise(edges)]
    assert_array_equal(np.concatenate(parts), subject.run(subject.new(), *subject.rows()))


def test_steps_give_the_same_result_as_a_run(subject):
    model, rows = subject.new(), subject.rows(0, 150)
    stepped = [model.step(*row) for row in zip(*rows, strict=True)]
    assert_array_equal(stepped, subject.new().run(*rows))
    subject.assert_untouched(model, 150)


def test_predict_gives_what_step_will_and_changes_nothing(subject):
    model = subject.new()
    for t, x, y in zip(*subject.rows(0, 80), strict=True):
        model.predict(100 * x, t=t + 1e3)
        model.predict(-x)
        assert_array_equal(model.predict(x, t=t), model.step(t, x, y))
    subject.assert_untouched(model, 80)


@pytest.mark.parametrize("row", [0, 1, 2, 3, 57, 200])
def test_no_prediction_depends_on_its_own_or_a_later_label(subject, row):
    t, X, Y = subject.rows()
    other = np.concatenate([Y[:row], np.roll(subject.truth, 7, axis=0)[row:]])
    first, second = subject.run(subject.new(), t, X, Y), subject.run(subject.new(), t, X, other)
    assert_array_equal(first[: row + 1], second[: row + 1])
    assert not np.array_equal(first, second, equal_nan=True)


@pytest.mark.parametrize("row", [1, 2, 57])
def test_no_prediction_depends_on_a_later_row(subject, row):
    t, X, Y = subject.rows()
    later = np.arange(len(t)) >= row
    other = np.where(later, t + 0.75, t), np.where(later[:, None], -X, X), Y
    expected = subject.run(subject.new(), t, X, Y)[:row]
    assert_array_equal(subject.run(subject.new(), *other)[:row], expected)


@pytest.mark.parametrize("row", [0, 1, 2, 150])
@pytest.mark.parametrize(
    "clone",
    [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))],
    ids=["copy", "pickle"],
)
def test_a_clone_and_its_original_both_continue_identically(subject, clone, row):
    model = subject.after(row)
    subject.assert_untouched(clone(model), row)
    subject.assert_untouched(model, row)


def test_the_callers_arrays_are_neither_changed_nor_kept(subject):
    model = subject.new()
    for span in [(0, 2), (2, 50)]:
        t, X, Y = (array.copy() for array in subject.rows(*span))
        P = model.run(t, X, Y)
        for given, original in zip((t, X, Y), subject.rows(*span), strict=True):
            assert_array_equal(given, original)
        t[:], X[:], Y[:], P[:] = 0, 0, 0, 0
    subject.assert_untouched(model, 50)


def test_the_layout_of_the_inputs_changes_nothing(subject):
    t, X, Y = subject.rows()
    expected = subject.run(subject.new(), t, X, Y)
    frozen = X.copy()
    frozen.flags.writeable = False
    for layout in [X.tolist(), np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], frozen]:
        assert_array_equal(subject.run(subject.new(), t, layout, Y), expected)


def test_a_missing_label_may_be_left_out_or_none_or_nan(subject):
    t, x = subject.t[50], subject.X[50]
    results = []
    for label in [(), (None,), (np.full(subject.Y.shape[1:], np.nan)[()],)]:
        model = subject.after(50)
        model.step(t, x, *label)
        results.append(subject.run(model, *subject.rows(51)))
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@pytest.mark.parametrize("gap", [0.0, 1e-12, 1e12])
def test_a_gap_of_any_length_is_ordinary(subject, gap):
    t, X, Y = subject.rows()
    usual = subject.run(subject.new(), t, X, Y)[100:]
    t = np.concatenate([t[:100], t[100:] - t[100] + t[99] + gap])
    assert np.abs(subject.run(subject.new(), t, X, Y)[100:] - usual).mean() < 0.1 * usual.std()


def test_the_defaults_learn_from_a_clock_that_ticks_once_in_fifty_rows(untuned):
    untuned.t = np.arange(len(untuned.t)) // 50
    test_it_learns(untuned)
