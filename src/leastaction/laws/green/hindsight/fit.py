"""The Green law solved for one block of labels at once, with its priors tuned on them all."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.linalg.blas import dtrmm

from leastaction.native.state import Floats, Ints

LINEAR, CURVED, BENDS, DRIFT, DRIFT_TIME, QUICK, QUICK_TIME, SLOW, SLOW_TIME, NOISE, OWN = range(11)
_MEDIANS = np.array([0.25, 0.6, 0.15, 0.1, 50.0, 0.1, 2.0, 0.1, 30.0, 0.12, 0.1])
_DEVIATIONS = 1.2, 1.5, 1.5, 1.0  # of the logarithms: scales, u by input, v by lag, and w by both
_RATE, _INERTIA, _MEMORY, _LEAST_SLOPE, _FURTHEST = 0.3, 0.5, 0.9, 0.3, 12.0  # Adam's
_SHARED, _FLOOR = 8.0, 0.1  # they mean what they do in `design`
_REACH, _MARGIN, _SKILLED = 1.0, 12.0, 0.15  # spreads beyond the labels; more, up to this doubt
_FAR = 2.5  # deviations; extra noise brings a label within this reach
_BENDS = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6])


class Points(NamedTuple):
    """Rows, or the samples of labels."""

    lags: Floats  # by point, input and lag
    times: Floats  # in usual gaps between a device's labels
    devices: Ints


class BlockPriors:
    """The logarithms' distances from their medians, which climb the evidence by Adam."""

    def __init__(self, inputs: int, relevances: Floats) -> None:
        self._relevances, self._inputs = relevances, inputs
        sizes = [_MEDIANS.size, inputs, relevances.size, inputs * relevances.size]
        self._ends, self._deviations = np.cumsum(sizes)[:-1], np.repeat(_DEVIATIONS, sizes)
        self.offsets, self._momentum, self._power = np.zeros((3, sum(sizes)))
        self._steps = 0

    def values(self) -> tuple[Floats, Floats]:
        """The scales, and the relevances by input and lag."""
        scales, u, v, w = np.split(self.offsets, self._ends)
        by_both = np.exp(u[:, None] + v + w.reshape(self._inputs, v.size))
        return _MEDIANS * np.exp(scales), self._relevances * by_both

    def climb(self, by_scale: Floats, by_relevance: Floats) -> None:
        """One step, given the slopes of the log evidence along the logarithms of the values."""
        parts = by_scale, by_relevance.sum(axis=1), by_relevance.sum(axis=0), by_relevance.ravel()
        slope = np.concatenate(parts) - self.offsets / self._deviations**2
        self._steps += 1
        self._momentum += (1 - _INERTIA) * (slope - self._momentum)
        self._power += (1 - _MEMORY) * (slope**2 - self._power)
        size = np.sqrt(self._power / (1 - _MEMORY**self._steps)) + _LEAST_SLOPE
        step = _RATE * self._momentum / (1 - _INERTIA**self._steps) / size
        self.offsets = np.clip(self.offsets + step, -_FURTHEST, _FURTHEST)


class BlockWarp:
    """The law's warp, on arrays: a logarithm that is e^−|bend| of its mean at the labels' edge."""

    def __init__(self, y: Floats, bend: float) -> None:
        self._mean, self.bend = y.mean(), bend
        edge = np.max(np.sign(bend) * (self._mean - y))
        self._s = np.sign(bend) * -np.expm1(-abs(bend)) / edge if edge > 0 else 0.0
        self._centre, self._spread = 0.0, 1.0
        z = self.warped(y)
        self._centre, self._spread = z.mean(), z.std() or 1.0
        slopes = -np.log1p(self._s * (y - self._mean))
        self._ends = -slopes.max(), -slopes.min()
        # Labels that are tied at a limit, as zeros are, have no density for a slope to raise.
        slopes[np.flatnonzero(slopes == slopes.max())[1:]] = 0.0
        self.log_slopes = slopes.sum() - y.size * np.log(self._spread)

    def warped(self, y: Floats) -> Floats:
        """For values within the labels' range."""
        z = np.log1p(self._s * (y - self._mean)) / self._s if self._s else y - self._mean
        warped: Floats = (z - self._centre) / self._spread
        return warped

    def unwarped(self, z: Floats) -> Floats:
        """Beyond the labels it goes on as a straight line."""
        y = self._centre + self._spread * z
        if self._s:
            within = np.clip(self._s * y, *self._ends)
            y = (np.exp(within) * (1 + self._s * y - within) - 1) / self._s
        unwarped: Floats = self._mean + y
        return unwarped


