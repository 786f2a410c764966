"""What is done to answers on their way out. It is no part of the agent, so no replay undoes it."""

import math

import numpy as np

from leastaction.engine.agent import Agent
from leastaction.engine.records import DEVICE, SPACING, TIME
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

_ESTIMATE, _HELD, _END, _EACH = range(4)  # of a target: what is held back of it, and until when


class Spec(State):
    """The limits of each target's specification, if it has any."""

    limits: Floats = np.zeros((0, 2))


class Ramp(State):
    """It lets each change of the agent enter the answers over a length of time, which may be 0.

    A device's last row is predicted again before its next. Whatever has changed that prediction is
    held back, be it a label, a correction or a late row, and what the inputs do is not.
    """

    length: float = 0.0
    last: Kept[Floats] = np.zeros((0, 0))  # each device's record
    courses: Kept[Floats] = np.zeros((0, 0))  # a row a device
    course: Floats = np.zeros((0, _EACH))  # that of the row in hand, a row a target
    estimates: Floats = np.zeros(0)

    def fit(self, length: float, devices: int, record: int, targets: int) -> None:
        """Have this length, and room. Records that have grown must have been grown here too."""
        devices, self.length = devices if length else 0, length
        for name, width in ("last", record), ("courses", targets * _EACH):
            new, old = np.full((devices, width), math.nan), getattr(self, name)[:devices, :width]
            new[: len(old), : old.shape[1]] = old
            setattr(self, name, new)
        self.course, self.estimates = np.zeros((targets, _EACH)), np.zeros(targets)

    @kernel
    def measure(self, agent: Agent, scratch: Floats, t: float, device: int) -> None:
        """Work out what is still held back at a time."""
        assign(self.course, self.courses[device])
        assign(scratch, self.last[device])
        if not math.isnan(scratch[TIME]):
            agent.predict(scratch, 1.0 if math.isnan(scratch[SPACING]) else scratch[SPACING], True)
            agent.estimate(self.estimates, scratch)
        for k in range(len(self.course)):
            own, then = self.course[k], scratch[TIME]
            jump = self.estimates[k] - own[_ESTIMATE]
            if math.isnan(jump):  # it had not learned anything, so there was no estimate
                own[_HELD], own[_END] = 0.0, -math.inf
            elif jump:
                own[_HELD], own[_END] = own[_HELD] - jump, then + self.length
            own[_HELD] *= (own[_END] - t) / (own[_END] - then) if t < own[_END] else 0.0

    @kernel
    def apply(self, agent: Agent, answer: Floats, record: Floats) -> None:
        """Hold that back of the answer to the row just predicted."""
        agent.estimate(self.estimates, record)
        for k in range(len(self.course)):
            own = self.course[k]
            own[_ESTIMATE] = self.estimates[k]
            if not math.isnan(own[_ESTIMATE]):
                agent.replace(answer, record, k, own[_ESTIMATE] + own[_HELD])

    @kernel
    def keep(self, record: Floats) -> None:
        """Count the row in hand as answered."""
        device = int(record[DEVICE])
        assign(self.last[device], record)
        assign(self.courses[device], span(self.course, 0, self.course.size))
