"""A few bad values never decide a column's scale. All the data is simulated."""

import numpy as np
import pytest

import leastaction as la


def line(rows=1500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    return np.arange(rows), X, 3 * X[:, 0] - X[:, 1]


def final_error(t, X, Y, truth):
    P = la.Regressor().run(t, X, Y)
    return np.sqrt(np.mean((P - truth)[-300:] ** 2)) / truth[-300:].std()


@pytest.mark.parametrize("rows", [[0], [1], [2], [500], range(500, 520)], ids=str)
@pytest.mark.parametrize("column", ["input", "label"])
def test_bad_values_do_not_spoil_the_scale(rows, column):
    t, X, truth = line()
    Y = truth.copy()
    (X[:, 0] if column == "input" else Y)[list(rows)] = 1e9
    assert final_error(t, X, Y, truth) < 0.1


def test_a_target_that_is_zero_but_for_short_bursts_is_learned():
    t, X, _ = line(3000)
    X[:, 0] = t % 20 == 19
    assert final_error(t, X, 5 * X[:, 0], 5 * X[:, 0]) < 0.3


@pytest.mark.parametrize("unit", [1e-170, 1e140])
def test_any_unit_is_learned(unit):
    t, X, Y = line()
    P = la.Regressor().run(t, X * unit, Y * unit) / unit
    np.testing.assert_allclose(P, la.Regressor().run(t, X, Y), atol=1e-6)
