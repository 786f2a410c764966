"""The Green law, against its plain twin and on simulated plants."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from twins import green as twin

import leastaction as la
from leastaction.laws.green.labelled import BETWEEN, KEPT
from leastaction.laws.green.lags import LAGS, MEMORIES, WINDOWS


def plant(rows, period, dead_time=0, inputs=4, seed=0):
    """Smooth inputs, the true quality, and a noisy label once a period."""
    rng = np.random.default_rng(seed)
    X = lfilter([0.3], [1, -0.95], rng.normal(size=(rows + dead_time, inputs)), axis=0)
    truth, t = 2 * X[:rows, 0] - np.tanh(X[:rows, 1]), np.arange(float(rows))
    y = np.where(t % period == period - 1, truth + 0.05 * rng.normal(size=rows), np.nan)
    return t, X[dead_time:], y, truth


def process_of(model):
    return model._agent.heads[0].fits.process


def lags_of(model, inputs):
    """By row, input and lag."""
    each = model._recipe.features_for(1)
    features = model._engine.past.features_of(model._stream, np.arange(model.counts["rows"]))
    return features.reshape(-1, inputs, each)[:, :, -LAGS:]


def lags_after(t, x, spacing=1.0):
    model = la.Regressor(la.Green(), spacing=spacing)
    model.run(t, np.c_[x])
    return lags_of(model, 1)[-1, 0]


def test_the_law_matches_its_twin_through_refits_appends_a_warp_and_an_outlier():
    t, X, y, _ = plant(4 * 54, 4, inputs=2)
    y = np.exp(0.3 * y)
    y[4 * 43 - 1] += 0.25
    y[4 * 50 - 1 :] -= 0.3
    model, plain, expected = la.Regressor(la.Green(), spacing=1), twin.Green(2), []
    found, most_extra, most_faint = model.run(t, X, y), [], []
    for lags, time, label in zip(lags_of(model, 2), t, y, strict=True):
        expected.append(plain.predict(lags, time) if plain.taken else 0.0)
        if not np.isnan(label):
            plain.learn(lags, time, label)
            most_extra.append(max(plain.extra))
            most_faint.append(plain.faint[:, :8].sum())
    assert all([max(most_extra) > 0, plain.bend != 0, max(most_faint) > 0])
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("labels", "inputs"), [(7, 1), (16, 2), (29, 3)])
def test_the_evidence_gradient_matches_differences(labels, inputs):
    t, X, y, _ = plant(6 * labels, 6, inputs=max(inputs, 2), seed=labels)
    model, plain = la.Regressor(la.Green(), spacing=1), twin.Green(inputs)
    model.run(t, X[:, :inputs], y)
    process, rows = process_of(model), ~np.isnan(y)
    plain.lags, plain.t, plain.y = lags_of(model, inputs)[rows], t[rows], y[rows]
    plain.offsets, plain.bend = process.priors.offsets, process.warp.bend
    plain.extra = process.labels[2, :labels]
    plain.settle()
    assert np.abs(process.priors.gradient).max() > 0.1
    assert_allclose(process.priors.gradient, plain.gradient(), atol=1e-6)


def test_the_posterior_matches_its_twin_and_grows_away_from_the_labels():
    t, X, y, _ = plant(4 * 50, 4, inputs=2)
    X[-3:-1, 0] += [3, 6]
    model, plain, found, expected = la.Regressor(la.Green(), spacing=1), twin.Green(2), [], []
    model.run(t[:-3], X[:-3], y[:-3])
    for lags, time, label in zip(lags_of(model, 2), t, y, strict=False):
        if not np.isnan(label):
            plain.learn(lags, time, label)
    for k in -3, -2:
        standard = (model.step(t[k], X[k]) - plain.mean) / plain.deviation
        slope = np.exp(plain.warp.log_slopes(np.array([standard])))
        expected.append(plain.posterior(lags_of(model, 2)[-1], t[k]) * plain.deviation / slope)
        found.append(process_of(model).posterior)
    assert_allclose(found, expected, rtol=1e-3)
    assert found[1] > 1.3 * found[0]


def test_the_lags_are_means_over_their_windows():
    x = np.random.default_rng(0).normal(size=4096)
    lags, past = lags_after(np.arange(4097), np.append(0, x)), x[::-1]
    assert lags[0] == x[-1]
    # Each window's bins end with the last row here, so each holds whole rows.
    assert_allclose(lags[1:12], [past[2**j : 2 ** (j + 1)].mean() for j in range(11)], atol=1e-12)
    for found, memory in zip(lags[1 + WINDOWS :], MEMORIES[:3], strict=False):
        weights = np.exp(-np.arange(past.size) / memory)
        assert found == pytest.approx(weights @ past / weights.sum())


@pytest.mark.parametrize("seed", range(3))
def test_the_lags_follow_elapsed_time_over_irregular_rows_and_gaps(seed):
    t = np.cumsum(np.random.default_rng(seed).choice([0, 0.1, 1, 1, 2, 9], 3000))
    lags = lags_after(60 * t, t, spacing=60)  # the input is the time itself
    assert_allclose(t[-1] - lags[6:12], 1.5 * 2.0 ** np.arange(5, 11), rtol=0.06)
    assert_allclose(t[-1] - lags[WINDOWS + 3 : WINDOWS + 6], MEMORIES[2:5], rtol=0.1)


def test_a_window_that_reaches_before_the_first_value_repeats_the_last_whole_one():
    lags = lags_after(np.arange(50), 100 + np.arange(50.0))
    assert_array_equal(lags[6 : 1 + WINDOWS], lags[5])
    assert lags.min() > 100


@pytest.mark.parametrize("law", [la.Green(), None])
def test_no_answer_depends_on_a_later_row_or_a_label_not_yet_known(law):
    t, X, y, _ = plant(1500, 10, dead_time=5)
    later, other = X.copy(), np.where(t + 35 >= 900, -y, y)
    later[901:] *= -3
    first = la.Regressor(law).run(t, X, y, t + 35)
    second = la.Regressor(law).run(t, later, other, t + 35)
    assert_array_equal(first[:901], second[:901])
    assert (first[901:] != second[901:]).all()


@pytest.mark.parametrize("stop", [5, 100, 1013, 2490])
def test_it_resumes_to_the_same_bits_between_refits_and_when_full(stop, tmp_path):
    t, X, y, _ = plant(2700, 5)
    whole, model = la.Regressor(la.Green()).run(t, X, y, t + 12), la.Regressor(la.Green())
    model.run(t[:stop], X[:stop], y[:stop], t[:stop] + 12)
    model.save(tmp_path / "model.npz")
    model = la.load(tmp_path / "model.npz")
    assert_array_equal(model.run(t[stop:], X[stop:], y[stop:], t[stop:] + 12), whole[stop:])
    assert KEPT <= process_of(model).count < KEPT + BETWEEN < process_of(model).taken


def test_a_burst_of_labels_that_come_at_once_finds_room():
    t, X, y, truth = plant(3000, 4)
    predictions = la.Regressor(la.Green()).run(t, X, y, np.maximum(t, 2500))
    assert np.std((predictions - truth)[2501:]) < 0.1 * truth.std()


@pytest.mark.parametrize(("period", "dead_time"), [(10, 3), (60, 40)])
def test_it_finds_the_inputs_that_matter_and_their_dead_time(period, dead_time):
    t, X, y, truth = plant(150 * period, period, dead_time, inputs=12)
    half = len(t) // 2
    green, network = (la.Regressor(law).run(t, X, y) - truth for law in (la.Green(), la.Riccati()))
    assert green[half:].std() < 0.7 * network[half:].std()


def test_a_weak_input_stays_in_use_when_the_noise_is_weaker_still():
    rng = np.random.default_rng(0)
    t, X = np.arange(2400), rng.normal(size=(2400, 3))
    truth = X @ [1.0, 0.05, 0.02]
    y = np.where(t % 4 == 0, truth + 1e-3 * rng.normal(size=2400), np.nan)
    assert np.abs(la.Regressor(la.Green()).run(t, X, y) - truth)[1200:].max() < 0.01


def test_a_target_that_was_constant_for_long_is_followed_once_it_moves():
    t, X = np.arange(700), np.random.default_rng(0).normal(size=(700, 2))
    predictions = la.Regressor(la.Green()).run(t, X, np.where(t < 650, 0.1, 5.0))
    assert_allclose(predictions[1:651], 0.1)
    assert predictions[660] > 4


def test_the_usual_gap_does_not_depend_on_the_order_of_arrival():
    t, X, y, _ = plant(3000, 20)
    model = la.Regressor(la.Green())
    model.run(t, X, y, t + np.random.default_rng(0).uniform(0, 600, t.size))
    assert process_of(model).gap == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-200, 1e-200), (1e140, 1e100)])
def test_the_units_of_the_data_change_nothing(x_unit, y_unit):
    t, X, y, _ = plant(400, 10)
    plain, scaled = la.Regressor(la.Green()), la.Regressor(la.Green())
    assert_allclose(scaled.run(t, x_unit * X, y_unit * y) / y_unit, plain.run(t, X, y), atol=1e-6)
    for name in "gain", "high":
        found = scaled.explain()[0][name] / y_unit * x_unit
        assert found == pytest.approx(plain.explain()[0][name], rel=1e-5)


def test_a_call_that_corrects_one_target_and_adds_another_finds_room():
    t, X, y, _ = plant(1140, 20)
    Y, row = np.column_stack([y, -y]), 899
    Y[row, 1] = np.nan
    together, apart = (la.Regressor(la.Green(), buffer=1024) for _ in range(2))
    together.run(t, X, Y)
    apart.run(t, X, Y)
    together.label(row, [1.0, 2.0])
    apart.label(row, [1.0, None])
    apart.label(row, [None, 2.0])
    assert_array_equal(together.predict(X[-1]), apart.predict(X[-1]))


def test_it_takes_no_network():
    with pytest.raises(ValueError, match=r"use Regressor\(Green\(\)\)"):
        la.Learner(la.Network.layered([2, 1]), la.Green())
    with pytest.raises(ValueError, match="hidden does not go with it"):
        la.Regressor(la.Green(), hidden=[4])
