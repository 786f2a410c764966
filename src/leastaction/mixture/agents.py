"""What the agents behind `Regressor` and `Classifier` share: a head for each target or class."""

import math
from collections.abc import Sequence
from typing import Any, Self

from leastaction.engine import records
from leastaction.engine.agent import Agent
from leastaction.mixture.flags import FLAGS, OK, STALE, STATUS, UNTRAINED, raise_flags
from leastaction.mixture.head import TRAINED, Head
from leastaction.mixture.moments import standard
from leastaction.mixture.notes import (
    ADDED,
    AGE,
    MEMBERS,
    PREDICTION,
    SPREAD,
    WIDENED,
    HeadRecord,
)
from leastaction.mixture.recipe import Recipe
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats

_FURTHEST = 5.0  # standard deviations, or spreads
_HEARD = 0.2  # the share in a prediction from which a head raises flags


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
        for new, own in zip(heads, self.heads, strict=True):
            new.tell(own.reader.roles)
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

    @property
    def answering(self) -> tuple[Head, ...]:
        """The heads, but for any spares."""
        return self.heads

    @property
    def leading(self) -> tuple[Head, ...]:
        """Those, or in the place of one that has only just begun, its spare."""
        return self.heads

    @property
    def answer_size(self) -> int:
        """The length of its answer to a row."""
        raise NotImplementedError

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
                predict_device(head, record, row[0])
                widening, row[0][ADDED] = math.sqrt(1.0 + head.offsets.variance), head.offsets.shift
                row[0][SPREAD], row[0][WIDENED] = (
                    widening * row[0][SPREAD],
                    widening * row[0][WIDENED],
                )
        self.join(record)
        return size

    @kernel
    def join(self, record: Floats) -> None:
        """Put together the predictions of heads that are for one target."""

    @kernel
    def share_of(self, k: int) -> float:
        """The k-th head's share in its target's last prediction."""
        return 1.0

    @kernel
    def flag(self, answer: Floats, record: Floats, judged: int) -> None:
        """Write the flags at an answer's end. The first so many heads must have enough labels."""
        flags = span(answer, answer.size - FLAGS, FLAGS)
        fill(flags, OK)
        imagined = record[records.NUMBER] == records.IMAGINED  # so its gap is no wait for a label
        ahead = record[records.GAP] / record[records.SPACING] if imagined else 0.0
        for k in range(len(self.heads)):
            head, notes = self.heads[k], self.row_of(record, k)[0]
            heard = self.share_of(k) > _HEARD
            if head.history.count >= TRAINED:
                if heard or k < self.label_count:  # only that one can blame a base
                    raise_flags(flags, head.reader, head.usual_error())
                if heard and k < judged and head.reader.watch.is_stale(notes[AGE] - ahead):
                    flags[STATUS] = max(flags[STATUS], STALE)
            elif heard and k < judged:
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
def predict_device(head: Head, record: Floats, notes: Floats) -> float:
    """Have a head's offsets predict for a record's device, and return their u."""
    u = standard(head.target, notes[PREDICTION], _FURTHEST)
    head.offsets.predict(int(record[records.DEVICE]), record[records.TIME], u)
    return u
