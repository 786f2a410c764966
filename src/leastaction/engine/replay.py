"""Snapshots of an agent, and learning again from one when the history has been edited."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leastaction.engine import loop
from leastaction.engine.agent import Agent
from leastaction.engine.ledger import (
    LEARNED_AT,
    MEAN,
    ROW,
)
from leastaction.engine.loop import Job, Stream
from leastaction.engine.past import Past
from leastaction.engine.reach import MOST_RECORDS, Reach
from leastaction.errors import DivergenceError
from leastaction.native.state import Floats, Ints, kept_fields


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


class Replayer:
    """A stream, with its past and up to two snapshots of its agent.

    When the history is edited, the agent goes back to a snapshot from before the edit, and learns
    again all that has come since. So the result is exact under every law, and the older snapshot is
    as far back as a correction reaches.

    `blank` makes an agent that has the shape of a given one, and has learned nothing.
    """

    def __init__(self, stream: Stream, blank: Callable[[Agent], Agent], reach: Reach) -> None:
        self.stream, self.blank, self.reach, self.past = stream, blank, reach, Past(stream)
        self.snapshots = [Snapshot(0, 0, None)]

    def forget_work(self) -> None:
        """Let go of what has been worked out, as something that it rests on has been changed."""
        self.past.forget_work()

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

    def _lines(self, numbers: int) -> int:
        """How many records hold so many numbers."""
        return max(numbers // self.stream.record.size, 16)

    def _fetch(self, numbers: Floats) -> None:
        """Put the features of raw rows in the cache: as many of the first as half fill it."""
        records = self.stream.ledger.records
        wanted = np.unique(numbers[numbers >= records.first][: len(records.cache) // 2].astype(int))
        records.put_in_cache(wanted, self.past.features_of(self.stream, wanted))

    def _replayed_to(self, row: int, turn: int) -> Snapshot:
        """A snapshot from after the older one."""
        stream = self.stream
        agent, seen = stream.agent, stream.turns_seen
        try:
            self._replay([self.snapshots[0], Snapshot(row, turn, None)], Job())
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
            self.forget_work()

    def replay(self, turn: int, row: float = math.inf, answered: Job | None = None) -> None:
        """Learn again from the last snapshot before a turn and a row, renewing any that follows.

        The rows that the job numbers get their answers, unless they are before that snapshot.
        """
        stream = self.stream
        first = sum(
            bool(x.values) and x.turns <= turn and x.rows <= row for x in self.snapshots[1:]
        )
        now = Snapshot(stream.clock.rows, stream.ledger.turns, None)
        renewed = self._replay([*self.snapshots[first:], now], answered or Job())
        self.keep_snapshots([*self.snapshots[: first + 1], *renewed])

    def _replay(self, stops: list[Snapshot], job: Job) -> list[Snapshot]:
        """Go from the first of these to the last with a new agent, and renew those between."""
        stream, records, renewed = self.stream, self.stream.ledger.records, []
        stream.agent, lines = self.agent_of(stops[0]), len(records.cache)
        stream.at_row, stream.at_turn = stops[0].rows, stops[0].turns
        stream.turns_seen = min(stream.turns_seen, stream.at_turn)
        job.task, job.done = loop.REPLAY, int(np.sum(job.numbers < stream.at_row))
        many = min(4 * (stops[-1].rows - stream.at_row), self._lines(MOST_RECORDS))
        records.have_cache(max(many, lines), keep=True)
        for start, stop in pairwise(stops):
            if start is not stops[0]:
                renewed.append(Snapshot.of(stream.agent, start.rows, start.turns))
            stream.agent.make_room(stop.turns - start.turns + stream.ledger.queue.size + 1)
            job.stop_row, job.stop_turn = stop.rows, stop.turns
            while (status := loop.run(stream, job)) == loop.WANTED:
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
