"""The one compiled row loop."""

import math
from collections.abc import Callable

import numpy as np

from leastaction.engine.agent import Agent, Features
from leastaction.engine.clock import LAST_TIME, Clock
from leastaction.engine.ledger import (
    LATE,
    LEARNED_AT,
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
from leastaction.engine.queue import Queue
from leastaction.engine.ramp import Ramp, Spec
from leastaction.engine.records import (
    DEVICE,
    GAP,
    IMAGINED,
    LABELLED,
    NEEDED,
    NOTES,
    NUMBER,
    SPACING,
    STOPPED,
    TIME,
    Records,
)
from leastaction.native.algebra import assign, exceeds, fill
from leastaction.native.compiler import Entry, kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State

# What to do with a job. PRESENT predicts with no time passing since the last row. CATCH_UP
# learns the labels that `label` has just entered. FORECAST answers for a later time, with the
# inputs held or changed. ASK answers records, which are its inputs. The last three go over held
# rows: REPLAY with the agent, DERIVE with the features, and RETIME with the features and the clock.
STEP, PREDICT, PRESENT, CATCH_UP, FORECAST, ASK, REPLAY, DERIVE, RETIME = range(9)

# How the loop ended.
(
    DONE,
    DIVERGED,
    REFUSED,
    UPKEEP,  # it needs room, a mark or a snapshot
    OUTGROWN,  # a row has a new input
    WANTED,  # the features of a row are
    REACHED,  # the rows have passed the sample of a label that waits for them
    OVERDUE,  # a prediction needs the model to change first
    ASTRAY,  # a twin has learned what the model has not
) = range(9)

LARGEST = 1e150  # of an input or a label, whose square must be a float too


class Job(State):
    """Rows on their way through the loop, and their answers."""

    task: int = STEP
    level: float = 0.9
    done: int = 0
    times: Floats = np.zeros(0)
    inputs: Floats = np.zeros((0, 0))
    labels: Floats = np.zeros((0, 0))
    known_at: Floats = np.zeros(0)
    sampled: Floats = np.zeros(0)  # each label's sample time, where NaN is its row's time
    weights: Floats = np.zeros(0)
    stopped: Ints = np.zeros(0, int)
    devices: Ints = np.zeros(0, int)
    answers: Floats = np.zeros((0, 0))
    horizon: float = 0.0  # with one, DERIVE gives the features for so long after each row
    forecasts: Floats = np.zeros((0, 0))  # if it has rows, the answers for that long after each
    # Over rows that are held: where to stop, and the rows that are to have an answer or features.
    stop_row: int = 0
    stop_turn: int = 0
    numbers: Ints = np.zeros(0, int)


class Stream(State):
    """Everything that the loop works on.

    A *twin* has an agent of its own and shares the rest. It learns labels early, so that a
    prediction need change nothing, and then follows what the stream has done since.
    """

    features: Features
    agent: Agent
    clock: Clock
    ledger: Ledger
    ramp: Ramp
    spec: Spec
    shared: bool = False  # by devices, so a label does not serve the other rows of its own time
    record: Floats
    earlier: Floats  # the record of a row that is held
    no_labels: Floats
    turns_seen: Kept[int] = -1  # the ledger's turns when the last row was predicted
    exact_from: Kept[int] = 0  # from this row on, a replay gives the very bits that the stream did
    upkeep_row: int = 0  # upkeep is due at either of these counts
    upkeep_turn: int = 0
    awaited: Kept[float] = math.inf  # the next sample time of a label that waits for its rows
    caches_all: bool = False  # labels have been coming by call for recent rows
    wanted: int = 0  # the place of the entry whose row is WANTED
    at_row: int = 0  # how far it has gone over the rows that are held
    at_turn: int = 0

    is_twin: bool = False
    due: Queue
    early: Ints  # the places of the entries that it has learned ahead of the stream
    early_count: int = 0
    early_spacing: float = 0.0

    @classmethod
    def of(cls, features: Features, agent: Agent, spacing: float | None, inputs: int) -> "Stream":
        """A stream that has seen no row."""
        records = Records.of(inputs, agent.note_count, agent.feature_count)
        record = np.zeros(records.older.shape[1])
        return cls(
            features=features,
            agent=agent,
            clock=Clock.of(spacing),
            ledger=Ledger.of(records, agent.label_count),
            ramp=Ramp(),
            spec=Spec(),
            record=record,
            earlier=record,
            no_labels=np.full(agent.label_count, math.nan),
            due=Queue(places=np.zeros(0, int), times=np.zeros(0)),
            early=np.zeros(0, int),
        )

    @kernel
    def step(self, job: Job, i: int) -> int:
        """Predict a row, and then learn from it unless the task is only to predict."""
        agent, clock, ledger, record = self.agent, self.clock, self.ledger, self.record
        t, device = job.times[i], job.devices[i]
        record[NUMBER], record[TIME], record[DEVICE] = clock.rows, t, device
        record[GAP], record[SPACING] = clock.gap_at(t, device), clock.spacing_at(t, device)
        record[LABELLED], record[STOPPED] = 0.0, job.stopped[i]
        if job.stopped[i]:
            fill(job.answers[i], math.nan)
            fill(span(record, NOTES, record.size - NOTES), math.nan)
            record[NEEDED] = 0.0
            ledger.records.add(record, job.inputs[i], False)
            clock.tick(t, device, False)
            return DONE
        ready, spacing = self.can_learn(record[SPACING]), _or_one(record[SPACING])
        if ready and ledger.queue.has_due(t):
            status = OVERDUE
            if job.task == STEP:
                status = self.learn_due(t, spacing)
            elif self.is_twin:
                status = self.look_ahead(job, t, spacing)
            if status != DONE:
                return status

        # The first row after a label is predicted in a way of its own, so a replay needs it too.
        record[NEEDED] = not agent.rests or ledger.turns > self.turns_seen
        x, rows = job.inputs[i], record[GAP] / spacing
        if self.ramp.length:
            self.ramp.measure(agent, self.earlier, t, device)
        self.features.make(agent.parts(record)[0], x, rows, device)
        size = agent.predict(record, spacing, job.task != PRESENT)
        if not size <= (1.0 if job.task == STEP else LARGEST):
            return DIVERGED
        agent.report(job.answers[i], record, job.level, self.spec.limits)
        if self.ramp.length:
            self.ramp.apply(agent, job.answers[i], record)
        return self.take(job, i, ready) if job.task == STEP else DONE

    @kernel
    def take(self, job: Job, i: int, ready: bool) -> int:
        """Keep the row just predicted, and learn or enter its label. It may not be `ready` to."""
        agent, clock, ledger, record = self.agent, self.clock, self.ledger, self.record
        t, device, x = job.times[i], job.devices[i], job.inputs[i]
        spacing = _or_one(record[SPACING])
        known_at = max(t, job.known_at[i])
        late = known_at > t or self.shared
        labels = self.no_labels if late else job.labels[i]
        prompt = labels, job.weights[i]
        sampled = t if math.isnan(job.sampled[i]) else job.sampled[i]
        if ready and not agent.learn(record, prompt, spacing, True, True):
            return DIVERGED
        self.turns_seen = ledger.turns
        if not ready:
            ledger.enter(record, prompt, sampled, SOON, POSTPONED)
        elif any_known(labels):
            place = ledger.enter(record, prompt, sampled, t, PROMPT)
            ledger.mark_learned(place, clock.rows, spacing)
        if late and any_known(job.labels[i]):
            ledger.enter(record, (job.labels[i], job.weights[i]), sampled, known_at, LATE)
        self.features.adopt(record, x)
        agent.adopt(record)
        ledger.records.add(record, x, record[NEEDED] > 0.0 or self.caches_all)
        clock.tick(t, device, True)
        if self.ramp.length:
            self.ramp.keep(record)
        if len(job.forecasts):
            self.forecast(job, job.forecasts[i], span(x, 0, 0), device)
        return DONE

    @kernel
    def forecast(self, job: Job, answer: Floats, changes: Floats, device: int) -> None:
        """Answer for the job's horizon after a device's last row, less what a ramp holds back."""
        record, spacing = self.earlier, _or_one(self.clock.spacing)
        last = self.clock.devices[device, LAST_TIME]
        if self.ramp.length:
            self.ramp.measure(self.agent, record, last, device)
        record[NUMBER], record[DEVICE], record[SPACING] = IMAGINED, device, spacing
        record[TIME], record[GAP] = last + job.horizon, job.horizon
        self.features.hold(self.agent.parts(record)[0], changes, job.horizon / spacing, device)
        self.ask(answer, record, job.level)
        if self.ramp.length:
            self.ramp.apply(self.agent, answer, record)

    @kernel
    def ask(self, answer: Floats, record: Floats, level: float) -> None:
        """Answer an imagined row."""
        self.agent.predict(record, record[SPACING], False)
        self.agent.report(answer, record, level, self.spec.limits)

    @kernel
    def can_learn(self, spacing: float) -> bool:
        """Whether the agent can learn at this τ, which is NaN until it has been measured."""
        return not (self.agent.needs_spacing and math.isnan(spacing))

    @kernel
    def learn_due(self, t: float, spacing: float) -> int:
        """Learn the entries that are known before t. One that diverges is dropped."""
        ledger = self.ledger
        while ledger.queue.has_due(t):
            place = ledger.queue.places[0]
            status = self.learn_entry(place, spacing)
            if status == WANTED:
                return WANTED
            ledger.queue.pop()
            if status == DIVERGED:
                fill(ledger.parts(place)[1], math.nan)
                ledger.entries[place, MANNER] = LATE
            ledger.mark_learned(place, self.clock.rows, spacing)
            if status == DIVERGED:
                return DIVERGED
        return DONE

    @kernel
    def learn_entry(self, place: int, spacing: float) -> int:
        """Learn an entry with its own row, which was predicted some time ago."""
        ledger, record = self.ledger, self.earlier
        entry, labels = ledger.parts(place)
        fresh, number = bool(entry[MANNER] == POSTPONED), int(entry[ROW])
        if not (fresh or any_known(labels)):
            return DONE
        if entry[MEAN] >= 0.0:
            assign(record, ledger.means[int(entry[MEAN])])
        held = ledger.records.load_head(number, record)
        if held and record[STOPPED]:
            return DONE
        if entry[MEAN] >= 0.0:  # no prediction was issued for its features, so one is made now
            record[GAP] = math.inf
            self.agent.predict(record, spacing, False)
        elif not (held and ledger.records.load_features(number, record)):
            self.wanted = place
            return WANTED
        tame = self.agent.learn(record, (labels, entry[WEIGHT]), spacing, fresh, False)
        return DONE if tame else DIVERGED

    @kernel
    def replay(self, job: Job, stop_row: int, stop_turn: int) -> int:
        """Predict rows and learn entries again, in the order of their turns."""
        ledger = self.ledger
        while True:
            self.at_row = ledger.records.next_held(self.at_row)
            place = ledger.place_of(self.at_turn)
            entry, left = ledger.entries[place], self.at_turn < stop_turn
            reached = left and entry[LEARNED_AT] <= self.at_row
            if reached and entry[MANNER] != PROMPT:
                status = self.learn_entry(place, entry[LEARNED_SPACING])
            elif self.at_row < stop_row:
                status = self.replay_row(job, place if reached else -1)
                self.at_row += status == DONE
            else:
                return DONE
            if status != DONE:
                return status
            self.at_turn += reached

    @kernel
    def replay_row(self, job: Job, place: int) -> int:
        """Predict the row in turn, and learn it with its prompt entry, if that is not -1."""
        agent, ledger, record = self.agent, self.ledger, self.earlier
        ledger.records.load_head(self.at_row, record)
        if record[STOPPED] or (self.is_twin and not record[NEEDED]):
            return DONE
        if not ledger.records.load_features(self.at_row, record):
            self.wanted = -1
            return WANTED
        ready, spacing = self.can_learn(record[SPACING]), _or_one(record[SPACING])
        if not agent.predict(record, spacing, True) < math.inf:
            return DIVERGED
        if job.done < job.numbers.size and job.numbers[job.done] == self.at_row:
            agent.report(job.answers[job.done], record, job.level, self.spec.limits)
            job.done += 1
        labels = self.no_labels if place < 0 else ledger.parts(place)[1]
        weight = 1.0 if place < 0 else ledger.entries[place, WEIGHT]
        if ready and not agent.learn(record, (labels, weight), spacing, True, True):
            return DIVERGED
        agent.adopt(record)
        if not self.is_twin:
            record[NEEDED] = record[NEEDED] > 0.0 or self.at_turn > self.turns_seen
            self.turns_seen = self.at_turn
            ledger.records.store_head(record)
        return DONE

    @kernel
    def look_ahead(self, job: Job, t: float, spacing: float) -> int:
        """As a twin, follow the stream, and then learn the entries that are known before t."""
        ledger = self.ledger
        if self.agent.is_cramped(ledger.turns - self.at_turn + ledger.queue.size + 1):
            return ASTRAY
        if self.at_row < self.clock.rows or self.at_turn < ledger.turns:
            if not self.foresaw():
                return ASTRAY
            self.at_turn, self.early_count = self.at_turn + self.early_count, 0
            status = self.replay(job, self.clock.rows, ledger.turns)
            if status != DONE:
                return status
        if self.early_count and spacing != self.early_spacing:
            return ASTRAY
        self.due.take_due(ledger.queue, t)
        count, self.early_spacing = self.due.size, spacing
        for k in range(count):
            place = self.due.places[0]
            self.due.pop()
            if k == self.early_count:
                status = self.learn_entry(place, spacing)
                if status != DONE:
                    return status
                self.early[k], self.early_count = place, k + 1
            elif self.early[k] != place:
                return ASTRAY
        return DONE if count == self.early_count else ASTRAY

    @kernel
    def foresaw(self) -> bool:
        """Whether the stream went on to learn just what its twin had learned early."""
        ledger = self.ledger
        same = self.at_turn + self.early_count <= ledger.turns
        for k in range(self.early_count):
            entry = ledger.entries[self.early[k]]
            same &= ledger.place_of(self.at_turn + k) == self.early[k]
            same &= entry[LEARNED_AT] == self.at_row
            same &= entry[LEARNED_SPACING] == self.early_spacing
        return same

    @kernel
    def derive(self, job: Job) -> int:
        """Take the features over raw rows, and write out those of the job's numbers."""
        records, clock = self.ledger.records, self.clock
        while self.at_row < job.stop_row:
            row = records.rows[self.at_row - records.first]
            x, device = span(row, records.head, row.size - records.head), int(row[DEVICE])
            if self.features.has_newcomer(x):
                return OUTGROWN
            if job.task == RETIME:
                t = row[TIME]
                row[GAP], row[SPACING] = clock.gap_at(t, device), clock.spacing_at(t, device)
                clock.tick(t, device, not row[STOPPED])
            asked = job.done < job.numbers.size and job.numbers[job.done] == self.at_row
            if not row[STOPPED]:
                out = job.answers[job.done] if asked else self.agent.parts(self.record)[0]
                spacing = _or_one(row[SPACING])
                self.features.make(out, x, row[GAP] / spacing, device)
                self.features.adopt(row, x)
                if asked and job.horizon:
                    self.features.hold(out, span(x, 0, 0), job.horizon / spacing, device)
            self.at_row, job.done = self.at_row + 1, job.done + asked
        return DONE

    @kernel
    def needs_upkeep(self) -> bool:
        """Whether Python has something to do before the next row or label."""
        ledger = self.ledger
        cramped = ledger.is_cramped() or ledger.records.is_cramped()
        due = self.clock.rows >= self.upkeep_row or ledger.turns >= self.upkeep_turn
        return cramped or due or self.agent.is_cramped(ledger.queue.size + 1)


@kernel
def _or_one(spacing: float) -> float:
    return 1.0 if math.isnan(spacing) else spacing


_ANY_JOB = Job()


def run(stream: Stream, job: Job) -> int:
    """Work through a job from row `done`, which is left at the row that stops it, if any."""
    return int(compiled_for(stream)(stream, job))


def compiled_for(stream: Stream) -> Callable[[Stream, Job], int]:
    """The loop's machine code. All jobs have one Numba type, which is worked out only once."""
    return _run.compiled_for(stream, _ANY_JOB)


@Entry
def _run(stream: Stream, job: Job) -> int:
    status = _work_through(stream, job)
    stream.agent.finish()
    return status


@kernel
def _work_through(stream: Stream, job: Job) -> int:
    if job.task == REPLAY:
        return stream.replay(job, job.stop_row, job.stop_turn)
    if job.task >= DERIVE:
        return stream.derive(job)
    if job.task == CATCH_UP:
        return stream.learn_due(0.5 * NOW, _or_one(stream.clock.spacing))
    if job.task == FORECAST:
        stream.forecast(job, job.answers[0], job.inputs[0], job.devices[0])
    for k in range(len(job.inputs) if job.task == ASK else 0):
        stream.ask(job.answers[k], job.inputs[k], job.level)
    return _take_rows(stream, job)


@kernel
def _take_rows(stream: Stream, job: Job) -> int:
    while job.done < job.times.size:
        i, t = job.done, job.times[job.done]
        unfit = exceeds(job.inputs[i], LARGEST, if_nan=stream.features.needs_every_input)
        if unfit or exceeds(job.labels[i], LARGEST, if_nan=False):
            return REFUSED
        if t < stream.clock.now or not math.isfinite(t):
            return REFUSED
        if job.task == STEP and stream.needs_upkeep():
            return UPKEEP
        if job.task == STEP and stream.clock.now > stream.awaited:
            return REACHED
        if stream.features.has_newcomer(job.inputs[i]):
            return OUTGROWN
        status = stream.step(job, i)
        if status != DONE:
            return status
        job.done += 1
    job.done = 0
    return DONE
