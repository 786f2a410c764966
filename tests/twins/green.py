"""The Green law from its page of mathematics, with dense solves and a gradient by differences."""

import numpy as np

MEDIANS = [0.25, 0.6, 0.15, 0.1, 50, 0.1, 2, 0.1, 30, 0.12]  # a b c d Td s1 T1 s2 T2 r
OCTAVES = np.r_[0:16, 1:14:2]
FAVOURS = np.r_[1.2, [-0.7] * 15, [0.3] * 7]
LAGS = 23


def warp(y, s):
    if abs(s) < 1e-6:
        return y
    ratio = 1 + s * y
    return np.where(ratio > 0.1, np.log(np.abs(ratio)), np.log(0.1) + 10 * ratio - 1) / s


def unwarp(z, s):
    if abs(s) < 1e-6:
        return z
    ratio = np.exp(s * z) if s * z > np.log(0.1) else 0.1 * (1 + s * z - np.log(0.1))
    return (ratio - 1) / s


class Green:
    """It takes each row's lags as an array with a row for each input. Rows are 1 apart."""

    def __init__(self, inputs):
        self.inputs, self.lags, self.t, self.y = inputs, [], [], []
        self.deviations = np.r_[[1.5] * (10 + LAGS), ([1.5] + [0.5] * LAGS) * inputs]
        self.offsets, self.momentum, self.power = np.zeros((3, self.deviations.size))
        self.steps = self.taken = self.waiting = 0
        self.s = self.doubt = 0.0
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
        units = np.where(self.spreads > 0, self.spreads, np.inf)
        z, Z = (np.clip((np.array(x) - self.centres) / units, -5, 5) for x in (lags, self.lags))
        linear = np.einsum("pij,qij,ij->pq", z, Z, rho)
        D = np.sqrt(np.maximum(3 * c * ((z[:, None] - Z) ** 2 * rho).sum(axis=(2, 3)), 0))
        apart = np.abs(np.subtract.outer(t, self.t)) / self.gap
        space = a * linear + b * (1 + D) * np.exp(-D)
        offsets = s1 * np.exp(-apart / T1) + s2 * np.exp(-apart / T2) + 1
        return space * (1 + d * np.exp(-apart / Td)) + offsets

    def K(self, offsets):
        noise = MEDIANS[9] * np.exp(offsets[9]) + np.array(self.extra)
        return self.g(self.lags, self.t, offsets) + np.diag(noise)

    def standard(self):
        return (np.array(self.y) - self.mean) / (self.deviation or np.inf)

    def log_evidence(self, offsets):
        K, z = self.K(offsets), warp(self.standard(), self.s)
        return -0.5 * z @ np.linalg.solve(K, z) - 0.5 * np.linalg.slogdet(K)[1]

    def gradient(self, h=1e-4):
        steps, at = h * np.eye(self.offsets.size), self.offsets
        return (
            np.array([self.log_evidence(at + e) - self.log_evidence(at - e) for e in steps]) / 2 / h
        )

    def predict(self, lags, t):
        weights = np.linalg.solve(self.K(self.offsets), warp(self.standard(), self.s))
        f = self.g([lags], [t])[0] @ weights
        both = unwarp(f - self.doubt, self.s) + unwarp(f + self.doubt, self.s)
        return self.mean + self.deviation * both / 2

    def learn(self, lags, t, y):
        self.lags, self.t, self.y = [*self.lags, lags], [*self.t, t], [*self.y, y]
        self.next_extra.append(0.0)
        self.waiting += 1
        if self.waiting >= min(self.taken // 20, 32):
            self.refit()
        else:
            self.extra.append(0.0)
            inverse = np.linalg.inv(self.K(self.offsets))
            variance = 1 / inverse[-1, -1]
            error = inverse[-1] @ warp(self.standard(), self.s) * variance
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

        def merit(s):
            slopes = -np.log(np.maximum(1 + s * y, 0.1)).sum()
            return slopes - y.size / 2 * np.log(warp(y, s) @ inverse @ warp(y, s)) - s**2 / 0.045

        self.s = max(np.clip(self.s + np.array([0, 0.05, -0.05]), -0.8, 0.8), key=merit)
        slope = self.gradient() - self.offsets / self.deviations**2
        self.momentum, self.steps = (self.momentum + slope) / 2, self.steps + 1
        self.power = 0.95 * self.power + 0.05 * slope**2
        errors = inverse @ warp(y, self.s) / inverse.diagonal()
        variances = 1 / inverse.diagonal() - self.extra
        self.next_extra = list(np.maximum((errors / 2.5) ** 2 - variances, 0))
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
