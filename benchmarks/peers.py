"""Other learners, each at its default settings. A new peer is one class and one entry in PEERS."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

import numpy as np
import pandas as pd

from benchmarks.protocol import Floats, Regime, Stream


class Peer(Protocol):
    """Sees standardised inputs, and targets or classes as they are in the stream."""

    def predict(self, x: Floats) -> float: ...

    def learn(self, x: Floats, y: float) -> None: ...


class Persistence:
    """The last label."""

    def __init__(self, stream: Stream) -> None:
        self.last = np.nan

    def predict(self, x: Floats) -> float:
        return self.last

    def learn(self, x: Floats, y: float) -> None:
        self.last = y


class Majority:
    """The most frequent class so far, and the lowest of them in a tie."""

    def __init__(self) -> None:
        self.counts: Counter[float] = Counter()

    def predict(self, x: Floats) -> float:
        return max(sorted(self.counts), key=self.counts.__getitem__, default=np.nan)

    def learn(self, x: Floats, y: float) -> None:
        self.counts[y] += 1


class Mean:
    """The mean of the labels so far, with their deviation (Welford's update)."""

    def __init__(self) -> None:
        self.count, self.mean, self.squares = 0, 0.0, 0.0

    @property
    def deviation(self) -> float:
        return (self.squares / self.count) ** 0.5 if self.squares else 1.0

    def predict(self, x: Floats) -> float:
        return self.mean

    def learn(self, x: Floats, y: float) -> None:
        self.count += 1
        error = y - self.mean
        self.mean += error / self.count
        self.squares += error * (y - self.mean)


class VowpalWabbit:
    """`vw --nn 16`: on a target standardised online, or one against all for classes."""

    def __init__(self, stream: Stream) -> None:
        from vowpalwabbit import Workspace

        self.categorical = stream.categorical
        task = ""
        if stream.categorical:
            task = f"--oaa {int(np.nanmax(stream.targets)) + 1} --loss_function logistic"
        self.model = Workspace(f"--quiet --nn 16 {task}")
        self.target = Mean()

    def predict(self, x: Floats) -> float:
        output = float(self.model.predict(self._features(x)))
        if self.categorical:
            return output - 1
        return self.target.mean + self.target.deviation * output

    def learn(self, x: Floats, y: float) -> None:
        self.target.learn(x, y)
        label = int(y) + 1 if self.categorical else (y - self.target.mean) / self.target.deviation
        self.model.learn(f"{label} {self._features(x)}")

    @staticmethod
    def _features(x: Floats) -> str:
        return "| " + " ".join(f"x{i}:{value:.7g}" for i, value in enumerate(x.tolist()))


PEERS: dict[str, Callable[[Stream], Peer]] = {
    "vw_nn16": VowpalWabbit,
    "mean_majority": lambda stream: Majority() if stream.categorical else Mean(),
    "persistence": Persistence,
}


class Scaler:
    """The inputs' mean and deviation over the rows up to each row."""

    def __init__(self, inputs: Floats) -> None:
        past = pd.DataFrame(inputs).expanding()
        self.mean, deviation = past.mean().to_numpy(), past.std(ddof=0).to_numpy()
        self.deviation = np.where(deviation > 0, deviation, np.nan)

    def __call__(self, x: Floats, row: int) -> Floats:
        """Standardise as of `row`. Missing and so far constant inputs become 0."""
        scaled = (x - self.mean[row]) / self.deviation[row]
        return np.where(np.isnan(scaled), 0.0, scaled)


def replay(peer: Peer, stream: Stream, regime: Regime) -> Floats:
    """Predict each row, then hand over the label that falls due, with its own row's inputs."""
    scale, labels = Scaler(stream.inputs), regime.labels(stream)
    predictions = np.empty(len(labels))
    for row, x in enumerate(stream.inputs):
        predictions[row] = peer.predict(scale(x, row))
        due = row - regime.delay
        if due >= 0 and not np.isnan(labels[due]):
            peer.learn(scale(stream.inputs[due], row), float(labels[due]))
    return predictions
