"""`--share`, beside a sharing fleet in Python. All the devices are simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import leastaction as la

LEARN = "--target y --by device --share --predictions out.csv --json"


@pytest.fixture
def rows():
    """Six devices with one relation and their own offsets. The last two have no labels."""
    rng, number = np.random.default_rng(0), np.tile(np.arange(6), 150)
    frame = pd.DataFrame({"device": np.array(list("abcdef"))[number], "time": np.arange(900) // 6})
    frame[["u", "v"]] = rng.normal(size=(900, 2)).round(3)
    frame["truth"] = (2 * frame["u"] - frame["v"] + np.array([1, -1, 2, -2, 0, 0])[number]).round(3)
    frame["y"] = frame["truth"].where((rng.random(900) < 0.4) & (number < 4))
    return frame


def learned(command, rows, options=""):
    rows.drop(columns="truth").to_csv("in.csv", index=False)
    facts = json.loads(command(f"learn in.csv {LEARN} {options}").stdout)
    return predictions(), facts


def predictions():
    return pd.read_csv("out.csv")["prediction"].to_numpy()


def in_python(rows, delay=0):
    fleet = la.Fleet(la.Regressor(), share=True)
    return fleet.run(
        rows["device"], rows["time"], rows[["u", "v"]], rows["y"], rows["time"] + delay
    )


@pytest.mark.parametrize("delay", [0, 7])
def test_the_command_gives_the_predictions_of_python(command, rows, delay):
    P, facts = learned(command, rows, f"--delay {delay}" if delay else "")
    assert_array_equal(P, in_python(rows, delay))
    assert facts["share"]
    assert (facts["counts"]["rows"], facts["devices"]["f"]["counts"]["rows"]) == (900, 150)
    assert np.std((P - rows["truth"])[600:]) < 0.4


def test_a_scheduler_changes_nothing(command, rows, cluster):
    P, _ = learned(command, rows, f"--scheduler {cluster.scheduler_address}")
    assert_array_equal(P, in_python(rows))


def test_a_table_of_labels_is_like_a_column_of_them(command, rows):
    rows.dropna()[["device", "time", "y"]].to_csv("lab.csv", index=False)
    P, _ = learned(command, rows.drop(columns="y"), "--labels lab.csv --delay 7")
    assert_array_equal(P, in_python(rows, 7))


@pytest.mark.parametrize("start", [0, 400], ids=["grown file", "new file"])
def test_it_resumes_exactly_with_categories_and_a_new_device(command, rows, start):
    rows["mode"] = np.where(rows["device"] == "a", "p", np.where(rows["time"] % 80 > 70, "q", "r"))
    rows.loc[600:, "device"] = rows["device"].replace("e", "new")
    whole, _ = learned(command, rows)
    learned(command, rows[:400], "--model m.npz")
    rows[start:].drop(columns="truth").to_csv("in.csv", index=False)
    text = command("learn in.csv --model m.npz --predictions out.csv").stdout
    assert_array_equal(predictions()[-500:], whole[400:])
    assert "New devices, which started from the shared model: new." in text
    assert "7 devices that share a model" in command("inspect m.npz").stdout


def test_a_category_of_one_device_is_zero_for_the_others(command, rows):
    rows["make"] = np.where(rows["device"] < "c", "p", "q")
    P, _ = learned(command, rows)
    X = rows[["u", "v"]].assign(p=1.0 * (rows["make"] == "p"), q=1.0 * (rows["make"] == "q"))
    X.loc[:1, "q"] = np.nan
    fleet = la.Fleet(la.Regressor(), share=True)
    assert_array_equal(P, fleet.run(rows["device"], rows["time"], X, rows["y"]))


def test_an_edited_label_is_corrected(command, rows):
    right, _ = learned(command, rows)
    wrong = rows[:600].copy()
    wrong.loc[wrong["y"].last_valid_index(), "y"] += 1.0
    learned(command, wrong, "--model m.npz")
    P, facts = learned(command, rows, "--model m.npz")
    assert facts["changes"]["replaced"] == 1
    assert_array_equal(P[600:], right[600:])


def test_classes_are_shared(command, rows):
    rows["y"] = np.where(rows["y"].isna(), None, np.where(rows["u"] > 0, "high", "low"))
    P, _ = learned(command, rows)
    assert np.mean((np.where(rows["u"] > 0, "high", "low") == P)[600:]) > 0.9


def test_a_device_that_was_never_met_is_predicted_in_the_past_and_the_future(command, rows):
    learned(command, rows[:600], "--model m.npz --report r.html")
    assert "one model that the devices share" in Path("r.html").read_text("utf-8")
    other = rows[rows["device"] == "f"].assign(device="other")
    other.drop(columns=["truth", "y"]).to_csv("other.csv", index=False)
    said = command("predict other.csv --model m.npz --predictions out.csv").output
    assert np.sqrt(np.mean((predictions() - other["truth"]) ** 2)) < 0.3 * other["truth"].std()
    assert "Rows from before the fleet's last: 100." in said
    explained = json.loads(command("explain m.npz --json").stdout)["targets"]["y"]["inputs"]
    assert explained["u"]["share"] > explained["v"]["share"] > 0.1


def test_rows_out_of_order_need_sorting(command, rows):
    by_device = rows.sort_values("device", kind="stable")
    by_device.drop(columns="truth").to_csv("in.csv", index=False)
    assert "give --sort" in command(f"learn in.csv {LEARN}", 2).output
    assert_array_equal(learned(command, by_device, "--sort")[0], in_python(rows))


def test_what_does_not_go_with_it_is_refused(command, rows):
    rows.drop(columns="truth").to_csv("in.csv", index=False)
    assert "give --by too" in command("learn in.csv --target y --share", 2).output
    assert "need --time" in command(f"learn in.csv {LEARN} --ignore time", 2).output
    command("learn in.csv --target y --by device --model m.npz")
    assert "made without --share" in command(f"learn in.csv {LEARN} --model m.npz", 2).output


def test_a_report_draws_devices_whose_rows_end_at_different_times(command, rows):
    rows = rows[(rows["time"] < 120) | (rows["device"] == "f")]
    learned(command, rows, "--report r.html")
    assert "Change in the prediction" in Path("r.html").read_text("utf-8")
