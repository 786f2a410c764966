"""A simulated table, and the command's report on it, read back."""

import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from leastaction.cli.app import app
from leastaction.report import accuracy, trust
from leastaction.report.page import Picture
from leastaction.tables.formats import reader


class Report:
    def __init__(self, output):
        self.html, self.summary = Path("r.html").read_text("utf-8"), json.loads(output)
        self.levels = re.findall(r'class="verdict (\w+)"', self.html)

    def table(self, name):
        """Each row's other cells by its first."""
        body = re.search(rf'id="{name}">.*?<tbody>(.*?)</tbody>', self.html, re.DOTALL)[1]
        rows = [re.findall(r"<td.*?>(.*?)</td>", row) for row in body.split("</tr>")[:-1]]
        return {unescape(first): rest for first, *rest in rows}

    def inputs(self, target=1):
        return {k: float(v.rstrip("%")) for k, (v,) in self.table(f"inputs-{target}").items()}

    def gains(self, target=1):
        """By descending share."""
        return {k: float(row[0] or 0) for k, row in self.table(f"effects-{target}").items()}


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Runs the command on a table. Figures are drawn, but rendered only if `rendered`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 4000)

    def report(table, options="--target y", file="in.csv", rendered=False, status=0):
        table.to_csv("in.csv", index=False)
        words = ["learn", file, "--json", *options.split()]
        if "--report" not in words:
            words += ["--report", "r.html"]
        with monkeypatch.context() as patch:
            for module in () if rendered else (trust, accuracy):
                patch.setattr(module, "picture", lambda name, text, _: Picture(name, text, b""))
            result = CliRunner().invoke(app, words, input=table.to_csv(index=False))
        assert result.exit_code == status, result.output
        return result.stderr if status else Report(result.stdout)

    return report


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b, idle, noise = rng.normal(size=(4, 3000))
    time = pd.date_range("2024-03-01", periods=3000, freq="10min")
    return pd.DataFrame({"time": time, "a": a, "b": b, "idle": idle, "y": 3 * a - b + noise / 10})
