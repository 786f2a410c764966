"""The agent behind `Learner`: one network under one law, on the inputs as they come."""

import math

from leastaction.engine.agent import Agent
from leastaction.engine.records import TIME
from leastaction.laws.law import Law, Motion
from leastaction.native.algebra import assign, combine
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.potential import Potential

_RUNAWAY = 1e6  # an output this many times larger than all the data has diverged


class Bare(Agent):
    """A record's features are the inputs themselves."""

    motion: Motion
    forces: Forces
    largest: Kept[float] = 1.0  # of the inputs and labels so far, and of the first outputs
    largest_now: float = 1.0
    followed: Kept[float] = -math.inf

    @classmethod
    def of(cls, network: Network, law: Law, potential: Potential | None) -> "Bare":
        """Start a law on a network."""
        motion, forces = law._start(network), Forces.of(potential, network)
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

    @kernel
    def predict(self, record: Floats, spacing: float, fresh: bool) -> float:
        x = self.parts(record)[0]
        self.motion.predict_row(x, record[TIME], spacing, fresh)
        outputs = self.motion.net.out
        self.largest_now = _largest(x, self.largest)
        if math.isinf(self.motion.time):
            self.largest_now = _largest(outputs, self.largest_now)
        self.forces.show(outputs)
        return _largest(outputs, 0.0) / _RUNAWAY / self.largest_now

    @kernel
    def report(self, answer: Floats, record: Floats, level: float) -> None:
        assign(answer, self.forces.shown)

    @kernel
    def adopt(self, record: Floats) -> None:
        self.largest = max(self.largest, self.largest_now)
        self.motion.time = min(self.motion.time, record[TIME])  # motion starts at the first row

    @kernel
    def learn(
        self, record: Floats, labels: Floats, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        t = record[TIME]
        if not predicted:
            self.motion.predict_past_row(self.parts(record)[0], t, spacing, fresh)
        self.forces.evaluate(self.motion.net.out, labels)
        if fresh:
            self.follow(self.motion.net.out, t)
            self.forces.add_knowledge(t, self.motion.net.out)
        largest = max(self.largest, self.largest_now) if predicted else self.largest
        for label in labels:
            if abs(label) > largest:
                largest = abs(label)
        self.motion.reach = _RUNAWAY * largest
        if not self.motion.learn_row(self.forces, t):
            return False
        self.largest = largest
        return True

    @kernel
    def follow(self, outputs: Floats, t: float) -> None:
        """Move a Coherence's leaky mean towards the outputs, through the gap since the last row."""
        trace = self.forces.trace
        if self.forces.trace_time:
            lasting = math.exp(-(t - self.followed) / self.forces.trace_time)
            combine(trace, trace, -1.0, outputs)
            combine(trace, outputs, lasting, trace)
            self.followed = t


@kernel
def _largest(values: Floats, least: float) -> float:
    """The greatest size among some values and a floor, or NaN if any is NaN."""
    total = 0.0
    for i in range(values.size):
        least = max(least, abs(values[i]))
        total += values[i]
    return math.nan if math.isnan(total) else least
