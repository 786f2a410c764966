"""The mathematics of hindsight, beside its slow twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastaction.laws.green.hindsight.fit import NOISE, BlockPriors, BlockWarp, Fit, Points
from leastaction.laws.green.hindsight.record import DeviceRecord, Spans
from tests.twins import hindsight as twin


def test_lags_are_means_over_time_on_both_sides_of_a_row():
    rng, record, spans = np.random.default_rng(0), DeviceRecord(1), Spans(4.0)
    t, x = np.cumsum(rng.choice([0, 1, 2, 30], 60)) * 0.5, rng.normal(size=60)
    record.begin_device()
    record.add(t, 100 + x[:, None])
    record.begin_device()
    given = np.where(np.arange(60) == 25, np.nan, x)[:, None]
    x[25] = x[24]
    record.add(t[:25], given[:25])
    record.add(t[25:], given[25:])
    pairs = list(zip(spans.far, spans.near, strict=True))
    expected = [
        [x[k], *(twin.mean_over(t, x, t[k] - 2 * far, t[k] - 2 * near) for far, near in pairs)]
        for k in range(60)
    ]
    assert spans.near.min() < 0
    assert_allclose(record.lags(1, np.arange(60, 120), spans, 2.0)[:, 0], expected, atol=1e-12)


@pytest.fixture(scope="module")
def case():
    """A fit to 24 skewed labels of two devices, one of them far off, and its twin's arguments."""
    rng = np.random.default_rng(1)
    points = Points(rng.normal(size=(24, 2, 3)), np.arange(24) / 2, np.arange(24) % 2)
    y, weights = np.exp(points.lags[:, 0, 0]) + 3 * (np.arange(24) == 7), rng.uniform(0.5, 2, 24)
    priors = BlockPriors(2, np.array([3.0, 1.0, 0.5]))
    fit = Fit(points, y, weights, priors)
    fit.tune(12)
    assert fit.extra.any()
    assert fit.warp.bend > 0
    standard = (points.lags - points.lags.mean(axis=0)) / points.lags.std(axis=0)
    scales, relevances = priors.values()
    return fit, points, scales, relevances / 16, list(zip(standard, *points[1:], strict=True))


def test_rows_and_left_out_labels_get_the_posterior(case):
    fit, points, scales, relevances, rows = case
    noises = scales[NOISE] / fit.weights
    means, doubts, _ = fit.predict(points._replace(times=points.times + 0.2))
    for k, (lags, time, device) in enumerate(rows[:9]):
        asked, given = (lags, time + 0.2, device), (rows, fit.targets, noises + fit.extra)
        mean, variance = twin.posterior(scales, relevances, *given, asked)
        assert_allclose([means[k], doubts[k] ** 2], [mean, variance + scales[NOISE]], rtol=1e-6)
        others = [[*each[:k], *each[k + 1 :]] for each in given]
        mean, variance = twin.posterior(scales, relevances, *others, rows[k])
        found = fit.left_out[k], fit.doubts[k] ** 2
        assert_allclose(found, [mean, variance + noises[k]], rtol=1e-6)


def test_the_slopes_are_those_of_the_evidence(case):
    fit, _, scales, relevances, rows = case

    def evidence(moves):
        moved = scales * np.exp(moves[:11]), relevances * np.exp(moves[11:].reshape(2, 3))
        noises = moved[0][NOISE] / fit.weights + fit.extra
        return twin.log_evidence(*moved, rows, fit.targets, noises)

    expected = [(evidence(step) - evidence(-step)) / 2e-5 for step in 1e-5 * np.eye(17)]
    assert_allclose(np.append(*fit.slopes()), expected, atol=1e-5)


@pytest.mark.parametrize("bend", [-3.0, 0.0, 1.0])
def test_a_warp_is_undone_and_knows_its_slopes(bend):
    y = np.random.default_rng(0).gamma(2.0, size=30)
    warp = BlockWarp(y, bend)
    assert_allclose(warp.unwarped(warp.warped(y)), y)
    slopes = (warp.warped(y + 1e-7) - warp.warped(y - 1e-7)) / 2e-7
    assert warp.log_slopes == pytest.approx(np.log(slopes).sum(), abs=1e-5)
