"""What comes as a number or a date is not parsed, and reads as its text would."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.feed import Feed
from leastaction.tables.formats.frame import Frame
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import Numbers
from leastaction.tables.values.times import Times

ROWS = 450  # more than are looked at for the header


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.arange(ROWS) / 8
    time = pd.date_range("2024-03-01", periods=ROWS, freq="7h")
    y = np.where(values % 2 == 1, np.nan, values)
    return pd.DataFrame({"time": time, "a": values + 1.125, "n": np.arange(ROWS) % 7, "y": y})


def stored(table, kind):
    if kind in ("pandas", "polars", "arrow"):
        convert = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.table}[kind]
        return Frame(convert(table), "frame")
    path = Path(f"in.{kind}")
    if kind == "db":
        with closing(sqlite3.connect(path)) as database:
            table.to_sql("rows", database, index=False)
    else:
        (table.to_excel if kind == "xlsx" else table.to_parquet)(path, index=False)
    return path


def whole(origin, field, **options):
    batches = Feed(origin, Reading(["y"], **options)).batches()
    return np.concatenate([getattr(batch, field) for batch in batches])


def refuse(*_):
    pytest.fail("text was parsed")


KINDS = "pandas", "polars", "arrow", "parquet", "db", "xlsx"


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_numbers_and_dates_are_not_parsed(table, monkeypatch, kind, sort):
    origin = stored(table[::-1] if sort else table, kind)
    monkeypatch.setattr(Numbers, "_parsed", refuse)
    if kind != "db":  # which has no type for dates
        monkeypatch.setattr(Times, "_moments", refuse)
    assert_array_equal(whole(origin, "X", sort=sort), table[["a", "n"]])
    assert_array_equal(whole(origin, "Y", sort=sort)[:, 0], table.y)
    assert_array_equal(whole(origin, "t", sort=sort), table.time)


@pytest.mark.parametrize("kind", KINDS)
def test_the_decimal_mark_is_only_for_text(table, kind):
    table["n"] = "2,5"
    X = whole(stored(table, kind), "X", decimal=",")
    assert_array_equal(X, table[["a"]].assign(n=2.5))


def test_a_number_among_text_keeps_its_point():
    frame = Frame({"a": [1.125, "2,5", "Bad Input", None, 3.5, 4], "y": range(6)}, "frame")
    assert_array_equal(whole(frame, "X", decimal=",")[:, 0], [1.125, 2.5, np.nan, np.nan, 3.5, 4])


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_has_the_line_that_it_would_in_csv(table, kind):
    table.loc[300, "a"] = 1e200
    with pytest.raises(InputError, match=r"line 302, column 'a': '1e\+200' is beyond"):
        whole(stored(table, kind), "X")


def test_long_whole_numbers_keep_their_digits_beside_a_missing_one():
    frame = Frame({"a": [1, 2, 3], "y": pa.array([2**53, 2**53 + 1, None])}, "frame")
    assert len(Feed(frame, Reading(["y"], task="classification")).classes) == 2


def test_a_masked_value_is_missing():
    frame = Frame({"a": np.ma.masked_equal([1.5, 7, 2], 7), "y": [1, 2, 3]}, "frame")
    assert_array_equal(whole(frame, "X")[:, 0], [1.5, np.nan, 2])
