"""Nothing that was acknowledged is lost, and there is a way back."""

import json
import os
import re
import resource
import shutil
import signal
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from benchmarks.service.served import COMMAND, Client, Served, through_kills
from leastaction.cli.app import app
from leastaction.errors import DivergenceError
from leastaction.models import packing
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


def until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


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
    assert {x.suffix for x in Path().glob("m.npz.*")} <= {".earlier", ".history", ".lock"}
    with serving(model="unbroken.npz", target="y") as client:
        for (method, path, body), reply in done:
            unbroken = client.request(method, path, json=body).json()
            assert path != "/rows" or reply == unbroken
        expected = client.get("/answers").json()
    with serving() as client:
        assert client.get("/answers").json() == expected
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


def test_checkpoints_empty_the_journal_and_one_that_fails_stops_nothing(serving, rows, monkeypatch):
    monkeypatch.setattr(module, "JOURNAL", 2000)
    monkeypatch.setattr(module, "_TICK", 0.01)
    with serving(target="y") as client:
        client.post("/rows", json=rows[:60])
        until(lambda: not client.get("/health").json()["journal_bytes"])
        assert la.load("m.npz").counts["rows"] == 60
        with closing(Journal(Path("m.npz"))) as journal:
            assert not journal.entries()
        with monkeypatch.context() as patch:
            patch.setattr(packing, "write", no_room)
            client.post("/rows", json=rows[60:120])
            until(lambda: "checkpoint failed" in client.get("/health").text)
            assert client.post("/rows", json=rows[120:]).status_code == 200
    assert la.load("m.npz").counts["rows"] == len(rows)


def test_requests_go_on_while_a_checkpoint_is_written(serving, rows, monkeypatch, same_models):
    write = packing.write

    def slowly(path, tree):
        assert client.post("/rows", json=rows[60:]).status_code == 200
        write(path, tree)

    with serving(target="y") as client:
        client.post("/rows", json=rows[:60])
        with monkeypatch.context() as patch:
            patch.setattr(packing, "write", slowly)
            client.service.checkpoint()
        crashed = crash()
    assert la.load(crashed).counts["rows"] == 60
    with serving(model=crashed):
        pass
    same_models(crashed, "m.npz")


@pytest.mark.parametrize("share", [False, True])
def test_a_fleet_is_saved_as_it_was_when_the_checkpoint_began(serving, rows, monkeypatch, share):
    rows = [row | {"unit": "pqrs"[k % (3 if k < 70 else 4)]} for k, row in enumerate(rows)]
    complete = module.Service._complete

    def overtaken(*given):
        client.post("/labels", json={"time": rows[31]["time"], "unit": "q", "y": 51})
        client.post("/rows", json=[x for x in rows[60:100] if x["unit"] in "ps"])
        complete(*given)

    with serving(target="y", by="unit", share=share) as client:
        client.post("/rows", json=rows[:60])
        with monkeypatch.context() as patch:
            patch.setattr(module.Service, "_complete", overtaken)
            client.service.checkpoint()
        crashed, expected = crash(), client.post("/rows", json=rows[100:]).json()
    saved = la.load(crashed)
    assert {x: saved[x].counts["rows"] for x in saved} == dict.fromkeys("pqr", 20)
    with serving(model=crashed) as client:
        assert client.post("/rows", json=rows[100:]).json() == expected


@pytest.mark.parametrize("harm", ["cut", "garbled", "gone"])
def test_a_harmed_write_ahead_log_is_noticed(serving, rows, harm, monkeypatch):
    monkeypatch.setattr(module, "_TICK", 3600)  # so that the log holds the requests alone
    with serving(target="y") as client:
        for row in rows[:100]:
            client.post("/rows", json=row)
        crashed = crash()
    log = Path(f"{crashed}.history-wal")
    whole, middle = log.read_bytes(), log.stat().st_size // 2
    log.write_bytes(whole[:middle] + (bytes(2000) + whole[middle + 2000 :]) * (harm == "garbled"))
    if harm == "gone":
        log.unlink()
    with pytest.raises(ValueError, match="acknowledged requests") as error, serving(model=crashed):
        pass
    lost = int(re.search(r"with (\d+) rows", str(error.value))[1])
    if harm == "gone":
        log.write_bytes(whole)
    else:
        Path(f"{crashed}.receipt").unlink()
    with serving(model=crashed) as client:
        left = client.get("/health").json()["counts"]["rows"]
        assert left == (100 if harm == "gone" else 100 - lost)
        assert len(client.get("/answers").json()) == left


