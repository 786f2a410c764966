"""`explain`, on streams whose gains and delays are known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import leastaction as la
from leastaction.tables.formats import reader

ROWS = 1500
DATES = pd.date_range("2024-03-01", periods=ROWS, freq="30s")


@pytest.fixture
def plant():
    """The target follows `flow` by 7 rows on average, and `heat` at once. The inputs wander."""
    *kicks, noise = np.random.default_rng(0).normal(size=(4, ROWS))
    flow, heat, idle = lfilter([0.3], [1, -0.95], kicks)
    y = 80 + 12 * lfilter([1 / 8], [1, -7 / 8], flow) - 2 * heat + noise / 10
    columns = {"idle": idle, "stuck": 1.0, "heat": heat / 100, "flow": 5000 + 1000 * flow}
    return pd.DataFrame(columns | {"y": np.where(np.arange(ROWS) % 7, np.nan, y)})


@pytest.fixture
def explain(learn, run, monkeypatch):
    """The JSON and the text for m.npz, which is first learned from a table if there is one."""
    monkeypatch.setattr(reader, "CHUNK_CELLS", 4000)

    def explain(table=None, options="--target y"):
        if table is not None:
            learn(table, f"{options} --model m.npz")
        before = Path("m.npz").read_bytes()
        facts = json.loads(run("explain m.npz --json").stdout, parse_constant=pytest.fail)
        text = run("explain m.npz").stdout
        assert Path("m.npz").read_bytes() == before
        return facts, text

    return explain


def gains(facts, target="y"):
    return {name: each["gain"] for name, each in facts["targets"][target]["inputs"].items()}


def line(text, name):
    return next(each for each in text.splitlines() if each.startswith(f"  {name} "))


@pytest.mark.parametrize("law", ["auto", "green"])
def test_gains_are_in_the_tables_units_and_are_pythons(explain, plant, law):
    facts, text = explain(plant, f"--target y --law {law}")
    own = la.load("m.npz").explain()
    own["stuck"] |= {"low": None, "high": None}
    assert facts == {"targets": {"y": {"inputs": own, "minor": ["idle", "stuck"], "disputed": []}}}
    assert (own["flow"]["gain"], own["heat"]["gain"]) == pytest.approx((0.012, -200), rel=0.1)
    assert [each.split()[0] for each in text.splitlines()[2:4]] == ["flow", "heat"]
    assert text.splitlines()[4].endswith("between them: idle, stuck.")
    assert "not proof of cause" in " ".join(text.split())
    assert "after a further lag" in " ".join(text.split())  # it is counted from the dead time


@pytest.mark.parametrize(
    ("time", "step", "unit"),
    [
        (None, 1, "rows"),
        (np.arange(ROWS) / 4, 0.25, None),
        (DATES, 30, "min"),
        (DATES.strftime("%H:%M:%S"), 30, "min"),
        (1_700_000_000_000 + 30_000 * np.arange(ROWS), 30, "min"),
    ],
    ids=["none", "numbers", "dates", "clock", "epoch in ms"],
)
def test_a_delay_is_in_the_times_unit_and_in_seconds_for_dates(explain, plant, time, step, unit):
    facts, text = explain(plant if time is None else plant.assign(time=time))
    delay = facts["targets"]["y"]["inputs"]["flow"]["delay"]
    assert delay == pytest.approx(7 * step, rel=0.3)
    lag = facts["targets"]["y"]["inputs"]["flow"]["lag"]
    shown, *rest = line(text, "flow").split()[-3 if unit else -2 : -1]
    assert rest == ([unit] if unit else [])
    assert float(shown) == pytest.approx(lag / (60 if unit == "min" else 1), rel=0.01)


def test_categories_truths_and_the_calendar_have_gains_in_the_targets_unit(explain, plant):
    rng = np.random.default_rng(1)
    plant["wind"], plant["open"] = rng.choice(["N", "S", "W"], ROWS), rng.random(ROWS) < 0.5
    plant["y"] += 5 * (plant.wind == "S") + 3 * plant.open
    facts, text = explain(plant.assign(time=DATES, blank=np.nan), "--target y --calendar")
    found = gains(facts)
    assert found["wind=S"] - found["wind=N"] == pytest.approx(5, rel=0.2)
    assert found["open"] == pytest.approx(3, rel=0.2)
    assert found["blank"] == 0
    assert "sin(day)" in found
    assert "difference of their gains" in " ".join(text.split())


def test_an_interval_that_holds_0_is_marked(explain, plant):
    """An input with a sign keeps its line, however little it matters."""
    spare = np.random.default_rng(1).normal(size=(6, ROWS))
    table = plant.drop(columns=["stuck", "idle"]).assign(**dict(zip("abcdef", spare, strict=True)))
    facts, text = explain(table, "--target y" + "".join(f" --sign {x}=+" for x in "abcdef"))
    inputs = facts["targets"]["y"]["inputs"]
    unsure = [name for name, each in inputs.items() if each["low"] <= 0 <= each["high"]]
    assert [name for name in inputs if "*" in line(text, name)] == unsure != []
    assert "* The interval holds 0" in text


def test_each_target_has_its_own_name(explain, plant):
    facts, _ = explain(plant.assign(z=-2 * plant.y, level=1.0), "--target z,y,level")
    assert list(facts["targets"]) == ["z", "y", "level"]
    found = [gains(facts, name)["heat"] for name in facts["targets"]]
    assert found == pytest.approx([400, -200, 0], rel=0.1)


def test_each_class_has_an_entry(explain, plant):
    facts, text = explain(plant.assign(y=np.where(plant.heat > 0, "hot", "cold"))[:300])
    assert gains(facts, "hot")["heat"] == -gains(facts, "cold")["heat"] > 0
    assert "The probability of y = hot" in text


def test_a_fleet_is_explained_by_device_even_if_one_has_no_labels(explain, plant):
    parts = {"p": plant, "q": plant.assign(y=-plant.y), "new": plant[:20].assign(y=np.nan)}
    table = pd.concat([part.assign(pump=name) for name, part in parts.items()])
    facts, text = explain(table, "--target y --by pump")
    assert list(facts) == ["devices"]
    assert facts["devices"]["new"] == {"targets": {}}
    found = [gains(facts["devices"][name])["heat"] for name in "pq"]
    assert found == pytest.approx([-200, 200], rel=0.1)
    assert "Device q: y" in text
    assert "Device new: there is nothing to explain" in text


def test_a_model_from_python_with_no_names_has_numbers(explain, plant):
    model = la.Regressor()
    model.run(np.arange(ROWS), plant[["flow", "heat"]].to_numpy(), plant.y.to_numpy())
    model.save("m.npz")
    assert gains(explain()[0], "target") == pytest.approx({"0": 0.012, "1": -200}, rel=0.1)


def test_names_stay_text_in_a_terminal(explain, plant):
    table = plant[:200].rename(columns={"flow": "\x1b[2Jflow", "heat": "温度"})
    facts, text = explain(table, "--target y --encoding utf-8")
    assert "\x1b[2Jflow" in gains(facts)
    assert "\x1b" not in text
    assert len(line(text, "温度")) + 2 == len(line(text, "Input"))


def test_a_model_with_no_inputs_says_so(explain, plant):
    facts, text = explain(plant[["y"]].dropna())
    assert facts == {"targets": {"y": {"inputs": {}, "minor": [], "disputed": []}}}
    assert "no inputs" in text


def test_what_cannot_be_explained_is_refused(learn, run, plant):
    assert "cannot read the model" in run("explain m.npz", 2).stderr
    learn(plant[:50], "--target y --law gradient --model m.npz")
    assert "--law green" in run("explain m.npz", 2).stderr
    learn(plant[:50].assign(y=1.0), "--target y --model flat.npz")
    assert "flat.npz: there is nothing to explain" in run("explain flat.npz --json", 2).stderr
    la.Fleet(la.Regressor()).save("fleet.npz")
    assert "no devices" in run("explain fleet.npz", 2).stderr


def test_green_takes_no_hidden_layers(learn, plant):
    assert "hidden does not go" in learn(plant, "--target y --law green --hidden 4", 2).stderr
