"""Labels that are edited, removed or retested, in the file itself or in a lab table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.models.handle import Changes

NONE = dict.fromkeys(Changes._fields, 0)


def changes(result):
    return {name: count for name, count in result.summary["changes"].items() if count}


def assert_mended(found, right, wrong):
    """Under a tenth of the wrong label's effect is left in these predictions."""
    found, right, wrong = (each.predictions.prediction[200:260] for each in (found, right, wrong))
    assert (found - right).abs().mean() < (wrong - right).abs().mean() / 10


def mended(table, row, way):
    """A table with a wrong label in this row, and the same one as it should have been."""
    wrong = table.copy()
    wrong.loc[row, "y"] += 2
    right = {"edited": table, "blank": table.assign(y=table.y.mask(table.index == row))}
    return wrong, right.get(way, table.drop(row))


@pytest.mark.parametrize(("way", "count"), [("edited", "replaced"), ("blank", "retracted")])
def test_a_label_that_changes_in_the_file(plant, way, count):
    wrong, right = mended(plant.assign(y=plant.y.where(plant.index % 5 == 0)), 190, way)
    la.learn(wrong[:200], target="y", model="m.npz")
    found = la.learn(right, model="m.npz")
    assert changes(found) == {count: 1}
    assert f"{count.title()} 1 label that had been" in repr(found)
    assert_mended(found, la.learn(right, target="y"), la.learn(wrong, target="y"))
    assert la.learn(right, model="m.npz").summary["changes"] == NONE


@pytest.mark.parametrize("by", [None, "pump"])
@pytest.mark.parametrize(
    ("way", "count"), [("edited", "replaced"), ("blank", "retracted"), ("removed", "retracted")]
)
def test_a_result_that_changes_in_the_lab_table(rows, lab, way, count, by):
    if by:
        rows[by], lab[by] = rows.time // 10 % 2, lab.time // 10 % 2
    wrong, right = mended(lab, 38, way)
    la.learn(rows[:200], target="y", by=by, labels=wrong, model="m.npz")
    assert changes(la.learn(rows[:200], labels=right, model="m.npz")) == {count: 1}
    found = la.learn(rows, labels=right, model="m.npz")
    assert found.summary["changes"] == NONE
    assert_mended(found, *(la.learn(rows, target="y", by=by, labels=x) for x in (right, wrong)))


def test_rows_that_share_a_time_keep_their_own_labels(plant, monkeypatch):
    monkeypatch.setattr("leastaction.tables.bookmark._REVISED", 60)
    plant["time"] = plant.index // 3
    assert la.learn(plant, target="y", model="m.npz").summary["counts"]["labels"] == 400
    assert changes(la.learn(plant, model="m.npz")) == {}
    plant.loc[[349, 350], "y"] += 1  # on both sides of a chunk's end
    assert changes(la.learn(plant[100:], model="m.npz")) == {"replaced": 2}


@pytest.mark.parametrize("pipe", [False, True])
def test_rows_with_no_such_column_retract_nothing(plant, rows, lab, command, pipe):
    plant, rows = plant.round(6), rows.round(6)
    la.learn(plant, target="y", model="m.npz")
    if pipe:
        summary = command("learn - --model m.npz", rows.to_json(orient="records", lines=True))
        assert (summary["seen"], summary["changes"]) == (400, NONE)
    else:
        with pytest.raises(ValueError, match="no column 'y'"):
            la.learn(rows, model="m.npz")


def retracted(rows, *tables):
    """How many results each table retracts in turn, after the first."""
    runs = [la.learn(rows, target="y", labels=table, model="m.npz") for table in tables]
    return [sum(changes(run).get(name, 0) for name in ("retracted", "too_old")) for run in runs[1:]]


