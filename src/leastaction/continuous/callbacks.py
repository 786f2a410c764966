"""What a solver calls: the equations between two switches, on a clock that starts at the first.

That clock resolves a fast transient however late it comes.
"""

import math

from leastaction.continuous.equations import Equations
from leastaction.continuous.schedule import interior
from leastaction.native.algebra import assign, dot
from leastaction.native.compiler import Entry, inline, kernel
from leastaction.native.state import Floats, State

_WINDOW = 100_000  # evaluations over which the solver's pace is measured


class NotFiniteError(Exception):
    """The equations gave NaN, or a number about to overflow."""


class StalledError(Exception):
    """At its pace the solver would run out of evaluations."""


class SolverStretch(State):
    """The time between two switches, and the solver's progress through it."""

    equations: Equations
    budget: int
    shifted: Floats  # scratch for differences
    base: Floats
    start: float = 0.0
    length: float = 0.0
    earliest: float = 0.0  # the signal is read strictly inside, since it jumps at the ends
    latest: float = 0.0
    now: float = 0.0
    evaluations: int = 0
    mark: float = 0.0  # where the solver was a window ago

    def cover(self, start: float, end: float) -> None:
        """Begin a new stretch."""
        self.start, self.length, self.evaluations, self.mark = start, end - start, 0, 0.0
        self.earliest, self.latest = interior(start, end)

    @kernel
    def move_to(self, s: float) -> None:
        """Read the signal a time s into the stretch."""
        self.now = min(max(self.start + s, self.earliest), self.latest)
        self.equations.source.read(self.now)

    @kernel
    def is_stalled(self, s: float) -> bool:
        """Count an evaluation, and now and then see whether the rest can be afforded."""
        self.evaluations += 1
        if self.evaluations % _WINDOW == 0:
            reach = (s - self.mark) * (self.budget - self.evaluations) / _WINDOW
            self.mark = s
            return s + reach < self.length
        return self.evaluations > self.budget


@inline
def _is_finite(values: Floats) -> bool:
    return dot(values, values) < math.inf


@Entry
def slope(s: float, z: Floats, stretch: SolverStretch, out: Floats) -> Floats:
    """ż."""
    stretch.move_to(s)
    stretch.equations.evaluate(out, stretch.now, z)
    if not _is_finite(out):
        raise NotFiniteError
    if stretch.is_stalled(s):
        raise StalledError
    return out


@Entry
def jacobian(s: float, z: Floats, stretch: SolverStretch, out: Floats) -> Floats:
    """∂ż/∂z by forward differences, transposed. Nothing depends on the two energies."""
    equations, shifted = stretch.equations, stretch.shifted
    stretch.move_to(s)
    assign(shifted, z)
    equations.evaluate(stretch.base, stretch.now, shifted)
    for i in range(z.size - 2):
        step = 1.5e-8 * max(abs(z[i]), 1.0)
        shifted[i] = z[i] + step
        equations.evaluate(out[i], stretch.now, shifted)
        shifted[i] = z[i]
        for k in range(z.size):
            out[i, k] = (out[i, k] - stretch.base[k]) / step
    return out


@Entry
def record(times: Floats, states: Floats, stretch: SolverStretch, table: Floats) -> None:
    """For each state, a row of x, δ, G and ẋ, and then V."""
    equations, n = stretch.equations, stretch.equations.arcs.neurons
    for row in range(times.size):
        stretch.move_to(times[row])
        equations.evaluate(stretch.base, stretch.now, states[row])
        if not _is_finite(stretch.base):
            raise NotFiniteError
        for j in range(n):
            table[row, j], table[row, n + j] = equations.x[j], equations.delta[j]
            table[row, 2 * n + j] = equations.x[j] - equations.image[j]
            table[row, 3 * n + j] = equations.rate[j]
        table[row, 4 * n] = equations.potential
