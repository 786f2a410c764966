"""`la.learn` and `la.sweep`, beside the command."""

import logging
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from typer.main import get_command

import leastaction as la
from leastaction.cli.app import app
from leastaction.runs.sinks.census import Census


@pytest.fixture
def table(plant):
    """With dates, a category, missing inputs and rare labels."""
    plant["time"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(plant.time, "min")
    plant["kind"] = np.where(plant.a > 1, "high", "low")
    plant.loc[::7, "b"] = plant.loc[1::3, "y"] = np.nan
    plant.to_csv("in.csv", index=False)
    return plant


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--target y --delay 90min", {"target": "y", "delay": timedelta(hours=1.5)}),
        ("--target y,b --calendar --na 0", {"target": ["y", "b"], "calendar": True, "na": 0}),
        ("--target kind --hidden 0 --seed 2", {"target": "kind", "hidden": [], "seed": 2}),
        ("--target y --by kind", {"target": "y", "by": "kind", "report": None}),
        ("--target y --law gradient --friction 9e4", {"target": "y", "law": la.Gradient(9e4)}),
        (
            "--target y --law dissipative --roots 0,-0.005 --hidden 4,3",
            {"target": "y", "law": "dissipative", "roots": [0, -0.005], "hidden": (4, 3)},
        ),
    ],
)
def test_a_path_and_a_frame_give_what_the_command_gives(command, table, flags, keywords):
    summary = command(f"learn in.csv --predictions out.csv {flags}")
    for source, name in (Path("in.csv"), "in.csv"), (table, "the data frame"):
        result = la.learn(source, **keywords)
        assert_frame_equal(result.predictions, pd.read_csv("out.csv"), check_exact=True)
        assert result.summary == summary | {"file": name}
        assert isinstance(result.model, la.Fleet) == ("by" in keywords)


def test_every_flag_is_a_keyword(table):
    for name, function in ("learn", la.learn), ("sweep", la.sweep):
        flags = {each.name for each in get_command(app).commands[name].params}
        with pytest.raises(ValueError, match="give --target"):
            function(table, **dict.fromkeys(flags - {"file", "as_json"}))


def test_frames_of_every_kind_are_read_alike(table):
    expected = la.learn(table, target="y").predictions["prediction"]
    arrays = {name: table[name].to_numpy() for name in table}
    arrays["time"] = arrays["time"].astype("datetime64[ns]")
    indexed = table.set_index("time")
    for source in (
        arrays,
        table.to_dict("list"),
        pa.table(table),
        table.convert_dtypes(),
        table.assign(
            time=table.time.dt.tz_localize("Europe/Rome"), kind=pd.Categorical(table.kind)
        ),
        indexed,
        indexed.rename_axis(None),
        table.set_index("time", drop=False),
    ):
        result = la.learn(source, target="y")
        assert_array_equal(result.predictions["prediction"], expected)
        assert (result.summary["time"], result.summary["inputs"]) == ("time", ["a", "b", "kind"])


def test_predictions_keep_the_frames_index_and_need_no_pandas(plant, monkeypatch):
    plant.index += 1000
    expected = la.learn(plant, target="y").predictions
    assert expected.index.equals(plant.index)
    monkeypatch.setitem(sys.modules, "pandas", None)
    found = la.learn(plant.to_dict("list"), target="y").predictions
    assert type(found) is dict
    assert_array_equal(found["time"], plant.time)
    assert_array_equal(found["upper"], expected["upper"])


def test_whole_classes_stay_whole_beside_missing_ones(plant):
    plant["y"] = (plant.a > 0).astype(int).where(plant.index % 2 == 0)
    result = la.learn(plant, target="y", task="classification")
    assert list(result.predictions) == ["time", "prediction", "p_0", "p_1"]


def test_python_and_the_command_share_a_model_file(command, rows, lab):
    whole = la.learn(rows, target="y", labels=lab, law=la.Gradient(300)).predictions
    la.learn(rows[:150], target="y", labels=lab, law=la.Gradient(300), model="m.npz")
    rows[:300].to_csv("in.csv", index=False)
    lab.to_csv("lab.csv", index=False)
    assert command("learn in.csv --labels lab.csv --model m.npz")["seen"] == 150
    result = la.learn(rows, labels=lab, law=la.Gradient(300), model="m.npz")
    assert_frame_equal(result.predictions[300:], whole[300:], check_exact=True)
    assert result.predictions["prediction"][:300].isna().all()
    assert result.model.counts == la.load("m.npz").counts
    with pytest.raises(ValueError, match=r"made with --law Gradient\(friction=300"):
        la.learn(rows, labels=lab, law=la.Gradient(5), model="m.npz")


def test_the_report_is_the_commands_and_replaces_no_input(command, table):
    command("learn in.csv --target y --report command.html")
    result = la.learn("in.csv", target="y")
    result.report("python.html")
    assert Path("python.html").read_bytes() == Path("command.html").read_bytes()
    assert "beats both baselines" in repr(result)
    with pytest.raises(ValueError, match="would overwrite the input"):
        result.report("in.csv")


