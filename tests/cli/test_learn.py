"""`leastaction learn` gives the library's predictions, and scores them as pandas does."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leastaction as la

WRITE = "--target y --predictions out.csv"


def written():
    return pd.read_csv("out.csv")


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", la.Regressor),
        ("--hidden 0", lambda: la.Regressor(hidden=[])),
        (
            "--hidden 4,3 --seed 7 --spacing 2",
            lambda: la.Regressor(hidden=[4, 3], seed=7, spacing=2),
        ),
        ("--law gradient --friction 90", lambda: la.Regressor(la.Gradient(friction=90))),
        (
            "--law riccati --operator 0.001,1 --damping 0.002 --mass 900 --noise 0.3 --prior 2",
            lambda: la.Regressor(la.Riccati([0.001, 1], 0.002, mass=900, noise=0.3, prior=2)),
        ),
        ("--law dissipative", lambda: la.Regressor(la.Dissipative())),
        (
            "--law constrained --neuron-mass 0.01 --weight-mass 30 --damping 3",
            lambda: la.Regressor(la.Constrained(neuron_mass=0.01, weight_mass=30, damping=3)),
        ),
        (
            "--law dissipative --operator 0,2 --damping 3 --mass 20",
            lambda: la.Regressor(la.Dissipative(operator=[0, 2], damping=3, mass=20)),
        ),
        (
            "--law dissipative --roots 0,-2+1j,-2-1j --gain 0.01",
            lambda: la.Regressor(la.Dissipative.from_roots([0, -2 + 1j, -2 - 1j], gain=0.01)),
        ),
    ],
)
def test_predictions_are_the_librarys_to_the_last_bit(learn, table, options, model):
    learn(table, f"{WRITE} {options}")
    expected = model().run(table.time.to_numpy(), table[["a", "b"]].to_numpy(), table.y.to_numpy())
    assert list(written()) == ["time", "prediction", "lower", "upper"]
    np.testing.assert_array_equal(written().time, table.time)
    np.testing.assert_array_equal(written().prediction, expected)


def test_dates_count_in_seconds(learn, table):
    learn(table, WRITE)
    numeric = written()
    table["time"] = pd.Timestamp("2024-02-28 23:55") + pd.to_timedelta(table.time, "s")
    learn(table, WRITE)
    np.testing.assert_allclose(written().prediction, numeric.prediction, rtol=1e-9)
    assert written().time.tolist() == table.time.astype(str).tolist()


def test_without_times_rows_are_one_unit_apart(learn, table):
    learn(table.assign(time=range(len(table))), WRITE)
    counted = Path("out.csv").read_text()
    assert "one unit apart" in learn(table.drop(columns="time"), WRITE).stdout
    assert Path("out.csv").read_text() == counted


@pytest.mark.parametrize("targets", [["y"], ["y", "a"]])
def test_scores_are_those_of_the_predictions_file(learn, table, targets):
    options = "".join(f"--target {name} " for name in targets) + "--predictions out.csv --json"
    summary = json.loads(learn(table, options).stdout)
    assert (summary["rows"], list(summary["targets"])) == (600, targets)
    for name, score in summary["targets"].items():
        y = table[name].dropna()
        out = written().loc[y.index[1:]]
        out = out.rename(columns=lambda column, name=name: column.removeprefix(f"{name}_"))
        guesses = {
            "model": out.prediction,
            "last_label": y.shift(),
            "running_mean": y.expanding().mean().shift(),
        }
        for key, guess in guesses.items():
            assert score[key] == pytest.approx(((guess - y) ** 2).mean() ** 0.5, rel=1e-9)
        assert (score["labels"], score["scored"]) == (len(y), len(y) - 1)
        assert score["coverage"] == y.iloc[1:].between(out.lower, out.upper).mean()


def test_classes_get_a_column_each_from_the_first_row(learn, table):
    table["y"] = np.where(table.a > 0, "up", "down, fast")
    table.loc[:29, "y"] = None
    table.loc[500:, "y"] = "broken"
    score = json.loads(learn(table, f"{WRITE} --json").stdout)["targets"]["y"]
    out = written()
    assert list(out) == ["time", "prediction", "p_broken", "p_down, fast", "p_up"]
    assert out.iloc[:31, 1:].isna().all(axis=None)
    probabilities = out.iloc[31:, 2:]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    chosen = [out[f"p_{name}"][row] for row, name in out.prediction[31:].items()]
    assert (probabilities.max(axis=1) == chosen).all()  # two classes may tie
    assert (out.p_broken[31:501] == 0).all()
    assert out.prediction.iloc[-1] == "broken"
    assert score["model"] == (out.prediction != table.y)[31:].mean()
    given = np.array([out[f"p_{table.y[row]}"][row] for row in range(31, 600)])
    assert score["log_loss"] == pytest.approx(-np.log(given.clip(1e-15)).mean())
    assert score["last_label"] == (table.y.shift() != table.y)[31:].mean()


def test_the_verdict_is_plain(learn, table):
    assert "The model beats both baselines." in learn(table, "--target y").stdout
    frozen = "--target y --law gradient --friction 1e12"
    assert "WORSE than the last label" in learn(table.assign(y=table.time), frozen).stdout
    assert "no better than the last label" in learn(table.assign(y="on"), "--target y").stdout


def test_one_label_is_too_few_to_score(learn, table):
    assert "1 label, too few to score" in learn(table[:2], "--target y").stdout
    assert json.loads(learn(table[:2], "--target y --json").stdout)["targets"]["y"]["model"] is None


def test_a_target_alone_is_enough(learn, table):
    learn(table[["time", "y"]], WRITE)
    assert written().prediction[100:].mean() == pytest.approx(50, abs=1)


@pytest.mark.parametrize("way", ["--delay 9", "--label-time known", "--labels lab.csv"])
def test_late_labels_are_the_librarys(learn, table, way):
    table["time"] = 4 * table.index
    known = table.time + (9 if "delay" in way else np.arange(600) % 31)
    expected = la.Regressor().run(table.time, table[["a", "b"]], table.y, known_at=known)
    if "label" in way:
        table["known"] = known
    if "lab.csv" in way:
        table[["time", "y", "known"]].dropna().sample(frac=1, random_state=0).to_csv("lab.csv")
        table, way = table[["time", "a", "b"]], f"{way} --label-time known"
    learn(table, f"{WRITE} {way}")
    np.testing.assert_array_equal(written().prediction, expected)


def test_a_skipped_row_gets_an_empty_prediction_and_changes_no_other(learn, table):
    learn(table.drop(index=[70, 71]), WRITE)
    clean = written()
    table["a"] = table.a.astype(object)
    table.loc[[70, 71], "a"] = "1.2.3"
    result = learn(table, f"{WRITE} --skip-bad-rows")
    assert "line 72, column 'a'" in result.stderr
    assert "Skipped 2 bad rows" in result.stdout
    assert written().time.tolist() == table.time.tolist()
    assert written().dropna().reset_index(drop=True).equals(clean)


def test_the_summary_says_how_each_column_was_read(learn, table):
    extra = table.assign(no=table.index, kind=["p", "q"] * 300, spare=None)
    text = " ".join(learn(extra, "--target y --ignore b").stdout.split())
    for words in "inputs a, no", "categories kind (p, q)", "empty spare", "ignored b":
        assert words in text
    assert "'no' looks like a row counter" in text


def test_a_spreadsheet_would_run_nothing_in_the_predictions(learn, table):
    learn(table.assign(y=["=1+1"] * 300 + ["-5"] * 300), f"{WRITE} --task classification")
    assert set(written().prediction.dropna()) == {"'=1+1", "-5"}
    learn(table.rename(columns={"a": "@a"}), f"{WRITE} --target @a")
    assert "'@a_prediction" in written()
