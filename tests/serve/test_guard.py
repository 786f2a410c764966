"""Who is let in, and what the command refuses before it starts."""

import asyncio
import socket
import sys
import threading
from pathlib import Path

import httpx
import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.serve import limits

ROUTES = "GET /", "GET /health", "GET /metrics", "GET /view", "GET /openapi.json"
ROUTES += "GET /answers", "GET /labels"
WRITES = "POST /rows", "POST /labels", "DELETE /labels?time=1"


def test_every_route_needs_the_token(serving):
    with serving(target="y", token="sécret") as client:
        for route in ROUTES + WRITES:
            for given in None, "", "Bearer", "Bearer sécre", "Bearer sécrets", "Basic sécret":
                headers = {} if given is None else {"Authorization": given.encode()}
                reply = client.request(*route.split(), headers=headers)
                assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
        client.headers = {"Authorization": "bearer sécret".encode()}
        assert [client.request(*route.split()).status_code for route in ROUTES] == [200] * 7
        assert 'leastaction_refusals_total{code="401"} 54.0' in client.get("/metrics").text


def test_another_site_can_neither_write_nor_rename_the_service(serving, rows):
    with serving(target="y", names=["Sensor.Plant"]) as client:
        for origin in "http://other.test", "null", "http://127.0.0.1:8001", "http://127.0.0.1":
            for route in WRITES:
                reply = client.request(*route.split(), json=rows, headers={"Origin": origin})
                assert reply.status_code == 403
        for host in "other.test", "localhost.other.test", "other.test@localhost", "192.0.2.1", "[":
            assert client.get("/health", headers={"Host": host}).status_code == 403
        assert client.get("/health").json()["counts"]["rows"] == 0
        for host in "localhost:8000", "[::1]:8000", "sensor.plant":
            headers = {"Host": host, "Origin": f"http://{host}"}
            assert client.post("/rows", json=rows[:1], headers=headers).status_code == 200
        proxied = {"Origin": "https://sensor.plant"}
        assert client.post("/rows", json=rows[:1], headers=proxied).status_code == 200


def test_requests_past_the_limit_do_not_wait(serving, monkeypatch):
    monkeypatch.setattr(limits, "WAITING", 3)
    monkeypatch.setattr(limits, "BODY_TIMEOUT", 0.05)
    free = threading.Event()

    async def stalled():
        yield b"["
        await asyncio.Event().wait()

    async def crowd(app):
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            slow = await client.post("/rows", content=stalled())
            asked = [asyncio.create_task(client.get("/health")) for _ in range(4)]
            (first,), _ = await asyncio.wait(asked, return_when=asyncio.FIRST_COMPLETED)
            free.set()
            codes = [x.status_code for x in await asyncio.gather(*asked)]
            return slow.status_code, first.result().status_code, sorted(codes)

    with serving(target="y") as client:
        client.worker.submit(free.wait, 60)
        assert asyncio.run(crowd(client.app)) == (408, 503, [200, 200, 200, 503])


def test_the_schema_has_the_routes(serving):
    with serving(target="y") as client:
        paths = client.get("/openapi.json").json()["paths"]
        assert client.get("/docs").status_code == 404  # it would come from a CDN
    assert {path: list(own) for path, own in paths.items()} == {
        "/rows": ["post"],
        "/labels": ["post", "delete", "get"],
        "/answers": ["get"],
        "/forecast": ["post"],
        "/explain": ["get"],
        "/contributions": ["get"],
        "/health": ["get"],
        "/metrics": ["get"],
    }


def refusal(options, port=0):
    line = f"serve --model m.npz --port {port} {options}"
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == 2, result.output
    assert "hunter2" not in result.output
    return result.output


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "give --target"),
        ("--target y --host 0.0.0.0", "needs --token-file"),
        ("--target y --token-file absent", "cannot read it"),
        ("--target y --token-file empty", "one line"),
        ("--target y --token-file lines", "one line"),
        ("--target y --every 1s", "give --mqtt"),
        ("--target y --share", "give --by"),
        ("--target y --mqtt localhost", "--mqtt takes"),
        ("--target y --mqtt mqtt://me:hunter2@localhost", "give --mqtt-password-file"),
        ("--target y --mqtt mqtt://localhost/a/+", "may not hold"),
        ("--target y --mqtt mqtt://localhost --mqtt-ca empty", "is for TLS"),
        ("--target y --mqtt mqtt://localhost --mqtt-cert empty", "is for TLS"),
        ("--target y --mqtt mqtts://localhost --mqtt-key empty", "give --mqtt-cert"),
        ("--target y --mqtt-client-id me", "give --mqtt"),
        ("--target y --mqtt mqtts://localhost --mqtt-ca empty", "cannot read certificates"),
        ("--target y --mqtt mqtt://localhost --every 1s", "needs --inputs"),
        ("--target y --mqtt mqtt://localhost --every 0 --inputs a", "more than 0"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    Path("empty").write_text("\n")
    Path("lines").write_text("hunter2\nhunter2\n")
    assert cause in refusal(options)
    assert not Path("m.npz").exists()


def test_a_model_that_cannot_be_served_as_asked_is_refused(rows):
    la.learn(pd.DataFrame(rows).drop(columns="time"), target="y", model="m.npz")
    assert "needs a time column" in refusal("")
    assert "cannot go on with --target a" in refusal("--target a")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in refusal("", port=taken.getsockname()[1])


def test_without_the_extra_the_command_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    monkeypatch.delitem(sys.modules, "leastaction.serve")
    assert "pip install 'leastaction[serve]'" in refusal("--target y")
