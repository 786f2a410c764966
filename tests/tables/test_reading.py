"""From a file's text to arrays: what is read, and what is refused with which words."""

import csv

import numpy as np
import pytest

from leastaction.errors import InputError
from leastaction.tables import source as source_module
from leastaction.tables.batches import read_batches
from leastaction.tables.roles import assign_roles
from leastaction.tables.source import CsvSource


@pytest.fixture(params=[1, 7, 50_000], ids="{} cells a chunk".format)
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(source_module, "CHUNK_CELLS", request.param)
    monkeypatch.chdir(tmp_path)

    def read(text, targets=("y",), time=None, task=None):
        path = tmp_path / "in.csv"
        if text is not None:
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        source = CsvSource(path.relative_to(tmp_path))
        roles = assign_roles(source, targets, time, task)
        batches = list(read_batches(source, roles))
        t = np.concatenate([batch.t for batch in batches]) if roles.time else None
        X = np.concatenate([batch.X for batch in batches])
        return roles, t, X, np.concatenate([batch.Y for batch in batches])

    return read


def test_numbers_missing_values_and_stray_spaces(read):
    roles, t, X, Y = read('\ufeffa, y ,b\r\n1,2.6,NA\r\n\r\n -1e-3 , ,"4"\r\n,null,nan\r\n')
    assert roles == (None, ["a", "b"], ["y"], None)
    assert t is None
    np.testing.assert_array_equal(X, [[1, np.nan], [-1e-3, 4], [np.nan, np.nan]])
    np.testing.assert_array_equal(Y, [[2.6], [np.nan], [np.nan]])


@pytest.mark.parametrize("seed", range(5))
def test_random_tables_come_back_exactly(read, tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, 4)) * 10.0 ** rng.integers(-300, 300, (40, 4))
    values[rng.random(values.shape) < 0.2] = np.nan
    with (tmp_path / "in.csv").open("w", newline="") as text:
        writer = csv.writer(text, quoting=csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL)
        writer.writerow(["a", "y", "b,\nc", "z"])
        writer.writerows([None if np.isnan(v) else v for v in row] for row in values.tolist())
    _, _, X, Y = read(None, targets=["z", "y"])
    np.testing.assert_array_equal(X, values[:, [0, 2]])
    np.testing.assert_array_equal(Y, values[:, [3, 1]])


def test_a_blank_line_in_a_one_column_file_is_a_row(read):
    _, _, X, Y = read("y\n1\n\n3\n")
    assert X.shape == (3, 0)
    np.testing.assert_array_equal(Y[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["1700000000000000001", "1700000000000000002"],
            [1700000000000000001, 1700000000000000002],
        ),
        (["0", "0", "0.5", "1e3"], [0, 0, 0.5, 1000]),
        (
            ["2024-03-31", "2024-03-31 18:00", "2024-03-31T18:00:00.25"],
            np.array(["2024-03-31", "2024-03-31T18", "2024-03-31T18:00:00.25"], "datetime64[us]"),
        ),
        (
            ["2024-10-27T02:30+02:00", "2024-10-27T02:10+01:00", "2024-10-27T01:20Z"],
            np.array(
                ["2024-10-27T00:30", "2024-10-27T01:10", "2024-10-27T01:20"], "datetime64[us]"
            ),
        ),
    ],
)
def test_times(read, cells, expected):
    _, t, _, _ = read("when,y\n" + "".join(f"{cell},1\n" for cell in cells), time="when")
    assert t.tolist() == np.asarray(expected).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "found"),
    [
        ("when", ["2024-01-01", "2024-01-02"], True),
        ("Time", [1, 2], True),
        ("t", [1, 2], True),
        ("T", [1, 2], False),  # a temperature
        ("time", [5, 2, 7, 1, 4], False),  # a duration
        ("serial", [20240101, 20240102], False),
    ],
)
def test_the_time_column_is_found_only_if_plain(read, name, cells, found):
    roles, *_ = read(f"{name},y\n" + "".join(f"{cell},1\n" for cell in cells))
    assert (roles.time, roles.inputs) == ((name, []) if found else (None, [name]))


