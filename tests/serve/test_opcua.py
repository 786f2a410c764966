"""OPC UA, against asyncua's server on this computer."""

import json
import os
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest
from asyncua import ua

import leastaction as la
from benchmarks.service.historian import Historian

START = datetime(2024, 5, 1, 8, tzinfo=UTC)
SETTINGS = """
[opcua]
url = "{url}"
{security}
tags = {{ feed = "ns=2;s=FI101", heat = "nsu=urn:plant;s=TI102", moisture = "ns=2;s=LAB7" }}
sampling = "0s"
wait = "0.3s"

[sensors.dryer]
model = "dryer.npz"
target = "moisture"
inputs = ["feed", "heat"]
every = "{every}"
write = {{ moisture = "ns=2;s=AI900" }}
{more}
"""
NODES = "FI101", "TI102", "LAB7", "AI900"


@pytest.fixture
def fed(planted, until):
    """The dryer's service, once it has read what the server has."""

    @contextmanager
    def fed(server, every="1min", security='security = "none"', more="", ready=True):
        text = SETTINGS.format(url=server.url, every=every, security=security, more=more)
        with planted(text) as client:
            service = client.plant.stations[0].service
            service.client, service.answers = client, (answers := [])
            client.plant.stations[0].answered = answers.extend
            (feed, *_) = client.plant._connections[0]._feeds
            until(lambda: not ready or feed._early is None)
            yield service

    return fed


def minute(number):
    return START + timedelta(minutes=number)


def play(server, minutes):
    """Readings between the rows, a result in every other minute, and a spell of poor quality."""
    for i in minutes:
        server.set(minute(i - 0.7), FI101=-99)  # which no row sees
        server.set(minute(i - 0.5), FI101=feed(i))
        poor = {14: ua.StatusCodes.BadSensorFailure, 15: ua.StatusCodes.Uncertain}
        server.set(minute(i), poor.get(i, 0), TI102=heat(i))
        if result(i) is not None:
            server.set(minute(i), LAB7=result(i))


def feed(i):
    return float(np.sin(i * 1.7))


def heat(i):
    return float(np.cos(i * 0.9))


def result(i):
    return 5 + 2 * feed(i) if i and i % 2 == 0 else None


def stepped(model, minutes):
    rows = ({"feed": feed(i), "heat": None if i in (14, 15) else heat(i)} for i in minutes)
    return [
        model.step(pd.Timestamp(minute(i)), x, result(i))
        for i, x in zip(minutes, rows, strict=True)
    ]


def concerns(service):
    return " ".join(service.health()["concerns"])


def test_restarts_of_either_end_equal_an_unbroken_run(fed, until, same_models):
    with Historian(NODES) as server:
        play(server, [0])
        with fed(server) as first:
            play(server, range(1, 9))
            until(lambda: len(first.answers) == 9)
            until(lambda: server.get("AI900").SourceTimestamp == minute(8))
            assert server.get("AI900").StatusCode.name == "UncertainInitialValue"
            play(server, range(9, 12))  # these are on their way as it stops
            server.stop()
            until(lambda: "OPC UA server is not connected" in concerns(first))
            play(server, range(12, 30))
            server.start()
            until(lambda: len(first.answers) == 30)
            assert "OPC UA" not in concerns(first)
        play(server, range(30, 50))
        with fed(server) as second:
            play(server, range(50, 60))
            until(lambda: server.get("AI900").SourceTimestamp == minute(59))
            written, last = server.get("AI900"), second.answers[-1]
            assert (last["status"], written.StatusCode.name) == ("ok", "Good")
            assert written.Value.Value == last["prediction"]
        assert server.get("AI900").StatusCode.name == "UncertainLastUsableValue"
        assert server.get("FI101").Value.Value == feed(59)
    expected = stepped(model := la.Regressor(), range(60))
    assert [x["prediction"] for x in first.answers + second.answers][3:] == expected[3:]
    same_models("dryer.npz", model)


@pytest.fixture(scope="module")
def forgetful():
    """A server with no history, which the tests share as it is slow to start."""
    with Historian(NODES, history=()) as server:
        yield server


def test_no_rows_are_made_up_without_history_and_a_result_is_learned_once(fed, until, forgetful):
    server = forgetful
    server.set(minute(-500), LAB7=99)  # of unknown age
    play(server, [0])
    with fed(server) as first:
        play(server, range(1, 4))
        until(lambda: len(first.answers) == 4)
    server.set(minute(3.5), LAB7=result(2))  # as after a restart of the server
    play(server, [41])
    with fed(server) as second:
        play(server, [42, 43])
        until(lambda: len(second.answers) == 3)
        server.set(minute(41), LAB7=7.5)  # with the time of its sample
        until(lambda: second.health()["counts"]["labels"] == 3)
    times = [pd.Timestamp(x["time"]) for x in first.answers + second.answers]
    assert times == [minute(i) for i in (0, 1, 2, 3, 41, 42, 43)]
    stepped(model := la.Regressor(), [0, 1, 2, 3, 41, 42, 43])
    model.label(pd.Timestamp(minute(41)), 7.5)
    probe = {"feed": 0.3, "heat": 0.1}
    assert la.load("dryer.npz").predict(probe) == model.predict(probe)


