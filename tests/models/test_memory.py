"""The inputs' leaky integrators. All the data is simulated."""

import itertools

import numpy as np
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

import leastaction as la
from leastaction.mixture.recipe import ablated


def test_integrators_are_exact_over_irregular_gaps_without_any_label():
    rng, model = np.random.default_rng(0), la.Regressor(spacing=0.5)
    t, x = np.cumsum(rng.choice([0.01, 0.5, 0.7, 9.0], 30)), rng.normal(size=30)
    model.run(t, x)
    senses = model._features

    def leak(s, z):
        return (np.interp(s, t, x) - z) / (0.5 * senses.memories)

    z = np.full(senses.memories.size, x[0])
    for span in itertools.pairwise(t):
        z = solve_ivp(leak, span, z, rtol=1e-11, atol=1e-12).y[:, -1]
    assert_allclose(senses.traces[0, 1:], z, atol=1e-9)


def test_memory_learns_a_lagging_plant_from_rare_labels():
    t, x = np.arange(6000), np.random.default_rng(0).normal(size=6000)
    y = lfilter([0, 0.2], [1, -0.8], x)
    errors = [
        np.std((model.run(t, x, np.where(t % 20, np.nan, y)) - y)[3000:]) / y.std()
        for model in (la.Regressor(), ablated(la.Regressor, green=True, past=False))
    ]
    assert errors[0] < 0.3 < 0.9 < errors[1]
