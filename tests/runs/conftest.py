import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from leastaction.cli.app import app
from leastaction.tables import partitions
from leastaction.tables.formats import reader


@pytest.fixture(autouse=True)
def _in_small_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 200)
    monkeypatch.setattr(partitions, "PARTITION_CELLS", 400)


@pytest.fixture
def plant():
    """A simulated plant with rows ten units apart, and every row's true `y`."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 400))
    return pd.DataFrame({"time": 10 * np.arange(400), "a": a, "b": b, "y": 3 * a - b + noise / 9})


@pytest.fixture
def rows(plant):
    return plant.drop(columns="y")


@pytest.fixture
def lab(plant):
    """A result for every fifth row, sampled a little after it."""
    return plant.loc[::5, ["time", "y"]].assign(time=plant.time + 3).reset_index(drop=True)


@pytest.fixture
def command():
    """Runs a command line, and returns its JSON."""

    def command(line, piped=None):
        result = CliRunner().invoke(app, [*line.split(), "--json"], input=piped)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return command
