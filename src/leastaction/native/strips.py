"""Products of large matrices, eight columns at a time.

A *strip* is a matrix of eight columns, so each of its rows fills the lanes.
"""

from leastaction.native.algebra import unsigned
from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import WIDTH, fma, load, span, splat, store, wide
from leastaction.native.state import Floats

FULL, LOWER, UPPER = range(3)  # where a matrix has its entries; the others must be 0

Pair = tuple[int, int]


@inline
def rounded(count: int) -> int:
    """The next multiple of eight."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@kernel
def cut(strip: Floats, matrix: Floats, first: int, rows: int, start: int, stop: int) -> None:
    """Copy up to eight columns of so many rows of a matrix, from the `first` on, and add zeros."""
    for row in range(rows):
        store(strip, row * WIDTH, WIDTH, load(matrix[first + row], start, stop - start))


@kernel
def times_strip(out: Floats, matrix: Floats, shape: Pair, strip: Floats, kind: int) -> None:
    """out = M strip, where M is the matrix's top left corner of this shape."""
    _product(out, span(matrix, 0, matrix.size), (matrix.shape[1], 1), shape, strip, kind)


@kernel
def transposed_times_strip(
    out: Floats, matrix: Floats, first: int, shape: Pair, strip: Floats, kind: int
) -> None:
    """The same where M is the transpose of the matrix's rows from the `first` on."""
    start = first * matrix.shape[1]
    flat = span(matrix, start, matrix.size - start)
    _product(out, flat, (1, matrix.shape[1]), shape, strip, kind)


@kernel
def _product(
    out: Floats, matrix: Floats, steps: Pair, shape: Pair, strip: Floats, kind: int
) -> None:
    """`out` and M must have rows up to a multiple of eight.

    It works on as many rows at once as the registers hold: eight, or else four.
    """
    (down, across), rows = steps, 8 if wide() else 4
    for i in range(0, rounded(shape[0]), rows):
        first = i if kind == UPPER else 0
        last = min(i + rows, shape[1]) if kind == LOWER else shape[1]
        a = b = c = d = e = f = g = h = splat(0.0)
        for k in range(first, last):
            row, at = load(strip, k * WIDTH, WIDTH), i * down + k * across
            a = fma(matrix[unsigned(at)], row, a)
            b = fma(matrix[unsigned(at + down)], row, b)
            c = fma(matrix[unsigned(at + 2 * down)], row, c)
            d = fma(matrix[unsigned(at + 3 * down)], row, d)
            if wide():
                e = fma(matrix[unsigned(at + 4 * down)], row, e)
                f = fma(matrix[unsigned(at + 5 * down)], row, f)
                g = fma(matrix[unsigned(at + 6 * down)], row, g)
                h = fma(matrix[unsigned(at + 7 * down)], row, h)
        store(out, i * WIDTH, WIDTH, a)
        store(out, (i + 1) * WIDTH, WIDTH, b)
        store(out, (i + 2) * WIDTH, WIDTH, c)
        store(out, (i + 3) * WIDTH, WIDTH, d)
        if wide():
            store(out, (i + 4) * WIDTH, WIDTH, e)
            store(out, (i + 5) * WIDTH, WIDTH, f)
            store(out, (i + 6) * WIDTH, WIDTH, g)
            store(out, (i + 7) * WIDTH, WIDTH, h)
