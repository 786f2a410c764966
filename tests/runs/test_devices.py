"""`--labels` and `--report` with `--by`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import leastaction as la


@pytest.fixture
def fleet(plant):
    """Rows and results of three pumps. The inputs of `r` say nothing of its target."""
    rng = np.random.default_rng(1)
    plant["pump"] = rng.choice(["p", "q", "r"], len(plant))
    plant["y"] *= np.where(plant.pump == "q", -1, 1)
    plant.loc[plant.pump == "r", "y"] = rng.normal(size=(plant.pump == "r").sum()).cumsum()
    lab = plant[["pump", "time", "y"]].assign(time=plant.time + rng.choice([0, 3], len(plant)))
    return plant.drop(columns="y"), lab.sample(frac=0.7, random_state=0)


@pytest.mark.parametrize("options", [{}, {"delay": 45}, {"task": "classification"}])
def test_each_device_gets_what_its_own_two_files_would_give(fleet, options):
    rows, lab = fleet
    if "task" in options:
        lab["y"] = np.where(lab.y > 0, "up", "down")
    stranger = lab[:2].assign(pump="s")
    together = la.learn(rows, target="y", by="pump", labels=pd.concat([lab, stranger]), **options)
    used = 0
    for pump, own in rows.groupby("pump"):
        alone = la.learn(own, target="y", ignore="pump", labels=lab[lab.pump == pump], **options)
        assert together.predictions.loc[own.index, "prediction"].equals(
            alone.predictions.prediction
        )
        found = together.summary["devices"][pump]
        assert found["counts"] == alone.summary["counts"]
        for name in "labels", "scored", "model", "last_label":
            assert found["targets"]["y"][name] == pytest.approx(alone.summary["targets"]["y"][name])
        used += alone.summary["label_file"]["used"]
    counts = together.summary["label_file"]
    assert (counts["used"], counts["unknown_device"], counts["earlier_run"]) == (used, 2, 0)


def test_a_saved_fleet_goes_on_with_its_lab_table(fleet):
    rows, lab = fleet
    whole = la.learn(rows, target="y", by="pump", labels=lab).predictions
    la.learn(rows[:170], target="y", by="pump", labels=lab, model="m.npz")
    rest = la.learn(rows[100:], labels=lab, model="m.npz").predictions
    assert_array_equal(rest.prediction[70:], whole.prediction[170:])
    with pytest.raises(ValueError, match="give --labels again"):
        la.learn(rows, model="m.npz")
    with pytest.raises(ValueError, match="lab's data frame: there is no column 'pump'"):
        la.learn(rows, labels=lab.drop(columns="pump"), model="m.npz")


def test_a_device_with_no_new_row_still_takes_its_new_results(fleet):
    rows, lab = fleet
    late = (lab.pump == "q") & lab.time.between(1500, 1900)
    la.learn(rows[:200], target="y", by="pump", labels=lab[~late], model="m.npz")
    summary = la.learn(rows[200:].query("pump != 'q'"), labels=lab, model="m.npz").summary
    assert summary["changes"]["added"] >= late.sum() > 0
    assert set(summary["devices"]) == {"p", "r"}
    assert la.load("m.npz")["q"].counts["waiting"] >= late.sum()


def test_a_carried_line_is_learned_once_however_many_partitions_follow(fleet, plant):
    table = plant.drop(columns="time")
    Path("in.csv").write_text(table[:100].to_csv(index=False).rstrip())
    la.learn("in.csv", target="y", by="pump", model="m.npz")
    assert la.learn(table[100:], model="m.npz").summary["counts"]["rows"] == 400


def test_the_report_judges_each_device_and_draws_the_worst(fleet):
    rows, lab = fleet
    rows = pd.concat([rows, rows[:3].assign(pump="<new>"), rows[:9].assign(pump="x", a=np.inf)])
    la.learn(rows, target="y", by="pump", labels=lab, report="r.html")
    page = Path("r.html").read_text("utf-8")
    assert re.findall(r'class="verdict (\w+)"', page) == ["doubtful"]
    table = re.search(r'id="devices-1">.*?<tbody>(.*?)</tbody>', page, re.DOTALL)[1]
    order = re.findall(r"<tr>\s*<td.*?>(.*?)</td>", table)
    assert (set(order[:2]), set(order[2:])) == ({"r", "x"}, {"&lt;new&gt;", "p", "q"})
    answers = re.findall(r">(No|With care|Too few|Yes)\b", table)
    assert answers == sorted(answers, key=["No", "With care", "Too few", "Yes"].index)
    assert (answers[order.index("x")], answers[-1]) == ("No", "Yes")
    assert answers[order.index("r")] in ("No", "With care")  # it may lead lately, by chance
    assert answers[order.index("&lt;new&gt;")] == "Too few"
    assert "It failed: the data frame, line 405" in page
    assert re.findall(r"<h2>Device (.*?)</h2>", page)[0] == "r"
    anchors = re.findall(r' id="(.*?)"', page)
    assert len(anchors) == len(set(anchors))
