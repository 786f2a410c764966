"""`-` for input and output."""

import io
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app

PIPE = ["learn", "-", "--target", "y", "--predictions", "-"]


def piped(text, options="", status=0):
    words = PIPE[:-2] if "--predictions" in options else PIPE
    result = CliRunner().invoke(app, [*words, *options.split()], input=text)
    assert result.exit_code == status, result.output
    return result


def test_each_answer_comes_before_the_next_row_and_equals_the_files(learn, table):
    table = table[:40].astype({"a": object})
    table.loc[20, "a"] = "garbled"
    learn(table, "--target y --predictions out.csv --skip-bad-rows")
    header, *rows = Path("in.csv").read_text().splitlines(keepends=True)
    environment = {name: x for name, x in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-m", "leastaction", *PIPE, "--skip-bad-rows"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        deadlock = threading.Timer(120, process.kill)
        deadlock.start()
        answers = []
        for row in [f"Plant 7\n{header}{rows[0]}", *rows[1:]]:
            process.stdin.write(row + "\n")
            process.stdin.flush()
            answers += [process.stdout.readline() for _ in range(1 if answers else 2)]
        rest, messages = process.communicate()
        deadlock.cancel()
    assert "".join(answers) == Path("out.csv").read_text()
    assert (process.returncode, rest) == (0, "")
    assert "standard input: 40 rows" in messages


def test_a_pipe_has_columns_for_the_classes_that_are_named():
    result = piped("a,y\n1,\n1,on\n2,off\n3,odd\n3,odd\n", "--classes on,off")
    out = pd.read_csv(io.StringIO(result.stdout))
    assert list(out) == ["time", "prediction", "p_on", "p_off"]
    assert out.p_on[2] == pytest.approx(1, abs=1e-15)
    assert out.p_on[4] + out.p_off[4] < 1


def test_json_lines_may_bring_the_target_late():
    result = piped('{"t": 1, "a": 1}\n{"t": 2, "a": 2, "y": 5}\n{"a": 3, "t": 3}\n')
    assert pd.read_csv(io.StringIO(result.stdout)).prediction[2] == pytest.approx(5)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("d,y\n01/02/2024,1\n13/02/2024,1\n", "", "--time-format dmy or mdy"),
        ("a;y\n1;2\n1,234;2\n", "", "--decimal"),
        (b"\xb0C,y\n1,2\n", "", "line 1: this is not utf-8 text; give --encoding"),
        ("a,y\n1,\n1,on\n", "", "--task classification"),
        ("a,y\n1,offline\n1,2.5\n", "", "line 3, column 'y': '2.5' is a number"),
        ("t,y\n1,1\n", "--sort", "--sort needs a file"),
        ('{"y": 1}\n{"y": 1, "b": 2}\n', "", "no key 'b'; list the keys in --inputs"),
    ],
)
def test_what_a_pipe_leaves_unclear_gets_a_message(text, options, message):
    assert message in piped(text, options, status=2).stderr


def test_the_answers_before_a_bad_row_are_kept(tmp_path):
    piped("t,y\n1,1\n2,1\nx,1\n", f"--predictions {tmp_path / 'out.csv'}", status=2)
    assert pd.read_csv(tmp_path / "out.csv").time.tolist() == [1, 2]


def test_a_garbled_year_stays_out_of_the_model_and_a_restart_says_what_it_skips(tmp_path):
    rows = "t,y\n" + "".join(f"2024-03-01 0{hour}:00,1\n" for hour in range(8))
    model = f"--model {tmp_path / 'm.npz'}"
    assert "line 10" in piped(rows + "2042-03-01 08:00,1\n", model, status=2).stderr
    again = piped(rows + "2024-06-01 08:00,1\n", model)
    assert "rows that the model has seen, up to 2024-03-01 07:00, are skipped" in again.stderr
    assert pd.read_csv(io.StringIO(again.stdout)).prediction.notna().sum() == 1


def repeated(results, units="u"):
    """The results stand on 9, 10 and 11 rows in turn, while the input moves."""
    y = np.repeat(results, 9 + np.arange(len(results)) % 3)
    rows = pd.DataFrame({"t": range(y.size), "a": np.sin(np.arange(y.size)).round(3), "y": y})
    return pd.concat([rows.assign(unit=unit) for unit in units]).sort_values("t", kind="stable")


@pytest.mark.usefixtures("learn")
@pytest.mark.parametrize("fleet", ["", "--by unit"])
def test_held_results_in_a_pipe_are_learned_once_from_the_sixth_on(fleet):
    rows = repeated(np.random.default_rng(0).normal(size=12).round(2), "uv" if fleet else "u")
    said = piped(rows[rows.t < 85].to_csv(index=False), f"--model m.npz {fleet}")
    assert "from now on each is learned once" in said.stderr
    piped(rows[rows.t >= 85].to_csv(index=False), "--model m.npz")
    model = la.load("m.npz")
    assert (model["v"] if fleet else model).counts["labels"] == 49 + 7


@pytest.mark.usefixtures("learn")
@pytest.mark.parametrize(
    ("results", "options", "labels"),
    [
        ([0, 1, 2, 3, 4, 3, 2, 3, 4, 5, 6, 5, 4], "", 129),
        ([3, 17, 8, 40, 25, 11, 30], "--repeats labels", 69),
        ([0, 50, 20, 100, 0, 50, 100, 0, 20, 100, 0, 50, 0, 20], "", 49 + 6 + 30),
    ],
    ids=["a coarse sensor", "told", "set levels that at first look held"],
)
def test_a_target_that_rests_in_a_pipe_is_a_label_on_each_row(results, options, labels):
    rows = repeated(results)
    piped(rows.to_csv(index=False), f"--model m.npz {options}")
    assert la.load("m.npz").counts["labels"] == labels
