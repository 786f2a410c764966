"""Peers that ignore the inputs."""

import numpy as np

from benchmarks.protocol import Floats
from benchmarks.rivals.replay import Peer


class Persistence(Peer):
    """The last label."""

    standardised = False
    last = np.nan

    def predict(self, X: Floats) -> Floats:
        return np.full((len(X), 1), self.last)

    def learn(self, x: Floats, y: float) -> None:
        self.last = y


class MeanOrMajority(Peer):
    """The mean of the labels so far, or their most frequent class (the lowest in a tie)."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__(inputs, classes)
        self.counts = np.zeros(classes)

    def predict(self, X: Floats) -> Floats:
        return np.full((len(X), 1), self.counts.argmax() if self.classes else 0.0)

    def learn(self, x: Floats, y: float) -> None:
        if self.classes:
            self.counts[int(y)] += 1
