"""Times of every kind, and defaults that follow the stream's own spacing."""

from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SECONDS = np.cumsum(np.random.default_rng(0).choice([0, 1, 2, 2, 2, 60], 400)).astype(float)
STAMPS = pd.Timestamp("2024-03-30 23:00") + pd.to_timedelta(SECONDS, unit="s")
DATETIMES = {
    "numpy seconds": STAMPS.to_numpy().astype("datetime64[s]"),
    "numpy nanoseconds": STAMPS.to_numpy().astype("datetime64[ns]"),
    "python": list(STAMPS.to_pydatetime()),
    "pandas index": STAMPS,
    "pandas series": pd.Series(STAMPS),
    "with a zone": STAMPS.tz_localize(timezone(timedelta(hours=2))),
}


@pytest.mark.parametrize(
    ("unit", "origin"), [(1e-6, 0.0), (3600.0, 0.0), (1.0, 1.7e9), (60.0, -1e6)]
)
def test_the_clocks_unit_and_origin_do_not_matter_to_the_defaults(untuned, unit, origin):
    expected = untuned.run(untuned.new(), SECONDS, untuned.X, untuned.Y)
    moved = untuned.run(untuned.new(), origin + unit * SECONDS, untuned.X, untuned.Y)
    assert_allclose(moved, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("kind", DATETIMES)
def test_datetimes_count_in_seconds(subject, kind):
    t, X, Y, model = DATETIMES[kind], subject.X, subject.Y, subject.new()
    expected = subject.run(subject.new(), SECONDS, X, Y)
    for row, time in enumerate(t[:5]):
        model.step(time, X[row], Y[row])
    assert_array_equal(subject.run(model, t[5:], X[5:], Y[5:]), expected[5:])


def test_datetimes_keep_gaps_that_a_float_since_1970_would_lose(untuned):
    t = np.datetime64("2024-01-01", "ns") + SECONDS.astype("timedelta64[ns]")
    expected = untuned.run(untuned.new(), SECONDS, untuned.X, untuned.Y)
    assert_allclose(untuned.run(untuned.new(), t, untuned.X, untuned.Y), expected, atol=1e-6)


@pytest.mark.parametrize("spacing", [None, 0.5])
def test_rows_without_times_are_one_spacing_apart(subject, spacing):
    X, Y, model = subject.X, subject.Y, subject.new(spacing=spacing)
    expected = subject.run(subject.new(spacing=spacing), np.arange(400) * (spacing or 1), X, Y)
    for row in range(3):
        model.step(None, X[row], Y[row])
    assert_array_equal(subject.run(model, None, X[3:], Y[3:]), expected[3:])


@pytest.mark.parametrize("front_end", ["Learner"])
def test_the_measured_spacing_is_the_usual_gap_whatever_the_outliers(subject):
    gaps = np.full(400, 2.0)
    gaps[[50, 90, 130]] = 0.0, 1e-6, 1e6
    t, Y = np.cumsum(gaps), subject.Y.copy()
    Y[0] = np.nan
    given = subject.new(spacing=2.0).run(t, subject.X, Y)
    assert_allclose(subject.new().run(t, subject.X, Y), given, atol=1e-8)


@pytest.mark.parametrize("front_end", ["Learner"])
def test_labels_before_the_first_gap_are_not_lost(subject):
    t, X, Y = np.array([5.0, 5.0, 5.0, 6.0, 7.0]), subject.X[:5], subject.truth[:5]
    given = subject.new(spacing=1.0).run(t, X, Y)
    assert_allclose(subject.new().run(t, X, Y)[3:], given[3:], atol=1e-8)
