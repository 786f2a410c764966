"""A derived column gives the predictions of the same column in the table, however rows come."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.errors import InputError
from leastaction.runs.saving.models import Models
from leastaction.tables.feed import Feed
from leastaction.tables.formats.frame import Frame
from leastaction.tables.values import totals

RAIN = {"target": "y", "derive": "rain = increase(total)", "ignore": "total"}


def gauge(seed=0, count=300):
    """A simulated rain gauge whose total restarts each day, and a flow that follows the rain."""
    rng, hours = np.random.default_rng(seed), np.arange(count)
    rain = rng.integers(1, 9, count) * (rng.random(count) < 0.4) * (hours % 24 != 0) / 4
    total = pd.Series(rain).groupby(hours // 24).cumsum()
    time = pd.Timestamp("2024-05-01") + pd.to_timedelta(hours, "h")
    y = np.where(hours % 3, np.nan, 5 + 2 * rain + rng.normal(size=count) / 10)
    rain[0] = np.nan
    return pd.DataFrame({"time": time, "total": total, "y": y}), rain


def predicted(*args, **options):
    return la.learn(*args, **options).predictions.iloc[:, 1:].select_dtypes(float).to_numpy()


def test_a_rain_gauge_that_restarts():
    rows, rain = gauge()
    derived = la.learn(rows, **RAIN)
    ready = la.learn(rows.assign(rain=rain), target="y", ignore="total")
    pd.testing.assert_frame_equal(derived.predictions, ready.predictions, check_exact=True)
    errors = [
        (each.predictions["prediction"] - rows.y)[100:].std()
        for each in (derived, la.learn(rows, target="y"))
    ]
    assert errors[0] < min(0.15, errors[1] / 5)


@pytest.mark.parametrize(("start", "kept"), [(200, 5), (0, 5), (100, 5), (198, 1000)])
@pytest.mark.parametrize("timed", [True, False])
def test_a_split_run_equals_an_unbroken_one(monkeypatch, start, kept, timed):
    monkeypatch.setattr(totals, "KEPT", kept)
    rows = gauge()[0].assign(total=lambda x: x.total.mask(x.index.isin([20, 199])))
    if not timed:
        rows, start = rows.drop(columns="time"), 0 if start == 198 else start
    options = RAIN | {"valid_when": "rain < 2"}
    whole = predicted(rows, **options)
    la.learn(rows[:200], model="m.npz", **options)
    np.testing.assert_equal(predicted(rows[start:], model="m.npz")[-100:], whole[200:])


def test_a_run_may_be_split_between_rows_of_one_time(plant):
    rows = plant.assign(time=plant.time // 30, total=plant.index // 3 * 2)
    whole = predicted(rows, **RAIN)
    la.learn(rows[:199], model="m.npz", **RAIN)
    np.testing.assert_equal(predicted(rows[199:], model="m.npz"), whole[199:])


def test_rows_that_come_again_have_their_first_rises():
    rows, rain = gauge()
    la.learn(rows, model="m.npz", **RAIN)
    reading = Models.load(Path("m.npz")).shared.reading
    for start in 0, int(np.nanargmax(rain)):
        batches = Feed(Frame(rows[start:], "rows"), reading).batches()
        np.testing.assert_equal(np.concatenate([x.X[:, 0] for x in batches]), rain[start:])


def test_an_export_that_overlaps_has_no_other_rows_and_withdraws_no_label(monkeypatch, recwarn):
    monkeypatch.setattr(totals, "KEPT", 5)
    rows = gauge()[0]
    first = la.learn(rows[:200], model="m.npz", valid_when="rain < 9", **RAIN)
    again = la.learn(rows[99:200], model="m.npz")
    assert (again.summary["seen"], again.model.counts) == (101, first.model.counts)
    assert not recwarn


@pytest.mark.parametrize(
    ("formula", "late", "kept"),
    [
        ("2 * increase(total)", slice(100, 110), 1000),
        ("increase(total) / area", slice(90, 120), 1000),
        ("2 * increase(total)", slice(90, 120), 5),
    ],
)
@pytest.mark.parametrize("fleet", [{}, {"by": "site", "share": True}])
def test_rows_that_fill_a_gap_take_their_rises_from_the_row_after_it(
    monkeypatch, formula, late, kept, fleet
):
    monkeypatch.setattr(totals, "KEPT", kept)
    rows = gauge(count=150)[0].assign(area=1 + np.arange(150) % 4, site="A")
    rows.loc[110, "total"] = np.nan
    rise = rows.total.dropna().diff().mask(lambda x: x < 0, rows.total)
    ready = rows.assign(rain=rise / rows.area if "area" in formula else 2 * rise)
    said = []
    for name, table, more in ("a", ready, {}), ("b", rows, {"derive": f"rain = {formula}"}):
        options = {"model": f"{name}.npz", "target": "y", "inputs": "rain"} | more | fleet
        parts = table[:130].drop(range(100, 110)), table[late], table[130:]
        said.append([predicted(part, **options) for part in parts][1:])
    np.testing.assert_equal(*said)


def test_an_old_gap_changes_no_row_beyond_the_readings_that_are_forgotten(monkeypatch):
    monkeypatch.setattr(totals, "KEPT", 5)
    rows, rain = gauge(count=150)
    la.learn(rows.drop(range(100, 110)), model="m.npz", **RAIN)
    records = la.learn(rows[99:110], model="m.npz").model._stream.ledger.records
    np.testing.assert_equal(records.held[111:, -1], rain[111:])


@pytest.mark.parametrize("share", [False, True])
def test_each_device_has_its_own_counter(share):
    each = [gauge(seed, 120) for seed in range(2)]
    known = pd.concat([x.assign(rain=rain, site=f"s{k}") for k, (x, rain) in enumerate(each)])
    known = known.sort_values("time", kind="stable", ignore_index=True)
    options, rows = {"by": "site", "share": share}, known.drop(columns="rain")
    whole = predicted(known, target="y", ignore="total", **options)
    first = predicted(rows[:150], model="m.npz", **options, **RAIN)
    np.testing.assert_equal(np.vstack([first, predicted(rows[150:], model="m.npz")]), whole)


def test_a_pipe_a_sweep_and_predict_take_formulas(command):
    rows, rain = gauge()
    line = "--target y --derive rain=increase(total) --ignore total"
    piped = rows[:200].to_json(orient="records", lines=True, date_format="iso")
    assert command(f"learn - {line} --model derived.npz", piped)["inputs"] == ["rain"]
    known = pd.read_json(io.StringIO(piped), lines=True, precise_float=True).assign(rain=rain[:200])
    la.learn(known, model="ready.npz", target="y", ignore="total")
    rows[200:].to_csv("derived.csv", index=False)
    rows.assign(rain=rain)[200:].to_csv("ready.csv", index=False)
    derived, ready = (
        CliRunner().invoke(app, f"predict {x}.csv --model {x}.npz".split()).stdout
        for x in ("derived", "ready")
    )
    assert derived == ready
    assert derived.count("\n") == 101
    ranked = la.sweep(rows, law="green", **RAIN).summary["ranking"]
    assert ranked == la.sweep(rows.assign(total=rain), law="green", target="y").summary["ranking"]


def test_a_model_keeps_its_formulas(plant):
    la.learn(plant[:100], target="y", derive={"r": "a / b"}, model="m.npz")
    assert la.learn(plant, derive="R=(A/b)", model="m.npz").summary["inputs"] == ["a", "b", "r"]
    with pytest.raises(InputError, match="made with --derive r=a / b"):
        la.learn(plant, derive="r = b / a", model="m.npz")


def test_no_derived_input_is_left_behind_by_a_what_if_or_a_sign(plant):
    derive = {"half": "a / 2", "r": "half * b"}
    la.learn(plant[:100], target="y", derive=derive, ignore="half", model="m.npz")
    la.edit("m.npz", rename="a=feed")
    model = la.load("m.npz")
    with pytest.raises(InputError, match="'r' is derived from 'feed', so give its new value"):
        model.forecast(5, {"feed": 1})
    assert model.forecast(5, {"feed": 1, "r": 2})[0] != model.forecast(5, {"r": 2})[0]
    with pytest.raises(InputError, match="'r' is derived from 'feed', and could undo its sign"):
        la.edit("m.npz", sign="feed=+")
    la.edit("m.npz", sign=["feed=+", "r=+"])
    la.edit("m.npz", sign="r=0", drop="r")
    assert np.isfinite(la.load("m.npz").forecast(5, {"feed": 1})[0])