def test_steady_tags_make_rows_by_the_clock_in_the_models_own_zone(
    fed, until, forgetful, monkeypatch
):
    monkeypatch.setenv("TZ", "XXX-5:30")
    time.tzset()
    try:
        before = pd.date_range(end=datetime.now() - timedelta(hours=1), periods=30, freq="200ms")
        table = pd.DataFrame(
            {"time": before, "feed": range(30), "heat": 1.0, "moisture": range(30)}
        )
        la.learn(table, target="moisture", model="dryer.npz")
        forgetful.set(began := datetime.now(UTC), FI101=3, TI102=1)
        with fed(forgetful, every="0.2s") as service:
            until(
                lambda: len(service.answers) > 3 and forgetful.get("AI900").SourceTimestamp > began
            )
            assert forgetful.get("AI900").SourceTimestamp < datetime.now(UTC)
        first = datetime.fromisoformat(service.answers[0]["time"])
        assert first.tzinfo is None
        assert timedelta() <= first.astimezone(UTC) - began < timedelta(seconds=0.2)
    finally:
        monkeypatch.undo()
        time.tzset()


def test_faults_of_one_sensor_are_told_and_leave_the_other_alone(fed, until, forgetful, caplog):
    other = """
        [sensors.other]
        model = "other.npz"
        target = ["moisture", "ash"]
        inputs = ["feed", "ghost"]
        derive = ["ratio = feed / heat"]
        every = "1min"
        tags = { ghost = "ns=2;s=NOWHERE" }
        write = { moisture = "ns=2;s=NEITHER", moisture_uper = "ns=2;s=NOR" }
        [sensors.third]
        model = "third.npz"
        target = "moisture"
        inputs = ["feed", "haet"]
        every = "1min"
    """
    play(forgetful, [0])
    with fed(forgetful, more=other) as service:
        play(forgetful, [1, 2])
        until(lambda: len(service.answers) == 3)
        until(lambda: "NOR" in str(service.client.get("/other/health").json()["concerns"]))
        healths = service.client.get("/health").json()["sensors"]
    assert list(healths) == ["third", "other", "dryer"]
    assert "'haet' is not among the OPC UA tags" in healths["third"]["concerns"][0]
    said = " ".join(healths["other"]["concerns"])
    assert "ghost cannot be read from ns=2;s=NOWHERE: BadNodeIdUnknown" in said
    assert "moisture is not written to ns=2;s=NEITHER: BadNodeIdUnknown" in said
    assert "did you mean 'moisture_upper'" in said
    assert ("no results for 'ash'" in caplog.text, "for 'moisture'" in caplog.text) == (True, False)


def test_it_encrypts_and_trusts_only_the_server_that_it_first_met(fed, until, forgetful, certify):
    secure = 'certificate = "{}"\nkey = "{}"'.format(*certify("own"))
    with fed(forgetful, security=secure, ready=False) as service:
        until(lambda: "offers no encryption" in concerns(service))
    with Historian(NODES, certificate=certify("server")) as server:
        play(server, [0])
        with fed(server, security=secure) as service:
            until(lambda: server.get("AI900").SourceTimestamp == minute(0))
        Path("plant.server.der").write_bytes(certify("another")[0].read_bytes())
        with fed(server, security=secure, ready=False) as service:
            until(lambda: "is not the trusted one" in concerns(service))
        with fed(server, security=f'{secure}\nserver_certificate = "server.pem"'):
            pass


class NodeOpcUa:
    """`make test-slow` installs it, and says where in NODE_PATH."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"opc.tcp://127.0.0.1:{port}"
        line = ["node", Path(__file__).with_name("node_opcua.js"), str(port)]
        self.process = subprocess.Popen(line, stdin=PIPE, stdout=PIPE, text=True)

    def set(self, t, code=0, **values):
        """Returns the value, the status and the time of AI900."""
        readings = [(x, y, round(t.timestamp() * 1000), code) for x, y in values.items()]
        print(json.dumps(readings), file=self.process.stdin, flush=True)
        return json.loads(next(x for x in self.process.stdout if x.startswith("AI900"))[5:])

    def close(self):
        self.process.communicate(timeout=30)


@pytest.mark.slow
@pytest.mark.skipif("NODE_PATH" not in os.environ, reason="node-opcua is not installed")
def test_another_makers_server_with_encryption_a_user_and_history(fed, until, certify, same_models):
    Path("password").write_text("sensor")
    secure = 'certificate = "{}"\nkey = "{}"'.format(*certify("own"))
    secure += '\nuser = "soft"\npassword_file = "password"'
    with closing(NodeOpcUa()) as server:
        play(server, [0])
        with fed(server, security=secure) as first:
            play(server, range(1, 20))
            until(lambda: len(first.answers) == 20)
        play(server, range(20, 50))
        with fed(server, security=secure) as second:
            play(server, range(50, 60))
            until(lambda: server.set(START)[2] == "2024-05-01T08:59:00.000Z")
            estimate = pytest.approx(second.answers[-1]["prediction"])
            assert server.set(START)[:2] == [estimate, "Good"]
        assert server.set(START)[:2] == [estimate, "UncertainLastUsableValue"]
    stepped(model := la.Regressor(), range(60))
    same_models("dryer.npz", model)
