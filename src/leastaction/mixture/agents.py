"""The agents behind `Regressor` and `Classifier`: a head for each target or class."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from leastaction.codes import is_code
from leastaction.engine import records
from leastaction.engine.agent import Agent, WeighedLabels
from leastaction.mixture import offsets
from leastaction.mixture.calibration import Calibration
from leastaction.mixture.flags import FLAGS, OK, STALE, STATUS, UNTRAINED, raise_flags
from leastaction.mixture.head import TRAINED, Head
from leastaction.mixture.members.networks import TwoFloats
from leastaction.mixture.moments import DEVIATION, standard
from leastaction.mixture.notes import (
    AGE,
    MEMBERS,
    NEWS,
    PREDICTION,
    SPREAD,
    WIDENED,
    HeadRecord,
)
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.trials import NO_GROUP
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept

_FURTHEST = 5.0  # standard deviations, or spreads
_FAILED = 3.0  # as many, by which a device that shares is off if it has failed


class Headed(Agent):
    """A record's notes are each head's in turn."""

    heads: tuple[Head, ...]
    shared: bool
    devices: int = 0  # for which it has room

    @classmethod
    def of(cls, recipe: Recipe, heads: Sequence[Head], labels: int, **own: Any) -> Self:
        """An agent with these heads, for this many values a label."""
        return cls(
            needs_spacing=heads[0].networks.needs_spacing,
            rests=heads[0].networks.rests,
            label_count=labels,
            feature_count=recipe.features_for(heads[0].inputs),
            note_count=len(heads) * (MEMBERS + heads[0].answers.size),
            heads=tuple(heads),
            shared=recipe.shared,
            **own,
        )

    def blank(self, recipe: Recipe) -> Self:
        """An agent of this one's shape that has learned nothing."""
        heads = [Head.of(recipe, head.inputs, head.binary, head.units) for head in self.heads]
        agent = self.of(recipe, heads, self.label_count)
        agent.have_devices(self.devices)
        return agent

    def add_inputs(self, recipe: Recipe, inputs: int, asleep: Sequence[bool]) -> None:
        """Have this many inputs. The heads that are marked asleep start afresh."""
        self.heads = tuple(
            Head.of(recipe, inputs, head.binary) if afresh else head.widened(recipe, inputs)
            for head, afresh in zip(self.heads, asleep, strict=True)
        )
        self.feature_count = recipe.features_for(inputs)
        self.have_devices(self.devices)

    def add_heads(self, recipe: Recipe, heads: int) -> None:
        """Have this many heads."""
        first = self.heads[0]
        new = [Head.of(recipe, first.inputs, first.binary) for _ in range(len(self.heads), heads)]
        self.heads = (*self.heads, *new)
        self.note_count = len(self.heads) * (MEMBERS + first.answers.size)
        self.have_devices(self.devices)

    def have_devices(self, devices: int) -> None:
        """Have room for this many devices that share it."""
        self.devices = devices
        for head in self.heads:
            head.offsets.have_devices(0 if head.binary else devices)

    def make_room(self, labels: int) -> None:
        for head in self.heads:
            head.fits.make_room(labels)
        self.have_devices(self.devices)

    def let_go(self, start: float, end: float) -> None:
        for head in self.heads:
            head.fits.let_go(start, end)

    @kernel
    def is_cramped(self, labels: int) -> bool:
        cramped = False
        for head in self.heads:
            cramped |= head.fits.is_cramped(labels)
        return cramped

    @kernel
    def predict(self, record: Floats, spacing: float, fresh: bool) -> float:
        size = 0.0
        gap = math.inf if self.shared else record[records.GAP]  # another device's label is no news
        for k in range(len(self.heads)):
            head, row = self.heads[k], self.row_of(record, k)
            if record[records.GAP] == math.inf:  # a composite, whose row was older when answered
                head.reader.watch.count_age(row[0][AGE])
            size += head.predict(row, gap, spacing, fresh)
            if len(head.offsets.devices):
                _predict_device(head, record, row[0])
                widening = math.sqrt(1.0 + head.offsets.variance)
                row[0][SPREAD], row[0][WIDENED] = (
                    widening * row[0][SPREAD],
                    widening * row[0][WIDENED],
                )
        return size

    @kernel
    def flag(self, answer: Floats, record: Floats, judged: int) -> None:
        """Write the flags at an answer's end. The first so many heads must have enough labels."""
        flags = span(answer, answer.size - FLAGS, FLAGS)
        fill(flags, OK)
        for k in range(len(self.heads)):
            head, notes = self.heads[k], self.row_of(record, k)[0]
            if head.history.count >= TRAINED:
                raise_flags(flags, head.reader, head.usual_error())
                if k < judged and head.reader.watch.is_stale(notes[AGE]):
                    flags[STATUS] = max(flags[STATUS], STALE)
            elif k < judged:
                flags[STATUS] = max(flags[STATUS], UNTRAINED)

    @kernel
    def adopt(self, record: Floats) -> None:
        for head in self.heads:
            head.history.adopt()

    @kernel
    def row_of(self, record: Floats, k: int) -> HeadRecord:
        """A record as the k-th head sees it."""
        size = self.note_count // len(self.heads)
        features, notes = self.parts(record)
        return span(notes, k * size, size), features, record[records.TIME]


