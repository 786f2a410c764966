"""Running errors against values worked out by hand."""

import numpy as np
import pytest

from leastaction.models.answers import Answers
from leastaction.models.scores import ClassificationScore, RegressionScore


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
    score = RegressionScore(0)
    for y, *rest in rows[:, :, None, None]:
        score.add(y, answers(*rest))
    errors = {name: error / unit for name, error in score.errors.items()}
    assert errors == pytest.approx({"model": 5, "last_label": 2.5**0.5, "running_mean": 2**0.5})
    assert (score.labels, score.scored, score.coverage) == (3, 2, 0.5)
    assert score.worse_than == ["last_label", "running_mean"]


def test_error_rates():
    y, *rest = np.array(
        [[0, None, None, None], [None, 0, 0, 0], [1, 0, 0, 0], [1, 0, 1, 0]], object
    ).T
    score = ClassificationScore()
    assert score.errors == {}
    score.add(y, answers(*rest))
    assert score.errors == {"model": 1, "last_label": 0.5, "running_mean": 1}
    assert score.worse_than == ["last_label"]
