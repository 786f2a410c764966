"""The strips of a covariance, beside the dense matrix that they stand for."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

from leastaction.laws.covariance import Covariance
from leastaction.native.compiler import Entry
from leastaction.native.state import Floats, State

SHAPES = [(size, 64) for size in range(1, 26)] + [(40, 13), (41, 8), (50, 16), (9, 1)]


class Work(State):
    x: Floats
    out: Floats


@Entry
def times(covariance, work):
    covariance.times(work.out, work.x)


def dense(covariance):
    return block_diag(*(matrix for _, matrix in covariance.blocks()))


def filled(size, block):
    """A covariance that has taken a random symmetric matrix, and the part that it has room for."""
    whole = np.cov(np.random.default_rng(size).normal(size=(size, 99))).reshape(size, size)
    whole = (whole + whole.T) / 2
    covariance = Covariance.of(np.ones(size), block)
    covariance.take([(np.arange(size), whole[np.tril_indices(size)])])
    groups = np.arange(size)[::-1] // block
    return covariance, np.where(groups[:, None] == groups, whole, 0.0)


@pytest.mark.parametrize(("size", "block"), SHAPES)
def test_it_holds_the_blocks_and_multiplies_by_them(size, block):
    covariance, expected = filled(size, block)
    assert_array_equal(dense(covariance), expected)
    work = Work(x=np.random.default_rng(0).normal(size=size), out=np.full(size, np.nan))
    times(covariance, work)
    assert_allclose(work.out, expected @ work.x, rtol=0, atol=1e-14)


@pytest.mark.parametrize(("size", "block"), SHAPES)
def test_its_halves_bring_back_every_entry(size, block):
    covariance, again = filled(size, block)[0], Covariance.of(np.ones(size), block)
    again.take(covariance.halves())
    assert_array_equal(again.entries, covariance.entries)
    assert again.block == min(size, block)


def test_a_large_block_leaves_nothing_behind():
    tracemalloc.start()
    covariance, expected = filled(600, 600)
    assert_array_equal(dense(covariance), expected)
    del covariance, expected
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < 600**2  # bytes, an eighth of the matrix


def test_rows_may_move_or_go_and_new_ones_keep_their_variance():
    (old, before), new = filled(20, 20), Covariance.of(np.full(24, 7.0), 24)
    places = np.random.default_rng(0).permutation(24)[:20]
    places[[3, 11]] = -1
    new.inherit(old, places)
    expected, stay = 7.0 * np.eye(24), places >= 0
    expected[np.ix_(places[stay], places[stay])] = before[np.ix_(stay, stay)]
    assert_array_equal(dense(new), expected)
