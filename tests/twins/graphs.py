"""A network as one dense matrix, evaluated neuron by neuron, and random networks to test on."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

import leastaction as la

# Each activation with its first and second derivatives.
ACTIVATIONS = {
    "tanh": (np.tanh, lambda a: 1 - np.tanh(a) ** 2, lambda a: -2 * np.tanh(a) / np.cosh(a) ** 2),
    "sigmoid": (
        expit,
        lambda a: expit(a) * expit(-a),
        lambda a: expit(a) * expit(-a) * (expit(-a) - expit(a)),
    ),
    "relu": (lambda a: max(a, 0.0), lambda a: float(a > 0), lambda a: 0.0),
    "softplus": (lambda a: np.logaddexp(0, a), expit, lambda a: expit(a) * expit(-a)),
    "linear": (lambda a: a, lambda a: 1.0, lambda a: 0.0),
}


@dataclass(frozen=True)
class Graph:
    """`table[j]` holds neuron j's arcs and then its bias; `present` says which of them exist."""

    table: np.ndarray
    present: np.ndarray
    inputs: int
    outputs: int
    activation: str
    output: str

    @property
    def neurons(self):
        return len(self.table)

    @property
    def weights(self):
        return self.table[self.present]

    def with_weights(self, weights):
        table = np.zeros_like(self.table)
        table[self.present] = weights
        return replace(self, table=table)

    def sigma(self, j, derivative=0):
        name = self.output if j >= self.neurons - self.outputs else self.activation
        return ACTIVATIONS[name][derivative]

    def forward(self, e):
        """Every neuron's value."""
        x = np.zeros(self.neurons)
        x[: self.inputs] = e
        for j in range(self.inputs, self.neurons):
            x[j] = self.sigma(j)(self.table[j] @ np.append(x, 1))
        return x

    def __call__(self, e):
        return self.forward(e)[-self.outputs :]

    def slopes(self, x, derivative=1):
        """Each neuron's derivative of its activation, and 0 for inputs."""
        a = self.table @ np.append(x, 1)
        return np.array(
            [self.sigma(j, derivative)(a[j]) * (j >= self.inputs) for j in range(self.neurons)]
        )

    def constraint_jacobians(self, x):
        """The derivatives of G = x - sigma(W x + b) in the neurons and in the weights."""
        slopes = self.slopes(x)
        Gx = np.eye(self.neurons) - slopes[:, None] * self.table[:, :-1]
        owner, source = np.nonzero(self.present)
        Gw = np.zeros((self.neurons, len(owner)))
        Gw[owner, np.arange(len(owner))] = -slopes[owner] * np.append(x, 1)[source]
        return Gx, Gw

    def backpropagate(self, e, error):
        """The gradient in the weights of a loss whose gradient in the outputs is `error`."""
        x = self.forward(e)
        slopes = self.slopes(x)
        pull, delta = np.zeros(self.neurons), np.zeros(self.neurons)
        pull[-self.outputs :] = error
        for j in reversed(range(self.neurons)):
            delta[j] = slopes[j] * (pull[j] + self.table[:, j] @ delta)
        return np.outer(delta, np.append(x, 1))[self.present]

    def network(self):
        """The library's network of this graph."""
        return la.Network.from_matrix(
            self.table[:, :-1],
            self.table[:, -1],
            inputs=self.inputs,
            outputs=self.outputs,
            activation=self.activation,
            output=self.output,
        )


def _weighted(rng, arcs, inputs, outputs, activation, output):
    present = np.column_stack([arcs, np.arange(len(arcs)) >= inputs])
    fan_in = np.maximum(present.sum(axis=1, keepdims=True), 1)
    table = rng.normal(size=present.shape) * present / np.sqrt(fan_in)
    return Graph(table, present, inputs, outputs, activation, output)


def random_graph(seed, activation="tanh", output="linear", *, outputs=None, hidden=None):
    """Any arc may exist: skip arcs, outputs that feed outputs, neurons that feed nothing."""
    rng = np.random.default_rng(seed)
    inputs = int(rng.integers(1, 5))
    outputs = outputs or int(rng.integers(1, 4))
    neurons = inputs + outputs + (int(rng.integers(0, 10)) if hidden is None else hidden)
    arcs = np.tril(rng.random((neurons, neurons)) < rng.uniform(0.3, 0.9), -1)
    arcs[:inputs] = False
    arcs[-1, -2] = True
    return _weighted(rng, arcs, inputs, outputs, activation, output)


def layered_graph(sizes, activation="tanh", output="linear", *, skip=False, seed=0):
    edges = np.cumsum([0, *sizes])
    layers = [slice(*ends) for ends in pairwise(edges)]
    arcs = np.zeros((edges[-1], edges[-1]), dtype=bool)
    for below, above in pairwise(layers):
        arcs[above, below] = True
    arcs[layers[-1], layers[0]] |= skip
    return _weighted(np.random.default_rng(seed), arcs, sizes[0], sizes[-1], activation, output)


# Widths on both sides of a vector register's multiples, many outputs, and every depth.
LAYERS = [
    (1, 1),
    (9, 3),
    (3, 7, 1),
    (8, 8, 1),
    (7, 9, 2),
    (17, 15, 3),
    (16, 33, 1),
    (4, 16, 19),
    (5, 17, 8, 2),
    (3, 9, 1, 7, 18),
]
