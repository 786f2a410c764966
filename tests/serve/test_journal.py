"""Nothing that was acknowledged is lost, and there is a way back."""

import json
import os
import resource
import shutil
import signal
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from benchmarks.service.served import COMMAND, Client, Served, through_kills
from leastaction.cli.app import app
from leastaction.errors import DivergenceError
from leastaction.runs.saving.journal import Journal
from leastaction.runs.sinks.health import Healths
from leastaction.serve import earlier
from leastaction.serve import service as module


def crash(folder="crashed"):
    """What a kill would leave on the disk now."""
    Path(folder).mkdir()
    for file in Path().glob("m.npz*"):
        if file.is_file():
            shutil.copy(file, folder)
    return f"{folder}/m.npz"


def test_kills_and_a_full_disk_lose_nothing(serving, same_models):
    line = *COMMAND, "--model", "m.npz", "--target", "y", "--checkpoint", "0.1s"
    with Served(line, Path("log")) as served:
        done = through_kills(served, kills=2, seed=0, longest=0.6)
        client = Client(served.port)
        last = client.ask("GET", "/health")["last_row"]["time"]
        request = "POST", "/rows", [{"time": last + 1, "a": 1.0, "b": 0.0, "y": 2.0}]
        if sys.platform == "linux":
            usual = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
            with pytest.raises(RuntimeError, match=r"507.*cannot be stored"):
                client.ask(*request)
            health = client.ask("GET", "/health")
            assert (health["writable"], health["last_row"]["time"]) == (False, last)
            resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, usual)
        done.append((request, client.ask(*request)))
        assert client.ask("GET", "/health")["writable"]
        client.close()
        assert served.stop(signal.SIGTERM) == 0
    assert not list(Path().glob("m.npz.journal*"))
    with serving(model="unbroken.npz", target="y") as client:
        for (method, path, body), reply in done:
            unbroken = client.request(method, path, json=body).json()
            assert path != "/rows" or reply == unbroken
    same_models("m.npz", "unbroken.npz")


def test_the_journal_is_replayed_as_it_was_first_read(serving, rows, same_models):
    rows[25]["a"] = -7
    with serving(target="y") as client:
        first = client.post("/rows", json=rows[:50]).json()
        client.post("/labels", json=[{"time": rows[i]["time"], "y": 50} for i in (4, 5)])
        client.delete("/labels", params={"time": rows[3]["time"]})
        health, crashed = client.get("/health").json(), crash()
    assert la.load(crashed).counts["rows"] == 0
    with pytest.raises(ValueError, match="did not stop cleanly"):
        la.learn(pd.DataFrame(rows), model=crashed)
    with serving(model=crashed, na="-7") as client:
        assert client.get("/health").json()["targets"] == health["targets"]
        assert client.post("/rows", json=rows[30:50]).json() == first[30:]
        assert client.delete("/labels", params={"time": rows[3]["time"]}).status_code == 200
    same_models(crashed, "m.npz")


def test_a_request_that_fails_half_way_is_undone(serving, rows, monkeypatch, same_models):
    answered = Healths.answered

    def diverging(self, name, given):
        if given.batch.t[-1] == 9999:
            raise DivergenceError("the weights diverged")
        answered(self, name, given)

    monkeypatch.setattr(Healths, "answered", diverging)
    with serving(target="y", model="unbroken.npz") as client:
        client.post("/rows", json=rows[:50])
    with serving(target="y") as client:
        client.post("/rows", json=rows[:30])
        reply = client.post("/rows", json=[*rows[30:40], {"time": 9999, "a": 1}])
        assert (reply.status_code, reply.json()["detail"]) == (422, "the weights diverged")
        crashed = crash()
        assert client.post("/rows", json=rows[30:50]).status_code == 200
    with serving(model=crashed) as client:
        assert client.post("/rows", json=rows[30:50]).status_code == 200
    same_models("m.npz", "unbroken.npz")
    same_models(crashed, "unbroken.npz")


def test_the_journal_is_bounded_even_if_checkpoints_fail(serving, rows, monkeypatch):
    monkeypatch.setattr(module, "JOURNAL", 2000)

    def full(model, path):
        raise OSError(28, "No space left on device")

    with serving(target="y") as client:
        for row in rows[:60]:
            client.post("/rows", json=row)
            assert client.get("/health").json()["journal_bytes"] < 2300
        journal = Journal(Path("m.npz"))
        assert 0 < len(list(journal.entries())) < 20
        journal.close()
        with monkeypatch.context() as patch:
            patch.setattr(la.Regressor, "save", full)
            codes = [client.post("/rows", json=row).status_code for row in rows[60:90]]
        assert codes == sorted(codes)
        assert codes[-1] == 507
        assert client.post("/rows", json=rows[60:90]).status_code == 200
    assert la.load("m.npz").counts["rows"] == 90


