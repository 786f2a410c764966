"""Exports that bring rows from before the model's last, and results that wait for such rows."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.models.handle import Handle
from leastaction.models.packing import pack
from leastaction.monitor.log import Log
from leastaction.tables.formats import reader

GAP = range(150, 250)
FLEETS = [{}, {"by": "pump"}, {"by": "pump", "share": True}]
fleets = pytest.mark.parametrize("fleet", FLEETS, ids=["one", "apart", "sharing"])


def late(result):
    return {kind: count for kind, count in result.summary["late_rows"].items() if count}


def pumps(table, fleet):
    return table.assign(pump=table.time // 10 % 2) if fleet else table


def assert_same_future(found, right):
    assert_array_equal(found.predictions.prediction[300:], right.predictions.prediction[300:])
    assert found.summary["counts"] == right.summary["counts"]


@fleets
@pytest.mark.parametrize("labels", ["own", "waiting", "new"])
def test_a_model_goes_on_as_if_the_rows_had_come_in_order(plant, rows, lab, fleet, labels):
    table, lab = pumps(plant if labels == "own" else rows, fleet), pumps(lab, fleet)
    options = {"target": "y", "delay": 25, "labels": None if labels == "own" else lab, **fleet}
    before = options | ({"labels": lab[~lab.time.between(1500, 2499)]} if labels == "new" else {})
    first = la.learn(table[:300].drop(GAP), model="m.npz", predictions="p.csv", **before)
    found = la.learn(table, model="m.npz", predictions="p.csv", **options)
    right = la.learn(table, **options)
    assert (late(found), found.summary["seen"]) == ({"taken": 100}, 200)
    assert "Back-filled 100 rows" in repr(found)
    assert_same_future(found, right)
    written = pd.read_csv("p.csv")
    assert_array_equal(written.time, table.time)
    assert_array_equal(written.prediction[GAP], right.predictions.prediction[GAP])
    assert_array_equal(written.prediction[:300].drop(GAP), first.predictions.prediction)
    again = la.learn(table, model="m.npz", **options)
    assert not late(again)
    assert not any(again.summary["changes"].values())


@fleets
def test_an_export_of_the_gap_alone(plant, fleet):
    plant, files = pumps(plant, fleet), {"model": "m.npz", "predictions": "p.csv"}
    la.learn(plant[:300].drop(GAP), target="y", **fleet, **files)
    assert late(la.learn(plant.loc[GAP], **files)) == {"taken": 100}
    assert sorted(pd.read_csv("p.csv").dropna().time)[-290:] == list(plant.time[10:300])
    assert_same_future(la.learn(plant, **files), la.learn(plant, target="y", **fleet))


def test_a_device_that_shares_may_catch_up_with_the_others(plant):
    plant, options = pumps(plant, True), {"target": "y", "by": "pump", "share": True}
    la.learn(plant[:300].query("pump == 0 or time < 1500"), model="m.npz", **options)
    assert_same_future(la.learn(plant, model="m.npz"), la.learn(plant, **options))


def test_a_pipe_is_back_filled(plant, command):
    la.learn(plant.drop(GAP), target="y", model="m.npz", predictions="p.csv")
    summary = command("learn - --model m.npz --predictions p.csv", plant.to_csv(index=False))
    assert summary["late_rows"]["taken"] == 100
    assert sorted(pd.read_csv("p.csv").time) == list(plant.time)
    right = la.learn(plant, target="y").model
    np.testing.assert_equal(*(pack(x)["state"]["agent"] for x in (la.load("m.npz"), right)))


def test_late_rows_may_share_their_times(plant):
    plant["time"] = plant.index // 5
    la.learn(plant[:300].drop(GAP), target="y", model="m.npz")
    found = la.learn(plant, model="m.npz")
    assert late(found) == {"taken": 100}
    assert_same_future(found, la.learn(plant, target="y"))


@fleets
def test_late_rows_may_bring_a_category(plant, fleet):
    plant = pumps(plant, fleet).assign(mode=np.where(plant.a > 0, "up", "down"))
    plant.loc[GAP, "mode"] = "wash"
    la.learn(plant[:300].drop(GAP), target="y", model="m.npz", **fleet)
    assert late(la.learn(plant[:300], model="m.npz")) == {"taken": 100}
    found, right = la.learn(plant, model="m.npz"), la.learn(plant, target="y", **fleet)
    assert not late(found)
    assert (found.predictions.prediction - right.predictions.prediction).abs().mean() < 0.1


def test_the_command_warns_on_standard_error(rows, lab):
    la.learn(rows[:200], target="y", labels=lab[:2], model="m.npz", buffer=20)
    rows.assign(a=rows.a.mask(rows.index == 195, 9.0)).to_csv("in.csv", index=False)
    lab.to_csv("lab.csv", index=False)
    result = CliRunner().invoke(app, "learn in.csv --labels lab.csv --model m.npz")
    assert "34 labels were not learned" in result.stderr
    assert "in.csv, line 197, at 1950: left out a row" in result.stderr


@fleets
def test_predict_does_not_back_fill(plant, fleet):
    plant = pumps(plant, fleet)
    la.learn(plant.drop(GAP), target="y", model="m.npz", **fleet)
    plant.to_csv("in.csv", index=False)
    saved = Path("m.npz").read_bytes()
    result = CliRunner().invoke(app, ["predict", "in.csv", "--model", "m.npz"])
    assert "last" in result.stderr
    assert ": 400. They were answered as if they came next" in result.stderr
    assert Path("m.npz").read_bytes() == saved


def test_rows_that_cannot_be_taken_are_named(plant, caplog):
    la.learn(plant[20:300], target="y", model="m.npz")
    plant.loc[[100, 200], "a"] += 1
    plant.loc[250, "b"] = np.nan
    with pytest.warns(RuntimeWarning) as warned, caplog.at_level(logging.WARNING):
        found = la.learn(plant, model="m.npz")
    assert late(found) == {"other_inputs": 3, "before_first_row": 20}
    early, other = (str(each.message) for each in warned)
    assert "20 rows from before the model's first row" in early
    assert "3 rows" in other
    assert other.endswith("line 102, at 1000.")
    assert {early, other} <= set(found.summary["notes"])
    assert len(caplog.records) == 2


def rough(plant):
    table = plant.assign(time=pd.Timestamp("2024-03-01") + pd.to_timedelta(plant.time, "min"))
    table["mode"] = np.array(["up", "down", "wash"])[plant.index % (1 + plant.index // 140)]
    table.loc[::17, "a"], table.loc[::23, "b"] = np.nan, -9999
    return table


@fleets
@pytest.mark.parametrize("form", ["wide", "stops", "bad", "long", "grid", "long grid"])
def test_the_same_rows_again_are_all_seen(plant, fleet, form):
    table, options = rough(pumps(plant, fleet)), {"calendar": True}
    if form == "stops":
        options["valid_when"] = "b > -1"
    if form == "bad":
        table["y"], options["skip_bad_rows"] = table.y.mask(table.index % 31 == 30, 1e200), True
    if "long" in form:
        keys = ["time", "pump"] if fleet else ["time"]
        table = table.melt(keys, var_name="tag").sample(frac=0.6, random_state=0)
        table, options["long"] = table.sort_values("time"), "tag,value"
    if "grid" in form:
        options["every"] = "25min"
    size = len(table)
    for start, end in (0, 0.6), (0, 0.6), (0.31, 0.8), (0, 1), (0.77, 1):
        own = table[table.time.between(*table.time.iloc[[int(start * size), int(end * size) - 1]])]
        assert not late(la.learn(own, target="y", model="m.npz", **options, **fleet))


@pytest.mark.parametrize("buffer", [None, 301])
def test_rows_that_are_no_longer_held_exactly_are_seen(monkeypatch, buffer):
    monkeypatch.setattr(reader, "CHUNK_CELLS", 100_000)
    monkeypatch.setattr("leastaction.tables.partitions.PARTITION_CELLS", 100_000)
    rows = np.arange(45_000)
    table = pd.DataFrame({"time": 600 * (rows // 3), "pump": rows % 3, "a": np.sin(rows)})
    table["y"] = table.a.where(rows % 100 == 0)
    options = {"target": "y", "by": "pump", "share": True, "buffer": buffer}
    gap = table.index[30_000:30_600] if buffer is None else []
    la.learn(table[:-6].drop(gap), model="m.npz", **options)
    found = la.learn(table[:-6], model="m.npz")
    assert late(found) == ({} if buffer else {"coarse": 600})
    again = la.learn(table, model="m.npz")
    assert (late(again), again.summary["counts"]["labels"]) == ({}, 450)


@fleets
@pytest.mark.parametrize("stop", [None, 150, 200])
def test_results_in_a_gap_wait_for_their_rows(rows, lab, fleet, stop):
    rows, lab = pumps(rows, fleet).drop(range(140, 250)), pumps(lab, fleet)
    lab = lab[~lab.time.between(1400, 1499)]
    options = {"target": "y", **fleet}
    if stop:
        la.learn(rows.loc[:stop], labels=lab, model="m.npz", **options)
    found = la.learn(rows, labels=lab, model="m.npz", **options)
    fates = found.summary["label_file"]
    assert (fates["in_gap"], fates["same_row"], found.summary["waiting_for_rows"]) == (20, 0, 20)
    assert "sampled in a gap, and wait for their rows: 20" in repr(found)
    without = la.learn(rows, labels=lab[~lab.time.between(1500, 2499)], **options)
    assert_array_equal(found.predictions.prediction[140:], without.predictions.prediction[140:])
    if not stop:
        scores = (each.summary["targets"]["y"] for each in (found, without))
        assert len({(x["scored"], round(x["model"], 9)) for x in scores}) == 1


def test_a_result_in_a_usual_gap_goes_to_the_row_before(rows, plant):
    time = plant.time + 500 * (plant.index // 10)
    lab = pd.DataFrame({"time": time + 300, "y": plant.y})[29:-1:10]
    found = la.learn(rows.assign(time=time), target="y", labels=lab)
    own = plant.assign(time=time, y=lab.y)
    right = la.learn(own, target="y", delay=300)
    assert_array_equal(found.predictions.prediction, right.predictions.prediction)
    assert found.summary["label_file"]["used"] == len(lab)
    ours, theirs = (each.summary["targets"]["y"] for each in (found, right))
    assert (ours["scored"], ours["model"]) == (theirs["scored"], pytest.approx(theirs["model"]))


def test_a_row_takes_only_the_first_of_the_results_that_waited(rows, plant):
    rows["time"] += 500 * (rows.index // 10)
    each = (pd.DataFrame({"time": rows.time + x, "y": plant.y + x / 1000}) for x in (100, 200))
    options = {"target": "y", "labels": pd.concat(x[9:-1:10] for x in each), "model": "m.npz"}
    assert la.learn(rows, **options).summary["counts"]["labels"] == 39
    assert not any(la.learn(rows, **options).summary["changes"].values())


@fleets
def test_missed_labels_are_told_by_cause_and_the_buffer_may_grow(rows, lab, fleet, command):
    rows, lab = pumps(rows, fleet), pumps(lab, fleet)
    la.learn(rows[:200], target="y", labels=lab[:2], model="m.npz", buffer=20, **fleet)
    with pytest.warns(RuntimeWarning, match="let go.*--buffer"):
        found = la.learn(rows[:200], labels=lab[:10], model="m.npz")
    assert found.summary["missed"] == {"too_late": 8, "before_first_row": 0, "no_room": 0}
    assert "8 labels were not learned" in repr(found)
    assert command("inspect m.npz")["missed"]["too_late"] == 8
    la.learn(rows[:200], labels=lab[:10], model="m.npz", buffer=500)
    saved = la.load("m.npz")
    assert {model.buffer for model in (saved.values() if fleet else [saved])} == {500}
    la.learn(rows[:398], labels=lab[:10], model="m.npz")
    found = la.learn(rows, labels=pd.concat([lab[:10], lab[40:]]), model="m.npz")
    assert (found.summary["changes"]["added"], found.summary["counts"]["missed"]) == (40, 8)


def test_a_files_late_rows_and_their_labels_count_in_health(tmp_path):
    t, path = np.arange(300), tmp_path / "m.npz"
    table = pd.DataFrame({"time": t, "a": np.sin(t), "y": np.where(t % 5, np.nan, np.sin(t))})
    for rows in table.drop(range(200, 250)), table, table:
        la.learn(rows, target="y", model=path)
    log = Log.of(Handle(la.load(path)), 1, path)
    assert (log.statuses.total(), log.trace.times.tolist()) == (300, t.tolist())
    assert log.scores(0)[0].scored == 59
