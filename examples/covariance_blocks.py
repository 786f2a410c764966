"""Riccati's error on a simulated stream, as a network grows past 512 weights."""

import numpy as np

import leastaction as la

ROWS, INPUTS = 3000, 8


def error(width, block, seed):
    """The RMSE against the noiseless target, over the stream's second half."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, INPUTS))
    truth = np.tanh(X @ rng.normal(size=(INPUTS, 10)) / 2) @ rng.normal(size=10) / 2
    learner = la.Learner(la.Network.layered([INPUTS, width, 1], seed=seed), la.Riccati(block=block))
    predictions = learner.run(np.arange(ROWS), X, truth + rng.normal(0, 0.1, ROWS))
    return np.sqrt(np.mean((predictions[:, 0] - truth)[ROWS // 2 :] ** 2))


if __name__ == "__main__":
    print("Weights, and the mean RMSE over 5 seeds: by default, whole, and in blocks of 128")
    for width in 45, 51, 52, 58, 70, 100:
        weights = (INPUTS + 2) * width + 1
        blocks = None, weights, 128
        means = [np.mean([error(width, block, seed) for seed in range(5)]) for block in blocks]
        print(f"{weights:5}", *(f"{mean:.4f}" for mean in means))
