"""A head's networks, which learn a standardised target from scaled features."""

import copy
import math
from collections.abc import Hashable
from functools import lru_cache
from typing import cast

import numpy as np

from leastaction.laws.law import Motion
from leastaction.mixture.history import HISTORY
from leastaction.mixture.link import CLIP, Link, Skew
from leastaction.mixture.moments import DEVIATION, MEAN, standard
from leastaction.mixture.notes import LATEST, NEWS, HeadRecord
from leastaction.mixture.recipe import LEADING, OFFSETS, Recipe
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, State
from leastaction.network.forces import Forces
from leastaction.network.network import Network

_RUNAWAY = 1e4  # standard deviations
_NEW = 0.3  # the share of each measurement in an influence's square
_MOST_COPIED = 100  # inputs, beyond which blank networks are too large to keep

TwoFloats = tuple[float, float]


class NoNetworks(State):
    """What a head has in their place under the Green law, so that none of them is compiled."""

    size: int = 0
    rests: bool = True
    needs_spacing: bool = False

    def widen(self, recipe: Recipe, old_inputs: int, inputs: int, units: int) -> None:
        """Have more inputs, whose arcs start at 0."""

    @kernel
    def predict(
        self, out: Floats, row: HeadRecord, statistics: Floats, spacing: float, fresh: bool
    ) -> float:
        """Write each one's prediction for the row last shown. A result above 1 is divergence."""
        return 0.0

    @kernel
    def show(self, scaled: Floats, notes: Floats, statistics: Floats) -> None:
        """Put a row's scaled features before the networks."""

    @kernel
    def forget_range(self) -> None:
        """Take the labels to come on a scale of their own."""

    @kernel
    def learn(
        self, label: TwoFloats, row: HeadRecord, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        """Learn a standardised target or NaN, with its weight, for the row last shown.

        False is divergence.
        """
        return True

    @kernel
    def follow(self, influences: Floats, t: float, spacing: float) -> None:
        """Bring the inputs' influences up to date, by moving each in the row last shown."""

    @kernel
    def count_label(self, y: float, statistics: Floats) -> None:
        """Take in a label that the statistics already count."""


class Networks(NoNetworks):
    """Each has a link of its own to the target."""

    members: tuple[Motion, ...]
    links: tuple[Link, ...]
    follows: Ints  # 1 for each that sees the last labels, and so serves only just after one
    skew: Skew
    binary: bool
    seen: int  # features of an input
    forces: Forces
    shown: Floats  # their inputs
    label: Floats

    @classmethod
    def of(cls, recipe: Recipe, inputs: int, binary: bool, units: int) -> "Networks":
        """Networks that have seen no label. A fleet needs many alike, and a copy is quicker."""
        if recipe.law is not None or recipe.hidden is not None or inputs > _MOST_COPIED:
            return cls._built(recipe, inputs, binary, units)
        hashable = cast(Hashable, recipe._replace(members=tuple(recipe.members)))
        return copy.deepcopy(_remembered(hashable, inputs, binary, units))

    @classmethod
    def _built(cls, recipe: Recipe, inputs: int, binary: bool, units: int) -> "Networks":
        networks, members = zip(*recipe.start(inputs, units), strict=True)
        return cls(
            size=len(members),
            rests=members[0].rests,
            needs_spacing=members[0].needs_spacing,
            members=members,
            links=recipe.links(binary),
            follows=np.array(recipe.followers, int),
            skew=Skew(),
            binary=binary,
            seen=recipe.seen,
            forces=Forces.of(None, networks[0]),
            shown=np.ones(networks[0].inputs),
            label=np.zeros(1),
        )

    def widen(self, recipe: Recipe, old_inputs: int, inputs: int, units: int) -> None:
        networks, members = zip(*recipe.start(inputs, units), strict=True)
        earlier = (network for network, _ in recipe.start(old_inputs, units))
        for new, old, wide, narrow in zip(members, self.members, networks, earlier, strict=True):
            weights, neurons = _places(narrow, wide)
            new.inherit(old, weights, neurons)
        self.members, self.shown = members, np.ones(networks[0].inputs)

    @kernel
    def predict(
        self, out: Floats, row: HeadRecord, statistics: Floats, spacing: float, fresh: bool
    ) -> float:
        size = 0.0
        for k in range(self.size):
            output = 0.0
            if self.serves(k, row[0]):
                self.members[k].predict_row(self.shown, row[2], spacing, fresh)
                output = self.members[k].net.out[0]
            size += abs(output)
            output = self.links[k].target_of(output, self.skew)
            out[k] = output if self.binary else statistics[MEAN] + statistics[DEVIATION] * output
        return float(size / self.size / _RUNAWAY)

    @kernel
    def forget_range(self) -> None:
        self.skew.lowest, self.skew.highest = math.inf, -math.inf

    @kernel
    def show(self, scaled: Floats, notes: Floats, statistics: Floats) -> None:
        shown, leading = self.shown, self.shown.size - scaled.size
        assign(span(shown, leading, scaled.size), scaled)
        if leading == LEADING and notes[NEWS] == 1.0:
            for i in range(HISTORY):
                shown[OFFSETS + i] = standard(statistics, notes[LATEST + i], CLIP)

    @kernel
    def learn(
        self, label: TwoFloats, row: HeadRecord, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        target, weight = label
        for k in range(self.size):
            member = self.members[k]
            if self.serves(k, row[0]):
                if not predicted:
                    member.predict_past_row(self.shown, row[2], spacing, fresh)
                self.label[0] = self.links[k].label_for(member.net.out[0], target, self.skew)
                self.forces.evaluate(member.net.out, self.label)
                self.forces.weigh(weight)
                if not member.learn_row(self.forces, row[2]):
                    return False
        return True

    @kernel
    def follow(self, influences: Floats, t: float, spacing: float) -> None:
        member, shown = self.members[0], self.shown
        leading, usual = shown.size - influences.size * self.seen, 0.0
        for i in range(-1, influences.size):  # the first pass moves nothing
            own = span(shown, leading + max(i, 0) * self.seen, self.seen if i >= 0 else 0)
            step = -1.0 if i >= 0 and own[0] > 0.0 else 1.0
            for k in range(own.size):
                own[k] += step
            member.predict_row(shown, t, spacing, False)
            for k in range(own.size):
                own[k] -= step
            if i < 0:
                usual = member.net.out[0]
            else:
                square = min((member.net.out[0] - usual) ** 2, CLIP**2)
                influences[i] = math.sqrt(influences[i] ** 2 + _NEW * (square - influences[i] ** 2))

    @kernel
    def count_label(self, y: float, statistics: Floats) -> None:
        self.skew.add(y, statistics)

    @kernel
    def serves(self, k: int, notes: Floats) -> bool:
        """Whether the k-th network takes part in a row."""
        return bool(notes[NEWS] == 1.0 or not self.follows[k])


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


# Blank networks by recipe and shape. Each is only ever copied, and never learns.
_remembered = lru_cache(maxsize=8)(Networks._built)
