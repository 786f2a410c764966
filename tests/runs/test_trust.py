"""Statuses, stops, weights, composites and bounds, from a table to the summary and the model."""

import io
import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.models.answers import STATUSES

QUICK = {"target": "y", "law": "riccati"}


def invoke(*words, piped=None):
    result = CliRunner().invoke(app, words, input=piped)
    assert result.exit_code == 0, result.output
    return result


def said(result):
    return result.predictions[["prediction", "lower", "upper"]].to_numpy()


@pytest.fixture
def halted(plant):
    """Forty rows of a stop with nonsense labels, and one at which the feed is not known."""
    plant["feed"] = 50.0
    plant.loc[200:239, ["feed", "y"]] = 0, 1000
    plant.loc[300, "feed"] = np.nan
    return plant


def test_a_stop_is_neither_predicted_nor_learned_nor_scored(halted):
    result = la.learn(halted, **QUICK, valid_when="feed > 10", status=True)
    table, summary = result.predictions, result.summary
    assert list(table) == ["time", "prediction", "lower", "upper", "status", "reason"]
    stopped = table[table.status == "stopped"]
    assert list(stopped.index) == [*range(200, 240), 300]
    assert stopped.prediction.isna().all()
    assert stopped.reason[300].startswith("feed is missing")
    assert summary["statuses"] == {x: int((table.status == x).sum()) for x in STATUSES}
    reason = {"status": "stopped", "reason": "feed > 10 does not hold", "rows": 40}
    assert reason in summary["reasons"]
    assert summary["missing"] == {"a": 0, "b": 0, "feed": 1}
    assert summary["targets"]["y"]["labels"] == summary["counts"]["labels"] == 359
    assert summary["targets"]["y"]["model"] < 2
    for text in "valid when feed > 10", "41 stopped", "Missing values: feed 1.", "For 1 of those":
        assert text in repr(result)
    result.report("report.html")
    with pytest.raises(ValueError, match="no row that has a label meets --valid-when 'feed > 99'"):
        la.learn(halted, **QUICK, valid_when="feed > 99")


def test_classes_stop_too_and_a_category_is_one_input(halted):
    halted["y"], halted["shift"] = np.where(halted.y > 0, "up", "down"), ["day", "night"] * 200
    halted.loc[[0, 7], "shift"] = None
    result = la.learn(halted, **QUICK, valid_when="feed > 10", status=True)
    assert result.predictions[200:240].filter(regex="^p").isna().all(axis=None)
    assert result.summary["missing"]["shift"] == 2
    assert result.summary["targets"]["y"]["labels"] == 359


def test_the_model_remembers_every_option_and_goes_on_exactly(halted):
    halted["w"], halted["span"] = [1, 0.5, 0, np.nan] * 100, [np.nan, 30] * 200
    options = {"valid_when": "feed > 10", "weight": "w", "sample_window": "span", "status": True}
    options |= QUICK | {"bounds": (-5, None), "ignore": "feed"}
    whole = la.learn(halted, **options)
    la.learn(halted[:221], **options, model="m.npz")
    rest = la.learn(halted, model="m.npz", valid_when="(FEED>10.0)", weight="W", bounds="-5,")
    assert_array_equal(said(rest)[221:], said(whole)[221:])
    assert rest.predictions.status[:221].isna().all()
    assert list(rest.predictions.reason[221:]) == list(whole.predictions.reason[221:])
    assert not any(rest.summary["changes"].values())
    assert np.nanmin(said(whole)) == -5
    assert (rest.summary["inputs"], rest.summary["bounds"]) == (["a", "b"], [-5, None])
    text = " ".join(invoke("inspect", "m.npz").stdout.split())
    for shown in "bounds at least -5", "valid when feed > 10 weight w window span status in the":
        assert shown in text
    others = {"valid_when": "feed > 1", "weight": "a", "sample_window": 30, "bounds": (0, 1)}
    for name, value in others.items():
        with pytest.raises(ValueError, match=f"was made with --{name.replace('_', '-')}"):
            la.learn(halted, model="m.npz", **{name: value})

    halted[["time", "a", "b", "feed"]].to_csv("new.csv", index=False)
    out = invoke("predict", "new.csv", "--model", "m.npz")
    assert (pd.read_csv(io.StringIO(out.stdout)).status == "stopped").sum() == 41
    assert "41 stopped" in out.stderr
    out = invoke("predict", "new.csv", "--model", "m.npz", "--no-status")
    assert out.stdout.startswith("time,prediction,lower,upper\n")


def test_each_device_has_its_own_counts_from_a_file_or_a_pipe(halted):
    halted["unit"], halted["w"] = ["A", "B"] * 200, [1, 2, 0, 1] * 100
    halted.to_csv("in.csv", index=False)
    words = (
        "--target y --law riccati --by unit --ignore feed --weight w --sample-window 60 --status"
    )
    words = [*words.split(), "--json", "--valid-when", "feed > 10 and unit != 'C'", "--predictions"]
    summary = json.loads(invoke("learn", "in.csv", *words, "file.csv").stdout)
    piped = invoke("learn", "-", *words, "pipe.csv", piped=halted.to_csv(index=False))
    table = pd.read_csv("file.csv")
    pd.testing.assert_frame_equal(table, pd.read_csv("pipe.csv"))
    assert list(table)[-3:] == ["status", "reason", "unit"]
    assert [own["statuses"]["stopped"] for own in summary["devices"].values()] == [21, 20]
    error = json.loads(piped.stdout)["targets"]["y"]["model"]
    assert error == pytest.approx(summary["targets"]["y"]["model"])


