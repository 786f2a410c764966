"""The agent behind `Learner`: one network under one law, on the inputs as they come."""

import math

import numpy as np

from leastaction.engine.agent import Agent, WeighedLabels
from leastaction.engine.records import TIME
from leastaction.errors import InputError
from leastaction.laws.law import Law, Motion
from leastaction.native.algebra import assign, exceeds
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept
from leastaction.network.editing import GraphEdit
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.potential import Potential, is_likelihood

RUNAWAY = 1e6  # an output this many times larger than all the data has diverged


class Bare(Agent):
    """A record's features are the inputs themselves."""

    motion: Motion
    forces: Forces
    largest: Kept[float] = 1.0  # of the inputs and labels so far, and of the first outputs
    largest_now: float = 1.0

    @classmethod
    def of(cls, network: Network, law: Law, potential: Potential | None) -> "Bare":
        """Start a law on a network."""
        if is_likelihood(potential):
            law = law._for_likelihood(network._fan_ins())
        motion = law._start(network)
        motion.may_wait = True
        forces = Forces.of(potential, network, motion, curved=law._reads_curvature)
        if forces.written.pull_residuals.size and type(motion).pull is Motion.pull:
            raise InputError(f"{law!r} has no `pull`, so its potential can see only the outputs")
        has_knowledge = len(forces.bands) or forces.trace_time or forces.written.wanted
        return cls(
            needs_spacing=motion.needs_spacing,
            rests=motion.rests and not has_knowledge,
            label_count=network.outputs,
            feature_count=network.inputs,
            note_count=0,
            motion=motion,
            forces=forces,
        )

    def inherit(self, old: "Bare", edit: GraphEdit) -> None:
        """Take over all that an agent has learned, whose graph has been changed into this one."""
        motion, forces = self.motion, self.forces
        motion.inherit(old.motion, edit.weights, edit.neurons)
        motion.displace(motion.net.stored("weights", edit.shift))
        motion.place_neurons(edit.network)
        self.largest = old.largest
        forces.trace, forces.followed = old.forces.trace, old.forces.followed
        if (previous := old.forces.written.previous).size:
            inputs = previous[1 : 1 + edit.network.inputs]
            forces.written.previous[:] = (
                previous[0],
                *edit.network._neurons_at(np.nan_to_num(inputs)),
            )

    @kernel
    def predict(self, record: Floats, spacing: float, fresh: bool) -> float:
        x = self.parts(record)[0]
        self.motion.predict_row(x, record[TIME], spacing, fresh)
        outputs = self.motion.net.out
        self.largest_now = self.largest
        if exceeds(x, self.largest, if_nan=True):  # which is rare, and far quicker to find out
            self.largest_now = _largest(x, self.largest)
        if math.isinf(self.motion.time):
            self.largest_now = _largest(outputs, self.largest_now)
        self.forces.show(outputs)
        return _largest(outputs, 0.0) / RUNAWAY / self.largest_now

    @kernel
    def finish(self) -> None:
        self.motion.finish()

    @kernel
    def report(self, answer: Floats, record: Floats, level: float, limits: Floats) -> None:
        assign(answer, self.forces.shown)

    @kernel
    def adopt(self, record: Floats) -> None:
        self.largest = max(self.largest, self.largest_now)
        self.motion.time = min(self.motion.time, record[TIME])  # motion starts at the first row

    @kernel
    def learn(
        self, record: Floats, labels: WeighedLabels, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        t = record[TIME]
        if not predicted:
            self.motion.predict_past_row(self.parts(record)[0], t, spacing, fresh)
        self.forces.expand(t, self.motion.net.out, labels[0], labels[1], fresh)
        largest = max(self.largest, self.largest_now) if predicted else self.largest
        for label in labels[0]:
            if abs(label) > largest:
                largest = abs(label)
        self.motion.reach = RUNAWAY * largest
        written = self.forces.written
        for k in range(written.pulls):
            if not self.motion.is_tame(written.pull_residuals[k], written.pull_slopes[k]):
                return False
        if not self.motion.learn_row(self.forces, t):
            return False
        for k in range(written.pulls):
            self.motion.pull(written.pull_slopes[k], written.pull_residuals[k])
        self.largest = largest
        return True


@kernel
def _largest(values: Floats, least: float) -> float:
    """The greatest size among some values and a floor, or NaN if any is NaN."""
    total = 0.0
    for i in range(values.size):
        least = max(least, abs(values[i]))
        total += values[i]
    return math.nan if math.isnan(total) else least
