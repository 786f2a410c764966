"""Databases that are in use or hold more than tables, and strict workbooks."""

import io
import sqlite3
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.feed import Feed
from leastaction.tables.formats import sqlite
from leastaction.tables.reading import Reading


@pytest.fixture
def logger(read):
    """A connection that will not wait for a lock."""
    with closing(sqlite3.connect("in.csv", timeout=0, isolation_level=None)) as made:
        made.executescript(
            """CREATE TABLE log (t, a, y);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900)
            INSERT INTO log SELECT i, i % 7 + 0.5, i % 5 FROM n;"""
        )
        yield made


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("query", [None, "SELECT * FROM log"])
def test_a_logger_can_write_while_its_rows_are_taken(logger, mode, query):
    logger.execute(f"PRAGMA journal_mode = {mode}").fetchall()
    logger.execute("PRAGMA synchronous = OFF")
    times = []
    for batch in Feed(Path("in.csv"), Reading(["y"], query=query)).batches():
        logger.execute("INSERT INTO log SELECT max(t) + 1, 1.5, 2 FROM log")
        times += batch.t.tolist()
    assert times == list(range(1, 901))


def test_a_copy_ends_though_the_logger_writes_between_all_its_steps(read, logger, monkeypatch):
    class Busy(sqlite3.Connection):
        def backup(self, copy, pages, progress):
            def stepped(*state):
                logger.execute("INSERT INTO log SELECT max(t) + 1, 1.5, 2 FROM log")
                progress(*state)

            super().backup(copy, pages=pages, progress=stepped)

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *x, **y: connect(*x, **y, factory=Busy))
    monkeypatch.setattr(sqlite, "_STEPS", (1, -1))
    assert read(None).t.tolist() == list(range(1, 903))


@pytest.mark.parametrize(
    "other",
    [
        "CREATE VIRTUAL TABLE notes USING fts5(text)",
        "CREATE VIRTUAL TABLE notes USING fts4(text)",
        "CREATE VIRTUAL TABLE search USING fts5(y, content=log)",
        "CREATE VIRTUAL TABLE places USING rtree(id, x, y)",
        "CREATE TABLE gone (y); CREATE VIEW stale AS SELECT y FROM gone; DROP TABLE gone",
    ],
)
def test_what_else_a_database_holds_does_not_stop_the_choice(read, logger, other):
    logger.executescript(other)
    assert len(read(None).t) == 900


def test_a_stale_view_that_is_asked_for_says_what_it_lacks(read, logger):
    logger.executescript("CREATE VIEW stale AS SELECT y FROM log; DROP TABLE log")
    for options in {}, {"table": "stale"}:
        with pytest.raises(InputError, match=r"no such table: main\.log"):
            read(None, **options)


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_query_may_use_virtual_tables_and_still_only_read(read, logger, mode):
    logger.executescript(
        f"""PRAGMA journal_mode = {mode};
        CREATE VIRTUAL TABLE notes USING fts5(text); INSERT INTO notes VALUES ('fine'), ('bad')"""
    )
    query = """SELECT key AS t, notes.rowid AS a, value AS y FROM json_each('[4, 6]'), notes
        WHERE notes MATCH 'fine'"""
    assert read(None, query=query).Y[:, 0].tolist() == [4, 6]
    for query in "DELETE FROM log RETURNING y", "PRAGMA query_only = OFF", "VACUUM INTO 'copy'":
        with pytest.raises(InputError, match="may only read"):
            read(None, query=query)
    assert not Path("copy").exists()


@pytest.mark.parametrize(
    ("path", "address"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\logs\#1.db"), "file:///C:/logs/%231.db"),
        (PurePosixPath("/logs/é?.db"), "file:///logs/%C3%A9%3F.db"),
    ],
)
def test_an_address_names_no_host(path, address):
    assert sqlite._address(path) == f"{address}?mode=ro"


def test_a_strict_workbook(read):
    book, usual, strict = openpyxl.Workbook(iso_dates=True), io.BytesIO(), io.BytesIO()
    times = pd.date_range("2024-03-01 07:00", periods=3, freq="h")
    for row in [("time", "a", "y"), *zip(times, [1.5, 2.5, 4], [3, None, 5], strict=True)]:
        book.active.append(row)
    book.save(usual)
    with ZipFile(usual) as old, ZipFile(strict, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode().replace("T08:00:00", "T07:59:59.99999979045242400")
            for part in "spreadsheetml", "officeDocument", "drawingml":
                text = text.replace(
                    f"schemas.openxmlformats.org/{part}/2006", f"purl.oclc.org/ooxml/{part}"
                )
            new.writestr(name, text.replace("<workbook ", '<workbook conformance="strict" '))
    table = read(strict.getvalue())
    assert_array_equal(table.t, times)
    assert_array_equal([table.X.a, table.Y[:, 0]], [[1.5, 2.5, 4], [3, np.nan, 5]])
