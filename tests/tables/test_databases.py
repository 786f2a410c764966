"""Rows and labels from a real PostgreSQL, which the tests start on loopback."""

import io
import sqlite3
import traceback
import tracemalloc
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from postgres import PASSWORD, running
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.errors import InputError
from leastaction.tables.feed import Feed
from leastaction.tables.formats import reader
from leastaction.tables.formats.database import located
from leastaction.tables.labels import lab
from leastaction.tables.reading import Reading

ROWS, LAB = "SELECT time, a, b FROM plant ORDER BY time", "SELECT time, y FROM plant WHERE y > -99"


@pytest.fixture(scope="module")
def plant():
    """Simulated."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 120)).round(3)
    y = np.where(np.arange(120) % 3, np.nan, 3 * a - b + noise / 9)
    time = pd.date_range("2024-05-01", periods=120, freq="h")
    return pd.DataFrame({"time": time, "a": a, "b": b, "y": y})


@pytest.fixture(scope="module")
def server(plant):
    with running() as postgres:
        postgres.execute("CREATE TABLE plant (time timestamp, a numeric, b float8, y float8)")
        values = plant.astype(object).where(plant.notna(), None).to_numpy().tolist()
        postgres.cursor().executemany("INSERT INTO plant VALUES (%s, %s, %s, %s)", values)
        postgres.execute(
            "CREATE SEQUENCE turns; CREATE FUNCTION wipe() RETURNS int LANGUAGE sql "
            "AS 'DELETE FROM plant RETURNING 1'"
        )
        yield postgres


@pytest.fixture(autouse=True)
def _in_small_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 200)


def test_rows_and_labels_give_the_predictions_of_the_same_frame(server, plant):
    url, rows = server.url, plant.drop(columns="y")
    expected = la.learn(plant, target="y").predictions["prediction"]
    for source, options in [
        (url, {"query": "-- all\nSELECT * FROM plant WHERE 'a:b%' LIKE 'a:%' ORDER BY 1;"}),
        (url, {"table": "public.plant", "sort": True, "decimal": ","}),
        (rows, {"labels": url, "query": LAB}),
        (url, {"labels": url, "query": ROWS, "labels_query": LAB}),
    ]:
        got = la.learn(source, target="y", password_file=server.secret, **options)
        np.testing.assert_array_equal(got.predictions["prediction"], expected)


def test_the_command_goes_on_with_its_query_and_keeps_no_password(server):
    given = [server.url, "--password-file", str(server.secret), "--model", "m.npz"]
    first = ["--query", "SELECT * FROM plant ORDER BY time", "--target", "y", "--json"]
    lines = ["learn", *given, *first], ["learn", *given], ["predict", *given]
    results = [CliRunner().invoke(app, line) for line in lines]
    assert [each.exit_code for each in results] == [0, 0, 0]
    assert server.url in results[1].output
    with zipfile.ZipFile("m.npz") as model:
        kept = b"".join(map(model.read, model.namelist()))
    assert b"ORDER BY time" in kept
    assert b"s3cr" not in kept + "".join(each.output for each in results).encode()


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM plant RETURNING *",
        "SELECT 1; COMMIT; DELETE FROM plant; COMMIT",
        "WITH gone AS (DELETE FROM plant RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copy FROM plant",
        "SELECT *, wipe() FROM plant",
        "SELECT *, nextval('turns') FROM plant",
        "SELECT *, set_config('transaction_read_only', 'off', false), nextval('turns') FROM plant",
    ],
)
def test_a_query_that_writes_is_refused(server, query):
    with pytest.raises(InputError, match=r"may only read|cannot read it"):
        la.learn(server.url, target="y", query=query, password_file=server.secret)
    left = "SELECT (SELECT count(*) FROM plant), is_called, to_regclass('copy') FROM turns"
    assert server.execute(left).fetchone() == (120, False, None)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (("plant@", "plant:s3cr@t@"), {}, "give --password-file"),
        (("/postgres", "/postgres?password=s3cr"), {}, "give --password-file"),
        (("@127.0.0.1", ":s3cr"), {}, "cannot be read"),
        (("plant@", "other@"), {}, "authentication failed.*--password-file"),
        (("postgresql:", "unheard:"), {}, "no kind of database"),
        (("postgresql:", "postgresql+pg8000:"), {}, "driver is not installed"),
        (("postgresql:", "mssql:"), {"query": "SELECT 1 DROP TABLE plant"}, "the word 'DROP'"),
        (("", ""), {"query": None}, "give --query or --table"),
        (("", ""), {"query": "SELECT * FROM plnt"}, '"plnt" does not exist'),
        (("", ""), {"query": f"SELECT '{PASSWORD}'::int"}, r'"\*\*\*"'),
        (("", ""), {"query": "SELECT * FROM plant WHERE false"}, "no rows"),
    ],
)
def test_a_refusal_names_its_cause_and_not_the_password(server, change, options, message):
    options = {"target": "y", "query": ROWS, "password_file": server.secret} | options
    with pytest.raises(InputError, match=message) as refusal:
        la.learn(server.url.replace(*change), **options)
    assert "s3cr" not in "".join(traceback.format_exception(refusal.value))


def test_the_password_goes_to_no_other_account(server):
    options = {"labels": server.url.replace("127.0.0.1", "localhost"), "labels_query": LAB}
    options |= {"target": "y", "query": ROWS, "password_file": server.secret}
    with pytest.raises(InputError, match="password"):
        la.learn(server.url, **options)
    assert (
        la.learn(server.url, labels_password_file=server.secret, **options).summary["rows"] == 120
    )


def test_an_answer_is_streamed_and_leaves_no_transaction_open(server, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_CELLS", 2000)
    database = located(server.url, server.secret)
    with closing(database.rows(None, "SELECT 1 / (5000 - generate_series(1, 5000))", 100)) as rows:
        assert len([next(rows), *next(rows)]) == 101  # the server has not yet come to its fault
    query = "SELECT t, t * 0.5::float8 AS y, repeat('x', 500) AS x FROM generate_series(1, 20000) t"
    tracemalloc.start()
    feed = Feed(database, Reading(["y"], inputs=[], query=query))
    count, peak = sum(len(x.t) for x in feed.batches()), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 20000 * 500 / 2) == (20000, True)
    busy = "SELECT count(*) FROM pg_stat_activity WHERE state LIKE 'idle in%'"
    assert server.execute(busy).fetchone() == (0,)


def test_beside_a_pipe_the_labs_table_is_asked_again(server, plant, monkeypatch):
    text = plant.drop(columns="y").to_csv(index=False).encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
    monkeypatch.setattr(lab, "_POLL", 1e-9)
    server.execute(f"CREATE TABLE lab AS {LAB} ORDER BY time LIMIT 5")
    feed = Feed(Path("-"), Reading(["y"], table="lab"), located(server.url, server.secret))
    assert len(feed.lab.samples("").t) == 5
    server.execute(f"INSERT INTO lab {LAB} ORDER BY time OFFSET 5")
    feed.lab.follow()
    assert len(feed.lab.samples("").t) == 40


def test_the_url_of_sqlite_is_its_file(plant):
    with closing(sqlite3.connect("plant.db")) as own:
        plant.to_sql("plant", own, index=False)
    assert (
        la.learn("sqlite:///plant.db", target="y", query="SELECT * FROM plant").summary["rows"]
        == 120
    )
    with pytest.raises(InputError, match="no such file"):
        la.learn("sqlite:///other.db", target="y")
