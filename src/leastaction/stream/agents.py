"""The agents behind `Regressor` and `Classifier`: shared senses, and a head for each question."""

import math

from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept
from leastaction.stream.agent import Agent
from leastaction.stream.head import NOTES, PREDICTION, SPREAD, Head
from leastaction.stream.senses import Senses


class Scaled(Agent):
    """A record's notes are each head's in turn."""

    senses: Senses
    heads: tuple[Head, ...]

    @kernel
    def forecast(self, record: Floats, x: Floats, gap: float, spacing: float, fresh: bool) -> float:
        features = self.read(record)[1]
        self.senses.sense(features, x, gap / spacing)
        size = 0.0
        for k in range(len(self.heads)):
            notes = self.notes_of(record, k)[0]
            size += self.heads[k].guess(notes, features, record[0], spacing, fresh)
        return size

    @kernel
    def accept(self, record: Floats) -> None:
        self.senses.adopt()

    @kernel
    def notes_of(self, record: Floats, k: int) -> tuple[Floats, Floats, float]:
        """A record as the k-th head sees it: its own notes, the features and the time."""
        _, features, notes = self.read(record)
        return span(notes, k * NOTES, NOTES), features, record[0]


class Regression(Scaled):
    """A head a target. An answer is five values a target, in the order of `Answers`."""

    @kernel
    def report(self, answer: Floats, record: Floats, level: float) -> None:
        for k in range(len(self.heads)):
            head, notes = self.heads[k], self.notes_of(record, k)[0]
            prediction, half = notes[PREDICTION], notes[SPREAD] * head.interval.multiple(level)
            own = span(answer, 5 * k, 5)
            own[0], own[1], own[2] = prediction, head.last_label, head.mean
            own[3], own[4] = prediction - half, prediction + half

    @kernel
    def learn(self, record: Floats, spacing: float, fresh: bool, looked: bool) -> bool:
        finite = True
        for k in range(len(self.heads)):
            row = self.notes_of(record, k)
            finite &= self.heads[k].study(record[1 + k], row, spacing, fresh, looked)
        return finite


class Classification(Scaled):
    """Classes are ranked as they are first learned, and head k tells rank k + 1 from those below.

    So a new class adds a head and disturbs no other, and the probabilities always sum to 1. A label
    is a class's number. An answer is the likeliest, last and commonest class, then each class's
    probability.
    """

    ranked: Kept[Ints]  # the classes by rank
    tally: Kept[Ints]  # labels by rank
    known: Kept[int] = 0  # classes that have a rank
    last_time: Kept[float] = -math.inf
    last_class: Kept[float] = math.nan

    @kernel
    def report(self, answer: Floats, record: Floats, level: float) -> None:
        fill(answer, 0.0 if self.known else math.nan)
        rest, best, most = 1.0, -1.0, 0
        for rank in range(self.known - 1, -1, -1):
            p = rest
            if rank:
                score = self.notes_of(record, rank - 1)[0][PREDICTION]
                p *= min(max(0.5 + 0.5 * score, 0.01), 0.99)
            answer[3 + self.ranked[rank]], rest = p, rest - p
            if p >= best:
                answer[0], best = self.ranked[rank], p
            if self.tally[rank] >= most:
                answer[2], most = self.ranked[rank], self.tally[rank]
        answer[1] = self.last_class

    @kernel
    def learn(self, record: Floats, spacing: float, fresh: bool, looked: bool) -> bool:
        t, label, rank = record[0], record[1], self.known
        if not math.isnan(label):
            rank = 0
            while rank < self.known and self.ranked[rank] != label:
                rank += 1
            self.ranked[rank], self.known = int(label), max(self.known, rank + 1)
            self.tally[rank] += 1
            if t >= self.last_time:
                self.last_time, self.last_class = t, label
        finite = True
        for k in range(self.known - 1):
            y = math.nan if rank > k + 1 or math.isnan(label) else 1.0 if rank == k + 1 else -1.0
            finite &= self.heads[k].study(y, self.notes_of(record, k), spacing, fresh, looked)
        return finite
