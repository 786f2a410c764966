"""Files with no header or with gaps, folders, zips, databases, and the libraries' own ways."""

import gzip
import io
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from pyarrow.parquet import write_table

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.formats import file


def said(table):
    return " ".join(notes(table.feed))


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5,3\n4,5,6\n",
        "1;2,5;3\n4;5;6\n",
        "1  2.5  3\n4  5  6\n",
        "My logger\n\n1,2.5,3\n4,5,6\n",
        "c1,c2,c3\n1,2.5,3\nc1,c2,c3\n4,5,6\n",
        "y,t,a\n3,1,2.5\n6,4,5\n",
    ],
)
def test_names_stand_in_for_a_header(read, text):
    table = read(text, names=["t", "a", "y"])
    assert (table.t.tolist(), table.X.a.tolist(), table.Y.tolist()) == (
        [1, 4],
        [2.5, 5],
        [[3], [6]],
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no header, .* --names"),
        (["a", "y"], "2 names, but the row has 3"),
        ([*"abcy"], "4 names"),
    ],
)
def test_names_that_are_lacking_or_do_not_fit(read, names, message):
    with pytest.raises(InputError, match=message):
        read("1,2,3\n4,5,6\n", names=names)


def test_a_later_file_may_have_a_header_of_its_own(read):
    first = read("1,2,3,4\n", names=["t", "a", "b", "y"], ignore=["b"])
    assert read("y,a,t\n7,6,5\n", reading=first.reading).X.a.tolist() == [6]


def test_short_rows_lack_their_last_cells(read):
    table = read("t,a,b,y\n1,2,3\n2,3\n3,4,5,6\n4,5,6\n")
    assert_array_equal(table.X, [[2, 3], [3, nan], [4, 5], [5, 6]])
    assert "missing: 3." in said(table)
    assert list(read("t,a,b\n1,2\n2,3\n3,4,5\n4,5\n", "t,y\n1,1\n").X) == ["a", "b"]


@pytest.mark.parametrize(
    "text", ["t,a,y\n1,2,\n2,3\n3,4,5\n", "t,a,y\n1,2,3\n2,3", "a,y\n1,2\nEnd\n"]
)
def test_a_short_row_from_a_program_that_writes_whole_ones_is_refused(read, text):
    with pytest.raises(InputError, match="line 3: the header has"):
        read(text)


def test_short_rows_that_begin_late_are_not_all_skipped(read):
    rows = [f"{i},2,3" for i in range(200)] + [f"{i},2" for i in range(200, 300)]
    assert 0 < read("\n".join(["t,a,y", *rows, ""]), skip_bad_rows=True).feed.rows.skipped < 25


def test_repeated_names_are_numbered(read):
    table = read("a,a,a (2),a,y\n1,2,3,4,5\n", ignore=["a (4)"])
    assert table.X.to_dict("list") == {"a": [1], "a (3)": [2], "a (2)": [3]}
    assert "read as 'a (3)'" in said(table)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("middle", ["{}", "{}\n", "2,9{}", "2,9,9{}", "{}°C,a,y\n"])
def test_nuls_and_the_row_that_they_cut_short_are_left_out(read, middle, encoding):
    text = f"°C,a,y\n1,2,3\n{middle}4,5,6\n7,8{{}}".replace("{}", "\0" * 70_001)
    table = read(text.encode(encoding))
    assert table.X.to_dict("list") == {"°C": [1, 4], "a": [2, 5]}
    assert f"left out: {1 + middle.startswith('2')}." in said(table)


@pytest.mark.parametrize("name", ["CO₂", "ΔP", "温度", "µ", "Ω", "é"])
def test_valid_utf8_is_utf8(read, name):
    assert list(read(f"{name},y\n1,2\n").X) == [name]


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.fixture(params=["folder", "zip"])
def read_files(request, read):
    def read_files(files, **options):
        if request.param == "zip":
            return read(zipped(files), **options)
        for name, content in files.items():
            (path := Path("in.csv", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(None, **options)

    return read_files


def test_files_follow_each_other_by_name_whatever_their_own_layouts(read_files):
    files = {
        "day10.csv": "Log\ny;B;°C;t\n6;7;5;4\n".encode("cp1252"),
        "day2.csv.gz": gzip.compress("t,°C,y\n1,2,3\n".encode()),
        "day3.csv": "t,°C,y\n",
        "day4.csv": "",
        "README.md": "About y\n",
        "__MACOSX/._day2.csv": b"\0\5",
    }
    table = read_files(files)
    assert (table.t.tolist(), table.Y.tolist()) == ([1, 4], [[3], [6]])
    assert_array_equal(table.X[["°C", "B"]], [[2, nan], [5, 7]])
    assert "README.md is no part of the table" in said(table)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("t,a,y\n2,1,1\n3,1..2,1\n", "in.csv/b.csv, line 3, column 'a'"),
        ("t,a,y\n0.9,1,1\n", "in.csv/b.csv, line 2, .* --sort"),
        ("t,prediction,lower,upper\n2,1,1,1\n", "b.csv does not have the same columns"),
    ],
)
def test_a_fault_names_its_own_file(read_files, second, message):
    with pytest.raises(InputError, match=message):
        read_files({"a.csv": "t,a,y\n1,1,1\n", "b.csv": second})


