"""--valid-when: what its text means, and which rows it stops."""

import re

import pandas as pd
import pytest

from leastaction.errors import InputError
from leastaction.tables.formula import DEEPEST, LONGEST
from leastaction.tables.formula import condition as parse

TABLE = """t,feed,FI-1.PV,low limit,flow (t/h),state,pump,y
0,20,1,5,-3,Run,true,1
1,5,2,5,-1,STOP,false,2
2,,3,5,0,run,true,3
3,95,4,100,2,,NA,4
"""


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("feed > 10", "03"),
        ("FEED>=20", "03"),
        ("feed ≤ 2e1", "01"),
        ("feed = 5", "1"),
        ("feed == 5.0", "1"),
        ("feed != 5", "03"),
        ("feed <> 5", "03"),
        ("10 < feed < 90", "0"),
        ("FI-1.PV > 2", "23"),
        ("feed > low limit", "0"),
        ("feed = low_limit", "1"),
        ("`flow (t/h)` > -2", "123"),
        ("`flow (t/h)`<−.5", "01"),
        ("state = 'run'", "02"),
        ('state != "stop"', "02"),
        ("pump = true", "02"),
        ("pump = 'false'", "1"),
        ("t > 0 and t < 3", "12"),
        ("t = 0 or t = 1 and feed > 50", "0"),
        ("(t = 0 OR t = 3) AND feed > 50", "3"),
        ("not t = 0 and t < 3", "12"),
        ("not (feed <= 10)", "03"),
        ("feed > 10 or t = 2", "023"),
        ("not (feed > 10 and t = 0)", "123"),
        ("feed > 10 or feed = ''", "023"),
        ("state != ''", "012"),
        ("feed / FI-1.PV > 10", "03"),
        ("(feed + 5)/2 >= 12.5 and (t < 3)", "0"),
        ("abs(feed - 20) < 16", "01"),
        ("increase(FI-1.PV) = 1", "123"),
        ("log(t) = ''", "0"),
    ],
)
def test_the_rows_that_meet_a_condition(read, condition, rows):
    valid = read(TABLE, valid_when=condition).valid
    assert "".join(str(row) for row in range(4) if valid[row]) == rows


def test_a_stop_says_whether_the_condition_failed_or_could_not_be_known(read):
    assert read(TABLE, valid_when="Feed >  10").stops.tolist() == [
        *("", "Feed > 10 does not hold"),
        *("feed is missing, so the condition cannot be known", ""),
    ]


def test_its_column_need_not_be_an_input_and_is_read_as_any_other(read):
    text = "t;a;feed;y\n0;1;10,5;1\n1;2;9,5;2\n2;3;-999;3\n"
    got = read(text, valid_when="feed > 10.25 or feed < 0", ignore=["feed"], na=["-999"])
    assert (list(got.X), got.valid.tolist()) == (["a"], [True, False, False])
    options = {"valid_when": "feed > 10", "ignore": ["feed"]}
    assert read("t,feed,y\n0,Bad,1\n1,11 t/h,2\n", **options).valid.tolist() == [False, True]
    with pytest.raises(InputError, match=r"line 3, column 'feed': '1.+2' is not a number"):
        read("t,feed,y\n0,11,1\n1,1..2,2\n", **options)
    with pytest.raises(InputError, match="line 2, column 'feed': 'on' is not a number"):
        read("t,feed,y\n0,on,1\n1,off,2\n", **options)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("", "expected a column"),
        ("feed", "expected a comparison"),
        ("feed >", "at the end of 'feed >'"),
        ("feed > 10 and", "expected a column"),
        ("feed > 10,5", "as in 1234.5"),
        ("feed > 10 && t > 1", "write and"),
        ("feed => 10", "write >="),
        ("(feed > 10", "never closed"),
        ("feed > 10)", "closes nothing"),
        ("state = 'run", "never closed"),
        ("flow (t/h) > 1", "between backticks"),
        ("'feed' > 10", "between backticks"),
        ("state > 'a'", "only = or !="),
        ("feed > 1e999", "too large"),
        ("fead > 10", "no column 'fead' for --valid-when; did you mean 'feed'?"),
        ("state = run", "text goes between quotes"),
        ("feed/t > 0", "a sign of arithmetic between spaces"),
        ("feed + (t > 1) > 0", "a comparison is no number"),
        ("feed and t > 1", "expected a comparison"),
        ("state > 1", "'Run' is not a number"),
        ("y > 0", "comes with the label"),
        ("__import__('os').getcwd() = 1", "there is no function"),
        ("(" * 900 + "feed > 1" + ")" * 900, f"{DEEPEST} deep"),
        ("not " * 400 + "feed > 1", f"{DEEPEST} deep"),
        ("feed > 1 or " * 200 + "t > 1", f"the limit is {LONGEST:,}"),
    ],
    ids=lambda text: text[:25],
)
def test_a_condition_that_is_unclear_is_refused(read, condition, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(TABLE, valid_when=condition)


@pytest.mark.parametrize("condition", ["a > 0.1", "a <= 0.7", "a = 0.3", "a = '0.3'", "a = b"])
def test_single_precision_compares_as_the_same_numbers_in_csv(read, condition):
    values = [0.1, 0.3, 0.7, None]
    frame = pd.DataFrame({"t": range(4), "a": values, "b": values, "y": 1}).astype({"a": "float32"})
    expected = read(frame.to_csv(index=False), valid_when=condition).valid.tolist()
    assert read(frame.to_parquet(), valid_when=condition).valid.tolist() == expected


def test_a_condition_at_the_limits_is_read():
    parse("(" * DEEPEST + "a > 1" + ")" * DEEPEST)
    parse(("a>1 or " * 280 + "a>1").ljust(LONGEST))
