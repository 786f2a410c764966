"""What ordinary HTTP clients do, beyond a plain POST."""

import gzip
import http.client
import json
import signal
from contextlib import closing

import pytest

import leastaction as la
from benchmarks.service.served import Served
from leastaction.serve import limits

# As on Windows, where Uvicorn also takes Ctrl-Break, and raises it again when it has stopped.
WITH_BREAK = """
import signal, uvicorn.server
signal.SIGBREAK = signal.SIGUSR1
uvicorn.server.HANDLED_SIGNALS += (signal.SIGBREAK,)
from leastaction.cli.app import main
main()
"""
JAVA = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}


def test_an_offer_of_http2_then_head_then_ctrl_break(rows, tmp_path):
    line = "-c", WITH_BREAK, "serve", "--model", "m.npz", "--target", "y"
    with (
        Served(line, tmp_path / "log") as served,
        closing(http.client.HTTPConnection("127.0.0.1", served.port)) as client,
    ):
        for body in json.dumps(rows[:10]), iter([json.dumps(rows[10:20]).encode()]):
            client.request("POST", "/rows", body, JAVA)
            assert len(json.load(client.getresponse())) == 10
            client.request("HEAD", "/health")
            with client.getresponse() as reply:
                assert reply.status == 200
        assert served.stop(signal.SIGUSR1) == 0
    assert "WARNING" not in served.log.read_text()
    assert la.load("m.npz").counts["rows"] == 20


def test_head_is_answered_wherever_get_is(serving):
    with serving(target="y", token="secret") as client:
        assert client.head("/health").status_code == 401
        client.headers = {"Authorization": "Bearer secret"}
        for path in "/", "/health", "/metrics", "/openapi.json", "/rows":
            head, got = client.head(path), client.get(path)
            assert (head.status_code, head.content) == (got.status_code, b"")
            assert head.headers["content-type"] == got.headers["content-type"]


def test_a_gzip_body_is_taken_within_the_limit(serving, rows):
    def post(body, encoding="gzip"):
        return client.post("/rows", content=body, headers={"Content-Encoding": encoding})

    text = json.dumps(rows[:9]).encode()
    with serving(target="y") as client:
        assert post(gzip.compress(text.ljust(limits.BODY + 1))).status_code == 413
        assert "gzip data is damaged" in post(gzip.compress(text)[:-9]).json()["detail"]
        assert post(text, "br").status_code == 415
        assert client.get("/health").json()["counts"]["rows"] == 0
        answers = post(gzip.compress(text.ljust(limits.BODY))).json()
        assert len(answers) == 9
        assert post(text, "UTF-8").json() == answers
        assert client.post("/rows", content=gzip.compress(text)).json() == answers


@pytest.mark.parametrize("token", [None, "secret"])
def test_the_schema_has_the_bearer_scheme(serving, token):
    with serving(target="y", token=token) as client:
        schema = client.get("/openapi.json", headers={"Authorization": "Bearer secret"}).json()
    assert schema["components"]["securitySchemes"]["bearer"] == {"type": "http", "scheme": "bearer"}
    assert {"bearer": []} in schema["security"]
    assert ({} in schema["security"]) == (token is None)