def test_equal_numbers_are_one_class(read):
    roles, _, _, Y = read("a,y\n0,10\n0,1\n0,\n0,1.0\n0, off\n0,1e1\n0,2\n", task="classification")
    assert roles.classes == ["1", "2", "10", "off"]
    assert Y.tolist() == ["10", "1", None, "1", "off", "10", "2"]


def test_long_numbers_stay_distinct_classes(read):
    roles, *_ = read("y\n9007199254740992\n9007199254740993\n", task="classification")
    assert len(roles.classes) == 2


def test_the_task_is_settled_by_labels_however_late(read):
    assert read("a,y\n" + "0,\n" * 20 + "0,on\n0,None\n")[0].classes == ["None", "on"]
    assert read("a,y\n" + "0,\n" * 20 + "0,1\n")[0].classes is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "in.csv: there is no such file"),
        ("", {}, "in.csv: the file is empty"),
        ("a,y\n", {}, "no rows under the header"),
        ("a,y\n1,\n", {}, "column 'y': it has no labels"),
        (b"a,y\n\xb5,1\n", {}, "not UTF-8"),
        ("a,a,y\n1,2,3\n", {}, "line 1: 2 columns are named 'a'"),
        ("a,,y\n1,2,3\n", {}, "line 1: column 2 has no name"),
        ("a;y\n1;2\n", {}, "separated by commas"),
        ("a,y\n1,2\n1,2,3\n", {}, "line 3: the header has 2 cells, but this row has 3"),
        ('a,y\n1,2\n1,"2\n3,4\n', {}, "line 3: this is not valid CSV"),
        ("a,y\n1,2\n\n1,2\noops,2\n", {}, "line 5, column 'a': 'oops' is not a number"),
        ('"a\nb",y\n1,2\n1,x\n', {}, "line 4, column 'y': 'x' is not a number; .*--task"),
        ("a,y\n" + "1,offline\n" * 9 + "1,2\n", {}, "line 2, column 'y': 'offline' is not"),
        ("a,y\n1,2\n1_000,2\n", {}, "line 3, column 'a': '1_000' is not a number"),
        ("a,y\n1,2\n-inf,2\n", {}, "line 3, column 'a': '-inf' is infinite"),
        ("a,y\n1,2\n1,1e999\n", {}, "line 3, column 'y': '1e999' is infinite"),
        ("a,target\n1,2\n", {"targets": ["traget"]}, "--target; did you mean 'target'"),
        ("Time,y\n1,2\n", {"time": "time"}, "--time; did you mean 'Time'"),
        ("a,y\n1,2\n", {"time": "y"}, "'y' is named twice"),
        ("a,y\n1,2\n", {"targets": ["a", "y"], "task": "classification"}, "one --target"),
        ("a,b,y\n2024-01-01,2024-01-02,1\n", {}, "both 'a' and 'b' .* --time"),
        ("s,y\n1,1\n2,1\n3,1\n2,1\n", {"time": "s"}, "line 5, .* backwards, from '3' to '2'"),
        ("s,y\n2024-01-02,1\n2024-01-01,1\n", {}, "line 3, column 's': time goes backwards"),
        ("time,y\n1,1\n2,1\n3,1\n2,1\n", {}, "line 5, column 'time': time goes backwards"),
        ("s,y\n1,1\n,1\n", {"time": "s"}, "line 3, column 's': the time is missing"),
        ("s,y\n1,1\ninf,1\n", {"time": "s"}, "line 3, .* not a finite number"),
        ("s,y\n2024-01-01,1\n,1\n", {}, "line 3, column 's': the time is missing"),
        ("s,y\n2024-01-01,1\n2024-02-30,1\n", {}, "line 3, .* not an ISO time"),
        ("s,y\n2024-01-01,1\nnow,1\n", {}, "line 3, .* not an ISO time"),
        ("s,y\n10/03/2004,1\n", {"time": "s"}, "line 2, .* neither a number nor an ISO time"),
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
