import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastaction.native import lanes
from leastaction.native.compiler import Entry
from leastaction.native.lanes import WIDTH, load, span, store

COUNTS = [-1, 0, 1, WIDTH - 1, WIDTH, WIDTH + 1]


@Entry
def transfer(out, stored, x, start, loaded):
    store(out, 0, stored, load(x, start, loaded))


@Entry
def operate(out, x, y):
    a, b = load(x, 0, WIDTH), load(y, 0, WIDTH)
    results = (
        *(a + b, a - b, a * b, a / b, 2 - a, a / 3.0, lanes.splat(x[1])),
        *(lanes.absolute(a), lanes.nearest(a), lanes.root(a), lanes.with_sign(a, b)),
        *(lanes.at_most(a, 1.0), lanes.fma(a, 2.0, b)),
    )
    for i in range(len(results)):
        store(out, i * WIDTH, WIDTH, results[i])


@Entry
def powers(out, x):
    for i in range(0, x.size, WIDTH):
        store(out, i, x.size - i, lanes.power_of_two(load(x, i, x.size - i)))


@Entry
def summed(x):
    return lanes.total(load(x, 0, WIDTH))


@Entry
def negate_span(matrix, start, count):
    view = span(matrix, start, count)
    for i in range(view.size):
        view[i] = -view[i]


@pytest.mark.parametrize("count", COUNTS)
def test_load_reads_what_is_left_and_then_zeros(count, array):
    n = np.clip(count, 0, WIDTH)
    out, x = array(WIDTH), array(3 + n)
    transfer(out, WIDTH, x, 3, count)
    assert_array_equal(out, np.pad(x[3:], (0, WIDTH - n)))


@pytest.mark.parametrize("count", COUNTS)
def test_store_writes_what_is_left_and_no_more(count, array):
    n = np.clip(count, 0, WIDTH)
    out, x = array(n), array(WIDTH)
    transfer(out, count, x, 0, WIDTH)
    assert_array_equal(out, x[:n])


def test_operations_match_numpy_lane_by_lane(array):
    x = np.array([0.5, 1.5, -2.5, np.nan, np.inf, -0.0, 7.3, 1.0])
    y = np.array([3.0, -0.0, 0.7, 1.0, -np.inf, 0.0, np.nan, -9.0])
    with np.errstate(all="ignore"):
        expected = [
            *(x + y, x - y, x * y, x / y, 2 - x, x / 3, np.full(WIDTH, x[1])),
            *(np.abs(x), np.rint(x), np.sqrt(x), np.copysign(x, y)),
            *(np.minimum(x, 1.0), 2 * x + y),
        ]
    out = array(len(expected), WIDTH)
    operate(out, x, y)
    assert_array_equal(out, expected)


def test_power_of_two_is_exact_over_its_whole_range(array):
    exponents = np.arange(-1022, 1024)
    out = array(exponents.size)
    powers(out, exponents.astype(float))
    assert_array_equal(out, np.ldexp(1.0, exponents))


def test_total_adds_in_one_fixed_order(array):
    for _ in range(50):
        x = array(WIDTH)
        fours = x[:4] + x[4:]
        twos = fours[:2] + fours[2:]
        assert summed(x) == twos[0] + twos[1]
        assert_allclose(summed(x), x.sum(), atol=1e-14)


@pytest.mark.parametrize(("start", "count"), [(0, 0), (0, 12), (3, 6), (11, 1), (12, 0)])
def test_span_is_a_flat_view(start, count, array):
    matrix = array(3, 4)
    expected = matrix.flatten()
    expected[start : start + count] *= -1
    negate_span(matrix, start, count)
    assert_array_equal(matrix.ravel(), expected)
