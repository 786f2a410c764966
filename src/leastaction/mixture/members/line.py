"""A linear regression on the inputs' present values, for a target that is all but linear."""

import math

import numpy as np

from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.process import Process
from leastaction.native.algebra import add_outer, assign, dot, fill, solve
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

MOST_TERMS = 128  # beyond so many inputs, neighbours are added up, as the channels of a spectrum

_LEAST_RIDGE, _MOST_RIDGE = 1e-11, 1e4
_PRIOR = 4.0  # the deviation of the ridge's logarithm
_FACTORS = 1.0, 3.0, 1 / 3, 1e-3  # that are tried on it at each fit


class Line(State):
    """It is fitted to the Green law's labels, with their weights, whenever that law refits.

    Its ridge follows what it leaves unexplained, so it can become exact, and can read a faint
    difference between inputs that move together. The law's kernel spreads over too many lags.
    """

    ridge: Kept[float] = 1.0
    level: Kept[float] = 0.0
    slopes: Kept[Floats]  # of the target, for each term
    frames: Kept[Floats]  # for each input: its centre, one over its spread, and its range's ends
    terms: Floats  # of one row, and then its label
    means: Floats
    products: Floats
    system: Floats

    @classmethod
    def of(cls, inputs: int) -> "Line":
        """A line that has seen no label."""
        size = min(inputs, MOST_TERMS)
        return cls(
            slopes=np.zeros(size),
            frames=np.zeros((inputs, 4)),
            terms=np.zeros(size + 1),
            means=np.zeros(size + 1),
            products=np.zeros((size + 1, size + 1)),
            system=np.zeros((size, size)),
        )

    @kernel
    def read(self, values: Floats, first: int, step: int) -> None:
        """Set the terms from inputs that lie `step` apart."""
        inputs = len(self.frames)
        fill(self.terms, 0.0)
        for i in range(inputs):
            frame = self.frames[i]
            z = (values[first + i * step] - frame[0]) * frame[1]
            if not math.isnan(z):
                self.terms[i * self.slopes.size // inputs] += min(max(z, frame[2]), frame[3])

    @kernel
    def predict(self, lags: Floats) -> float:
        """It must have been fitted."""
        self.read(lags, 0, LAGS)
        return self.level + dot(self.slopes, self.terms)

    @kernel
    def fit(self, process: Process) -> None:
        """Fit it to a process that has just refitted."""
        design, size, means, mass = process.design, self.slopes.size, self.means, 0.0
        if not size:
            return
        fill(self.frames, 0.0)
        for slot in range(design.used):
            if design.features[slot] % LAGS == 0:
                frame = self.frames[design.features[slot] // LAGS]
                frame[0], frame[1] = design.centres[slot], design.units[slot]
                frame[2], frame[3] = design.lows[slot], design.highs[slot]
        fill(self.products, 0.0)
        fill(means, 0.0)
        lags, room = span(process.lags, 0, process.lags.size), process.lags.shape[1]
        for k in range(process.fitted):  # Welford's update, with weights
            self.read(lags, k, LAGS * room)
            self.terms[size], weight = process.standard(k), process.shares[k]
            mass += weight
            for j in range(size + 1):
                self.terms[j] -= means[j]
                means[j] += self.terms[j] * weight / mass
            add_outer(self.products, weight - weight**2 / mass, self.terms, self.terms, means[:0])
        self.choose_ridge(mass)
        self.solve(self.ridge, mass)
        self.level = process.mean + process.deviation * (means[size] - dot(self.slopes, means))
        for j in range(size):
            self.slopes[j] *= process.deviation

    @kernel
    def choose_ridge(self, mass: float) -> None:
        """Keep the ridge or move it, whichever has the most evidence."""
        start, best = self.ridge, -math.inf
        for factor in _FACTORS:
            ridge = min(max(factor * start, _LEAST_RIDGE), _MOST_RIDGE)
            evidence = self.solve(ridge, mass)
            if evidence > best:
                self.ridge, best = ridge, evidence

    @kernel
    def solve(self, ridge: float, mass: float) -> float:
        """Find the slopes of the standardised target, and return the log evidence."""
        products, slopes, size = self.products, self.slopes, self.slopes.size
        for j in range(size):
            assign(self.system[j], products[j])
            self.system[j, j] += ridge
        assign(slopes, products[size])
        solve(slopes, self.system)
        left = max(products[size, size] - dot(slopes, products[size]), _LEAST_RIDGE)
        evidence = -0.5 * (mass - 1.0) * math.log(left) - 0.5 * (math.log(ridge) / _PRIOR) ** 2
        for j in range(size):  # the elimination has left its pivots on the diagonal
            evidence -= 0.5 * math.log(abs(self.system[j, j]) / ridge)
        return evidence
