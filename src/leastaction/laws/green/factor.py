"""The inverse of the labels' covariance K = G + noise, as K⁻¹ = AᵀA with A lower triangular."""

import math

import numpy as np

from leastaction.native.algebra import combine, dot, fill, scale
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, span
from leastaction.native.state import Floats, State
from leastaction.native.strips import (
    FULL,
    LOWER,
    UPPER,
    rounded,
    times_strip,
    transposed_times_strip,
)


class Factor(State):
    """A refit builds A eight rows at a time. A single new label adds a row, for n² and not n³."""

    a: Floats
    columns: Floats  # a strip of G: every label against the new ones
    projected: Floats  # A times the old labels' part of it
    solved: Floats  # K⁻¹ times that part
    corner: Floats  # the new labels' covariance, given the old ones

    @classmethod
    def of(cls, room: int) -> "Factor":
        """A factor with room for so many labels, which is a multiple of eight."""
        strip, square = np.zeros((room, WIDTH)), np.zeros((WIDTH, WIDTH))
        factor = cls(a=square, columns=strip, projected=strip, solved=strip, corner=square)
        factor.enlarge("a", (room, room))
        return factor

    @kernel
    def extend(self, start: int, stop: int, noises: Floats) -> None:
        """Add the labels whose strip is in `columns`. Each has its own noise."""
        projected, lower = self.projected, self.corner  # the corner becomes its Cholesky factor
        times_strip(projected, self.a, (start, start), self.columns, LOWER)
        transposed_times_strip(self.solved, self.a, 0, (start, start), projected, UPPER)
        transposed_times_strip(self.corner, projected, 0, (WIDTH, start), projected, FULL)
        for k in range(stop - start):
            combine(lower[k], self.columns[start + k], -1.0, lower[k])
            row = span(self.a[start + k], 0, start + k + 1)
            fill(span(self.a[start + k], 0, rounded(stop)), 0.0)
            for j in range(start):
                row[j] = -self.solved[j, k]
            row[start + k] = 1.0
            for j in range(k):
                lower[k, j] = (lower[k, j] - dot(span(lower[j], 0, j), lower[k])) / lower[j, j]
                combine(row, row, -lower[k, j], self.a[start + j])
            left = max(lower[k, k] - dot(span(lower[k], 0, k), lower[k]), 0.0)
            lower[k, k] = math.sqrt(left + noises[start + k])
            scale(row, 1.0 / lower[k, k], row)

    @kernel
    def begin_row(self, column: Floats, k: int) -> float:
        """Start the k-th row from its column of G, and return f's variance given the others."""
        row, variance = self.a[k], column[k]
        fill(row, 0.0)
        for j in range(k):
            old, new = span(self.a[j], 0, j + 1), span(row, 0, j + 1)
            projected = dot(old, column)
            combine(new, new, -projected, old)
            variance -= projected * projected
        row[k] = 1.0
        return float(max(variance, 0.0))

    @kernel
    def end_row(self, k: int, variance: float) -> None:
        """Finish that row, given the label's variance with its noise."""
        scale(self.a[k], 1.0 / math.sqrt(variance), self.a[k])

    @kernel
    def absorb(self, weights: Floats, targets: Floats, k: int) -> None:
        """Make the weights K⁻¹ y for the labels up to the k-th, from those for the ones before."""
        row, own = span(self.a[k], 0, k + 1), span(weights, 0, k + 1)
        own[k] = 0.0
        combine(own, own, dot(row, targets), row)
