"""What historians, laboratories and loggers write gives the predictions of its clean twin."""

import csv
import shlex
from functools import cache
from pathlib import Path

import pytest
from typer.testing import CliRunner

from leastaction.cli.app import app

EXPORTS = Path(__file__).parent / "exports"
CASES = list(csv.DictReader((EXPORTS / "cases.tsv").read_text().splitlines(), delimiter="\t"))
MORE = list(csv.DictReader((EXPORTS / "more/cases.tsv").read_text().splitlines(), delimiter="\t"))


@cache
def predictions(file, options=""):
    """Without their times, which each file spells in its own way."""
    words = ["learn", file, "--target", "purity", "--predictions", "-", *shlex.split(options)]
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 0, result.output
    return [row[1:] for row in csv.reader(result.stdout.splitlines())]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_an_export_gives_the_predictions_of_its_twin(case, monkeypatch):
    monkeypatch.chdir(EXPORTS)
    expected = predictions(case["twin"])
    assert len(expected) == 241
    assert predictions(case["file"], case["options"]) == expected


@pytest.mark.parametrize("case", MORE, ids=lambda case: f"{case['file']} {case['options']}")
def test_a_harder_export_gives_its_twin_or_a_refusal_that_names_the_column(case, monkeypatch):
    monkeypatch.chdir(EXPORTS / "more")
    file, outcome = str(Path(case["file"]).resolve()), case["outcome"]
    if outcome.endswith(".csv"):
        assert predictions(file, case["options"]) == predictions(str(Path(outcome).resolve()))
        return
    words = ["learn", file, "--target", "purity", *shlex.split(case["options"])]
    result = CliRunner().invoke(app, words)
    assert result.exit_code != 0
    assert outcome.removeprefix("refused, naming ") in result.output
    assert "give --" in result.output