class Fit:
    """f = Σ λ g, with g as the law has it, but that offsets are each device's own.

    `left_out` and `doubts` are the mean and the deviation of each label given all the others, on
    the warped scale.
    """

    def __init__(self, points: Points, y: Floats, weights: Floats, priors: BlockPriors) -> None:
        self._points, self._y, self.weights, self._priors = points, y, weights, priors
        spreads = points.lags.std(axis=0)
        spreads = np.maximum(spreads, _FLOOR * spreads[:, :1])
        self._centres = points.lags.mean(axis=0)
        self._units = np.divide(1, spreads, out=np.zeros(spreads.shape), where=spreads > 1e-7)
        self._standard = (points.lags - self._centres) * self._units
        self._shared = _SHARED * max(self._units.any(axis=1).sum(), 1)
        self.extra, self.warp = np.zeros(y.size), BlockWarp(y, 0.0)
        self._solve()

    @property
    def offset(self) -> float:
        """The deviation of a device's offset, before it has a label."""
        return float(np.sqrt(self._scales[[QUICK, SLOW, OWN]].sum()))

    def tune(self, steps: int) -> None:
        """Move the priors, the warp and the outliers' extra noise, and solve again."""
        for _ in range(steps):
            self._priors.climb(*self.slopes())
            errors = self.targets - self.left_out
            self.extra = np.maximum((errors / _FAR) ** 2 - self._variances, 0)
            self.warp = max(
                (BlockWarp(self._y, x) for x in {*_BENDS, *-_BENDS}), key=self._evidence
            )
            self._solve()

    def predict(self, points: Points) -> tuple[Floats, Floats, Floats]:
        """On the warped scale, the mean and the deviation of a label of the usual weight, and the
        deviation of what was left out by holding lags near those of the labels.

        The better it predicts its labels, the further beyond them it is trusted to go.
        """
        reach = _REACH + _MARGIN * min(_SKILLED / np.median(self.doubts), 1) ** 2
        standard, s = (points.lags - self._centres) * self._units, self._scales
        held = standard.clip(self._standard.min(axis=0) - reach, self._standard.max(axis=0) + reach)
        z, cut = self._features(held), (self._features(standard - held) ** 2).sum(axis=1)
        g = self._terms(z, points)["g"]
        prior = (s[LINEAR] * (z**2).sum(axis=1) + s[CURVED]) * (1 + s[DRIFT])
        prior += s[QUICK] + s[SLOW] + s[OWN] + 1
        known = (dtrmm(1.0, self._root, g.T, lower=True) ** 2).sum(axis=0)
        doubts = np.sqrt(np.maximum(prior - known, 0) + s[NOISE])
        return g @ self._lambdas, doubts, np.sqrt(s[LINEAR] * cut)

    def slopes(self) -> tuple[Floats, Floats]:
        """Of the log evidence, along the logarithms of the scales and of the relevances."""
        s, z, terms, by_scale = self._scales, self._z, self._own, np.zeros(_MEDIANS.size)
        inverse = np.tril(lapack.dlauum(self._root, lower=True)[0])
        W = 0.5 * (np.outer(self._lambdas, self._lambdas) - inverse - np.tril(inverse, -1).T)
        lasting = W * (1 + terms["drift"])
        near = lasting * terms["near"]
        by_scale[LINEAR] = np.vdot(lasting, terms["linear"])
        by_scale[CURVED] = near.sum() + np.vdot(near, terms["distance"])
        by_scale[BENDS] = -0.5 * np.vdot(near, terms["distance"] ** 2)
        fading = terms["drift"] * terms["space"], terms["quick"], terms["slow"]
        for size, term in zip((DRIFT, QUICK, SLOW), fading, strict=True):
            term = W * term  # noqa: PLW2901
            by_scale[size : size + 2] = term.sum(), np.vdot(term, terms["apart"]) / s[size + 1]
        by_scale[NOISE] = s[NOISE] * (W.diagonal() / self.weights).sum()
        by_scale[OWN] = s[OWN] * W.sum(where=terms["same"])
        pull = 3 * s[BENDS] * near
        by_feature = (z * ((s[LINEAR] * lasting + pull) @ z)).sum(axis=0) - pull.sum(axis=0) @ z**2
        return by_scale, by_feature.reshape(self._units.shape)

    def _evidence(self, warp: BlockWarp) -> float:
        """That of a warp at its best scale, with its prior, but for a constant."""
        square = ((self._root @ warp.warped(self._y)) ** 2).sum() + 1e-300
        prior = -4 * np.log1p((warp.bend / 0.8) ** 2)
        return float(warp.log_slopes - 0.5 * self._y.size * np.log(square) + prior)

    def _solve(self) -> None:
        self._scales, relevances = self._priors.values()
        self._roots = np.sqrt(relevances / self._shared)
        self._z = self._features(self._standard)
        self._own = self._terms(self._z, self._points)
        noises = self._scales[NOISE] / self.weights
        K = self._own.pop("g") + np.diag(noises + self.extra)
        self._root = lapack.dtrtri(cholesky(K, lower=True), lower=True)[0]  # K⁻¹ = rootᵀ root
        self.targets = self.warp.warped(self._y)
        self._lambdas = self._root.T @ (self._root @ self.targets)
        variances = 1 / (self._root**2).sum(axis=0)
        self.left_out = self.targets - self._lambdas * variances
        self._variances = np.maximum(variances - self.extra, noises)
        self.doubts = np.sqrt(self._variances)

    def _features(self, standard: Floats) -> Floats:
        z: Floats = (standard * self._roots).reshape(len(standard), self._roots.size)
        return z

    def _terms(self, z: Floats, points: Points) -> dict[str, Floats]:
        """g between some points and the labels, and its parts."""
        s, labels, inner = self._scales, self._points, z @ self._z.T
        squares = np.add.outer((z**2).sum(axis=1), (self._z**2).sum(axis=1)) - 2 * inner
        distance = np.sqrt(3 * s[BENDS] * np.maximum(squares, 0))
        apart = np.abs(np.subtract.outer(points.times, labels.times))
        same = np.equal.outer(points.devices, labels.devices)
        drift, quick, slow = (
            s[size] * np.exp(np.maximum(apart / -s[size + 1], -50)) for size in (DRIFT, QUICK, SLOW)
        )
        linear, near = s[LINEAR] * inner, s[CURVED] * np.exp(-np.minimum(distance, 50))
        space, quick, slow = linear + near * (1 + distance), quick * same, slow * same
        g = space * (1 + drift) + quick + slow + (s[OWN] * same + 1)
        in_space = {"linear": linear, "near": near, "distance": distance, "space": space}
        in_time = {"apart": apart, "same": same, "drift": drift, "quick": quick, "slow": slow}
        return {"g": g} | in_space | in_time