@kernel
def _predict_device(head: Head, record: Floats, notes: Floats) -> float:
    """Have a head's offsets predict for a record's device, and return their u."""
    u = standard(head.target, notes[PREDICTION], _FURTHEST)
    head.offsets.predict(int(record[records.DEVICE]), record[records.TIME], u)
    return u


@kernel
def _for_all_devices(
    head: Head, record: Floats, row: HeadRecord, label: TwoFloats, tau: float
) -> TwoFloats:
    """Learn what a label says of its own device, and return what it says of them all.

    If other labels came while it was on its way, the shared relation may have learned from those
    what it missed by. So the device's part is measured against what that relation says now.
    """
    own, device, notes, (y, weight) = head.offsets, int(record[records.DEVICE]), row[0], label
    if math.isnan(y) or is_code(y):
        return y, weight
    u = _predict_device(head, record, notes)
    shared = y - own.centred_shift(u), weight
    if head.history.count >= TRAINED and 0.0 < notes[SPREAD] < math.inf:
        own.reach = _FAILED * max(head.target[DEVIATION], notes[SPREAD])
        head.reader.read(row[1], NO_GROUP, True)
        residual = y - head.answer(row, tau) - head.reader.shift
        odd = own.is_odd(residual)
        head.wild += odd and abs(own.shift) <= own.reach  # or else it still serves its own device
        shared = math.nan if odd else shared[0], weight * own.label_weight()
        own.learn(device, residual, u, notes[SPREAD], weight)
    own.count_label(device, record[records.TIME], y)
    return shared


