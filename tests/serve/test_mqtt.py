"""MQTT, against a real Mosquitto on this computer."""

import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import leastaction as la
from benchmarks.service.mosquitto import PATIENCE, PROGRAM, Mosquitto, Plant
from leastaction.runs.saving.journal import Journal
from leastaction.serve.mqtt.bridge import Bridge
from leastaction.serve.mqtt.broker import Broker

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="Mosquitto is not installed")


def until(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def bridged(service):
    @contextmanager
    def bridged(broker, every=None, **options):
        own = service(every=every, **options)
        where = Broker.of(f"mqtt://127.0.0.1:{broker.port}/unit/7", None, None)
        with own.running(), Bridge(own, where).running():
            until(lambda: own.broker_connected)
            yield own

    return bridged


@pytest.fixture
def broker():
    with Mosquitto(Path()) as broker:
        yield broker


@pytest.fixture
def plant(broker):
    with Plant(broker.port, "unit/7") as plant:
        yield plant


def answers_through(plant, last):
    """By time. One that comes twice is the same both times."""
    found = {}
    while last not in found:
        for answer in plant.next("answers"):
            assert found.setdefault(answer["time"], answer) == answer
    return found


def test_restarts_of_either_end_lose_nothing_and_learn_nothing_twice(
    bridged, broker, plant, serving, rows, same_models, monkeypatch
):
    t, u = rows[4]["time"], rows[3]["time"]
    with serving(target="y", model="unbroken.npz") as client:
        expected = client.post("/rows", json=rows[:40]).json()
        for y in 40, 51:
            client.post("/labels", json={"time": t, "y": y})
        client.delete("/labels", params={"time": u})
        expected += client.post("/rows", json=rows[40:]).json()

    add = Journal.add

    def full(journal, entry):
        raise OSError("the disk is full")

    with bridged(broker, target="y") as service:
        assert plant.next("status") == "online"
        plant.send("rows", rows[:40], retain=True)
        plant.send("labels", {"time": t, "y": 40}, retain=True)
        plant.send("rows", [rows[40], rows[41] | {"a": "broken"}])
        error = plant.next("errors")
        assert (error["topic"], error["row"]) == ("unit/7/rows", 1)
        service.take("labels", json.dumps({"time": t, "y": 51}).encode())
        plant.send("retractions", {"time": u})
        for row in rows[40:80]:
            plant.send("rows", row)
        broker.stop()
        until(lambda: "broker is not connected" in str(service.health()["concerns"]))
        broker.start()
        for row in rows[80:100]:
            plant.send("rows", row, wait=False)
        found = answers_through(plant, rows[99]["time"])
        monkeypatch.setattr(Journal, "add", full)
        plant.send("rows", rows[100:120])  # so this one is never acknowledged
        until(lambda: not service.health()["writable"])
    monkeypatch.setattr(Journal, "add", add)
    plant.send("rows", rows[120:])
    with bridged(broker):
        found |= answers_through(plant, rows[-1]["time"])
    assert found == {answer["time"]: answer for answer in expected}
    same_models("m.npz", "unbroken.npz")


def test_stored_rows_may_follow_live_ones(bridged, broker, plant, serving, rows, same_models):
    with serving(target="y", model="unbroken.npz") as client:
        expected = client.post("/rows", json=rows).json()
    with bridged(broker, target="y"):
        for part in rows[:40], rows[100:], rows[40:100]:
            plant.send("rows", part)
        found = answers_through(plant, rows[99]["time"])
    assert [found[row["time"]] for row in rows[:100]] == expected[:100]
    same_models("m.npz", "unbroken.npz")


def test_tags_are_held_on_a_grid(bridged, broker, plant):
    def send(second, tag, value, **more):
        reading = {"time": f"2024-05-01T08:{second // 60:02}:{second % 60:02}Z", "value": value}
        plant.send(f"tags/{tag}", reading, **more)

    with bridged(broker, "1min", target="y", inputs="a,b/c"):
        send(10, "a", 1.5)
        send(20, "b/c", 5, retain=True)
        send(50, "y", 7)
        send(55, "other", 0)
        send(130, "a", 2.5)
        send(125, "B/C", 6)  # it was overtaken
        assert [x["time"] for x in plant.next("answers")] == [
            f"2024-05-01T08:0{x}:00Z" for x in "12"
        ]
    with bridged(broker, "1min"):
        send(130, "a", 2.5)
        send(100, "a", 9)
        assert "no later than" in plant.next("errors")["detail"]
        send(120, "y", 8)  # for a row that has been answered
        send(200, "a", "broken")
        assert "missing until its next reading" in plant.next("errors")["detail"]
        send(250, "a", 3.5)
        found = answers_through(plant, "2024-05-01T08:04:00Z")
    model, times = la.Regressor(), pd.date_range("2024-05-01 08:01", periods=4, freq="min")
    model.step(times[0], {"a": 1.5, "b/c": 5}, 7)
    model.step(times[1], {"a": 1.5, "b/c": 5})
    model.label(times[1], 8)
    expected = [
        model.step(t, {"a": a, "b/c": 6}) for t, a in zip(times[2:], [2.5, None], strict=True)
    ]
    assert [x["prediction"] for x in found.values()] == expected
    probe = {"a": 3.0, "b/c": 5.5}
    assert la.load("m.npz").predict(probe) == model.predict(probe)
    assert la.load("m.npz").counts == model.counts


def test_bare_values_of_a_fleet_make_rows_by_the_clock(bridged, broker, plant):
    plant.send("tags/p/a", b"1.5", retain=True)
    with bridged(broker, "0.2s", target="y", inputs="a,mode", by="unit") as service:
        plant.send("tags/q/mode", b"auto")
        plant.send("tags/q/y", b"7")
        latest = {}
        while set(latest) != {"p", "q"} or latest["q"]["prediction"] != 7:
            latest |= {x["unit"]: x for x in plant.next("answers")}
        assert service.health()["counts"]["labels"] == 1
    assert pd.Timestamp(latest["p"]["time"]).microsecond % 200_000 == 0


# paho leaves the socket of a failed handshake for the collector to close.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
def test_tls_and_a_password_are_both_checked(service, rows, caplog):
    def run(line):
        subprocess.run(line.split(), check=True, capture_output=True)

    for name in "own", "other":
        run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=b "
            f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        )
    run("mosquitto_passwd -b -c passwords me hunter2")
    files = {"certfile": "own.pem", "keyfile": "own.key", "password_file": "passwords"}
    lines = [f"{setting} {Path(file).resolve()}" for setting, file in files.items()]
    own = service(target="y")
    with Mosquitto(Path(), *lines) as broker, own.running():

        def bridge(password, authority):
            where = Broker.of(f"mqtts://me@127.0.0.1:{broker.port}", password, Path(authority))
            return Bridge(own, where).running()

        with bridge("hunter3", "own.pem"):
            until(lambda: "Not authorized" in caplog.text)
        with bridge("hunter2", "other.pem"):
            until(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)
            assert not own.broker_connected
        login = "me", "hunter2"
        with (
            bridge("hunter2", "own.pem"),
            Plant(broker.port, "leastaction", login, "own.pem") as plant,
        ):
            assert plant.next("status") == "online"
            plant.send("rows", rows[0])
            assert plant.next("answers")[0]["status"] == "untrained"
    assert "hunter" not in caplog.text


