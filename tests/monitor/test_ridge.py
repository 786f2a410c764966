"""The ridge against one that is fitted anew for each row, and leaves labels out in turn."""

import numpy as np
import pandas as pd
import pytest

from leastaction.monitor.gathering import ridge
from leastaction.monitor.gathering.ridge import Ridge, RidgeInputs

ROWS = 120


def solved(Z, Y, w, penalty):
    A = np.column_stack([Z, np.ones(len(Z))])
    return np.linalg.solve(A.T * w @ A + np.diag([penalty] * Z.shape[1] + [0]), A.T * w @ Y)


def plain(X, Y, w, x):
    w = w / w.max()
    mean = np.ma.average(np.ma.masked_invalid(X), axis=0, weights=w).data
    X, x = (np.nan_to_num(each - mean) for each in (X, x))
    deviation = np.sqrt(np.average(X**2, axis=0, weights=w))
    Z, z = X / deviation, x / deviation
    spread = np.sqrt(np.average((Y - np.average(Y, axis=0, weights=w)) ** 2, axis=0, weights=w))

    def left_out(penalty):
        fits = (solved(Z, Y, w * others, penalty) for others in 1 - np.eye(len(Z)))
        errors = np.array([np.append(Z[i], 1) @ fit - Y[i] for i, fit in enumerate(fits)])
        return w @ ((errors / spread) ** 2).sum(axis=1)

    return np.append(z, 1) @ solved(Z, Y, w, min(10.0 ** np.arange(-3, 5), key=left_out))


@pytest.fixture
def labels():
    rng = np.random.default_rng(0)
    X = rng.normal([0, 1000, 0], [1, 50, 1e-3], (ROWS, 3))
    y = X[:, 0] - X[:, 1] / 50 + rng.normal(size=ROWS)
    X[rng.random(X.shape) < 0.1] = np.nan
    known = np.arange(ROWS) + rng.integers(0, 12, ROWS)  # so they overtake each other
    return {"X": X, "y": y, "weight": rng.uniform(0.2, 3, ROWS), "known": 1.0 * known}


def said(labels, classifying=False, cuts=()):
    model, parts = Ridge(classifying), np.split(np.arange(len(labels["y"])), cuts)
    return np.concatenate([model.add(x, {k: v[x] for k, v in labels.items()}) for x in parts])


@pytest.mark.parametrize("classifying", [False, True])
def test_it_is_the_plain_ridge_on_the_latest_labels_known_before(labels, classifying, monkeypatch):
    monkeypatch.setattr(ridge, "LATEST", 25)
    if classifying:
        labels["y"] = 1.0 * np.digitize(labels["y"], [-21, -19.5])
    found, (X, y, weight, known) = said(labels, classifying, [1, 2, 40, 41, 90]), labels.values()
    np.testing.assert_allclose(found, said(labels, classifying), rtol=1e-12)
    for row in range(0, ROWS, 5):
        used = np.argsort(known, kind="stable")[: (known < row).sum()]
        step = 1 if len(used) < 32 else 2 if len(used) < 64 else 4
        used = used[: len(used) // step * step][-25:]
        if len(used) < 10:
            assert np.isnan(found[row])
            continue
        classes = np.unique(y[used])
        Y = 1.0 * (y[used, None] == classes) if classifying else y[used, None]
        expected = plain(X[used], Y, weight[used], X[row])
        assert found[row] == pytest.approx(classes[expected.argmax()] if classifying else expected)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_and_columns_that_say_nothing_change_nothing(labels, unit):
    X = np.column_stack([labels["X"] * unit, np.full((ROWS, 3), [0.1, 0, np.nan])])
    found = said(labels | {"X": X, "y": labels["y"] * unit})
    np.testing.assert_allclose(found / unit, said(labels))


def test_a_wild_reading_counts_as_ten_deviations(labels):
    labels["X"][-1, 0] = 3.4e38
    assert said(labels)[-1] == pytest.approx(-10, abs=5)


def test_of_very_many_inputs_those_that_go_with_the_target_are_used(labels, monkeypatch):
    monkeypatch.setattr(ridge, "_MOST_INPUTS", 2)
    few = said(labels | {"X": labels["X"][:, :2]})
    np.testing.assert_allclose(said(labels | {"X": labels["X"][:, ::-1]})[60:], few[60:])


def test_a_missing_value_is_the_last_that_its_column_had(labels):
    X, readings = labels["X"], RidgeInputs()
    X[:50, 2] = X[49:52, 0] = np.nan
    readings.add(
        np.arange(50.0), X[:50, :2]
    )  # the third column comes later, as a new category does
    found = readings.add(np.arange(50.0, ROWS), X[50:])
    np.testing.assert_array_equal(found, pd.DataFrame(X).ffill()[50:])


def test_a_composite_has_the_mean_over_its_window():
    rng, readings = np.random.default_rng(0), RidgeInputs()
    t, X = np.cumsum(rng.exponential(size=9000)), rng.normal(size=(9000, 2))
    starts = np.where(np.arange(9000) % 7, np.nan, t - np.linspace(0.5, 3000, 9000))
    found = np.vstack([readings.add(t[x], X[x], starts[x]) for x in np.split(np.arange(9000), 9)])
    for row in range(0, 9000, 10):
        inside = [row] if row % 7 else (starts[row] < t) & (t <= t[row])
        np.testing.assert_allclose(found[row], X[inside].mean(axis=0))