def test_a_journal_of_another_model_or_time_is_refused_and_kept(serving, rows):
    with serving(target="y") as client:
        client.post("/rows", json=rows[:10])
    shutil.copy("m.npz", "old.npz")
    with serving() as client:
        client.post("/rows", json=rows[10:20])
    with serving() as client:
        client.post("/rows", json=rows[20:30])
        crashed = crash()
    la.learn(pd.DataFrame(rows), target="y", model="other.npz")
    shutil.move(crashed, "own.npz")
    for wrong in None, "old.npz", "other.npz":
        if wrong:
            shutil.copy(wrong, crashed)
        with (
            pytest.raises(ValueError, match="cannot be replayed"),
            serving(model=crashed, target="y"),
        ):
            pass
    shutil.copy("own.npz", crashed)
    with serving(model=crashed) as client:
        assert client.get("/health").json()["counts"]["rows"] == 30


def test_the_model_is_locked(serving, rows):
    with serving(target="y"):
        with pytest.raises(ValueError, match="another run"), serving(target="y"):
            pass
        with pytest.raises(ValueError, match="another run"):
            la.learn(pd.DataFrame(rows), target="y", model="m.npz")


def dated(day):
    when = (datetime(2025, 1, 6, 9, tzinfo=UTC) + timedelta(days=day)).timestamp()
    os.utime("m.npz", (when, when))


def test_a_week_of_days_and_some_weeks_are_kept():
    Path("m.npz").write_text("any")
    for day in range(120):
        dated(day / 2)
        earlier.keep(Path("m.npz"))
    days = [
        (when.date().toordinal() - datetime(2025, 1, 6).toordinal(), when.hour)
        for when in earlier.kept(Path("m.npz"))
    ]
    assert days == [(day, 9) for day in (28, 35, 42, 49, 53, 54, 55, 56, 57, 58, 59)]


def test_rolling_back_keeps_what_it_undoes(serving, rows):
    la.learn(pd.DataFrame(rows[:50]), target="y", model="m.npz")
    dated(0)
    with serving() as client:
        expected = client.post("/rows", json=rows[50:60]).json()
        client.post("/labels", json={"time": rows[55]["time"], "y": 999})
        crashed = crash()
    shutil.copytree("m.npz.earlier", f"{crashed}.earlier")

    def roll_back(time):
        return CliRunner().invoke(app, ["serve", "--model", crashed, "--roll-back", time])

    assert "it has 2025-01-06T09:00:00Z" in roll_back("2025-01-01").output
    assert "takes a time such as" in roll_back("last week").output
    said = roll_back("2025-01-10").output
    assert "as it was at 2025-01-06T09:00:00Z" in said
    with serving(model=crashed) as client:
        assert client.get("/health").json()["counts"]["rows"] == 50
        assert client.post("/rows", content=json.dumps(rows[50:60])).json() == expected
    with serving(model=said.split()[-1].removesuffix(".")) as client:
        assert client.get("/health").json()["counts"]["rows"] == 60


def test_a_roll_back_can_be_undone_with_the_rows_of_its_journal(serving, rows, same_models):
    la.learn(pd.DataFrame(rows[:50]), target="y", model="m.npz")
    dated(0)
    with serving() as client:
        client.post("/rows", json=rows[50:60])
        crashed = Path(crash())
    shutil.copytree("m.npz.earlier", earlier.folder_of(crashed))
    earlier.roll_back(crashed, "2025-01-10")
    earlier.roll_back(crashed, "9000-01-01")
    with serving(model=crashed) as client:
        assert client.get("/health").json()["counts"]["rows"] == 60
    same_models("m.npz", str(crashed))
    first, whole = next(iter(earlier.kept(crashed).values())), crashed.read_bytes()
    Path(f"{first}.journal").write_text("damaged" * 100)
    with pytest.raises(OSError, match="not a database"):
        earlier.roll_back(crashed, "2025-01-10")
    assert crashed.read_bytes() == whole


def no_room(*_):
    raise OSError(28, "No space left on device")


def test_a_stop_on_a_full_disk_says_that_the_journal_has_the_rows(serving, rows, monkeypatch):
    def stop_with_no_room():
        with monkeypatch.context() as patch, serving(target="y") as client:
            client.post("/rows", json=rows[:10])
            patch.setattr(la.Regressor, "save", no_room)

    with pytest.raises(OSError, match=r"No space.*m\.npz\.journal still holds the rows"):
        stop_with_no_room()
    with serving() as client:
        assert client.get("/health").json()["counts"]["rows"] == 10


def test_a_damaged_journal_says_how_to_go_on(serving, rows):
    la.learn(pd.DataFrame(rows[:10]), target="y", model="m.npz")
    Path("m.npz.journal").write_text("damaged" * 100)
    with pytest.raises(OSError, match=r"is damaged.*move it away"), serving():
        pass
    Path("m.npz.journal").rename("aside")
    with serving() as client:
        assert client.post("/rows", json=rows[10]).status_code == 200


def test_health_sees_that_there_is_room_again_before_any_write(serving, rows, monkeypatch):
    with serving(target="y") as client:
        client.post("/rows", json=rows[:10])
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "add", no_room)
            assert client.post("/rows", json=rows[10]).status_code == 507
            assert not client.get("/health").json()["writable"]
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "remove_through", no_room)
            assert not client.get("/health").json()["writable"]
        crashed = crash()  # with the trial write in its journal
        assert client.get("/health").json()["writable"]
    with serving(model=crashed) as client:
        assert client.get("/health").json()["counts"]["rows"] == 10
