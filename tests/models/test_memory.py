"""What the inputs' past is worth. All the data is simulated."""

import numpy as np
from scipy.signal import lfilter

import leastaction as la


def test_memory_learns_a_lagging_plant_from_rare_labels():
    t, x = np.arange(6000), np.random.default_rng(0).normal(size=6000)
    y = lfilter([0, 0.2], [1, -0.8], x)
    errors = [
        np.std((model.run(t, x, np.where(t % 20, np.nan, y)) - y)[3000:]) / y.std()
        for model in (la.Regressor(), la.Regressor(la.Riccati()))
    ]
    assert errors[0] < 0.3 < 0.9 < errors[1]
