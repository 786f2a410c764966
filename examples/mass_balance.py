"""What knowledge that needs no label is worth when labels are scarce. The data is simulated.

A separator splits its feed three ways, so the three shares sum to 1. Two are measured on one row
in 20. The third needs a laboratory, and is known on one row in 1,000.
"""

import numpy as np

import leastaction as la


def errors_on_the_rare_share(law, seed):
    """RMSE with no knowledge, with the balance as a potential, and from two simple rivals."""
    rng = np.random.default_rng(seed)
    t = np.arange(10_000.0)
    settings = rng.normal(size=(len(t), 4))
    odds = np.exp(settings @ rng.normal(0, 0.5, (4, 3)))
    shares = odds / odds.sum(axis=1, keepdims=True)
    labels = np.where(t[:, None] % [20, 20, 1000] == 0, shares, np.nan)
    network = la.Network.layered([4, 16, 3], seed=seed)
    knowledge = la.potentials.Balance([1, 1, 1], total=1, strength=0.02)
    alone, balanced = (
        la.Learner(network, law, potential=potential).run(t, settings, labels)
        for potential in (None, knowledge)
    )
    guesses = alone[:, 2], balanced[:, 2], 1 - alone[:, 0] - alone[:, 1], 1 / 3
    return [np.sqrt(np.mean((guess - shares[:, 2])[5_000:] ** 2)) for guess in guesses]


def compare(law):
    """The mean errors over ten plants."""
    return np.mean([errors_on_the_rare_share(law, seed) for seed in range(10)], axis=0)


if __name__ == "__main__":
    print("RMSE on the rare share: alone, with the balance, 1 minus the other two, always 1/3")
    for law in la.Constrained(), la.Riccati():
        print(f"{type(law).__name__:12}", *(f"{error:.3f}" for error in compare(law)))