def workbook(rows, change=lambda sheet: None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize("kind", ["gzip", "zip", "gzip in zip", "xlsx"])
def test_what_unpacks_past_the_limit_is_refused(read, monkeypatch, kind):
    text = b"a,y\n" + b"1,2\n" * 500_000
    packed = {
        "gzip": gzip.compress(text),
        "zip": zipped({"a.csv": text}),
        "gzip in zip": zipped({"a.csv.gz": gzip.compress(text)}),
        "xlsx": zipped({"[Content_Types].xml": text}),
    }
    monkeypatch.setattr(file, "FREELY_UNPACKED", 10**6)
    with pytest.raises(InputError, match="more than the limit of 200 times its size"):
        read(packed[kind])


@pytest.fixture
def database(read):
    with closing(sqlite3.connect("in.csv")) as made:
        made.executescript(
            """CREATE TABLE "a ""b""; DROP" (t, a, y, photo); CREATE TABLE notes (text);
            INSERT INTO "a ""b""; DROP" VALUES (1, 0.1, NULL, x'ff00'), (2, NULL, 3, NULL);"""
        )
    return Path("in.csv").read_bytes()


@pytest.mark.parametrize(
    "options", [{}, {"table": 'A "b"; drop'}, {"query": 'SELECT * FROM "a ""b""; DROP" ORDER BY t'}]
)
def test_a_database(read, database, options):
    table = read(None, ignore=["photo"], **options)
    assert_array_equal([table.t, table.X.a, table.Y[:, 0]], [[1, 2], [0.1, nan], [nan, 3]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "note"}, "did you mean 'notes'"),
        ({"targets": ["z"]}, "choose with --table or --query"),
        ({"query": "SELECT z FROM notes"}, "no such column: z"),
        ({"query": "DROP TABLE notes"}, "may only read"),
        ({"query": "ATTACH 'other.db' AS other"}, "may only read"),
        ({"query": "VACUUM INTO 'other.db'"}, "may only read"),
        ({"query": "SELECT 1 AS y; DELETE FROM notes"}, "one statement"),
    ],
)
def test_a_database_is_only_read(read, database, options, message):
    with pytest.raises(InputError, match=message):
        read(None, **options)
    assert [path.read_bytes() for path in Path().iterdir()] == [database]


def test_a_table_is_asked_only_of_a_database(read):
    with pytest.raises(InputError, match="are for a SQLite database"):
        read("a,y\n1,2\n", table="readings")


def parquet(columns):
    out = io.BytesIO()
    write_table(pa.table(columns), out)
    return out.getvalue()


def test_parquet_as_its_writers_leave_it(read):
    columns = {
        "a": np.array([-999.9, 0.5], np.float32),
        "photo": [b"\xff\x00", None],
        "gas": [{"co": 1.5, "no": {"x": 2}}, None],
        "y": [1, 2],
        "__null_dask_index__": [7, 3],
    }
    table = read(parquet(columns), na=["-999.9"], ignore=["photo"])
    assert list(table.X) == ["a", "gas.co", "gas.no.x"]
    assert_array_equal(table.X, [[nan, 1.5, 2], [0.5, nan, nan]])


def test_parquet_parts_may_order_their_columns_differently(read_files):
    parts = {"0.parquet": parquet({"a": [1], "y": [2]}), "1.parquet": parquet({"y": [4], "a": [3]})}
    table = read_files(parts)
    assert (table.X.a.tolist(), table.Y.tolist()) == ([1, 3], [[2], [4]])


def test_a_formula_with_no_stored_value_is_refused_where_it_is_read(read):
    book = workbook([["=TODAY()"], ["a", "b", "y"], [1, 2, 3], [4, "=A4*2", 6]])
    with pytest.raises(InputError, match="line 4, column 'b': its formula has no stored value"):
        read(book)
    assert read(book, ignore=["b"]).X.a.tolist() == [1, 4]


def test_a_merged_date_and_a_time_of_day_that_is_formatted_as_a_duration(read):
    def change(sheet):
        sheet.merge_cells("A2:A4")
        sheet.merge_cells("C2:C3")
        for cell in sheet["B"][1:]:
            cell.number_format = "[h]:mm"

    hours = [timedelta(hours=hour) for hour in (0, 8.5, 24)]
    rows = [[datetime(2025, 3, 1), hours[0], 1], [None, hours[1]], [None, hours[2], 3]]
    table = read(workbook([["Date", "Time", "y"], *rows], change))
    assert table.t.tolist() == [datetime(2025, 3, 1) + each for each in hours]
    assert_array_equal(table.Y[:, 0], [1, nan, 3])


def test_a_file_that_is_passed_over_for_its_name_is_pointed_out(read):
    Path("in.csv").mkdir()
    for name in "_1.csv", "2.csv", "_SUCCESS":
        Path("in.csv", name).write_text("a,y\n1,2\n")
    (note,) = read(None).feed.rows.reader.notes
    assert "_1.csv was passed over" in note


def test_a_zip_in_a_zip_is_not_taken_for_a_damaged_workbook(read):
    with zipfile.ZipFile("inner.zip", "w") as archive:
        archive.writestr("1.csv", "a,y\n1,2\n")
    with zipfile.ZipFile("in.csv", "w") as archive:
        archive.write("inner.zip")
    with pytest.raises(InputError, match="a zip inside another"):
        read(None)


def test_a_workbooks_time_of_day_may_be_24_00(read):
    book = openpyxl.Workbook()
    book.active.append(["day", "clock", "y"])
    for fraction in 0.5, 0.75, 1:
        book.active.append([datetime(2025, 3, 1), fraction, 1])
        book.active.cell(book.active.max_row, 2).number_format = "h:mm"
    book.save("in.csv")
    assert read(None).t[-1] == np.datetime64("2025-03-02T00:00")
