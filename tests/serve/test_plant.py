"""A settings file, and several sensors in one process."""

import re
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app

SENSORS = """
checkpoint = "1h"
target = "y"

[sensors.good]
model = "models/good.npz"
bounds = [0, 52]

[sensors.new]
model = "new.npz"
target = "z"

[sensors.broken]
model = "<b>.npz"
"""
ONE = '[sensors.a]\nmodel = "a.npz"\ntarget = "y"\n'
UNMADE = '[sensors.a]\nmodel = "a.npz"\n'
OPCUA = '[opcua]\nurl = "opc.tcp://127.0.0.1:{port}"\ntags = { x = "ns=2;s=X" }\n'
PLAIN = OPCUA + 'security = "none"\n'


def test_each_sensor_has_its_routes_and_one_that_fails_stops_no_other(planted, rows):
    Path("plant/models").mkdir(parents=True)
    Path("plant/<b>.npz").write_text("damaged")
    with planted(SENSORS, "plant/plant.toml") as client:
        answers = client.post("/good/rows", json=rows).json()
        assert max(x["upper"] or 0 for x in answers) == 52
        assert client.get("/new/health").json()["counts"]["rows"] == 0
        refusal = client.post("/broken/rows", json=rows)
        assert (refusal.status_code, "<b>.npz" in refusal.json()["detail"]) == (503, True)
        assert client.post("/rows", json=rows).status_code == 404
        assert client.get("/good").headers["location"] == "good/"
        client.post("/new/rows", json={"time": "2024-05-01T10:00+02:00", "a": 1})
        page = client.get("/").text
        assert ("<b>" in page, "2024-05-01 08:00:00 UTC" in page) == (False, True)
        sensors = client.get("/health").json()["sensors"]
        assert re.findall(r'href="(\w+)/"', page) == list(sensors)[1:]
        assert client.get("/good/view").json()["sensor"] == "good"
        assert (next(iter(sensors)), sensors["new"]["verdict"]) == ("broken", "untrained")
    assert la.load("plant/models/good.npz").counts["rows"] == len(rows)


def test_the_token_and_the_host_guard_every_route(planted):
    Path("token").write_text("secret")
    with planted(
        f'token-file = "token"\n{ONE}{ONE.replace("a]", "kiln]").replace("a.npz", "b.npz")}'
    ) as client:
        for path in "/", "/health", "/kiln", "/kiln/health", "/none":
            reply = client.get(path)
            assert (reply.status_code, "kiln" in reply.text) == (401, False)
        client.headers["Authorization"] = "Bearer secret"
        assert "kiln" in client.get("/").text
        assert client.get("/", headers={"Host": "other.example"}).status_code == 403


def test_a_sensor_that_is_alone_has_both_addresses(planted, rows):
    with planted(ONE) as client:
        assert (
            client.post("/rows", json=rows[:5]).json()
            == client.post("/a/rows", json=rows[:5]).json()
        )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[sensors", "not TOML"),
        ("port = 1", "names no sensor"),
        (ONE + "inptus = ['x']", "sensors.a: there is no key 'inptus'; did you mean 'inputs'"),
        (ONE + "max_devices = 0", "--max-devices"),
        (ONE + "delay = 'soon'", "sensors.a: --delay takes a time"),
        (ONE + "calendar = 'no'", "calendar takes true or false"),
        (ONE + "port = 1", "top of the file"),
        (ONE + "write = { y = 'ns=2;s=Y' }", "need the table [opcua]"),
        (ONE + ONE.replace("a]", "b]"), "2 sensors have the model"),
        (ONE.replace("a]", "'a/b']"), "a sensor's name"),
        (OPCUA + ONE, 'give certificate and key, or else say security = "none"'),
        (OPCUA + "secruity = 'none'\n" + ONE, "did you mean 'security'"),
        (OPCUA + "certificate = 'plant.toml'\nkey = 'k'\n" + ONE, "not a certificate"),
        (PLAIN.replace("//", "//me:hunter2@") + ONE, "a user goes in user"),
        (PLAIN.replace("ns=2;s=X", "X") + ONE, "'X' is not a node"),
        (PLAIN + ONE + "write = { y = 'ns=2;s=X' }", "which is a tag"),
        (PLAIN + ONE + "inputs = ['x']", 'such as every = "1min"'),
        (PLAIN + ONE + "inputs = ['x']\ntags.y = 'ns=2;s=X'", "'x' and 'y' have the same node"),
        (PLAIN + ONE + "inputs = ['A.b.c']\ntags.A.b.c = 'ns=2;s=C'", 'such as every = "1min"'),
        (ONE + "labels_every = '1h'", "sensors.a: --labels-every is for the lab's table"),
        (UNMADE, "a.npz: there is no such model"),
        (UNMADE + UNMADE.replace("a", "b"), "the sensor b is not served: b.npz"),
    ],
)
def test_wrong_settings_are_named(text, said):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        Path("plant.toml").write_text(text.replace("{port}", str(unused.getsockname()[1])))
        result = CliRunner().invoke(app, ["serve", "plant.toml", "--port", "0"])
    assert (result.exit_code, "hunter2" in result.output) == (2, False)
    assert said in result.output


def test_a_sensors_flag_does_not_go_with_a_file():
    Path("plant.toml").write_text(ONE)
    result = CliRunner().invoke(app, ["serve", "plant.toml", "--delay", "1h"])
    assert "--delay is for one sensor" in result.output
