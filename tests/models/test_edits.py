"""An edited history gives the model of one that was so from the start. All is simulated."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la
from leastaction.models.handle import BEYOND, NEW, OTHER, SEEN, Handle

MODELS = {
    "default": la.Regressor,
    "green": lambda **more: la.Regressor(la.Green(), **more),
    "constrained": lambda **more: la.Regressor(la.Constrained(), **more),
}


def stream(seed, rows, newcomer=False):
    """Uneven rows with missing inputs, stops, composites, and labels at some rate and delay."""
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.uniform(0.6, 1.4, rows))
    X = np.cumsum(rng.normal(size=(rows, 3)), axis=0) / 10
    y = X @ [1.0, -0.5, 0.2] + 0.05 * rng.normal(size=rows)
    X[1:][rng.random(X[1:].shape) < 0.01], X[: newcomer * rows // 3, 2] = np.nan, np.nan
    Y = np.where(rng.random(rows) < rng.choice([0.01, 0.1, 0.9]), y, np.nan)
    known_at = t + rng.choice([0, 5, 300]) * rng.random(rows) * (rng.random(rows) < 0.8)
    terms = {"weight": rng.choice([1.0, 2.0], rows), "valid": rng.random(rows) > 0.01}
    terms["window"] = np.where(rng.random(rows) < rng.choice([0, 0.02]), 6.0, 0.0)
    return {"t": t, "X": X, "Y": Y, "known_at": known_at} | terms


def part(table, rows):
    return {name: column[rows] for name, column in table.items()}


def back_fill(model, table):
    t, X, Y, known_at, *_ = table.values()
    terms = {name: table[name] for name in ("weight", "valid", "window")}
    return Handle(model).backfill(t, X, Y, known_at, **terms).prediction[:, 0]


def reloaded(model, folder):
    model.save(folder / "model.npz")
    return la.load(folder / "model.npz")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("seed", range(8))
def test_late_rows_leave_no_trace_of_having_been_late(name, seed, tmp_path):
    table, rng = stream(seed, 3000), np.random.default_rng(seed)
    more = {"buffer": 1200} if seed % 2 else {}
    late = np.zeros(3000, bool)
    start = rng.integers(2250, 2400)
    late[start : start + rng.integers(1, 150)] = late[rng.integers(2250, 2550, 5)] = True
    whole = MODELS[name](**more)
    expected = whole.run(**table)
    model = MODELS[name](**more)
    model.run(**part(table, ~late & (np.arange(3000) < 2600)))
    assert_array_equal(back_fill(model, part(table, late)), expected[late])
    model = reloaded(model, tmp_path)
    assert_array_equal(model.run(**part(table, slice(2600, None))), expected[2600:])
    assert model.counts == whole.counts


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_an_excluded_stretch_is_as_if_the_plant_had_been_stopped(name, seed):
    table, model = stream(seed, 2000), MODELS[name]()
    model.run(**part(table, slice(1500)))
    model.exclude(table["t"][900], table["t"][1199])
    table["valid"][900:1200] = False
    expected = MODELS[name]().run(**table)[1500:]
    assert_allclose(model.run(**part(table, slice(1500, None))), expected, atol=1e-9)


def test_the_green_law_lets_go_of_an_excluded_stretch_that_is_too_old_to_correct():
    t = np.arange(6000.0)
    X = np.c_[np.sin(t / 30)]
    Y = np.where(t % 20, np.nan, X[:, 0] + 5 * ((t > 500) & (t < 900)))
    model = la.Regressor(la.Green(), buffer=1024)
    model.run(t, X, Y)
    with pytest.warns(RuntimeWarning, match="19 of those labels are too old"):
        model.exclude(501, 899)
    assert model.counts["labels"] == 300 - 19
    process = model._agent.heads[0].fits.process
    assert process.saved("labels")[1].max() < 1.1
    assert model.predict(X[-1]) == pytest.approx(X[-1, 0], abs=0.05)


def test_a_stretch_that_ends_before_it_starts_is_refused():
    model = la.Regressor()
    model.run([1, 2], [[0.0], [1.0]])
    with pytest.raises(ValueError, match="before its start"):
        model.exclude(2, 1)


@pytest.mark.parametrize("by_call", [True, False])
def test_results_sampled_in_a_gap_wait_for_its_rows(by_call):
    t = np.arange(1500.0)
    X = np.c_[np.sin(t / 25), np.cos(t / 7)]
    y, gap = X @ [3.0, 1.0], (t >= 700) & (t < 1000)
    Y, model = np.where(t % 12 == 8, y, np.nan), la.Regressor()
    model.run(t[~gap][:900], X[~gap][:900], Y[~gap][:900])
    before, sampled = model.predict(X[0]), np.flatnonzero(gap & (t % 12 == 8) & (t > 705))
    for row in sampled if by_call else ():
        model.label(t[row] + 0.5, y[row])
    if not by_call:
        Handle(model).reconcile_results(t[sampled] + 0.5, np.c_[y[sampled]], t[sampled], None)
    assert (model.counts["waiting"], model.predict(X[0])) == (24, before)
    Handle(model).backfill(t[gap], X[gap], None)
    assert (model.counts["waiting"], model.counts["labels"]) == (0, 99)
    assert np.abs(model.run(t[1200:], X[1200:]) - y[1200:]).mean() < 0.02


def test_a_result_from_after_the_last_row_waits_until_the_rows_have_passed_it():
    model, other = la.Regressor(), la.Regressor()
    for t in range(60):
        if t == 20:
            model.label(40.5, 7.0)
            assert model.counts["waiting"] == 1
        if t == 42:
            other.label(40.5, 7.0)
        assert model.step(t, [t % 5]) == other.step(t, [t % 5])
    assert model.counts == other.counts


def test_a_long_gap_is_near_enough_where_such_gaps_are_usual():
    t = np.array([day * 24 + hour for day in range(20) for hour in range(9, 17)], float)
    model = la.Regressor()
    model.run(t, np.sin(t))
    model.label(10 * 24 + 3, 1.0)
    assert model.counts["labels"] == 1


def test_rows_from_the_past_are_told_apart():
    model = Handle(la.Regressor())
    model.answer([1.0, 2, 2, 5], np.c_[[1.0, 2, 3, np.nan]], None, names=["x"])
    found = model.compare([0.0, 1, 2, 2, 3, 5], np.c_[[1.0, 1, 3, 4, 1, np.nan]], ["x"])
    assert found.tolist() == [BEYOND, SEEN, SEEN, OTHER, NEW, SEEN]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("seed", range(6))
def test_saving_and_predicting_at_any_row_change_nothing_that_follows(name, seed, tmp_path):
    """It would fail for any field that the stream changes and a file lacks."""
    table, rng = stream(seed, 5000, seed % 2), np.random.default_rng(seed)
    kept, saved = MODELS[name](buffer=700), MODELS[name](buffer=700)
    for rows in np.split(np.arange(5000), np.sort(rng.choice(np.arange(50, 4990), 6, False))):
        found = (x.run(**part(table, rows), return_interval=True) for x in (kept, saved))
        assert_array_equal(*found)
        saved, t = reloaded(saved, tmp_path), table["t"][rows[-1]]
        kept.predict([0.0, 0.0, 0.0], t=t + rng.uniform(0, 200))
        for model in kept, saved:
            model.label(table["t"][max(rows[-1] - 400, 0)], 0.5)
    assert kept.counts == saved.counts


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_a_prediction_with_labels_due_is_what_the_step_then_gives(name, seed):
    table, rng, model = stream(seed, 700, seed % 2), np.random.default_rng(seed), MODELS[name]()
    table["valid"][:] = True
    for row in range(700):
        t, x = table["t"][row], table["X"][row]
        if rng.random() < 0.05:
            later = t + rng.uniform(0, 50)
            assert model.predict(x, t=later) == copy.deepcopy(model).step(later, x)
        said = model.predict(x, t=t) if rng.random() < 0.7 else None
        assert said in (model.run(**part(table, [row]))[0], None)


def test_a_label_that_came_just_ahead_of_its_row_is_replaced_and_not_doubled():
    model = la.Regressor()
    model.run(range(100), np.sin(range(100)))
    model.label(102, 850.0)
    model.run(range(100, 110), np.sin(range(100, 110)))
    model.label(102, 8.0)
    assert (model.counts["labels"], model.predict([0.0])) == (1, pytest.approx(8))


def test_a_row_that_brings_the_label_that_waited_for_it_teaches_it_once():
    model, t = la.Regressor(), np.arange(200.0)
    model.run(t[:100], np.sin(t[:100]))
    model.label(150, 3.0)
    model.run(t[100:], np.sin(t[100:]), np.where(t[100:] == 150, 3.0, np.nan))
    assert (model.counts["labels"], model.counts["waiting"]) == (1, 0)
