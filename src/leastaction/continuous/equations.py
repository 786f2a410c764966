"""The compiled right-hand side of every law in continuous time.

The state z holds the weights and their derivatives; in the literal form x and ẋ; the potential's
trace; and last the dissipated energy and the work. Otherwise x and ẋ are computed from the weights,
so the constraints cannot drift.
"""

import math
from typing import NamedTuple

import numpy as np

from leastaction.continuous.mechanics import Mechanics
from leastaction.continuous.multipliers import Arcs, Multipliers
from leastaction.continuous.source import Source
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, State
from leastaction.network.activations import activate, bend
from leastaction.network.forces import Forces
from leastaction.network.network import Network


class Options(NamedTuple):
    """The form of the equations."""

    stabilise: bool = True
    iterative: bool = False
    ramp: float = 0.0
    beginning: float = 0.0


class Equations(State):
    """A law on a network, and the neurons as they were at the last evaluation."""

    arcs: Arcs
    source: Source
    forces: Forces
    multipliers: Multipliers
    chi: Floats  # chi[1] is the constrained law's ϑ
    gain: Floats
    neuron_mass: float
    literal: bool
    ramp: float  # its rate, or 0
    beginning: float
    trace_at: int  # where the trace starts in z
    x: Floats  # ending with the constant 1
    rate: Floats  # ẋ
    image: Floats  # σ(a) and, for inputs, e: where the constraints want x
    slope: Floats  # σ′
    slip: Floats  # Gx ẋ + Gw Ẇ
    pull: Floats  # V_x
    delta: Floats
    reaction: Floats  # −Gxᵀ δ − V_x
    potential: float = 0.0

    @classmethod
    def of(
        cls, network: Network, law: Mechanics, source: Source, forces: Forces, options: Options
    ) -> "Equations":
        """Put the parts together."""
        arcs, vector, massive = Arcs.of(network), np.zeros(network.neurons + 1), law.neuron_mass > 0
        literal, iterative = massive and not options.stabilise, options.iterative
        return cls(
            arcs=arcs,
            source=source,
            forces=forces,
            multipliers=Multipliers.of(arcs, iterative=iterative, dense=massive and not iterative),
            chi=law.chi,
            gain=law.gain,
            neuron_mass=law.neuron_mass,
            literal=literal,
            ramp=options.ramp,
            beginning=options.beginning,
            trace_at=law.order * law.gain.size + (2 * network.neurons if literal else 0),
            x=np.append(vector[1:], 1.0),
            rate=vector,
            image=vector,
            slope=vector,
            slip=vector,
            pull=vector,
            delta=vector,
            reaction=vector,
        )

    @kernel
    def evaluate(self, out: Floats, t: float, z: Floats) -> None:
        """out = ż. The source has been moved to time t."""
        arcs, massive = self.arcs, self.neuron_mass > 0.0
        self.place_inputs(z)
        for j in range(arcs.inputs, arcs.neurons):
            self.place(j, z)
            if massive:
                self.accelerate(j, z)
        self.feel(out, t, z)
        if massive:
            self.constrain()
        else:
            self.backpropagate()
        self.move_weights(out, z)
        if massive:
            self.move_neurons(out)

    @kernel
    def place_inputs(self, z: Floats) -> None:
        """Take the inputs from the source, and in the literal form every neuron from z."""
        jet, neurons = self.source.jet, self.arcs.neurons
        for j in range(self.arcs.inputs):
            self.image[j], self.x[j], self.rate[j] = jet[0, j], jet[0, j], jet[1, j]
        if self.literal:
            first = self.trace_at - 2 * neurons
            for j in range(neurons):
                self.x[j], self.rate[j] = z[first + j], z[first + neurons + j]

    @kernel
    def place(self, j: int, weights: Floats) -> None:
        """Activate neuron j."""
        arcs, a = self.arcs, 0.0
        for arc in range(arcs.start[j], arcs.start[j + 1]):
            a += weights[arc] * self.x[arcs.source[arc]]
        self.image[j] = a
        activate(arcs.activation[j], span(self.image, j, 1), span(self.slope, j, 1))
        if not self.literal:
            self.x[j] = self.image[j]
        for arc in range(arcs.start[j], arcs.start[j + 1]):
            arcs.gain[arc] = self.slope[j] * weights[arc]

    @kernel
    def accelerate(self, j: int, z: Floats) -> None:
        """Neuron j's velocity, and its row of the multipliers' system without the potential."""
        arcs, slope, damping = self.arcs, self.slope[j], self.chi[1]
        a_rate = cross = leverage = drive = 0.0
        for arc in range(arcs.start[j], arcs.start[j + 1]):
            k, w_rate = arcs.source[arc], z[self.gain.size + arc]
            a_rate += w_rate * self.x[k] + z[arc] * self.rate[k]
            cross += w_rate * self.rate[k]
            leverage += self.gain[arc] * self.x[k] * self.x[k]
            if k < arcs.inputs:
                drive += z[arc] * (self.source.jet[2, k] + damping * self.rate[k])
        if not self.literal:
            self.rate[j] = slope * a_rate
        self.slip[j] = self.rate[j] - slope * a_rate
        curving = bend(arcs.activation[j], self.image[j], slope) * a_rate * a_rate
        known = curving + slope * (2.0 * cross + drive) + damping * self.slip[j]
        self.multipliers.right[j] = -self.neuron_mass * known
        self.multipliers.inertia[j] = self.neuron_mass * slope * slope * leverage

    @kernel
    def feel(self, out: Floats, t: float, z: Floats) -> None:
        """Evaluate the potential, and the rate of its trace."""
        forces, outputs = self.forces, self.source.label.size
        first = self.arcs.neurons - outputs
        x = span(self.x, first, outputs)
        for i in range(z.size - 2 - self.trace_at):
            forces.trace[i] = z[self.trace_at + i]
            out[self.trace_at + i] = (x[i] - forces.trace[i]) / forces.trace_time
        forces.evaluate(x, self.source.label)
        forces.add_knowledge(x)
        if forces.written.wanted:
            forces.add_written(t, x, self.source.label, True)
        share = -math.expm1(-self.ramp * (t - self.beginning)) if self.ramp > 0.0 else 1.0
        self.potential = share * forces.value
        for i in range(outputs):
            self.pull[first + i] = share * forces.gradient[i]

    @kernel
    def backpropagate(self) -> None:
        """Gxᵀ δ = −V_x, for neurons without mass."""
        arcs = self.arcs
        for j in range(arcs.neurons):
            self.delta[j] = -self.pull[j]
        for j in range(arcs.neurons - 1, arcs.inputs - 1, -1):
            arcs.feed_back(self.delta, arcs.start[j], arcs.start[j + 1] - 1, self.delta[j])

    @kernel
    def constrain(self) -> None:
        """The multipliers that keep G̈ = 0, and the net force that they leave on each neuron."""
        arcs, system = self.arcs, self.multipliers
        for j in range(arcs.neurons - self.source.label.size, arcs.neurons):
            system.right[j] += arcs.fed(j, self.pull) - self.pull[j]
        system.solve()
        for j in range(arcs.neurons):
            self.delta[j] = system.delta[j]
            self.reaction[j] = -system.delta[j] - self.pull[j]
            arcs.feed_back(self.reaction, arcs.start[j], arcs.start[j + 1] - 1, system.delta[j])
        for j in range(arcs.inputs):
            needed = self.neuron_mass * (self.source.jet[2, j] + self.chi[1] * self.rate[j])
            self.delta[j], self.reaction[j] = self.reaction[j] - needed, needed
            self.slip[j] = self.rate[j]

    @kernel
    def move_weights(self, out: Floats, z: Floats) -> None:
        """χ(D) w_jk = gain_jk σ′_j δ_j x_k, with the power that this loses and receives."""
        arcs, count, order = self.arcs, self.gain.size, self.chi.size - 1
        top, lost, received = (order - 1) * count, 0.0, 0.0
        for i in range(top):
            out[i] = z[count + i]
        for j in range(arcs.inputs, arcs.neurons):
            for arc in range(arcs.start[j], arcs.start[j + 1]):
                force = self.slope[j] * self.delta[j] * self.x[arcs.source[arc]]
                highest, friction = self.gain[arc] * force, 0.0
                for k in range(order):
                    highest -= self.chi[k] * z[k * count + arc]
                out[top + arc] = highest
                for m in range((order + 1) // 2):
                    sign = -1.0 if m % 2 else 1.0
                    friction += sign * self.chi[2 * m + 1] * out[m * count + arc] ** 2
                lost += friction / self.gain[arc]
                received += force * out[arc]
        out[out.size - 2], out[out.size - 1] = lost, received

    @kernel
    def move_neurons(self, out: Floats) -> None:
        """m_x (ẍ + ϑ ẋ) = −Gxᵀ δ − V_x. The power now comes through the inputs' constraints."""
        neurons, damping, received = self.arcs.neurons, self.chi[1], 0.0
        for j in range(neurons):
            out[out.size - 2] += damping * self.neuron_mass * self.rate[j] ** 2
            received -= self.delta[j] * self.slip[j] + self.pull[j] * self.rate[j]
        out[out.size - 1] = received
        if self.literal:
            first = self.trace_at - 2 * neurons
            for j in range(neurons):
                out[first + j] = self.rate[j]
                out[first + neurons + j] = (
                    self.reaction[j] / self.neuron_mass - damping * self.rate[j]
                )
