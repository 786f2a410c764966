"""Each summary against NumPy on the whole series, however that is cut into chunks."""

import numpy as np
import pytest

from leastaction.monitor.keeping import Bins, Spread, Thinned


@pytest.fixture(params=range(8))
def series(request):
    rng = np.random.default_rng(request.param)
    values = rng.standard_t(2, int(10 ** rng.uniform(0, 4)))
    cuts = np.unique(rng.integers(0, len(values), rng.integers(30)))
    return values, [rows for rows in np.split(np.arange(len(values)), cuts) if rows.size]


def test_bins_hold_means_of_what_is_finite_or_a_reduction(series):
    values, chunks = series
    holed, bins = np.where(values > 0.5, np.nan, values), Bins(10, top=np.maximum)
    for rows in chunks:
        bins.add({"top": values[rows], "mean": holed[rows]})
    parts = np.split(values, np.cumsum(bins.sizes)[:-1])
    assert min(len(values), 5) <= len(parts) <= 10
    assert bins["top"].tolist() == [part.max() for part in parts]
    means = [part[part <= 0.5].mean() if part.min() <= 0.5 else np.nan for part in parts]
    np.testing.assert_allclose(bins["mean"], means)


def test_stretches_are_whole_and_evenly_spaced(series):
    values, chunks = series
    thinned = Thinned(6, stretch=7)
    for rows in chunks:
        thinned.add({"row": rows})
    starts = thinned.kept["row"][::7]
    assert min(len(values) // 7, 3) <= len(starts) <= 6
    stride = starts[1] if len(starts) > 1 else 7
    assert thinned.kept["row"].tolist() == [i for i in range(len(values)) if i % stride < 7]


@pytest.mark.parametrize("limit", [0.5, 8.0])
def test_a_count_beyond_a_range_is_exact_or_says_that_it_is_not(series, limit):
    values, chunks = series
    spread = Spread()
    for rows in chunks:
        spread.add(values[rows], rows, rows)
    found, more = spread.beyond(-limit, limit)
    outside = np.argsort(-abs(values))[: (abs(values) > limit).sum()]
    assert more == (max((values > limit).sum(), (values < -limit).sum()) >= 100 < len(values) / 2)
    shown = 100 if more else None
    assert found["line"][:shown].tolist() == outside[:shown].tolist()
