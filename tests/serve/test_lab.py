"""A lab's table that the service reads again and again, on a real PostgreSQL and in a file."""

import shutil
import socket
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from postgres import running
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.serve.lab import polling

START = pd.Timestamp("2024-05-01")
ALL = "SELECT sampled, y FROM lab"


def at(hour):
    """The time of the sample that follows this hour's row."""
    return (START + pd.Timedelta(hours=hour, minutes=7)).isoformat()


@pytest.fixture(scope="module")
def plant():
    """Simulated."""
    time, a = pd.date_range(START, periods=60, freq="h"), np.sin(1.7 * np.arange(60))
    return pd.DataFrame({"time": time.strftime("%FT%T"), "a": a})


@pytest.fixture(scope="module")
def postgres():
    with running() as server:
        yield server


@pytest.fixture
def lab(postgres):
    """It has the result 10 + h at the hours h from 1 to 6."""
    postgres.execute("DROP TABLE IF EXISTS lab CASCADE")
    postgres.execute("CREATE TABLE lab (sampled timestamp, y numeric)")
    postgres.add = lambda hour, y: postgres.execute(
        "INSERT INTO lab VALUES (%s, %s)", [at(hour), y]
    )
    for hour in range(1, 7):
        postgres.add(hour, 10 + hour)
    return postgres


@pytest.fixture
def polled(planted, postgres, plant, until, monkeypatch):
    """A client whose `settle` waits for three whole readings, and gives the labels that stand."""
    polls, poll = [], polling._Poll._poll
    monkeypatch.setattr(polling._Poll, "_poll", lambda self: polls.append(None) or poll(self))

    @contextmanager
    def polled(query=ALL, url=postgres.url, more="", rows=None, model="m.npz"):
        text = f'[sensors.a]\nmodel = "{model}"\ntarget = "y"\nlabels = "{url}"\n{more}\n'
        text += f'labels_every = "10ms"\npassword_file = "{postgres.secret}"\n'
        with planted(text + (f'labels_query = "{query}"' if query else "")) as client:

            def settle():
                count = len(polls)
                until(lambda: len(polls) > count + 3)
                return [x["value"] for x in client.get("/labels").json()]

            client.settle = settle
            client.concerns = lambda: " ".join(client.get("/health").json()["concerns"])
            client.post("/rows", json=rows or plant.to_dict("records")).raise_for_status()
            yield client

    return polled


def test_results_are_learned_replaced_and_withdrawn_once_through_a_kill(lab, polled, caplog):
    Path("live").mkdir()
    with polled(model="live/m.npz") as client:
        assert client.settle() == [11, 12, 13, 14, 15, 16]
        lab.add(-500, 1)  # before the first row
        lab.execute("UPDATE lab SET y = 12.5 WHERE y = 12; DELETE FROM lab WHERE y = 13")
        assert client.settle() == [11, 12.5, None, 14, 15, 16]
        assert "2024-04-10T04:07:00 has changed too late" in client.concerns()
        assert caplog.text.count("has changed too late") == 1
        with client.plant.stations[0].service.settled():
            shutil.copytree("live", "killed")
    lab.execute("UPDATE lab SET y = NULL WHERE y = 14; DELETE FROM lab WHERE y = 16")
    lab.add(7, 17)
    with polled(model="killed/m.npz") as client:
        assert client.settle() == [11, 12.5, None, None, 15, None, 17]
        edits = [x["edits"] for x in client.get("/labels").json()]
        assert "lab" not in client.concerns().replace("label", "")
    assert [len(x) for x in edits] == [1, 2, 2, 2, 1, 2, 1]
    assert {x["user"] for own in edits for x in own} == {f"lab table {lab.url}"}
    assert la.load("killed/m.npz").counts["labels"] == 4


@pytest.mark.parametrize("query", [f"{ALL} ORDER BY y DESC LIMIT 6", "SELECT * FROM latest"])
def test_a_window_withdraws_only_what_is_made_blank(lab, polled, query):
    lab.execute(f"CREATE VIEW latest AS {ALL} ORDER BY y DESC LIMIT 6")
    if "LIMIT" in query:  # its oldest sample is the last to go
        lab.execute("UPDATE lab SET y = 16.5 WHERE y = 11")
    with polled(query) as client:
        first = client.settle()
        lab.execute("INSERT INTO lab VALUES (%s, 17), (%s, 18)", [at(7), at(8)])
        assert client.settle() == [*first, 17, 18]
        lab.execute("DELETE FROM lab WHERE y < 15 OR y = 17")
        assert client.settle() == [*first, 17, 18]
        assert "07:07:00 has gone, and is kept" in client.concerns()
        lab.execute("UPDATE lab SET y = NULL WHERE y = 18")
        assert client.settle() == [*first, 17, None]


def test_the_first_result_is_withdrawn_if_it_alone_goes_and_only_once(lab, polled):
    with polled() as client:
        client.settle()
        lab.execute("DELETE FROM lab WHERE y = 11")
        assert client.settle() == [None, 12, 13, 14, 15, 16]
        lab.execute("DELETE FROM lab WHERE y = 14")
        assert client.settle() == [None, 12, 13, None, 15, 16]
    lab.execute("DELETE FROM lab WHERE y = 12")  # as in a view of the last days
    with polled() as client:
        assert client.settle() == [None, 12, 13, None, 15, 16]


