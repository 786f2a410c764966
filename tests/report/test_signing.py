"""Tolerances, bias, the worst samples and statuses, against pandas on the predictions file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.models.answers import STATUSES, Answers
from leastaction.models.handle import Handle
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.gathering.tolerance import Misses, Tolerance
from leastaction.monitor.statuses import Statuses
from leastaction.monitor.verdicts import verdict
from leastaction.report import charts
from leastaction.report.figures import picture
from leastaction.tables.batches import Batch

QUICK = "--law riccati --predictions p.csv"


@pytest.fixture
def flagged(monkeypatch):
    """Statuses that are known beforehand, by the input `idle`. Returns those of a table."""

    def statuses(idle):
        status = np.select([idle > 1.5, idle < -1], ["frozen", "novel"], "ok").astype(object)
        reason = np.select([idle > 2, status != "ok"], ["<b>高</b>", "idle"], "").astype(object)
        return {"status": status, "reason": reason}

    def answer(self, t, X, *more, real=Handle.answer, **options):
        return real(self, t, X, *more, **options)._replace(**statuses(X[:, 2]))

    monkeypatch.setattr(Handle, "answer", answer)
    return lambda table: table.assign(**statuses(table.idle.to_numpy()))


def rmse(errors):
    return f"{np.sqrt((errors**2).mean()):.4g}"


def test_the_figures_are_those_of_the_predictions(report, table, flagged):
    table["z"] = (50 + table.b + table.a**2).where(table.index % 3 == 0)
    page = report(table, f"--target y,z --tolerance 0.125,2% {QUICK}")
    said, table = pd.read_csv("p.csv"), flagged(table)
    counts, statuses = table.status.value_counts(), page.table("statuses")
    assert {x: row[1] for x, row in statuses.items()} == {
        x: f"{n:,} ({n / 3000:.1%})" for x, n in counts.items()
    }
    for k, name, tolerance, room in (1, "y", "±0.125", 0.125), (2, "z", "±2%", table.z / 50):
        error = (said[f"{name}_prediction"] - table[name]).dropna()[1:]
        held = table[name].between(said[f"{name}_lower"], said[f"{name}_upper"])[error.index]
        last = table[name].dropna().diff()[1:]
        within = [f"{(x.abs() - room).dropna().le(0).mean():.1%}" for x in (error, last)]
        errors = page.table(f"errors-{k}")
        assert errors[f"Within {tolerance}"][1:3] == within
        assert f"{within[0]} of its errors are within the tolerance of {tolerance}" in page.html
        assert errors["Bias"][1:3] == [f"{error.mean():+.3g}", f"{-last.mean():+.3g}"]
        assert [(x[0], x[3], x[5]) for x in page.table(f"worst-{k}").values()] == [
            (f"{row + 2}", f"{error[row]:+.3g}", table.status[row])
            for row in error[table.status[error.index] != "untrained"].abs().nlargest(10).index
        ]
        for status, own in error.groupby(table.status):
            expected = [f"{len(own):,}", rmse(own), f"{held[own.index].mean():.1%}"]
            assert statuses[status][3 * k : 3 * k + 3] == expected
        doubted = error[table.status != "ok"]
        assert f"RMSE is {rmse(doubted)} on their {len(doubted):,} labels" in page.html
    times = table.time[table.idle > 2].dt.strftime("%Y-%m-%d %H:%M")
    expected = ["frozen", f"{len(times)}", times.min(), times.max()]
    assert page.table("reasons")["<b>高</b>"] == expected
    assert "<b>" not in page.html


def test_the_ridge_has_a_label_only_once_it_is_known(report, table):
    def ridge(table, options=""):
        page = report(table[:600], f"--target y {QUICK} {options}")
        return float(page.table("errors-1")["RMSE lately"][-1])

    assert ridge(table) == pytest.approx(0.1, rel=0.15)
    assert ridge(table, "--delay 96h") > 1.5  # 576 rows, so few of the latest have a fit


def test_stops_weights_and_windows_reach_the_ridge_and_the_replay(report, table):
    """Without any one of them, the nonsense here would swamp the ridge's error of 0.1 / √6."""
    table["y"] = table.y.rolling(6).mean().where(table.index % 10 == 0)
    table["trust"] = np.where(table.index.isin([500, 900]), 1e-9, 1.0)
    table.loc[table.trust < 1, "y"] = 50
    table["feed"] = 1 - table.index.isin(range(1001, 1401))
    table.loc[table.feed == 0, ["a", "y"]] = 1e4
    options = f"--target y --valid-when feed>0 --weight trust {QUICK} --sample-window"
    page = report(table, f"{options} 1h")
    assert float(page.table("errors-1")["RMSE lately"][-1]) == pytest.approx(0.041, rel=0.2)
    assert page.table("statuses")["stopped"][1] == "400 (13.3%)"
    assert "predicted 2,600 rows" in page.html
    assert max(page.inputs().values()) == page.inputs()["a"] < 5
    assert "(new labels)" in page.inputs()
    assert "(new labels)" not in report(table.assign(feed=1), f"{options} 12h").inputs()


