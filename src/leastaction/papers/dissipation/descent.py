"""The ways of learning that the experiments compare. Rows are one unit of time apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from leastaction.laws.dissipative import Dissipative
from leastaction.laws.gradient import Gradient
from leastaction.laws.law import Law
from leastaction.models.learner import Learner
from leastaction.native.state import Floats
from leastaction.network.network import Network

# χ's roots besides 0, in units of ϑ. The fourth order's are the defaults of Alessandro Rossi's
# MATLAB code for the paper (alered87/NN-Training-as-Dynamical-Process), with unending memory.
_FAST_ROOTS = {2: (-1.0,), 4: (-0.6, -0.65, -0.75)}
ORDERS = {2: "second order", 4: "fourth order"}


@dataclass(frozen=True)
class Setting:
    """A dissipative law whose labels finally move the weights by `step` times the gradient."""

    order: int
    damping: float
    step: float

    @property
    def roots(self) -> Floats:
        return np.array([0.0, *(self.damping * root for root in _FAST_ROOTS[self.order])])

    @property
    def gain(self) -> float:
        return self.step * float(np.prod(-self.roots[1:]))

    def law(self) -> Law:
        return Dissipative.from_roots(self.roots, gain=self.gain)

    def free_motion(self, duration: float) -> Floats:
        """The matrix that carries (w, ẇ, …) over this time with no label."""
        companion = np.eye(self.order, k=1)
        companion[-1] = -np.poly(self.roots)[:0:-1]
        return np.asarray(expm(companion * duration))


def sgd(step: float) -> Law:
    return Gradient(friction=1 / step)


def online(network: Network, law: Law, X: Floats, Y: Floats) -> Iterator[Network]:
    """The network after each pass over the rows, always in the same order."""
    learner, times = Learner(network, law, spacing=1.0), np.arange(len(X), dtype=float)
    while True:
        learner.run(times, X, Y)
        times += len(X)
        learner.step(times[0], X[0])  # with no label, to let the last one act for its unit of time
        yield learner.network


def batch(network: Network, step: float, X: Floats, Y: Floats) -> Iterator[Network]:
    """The network after each step of batch descent on the summed loss."""
    while True:
        network = network.with_weights(network.weights - step * gradient(network, X, Y))
        yield network


def filtered_batch(network: Network, setting: Setting, X: Floats, Y: Floats) -> Iterator[Network]:
    """Batch descent behind the law's low-pass filter: one summed kick in the middle of a pass."""
    before, after = (setting.free_motion((len(X) + sign) / 2) for sign in (-1, 1))
    state = np.zeros((setting.order, network.weights.size))
    state[0] = network.weights
    while True:
        state = before @ state
        state[-1] -= setting.gain * gradient(network.with_weights(state[0]), X, Y)
        state = after @ state
        yield network.with_weights(state[0])


def gradient(network: Network, X: Floats, Y: Floats) -> Floats:
    """The gradient of Σ ½ |x_out − y|², for one hidden layer of ReLU units and linear outputs."""
    first, second = (block for _, _, block in network._blocks())
    hidden = np.maximum(X @ first[:, :-1].T + first[:, -1], 0.0)
    error = hidden @ second[:, :-1].T + second[:, -1] - Y
    layers = ((error @ second[:, :-1]) * (hidden > 0), X), (error, hidden)
    blocks = [np.column_stack([delta.T @ below, delta.sum(axis=0)]) for delta, below in layers]
    return np.concatenate([block.ravel() for block in blocks])
