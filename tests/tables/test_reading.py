"""From a file's text to arrays: what is read, and what is refused with which words."""

import csv
import json
from dataclasses import asdict

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.formats import reader
from leastaction.tables.reading import Reading


def test_numbers_missing_values_and_stray_spaces(read):
    table = read('\ufeffa, Y ,b\r\n1,2.6,NA\r\n\r\n -1e-3 , ,"4" \r\n?,null,#DIV/0!\r\n−2,-,true')
    assert (table.reading.time, table.reading.targets, list(table.X)) == ([], ["Y"], ["a", "b"])
    assert_array_equal(table.t, range(4))
    assert_array_equal(table.X, [[1, nan], [-1e-3, 4], [nan, nan], [-2, 1]])
    assert_array_equal(table.Y[:, 0], [2.6, nan, nan, nan])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "2", "3", "2,6"], {}, [1, 2, 3, 2.6]),
        (["1,234", "1", "0,5"], {}, [1.234, 1, 0.5]),
        (["1,234", "1", "0.5"], {}, [1234, 1, 0.5]),
        (["1.234", "1", "-1.234,5"], {}, [1234, 1, -1234.5]),
        (["1.234", "2.345"], {}, [1.234, 2.345]),
        (["1.234", "0", "-999"], {}, [1.234, 0, -999]),
        (["1.234", "2", "2.5"], {}, [1.234, 2, 2.5]),
        (["915", "1.057"], {"decimal": ","}, [915, 1057]),
        (["1\xa0234,5", "1'234"], {}, [1234.5, 1234]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["-200", "-200,0", "2,5", "Bad"], {"na": ["-200", "bad"]}, [nan, nan, 2.5, nan]),
        (["-999,9", "2,5"], {"na": ["-999.9"]}, [nan, 2.5]),
        (["0", "1e300", "inf", "2"], {"na": ["0", "1e300", "inf"]}, [nan, nan, nan, 2]),
    ],
)
def test_numbers_as_they_are_written(read, cells, options, expected):
    table = read("a;y\n" + "".join(f"{cell};{cell}\n" for cell in cells), **options)
    assert_array_equal(table.X.a, expected)
    assert_array_equal(table.Y[:, 0], expected)


@pytest.mark.parametrize("seed", range(3))
def test_random_tables_come_back_exactly(read, tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, 4)) * 10.0 ** rng.integers(-300, 149, (40, 4))
    values[:, 1:][rng.random((40, 3)) < 0.2] = nan
    with (tmp_path / "in.csv").open("w", newline="") as text:
        writer = csv.writer(text, quoting=csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL)
        writer.writerow(["a", "y", "b,\nc", "z"])
        writer.writerows([None if np.isnan(v) else v for v in row] for row in values.tolist())
    table = read(None, targets=["z,y"])
    assert_array_equal(table.X, values[:, [0, 2]])
    assert_array_equal(table.Y, values[:, [3, 1]])


def test_a_blank_line_in_a_one_column_file_is_a_row(read):
    table = read("y\n1,5\n\n3,5\n")
    assert table.X.shape == (3, 0)
    assert_array_equal(table.Y[:, 0], [1.5, nan, 3.5])


def test_inputs_are_chosen_or_left_out(read):
    text = "a,b,T,t,y\n1,2,3,4,5\n"
    assert read(text, inputs=["T,A"]).X.to_dict("list") == {"T": [3], "a": [1]}
    assert list(read(text, ignore=["a", " B"]).X) == ["T"]


def test_a_category_is_missing_until_it_appears(read):
    table = read("wind,y\n-,1\nNW,1\n,1\n SE,1\nNW,1\nNone,1\n")
    assert list(table.X) == ["wind=NW", "wind=SE", "wind=None"]
    expected = [[nan, 1, nan, 0, 1, 0], [nan, nan, nan, 1, 0, 0], [nan] * 5 + [1]]
    assert_array_equal(table.X.T, expected)


def test_an_accent_is_the_same_however_it_is_composed(read):
    table = read("k,y\nsüd,é\nsu\u0308d,e\u0301\n")
    assert (list(table.X), table.Y.tolist()) == (["k=süd"], ["é", "é"])


