"""The forward, tangent and adjoint passes, each costing one sweep over the arcs.

With Gx = I − diag(σ′) W, the tangent pass solves with Gx and the adjoint pass with Gxᵀ.
Vectors over the neurons have one more element, for the constant 1 from which biases come.
"""

import numpy as np

from leastaction.errors import InputError
from leastaction.native.algebra import (
    add_outer,
    assign,
    combine,
    dot,
    fill,
    matrix_vector,
    multiply,
    unsigned,
    vector_matrix,
)
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, fma, load, span, store
from leastaction.native.state import Floats, Ints, State
from leastaction.network.activations import activate
from leastaction.network.network import Network


class Layer(State):
    """A group of neurons whose weights are one matrix, stored with its longer side contiguous."""

    first: int
    width: int
    activation: int
    offset: int  # of its matrix among the weights
    by_source: bool  # the matrix has a row for each source, not for each neuron
    sources: Ints  # ascending, and ending with the constant
    consecutive: bool  # so are the sources, but for the constant
    from_inputs: int  # how many of the sources are inputs
    seen: Floats  # the sources' values at the last forward pass
    sums: Floats  # a_j at that pass, if every source is an input
    incoming: Floats  # scratch, one a source
    outgoing: Floats  # scratch, one a neuron

    @kernel
    def gather(self, out: Floats, vector: Floats) -> None:
        """Pick the sources' elements from a vector over the neurons."""
        last = out.size - 1
        if self.consecutive:
            assign(span(out, 0, last), span(vector, self.sources[0], last))
        for i in range(last if self.consecutive else 0, out.size):
            out[i] = vector[unsigned(self.sources[i])]

    @kernel
    def scatter(self, vector: Floats, start: int, stop: int) -> None:
        """Add `incoming` to the elements of some of the sources, in a vector over the neurons."""
        if self.consecutive:
            own = span(vector, self.sources[start], stop - start)
            combine(own, own, 1.0, span(self.incoming, start, stop - start))
        else:
            for i in range(start, stop):
                vector[unsigned(self.sources[i])] += self.incoming[unsigned(i)]

    @kernel
    def sides(self, by_neuron: Floats) -> tuple[Floats, Floats]:
        """The two vectors whose outer product is by_neuron_j x_k, laid out as the weights are."""
        own, seen = span(by_neuron, self.first, self.width), span(self.seen, 0, self.seen.size)
        return (seen, own) if self.by_source else (own, seen)

    @kernel
    def weigh(self, out: Floats, weights: Floats, values: Floats) -> None:
        """out_j = Σ_k w_jk values_k, for values by source."""
        matrix = span(weights, self.offset, self.width * values.size)
        if self.by_source:
            vector_matrix(out, values, matrix)
        else:
            matrix_vector(out, matrix, values)

    @kernel
    def weigh_back(self, out: Floats, weights: Floats, values: Floats) -> None:
        """out_k = Σ_j w_jk values_j, for values by neuron."""
        matrix = span(weights, self.offset, self.width * out.size)
        if self.by_source:
            matrix_vector(out, matrix, values)
        else:
            vector_matrix(out, values, matrix)


def _is_stored_by_source(width: int, fan_in: int) -> bool:
    return width > fan_in or width % WIDTH == 0


