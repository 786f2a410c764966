"""A failure is one line on standard error and an exit status, and it destroys nothing."""

import re
from pathlib import Path

import numpy as np
import pytest

from leastaction.errors import DivergenceError, InputError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--friction 1", "--friction belongs to --law gradient, not to --law auto"),
        ("--law gradient --damping 1", "--law constrained or --law dissipative"),
        ("--law dissipative --gain 1", "--gain needs --roots"),
        ("--law dissipative --roots -1 --mass 1", "--mass does not go with --roots"),
        ("--law dissipative --operator 0;1", "--operator takes a list"),
        ("--law dissipative --roots 1,-1", "unstable|grow"),
        ("--law constrained --weight-mass -1", "weight.mass"),
        ("--law gradient --friction nan", "friction"),
        ("--law gradient --noise 1", "--noise belongs to --law riccati"),
        ("--delay 1 --label-time a", "give one"),
        ("--sample-time a", "--labels"),
        ("--spacing 0", "spacing"),
        ("--hidden 4,0", "--hidden takes positive widths"),
        ("--seed -1", "--seed takes a whole number from 0"),
        ("--buffer 0", "--buffer takes a whole number from 1"),
        ("--buffer 1.5", "--buffer takes whole numbers, not '1.5'"),
        ("--delay 1 --delay=2", "--delay is given 2 times; give it once"),
        ("--status --no-status", "--status or --no-status is given 2 times"),
        ("--time tiem", "did you mean 'time'"),
        ("--predictions in.csv", "would overwrite the input"),
    ],
)
def test_wrong_options(learn, table, options, message):
    result = learn(table, f"--target y {options}", status=2)
    assert re.search(message, result.stderr)
    assert result.stdout == ""


def test_a_late_bad_cell_leaves_the_earlier_predictions(learn, table, tmp_path):
    Path("out.csv").write_text("earlier")
    table.loc[500, "b"] = np.inf
    result = learn(table, "--target y --predictions out.csv", status=2)
    assert "error: in.csv, line 502, column 'b': 'inf' is infinite" in result.stderr
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


@pytest.mark.parametrize("column", ["a", "y"])
def test_a_huge_value_names_its_column(learn, table, column):
    table.loc[40, column] = -1e200
    result = learn(table, "--target y", status=2)
    assert f"line 42, column '{column}': '-1e+200' is beyond" in result.stderr


def test_a_clock_that_stands_still_needs_a_spacing_only_for_timed_parameters(learn, table):
    stuck, timed = table.assign(time=5), "--target y --law constrained --damping 2"
    assert "column 'time': every row has the same time" in learn(stuck, timed, status=2).stderr
    assert "beats both" in learn(stuck, f"{timed} --spacing 1").stdout
    assert "beats both" in learn(stuck, "--target y").stdout


def test_a_target_without_labels(learn, table):
    result = learn(table.assign(y=np.nan), "--target y --task regression", status=2)
    assert "column 'y': it has no labels" in result.stderr


def test_divergence_names_the_line_and_the_setting(learn, table):
    table.loc[:99, "y"] = np.nan
    result = learn(table, "--target y --law gradient --friction 1e-3", status=1)
    line, row = (int(re.search(rf"{word} (\d+)", result.stderr)[1]) for word in ("line", "row"))
    assert line == row + 2 > 100
    assert "friction" in result.stderr


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("too big", row=3), 2, "in.csv, line 5: too big"),
        (DivergenceError("ran away"), 1, "in.csv: ran away"),
        (OSError("disk full"), 1, "disk full"),
        (KeyError("x"), 1, "unexpected KeyError: 'x'"),
    ],
)
def test_the_librarys_errors_become_one_line(learn, table, monkeypatch, error, status, message):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr("leastaction.models.handle.Handle.answer", fail)
    assert learn(table, "--target y", status).stderr == f"leastaction: error: {message}\n"
