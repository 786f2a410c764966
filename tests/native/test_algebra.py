from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastaction.native import algebra
from leastaction.native.compiler import Entry
from leastaction.native.lanes import WIDTH

LENGTHS = [0, 1, WIDTH - 1, WIDTH, WIDTH + 1, 4 * WIDTH - 1, 4 * WIDTH, 9 * WIDTH + 3]
HEIGHTS = [0, 1, 3, 4, 5, 9]  # `matrix_vector` takes four rows at a time

# Each operation's arguments after `out`, and its result, from two vectors.
ELEMENTWISE = {
    "fill": lambda x, y: ((0.3,), np.full_like(x, 0.3)),
    "assign": lambda x, y: ((x,), x.copy()),
    "scale": lambda x, y: ((0.3, x), 0.3 * x),
    "combine": lambda x, y: ((x, 0.3, y), x + 0.3 * y),
    "multiply": lambda x, y: ((x, y), x * y),
}


@cache
def compiled(name):
    return Entry(getattr(algebra, name))


def assert_close(found, expected):
    assert_allclose(found, expected, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("n", LENGTHS)
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_operations_match_numpy_even_in_place(name, n, array):
    for into in range(3):
        vectors = array(n), array(n), array(n)
        arguments, expected = ELEMENTWISE[name](*vectors[:2])
        compiled(name)(vectors[into], *arguments)
        assert_close(vectors[into], expected)


@pytest.mark.parametrize("n", LENGTHS)
@pytest.mark.parametrize("limit", [0.0, 2.0, 1e150])
def test_one_value_past_a_limit_is_found_wherever_it_is(n, limit):
    exceeds, values = compiled("exceeds"), np.full(n, -limit)
    assert not exceeds(values, limit, True)
    for place in range(n):
        for odd in np.nextafter(limit, np.inf), -np.inf, np.nan:
            values[place] = odd
            assert exceeds(values, limit, True)
            assert exceeds(values, limit, False) != np.isnan(odd)
        values[place] = limit


@pytest.mark.parametrize("name", ["assign", "scale", "combine", "multiply"])
def test_nan_and_infinity_stay_in_their_own_elements(name, array):
    out, x, y = array(WIDTH + 3), array(WIDTH + 3), array(WIDTH + 3)
    x[[0, -1]], x[2], y[3], out[4] = np.nan, np.inf, np.nan, np.nan
    arguments, expected = ELEMENTWISE[name](x, y)
    compiled(name)(out, *arguments)
    assert_close(out, expected)


def test_assign_copies_every_bit_over_the_length_of_its_result(array):
    out, x = array(5), array(7)
    x[:4] = -0.0, 5e-324, np.nan, -np.inf
    compiled("assign")(out, x)
    assert out.tobytes() == x[:5].tobytes()


@pytest.mark.parametrize("n", LENGTHS)
def test_dot_runs_over_the_length_of_its_first_vector(n, array):
    x, y = array(n), array(n + 2)
    y[n:] = np.nan
    assert_close(compiled("dot")(x, y), x @ y[:n])


def test_dot_keeps_a_nan_even_against_zero():
    x = np.append(np.ones(WIDTH), np.nan)
    assert np.isnan(compiled("dot")(x, np.zeros_like(x)))


@pytest.mark.parametrize("n", LENGTHS)
def test_products_with_a_matrix_match_numpy(n, array):
    for m in HEIGHTS:
        matrix, x, y, right, left = array(m, n), array(n), array(m), array(m), array(n)
        matrix[:1, -1:] = np.nan
        compiled("matrix_vector")(right, matrix, x)
        compiled("vector_matrix")(left, y, matrix)
        assert_close(right, matrix @ x)
        assert_close(left, y @ matrix)


@pytest.mark.parametrize("n", LENGTHS)
def test_vector_matrix_may_overwrite_a_row_of_its_matrix(n, array):
    for row in range(3):
        matrix, x = array(3, n), array(3)
        expected = matrix.copy()
        expected[row] = x @ matrix
        compiled("vector_matrix")(matrix[row], x, matrix)
        assert_close(matrix, expected)


@pytest.mark.parametrize("n", LENGTHS)
@pytest.mark.parametrize("weighted", [False, True])
def test_add_outer_matches_numpy(n, weighted, array):
    for m in HEIGHTS:
        matrix, x, y, factors = array(m, n), array(m), array(n), array(m * n if weighted else 0)
        expected = matrix + 0.3 * np.outer(x, y) * (factors.reshape(m, n) if weighted else 1)
        compiled("add_outer")(matrix, 0.3, x, y, factors)
        assert_close(matrix, expected)


@pytest.mark.parametrize("n", LENGTHS)
def test_product_matches_numpy(n, array):
    for m, k in (0, 2), (2, 0), (1, 1), (3, WIDTH + 1):
        out, a, b = array(m, n), array(m, k), array(k, n)
        compiled("product")(out, a, b)
        assert_close(out, a @ b)


@pytest.mark.parametrize("n", [0, 1, 2, WIDTH - 1, WIDTH, WIDTH + 1])
def test_solve_matches_numpy(n, array):
    right, matrix = array(n), array(n, n)
    expected = np.linalg.solve(matrix, right)
    compiled("solve")(right, matrix)
    assert_allclose(right, expected, rtol=1e-10)


@pytest.mark.parametrize("corner", [0.0, 1e-20])
def test_solve_pivots(corner):
    right = np.array([1.0, 2.0])
    compiled("solve")(right, np.array([[corner, 1.0], [-1.0, 1.0]]))
    assert_array_equal(right, [-1.0, 1.0])


def test_a_singular_system_gives_no_finite_answer_and_no_exception():
    right = np.array([1.0, 2.0])
    compiled("solve")(right, np.ones((2, 2)))
    assert not np.isfinite(right).any()


def test_unsigned_keeps_an_index():
    assert [compiled("unsigned")(i) for i in (0, 7, 2**40)] == [0, 7, 2**40]
