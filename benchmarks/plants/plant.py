"""A simulated plant: smooth tags, a quality that follows three of them late, and lab samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from benchmarks.protocol import Case, Floats, Stream

MINUTE = 60.0  # the time column is in seconds, and all else in minutes
WANDER, SMOOTHING = 120.0, 15.0  # the time constants of a tag
FACTORS, FACTOR_TIME = 3, 1440.0  # what tags have in common, and its time constant
TOGETHER = 0.4  # its share of their variance
SENSOR_NOISE = 0.02  # over a tag's spread
DRIFT, DRIFT_TIME = 0.5, 60 * 1440.0  # unmeasured; its size is over the spread that tags cause
SAMPLING, JITTER, ANALYSIS = 240, 30, 60  # between samples, either way of that, and until known
GAPS, GAP_LENGTHS = 12, (60, 720)  # in irregular rows: how many in 200 samples, and how long


class Effect(NamedTuple):
    """How the quality follows a tag."""

    gain: float
    """The mean lasting change of the quality for a unit of the tag, over the second half."""
    delay: float
    """The dead time plus the lag, in seconds."""


@dataclass(frozen=True)
class Simulation:
    case: Case
    """Its targets are the true quality at every row, and its labels the lab's noisy results."""
    effects: dict[int, Effect]
    """By column, for the tags that matter. The others are idle."""

    def error(self, predictions: Floats) -> float:
        """The RMSE over the true quality's deviation, at every row of the second half."""
        half = slice(len(predictions) // 2, None)
        truth = self.case.stream.targets[half]
        misses = np.nan_to_num(predictions[half] - truth, nan=np.inf, posinf=np.inf)
        with np.errstate(over="ignore"):
            return float(np.sqrt(np.mean(misses**2)) / truth.std())


@dataclass(frozen=True)
class Plant:
    """With one seed, plants that differ only in their rows are the same plant, logged otherwise."""

    dead_time: int = 60
    lag: float = 15.0
    tags: int = 30
    noise: float = 0.08
    """The lab's, over the quality's spread."""
    samples: int = 200
    spacing: float = 60.0
    """The mean time between rows, in seconds."""
    irregular: bool = False
    """Whether rows come at random times, and now and then not at all for hours."""

    def simulate(self, seed: int = 0) -> Simulation:
        process, units, lab, logger = np.random.default_rng(seed).spawn(4)
        before = self.dead_time + int(10 * self.lag)  # so that the first row has a past
        minutes = np.arange(-before, self.samples * SAMPLING + 1.0)
        tags = _tags(process, len(minutes), self.tags)
        causes = units.choice(self.tags, 3, replace=False)
        settled, slopes = response(tags[:, causes])
        quality = _lagged(np.roll(settled, self.dead_time), self.lag)
        quality += DRIFT * settled.std() * _wandering(process, len(minutes), 1, DRIFT_TIME)[:, 0]

        scales, offsets = 10 ** units.uniform(-1, 2, self.tags), units.uniform(0, 20, self.tags)
        scale = 10 ** units.uniform(-1, 1)
        gains = scale * slopes[minutes > minutes[-1] / 2].mean(axis=0) / scales[causes]
        delay = MINUTE * (self.dead_time + self.lag)

        times = self._times(logger)
        inputs = logger.normal(0, SENSOR_NOISE, (len(times), self.tags))
        for column, tag in enumerate(tags.T):
            inputs[:, column] += np.interp(times, MINUTE * minutes, tag)
        truth = scale * (10 + np.interp(times, MINUTE * minutes, quality))
        stream = Stream("simulated plant", times, scales * (inputs + offsets), truth, False)
        case = Case(stream, self._labels(lab, stream), known=times + MINUTE * ANALYSIS)
        effects = zip(causes.tolist(), gains.tolist(), strict=True)
        return Simulation(case, {column: Effect(gain, delay) for column, gain in effects})

    def _times(self, rng: np.random.Generator) -> Floats:
        end = MINUTE * SAMPLING * self.samples
        if not self.irregular:
            return np.arange(0, end, self.spacing)
        times = np.sort(rng.uniform(0, end, int(end / self.spacing)))
        for start in rng.uniform(0, end, -(-GAPS * self.samples // 200)):
            times = times[(times < start) | (times > start + MINUTE * rng.uniform(*GAP_LENGTHS))]
        return times

    def _labels(self, rng: np.random.Generator, stream: Stream) -> Floats:
        """A sample is taken at the first row from its time on."""
        minutes = SAMPLING * (np.arange(self.samples) + 0.5)
        minutes += rng.integers(-JITTER, JITTER + 1, self.samples)
        rows: NDArray[np.intp] = np.searchsorted(stream.times[:-1], MINUTE * minutes)
        noise = rng.normal(0, self.noise * stream.targets.std(), self.samples)
        labels = np.full(len(stream.times), np.nan)
        labels[rows] = stream.targets[rows] + noise
        return labels


def response(causes: Floats) -> tuple[Floats, Floats]:
    """The quality at which three standardised tags would leave the plant, and its slopes."""
    a, b, c = causes.T
    settled = a - 1.6 * np.tanh(0.5 * b) + 0.5 * c + 0.08 * a * c
    return settled, np.column_stack([1 + 0.08 * c, -0.8 / np.cosh(0.5 * b) ** 2, 0.5 + 0.08 * a])


def _tags(rng: np.random.Generator, minutes: int, count: int) -> Floats:
    """Standardised tags, a row a minute."""
    common = _wandering(rng, minutes, FACTORS, FACTOR_TIME)
    own = _wandering(rng, minutes, count, WANDER)
    loadings = rng.normal(size=(FACTORS, count))
    loadings /= np.linalg.norm(loadings, axis=0)
    tags = _lagged(TOGETHER**0.5 * common @ loadings + (1 - TOGETHER) ** 0.5 * own, SMOOTHING)
    return tags / tags.std(axis=0)


def _wandering(rng: np.random.Generator, minutes: int, columns: int, time: float) -> Floats:
    """Ornstein–Uhlenbeck processes of variance 1."""
    kept, kicks = np.exp(-1 / time), rng.normal(size=(minutes, columns))
    kicks[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1.0], [1, -kept], kicks, axis=0)


def _lagged(values: Floats, lag: float) -> Floats:
    """A first-order lag, whose mean delay is exactly `lag` rows."""
    kept = lag / (1 + lag)
    return lfilter([1 - kept], [1, -kept], values, axis=0)
