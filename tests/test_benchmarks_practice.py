"""The benchmark against a practitioner's pipelines, on small simulated files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmarks import ours
from benchmarks.__main__ import app
from benchmarks.labs import practice
from benchmarks.labs.cases import TIMINGS, Lab, files
from benchmarks.labs.trial import Trial
from benchmarks.protocol import REGIMES, Case, Forecast, Stream
from benchmarks.rivals import practitioner
from benchmarks.rivals.refits import Refitted
from benchmarks.scores import Scores, score


def lab_frame(rows=150):
    """A label in five rows of an hour, known 150 minutes later. Inputs are missing or stuck."""
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=rows, freq="h")
    frame = pd.DataFrame({"time": times, "a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    frame["stuck"], frame["target"] = 1.0, 50 + 3 * frame["a"]
    frame.loc[:12, "b"] = np.nan
    frame["known"] = (frame["time"] + pd.Timedelta("150min")).where(frame.index % 5 == 0)
    return frame


@pytest.fixture
def lab(tmp_path):
    lab_frame().to_csv(tmp_path / "column.csv", index=False)
    return Lab.read(tmp_path / "column.csv")


@pytest.fixture
def ridge_only(monkeypatch):
    monkeypatch.setattr(practitioner, "MODELS", {"ridge": practitioner.MODELS["ridge"]})


def test_the_files_are_those_with_one_devices_lab_results_and_the_regression_streams(tmp_path):
    headers = {
        "column": "time,x,target,known",
        "fleet": "time,device,x,target,known",
        "peers": "stream,regime,peer,score",
        "bike": "time,x,target",
        "elec2": "time,x,target",
    }
    for name, header in headers.items():
        (tmp_path / f"{name}.csv").write_text(header + "\n")
    assert list(files(tmp_path, None)) == ["column"]
    assert list(files(tmp_path, tmp_path)) == ["column", "bike"]


@pytest.mark.parametrize(("timing", "first"), [("prompt", 101), ("late", 103)])
def test_a_label_reaches_our_model_and_a_pipeline_at_the_same_row(
    lab, timing, first, tmp_path, ridge_only
):
    cases = [
        replace(lab, labels=lab.labels + d * (np.arange(150) == 100)).case(timing) for d in (0, 1)
    ]
    before, after = (
        practitioner.predictions([case], tmp_path)[0]
        | {"ours": ours.forecast(ours.default, case).predictions}
        for case in cases
    )
    for name in before:
        assert 10 + np.flatnonzero(before[name][10:] != after[name][10:])[0] == first, name


def test_a_thinned_stream_has_the_labels_of_the_sparse_and_late_regimes(lab):
    thinned = Lab.thinned(lab.stream)
    for timing, regime in [("prompt", "sparse"), ("late", "late")]:
        expected = REGIMES[regime].of(lab.stream).serves_from
        assert list(thinned.case(timing).serves_from[: len(expected)]) == list(expected)


def test_every_pipeline_learns_and_none_looks_ahead(lab, tmp_path, monkeypatch):
    seldom = {name: replace(model, growth=0.5) for name, model in practitioner.MODELS.items()}
    monkeypatch.setattr(practitioner, "MODELS", seldom)
    later = np.arange(150) >= 110
    inputs = lab.stream.inputs + 100 * later[:, None]
    changed = Lab(replace(lab.stream, inputs=inputs), lab.labels + 100 * later, lab.known)
    before, after = (
        practitioner.predictions([each.case(timing) for timing in TIMINGS], tmp_path)
        for each in (lab, changed)
    )
    for one, other in zip(before, after, strict=True):
        assert len(one) == 17
        for name in one:
            np.testing.assert_allclose(one[name][:110], other[name][:110], rtol=1e-12)
        errors = {n: score(lab.stream.only(later), Forecast(one[n][later])).error for n in one}
        assert max(errors[name] for name in seldom) < 0.8 * errors["mean"]


def test_shared_fits_give_each_regime_what_it_would_get_alone(lab, tmp_path, ridge_only):
    cases = [lab.case(timing) for timing in TIMINGS]
    for case, shared in zip(cases, practitioner.predictions(cases, tmp_path), strict=True):
        for name, alone in practitioner.predictions([case], tmp_path)[0].items():
            np.testing.assert_allclose(shared[name], alone, rtol=1e-12)


def test_labels_that_overtake_each_other_are_learned_as_they_arrive(tmp_path, ridge_only):
    times, labels = np.arange(7.0), np.array([1, 2, *[np.nan] * 5])
    stream = Stream("overtaking", times, times[:, None], labels, False)
    cases = [Case(stream, labels), Case(stream, labels, known=np.array([4, 2, *[np.nan] * 5]))]
    prompt, late = practitioner.predictions(cases, tmp_path)
    np.testing.assert_array_equal(prompt["last_label"], [np.nan, 1, 2, 2, 2, 2, 2])
    np.testing.assert_array_equal(late["last_label"], [np.nan, np.nan, np.nan, 2, 2, 1, 1])
    np.testing.assert_array_equal(late["ridge"], [np.nan, np.nan, np.nan, 2, 2, 1.5, 1.5])


def test_a_window_holds_only_the_latest_labels():
    model = Refitted(lambda X, y: lambda asked: np.zeros(len(asked)), growth=0, window=10)
    rows = np.arange(30)
    [means] = model.predictions(1.0 * rows[:, None], rows, 1.0 * rows, [rows + 1])
    assert means[-1] == np.arange(19, 29).mean()


def test_a_bias_closes_its_share_of_the_miss_with_each_label():
    rows = np.array([0, 2])
    biased = practitioner.with_bias(np.ones(5), rows, np.array([11.0, 11.0]), rows + 1, gain=0.3)
    np.testing.assert_allclose(biased, [np.nan, 4, 4, 6.1, 6.1])


def test_a_model_is_fitted_again_only_for_a_change_or_when_asked(
    lab, tmp_path, monkeypatch, ridge_only
):
    runs, real = [], practitioner._refitted
    monkeypatch.setattr(practitioner, "_refitted", lambda *given: runs.append(1) or real(*given))
    case, other = lab.case("late"), replace(lab, labels=-lab.labels).case("late")
    calls = [
        (case, False),
        (case, False),
        (case, True),
        (other, False),
        (lab.case("prompt"), False),
    ]
    counts = [practitioner.predictions([c], tmp_path, fresh) and len(runs) for c, fresh in calls]
    assert counts == [1, 1, 2, 3, 4]


def test_the_targets_are_ratios_to_the_best_pipeline(lab, tmp_path):
    (tmp_path / "peers.csv").write_text("stream,regime,peer,score\ncolumn,late,ridge,0.25\n")
    trial = Trial([lab], TIMINGS, tmp_path, published=tmp_path / "peers.csv")
    trial.peers = pd.DataFrame({"ridge": [0.4, 9], "pls": [9, 0.5]}, trial.cases)
    scores = [Scores(0.1, 0.75, 1), Scores(0.5, 0.95, 1)]
    trial.known[repr(ours.default)] = pd.DataFrame(scores, trial.cases)
    targets = practice.errors(trial) + practice.published(trial)
    assert [target.ratio for target in targets] == pytest.approx([0.5, 1, 0.85, 0.75, 2, 2])
    assert [target.met for target in targets] == [True, True, False, False, False, False]


@pytest.mark.usefixtures("lab", "ridge_only")
def test_the_command_prints_its_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(ours, "ABLATIONS", {"the whole": ours.default})
    result = CliRunner().invoke(app, ["practice", str(tmp_path), "--cache", str(tmp_path / "kept")])
    for text in ("column, late", "ridge+bias0.8", "the whole", "2 cases: worst"):
        assert text in result.output, result.exception


def test_the_command_refuses_a_folder_without_lab_results(tmp_path):
    assert CliRunner().invoke(app, ["practice", str(tmp_path)]).exit_code == 2