def test_a_history_that_was_copied_without_its_log_says_so(serving, rows, caplog):
    with serving(target="y") as client:
        client.post("/rows", json=rows[:10])
        for ending in "", ".history":
            shutil.copy(f"m.npz{ending}", f"copy.npz{ending}")
    with serving():
        assert "may be lost" not in caplog.text
    with serving(model="copy.npz"):
        assert "may be lost" in caplog.text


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
        client.get("/answers")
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
        assert [x for x in client.get("/answers").json() if "rolled_back" not in x] == expected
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


def test_an_earlier_releases_checkpoint_comes_back_with_its_journal(serving, caplog):
    samples = Path(__file__).parents[1] / "formats/version2/histories"
    Path("m.npz.earlier").mkdir()
    for ending in "", ".journal", ".journal-wal":
        shutil.copy(f"{samples}/service.npz{ending}", f"m.npz{ending}")
        shutil.copy(f"m.npz{ending}", f"m.npz.earlier/2025-01-06T090000Z.npz{ending}")
    for turn in range(2):
        with serving() as client:
            assert client.get("/health").json()["counts"]["rows"] == 400
            answers = client.get("/answers").json()
            assert [x["time"] for x in answers if "rolled_back" not in x] == [*range(300, 400)]
            assert len(answers) == 100 * (turn + 1)
            assert not Path("m.npz.journal").exists()
        earlier.roll_back(Path("m.npz"), "2025-01-10")
    assert "lost" not in caplog.text


def no_room(*_):
    raise OSError(28, "No space left on device")


def test_a_stop_on_a_full_disk_says_that_the_journal_has_the_rows(serving, rows, monkeypatch):
    def stop_with_no_room():
        with monkeypatch.context() as patch, serving(target="y") as client:
            client.post("/rows", json=rows[:10])
            patch.setattr(la.Regressor, "save", no_room)

    with pytest.raises(OSError, match=r"No space.*m\.npz\.history still holds the rows"):
        stop_with_no_room()
    with serving() as client:
        assert client.get("/health").json()["counts"]["rows"] == 10


@pytest.mark.parametrize("name", ["m.npz.history", "m.npz.journal"])
def test_a_damaged_journal_says_how_to_go_on(serving, rows, name):
    la.learn(pd.DataFrame(rows[:10]), target="y", model="m.npz")
    Path(name).write_text("damaged" * 100)
    with pytest.raises(OSError, match=r"is damaged.*move it away"), serving():
        pass
    Path(name).rename("aside")
    with serving() as client:
        assert client.post("/rows", json=rows[10]).status_code == 200


def test_damage_deep_in_the_history_is_told_when_it_is_met(serving):
    with serving(target="y") as client:
        client.post("/rows", json=[{"time": t, "a": t % 7} for t in range(5000)])
    content = bytearray(Path("m.npz.history").read_bytes())
    page = content.index(b'{"time":2400,') // 1024 * 1024
    content[page : page + 1024] = bytes(1024)
    Path("m.npz.history").write_bytes(content)
    with serving() as client:
        reply = client.get("/answers")
        assert (reply.status_code, "move it away" in reply.json()["detail"]) == (500, True)
        assert "m.npz.history cannot be read" in client.get("/health").json()["concerns"][0]
        assert client.post("/rows", json={"time": 5000, "a": 1}).status_code == 200


def test_health_sees_that_there_is_room_again_before_any_write(serving, rows, monkeypatch):
    with serving(target="y") as client:
        client.post("/rows", json=rows[:10])
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "add", no_room)
            assert client.post("/rows", json=rows[10]).status_code == 507
            assert not client.get("/health").json()["writable"]
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "remove", no_room)
            assert not client.get("/health").json()["writable"]
        crashed = crash()  # with the trial write in its journal
        assert client.get("/health").json()["writable"]
    with serving(model=crashed) as client:
        assert client.get("/health").json()["counts"]["rows"] == 10