def test_a_first_result_that_makes_room_for_a_new_one_is_kept(lab, polled):
    lab.execute(f"CREATE VIEW latest AS {ALL} ORDER BY y DESC LIMIT 6")
    with polled("SELECT * FROM latest") as client:
        first = client.settle()
        lab.add(7, 17)
        assert client.settle() == [*first, 17]


def test_a_table_that_is_empty_or_away_withdraws_nothing_and_stops_nothing(lab, polled):
    with polled() as client:
        first = client.settle()
        lab.execute("DELETE FROM lab")
        assert (client.settle(), "lab's table" in client.concerns()) == (first, False)
        lab.execute("ALTER TABLE lab RENAME TO away")
        assert client.settle() == first
        assert '"lab" does not exist' in client.concerns()
        assert client.post("/rows", json={"time": at(60), "a": 1}).status_code == 200
        lab.execute("ALTER TABLE away RENAME TO lab")
        lab.add(9, 19)
        assert (client.settle(), "lab's table" in client.concerns()) == ([*first, 19], False)


def test_a_server_that_never_answers_is_told_and_does_not_hold_up_the_stop(
    polled, until, monkeypatch
):
    monkeypatch.setattr(polling, "_PATIENCE", 0.0)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"postgresql://plant@127.0.0.1:{mute.getsockname()[1]}/postgres"
        with polled(url=url) as client:
            until(lambda: "does not answer" in client.concerns())


def test_what_a_person_has_entered_stands(lab, polled):
    with polled() as client:
        client.settle()
        typed = [
            {"time": at(x), "y": y, "user": "Ada"} for x, y in [(2, 2), (3, 3), (8, 8), (9, 9)]
        ]
        client.post("/labels", json=typed)
        client.delete("/labels", params={"time": at(4)})
        lab.execute("DELETE FROM lab WHERE y = 13")
        assert client.settle() == [11, 2, 3, None, 15, 16, 8, 9]
        assert "lab table" not in client.concerns()
        lab.add(8, 18)
        assert client.settle() == [11, 2, 3, None, 15, 16, 8, 9]
    with polled() as client:
        assert client.settle() == [11, 2, 3, None, 15, 16, 8, 9]
        assert "is 18.0, but Ada entered 8.0, which stands" in client.concerns()
        client.post("/labels", json={"time": at(8), "y": 18})
        assert (client.settle()[-2], "lab table" in client.concerns()) == (18, False)


@pytest.mark.parametrize("apart", [True, False])
def test_what_learn_has_had_is_not_learned_again(lab, polled, plant, apart):
    if apart:
        given = {"labels": lab.url, "labels_query": ALL, "password_file": lab.secret}
        la.learn(plant, target="y", model="m.npz", **given)
    else:  # on the rows, so with their times
        y = [10 + hour if 0 < hour < 7 else None for hour in range(60)]
        la.learn(plant.assign(y=y), target="y", model="m.npz")
    with polled(None if apart else ALL, rows={"time": at(60), "a": 0}) as client:
        assert client.settle() == []
        lab.execute("UPDATE lab SET y = 12.5 WHERE y = 12; DELETE FROM lab WHERE y = 13")
        lab.add(7, 17)
        assert client.settle() == [12.5, None, 17]
        client.post("/labels", json={"time": at(5) if apart else plant.time[5], "y": 15.5})
    with polled(None if apart else ALL, rows={"time": at(60), "a": 0}) as client:
        assert (client.settle(), "lab table" in client.concerns()) == (
            [12.5, None, 15.5, 17],
            False,
        )
    assert la.load("m.npz").counts["labels"] == 6


def test_a_fleets_long_table_with_weights_in_a_file(polled, rows):
    rows = [{"time": x["time"], "unit": unit, "a": x["a"]} for x in rows[:30] for unit in "pq"]
    t, u = rows[10]["time"], rows[20]["time"]
    lines = [(t, "p", "y", 1, 2), (t, "q", "y", 2, 1), (u, "q", "y", 3, 1), (u, "r", "y", 4, 1)]
    more = 'by = "unit"\nlabels_long = ["test", "result"]\nweight = "w"'
    with polled(None, "lab.db", more, rows) as client, closing(sqlite3.connect("new.db")) as own:
        assert (client.settle(), "lab.db" in client.concerns()) == ([], True)
        table = pd.DataFrame(lines, columns=["time", "unit", "test", "result", "w"])
        table.to_sql("lab", own, index=False)
        Path("new.db").rename("lab.db")
        assert client.settle() == [1, 2, 3]
        labels = client.get("/labels").json()
        with closing(sqlite3.connect("lab.db")) as lab, lab:
            lab.execute("DELETE FROM lab WHERE unit = 'p'")
        assert (client.settle(), f"of p for {t} has gone" in client.concerns()) == ([1, 2, 3], True)
    assert [(x["device"], x["weight"]) for x in labels] == [("p", 2), ("q", 1), ("q", 1)]
    assert labels[0]["edits"][0]["user"] == "lab table lab.db"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--labels-query", ALL], "give --labels"),
        (["--labels", "-"], "cannot be a pipe"),
        (["--labels", "postgresql://a:s3cr@127.0.0.1/b"], "give --password-file"),
        (["--labels", "lab.csv", "--labels-every", "5"], "such as 1min"),
    ],
)
def test_a_mistake_stops_the_start(words, message):
    result = CliRunner().invoke(app, ["serve", "--model", "m.npz", "--target", "y", *words])
    assert (result.exit_code != 0, message in result.output) == (True, True)
