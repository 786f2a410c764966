"""Running errors against values worked out by hand."""

import numpy as np
import pytest

from leastaction.models.answers import Answers
from leastaction.monitor.rules import findings
from leastaction.monitor.scores import Score, Tally, terms


def answers(prediction, last_label, running_mean, lower=None, upper=None):
    return Answers(
        prediction=prediction,
        last_label=last_label,
        running_mean=running_mean,
        lower=lower,
        upper=upper,
        probabilities=None,
    )


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_rmse_in_any_unit_one_row_at_a_time(unit):
    rows = unit * np.array(
        [  # label, prediction, last label, running mean, lower, upper
            [1, 100, np.nan, np.nan, 0, 200],
            [np.nan, 100, 1, 1, 0, 200],
            [3, 4, 1, 1, 2, 6],
            [2, 9, 3, 2, 7, 11],
        ]
    )
    tally = Tally(["y"], classifying=False)
    score = tally.scores["y"]
    for y, *rest in rows[:, :, None, None]:
        tally.add(y, answers(*rest))
    errors = {name: error / unit for name, error in score.errors.items()}
    assert errors == pytest.approx({"model": 5, "last_label": 2.5**0.5, "running_mean": 2**0.5})
    assert (score.labels, score.scored, score.held) == (3, 2, 0.5)
    assert score.worse_than == []  # two labels prove nothing
    assert Score.pooled(False, [score] * 5).worse_than == ["last_label", "running_mean"]
    twice = Score.pooled(False, [score, Score(False), score])
    assert twice.errors == pytest.approx(score.errors, rel=1e-12, abs=0)
    assert (twice.labels, twice.scored, twice.biases["model"] / unit) == pytest.approx((6, 4, 4))


def test_error_rates():
    y, *rest = np.array(
        [[0, None, None, None], [None, 0, 0, 0], [1, 0, 0, 0], [1, 0, 1, 0]], object
    ).T
    tally = Tally(["y"], classifying=True)
    score = tally.scores["y"]
    assert score.errors == {}
    tally.add(y, answers(*rest))
    assert score.errors == {"model": 1, "last_label": 0.5, "running_mean": 1}
    assert Score.pooled(True, [score] * 3).worse_than == []
    assert Score.pooled(True, [score] * 5).worse_than == ["last_label"]


@pytest.mark.parametrize(("size", "fewest", "most"), [(1.0, 0, 10), (2.5, 190, 200)])
def test_a_baseline_wins_only_by_more_than_chance(size, fewest, most):
    rng, wins = np.random.default_rng(0), 0
    for _ in range(200):
        y, ours, theirs = rng.normal(size=(3, 50)) * [[1.0], [0.5 * size], [0.5]]
        score = Score(False, terms(y, np.column_stack([y + ours, y + theirs, y + 9]), (y, y)))
        wins += score.worse_than == ["last_label"]
        if not score.worse_than and score.ratio > 1:
            assert findings(score)[0].text == "The model is no better than the last label."
    assert fewest <= wins <= most