@pytest.mark.parametrize(
    ("windows", "expected"),
    [
        ([(0, 60), (0, 59), (0, 56)], [1, 3]),
        ([(0, 60), (1, 60), (1, 70)], [1, 0]),
        ([(0, 60), (1, 61), (2, 61), (30, 80), (31, 80)], [0, 0, 0, 0]),
        ([(0, 60), (1, 60), (2, 60), (3, 60)], [1, 0, 0]),
        ([(0, 60), (40, 60), (40, 59)], [0, 1]),
    ],
    ids=["last", "first", "rolling", "first only once", "last of a window"],
)
def test_the_ends_of_a_lab_table(rows, lab, windows, expected):
    assert retracted(rows, *(lab[start:end] for start, end in windows)) == expected


def test_a_first_result_that_may_have_rolled_away_is_pointed_out(rows, lab):
    la.learn(rows[:200], target="y", labels=lab[:40], model="m.npz")
    found = la.learn(rows, labels=lab[1:], model="m.npz")
    assert changes(found) == {}
    assert any("put its line back with no value" in note for note in found.summary["notes"])
    blank = la.learn(rows, labels=lab.assign(y=lab.y[1:]), model="m.npz")
    assert changes(blank) == {"retracted": 1}
    assert "has moved" not in repr(blank)


def test_an_old_pair_of_exports_retracts_nothing(rows, lab):
    la.learn(rows, target="y", labels=lab, model="m.npz")
    assert changes(la.learn(rows[:200], labels=lab[:40], model="m.npz")) == {}
    assert changes(la.learn(rows, labels=lab, model="m.npz")) == {}


def test_a_lost_line_end_retracts_nothing(rows, lab):
    lab.to_csv("lab.csv", index=False)
    Path("cut.csv").write_text(Path("lab.csv").read_text().rstrip())
    assert retracted(rows, "lab.csv", "cut.csv", "cut.csv") == [0, 0]


def test_devices_with_their_own_clocks_may_have_their_own_windows(rows, lab):
    rows, lab = (
        pd.concat([x.assign(pump=0), x.assign(pump=1, time=x.time + 9000)]) for x in (rows, lab)
    )
    la.learn(rows, target="y", by="pump", labels=lab, model="m.npz")
    assert changes(la.learn(rows, labels=lab[lab.index >= 30], model="m.npz")) == {}


def test_devices_may_have_files_of_their_own(rows, lab):
    for pump in "pqp":
        own = rows.assign(pump=pump), lab.assign(pump=pump)
        found = la.learn(own[0], target="y", by="pump", labels=own[1], model="m.npz")
        assert changes(found) == {}
    assert [model.counts["labels"] for model in found.model.values()] == [80, 80]


def test_a_retest_that_is_known_at_once_takes_the_place_of_the_first(rows, lab):
    wrong, _ = mended(lab, 38, "edited")
    found = la.learn(rows, target="y", labels=pd.concat([wrong, lab[38:39]]))
    expected = la.learn(rows, target="y", labels=lab)
    assert found.predictions.equals(expected.predictions)
    assert found.summary["label_file"] == expected.summary["label_file"] | {"retested": 1}


@pytest.mark.parametrize("stop", [None, 193, 198])
def test_a_retest_serves_only_rows_after_it_is_known(rows, lab, stop):
    lab["known"] = lab.time + 20
    wrong, _ = mended(lab, 38, "edited")
    both = pd.concat([lab[38:39].assign(known=1970), wrong])
    options = {"target": "y", "label_time": "known"}
    right, never = (la.learn(rows, labels=x, **options) for x in (lab, wrong))
    first = la.learn(rows[:stop], labels=both, model="m.npz", **options)
    found = la.learn(rows, labels=both, model="m.npz") if stop else first
    said = first.predictions.prediction.combine_first(found.predictions.prediction)
    assert_array_equal(said[:198], never.predictions.prediction[:198])
    assert said[198] != never.predictions.prediction[198]
    assert changes(found) == {"replaced": 1}
    assert_mended(found, right, never)


def test_a_class_can_be_corrected(plant):
    plant["y"] = np.where(plant.a > 0, "up", "down")
    la.learn(plant, target="y", model="m.npz")
    plant.loc[395, "y"], plant.loc[396, "y"] = "level", None
    assert changes(la.learn(plant, model="m.npz")) == {"replaced": 1, "retracted": 1}
