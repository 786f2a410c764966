"""The weights and windows of labels, in the rows' table and in a lab's."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_equal

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.feed import Feed
from leastaction.tables.formats.frame import Frame
from leastaction.tables.reading import Reading


def test_a_weight_of_0_is_no_label_whatever_the_cell_holds(read):
    text = "t;a;W;y\n0;1;0,5;1\n1;2;;2\n2;3;0,0;spilt\n3;4;false;4\n"
    got = read(text, weight="w", na=["0"])
    assert (list(got.X), got.reading.weight) == (["a"], "W")
    assert_equal(got.Y[:, 0], [1, 2, nan, nan])
    assert_equal(got.weight[:2], [0.5, nan])
    assert read("t,w,y\n0,1,on\n1,0,7\n2,1,off\n", weight="w").reading.classes == ["off", "on"]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        *(("8h", 28800), ("1h30m", 5400), ("1,5 hours", 5400), ("90", 90), ("0,5", 0.5)),
        *(("8:00", 28800), ("1 days 00:00:30", 86430), ("0", 0), ("", nan), ("-", nan)),
    ],
)
def test_the_spellings_of_a_window(read, cell, seconds):
    got = read(f"t;a;span;y\n2024-03-01;1,5;{cell};1\n", sample_window="span")
    assert list(got.X) == ["a"]
    assert_equal(got.window, [seconds])


def test_a_bare_window_is_in_the_unit_of_the_times(read):
    text = "t,span,y\n1711900800000,500,1\n1711900801000,2s,1\n"
    assert_equal(read(text, sample_window="span").window, [0.5, 2])
    assert_equal(read(text, sample_window="250", ignore=["span"]).window, [0.25, 0.25])
    frame = pd.DataFrame({"t": [1711900800000], "span": pd.to_timedelta(["8h"]), "y": [1]})
    (batch,) = Feed(Frame(frame, "frame"), Reading(["y"], sample_window="span")).batches()
    assert_equal(batch.window, [28800])


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("-1", {"weight": "c"}, "line 3, column 'c': '-1' is negative"),
        ("high", {"weight": "c"}, "line 3, column 'c': 'high' is not a number"),
        ("inf", {"weight": "c"}, "line 3, column 'c': 'inf' is infinite"),
        ("-1", {"sample_window": "c"}, "line 3, column 'c': '-1' is not a length"),
        ("inf", {"sample_window": "c"}, "line 3, column 'c': 'inf' is not a length"),
        ("a shift", {"sample_window": "c"}, "line 3, column 'c': 'a shift' is not a length"),
        ("8h", {"sample_window": "c"}, "line 3, column 'c': '8h' has a unit"),
        ("1", {"sample_window": "8h"}, "--sample-window 8h has a unit"),
        ("1", {"sample_window": "8 shifts"}, "no column '8 shifts'.*or give a length"),
        ("1", {"sample_window": "2", "task": "classification"}, "classes have no mean"),
        ("1", {"weight": "d"}, "no column 'd' for --weight"),
        ("1", {"weight": "c", "inputs": ["c"]}, "named twice, in --inputs and --weight"),
    ],
)
def test_what_is_refused(read, cell, options, message):
    with pytest.raises(InputError, match=message):
        read(f"t,c,y\n0,1,1\n1,{cell},2\n", **options)


ROWS = "t,a,w\n" + "".join(f"{10 * i},{i},7\n" for i in range(5))


def test_a_result_brings_its_own_and_a_retest_of_no_weight_replaces_nothing(read):
    lab = "t,y,w,span\n33,4,2,20\n12,1,,\n33,5,0,30\n21,2,1,5\n21,3,0.5,8\n"
    got = read(ROWS, lab, weight="w", sample_window="span")
    assert list(got.X) == ["a"]
    assert_equal(got.Y[:, 0], [nan, 1, 3, 4, nan])
    assert_equal(np.c_[got.weight, got.window][1:4], [[nan, nan], [0.5, 8], [2, 20]])
    assert list(read(ROWS, lab, weight="w", inputs=["a", "w"]).X) == ["a", "w"]


def test_results_that_must_share_a_row_and_its_weight_are_pointed_out(read):
    lab = "t,y,z,w\n10,1,,2\n10,,5,3\n20,1,,2\n21,7,,9\n30,1,,\n30,,2,1\n"
    got = read(ROWS, lab, targets=["y", "z"], weight="w")
    assert any("another target's result on the same row: 1." in x for x in notes(got.feed))


def test_results_on_stopped_rows_are_counted_apart(read):
    counts = read(ROWS, "t,y\n1,1\n11,2\n21,3\n", valid_when="a > 0").feed.lab.counts()
    assert (counts["used"], counts["stopped"], counts["earlier_run"]) == (2, 1, 0)
