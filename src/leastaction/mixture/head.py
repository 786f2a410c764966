"""The learner of one target: a mixture of members, or a single one."""

import math

import numpy as np

from leastaction.mixture.blend import Blend
from leastaction.mixture.history import HISTORY, History
from leastaction.mixture.interval import Interval
from leastaction.mixture.link import CLIP
from leastaction.mixture.members.fits import Fits, NoFits
from leastaction.mixture.members.networks import Networks, NoNetworks, Pair
from leastaction.mixture.notes import (
    AGE,
    IDLE,
    KIND,
    LATEST,
    MEMBERS,
    NEWS,
    PREDICTION,
    PULSE,
    SPIKE,
    SPREAD,
    WIDENED,
    HeadRecord,
)
from leastaction.mixture.offsets import Offsets
from leastaction.mixture.opening import LENGTH, Opening
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.scaling import DEVIATION, MEAN, PATIENCE, STREAK, Scales, standard
from leastaction.mixture.watch import TRAINED, Watch
from leastaction.native.algebra import assign, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

_DOUBTED, _FADE = 0.2, 0.01  # of the largest weight of late, and what a label takes off that
_SIZE = math.sqrt(2 / math.pi)  # of a normal error, in standard deviations
_EQUAL_LABELS = 0.01  # the deviation that they count for against a first label, over their size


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
    watch: Watch
    offsets: Offsets
    opening: Opening
    junk: Kept[int] = 0  # the opening's verdict, as it was known before the first label
    guarded: bool  # not so a model from format 1, which goes on as it did
    largest_weight: Kept[float] = 0.0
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
            watch=Watch.of(recipe, inputs),
            offsets=Offsets.new(),
            opening=Opening.of(1, _EQUAL_LABELS),
            guarded=recipe.guarded and not binary,
            errors=np.zeros(blends[0].weights.size),
        )

    def widened(self, recipe: Recipe, inputs: int) -> "Head":
        """This head with more inputs, which count for nothing at first."""
        self.networks.widen(recipe, self.inputs, inputs, self.units)
        self.fits.widen(recipe, inputs)
        self.watch.widen(inputs)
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
            notes[WIDENED] = 1.0
            return 0.0
        notes[NEWS], notes[AGE] = news, max(row[2] - history.time, 0.0) / spacing
        self.note_spread(row)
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
    def note_spread(self, row: HeadRecord) -> None:
        """The size that a row's error may have, with what its lost inputs could have changed."""
        notes, deviation = row[0], self.target.kept[0, DEVIATION]
        spread = self.interval.spread(notes[AGE], deviation)
        if not deviation and self.history.count >= TRAINED:
            spread = 0.0
        lost = self.watch.lost_variance(row[1]) if self.guarded else 0.0
        widened = math.hypot(spread, _SIZE * deviation * math.sqrt(lost))
        notes[SPREAD], notes[WIDENED] = (
            widened,
            widened / spread if 0.0 < spread < math.inf else 1.0,
        )

    @kernel
    def learn(
        self, label: Pair, row: HeadRecord, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        """Learn a label or NaN, with its weight, for a row. False is divergence."""
        (y, weight), (notes, _, t) = label, row
        labelled = not math.isnan(y)
        if not labelled and (self.networks.rests or not self.history.count or not fresh):
            return True
        if labelled and self.passes_over(y, row):
            return True
        trusted = labelled and weight >= _DOUBTED * self.largest_weight
        believed = target = y
        if labelled and not self.binary:
            believed = y if notes[KIND] == PULSE else self.believed(y, notes)
            target = standard(
                self.target.next[0] if trusted else self.target.kept[0], believed, CLIP
            )
        if labelled and notes[KIND] == SPIKE:  # its error is a wild input's, which was replaced
            believed = target = math.nan
        predicted = predicted and self.history.count > 0
        if not predicted:
            self.networks.show(row, self.target.kept[0])
        if not self.networks.learn((target, weight), row, spacing, fresh, predicted):
            return False
        if not math.isnan(believed):
            self.fits.learn((believed, weight, trusted), row, spacing, self.watch.influences)
            self.watch.cover(row[1], notes[AGE])
            period = min(self.history.count // 8 + 1, 8 + self.inputs)
            if not self.fits.size and self.history.count % period == 0:
                self.networks.follow(self.watch.influences, t, spacing)
        if labelled:
            self.count_weight(weight, trusted)
        if trusted:  # only the laws can weigh a label, so the rest go without a doubted one
            if not self.binary:
                self.target.adopt()
                self.networks.count_label(y, self.target.kept[0])
            self.score(believed, notes)
            self.history.add(t, y)
        return True

    @kernel
    def count_weight(self, weight: float, trusted: bool) -> None:
        """At first, doubted labels wear the largest weight down, or one could keep it untrained."""
        if not trusted and self.history.count < TRAINED:
            self.largest_weight -= weight
        self.largest_weight = max(weight, self.largest_weight * (1.0 - _FADE))

    @kernel
    def passes_over(self, y: float, row: HeadRecord) -> bool:
        """Whether a label is junk or wild, or only says once more that an idle plant is idle."""
        if self.binary:
            return False
        place = self.opening.counts[0]
        if self.guarded:
            self.opening.add(0, y)
            if place < LENGTH and self.junk >> place & 1:
                self.wild += 1
                return True
        if row[0][KIND] == IDLE and y == self.history.latest[0]:
            self.history.add(row[2], y)
            return True
        # Inputs that are unusual may explain a 0, unless it came before they were.
        doubted = self.target.kept[0, STREAK] >= PATIENCE
        blank = self.guarded and y <= 0.0
        doubts_blanks = blank and (doubted or self.watch.is_usual(row[1]))
        wild = self.target.consider(0, y, row[0][KIND] == PULSE, doubts_blanks)
        if wild:
            self.target.adopt()
            self.wild += 1
        return wild

    @kernel
    def usual_error(self) -> float:
        """The standard deviation of its recent errors, in the target's."""
        deviation = self.target.kept[0, DEVIATION]
        return float(self.interval.size / _SIZE / deviation) if deviation else 0.0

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
            error, spread = (y - notes[PREDICTION]) / notes[WIDENED], notes[SPREAD] / notes[WIDENED]
            self.interval.record(error, spread, notes[AGE])
