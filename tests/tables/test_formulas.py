"""--derive: what its text means, and what is refused."""

import re

import numpy as np
import pytest

from leastaction.errors import InputError
from leastaction.tables.account import describe, notes
from leastaction.tables.formula import DEEPEST, LONGEST, MOST_FORMULAS, MOST_SIGNS

NAN = np.nan
TABLE = """t,a,feed rate,FI-1.PV,state,y
0,4,2,1,run,1
1,0,-1,2,run,2
2,,180,3,stop,3
"""


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("a/feed rate", [2, 0, NAN]),
        ("A-1-Feed_Rate*2", [-1, 1, NAN]),
        ("-a**2 + 2**-1", [-15.5, 0.5, NAN]),
        ("2**t**2", [1, 2, 16]),
        ("12/(t+1)/2e0−1e-0", [5, 2, 1]),
        ("`FI-1.PV` * .5", [0.5, 1, 1.5]),
        ("sqrt(a) + abs(feed rate) + LOG(exp(t))", [4, 2, NAN]),
        ("min(a, t, 3) + max(a,1)", [4, 1, NAN]),
        ("sind(90*t) + 2*cosd(90*t)", [2, 1, -2]),
        ("log(a)", [np.log(4), NAN, NAN]),
        ("1/(1/a)", [4, NAN, NAN]),
        ("min(1/a, 1)", [0.25, NAN, NAN]),
        ("a**0", [1, 1, NAN]),
        ("feed rate**0.5 * 0", [0, NAN, 0]),
        ("t/sind(180*t)", [NAN, NAN, NAN]),
        ("(t+8)**9**9**9", [NAN, NAN, NAN]),
        ("1e300*t", [0, NAN, NAN]),
        ("+".join("t" * (MOST_SIGNS + 1)), [0, 101, 202]),
        ("abs(" * DEEPEST + "t" + ")" * DEEPEST, [0, 1, 2]),
    ],
    ids=lambda text: str(text)[:25],
)
def test_the_values_of_a_formula(read, formula, values):
    np.testing.assert_allclose(read(TABLE, derive=[f"x = {formula}"]).X["x"], values)


def test_other_formulas_and_options_may_name_a_derived_column(read):
    derive = ["twice = 2*a", "`a, more` = Twice + 1", "z = t"]
    got = read(TABLE, derive=derive, inputs=["FI-1.PV,TWICE", "a, more"], valid_when="z != 1")
    assert list(got.X) == got.reading.inputs == ["FI-1.PV", "twice", "a, more"]
    np.testing.assert_equal(got.X["a, more"].to_numpy(), [9, 1, NAN])
    assert got.valid.tolist() == [True, False, True]
    assert dict(describe(got.feed))["ignored"] == "a, feed rate, state, z"
    got = read(TABLE, derive=derive, ignore=["a,twice,state", "z"])
    assert list(got.X) == ["feed rate", "FI-1.PV", "a, more"]


def test_a_column_that_only_a_formula_needs_is_read_as_any_other(read):
    text = "t;a;y\n0;1,5 kg;1\n1;Bad;2\n2;-9;3\n3;-4,5 kg;4\n"
    got = read(text, derive=["x = 2*a", "z = a"], ignore=["a"], na=["-9"])
    np.testing.assert_equal(got.X["x"].to_numpy(), [3, NAN, NAN, -9])
    assert "Words among the numbers of a, taken as missing: 'Bad' 1." in notes(got.feed)


def test_a_counter_rises_over_blanks_bad_rows_and_restarts(read):
    totals = ["5", "7", "", "10", "1..2", "10", "3", "Bad", "4"]
    text = "t,total,y\n" + "".join(f"{t},{x},1\n" for t, x in enumerate(totals))
    got = read(text, derive=["a = increase(total)", "b = 2*increase(Total)"], skip_bad_rows=True)
    np.testing.assert_equal(got.X["a"].to_numpy(), [NAN, 2, NAN, 3, 0, 3, NAN, 1])
    np.testing.assert_equal(got.X["b"].to_numpy(), 2 * got.X["a"].to_numpy())


def test_the_tags_of_a_long_table_may_be_in_a_formula(read):
    text = "t,tag,value\n0,a,1\n0,b,2\n0,y,1\n1,a,3\n1,y,2\n"
    got = read(text, long=["tag,value"], derive=["x = a/b"], inputs=["x"])
    assert got.X.to_dict("list") == {"x": [0.5, 1.5]}


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        ("a / 2", "takes a name and a formula"),
        (" = a", "takes a name and a formula"),
        ("x = ", "expected a column"),
        ("x = 2 + 2", "names no column"),
        ("x = a ^ 2", "write ** for a power"),
        ("x = a * 1,5", "as in 1234.5"),
        ("x = a > 1", "expected + - * / or **"),
        ("x = 'a' * t", "between backticks"),
        ("x = sin(a)", "no function 'sin'; did you mean 'sind'?"),
        ("x = log(a, 2)", "log takes one value"),
        ("x = max(a)", "max takes two values or more"),
        ("x = log(a", "never closed"),
        ("x = __import__('os').system('ls')", "there is no function"),
        ("x = a.__class__", "no column 'a.__class__' for --derive"),
        ("x = FI-1.PV * 2", "'FI-1.PV' could be a column or arithmetic"),
        ("x = state * 2", "'state' holds text"),
        ("x = y / a", "comes with the label"),
        ("y = 2 * a", "'y' is made by --derive"),
        ("a = 2 * t", "it has a column 'a'"),
        ("a = 2 * a", "uses 'a' before it is made"),
        ("x = z;z = a", "uses 'z' before it is made"),
        ("x = a;X = t", "makes 'X' twice"),
        ("x = " + "(" * 900 + "a" + ")" * 900, f"{DEEPEST} deep"),
        ("x = " + "-" * 900 + "a", f"{DEEPEST} deep"),
        ("x = " + "a**" * 600 + "a", f"{DEEPEST} deep"),
        ("x = " + "a+" * 900 + "a", f"the limit is {MOST_SIGNS} signs"),
        ("x = " + "a+" * 9000 + "a", f"the limit is {LONGEST:,}"),
        (";".join(f"x{k} = a" for k in range(999)), f"the limit is {MOST_FORMULAS}"),
    ],
    ids=lambda text: text[:25],
)
def test_a_formula_that_is_unclear_is_refused(read, derive, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(TABLE, derive=derive.split(";"))
