"""MQTT, against a real Mosquitto on this computer."""

import json
import ssl
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from paho.mqtt import subscribe

import leastaction as la
from benchmarks.service.mosquitto import PATIENCE, PROGRAM, Mosquitto, Plant
from leastaction.errors import InputError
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


def test_the_latest_answer_is_also_published_as_plain_values(bridged, broker, plant, rows):
    rows = [row | {"unit": "a/#"} for row in rows]
    with bridged(broker, target="y", by="unit"):
        for part in rows[:40], rows[100:], rows[40:100]:
            plant.send("rows", part)
        last = answers_through(plant, rows[99]["time"])[rows[-1]["time"]]
    names = [name for name in last if name != "unit" and last[name] not in ("", None)]
    kept = subscribe.simple(
        "unit/7/values/#", msg_count=len(names), hostname="127.0.0.1", port=broker.port
    )
    assert {x.topic: x.payload.decode() for x in kept} == {
        f"unit/7/values/a%2F%23/{name}": str(last[name]) for name in names
    }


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


def test_bare_labels_from_an_outage_are_reported_and_never_learned(bridged, broker, plant):
    with bridged(broker, "0.2s", target="y", inputs="a"):
        plant.send("tags/a", 1.5)
        plant.next("answers")
    for i in range(30):  # more than the broker has in flight at once
        plant.send("tags/a", i + 0.5)
        plant.send("tags/y", 100 + i)
    with bridged(broker, "0.2s") as service:
        for i in range(30):
            assert f"'{100 + i}' is not learned" in plant.next("errors")["detail"]
        plant.send("tags/y", 7)
        while plant.next("answers")[-1]["prediction"] != 7:
            pass
        with service.looking() as (sensor, health):
            assert sensor.notes["tags"][""]["values"] == {"a": "29.5"}
            assert health["counts"]["labels"] == 1


@pytest.fixture
def clocked(service, monkeypatch):
    """Sends a bare value, or with no tag a tick, at so many seconds after 08:00."""
    own, start = service(target="y", inputs="a", every="1min"), 1714550400

    def send(second, **message):
        monkeypatch.setattr(time, "time", lambda: start + second)
        return own.take("tags", json.dumps({"every": "1min"} | message).encode())

    send.service = own
    with own.running():
        yield send


def test_a_bare_label_from_before_an_outage_keeps_its_row(clocked):
    clocked(10, tag="a", sent=1.5)
    clocked(20, tag="y", sent=7)
    assert [x["time"] for x in clocked(3610)] == ["2024-05-01T08:01:00Z"]
    assert [x["time"] for x in clocked(3660)] == ["2024-05-01T09:01:00Z"]
    assert clocked.service.health()["last_label"]["time"] == "2024-05-01T08:01:00Z"


def test_the_clocks_rows_do_not_hide_a_dead_publisher(clocked):
    clocked(10, tag="a", sent=1.5)
    for minute in range(1, 41):
        assert clocked(60 * minute + 1)
    clocked(2405, tag="y", sent=7)
    health = clocked.service.health()
    assert (health["last_row"]["age"], health["verdict"]) == (2395, "watch")
    clocked(2410, tag="a", sent=1.5)
    assert clocked.service.health()["last_row"]["age"] == 0


def test_gateways_are_understood_on_every_topic(bridged, broker, plant):
    start, model = 1714550400, la.Regressor()
    times = pd.date_range("2024-05-01 08:00", periods=9, freq="min", tz="UTC")
    s = [start + 60 * i for i in range(9)]

    def kepware(*readings):
        values = [{"id": x, "v": v, "q": q, "t": t * 1000} for x, v, q, t in readings]
        return {"timestamp": (start + 9999) * 1000, "values": values}

    def telegraf(t, **fields):
        return {"fields": fields, "name": "plc", "tags": {"host": "h"}, "timestamp": t}

    with bridged(broker, "1min", target="y", inputs="a,b"):
        plant.send("rows", {"time": times[0].isoformat(), "a": 0, "b": 0, "y": 1})
        plant.send("rows", {"ts": s[1] * 1000, "a": 1, "b": 1})
        plant.send("labels", {"SourceTimestamp": s[1] * 10**9, "y": 3})
        plant.send("rows", {"metrics": [telegraf(s[2], a=2, b=4)]})
        plant.send("labels", kepware(("y", 99, True, s[2])))
        plant.send("retractions", {"ts": s[2]})
        plant.send("rows", kepware(("a", 3, True, s[3]), ("b", 9, True, s[3])))
        plant.send("tags/a", {"ts": s[4] * 10**6, "value": 4})
        plant.send("tags/b", {"SourceTimestamp": times[4].isoformat(), "Value": 16})
        plant.send("tags", kepware(("a", 6, True, s[6]), ("b", 0, False, s[5])))
        plant.send("tags/plc", telegraf(s[7], a=7, b=49, y=5))
        plant.send("tags/a", {"payload": 8, "topic": "ns=1;s=A", "sourceTimestamp": s[8] * 1000})
        found = answers_through(plant, "2024-05-01T08:07:00Z")
    inputs = [(0, 0), (1, 1), (2, 4), (3, 9), (4, 16), (4, None), (6, None), (7, 49)]
    for i, ((a, b), answer) in enumerate(zip(inputs, found.values(), strict=True)):
        expected = model.step(times[i], {"a": a, "b": b}, {0: 1, 7: 5}.get(i))
        assert pd.Timestamp(answer["time"]) == times[i]
        assert i == 0 or answer["prediction"] == expected
        if i == 1:
            model.label(times[1], 3)


