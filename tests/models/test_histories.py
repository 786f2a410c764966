"""Histories that could spoil a model for good, each beside a clean run. All are simulated."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

import leastaction as la


def plant(rows, period=1, level=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(rows, 4)), axis=0)
    truth = 2 * X[:, 0] - X[:, 1] + 0.3 * X[:, 0] * X[:, 1] + 4.5 * level
    t = np.arange(rows)
    return t, X + level, np.where(t % period, np.nan, truth + 0.1 * rng.normal(size=rows)), truth


def error(P, truth, start, stop=None):
    return np.sqrt(np.mean((P - truth)[start:stop] ** 2))


@pytest.mark.parametrize(("period", "level"), [(1, 0.0), (1, 20.0), (20, 0.0), (20, 20.0)])
def test_a_long_idle_of_zeros_is_forgotten_within_300_rows(period, level):
    t, X, Y, truth = plant(4000, period, level)
    model, idle = la.Regressor(), np.arange(200_000)
    model.run(t[:3000], X[:3000], Y[:3000])
    clean = copy.deepcopy(model).run(t[3000:], X[3000:], Y[3000:])
    zeros = np.zeros((idle.size, 4)), np.where(idle % period, np.nan, 0.0)
    status = model.run(3000 + idle, *zeros, return_status=True)[1]
    P, lower, upper = model.run(200_000 + t[3000:], X[3000:], Y[3000:], return_interval=True)
    assert "ok" not in status[20:]
    assert error(P, truth[3000:], 300) < 1.3 * error(clean, truth[3000:], 300)
    assert np.mean(((lower < truth[3000:]) & (truth[3000:] < upper))[300:]) > 0.8


def idle_first(readings, period, level=20.0, idle=1000):
    """A plant's rows after so many idle ones, whose labels are 0."""
    _, X, Y, truth = plant(1000, period, level)
    noise = np.random.default_rng(1).normal(0, 0.01, (idle, 4))
    first = {
        "zeros": 0 * noise,
        "noise": noise,
        "one alive": noise * [0, 0, 0, 100] + [0, 0, 0, 20],
    }
    labels = np.where(np.arange(idle) % period, np.nan, 0.0)
    X = np.vstack([first.get(readings, 0 * noise + 15), X])
    return np.arange(len(X)), X, np.append(labels, Y), truth


@pytest.mark.parametrize("period", [1, 20])
@pytest.mark.parametrize(
    ("readings", "level", "idle"),
    [
        ("zeros", 0.0, 200_000),
        *((x, 20.0, 1000) for x in ("zeros", "noise", "one alive", "frozen")),
    ],
)
def test_a_stream_that_begins_idle_is_forgotten_within_300_rows(readings, level, idle, period):
    t, X, Y, truth = idle_first(readings, period, level, idle)
    clean = la.Regressor().run(t[idle:], X[idle:], Y[idle:])
    answers = la.Regressor().run(t, X, Y, return_interval=True, return_status=True)
    P, lower, upper, status, _ = (each[idle:] for each in answers)
    assert "ok" not in status[:10]
    assert error(P, truth, 300) < 1.3 * error(clean, truth, 300)
    assert np.mean(((lower < truth) & (truth < upper))[300:]) > 0.8


@pytest.mark.parametrize("cut", [1000, 1001, 1003, 1004])
@pytest.mark.parametrize("readings", ["zeros", "noise"])
def test_a_start_is_the_same_by_steps_and_across_a_save(readings, cut, tmp_path):
    t, X, Y, _ = (each[:1100] for each in idle_first(readings, 5))
    expected, model = la.Regressor().run(t, X, Y), la.Regressor()
    model.run(t[:cut], X[:cut], Y[:cut])
    model.save(tmp_path / "model.npz")
    model = la.load(tmp_path / "model.npz")
    assert model.predict(X[cut], t=t[cut]) == expected[cut]
    assert_array_equal(list(map(model.step, t[cut:].tolist(), X[cut:], Y[cut:])), expected[cut:])


def test_a_first_step_or_a_rise_keeps_what_the_labels_have_taught():
    t, X, Y, _ = plant(600, 5)
    setting = 1.0 * (t[:, None] >= 500)
    assert la.Regressor().run(t, setting, 90 + 0.1 * Y)[500:] == pytest.approx(90, abs=2)
    for inputs, labels in (setting + 5, np.round(90 + 0.1 * Y)), (setting * [5, 7, 9], 90 + Y):
        assert la.Regressor().run(t, inputs, labels)[500:].min() > 80
    X[500:520] = 1000 + X[500:520]
    status = la.Regressor().run(t, X, Y, return_status=True)[1]
    assert "untrained" not in status[100:]


