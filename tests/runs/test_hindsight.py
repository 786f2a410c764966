"""`--hindsight`, on a simulated plant that drifts between its labels."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.laws.green.hindsight import smoothing

COLUMNS = ["hindsight", "hindsight_lower", "hindsight_upper"]
LEARN = "learn rows.csv --time time --target y --hindsight"


def drifting(count=800, seed=0):
    """Its rows, with a label on every tenth, and what a label on each would have been."""
    rng = np.random.default_rng(seed)
    a, b, steps, noise = rng.normal(size=(4, count))
    truth = 50 + 2 * np.roll(a, 1) - b + np.cumsum(steps) / 4 + noise / 10
    y = np.where(np.arange(count) % 10 == 0, truth, np.nan)
    return pd.DataFrame({"time": 10 * np.arange(count), "a": a, "b": b, "y": y}), truth


def said(frame, **options):
    return la.learn(frame, **{"time": "time", "target": "y"} | options, hindsight=True).predictions


def error(answers, truth):
    return np.sqrt(np.nanmean((np.asarray(answers) - truth)[len(truth) // 5 :] ** 2))


def read(path="out.csv"):
    return pd.read_csv(path)


@pytest.mark.parametrize("law", [None, "riccati"])
def test_it_beats_the_live_answers_and_changes_neither_them_nor_their_scores(law):
    frame, truth = drifting()
    plain, result = (
        la.learn(frame, time="time", target="y", law=law, hindsight=x) for x in (False, True)
    )
    table = result.predictions
    assert list(table) == [*plain.predictions, *COLUMNS]
    assert_frame_equal(table.drop(columns=COLUMNS), plain.predictions)
    assert result.summary["targets"] == plain.summary["targets"]
    assert np.isfinite(table[COLUMNS]).all(axis=None)
    assert error(table.hindsight, truth) < 0.7 * error(table.prediction, truth)
    within = (table.hindsight_lower < truth) & (truth < table.hindsight_upper)
    assert 0.85 < within[frame.y.isna()].mean() < 0.98


def test_small_blocks_of_labels_answer_every_row_and_still_beat_the_live_answers(monkeypatch):
    frame, truth = drifting(2000)
    whole = said(frame)
    monkeypatch.setattr(smoothing, "BLOCK", 80)
    monkeypatch.setattr(smoothing, "MARGIN", 20)
    blocks = said(frame).hindsight
    assert blocks.notna().all()
    assert (blocks != whole.hindsight).all()
    assert error(blocks, truth) < 0.7 * error(whole.prediction, truth)


def test_the_command_writes_what_python_returns(command):
    frame, _ = drifting(300)
    frame.assign(a=frame.a.mask(frame.index == 9), time=frame.time.mask(frame.index == 7)).to_csv(
        "rows.csv", index=False
    )
    expected = said("rows.csv", skip_bad_rows=True)[COLUMNS]
    assert list(expected.index[expected.hindsight.isna()]) == [7]
    command(f"{LEARN} --skip-bad-rows --status --predictions out.csv")
    assert_frame_equal(read()[COLUMNS], expected, check_exact=True)
    piped = CliRunner().invoke(app, f"{LEARN} --skip-bad-rows --status --predictions -").stdout
    assert_frame_equal(read(io.StringIO(piped)), read())


def test_each_target_and_each_separate_device_is_as_if_alone():
    one, other = drifting(300)[0], drifting(200, seed=1)[0]
    one["z"], other["z"] = -one.y.shift(3), np.nan
    both = pd.concat([one.assign(unit="A"), other.assign(unit="B")], ignore_index=True)
    table = said(both.sort_values("time", kind="stable"), by="unit", target=["y", "z"]).sort_index()
    assert_allclose(table.y_hindsight[300:], said(other, ignore="z").hindsight, rtol=1e-6)
    assert_allclose(table.z_hindsight[:300], said(one, target="z", ignore="y").hindsight, rtol=1e-6)
    assert table.z_hindsight[300:].isna().all()


def test_devices_that_share_lend_the_relation_and_keep_their_offsets():
    rng = np.random.default_rng(0)
    a, unit, k = rng.normal(size=900), np.arange(900) % 3, np.arange(900) // 3
    truth = 3 * a + np.array([-2, 2, 0])[unit]
    y = np.where(k % np.array([5, 100, 1000])[unit] == 4 - 5 * (unit == 2), truth, np.nan)
    frame = pd.DataFrame({"time": k, "unit": unit, "a": a, "y": y + rng.normal(0, 0.05, 900)})
    estimates = said(frame, by="unit", share=True, bounds=(None, 8)).hindsight
    assert estimates.max() == 8
    misses = estimates - truth.clip(max=8)
    assert misses[unit < 2].abs().mean() < 0.15
    assert misses[unit == 2].std() < 0.15


def test_a_lab_table_gives_the_same_as_a_column_and_its_last_result_counts():
    frame, _ = drifting(300)
    lab = frame[["time", "y"]].dropna()
    rows, moved = frame.drop(columns="y"), lab.assign(y=lab.y + (lab.time == 2900))
    joined = said(rows, labels=lab.assign(time=lab.time + 3), sample_time="time").hindsight
    assert_allclose(joined, said(frame).hindsight, atol=0.02)
    late = [said(rows, labels=x, sample_time="time", delay=500).hindsight for x in (lab, moved)]
    assert late[1][288] > late[0][288] + 0.3


def test_wrong_labels_and_inputs_stops_and_bounds():
    frame, truth = drifting()
    clean = error(said(frame).hindsight, truth)
    frame = frame.assign(feed=1.0, trust=1.0)
    frame.loc[[200, 300, 400], "y"] *= [100, 0.1, 1.2]
    frame.loc[500, ["y", "trust"]] = truth[500] + 1.5, 1e-4
    frame.loc[[250, 260], "b"] = -9999, 1e12
    frame.loc[601:630, ["feed", "a", "y"]] = 0, 30, 0
    table = said(frame, valid_when="feed > 0", weight="trust")
    assert list(table.index[table.hindsight.isna()]) == list(range(601, 631))
    assert error(table.hindsight, truth) < 1.3 * clean
    assert abs(table.hindsight[500] - truth[500]) < 0.75
    bounded = said(frame[:200], bounds=(49, 51))[COLUMNS]
    assert (bounded.min(axis=None), bounded.max(axis=None)) == (49, 51)


def test_a_sensor_fault_between_labels_is_not_followed():
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000).cumsum() / 20 + rng.normal(size=2000) / 2
    truth = np.exp(a / 2) + rng.normal(size=2000) / 50
    frame = pd.DataFrame({"time": range(2000), "a": a, "y": truth})
    frame.loc[frame.time % 40 > 0, "y"] = np.nan
    frame.loc[1201:1230, "a"] = 300
    table = said(frame)
    assert error(table.hindsight, truth) < 1.2 * error(table.prediction, truth)


@pytest.mark.parametrize("value", [np.nan, 0.3])
def test_the_interval_widens_while_an_input_is_missing_or_stuck(value):
    rng, t = np.random.default_rng(0), np.arange(2400)
    a = np.sin(t / 3.3) + np.sin(t / 7.1) + rng.normal(size=t.size) / 10
    truth, away = 2 * a + rng.normal(size=t.size) / 10, (t > 1500) & (t < 1660)
    y = np.where(t % 20, np.nan, truth)
    table = said(pd.DataFrame({"time": t, "a": np.where(away, value, a), "y": y}))
    assert ((table.hindsight_lower < truth) & (truth < table.hindsight_upper))[away].mean() > 0.6
    assert (table.hindsight_upper - table.hindsight_lower)[:1400].mean() < 0.8


@pytest.mark.parametrize("fleet", [{}, {"by": "unit"}, {"by": "unit", "share": True}])
def test_a_stretch_that_was_excluded_is_stopped_for_hindsight_and_for_late_rows(fleet):
    frame = drifting(400)[0].assign(**dict.fromkeys(["unit"] * bool(fleet), "A"))
    bad = frame.time.between(2000, 2500)
    frame.loc[bad, "y"] += 20
    la.learn(frame.drop(range(215, 235)), time="time", target="y", model="m.npz", **fleet)
    la.edit("m.npz", exclude="2000/2500")
    result = la.learn(frame, model="m.npz", hindsight=True)
    assert (result.predictions.hindsight.isna() == bad).all()
    assert result.predictions.hindsight.max() < 65
    assert (result.model["A"] if fleet else result.model).counts["labels"] == 34


def test_a_composite_is_the_mean_over_its_window():
    frame, _ = drifting()
    truth = 3 * frame.a - frame.b
    frame["y"] = truth.rolling(10).mean().where(frame.y.notna())
    assert error(said(frame, sample_window=100).hindsight, truth) < 0.1 * truth.std()


@pytest.mark.parametrize("labels", [[5.0], [5.0] * 30, [5.0, 6.0]])
def test_few_or_equal_labels_reach_back_to_the_first_row(labels):
    frame = drifting(100)[0].assign(y=pd.Series(labels, 10 + 3 * np.arange(len(labels))))
    table = said(frame)
    assert table.hindsight.between(4, 7).all()
    assert (table.hindsight_lower <= table.hindsight).all()
    assert (table.hindsight <= table.hindsight_upper).all()


def test_a_resumed_run_revises_the_rows_that_it_is_given_and_keeps_the_rest(command):
    frame, _ = drifting(400)
    line = f"{LEARN} --model m.npz --predictions out.csv"
    frame[:200].to_csv("rows.csv", index=False)
    command(line.replace(" --hindsight", ""))
    command(line)  # with no new row
    assert_allclose(read()[COLUMNS], said(frame[:200])[COLUMNS], rtol=1e-6)
    frame[:300].to_csv("rows.csv", index=False)
    command(line)
    before = read()
    assert_allclose(before, said(frame[:300]), rtol=1e-6)
    frame[250:].to_csv("rows.csv", index=False)
    command(line)
    assert_frame_equal(read()[:250], before[:250], check_exact=True)
    assert_allclose(read().prediction, said(frame).prediction)
    assert read().hindsight.notna().all()
    assert (read().hindsight[291:300] != before.hindsight[291:]).all()


@pytest.mark.parametrize("by", ["", "--by unit"])
def test_a_saved_model_remembers_it(command, caplog, by):
    frame = drifting(200)[0].assign(unit=1)
    line = "learn rows.csv --model m.npz --predictions out.csv"
    frame[:100].to_csv("rows.csv", index=False)
    command(f"{line} --time time --target y {by}")
    command(f"{line} --hindsight")  # with no new row
    frame[:150].to_csv("rows.csv", index=False)
    command(line)
    before = read()
    assert before.hindsight.count() == 150
    command(line.replace("rows.csv", "-"), frame[150:].to_csv(index=False))
    assert "get no hindsight" in caplog.text
    assert_frame_equal(read()[:150], before)
    assert (len(read()), read().hindsight.count()) == (200, 150)
    command("learn rows.csv --model m.npz")  # it needs no --predictions
    la.edit("m.npz", hindsight=False)
    assert "hindsight" not in la.learn(frame, model="m.npz").predictions


def test_a_failure_in_hindsight_loses_no_answer(monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(smoothing.DeviceRecord, "add", full)
    with pytest.raises(OSError, match="TMPDIR"):
        said(drifting(100)[0], model="m.npz", predictions="out.csv")
    assert read().prediction.count() == 100
    assert Path("m.npz").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LEARN, "--predictions; give that too"),
        (f"{LEARN.replace('rows.csv', '-')} --predictions out.csv", "not a pipe"),
        (f"{LEARN} --task classification --predictions out.csv", "holds classes"),
        (f"{LEARN} --model m.npz --predictions -", "regular file"),
    ],
)
def test_refusals(line, cause):
    Path("rows.csv").write_text(text := "time,a,y\n0,1,1\n1,2,0\n2,3,1\n")
    result = CliRunner().invoke(app, line, input=text)
    assert result.exit_code == 2
    assert cause in " ".join(result.stderr.split())
    assert [x.name for x in Path().glob("[!.]*")] == ["rows.csv"]


def test_memory_does_not_grow_with_the_rows():
    def peak(parts):
        def device():
            for k in range(parts):
                t, ones = 1000.0 * k + np.arange(1000), np.ones(1000)
                Y = np.where(t % (50 * parts) == 0, np.sin(t), np.nan)[:, None]
                live = np.full((1000, 1, 3), np.nan)
                yield smoothing.DeviceRows(t, np.c_[np.sin(t)], Y, ones, 0 * ones, ones, live, t)

        tracemalloc.start()
        assert sum(len(places) for _, places, _ in smoothing.estimates([device])) == 1000 * parts
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60) < peak(10) + 8 * 50_000
