"""What knowledge that needs no label is worth when labels are scarce. The data is simulated.

A separator splits its feed three ways, so the three shares sum to 1. Two are measured on one row
in 20. The third needs a laboratory, and is known on one row in 1,000.
"""

import numpy as np

import leastaction as la


def error_on_the_rare_share(potential, seed):
    rng = np.random.default_rng(seed)
    t = np.arange(10_000.0)
    settings = rng.normal(size=(len(t), 4))
    odds = np.exp(settings @ rng.normal(0, 0.5, (4, 3)))
    shares = odds / odds.sum(axis=1, keepdims=True)
    labels = np.where(t[:, None] % [20, 20, 1000] == 0, shares, np.nan)
    network = la.Network.layered([4, 16, 3], seed=seed)
    predictions = la.Learner(network, la.Constrained(), potential=potential).run(
        t, settings, labels
    )
    return np.sqrt(np.mean((predictions - shares)[5_000:, 2] ** 2))


def compare():
    """The mean error over ten plants, without and with the knowledge."""
    knowledge = la.potentials.Balance([1, 1, 1], total=1, strength=0.02)
    return [
        np.mean([error_on_the_rare_share(potential, seed) for seed in range(10)])
        for potential in (None, knowledge)
    ]


if __name__ == "__main__":
    print("RMSE on the rare share: {:.3f} alone, {:.3f} with the balance".format(*compare()))
