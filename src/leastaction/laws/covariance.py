"""A symmetric, block-diagonal matrix, of which only the lower half is stored."""

import numpy as np

from leastaction.native.algebra import (
    add_outer,
    combine,
    matrix_vector,
    vector_columns,
)
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, load, span, store
from leastaction.native.state import Floats, Ints, Kept, State

_TINY = 1e-150  # added and removed, it rounds off what would decay to a slow, subnormal float
_WHOLE, _USUAL_BLOCK, _LEAST_BLOCK = 512, 128, 8  # weights
_MOST_ENTRIES = 2**25


def block_for(weights: int) -> int:
    """The default size of a block.

    Past 512 weights the blocks shrink so that a label costs the same, and the error has no jump.
    From 2,048 on they have 128 weights, and fewer only where they would fill too much memory.
    """
    affordable = max(_MOST_ENTRIES // weights, _LEAST_BLOCK)
    return min(max(_WHOLE**2 // weights, _USUAL_BLOCK), affordable, weights)


class Covariance(State):
    """Strips of eight rows, each a dense matrix from its block's first column to the diagonal.

    The square at a strip's end is stored whole, and every update keeps it symmetric to the bit.
    """

    # The layout is kept too, as a model from a file goes on with the blocks that it had.
    strips: Kept[Ints]  # for each: its first row, rows, first column, columns and offset
    diagonal: Kept[Ints]  # where each P_ii is among the entries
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

    def blocks(self) -> list[tuple[Ints, Floats]]:
        """Each block's rows, and its symmetric matrix."""
        matrices = {start: np.zeros((size, size)) for start, size in self._sizes().items()}
        for row, rows, start, columns, offset in self.strips.tolist():
            strip = self.entries[offset : offset + rows * columns].reshape(rows, columns)
            own = slice(row - start, row - start + rows)
            matrices[start][:columns, own], matrices[start][own, :columns] = strip.T, strip
        return [(start + np.arange(len(matrix)), matrix) for start, matrix in matrices.items()]

    def take(self, blocks: list[tuple[Ints, Floats]]) -> None:
        """Take over what other blocks, given as `blocks` gives them, say of the same rows.

        It stays definite, as each of its blocks is made of whole corners of definite matrices.
        """
        matrices = {}
        for rows, matrix in self.blocks():
            start = int(rows[0])
            for theirs, given in blocks:
                inside = np.flatnonzero((theirs >= start) & (theirs < start + rows.size))
                own = theirs[inside] - start
                matrix[np.ix_(own, own)] = given[np.ix_(inside, inside)]
            matrices[start] = matrix
        for row, rows, start, columns, offset in self.strips.tolist():
            strip = matrices[start][row - start : row - start + rows, :columns]
            self.entries[offset : offset + strip.size] = strip.ravel()

    def _sizes(self) -> dict[int, int]:
        """Each block's size, by its first row. Its last strip is as wide as it is."""
        return dict(self.strips[:, 2:4].tolist())

    def inherit(self, old: "Covariance", places: Ints) -> None:
        """Take over another matrix, whose i-th row is this one's `places[i]`, or gone if -1."""
        self.take([(places[rows], matrix) for rows, matrix in old.blocks()])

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
            vector_columns(span(self.part, 0, row - start), span(x, row, rows), matrix, columns)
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
            if row + rows <= first:
                continue
            for i in range(row, row + rows):
                low, high = start, start + columns
                if i < first or i >= stop:
                    low, high = max(low, first), min(high, stop)
                for j in range(low, high, WIDTH):
                    at, left = (i - row) * columns + j - start, high - j
                    entry = factors[i] * load(factors, j, left) * load(matrix, at, left)
                    store(matrix, at, left, entry + _TINY - _TINY)
