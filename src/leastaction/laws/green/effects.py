"""What a process has found each input to do: its gain, its delay and its share.

A slope of f is linear in f, so its mean and variance follow from the derivatives of g.
"""

from typing import NamedTuple

import numpy as np

from leastaction.laws.green import priors as named
from leastaction.laws.green.design import FLOOR, ROUNDING, SHARED, SMALLEST
from leastaction.laws.green.labelled import EXTRA, TIME, VALUE, WEIGHT
from leastaction.laws.green.lags import LAGS, step_responses
from leastaction.laws.green.process import Process, usual_gap
from leastaction.laws.green.warp import Warp
from leastaction.native.state import Floats

_RECENT = 100  # labels, over whose rows the slopes are averaged
_NINETY = 1.6448536269514722  # standard deviations that hold 90%
_ALLOWED = 1.5  # the log evidence that a shorter response may give up
_SETTLED = 0.9  # the share of its gain at which a response has arrived
_ROWS = np.unique(np.append(0, np.round(2.0 ** np.arange(0, 17, 1 / 8))))


class Effect(NamedTuple):
    """How the target follows one input. Times are on the model's clock."""

    gain: float  # the lasting change of the target for a lasting change of 1
    low: float
    high: float
    delay: float
    share: float
    times: Floats  # since such a change
    response: Floats  # how far the target has followed by then

    def figures(self) -> dict[str, float]:
        """The plain numbers, by name."""
        return {name: getattr(self, name) for name in ("gain", "low", "high", "delay", "share")}

    def scaled(self, factor: float) -> "Effect":
        """The effect on a multiple of the target."""
        low, high = sorted([factor * self.low, factor * self.high])
        gain, response = factor * self.gain, factor * self.response
        return self._replace(gain=gain, low=low, high=high, response=response)


NO_EFFECT = Effect(0.0, -np.inf, np.inf, 0.0, 0.0, np.zeros(1), np.zeros(1))


def effects(process: Process) -> list[Effect] | None:
    """One for each input, or None until the labels have differed."""
    values = process.labels[VALUE, : process.count]
    if not (values.size and _spreads(values)):
        return None
    fit = _Fit(process)
    movements = np.array([fit.movement(i) for i in range(len(fit.steps))])
    shares = movements / (movements.sum() or 1.0)
    return [fit.effect(i, float(share)) for i, share in enumerate(shares)]


class _Fit:
    """The process solved afresh on all its labels, with no feature left out as faint."""

    def __init__(self, process: Process) -> None:
        count, priors = process.count, process.priors
        times, values, extra, weights = process.labels[[TIME, VALUE, EXTRA, WEIGHT], :count]
        self.spacing, self.deviation = process.spacing, float(_spreads(values))
        self.octaves = priors.octaves
        gap = max(usual_gap(np.sort(times)), self.spacing)
        self.scales = priors.medians * np.exp(priors.offsets[: named.SCALES])
        self.z, self.steps = _features(process, gap / self.spacing)

        standard = (values - values.mean()) / self.deviation
        warp = Warp()
        warp.fit(standard, process.warp.bend)
        targets, slopes = np.transpose([warp.warped(y) for y in standard])
        recent, flat = np.argsort(times, kind="stable")[-_RECENT:], self.z.reshape(-1, count)
        self.stretch = np.exp(-slopes[recent]) / recent.size  # of y over z, as weights of a mean
        self.recent, self.inner = recent, flat.T @ flat
        self.squares = np.add.outer(self.inner.diagonal(), self.inner.diagonal()) - 2 * self.inner

        apart, scales = np.abs(np.subtract.outer(times, times)) / gap, self.scales
        drift, quick, slow = (
            scales[size] * np.exp(-apart / scales[size + 1])
            for size in (named.DRIFT, named.QUICK, named.SLOW)
        )
        K = self.in_space(self.inner, self.squares) * (1 + drift) + quick + slow + 1
        self.inverse = np.linalg.inv(K + np.diag(scales[named.NOISE] / weights + extra))
        self.weights, self.lasting = self.inverse @ targets, 1 + drift[recent[-1]]
        self.distances = self.distance(self.squares[recent])
        self.bends = 3 * scales[named.BENDS] * scales[named.CURVED] * np.exp(-self.distances)

    def distance(self, squares: Floats) -> Floats:
        distances: Floats = np.sqrt(3 * self.scales[named.BENDS] * np.maximum(squares, 0))
        return distances

    def in_space(self, inner: Floats, squares: Floats) -> Floats:
        distances = self.distance(squares)
        curved = self.scales[named.CURVED] * (1 + distances) * np.exp(-distances)
        part: Floats = self.scales[named.LINEAR] * inner + curved
        return part

    def movement(self, i: int) -> float:
        """The variance, over the recent rows, of what holding an input at its mean would change."""
        z, inner, squares = self.z[i], self.inner[self.recent], self.squares[self.recent]
        own = z[:, self.recent]
        held = own.mean(axis=1, keepdims=True)
        moved = (held - own).T @ z
        further = ((held**2 - own**2).sum(axis=0))[:, None] - 2 * moved
        change = self.in_space(inner, squares) - self.in_space(inner + moved, squares + further)
        return float(np.var(self.stretch * (change @ (self.lasting * self.weights))))

    def slopes(self, i: int) -> tuple[Floats, Floats, Floats]:
        """f's mean slope along each of an input's features: its mean, and its covariance after
        and before the labels."""
        z, stretch, linear = self.z[i], self.stretch, self.scales[named.LINEAR]
        own, near = z[:, self.recent], self.bends[:, self.recent] * np.outer(stretch, stretch)
        with_labels = z * (linear * stretch.sum() + stretch @ self.bends)
        with_labels = (with_labels - (own * stretch) @ self.bends) * self.lasting
        distances = self.distances[:, self.recent]
        turns = np.divide(near, distances, out=np.zeros(near.shape), where=distances > 1e-6)
        turned = 6 * self.scales[named.BENDS] * own @ (np.diag(turns.sum(axis=1)) - turns) @ own.T
        prior = (linear * stretch.sum() ** 2 + near.sum()) * np.eye(LAGS) - turned
        prior *= self.lasting.max()
        posterior = prior - with_labels @ self.inverse @ with_labels.T
        return with_labels @ self.weights, posterior + 1e-9 * prior, prior

    def effect(self, i: int, share: float) -> Effect:
        step = self.steps[i]
        if not step.any():
            return NO_EFFECT
        slopes, covariance = _without_idle_lags(*self.slopes(i), self.octaves)
        gains, unit = self.deviation * step * slopes, step / step.max()
        spread = self.deviation * step.max() * np.sqrt(max(unit @ covariance @ unit, 0.0))
        gain, half = float(gains.sum()), float(_NINETY * spread)
        response = gains @ step_responses(_ROWS)
        delay, times = self.spacing * _delay(response, gain), self.spacing * _ROWS
        return Effect(gain, gain - half, gain + half, delay, share, times, response)


