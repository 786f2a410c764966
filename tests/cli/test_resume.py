"""Runs that share a model file, against one unbroken run."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leastaction as la

MODEL = "--model m.npz --predictions out.csv"


def answers():
    """The lines of the predictions file that have an answer."""
    return [x for x in Path("out.csv").read_text().splitlines()[1:] if x.split(",")[1]]


@pytest.fixture
def rich(table):
    """With a category that appears late, a time for each label, and a table of results."""
    rng = np.random.default_rng(1)
    lab = table.dropna()[::4].assign(known=lambda x: x.time + rng.uniform(1, 60, len(x)))
    lab["time"] += rng.choice([0.25, 0.5, 1.5], len(lab))
    lab["known"] += 2
    kinds = np.where(table.index > 350, rng.choice(["N", "NW", "S"], 600), "N")
    return table.assign(kind=kinds, known=table.time + rng.integers(0, 40, 600)), lab


@pytest.fixture
def unbroken(learn, same_models):
    """Checks that some files in turn give the answers and the model of the whole table."""

    def check(table, parts, options, later=""):
        learn(table, f"--target y {options} --model whole.npz --predictions out.csv")
        expected, found = answers(), []
        for i, part in enumerate(parts):
            Path("out.csv").unlink()
            learn(part, f"{later if i else f'--target y {options}'} {MODEL}")
            found += answers()
        assert found == expected
        same_models("whole.npz", "m.npz")

    return check


def cuts(table, way):
    """The first cut parts two rows that have the same time, if there are times."""
    ends = [98, 99, 345, 600]
    if "time" in table:
        ends[0] = int(np.flatnonzero(np.diff(table.time) == 0)[20]) + 1
        ends[1] = ends[0] + 1
    starts = {"new": [0, *ends], "grown": [0] * 4, "window": [0, 20, 40, 300]}[way]
    parts = [table[start:end] for start, end in zip(starts, ends, strict=False)]
    older = parts[:1] if "time" in table or way != "grown" else []  # or it is a file cut short
    return [parts[0], parts[0], *parts[1:3], *older, parts[3], parts[3]]


@pytest.mark.parametrize("law", ["auto", "riccati", "constrained", "dissipative", "gradient"])
def test_every_law_goes_on_with_its_waiting_labels(unbroken, rich, law):
    unbroken(rich[0], cuts(rich[0], "new"), f"--law {law} --label-time known")


@pytest.mark.parametrize("way", ["new", "grown", "window"])
@pytest.mark.parametrize("timed", [True, False])
def test_no_row_is_learned_twice_or_left_out(unbroken, rich, way, timed):
    table = rich[0].drop(columns=["known"] if timed else ["known", "time"])
    options = "--delay 7 --seed 3 --hidden 5"
    unbroken(table, cuts(table, way), options, later=f"--target Y {options}")


@pytest.mark.parametrize("way", ["new", "grown"])
@pytest.mark.parametrize("options", ["", "--label-time known"])
def test_a_table_of_labels_goes_on(unbroken, learn, table, rich, way, options):
    rich[1][["time", "y", "known"]].to_csv("lab.csv", index=False)
    rows = table.drop(columns="y")
    parts = [rows[0 if way == "grown" else start : start + 50] for start in range(0, 600, 50)]
    unbroken(rows, parts, f"--labels lab.csv {options}", "--labels lab.csv")
    assert "give --labels again" in learn(rows, MODEL, status=2).stderr


def test_results_that_come_after_their_rows_were_seen_are_learned_as_if_waiting(
    learn, table, rich, same_models
):
    rows, lab = table.drop(columns="y"), rich[1][["time", "y", "known"]]
    lab = lab[~pd.Series(np.searchsorted(rows.time, lab.time, "right")).duplicated().to_numpy()]
    options = "--target y --labels lab.csv --label-time known"
    for end, path in (600, "whole.npz"), (200, "m.npz"), (400, "m.npz"), (600, "m.npz"):
        lab[(lab.known <= rows.time[end - 1]) | (end == 600)].to_csv("lab.csv", index=False)
        learn(rows[:end], f"{options} --model {path}")
    same_models("whole.npz", "m.npz")


def test_labels_filled_in_later_are_learned_once(learn, table):
    table = table.assign(time=range(600))
    learn(table.assign(y=table.y.where(table.index < 570)), f"--target y {MODEL}")
    assert "Took 20 labels added since" in learn(table, MODEL).stdout
    assert "Took" not in learn(table, MODEL).stdout
    learn(table.assign(time=table.time + 600, y=np.nan), MODEL)
    assert la.load("m.npz").counts["labels"] == 400


def test_classes_and_dates_go_on(learn, same_models, table):
    start = pd.Timestamp("2024-10-26 01:00", tz="Europe/Rome")
    times = pd.date_range(start, periods=600, freq="10min").strftime("%d/%m/%Y %H:%M")
    names = np.where(table.a > 0, "on", np.where(table.index > 400, "odd", "off"))
    table = table.assign(time=times, y=names)
    options = "--target y --timezone Europe/Rome --calendar --delay 1h --model"
    learn(table, f"{options} whole.npz")
    for start, end in (0, 155), (155, 158), (155, 158), (0, 157), (158, 600):  # in the long hour
        learn(table[start:end], f"{options} m.npz")
    same_models("whole.npz", "m.npz")


def test_a_second_run_says_what_it_skipped_and_leaves_the_file(learn, table):
    learn(table, f"--target y {MODEL}")
    before = Path("m.npz").stat().st_ino
    Path("out.csv").unlink()
    assert (
        f"Skipped 600 rows already seen or older, up to {table.time[599]}."
        in learn(table, MODEL).stdout
    )
    assert pd.read_csv("out.csv").prediction.isna().tolist() == [True] * 600
    facts = json.loads(learn(table, f"{MODEL} --json").stdout)
    assert (facts["rows"], facts["seen"], facts["counts"]["rows"]) == (600, 600, 600)
    assert Path("m.npz").stat().st_ino == before


def test_more_equal_times_than_are_remembered(unbroken, table, monkeypatch):
    monkeypatch.setattr("leastaction.tables.bookmark._KEPT", 10)
    table = table.assign(time=5)
    unbroken(table, [table[:100], table[:200], table[200:]], "")


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("cut", [1, 3, 22, 50])
def test_a_half_written_line_is_learned_when_it_is_whole(run, same_models, table, timed, cut):
    table = table[:120] if timed else table[:120].drop(columns="time")
    lines = table.to_csv(index=False).splitlines(keepends=True)
    for text, path in (lines, "whole.npz"), ("".join(lines[:60])[:-cut], "m.npz"), (lines, "m.npz"):
        Path("in.csv").write_text("".join(text))
        said = run(f"learn in.csv --target y --model {path}").stdout
        assert ("may be half written" in said) == (text != lines)
    same_models("whole.npz", "m.npz")


@pytest.mark.parametrize("timed", [True, False])
def test_files_that_never_end_their_last_line_lose_no_row(run, learn, same_models, table, timed):
    table = table if timed else table.drop(columns="time")
    learn(table, "--target y --model whole.npz --predictions out.csv")
    expected, found = answers(), []
    for start, end in (0, 200), (200, 201), (201, 400), (0, 200), (400, 600):
        text = table[start:end].to_csv(index=False)
        Path("in.csv").write_text(text if end == 600 else text.rstrip())
        Path("out.csv").unlink()
        run(f"learn in.csv --target y {MODEL}")
        found += answers()
    assert found == expected
    same_models("whole.npz", "m.npz")


def test_an_edited_file_with_no_times_is_refused(learn, table):
    table = table.drop(columns="time")
    learn(table, f"--target y {MODEL}")
    assert "changed or cut short" in learn(table[:300], MODEL, status=2).stderr
    assert "all the rows were taken as new" in learn(table + 1, MODEL).stdout


@pytest.mark.parametrize("seed", range(6))
def test_a_garbled_log_read_at_random_moments_of_its_growth(run, same_models, rich, seed):
    pick, table = random.Random(seed), rich[0][300:420].copy()
    options = pick.choice(["", "--delay 5", "--label-time known"])
    if pick.random() < 0.3:
        table["y"] = np.where(table.y.isna(), "", np.where(table.a > 0, "on", "off"))
        options += " --task classification"
    if "known" not in options:
        del table["known"]
    if timing := pick.choice(["", "numbers", "dates"]) if "known" not in options else "numbers":
        options += " --time time"
    else:
        del table["time"]
    if timing == "dates":
        table["time"] = pd.Timestamp("2024-10-27") + pd.to_timedelta(table.time - 400, "min")
    lines = table.to_csv(index=False).splitlines(keepends=True)
    for row in pick.sample(range(20, 110), 3):
        lines[row] = pick.choice(["\n", "garbled\n", lines[0], f"9{lines[row]}", "x" + lines[row]])
    text, start = "".join(lines), len("".join(lines[:15]))
    ends = sorted(pick.sample(range(start, len(text)), 4))
    for end, path in (None, "whole.npz"), *((end, "m.npz") for end in [*ends, ends[-1], None]):
        Path("in.csv").write_text(text[:end])
        run(f"learn in.csv --target y --skip-bad-rows {options} --model {path}")
    same_models("whole.npz", "m.npz")
