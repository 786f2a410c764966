"""Small dense linear algebra for kernels.

The first argument receives the result and sets the length. A matrix is read flat, row by row.
"""

import numpy as np

from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import (
    WIDTH,
    absolute,
    at_least,
    fma,
    load,
    or_else,
    splat,
    store,
    total,
    totals,
)
from leastaction.native.state import Floats


@inline
def unsigned(index: int) -> np.uint64:
    """An index that is never negative. Numba tests a signed one at each use, to wrap it round."""
    return np.uint64(index)


@inline
def fill(out: Floats, value: float) -> None:
    """Set every element to one value."""
    for i in range(0, out.size, WIDTH):
        store(out, i, out.size - i, splat(value))


@inline
def assign(out: Floats, x: Floats) -> None:
    """out = x. Numba's own `out[:] = x` may allocate, which a kernel cannot."""
    for i in range(0, out.size, WIDTH):
        store(out, i, out.size - i, load(x, i, out.size - i))


@inline
def scale(out: Floats, a: float, x: Floats) -> None:
    """out = a x."""
    for i in range(0, out.size, WIDTH):
        store(out, i, out.size - i, a * load(x, i, out.size - i))


@inline
def combine(out: Floats, x: Floats, a: float, y: Floats) -> None:
    """out = x + a y."""
    for i in range(0, out.size, WIDTH):
        left = out.size - i
        store(out, i, left, fma(a, load(y, i, left), load(x, i, left)))


@inline
def multiply(out: Floats, x: Floats, y: Floats) -> None:
    """out = x y, element by element."""
    for i in range(0, out.size, WIDTH):
        left = out.size - i
        store(out, i, left, load(x, i, left) * load(y, i, left))


@inline
def dot(x: Floats, y: Floats) -> float:
    """The inner product, over the length of x."""
    sums = splat(0.0)
    for i in range(0, x.size, WIDTH):
        sums = fma(load(x, i, x.size - i), load(y, i, x.size - i), sums)
    result: float = total(sums)
    return result


@kernel
def exceeds(values: Floats, limit: float, if_nan: bool) -> bool:
    """Whether any value's size is above a limit that is not negative."""
    over = splat(0.0)
    for i in range(0, values.size, WIDTH):
        excess = at_least(absolute(load(values, i, values.size - i)) - limit, 0.0)
        over = over + or_else(excess, 1.0 if if_nan else 0.0)
    return bool(total(over) > 0.0)


@kernel
def exchange(ascending: Floats, old: float, new: float) -> None:
    """Replace one of some sorted values, and keep them sorted."""
    i = ascending.size - 1
    while i > 0 and ascending[i] > old:
        i -= 1
    while i > 0 and ascending[i - 1] > new:
        ascending[i], i = ascending[i - 1], i - 1
    while i + 1 < ascending.size and ascending[i + 1] < new:
        ascending[i], i = ascending[i + 1], i + 1
    ascending[i] = new


@kernel
def matrix_vector(out: Floats, matrix: Floats, x: Floats) -> None:
    """out = M x. Four rows at a time hide the latency of their sums.

    It starts from the last row, which is still in the cache if `vector_matrix` has just read M.
    """
    n, rest = x.size, out.size % 4
    for row in range(out.size - 4, rest - 1, -4):
        a = b = c = d = splat(0.0)
        for i in range(0, n, WIDTH):
            at, left = row * n + i, n - i
            part = load(x, i, left)
            a = fma(part, load(matrix, at, left), a)
            b = fma(part, load(matrix, at + n, left), b)
            c = fma(part, load(matrix, at + 2 * n, left), c)
            d = fma(part, load(matrix, at + 3 * n, left), d)
        store(out, row, 4, totals(a, b, c, d))
    for row in range(rest):
        a = splat(0.0)
        for i in range(0, n, WIDTH):
            a = fma(load(x, i, n - i), load(matrix, row * n + i, n - i), a)
        out[row] = total(a)


@kernel
def vector_matrix(out: Floats, x: Floats, matrix: Floats) -> None:
    """out = Mᵀ x. `out` may be a row of M."""
    vector_columns(out, x, matrix, out.size)


