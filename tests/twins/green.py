"""The Green law from its page of mathematics, with dense solves and a gradient by differences."""

import copy

import numpy as np
from scipy.optimize import brentq

MEDIANS = [0.25, 0.6, 0.15, 0.1, 50, 0.1, 2, 0.1, 30, 0.12]  # a b c d Td s1 T1 s2 T2 r
OCTAVES = np.r_[0:16, 1:14:2]
FAVOURS = np.r_[1.2, [-0.7] * 15, [0.3] * 7]
LAGS = 23


class Warp:
    """log(1 + s y), which is −|bend| at the second most extreme label and straight beyond it."""

    def __init__(self, bend, labels):
        self.knee, self.s, self.centre, self.spread = np.exp(-abs(bend)), 0.0, 0.0, 1.0
        values = np.unique(np.sign(bend) * labels)
        if abs(bend) > 1e-6 and values.size > 1 and values[1] < 0:
            self.s = np.sign(bend) * (self.knee - 1) / values[1]
            self.centre, self.spread = self(labels).mean(), self(labels).std()

    def __call__(self, y):
        if not self.s:
            return y
        ratio = 1 + self.s * y
        straight = np.log(self.knee) + ratio / self.knee - 1
        z = np.where(ratio > self.knee, np.log(np.abs(ratio)), straight) / self.s
        return (z - self.centre) / self.spread

    def inverse(self, z):
        return brentq(lambda y: self(y) - z, -1e3, 1e3, xtol=1e-13)

    def log_slopes(self, y):
        return -np.log(np.maximum(1 + self.s * y, self.knee) * self.spread).sum()