def test_what_may_be_meant_otherwise_is_pointed_out(read):
    rows = [f"{-200 if i == 5 else i},{-190 - i},{'On' if i % 2 else 'on.'},1" for i in range(20)]
    text = "\n".join(["a,b,k,y", *rows])
    said = " ".join(notes(read(text).feed))
    assert "'k' holds both 'on.' and 'On', which were kept apart" in said
    assert ("'a' holds -200" in said) == (reader.CHUNK_CELLS > 80)
    assert "-200" not in " ".join(notes(read(text, ignore=["a"]).feed))


@pytest.mark.parametrize(
    "text",
    ["time,a,y\n,-,-\n2024-01-01,1,2\n", '# log\n{"time": "2024-01-01", "a": 1, "y": 2}\n// end\n'],
)
def test_dashes_for_units_and_comments_among_json_are_no_rows(read, text):
    assert read(text).X.to_dict("list") == {"a": [1]}


def test_numbers_are_categories_on_request(read):
    table = read("grade,y\n1,1\nA,1\n1.0,1\n", categorical=["grade"])
    assert_array_equal(table.X[["grade=1", "grade=A"]].T, [[1, 0, 1], [nan, 1, 0]])


def test_the_calendar_follows_the_local_clock(read):
    local = read("time,y\n2024-07-02 06:00,1\n", calendar=True).X
    phases = 2 * np.pi * np.array([0.25, 1.25 / 7, 183.25 / 366])
    assert_allclose(local.iloc[0], np.ravel([np.sin(phases), np.cos(phases)], "F"), atol=1e-9)
    assert read("time,y\n2024-07-02 06:00+02:00,1\n", calendar=True).X.equals(local)
    assert read("time,y\n1719892800,1\n", calendar=True, timezone="Europe/Rome").X.equals(local)


def test_a_stored_reading_settles_what_a_later_file_cannot(read):
    first = read("When;a;kind;y\n13/01/2024;0,5;p;on\n14/01/2024;1;q;off\n", na=["-1"])
    stored = Reading(**json.loads(json.dumps(asdict(first.reading))))
    assert stored == first.reading
    later = read("Y\tKIND\tnew\tA\twhen\non\tq\t7\t1,234\t01/02/2024\n", reading=stored)
    assert later.X.to_dict("list") == {"a": [1.234], "kind=p": [0], "kind=q": [1]}
    assert later.t == np.datetime64("2024-02-01")
    assert later.reading == stored
    with pytest.raises(InputError, match="no column 'kind' for the model"):
        read("When,a,y\n01/02/2024,1,on\n", reading=stored)


def test_bad_rows_are_skipped_in_place_and_leave_no_trace(read):
    rows = [b"1,1,p,1", b"9,1x1,p,1", b'2,"2,p,1', b"2,2,q,2", b"3,3", b"9,3,r,?!", b"1,1,p,1"]
    rows += [b"3,3,\xff,3", b",3,p,3", b"4,4,p,4"]
    table = read(b"\n".join([b"t,a,k,y", *rows]), time=["t"], skip_bad_rows=True, encoding="utf-8")
    assert np.flatnonzero(table.good).tolist() == [0, 3, 9]
    assert table.feed.rows.skipped == 7
    assert_array_equal(table.t, [1, 2, 4])
    assert list(table.X) == ["a", "k=p", "k=q"]


def test_equal_numbers_are_one_class(read):
    table = read("a,y\n0,10\n0,1\n0,\n0,1.0\n0, off\n0,1e1\n0,2\n", task="classification")
    assert table.feed.classes == ["1", "2", "10", "off"]
    assert table.Y.tolist() == ["10", "1", None, "1", "off", "10", "2"]


def test_long_numbers_stay_distinct_classes(read):
    assert (
        len(read("y\n9007199254740992\n9007199254740993\n", task="classification").feed.classes)
        == 2
    )