@pytest.mark.parametrize("failure", ["huge", "another unit"])
def test_a_failed_transmitter_that_is_not_still_does_no_lasting_harm(failure):
    t, X, Y, truth = plant(4000, 10, 20.0)
    clean, x = la.Regressor().run(t, X, Y), X[2000:2500, 0]
    x[:] = {"huge": 1e6 + x, "another unit": 1000 * x}[failure]
    P, status, _ = la.Regressor().run(t, X, Y, return_status=True)
    assert "ok" not in status[2000:2500]
    assert error(P, truth, 2520) < 1.3 * error(clean, truth, 2520)


@pytest.mark.parametrize("blank", [0.0, -1.0])
def test_wild_labels_of_0_are_no_results_until_they_last(blank):
    t, X, Y, truth = plant(4500, 10, 20.0)
    clean, model = la.Regressor().run(t, X, Y), la.Regressor()
    Y[2200:2500:10] = Y[3500::10] = blank
    P = model.run(t, X, Y)
    assert error(P, truth, 2500, 3500) < 1.3 * error(clean, truth, 2500, 3500)
    assert model.counts["wild_labels"] == 30 + 32
    assert np.abs(P[4400:] - blank).mean() < 9


@pytest.mark.parametrize("period", [1, 10])
@pytest.mark.parametrize("code", [3.4e38, -9999.0, 1e6])
@pytest.mark.parametrize("where", ["input", "label"])
def test_a_long_burst_of_a_code_is_no_regime(where, code, period):
    t, X, Y, truth = plant(3500, period, 20.0)
    clean = la.Regressor().run(t, X, Y)
    if where == "input":
        X[2000:2500, 0] = code
    else:
        Y[2500 - 30 * period : 2500 : period] = code
    P, status, _ = la.Regressor().run(t, X, Y, return_status=True)
    assert error(P, truth, 2520) < 1.3 * error(clean, truth, 2520)
    assert np.abs(P - truth)[100:].max() < 15
    assert where == "label" or "ok" not in status[2000:2500]


def test_a_transmitter_that_fails_from_the_start_leaves_no_trace():
    t, X, Y, truth = plant(2000)
    X[:300, 0] = 3.4028235e38
    assert error(la.Regressor().run(t, X, Y), truth, 1000) < 0.2


