"""Cells as instruments write them: status words, limits, units and codes."""

import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.formats import reader


def both(cells):
    """The cells as an input and as the target."""
    return "a;y\n" + "".join(f"{cell};{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "I/O Timeout", "2", "unavailable"], [1, nan, 2, nan]),
        (["1", "[-11059] No Good Data", "Err 12", "####", "2", "3"], [1, nan, nan, nan, 2, 3]),
        (["Shutdown"] * 300 + ["1", "2", "3"], [nan] * 300 + [1, 2, 3]),
        (["60", "<50", "< 0.5", "≤4", "<=1e-2"], [60, 25, 0.25, 2, 0.005]),
        (["<0,5", "2"], [0.25, 2]),
        (["61,3 °C", "-2°C", "Bad", "1.234,5 ℃"], [61.3, -2, nan, 1234.5]),
        (["45%", "7.5 %", "NA"], [45, 7.5, nan]),
        (["12kW", "15kW", "14kW"], [12, 15, 14]),
        (["1.5 mmol/mol", "<1", "<2 mmol/mol"], [1.5, 0.5, 1]),
        (["3 m3/h", "4 m³/h"], [3, 4]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["'-0.04", "1", "'-1e3"], [-0.04, 1, -1000]),
        (["'-0,5 bar", "1 bar"], [-0.5, 1]),
    ],
)
def test_cells(read, cells, expected):
    table = read(both(cells))
    assert_array_equal(table.X.a, expected)
    assert_array_equal(table.Y[:, 0], expected)


@pytest.mark.parametrize(
    "cell", ["6l.3", "1.2.3", "12..5", "O.5", "1e", "x12", "1-2", ">>90", "<-5", "12 3", "5 approx"]
)
def test_a_garbled_number_is_refused_even_on_the_first_row(read, cell):
    with pytest.raises(InputError, match="line 2, column 'a'"):
        read(f"a;y\n{cell};1\n1.5;1\n2.5;1\n")
    assert read(None, skip_bad_rows=True).X.a.tolist() == [1.5, 2.5]


@pytest.mark.parametrize("cell", ["1.2 MW", "1.2 kw", "950"])
def test_mixed_units_are_refused(read, cell):
    with pytest.raises(InputError, match=r"line 4, column 'a': .* is not in 'kW'"):
        read(both(["1.5 kW", "2.5 kW", cell]))


def test_a_later_file_may_lack_the_unit_but_not_have_another(read):
    first = read(both(["61.5 °C"]))
    second = read(both(["62"]), reading=first.reading)
    with pytest.raises(InputError, match="its unit is '°F', but the model has learned it in '°C'"):
        read(both(["140.5 °F"]), reading=second.reading)


def test_words_and_limits_are_counted_once_and_not_on_bad_rows(read):
    rows = ["1,1", "Bad,2", "Bad,1..2", "<5,3", "No Data,4", "Bad,5", "2,<1", "3,6", "<5,7"]
    table = read("\n".join(["a,y", *rows]), skip_bad_rows=True, valid_when="a > 0")
    said = " ".join(notes(table.feed))
    assert "of a, taken as missing: 'Bad' 2, 'No Data' 1." in said
    assert "half of it: a 2, y 1." in said


def test_names_with_digits_stay_categories_and_a_stray_number_among_them_is_refused(read):
    assert list(read("a,y\n1A,1\n2A,1\n3A,1\n").X) == ["a=1A", "a=2A", "a=3A"]
    with pytest.raises(InputError, match=r"line 2, column 'a': '1' is a number, .* --categorical"):
        read("a,y\n1,1\nA,1\nB,1\nA,1\n")


@pytest.mark.parametrize("code", ["-7999", "6999", "-9999.9", "-888.8", "-32767", "1e+30"])
def test_a_code_far_from_the_rest_is_pointed_out(read, code):
    table = read(both([*range(20), code]))
    assert (f"give --na {code}." in " ".join(notes(table.feed))) == (reader.CHUNK_CELLS > 80)
    assert "--na" not in " ".join(notes(read(both(range(7980, 8000))).feed))


@pytest.mark.parametrize("word", ["???", "-----", "//", "Error(3)", "-1.#IND", "1.#QNAN"])
def test_an_instruments_sign_for_no_reading_is_missing(read, word):
    table = read(f"a,y\n1.5,1\n2.5,2\n{word},3\n")
    assert table.X["a"].isna().tolist() == [False, False, True]


def test_a_unit_may_be_one_over_another(read):
    table = read("a,y\n1450 1/min,1\n1460 1/min,2\n1470.5 1/min,3\n")
    assert table.X["a"].tolist() == [1450, 1460, 1470.5]


def test_a_limit_may_have_a_wide_sign(read):
    assert read("a,y\n1,3\n2,＜5\n").Y[:, 0].tolist() == [3, 2.5]