def test_a_plant_that_stood_still_gets_a_report(report, table):
    options = "--target y --time time --valid-when a>99 --law riccati --model m.npz"
    page = report(table[:50], options, "-", rendered=True)
    assert page.table("statuses")["stopped"][1] == "50 (100.0%)"


def test_classes_get_their_most_confident_mistakes(report, table, flagged):
    table["y"] = np.where(table.y > 0, "high", "low")
    page = report(table, f"--target y {QUICK}")
    said, table = pd.read_csv("p.csv")[1:], flagged(table)[1:]
    wrong = said.prediction != table.y
    sure = said.iloc[:, 2:4].max(axis=1)[wrong].nlargest(10)
    assert [x[:5] for x in page.table("worst-1").values()] == [
        [f"{row + 2}", table.y[row], said.prediction[row], f"{x:.1%}", table.status[row]]
        for row, x in sure.items()
    ]
    assert page.table("statuses")["novel"][-1] == f"{wrong[table.status == 'novel'].mean():.2%}"
    assert float(page.table("errors-1")["Error rate lately"][-1].rstrip("%")) < 5
    assert "has classes" in report(table, "--target y --tolerance 1", status=2)


def test_a_fleet_pools_its_statuses_and_gives_each_device_its_shares(report, table, flagged):
    table = table[:400].assign(pump=["p", "q"] * 200)
    page = report(table, f"--target y --by pump --tolerance 0.5 {QUICK}")
    table = flagged(table).assign(error=pd.read_csv("p.csv").prediction - table.y)
    for name, own in table.groupby("pump"):
        shares = own.error[1:].abs().le(0.5).mean(), own.status.ne("ok").mean()
        assert page.table("devices-1")[name][-3:-1] == [f"{x:.1%}" for x in shares]
    errors = table.error[2:][table.status == "novel"]
    assert page.table("statuses")["novel"][2:4] == [f"{len(errors)}", rmse(errors)]


def test_a_result_takes_another_tolerance_afterwards(report, table):
    result = la.learn(table[:100], target="y", law="riccati", tolerance=0.375)
    errors = (result.predictions.prediction - table.y[:100]).abs()[1:]
    cases = {0.125: (0.12, "±0.12 (rounded down from ±0.125)"), None: (0.375, "±0.375,")}
    for tolerance, (size, text) in cases.items():
        result.report("r.html", tolerance)
        share = f"{(errors <= size).mean():.1%}"
        page = Path("r.html").read_text("utf-8")
        assert f"{share} of its errors are within the tolerance of {text}" in page


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "%", "", "half", "1,5"])
def test_a_bad_tolerance_is_refused(report, table, text):
    assert "--tolerance" in report(table[:50], f"--target y --tolerance={text}", status=2)


def test_a_tolerance_needs_a_report():
    result = CliRunner().invoke(app, ["learn", "in.csv", "--target", "y", "--tolerance", "1"])
    assert "--report; give that too" in result.stderr


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_any_size_of_two_digits_is_counted_exactly(unit):
    tenths = np.random.default_rng(0).integers(-150, 150, (2, 5000))
    labels, said = tenths / 10 * unit
    misses, apart = Misses(1, None), abs(tenths[0] - tenths[1])
    for rows in np.split(np.arange(5000), [1, 700]):
        misses.add(abs(labels - said)[rows, None], labels[rows])
    for size in 1, 3, 10, 29, 99, 100, 110:
        assert misses.within(Tolerance(size / 10 * unit, False)) == (apart <= size).mean()
        assert misses.within(Tolerance(size, True)) == (100 * apart <= size * abs(tenths[0])).mean()


def test_a_common_reason_outlasts_thousands_of_rare_ones():
    reasons = np.array([f"rare {k}" if k % 4 else "common" for k in range(8000)], object)
    found = Statuses(1)
    found.add(np.arange(8000.0), np.full(8000, 3), reasons)
    assert found.commonest(1) == {(3, "common"): (2000, 0, 7996)}
    assert found.forgot
    assert len(found.reasons) <= 200


def gathered(error, status=None, tolerance=None):
    """A target that is its input and noise of 0.1, and a model with these errors."""
    x, noise = np.random.default_rng(0).normal(size=(2, len(error), 1))
    Y, t = x + noise / 10, np.arange(len(error))
    said = np.where(status == "stopped", np.nan, Y[:, 0] + error)[:, None]
    evidence = RunEvidence(["y"], ["x"], False, [tolerance])
    answers = Answers(said, 0 * said, 0 * said, said - 1, said + 1, status=status)
    evidence.add(Batch(t, x, ["x"], Y + 1e6 * np.isnan(said), None, t, t), answers, {"x": "x"})
    evidence.settle()
    return evidence


