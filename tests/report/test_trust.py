"""`learn --report`, on simulated streams whose answers are known."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.models.answers import Answers
from leastaction.models.handle import Handle
from leastaction.models.packing import pack
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.verdicts import verdict
from leastaction.report import charts
from leastaction.tables.batches import Batch


def test_the_figures_are_the_summarys_and_nothing_is_loaded(report, table):
    noise = np.random.default_rng(1).normal(0, 0.1, len(table))
    table["z"] = (table.b + noise).where(table.index % 5 == 0)  # enough labels to judge coverage
    page = report(table, "--target y,z --delay 1h", rendered=True)
    assert page.levels == ["good", "good"]
    for k, facts in enumerate(page.summary["targets"].values(), 1):
        errors = [f"{facts[name]:.4g}" for name in ("model", "last_label", "running_mean")]
        assert page.table(f"errors-{k}")["RMSE"][:4] == [f"{facts['scored']:,}", *errors]
        assert f"held {facts['coverage']:.1%} of the labels" in page.html
    assert [next(iter(page.gains(k))) for k in (1, 2)] == ["a", "b"]
    links = re.findall(r'(?:src|href)="(.{,5})', page.html)
    assert sorted(links) == ["#sect"] * 5 + ["data:"] * 8


@pytest.mark.parametrize("law", ["auto", "green"])
def test_gains_delays_and_responses_are_shown(report, table, law, monkeypatch):
    figures, draw = [], charts.responses
    monkeypatch.setattr(charts, "responses", lambda *x: figures.append(draw(*x)) or figures[-1])
    noise = table.y - 3 * table.a + table.b
    for name in "a", "b", "idle":
        table[name] = lfilter([0.3], [1, -0.95], table[name])
    past = lfilter([1 / 8], [1, -7 / 8], table.b)  # 7 rows late on average
    table["y"] = (5 * table.a - 3 * past + noise).where(table.index % 10 == 0)
    page = report(table.assign(stuck=1.0), f"--target y --law {law}")
    rows = page.table("effects-1")
    assert page.gains() == pytest.approx({"a": 5, "b": -3}, 0.25, 0.1)
    assert list(rows)[:2] == ["a", "b"]
    assert float(rows["b"][3].removesuffix(" min")) == pytest.approx(70, rel=0.3)
    assert "between them: idle, stuck." in page.html
    assert "not proof of cause" in page.html
    first, second = figures[0].axes
    assert (first.get_title(), second.get_title()) == ("1. a", "2. b")
    assert second.get_xlabel().endswith("(h)")
    assert second.get_xlim() == pytest.approx((0, 4 * 70 / 60), rel=0.3)
    assert page.inputs()["(all inputs)"] > 10 * page.inputs()["(new labels)"]


def test_labels_that_never_differ_explain_nothing(report, table):
    assert "need labels that differ" in report(table[:100].assign(y=1.0)).html


def test_inputs_matter_by_their_known_parts(report, table, monkeypatch):
    """As for a default model of format 1. Two unit normals differ by 2/√π on average."""
    monkeypatch.setattr(Handle, "can_explain", False)
    table["slow"] = np.random.default_rng(1).normal(size=len(table))
    table["kind"] = np.random.default_rng(2).choice(["p", "q"], len(table))
    past = lfilter([0, 1 / 8], [1, -7 / 8], table.slow)  # only a memory of `slow` can show this
    table["y"] += 2 * past / past.std() + 3 * (table.kind == "p")
    dense = report(table).inputs()
    assert dense["a"] > dense["slow"] > 5 * dense["idle"]
    table["y"] = table.y.where(table.index % 3 == 0)
    found, unit = report(table).inputs(), 2 / np.sqrt(np.pi)
    known = {"a": 3 * unit, "slow": 2 * unit, "kind": 1.5, "b": unit}
    assert {name: found[name] for name in known} == pytest.approx(known, rel=0.2)
    assert found["idle"] < 0.2


def test_a_wandering_target_depends_on_its_labels_and_a_steady_one_does_not(report, table):
    table["z"] = table.idle.sample(frac=1, random_state=0).cumsum().to_numpy()
    page = report(table, "--target y,z")
    steady, wandering = page.inputs(1), page.inputs(2)
    assert steady["(new labels)"] < steady["(all inputs)"] / 20
    assert wandering.pop("(new labels)") > 5 * max(wandering.values())
    assert page.levels[1] != "good"


@pytest.mark.parametrize("law", ["riccati", "constrained", "dissipative", "gradient"])
def test_every_law_ranks_the_inputs(report, table, law):
    found = report(table, f"--target y --law {law}").inputs()
    assert found["a"] > 1.5 * found["b"] > 3 * found["idle"]


def test_classes_get_a_confusion_matrix_and_names_stay_text(report, table):
    names = ["<script>", r"$\no_$", "高"]
    table["y"] = np.array(names)[np.digitize(table.y, [-1, 2])]
    table = table.rename(columns={"a": "<img/src=x>", "y": "<b>$_$"})
    page = report(table, "--target <b>$_$ --predictions p.csv", rendered=True)
    said = pd.read_csv("p.csv").prediction
    matrix = pd.crosstab(table["<b>$_$"], said)
    assert page.table("confusion") == {x: [f"{n:,}" for n in matrix.loc[x]] for x in names}
    assert page.table("errors-1")["Error rate"][1] == f"{(said != table['<b>$_$'])[1:].mean():.2%}"
    assert next(iter(page.gains())) == "<img/src=x>"
    assert 'id="calibration"' in page.html
    assert not re.search("<script|<b>|<img/", page.html)


def test_gaps_outliers_and_missing_values_are_found(report, table):
    table.loc[1000:, "time"] += pd.Timedelta("3D")
    table.loc[2500, "a"], table.loc[100:399, "b"], table.loc[700, "y"] = -999, np.nan, 1e6
    page = report(table, "--target y --calendar")
    assert page.table("gaps") == {"3.01 days": ["2024-03-07 22:30", "2024-03-10 22:40", "1002"]}
    columns = page.table("columns")
    assert columns["a"][-2:] == ["1", "-999 at line 2502"]
    assert (columns["b"][0], columns["b"][-2]) == ("300 (10.0%)", "0")
    assert page.levels == ["good"]
    assert "passed over: 1e+06 at 2024-03-05 2" in page.html
    assert "sin(day)" in page.html
    assert "(time of day)" in report(table, "--target y --calendar --law riccati").inputs()


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("rows", [1, 2, 12])
def test_a_few_rows_get_no_verdict(report, table, rows, task):
    table["y"] = (table.y > 0) * 1
    page = report(table[:rows], f"--target y --time time --task {task}", rendered=True)
    assert page.levels == ["unknown"]


def test_a_placeholder_for_a_first_date_can_be_drawn(report, table):
    table["time"] = ["0001-01-01 00:00:00", *map(str, table.time[1:])]
    assert (
        "from 0001-01-01 00:00 to"
        in report(table[:100], "--target y --time time", rendered=True).html
    )


def test_a_pipe_gives_the_files_report(report, table):
    table = table[:300].assign(kind=["p"] * 200 + ["q"] * 100)
    whole, piped = (report(table, "--target y --time time", file) for file in ("in.csv", "-"))
    for name in "errors-1", "worst-1", "effects-1", "inputs-1", "columns":
        assert piped.table(name) == whole.table(name)


def test_a_resumed_model_reports_its_new_rows_and_is_not_changed_by_it(report, table):
    report(table[:1000], "--target y --model m.npz")
    page = report(table[:2000], "--model m.npz")
    assert page.table("errors-1")["RMSE"][0] == "1,000"
    assert "Skipped 1,000 rows already seen" in page.html
    assert "There were no new rows" in report(table[:2000], "--model m.npz").html

    table.loc[2000:, "y"] = np.nan
    page = report(table, "--model m.npz", rendered=True)
    assert page.levels == ["unknown"]
    assert next(iter(page.gains())) == "a"
    CliRunner().invoke(app, ["learn", "in.csv", "--target", "y", "--model", "plain.npz"])
    ours, plain = (pack(la.load(path))["state"] for path in ("m.npz", "plain.npz"))
    for part in "features", "agent":
        np.testing.assert_equal(ours[part], plain[part], part)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_model_that_has_had_no_label_gets_a_report(report, table, task):
    options = f"--target y --time time --task {task} --model m.npz"
    page = report(table[:50].assign(y=np.nan), options, "-", rendered=True)
    assert page.levels == ["unknown"]


@pytest.mark.parametrize(
    ("name", "cause"), [("in.csv", "would overwrite"), ("no/r.html", "cannot write here")]
)
def test_a_bad_place_is_refused_before_the_work(report, table, name, cause):
    assert cause in report(table, f"--target y --model m.npz --report {name}", status=2)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def gathered(errors, half=2.0, labelled=1.0, evidence=None):
    """The evidence for a model with errors of these sizes, where the baselines' are 1."""
    evidence, rows = evidence or RunEvidence(["y"], ["x"], classifying=False), len(errors)
    guess, baseline, truth, X = np.random.default_rng(0).normal(size=(4, rows, 1))
    guess, baseline = truth + guess * np.reshape(errors, (-1, 1)), truth + baseline
    t = evidence.rows + np.arange(rows)
    Y = np.where(np.arange(rows)[:, None] < labelled * rows, truth, np.nan)
    answers = Answers(guess, baseline, baseline, guess - half, guess + half)
    evidence.add(Batch(t, X, ["x"], Y, None, t, t), answers, {"x": "x"})
    evidence.settle()
    return evidence


