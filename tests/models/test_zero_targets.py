"""A target that is often exactly 0, below a detection limit or in an idle plant. All simulated."""

import numpy as np
import pytest
from scipy.signal import lfilter

import leastaction as la

ROWS, EVERY = 6000, 12
TIMES = np.arange(float(ROWS))
LATE = TIMES >= ROWS / 2


def plant(rng):
    """Five inputs, and a signal that three of them make."""
    fading = np.exp(-1 / 40)
    shocks = rng.standard_normal((ROWS + 300, 5))
    tags = lfilter([np.sqrt(1 - fading**2)], [1, -fading], shocks, axis=0)[300:]
    return 50 + 5 * tags + 0.1 * rng.standard_normal((ROWS, 5)), tags @ [1, 0.7, -0.5, 0, 0]


def limited(seed, limit):
    """Inputs, a truth that is 0 until the signal passes a limit, and labels rounded to 0.1."""
    rng = np.random.default_rng(seed)
    X, signal = plant(rng)
    truth = 5 * np.maximum(signal - limit, 0)
    labels = np.round(truth + 0.15 * (truth > 0) * rng.standard_normal(ROWS), 1)
    return X, truth, np.maximum(labels, 0)


def run(model, X, labels):
    Y = np.where(TIMES % EVERY == 0, labels, np.nan)
    return model.run(TIMES, X, Y, TIMES + 6, return_interval=True, return_status=True)


def error(predictions, truth):
    """On the late rows that are above the limit, as a share of what predicting 0 would make."""
    rows = LATE & (truth > 0)
    return np.linalg.norm((predictions - truth)[rows]) / np.linalg.norm(truth[rows])


SLOW = pytest.mark.xfail(
    strict=True, reason="large labels that come after a long quiet start are learned slowly"
)
CASES = [(limit, seed) for limit in (1.0, 1.5) for seed in range(6) if (limit, seed) != (1.5, 3)]


@pytest.mark.parametrize(("limit", "seed"), [*CASES, pytest.param(1.5, 3, marks=SLOW)])
def test_labels_above_a_detection_limit_are_learned(limit, seed):
    model, (X, truth, labels) = la.Regressor(), limited(seed, limit)
    predictions, low, high, *_ = run(model, X, labels)
    assert model.counts["wild_labels"] <= 0.05 * np.count_nonzero(labels[::EVERY])
    assert error(predictions, truth) < 0.4
    assert (high - low)[LATE].max() < 2 * truth.max()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_the_green_law_follows_a_target_away_from_its_floor_or_its_ceiling(sign, seed):
    X, truth, labels = limited(seed, 1.5)
    predictions = run(la.Regressor(la.Green()), X, sign * labels)[0]
    assert error(sign * predictions, truth) < 0.3


def test_a_slip_among_zeros_is_still_left_out():
    X, truth, labels = limited(0, 1.0)
    labels[3600] = 500.0
    model = la.Regressor()
    assert error(run(model, X, labels)[0], truth) < 0.2
    assert model.counts["wild_labels"] == 1


@pytest.mark.parametrize("seed", [0, 4])
def test_a_main_input_is_missed_after_an_idle_start(seed):
    rng = np.random.default_rng(seed)
    X, signal = plant(rng)
    X[:300] = 0.05 * rng.standard_normal((300, 5))
    labels = np.where(TIMES < 300, 0, 4 + signal) + 0.15 * rng.standard_normal(ROWS)
    X[5000:5300, 0] = np.nan
    statuses = run(la.Regressor(), X, labels)[3]
    assert np.mean(statuses[4000:5000] == "ok") > 0.9
    assert np.mean(statuses[5000:5300] == "ok") < 0.1
