"""The one compiled row loop."""

import math

import numpy as np

from leastaction.engine.agent import Agent, Features
from leastaction.engine.clock import Clock
from leastaction.engine.ledger import (
    LATE,
    LEARNED_SPACING,
    MANNER,
    MEAN,
    NOW,
    POSTPONED,
    PROMPT,
    ROW,
    SOON,
    WEIGHT,
    Ledger,
    any_known,
)
from leastaction.engine.records import (
    DEVICE,
    FEATURES,
    GAP,
    LABELLED,
    NEEDED,
    NUMBER,
    SPACING,
    STOPPED,
    TIME,
)
from leastaction.native.algebra import assign, exceeds, fill
from leastaction.native.compiler import Entry, kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State

# What to do with a batch. PRESENT predicts with no time passing since the last row. CATCH_UP
# learns the labels that are known before a time, by default those that `label` has just entered.
# REPLAY follows the batch's script.
STEP, PREDICT, PRESENT, CATCH_UP, REPLAY = range(5)
# How the loop ended. With OVERDUE, a prediction needs the model to change first.
DONE, DIVERGED, CRAMPED, OUTGROWN, OVERDUE, SNAPSHOT_DUE, REFUSED = range(7)

LARGEST = 1e150  # of an input or a label, whose square must be a float too


class Batch(State):
    """Rows on their way through the loop, and their answers."""

    task: int = STEP
    level: float = 0.9
    done: int = 0
    until: float = 0.5 * NOW  # for CATCH_UP
    times: Floats = np.zeros(0)
    inputs: Floats = np.zeros((0, 0))
    labels: Floats = np.zeros((0, 0))
    known_at: Floats = np.zeros(0)
    sampled: Floats = np.zeros(0)  # each label's sample time, where NaN is its row's time
    weights: Floats = np.zeros(0)
    stopped: Ints = np.zeros(0, int)
    devices: Ints = np.zeros(0, int)
    answers: Floats = np.zeros((0, 0))
    # For a replay, a row's number and an entry's place for each event. -1 is none.
    script: Ints = np.zeros((0, 2), int)


