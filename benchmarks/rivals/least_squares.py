"""Recursive least squares."""

import numpy as np

from benchmarks.protocol import Floats
from benchmarks.rivals.replay import Peer


class LeastSquares(Peer):
    """A linear fit with a bias and exponential forgetting. Classes are fitted as 0/1 targets."""

    def __init__(self, inputs: int, classes: int, forgetting: float, prior: float) -> None:
        super().__init__(inputs, classes)
        self.forgetting = forgetting
        self.weights = np.zeros((inputs + 1, classes or 1))
        self.covariance = prior * np.eye(inputs + 1)

    def predict(self, X: Floats) -> Floats:
        outputs = X @ self.weights[:-1] + self.weights[-1]
        return outputs.argmax(axis=1, keepdims=True) if self.classes else outputs

    def learn(self, x: Floats, y: float) -> None:
        x = np.append(x, 1.0)
        target = np.arange(self.classes) == y if self.classes else y
        spread = self.covariance @ x
        variance = self.forgetting + x @ spread
        self.weights += np.outer(spread / variance, target - x @ self.weights)
        self.covariance = (self.covariance - np.outer(spread, spread) / variance) / self.forgetting
