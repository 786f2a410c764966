"""A directed acyclic graph of neurons, with its weights."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.state import Floats, Ints
from leastaction.network import activations


class NeuronGroup(NamedTuple):
    """Consecutive neurons with the same sources and activation: a dense layer."""

    width: int
    sources: Ints
    activation: int

    @property
    def size(self) -> int:
        """The number of weights, biases included."""
        return self.width * (len(self.sources) + 1)


class Network:
    """Neurons joined by weighted arcs, with inputs first and outputs last. It never changes.

    Every neuron but the inputs has a bias. Make one with `layered` or `from_matrix`.
    """

    def __init__(
        self, inputs: int, outputs: int, groups: Sequence[NeuronGroup], weights: Floats
    ) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._groups, self._weights = tuple(groups), weights

    @classmethod
    def layered(
        cls,
        sizes: Sequence[int],
        *,
        activation: str = "tanh",
        output: str = "linear",
        skip: bool = False,
        seed: int = 0,
    ) -> "Network":
        """Dense layers of the given sizes, from the inputs to the outputs.

        Arcs are drawn from a normal distribution of variance 1/fan-in, and biases start at 0.
        With `skip`, the inputs also feed the outputs directly.
        """
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise InputError(f"sizes must list the inputs, any hidden layers and outputs: {sizes}")
        sizes = [checks.whole("a layer's size", size, min(i, 1)) for i, size in enumerate(sizes)]
        codes = [activations.code_of(activation)] * (len(sizes) - 2) + [activations.code_of(output)]
        feeds = [np.arange(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes[:-1]]))]
        if skip:
            feeds[-1] = np.union1d(feeds[0], feeds[-1])
        groups = [NeuronGroup(*layer) for layer in zip(sizes[1:], feeds, codes, strict=True)]
        random = np.random.default_rng(checks.whole("seed", seed, 0))
        blocks = []
        for width, sources, _ in groups:
            arcs = random.standard_normal((width, len(sources))) / np.sqrt(max(len(sources), 1))
            blocks.append(np.column_stack([arcs, np.zeros(width)]).ravel())
        return cls(sizes[0], sizes[-1], groups, np.concatenate(blocks))

    @classmethod
    def from_matrix(
        cls,
        W: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        inputs: int,
        outputs: int,
        activation: str = "tanh",
        output: str = "linear",
        mask: ArrayLike | None = None,
    ) -> "Network":
        """Any acyclic graph. `W[j, k]` is the arc k → j, and W is strictly lower triangular.

        A zero is no arc, unless the boolean `mask` says where the arcs are.
        """
        matrix = checks.finite("W", W)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"W must be a square matrix, not of shape {matrix.shape}")
        neurons = len(matrix)
        biases = np.zeros(neurons) if bias is None else checks.finite("bias", bias)
        arcs = matrix != 0 if mask is None else np.asarray(mask, dtype=bool)
        for name, array, shape in ("bias", biases, (neurons,)), ("mask", arcs, matrix.shape):
            if array.shape != shape:
                raise InputError(f"{name} must have shape {shape}, not {array.shape}")
        inputs, outputs = checks.whole("inputs", inputs, 0), checks.whole("outputs", outputs, 1)
        if inputs + outputs > neurons:
            raise InputError(f"{inputs} inputs and {outputs} outputs exceed W's {neurons} neurons")
        _check_arcs(arcs, biases, inputs)
        hidden, last = activations.code_of(activation), activations.code_of(output)
        codes = np.where(np.arange(neurons) < neurons - outputs, hidden, last)
        present = np.column_stack([arcs, np.arange(neurons) >= inputs])
        weights = np.column_stack([matrix, biases])[present]
        return cls._of_arcs(inputs, outputs, arcs, codes, weights)

    @classmethod
    def _of_arcs(
        cls, inputs: int, outputs: int, arcs: NDArray[np.bool_], codes: Ints, weights: Floats
    ) -> "Network":
        """The network with these arcs and activations, in as few groups as they allow."""
        groups: list[NeuronGroup] = []
        for j in range(inputs, len(arcs)):
            group = NeuronGroup(1, np.flatnonzero(arcs[j]), int(codes[j]))
            alike = np.array_equal(arcs[j], arcs[j - 1]) and codes[j] == codes[j - 1]
            if alike and j not in (inputs, len(arcs) - outputs):
                group = group._replace(width=groups.pop().width + 1)
            groups.append(group)
        return cls(inputs, outputs, groups, weights)

    @property
    def inputs(self) -> int:
        """The number of input neurons."""
        return self._inputs

    @property
    def outputs(self) -> int:
        """The number of output neurons."""
        return self._outputs

    @property
    def neurons(self) -> int:
        """ν, the number of neurons, inputs included."""
        return self._inputs + sum(group.width for group in self._groups)

    @property
    def weights(self) -> Floats:
        """A flat copy: neuron by neuron, its arcs by ascending source and then its bias."""
        return self._weights.copy()

    def with_weights(self, weights: ArrayLike) -> "Network":
        """The same graph with other weights, given in the order of `weights`."""
        flat = checks.finite("weights", weights)
        if flat.shape != self._weights.shape:
            raise InputError(f"weights must have shape {self._weights.shape}, not {flat.shape}")
        return Network(self._inputs, self._outputs, self._groups, flat)

    def to_matrix(self) -> tuple[Floats, Floats]:
        """W, in which `W[j, k]` is the arc k → j, and the biases, which are 0 for inputs."""
        matrix, bias = np.zeros((self.neurons, self.neurons)), np.zeros(self.neurons)
        for rows, group, block in self._blocks():
            matrix[rows, group.sources], bias[rows] = block[:, :-1], block[:, -1]
        return matrix, bias

    def __call__(self, x: ArrayLike) -> Floats:
        """The outputs for one row of inputs, or for many."""
        given = checks.finite("x", x)
        if given.shape[-1:] != (self._inputs,):
            raise InputError(f"x must have {self._inputs} inputs a row, not shape {given.shape}")
        return self._neurons_at(given)[..., -self._outputs :].copy()

    def _neurons_at(self, x: Floats) -> Floats:
        """Every neuron's value, for one row of inputs or for many."""
        values = np.zeros((*x.shape[:-1], self.neurons))
        values[..., : self._inputs] = x
        for rows, group, block in self._blocks():
            sums = values[..., group.sources] @ block[:, :-1].T + block[:, -1]
            values[..., rows] = activations.evaluate(group.activation, sums)
        return values

    def _backpropagate(self, values: Floats, by_neuron: Floats) -> Floats:
        """A gradient on the neurons, which have these values, as a gradient on the weights."""
        by_neuron, parts = by_neuron.copy(), []
        for rows, group, block in reversed(list(self._blocks())):
            delta = by_neuron[rows] * activations.slope_of(group.activation, values[rows])
            by_neuron[group.sources] += delta @ block[:, :-1]
            parts.append(np.outer(delta, np.append(values[group.sources], 1.0)).ravel())
        return np.concatenate(parts[::-1])

    def _fan_ins(self) -> Floats:
        """For each weight, how many arcs lead to its neuron."""
        return np.concatenate([np.full(g.size, float(len(g.sources))) for g in self._groups])

    def __repr__(self) -> str:
        hidden = self.neurons - self._inputs - self._outputs
        return (
            f"Network(inputs={self._inputs}, hidden={hidden}, outputs={self._outputs}, "
            f"weights={self._weights.size})"
        )

    def _is_sound(self) -> bool:
        """Whether every arc comes from an earlier neuron, and has a weight."""
        firsts = self._inputs + np.cumsum([0, *(group.width for group in self._groups)])
        return (
            self._weights.shape == (sum(group.size for group in self._groups),)
            and 0 <= self._inputs < self._inputs + self._outputs <= self.neurons
            and all(
                group.width > 0 and (np.diff([-1, *group.sources, first]) > 0).all()
                for group, first in zip(self._groups, firsts, strict=False)
            )
        )

    def _blocks(self) -> Iterator[tuple[slice, NeuronGroup, Floats]]:
        """Each group with its neurons, and its weights with one row a neuron."""
        first, offset = self._inputs, 0
        for group in self._groups:
            block = self._weights[offset : offset + group.size].reshape(group.width, -1)
            yield slice(first, first + group.width), group, block
            first, offset = first + group.width, offset + group.size


def _check_arcs(arcs: NDArray[np.bool_], biases: Floats, inputs: int) -> None:
    if np.triu(arcs).any():
        try:
            TopologicalSorter({j: np.flatnonzero(row) for j, row in enumerate(arcs)}).prepare()
        except CycleError as error:
            cycle = " → ".join(str(neuron) for neuron in error.args[1])
            raise InputError(f"the graph must be acyclic, but has the cycle {cycle}") from None
        j, k = np.argwhere(np.triu(arcs))[0]
        raise InputError(
            f"W must be strictly lower triangular, but has the arc {k} → {j}; "
            "W[j, k] is the arc k → j, so transpose W or renumber the neurons"
        )
    fed = np.flatnonzero(arcs[:inputs].any(axis=1) | (biases[:inputs] != 0))
    if fed.size:
        raise InputError(f"neuron {fed[0]} is an input, so it can have no arc into it and no bias")