class Passes(State):
    """A network's graph and its neurons' values. The weights are an argument of each pass."""

    inputs: int
    outputs: int
    neurons: int
    layers: tuple[Layer, ...]
    order: Ints  # for each stored weight, its place in `Network.weights`
    x: Floats
    slope: Floats  # σ′
    out: Floats  # the outputs' part of x

    @classmethod
    def of(cls, network: Network) -> "Passes":
        """Lay a network out for the kernels."""
        layers, order, offset, neurons = [], [], 0, network.neurons
        for rows, group, block in network._blocks():
            fan_in = block.shape[1]
            by_source = _is_stored_by_source(group.width, fan_in)
            from_inputs = int(np.sum(group.sources < network.inputs))
            places = offset + np.arange(group.size).reshape(block.shape)
            order.append((places.T if by_source else places).ravel())
            layers.append(
                Layer(
                    first=rows.start,
                    width=group.width,
                    activation=group.activation,
                    offset=offset,
                    by_source=by_source,
                    sources=np.append(group.sources, neurons),
                    consecutive=bool((np.diff(group.sources) == 1).all()),
                    from_inputs=from_inputs,
                    seen=np.zeros(fan_in),
                    sums=np.zeros(group.width if from_inputs == group.sources.size else 0),
                    incoming=np.zeros(fan_in),
                    outgoing=np.zeros(group.width),
                )
            )
            offset += group.size
        return cls(
            inputs=network.inputs,
            outputs=network.outputs,
            neurons=neurons,
            layers=tuple(layers),
            order=np.concatenate(order),
            x=np.append(np.zeros(neurons), 1.0),
            slope=np.zeros(neurons + 1),
            out=np.zeros(network.outputs),
        )

    def stored(self, name: str, values: float | Floats) -> Floats:
        """A number, or one value a weight in the public order, as the kernels store it."""
        if np.ndim(values) and np.shape(values) != self.order.shape:
            raise InputError(
                f"{name} has {np.size(values)} values for a network of {self.order.size} weights"
            )
        return np.broadcast_to(np.asarray(values, float), self.order.shape)[self.order]

    def public(self, stored: Floats) -> Floats:
        """Stored values, one a weight along the last axis, in the order of `Network.weights`."""
        return stored[..., np.argsort(self.order)]

    @kernel
    def forward(self, weights: Floats) -> None:
        """Compute x and σ′ from the inputs, which are the first elements of x."""
        self.forward_again(weights, span(self.x, 0, 0))

    @kernel
    def forward_again(self, weights: Floats, shifts: Floats) -> None:
        """`forward`, after a change of weights that by itself moved each a_j by `shifts`.

        That spares the sweep over the layers that only inputs feed. Empty `shifts` spare nothing.
        """
        for layer in self.layers:
            x = span(self.x, layer.first, layer.width)
            if shifts.size and layer.sums.size:
                combine(x, layer.sums, 1.0, span(shifts, layer.first, layer.width))
            else:
                layer.gather(layer.seen, self.x)
                layer.weigh(x, weights, layer.seen)
                assign(layer.sums, x)
            activate(layer.activation, x, span(self.slope, layer.first, layer.width))
        for i in range(self.outputs):
            self.out[i] = self.x[self.neurons - self.outputs + i]

    @kernel
    def tangent(self, vector: Floats, weights: Floats, with_inputs: bool) -> None:
        """Replace b by Gx⁻¹ b. Its last element is 0, as are the inputs' unless `with_inputs`."""
        for layer in self.layers:
            if with_inputs or layer.from_inputs + 1 < layer.sources.size:
                layer.gather(layer.incoming, vector)
                layer.weigh(layer.outgoing, weights, layer.incoming)
                for i in range(0, layer.width, WIDTH):
                    j, left = layer.first + i, layer.width - i
                    slope, change = load(self.slope, j, left), load(layer.outgoing, i, left)
                    store(vector, j, left, fma(slope, change, load(vector, j, left)))

    @kernel
    def adjoint(self, vector: Floats, weights: Floats, with_inputs: bool) -> None:
        """Replace b by Gx⁻ᵀ b: backpropagation. It stops short of the inputs unless asked."""
        for index in range(len(self.layers) - 1, -1, -1):
            layer = self.layers[index]
            start, stop = 0 if with_inputs else layer.from_inputs, layer.sources.size - 1
            if start < stop:
                own = span(vector, layer.first, layer.width)
                multiply(layer.outgoing, own, span(self.slope, layer.first, layer.width))
                layer.weigh_back(layer.incoming, weights, layer.outgoing)
                layer.scatter(vector, start, stop)

    @kernel
    def backpropagate(self, out: Floats, weights: Floats, gradient: Floats) -> None:
        """From ∂V/∂x on the outputs, find ∂V/∂a_j for every neuron."""
        fill(out, 0.0)
        for i in range(self.outputs):
            out[self.neurons - self.outputs + i] = gradient[i]
        self.adjoint(out, weights, False)
        multiply(out, out, self.slope)

    @kernel
    def push(self, target: Floats, amount: float, by_neuron: Floats, mobility: Floats) -> None:
        """target_jk += amount · by_neuron_j · x_k · mobility_jk. An empty mobility is 1."""
        for layer in self.layers:
            size = layer.width * layer.seen.size
            matrix = span(target, layer.offset, size)
            factors = span(mobility, layer.offset, size if mobility.size else 0)
            rows, columns = layer.sides(by_neuron)
            add_outer(matrix, amount, rows, columns, factors)

    @kernel
    def leverage(self, out: Floats, amount: float, mobility: Floats) -> None:
        """out_j = amount · Σ_k mobility_jk x_k²: how far a unit `push` moves a_j."""
        for layer in self.layers:
            own = span(out, layer.first, layer.width)
            if mobility.size:
                for i in range(layer.seen.size):
                    layer.incoming[i] = amount * layer.seen[i] ** 2
                layer.weigh(own, mobility, layer.incoming)
            else:
                fill(own, amount * dot(layer.seen, layer.seen))
