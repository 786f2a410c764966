"""What the compiled loop needs Python for: room, features, marks and snapshots."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from leastaction.engine import blocks, loop
from leastaction.engine.agent import Agent
from leastaction.engine.ledger import (
    KNOWN_AT,
    LABELS,
    LATE,
    LEARNED_AT,
    MANNER,
    NOW,
    OWNER,
    ROW,
    ROW_TIME,
    SAMPLED,
    TOO_LATE,
    TURN,
    UNPLACED,
)
from leastaction.engine.loop import Job, Stream
from leastaction.engine.reach import MOST_RECORDS, USUAL_CACHE, Reach
from leastaction.engine.records import NEEDED, NUMBER, STOPPED, TIME
from leastaction.engine.replay import Replayer, Snapshot
from leastaction.native.state import Floats

_LEAST_LABELS = 50  # between two snapshots
# If letting rows go would leave more than _FEW_RECORDS that the ledger needs, they stay raw, until
# they are _PATIENCE times as many as usual.
_FEW_RECORDS, _PATIENCE = 512, 4
_AHEAD = 32  # rows whose features are fetched with those of a call's label
_FOLLOWED = 64  # labels; a twin that is further behind is made anew


class Engine(Replayer):
    """It runs the loop, and lets old rows go. For a prediction with labels due it keeps a twin."""

    def __init__(self, stream: Stream, blank: Callable[[Agent], Agent], reach: Reach) -> None:
        super().__init__(stream, blank, reach)
        self._twin: Stream | None = None
        self.have_reach(reach)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_twin": None}

    @property
    def first_exact(self) -> float:
        """The time of the first of the recent rows."""
        return float(self.stream.ledger.records.recent[0, TIME])

    @property
    def earliest(self) -> float:
        """The time of the first row that is held at all."""
        exact, starts = self.first_exact, self.past.blocks[:, blocks.START]
        return exact if self.reach.hard else float(starts.min(initial=exact))

    def have_reach(self, reach: Reach) -> None:
        """Keep rows by this from now on."""
        ledger, self.reach = self.stream.ledger, reach
        ledger.limit, ledger.records.limit = reach.waiting, reach.rows if reach.hard else 0
        self.keep_snapshots(self.snapshots)

    def run(self, job: Job) -> int:
        """Run the loop, and give it the upkeep and the features that it asks for."""
        while (status := loop.run(self.stream, job)) in (loop.UPKEEP, loop.WANTED):
            if status == loop.UPKEEP:
                self.keep_up()
            elif not self._fetch_waiting(self.stream.wanted):
                self._give_coarse_row(self.stream.wanted)
        return status

    def look_ahead(self, job: Job) -> Stream | None:
        """Have a twin answer a row for which labels are due, and return it, unless it cannot."""
        twin, ledger = self._twin, self.stream.ledger
        if twin is None or ledger.turns - twin.at_turn > _FOLLOWED:
            twin = self._new_twin()
        while (status := loop.run(twin, job)) != loop.DONE:
            behind = twin.at_row < ledger.records.count or twin.at_turn < ledger.turns
            if status == loop.ASTRAY or (status == loop.WANTED and behind):
                twin = self._new_twin()
            elif status != loop.WANTED or not self._fetch_waiting(twin.wanted):
                self._twin = None
                return None
        return twin

    def _new_twin(self) -> Stream:
        stream, ledger = self.stream, self.stream.ledger
        self._twin = twin = copy.copy(stream)
        twin.agent, twin.due = copy.deepcopy(stream.agent), copy.copy(ledger.queue)
        twin.agent.make_room(ledger.queue.size + _FOLLOWED)
        twin.is_twin, twin.early = True, twin.due.places
        twin.at_row, twin.at_turn = stream.clock.rows, ledger.turns
        return twin

    def forget_work(self) -> None:
        super().forget_work()
        self._twin = None

    def _fetch_waiting(self, place: int) -> bool:
        """Fetch the row of an entry that waits, and those that follow. False if it is not held."""
        stream, ledger, records = self.stream, self.stream.ledger, self.stream.ledger.records
        row, known_at = ledger.entries[place, [ROW, KNOWN_AT]]
        if row < records.first:
            return False
        lines = min(max(4 * ledger.queue.size, self._lines(USUAL_CACHE)), self._lines(MOST_RECORDS))
        if 2 * len(records.cache) <= lines:
            records.have_cache(lines, keep=True)
        stream.caches_all = known_at < stream.clock.now and records.count - row < lines / 2
        waiting = ledger.entries[:, : KNOWN_AT + 1][ledger.queue.places[: ledger.queue.size]]
        waiting = waiting[waiting[:, KNOWN_AT] >= known_at]
        rows = waiting[np.argsort(waiting[:, KNOWN_AT]), ROW]
        if known_at == NOW:  # the next call may well be for one of the rows that follow
            rows = np.arange(row, min(row + _AHEAD, records.count))
        self._fetch(np.append(row, rows))
        return True

    def _give_coarse_row(self, place: int) -> None:
        """An entry has come due whose row was let go while it waited."""
        ledger = self.stream.ledger
        entry = ledger.entries[place]
        record = self.past.coarse_records(self.stream, entry[[ROW_TIME]], int(entry[OWNER]))[0]
        if record[STOPPED]:
            ledger.missed[TOO_LATE] += not np.isnan(entry[LABELS:]).all()
            entry[LABELS:], entry[MANNER] = math.nan, LATE
        else:
            ledger.give_mean(place, record)

    def keep_up(self) -> None:
        """Make room, and take a mark or a snapshot, if the next row or label needs that."""
        stream, ledger, records = self.stream, self.stream.ledger, self.stream.ledger.records
        if not stream.needs_upkeep():
            return
        rows, last, reach = stream.clock.rows, self.snapshots[-1], self.reach
        marking = rows >= stream.upkeep_row
        enough = ledger.turns >= last.turns + (_LEAST_LABELS if stream.agent.rests else 0)
        if ledger.turns >= stream.upkeep_turn or (
            marking and enough and rows >= last.rows + reach.snapshots
        ):
            self.keep_snapshots(
                [self._whole_snapshots()[-1], Snapshot.of(stream.agent, rows, ledger.turns)]
            )
        if marking:
            self._let_rows_go()
            self.past.mark(stream)
            waiting = ledger.unplaced()
            for place in waiting[ledger.entries[waiting, SAMPLED] < self.earliest].tolist():
                ledger.miss(place, TOO_LATE)  # its rows can no longer come
            self.keep_snapshots(self.snapshots)
        if records.is_cramped():
            held, usual = len(records.rows), reach.kept + reach.period + 1
            records.have_room(min(4 * held, usual) if held < usual else held + reach.period)
            lines = min(held, reach.rows, self._lines(USUAL_CACHE))
            records.have_cache(max(lines, len(records.cache)), keep=True)
        if ledger.is_cramped():
            self._twin = None  # the entries change their places
            ledger.tidy()
        stream.agent.make_room(ledger.queue.size + 1)

    def _needed(self) -> tuple[Floats, Floats]:
        """The numbers of the rows that a replay needs, and of those whose labels wait."""
        ledger, records = self.stream.ledger, self.stream.ledger.records
        held = records.older, records.held
        since = np.concatenate([each[:, NUMBER][each[:, NEEDED] > 0] for each in held])
        rows, turns, manners = (ledger.held[:, k].copy() for k in (ROW, TURN, MANNER))
        is_open, waits = (turns >= ledger.first_open) & (manners != UNPLACED), np.isinf(turns)
        needed = np.union1d(since[since >= self.snapshots[0].rows], rows[is_open & ~waits])
        return needed, np.unique(rows[is_open & waits])

    def _let_rows_go(self) -> None:
        """Keep the oldest raw rows only coarsely, but for the records that the ledger needs."""
        stream, records, reach = self.stream, self.stream.ledger.records, self.reach
        ages = records.count - np.array([mark.rows for mark in self.past.marks])
        latest, oldest = (max(int((ages >= k * reach.kept).sum()) - 1, 0) for k in (1, _PATIENCE))
        needed, waiting = self._needed()
        before = np.searchsorted(np.union1d(needed, waiting), records.count - ages)
        mark = max(oldest, min(latest, int((before - before[0] <= _FEW_RECORDS).sum()) - 1))
        first = self.past.marks[mark].rows
        if (needed < first).sum() > _FEW_RECORDS and self.snapshots[0].rows < first:
            self._advance_snapshot()
            needed = self._needed()[0]
        waiting = waiting[: reach.waiting if reach.hard else self._lines(MOST_RECORDS)]
        needed = np.union1d(needed, waiting)
        going = needed[(needed >= records.first) & (needed < first)].astype(int)
        new = np.c_[records.get(going)[:, : records.head], self.past.features_of(stream, going)]
        records.older = np.vstack([records.older[np.isin(records.older[:, NUMBER], needed)], new])
        if mark:
            since = stream.clock.now - reach.time(stream.ledger)
            self.past.keep_coarsely(stream, records.held[: first - records.first], since)
            records.keep(records.held[first - records.first :])
            self.past.marks, self._twin = self.past.marks[mark:], None

    def _advance_snapshot(self) -> None:
        """Bring the older snapshot as near as it may be, since frequent labels have become rare."""
        stream, ledger = self.stream, self.stream.ledger
        turn = ledger.turns - _LEAST_LABELS
        first, last = self.snapshots[0], self.snapshots[-1]
        if not first.turns < turn < last.turns:
            return
        row = int(ledger.entries[ledger.place_of(turn), LEARNED_AT])
        row = min(row, stream.clock.rows - self.reach.snapshots)
        while turn > first.turns and ledger.entries[ledger.place_of(turn - 1), LEARNED_AT] >= row:
            turn -= 1
        self.keep_snapshots([self._replayed_to(row, turn), last])

    def grow(self, change: Callable[[Agent], None], *, lasting: bool) -> None:
        """Make a change that gives the agent more features, notes or targets."""
        stream, ledger, agent = self.stream, self.stream.ledger, self.stream.agent
        features, notes, labels = agent.feature_count, agent.note_count, agent.label_count
        self.change_agent(change, lasting=lasting)
        more = agent.note_count - notes, agent.feature_count - features
        ledger.means = ledger.records.grown(ledger.means, *more)
        if stream.ramp.length:
            stream.ramp.last = ledger.records.grown(stream.ramp.last, *more)
        ledger.records.grow(*more)
        targets = [LABELS + labels] * (agent.label_count - labels)
        ledger.entries = np.insert(ledger.entries, targets, math.nan, axis=1)
        stream.record = stream.earlier = np.zeros(ledger.means.shape[1])
        stream.no_labels = np.full(agent.label_count, math.nan)

    def have_inputs(self, inputs: int) -> None:
        """Give the rows so many columns."""
        records, past = self.stream.ledger.records, self.past
        more = (0, 0), (0, records.head + inputs - records.rows.shape[1])
        past.blocks = np.pad(past.blocks, more, constant_values=math.nan)
        records.have_inputs(inputs)
        self.forget_work()

    def restart(self, agent: Agent, blank: Callable[[Agent], Agent]) -> None:
        """Go on with an agent of another make, which settles all that has been learned."""
        self.stream.agent, self.blank = agent, blank
        self.forget_work()
        self.keep_snapshots([Snapshot.of(agent, self.stream.clock.rows, self.stream.ledger.turns)])