def _without_idle_lags(
    mean: Floats, covariance: Floats, prior: Floats, octaves: Floats
) -> tuple[Floats, Floats]:
    """The slopes, given that the response ends as early as the evidence allows.

    A long lag of a quick input hardly varies, so the labels say little of its slope, and that
    guess would swamp the gain. The evidence for slopes of 0 is their density there after the
    labels, over that before (Dickey 1971).
    """
    tails = [np.flatnonzero(octaves > end) for end in np.unique(octaves)]
    evidence = np.array(
        [
            _log_density(mean[tail], covariance[np.ix_(tail, tail)])
            - _log_density(np.zeros(tail.size), prior[np.ix_(tail, tail)])
            for tail in tails
        ]
    )
    tail = tails[np.argmax(evidence >= evidence.max() - _ALLOWED)]
    pull = np.linalg.solve(covariance[np.ix_(tail, tail)], covariance[tail]).T
    return mean - pull @ mean[tail], covariance - pull @ covariance[tail]


def _log_density(mean: Floats, covariance: Floats) -> float:
    """That of a Gaussian at 0, but for a constant."""
    return float(
        -0.5 * (mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1])
    )


def _features(process: Process, gap: float) -> tuple[Floats, Floats]:
    """z by input, lag and label, and how far each feature moves when its lag moves by 1."""
    lags = np.ma.masked_invalid(process.lags[:, : process.count].reshape(-1, LAGS, process.count))
    centres, spreads = lags.mean(axis=2), _spreads(lags)
    live, spreads = spreads.any(axis=1), np.maximum(spreads, FLOOR * spreads[:, :1])
    units = np.divide(1.0, spreads, out=np.zeros(spreads.shape), where=spreads > 0)
    relevances = [
        [process.priors.relevance(i, k, gap) for k in range(LAGS)] for i in range(live.size)
    ]
    weights = np.sqrt(np.reshape(relevances, units.shape) / (SHARED * max(live.sum(), 1)))
    z = (lags - centres[..., None]).filled(0.0) * units[..., None]
    return z * weights[..., None], units * weights


def _spreads(values: Floats) -> Floats:
    """Standard deviations along the last axis, as `design.moments` has them."""
    sizes = np.maximum(np.ma.filled(np.abs(values).mean(axis=-1), 0.0), SMALLEST)
    spreads = np.ma.filled((values / sizes[..., None]).std(axis=-1), 0.0)
    return np.where((spreads > ROUNDING) & (sizes > SMALLEST), sizes * spreads, 0.0)


def _delay(response: Floats, gain: float) -> float:
    """The mean time of a response in rows, up to twice the time at which it first arrives.

    The longest lags are the least certain, and a trace of one would swamp a plain mean.
    """
    if not gain:
        return 0.0
    arrived = _ROWS[np.argmax(response / gain >= _SETTLED)]
    last = min(int(np.searchsorted(_ROWS, 2 * arrived)), _ROWS.size - 1)
    done = np.clip(np.maximum.accumulate(response[: last + 1] / gain), 0, None)
    return float((1 - done[:-1] / done[-1]) @ np.diff(_ROWS[: last + 1])) if done[-1] else 0.0
