"""Labels that come long after their rows, and what keeping those rows costs. All is simulated."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

import leastaction as la

HOUR, DAY = 3600.0, 86_400.0


def plant(rows, inputs, memory, seed=0):
    """Inputs that wander over so many rows, and a target that follows three of them."""
    rng, kept = np.random.default_rng(seed), 1 - 1 / memory
    X = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=(rows, inputs)), axis=0)
    truth = 20 + X[:, :3] @ [1.0, 0.7, -0.5]
    return X, truth, truth + 0.15 * rng.normal(size=rows)


def by_calls(model, t, X, y, sampled, delay):
    """Each result is given by a call when it has come."""
    cuts = np.searchsorted(t, t[sampled] + delay, "right")
    answers = [model.run(t[: cuts[0]], X[: cuts[0]], return_status=True)]
    for row, start, stop in zip(sampled, cuts, [*cuts[1:], t.size], strict=True):
        model.label(t[row], y[row])
        answers.append(model.run(t[start:stop], X[start:stop], return_status=True))
    return (np.concatenate(each) for each in zip(*answers, strict=True))


@pytest.mark.parametrize(
    ("spacing", "rows", "inputs", "period", "delay"),
    [(1.0, 175_000, 4, 3600, 8 * HOUR), (60.0, 100_000, 4, 1200, 29 * DAY)],
)
def test_results_long_after_their_rows_teach_as_much_as_in_a_back_test(
    spacing, rows, inputs, period, delay
):
    (X, truth, y), t = plant(rows, inputs, period), spacing * np.arange(rows)
    sampled = np.arange(period, rows - int(delay / spacing) - 1, period)
    model, Y = la.Regressor(), np.where(np.isin(np.arange(rows), sampled), y, np.nan)
    found, status, _ = by_calls(model, t, X, y, sampled, delay)
    expected = la.Regressor().run(t, X, Y, t + delay)
    errors = [np.sqrt(np.mean((each - truth)[-20 * period :] ** 2)) for each in (found, expected)]
    assert (model.counts["labels"], model.counts["missed"]) == (sampled.size, 0)
    assert errors[0] < 1.2 * errors[1] + 0.03
    assert np.mean(status[-10 * period :] == "stale") < 0.05


def test_a_label_past_the_reach_is_missed_with_its_cause():
    t = 60.0 * np.arange(100_000)
    model = la.Regressor(la.Gradient())
    model.run(t, np.sin(t), np.where(t % HOUR, np.nan, 1.0))
    model.label(t[-1] - 30 * DAY + 1, 1.0)
    with pytest.warns(RuntimeWarning, match="30 days or 100 usual gaps"):
        model.label(t[-1] - 60 * DAY + 1, 1.0)
    with pytest.warns(RuntimeWarning, match="before the first row"):
        model.label(-5.0, 1.0)
    assert model.counts["missed"] == 2


def test_rare_labels_lengthen_the_reach():
    t = 600.0 * np.arange(60_000)
    model = la.Regressor(la.Gradient())
    model.run(t, np.sin(t), np.where(t % (3 * DAY), np.nan, 1.0))
    model.label(t[-1] - 290 * DAY, 1.0)
    assert model.counts["missed"] == model.counts["waiting"] == 0


def test_a_coarse_label_can_be_corrected_and_retracted(tmp_path):
    (X, _, y), t = plant(30_000, 3, 300), np.arange(30_000.0)
    model = la.Regressor()
    model.run(t, X, np.where(t % 500, np.nan, y))
    model.save(tmp_path / "model.npz")
    right, none = la.load(tmp_path / "model.npz"), model.predict(X[0])
    right.label(777.0, y[777])
    model.label(777.0, 99.0)
    model.label(777.0, y[777])
    assert model.predict(X[0]) == right.predict(X[0]) != none
    model.retract(777.0)
    assert model.predict(X[0]) == none


def test_a_composite_may_be_longer_than_the_rows_that_are_kept_exactly():
    (X, truth, _), t, day = plant(500_000, 3, 10_000), np.arange(500_000.0), 20_000
    means = truth.reshape(-1, day).mean(axis=1).repeat(day)
    found = la.Regressor(la.Green()).run(t, X, np.where((t + 1) % day, np.nan, means), window=day)
    assert np.std((found - truth)[-5 * day :]) < 0.3 * truth.std()


def test_frequent_labels_may_wait_for_longer_than_the_rows_are_kept():
    (X, truth, y), t = plant(60_000, 3, 500), np.arange(60_000.0)
    model = la.Regressor()
    found = model.run(t, X, np.where(t % 2, np.nan, y), t + 50_000)
    assert (model.counts["missed"], model.counts["labels"]) == (0, 5000)
    assert np.std((found - truth)[-2000:]) < 0.3


def test_fifty_labels_can_be_corrected_long_after_frequent_labels_have_stopped():
    (X, _, y), t = plant(9000, 3, 50), np.arange(9000.0)
    Y = np.where(t < 2048, y, np.nan)
    wrong, right = la.Regressor(buffer=1024), la.Regressor(buffer=1024)
    wrong.run(t, X, Y + 3 * (t == 2000))
    right.run(t, X, Y)
    wrong.label(2000, y[2000])
    assert wrong.predict(X[0]) == right.predict(X[0])
    assert len(wrong._stream.ledger.records.older) < 200


def test_the_buffer_can_change_on_a_saved_model(tmp_path):
    model, t = la.Regressor(buffer=10), np.arange(3000.0)
    model.run(t[:1000], np.sin(t[:1000]))
    model.save(tmp_path / "model.npz")
    model = la.load(tmp_path / "model.npz")
    model.buffer = 2000
    model.run(t[1000:], np.sin(t[1000:]))
    model.label(1000, 1.0)
    assert model.counts["labels"] == 1


@pytest.mark.parametrize(("inputs", "megabytes"), [(10, 9), (30, 20)])
def test_a_model_is_small_and_goes_on_exactly(inputs, megabytes, tmp_path):
    (X, _, y), t = plant(61_000, inputs, 100), 60.0 * np.arange(61_000)
    model, Y = la.Regressor(), np.where(t % HOUR, np.nan, y)
    model.run(t[:60_000], X[:60_000], Y[:60_000])
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < megabytes * 1e6
    rest = t[60_000:], X[60_000:], Y[60_000:]
    assert_array_equal(la.load(tmp_path / "model.npz").run(*rest), model.run(*rest))


def test_a_model_stops_growing():
    model, sizes = la.Regressor(), []
    for part in range(8):
        (X, _, y), t = plant(2**17, 3, 100, part), np.arange(2**17) + 2**17 * part
        model.run(t, X, np.where(t % 256, np.nan, y))
        sizes.append(len(pickle.dumps(model)))
    assert sizes[-1] < 1.1 * sizes[3]


def test_a_label_of_a_short_batch_is_learned_from_coarse_rows():
    t, model = np.arange(100_000.0), la.Regressor(la.Gradient())
    model.run(t, np.sin(t / 100), valid=t % 60 < 20)
    for start in range(60, 60_000, 1500):
        model.label(start + 10, 1.0)
        model.label(start + 40, 0.0)  # the plant was stopped
    assert model.counts["labels"] == 40


def test_an_excluded_stretch_of_coarse_rows_has_sharp_ends():
    t, model = np.arange(100_000.0), la.Regressor(la.Gradient())
    model.run(t, np.sin(t / 100))
    for start in range(1000, 30_000, 1003):
        model.exclude(start, start + 20)
        model.label(start + 10, 1.0)
    assert model.counts["labels"] == 0
    for start in range(1000, 30_000, 1003):
        model.label(start - 4, 1.0)
        model.label(start + 24, 1.0)
    assert model.counts["labels"] == 58


def test_a_slow_device_among_quick_ones_has_rows_near_its_samples():
    t, devices = np.arange(4000).repeat(20), np.arange(80_000) % 20
    kept, fleet = (devices > 0) | (t % 900 == 0), la.Fleet(la.Regressor(la.Gradient()), share=True)
    fleet.run(devices[kept], t[kept], np.sin(t[kept]))
    for sampled in range(300, 4000, 900):
        fleet[0].label(sampled, 1.0)
    assert fleet[0].counts["labels"] == 5


def test_labels_in_no_order_get_the_features_of_their_own_rows():
    (X, _, y), t = plant(6000, 3, 50), np.arange(6000.0)
    rows = np.random.default_rng(0).permutation(6000)[:40]
    called, tabled = la.Regressor(), la.Regressor()
    called.run(t, X)
    for row in rows:
        called.label(t[row], y[row])
    known_at = np.full(6000, 5999.0)
    known_at[rows] += np.arange(40) / 100
    tabled.run(t, X, np.where(np.isin(t, rows), y, np.nan), known_at)
    assert called.step(6000, X[0]) == tabled.step(6000, X[0])
