"""What a process's labels say of each input's lasting gain, and how surely.

A slope of f is linear in f, so its mean and variance follow from the derivatives of g.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.laws.green import priors as named
from leastaction.laws.green.design import FLOOR, ROUNDING, SHARED, SMALLEST
from leastaction.laws.green.known import RISES, is_hidden
from leastaction.laws.green.labelled import EXTRA, GIVEN, TIME, VALUE, WEIGHT
from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.process import Process, usual_gap
from leastaction.laws.green.warp import Warp
from leastaction.native.state import Floats

_RECENT = 100  # labels, over whose rows the slopes are averaged
_ALLOWED = 1.5  # the log evidence that a shorter response may give up


class Slope(NamedTuple):
    """The posterior of a lasting gain, beyond what the known part has of it."""

    mean: float
    deviation: float


def slopes(process: Process) -> list[Slope | None] | None:
    """One for each input that has varied, or None until the labels have differed."""
    values = process.labels[GIVEN, : process.count]
    if not (values.size and _spreads(values)):
        return None
    fit = _Fit(process)
    return [fit.slope(i) for i in range(len(fit.steps))]


class _Fit:
    """The process solved afresh on all its labels, with no feature left out as faint.

    A signed input has a linear part here that is free of its sign, and may explain all of the rest.
    """

    def __init__(self, process: Process) -> None:
        count, priors = process.count, process.priors
        times, values, extra, weights = process.labels[[TIME, VALUE, EXTRA, WEIGHT], :count]
        self.spacing, self.deviation = process.spacing, float(_spreads(values))
        self.octaves = priors.octaves
        gap = max(usual_gap(np.sort(times)), self.spacing)
        self.scales = priors.medians * np.exp(priors.offsets[: named.SCALES])
        roles = process.known.roles
        hidden = np.array([is_hidden(role) for role in roles], bool)
        self.z, self.steps = _features(process, gap / self.spacing, hidden)

        standard = (values - values.mean()) / (self.deviation or 1.0)
        warp = Warp()
        warp.fit(standard, process.warp.bend)
        targets, slopes = np.transpose([warp.warped(y) for y in standard])
        recent, self.signed = np.argsort(times, kind="stable")[-_RECENT:], np.abs(roles) == RISES
        flat, free = self.z[~hidden].reshape(-1, count), self.z[self.signed].reshape(-1, count)
        self.stretch = np.exp(-slopes[recent]) / recent.size  # of y over z, as weights of a mean
        self.recent, self.inner = recent, flat.T @ flat
        self.squares = np.add.outer(self.inner.diagonal(), self.inner.diagonal()) - 2 * self.inner

        apart, scales = np.abs(np.subtract.outer(times, times)) / gap, self.scales
        drift, quick, slow = (
            scales[size] * np.exp(-apart / scales[size + 1])
            for size in (named.DRIFT, named.QUICK, named.SLOW)
        )
        K = self.in_space(self.inner, self.squares) * (1 + drift) + quick + slow + 1 + free.T @ free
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

    def slopes(self, i: int) -> tuple[Floats, Floats, Floats]:
        """f's mean slope along each of an input's features: its mean, and its covariance after
        and before the labels."""
        z, stretch, linear = self.z[i], self.stretch, self.scales[named.LINEAR]
        if self.signed[i]:
            return self.given_labels(z * stretch.sum(), stretch.sum() ** 2 * np.eye(LAGS))
        own, near = z[:, self.recent], self.bends[:, self.recent] * np.outer(stretch, stretch)
        with_labels = z * (linear * stretch.sum() + stretch @ self.bends)
        with_labels = (with_labels - (own * stretch) @ self.bends) * self.lasting
        distances = self.distances[:, self.recent]
        turns = np.divide(near, distances, out=np.zeros(near.shape), where=distances > 1e-6)
        turned = 6 * self.scales[named.BENDS] * own @ (np.diag(turns.sum(axis=1)) - turns) @ own.T
        prior = (linear * stretch.sum() ** 2 + near.sum()) * np.eye(LAGS) - turned
        return self.given_labels(with_labels, prior * self.lasting.max())

    def given_labels(self, with_labels: Floats, prior: Floats) -> tuple[Floats, Floats, Floats]:
        posterior = prior - with_labels @ self.inverse @ with_labels.T
        return with_labels @ self.weights, posterior + 1e-9 * prior, prior

    def slope(self, i: int) -> Slope | None:
        step = self.steps[i]
        if not step.any():
            return None
        slopes, covariance = _without_idle_lags(*self.slopes(i), self.octaves)
        unit = step / step.max()
        spread = step.max() * np.sqrt(max(unit @ covariance @ unit, 0.0))
        return Slope(self.deviation * float(step @ slopes), self.deviation * float(spread))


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


def _features(process: Process, gap: float, hidden: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """z by input, lag and label, and how far each feature moves when its lag moves by 1."""
    lags = np.ma.masked_invalid(process.lags[:, : process.count].reshape(-1, LAGS, process.count))
    centres, spreads = lags.mean(axis=2), _spreads(lags)
    live, spreads = spreads.any(axis=1), np.maximum(spreads, FLOOR * spreads[:, :1])
    units = np.divide(1.0, spreads, out=np.zeros(spreads.shape), where=spreads > 0)
    relevances = [
        [process.priors.relevance(i, k, gap) for k in range(LAGS)] for i in range(live.size)
    ]
    table, shared = np.reshape(relevances, units.shape), SHARED * (np.sum(live & ~hidden) or 1)
    weights = np.sqrt(table / np.where(hidden, table.sum(axis=1), shared)[:, None])
    z = (lags - centres[..., None]).filled(0.0) * units[..., None]
    return z * weights[..., None], units * weights


def _spreads(values: Floats) -> Floats:
    """Standard deviations along the last axis, as `design.moments` has them."""
    sizes = np.maximum(np.ma.filled(np.abs(values).mean(axis=-1), 0.0), SMALLEST)
    spreads = np.ma.filled((values / sizes[..., None]).std(axis=-1), 0.0)
    return np.where((spreads > ROUNDING) & (sizes > SMALLEST), sizes * spreads, 0.0)
