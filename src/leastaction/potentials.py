"""The potentials that `Learner` takes as `potential=`."""

from leastaction.network.potential import Logistic, Softmax, Squared

__all__ = ["Logistic", "Softmax", "Squared"]
