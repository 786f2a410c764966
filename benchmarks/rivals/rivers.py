"""River's learners."""

from statistics import NormalDist
from typing import Any

import numpy as np

from benchmarks.protocol import LEVEL, Floats
from benchmarks.rivals.replay import Peer


def river_model(family: str, classes: int) -> Any:
    """A River estimator at its default settings, with seed 0."""
    from river import forest, linear_model, neighbors, tree

    match family:
        case "linear" if classes > 2:
            return linear_model.SoftmaxRegression()
        case "linear":
            return linear_model.LogisticRegression() if classes else linear_model.LinearRegression()
        case "bayes":
            return linear_model.BayesianLinearRegression()
        case "knn":
            engine = neighbors.SWINN(seed=0)
            return (neighbors.KNNClassifier if classes else neighbors.KNNRegressor)(engine=engine)
        case "hat" if classes:
            return tree.HoeffdingAdaptiveTreeClassifier(seed=0)
        case "hat":
            return tree.HoeffdingAdaptiveTreeRegressor(seed=0)
        case "arf":
            return (forest.ARFClassifier if classes else forest.ARFRegressor)(seed=0)
    raise ValueError(f"unknown family {family!r}")


class River(Peer):
    """A regressor, or a classifier with its probabilities."""

    package = "river"

    def __init__(self, inputs: int, classes: int, family: str) -> None:
        super().__init__(inputs, classes)
        self.model = river_model(family, classes)

    def predict(self, X: Floats) -> Floats:
        return np.array([self._answer(self._named(x)) for x in X], dtype=np.float64)

    def learn(self, x: Floats, y: float) -> None:
        self.model.learn_one(self._named(x), int(y) if self.classes else y)

    def _named(self, x: Floats) -> dict[int, float]:
        return dict(enumerate(x.tolist()))

    def _answer(self, x: dict[int, float]) -> list[float]:
        if not self.classes:
            return [self.model.predict_one(x)]
        shares = self.model.predict_proba_one(x)
        chosen = max(shares, key=shares.get, default=np.nan)
        return [chosen, *(shares.get(name, 0.0) for name in range(self.classes))]


class Bayesian(River):
    """Bayesian linear regression, given a constant input, with its predictive interval."""

    QUANTILE = NormalDist().inv_cdf((1 + LEVEL) / 2)

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__(inputs, classes, "bayes")

    def _named(self, x: Floats) -> dict[int, float]:
        return super()._named(x) | {self.inputs: 1.0}

    def _answer(self, x: dict[int, float]) -> list[float]:
        normal = self.model.predict_dist_one(x)
        half = self.QUANTILE * normal.sigma
        return [normal.mu, normal.mu - half, normal.mu + half]


class Corrected(Bayesian):
    """Adds the last residual to the Bayesian regression: a soft sensor's bias update."""

    offset = 0.0

    def learn(self, x: Floats, y: float) -> None:
        super().learn(x, y)
        self.offset = y - self.model.predict_one(self._named(x))

    def _answer(self, x: dict[int, float]) -> list[float]:
        return [self.model.predict_one(x) + self.offset]


class Jackknife(Bayesian):
    """Intervals from the quantiles of the Bayesian regression's past errors."""

    def __init__(self, inputs: int, classes: int) -> None:
        from river.conf import RegressionJackknife

        super().__init__(inputs, classes)
        self.model = RegressionJackknife(self.model, confidence_level=LEVEL)

    def _answer(self, x: dict[int, float]) -> list[float]:
        interval = self.model.predict_one(x, with_interval=True)
        return [self.model.predict_one(x), interval.lower, interval.upper]
