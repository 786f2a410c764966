"""A base, signs, a ramp, a specification and a horizon, through the command's work."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.errors import InputError
from leastaction.models.handle import Handle
from leastaction.runs.summaries.explaining import explained
from leastaction.runs.summaries.inspection import inspected

ASKED = ["p_off_spec", "ahead", "ahead_lower", "ahead_upper"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dryer(count=300, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = np.cumsum(rng.normal(size=(3, count)), axis=1) / 4
    y = 10 + a - 2 * b + rng.normal(0, 0.1, count)
    time = pd.date_range("2025-03-01", periods=count, freq="5min")
    columns = {"time": time, "a": a, "b": b, "c": c, "old": 13 + a - 2 * b}
    return pd.DataFrame(columns | {"y": np.where(np.arange(count) % 5, np.nan, y)})


def command(*words):
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_options_give_what_the_model_gives_in_python():
    rows = dryer()
    told = {"base": "OLD", "sign": {"b": -1}, "ramp": timedelta(minutes=30), "spec": (None, 11)}
    found = la.learn(rows, target="y", inputs="a,b", ahead="15min", **told).predictions
    model = la.Regressor(base="old", signs={"b": -1}, ramp=1800)
    X = rows[["a", "b", "old"]]
    assert found.prediction[:-1].tolist() == model.run(rows.time[:-1], X[:-1], rows.y[:-1]).tolist()
    said = model.assess(X.iloc[-1].to_dict(), rows.time.iloc[-1], spec=(None, 11))
    assert found.p_off_spec.iloc[-1] == said.p_off_spec
    model.run(rows.time[-1:], X[-1:])
    assert found.ahead.iloc[-1] == pytest.approx(model.forecast(900).prediction)


@pytest.mark.parametrize("choice", [{"inputs": "a,b"}, {"ignore": "c,old"}])
def test_a_run_that_made_an_input_of_its_base_can_be_repeated(choice):
    rows, options = dryer(), {"target": "y", "base": "old", **choice}
    la.learn(rows[:200], model="m.npz", **options)
    resumed = la.learn(rows[200:], model="m.npz", **options).predictions
    assert resumed.equals(la.learn(rows, **options).predictions[200:])
    for other in {"inputs": "a"}, {"ignore": "b,old"}:
        with pytest.raises(InputError, match="made with --inputs a,b,old"):
            la.learn(rows, model="m.npz", **other)


def test_a_resumed_run_keeps_the_columns_and_takes_only_harmless_changes():
    rows = dryer()
    rows[:200].to_csv("first.csv", index=False), rows.to_csv("all.csv", index=False)
    told = "--target", "y", "--base", "old", "--sign", "b=-", "--spec", ",11", "--ahead", "15min"
    kept = "--model", "m.npz", "--predictions", "p.csv"
    command("learn", "all.csv", *told, "--predictions", "whole.csv")
    command("learn", "first.csv", *told, *kept)
    command("predict", "all.csv", "--model", "m.npz", "--predictions", "q.csv")
    assert pd.read_csv("q.csv")[ASKED].notna().all().all()
    command("learn", "all.csv", "--base", "old", *kept)
    assert Path("p.csv").read_text() == Path("whole.csv").read_text()
    for other in {"base": "a"}, {"sign": "a=+"}, {"bounds": (0, 50)}:
        with pytest.raises(InputError, match="leastaction edit"):
            la.learn(rows, model="m.npz", **other)
    command("learn", "all.csv", "--model", "m.npz", "--spec", "9,", "--ramp", "1h")
    facts = inspected(Path("m.npz"))[0]
    assert [facts[x] for x in ("spec", "ramp", "ahead", "base")] == [[9, None], 3600, 900, "old"]


@pytest.mark.parametrize("share", [False, True])
def test_fleets_with_two_targets(share):
    rows = pd.concat([dryer(150, k).assign(unit=f"u{k}") for k in range(2)], ignore_index=True)
    rows = rows.assign(z=-rows.y).sort_values("time", kind="stable")
    told = {"base": "y=twice", "derive": "twice = 2 * old / 2", "ignore": "old", "ahead": "10min"}
    told |= {"spec": {"z": (-11, None)}, "bounds": ["y=0,10.5"], "sign": {"z": {"b": "+"}}}
    result = la.learn(rows, target="y,z", by="unit", share=share, **told)
    if not share:
        result.report("r.html")
        assert "Updated base" in Path("r.html").read_text()
    found, scores = result.predictions[-50:], result.summary["targets"]
    assert found.y_p_off_spec.isna().all()
    assert found.z_p_off_spec.between(0, 1).all()
    assert found.y_ahead.max() == 10.5
    assert scores["z"]["base"] is None
    assert scores["y"]["base"] < 0.2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base": "olde"}, "no column 'olde' for --base"),
        ({"base": "y"}, "known before the label"),
        ({"sign": "b"}, "steam=-"),
        ({"sign": "y=+"}, "no input"),
        ({"spec": "z=0,1"}, "no target"),
        ({"spec": ["y=0,1", "Y=0,2"]}, "twice"),
        ({"ahead": "soon"}, "--ahead takes a time"),
        ({"base": "old", "law": "gradient"}, "Green law"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        la.learn(dryer(50), target="y", **options)


def test_the_base_is_scored_with_the_bias_that_was_known():
    rows = dryer()
    result = la.learn(rows, target="y", base="old", delay="32min", model="m.npz", report="r.html")
    misses = (rows.y - rows.old).dropna().to_numpy()
    errors = [misses[k] - np.median(misses[: k - 1][-7:]) for k in range(2, len(misses))]
    expected = pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert result.summary["targets"]["y"]["base"] == expected
    assert inspected(Path("m.npz"))[0]["health"]["targets"]["y"]["base"] == expected
    assert "updated base" in repr(result)
    assert "Updated base" in Path("r.html").read_text()


def test_a_slip_is_left_out_as_health_leaves_it_out_and_is_shown():
    rows = dryer()
    rows.loc[200, "y"] *= 100
    result = la.learn(rows, target="y", model="m.npz")
    ours, health = result.summary, inspected(Path("m.npz"))[0]["health"]
    assert ours["targets"]["y"]["passed_over"] == 1
    for name in "scored", "model", "last_label", "coverage":
        assert ours["targets"]["y"][name] == pytest.approx(health["targets"]["y"][name])
    result.report("r.html")
    assert result._run.report._evidence[""].score(0, slice(45, None)).errors["ridge"] < 0.2
    for text in repr(result), Path("r.html").read_text():
        assert f"{rows.y[200]:.6g} at 2025-03-01" in " ".join(text.split())


def test_a_wrong_sign_is_disputed_and_idle_inputs_are_folded():
    la.learn(dryer(500), target="y", ignore="old", sign="a=-", model="m.npz", report="r.html")
    facts, text = explained(Path("m.npz"))
    assert facts["targets"]["y"]["disputed"] == ["a"]
    assert "disagree with the sign of a" in text
    assert "disagree with the sign of a" in Path("r.html").read_text()
    la.learn(dryer(500), target="y", ignore="old", sign="a=+", model="n.npz")
    facts, text = explained(Path("n.npz"))
    assert (facts["targets"]["y"]["disputed"], facts["targets"]["y"]["minor"]) == ([], ["c"])
    assert "between them: c." in text


@pytest.mark.parametrize("fleet", [{}, {"by": "unit"}, {"by": "unit", "share": True}])
def test_a_renamed_model_goes_on_exactly(fleet):
    rows = dryer(160).assign(mode=["x", "y"] * 80, total=np.arange(160.0) ** 1.5 % 99)
    rows = rows.assign(unit=["u"] * 160) if fleet else rows
    options = {"target": "y", "base": "old", "valid_when": "b < 9", **fleet}
    options |= {"derive": "rain = increase(total) + b", "sign": ["b=-", "rain=-"]}
    whole = la.learn(rows, **options).predictions
    la.learn(rows[:100], model="m.npz", **options)
    names = {
        "b": "FI-1.PV",
        "old": "new",
        "mode": "grade",
        "total": "sum",
        "y": "wet",
        "time": "at",
    }
    with pytest.raises(InputError, match="leastaction edit"):
        la.learn(rows.rename(columns=names), model="m.npz")
    la.edit("m.npz", rename=names)
    result = la.learn(rows.rename(columns=names), model="m.npz")
    assert result.summary["seen"] == 100
    assert result.predictions.prediction[100:].tolist() == whole.prediction[100:].tolist()


def test_inputs_come_and_go_and_a_stretch_stays_out():
    rows = dryer()
    la.learn(rows[:150], target="y", inputs="a,c", model="m.npz")
    stretch = "2025-03-01 02:00/2025-03-01T04:00"
    said = command(
        "edit", "m.npz", "--add", "b", "--sign", "b=-", "--drop", "c", "--exclude", stretch
    )
    assert "with 5 labels" in said
    la.learn(rows[:250].drop(columns="c"), model="m.npz")
    result = la.learn(rows.drop(columns="c"), model="m.npz")
    assert (result.summary["seen"], result.summary["counts"]["labels"]) == (250, 55)
    assert result.summary["statuses"]["missing"] == 0
    without = la.learn(rows, target="y", inputs="a,c").predictions
    errors = [(each.prediction - rows.y)[250:].std() for each in (result.predictions, without)]
    assert errors[0] < 0.6 * errors[1]
    assert result.model.explain()["c"]["gain"] == 0
    command("edit", "m.npz", "--base", "old", "--delay", "1h", "--add", "c", "--sign", "b=0")
    model = Handle(la.load("m.npz"))
    assert model.knowledge == type(model.knowledge)(
        base={None: "old"}, excluded=((7200, 14400, 0),)
    )
    assert la.learn(rows, model="m.npz").summary["reading"]["delay"] == "1h"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"drop": "old"}, "is the base"),
        ({"rename": "c=B"}, "two columns"),
        ({"add": "y"}, "comes with the label"),
        ({"exclude": "2024-01-01/2024-01-02"}, "outside"),
        ({"exclude": "yesterday"}, "two times"),
        ({"law": "green"}, "new name"),
        ({"target": "c"}, "new name"),
    ],
)
def test_a_refused_edit_changes_nothing(options, cause):
    la.learn(dryer(60), target="y", base="old", model="m.npz")
    before = Path("m.npz").read_bytes()
    with pytest.raises(InputError, match=cause):
        la.edit("m.npz", ramp="1h", **options)
    assert Path("m.npz").read_bytes() == before


def test_a_model_from_python_can_be_edited():
    rows, model = dryer(80)[:60], la.Regressor()
    model.run(rows.time, rows[["a", "b", "c"]], rows.y)
    model.save("m.npz")
    la.edit("m.npz", rename="a=feed", drop="c", sign="feed=+")
    later = dryer(80).rename(columns={"a": "feed"}).drop(columns="c")
    assert la.learn(later, target="y", model="m.npz").summary["inputs"] == ["feed", "b"]


def test_a_long_table_that_lacks_a_tag_points_to_edit():
    long = dryer(90).melt("time").dropna().sort_values("time")
    la.learn(long[long.time < "2025-03-01 04:00"], long="variable,value", target="y", model="m.npz")
    later = long.replace({"a": "feed"})[long.time > "2025-03-01 05:00"]
    assert "--rename" not in repr(la.learn(long[long.time <= "2025-03-01 05:00"], model="m.npz"))
    la.edit("m.npz", rename="a=feed")
    assert (
        la.learn(later[later.time < "2025-03-01 06:00"], model="m.npz").summary["missing"]["feed"]
        == 0
    )
    assert "--rename" in repr(la.learn(long[long.time > "2025-03-01 07:00"], model="m.npz"))
