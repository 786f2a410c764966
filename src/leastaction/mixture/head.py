"""The learner of one target: a mixture of members, or a single one."""

import math

import numpy as np

from leastaction.codes import is_code
from leastaction.laws.green.labelled import GIVEN, TIME
from leastaction.mixture import moments
from leastaction.mixture.blend import Blend
from leastaction.mixture.history import HISTORY, LabelHistory
from leastaction.mixture.inputs import signs
from leastaction.mixture.interval import Interval
from leastaction.mixture.link import CLIP
from leastaction.mixture.members.fits import Fits, NoFits
from leastaction.mixture.members.networks import Networks, NoNetworks, TwoFloats
from leastaction.mixture.moments import DEVIATION, MEAN, MOMENTS, standard
from leastaction.mixture.notes import (
    ADDED,
    AGE,
    LATEST,
    MEMBERS,
    NEWS,
    POSTERIOR,
    PREDICTION,
    SPREAD,
    TAUGHT,
    WIDENED,
    HeadRecord,
)
from leastaction.mixture.offsets import Offsets
from leastaction.mixture.reader import RowReader
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.surprise import Surprise
from leastaction.mixture.trials import FAR_AND_ALIVE, FAR_AND_LIFELESS, NO_GROUP, Hearing
from leastaction.native.algebra import assign, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State, inherit

TRAINED = 10  # labels
_DOUBTED, _FADE = 0.2, 0.01  # of the largest weight of late, and what a label takes off that
_SIZE = math.sqrt(2 / math.pi)  # of a normal error, in standard deviations
_LOST, _UNSURE = 2.2, 0.3  # factors on the reader's variances, in an interval
_STRANGE = 2.0  # the variance on a strange row
_BLURRED = 0.2  # and on the first of them, as noise in a label
_LEADING = 0.25  # of the weight
_SHAKEN, _HEEDED = 8, 16  # labels
_UNEXPLAINED = 3.5  # deviations of an error

# In the target's deviations: a label of another world, a new level, and the most that a label on a
# lifeless row adds to the scale. Then the usual error of a head with no skill, and a class's least.
_ELSEWHERE, _APART, _CAUTIOUS = 20.0, 8.0, 4.0
_ORDINARY, _SPIKE = 3.0, 10.0  # a miss that may well be real; and one if every row has a label
_NO_SKILL, _CLASS_ERROR = 0.7, 0.3