@inline
def vector_columns(out: Floats, x: Floats, matrix: Floats, stride: int) -> None:
    """The same for the first columns of rows that lie `stride` apart, four registers at a time."""
    n, i = out.size, 0
    while i + 4 * WIDTH <= n:
        a = b = c = d = splat(0.0)
        for row in range(x.size):
            at = row * stride + i
            a = fma(x[row], load(matrix, at, WIDTH), a)
            b = fma(x[row], load(matrix, at + WIDTH, WIDTH), b)
            c = fma(x[row], load(matrix, at + 2 * WIDTH, WIDTH), c)
            d = fma(x[row], load(matrix, at + 3 * WIDTH, WIDTH), d)
        store(out, i, WIDTH, a)
        store(out, i + WIDTH, WIDTH, b)
        store(out, i + 2 * WIDTH, WIDTH, c)
        store(out, i + 3 * WIDTH, WIDTH, d)
        i += 4 * WIDTH
    while i < n:
        a = splat(0.0)
        for row in range(x.size):
            a = fma(x[row], load(matrix, row * stride + i, n - i), a)
        store(out, i, n - i, a)
        i += WIDTH


@kernel
def vector_matrices(out: Floats, x: Floats, first: Floats, a: float, second: Floats) -> None:
    """out = (M + a N)ᵀ x. It reads both matrices from start to end, as large ones need."""
    n, row = out.size, 0
    fill(out, 0.0)
    while row < x.size:
        pair = row + 1 < x.size  # without one, the row is read twice and counts once
        upper, lower = x[unsigned(row)], x[unsigned(row + 1)] if pair else 0.0
        step = n if pair else 0
        for i in range(0, n, WIDTH):
            at, left = row * n + i, n - i
            sums = load(out, i, left)
            sums = fma(upper, fma(a, load(second, at, left), load(first, at, left)), sums)
            at += step
            sums = fma(lower, fma(a, load(second, at, left), load(first, at, left)), sums)
            store(out, i, left, sums)
        row += 2


@kernel
def add_outer(matrix: Floats, a: float, x: Floats, y: Floats, factors: Floats) -> None:
    """M += a x yᵀ, each element times its factor unless `factors` is empty."""
    n, blocked = y.size, 0 if factors.size else x.size // 4 * 4
    for row in range(0, blocked, 4):  # four rows share each load of y, and the loop's own work
        p, q, r, s = a * x[row], a * x[row + 1], a * x[row + 2], a * x[row + 3]
        for i in range(0, n, WIDTH):
            at, left = row * n + i, n - i
            part = load(y, i, left)
            first, second = load(matrix, at, left), load(matrix, at + n, left)
            third, fourth = load(matrix, at + 2 * n, left), load(matrix, at + 3 * n, left)
            store(matrix, at, left, fma(p, part, first))
            store(matrix, at + n, left, fma(q, part, second))
            store(matrix, at + 2 * n, left, fma(r, part, third))
            store(matrix, at + 3 * n, left, fma(s, part, fourth))
    for row in range(blocked, x.size):
        ax = a * x[row]
        for i in range(0, n, WIDTH):
            at, left = row * n + i, n - i
            part = load(y, i, left)
            if factors.size:
                part = part * load(factors, at, left)
            store(matrix, at, left, fma(ax, part, load(matrix, at, left)))


@kernel
def product(out: Floats, a: Floats, b: Floats) -> None:
    """out = A B, for matrices with two axes."""
    for row in range(out.shape[0]):
        vector_matrix(out[row], a[row], b)


@kernel
def solve(right: Floats, matrix: Floats) -> None:
    """Replace r by M⁻¹ r, by Gaussian elimination with pivoting. M is destroyed."""
    n = right.size
    for i in range(n):
        best = i
        for row in range(i + 1, n):
            if abs(matrix[row, i]) > abs(matrix[best, i]):
                best = row
        if best != i:
            for j in range(i, n):
                matrix[i, j], matrix[best, j] = matrix[best, j], matrix[i, j]
            right[i], right[best] = right[best], right[i]
        for row in range(i + 1, n):
            factor = -matrix[row, i] / matrix[i, i]
            combine(matrix[row], matrix[row], factor, matrix[i])
            right[row] += factor * right[i]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            right[i] -= matrix[i, j] * right[j]
        right[i] /= matrix[i, i]