def test_a_setting_that_jumps_far_is_believed():
    t, X, Y, truth = plant(3000)
    X[:, 3] = np.where(t < 2000, 1 + t // 400 % 2, 100)
    jump = 5.0 * (t >= 2000)
    assert error(la.Regressor().run(t, X, Y + jump), truth + jump, 2500) < 0.3


@pytest.mark.parametrize("law", [None, la.Gradient()], ids=repr)
def test_a_constant_target_gets_a_finite_interval_and_may_still_change(law):
    t, X, Y, truth = plant(1500)
    Y[:500] = 7.0
    P, lower, upper = la.Regressor(law).run(t, X, Y, return_interval=True)
    assert_array_equal([lower[20:500], P[20:500], upper[20:500]], 7.0)
    assert 0.8 < np.mean(((lower < Y) & (upper > Y))[800:]) < 0.99
    assert error(P, truth, 1200) < 0.5


@pytest.mark.parametrize("period", [1, 20])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("where", ["input", "label"])
def test_a_junk_first_value_is_gone_a_dozen_labels_later(where, place, period):
    ratios = []
    for seed in range(8):
        t, X, Y, truth = plant(60 * period, period, 20.0, seed)
        clean = la.Regressor().run(t, X, Y)
        if where == "input":
            X[place, 0] = 850.0
        else:
            Y[place * period] = 850.0
        later = truth, (12 + place) * period
        ratios.append(error(la.Regressor().run(t, X, Y), *later) / error(clean, *later))
    assert np.mean(ratios) < 1.3


def test_a_junk_first_label_can_be_corrected_and_a_good_one_made_junk():
    t, X, good, _ = plant(40, 1, 20.0)
    junk = np.append(850.0, good[1:])
    for first, second in (good, junk), (junk, good):
        corrected, direct = la.Regressor(), la.Regressor()
        corrected.run(t[:30], X[:30], first[:30])
        corrected.label(0, second[0])
        direct.run(t[:30], X[:30], second[:30])
        assert corrected.counts == direct.counts
        assert_array_equal(*(each.run(t[30:], X[30:], good[30:]) for each in (corrected, direct)))


def pulsed(length, response):
    t, X, Y, truth = plant(8000)
    pulses = 1.0 * (t % 200 >= 200 - length)
    X[:, 3] = 0.01 * X[:, 3] + pulses
    return t, X, Y + response * pulses, truth + response * pulses, (pulses > 0) & (t > 4000)


@pytest.mark.parametrize("response", [5.0, 40.0])
@pytest.mark.parametrize("length", [1, 3])
def test_a_pulse_that_recurs_is_learned(length, response):
    t, X, Y, truth, late = pulsed(length, response)
    model = la.Regressor()
    P = model.run(t, X, Y)
    assert np.sqrt(np.mean((P - truth)[late] ** 2)) < 0.2 * response
    assert model.counts["wild_labels"] <= 2
    assert list(model.explain()) == [0, 1, 2, 3]


def test_a_glitch_that_recurs_does_no_harm():
    t, X, Y, truth = plant(6000)
    clean = la.Regressor().run(t, X, Y)
    X[150::200, 0] = 1e4
    P = la.Regressor().run(t, X, Y)
    others = (t > 3000) & (t % 200 != 150)
    assert np.std((P - truth)[others]) < 1.3 * np.std((clean - truth)[others])
    assert np.abs(P - truth)[3150::200].max() < 3


def halted(seed=0):
    t, X, Y, truth = plant(4000, 10, 20.0, seed)
    rng, stop = np.random.default_rng(seed), (t >= 2000) & (t < 2600)
    X[stop], Y[stop] = rng.normal(0, 0.1, (600, 4)), Y[stop] * rng.random(600)
    return t, X, Y, truth, stop


def test_a_stop_that_nobody_declared_is_flagged_and_then_forgotten():
    t, X, Y, truth, stop = halted()
    declared = la.Regressor().run(t, X, Y, valid=~stop)
    P, status, _ = la.Regressor().run(t, X, Y, return_status=True)
    assert "ok" not in status[stop]
    assert error(P, truth, 2600) < 1.2 * error(declared, truth, 2600)


def test_the_row_that_ends_a_stop_is_predicted_as_it_is_stepped():
    t, X, Y, truth, _ = halted()
    model, whole = la.Regressor(buffer=1500), la.Regressor(buffer=1500).run(t, X, Y)
    model.run(t[:2599], X[:2599], Y[:2599])
    model.step(2599.0, X[2599], Y[2599])
    assert model.predict(X[2600], t=2600.0) == whole[2600] == pytest.approx(truth[2600], abs=1)
    assert model.step(2600.0, X[2600], Y[2600]) == whole[2600]


def test_a_new_regime_is_no_stop():
    t, X, Y, truth = plant(4000, 5, 20.0)
    X[1000:] += 30.0
    P, status, _ = la.Regressor().run(t, X, Y, return_status=True)
    assert np.mean(status[2000:] == "ok") > 0.95
    assert error(P, truth, 3000) < 0.25 * truth.std()


@pytest.mark.parametrize("cut", [3, 1300, 2300, 2604])
def test_a_rough_history_is_the_same_by_steps_and_across_a_save(cut, tmp_path):
    t, X, Y, _, _ = halted()
    X[0, 1], Y[0], X[100::200, 2] = 850.0, -500.0, 60.0
    whole, model = la.Regressor(la.Riccati()), la.Regressor(la.Riccati())
    expected = whole.run(t, X, Y)
    model.run(t[:cut], X[:cut], Y[:cut])
    model.save(tmp_path / "model.npz")
    model = la.load(tmp_path / "model.npz")
    assert_array_equal(list(map(model.step, t[cut:].tolist(), X[cut:], Y[cut:])), expected[cut:])


@pytest.mark.parametrize("value", [0.0, 14.0], ids=["wild", "far"])
def test_an_input_pinned_at_a_far_value_does_no_lasting_harm(value):
    t, X, Y, truth = plant(4000, 10, 20.0)
    clean = la.Regressor().run(t, X, Y)
    X[2000:2600, 0] = value
    P, status, _ = la.Regressor().run(t, X, Y, return_status=True)
    assert set(status[2020:2600]) == {"suspect"}
    assert error(P, truth, 2620) < 1.3 * error(clean, truth, 2620)


def test_a_pinned_input_that_does_not_matter_costs_no_labels():
    t, X, Y, truth = plant(2700, 10, 20.0)
    X[2000:2600, 3] = 0.0
    drift = np.clip(t - 2000, 0, 600) / 200
    assert error(la.Regressor().run(t, X, Y + drift), truth + drift, 2620) < 1.0


@pytest.mark.parametrize("readings", ["noise", "missing", "frozen", "half at zero"])
def test_no_row_of_a_stop_is_ok_though_its_labels_wear_the_influences_away(readings):
    t, X, Y, truth = plant(7000, 2, 20.0)
    rng, stop = np.random.default_rng(0), slice(4000, 6000)
    Y[stop] *= rng.random(2000)
    X[stop] = {
        "noise": rng.normal(0, 0.1, (2000, 4)),
        "missing": np.nan,
        "frozen": X[3999],
        "half at zero": X[stop] * [0, 0, 1, 1],
    }[readings]
    P, status, _ = la.Regressor().run(t, X, Y, return_status=True)
    assert "ok" not in status[4020:6000]
    assert np.abs(P - truth)[6000:6008].max() < truth.std()  # the stop's labels are off by 45
    assert np.mean(status[6050:] == "ok") > 0.95


def test_a_frozen_stop_is_forgotten_from_when_the_inputs_froze():
    t, X, Y, truth = plant(4000, 2, 20.0)
    X = np.round(X)  # so they often rest, and it takes long to see that they are frozen
    clean = la.Regressor().run(t, X, Y)
    X[2000:2600], Y[2000:2600] = X[1999], Y[2000:2600] + np.random.default_rng(0).normal(20, 5, 600)
    assert error(la.Regressor().run(t, X, Y), truth, 2600) < 1.1 * error(clean, truth, 2600)


@pytest.mark.parametrize("empty", ["labelled", "one in ten", "all but one in 40"])
def test_rows_with_no_inputs_between_others_are_no_stop(empty):
    t, X, Y, truth = plant(6000, 8, 20.0)
    rows = {"labelled": t % 8 == 0, "one in ten": t % 10 == 3, "all but one in 40": t % 40 > 0}
    X[rows[empty] & (t > 1000)], drift = np.nan, 0.01 * t
    P, status, _ = la.Regressor().run(t, X, Y + drift, return_status=True)
    assert error(P, truth + drift, 3000) < 1.2 * truth.std()
    assert np.mean(status[3000:] == "novel") < 0.02


def test_inputs_that_come_back_elsewhere_from_an_outage_are_no_stop():
    t, X, Y, _ = plant(3000, 10, 20.0)
    X[2000:2300], X[2300:, 0], Y[2300:] = np.nan, X[2300:, 0] + 6, Y[2300:] + 12
    assert np.mean(la.Regressor().run(t, X, Y, return_status=True)[1][2400:] == "ok") > 0.95


def test_an_input_that_is_often_about_0_is_learned_there_too():
    t, X, Y, truth = plant(6000, 10, 20.0)
    change = np.where((t > 3000) & (t // 400 % 2 == 0), 0.01 * (X[:, 0] - 20) - X[:, 0], 0.0)
    X[:, 0] += change
    P, status, _ = la.Regressor().run(t, X, Y + 2 * change, return_status=True)
    assert error(P, truth + 2 * change, 4000) < 1.5
    assert np.mean(status[4000:] == "ok") > 0.95


def test_labels_of_0_that_an_input_explains_are_learned():
    t, X, Y, _ = plant(6000, 20, 20.0)
    on = (t < 3000) | (t // 400 % 2 == 1)
    P = la.Regressor().run(t, np.c_[X, on], Y * on)
    assert abs(np.median(P[~on])) < 5


def test_a_usual_row_within_a_stop_does_not_delay_its_end():
    t, X, Y, truth, _ = halted()
    X[2500] = X[1999]
    assert np.abs(la.Regressor().run(t, X, Y) - truth)[2600:2608].max() < truth.std()


def test_the_rows_that_follow_a_short_stop_are_right_at_once():
    t, X, Y, truth = plant(2300, 2, 20.0)
    X[2000:2100], Y[2000:2100] = np.random.default_rng(0).normal(0, 0.1, (100, 4)), 0.0
    assert error(la.Regressor().run(t, X, Y), truth, 2100, 2110) < 0.25 * truth.std()


@pytest.mark.parametrize("cut", [2003, 2004, 2013, 2300])
@pytest.mark.parametrize("value", [0.0, 14.0], ids=["wild", "far"])
def test_a_pinned_input_is_the_same_by_steps_and_across_a_save(value, cut, tmp_path):
    t, X, Y, _ = plant(2500, 10, 20.0)
    X[2000:2400, 0], X[1000:1100, 3] = value, value
    expected, model = la.Regressor().run(t, X, Y), la.Regressor()
    model.run(t[:cut], X[:cut], Y[:cut])
    model.save(tmp_path / "model.npz")
    model = la.load(tmp_path / "model.npz")
    assert_array_equal(list(map(model.step, t[cut:].tolist(), X[cut:], Y[cut:])), expected[cut:])


def test_one_heavy_first_label_does_not_keep_the_model_untrained():
    t, X, Y, truth = plant(600, 10, 20.0)
    P, status, _ = la.Regressor().run(t, X, Y, weight=np.where(t, 1, 10), return_status=True)
    assert "untrained" not in status[160:]
    assert error(P, truth, 300) < 1.3 * error(la.Regressor().run(t, X, Y), truth, 300)
