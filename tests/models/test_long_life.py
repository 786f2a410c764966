"""The whole default model over ten million rows."""

import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

import leastaction as la

CHUNK = 100_000


@pytest.mark.slow
def test_it_stays_as_accurate_as_well_calibrated_and_as_small():
    rng, model, state, found = np.random.default_rng(0), la.Regressor(), np.zeros((1, 4)), []
    for start in range(0, 10**7, CHUNK):
        t = 60.0 * np.arange(start, start + CHUNK)
        X, state = lfilter([0.2], [1, -0.98], rng.normal(size=(CHUNK, 4)), axis=0, zi=state)
        truth = X[:, 0] + np.tanh(X[:, 1]) + np.sin(t / 3e6)
        results = truth + rng.normal(0, 0.1, CHUNK)
        labels = np.where(np.arange(CHUNK) % 50, np.nan, results)
        said, lower, upper = model.run(t, X, labels, t + 3600, return_interval=True)
        held = np.mean((lower < results) & (results < upper))
        found.append((np.sqrt(np.mean((said - truth) ** 2)), held, len(pickle.dumps(model))))
    errors, held, sizes = np.transpose(found[1:])
    assert errors.max() < 0.1
    assert errors[-10:].mean() < 1.1 * errors[:10].mean()
    assert 0.86 < held.min() <= held.max() < 0.95
    assert sizes[-20:].max() < 1.1 * sizes[20:60].max()
    assert model.counts["rows"] == 10**7
