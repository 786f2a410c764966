"""Exports whose clocks go back, gain a zone or are mistyped, and files that are old or foreign."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.errors import InputError

ROME = {"timezone": "Europe/Rome"}
LOCAL = "%Y-%m-%d %H:%M:%S"


def stream(start, rows=36, step="10min", seed=0):
    utc = pd.date_range(start, periods=rows, freq=step, tz="UTC")
    a = np.random.default_rng(seed).normal(size=rows).round(3)
    table = pd.DataFrame({"time": utc.tz_convert("Europe/Rome").strftime(LOCAL), "a": a})
    return table.assign(y=3 * a + 1), utc


def learn(table, model="m.npz", **options):
    table.to_csv("in.csv", index=False)
    return la.learn("in.csv", target="y", model=model, **options)


def untouched(result):
    return not any([*result.summary["changes"].values(), *result.summary["late_rows"].values()])


@pytest.fixture
def autumn():
    """Rows 12 to 17 are the first pass of the hour, and 18 to 23 the second."""
    return stream("2024-10-26 22:00")[0]


@pytest.mark.parametrize("jitter", [":00", ":07"])
def test_the_repeated_hour_needs_a_zone_which_the_model_then_takes(autumn, jitter):
    autumn.loc[18:, "time"] = autumn.time[18:].str[:-3] + jitter
    learn(autumn[:18])
    with pytest.raises(InputError, match=r"comes twice.*--timezone"):
        learn(autumn[18:24])
    found = [learn(autumn[18:24], **ROME), learn(autumn[24:])]
    right = learn(autumn, "right.npz", **ROME).predictions.prediction
    assert all(map(untouched, found))
    assert_array_equal(np.concatenate([x.predictions.prediction for x in found]), right[18:])


@pytest.mark.parametrize(
    "spans",
    [
        [(0, 12), (12, 18), (18, 24), (18, 24), (24, 36), (12, 18), (18, 24)],
        [(0, 15), (13, 17), (15, 21), (19, 23), (20, 30), (20, 36)],
    ],
)
def test_exports_may_begin_in_either_pass(autumn, spans):
    for start, end in spans:
        assert untouched(found := learn(autumn[start:end], **ROME))
    assert found.summary["counts"] == learn(autumn, "right.npz", **ROME).summary["counts"]


def test_a_gap_that_spans_the_hour_is_still_filled():
    table = stream("2024-10-26 18:00", 60)[0].drop(range(42, 48))
    learn(table.drop(range(12, 42)))
    assert learn(table).summary["late_rows"]["taken"] == 30


@pytest.mark.parametrize("fleet", [{}, {"by": "pump"}])
def test_a_model_takes_its_zone_later_and_knows_its_rows_from_before_the_spring(fleet):
    table, utc = stream("2024-03-30", 80, "1h")
    table = table.assign(pump="p") if fleet else table
    learn(table[:60], **fleet)
    zoned = table.assign(time=utc.strftime("%Y-%m-%dT%H:%M:%SZ"))
    if not fleet:
        with pytest.raises(InputError, match="--timezone"):
            learn(zoned)
    found = learn(zoned[:70], **ROME)
    assert (found.summary["seen"], untouched(found)) == (60, True)
    found = learn(table)
    assert (found.summary["seen"], untouched(found)) == (70, True)
    with pytest.raises(InputError, match="cannot go on with --timezone"):
        learn(table, timezone="Asia/Tokyo")


@pytest.mark.parametrize("fleet", [{}, {"by": "pump"}])
@pytest.mark.parametrize("mistyped", [True, False])
def test_a_last_row_far_ahead_waits_for_the_next_export(mistyped, fleet):
    table = stream("2024-05-01")[0]
    table = table.assign(pump="p") if fleet else table
    later = table.assign(time=table.time.str.replace("-05-", "-06-"))
    first = pd.concat([table[:19], later[19:20]])
    rest = (table if mistyped else later)[20:]
    assert "may be mistyped" in repr(learn(first, **fleet))
    found = learn(rest)
    right = learn(pd.concat([first[: 19 if mistyped else 20], rest]), "right.npz", **fleet)
    assert untouched(found)
    assert_array_equal(found.predictions.prediction, right.predictions.prediction[-16:])


def test_an_old_export_retracts_nothing(plant):
    old = plant.assign(y=plant.y.where(plant.index < 90))
    learn(plant[:150])
    assert untouched(learn(old[:100]))
    assert learn(old[:150]).summary["changes"]["retracted"] == 60


@pytest.mark.parametrize("start", ["2024-05-01", "2024-04-01", "2024-07-01"])
def test_the_predictions_of_another_stream_are_refused(start):
    learn(stream(start, seed=1)[0], "other.npz", predictions="p.csv")
    table, before = stream("2024-05-01")[0], Path("p.csv").read_text()
    learn(table[:20], predictions="own.csv")
    with pytest.raises(InputError, match=r"another stream.*--predictions"):
        learn(table, predictions="p.csv")
    assert Path("p.csv").read_text() == before
    learn(table[20:], predictions="own.csv")
    assert len(pd.read_csv("own.csv")) == 36