@pytest.mark.parametrize(
    ("errors", "options", "answer"),
    [
        ([0.5] * 1000, {}, "Yes"),
        ([0.5] * 29, {}, "Too few"),
        ([1.2] * 1000, {}, "No"),
        ([0.97] * 20_000, {}, "is not clear"),
        ([2.0] * 700 + [0.5] * 300, {}, "only lately"),
        ([0.2] * 800 + [1.4] * 200, {}, "Lately it has no"),
        ([0.5] * 1000, {"half": 0.5}, "too narrow"),
        ([0.5] * 1000, {"labelled": 0.5}, "No label checks"),
    ],
)
def test_the_verdict(errors, options, answer):
    assert answer in verdict(gathered(errors, **options), 0).answer


def test_the_evidence_does_not_grow_with_the_rows():
    evidence, sizes = gathered([0.5] * 10_000), []
    for _ in range(2):
        for _ in range(evidence.rows * 7 // 10_000):
            gathered([0.5] * 10_000, evidence=evidence)
        sizes.append(len(pickle.dumps(evidence)))
    assert evidence.rows == 640_000
    between_fits = 256 * 32  # bytes; the ridge holds up to so many labels beyond those of its fit
    assert sizes[1] - between_fits <= 1.01 * sizes[0] < 500_000
