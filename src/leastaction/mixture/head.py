"""The learner of one target on scaled features: a mixture of networks, or a single one."""

import math

import numpy as np

from leastaction.laws.law import Motion
from leastaction.mixture.blend import Blend
from leastaction.mixture.history import HISTORY, History
from leastaction.mixture.interval import Interval
from leastaction.mixture.link import CLIP, Link, Skew
from leastaction.mixture.recipe import LEADING, OFFSETS, Recipe
from leastaction.mixture.scaling import DEVIATION, MEAN, Scales, standard
from leastaction.native.algebra import assign, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State
from leastaction.network.forces import Forces
from leastaction.network.network import Network

# A head's notes on a row. The last two are the starts of the history and the members' predictions.
PREDICTION, SPREAD, AGE, NEWS, SPIKED, LATEST = range(6)
MEMBERS = LATEST + HISTORY

_RUNAWAY = 1e4  # standard deviations

HeadRecord = tuple[Floats, Floats, float]  # a head's notes, the features and the time


class Head(State):
    """It sleeps, and predicts 0, until its first label."""

    binary: bool  # the target is ±1, and is not scaled
    inputs: int
    units: int
    members: tuple[Motion, ...]
    links: tuple[Link, ...]
    blends: tuple[Blend, Blend]  # the second is for rows straight after a label
    history: History
    target: Scales
    skew: Skew
    interval: Interval
    wild: Kept[int] = 0  # labels that were passed over
    forces: Forces
    shown: Floats  # the members' inputs
    label: Floats
    errors: Floats

    @classmethod
    def of(cls, recipe: Recipe, inputs: int, binary: bool, units: int | None = None) -> "Head":
        """A head that has seen no label."""
        units = units or recipe.units_for(inputs)
        networks, members = zip(*recipe.start(inputs, units), strict=True)
        steady, target = [not follows for follows in recipe.followers], Scales.of(1)
        target.kept[0, DEVIATION] = binary
        return cls(
            binary=binary,
            inputs=inputs,
            units=units,
            members=members,
            blends=(Blend.of(steady, steady), Blend.of([True] * len(steady), steady)),
            history=History.new(),
            target=target,
            skew=Skew(),
            links=recipe.links(binary),
            interval=Interval.new(),
            forces=Forces.of(None, networks[0]),
            shown=np.ones(networks[0].inputs),
            label=np.zeros(1),
            errors=np.zeros(len(members)),
        )

    def widened(self, recipe: Recipe, inputs: int) -> "Head":
        """This head with more inputs, whose arcs start at 0."""
        networks, members = zip(*recipe.start(inputs, self.units), strict=True)
        earlier = (network for network, _ in recipe.start(self.inputs, self.units))
        for new, old, wide, narrow in zip(members, self.members, networks, earlier, strict=True):
            weights, neurons = _places(narrow, wide)
            new.inherit(old, np.argsort(new.net.order)[weights[old.net.order]], neurons)
        self.inputs, self.members, self.shown = inputs, members, np.ones(networks[0].inputs)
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
        self.show(row)
        predictions, size = span(notes, MEMBERS, len(self.members)), 0.0
        for k in range(predictions.size):
            output = 0.0
            if self.serves(k, notes):
                self.members[k].predict_row(self.shown, row[2], spacing, fresh)
                output = self.members[k].net.out[0]
            size += abs(output)
            output = self.links[k].target_of(output, self.skew)
            predictions[k] = statistics[MEAN] + statistics[DEVIATION] * output
            if self.binary:
                predictions[k] = min(max(output, -1.0), 1.0)
        blend = self.blends[1 if news and self.blends[1].count else 0]
        notes[PREDICTION] = blend.mean(predictions)
        if self.binary:
            notes[PREDICTION] = min(max(notes[PREDICTION], -1.0), 1.0)
        return float(size / predictions.size / _RUNAWAY)

    @kernel
    def learn(
        self, y: float, row: HeadRecord, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        """Learn a label, or NaN, for a row. False is divergence."""
        notes, _, t = row
        labelled = not math.isnan(y)
        if not labelled and (self.members[0].rests or not self.history.count or not fresh):
            return True
        if labelled and not self.binary and self.target.consider(0, y):
            self.target.adopt()
            self.wild += 1
            return True
        believed = target = y
        if labelled and not self.binary:
            error = y - notes[PREDICTION]
            tamed = self.interval.tamed(error, notes[SPREAD])
            believed = notes[PREDICTION] + tamed if abs(tamed) < abs(error) else y
            target = standard(self.target.next[0], believed, CLIP)
        if labelled and notes[SPIKED] == 1.0:  # its error is a wild input's, which was replaced
            believed = target = math.nan
        if not self.learn_members(
            target, row, spacing, fresh, predicted and self.history.count > 0
        ):
            return False
        if labelled:
            if not self.binary:
                self.target.adopt()
                self.skew.add(y, self.target.kept[0])
            self.score(believed, notes)
            self.history.add(t, y)
        return True

    @kernel
    def learn_members(
        self, target: float, row: HeadRecord, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        """Have the members learn a standardised target, or NaN."""
        if not predicted:
            self.show(row)
        for k in range(len(self.members)):
            member = self.members[k]
            if self.serves(k, row[0]):
                if not predicted:
                    member.predict_past_row(self.shown, row[2], spacing, fresh)
                self.label[0] = self.links[k].label_for(member.net.out[0], target, self.skew)
                self.forces.evaluate(member.net.out, self.label)
                if not member.learn_row(self.forces, row[2]):
                    return False
        return True

    @kernel
    def serves(self, k: int, notes: Floats) -> bool:
        """Whether the k-th member takes part in a row."""
        return bool(notes[NEWS] == 1.0 or self.blends[0].serves[k])

    @kernel
    def show(self, row: HeadRecord) -> None:
        """Put a row before the members."""
        notes, features, _ = row
        leading = self.shown.size - features.size
        assign(span(self.shown, leading, features.size), features)
        if leading == LEADING and notes[NEWS] == 1.0:
            for i in range(HISTORY):
                self.shown[OFFSETS + i] = standard(self.target.kept[0], notes[LATEST + i], CLIP)

    @kernel
    def score(self, y: float, notes: Floats) -> None:
        """Compare what was issued for a row with its label."""
        deviation = self.target.kept[0, DEVIATION]
        if math.isnan(y + notes[AGE]) or deviation == 0.0:
            return
        for k in range(self.errors.size):
            self.errors[k] = min(max((y - notes[MEMBERS + k]) / deviation, -CLIP), CLIP)
        self.blends[int(notes[NEWS] == 1.0)].score(self.errors)
        if not self.blends[0].count:
            self.blends[0].borrow(self.blends[1])
        if not self.binary:
            self.interval.record(y - notes[PREDICTION], notes[SPREAD], notes[AGE])


def _places(narrow: Network, wide: Network) -> tuple[Ints, Ints]:
    """Where a network's weights, and its neurons, are in the same network with more inputs."""
    neurons = np.arange(narrow.neurons + 1)  # the last is the biases' constant
    neurons[narrow.inputs :] += wide.inputs - narrow.inputs
    weights, offset = [], 0
    for old, new in zip(narrow._groups, wide._groups, strict=True):
        arcs = np.searchsorted(new.sources, np.append(neurons[old.sources], wide.neurons))
        weights.append(offset + np.add.outer(np.arange(new.width) * (new.sources.size + 1), arcs))
        offset += new.size
    return np.concatenate(weights, axis=None), neurons