def test_tags_go_on_from_a_long_table_with_its_step_and_its_values(
    bridged, broker, plant, same_models
):
    readings = [(0, "quiet", 4.0)]
    readings += [(t, "y" if t % 5 else "a", float(t % 7)) for t in range(20, 3000, 37)]
    table = pd.DataFrame(readings, columns=["time", "tag", "value"])
    moments = pd.Timestamp("2024-05-20") + pd.to_timedelta(table["time"], "s")
    table = table.assign(time=moments.dt.strftime("%T"), date=moments.dt.strftime("%d/%m/%Y"))
    options = {"target": "y", "time": "date,time", "long": "tag,value", "every": "37s"}
    first = la.learn(table[:41], model="m.npz", **options).model
    with bridged(broker):
        for moment, value in (moments[41], 2.0), (moments[42], 3.0):
            plant.send("tags/a", {"timestamp": moment.isoformat(), "value": value})
        (answer,) = plant.next("answers")
    assert answer["prediction"] == first.step(pd.Timestamp(answer["time"]), {"quiet": 4, "a": 2})
    same_models("m.npz", first)
    assert la.learn(table, model="m.npz").summary["rows"] > 70


def test_a_reading_of_poor_quality_is_missing_as_in_the_models_table(bridged, broker, plant):
    readings = [(t, tag, t % 7, "Good") for t in range(30) for tag in "ay"]
    table = pd.DataFrame(readings, columns=["time", "tag", "value", "Flag"])
    options = {"long": "tag,value", "every": "1", "quality": "flag", "good": "Good,192"}
    model = la.learn(table, target="y", model="m.npz", **options).model
    with bridged(broker):
        for t, tag, flag in (30, "a", "Bad"), (30, "y", 0), (31, "a", 192), (32, "a", "good"):
            plant.send(f"tags/{tag}", {"time": t, "value": 3, "Flag": flag})
        found = answers_through(plant, 31)
    expected = [model.step(30, {"a": None}), model.step(31, {"a": 3})]
    assert [found[t]["prediction"] for t in (30, 31)] == expected
    assert la.load("m.npz").counts == model.counts
