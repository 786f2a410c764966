"""The simulated plants and linear streams, and the tables that are made from them."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import leastaction as la
from benchmarks import ours
from benchmarks.__main__ import app
from benchmarks.plants import explanations, linear
from benchmarks.plants import trial as plant_trial
from benchmarks.plants.plant import Effect, Plant
from benchmarks.rivals import practitioner
from benchmarks.scores import score
from benchmarks.speed.command import write_rows

SMALL = Plant(dead_time=10, tags=5, samples=12)


@pytest.mark.parametrize("dead_time", [10, 180])
def test_the_stated_gains_and_delay_are_those_of_a_fitted_impulse_response(dead_time):
    run = Plant(dead_time=dead_time, tags=4).simulate(seed=1)
    stream, lags = run.case.stream, np.arange(0, dead_time + 90, 3)
    rows = np.arange(len(stream.times) // 2, len(stream.times), 7)

    def changes(values, at):  # over some hours, which leaves out the drift
        return values[at] - values[at - 200]

    past = changes(stream.inputs, rows[:, None] - lags)
    weights = np.linalg.lstsq(past.reshape(len(rows), -1), changes(stream.targets, rows))[0]
    for column, response in enumerate(weights.reshape(len(lags), -1).T):
        if column in run.effects:
            found = response.sum(), 60 * response @ lags / response.sum()
            assert found[0] == pytest.approx(run.effects[column].gain, rel=0.06)
            assert found[1] == pytest.approx(run.effects[column].delay, rel=0.05, abs=240)
        else:
            assert (
                abs(response.sum()) * stream.inputs[:, column].std() < 0.03 * stream.targets.std()
            )


def test_the_lab_results_are_rare_noisy_and_an_hour_late():
    case = Plant(tags=3).simulate().case
    rows, truth = case.labelled, case.stream.targets
    assert (len(rows), np.diff(rows).mean()) == pytest.approx((200, 240), rel=0.004)
    assert (case.labels - truth)[rows].std() / truth.std() == pytest.approx(0.08, rel=0.15)
    assert set(case.serves_from - rows) == {61}


def test_other_rows_log_the_same_plant():
    plants = SMALL, replace(SMALL, spacing=10.0), replace(SMALL, irregular=True)
    usual, fast, irregular = (plant.simulate(seed=2) for plant in plants)
    assert usual.effects == fast.effects == irregular.effects
    np.testing.assert_allclose(fast.case.stream.targets[::6], usual.case.stream.targets)
    np.testing.assert_array_equal(fast.case.labelled, 6 * usual.case.labelled)
    steps = np.diff(irregular.case.stream.times)
    assert 0 < steps.min() < 1 < 3600 < steps.max()


def test_a_plant_is_scored_on_its_second_half():
    run = SMALL.simulate()
    first, second = np.split(run.case.stream.targets, 2)
    assert run.error(np.append(np.nan * first, second + 2)) == pytest.approx(2 / second.std())
    assert run.error(np.append(first, np.nan * second)) == np.inf


def said(gain, low, high, delay, share):
    return {"gain": gain, "low": low, "high": high, "delay": delay, "share": share}


def test_the_marks_of_an_explanation():
    explanation = {
        "idle": said(0.1, -0.1, 0.3, np.nan, 0.05),
        "found": said(2.2, 1.9, 2.5, 70.0, 0.6),
        "mistaken": said(0.5, 0.2, 0.8, 5.0, 0.2),
        "faint": said(-3.0, -3.5, -2.5, 110.0, 0.15),
    }
    effects = {3: Effect(-4.0, 100.0), 1: Effect(2.0, 100.0)}
    assert explanations.marks(explanation, effects) == pytest.approx((0.5, 0.25, 0.3, 0.5, 0.5))
    explanation["faint"]["delay"] = None
    assert np.isnan(explanations.marks(explanation, effects).delay)


def test_the_command_prints_its_tables_and_passes_a_true_explanation(tmp_path, monkeypatch):
    truth = dict.fromkeys(range(SMALL.tags), said(0, -1, 1, 0, 0))
    truth |= {i: said(g, g, g, d, 1 / 3) for i, (g, d) in SMALL.simulate().effects.items()}
    monkeypatch.setattr(la.Regressor, "explain", lambda _: truth, raising=False)
    monkeypatch.setattr(plant_trial, "PLANTS", {"small": plant_trial.Setting(SMALL, 9.0)})
    monkeypatch.setattr(ours, "ABLATIONS", {"the whole": ours.default})
    monkeypatch.setattr(practitioner, "MODELS", {"ridge": practitioner.MODELS["ridge"]})
    tables = [f"--table={name}" for name in ("errors", "practice", "ablation", "explain")]
    result = CliRunner().invoke(app, ["plants", "--seeds=1", f"--cache={tmp_path}", *tables])
    assert (result.exit_code, result.output.count("| pass ")) == (0, 5), result.exception


@pytest.mark.parametrize("regime", ["dense", "sparse"])
def test_least_squares_reaches_the_noise_of_a_linear_stream(regime):
    case = linear.simulated(3, "smooth", 1e-3, regime, labels=300)
    assert score(case.stream, linear.least_squares(case)).error == pytest.approx(1e-3, rel=0.15)


def test_the_linear_table_has_a_target(monkeypatch):
    monkeypatch.setattr(linear, "INPUTS", (3,))
    [target] = linear.run(labels=50)
    assert 0.5 < target.ratio < np.inf


def test_the_timings_with_rare_labels_run():
    pytest.importorskip("jax")
    from benchmarks.speed import growth, wide

    targets = wide.run(1, inputs=3, labels=5) + growth.sparse(1, (40, 400))
    assert [target.ratio > 0 for target in targets] == [True] * 3


def test_a_simulated_file_can_have_rare_labels(tmp_path):
    lines = write_rows(tmp_path / "rows.csv", 45, period=20).read_text().splitlines()[1:]
    assert [row for row, line in enumerate(lines) if not line.endswith(",")] == [0, 20, 40]
