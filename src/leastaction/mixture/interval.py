"""Prediction intervals, calibrated online on the errors of predictions really issued."""

import math

import numpy as np

from leastaction.native.algebra import scale
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

_RECENT = 50  # labels over which the size of errors is averaged
_MEMORY = 0.997  # the share of the histograms that outlasts a label
BINS, LOWEST, STEP = 96, -6.0, 0.125  # of log(|error| / spread)
_IMAGINED, _POOLED = 10.0, 80.0  # errors: before the first, and until each tail stands alone
_GROWTH, _SLOWEST, _FASTEST = 0.03, 0.01, 0.5  # the power of the age, at first and at its limits
_UNTRIED = 0.2  # the least power, at ages beyond those that labels have tested
_CONVICTION = 30.0  # the evidence that the first power counts for
_MARGIN = 0.012  # for each unit of the usual age, while that power is untested
_NARROWEST = -2.0  # the logarithm of the least factor that a posterior gives
_ADAPTING, _CAUTIOUS, _MOST_CAUTION = 0.2, 0.8, 3.0  # a rate, the ratio it aims at, and a limit
_SURPRISE = 5.0  # spreads; a larger error counts as this large


class Interval(State):
    """Each end is a spread times a quantile of the past errors on its side, over their spreads.

    The spread follows the size of recent errors, and the law's posterior deviation at the row. It
    also grows as a power of the row's age, the rows since the last label, and that power is learned
    where the labelled rows' ages differ.
    """

    errors: Kept[int] = 0
    size: Kept[float] = 0.0  # of an error at the usual age and posterior
    usual: Kept[float] = 0.0  # log(1 + age) of labelled rows
    posterior: Kept[float] = math.nan  # the logarithm of that deviation on labelled rows
    growth: Kept[float] = _GROWTH
    evidence: Kept[float] = _CONVICTION
    caution: Kept[float] = 1.0  # a factor on what doubts of the inputs add to a spread
    histograms: Kept[Floats]  # of the labels below their predictions, and of those above
    mass: Kept[float]
    level: float = math.nan  # for which `multiples` were last found
    multiples: Floats

    @classmethod
    def new(cls) -> "Interval":
        """Before any error, the ratios are imagined draws from Student's t of 2 degrees."""
        edges = 1.5 * np.exp(LOWEST + STEP * np.arange(BINS + 1))
        histograms = np.tile(_IMAGINED / 2 * np.diff(edges / np.sqrt(2 + edges**2)), (2, 1))
        return cls(histograms=histograms, mass=histograms.sum(), multiples=np.zeros(2))

    @kernel
    def spread(self, age: float, deviation: float) -> float:
        """The expected size of an error at an age. It levels off near the target's deviation."""
        if not self.size:
            return 0.0 if self.errors else math.inf
        older = math.log1p(age) - self.usual
        variance = max(self.evidence - _CONVICTION, 0.0) * max(1.0 / self.errors, 1.0 - _MEMORY)
        untried = max(older - 2.0 * math.sqrt(variance), 0.0)
        widening = math.exp(self.growth * older + max(_UNTRIED - self.growth, 0.0) * untried)
        room = max(2.0, 2.0 * deviation / self.size)
        return self.size * widening * room / (room + widening - 1.0)

    @kernel
    def widening(self, posterior: float) -> float:
        """The factor on the spread for a posterior deviation, which is 0 if there is none."""
        if not posterior > 0.0 or math.isnan(self.posterior):
            return 1.0
        return math.exp(max(math.log(posterior) - self.posterior, _NARROWEST))

    @kernel
    def ends(self, level: float) -> tuple[float, float]:
        """How many spreads below and above a prediction leave out half of the other errors each."""
        if level != self.level:
            self.level, other = level, 0.5 * _POOLED / (_POOLED + self.mass)
            for side in range(2):
                beyond, i, inside = 0.5 * (1.0 - level) * self.mass, BINS, 0.0
                while i > 0 and beyond > 0.0:
                    i -= 1
                    own = (1.0 - other) * self.histograms[side, i]
                    own += other * self.histograms[1 - side, i]
                    beyond, inside = beyond - own, max(1.0 - beyond / (own + 1e-300), 0.0)
                self.multiples[side] = math.exp(LOWEST + STEP * (i + inside))
        return self.multiples[0] * self.margin(), self.multiples[1] * self.margin()

    @kernel
    def chance_outside(self, room: tuple[float, float], spread: float) -> float:
        """That of a label more than so far below or above its prediction; NaN with no spread."""
        if math.isinf(spread):
            return math.nan
        below, above = room[0] / max(spread, 1e-300), room[1] / max(spread, 1e-300)
        return min(max(self.chance_beyond(below, 0) + self.chance_beyond(above, 1), 0.0), 1.0)

    @kernel
    def chance_beyond(self, spreads: float, side: int) -> float:
        """That of a label more than so many spreads below (0) or above (1) its prediction."""
        inside, other, beyond = spreads < 0.0, 0.5 * _POOLED / (_POOLED + self.mass), 0.0
        side = 1 - side if inside else side
        place = (math.log(abs(spreads) / self.margin() + 1e-300) - LOWEST) / STEP
        for i in range(BINS):
            own = (1.0 - other) * self.histograms[side, i] + other * self.histograms[1 - side, i]
            beyond += own * min(max(i + 1.0 - place, 0.0), 1.0) / self.mass
        return 1.0 - beyond if inside else beyond

    @kernel
    def margin(self) -> float:
        """A factor on the quantiles, while the growth with age is untested."""
        return 1.0 + _MARGIN * self.usual * _CONVICTION / self.evidence

    @kernel
    def forget(self) -> None:
        """Take the errors to come on a scale of their own."""
        self.errors, self.size, self.posterior = 0, 0.0, math.nan

    @kernel
    def adapt_caution(self, ratio: float, share: float) -> None:
        """Count an error over its spread, of whose square a share was due to such doubts."""
        if math.isfinite(ratio):
            factor = 1.0 + _ADAPTING * share * (min(abs(ratio), _SURPRISE) - _CAUTIOUS)
            self.caution = min(max(self.caution * factor, 1.0 / _MOST_CAUTION), _MOST_CAUTION)

    @kernel
    def raise_towards(self, size: float, weight: float) -> None:
        """Count another account of an error's size, if it is larger, as a share of one error."""
        self.size += weight * max(size - self.size, 0.0) / min(self.errors, _RECENT)

    @kernel
    def record(
        self, error: float, spread: float, age: float, posterior: float, weight: float
    ) -> None:
        """Count the error of a prediction that was issued with this spread, age and posterior.

        If that spread was widened, the first two are given as they would have been without.
        """
        size, older = abs(error), math.log1p(age) - self.usual if self.errors else 0.0
        if 0.0 < spread < math.inf:
            ratio, flat = size / spread, span(self.histograms, 0, self.histograms.size)
            place = (math.log(ratio + 1e-300) - LOWEST) / STEP
            scale(flat, _MEMORY, flat)
            own = self.histograms[int(error > 0.0)]
            own[int(min(place, BINS - 1.0)) if place > 0 else 0] += 1.0
            self.mass, self.level = _MEMORY * self.mass + 1.0, math.nan
            self.evidence = _MEMORY * (self.evidence - _CONVICTION) + _CONVICTION + older**2
            step = older * (min(ratio, _SURPRISE) - 1.0) / self.evidence
            self.growth = min(max(self.growth + step, _SLOWEST), _FASTEST)
            size = min(size, _SURPRISE * spread)
        self.errors += 1
        share = weight / min(self.errors, _RECENT) if self.size else 1.0
        self.size += share * (size * math.exp(-self.growth * older) - self.size)
        self.usual += (math.log1p(age) - self.usual) * max(1.0 / self.errors, 1.0 - _MEMORY)
        if posterior > 0.0:
            usual = math.log(posterior) if math.isnan(self.posterior) else self.posterior
            self.posterior = usual + share * (math.log(posterior) - usual)
