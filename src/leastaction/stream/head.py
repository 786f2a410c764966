"""The learner of one target on scaled features."""

import math

import numpy as np

from leastaction.laws.law import Law, Motion
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.stream.interval import Interval
from leastaction.stream.scaling import DEVIATION, MEAN, Scales, standard

# The notes that a head makes on each row.
PREDICTION, SPREAD, AGE = range(3)
NOTES = 3

_RUNAWAY = 1e4  # standard deviations


class Head(State):
    """It sleeps, and predicts 0, until its first label."""

    binary: bool  # the target is ±1, and is not scaled
    motion: Motion
    forces: Forces
    target: Scales
    interval: Interval
    label: Floats
    labels: Kept[int] = 0
    last_time: Kept[float] = -math.inf
    last_label: Kept[float] = math.nan
    mean: Kept[float] = math.nan

    @classmethod
    def of(cls, network: Network, law: Law, binary: bool) -> "Head":
        """A head that has seen no label."""
        return cls(
            binary=binary,
            motion=law._start(network),
            forces=Forces.of(None, network),
            target=Scales.of(1),
            interval=Interval.new(),
            label=np.zeros(1),
        )

    @kernel
    def guess(
        self, notes: Floats, features: Floats, t: float, spacing: float, fresh: bool
    ) -> float:
        """Note a prediction for a row. A result above 1 is divergence."""
        if not self.labels:
            notes[PREDICTION], notes[SPREAD], notes[AGE] = 0.0, math.inf, math.nan
            return 0.0
        self.motion.look(features, t, spacing, fresh)
        output, statistics = self.motion.net.out[0], self.target.kept[0]
        notes[PREDICTION] = (
            output if self.binary else statistics[MEAN] + statistics[DEVIATION] * output
        )
        notes[AGE] = (t - self.last_time) / spacing
        notes[SPREAD] = self.interval.spread(notes[AGE])
        return float(abs(output) / _RUNAWAY)

    @kernel
    def study(
        self,
        y: float,
        row: tuple[Floats, Floats, float],
        spacing: float,
        fresh: bool,
        looked: bool,
    ) -> bool:
        """Learn a label, or NaN, for a row's notes, features and time. False is divergence."""
        notes, features, t = row
        labelled = not math.isnan(y)
        if not labelled and (self.motion.rests or not self.labels or not fresh):
            return True
        if not (looked and self.labels):
            self.motion.look(features, t, spacing, fresh)
        self.label[0] = y
        if labelled and not self.binary:
            self.target.consider(0, y)
            self.label[0] = standard(self.target.next[0], y, 10.0)
        self.forces.evaluate(self.motion.net.out, self.label)
        if not self.motion.respond(self.forces, t):
            return False
        if labelled:
            self.target.adopt()
            if not math.isnan(notes[AGE]):
                self.interval.record(y - notes[PREDICTION], notes[SPREAD], notes[AGE])
            self.labels += 1
            self.mean = y if self.labels == 1 else self.mean + (y - self.mean) / self.labels
            if t >= self.last_time:
                self.last_time, self.last_label = t, y
        return True
