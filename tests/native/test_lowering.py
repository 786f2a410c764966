"""The short code for indexing, counting and extremes, beside Python's own meaning of them."""

import gc
import itertools
import math

import numpy as np

from leastaction.native.compiler import Entry


def counted(out, start, stop, step):
    count, last = 0, 99
    for k in range(start, stop, step):
        out[count], count, last = k, count + 1, k
    return count, last


def indexed(matrix, whole, i, j):
    matrix[i, j] += 0.5
    matrix[i][j - 1] = whole[i]
    whole[-1] = matrix[0, -1]
    return matrix[i].size, matrix[np.uint64(1), 2], matrix[:, 1][i], matrix[-1][-2]


def extremes(a, b):
    return min(a, b), max(a, b), min(a, 1), max(int(a > b), -1), a - b * 2, a**2


def test_a_range_counts_as_in_python():
    entry = Entry(counted)
    for start, stop, step in itertools.product([-7, 0, 3, 8], [-6, 0, 3, 9], [-4, -1, 1, 3, 8]):
        ours, theirs = np.zeros((2, 20))
        assert entry(ours, start, stop, step) == counted(theirs, start, stop, step)
        np.testing.assert_array_equal(ours, theirs)


def test_an_index_finds_what_it_does_in_numpy():
    entry = Entry(indexed)
    for i, j in itertools.product(range(-3, 3), range(-3, 4)):
        ours, theirs = ((np.arange(12.0).reshape(3, 4), np.arange(5)) for _ in range(2))
        assert entry(*ours, i, j) == indexed(*theirs, i, j)
        np.testing.assert_equal(ours, theirs)


def test_extremes_treat_nan_as_python_does():
    entry = Entry(extremes)
    for a, b in itertools.product([math.nan, -0.0, 0.0, 2.5, -math.inf], repeat=2):
        np.testing.assert_equal(entry(a, b)[:2], extremes(a, b)[:2])
        np.testing.assert_array_equal(entry(a, b), extremes(a, b))
    assert gc.isenabled()
