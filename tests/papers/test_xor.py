import math

import numpy as np
import pytest

import leastaction as la
from leastaction.papers.xor import (
    Experiment,
    decisions,
    diagrams,
    drift,
    dynamics,
    published,
    reproduce,
    tables,
)
from leastaction.papers.xor.euler import euler_path
from leastaction.papers.xor.experiment import CORNERS, baseline, disc_points, rows, score
from leastaction.papers.xor.results import TableRow


def plain_sgd(weights, rate, until):
    """The paper's baseline, from its own formulas and nothing of the library's."""
    hidden, last = weights[:6].reshape(2, 3).copy(), weights[6:].copy()
    for t in 0.1 * np.arange(round(until / 0.1)):
        turn = np.array([np.cos(t / 4), np.sin(t / 4)])
        e = (1 + np.tanh((t - 6) / 0.9)) / 2 * (0.5 + turn / np.sqrt(2))
        corner = e > 0.5
        if np.hypot(*(e - corner)) < 0.2:
            h = np.tanh(hidden @ [*e, 1])
            x = np.tanh(last @ [*h, 1])
            delta = (x - (1 if corner[0] != corner[1] else -1)) * (1 - x**2)
            hidden -= rate * np.outer(delta * last[:2] * (1 - h**2), [*e, 1])
            last -= rate * delta * np.array([*h, 1])
    return np.concatenate([hidden.ravel(), last])


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_the_baseline_is_plain_sgd_on_the_papers_trajectory(rate):
    experiment = Experiment(until=100)
    expected = plain_sgd(experiment._start(3).weights, rate, 100)
    np.testing.assert_allclose(experiment._sampled(baseline(rate), 3).weights, expected, atol=1e-9)
    t, weights = experiment._sampled_path(baseline(rate), 3, 100, stride=7)
    assert t[[0, 1, -1]] == pytest.approx([0, 0.7, 100])
    np.testing.assert_allclose(weights[-1], expected, atol=1e-9)


def test_eulers_method_on_the_multipliers_equations_is_backpropagation():
    experiment = Experiment()
    weights = euler_path(experiment, baseline(0.3), 3, 100)
    assert len(weights) == 1001
    np.testing.assert_allclose(weights[-1], plain_sgd(weights[0], 0.3, 100), atol=1e-9)


def test_starting_weights_fill_the_papers_range():
    draws = np.array([Experiment()._start(seed).weights for seed in range(200)])
    assert 1.41 < np.abs(draws).max() < math.sqrt(2)
    assert draws.var(axis=0) == pytest.approx(np.full(9, 2 / 3), rel=0.2)


def test_scores_of_networks_that_are_right_and_stuck():
    graph = Experiment().network
    assert score(graph.with_weights([200, 200, -100, 200, 200, -300, 50, -50, -50])) == [1, 0, 1, 0]
    assert score(graph.with_weights([0] * 8 + [50])) == [0.5, 2, 0.5, 2]


def test_disc_points_are_uniform_by_area():
    radii = np.linalg.norm(disc_points() - CORNERS, axis=-1)
    assert radii.max() < 0.2
    assert np.mean(radii < 0.1) == pytest.approx(0.25, abs=0.04)


def test_the_share_of_labelled_rows_is_that_of_the_four_arcs():
    share = 8 * 2 * math.asin(0.2 / math.sqrt(2)) / (2 * math.pi)
    assert np.isfinite(rows(2000.0)[2]).mean() == pytest.approx(share, abs=0.005)


def test_each_row_of_table_2_has_the_rate_that_its_masses_give():
    for row in published.TABLE_2:
        assert row.rate in published.TABLE_1
        assert 0.1 / row.masses.friction == pytest.approx(row.rate, rel=2e-3)


def test_a_distance_uses_the_larger_deviation_over_root_ten():
    paper = [(0.5, 0.1), (0.5, 2.0), (1.0, 0.1), (3.0, 0.1)]
    row = TableRow((0.3,), paper, np.array([[0.0] * 4, [2.0] * 4]))
    distances = np.array([0.5, 0.25, 0, -2]) * math.sqrt(10)
    assert [cell.distance for cell in row.comparisons] == pytest.approx(distances)
    assert tables.first([row]).rows[0][-1] == "6.32 ✗"
    assert tables.agreement({"I": [row]}).rows == [["I", 2, 4, 3, 6.32, 0]]


def test_a_diverged_run_is_counted_and_never_agrees():
    row = TableRow((0.3,), [(1.0, 0.1)] * 4, np.array([[1.0] * 4, [math.nan] * 4]))
    assert row.worst == math.inf
    assert tables.first([row]).rows[0][-1] == "1 diverged"


def test_a_changed_experiment_keeps_its_page_where_runs_diverge(tmp_path):
    linear = Experiment(la.Network.layered([2, 1]), until=100)
    html = reproduce(tmp_path, 1, experiment=linear).read_text("utf-8")
    assert "changes the experiment" in html
    assert "1 diverged" in html
    assert "Fig. 9 could not be drawn" in html
    assert (tmp_path / "figure-7.png").exists()


def test_what_simulate_refuses_is_refused_before_any_table(tmp_path):
    kinked = Experiment(la.Network.layered([2, 2, 1], activation="relu"))
    with pytest.raises(ValueError, match=r"(?i)relu"):
        reproduce(tmp_path, 1, lambda *stage: pytest.fail(str(stage)), experiment=kinked)


def test_runs_are_ranked_by_loss_without_the_diverged():
    runs = np.array([0.5, math.nan, 0.1, 2.0, 0.3, 0.2])[:, None] * np.ones(4)
    assert decisions.ranked(TableRow((0.8,), [], runs)) == {"Best": 2, "Median": 4, "Worst": 3}
    with pytest.raises(la.DivergenceError):
        decisions.ranked(TableRow((0.8,), [], runs[1:2]))


def test_weights_have_settled_only_after_their_last_swing():
    t = np.arange(0, 260, 0.5)
    swings = np.sin(t)[:, None]
    assert dynamics.settled(t, swings) is None
    assert dynamics.settled(t, 0 * swings) == 0
    assert dynamics.settled(t, swings * (abs(t - 60) < 9)[:, None]) == pytest.approx(24 * math.pi)


def test_restarts_change_the_solvers_error_but_not_the_motion():
    *_, longer, restarted = drift.trials(20.0, slow=True)
    assert longer.until * drift.first_speed() == pytest.approx(0.030, abs=5e-4)
    anew, straight = (
        drift.violation(Experiment(), (trial, 0))[-1]
        for trial in (restarted, restarted._replace(restarts=False))
    )
    assert anew != straight
    assert anew == pytest.approx(straight, abs=1e-4)


def test_weights_are_named_in_their_order():
    assert " ".join(diagrams.weight_names(Experiment().network)) == (
        "w₂₀ w₂₁ b₂ w₃₀ w₃₁ b₃ w₄₂ w₄₃ b₄"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"network": la.Network.layered([3, 1])}, "2 inputs and 1 output"),
        ({"law": la.Constrained()}, "function of m_x"),
        ({"until": 0.01}, "at least one row"),
        ({"until": math.nan}, "finite"),
    ],
)
def test_a_wrong_experiment_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        Experiment(**change)


def test_an_experiment_has_only_its_settings_in_public():
    public = {name for name in dir(Experiment()) if not name.startswith("_")}
    assert public == {"network", "law", "potential", "until"}
