"""The running error of a model beside its two baselines, in bounded memory."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers

BASELINES = ("last_label", "running_mean")


class Score(ABC):
    """One target's errors. All three predictors are scored on the same rows: those that have a
    label, from the moment when the baselines have something to say.
    """

    metric: str

    def __init__(self) -> None:
        self.labels = 0
        self.scored = 0
        self._totals = dict.fromkeys(("model", *BASELINES), 0.0)

    @abstractmethod
    def add(self, Y: NDArray[Any], answers: Answers) -> None:
        """Take in some rows' labels, as the model was given them, and its answers to them."""

    @property
    @abstractmethod
    def errors(self) -> dict[str, float]:
        """The error of the model and of each baseline. Empty until a row has been scored."""

    @property
    def worse_than(self) -> list[str]:
        """The baselines that have a smaller error than the model."""
        return [name for name in BASELINES if self._totals[name] < self._totals["model"]]

    def include(self, other: Any) -> None:
        """Add the rows of another score of the same kind."""
        self.labels += other.labels
        self.scored += other.scored
        for name, total in other._totals.items():
            self._totals[name] = self._joined((self._totals[name], total))

    def _joined(self, totals: tuple[float, float]) -> float:
        return sum(totals)

    def _count(self, labelled: NDArray[np.bool_], answered: NDArray[np.bool_]) -> NDArray[np.bool_]:
        rows = labelled & answered
        self.labels += int(labelled.sum())
        self.scored += int(rows.sum())
        return rows


class RegressionScore(Score):
    """Root mean squared errors, and how often the model's interval held the label."""

    metric = "rmse"

    def __init__(self, target: int) -> None:
        super().__init__()
        self._target = target
        self._covered = 0

    def add(self, Y: NDArray[Any], answers: Answers) -> None:
        assert answers.lower is not None
        assert answers.upper is not None
        y, lower, upper = (each[:, self._target] for each in (Y, answers.lower, answers.upper))
        rows = self._count(~np.isnan(y), ~np.isnan(answers.last_label[:, self._target]))
        for name, guesses in _guesses(answers).items():
            # A running norm, where a sum of squares would overflow or underflow in extreme units.
            norm = np.hypot.reduce(
                guesses[rows, self._target] - y[rows], initial=self._totals[name]
            )
            self._totals[name] = float(norm)
        self._covered += int((rows & (lower <= y) & (y <= upper)).sum())

    @property
    def errors(self) -> dict[str, float]:
        root = math.sqrt(self.scored)
        return {name: norm / root for name, norm in self._totals.items()} if root else {}

    def include(self, other: Any) -> None:
        super().include(other)
        self._covered += other._covered

    def _joined(self, totals: tuple[float, float]) -> float:
        return math.hypot(*totals)

    @property
    def coverage(self) -> float | None:
        return self._covered / self.scored if self.scored else None


class ClassificationScore(Score):
    """Error rates. The running mean of classes is their majority."""

    metric = "error_rate"

    def add(self, Y: NDArray[Any], answers: Answers) -> None:
        rows = self._count(_present(Y), _present(answers.last_label))
        for name, guesses in _guesses(answers).items():
            self._totals[name] += int((guesses[rows] != Y[rows]).sum())

    @property
    def errors(self) -> dict[str, float]:
        count = self.scored
        return {name: wrong / count for name, wrong in self._totals.items()} if count else {}


def _guesses(answers: Answers) -> dict[str, NDArray[Any]]:
    return {"model": answers.prediction} | {name: getattr(answers, name) for name in BASELINES}


def _present(classes: NDArray[Any]) -> NDArray[np.bool_]:
    return np.fromiter((name is not None for name in classes), np.bool_, len(classes))
