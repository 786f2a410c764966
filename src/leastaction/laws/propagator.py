"""The matrix exponential that carries the dissipative law's state over a gap."""

import numpy as np

from leastaction.laws.characteristic import Characteristic
from leastaction.native.algebra import assign, combine, product, scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, State

_TERMS = 12  # enough for float64 when the argument's norm is at most 1/4


class Propagator(State):
    """e^{Ah}, by a Taylor series and repeated squaring. It is reused while h repeats."""

    generator: Floats
    rate: float
    norm: float
    identity: Floats
    h: float = 0.0
    matrix: Floats
    work: Floats

    @classmethod
    def of(cls, chi: Characteristic) -> "Propagator":
        """The propagator of χ's free motion."""
        identity = np.eye(chi.order)
        return cls(
            generator=chi.companion,
            rate=chi.rate,
            norm=float(np.abs(chi.companion).sum(axis=1).max()),
            identity=identity,
            matrix=identity,
            work=identity,
        )

    @kernel
    def cover(self, h: float) -> None:
        """Set `matrix` for a gap of h."""
        if h == self.h:
            return
        self.h = h
        step, squarings = min(h * self.rate, 1e300), 0
        while step * self.norm > 0.25:
            step, squarings = 0.5 * step, squarings + 1
        # Work with X = e^{Ah} − I, in which a slow root's decay is not lost beside the 1.
        X, work = self.matrix, self.work
        assign(X, self.identity)
        for k in range(_TERMS, 1, -1):
            product(work, self.generator, X)
            combine(X, self.identity, step / k, work)
        product(work, self.generator, X)
        scale(X, step, work)
        for _ in range(squarings):
            product(work, X, X)
            combine(X, work, 2.0, X)
        combine(X, X, 1.0, self.identity)
