"""The default model on simulated plants that misbehave."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastaction as la
from benchmarks.ours import ablated


def plant(rows, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    truth = 2 * X[:, 0] - X[:, 1]
    return np.arange(rows), X, truth + noise * rng.normal(size=rows), truth


def error(P, truth, start, stop=None):
    return np.sqrt(np.mean((P - truth)[start:stop] ** 2))


@pytest.mark.parametrize("period", [1, 20])
@pytest.mark.parametrize("size", [40, -1e3, 1e12])
@pytest.mark.parametrize("where", ["wild_labels", "wild_inputs"])
def test_a_spike_is_counted_and_leaves_no_trace(where, size, period):
    t, X, Y, _ = plant(4000)
    Y[t % period > 0] = np.nan
    usual = np.array(la.Regressor().run(t, X, Y, return_interval=True))
    (Y if where == "wild_labels" else X[:, 0])[3000] = size
    model = la.Regressor()
    spiked = np.array(model.run(t, X, Y, return_interval=True))
    assert np.abs(spiked[:, 3003:] - usual[:, 3003:]).max() < 0.1
    assert model.counts["wild_labels"] + model.counts["wild_inputs"] == model.counts[where] == 1


def test_a_label_that_is_wrong_but_in_range_is_soon_forgotten():
    t, X, Y, truth = plant(2000)
    Y[1000] += 12
    assert error(la.Regressor().run(t, X, Y), truth, 1005, 1100) < 0.1


def test_a_lasting_jump_is_no_spike():
    t, X, Y, truth = plant(2000)
    Y[1000:] += 1000
    assert error(la.Regressor().run(t, X, Y), truth + 1000, 1500) < 1


def test_a_rare_event_is_no_spike():
    t, X, Y, _ = plant(20_000)
    X[:, 2] = t % 1000 == 500
    model = la.Regressor()
    P = model.run(t, X, Y + 3 * X[:, 2])
    assert np.abs(P - Y - 3)[5500::1000].max() < 0.5
    assert model.counts["wild_inputs"] == 0


def test_an_input_that_sticks_and_recovers():
    t, X, Y, truth = plant(30_000)
    X[2000:28_000, 1] = X[2000, 1]
    P = la.Regressor().run(t, X, Y)
    assert error(P, truth, 3000, 28_000) < 1.1  # the stuck input's share is 1
    assert error(P, truth, 28_300) < 0.2


@pytest.mark.parametrize("idle", ["rows", "noisy rows", "time"])
def test_a_plant_that_starts_after_a_long_idle_is_learned(idle):
    t, X, Y, truth = plant(101_000)
    if idle == "time":
        t = t + 1e12 * (t >= 100_000)
    else:
        for column in X, Y:
            column[:100_000] *= 1e-6 if idle == "noisy rows" else 0.0
        Y[:100_000] = Y[:100_000][::-1]
    assert error(la.Regressor().run(t, X, Y), truth, 100_300) < 0.2


def test_a_flip_is_relearned_as_fast_late_as_early():
    def after_flip(at):
        t, X, Y, truth = (column[-at - 300 :] for column in plant(100_300))
        Y[at:] *= -1
        return error(la.Regressor().run(t, X, Y), -truth, at + 50)

    early, late = after_flip(1000), after_flip(100_000)
    assert late < 1.2 * early < 0.5


@pytest.mark.parametrize(("green", "parts", "rows"), [(False, 20, 500_000), (True, 1, 60_000)])
def test_a_long_stream_stays_finite_and_accurate(green, parts, rows):
    """Only the networks add up their rounding errors, as the Green law solves afresh."""
    model = ablated(partial(la.Regressor, hidden=[2]), green=green)
    for part in range(parts):
        t, X, Y, truth = plant(rows, seed=part)
        X[:, 1] = X[:, 0]  # so that some directions are never excited
        Y += 2 * X[:, 0] - truth
        Y[t % 10 > 0] = np.nan
        answers = model.run(t + rows * part, X[:, :2], Y, return_interval=True)
        assert np.isfinite(np.array(answers)[:, 100:]).all()
    untrained = 1000 if parts == 1 else 0
    assert error(answers[0], 2 * X[:, 0], untrained) < 0.05


def test_five_hundred_inputs_are_learned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5)) @ rng.normal(size=(5, 500))
    X += rng.normal(size=X.shape)
    Y = X[:, :50].mean(axis=1)
    assert error(la.Regressor().run(np.arange(2000), X, Y), Y, 1500) < 0.4 * Y.std()


def test_the_clocks_origin_and_unit_change_nothing():
    _, X, Y, _ = plant(1000)
    t = np.cumsum(np.random.default_rng(0).choice([0, 1, 1, 1, 2, 3, 50], 1000))
    usual = la.Regressor().run(t, X, Y, known_at=t + 4.5, return_interval=True)
    for origin, unit in (1e6, 1e-3), (-5e9, 3600.1):
        times, known = origin + unit * t, origin + unit * (t + 4.5)
        assert_allclose(
            la.Regressor().run(times, X, Y, known, return_interval=True), usual, atol=1e-3
        )


def test_a_slow_sensors_value_lasts_until_its_next():
    t = np.arange(12_000)
    truth = np.sin(t / 300) + np.sin(t / 470)
    sampled = np.where(t % 60 == 0, truth, np.nan)
    held = error(truth[t - t % 60], truth, 3000)
    assert error(la.Regressor().run(t, sampled[:, None], sampled), truth, 3000) < 1.5 * held


@pytest.mark.parametrize(("origin", "unit"), [(0, 0.1), (-7, 0.01), (1.7e9, 0.1)])
def test_a_delay_of_whole_rows_is_not_shortened_by_rounding(origin, unit):
    rows, X, Y, _ = plant(300)
    t, delay = origin + unit * rows, 3 * unit
    usual, by_hand = la.Regressor().run(rows, X, Y, rows + 3), la.Regressor()
    assert_allclose(la.Regressor().run(t, X, Y, t + delay), usual, atol=1e-3)
    for row in rows:
        assert by_hand.step(t[row], X[row]) == pytest.approx(usual[row], abs=1e-3)
        if row >= 3:
            by_hand.label(t[row] - delay, Y[row - 3])
