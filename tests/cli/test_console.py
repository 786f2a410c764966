"""No name from a file gives orders to a terminal, or fails on one that cannot show it."""

import io

import numpy as np
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.tables.output.predictions import Layout, PredictionsWriter

ESCAPES = "\x1b[2J\x9b1m\x07\u202e"


def test_no_command_passes_an_escape_on(learn, run, table):
    units = np.where(table.index % 2, f"p{ESCAPES}", "q")
    table = table.assign(unit=units, kind=f"k{ESCAPES}")[:120].add_suffix(ESCAPES)
    time, y, unit = (f"{name}{ESCAPES}" for name in ("time", "y", "unit"))
    options = f"--time {time} --target {y}"
    results = [
        learn(table, f"{options} --model m.npz --status"),
        learn(table, f"{options} --by {unit} --model fleet.npz"),
        *(run(f"{x} {path}") for x in ("inspect", "explain") for path in ("m.npz", "fleet.npz")),
        run(f"sweep in.csv {options} --law auto"),
        run(f"learn in.csv --model m.npz --target {unit}", status=2),
        run(f"inspect absent{ESCAPES}", status=2),
    ]
    for said in *(x.output for x in results), repr(la.learn(table, time=time, target=y)):
        assert "\\x1b[2J" in said
        assert said.replace("\n", "").isprintable()


@pytest.mark.parametrize("terminal", [True, False])
def test_predictions_are_escaped_only_for_a_terminal(terminal):
    text, layout = io.StringIO(), Layout(["y"], None, [f"unit{ESCAPES}"])
    text.isatty = lambda: terminal
    PredictionsWriter(text, layout).add([*layout.unanswered(["1"]), [f"p{ESCAPES}"]])
    assert text.getvalue().count(ESCAPES) == (0 if terminal else 2)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_console_gets_escapes_for_what_it_lacks(learn, table, encoding):
    learn(table[:100].rename(columns={"a": "温度"}), "--target y --model m.npz")
    for line in "learn in.csv --target y", "inspect m.npz", "explain m.npz":
        result = CliRunner(charset=encoding).invoke(app, line.split())
        assert (result.exit_code, "\\u6e29\\u5ea6" in result.stdout) == (0, True)
