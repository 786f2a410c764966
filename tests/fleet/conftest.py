import os
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from typer.testing import CliRunner

from leastaction.cli.app import app
from leastaction.tables import partitions
from leastaction.tables.formats import reader


@pytest.fixture
def table():
    """Six simulated devices, each with its own gain and clock, in no common time order."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"device": rng.choice(["a", "b", "../c", "d/e", "=f", "ü"], 900)})
    frame["time"] = pd.Series(rng.integers(1, 9, 900)).groupby(frame["device"]).cumsum()
    frame[["u", "v"]] = rng.normal(size=(900, 2))
    frame["y"] = frame["u"] * (frame["device"].factorize()[0] - 2.5) + frame["v"]
    frame.loc[rng.random(900) < 0.5, "y"] = np.nan
    return frame


def on_loopback(workers):
    web = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # or it takes a fixed port
    options = {"host": "127.0.0.1", "scheduler_port": 0, "scheduler_kwargs": web}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **options)


@pytest.fixture(scope="session")
def cluster():
    with on_loopback(2) as cluster:
        yield cluster


@pytest.fixture
def empty_cluster():
    with on_loopback(0) as cluster:
        yield cluster


@pytest.fixture
def doomed_cluster(cluster, tmp_path):
    """Its address. The first worker to start a second task is killed, which the test must reach."""
    mark = tmp_path / "killed"

    class Killer(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **options):
            self.started += finish == "executing"
            if self.started == 2 and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.register_plugin(Killer(), name="killer")
    yield cluster.scheduler_address
    assert mark.exists()


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, on several small partitions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 500)
    monkeypatch.setattr(partitions, "PARTITION_CELLS", 1200)

    def command(line, status=0, **options):
        result = CliRunner().invoke(app, line.split(), **options)
        assert result.exit_code == status, result.output
        return result

    return command