class Head(State):
    """Its members are its networks and then its fits. It predicts 0 until its first label."""

    binary: bool  # the target is ±1, and is not scaled
    shared: bool
    inputs: int
    units: int
    reader: RowReader
    networks: NoNetworks
    fits: NoFits
    blends: tuple[Blend, Blend]  # the second is for rows straight after a label
    history: LabelHistory
    rests: LabelHistory  # of the labels less their known parts
    target: Kept[Floats]  # its moments
    rest: Floats  # those of what the known part leaves
    interval: Interval
    surprise: Surprise
    offsets: Offsets
    largest_weight: Kept[float] = 0.0
    wild: Kept[int] = 0  # labels that had next to no weight
    shaken: Kept[int] = 0  # labels until the networks have got over those of far rows
    shown: bool = False  # the networks hold their prediction of the row being learned
    comparable: bool = False  # and what was issued for it is on the target's present scale
    answers: Floats  # one for each member

    @classmethod
    def of(cls, recipe: Recipe, inputs: int, binary: bool, units: int | None = None) -> "Head":
        """A head that has seen no label."""
        units, target = units or recipe.units_for(inputs), np.zeros(MOMENTS)
        blends, target[DEVIATION] = recipe.blends(binary), binary
        return cls(
            binary=binary,
            shared=recipe.shared,
            inputs=inputs,
            units=units,
            reader=RowReader.of(recipe, inputs, binary),
            networks=Networks.of(recipe, inputs, binary, units)
            if recipe.followers
            else NoNetworks(),
            fits=Fits.of(recipe, inputs, binary) if recipe.fits else NoFits(),
            blends=blends,
            history=LabelHistory.new(),
            rests=LabelHistory.new(),
            target=target,
            rest=target,
            interval=Interval.new(),
            surprise=Surprise(),
            offsets=Offsets.new(),
            answers=np.zeros(blends[0].weights.size),
        )

    def widened(self, recipe: Recipe, inputs: int) -> "Head":
        """This head with more inputs, which count for nothing at first."""
        self.networks.widen(recipe, self.inputs, inputs, self.units)
        self.fits.widen(recipe, inputs)
        self.reader = inherit(RowReader.of(recipe, inputs, self.binary), self.reader)
        self.inputs = inputs
        return self

    def tell(self, roles: Ints) -> None:
        """Give the inputs these roles."""
        self.reader.roles = roles
        self.fits.tell(roles)

    @kernel
    def predict(self, row: HeadRecord, gap: float, spacing: float, fresh: bool) -> float:
        """Note a prediction for a row. A result above 1 is divergence."""
        notes, history, reader = row[0], self.history, self.reader
        news = history.is_news(gap / spacing)
        reader.read(row[1], NO_GROUP, True)
        notes[TAUGHT], notes[ADDED] = history.count, 0.0
        if not history.count:
            fill(notes, math.nan)
            notes[TAUGHT] = notes[ADDED] = 0.0
            notes[PREDICTION], notes[SPREAD], notes[WIDENED] = 0.0, math.inf, 1.0
            return 0.0
        notes[NEWS], notes[AGE] = news, max(row[2] - history.time, 0.0) / spacing
        assign(span(notes, LATEST, HISTORY), self.rests.latest)
        answers = span(notes, MEMBERS, self.answers.size)
        notes[PREDICTION], size = self.ask(answers, row, spacing, fresh)
        notes[PREDICTION] += reader.shift
        notes[POSTERIOR] = self.fits.posterior()
        deviation = self.target[DEVIATION]
        usual = self.interval.spread(notes[AGE], deviation)
        if not deviation and history.count >= TRAINED:
            usual = 0.0
        elif history.count >= TRAINED and math.isinf(usual):  # it has had to forget its errors
            usual = _SIZE * deviation
        doubt = _LOST * min(reader.lost, 1.0) + _UNSURE * (reader.unsure + reader.untried)
        doubt = self.interval.caution**2 * doubt + _STRANGE * self.is_strange()
        own = usual * self.interval.widening(notes[POSTERIOR])
        notes[SPREAD] = max(math.hypot(own, _SIZE * deviation * math.sqrt(doubt)), reader.scatter)
        notes[WIDENED] = notes[SPREAD] / usual if 0.0 < usual < math.inf else 1.0
        return size

    @kernel
    def renew(self, row: HeadRecord, spacing: float) -> None:
        """Predict a past row again, if most of what the head knows came after it was predicted.

        The errors of such a prediction say nothing of the members as they are now.
        """
        notes, count = row[0], self.history.count
        if count - notes[TAUGHT] > max(notes[TAUGHT], TRAINED):
            self.reader.watch.count_age(notes[AGE])
            self.predict(row, math.inf, spacing, False)

    @kernel
    def ask(self, answers: Floats, row: HeadRecord, spacing: float, fresh: bool) -> TwoFloats:
        """Write each member's answer to the row last read. Return their blend, and their size.

        Only the Green law can follow a far row, so there the others are held close to it.
        """
        first, reader, known = self.networks.size, self.reader, self.known_part()
        self.networks.show(reader.scaled, row[0], self.rest)
        size = self.networks.predict(answers, row, self.rest, spacing, fresh)
        fitted = span(answers, first, self.fits.size)
        self.fits.predict(fitted, reader.lags, row[2], self.target[MEAN], spacing)
        if (reader.far or self.shaken) and self.fits.count() >= TRAINED and not self.binary:
            reach = self.fits.posterior()
            for k in range(answers.size):
                answers[k] = min(max(answers[k], fitted[0] - reach), fitted[0] + reach)
        # What a known part leaves may well be noise, so the members' word counts only gradually.
        doubt = max(1.0 - self.history.count / _HEEDED, 0.0) if self.fits.knows() else 0.0
        for k in range(answers.size):
            answers[k] += known + doubt * (self.rest[MEAN] - answers[k])
            answers[k] = min(max(answers[k], -1.0), 1.0) if self.binary else answers[k]
        blend = self.blends[1 if row[0][NEWS] == 1.0 and self.blends[1].count else 0]
        if self.binary:
            return min(max(blend.mean(answers), -1.0), 1.0), size
        if fitted.size and not self.target[DEVIATION]:  # the weights sum to 1 only up to rounding
            return self.target[MEAN] + known, size
        return blend.mean(answers), size

    @kernel
    def known_part(self) -> float:
        """That of the row last read. It brings `rest` up to date."""
        self.rest[MEAN], self.rest[DEVIATION] = self.target[MEAN], self.target[DEVIATION]
        return self.fits.known_part(self.reader.lags, self.rest)

    @kernel
    def learn(
        self, label: TwoFloats, row: HeadRecord, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        """Learn a label or NaN, with its weight, for a row. False is divergence."""
        (y, weight), (notes, features, t), reader = label, row, self.reader
        if math.isnan(y) and (self.networks.rests or not self.history.count or not fresh):
            return True
        if not predicted:
            reader.read(features, NO_GROUP, True)
        self.shown = predicted and self.history.count > 0
        if math.isnan(y):
            return self.teach_networks(label, row, spacing, fresh)
        self.comparable = not math.isnan(notes[AGE])
        if is_code(y) or not self.judge(y, row, spacing):
            self.wild += 1
            return True
        # Its members learn only the error of a base. What goes without one is for its spare.
        if not reader.based and self.fits.has_base():
            return True
        far = abs(standard(self.target, y, CLIP)) == CLIP
        trusted = weight >= _DOUBTED * self.largest_weight
        self.count_weight(weight, trusted)
        if trusted and not self.binary:
            self.count_target(y)
        if reader.lost and self.usual_error() and not self.binary:
            weight /= 1.0 + (_BLURRED * reader.lost + reader.pending) / self.usual_error() ** 2
        # What the networks learn cannot be taken back, so the Green law tests a new world first.
        untested = far and reader.heard >> FAR_AND_LIFELESS and reader.count_new()
        taught = math.nan if untested and self.fits.size else y
        if self.fits.learn((t, y, weight), reader, spacing, self.blends[1].weights[-1] > _LEADING):
            self.rescale()
        if not self.teach_networks((taught, weight), row, spacing, fresh):
            return False
        self.shaken = min(self.shaken + 1, _SHAKEN) if reader.far else max(self.shaken - 1, 0)
        reader.cover(notes[AGE])
        period = min(self.history.count // 8 + 1, 8 + self.inputs)
        if not self.fits.size and self.history.count % period == 0:
            self.networks.follow(reader.watch.influences, t, spacing)
        if trusted:  # only the laws can weigh a label, so the rest go without a doubted one
            rest = y - self.known_part()
            self.fits.count_level(rest)
            self.score(y, notes)
            self.history.add(t, y)
            self.rests.add(t, rest)
        return True

    @kernel
    def teach_networks(
        self, label: TwoFloats, row: HeadRecord, spacing: float, fresh: bool
    ) -> bool:
        """Let them learn a label or NaN for the row last read. False is divergence."""
        y, weight, rest = label[0] - self.known_part(), label[1], self.rest
        if not self.shown:
            self.networks.show(self.reader.scaled, row[0], rest)
        if not (self.binary or math.isnan(y)):
            y = standard(rest, y, CLIP) if rest[DEVIATION] else 0.0
        return self.networks.learn((y, weight), row, spacing, fresh, self.shown)

    @kernel
    def judge(self, y: float, row: HeadRecord, spacing: float) -> bool:
        """Whether the members are to learn a label. It is heard on the row's faults first."""
        notes, reader, deviation = row[0], self.reader, self.target[DEVIATION]
        self.follow_eras(y, row)
        usual = self.interval.spread(max(0.0, notes[AGE]), deviation) / _SIZE
        usual = max(usual, _CLASS_ERROR) if self.binary else usual
        if self.interval.errors < 3 or not 0.0 < usual < math.inf:
            return self.binary or not reader.blind
        miss = y - notes[PREDICTION] + reader.shift
        ordinary = deviation * (
            _SPIKE if notes[NEWS] == 1.0 else _ORDINARY
        )  # a miss that may be real
        if reader.heard:
            miss = self.hear(y, row, spacing, usual)
            lost = math.hypot(usual, deviation * math.sqrt(reader.lost))
            far_off = abs(miss) > max(_UNEXPLAINED * lost, 0.2 * ordinary) and not self.binary
            rows = reader.count(miss, far_off)
            rows = max(rows, 0.0) if self.is_stop(y) else rows
            if rows >= 0.0 and not self.binary:
                self.wild += self.fits.drop(TIME, row[2] - rows * spacing, row[2]) if rows else 0
                return False
        if self.binary or reader.explains() or self.is_strange():
            return True
        for fitted in span(notes, MEMBERS + self.networks.size, self.fits.size):
            miss = y - fitted if abs(y - fitted) < abs(miss) else miss
        if not self.surprise.believes(y, miss, (notes[SPREAD], ordinary), self.interval.errors):
            return False
        if self.surprise.steady and abs(miss) > _APART * deviation and not reader.count_new():
            self.move(y - self.answer(row, spacing))
        return True

    @kernel
    def hear(self, y: float, row: HeadRecord, spacing: float, usual: float) -> float:
        """Let a label speak of each group of inputs, and return its miss by their verdicts."""
        reader, deviation = self.reader, self.target[DEVIATION]
        for group in range(0 if self.is_stop(y) else FAR_AND_ALIVE, NO_GROUP, -1):
            if reader.heard >> group & 1:
                reader.read(row[1], group, True)
                believed = y - self.answer(row, spacing)
                reader.read(row[1], group, False)
                without = y - self.answer(row, spacing)
                own = usual * min(self.interval.widening(self.fits.posterior()), 1.0)
                lost = math.hypot(own, deviation * math.sqrt(reader.lost))
                errors = own, lost, deviation * math.sqrt(reader.wander)
                kind = self.binary, reader.blind
                reader.hear(group, Hearing(y, believed, without, *errors, deviation, *kind))
        reader.read(row[1], NO_GROUP, True)
        return y - self.answer(row, spacing)

    @kernel
    def answer(self, row: HeadRecord, spacing: float) -> float:
        """What it would now predict for the row last read."""
        self.shown = False
        return self.ask(self.answers, row, spacing, False)[0]

    @kernel
    def follow_eras(self, y: float, row: HeadRecord) -> None:
        """Let go of what lasting changes of the inputs have outdated."""
        reader, usual, changed = self.reader, self.usual_error(), False
        for i in range(0 if self.shared else self.inputs):
            said = reader.signs[i]
            if said[signs.ERA] > reader.eras[i]:
                reader.eras[i], refuted, changed = said[signs.ERA], reader.trials.close(i), True
                now = said[signs.MEAN], _APART * said[signs.DEVIATION]
                if self.fits.blank(i, now, refuted):
                    fill(reader.watch.covers[i], 0.0)
                    if self.history.count < moments.YOUNG:
                        self.rescale()
        # A head that knew only a level has nothing to keep, once the plant has left that behind.
        elsewhere = abs(y - self.target[MEAN]) > _ELSEWHERE * self.target[DEVIATION]
        unskilled = self.history.count >= 3 and not (self.binary or 0.0 < usual < _NO_SKILL)
        # Nor has one that has learned the whole target, once a base has come to explain that.
        rebased = self.is_rebased(y - row[0][PREDICTION])
        if rebased or (elsewhere and unskilled and 2 * reader.count_new() > self.inputs):
            self.forget()
            changed = True
        if changed:
            reader.read(row[1], NO_GROUP, True)
            self.shown = False

    @kernel
    def is_rebased(self, miss: float) -> bool:
        """Whether the base has come alive, and the target has not followed it.

        If it has followed, the base was right to rest, and the members have learned only its error.
        """
        if not (self.reader.new_base and self.history.count) or self.fits.has_base():
            return False
        left = abs(miss - self.fits.base_move(self.reader.lags))
        return not left <= max(abs(miss), self.interval.size)

    @kernel
    def count_target(self, y: float) -> None:
        """Take a label into the target's scale. One that a fault explains may be taken back."""
        target = self.target
        if self.reader.heard >> FAR_AND_LIFELESS and target[DEVIATION]:
            y = target[MEAN] + target[DEVIATION] * standard(target, y, _CAUTIOUS)
        junk = moments.add_and_judge(target, y)
        if not math.isnan(junk):
            self.fits.drop(GIVEN, junk, junk)
            self.wild += 1
            self.rescale()
        if not self.fits.knows():  # or else the rest changes with each fit, and has no range
            self.networks.count_label(y, target)

    @kernel
    def move(self, by: float) -> None:
        """The target has changed its level, far beyond its scale. The past moves with it."""
        self.target[MEAN] += by
        self.fits.move(by)
        self.networks.forget_range()
        self.comparable = False

    @kernel
    def rescale(self) -> None:
        """Forget all that was measured on the target's earlier scale."""
        self.networks.forget_range()
        self.fits.forget_priors()
        self.interval.forget()
        for blend in self.blends:
            blend.forget()
        self.comparable = False

    @kernel
    def forget(self) -> None:
        """Begin again."""
        self.reader.forget()
        self.fits.forget()
        self.history.forget()
        self.rests.forget()
        self.rescale()
        fill(self.target, 0.0)

    @kernel
    def count_weight(self, weight: float, trusted: bool) -> None:
        """At first, doubted labels wear the largest weight down, or one could keep it untrained."""
        if not trusted and self.history.count < TRAINED:
            self.largest_weight -= weight
        self.largest_weight = max(weight, self.largest_weight * (1.0 - _FADE))

    @kernel
    def is_stop(self, y: float) -> bool:
        """Whether most inputs are frozen, or show no life while the label is far away too."""
        far = abs(standard(self.target, y, _CAUTIOUS)) == _CAUTIOUS
        return self.reader.frozen or (self.reader.blind and far)

    @kernel
    def is_strange(self) -> bool:
        """Whether anything may happen on the row last read, as under a category never seen."""
        return self.reader.strange and self.history.count >= TRAINED

    @kernel
    def usual_error(self) -> float:
        """The standard deviation of its recent errors, in the target's."""
        deviation = self.target[DEVIATION]
        return float(self.interval.size / _SIZE / deviation) if deviation else 0.0

    @kernel
    def score(self, y: float, notes: Floats) -> None:
        """Compare what was issued for a row with its label."""
        deviation, errors, widened = self.target[DEVIATION], self.answers, notes[WIDENED]
        if not (self.comparable and deviation and self.history.count):
            return
        # The more of a row's spread was due to doubts, the less it says of the usual errors.
        share = min(self.interval.widening(notes[POSTERIOR]) / widened, 1.0) ** 2
        unit = deviation * (1.0 + TRAINED / self.history.count)
        if not (self.binary or notes[NEWS] == 1.0):  # or the posterior is that of too few labels
            unit *= max(widened, 1.0)
        for k in range(errors.size):
            errors[k] = min(max((y - notes[MEMBERS + k]) / unit, -CLIP), CLIP)
        moved = y != self.history.latest[0]
        self.blends[int(notes[NEWS] == 1.0)].score(errors, 1.0 if self.binary else share, moved)
        if not self.blends[0].count:
            self.blends[0].borrow(self.blends[1])
        error, spread = (y - notes[PREDICTION]) / widened, notes[SPREAD] / widened
        self.interval.adapt_caution(error / spread, 1.0 - share)
        self.interval.record(error, spread, notes[AGE], notes[POSTERIOR], share)
        if notes[NEWS] != 1.0:  # or rows that are all in doubt would never correct a lucky start
            self.interval.raise_towards(_SIZE * self.fits.doubt(), 1.0 - share)
