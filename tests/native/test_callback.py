import copy
import math
import pickle

import pytest

from leastaction.native.callback import Callback
from leastaction.native.compiler import Entry


class Unary(Callback):
    argument: float = 0.0
    result: float = 0.0

    def apply_to_fields(self, function):
        self.result = function(self.argument)


@Entry
def twice(callback, x):
    for _ in range(2):
        callback.argument = x
        callback.call()
        if callback.failed:
            return math.nan
        x = callback.result
    return x


def test_one_compiled_kernel_calls_any_function():
    root, successor = Unary(function=math.sqrt), Unary(function=lambda x: x + 1)
    compiled = twice.compiled_for(root, 0.0)
    assert (compiled(root, 16.0), compiled(successor, 16.0)) == (2.0, 18.0)


def test_without_a_function_the_fields_stay():
    assert twice(Unary(function=None, result=7.0), 1.0) == 7.0


@pytest.mark.parametrize("error", [ValueError("no"), KeyboardInterrupt()])
def test_an_exception_waits_outside_the_kernel_and_is_raised_once(error):
    def picky(x):
        if x < 0:
            raise error
        return 2 * x

    callback = Unary(function=picky)
    assert math.isnan(twice(callback, -1.0))
    with pytest.raises(type(error)) as raised:
        callback.raise_failure()
    assert raised.value is error
    callback.raise_failure()
    assert twice(callback, 1.0) == 4.0


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))], ids=["copy", "pickle"]
)
def test_a_duplicate_fills_in_its_own_fields(duplicate):
    callback = Unary(function=math.sqrt)
    twin = duplicate(callback)
    assert twice(twin, 81.0) == 3.0
    assert callback.result == 0.0
