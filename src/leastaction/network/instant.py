"""What a potential that the user wrote can see of a network."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.state import Floats
from leastaction.network.network import Network


class Previous(NamedTuple):
    """The row before, as the network saw it then. The weights no longer change it."""

    t: float
    inputs: Any
    hidden: Any
    outputs: Any


class InstantBase:
    """The part of an instant that is the same in NumPy and in torch."""

    def __init__(self, t: float, inputs: Any, label: Any, previous: Previous | None) -> None:
        self.t, self.inputs, self.previous, self._label = t, inputs, previous, label

    @property
    def label(self) -> Any:
        """The row's label, in which NaN is missing. Only a `Loss` has one."""
        if self._label is None:
            raise InputError(
                "a potential that reads the label must be given as potentials.Loss(function); "
                "any other acts on every row, and beside the loss"
            )
        return self._label


class Probe:
    """The parts of a network that a function reads, which are handed to it again on each call.

    So a part can be nudged between calls, to find how the function depends on it. A *site* is a
    row of inputs at which the network is evaluated: the row's own, and then those given to `at`.
    """

    def __init__(self, network: Network, sites: list[Floats]) -> None:
        self.network, self.sites, self._calls = network, list(sites), 0
        self.parts: dict[tuple[str, int], Floats] = {}
        self._neurons: dict[int, Floats] = {}
        first = network.neurons - network.outputs
        self._places = {"hidden": slice(network.inputs, first), "outputs": slice(first, None)}

    def call(
        self, function: Callable[["Instant"], Any], t: float, label: Any, previous: Previous | None
    ) -> Any:
        """The function's result on a row, given as its time, label and previous row.

        It gets copies, as it may work in place, and is called many times.
        """
        self._calls = 0
        previous = previous and Previous(*map(copy.copy, previous))
        return function(Instant(self, 0, t, copy.copy(label), previous))

    def next_site(self, inputs: Floats) -> int:
        """The site of a call of `at`. A function that draws its inputs keeps its first draw."""
        self._calls += 1
        if self._calls == len(self.sites):
            self.sites.append(inputs)
        return self._calls

    def part(self, name: str, site: int) -> Floats:
        """A copy of the weights, or of a site's hidden neurons or outputs."""
        if (name, site) not in self.parts:
            whole = self.network.weights if name == "weights" else self._neurons_at(site)
            self.parts[name, site] = whole[self._places.get(name, slice(None))].copy()
        return self.parts[name, site].copy()

    def by_weight(self, name: str, site: int, gradient: Floats) -> Floats:
        """A gradient on one part, as a gradient on the weights."""
        if name == "weights":
            return gradient
        by_neuron = np.zeros(self.network.neurons)
        by_neuron[self._places[name]] = gradient
        return self.network._backpropagate(self._neurons_at(site), by_neuron)

    def _neurons_at(self, site: int) -> Floats:
        if site not in self._neurons:
            self._neurons[site] = self.network._neurons_at(self.sites[site])
        return self._neurons[site]


class Instant(InstantBase):
    """One row in the network. It also has `t`, `inputs`, `label` and `previous`."""

    def __init__(
        self, probe: Probe, site: int, t: float, label: Any, previous: Previous | None
    ) -> None:
        super().__init__(t, probe.sites[site].copy(), label, previous)
        self._probe, self._site = probe, site

    @property
    def outputs(self) -> Floats:
        """The outputs, which are logits under a cross-entropy."""
        return self._probe.part("outputs", self._site)

    @property
    def hidden(self) -> Floats:
        """The neurons between the inputs and the outputs."""
        return self._probe.part("hidden", self._site)

    @property
    def weights(self) -> Floats:
        """The weights, in the order of `Network.weights`."""
        return self._probe.part("weights", 0)

    def at(self, inputs: Any) -> "Instant":
        """The same instant, had the row had other inputs."""
        given = checks.finite("the inputs of `at`", inputs)
        if given.shape != self.inputs.shape:
            raise InputError(f"`at` takes one row of {self.inputs.size} inputs, not {given.shape}")
        site = self._probe.next_site(given)
        return Instant(self._probe, site, self.t, self._label, self.previous)
