"""The linear system of the constrained law's sampled step, solved among the neurons.

The step is (m_W I + Jᵀ A J) ΔW = −Jᵀ r, with A = m_x I + φ H. Let R_j² = S_j/m_W, and let
B = Gx⁻¹ R take a scaled push u on the neurons to the change that it makes in them. Then

    (I + Bᵀ A B) u = −Bᵀ r,

and a product with B or Bᵀ is one tangent or adjoint pass. The preconditioner keeps the outputs'
rows Q of B exactly, and the hidden neurons' rows by their diagonal. With at most one hidden layer,
or with m_x = 0, that is the whole matrix and the solve is direct. Otherwise conjugate gradients
take a few steps. They start from 0, as the last row's u would save no more than it costs to try.
"""

import numpy as np

from leastaction.native.algebra import (
    assign,
    combine,
    dot,
    fill,
    matrix_vector,
    multiply,
    scale,
    solve,
)
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, fma, load, root, span, store
from leastaction.native.state import Floats, Kept, State
from leastaction.network.forces import Forces
from leastaction.network.passes import Passes

_TOLERANCE, _EXACT = 1e-8, 0.01
_MOST_ROWS = 16  # with more outputs than this, Q costs more than the iterations that it saves


class ImplicitStep(State):
    """Vectors are over all neurons, and 0 on the inputs."""

    shallow: bool
    m_x: float = 0.0
    phi: Kept[float] = 0.0  # φ and R are kept so that u can be read as the multipliers
    residual: Floats  # r on entry
    step: Floats  # on exit, ΔW_jk = step_j x_k / m_W
    u: Kept[Floats]
    iterations: int = 0
    reach: Floats  # R/σ′
    R: Kept[Floats]
    inverse: Floats  # of the preconditioner's diagonal D
    Q: Floats
    QD: Floats  # Q D⁻¹
    A: Floats  # on the outputs
    system: Floats  # I + A Q D⁻¹ Qᵀ
    eliminated: Floats
    projected: Floats
    amounts: Floats
    preconditioned: Floats
    direction: Floats
    image: Floats

    @classmethod
    def of(cls, net: Passes) -> "ImplicitStep":
        """Make room for a network's system."""
        rank = net.outputs if net.outputs <= _MOST_ROWS else 0
        hidden = [layer for layer in net.layers if layer.first < net.neurons - net.outputs]
        vector, rows, square = np.zeros_like(net.x), np.zeros((rank, net.x.size)), np.eye(rank)
        return cls(
            shallow=all(layer.from_inputs + 1 == layer.sources.size for layer in hidden),
            residual=vector,
            step=vector,
            u=vector,
            reach=vector + 1,
            R=vector,
            inverse=vector + 1,
            Q=rows,
            QD=rows,
            A=square,
            system=square,
            eliminated=square,
            projected=np.zeros(rank),
            amounts=np.zeros(rank),
            preconditioned=vector,
            direction=vector,
            image=vector,
        )

    @kernel
    def solve_for(
        self,
        net: Passes,
        weights: Floats,
        forces: Forces,
        constants: tuple[float, float, float],
        mobility: Floats,
    ) -> None:
        """Find `step` from `residual`. The constants are m_x, m_W and φ."""
        self.m_x, m_W, self.phi = constants
        net.leverage(self.reach, 1.0 / m_W, mobility)
        first = net.inputs // WIDTH * WIDTH  # roots and divisions are slow, and inputs need none
        for i in range(first, net.neurons, WIDTH):
            left = net.neurons - i
            reach = root(load(self.reach, i, left))
            R = reach * load(net.slope, i, left)
            store(self.reach, i, left, reach)
            store(self.R, i, left, R)
            store(self.inverse, i, left, 1.0 / fma(self.m_x * R, R, 1.0))
        self.factorise(net, weights, forces)

        b, rank = self.residual, self.amounts.size
        direct = rank > 0 and (self.shallow or self.m_x == 0.0)
        if direct:  # Taking the outputs' part of r apart avoids a cancellation at tiny masses.
            on_outputs = span(b, net.neurons - rank, rank)
            scale(self.amounts, -1.0, on_outputs)
            fill(on_outputs, 0.0)
        else:
            net.adjoint(b, weights, False)
        multiply(b, b, self.R)
        scale(b, -1.0, b)
        self.precondition(self.u if direct else self.preconditioned, b)
        if not direct:
            self.iterate(net, weights, forces)
        fill(span(self.step, 0, first), 0.0)  # `apply` has used it for scratch
        for i in range(first, net.neurons, WIDTH):
            left = net.neurons - i
            store(self.step, i, left, load(self.u, i, left) / load(self.reach, i, left))

    @kernel
    def factorise(self, net: Passes, weights: Floats, forces: Forces) -> None:
        """Prepare the inverse of D + Qᵀ A Q, by Woodbury's identity."""
        rank = self.Q.shape[0]
        for i in range(rank):
            self.inverse[net.neurons - rank + i] = 1.0
        for i in range(rank):
            fill(self.Q[i], 0.0)
            self.Q[i, net.neurons - rank + i] = 1.0
            net.adjoint(self.Q[i], weights, False)
            multiply(self.Q[i], self.Q[i], self.R)
            multiply(self.QD[i], self.Q[i], self.inverse)
            fill(self.A[i], 0.0)
            self.A[i, i] = self.m_x
            for k in range(forces.count):
                slope = forces.slopes[k]
                combine(self.A[i], self.A[i], self.phi * slope[i], slope)
        for i in range(rank):
            matrix_vector(self.projected, self.Q, self.QD[i])
            for j in range(rank):
                self.system[j, i] = dot(self.A[j], self.projected) + (1.0 if i == j else 0.0)

    @kernel
    def precondition(self, out: Floats, vector: Floats) -> None:
        """out = (D + Qᵀ A Q)⁻¹ (vector + Qᵀ amounts). `amounts` is left at 0."""
        amounts = self.amounts
        multiply(out, vector, self.inverse)
        matrix_vector(self.projected, self.Q, out)
        for i in range(amounts.size):
            amounts[i] -= dot(self.A[i], self.projected)
        assign(self.eliminated, self.system)
        solve(amounts, self.eliminated)
        for i in range(amounts.size):
            combine(out, out, amounts[i], self.QD[i])
            amounts[i] = 0.0

    @kernel
    def apply(self, net: Passes, weights: Floats, forces: Forces, vector: Floats) -> None:
        """image = (I + Bᵀ A B) vector."""
        image, change, first = self.image, self.step, net.neurons - net.outputs
        multiply(change, vector, self.R)
        net.tangent(change, weights, False)
        scale(image, self.m_x, change)
        on_outputs = span(image, first, net.outputs)
        for k in range(forces.count):
            along = dot(forces.slopes[k], span(change, first, net.outputs))
            combine(on_outputs, on_outputs, self.phi * along, forces.slopes[k])
        net.adjoint(image, weights, False)
        multiply(image, image, self.R)
        combine(image, image, 1.0, vector)

    @kernel
    def iterate(self, net: Passes, weights: Floats, forces: Forces) -> None:
        """Preconditioned conjugate gradients. The residual has been preconditioned once."""
        u, residual, direction = self.u, self.residual, self.direction
        preconditioned = self.preconditioned
        goal = _TOLERANCE**2 * dot(residual, preconditioned)
        fill(u, 0.0)
        fill(direction, 0.0)
        before, length, self.iterations = 1.0, 0.0, 0
        for _ in range(10 * net.neurons + 50):
            size = dot(residual, preconditioned)
            if not size > max(goal, 1e-200):
                break
            # Where the preconditioner is all but exact, it takes the last step with no product.
            if abs(length - 1.0) < _EXACT and size * size < goal * before:
                combine(u, u, 1.0, preconditioned)
                break
            combine(direction, preconditioned, size / before, direction)
            self.apply(net, weights, forces, direction)
            length = size / dot(direction, self.image)
            combine(u, u, length, direction)
            combine(residual, residual, -length, self.image)
            self.precondition(preconditioned, residual)
            before, self.iterations = size, self.iterations + 1