def test_a_call_prints_nothing(plant, capfd, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    plant = plant.astype({"a": object})
    plant.loc[50, "a"] = "1.2.3"
    assert la.learn(plant, target="y", skip_bad_rows=True).summary["skipped"] == 1
    la.sweep(plant, target="y", law="auto", skip_bad_rows=True)
    assert capfd.readouterr() == ("", "")
    assert list(Path().iterdir()) == logging.getLogger("leastaction").handlers == []


def test_ctrl_c_saves_the_model_and_then_reaches_the_caller(plant, monkeypatch):
    add, caught = Census.answered, []
    monkeypatch.setattr(
        Census, "answered", lambda *x: (os.kill(os.getpid(), signal.SIGINT), add(*x))
    )

    def handler(number, frame):
        caught.append(la.load("m.npz").counts["rows"])

    before = signal.signal(signal.SIGINT, handler), signal.getsignal(signal.SIGTERM)
    try:
        result = la.learn(plant, target="y", model="m.npz")
        assert signal.getsignal(signal.SIGINT) is handler
    finally:
        signal.signal(signal.SIGINT, before[0])
    assert signal.getsignal(signal.SIGTERM) is before[1]
    assert (result.summary["stopped"], caught) == ("SIGINT", [len(result.predictions)])


@pytest.mark.parametrize(
    ("source", "keywords", "error", "message"),
    [
        (None, {"dely": 1}, TypeError, "no option 'dely'; did you mean 'delay'"),
        (None, {"law": "gradent"}, ValueError, "did you mean 'gradient'"),
        (None, {"law": la.Gradient(), "friction": 1}, ValueError, "give it to the law itself"),
        (None, {"task": "classify"}, ValueError, "--task does not know 'classify'"),
        (None, {"sort": "no"}, ValueError, "sort takes True or False"),
        (None, {"hidden": [4.5]}, ValueError, "--hidden takes a list"),
        (None, {"delay": timedelta(hours=1)}, ValueError, "the times are plain numbers"),
        (None, {"delay": -1}, ValueError, "--delay takes a time"),
        (None, {"model": la.Regressor()}, ValueError, "model takes the path of a file"),
        (np.zeros((3, 2)), {}, ValueError, "a path, a data frame or a dict of columns"),
        ({"a": [1, 2], "y": [1]}, {}, ValueError, "differ in length"),
        ({"a": np.zeros((2, 2)), "y": [1, 2]}, {}, ValueError, "one value a row"),
        ({"a": [], "y": []}, {}, ValueError, "no rows"),
        ({"a": [1, np.inf], "y": [1, 2]}, {}, ValueError, "the data frame, line 3, column 'a'"),
        ({"a": [1], "z": [1]}, {}, ValueError, "no column 'y' for --target"),
        (pd.DataFrame([[1, 2, 3]], columns=[*"ayy"]), {}, ValueError, "2 columns are named 'y'"),
    ],
)
def test_wrong_input_is_named(plant, source, keywords, error, message):
    with pytest.raises(error, match=message):
        la.learn(plant if source is None else source, target="y", **keywords)


def test_a_sweep_gives_what_the_command_gives(command, rows, lab):
    rows.to_csv("in.csv", index=False)
    lab.to_csv("lab.csv", index=False)
    flags = "--law auto,gradient --friction 300,900 --hidden 0 --hidden 3,2 --seed 0,1"
    expected = command(f"sweep in.csv --target y --labels lab.csv {flags}")
    given = {"law": ["auto", "gradient"], "friction": [300, 900], "hidden": [[], [3, 2]]}
    result = la.sweep(rows, target="y", labels=lab, seed=range(2), **given)
    assert result.summary["ranking"] == expected["ranking"]
    result.plot("again.png")
    assert Path("again.png").read_bytes() == Path("sweep.png").read_bytes()
    (entry,) = la.sweep(rows, target="y", labels=lab, law=la.Gradient(300)).summary["ranking"]
    alone = la.learn(rows, target="y", labels=lab, law=la.Gradient(300))
    assert entry["error"] == alone.summary["targets"]["y"]["model"]


@pytest.mark.parametrize("by", [None, "pump"])
@pytest.mark.parametrize("apart", [False, True], ids=["own labels", "lab table"])
def test_the_results_model_remembers_how_its_rows_are_read(plant, lab, apart, by):
    table = plant.assign(wind=np.where(plant.b > 0, "N", "S"), pump=plant.index % 2)
    labels = lab.assign(time=lab.time - 3, pump=lab.index % 2) if apart else None
    options = {"target": "y", "delay": 45, "by": by, "labels": labels}
    la.learn(table[:200], **options).model.save("m.npz")
    found, whole = la.learn(table, model="m.npz", labels=labels), la.learn(table, **options)
    assert found.summary["seen"] == 200
    assert not any(found.summary["changes"].values())
    assert found.predictions[200:].equals(whole.predictions[200:])


def test_a_number_may_be_given_as_the_flags_text(plant):
    numbers = {"seed": 1, "buffer": 100, "spacing": 10, "friction": 300}
    texts = {name: str(value) for name, value in numbers.items()}
    options = {"target": "y", "law": "gradient"}
    la.learn(plant[:200], model="m.npz", **options, **texts)
    found = la.learn(plant, model="m.npz", **options, **texts).predictions
    assert_frame_equal(found[200:], la.learn(plant, **options, **numbers).predictions[200:])


def test_a_lazy_frame_is_refused_by_name():
    lazy = type("LazyFrame", (), {"columns": ["a", "y"]})()
    with pytest.raises(ValueError, match="not a LazyFrame"):
        la.learn(lazy, target="y")


def test_a_later_run_may_repeat_a_spacing_that_is_a_timedelta(plant):
    plant["time"] = pd.date_range("2024-03-01", periods=len(plant), freq="10min")
    options = {"target": "y", "spacing": timedelta(minutes=10), "model": "m.npz"}
    la.learn(plant[:200], **options)
    assert la.learn(plant, **options).summary["seen"] == 200