class Green:
    """It takes each row's lags as an array with a row for each input. Rows are 1 apart."""

    def __init__(self, inputs):
        self.inputs, self.lags, self.t, self.y = inputs, [], [], []
        self.deviations = np.r_[[1.5] * (10 + LAGS), ([1.5] + [0.5] * LAGS) * inputs]
        self.offsets, self.momentum, self.power = np.zeros((3, self.deviations.size))
        self.steps = self.taken = self.waiting = 0
        self.bend = self.doubt = 0.0
        self.next_extra = []

    def relevances(self, offsets):
        own, usual = offsets[10 + LAGS :].reshape(self.inputs, -1), np.log2(self.gap)
        late = np.maximum(OCTAVES - max(usual - 1, 0), 0)
        v = FAVOURS - 0.1 * OCTAVES - 0.5 * late + offsets[10 : 10 + LAGS]
        live = self.spreads.any(axis=1, keepdims=True)
        used = live * (usual + 6.5 > OCTAVES)
        return np.exp(v + own[:, :1] + own[:, 1:]) * used / (8 * max(live.sum(), 1))

    def g(self, lags, t, offsets=None):
        """Between some rows and the labels. A faint feature enters only by its change."""
        offsets = self.offsets if offsets is None else offsets
        a, b, c, d, Td, s1, T1, s2, T2, _ = MEDIANS * np.exp(offsets[:10])
        rho = self.relevances(offsets) - self.relevances(self.offsets) * self.faint
        z, Z = (np.clip(self.scaled(x), self.lows, self.highs) for x in (lags, self.lags))
        linear = np.einsum("pij,qij,ij->pq", z, Z, rho)
        D = np.sqrt(np.maximum(3 * c * ((z[:, None] - Z) ** 2 * rho).sum(axis=(2, 3)), 0))
        apart = np.abs(np.subtract.outer(t, self.t)) / self.gap
        space = a * linear + b * (1 + D) * np.exp(-D)
        offsets = s1 * np.exp(-apart / T1) + s2 * np.exp(-apart / T2) + 1
        return space * (1 + d * np.exp(-apart / Td)) + offsets

    def scaled(self, lags):
        return (np.array(lags) - self.centres) / np.where(self.spreads > 0, self.spreads, np.inf)

    def is_beyond(self, lags):
        z = self.scaled(lags)
        return (((z < self.lows) | (z > self.highs)) & ~self.faint).any()

    def K(self, offsets):
        noise = MEDIANS[9] * np.exp(offsets[9]) + np.array(self.extra)
        return self.g(self.lags, self.t, offsets) + np.diag(noise)

    def standard(self):
        return (np.array(self.y) - self.mean) / (self.deviation or np.inf)

    def log_evidence(self, offsets):
        K, z = self.K(offsets), self.warp(self.standard())
        return -0.5 * z @ np.linalg.solve(K, z) - 0.5 * np.linalg.slogdet(K)[1]

    def gradient(self, h=1e-4):
        steps, at = h * np.eye(self.offsets.size), self.offsets
        return (
            np.array([self.log_evidence(at + e) - self.log_evidence(at - e) for e in steps]) / 2 / h
        )

    def predict(self, lags, t):
        weights = np.linalg.solve(self.K(self.offsets), self.warp(self.standard()))
        f = self.g([lags], [t])[0] @ weights
        both = self.warp.inverse(f - self.doubt) + self.warp.inverse(f + self.doubt)
        return self.mean + self.deviation * both / 2

    def posterior(self, lags, t):
        """The deviation of a label on a row, on the warped scale."""
        own = copy.copy(self)
        own.lags, own.t = [lags], [t]
        g, noise = self.g([lags], [t])[0], MEDIANS[9] * np.exp(self.offsets[9])
        return np.sqrt(
            own.g([lags], [t])[0, 0] - g @ np.linalg.solve(self.K(self.offsets), g) + noise
        )

    def learn(self, lags, t, y):
        self.lags, self.t, self.y = [*self.lags, lags], [*self.t, t], [*self.y, y]
        self.next_extra.append(0.0)
        self.waiting += 1
        if self.waiting >= min(self.taken // 20, 32) or self.is_beyond(lags):
            self.refit()
        else:
            self.extra.append(0.0)
            inverse = np.linalg.inv(self.K(self.offsets))
            variance = 1 / inverse[-1, -1]
            error = inverse[-1] @ self.warp(self.standard()) * variance
            self.extra[-1] = self.next_extra[-1] = max(error**2 / 9 - variance, 0)
            if all(self.next_extra[-2:]):
                self.next_extra[-2:] = 0.0, 0.0
                self.refit()
        self.taken += 1

    def refit(self):
        self.waiting, self.extra = 0, list(self.next_extra)
        if self.steps:
            mean = self.momentum / (1 - 0.5**self.steps)
            size = np.sqrt(self.power / (1 - 0.95**self.steps))
            self.offsets = self.offsets + 0.5 * np.clip(
                50 / self.steps, 0.35**2, 1
            ) ** 0.5 * mean / (size + 0.3)
        self.settle()
        if not self.deviation:
            return
        y, inverse = self.standard(), np.linalg.inv(self.K(self.offsets))

        def merit(bend):
            warp = Warp(bend, y)
            repeats = y[warp.s * y == (warp.s * y).min()][1:]
            fit = warp.log_slopes(y) - max(warp.log_slopes(repeats), 0)
            fit -= y.size / 2 * np.log(warp(y) @ inverse @ warp(y))
            return fit - 4 * np.log(1 + (bend / 0.8) ** 2)

        self.bend = max(self.bend + np.array([0, 0.1, -0.1]) * (1 + abs(self.bend)), key=merit)
        self.warp = Warp(self.bend, y)
        slope = self.gradient() - self.offsets / self.deviations**2
        self.momentum, self.steps = (self.momentum + slope) / 2, self.steps + 1
        self.power = 0.95 * self.power + 0.05 * slope**2
        errors = inverse @ self.warp(y) / inverse.diagonal()
        variances = 1 / inverse.diagonal() - self.extra
        moved = np.append(False, np.diff(self.y) != 0)
        far = 2.5 * np.where(moved, np.sqrt(y.size / (1 + moved.sum())), 1)
        self.next_extra = list(np.maximum((errors / far) ** 2 - variances, 0))
        self.doubt = np.sqrt(variances.mean())

    def settle(self):
        """Fix the units, and which features are faint."""
        self.mean, self.deviation = np.mean(self.y), np.std(self.y)
        gaps, gap = np.diff(np.sort(self.t)), np.inf
        for _ in range(4):
            gap = np.minimum(gaps, 4 * gap).sum() / max(gaps.size, 1)
        self.gap, self.centres = max(gap, 1), np.mean(self.lags, axis=0)
        self.spreads = np.std(self.lags, axis=0)
        self.spreads = np.maximum(self.spreads, 0.1 * self.spreads[:, :1])
        a, b, c, *_, r = MEDIANS * np.exp(self.offsets[:10])
        rho = self.relevances(self.offsets)
        self.faint = rho <= 0.03 * min(rho.sum() / max((rho > 0).sum(), 1), r / (a + 3 * b * c))
        z, self.warp = self.scaled(self.lags), Warp(self.bend, self.standard())
        margin = 12 * min((0.15 / self.doubt) ** 2, 1) if self.doubt else 0
        reach = 2 + margin * np.sqrt(rho / (rho.max() or 1)) * np.maximum(np.ptp(z, axis=0) / 6, 1)
        self.lows, self.highs = z.min(axis=0) - reach, z.max(axis=0) + reach
