"""`--model`, `predict` and `inspect`: what they refuse, and what they leave alone."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.archive import file as archive

COMMANDS = [
    "learn in.csv --target y --model m.npz",
    "predict in.csv --model m.npz",
    "inspect m.npz",
]


@pytest.fixture
def saved(learn, table):
    learn(table[:400], "--target y --law gradient --friction 50 --delay 3 --model m.npz")
    return Path("m.npz").read_bytes()


def predicted(result):
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("fault", ["cut", "flipped", "empty", "text", "npz", "newer"])
def test_a_file_that_is_not_a_whole_model_is_refused_untouched(
    run, saved, command, fault, monkeypatch
):
    middle, path = len(saved) // 2, Path("m.npz")
    flipped = saved[:middle] + bytes([saved[middle] ^ 1]) + saved[middle + 1 :]
    contents = {"cut": saved[:middle], "flipped": flipped, "empty": b"", "text": b"a,b\n"}
    path.write_bytes(contents.get(fault, saved))
    if fault == "npz":
        np.savez(path, a=[1])
    if fault == "newer":
        monkeypatch.setattr(archive, "VERSION", archive.VERSION - 1)
    before = path.read_bytes()
    cause = {"cut": "damaged", "flipped": "damaged", "newer": "newer"}.get(
        fault, "not a leastaction"
    )
    assert cause in run(command, status=2).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target a", "with --target y, so it cannot go on with --target a"),
        ("--law auto", "with --law gradient"),
        ("--law gradient --friction 2", "with --friction 50"),
        ("--hidden 3", "without --hidden"),
        ("--seed 1", "with --seed 0"),
        ("--inputs a", "with --inputs a,b"),
        ("--ignore B", "with --inputs a,b"),
        ("--delay 4", "with --delay 3"),
        ("--calendar", "without --calendar"),
        ("--task classification", "with --task regression"),
        ("--time-format s", "the model's times are plain numbers"),
    ],
)
def test_a_conflicting_option_is_named(learn, table, saved, options, message):
    assert message in learn(table, f"--model m.npz {options}", status=2).stderr
    assert Path("m.npz").read_bytes() == saved


def test_columns_are_found_by_name_and_a_missing_one_is_named(
    learn, run, table, saved, same_models
):
    renamed = table.rename(columns={"b": "b2"})
    assert "no column 'b' for the model" in learn(renamed, "--model m.npz", status=2).stderr
    assert "no column 'b' for the model" in run(COMMANDS[1], status=2).stderr
    Path("other.npz").write_bytes(saved)
    learn(table, "--model m.npz")
    shuffled = table.iloc[:, ::-1].rename(columns={"a": " A"}).assign(new=1)
    assert "ignored    new" in learn(shuffled, "--model other.npz").stdout
    same_models("m.npz", "other.npz")


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("in.csv", "learn in.csv --target y --model alias"),
        ("in.csv", "learn - --labels in.csv --target y --predictions alias"),
        ("m.npz", "learn in.csv --model m.npz --predictions alias"),
        ("m.npz", "predict in.csv --model m.npz --predictions alias"),
        ("in.csv", "predict in.csv --model m.npz --predictions alias"),
    ],
)
def test_no_output_takes_the_place_of_another_file(run, saved, link, target, line):
    link(target, "alias")
    before = Path(target).read_bytes()
    assert "would overwrite" in run(line, status=2).stderr
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target y --model new --predictions ./new", "would overwrite the file of --model"),
        ("--target y --model absent/m.npz", "cannot write here"),
        ("--target y --model -", "regular file"),
        ("--target y --checkpoint 5", "--model"),
        ("--target y --model new --checkpoint soon", "--checkpoint takes"),
        ("--model new", "give --target"),
    ],
)
def test_wrong_options(learn, table, options, message):
    assert message in learn(table, options, status=2).stderr
    assert not Path("new").exists()


def test_a_file_that_fails_leaves_the_model_as_it_was(learn, table, saved):
    table.loc[590, "a"] = np.inf
    learn(table, "--model m.npz", status=2)
    assert Path("m.npz").read_bytes() == saved


def test_predict_is_the_librarys_run_with_no_labels(run, table, saved):
    new = table[400:]
    expected = la.load("m.npz").run(new.time, new[["a", "b"]])
    for rows in new, new.drop(columns="y"), table.assign(y="?!"):
        rows.to_csv("in.csv", index=False)
        result = run(COMMANDS[1])
        assert_array_equal(predicted(result).prediction[-200:], expected)
    assert "before the model's last" in result.stderr
    assert (predicted(result).prediction - table.y)[:400].abs().mean() < table.y.std() / 2
    assert Path("m.npz").read_bytes() == saved


def test_predict_gives_classes_from_a_pipe(learn, run, table):
    learn(table.assign(y=np.where(table.a > 0, "on", "off")), "--target y --model m.npz")
    out = predicted(run("predict - --model m.npz", input="time,a,b\n2000,2,0\n2001,-2,0"))
    assert list(out) == ["time", "prediction", "p_off", "p_on"]
    assert out.prediction.tolist() == ["on", "off"]


def test_python_and_the_command_take_turns(learn, run, table):
    table, model = table.assign(time=range(600)), la.Regressor()
    rows = [table[start : start + 150] for start in range(0, 600, 150)]
    expected = la.Regressor().run(table.time, table[["a", "b"]], table.y)
    for turn in 0, 2:
        model.run(rows[turn].time, rows[turn][["a", "b"]], rows[turn].y)
        model.save("m.npz")
        learn(table[: 150 * turn + 300], "--target y --model m.npz --predictions out.csv")
        model = la.load("m.npz")
    found = pd.read_csv("out.csv").prediction
    assert_array_equal(found, np.where(table.index // 150 % 2, expected, np.nan))


def test_models_that_cannot_read_a_file_can_be_inspected(run, saved):
    unnamed = la.Regressor()
    unnamed.step(0, [1, 2], 1)
    for model in unnamed, la.Learner(la.Network.layered([2, 1]), la.Gradient()):
        model.save("m.npz")
        assert type(model).__name__ in run("inspect m.npz").stdout
        run(COMMANDS[0], status=2)


def test_inspect(run, table, saved):
    facts = json.loads(run("inspect m.npz --json").stdout)
    assert (facts["law"], facts["targets"], facts["inputs"]) == ("gradient", ["y"], ["a", "b"])
    assert (facts["last_time"], facts["counts"]["rows"]) == (table.time[399], 400)
    assert facts["counts"]["labels"] + facts["counts"]["waiting"] == table.y[:400].count()
    assert "friction=50" in run("inspect m.npz").stdout
    assert "absent.npz: cannot read the model" in run("inspect absent.npz", status=2).stderr
