"""The sinks that judge the answers by their labels."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from leastaction.fleet.rows import aligned
from leastaction.models.handle import labelled
from leastaction.monitor.scores import Score, Tally
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.feed import Feed
from leastaction.tables.labels.joining import Labels

_AWAITED = 20_000  # a pipe's latest rows, whose results are still scored when they come


class Scores(Sink):
    """A tally for each seat."""

    def __init__(self, feed: Feed) -> None:
        self._form = feed.reading.targets, feed.classes is not None
        self.tallies: defaultdict[str, Tally] = defaultdict(lambda: Tally(*self._form))

    def answered(self, name: str, rows: Answered) -> None:
        self.tallies[name].add(rows.batch.Y, rows.answers, rows.classes)

    def pooled(self) -> dict[str, Score]:
        """Each target's score over all the seats."""
        targets, classifying = self._form
        return {
            name: Score.pooled(classifying, (own.scores[name] for own in self.tallies.values()))
            for name in targets
        }


class Holdback(Sink):
    """Holds answered rows back from the sinks that judge them, until their lab results are in.

    A result may come after its row: between two batches, as a retest, or as the table grows.
    """

    def __init__(
        self, labels: Callable[[str], Labels], followed: bool, judges: Iterable[Sink]
    ) -> None:
        self._labels, self._judges = labels, list(judges)
        self._room = _AWAITED if followed else 0
        self._held: defaultdict[str, deque[Answered]] = defaultdict(deque)
        self._rows = Counter[str]()
        self._classes: defaultdict[str, dict[Any, None]] = defaultdict(dict)

    def answered(self, name: str, rows: Answered) -> None:
        held = self._held[name]
        held.append(rows)
        self._rows[name] += len(rows.batch.t)
        while self._rows[name] - len(held[0].batch.t) > self._room / len(self._held):
            self._release(name)

    def empty(self) -> None:
        """Pass on all that is held, since no more results will come."""
        for name, held in self._held.items():
            while held:
                self._release(name)

    def _release(self, name: str) -> None:
        held = self._held[name]
        batch, answers, classes = held.popleft()
        self._rows[name] -= len(batch.t)
        batch = self._labels(name).final(batch, held[0].batch.t[0] if held else None)
        if answers.probabilities is not None:  # a result may be of a class that was not known yet
            self._classes[name] |= dict.fromkeys([*classes, *batch.Y[labelled(batch.Y)[:, 0]]])
            own, classes = classes, list(self._classes[name])
            answers = answers._replace(probabilities=aligned(answers.probabilities, own, classes))
        for judge in self._judges:
            judge.answered(name, Answered(batch, answers, classes))
