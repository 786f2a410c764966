"""A symmetric, block-diagonal matrix, of which only the lower half is stored."""

import numpy as np

from leastaction.native.algebra import (
    add_outer,
    combine,
    matrix_vector,
    vector_matrix,
)
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, load, span, store
from leastaction.native.state import Floats, Ints, Kept, State

_TINY = 1e-150  # added and removed, it rounds off what would decay to a slow, subnormal float


class Covariance(State):
    """Strips of eight rows, each a dense matrix from its block's first column to the diagonal.

    The square at a strip's end is stored whole, and every update keeps it symmetric to the bit.
    """

    strips: Ints  # for each: its first row, its rows, its first column, its columns, its offset
    diagonal: Ints  # where each P_ii is among the entries
    entries: Kept[Floats]
    part: Floats

    @classmethod
    def of(cls, variances: Floats, block: int) -> "Covariance":
        """A diagonal matrix. Blocks are counted from the end, where the outputs' weights are."""
        size = variances.size
        strips, diagonal, offset = [], np.zeros(size, int), 0
        for stop in range(size % block or block, size + 1, block):
            start = max(stop - block, 0)
            for row in range(start, stop, WIDTH):
                rows = min(WIDTH, stop - row)
                columns = row + rows - start
                strips.append((row, rows, start, columns, offset))
                diagonal[row : row + rows] = offset + row - start + (columns + 1) * np.arange(rows)
                offset += -(-rows * columns // WIDTH) * WIDTH
        entries = np.zeros(offset)
        entries[diagonal] = variances
        return cls(strips=np.array(strips), diagonal=diagonal, entries=entries, part=variances)

    def inherit(self, old: "Covariance", places: Ints) -> None:
        """Take over a smaller matrix, whose i-th row is this one's `places[i]`.

        Blocks that have moved keep only their variances, as a part of one need not be definite.
        """
        self.entries[self.diagonal[places]] = old.entries[old.diagonal]
        if not old.strips[-1, 2]:
            whole = np.zeros((old.diagonal.size + 1,) * 2)
            for row, rows, _, columns, offset in old.strips:
                strip = old.entries[offset : offset + rows * columns].reshape(rows, columns)
                whole[row : row + rows, :columns], whole[:columns, row : row + rows] = (
                    strip,
                    strip.T,
                )
            sources = np.full(self.diagonal.size, -1)
            sources[places] = np.arange(places.size)
            variances = self.entries[self.diagonal]
            for row, rows, start, columns, offset in self.strips:
                strip = whole[np.ix_(sources[row : row + rows], sources[start : start + columns])]
                self.entries[offset : offset + strip.size] = strip.ravel()
            self.entries[self.diagonal] = variances

    @kernel
    def strip(self, k: int) -> tuple[Floats, int, int, int, int]:
        """A strip's entries, first row, number of rows, first column and number of columns."""
        at = self.strips[k]
        return span(self.entries, at[4], at[1] * at[3]), at[0], at[1], at[2], at[3]

    @kernel
    def times(self, out: Floats, x: Floats) -> None:
        """out = P x. A strip serves its own rows and, transposed, those above it."""
        for k in range(len(self.strips)):
            matrix, row, rows, start, columns = self.strip(k)
            matrix_vector(span(out, row, rows), matrix, span(x, start, columns))
            vector_matrix(span(self.part, 0, columns), span(x, row, rows), matrix)
            above = span(out, start, row - start)
            combine(above, above, 1.0, self.part)

    @kernel
    def shrink(self, u: Floats) -> None:
        """P −= u uᵀ, within the blocks."""
        for k in range(len(self.strips) - 1, -1, -1):  # the last strips are still in the cache
            matrix, row, rows, start, columns = self.strip(k)
            add_outer(matrix, -1.0, span(u, row, rows), span(u, start, columns), span(u, 0, 0))

    @kernel
    def stretch(self, factors: Floats, first: int, stop: int) -> None:
        """P_ij ← f_i f_j P_ij, where only the factors from `first` to `stop` differ from 1."""
        for k in range(len(self.strips)):
            matrix, row, rows, start, columns = self.strip(k)
            for i in range(row, row + rows if row + rows > first else row):
                low, high = start, start + columns
                if i < first or i >= stop:
                    low, high = max(low, first), min(high, stop)
                for j in range(low, high, WIDTH):
                    at, left = (i - row) * columns + j - start, high - j
                    entry = factors[i] * load(factors, j, left) * load(matrix, at, left)
                    store(matrix, at, left, entry + _TINY - _TINY)
