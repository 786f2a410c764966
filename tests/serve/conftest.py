import asyncio
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app as command
from leastaction.models.packing import pack
from leastaction.runs.options.run import check_keywords
from leastaction.serve import limits, server
from leastaction.serve.sensor.opening import Wanted
from leastaction.serve.service import Service
from leastaction.serve.web.guard import Guard
from leastaction.serve.web.overview import Overview
from leastaction.serve.web.routes import application


class Direct(httpx.BaseTransport):
    """Hands each request to the application, with no socket between."""

    def __init__(self, app):
        self.transport = httpx.ASGITransport(app)

    def handle_request(self, request):
        async def handled():
            response = await self.transport.handle_async_request(request)
            return httpx.Response(
                response.status_code, headers=response.headers, content=await response.aread()
            )

        request.read()
        return asyncio.run(handled())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def service():
    """Makes a service on m.npz from the command's options, by their names in Python."""

    def service(model="m.npz", max_devices=1000, **options):
        check_keywords("serve", options)
        return Service(Wanted.of(Path(model), options), max_devices)

    return service


@pytest.fixture
def serving(service, monkeypatch):
    """A client of a service that runs in this process until the block ends."""
    monkeypatch.setattr(limits, "BUSY", 60.0)  # a loaded machine must not make its health stale

    @contextmanager
    def serving(token=None, host="127.0.0.1", names=(), sensor="", **options):
        with ExitStack() as stack:
            own = service(**options)
            stack.enter_context(own.running())
            worker = stack.enter_context(ThreadPoolExecutor(1))
            app = application(own, Guard(host, names, token), worker, sensor)
            client = httpx.Client(transport=Direct(app), base_url="http://127.0.0.1:8000")
            client.service, client.worker, client.app = own, worker, app
            yield stack.enter_context(client)

    return serving


@pytest.fixture
def rows():
    """Irregular times, a missing input now and then, and a label on one row in three."""
    rng = np.random.default_rng(0)
    times, X = rng.integers(1, 4, 150).cumsum().tolist(), rng.normal(size=(150, 2)).tolist()
    rows = [{"time": t, "a": a, "b": b} for t, (a, b) in zip(times, X, strict=True)]
    for row in rows[::3]:
        row["y"] = 50 + 3 * row["a"] - row["b"] + rng.normal(scale=0.1)
    for row in rows[7::40]:
        row["b"] = None
    return rows


@pytest.fixture
def same_models():
    """Checks that two models, or their files, agree in every bit that they have learned."""

    def same_models(*models):
        a, b = (pack(la.load(x) if isinstance(x, str) else x)["state"] for x in models)
        for part in "clock", "features", "agent":
            np.testing.assert_equal(a[part], b[part], part)

    return same_models


@pytest.fixture
def planted(monkeypatch):
    """A client of a settings file's sensors, which run in this process until the block ends."""
    monkeypatch.setattr(limits, "BUSY", 60.0)

    @contextmanager
    def planted(text, file="plant.toml"):
        Path(file).write_text(text, "utf-8")
        served = []
        monkeypatch.setattr(server, "serve", lambda *given: served.extend(given))
        result = CliRunner().invoke(command, ["serve", file])
        assert result.exit_code == 0, result.output
        plant, door = served
        with plant.running(), plant.connected():
            app = Overview(plant.stations, Guard(door.host, door.names, door.token))
            with httpx.Client(transport=Direct(app), base_url="http://127.0.0.1:8000") as client:
                client.plant = plant
                yield client

    return planted


@pytest.fixture
def until():
    def until(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return until


@pytest.fixture
def certify():
    """Makes a certificate and its key by the manual's command."""
    manual = (Path(__file__).parents[2] / "docs/connections.md").read_text("utf-8")
    line = manual[manual.index("openssl req") :].partition("```")[0]

    def certify(name):
        subprocess.run(line.replace("sensor", name), shell=True, check=True, capture_output=True)
        return Path(f"{name}.pem"), Path(f"{name}.key")

    return certify
