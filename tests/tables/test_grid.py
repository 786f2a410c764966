"""Readings one by one, as rows in which each tag holds its last value."""

import numpy as np
import pytest

from leastaction.errors import InputError
from leastaction.tables.long.grid import Grid


def rows(grid, readings):
    found = [row for reading in readings for row in grid.add(*reading)]
    return found + grid.until(readings[-1][0])


def test_with_no_step_there_is_a_row_for_each_time_and_labels_are_not_held():
    readings = [(1, "a", 5), (1, "y", 7), (2.5, "b", 6), (4, "a", None)]
    assert rows(Grid(None, ["y"]), readings) == [
        (1, {"a": 5, "y": 7}),
        (2.5, {"a": 5, "b": 6}),
        (4, {"a": None, "b": 6}),
    ]


@pytest.mark.parametrize("step", [1, 7, 50])
def test_each_row_has_the_last_values_at_or_before_it(step):
    rng = np.random.default_rng(step)
    times = (rng.integers(0, 12, 200).cumsum() - 300).tolist()
    readings = list(zip(times, rng.choice(list("aby"), 200).tolist(), range(200), strict=True))
    expected = [
        (now, {x: v for t, x, v in readings if t <= now and (x != "y" or t > now - step)})
        for now in range(times[0], times[-1] + 1)
        if now % step == 0
    ]
    assert rows(Grid(step, ["y"]), readings) == expected


def test_tenths_do_not_drift():
    found = rows(Grid(0.1), [(0.1, "a", 1), (0.3, "a", 2), (0.7, "a", 3)])
    assert [(t, x["a"]) for t, x in found][1:4] == [(0.2, 1), (0.3, 2), (0.4, 2)]
    assert found[-1] == (0.7, {"a": 3})


def test_a_clock_can_close_rows_and_a_refused_reading_changes_nothing():
    grid = Grid(10)
    grid.add(5, "a", 1)
    assert grid.until(20) == [(10, {"a": 1}), (20, {"a": 1})]
    for t, message in (4, "older"), (10**9, "limit of 1,000,000 steps"):
        with pytest.raises(InputError, match=message):
            grid.add(t, "a", 2)
    assert grid.add(31, "a", 3) == [(30, {"a": 1})]
