import numpy as np
import pytest

from leastaction.native.lanes import WIDTH

SENTINEL = 12345.0


class Arrays:
    """Random arrays, each between two margins that no kernel may read or write."""

    def __init__(self):
        self._random, self._margins = np.random.default_rng(0), []

    def __call__(self, *shape):
        size = int(np.prod(shape))
        room = np.full(size + 2 * WIDTH + 1, SENTINEL)
        room[WIDTH + 1 : -WIDTH] = self._random.normal(size=size)
        self._margins += [room[: WIDTH + 1], room[-WIDTH:]]
        return room[WIDTH + 1 : -WIDTH].reshape(shape)

    def margins_are_intact(self):
        return all((margin == SENTINEL).all() for margin in self._margins)


@pytest.fixture
def array():
    arrays = Arrays()
    yield arrays
    assert arrays.margins_are_intact()