class Regression(Headed):
    """A head a target. An answer is five values a target, in the order of `Answers`, and flags."""

    def add_targets(self, recipe: Recipe, targets: int) -> None:
        """Have this many targets."""
        self.add_heads(recipe, targets)
        self.label_count = targets

    @kernel
    def report(self, answer: Floats, record: Floats, level: float) -> None:
        for k in range(len(self.heads)):
            head, notes = self.heads[k], self.row_of(record, k)[0]
            prediction, (below, above) = notes[PREDICTION], head.interval.ends(level)
            own = span(answer, 5 * k, 5)
            own[0], own[1], own[2] = prediction, head.history.latest[0], head.history.mean
            if len(head.offsets.devices):
                device = head.offsets.devices[int(record[records.DEVICE])]
                own[0] = prediction = prediction + head.offsets.shift
                if device[offsets.COUNT]:
                    own[1], own[2] = device[offsets.LABEL], device[offsets.MEAN]
            own[3], own[4] = prediction - below * notes[SPREAD], prediction + above * notes[SPREAD]
        self.flag(answer, record, len(self.heads))

    @kernel
    def learn(
        self, record: Floats, labels: WeighedLabels, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        finite, (values, weight) = True, labels
        for k in range(len(self.heads)):
            head, row, label = self.heads[k], self.row_of(record, k), (values[k], weight)
            if not predicted:
                head.renew(row, spacing)
            if len(head.offsets.devices):
                label = _for_all_devices(head, record, row, label, spacing)
            finite &= head.learn(label, row, spacing, fresh, predicted)
        return finite


class Classification(Headed):
    """Classes are ranked as they are first learned, and a head tells one class from the rest.

    The first head is the second class's. The first class has the second head, which it needs only
    once there is a third. A label is a class's number. An answer is the likeliest, last and
    commonest class, then each class's probability, and then the flags.
    """

    ranked: Kept[Ints]  # the classes by rank
    tally: Kept[Ints]  # labels by rank
    known: Kept[int] = 0  # classes that have a rank
    last_time: Kept[float] = -math.inf
    last_class: Kept[float] = math.nan
    calibration: Calibration
    scores: Floats  # by rank
    chances: Floats

    @classmethod
    def of(cls, recipe: Recipe, heads: Sequence[Head], labels: int, **own: Any) -> Self:
        whole, real = np.zeros(0, int), np.zeros(0)
        by_rank = {"ranked": whole, "tally": whole, "scores": real, "chances": real}
        return super().of(recipe, heads, labels, calibration=Calibration.new(), **by_rank)

    def blank(self, recipe: Recipe) -> Self:
        agent = super().blank(recipe)
        agent.add_classes(recipe, self.ranked.size)
        return agent

    def add_classes(self, recipe: Recipe, classes: int) -> None:
        """Have room for this many classes."""
        extra = (0, classes - self.ranked.size)
        self.ranked, self.tally = np.pad(self.ranked, extra), np.pad(self.tally, extra)
        self.scores, self.chances = np.zeros(classes), np.zeros(classes)
        self.add_heads(recipe, heads_for(classes))

    def takes(self, labels: Floats) -> bool:
        known, classes = set(self.ranked[: self.known]), set(range(self.ranked.size))
        return len(known) == self.known and known | set(labels[~np.isnan(labels)]) <= classes

    @kernel
    def report(self, answer: Floats, record: Floats, level: float) -> None:
        fill(answer, 0.0 if self.known else math.nan)
        table = self.read_scores(record)
        chances, best, most = span(self.chances, 0, self.known), -1.0, 0
        self.calibration.apply(chances, self.scores, table)
        for rank in range(self.known - 1, -1, -1):
            answer[3 + self.ranked[rank]] = chances[rank]
            if chances[rank] >= best:
                answer[0], best = self.ranked[rank], chances[rank]
            if self.tally[rank] >= most:
                answer[2], most = self.ranked[rank], self.tally[rank]
        answer[1] = self.last_class
        self.flag(answer, record, 1)

    @kernel
    def learn(
        self, record: Floats, labels: WeighedLabels, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        t, label, rank = record[records.TIME], labels[0][0], 0
        if not math.isnan(label):
            while rank < self.known and self.ranked[rank] != label:
                rank += 1
            if rank < self.known:
                table, chances = self.read_scores(record), span(self.chances, 0, self.known)
                self.calibration.record(chances, self.scores, table, rank)
            self.ranked[rank], self.known = int(label), max(self.known, rank + 1)
            self.tally[rank] += 1
            if t >= self.last_time:
                self.last_time, self.last_class = t, label
        finite = True
        for k in range(heads_for(self.known)):
            y = math.nan if math.isnan(label) else 1.0 if k == head_of(rank) else -1.0
            row = self.row_of(record, k)
            finite &= self.heads[k].learn((y, labels[1]), row, spacing, fresh, predicted)
        return finite

    @kernel
    def read_scores(self, record: Floats) -> int:
        """Fill in each class's score, from −1 to 1, and say if the row came just after a label."""
        first = self.row_of(record, 0)[0]
        for rank in range(self.known):
            score = math.nan
            if head_of(rank) < heads_for(self.known):
                notes = self.row_of(record, head_of(rank))[0]
                score = math.nan if math.isnan(notes[NEWS]) else notes[PREDICTION]
            if math.isnan(score):
                score = -1.0 if rank else -first[PREDICTION]
            self.scores[rank] = score
        return int(first[NEWS] == 1.0)


@kernel
def heads_for(classes: int) -> int:
    """How many heads this many classes need."""
    return classes if classes > 2 else 1 if classes else 0


@kernel
def head_of(rank: int) -> int:
    """The head of the class of this rank."""
    return rank if rank > 1 else 1 - rank
