"""The one loop: parts from a source, through the seats that they are for, to the sinks."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from leastaction.fleet.workers import Dispatch, in_turn, workers
from leastaction.runs.seats import Answered, Late, RowOutcome, Seat, Unplaced
from leastaction.runs.sinks.sink import Sink
from leastaction.runs.sources import Part
from leastaction.runs.together import Together


class Runner:
    """`start` makes the seat of a name when a part first has something for it.

    Seats whose devices share one model take each part `together`, and need no workers.
    """

    def __init__(
        self,
        start: Callable[[str], Seat],
        sinks: Iterable[Sink] = (),
        together: Together | None = None,
    ) -> None:
        self._start, self.sinks, self._together = start, list(sinks), together
        self.seats: dict[str, Seat] = {}
        self.failures: dict[str, Exception] = {}
        self.rows = 0  # whether they were answered or not

    def run(
        self,
        source: Iterable[Part],
        spread: Dispatch = in_turn,
        progress: Callable[[], None] = lambda: None,
        step: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """Take the source to its end. The models change only within a `step`."""
        for part in source:
            with step():
                for seat, outcomes in self._taken(part, spread):
                    self.seats[seat.name] = seat
                    self._tell(seat, outcomes)
                self.rows += part.owners.count(None)
                for sink in self.sinks:
                    sink.end_part(part.owners)
            progress()

    def seat(self, name: str) -> Seat:
        """The one with this name, which is started if there is none yet."""
        if name not in self.seats:
            self.seats[name] = self._start(name)
        return self.seats[name]

    def _taken(self, part: Part, spread: Dispatch) -> Iterable[tuple[Seat, list[RowOutcome]]]:
        work = ((self.seat(name), items) for name, items in part.items)
        if self._together:
            return self._together.take(work)
        return spread(partial(seat.take, items) for seat, items in work)

    def _tell(self, seat: Seat, outcomes: Sequence[RowOutcome]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Answered):
                self.rows += len(outcome.batch.t)
                for sink in self.sinks:
                    sink.answered(seat.name, outcome)
            elif isinstance(outcome, Late):
                self.rows += len(outcome.batch.t)
                for sink in self.sinks:
                    sink.late(seat.name, outcome)
            elif isinstance(outcome, Unplaced):
                for sink in self.sinks:
                    sink.unplaced(seat.name, outcome)
            else:
                self.rows += len(outcome.stamps)
                for sink in self.sinks:
                    sink.unanswered(seat.name, outcome.stamps)
        if seat.error and seat.name not in self.failures:
            self.failures[seat.name] = seat.error
            for sink in self.sinks:
                sink.failed(seat.name, seat.error)


def spreading(many: bool, scheduler: str | None) -> AbstractContextManager[Dispatch]:
    """Workers for many seats. One needs none, and would only wait for them."""
    return workers(scheduler) if many else nullcontext(in_turn)
