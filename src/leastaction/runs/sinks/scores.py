"""The sinks that judge the answers by their labels."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from leastaction.fleet.rows import aligned
from leastaction.models.handle import labelled
from leastaction.models.scores import ClassificationScore, RegressionScore, Score
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.feed import Feed
from leastaction.tables.labels.joining import Labels

_AWAITED = 20_000  # a pipe's latest rows, whose results are still scored when they come


class Tally:
    """The scores of one model, or of several together."""

    def __init__(self, targets: Sequence[str], classifying: bool) -> None:
        self.scores: dict[str, Score] = {
            name: ClassificationScore() if classifying else RegressionScore(position)
            for position, name in enumerate(targets)
        }
        self._surprise = 0.0

    def add(self, rows: Answered) -> None:
        Y, answers = rows.batch.Y, rows.answers
        for score in self.scores.values():
            score.add(Y, answers)
        if answers.probabilities is not None:
            scored = np.flatnonzero(labelled(Y)[:, 0] & labelled(answers.last_label)[:, 0])
            places = {name: place for place, name in enumerate(rows.classes)}
            given = answers.probabilities[scored, [places[name] for name in Y[scored]]]
            self._surprise -= float(np.log(np.maximum(given, 1e-15)).sum())

    def include(self, other: "Tally") -> None:
        self._surprise += other._surprise
        for name, score in self.scores.items():
            score.include(other.scores[name])

    def log_loss(self, score: Score) -> float | None:
        scored = isinstance(score, ClassificationScore) and score.scored
        return self._surprise / score.scored if scored else None


class Scores(Sink):
    """A tally for each seat."""

    def __init__(self, feed: Feed) -> None:
        self._form = feed.reading.targets, feed.classes is not None
        self.tallies: defaultdict[str, Tally] = defaultdict(lambda: Tally(*self._form))

    def answered(self, name: str, rows: Answered) -> None:
        self.tallies[name].add(rows)

    def pooled(self) -> Tally:
        whole = Tally(*self._form)
        for tally in self.tallies.values():
            whole.include(tally)
        return whole


class Backlog(Sink):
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
