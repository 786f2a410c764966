"""A head's members that are fitted to the labels as they come: the Green law, a level, a line."""

import math

import numpy as np

from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.process import KEPT, Process
from leastaction.mixture.members.level import Level
from leastaction.mixture.members.line import Line
from leastaction.mixture.notes import HeadRecord
from leastaction.mixture.recipe import Recipe
from leastaction.native.algebra import assign, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

# In a mixture, the networks serve labels that come on every row better and far more cheaply. So
# once the Green law has had so many labels, it takes one in so many of those, and keeps fewer.
_EAGER, _THINNED, _KEPT_DENSE = 128, 64, 200
_DENSE = 1.4  # rows between labels
_EAGER_SHARED, _THINNED_SHARED = 2048, 16  # a fleet's labels lie close in time, but are not alike

Weighed = tuple[float, float, bool]  # a label, its weight, and whether it is trusted like most


class NoFits(State):
    """What a head has in their place if it has only networks, so that none of them is compiled."""

    size: int = 0

    def widen(self, recipe: Recipe, inputs: int) -> None:
        """Have more inputs."""

    def make_room(self, labels: int) -> None:
        """Have room for so many more labels."""

    @kernel
    def is_cramped(self, labels: int) -> bool:
        """Whether so many more labels would need more room."""
        return False

    @kernel
    def predict(self, out: Floats, row: HeadRecord, default: float, spacing: float) -> None:
        """Write each one's prediction, or the default if they have had no label."""

    @kernel
    def overrule(self, blended: float, last: float) -> float:
        """The prediction to issue, given the blend's and the last member's, which is the line."""
        return blended

    @kernel
    def compare(self, blended: float, last: float) -> None:
        """Count the errors of those two on a label."""

    @kernel
    def learn(self, label: Weighed, row: HeadRecord, spacing: float, influences: Floats) -> None:
        """Take in a label, and keep the inputs' influences up to date."""


class Fits(NoFits):
    """The Green law's process, which in a mixture has the level and the line beside it."""

    process: Process
    line: Line
    level: Level
    last_time: Kept[float] = -math.inf  # of the last label's row
    passed: Kept[int] = 0  # dense labels since the last that the process took
    eager: int
    thinned: int
    each: int  # the features of one input, which end with its lags
    lags: Floats

    @classmethod
    def of(cls, recipe: Recipe, inputs: int, binary: bool) -> "Fits":
        """Fits that have seen no label."""
        assert recipe.beliefs is not None
        return cls(
            size=recipe.fits,
            process=Process.of(recipe.beliefs, inputs, binary),
            line=Line.of(inputs if recipe.fits > 1 and not binary else 0),
            level=Level.new(),
            eager=_EAGER_SHARED if recipe.shared else _EAGER,
            thinned=_THINNED_SHARED if recipe.shared else _THINNED,
            each=recipe.features_for(1),
            lags=np.zeros(inputs * LAGS),
        )

    def widen(self, recipe: Recipe, inputs: int) -> None:
        wide = Fits.of(recipe, inputs, self.process.binary)
        wide.process.inherit(self.process)
        wide.line.inherit(self.line)
        self.process, self.line, self.lags = wide.process, wide.line, wide.lags

    def make_room(self, labels: int) -> None:
        self.process.make_room(labels)

    @kernel
    def is_cramped(self, labels: int) -> bool:
        return self.process.is_cramped(labels)

    @kernel
    def predict(self, out: Floats, row: HeadRecord, default: float, spacing: float) -> None:
        if not self.process.count:
            fill(out, default)
            return
        self.read(row[1])
        out[0] = self.process.predict(self.lags, row[2], spacing)
        if self.size > 1:
            out[1], out[2] = self.level.predict(), self.line.predict(self.lags, LAGS)

    @kernel
    def overrule(self, blended: float, last: float) -> float:
        share = self.line.share()
        return blended + share * (last - blended) if share else blended

    @kernel
    def compare(self, blended: float, last: float) -> None:
        self.line.compare(last, blended)

    @kernel
    def learn(self, label: Weighed, row: HeadRecord, spacing: float, influences: Floats) -> None:
        self.read(row[1])
        keep, (y, weight, trusted) = KEPT, label
        if self.size > 1:
            if trusted:
                self.line.learn(self.lags, LAGS, y)
                self.level.learn(y)
            dense = abs(row[2] - self.last_time) < _DENSE * spacing
            self.last_time, self.passed = row[2], self.passed + 1
            if dense and self.process.taken >= self.eager and self.passed < self.thinned:
                return
            if dense and self.passed >= _THINNED:
                keep = _KEPT_DENSE
            self.passed = 0
        if self.process.learn(self.lags, (row[2], y, weight), spacing, keep):
            self.process.follow(influences)

    @kernel
    def read(self, features: Floats) -> None:
        """Gather a row's lags."""
        for i in range(self.lags.size // LAGS):
            own = span(features, (i + 1) * self.each - LAGS, LAGS)
            assign(span(self.lags, i * LAGS, LAGS), own)
