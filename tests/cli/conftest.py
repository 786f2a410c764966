import signal

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.models.packing import pack
from leastaction.tables.formats import reader


@pytest.fixture(autouse=True)
def _heard_hangups():
    """The command obeys `nohup`, under which the tests themselves may be running."""
    if not hasattr(signal, "SIGHUP"):
        yield
        return
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.fixture
def learn(tmp_path, monkeypatch):
    """Runs `leastaction learn in.csv OPTIONS` in an empty folder, in chunks of a few rows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 100)

    def learn(table, options, status=0):
        table.to_csv("in.csv", index=False)
        result = CliRunner().invoke(app, ["learn", "in.csv", *options.split()])
        assert result.exit_code == status, result.output
        return result

    return learn


@pytest.fixture
def table():
    """Irregular and repeated times, missing inputs, and labels on two rows in three."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 600))
    y = 50 + 3 * a - b
    y[::3] = b[5::40] = np.nan
    return pd.DataFrame({"time": rng.integers(0, 4, 600).cumsum(), "a": a, "b": b, "y": y})


@pytest.fixture
def run(learn):
    """Runs any command line in that folder."""

    def run(line, status=0, **options):
        result = CliRunner().invoke(app, line.split(), **options)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def same_models():
    """Checks that two files hold the same model, to the last bit of all that it has learned."""

    def same_models(*paths):
        a, b = (pack(la.load(path))["state"] for path in paths)
        for part in "clock", "features", "agent":
            np.testing.assert_equal(a[part], b[part], part)
        for count in "learned", "missed":
            np.testing.assert_equal(a["ledger"][count], b["ledger"][count], count)
        assert len({la.load(path).counts["waiting"] for path in paths}) == 1

    return same_models