@pytest.mark.parametrize(
    ("size", "tolerance", "answer", "level"),
    [
        (0.05, None, "Yes", "good"),
        (0.11, None, "Yes", "unknown"),
        (0.2, None, "With care. A refitted ridge does better.", "doubtful"),
        (0.05, Tolerance(0.1, False), "Yes", "good"),
        (0.05, Tolerance(0.07, False), "With care. Too many errors exceed", "good"),
    ],
)
def test_the_ridge_and_the_tolerance_count_towards_the_verdict(size, tolerance, answer, level):
    error = np.random.default_rng(1).normal(0, size, 2000)
    found = verdict(gathered(error, tolerance=tolerance), 0)
    assert found.answer.startswith(answer)
    assert [x.level for x in found.findings if "ridge" in x.text] == [level]


@pytest.mark.parametrize("tolerance", [Tolerance(0.05, False), Tolerance(2, True)])
@pytest.mark.parametrize(("count", "latest"), [(2000, 400), (20_000, 1000)])
def test_a_yes_needs_the_latest_errors_within_the_tolerance(tolerance, count, latest):
    """Over the whole run more than 90% are within it, and of the latest only 65%."""
    x, noise = np.random.default_rng(0).normal(size=(2, count))
    rows = np.arange(count)
    room = tolerance.around(x + noise / 10)
    error = room * np.where((rows >= count - latest) & (rows % 20 < 7), 1.5, 0.1)
    found = verdict(gathered(error, tolerance=tolerance), 0)
    assert found.answer == "With care. Lately too many errors exceed the tolerance."
    assert f"and 65.0% of the latest {latest:,}." in str(found.findings)


def test_a_yes_needs_the_latest_probabilities_to_be_true():
    """It is always 95% sure. That holds over the whole run, but lately it is right only 80%."""
    t = np.arange(5000)
    Y = np.random.default_rng(0).choice(np.array(["a", "b"], object), 5000)
    wrong = t % np.where(t < 4000, 80, 5) == 0
    said, guess = np.where(wrong == (Y == "a"), "b", "a").astype(object), np.full(5000, "a", object)
    chances = np.where(said[:, None] == ["a", "b"], 0.95, 0.05)
    evidence = RunEvidence(["y"], ["x"], True)
    answers = Answers(said, guess, guess, probabilities=chances)
    evidence.add(
        Batch(t, np.zeros((5000, 1)), ["x"], Y, None, t, t), answers, {"x": "x"}, ["a", "b"]
    )
    evidence.settle()
    assert verdict(evidence, 0).answer == "With care. Its probabilities are off."


def test_the_pictures_show_the_bias_and_the_worst_pair():
    error = np.random.default_rng(1).normal(np.linspace(0, 1, 400), 0.1)
    bias = charts.rolling(gathered(error), 0).axes[1].lines[0].get_ydata()
    np.testing.assert_allclose(bias, pd.Series(error).rolling(20).mean().dropna())
    error = np.where(np.arange(3000) == 1001, 2.0, 0.01)
    points = charts.agreement(gathered(error), 0).axes[0].lines[0].get_xydata()
    assert set(np.diff(points).round(6).flat) == {0.01, 2.0}


def test_a_stop_is_shaded_and_neither_scored_nor_learned():
    status = np.full(4000, "ok", object)
    status[800:1600], status[3000:], status[2000] = "stopped", "stopped", "novel"
    evidence = gathered(np.full(4000, 0.05), status)
    assert evidence.scored[0].rows == 2200
    assert evidence.score(0).errors["ridge"] < 0.15
    assert np.abs(evidence.stretches.kept["Y"]).max() < 10
    assert verdict(evidence, 0).level == "good"
    axes = charts.course(evidence, 0, close_up=False).axes[0]
    assert axes.get_ylim()[1] < 10
    shades = {each.get_label(): each.get_paths()[0] for each in axes.collections}
    inside = [shades["stopped"].contains_point((t, 0.5)) for t in (790, 810, 1590, 1610, 3500)]
    assert inside == [False, True, True, False, True]
    assert shades["novel"].contains_point((2001, 0.03))
    assert "flagged 1 of 4,000 rows" in str(verdict(evidence, 0).findings)


def test_the_course_keeps_its_layout_with_bounds_and_every_status(report, table, monkeypatch):
    figures = []

    def answer(self, t, X, *more, real=Handle.answer, **options):
        status = np.resize(np.array(STATUSES, object), len(X))
        return real(self, t, X, *more, **options)._replace(status=status)

    def course(*given, real=charts.course):
        figures.append(real(*given))
        return figures[-1]

    monkeypatch.setattr(Handle, "answer", answer)
    monkeypatch.setattr(charts, "course", course)
    table["y"] = table["y"].where(table.index % 20 == 0) + 900
    report(table, "--target y --bounds 0,1000")
    (figure,) = figures
    picture("course", "", figure)
    assert min(axes.get_position().height for axes in figure.axes) > 0.25
    assert figure.legends[0].get_window_extent().x0 >= 0