def test_the_task_is_settled_by_labels_however_late(read):
    assert read("a,y\n" + "0,\n" * 20 + "0,on\n0,None\n").feed.classes == ["None", "on"]
    assert read("a,y\n" + "0,\n" * 20 + "0,1\n").feed.classes is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "in.csv: there is no such file"),
        ("", {}, "in.csv: the file is empty"),
        (b"a,y\n1,1\n\xb5,1\n", {"encoding": "utf-8"}, "line 3: this is not utf-8 .* --encoding"),
        (b"\x1f\x8b\x08\0\0", {}, "gzip data is damaged"),
        (b"PK\x03\x04", {}, "cannot read it as xlsx"),
        ('{"y": 1}\n{"y": 2\n', {}, "line 2: this is not one JSON object"),
        ('[\n  {"y": 1}\n]\n', {}, "line 1: .* JSON Lines"),
        ('[{"y": 1}, {"y": 2}]', {}, "line 1: .* JSON Lines"),
        ('{\n  "y": [1, 2]\n}\n', {}, "line 1: .* JSON Lines"),
        ("a,y\n1,2\n1\0,2\n", {}, "line 3: it holds a NUL"),
        ("a:y\n1:2\n", {}, "one column 'a:y'; see --separator"),
        ("a;y\n1,234;2\n", {}, "line 2, column 'a': the comma .* --decimal"),
        ("a;y\n1,5;2\n1.5;2\n", {}, "line 3, column 'a': '1.5' lacks the file's decimal mark"),
        ("a,y\n1.5,2,5\n2.5,3,5\n", {}, "line 2: the header has 2 cells"),
        ("a,y\n1,2\n3,2\n12 kW,2\n", {}, "line 4, column 'a': '12 kW' is not a number"),
        ("a,y\n1,(45)\n", {}, r"line 2, column 'y': '\(45\)' is not a number"),
        ("a,y\n" + "off,1\n" * 30 + "2,1\n", {}, "line 32, column 'a': .* --na 'off'"),
        ("a,y\n1,2\nTotal,2\n", {}, "line 3, column 'a': 'Total'"),
        ("a,y\n1,2\n", {"calendar": True}, "--calendar needs dates"),
        ("a,y\n1,2\n", {"sort": True}, "need a time column"),
        ("t,y\n1,2\n", {"delay": "2h"}, "--delay 2h has a unit"),
        ("t,y\n1,2\n", {"delay": "2 moons"}, "--delay takes"),
        ("t,y\n1,2\n", {"timezone": "Mars"}, "--timezone takes"),
        ("t,y\n1,2\n", {"time_format": "DD/MM"}, "--time-format takes"),
        ("t,y\n1,2\n", {"encoding": "klingon"}, "--encoding takes"),
        ("t,k,y\n2,1,2\n", {"label_time": ["k"]}, "line 2, column 'k': .* before its own row"),
        ("s,y\n01/02/2024,1\n02/02/2024,1\n", {}, "line 2, column 's': .*--time-format dmy or mdy"),
        ("s,y\n13/02/2024,1\n02/14/2024,1\n", {}, "line 3, column 's': .*day first"),
        ("s,y\n2024-03-31 02:30,1\n", {"timezone": "Europe/Rome"}, "line 2, .* does not exist"),
        ("y\n1\n" + "1" * 4_000_001, {"skip_bad_rows": True}, "line 3: .* limit of 4,000,000"),
        ("y" + "".join(f",c{i}" for i in range(10_000)), {}, "10,001 columns, and the limit"),
        (
            "a,y\n" + "".join(f"id{i},1\n" for i in range(251)),
            {"skip_bad_rows": True},
            "line 252, column 'a': .* more than 250 categories",
        ),
        ("a,y\n", {}, "no rows under the header"),
        ("a,y,y\n1,2,3\n", {}, "2 columns are named 'y'; .* --names"),
        ("a,y\n1,2\n1,2,3\n", {}, "line 3: the header has 2 cells, but this row has 3"),
        ('a,y\n1,2\n1,"2\n3,4\n', {}, "line 3: its quotes are not valid CSV"),
        ("a,y\n1,2\n\n1,2\no.5,2\n", {}, "line 5, column 'a': 'o.5' is not a number"),
        ('"a\nb",y\n1,2\n1,x2\n', {}, "line 4, column 'y': 'x2' is not a number; .*--task"),
        ("a,y\n" + "1,offline\n" * 9 + "1,2\n", {}, "line 2, column 'y': 'offline' is not"),
        ("a,y\n1,2\n1_000,2\n", {}, "line 3, column 'a': '1_000' is not a number"),
        ("a,y\n1,2\n-inf,2\n", {}, "line 3, column 'a': '-inf' is infinite"),
        ("a,y\n1,2\n1,1e999\n", {}, "line 3, column 'y': '1e999' is infinite"),
        ("a,target\n1,2\n", {"targets": ["traget"]}, "--target; did you mean 'target'"),
        ("a,y\n1,2\n", {"time": ["y"]}, "'y' is named twice"),
        ("a,y\n1,2\n", {"targets": ["a", "y"], "task": "classification"}, "one --target"),
        ("a,b,y\n2024-01-01,2024-01-02,1\n", {}, "both 'a' and 'b' .* --time"),
        ("s,y\n1,1\n2,1\n3,1\n2,1\n", {"time": ["s"]}, "line 5, .* backwards, from '3' to '2'"),
        ("s,y\n2024-01-02,1\n2024-01-01,1\n", {}, "line 3, column 's': time goes backwards"),
        ("time,y\n1,1\n2,1\n3,1\n2,1\n", {}, "line 5, column 'time': time goes backwards"),
        ("s,y\n1,1\n,1\n", {"time": ["s"]}, "line 3, column 's': the time is missing"),
        ("s,y\n1,1\ninf,1\n", {"time": ["s"]}, "line 3, .* not a finite number"),
        ("s,y\n2024-01-01,1\n,1\n", {}, "line 3, column 's': the time is missing"),
        ("s,y\n2024-01-01,1\n2024-02-30,1\n", {}, "line 3, .* not a time of the form"),
        ("s,y\n2024-01-01,1\nnow,1\n", {}, "line 3, .* not a time of the form"),
        ("s,y\n2024-01-01T00:00Z,1\n2024-01-02T00:00,1\n", {}, "line 3, .* UTC offset"),
        (
            "y\n" + "".join(f"{i}\n" for i in range(1001)),
            {"task": "classification"},
            "line 1002, .* more than 1000 classes",
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_files_are_refused_by_name(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize("head", ["t,a,y\ns,m,kg\n", "\ufefft,a,y\n", '\ufeff"t","a","y"\n'])
def test_files_that_were_joined(read, head):
    assert read(f"{head}1,2,3\n{head}4,5,6\n").Y.tolist() == [[3], [6]]


def test_a_header_in_another_order_is_no_bad_row_to_skip(read):
    with pytest.raises(ValueError, match=r"line 3: the header comes again .* another order"):
        read("t,a,y\n1,2,3\nt,y,a\n4,6,5\n", skip_bad_rows=True)


def test_na_takes_a_list_but_keeps_a_decimal_comma(read):
    table = read("a;y\n-200;9\nBad;99\n1,5;99,9\n", na=["-200,Bad", "99,9"])
    assert table.X.a.isna().tolist() == [True, True, False]
    assert np.isnan(table.Y[:, 0]).tolist() == [False, False, True]


@pytest.mark.parametrize("cells", [("915", "1.057"), ("1.057 W", "12 W"), ("-1.057", "-915")])
def test_a_point_beside_whole_numbers_may_mark_thousands(read, cells):
    text = "a;y\n" + "".join(f"{cell};{row}\n" for row, cell in enumerate(cells))
    with pytest.raises(InputError, match=r"the point in .* could mark decimals or thousands"):
        read(text)
    assert read(text.replace(";", ",")).X.a.abs().min() == 1.057


def test_whole_numbers_in_another_column_leave_the_point_alone(read):
    assert list(read("a;y\n1.057;915\n2.125;12\n").X.a) == [1.057, 2.125]
