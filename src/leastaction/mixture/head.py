"""The learner of one target: a mixture of members, or a single one."""

import math

import numpy as np

from leastaction.mixture.blend import Blend
from leastaction.mixture.history import HISTORY, History
from leastaction.mixture.interval import Interval
from leastaction.mixture.link import CLIP
from leastaction.mixture.members.fits import Fits, NoFits
from leastaction.mixture.members.networks import Networks, NoNetworks
from leastaction.mixture.notes import (
    AGE,
    LATEST,
    MEMBERS,
    NEWS,
    PREDICTION,
    SPIKED,
    SPREAD,
    HeadRecord,
)
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.scaling import DEVIATION, MEAN, Scales, standard
from leastaction.native.algebra import assign, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State


class Head(State):
    """Its members are its networks and then its fits. It predicts 0 until its first label."""

    binary: bool  # the target is ±1, and is not scaled
    inputs: int
    units: int
    networks: NoNetworks
    fits: NoFits
    blends: tuple[Blend, Blend]  # the second is for rows straight after a label
    history: History
    target: Scales
    interval: Interval
    wild: Kept[int] = 0  # labels that were passed over
    errors: Floats  # one for each member

    @classmethod
    def of(cls, recipe: Recipe, inputs: int, binary: bool, units: int | None = None) -> "Head":
        """A head that has seen no label."""
        units, target = units or recipe.units_for(inputs), Scales.of(1)
        blends = recipe.blends(binary)
        target.kept[0, DEVIATION] = binary
        return cls(
            binary=binary,
            inputs=inputs,
            units=units,
            networks=Networks.of(recipe, inputs, binary, units)
            if recipe.followers
            else NoNetworks(),
            fits=Fits.of(recipe, inputs, binary) if recipe.fits else NoFits(),
            blends=blends,
            history=History.new(),
            target=target,
            interval=Interval.new(),
            errors=np.zeros(blends[0].weights.size),
        )

    def widened(self, recipe: Recipe, inputs: int) -> "Head":
        """This head with more inputs, which count for nothing at first."""
        self.networks.widen(recipe, self.inputs, inputs, self.units)
        self.fits.widen(recipe, inputs)
        self.inputs = inputs
        return self

    @kernel
    def predict(self, row: HeadRecord, gap: float, spacing: float, fresh: bool) -> float:
        """Note a prediction for a row. A result above 1 is divergence."""
        notes, history, statistics = row[0], self.history, self.target.kept[0]
        news = history.is_news(gap / spacing)
        if not history.count:
            fill(notes, math.nan)
            notes[PREDICTION], notes[SPREAD] = 0.0, math.inf
            return 0.0
        notes[NEWS], notes[AGE] = news, (row[2] - history.time) / spacing
        notes[SPREAD] = self.interval.spread(notes[AGE], statistics[DEVIATION])
        assign(span(notes, LATEST, HISTORY), history.latest)
        predictions, first = span(notes, MEMBERS, self.errors.size), self.networks.size
        size = self.networks.predict(predictions, row, statistics, spacing, fresh)
        mean, reach = statistics[MEAN], CLIP * statistics[DEVIATION]
        self.fits.predict(span(predictions, first, self.fits.size), row, mean, spacing)
        for k in range(predictions.size):
            if self.binary:
                predictions[k] = min(max(predictions[k], -1.0), 1.0)
            elif k >= first:
                predictions[k] = max(mean - reach, min(mean + reach, predictions[k]))
        blend = self.blends[1 if news and self.blends[1].count else 0]
        notes[PREDICTION] = self.fits.overrule(blend.mean(predictions), predictions[-1])
        if self.binary:
            notes[PREDICTION] = min(max(notes[PREDICTION], -1.0), 1.0)
        elif self.fits.size and not reach:  # the weights sum to 1 only up to rounding
            notes[PREDICTION] = mean
        return size

    @kernel
    def learn(
        self, y: float, row: HeadRecord, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        """Learn a label, or NaN, for a row. False is divergence."""
        notes, _, t = row
        labelled = not math.isnan(y)
        if not labelled and (self.networks.rests or not self.history.count or not fresh):
            return True
        if labelled and not self.binary and self.target.consider(0, y):
            self.target.adopt()
            self.wild += 1
            return True
        believed = target = y
        if labelled and not self.binary:
            believed = self.believed(y, notes)
            target = standard(self.target.next[0], believed, CLIP)
        if labelled and notes[SPIKED] == 1.0:  # its error is a wild input's, which was replaced
            believed = target = math.nan
        predicted = predicted and self.history.count > 0
        if not predicted:
            self.networks.show(row, self.target.kept[0])
        if not self.networks.learn(target, row, spacing, fresh, predicted):
            return False
        if not math.isnan(believed):
            self.fits.learn(believed, row, spacing)
        if labelled:
            if not self.binary:
                self.target.adopt()
                self.networks.count_label(y, self.target.kept[0])
            self.score(believed, notes)
            self.history.add(t, y)
        return True

    @kernel
    def believed(self, y: float, notes: Floats) -> float:
        """A label as it should be learned: drawn in, if it is far from all that was expected."""
        nearest = notes[PREDICTION]
        for fitted in span(notes, MEMBERS + self.networks.size, self.fits.size):
            nearest = fitted if abs(y - fitted) < abs(y - nearest) else nearest
        tamed = self.interval.tamed(y - nearest, notes[SPREAD])
        return float(nearest + tamed if abs(tamed) < abs(y - nearest) else y)

    @kernel
    def score(self, y: float, notes: Floats) -> None:
        """Compare what was issued for a row with its label."""
        deviation = self.target.kept[0, DEVIATION]
        if math.isnan(y + notes[AGE]) or deviation == 0.0:
            return
        for k in range(self.errors.size):
            self.errors[k] = min(max((y - notes[MEMBERS + k]) / deviation, -CLIP), CLIP)
        blend = self.blends[int(notes[NEWS] == 1.0)]
        self.fits.compare(blend.mean(self.errors), self.errors[-1])
        blend.score(self.errors)
        if not self.blends[0].count:
            self.blends[0].borrow(self.blends[1])
        if not self.binary:
            self.interval.record(y - notes[PREDICTION], notes[SPREAD], notes[AGE])
