import copy
import pickle

import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

from leastaction.native.compiler import Entry, kernel
from leastaction.native.state import Floats, Ints, Kept, State

DUPLICATES = [copy.deepcopy, lambda state: pickle.loads(pickle.dumps(state))]


class Counter(State):
    step: float
    total: Kept[float] = 0.0
    calls: Kept[int] = 0
    odd: bool = False
    values: Kept[Floats]
    grid: Floats
    places: Ints

    @kernel
    def amount(self):
        return self.step

    @kernel
    def advance(self):
        self.total += self.amount()
        self.calls += 1
        self.odd = not self.odd
        for place in self.places:
            self.values[place] += self.amount()
        self.grid[self.grid.shape[0] - 1, self.grid.shape[1] - 2] = self.values.size


class Doubler(Counter):
    factor: int = 2

    @kernel
    def amount(self):
        return self.factor * self.step


class Tree(State):
    first: Counter
    others: tuple[Counter, ...]

    @kernel
    def advance(self):
        self.first.advance()
        for other in self.others:
            other.advance()


@Entry
def advance(state):
    state.advance()


def counter(kind=Counter, step=0.5, **fields):
    arrays = {"values": np.zeros(3), "grid": np.zeros((2, 3)), "places": np.array([0, 2])}
    return kind(step=step, **arrays | fields)


def tree():
    return Tree(first=counter(Doubler), others=(counter(step=1.0), counter(step=3.0)))


def totals(state):
    return [member.total for member in (state.first, *state.others)]


def test_python_and_kernels_share_numbers():
    state = counter()
    advance(state)
    assert (state.total, state.calls, state.odd) == (0.5, 1, True)
    state.step, state.calls = -2, -(2**60)
    advance(state)
    assert (state.total, state.calls, state.odd) == (-1.5, 1 - 2**60, False)
    assert [type(value) for value in (state.step, state.calls, state.odd)] == [float, int, bool]


def test_python_and_kernels_share_arrays():
    state = counter()
    state.values[0], state.places[1] = 10.0, 1
    advance(state)
    assert_array_equal(state.values, [10.5, 0.5, 0.0])
    assert_array_equal(state.grid, [[0, 0, 0], [0, 3, 0]])


def test_a_state_copies_the_arrays_it_is_given_into_the_layout_that_kernels_read():
    values, grid = np.zeros(3), np.arange(6, dtype=np.float32).reshape(3, 2).T
    state = counter(values=values, grid=grid, places=np.array([1, 9, 2], np.int8)[::2])
    advance(state)
    assert not values.any()
    assert_array_equal(state.values, [0.0, 0.5, 0.5])
    assert_array_equal(state.grid, [[0, 2, 4], [1, 3, 5]])
    assert state.grid.dtype == np.float64


def test_arrays_start_on_a_cache_line():
    states = [counter(values=np.zeros(n + 1)[1:]) for n in range(1, 20)]
    assert {array.ctypes.data % 64 for s in states for array in (s.values, s.places)} == {0}


def test_python_may_replace_an_array_by_one_of_another_size():
    state = counter()
    compiled, old = advance.compiled_for(state), state.values
    state.values, state.places, state.grid = np.ones(5), np.array([4]), np.zeros((3, 2))
    compiled(state)
    assert_array_equal(state.values, [1, 1, 1, 1, 1.5])
    assert_array_equal(state.grid, [[0, 0], [0, 0], [5, 0]])
    assert not old.any()


def test_the_class_picks_the_method_even_inside_an_inherited_one():
    plain, doubler = counter(), counter(Doubler)
    advance(plain)
    advance(doubler)
    assert (plain.total, doubler.total) == (0.5, 1.0)


def test_a_kernel_cannot_call_a_method_that_is_no_kernel():
    class Plain(Counter):
        def amount(self):
            return 1.0

    with pytest.raises(TypingError, match="Unknown attribute 'amount'"):
        advance(counter(Plain))


def test_kernels_reach_nested_states_and_those_that_replace_them():
    state = tree()
    advance(state)
    assert totals(state) == [1.0, 1.0, 3.0]
    state.first, state.others = counter(Doubler, factor=10), (*state.others, counter())
    advance(state)
    assert totals(state) == [5.0, 2.0, 6.0, 0.5]


@pytest.mark.parametrize("duplicate", DUPLICATES, ids=["deepcopy", "pickle"])
def test_a_duplicate_goes_on_alone_from_the_same_values(duplicate):
    state = tree()
    advance(state)
    twin = duplicate(state)
    advance(twin)
    assert (totals(state), totals(twin)) == ([1.0, 1.0, 3.0], [2.0, 2.0, 6.0])
    assert_array_equal(state.others[1].values, [3, 0, 3])
    assert_array_equal(twin.others[1].values, [6, 0, 6])


def test_a_shallow_copy_has_its_own_numbers_and_arrays():
    state = counter(total=1.0)
    twin = copy.copy(state)
    advance(twin)
    assert (state.total, state.values[0], twin.total, twin.values[0]) == (1.0, 0.0, 1.5, 0.5)


def test_a_kernel_cannot_assign_an_array():
    @Entry
    def rebind(state):
        state.values = state.grid[0]

    with pytest.raises(TypeError, match="only to numbers, and values is not one"):
        rebind(counter())
