import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastaction.native import strips
from leastaction.native.algebra import exchange
from leastaction.native.compiler import Entry
from leastaction.native.elementary import decay
from leastaction.native.lanes import WIDTH, load, store

TRIANGLES = {strips.FULL: np.array, strips.LOWER: np.tril, strips.UPPER: np.triu}
times, transposed_times = Entry(strips.times_strip), Entry(strips.transposed_times_strip)


@pytest.mark.parametrize("kind", TRIANGLES)
@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (8, 8), (13, 13), (24, 5), (3, 19)])
def test_products_with_a_strip_match_numpy(shape, kind, array):
    matrix, strip, out = array(24, 24), array(24, WIDTH), array(24, WIDTH)
    matrix[:] = TRIANGLES[kind](matrix)
    expected = matrix[: shape[0], : shape[1]] @ strip[: shape[1]]
    times(out, matrix, shape, strip, kind)
    assert_allclose(out[: shape[0]], expected, atol=1e-13)
    below = array(27, 24)
    below[3:], out[:] = matrix.T, np.nan
    transposed_times(out, below, 3, shape, strip, kind)
    assert_allclose(out[: shape[0]], expected, atol=1e-13)


def test_a_cut_strip_is_filled_up_with_zeros(array):
    matrix, strip = array(6, 11), array(4, WIDTH)
    Entry(strips.cut)(strip, matrix, 2, 4, 8, 11)
    assert_array_equal(strip, np.pad(matrix[2:, 8:], [(0, 0), (0, 5)]))


def test_decay_matches_numpy_until_it_levels_off():
    @Entry
    def decays(values):
        store(values, 0, WIDTH, decay(load(values, 0, WIDTH)))

    given = np.array([0, 1e-9, 0.3, 1, 7.7, 79, 1e3, np.inf])
    found = given.copy()
    decays(found)
    assert_allclose(found, np.exp(-np.minimum(given, 80)), rtol=1e-15)


def test_an_exchange_keeps_values_sorted():
    rng, values = np.random.default_rng(0), np.zeros(9)
    for new in rng.integers(-4, 5, 200).astype(float):
        at = rng.integers(9)
        expected = np.sort(np.append(np.delete(values, at), new))
        exchange(values, values[at], new)
        assert_array_equal(values, expected)
