"""The agent behind `Regressor`."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

from leastaction.codes import is_code
from leastaction.engine import records
from leastaction.engine.agent import WeighedLabels
from leastaction.mixture import offsets
from leastaction.mixture.agents import Headed, predict_device
from leastaction.mixture.flags import FLAGS
from leastaction.mixture.head import TRAINED, Head
from leastaction.mixture.members.networks import TwoFloats
from leastaction.mixture.moments import DEVIATION
from leastaction.mixture.notes import (
    ADDED,
    MEMBERS,
    NEWS,
    PREDICTION,
    SPREAD,
    TAUGHT,
    HeadRecord,
)
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.spares import Spares
from leastaction.mixture.trials import NO_GROUP
from leastaction.native.algebra import fill
from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats

# A target's part of an answer. Three more places are left empty, for a forecast and its interval.
PREDICTED, LAST_LABEL, MEAN_LABEL, LOWER, UPPER, OFF_SPEC, AHEAD = range(7)
EACH = AHEAD + 3

_FAILED = 3.0  # deviations or spreads, by which a device that shares is off if it has failed


class Regression(Headed):
    """A head a target, and then perhaps their spares. An answer is `EACH` a target, and flags."""

    spares: Spares

    @classmethod
    def of(cls, recipe: Recipe, heads: Sequence[Head], labels: int, **own: Any) -> Self:
        return super().of(recipe, heads, labels, spares=Spares.of(labels))

    @property
    def answering(self) -> tuple[Head, ...]:
        return self.heads[: self.label_count]

    @property
    def leading(self) -> tuple[Head, ...]:
        pairs = zip(self.answering, self.heads[-self.label_count :], strict=True)
        return tuple(
            spare if is_behind(own.history.count, spare.history.count) else own
            for own, spare in pairs
        )

    @property
    def answer_size(self) -> int:
        return EACH * self.label_count + FLAGS

    def add_targets(self, recipe: Recipe, targets: int) -> None:
        """Have this many targets."""
        self.add_heads(recipe, targets)
        self.label_count, self.spares = targets, Spares.of(targets)

    def add_spares(self) -> None:
        """Give each target a spare head, which starts from what its own has learned."""
        self.heads, self.note_count = self.heads + copy.deepcopy(self.heads), 2 * self.note_count

    @kernel
    def join(self, record: Floats) -> None:
        for k in range(len(self.heads) - self.label_count):
            own, spare = self.row_of(record, k)[0], self.row_of(record, self.label_count + k)[0]
            had, every = self.heads[k].history.count, self.heads[self.label_count + k].history.count
            reader = self.heads[k].reader
            alone = (reader.baseless and not reader.based) or is_behind(had, every)
            share = self.spares.weigh(k, alone, had / every if had < every else 1.0)
            own[ADDED] += share * (spare[PREDICTION] + spare[ADDED] - own[PREDICTION] - own[ADDED])

    @kernel
    def share_of(self, k: int) -> float:
        share = self.spares.shares[k % self.label_count]
        return float(1.0 - share if k < self.label_count else share)

    @kernel
    def report(self, answer: Floats, record: Floats, level: float, limits: Floats) -> None:
        for k in range(self.label_count):
            head = self.heads[len(self.heads) - self.label_count + k]  # it has had every label
            own, notes = span(answer, EACH * k, EACH), self.row_of(record, k)[0]
            fill(own, math.nan)
            own[PREDICTED] = own[LOWER] = own[UPPER] = notes[PREDICTION] + notes[ADDED]
            own[LAST_LABEL], own[MEAN_LABEL] = head.history.latest[0], head.history.mean
            if len(head.offsets.devices):
                device = head.offsets.devices[int(record[records.DEVICE])]
                if device[offsets.COUNT]:
                    own[LAST_LABEL], own[MEAN_LABEL] = device[offsets.LABEL], device[offsets.MEAN]
            if k < len(limits) and not math.isnan(limits[k, 0]):
                own[OFF_SPEC] = 0.0
        for k in range(len(self.heads)):
            target, interval, share = k % self.label_count, self.heads[k].interval, self.share_of(k)
            own, spread = span(answer, EACH * target, EACH), self.row_of(record, k)[0][SPREAD]
            below, above = interval.ends(level)
            if share:
                own[LOWER] -= share * below * spread
                own[UPPER] += share * above * spread
            if share and not math.isnan(own[OFF_SPEC]):
                room = own[PREDICTED] - limits[target, 0], limits[target, 1] - own[PREDICTED]
                own[OFF_SPEC] += share * interval.chance_outside(room, spread)
        self.flag(answer, record, len(self.heads))

    @kernel
    def estimate(self, out: Floats, record: Floats) -> None:
        for k in range(len(self.heads)):
            head, notes = self.heads[k], self.row_of(record, k)[0]
            if k < self.label_count:
                out[k] = notes[PREDICTION] + notes[ADDED] if head.history.count else math.nan
            if notes[NEWS] == 1.0 and head.blends[1].count:
                answers = span(notes, MEMBERS, head.answers.size)
                change = head.blends[0].mean(answers) - head.blends[1].mean(answers)
                out[k % self.label_count] += self.share_of(k) * change

    @kernel
    def replace(self, answer: Floats, record: Floats, k: int, prediction: float) -> None:
        own, notes = span(answer, EACH * k, EACH), self.row_of(record, k)[0]
        change, own[PREDICTED] = prediction - own[PREDICTED], prediction
        own[LOWER], own[UPPER] = own[LOWER] + min(change, 0.0), own[UPPER] + max(change, 0.0)
        notes[ADDED] += change

    @kernel
    def learn(
        self, record: Floats, labels: WeighedLabels, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        finite, (values, weight) = True, labels
        for k in range(len(self.heads)):
            head, row, target = self.heads[k], self.row_of(record, k), k % self.label_count
            label = values[target], weight
            if not predicted:
                head.renew(row, spacing)
            if len(head.offsets.devices):
                label = _for_all_devices(head, record, row, label, spacing)
            finite &= head.learn(label, row, spacing, fresh, predicted)
            if k != target and row[0][TAUGHT] > 0.0 and not self.heads[target].reader.baseless:
                own, unit = self.row_of(record, target)[0], head.target[DEVIATION]
                errors = (label[0] - own[PREDICTION]) / unit, (label[0] - row[0][PREDICTION]) / unit
                self.spares.score(target, *errors)
        return finite


@inline
def is_behind(labels: int, spare_labels: int) -> bool:
    """Whether a head has too few labels to answer, as its base came long after its spare began."""
    return labels < TRAINED and spare_labels - labels >= (TRAINED if labels else 1)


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
    u = predict_device(head, record, notes)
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
