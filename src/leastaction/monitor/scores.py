"""A model's errors beside its baselines', over any set of labels and in bounded memory."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.models.handle import labelled
from leastaction.monitor.keeping import Arrays
from leastaction.native.state import Floats

BASELINES = "last_label", "running_mean", "base"
PREDICTORS = "model", "last_label", "running_mean", "ridge", "base"
_OPTIONAL = "ridge", "base"  # only a report has the ridge; one that is absent says NaN

# How the terms of several labels become one row of terms that stands for them all. Errors are
# joined as a norm, since a sum of squares would overflow or underflow in extreme units.
REDUCERS = {"count": np.add, "errors": np.hypot, "gaps": np.hypot, "excess": np.add, "held": np.add}
_CHANCE = 2.0  # standard deviations of a lead


class Slip(NamedTuple):
    """A label that looks mistyped, and that the model has passed over."""

    target: int
    stamp: str
    label: float
    prediction: float


def terms(labels: NDArray[Any], said: NDArray[Any], band: Sequence[Floats] | None) -> Arrays:
    """What each label adds to a score. `said` has a column for each predictor.

    `band` is the two ends of the model's interval, or None for classes. A wrong class has an error
    of 1, and a right one counts as held.
    """
    if band is None:
        excess = 1.0 * (said != labels[:, None])
        held = excess[:, 0] == 0
    else:
        excess = said - labels[:, None]
        held = (band[0] <= labels) & (labels <= band[1])
    return {
        "count": np.ones(len(labels)),
        "errors": np.abs(excess),
        "gaps": np.abs(excess - excess[:, :1]),  # between each predictor's error and the model's
        "excess": excess,
        "held": 1.0 * held,
    }


class Score:
    """One target's errors. Every predictor is scored on the same labels, which are those that came
    after the baselines had something to say.
    """

    def __init__(self, classifying: bool, first: Arrays | None = None) -> None:
        self.classifying = classifying
        self.labels = 0  # scored or not
        self.scored = 0
        self.passed_over = 0  # labels that were left out as slips
        self.surprise = 0.0  # the sum of −log of the probability that each label's class was given
        self._sums: Arrays = {}  # one row of terms
        if first:
            self.add(first)

    @classmethod
    def pooled(cls, classifying: bool, scores: Iterable["Score"]) -> Self:
        whole = cls(classifying)
        for score in scores:
            whole.labels += score.labels
            whole.passed_over += score.passed_over
            whole.surprise += score.surprise
            if score.scored:
                whole.add(score._sums)
        return whole

    def add(self, new: Arrays) -> None:
        """Take in rows of `terms`."""
        if len(new["count"]):
            parts = [self._sums, new] if self._sums else [new]
            self._sums = {
                name: join.reduce(np.concatenate([part[name] for part in parts]), keepdims=True)
                for name, join in REDUCERS.items()
            }
            self.scored = int(self._sums["count"][0])

    @property
    def metric(self) -> str:
        return "error_rate" if self.classifying else "rmse"

    @property
    def errors(self) -> dict[str, float]:
        """Each predictor's RMSE or error rate. It is empty until a label has been scored."""
        if not self.scored:
            return {}
        if self.classifying:
            return self.biases
        return _named(self._sums["errors"][0] / math.sqrt(self.scored))

    @property
    def biases(self) -> dict[str, float]:
        """Each predictor's mean excess over the labels. For classes that is the error rate."""
        return _named(self._sums["excess"][0] / self.scored) if self.scored else {}

    @property
    def held(self) -> float:
        """The share of the labels that the interval held, or whose class was predicted."""
        return float(self._sums["held"][0] / self.scored)

    @property
    def log_loss(self) -> float | None:
        return self.surprise / self.scored if self.classifying and self.scored else None

    @property
    def baselines(self) -> list[str]:
        """Those that have been scored."""
        return [name for name in BASELINES if name in self.errors]

    @property
    def worse_than(self) -> list[str]:
        """The baselines whose error is smaller than the model's by more than chance."""
        return [name for name in self.baselines if self._lead(name) > _CHANCE]

    def _lead(self, baseline: str) -> float:
        """Its lead over the model on the same labels, in standard deviations of a chance lead.

        This is McNemar's test for classes, and that of Morgan, Granger and Newbold for numbers.
        """
        k, errors = PREDICTORS.index(baseline), self._sums["errors"][0]
        if not errors[k] < errors[0]:
            return 0.0
        theirs, gap = errors[k] / errors[0], self._sums["gaps"][0, k] / errors[0]
        both = math.sqrt(max(2 + 2 * theirs**2 - gap**2, 0.0) / self.scored)
        chance = gap * (1 / errors[0] if self.classifying else both)
        return float((1 - theirs**2) / chance) if chance else 0.0

    @property
    def best_baseline(self) -> str:
        return min(self.baselines, key=self.errors.__getitem__)

    @property
    def ratio(self) -> float:
        """The model's error over that of the better baseline."""
        ours, theirs = self.errors["model"], self.errors[self.best_baseline]
        return ours / theirs if theirs else math.inf if ours else 1.0

    def figures(self) -> dict[str, Any]:
        """As plain values, for a summary and for health."""
        return {
            "scored": self.scored,
            "metric": self.metric,
            **{name: self.errors.get(name) for name in ("model", *BASELINES)},
            "passed_over": self.passed_over,
            "worse_than": self.worse_than,
            "coverage": self.held if self.scored and not self.classifying else None,
        }


class Tally:
    """A score for each target of one model, over all the rows that it is given."""

    def __init__(self, targets: Sequence[str], classifying: bool) -> None:
        self.scores = {name: Score(classifying) for name in targets}

    def add(self, Y: NDArray[Any], answers: Answers, classes: Sequence[Any] = ()) -> None:
        """`classes` are those of the columns of the probabilities."""
        present, answered = labelled(Y), labelled(answers.last_label)
        for target, score in enumerate(self.scores.values()):
            score.labels += int(present[:, target].sum())
            rows = np.flatnonzero(present[:, target] & answered[:, target])
            if not rows.size:
                continue
            own = rows if score.classifying else (rows, target)
            guesses = [answers.prediction, answers.last_label, answers.running_mean]
            if answers.base is not None:
                guesses += [np.full(Y.shape, np.nan), answers.base]
            band = None
            if answers.lower is not None and answers.upper is not None:
                band = answers.lower[own], answers.upper[own]
            score.add(terms(Y[own], np.column_stack([each[own] for each in guesses]), band))
            if answers.probabilities is not None:
                places = {name: place for place, name in enumerate(classes)}
                given = answers.probabilities[rows, [places[name] for name in Y[rows]]]
                score.surprise -= float(np.log(np.maximum(given, 1e-15)).sum())


def _named(values: Floats) -> dict[str, float]:
    named = zip(PREDICTORS, values.tolist(), strict=False)
    return {name: x for name, x in named if not (name in _OPTIONAL and math.isnan(x))}
