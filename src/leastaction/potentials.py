"""The potentials that `Learner` and `simulate` take as `potential=`. They add with `+`."""

from leastaction.network.potential import (
    Balance,
    Bounds,
    Coherence,
    Custom,
    Logistic,
    Loss,
    Penalty,
    Region,
    Softmax,
    Squared,
)

__all__ = [
    "Balance",
    "Bounds",
    "Coherence",
    "Custom",
    "Logistic",
    "Loss",
    "Penalty",
    "Region",
    "Softmax",
    "Squared",
]
