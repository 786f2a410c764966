"""A symmetric, block-diagonal matrix, of which only the lower half is stored."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import numpy as np

from leastaction.native.algebra import add_outer, combine, dot
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, fma, load, span, splat, store, totals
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


def _in_half(i: Ints, j: Ints) -> Ints:
    """Where the entries (i, j) of a symmetric matrix are in its lower half, row by row."""
    row = np.maximum(i, j)
    places: Ints = row * (row + 1) // 2 + np.minimum(i, j)
    return places


def _found_places(size: int) -> tuple[Ints, Ints]:
    strip_ends = (np.arange(size) // WIDTH + 1) * WIDTH
    i, j = np.nonzero(np.arange(size) < strip_ends[:, None])  # in the order in which it is stored
    return np.flatnonzero(j <= i), _in_half(i, j)


_remembered_places = lru_cache(maxsize=16)(_found_places)


def _places(size: int) -> tuple[Ints, Ints]:
    """For a block: where its lower half is in its strips, and where the strips are in that half.

    They take twice the block's own memory, so only those of small blocks are remembered.
    """
    return _remembered_places(size) if size <= _WHOLE else _found_places(size)


class Covariance(State):
    """Strips of eight rows, each a dense matrix from its block's first column to the diagonal.

    The square at a strip's end is stored whole, and every update keeps it symmetric to the bit.
    """

    # The layout is kept too, as a model from a file goes on with the blocks that it had.
    strips: Kept[Ints]  # for each: its first row, rows, first column, columns and offset
    diagonal: Kept[Ints]  # where each P_ii is among the entries
    entries: Kept[Floats]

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
        return cls(strips=np.array(strips), diagonal=diagonal, entries=entries)

    def halves(self) -> list[tuple[Ints, Floats]]:
        """Each block's rows, and the lower half of its matrix, row by row."""
        return [(rows, own[_places(rows.size)[0]]) for rows, own in self._stored()]

    def blocks(self) -> list[tuple[Ints, Floats]]:
        """Each block's rows, and its symmetric matrix."""
        return [
            (rows, half[_in_half(*np.indices((rows.size, rows.size), sparse=True))])
            for rows, half in self.halves()
        ]

    def take(self, halves: list[tuple[Ints, Floats]]) -> None:
        """Take over what other blocks, given as `halves` gives them, say of the same rows.

        It stays definite, as each of its blocks is made of whole corners of definite matrices.
        """
        by_rows = {theirs.tobytes(): given for theirs, given in halves}
        for rows, own in self._stored():
            to_half, to_strips = _places(rows.size)
            if (half := by_rows.get(rows.tobytes())) is None:  # no block has just the same rows
                half = own[to_half]
                for theirs, given in halves:
                    inside = np.flatnonzero((theirs >= rows[0]) & (theirs <= rows[-1]))
                    here = theirs[inside] - rows[0]
                    half[_in_half(here[:, None], here)] = given[_in_half(inside[:, None], inside)]
            own[:] = half[to_strips]

    @property
    def block(self) -> int:
        """The size of its last block, which is the largest."""
        return int(self.strips[-1, 3])

    def _stored(self) -> Iterator[tuple[Ints, Floats]]:
        """Each block's rows, and a view of its strips, of which the last is as wide as it is."""
        for start, group in groupby(self.strips.tolist(), itemgetter(2)):
            strips = list(group)
            first_offset, (_, rows, _, columns, offset) = strips[0][4], strips[-1]
            yield start + np.arange(columns), self.entries[first_offset : offset + rows * columns]

    def inherit(self, old: "Covariance", places: Ints) -> None:
        """Take over another matrix, whose i-th row is this one's `places[i]`, or gone if -1."""
        self.take([(places[rows], half) for rows, half in old.halves()])

    @kernel
    def strip(self, k: int) -> tuple[Floats, int, int, int, int]:
        """A strip's entries, first row, number of rows, first column and number of columns."""
        at = self.strips[k]
        return span(self.entries, at[4], at[1] * at[3]), at[0], at[1], at[2], at[3]

    @kernel
    def times(self, out: Floats, x: Floats) -> None:
        """out = P x. A strip serves its own rows and, transposed, those above it."""
        for k in range(len(self.strips)):
            matrix, _, rows, start, columns = self.strip(k)
            _times_strip(span(out, start, columns), matrix, rows, span(x, start, columns))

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


@kernel
def _times_strip(out: Floats, strip: Floats, rows: int, x: Floats) -> None:
    """Set the strip's own rows, which end `out`, and add to those above them, in one sweep."""
    n, above, blocked = out.size, out.size - rows, rows // 4 * 4
    for row in range(0, blocked, 4):
        at, own = row * n, span(x, above + row, 4)
        p, q, r, s = own[0], own[1], own[2], own[3]
        a = b = c = d = splat(0.0)
        for i in range(0, above, WIDTH):
            part, sums = load(x, i, WIDTH), load(out, i, WIDTH)
            first, second = load(strip, at + i, WIDTH), load(strip, at + n + i, WIDTH)
            a, b = fma(part, first, a), fma(part, second, b)
            sums = fma(q, second, fma(p, first, sums))
            third, fourth = load(strip, at + 2 * n + i, WIDTH), load(strip, at + 3 * n + i, WIDTH)
            c, d = fma(part, third, c), fma(part, fourth, d)
            store(out, i, WIDTH, fma(s, fourth, fma(r, third, sums)))
        part, at = load(x, above, rows), at + above
        a, b = fma(part, load(strip, at, rows), a), fma(part, load(strip, at + n, rows), b)
        c = fma(part, load(strip, at + 2 * n, rows), c)
        d = fma(part, load(strip, at + 3 * n, rows), d)
        store(out, above + row, 4, totals(a, b, c, d))
    for row in range(blocked, rows):
        line = span(strip, row * n, n)
        out[above + row] = dot(x, line)
        combine(span(out, 0, above), out, x[above + row], line)
