"""The one loop: parts from a source, through the members that they are for, to the sinks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from leastaction.fleet.workers import Spread, in_turn, workers
from leastaction.runs.members import Answered, Member, Outcome
from leastaction.runs.sinks import Sink
from leastaction.runs.sources import Part


class Runner:
    """`start` makes the member of a name when a part first has something for it."""

    def __init__(self, start: Callable[[str], Member], sinks: Iterable[Sink] = ()) -> None:
        self._start, self.sinks = start, list(sinks)
        self.members: dict[str, Member] = {}
        self.failures: dict[str, Exception] = {}
        self.rows = 0  # answered or not

    def run(
        self,
        source: Iterable[Part],
        spread: Spread,
        progress: Callable[[], None],
        step: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """Take the source to its end. The models change only within a `step`."""
        for part in source:
            with step():
                for member, outcomes in spread(self._calls(part)):
                    self.members[member.name] = member
                    self._tell(member, outcomes)
                self.rows += part.owners.count(None)
                for sink in self.sinks:
                    sink.end_part(part.owners)
            progress()

    def _calls(self, part: Part) -> Iterator[Callable[[], tuple[Member, list[Outcome]]]]:
        for name, items in part.items:
            if name not in self.members:
                self.members[name] = self._start(name)
            yield partial(self.members[name].take, items)

    def _tell(self, member: Member, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Answered):
                self.rows += len(outcome.batch.t)
                for sink in self.sinks:
                    sink.answered(member.name, outcome)
            else:
                self.rows += len(outcome.stamps)
                for sink in self.sinks:
                    sink.unanswered(member.name, outcome.stamps)
        if member.error and member.name not in self.failures:
            self.failures[member.name] = member.error
            for sink in self.sinks:
                sink.failed(member.name, member.error)


def spreading(many: bool, scheduler: str | None) -> AbstractContextManager[Spread]:
    """Workers for many members. One needs none, and would only wait for them."""
    return workers(scheduler) if many else nullcontext(in_turn)
