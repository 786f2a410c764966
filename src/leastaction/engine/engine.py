"""What the compiled loop needs Python for: making room, taking snapshots and replaying."""

import copy
import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leastaction.engine import loop
from leastaction.engine.agent import Agent
from leastaction.engine.ahead import Ahead
from leastaction.engine.ledger import LABELS, LEARNED_AT, MANNER, PROMPT, ROW, TURN, WEIGHT
from leastaction.engine.loop import Batch, Stream
from leastaction.engine.records import FEATURES, NUMBER
from leastaction.native.state import Floats, Ints, kept_fields

# Snapshots are half a buffer of rows apart, and at least this many rows and labels.
_LEAST_ROWS, _LEAST_LABELS = 512, 50


class Snapshot(NamedTuple):
    """An agent as it was after so many rows and turns of the ledger."""

    rows: int
    turns: int
    values: list[Any] | None  # of its kept fields; None is the agent that has learned nothing

    @classmethod
    def of(cls, agent: Agent, rows: int, turns: int) -> "Snapshot":
        """A snapshot of an agent as it is."""
        return cls(rows, turns, [copy.copy(getattr(*field)) for field in kept_fields(agent)])


class Engine:
    """A stream, with up to two snapshots of its agent.

    To correct a label, the agent goes back to a snapshot from before it, and learns again all that
    has come since. So the result is exact under every law, and the older snapshot is as far back
    as a correction reaches.

    `blank` makes an agent that has the shape of a given one, and has learned nothing.
    """

    def __init__(self, stream: Stream, blank: Callable[[Agent], Agent]) -> None:
        self.stream, self.blank = stream, blank
        self._ahead: Ahead | None = None
        self.keep_snapshots([Snapshot(0, 0, None)])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_ahead": None}

    def ahead(self, t: float) -> Stream | None:
        """For predictions at t, a twin of the stream that has learned the labels due by then.

        It is kept for the next prediction. There is none before τ is known, or if it diverges.
        """
        if math.isnan(self.stream.clock.spacing):
            return None
        if self._ahead is None or not self._ahead.serves(self.stream, t):
            self._ahead = Ahead(self.stream)
        if not self._ahead.catch_up(t):
            self._ahead = None
        return self._ahead.twin if self._ahead else None

    def keep_snapshots(self, snapshots: list[Snapshot]) -> None:
        """Settle all that came before the first of these, and plan the one after the last."""
        ledger = self.stream.ledger
        self.snapshots, ledger.first_open = snapshots, snapshots[0].turns
        ledger.records.first_needed = int(ledger.open_rows().min(initial=snapshots[0].rows))
        self._plan_snapshot()

    def _plan_snapshot(self) -> None:
        stream, last = self.stream, self.snapshots[-1]
        rows = max(stream.ledger.limit // 2, _LEAST_ROWS)
        stream.snapshot_row = last.rows + rows
        stream.snapshot_turn = last.turns + (_LEAST_LABELS if stream.agent.rests else 0)
        stream.last_snapshot_turn = last.turns + 2 * rows

    def agent_of(self, snapshot: Snapshot) -> Agent:
        """A new agent that is as a snapshot has it."""
        agent = self.blank(self.stream.agent)
        if snapshot.values is not None:
            for field, value in zip(kept_fields(agent), snapshot.values, strict=True):
                setattr(*field, value)
            agent.make_room(0)
        return agent

    def needed_older(self) -> Floats:
        """Of the rows that have left the ring, those that a replay or a waiting label needs."""
        ledger = self.stream.ledger
        older = ledger.records.older[: ledger.records.older_count]
        numbers = older[:, NUMBER]
        return older[(numbers >= self.snapshots[0].rows) | np.isin(numbers, ledger.open_rows())]

    def keep_up(self) -> None:
        """Make room, and take a snapshot, if the next row or label needs that."""
        stream, ledger, records = self.stream, self.stream.ledger, self.stream.ledger.records
        self._ahead = None  # what follows may drop entries or rows, which its counts would not show
        if records.is_ring_cramped():
            records.enlarge_ring()
        if records.is_older_cramped():
            records.keep_older(self.needed_older())
        if ledger.is_cramped():
            ledger.keep(ledger.worth_keeping())
        stream.agent.make_room(ledger.waiting + 1)
        if stream.upkeep() == loop.SNAPSHOT_DUE:
            latest = Snapshot.of(stream.agent, stream.clock.rows, ledger.turns)
            self.keep_snapshots([*self.snapshots[-1:], latest])

    def grow(
        self, change: Callable[[Agent], None], buffer: Callable[[Agent], int], *, lasting: bool
    ) -> None:
        """Give the agent more features, notes or targets, now and in its snapshots.

        After a `lasting` change the agent differs from one that was made in the new shape, so even
        the snapshot of an agent that has learned nothing must then be stored.
        """
        stream, ledger, agent = self.stream, self.stream.ledger, self.stream.agent
        self._ahead = None
        for i, snapshot in enumerate(self.snapshots):
            if snapshot.values is not None or (lasting and ledger.turns):
                earlier = self.agent_of(snapshot)
                change(earlier)
                self.snapshots[i] = Snapshot.of(earlier, snapshot.rows, snapshot.turns)
        features, notes, labels = agent.feature_count, agent.note_count, agent.label_count
        change(agent)
        ledger.records.widen(FEATURES + features + notes, agent.note_count - notes)
        ledger.records.widen(FEATURES + features, agent.feature_count - features)
        targets = [LABELS + labels] * (agent.label_count - labels)
        ledger.entries = np.insert(ledger.entries, targets, math.nan, axis=1)
        more = (0, 0), (0, agent.feature_count - features)
        ledger.means = np.pad(ledger.means, more, constant_values=math.nan)
        stream.record = stream.composite = np.zeros(ledger.records.ring.shape[1])
        stream.no_labels = np.full(agent.label_count, math.nan)
        ledger.limit = buffer(agent)
        ledger.records.limit = max(ledger.limit, len(ledger.records.ring))
        self._plan_snapshot()

    def restart(self, agent: Agent, blank: Callable[[Agent], Agent]) -> None:
        """Go on with an agent of another make, which settles all that has been learned."""
        self.stream.agent, self.blank = agent, blank
        self.keep_snapshots([Snapshot.of(agent, self.stream.clock.rows, self.stream.ledger.turns)])

    def rewrite(
        self,
        places: Ints,
        labels: Floats,
        weights: Floats,
        composites: Mapping[int, tuple[float, Floats]],
    ) -> bool:
        """Give entries other labels and weights, and learn again all that followed the open ones.

        `composites` has another window for some of the places, with the mean features in it.
        If that diverges, nothing has changed and the result is False.
        """
        ledger, self._ahead = self.stream.ledger, None
        entries = ledger.entries[places]
        turns = entries[:, TURN]
        replayed = turns[(turns >= ledger.first_open) & (turns < math.inf)]
        before = copy.deepcopy(self.stream) if replayed.size else self.stream, [*self.snapshots]
        emptied = np.isnan(labels).all(axis=1) & ~np.isnan(entries[:, LABELS:]).all(axis=1)
        ledger.learned -= int(np.sum(emptied & (turns < math.inf)))
        ledger.entries[places, LABELS:], ledger.entries[places, WEIGHT] = labels, weights
        for place, composite in composites.items():
            ledger.make_composite(place, *composite)
        if replayed.size and not self.replay(int(replayed.min())):
            self.stream, self.snapshots = before
            return False
        return True

    def replay(self, turn: int) -> bool:
        """Learn again from the last snapshot before a turn, renewing any that follows it."""
        stream = self.stream
        first = max(i for i, snapshot in enumerate(self.snapshots) if snapshot.turns <= turn)
        marks = [*self.snapshots[first:], Snapshot(stream.clock.rows, stream.ledger.turns, None)]
        stream.agent = self.agent_of(marks[0])
        for i, (start, stop) in enumerate(pairwise(marks), first):
            if i > first:
                self.snapshots[i] = Snapshot.of(stream.agent, start.rows, start.turns)
            script = self._script(start, stop)
            stream.agent.make_room(stop.turns - start.turns + stream.ledger.waiting + 1)
            if loop.run(stream, Batch(task=loop.REPLAY, script=script)) != loop.DONE:
                return False
        return True

    def _script(self, start: Snapshot, stop: Snapshot) -> Ints:
        """The events between two moments: each row with its prompt entry, and the other entries."""
        ledger = self.stream.ledger
        held, numbers = ledger.held, ledger.records.numbers()
        numbers = numbers[(numbers >= start.rows) & (numbers < stop.rows)]
        places = np.flatnonzero((held[:, TURN] >= start.turns) & (held[:, TURN] < stop.turns))
        places = places[np.argsort(held[places, TURN])]
        prompt = held[places, MANNER] == PROMPT
        rows = np.column_stack([numbers, np.full(numbers.size, -1)])
        rows[np.searchsorted(numbers, held[places[prompt], ROW]), 1] = places[prompt]
        others = np.column_stack([np.full(np.sum(~prompt), -1), places[~prompt]])
        before = np.searchsorted(numbers, held[places[~prompt], LEARNED_AT])
        return np.insert(rows, before, others, axis=0).astype(int)