def test_answers_are_split_to_fit_the_brokers_packets(bridged):
    rows = [{"time": t, "a": t % 7} for t in range(2000)]
    with (
        Mosquitto(Path(), "allow_anonymous true", "max_packet_size 131072") as broker,
        Plant(broker.port, "unit/7") as plant,
        bridged(broker, target="y"),
    ):
        plant.send("rows", rows)
        assert list(answers_through(plant, 1999)) == list(range(2000))


def test_a_still_lower_limit_is_named_and_can_be_met(service, caplog):
    own = service(target="y")
    with (
        Mosquitto(Path(), "allow_anonymous true", "max_packet_size 2000") as broker,
        Plant(broker.port, "leastaction") as plant,
        own.running(),
    ):
        where = Broker.of(f"mqtt://127.0.0.1:{broker.port}", None, None)
        with Bridge(own, where).running():
            until(lambda: own.broker_connected)
            plant.send("rows", [{"time": t, "a": t % 7} for t in range(60)])
            until(lambda: "--mqtt-max-bytes" in caplog.text)
        with Bridge(own, where._replace(most_bytes=2000)).running():
            assert list(answers_through(plant, 59)) == list(range(60))


@pytest.mark.parametrize("topic", ["rows", "tags"])
@pytest.mark.parametrize("key", ["ts", "SourceTimestamp"])
def test_a_new_model_takes_times_in_any_unit(bridged, broker, plant, topic, key):
    start = 1714550400
    with bridged(broker, "1min", target="y", inputs="a") as service:
        plant.send(topic, {key: start * 1000, "a": 1})
        plant.send(topic, {"fields": {"a": 2}, "name": "plc", "timestamp": start + 60})
        plant.send(topic, {"ts": (start + 120) * 10**9, "a": 3})
        plant.next("answers"), plant.next("answers")
        assert service.health()["last_row"]["time"].startswith("2024-05-01T08:0")
        assert not service.refusals


def test_the_queue_follows_the_model_and_its_loss_is_reported(
    bridged, broker, plant, rows, monkeypatch
):
    la.learn(pd.DataFrame(rows[:20]), target="y", model="m.npz")
    with bridged(broker) as service:
        assert "session" not in str(service.health()["concerns"])
    la.learn(pd.DataFrame(rows[:40]), model="m.npz")
    Path("m.npz").rename("other.npz")
    monkeypatch.setattr("socket.gethostname", lambda: "renamed")
    plant.send("rows", rows[40])
    with bridged(broker, model="other.npz") as service:
        assert plant.next("answers")[0]["time"] == rows[40]["time"]
        assert "session" not in str(service.health()["concerns"])
    Path("empty").mkdir()
    with (
        Mosquitto(Path("empty")) as new,
        Plant(new.port, "unit/7") as listener,
        bridged(new, model="other.npz") as service,
    ):
        assert "no longer has the service's session" in listener.next("errors")["detail"]
        assert "lost the service's session" in str(service.health()["concerns"])


def test_a_full_disk_does_not_stop_the_network(bridged, broker, plant, monkeypatch):
    def full(journal, entry):
        raise OSError("the disk is full")

    with bridged(broker, "0.2s", target="y", inputs="a") as service:
        plant.send("tags/a", 1.5)
        plant.next("answers")
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "add", full)
            plant.send("tags/y", 7)
            until(lambda: not service.health()["writable"])
        assert "is not learned" in plant.next("errors")["detail"]
        monkeypatch.setattr(Journal, "add", full)
        plant.send("tags/a", 2.5)
        until(lambda: not service.health()["writable"])
        broker.stop()
        until(lambda: not service.health()["broker_connected"])
        broker.start()


@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
def test_certificates_from_mosquittos_recipe_serve_both_ends(service, caplog, monkeypatch):
    def run(line):
        subprocess.run(f"openssl {line}".split(), check=True, capture_output=True)

    def strict(usual=ssl.create_default_context, **options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # as from Python 3.13
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    new = "req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    run(f"{new} -x509 -extensions v3_ca -subj /CN=ca -keyout ca.key -out ca.crt")
    for name in "localhost", "client":
        run(f"{new} -subj /CN={name} -keyout {name}.key -out {name}.csr")
        run(f"x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out {name}.crt")
    files = {"cafile": "ca.crt", "certfile": "localhost.crt", "keyfile": "localhost.key"}
    lines = [f"{setting} {Path(file).resolve()}" for setting, file in files.items()]
    lines += ["require_certificate true", "use_identity_as_username true"]
    own = service(target="y")
    with Mosquitto(Path(), *lines) as broker, own.running():

        def bridge(host, *files):
            where = Broker.of(f"mqtts://{host}:{broker.port}", None, *map(Path, files))
            return Bridge(own, where).running()

        with bridge("localhost", "ca.crt"):
            until(lambda: "see --mqtt-cert" in caplog.text)
        with bridge("127.0.0.1", "ca.crt", "client.crt", "client.key"):
            until(lambda: "must name the host" in caplog.text)
        with bridge("localhost", "ca.crt", "client.crt", "client.key"):
            until(lambda: own.broker_connected)
        with pytest.raises(InputError, match="--mqtt-key"):
            bridge("localhost", "ca.crt", "client.crt")
