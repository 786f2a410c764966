"""A separate table of labels, joined to the rows by time."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from leastaction.errors import InputError

ROWS = "t,a\n10,1\n20,2\n20,3\n30,4\n40,5\n"


def test_every_result_is_used_or_counted(read):
    table = read(ROWS, "t,y,who\n25,2,A\n5,9,B\n20,1,A\n49,3,C\n50,9,A\n31,,A\n")
    assert_array_equal(table.Y[:, 0], [nan, nan, 1, nan, 3])
    assert_array_equal(table.known_at, [10, 20, 20, 30, 49])
    counts = {"used": 2, "before_first_row": 1, "after_last_row": 1, "same_row": 1}
    assert table.feed.lab.counts() == counts | {
        "earlier_run": 0,
        "in_gap": 0,
        "retested": 0,
        "unknown_device": 0,
    }


def test_targets_on_separate_lines_share_a_row_and_wait_for_the_later(read):
    table = read(ROWS, "t,y,z\n31,1,\n33,,2\n", targets=["y", "z"], delay="4")
    assert_array_equal(table.Y[3], [1, 2])
    assert table.known_at[3] == 37


@pytest.mark.parametrize("seed", range(3))
def test_the_join_is_that_of_pandas(read, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"t": rng.integers(0, 5, 60).cumsum(), "a": range(60)})
    lab = pd.DataFrame({"s": np.sort(rng.choice(rows.t.max(), 40, replace=False)), "y": range(40)})
    joined = pd.merge_asof(lab, rows, left_on="s", right_on="t").dropna().groupby("a").y.first()
    table = read(rows.to_csv(index=False), lab[::-1].to_csv(index=False), sample_time=["s"])
    assert_array_equal(table.Y[:, 0], joined.reindex(range(60)))


def test_each_table_has_its_own_form_and_unclear_dates_follow_the_rows(read):
    rows = "Date,y\n31/01/2024,5\n01/02/2024,5\n02/02/2024,5\n"
    lab = "Lab\n\ntaken;reported;Y\n01/02/2024 08:00;03/02/2024;high\n"
    table = read(rows, lab, label_time=["reported"])
    assert table.Y.tolist() == [None, "high", None]
    assert table.known_at[1] == np.datetime64("2024-02-03")
    assert (list(table.X), table.feed.rows.unread) == ([], ["y"])
    assert read(rows, lab, reading=table.reading).Y.tolist() == [None, "high", None]


@pytest.mark.parametrize(
    ("rows", "lab", "message"),
    [
        ("a\n1\n", "t,y\n1,1\n", "in.csv: --labels needs a time column"),
        (ROWS, "s,y\n1,1\n", "lab.csv: .* --sample-time"),
        (ROWS, "t,y\n1,\n", "lab.csv, column 'y': it has no labels"),
        (ROWS, "t,y\n2024-01-01,1\n", "only one has dates"),
        ("t\n2024-01-01\n", "t,y\n2024-01-01T00:00Z,1\n", "give --timezone"),
    ],
)
def test_tables_that_cannot_be_joined(read, rows, lab, message):
    with pytest.raises(InputError, match=message):
        read(rows, lab)


def test_messages_about_its_time_name_its_own_option(read):
    with pytest.raises(InputError, match=r"lab\.csv: both 'a' and 'b' .* --sample-time"):
        read(ROWS, "a,b,y\n2024-01-01,2024-01-02,1\n")
