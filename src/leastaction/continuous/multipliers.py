"""Eq. 7 of Betti et al. (2020): the linear system for the multipliers, solved in two ways.

The inputs' multipliers follow from the others, which leaves (L Lᵀ + m_x S) δ = b. Here L = I − N
is Gx among the other neurons, N_jk = σ′_j w_jk, and S_j = σ′_j² Σ_k x_k² / m_jk. Vectors run over
all the neurons, and the inputs' elements stay 0.
"""

import math

import numpy as np

from leastaction.native.algebra import assign, combine, dot, fill, unsigned
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, State
from leastaction.network.network import Network


class Arcs(State):
    """The graph arc by arc, in the order of `Network.weights`. A bias comes from neuron ν."""

    inputs: int
    neurons: int
    source: Ints
    start: Ints  # each neuron's first arc, and then the number of arcs
    inner: Ints  # each neuron's first arc that does not come from an input
    activation: Ints
    gain: Floats  # σ′_j w_jk

    @classmethod
    def of(cls, network: Network) -> "Arcs":
        """List a network's arcs."""
        groups = [group for group in network._groups for _ in range(group.width)]
        sources = [np.append(group.sources, network.neurons) for group in groups]
        none = [0] * network.inputs
        start = np.cumsum([0, *none, *map(len, sources)])
        return cls(
            inputs=network.inputs,
            neurons=network.neurons,
            source=np.concatenate(sources),
            start=start,
            inner=start[:-1] + np.array([*none, *(np.sum(s < network.inputs) for s in sources)]),
            activation=np.array([*none, *(group.activation for group in groups)]),
            gain=np.zeros(start[-1]),
        )

    @kernel
    def fed(self, j: int, vector: Floats) -> float:
        """(N v)_j."""
        total = 0.0
        for arc in range(self.inner[j], self.start[j + 1] - 1):
            total += self.gain[unsigned(arc)] * vector[unsigned(self.source[unsigned(arc)])]
        return total

    @kernel
    def feed_back(self, vector: Floats, first: int, stop: int, amount: float) -> None:
        """Add `amount` times the gain of each of a run of arcs to its source's element."""
        for arc in range(first, stop):
            vector[unsigned(self.source[unsigned(arc)])] += amount * self.gain[unsigned(arc)]


