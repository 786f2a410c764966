"""The one compiled row loop."""

import math

import numpy as np

from leastaction.engine.agent import Agent
from leastaction.engine.clock import Clock
from leastaction.engine.waiting import Pending, Recent, rounded_up
from leastaction.native.algebra import assign, scale
from leastaction.native.compiler import Entry, kernel
from leastaction.native.state import Floats, Kept, State

# What to do with a batch's rows. PRESENT predicts with no time passing since the last row.
STEP, LABEL, PREDICT, PRESENT = range(4)
# How the loop ended. With OVERDUE, a prediction needs labels that have yet to be learned.
DONE, DIVERGED, CRAMPED, OUTGROWN, OVERDUE, REFUSED = range(6)

LARGEST = 1e150  # of an input or a label, whose square must be a float too


class Batch(State):
    """Rows on their way through the loop, and their answers."""

    task: int = STEP
    level: float = 0.9
    done: int = 0
    times: Floats
    inputs: Floats
    labels: Floats
    known_at: Floats
    answers: Floats


class Stream(State):
    """Everything that a learner knows."""

    agent: Agent
    clock: Clock
    recent: Recent
    pending: Pending
    record: Floats
    labels: Kept[int] = 0  # labelled rows learned
    missed: Kept[int] = 0  # labels that found no row, or no room to wait

    @classmethod
    def of(cls, agent: Agent, spacing: float | None, buffer: int) -> "Stream":
        """A stream that has seen no row."""
        width = sum(agent.parts)
        return cls(
            agent=agent,
            clock=Clock.of(spacing),
            recent=Recent(limit=buffer, records=np.zeros((min(buffer, 16), width))),
            pending=Pending(
                limit=buffer,
                records=np.zeros((0, width)),
                tickets=np.zeros((0, 3)),
                slots=np.zeros(0, int),
            ),
            record=np.zeros(width),
        )

    def counts(self) -> dict[str, int]:
        """The rows so far, and the fates of their labels."""
        waiting = int((~np.isnan(self._waiting())).any(axis=1).sum())
        counts = {"rows": self.clock.rows, "labels": self.labels, "missed": self.missed}
        return counts | {"waiting": waiting} | self.agent.counts()

    def is_sound(self) -> bool:
        """Whether the counts and indices that kernels follow unchecked are in range."""
        pending, clock = self.pending, self.clock
        return (
            min(self.recent.count, len(self.recent.records) - 1, clock.gaps) >= 0
            and np.array_equal(np.sort(clock.latest), clock.ascending)
            and 0 <= pending.count <= len(pending.records) == len(pending.tickets)
            and np.array_equal(np.sort(pending.slots), np.arange(len(pending.records)))
            and self.agent.is_sound(self._waiting())
        )

    def _waiting(self) -> Floats:
        held = self.pending.slots[: self.pending.count]
        return self.pending.records[held, 1 : 1 + self.agent.label_count]

    def limit(self, rows: int) -> None:
        """Have the buffers grow no further than this."""
        for buffer in self.recent, self.pending:
            buffer.limit = max(rows, len(buffer.records))

    def widen(self, before: list[int]) -> None:
        """Fit the records to an agent that has gained labels, features or notes."""
        extra = np.subtract(self.agent.parts, before)
        places = np.repeat(np.cumsum(before), extra)
        blanks = np.repeat([math.nan, math.nan, 0.0, math.nan], extra)
        self.recent.records = np.insert(self.recent.records, places, blanks, axis=1)
        self.pending.records = np.insert(self.pending.records, places, blanks, axis=1)
        self.record = np.zeros(sum(self.agent.parts))

    @kernel
    def step(self, batch: Batch, i: int) -> int:
        """Predict a row, and then learn from it unless the task is only to predict."""
        agent, clock, record, t = self.agent, self.clock, self.record, batch.times[i]
        spacing = clock.spacing_at(t)
        ready = not (agent.needs_spacing and math.isnan(spacing))
        spacing = 1.0 if math.isnan(spacing) else spacing
        while ready and self.pending.has_due(t):
            if batch.task != STEP:
                return OVERDUE
            slot = self.pending.release()
            fresh = self.pending.tickets[slot, 2] > 0.0
            if not self.teach(self.pending.records[slot], spacing, fresh, False):
                return DIVERGED

        record[0] = t
        gap = t - clock.now if clock.rows else 0.0
        size = agent.forecast(record, batch.inputs[i], gap, spacing, batch.task != PRESENT)
        if not size <= (1.0 if batch.task == STEP else LARGEST):
            return DIVERGED
        agent.report(batch.answers[i], record, batch.level)
        if batch.task != STEP:
            return DONE

        labels, late = agent.read(record)[0], batch.known_at[i] > t
        scale(labels, math.nan if late else 1.0, batch.labels[i])
        if ready and not self.teach(record, spacing, True, True):
            return DIVERGED
        if not ready:
            self.defer(record, -math.inf, True)
        if late and _any_known(batch.labels[i]):
            assign(labels, batch.labels[i])
            self.defer(record, batch.known_at[i], False)
        agent.accept(record)
        self.recent.add(record)
        clock.tick(t)
        return DONE

    @kernel
    def label(self, batch: Batch, i: int) -> int:
        """Learn a late label for the last row at or before its time."""
        slot = self.recent.find(rounded_up(batch.times[i], self.clock.now))
        spacing = self.clock.spacing
        if not _any_known(batch.labels[i]):
            return DONE
        if slot < 0:
            self.missed += 1
            return DONE
        assign(self.record, self.recent.records[slot])
        assign(self.agent.read(self.record)[0], batch.labels[i])
        if self.agent.needs_spacing and math.isnan(spacing):
            self.defer(self.record, -math.inf, False)
        elif not self.teach(self.record, 1.0 if math.isnan(spacing) else spacing, False, False):
            return DIVERGED
        return DONE

    @kernel
    def teach(self, record: Floats, spacing: float, fresh: bool, looked: bool) -> bool:
        """Have the agent learn from a record, and count its label."""
        if not self.agent.learn(record, spacing, fresh, looked):
            return False
        self.labels += _any_known(self.agent.read(record)[0])
        return True

    @kernel
    def defer(self, record: Floats, known_at: float, fresh: bool) -> None:
        """Put a record by for later, or count its label as missed."""
        if not self.pending.hold(record, known_at, fresh):
            self.missed += _any_known(self.agent.read(record)[0])


