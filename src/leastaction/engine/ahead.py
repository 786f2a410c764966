"""A twin of a stream that learns labels early, so that a prediction need change nothing."""

import copy
import math

from leastaction.engine import loop
from leastaction.engine.ledger import KNOWN_AT
from leastaction.engine.loop import Batch, Stream


class Ahead:
    """The twin has its own agent and entries, and shares the clock, features and records.

    It changes only the scratch space of those. `serves` notices new rows and labels, and the engine
    drops the twin when it changes anything else.
    """

    def __init__(self, stream: Stream) -> None:
        self.twin = copy.copy(stream)
        self.twin.agent, self.twin.ledger = copy.deepcopy(stream.agent), copy.copy(stream.ledger)
        self.twin.agent.make_room(stream.ledger.waiting + 1)
        self._made_from, self._counts = (stream.agent, stream.features), _counts(stream)
        self._batch = Batch(task=loop.CATCH_UP)
        self._latest = -math.inf  # the time of arrival of the last label that it has learned

    def serves(self, stream: Stream, t: float) -> bool:
        """Whether the stream is as it was, and the twin has learned nothing that comes after t."""
        same = self._made_from == (stream.agent, stream.features)
        return same and self._counts == _counts(stream) and self._latest < t

    def catch_up(self, t: float) -> bool:
        """Learn the labels that are known before t. False is divergence."""
        ledger = self.twin.ledger
        if not ledger.has_due(t):
            return True
        arrivals = ledger.entries[ledger.queue[: ledger.waiting], KNOWN_AT]
        self._latest, self._batch.until = float(arrivals[arrivals < t].max()), t
        return bool(loop.run(self.twin, self._batch) == loop.DONE)


def _counts(stream: Stream) -> tuple[int, ...]:
    return stream.clock.rows, stream.ledger.count, stream.ledger.turns
