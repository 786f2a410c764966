"""The benchmark's protocol, peers and tables, on small simulated streams."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import cache, ours
from benchmarks.__main__ import app
from benchmarks.protocol import REGIMES, Forecast, Stream
from benchmarks.report import Target, print_table
from benchmarks.rivals.least_squares import LeastSquares
from benchmarks.rivals.peers import GRIDS, INTERVALS, PEERS, Recipe
from benchmarks.rivals.replay import Peer, replay, with_memory
from benchmarks.scores import FLOOR, Scores, score
from benchmarks.streaming import accuracy, uncertainty
from benchmarks.streaming.contest import Contest

MODULES = {"scikit-learn": "sklearn"}
RECIPES = (
    PEERS | INTERVALS | {f"{name}, tuned": [*grid.values()][-1] for name, grid in GRIDS.items()}
)


def counting_stream(rows=100, categorical=False):
    counts = np.arange(float(rows))
    return Stream("counting", counts, counts[:, None], counts, categorical)


def linear_stream(classes=0, rows=200):
    """The target follows the first input. Classes first appear in the order 2, 0, 1."""
    inputs = np.random.default_rng(0).normal(size=(rows, 2))
    inputs[:3, 0] = 2, -2, 0
    targets = np.digitize(inputs[:, 0], [-0.4, 0.4]) * 1.0 if classes else 50 + 3 * inputs[:, 0]
    return Stream("linear", np.arange(float(rows)), inputs, targets, bool(classes))


class Echo(Peer):
    """Predicts its first input, and keeps what it is taught."""

    standardised = False

    def __init__(self):
        super().__init__(1, 0)
        self.taught = []

    def predict(self, X):
        return X[:, :1]

    def learn(self, x, y):
        self.taught.append((x[0], y))


@pytest.mark.parametrize(
    ("regime", "expected"),
    [("dense", [19, 20, 39, 40]), ("sparse", [0, 20, 20, 40]), ("late", [np.nan, 0, 0, 20])],
)
def test_a_label_reaches_a_peer_just_after_the_row_it_is_due_at(regime, expected):
    forecast = PEERS["persistence"].forecast(REGIMES[regime].of(counting_stream()))
    np.testing.assert_array_equal(forecast.predictions[[20, 21, 40, 41]], expected)


def test_a_late_label_reaches_our_model_at_the_same_row_as_a_peer():
    case = REGIMES["late"].of(linear_stream())
    changed = replace(case, labels=case.labels + (np.arange(200) == 100))
    before, after = (ours.forecast(ours.default, c).predictions for c in (case, changed))
    assert np.flatnonzero(before != after)[0] == 121


def test_random_labels_are_as_rare_as_sparse_ones_but_uneven_and_seeded():
    first, second = (REGIMES["random"].of(counting_stream(20_000)).labels for _ in range(2))
    np.testing.assert_array_equal(first, second)
    gaps = np.diff(np.flatnonzero(~np.isnan(first)))
    assert (gaps.mean(), gaps.std()) == pytest.approx((20, np.sqrt(20 * 19)), rel=0.15)


def test_dropped_rows_leave_gaps_in_time_and_the_rest_together():
    case = REGIMES["dropped"].of(counting_stream(20_000))
    assert np.diff(case.stream.times).mean() == pytest.approx(2, rel=0.05)
    np.testing.assert_array_equal(case.stream.inputs[:, 0], case.stream.times)
    np.testing.assert_array_equal(case.labels[~np.isnan(case.labels)], case.stream.times[::10])


def test_the_score_leaves_out_the_first_tenth_and_rows_without_a_target():
    stream = counting_stream()
    predictions = stream.targets + np.where(stream.targets < 10, 1e6, 2.0)
    stream.targets[99] = np.nan
    error = score(stream, Forecast(predictions)).error
    assert error == pytest.approx(2 / np.arange(10, 99).std())


@pytest.mark.parametrize(("categorical", "expected"), [(True, 0.1), (False, np.inf)])
def test_no_prediction_counts_against_a_learner(categorical, expected):
    stream = counting_stream(categorical=categorical)
    predictions = np.where(stream.targets < 19, np.nan, stream.targets)
    assert score(stream, Forecast(predictions)).error == expected


def test_coverage_and_width_of_a_fixed_interval():
    stream = counting_stream()
    scores = score(stream, Forecast(stream.targets, intervals=np.tile([5.0, 54.0], (100, 1))))
    assert (scores.coverage, scores.width) == pytest.approx((0.5, 49 / np.arange(90).std()))


def test_the_log_loss_gives_a_class_that_was_ruled_out_the_floor():
    stream = replace(counting_stream(categorical=True), targets=np.arange(100.0) % 2)
    forecast = Forecast(stream.targets, probabilities=np.tile([1.0, 0.0], (100, 1)))
    assert score(stream, forecast).log_loss == pytest.approx(-np.log(FLOOR) / 2)


def test_our_probabilities_are_put_in_the_order_of_the_classes():
    forecast = ours.forecast(ours.default, REGIMES["dense"].of(linear_stream(classes=3)))
    likeliest = forecast.probabilities[20:].argmax(axis=1)
    np.testing.assert_array_equal(likeliest, forecast.predictions[20:])


def test_a_peers_inputs_are_scaled_by_the_rows_so_far():
    inputs, labels = np.array([[1.0], [3.0], [np.nan], [1e9]]), np.array([7, *[np.nan] * 3])
    forecast = replay(peer := Echo(), inputs, labels, delay=1)
    np.testing.assert_allclose(forecast.predictions[:3], [0, 1, 0])
    assert peer.taught == [(-1, 7)]


def test_memory_relaxes_with_its_time_constants():
    step = np.repeat([[0.0], [1.0]], [1000, 8], axis=0)
    expected = [1, 1 - np.exp(-4), 1 - np.exp(-1)]
    np.testing.assert_allclose(with_memory(step, [2, 8])[-1], expected)


def test_least_squares_equals_a_weighted_ridge_fit():
    rng, peer = np.random.default_rng(0), LeastSquares(3, 0, forgetting=0.9, prior=0.5)
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)
    for row in range(20):
        peer.learn(X[row], y[row])
    A = np.column_stack([X, np.ones(20)])
    weighted = A.T * 0.9 ** np.arange(20)[::-1]
    weights = np.linalg.solve(weighted @ A + 0.9**20 / 0.5 * np.eye(4), weighted @ y)
    np.testing.assert_allclose(peer.predict(X)[:, 0], A @ weights)


@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, n) for name, recipe in RECIPES.items() for n in (0, 3) if recipe.classifies or not n],
)
def test_a_peer_learns_from_its_inputs_and_never_from_a_rows_own_label(name, classes):
    recipe = RECIPES[name]
    pytest.importorskip(MODULES.get(recipe.kind.package, recipe.kind.package))
    case = REGIMES["dense"].of(linear_stream(classes, rows=300))
    forecast = recipe.forecast(case)
    error, guessing = score(case.stream, forecast).error, 2 / 3 if classes else 1
    assert (error < 0.8 * guessing) == (name not in ("persistence", "mean_majority"))

    start = REGIMES["dense"].of(case.stream.only(np.arange(300) < 40))
    start.labels[-1] = (start.labels[-1] + 1) % 3
    np.testing.assert_allclose(recipe.forecast(start).predictions, forecast.predictions[:40])


def test_the_cache_runs_a_peer_again_only_for_a_change_or_when_asked(tmp_path, monkeypatch):
    runs, real = [], Recipe.forecast
    monkeypatch.setattr(Recipe, "forecast", lambda *given: runs.append(1) or real(*given))
    recipe, case = PEERS["rls_0.99"], REGIMES["late"].of(linear_stream())
    calls = [
        (recipe, case, False, 1),
        (recipe, REGIMES["late"].of(linear_stream()), False, 0),
        (recipe, case, True, 1),
        (recipe, replace(case, delay=3), False, 1),
        (recipe, replace(case, labels=-case.labels), False, 1),
        (recipe, replace(case, stream=replace(case.stream, inputs=np.eye(200, 2))), False, 1),
        (replace(recipe, memory=(2,)), case, False, 1),
        (replace(recipe, settings={"forgetting": 0.9, "prior": 100.0}), case, False, 1),
    ]
    for each, given, fresh, expected in calls:
        runs.clear()
        kept = cache.forecast(each, given, tmp_path, fresh)
        assert len(runs) == expected
        np.testing.assert_array_equal(kept.predictions, real(each, given).predictions)


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """A contest where `persistence` is the best peer, and our scores follow the label count."""

    def scores(learner, case, *_):
        if isinstance(learner, Recipe):
            return Scores(0.5 if learner == PEERS["persistence"] else 2.0)
        error, coverage = {"dense": (0.25, 0.97), "sparse": (1.0, 0.9)}.get(regime(case), (9.0, 0))
        return Scores(error, coverage)

    def regime(case):
        given = np.flatnonzero(~np.isnan(case.labels))
        return {(1,): "dense", (20,): "sparse"}.get(tuple(set(np.diff(given))))

    monkeypatch.setattr("benchmarks.streaming.contest._score", scores)
    return Contest([linear_stream()], ["dense", "sparse", "random"], tmp_path)


def test_the_error_targets_are_ratios_to_the_best_peer_in_the_targeted_regimes(scripted, capsys):
    mean, worst, *_ = accuracy.errors(scripted)
    assert (mean.ratio, worst.ratio) == pytest.approx((1.0, 2.0))
    assert capsys.readouterr().out.count("| persistence |") == 3


def test_too_much_coverage_misses_its_target(scripted):
    targets = uncertainty.intervals(scripted)
    assert [(target.ratio, target.met) for target in targets] == [(0.9, True), (0.97, False)]


@pytest.mark.parametrize(("figure", "met"), [(0.9, False), (1, True), (2, True), (np.nan, False)])
def test_a_target_with_a_least_value(figure, met):
    assert Target("speed-up", figure, least=1).met == met


def test_a_table_is_plain_markdown(capsys):
    print_table("Title", ["A", "B"], [("[bold]", 0.123456), ("x", np.nan)])
    lines = [
        "| A      | B      |",
        "|--------|--------|",
        "| [bold] | 0.1235 |",
        "| x      | –      |",
    ]
    assert capsys.readouterr().out.splitlines() == ["### Title", "", *lines, ""]


def test_the_command_names_a_missing_stream(tmp_path):
    result = CliRunner().invoke(app, ["accuracy", str(tmp_path), "--stream", "bike"])
    assert result.exit_code == 2
    assert "bike.csv" in result.output