@kernel
def _any_known(values: Floats) -> bool:
    known = False
    for i in range(values.size):
        known |= not math.isnan(values[i])
    return known


@kernel
def _any_unfit(values: Floats, needed: bool) -> bool:
    found = False
    for i in range(values.size):
        found |= abs(values[i]) > LARGEST or (needed and math.isnan(values[i]))
    return found


@Entry
def run(stream: Stream, batch: Batch) -> int:
    """Work through a batch from row `done`, which is left at the row that stops it, if any."""
    while batch.done < batch.times.size:
        i, t = batch.done, batch.times[batch.done]
        backwards = t < stream.clock.now and batch.task != LABEL
        unfit = _any_unfit(batch.inputs[i], stream.agent.needs_every_input)
        if unfit or _any_unfit(batch.labels[i], False) or backwards or not math.isfinite(t):
            return REFUSED
        if batch.task <= LABEL and (stream.recent.is_cramped() or stream.pending.is_cramped()):
            return CRAMPED
        if batch.task != LABEL and stream.agent.is_outgrown(batch.inputs[i]):
            return OUTGROWN
        status = stream.label(batch, i) if batch.task == LABEL else stream.step(batch, i)
        if status != DONE:
            return status
        batch.done += 1
    batch.done = 0
    return DONE
