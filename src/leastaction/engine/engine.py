"""What the compiled loop needs Python for: room, features, snapshots and replays."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leastaction.engine import blocks, loop
from leastaction.engine.agent import Agent
from leastaction.engine.ledger import (
    KNOWN_AT,
    LABELS,
    LATE,
    LEARNED_AT,
    MANNER,
    MEAN,
    NOW,
    OWNER,
    ROW,
    ROW_TIME,
    SAMPLED,
    TOO_LATE,
    TURN,
    UNPLACED,
)
from leastaction.engine.loop import Batch, Stream
from leastaction.engine.past import Past
from leastaction.engine.reach import MOST_RECORDS, USUAL_CACHE, Reach
from leastaction.engine.records import NEEDED, NUMBER, STOPPED, TIME
from leastaction.errors import DivergenceError
from leastaction.native.state import Floats, Ints, kept_fields

_LEAST_LABELS = 50  # between two snapshots
_FEW_RECORDS, _PATIENCE = 512, 4  # rather than keep more records, it keeps so many times the rows
_AHEAD = 32  # rows
_FOLLOWED = 64  # labels; a twin that is further behind is made anew


class Snapshot(NamedTuple):
    """An agent as it was after so many rows and turns of the ledger.

    With no values, the older snapshot has learned nothing, and the newer is yet to be replayed.
    """

    rows: int
    turns: int
    values: list[Any] | None  # of its kept fields

    @classmethod
    def of(cls, agent: Agent, rows: int, turns: int) -> "Snapshot":
        """A snapshot of an agent as it is."""
        return cls(rows, turns, [copy.copy(getattr(*field)) for field in kept_fields(agent)])


class Engine:
    """A stream, with its past and up to two snapshots of its agent.

    When the history is edited, the agent goes back to a snapshot from before the edit, and learns
    again all that has come since. So the result is exact under every law, and the older snapshot is
    as far back as a correction reaches.

    `blank` makes an agent that has the shape of a given one, and has learned nothing.
    """

    def __init__(self, stream: Stream, blank: Callable[[Agent], Agent], reach: Reach) -> None:
        self.stream, self.blank, self.past = stream, blank, Past(stream)
        self.snapshots = [Snapshot(0, 0, None)]
        self._twin: Stream | None = None
        self.have_reach(reach)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_twin": None}

    @property
    def earliest(self) -> float:
        """The time of the first row that is held at all."""
        exact = float(self.stream.ledger.records.recent[0, TIME])
        starts = self.past.blocks[:, blocks.START]
        return exact if self.reach.hard else float(starts.min(initial=exact))

    def have_reach(self, reach: Reach) -> None:
        """Keep rows by this from now on."""
        ledger, self.reach = self.stream.ledger, reach
        ledger.limit, ledger.records.limit = reach.waiting, reach.rows if reach.hard else 0
        self.keep_snapshots(self.snapshots)

    def keep_snapshots(self, snapshots: list[Snapshot]) -> None:
        """Settle all that came before the first of these, and plan the next upkeep."""
        stream, self.snapshots = self.stream, snapshots
        stream.ledger.first_open = snapshots[0].turns
        stream.upkeep_row = self.past.marks[-1].rows + self.reach.period
        stream.upkeep_turn = snapshots[-1].turns + 2 * self.reach.snapshots

    def agent_of(self, snapshot: Snapshot) -> Agent:
        """A new agent that is as a snapshot has it."""
        agent = self.blank(self.stream.agent)
        if snapshot.values is not None:
            for field, value in zip(kept_fields(agent), snapshot.values, strict=True):
                setattr(*field, value)
            agent.make_room(0)
        return agent

    def run(self, batch: Batch) -> int:
        """Run the loop, and give it the upkeep and the features that it asks for."""
        while (status := loop.run(self.stream, batch)) in (loop.UPKEEP, loop.WANTED):
            if status == loop.UPKEEP:
                self.keep_up()
            elif not self._fetch_waiting(self.stream.wanted):
                self._give_coarse_row(self.stream.wanted)
        return status

    def look_ahead(self, batch: Batch) -> Stream | None:
        """Have a twin answer a row for which labels are due, and return it, unless it cannot."""
        twin, ledger = self._twin, self.stream.ledger
        if twin is None or ledger.turns - twin.at_turn > _FOLLOWED:
            twin = self._new_twin()
        while (status := loop.run(twin, batch)) != loop.DONE:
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
        """Let go of the twin and the cursor, as something that they share has been changed."""
        self._twin = None
        self.past.forget_work()

    def _lines(self, numbers: int) -> int:
        """How many records hold so many numbers."""
        return max(numbers // self.stream.record.size, 16)

    def _fetch(self, numbers: Floats) -> None:
        """Put the features of raw rows in the cache: as many of the first as half fill it."""
        records = self.stream.ledger.records
        wanted = np.unique(numbers[numbers >= records.first][: len(records.cache) // 2].astype(int))
        records.put_in_cache(wanted, self.past.features_of(self.stream, wanted))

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
        rows = np.concatenate([records.older[:, : NEEDED + 1], records.held[:, : NEEDED + 1]])
        since = rows[(rows[:, NEEDED] > 0) & (rows[:, NUMBER] >= self.snapshots[0].rows), NUMBER]
        held = ledger.held
        open_rows = held[(held[:, TURN] >= ledger.first_open) & (held[:, MANNER] != UNPLACED)]
        waits = np.isinf(open_rows[:, TURN])
        return np.union1d(since, open_rows[~waits, ROW]), np.unique(open_rows[waits, ROW])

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

    def _replayed_to(self, row: int, turn: int) -> Snapshot:
        """A snapshot from after the older one."""
        stream = self.stream
        agent, seen = stream.agent, stream.turns_seen
        try:
            self._replay([self.snapshots[0], Snapshot(row, turn, None)], Batch())
            return Snapshot.of(stream.agent, row, turn)
        finally:
            stream.agent, stream.turns_seen = agent, seen

    def _whole_snapshots(self) -> list[Snapshot]:
        first, *rest = self.snapshots
        return [first, *(x if x.values else self._replayed_to(x.rows, x.turns) for x in rest)]

    def least_snapshots(self) -> list[Snapshot]:
        """The snapshots, with no values for the newer if a replay would give them to the bit."""
        first, *rest = self.snapshots
        if first.rows < self.stream.exact_from:
            return self.snapshots
        return [first, *(each._replace(values=None) for each in rest)]

    def change_agent(self, change: Callable[[Agent], None], *, lasting: bool) -> None:
        """Change the agent, now and in its snapshots.

        After a `lasting` change the agent differs from one that was made in the new shape, so even
        the snapshot of an agent that has learned nothing must then be stored.
        """
        self.snapshots = self._whole_snapshots()
        self.forget_work()
        if self.stream.ledger.turns:
            self.stream.exact_from = self.stream.clock.rows + 1
        for i, snapshot in enumerate(self.snapshots):
            if snapshot.values is not None or (lasting and self.stream.ledger.turns):
                earlier = self.agent_of(snapshot)
                change(earlier)
                self.snapshots[i] = Snapshot.of(earlier, snapshot.rows, snapshot.turns)
        change(self.stream.agent)

    def grow(self, change: Callable[[Agent], None], *, lasting: bool) -> None:
        """Make a change that gives the agent more features, notes or targets."""
        stream, ledger, agent = self.stream, self.stream.ledger, self.stream.agent
        features, notes, labels = agent.feature_count, agent.note_count, agent.label_count
        self.change_agent(change, lasting=lasting)
        more = agent.note_count - notes, agent.feature_count - features
        ledger.means = ledger.records.grown(ledger.means, *more)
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

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Edit the history within this, and end with `replay`. On any error nothing has changed."""
        agent = self.stream.agent  # a replay leaves it alone, and goes on with another
        stream = copy.deepcopy(self.stream, {id(agent): agent})
        before = stream, [*self.snapshots], copy.copy(self.past)
        try:
            yield
        except BaseException:
            self.stream, self.snapshots, self.past = before
            raise
        finally:
            self._twin = None

    def replay(self, turn: int, row: float = math.inf, answered: Batch | None = None) -> None:
        """Learn again from the last snapshot before a turn and a row, renewing any that follows.

        The rows that the batch numbers get their answers, unless they are before that snapshot.
        """
        stream = self.stream
        first = sum(
            bool(x.values) and x.turns <= turn and x.rows <= row for x in self.snapshots[1:]
        )
        now = Snapshot(stream.clock.rows, stream.ledger.turns, None)
        renewed = self._replay([*self.snapshots[first:], now], answered or Batch())
        self.keep_snapshots([*self.snapshots[: first + 1], *renewed])

    def _replay(self, stops: list[Snapshot], batch: Batch) -> list[Snapshot]:
        """Go from the first of these to the last with a new agent, and renew those between."""
        stream, records, renewed = self.stream, self.stream.ledger.records, []
        stream.agent, lines = self.agent_of(stops[0]), len(records.cache)
        stream.at_row, stream.at_turn = stops[0].rows, stops[0].turns
        stream.turns_seen = min(stream.turns_seen, stream.at_turn)
        batch.task, batch.done = loop.REPLAY, int(np.sum(batch.numbers < stream.at_row))
        many = min(4 * (stops[-1].rows - stream.at_row), self._lines(MOST_RECORDS))
        records.have_cache(max(many, lines), keep=True)
        for start, stop in pairwise(stops):
            if start is not stops[0]:
                renewed.append(Snapshot.of(stream.agent, start.rows, start.turns))
            stream.agent.make_room(stop.turns - start.turns + stream.ledger.queue.size + 1)
            batch.stop_row, batch.stop_turn = stop.rows, stop.turns
            while (status := loop.run(stream, batch)) == loop.WANTED:
                self._fetch(self._next_in_replay(stop))
            if status != loop.DONE:
                message = "the weights diverged when the edited history was learned, so it was not"
                raise DivergenceError(f"{message} taken", stream.clock.rows)
        records.have_cache(lines, keep=False)
        return renewed

    def _next_in_replay(self, stop: Snapshot) -> Floats:
        """The rows that a replay is about to ask for."""
        stream, ledger = self.stream, self.stream.ledger
        count = max(len(ledger.records.cache) // 4, 1)
        turns: Ints = np.arange(stream.at_turn, min(stream.at_turn + count, stop.turns))
        entries = ledger.entries[ledger.order[turns % ledger.order.size]]
        rows = np.arange(stream.at_row, min(stream.at_row + count, stop.rows))
        if stream.wanted >= 0 and ledger.entries[stream.wanted, ROW] < ledger.records.first:
            raise ValueError("a label's row is not held")
        soon = (entries[:, LEARNED_AT] <= stream.at_row + count) & (entries[:, MEAN] < 0)
        return np.append(entries[soon, ROW], rows)