def test_a_reason_stays_text_in_a_spreadsheet_and_a_terminal(halted):
    name = "=cmd\x1b[2J"
    options = {"valid_when": f"`{name}` > 10", "status": True, "predictions": "out.csv"}
    result = la.learn(halted.rename(columns={"feed": name}), **QUICK, **options)
    assert pd.read_csv("out.csv").reason[300].startswith("'=cmd\\x1b[2J is missing")
    assert "\x1b" not in repr(result)


@pytest.mark.parametrize("apart", [False, True])
def test_a_weight_of_0_is_exactly_no_label(plant, rows, lab, apart):
    def run(labels):
        tables = {"source": rows, "labels": labels} if apart else {"source": labels}
        return la.learn(**tables, **QUICK, weight="w")

    table = (lab if apart else plant).assign(w=1.0)
    zero, blank = table.copy(), table.copy()
    zero.loc[::3, "w"], blank.loc[::3, "y"] = 0, np.nan
    zero, blank = run(zero), run(blank)
    assert_array_equal(said(zero), said(blank))
    assert zero.summary == blank.summary


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(("column", "value"), [("w", 0.1), ("w", 0), ("span", 20)])
def test_an_edited_weight_or_window_is_reconciled(plant, rows, lab, apart, column, value):
    def run(labels, count, model):
        tables = {"source": labels[:count]}
        if apart:
            tables = {"source": rows[:count], "labels": labels}
        return la.learn(**tables, **QUICK, weight="w", sample_window="span", model=model)

    table = (lab if apart else plant).assign(w=1.0, span=40)
    run(table, 300, "m.npz")
    assert not any(run(table, 310, "m.npz").summary["changes"].values())
    table.loc[table.index[table.time < 2900][-1], column] = value
    edited, right = run(table, 400, "m.npz"), run(table, 400, None)
    assert edited.summary["changes"]["replaced"] + edited.summary["changes"]["retracted"] == 1
    assert edited.summary["counts"] == right.summary["counts"]
    assert_array_equal(said(edited)[310:], said(right)[310:])
    assert not any(run(table, 400, "m.npz").summary["changes"].values())


def test_a_result_on_a_stopped_row_is_not_taken_up_by_a_later_run(halted):
    lab, options = halted.loc[::5, ["time", "y"]], QUICK | {"valid_when": "feed > 10"}
    first = la.learn(halted.drop(columns="y"), labels=lab, model="m.npz", **options).summary
    again = la.learn(halted.drop(columns="y"), labels=lab, model="m.npz").summary
    assert (first["label_file"]["used"], first["label_file"]["stopped"]) == (71, 9)
    assert again["counts"] == first["counts"]
    assert not any(again["changes"].values())


def test_a_composite_is_scored_against_the_mean_over_its_window(plant):
    plant["time"] = pd.date_range("2024-03-01", periods=400, freq="h")
    lab = plant.assign(y=plant.y.rolling(8).mean()).loc[7::8, ["time", "y"]]
    options = QUICK | {"labels": lab, "sample_window": timedelta(hours=8)}
    result = la.learn(plant.drop(columns="y"), **options)
    mean, low, high = said(result).reshape(50, 8, 3).mean(axis=1)[1:].T
    y, score = lab.y.to_numpy()[1:], result.summary["targets"]["y"]
    assert score["scored"] == 49
    assert score["model"] == pytest.approx(np.sqrt(np.mean((mean - y) ** 2)))
    assert score["coverage"] == pytest.approx(np.mean((low <= y) & (y <= high)))
    (best,) = la.sweep(plant.drop(columns="y"), **options, bounds=(-99, 99)).summary["ranking"]
    assert best["options"] == "--law riccati --bounds -99,99"
    assert best["error"] == pytest.approx(score["model"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": "0"}, "the lowest and the highest value"),
        ({"bounds": "0,5,2,5"}, "the lowest and the highest value"),
        ({"bounds": 5}, "the lowest and the highest value"),
        ({"bounds": (1, 0)}, "then a higher one"),
        ({"bounds": "nan,1"}, "then a higher one"),
        ({"bounds": (0, 1), "task": "classification"}, "this one holds classes"),
        ({"weight": np.ones(400)}, "takes the name of a column"),
        ({"valid_when": np.ones(400, bool)}, "takes a condition as text"),
        ({"status": "yes"}, "True or False"),
    ],
)
def test_wrong_options_are_refused(plant, options, message):
    with pytest.raises(ValueError, match=message):
        la.learn(plant, **QUICK, **options)
