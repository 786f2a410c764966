"""A plant that is drawn at random, and a scene: what a model is shown of it, and what is true."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from benchmarks.protocol import Floats

NOISE = 0.15  # the lab's; the tags give the quality a deviation of 1 to 2
DAY, GRACE = 1440, 120  # rows, which are a minute apart

Mask = NDArray[np.bool_]


class Scene(NamedTuple):
    inputs: Floats
    labels: Floats
    delay: int  # rows until a label is known
    truth: Floats
    during: Mask  # the rows that the scene is about
    after: Mask | None = None  # the rows that follow a fault, but for the first two hours


class Plant:
    """Its quality follows its first three tags. `tags` are in standard deviations from `levels`."""

    def __init__(self, seed: int, *, linear: bool = False, labels: int = 360) -> None:
        rng = self.rng = np.random.default_rng(seed)
        self.period = int(rng.choice([30, 60, 120, 240]))  # rows between labels
        self.rows = max(labels * self.period, 24 * DAY)
        self.delay = int(rng.choice([0, 20, 60]))
        count, together = int(rng.choice([4, 6, 10, 20])), rng.choice([0.0, 0.3, 0.6])
        self.wander = rng.uniform(20, 200)
        common = self.wandering(2) @ _unit_columns(rng.normal(size=(2, count)))
        self.tags = together**0.5 * common + (1 - together) ** 0.5 * self.wandering(count)
        self.levels, self.units = rng.uniform(5, 40, count), 10 ** rng.uniform(-1, 2, count)
        self.gains = rng.choice([-1, 1], 3) * rng.uniform([0.8, 0.5, 0.3], [1.3, 1.0, 0.6])
        self.bend = 0.0 if linear else rng.choice([0.0, 0.3])
        self.lag = rng.choice([0, 0, 3])  # rows
        self.sensor_noise, self.level = rng.uniform(0.003, 0.03), rng.uniform(5, 60)

    def wandering(self, columns: int) -> Floats:
        """Columns of deviation 1, which wander as the tags do."""
        kept, smooth = np.exp(-1 / self.wander), self.rng.choice([0.0, 0.8])
        kicks = self.rng.normal(size=(self.rows + 1000, columns))
        values = lfilter([1], [1, -smooth], lfilter([1], [1, -kept], kicks, axis=0), axis=0)[1000:]
        return values / values.std(axis=0)

    def quality(self, tags: Floats) -> Floats:
        settled = tags[:, :3] @ self.gains + self.bend * np.tanh(tags[:, 1]) * np.tanh(tags[:, 2])
        return self.level + self.lagged(settled)

    def lagged(self, values: Floats) -> Floats:
        kept = self.lag / (1 + self.lag)
        return lfilter([1 - kept], [1, -kept], values)

    def readings(self, tags: Floats) -> Floats:
        noise = self.rng.normal(0, self.sensor_noise, tags.shape)
        return self.units * (self.levels + tags + noise)

    def samples(self, truth: Floats) -> Floats:
        """A noisy label about once a period, and NaN on the other rows."""
        rows = np.arange(self.period // 2, self.rows - self.period, self.period)
        rows += self.rng.integers(-(self.period // 4), self.period // 4 + 1, rows.size)
        labels = np.full(self.rows, np.nan)
        labels[rows] = truth[rows] + self.rng.normal(0, NOISE, rows.size)
        return labels

    def scene(self, tags: Floats, during: Mask, extra: Floats | float = 0.0) -> Scene:
        """With these true tags, and an `extra` part of the quality."""
        truth = self.quality(tags) + extra
        return Scene(self.readings(tags), self.samples(truth), self.delay, truth, during)

    def between(self, start: float, stop: float) -> Mask:
        rows = np.arange(self.rows)
        return (rows >= start) & (rows < stop)


def _unit_columns(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=0)