class Stream(State):
    """Everything that the loop works on."""

    features: Features
    agent: Agent
    clock: Clock
    ledger: Ledger
    shared: bool = False  # by devices, so a label does not serve the other rows of its own time
    record: Floats
    composite: Floats  # a record with a composite's features
    no_labels: Floats
    turns_seen: Kept[int] = -1  # the ledger's turns when the last row was predicted
    # The next snapshot is due when both of the first two counts are reached, or the third.
    snapshot_row: int = 0
    snapshot_turn: int = 0
    last_snapshot_turn: int = 0

    @classmethod
    def of(cls, features: Features, agent: Agent, spacing: float | None, buffer: int) -> "Stream":
        """A stream that has seen no row."""
        width = FEATURES + agent.feature_count + agent.note_count
        return cls(
            features=features,
            agent=agent,
            clock=Clock.of(spacing),
            ledger=Ledger.of(buffer, agent.feature_count, agent.note_count, agent.label_count),
            composite=np.zeros(width),
            record=np.zeros(width),
            no_labels=np.full(agent.label_count, math.nan),
        )

    @kernel
    def step(self, batch: Batch, i: int) -> int:
        """Predict a row, and then learn from it unless the task is only to predict."""
        agent, clock, ledger, record = self.agent, self.clock, self.ledger, self.record
        t, device = batch.times[i], batch.devices[i]
        record[NUMBER], record[TIME], record[DEVICE] = clock.rows, t, device
        record[GAP], record[SPACING] = clock.gap_at(t, device), clock.spacing_at(t, device)
        record[LABELLED], record[STOPPED] = 0.0, batch.stopped[i]
        if batch.stopped[i]:
            fill(batch.answers[i], math.nan)
            fill(span(record, FEATURES, record.size - FEATURES), math.nan)
            record[NEEDED] = 0.0
            ledger.records.add(record)
            clock.tick(t, device, False)
            return DONE
        ready, spacing = self.can_learn(record[SPACING]), _or_one(record[SPACING])
        if ready and ledger.has_due(t):
            if batch.task != STEP:
                return OVERDUE
            if not self.learn_due(t, spacing):
                return DIVERGED

        # The first row after a label is predicted in a way of its own, so a replay needs it too.
        record[NEEDED] = not agent.rests or ledger.turns > self.turns_seen
        x, rows = batch.inputs[i], record[GAP] / spacing
        self.features.make(agent.parts(record)[0], x, rows, device)
        size = agent.predict(record, spacing, batch.task != PRESENT)
        if not size <= (1.0 if batch.task == STEP else LARGEST):
            return DIVERGED
        agent.report(batch.answers[i], record, batch.level)
        if batch.task != STEP:
            return DONE

        known_at = max(t, batch.known_at[i])
        late = known_at > t or self.shared
        labels = self.no_labels if late else batch.labels[i]
        prompt = labels, batch.weights[i]
        sampled = t if math.isnan(batch.sampled[i]) else batch.sampled[i]
        if ready and not agent.learn(record, prompt, spacing, True, True):
            return DIVERGED
        self.turns_seen = ledger.turns
        if not ready:
            ledger.enter(record, prompt, sampled, SOON, POSTPONED)
        elif any_known(labels):
            place = ledger.enter(record, prompt, sampled, t, PROMPT)
            ledger.mark_learned(place, clock.rows, spacing)
        if late and any_known(batch.labels[i]):
            ledger.enter(record, (batch.labels[i], batch.weights[i]), sampled, known_at, LATE)
        self.features.adopt(record, x)
        agent.adopt(record)
        ledger.records.add(record)
        clock.tick(t, device, True)
        return DONE

    @kernel
    def can_learn(self, spacing: float) -> bool:
        """Whether the agent can learn at this τ, which is NaN until it has been measured."""
        return not (self.agent.needs_spacing and math.isnan(spacing))

    @kernel
    def learn_due(self, t: float, spacing: float) -> bool:
        """Learn the entries that are known before t. One that diverges is dropped."""
        ledger = self.ledger
        while ledger.has_due(t):
            place = ledger.pop()
            tame = self.learn_entry(place, spacing)
            if not tame:
                fill(ledger.parts(place)[1], math.nan)
                ledger.entries[place, MANNER] = LATE
            ledger.mark_learned(place, self.clock.rows, spacing)
            if not tame:
                return False
        return True

    @kernel
    def learn_entry(self, place: int, spacing: float) -> bool:
        """Learn an entry with its own row, which was predicted some time ago."""
        ledger = self.ledger
        entry, labels = ledger.parts(place)
        fresh = bool(entry[MANNER] == POSTPONED)
        if not (fresh or any_known(labels)):
            return True
        table, at = ledger.records.locate(int(entry[ROW]))
        if table[at, STOPPED]:
            return True
        record = table[at]
        if entry[MEAN] >= 0.0:  # no prediction was issued for its features, so one is made now
            assign(self.composite, record)
            record = self.composite
            assign(self.agent.parts(record)[0], ledger.means[int(entry[MEAN])])
            record[GAP] = math.inf
            self.agent.predict(record, spacing, False)
        return self.agent.learn(record, (labels, entry[WEIGHT]), spacing, fresh, False)

    @kernel
    def replay(self, script: Ints) -> bool:
        """Predict rows and learn entries again, in the order in which that was first done."""
        agent, ledger = self.agent, self.ledger
        for i in range(len(script)):
            number, place = script[i, 0], script[i, 1]
            if number < 0:
                if not self.learn_entry(place, ledger.entries[place, LEARNED_SPACING]):
                    return False
                continue
            table, at = ledger.records.locate(number)
            record = table[at]
            if record[STOPPED]:
                continue
            labels = self.no_labels if place < 0 else ledger.parts(place)[1]
            weight = 1.0 if place < 0 else ledger.entries[place, WEIGHT]
            ready, spacing = self.can_learn(record[SPACING]), _or_one(record[SPACING])
            if not agent.predict(record, spacing, True) < math.inf:
                return False
            if ready and not agent.learn(record, (labels, weight), spacing, True, True):
                return False
            agent.adopt(record)
        return True

    @kernel
    def upkeep(self) -> int:
        """What Python must do before the next row or label, or else DONE."""
        ledger, records = self.ledger, self.ledger.records
        if ledger.is_cramped() or records.is_ring_cramped() or records.is_older_cramped():
            return CRAMPED
        if self.agent.is_cramped(ledger.waiting + 1):
            return CRAMPED
        enough = self.clock.rows >= self.snapshot_row and ledger.turns >= self.snapshot_turn
        return SNAPSHOT_DUE if enough or ledger.turns >= self.last_snapshot_turn else DONE


@kernel
def _or_one(spacing: float) -> float:
    return 1.0 if math.isnan(spacing) else spacing


@Entry
def run(stream: Stream, batch: Batch) -> int:
    """Work through a batch from row `done`, which is left at the row that stops it, if any."""
    status = _work_through(stream, batch)
    stream.agent.finish()
    return status


@kernel
def _work_through(stream: Stream, batch: Batch) -> int:
    if batch.task == REPLAY:
        return DONE if stream.replay(batch.script) else DIVERGED
    if batch.task == CATCH_UP:
        return DONE if stream.learn_due(batch.until, _or_one(stream.clock.spacing)) else DIVERGED
    while batch.done < batch.times.size:
        i, t = batch.done, batch.times[batch.done]
        unfit = exceeds(batch.inputs[i], LARGEST, if_nan=stream.features.needs_every_input)
        if unfit or exceeds(batch.labels[i], LARGEST, if_nan=False):
            return REFUSED
        if t < stream.clock.now or not math.isfinite(t):
            return REFUSED
        status = stream.upkeep() if batch.task == STEP else DONE
        if status == DONE and stream.features.has_newcomer(batch.inputs[i]):
            status = OUTGROWN
        if status == DONE:
            status = stream.step(batch, i)
        if status != DONE:
            return status
        batch.done += 1
    batch.done = 0
    return DONE
