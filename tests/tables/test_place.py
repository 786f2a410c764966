"""An error has its cause and its place as fields, which nothing needs to read out of its text."""

import pickle

import pytest

from leastaction.errors import BackwardsError, DivergenceError, InputError
from leastaction.tables.place import LineOf, Place


def test_a_bad_cell_is_found_by_the_errors_fields(read):
    with pytest.raises(InputError) as caught:
        read("t,a,y\n1,2,3\n2,6l.3,4\n", time=["t"])
    assert caught.value.place == Place("in.csv", 3, "a")
    assert caught.value.cause.startswith("'6l.3'")


@pytest.mark.parametrize("kind", [InputError, BackwardsError, DivergenceError])
def test_the_fields_come_back_from_a_worker(kind):
    (line,) = LineOf.each("march.csv", [7])
    error = pickle.loads(pickle.dumps(kind("it is wrong", place=Place("folder", line))))
    assert (type(error), error.cause, error.place.line) == (kind, "it is wrong", 7)
    assert str(error) == "march.csv, line 7: it is wrong"
