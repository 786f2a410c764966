"""A network's neurons, weights and labels as SymPy functions of time."""

import sympy

from leastaction.continuous.symbolic.jets import TIME, Expr, Jet
from leastaction.errors import InputError
from leastaction.network import activations
from leastaction.network.network import Network

_ACTIVATIONS = {
    activations.LINEAR: lambda a: a,
    activations.TANH: sympy.tanh,
    activations.SIGMOID: lambda a: (1 + sympy.tanh(a / 2)) / 2,  # this form cannot overflow
    activations.SOFTPLUS: lambda a: sympy.log(1 + sympy.exp(a)),
}


class Variables:
    """What an action is written in. Take derivatives with `.diff(t)`.

    Attributes:
        t: time.
        x: the neurons, inputs first and outputs last.
        w: `w[j, k]` is the arc k → j.
        b: `b[j]` is the bias of neuron j.
        weights: the arcs and biases in the order of `Network.weights`.
        y: each output's target, which is 0 while it has none.
        labelled: 1 while an output has a target, and otherwise 0.
        loss: ½ Σ labelled · (x_out − y)².
    """

    def __init__(self, network: Network) -> None:
        if not isinstance(network, Network):
            raise InputError(f"Variables takes a Network, not {network!r}")
        self._network = network
        self._neurons = [Jet("x", j) for j in range(network.neurons)]
        self._inputs = [Jet("e", j) for j in range(network.inputs)]
        self._targets = [Jet("y", i) for i in range(network.outputs)]
        self._labelled = [Jet("labelled", i) for i in range(network.outputs)]
        self._weights: list[Jet] = []
        self._values = [e[0] for e in self._inputs]  # what the network makes each neuron equal
        self.t = TIME
        self.w: dict[tuple[int, int], Expr] = {}
        self.b: dict[int, Expr] = {}
        for width, sources, activation in network._groups:
            if activation not in _ACTIVATIONS:
                name = activations.NAMES[activation]
                raise InputError(f"the equations need smooth activations, and {name} is not")
            for _ in range(width):
                self._values.append(_ACTIVATIONS[activation](self._add_weights(sources.tolist())))
        self.x, self.weights, self.y, self.labelled = (
            tuple(jet.function for jet in jets)
            for jets in (self._neurons, self._weights, self._targets, self._labelled)
        )
        terms = zip(self.labelled, self.x[-network.outputs :], self.y, strict=True)
        self.loss = sympy.Add(*(on * (x - y) ** 2 / 2 for on, x, y in terms))

    def kinetic(self, neuron_mass: Expr, weight_mass: Expr) -> Expr:
        """½ (m_x |ẋ|² + m_W |Ẇ|²). The masses may be numbers or symbols."""
        neurons = sum(x.diff(TIME) ** 2 for x in self.x)
        weights = sum(w.diff(TIME) ** 2 for w in self.weights)
        return (neuron_mass * neurons + weight_mass * weights) / 2

    def _add_weights(self, sources: list[int]) -> Expr:
        """Make the next neuron's arcs and bias, and return its weighted sum."""
        j = len(self._values)
        arcs, bias = {k: Jet("w", j, k) for k in sources}, Jet("b", j)
        self._weights += [*arcs.values(), bias]
        self.w |= {(j, k): arc.function for k, arc in arcs.items()}
        self.b[j] = bias.function
        return sympy.Add(bias[0], *(arc[0] * self._neurons[k][0] for k, arc in arcs.items()))
