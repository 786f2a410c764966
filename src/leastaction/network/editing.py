"""Adding neurons and arcs to a network, and removing them."""

from typing import Any, NamedTuple

import numpy as np

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.state import Floats, Ints
from leastaction.network import activations
from leastaction.network.network import Network

_ABSENT, _NEW = -2, -1


class GraphEdit(NamedTuple):
    """A changed network, and how the state of a law carries over to it."""

    network: Network
    weights: Ints  # the new place of each old weight, or -1 if it is gone
    neurons: Ints  # the same for each neuron, and then for the biases' constant
    shift: Floats  # what to add to each weight that carries over, and the value of each new one


class Editor:
    """A network as tables with a row for each neuron, a column for each source, and one for biases.

    Each method checks its arguments, changes the tables, and returns the result.
    """

    def __init__(self, network: Network) -> None:
        self._network, size = network, network.neurons
        self._places = np.full((size, size + 1), _ABSENT)  # of each weight in the old network
        self._codes, offset = np.full(size, activations.LINEAR), 0
        for rows, group, block in network._blocks():
            places = offset + np.arange(group.size).reshape(block.shape)
            self._places[rows, [*group.sources, size]] = places
            self._codes[rows], offset = group.activation, offset + group.size
        self._shift, self._old = np.zeros(self._places.shape), np.arange(size)
        self._first_output = size - network.outputs

    def add_neurons(
        self, count: int, sources: Any, targets: Any, activation: str | None, seed: int
    ) -> tuple[GraphEdit, range]:
        """Also the new neurons' numbers. They come just before the first of their targets."""
        network, last = self._network, self._first_output - 1
        count, has_hidden = checks.whole("count", count, 1), last >= network.inputs
        if sources is None:
            like = np.flatnonzero(self._places[last, :-1] != _ABSENT) if has_hidden else None
            sources = np.arange(network.inputs) if like is None else like
        targets = range(self._first_output, network.neurons) if targets is None else targets
        sources = np.unique(_numbers("sources", sources, 0, self._first_output))
        targets = np.unique(_numbers("targets", targets, network.inputs, network.neurons))
        if not targets.size or sources.max(initial=-1) >= targets[0]:
            raise InputError(
                "new neurons need a target, and every source must precede every target"
            )
        code = self._codes[last] if has_hidden else activations.TANH
        code = code if activation is None else activations.code_of(activation)
        random = np.random.default_rng([checks.whole("seed", seed, 0), network.neurons])

        at = min(int(targets[0]), self._first_output)
        new, gaps = range(at, at + count), [at] * count
        self._places = np.insert(np.insert(self._places, gaps, _ABSENT, 0), gaps, _ABSENT, 1)
        self._codes, self._old = np.insert(self._codes, gaps, code), np.insert(self._old, gaps, -1)
        self._places[np.ix_(new, [*sources, -1])] = _NEW
        self._places[np.ix_(targets + count, new)] = _NEW
        self._shift = np.zeros(self._places.shape)
        arcs = random.standard_normal((count, sources.size)) / np.sqrt(max(sources.size, 1))
        self._shift[np.ix_(new, sources)] = arcs
        return self._result(), new

    def add_arcs(self, arcs: Any) -> GraphEdit:
        """Each new arc has the weight 0."""
        sources, targets = self._arcs(arcs, present=False)
        self._places[targets, sources] = _NEW
        return self._result()

    def remove_arcs(self, arcs: Any, means: Floats) -> GraphEdit:
        """What each carried at its source's mean goes into its target's bias."""
        self._cut(*self._arcs(arcs, present=True), means)
        return self._result()

    def remove_neurons(self, neurons: Any, means: Floats) -> GraphEdit:
        """Their arcs go as in `remove_arcs`."""
        gone = np.unique(_numbers("neurons", neurons, self._network.inputs, self._first_output))
        targets, columns = np.nonzero(self._places[:, gone] != _ABSENT)
        self._cut(gone[columns], targets, means)
        self._places = np.delete(np.delete(self._places, gone, 0), gone, 1)
        self._shift = np.delete(np.delete(self._shift, gone, 0), gone, 1)
        self._codes, self._old = np.delete(self._codes, gone), np.delete(self._old, gone)
        return self._result()

    def _cut(self, sources: Ints, targets: Ints, means: Floats) -> None:
        carried = self._network._weights[self._places[targets, sources]] * means[sources]
        np.add.at(self._shift[:, -1], targets, carried)
        self._places[targets, sources] = _ABSENT

    def _arcs(self, arcs: Any, *, present: bool) -> tuple[Ints, Ints]:
        pairs = checks.array(
            "arcs", arcs if isinstance(arcs, np.ndarray) else _listed("arcs", arcs)
        )
        if pairs.size and pairs.shape[1:] != (2,):
            raise InputError("arcs must be a list of pairs (source, target), such as [(0, 5)]")
        pairs = np.unique(_numbers("arcs", pairs.ravel(), 0, len(self._old)).reshape(-1, 2), axis=0)
        for source, target in pairs:
            if source >= target or target < self._network.inputs:
                raise InputError(
                    f"there can be no arc {source} → {target}: an arc leads to a later neuron "
                    "that is no input"
                )
            if (self._places[target, source] != _ABSENT) != present:
                fact = "no" if present else "already an"
                raise InputError(f"the network has {fact} arc {source} → {target}")
        return pairs[:, 0], pairs[:, 1]

    def _result(self) -> GraphEdit:
        old, present = self._network, self._places != _ABSENT
        places, shift = self._places[present], self._shift[present]
        values = shift + np.where(places >= 0, old._weights[places], 0.0)
        network = Network._of_arcs(old.inputs, old.outputs, present[:, :-1], self._codes, values)
        neurons = np.append(_inverse(self._old, old.neurons), network.neurons)
        return GraphEdit(network, _inverse(places, old._weights.size), neurons, shift)


def _inverse(origins: Ints, size: int) -> Ints:
    """Given where each new thing was, or -1, where each of the old things is, or -1."""
    places = np.full(size, -1)
    places[origins[origins >= 0]] = np.flatnonzero(origins >= 0)
    return places


def _listed(name: str, values: Any) -> list[Any]:
    try:
        return list(values)
    except TypeError:
        raise InputError(f"{name} must be a list, not {values!r}") from None


def _numbers(name: str, values: Any, first: int, stop: int) -> Ints:
    """Neurons' numbers, each from `first` to just before `stop`."""
    numbers = [checks.whole(f"each of the {name}", each, 0) for each in _listed(name, values)]
    for number in numbers:
        if not first <= number < stop:
            allowed = f"neurons {first} to {stop - 1}" if first < stop else "none here"
            raise InputError(f"{name} cannot hold neuron {number}; they can be {allowed}")
    return np.array(numbers, int)