class Multipliers(State):
    """The system, its solution `delta`, and the room to find it."""

    arcs: Arcs
    iterative: bool
    inertia: Floats  # m_x S
    right: Floats  # b
    delta: Floats
    matrix: Floats  # L, for the exact solve
    factor: Floats  # Cholesky's
    pivots: Floats  # the preconditioner's, inverted
    residual: Floats
    direction: Floats
    image: Floats
    tolerance: float = 1e-12  # well below the steps by which solvers take differences
    iterations: int = 0  # in all solves so far

    @classmethod
    def of(cls, arcs: Arcs, *, iterative: bool, dense: bool) -> "Multipliers":
        """Make room for a graph. Only a `dense` solve needs matrices."""
        side = arcs.neurons - arcs.inputs if dense else 0
        vector, matrix = np.zeros(arcs.neurons), np.zeros((side, side))
        return cls(
            arcs=arcs,
            iterative=iterative,
            inertia=vector,
            right=vector,
            delta=vector,
            matrix=matrix,
            factor=matrix,
            pivots=vector,
            residual=vector,
            direction=vector,
            image=vector,
        )

    @kernel
    def solve(self) -> None:
        """Find `delta`. It is NaN if the iteration fails."""
        if self.iterative:
            self.iterate()
        else:
            self.factorise()
            self.substitute()

    @kernel
    def factorise(self) -> None:
        """Form the matrix and its Cholesky factor, row by row, with the diagonal inverted."""
        arcs, first, side = self.arcs, self.arcs.inputs, self.matrix.shape[0]
        for i in range(side):
            self.matrix[i, i] = 1.0
            for arc in range(arcs.inner[first + i], arcs.start[first + i + 1] - 1):
                self.matrix[i, arcs.source[arc] - first] = -arcs.gain[arc]
            for k in range(i + 1):
                entry = _overlap(self.matrix, i, k, k + 1) - _overlap(self.factor, i, k, k)
                if k < i:
                    self.factor[i, k] = entry * self.factor[k, k]
                else:
                    self.factor[i, i] = 1.0 / math.sqrt(entry + self.inertia[first + i])

    @kernel
    def substitute(self) -> None:
        """Solve with the factor and then with its transpose."""
        first, side = self.arcs.inputs, self.matrix.shape[0]
        delta = span(self.delta, first, side)
        for i in range(side):
            total = self.right[first + i]
            for k in range(i):
                total -= self.factor[i, k] * delta[k]
            delta[i] = total * self.factor[i, i]
        for i in range(side - 1, -1, -1):
            delta[i] *= self.factor[i, i]
            for k in range(i):
                delta[k] -= self.factor[i, k] * delta[i]

    @kernel
    def iterate(self) -> None:
        """Preconditioned conjugate gradients, from the last solution unless 0 is nearer."""
        residual, direction, image = self.residual, self.direction, self.image
        size = dot(self.right, self.right)
        self.apply(image, self.delta)
        combine(residual, self.right, -1.0, image)
        if not dot(residual, residual) < size:
            fill(self.delta, 0.0)
            assign(residual, self.right)
        self.find_pivots()
        fill(direction, 0.0)
        last = 1.0
        for _ in range(100 + 10 * self.arcs.neurons):
            if dot(residual, residual) <= self.tolerance**2 * size + 1e-280 < math.inf:
                return
            self.precondition(image, residual)
            alignment = dot(residual, image)
            combine(direction, image, alignment / last, direction)
            self.apply(image, direction)
            step, last = alignment / dot(direction, image), alignment
            combine(self.delta, self.delta, step, direction)
            combine(residual, residual, -step, image)
            self.iterations += 1
        fill(self.delta, math.nan)

    @kernel
    def apply(self, out: Floats, vector: Floats) -> None:
        """out = (L Lᵀ + m_x S) v, in one sweep each way."""
        arcs = self.arcs
        assign(out, vector)
        for j in range(arcs.inputs, arcs.neurons):
            arcs.feed_back(out, arcs.inner[j], arcs.start[j + 1] - 1, -vector[j])
        for j in range(arcs.neurons - 1, arcs.inputs - 1, -1):
            out[j] += self.inertia[j] * vector[j] - arcs.fed(j, out)

    @kernel
    def find_pivots(self) -> None:
        """The diagonal D for which (D − N) D⁻¹ (D − N)ᵀ has the matrix's own diagonal."""
        arcs = self.arcs
        for j in range(arcs.inputs, arcs.neurons):
            pivot = 1.0 + self.inertia[j]
            for arc in range(arcs.inner[j], arcs.start[j + 1] - 1):
                pivot += arcs.gain[arc] ** 2 * (1.0 - self.pivots[arcs.source[arc]])
            self.pivots[j] = 1.0 / pivot

    @kernel
    def precondition(self, out: Floats, vector: Floats) -> None:
        """Solve with (D − N) D⁻¹ (D − N)ᵀ. As m_x vanishes, this becomes backpropagation."""
        arcs = self.arcs
        for j in range(arcs.inputs, arcs.neurons):
            out[j] = (vector[j] + arcs.fed(j, out)) * self.pivots[j]
        for j in range(arcs.inputs, arcs.neurons):
            out[j] /= self.pivots[j]
        for j in range(arcs.neurons - 1, arcs.inputs - 1, -1):
            out[j] *= self.pivots[j]
            arcs.feed_back(out, arcs.inner[j], arcs.start[j + 1] - 1, out[j])


@kernel
def _overlap(matrix: Floats, i: int, k: int, length: int) -> float:
    """The inner product of the starts of two rows."""
    if length < 8:  # too short to repay the vector registers
        total = 0.0
        for column in range(length):
            total += matrix[i, column] * matrix[k, column]
        return total
    side = matrix.shape[1]
    return dot(span(matrix, i * side, length), span(matrix, k * side, length))
