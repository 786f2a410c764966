"""Simulated rows for a graph, and the comparison of a learner with a twin on them."""

from typing import NamedTuple

import numpy as np

import leastaction as la


class Rows(NamedTuple):
    t: np.ndarray
    X: np.ndarray
    Y: np.ndarray


def random_rows(graph, seed=0, *, loss="Squared", spacing=1.0, count=30):
    """Irregular gaps, some zero and some tiny, with about a third of the labels missing."""
    rng = np.random.default_rng(seed)
    gaps = rng.exponential(spacing, count) * rng.choice([0, 1e-6, 1, 1, 1, 5], count)
    shape = count, graph.outputs
    if loss == "Softmax":
        Y = np.eye(graph.outputs)[rng.integers(graph.outputs, size=count)]
        Y[rng.random(count) < 0.3] = np.nan
    else:
        Y = rng.normal(size=shape) if loss == "Squared" else rng.integers(2, size=shape) * 1.0
        Y[rng.random(shape) < 0.3] = np.nan
    return Rows(3.0 + np.cumsum(gaps), rng.normal(size=(count, graph.inputs)), Y)


def assert_follows(twin, graph, law, rows, tolerance, *, loss="Squared", spacing=1.0):
    """The library issues the twin's predictions and ends with the twin's weights."""
    predictions, weights = twin
    assert np.abs(weights - graph.weights).max() > 100 * tolerance, "the twin learned nothing"
    potential = getattr(la.potentials, loss)()
    learner = la.Learner(graph.network(), law, spacing=spacing, potential=potential)
    close = {"rtol": tolerance, "atol": tolerance, "equal_nan": False}
    np.testing.assert_allclose(learner.run(*rows), predictions, **close)
    np.testing.assert_allclose(learner.network.weights, weights, **close)
