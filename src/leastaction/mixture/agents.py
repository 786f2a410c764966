"""The agents behind `Regressor` and `Classifier`: shared senses, and a head for each question."""

import math

import numpy as np

from leastaction.engine.agent import Agent
from leastaction.mixture.calibration import Calibration
from leastaction.mixture.head import MEMBERS, NEWS, PREDICTION, SPIKED, SPREAD, Head, Row
from leastaction.mixture.senses import Senses
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept


class Scaled(Agent):
    """A record's notes are each head's in turn."""

    senses: Senses
    heads: tuple[Head, ...]

    def counts(self) -> dict[str, int]:
        return {"wild_labels": sum(h.wild for h in self.heads), "wild_inputs": self.senses.wild}

    @kernel
    def is_outgrown(self, x: Floats) -> bool:
        return self.senses.has_newcomer(x)

    @kernel
    def forecast(self, record: Floats, x: Floats, gap: float, spacing: float, fresh: bool) -> float:
        self.senses.sense(self.read(record)[1], x, gap / spacing)
        size = 0.0
        for k in range(len(self.heads)):
            row = self.row_of(record, k)
            size += self.heads[k].guess(row, gap, spacing, fresh)
            row[0][SPIKED] = self.senses.next_wild > self.senses.wild
        return size

    @kernel
    def accept(self, record: Floats) -> None:
        self.senses.adopt()
        for head in self.heads:
            head.history.adopt()

    @kernel
    def row_of(self, record: Floats, k: int) -> Row:
        """A record as the k-th head sees it."""
        _, features, notes = self.read(record)
        size = MEMBERS + len(self.heads[k].members)
        return span(notes, k * size, size), features, record[0]


class Regression(Scaled):
    """A head a target. An answer is five values a target, in the order of `Answers`."""

    @kernel
    def report(self, answer: Floats, record: Floats, level: float) -> None:
        for k in range(len(self.heads)):
            head, notes = self.heads[k], self.row_of(record, k)[0]
            prediction, half = notes[PREDICTION], notes[SPREAD] * head.interval.multiple(level)
            own = span(answer, 5 * k, 5)
            own[0], own[1], own[2] = prediction, head.history.latest[0], head.history.mean
            own[3], own[4] = prediction - half, prediction + half

    @kernel
    def learn(self, record: Floats, spacing: float, fresh: bool, looked: bool) -> bool:
        finite = True
        for k in range(len(self.heads)):
            row = self.row_of(record, k)
            finite &= self.heads[k].study(record[1 + k], row, spacing, fresh, looked)
        return finite


class Classification(Scaled):
    """Classes are ranked as they are first learned, and a head tells one class from the rest.

    The first head is the second class's. The first class has the second head, which it needs only
    once there is a third. A label is a class's number. An answer is the likeliest, last and
    commonest class, then each class's probability.
    """

    ranked: Kept[Ints]  # the classes by rank
    tally: Kept[Ints]  # labels by rank
    known: Kept[int] = 0  # classes that have a rank
    last_time: Kept[float] = -math.inf
    last_class: Kept[float] = math.nan
    calibration: Calibration
    scores: Floats  # by rank
    chances: Floats

    def is_sound(self, waiting: Floats) -> bool:
        known, classes = set(self.ranked[: self.known]), set(range(self.ranked.size))
        return len(known) == self.known and known | set(waiting[~np.isnan(waiting)]) <= classes

    @kernel
    def report(self, answer: Floats, record: Floats, level: float) -> None:
        fill(answer, 0.0 if self.known else math.nan)
        table = self.read_scores(record)
        chances, best, most = span(self.chances, 0, self.known), -1.0, 0
        self.calibration.apply(chances, self.scores, table)
        for rank in range(self.known - 1, -1, -1):
            answer[3 + self.ranked[rank]] = chances[rank]
            if chances[rank] >= best:
                answer[0], best = self.ranked[rank], chances[rank]
            if self.tally[rank] >= most:
                answer[2], most = self.ranked[rank], self.tally[rank]
        answer[1] = self.last_class

    @kernel
    def learn(self, record: Floats, spacing: float, fresh: bool, looked: bool) -> bool:
        t, label, rank = record[0], record[1], 0
        if not math.isnan(label):
            while rank < self.known and self.ranked[rank] != label:
                rank += 1
            if rank < self.known:
                table, chances = self.read_scores(record), span(self.chances, 0, self.known)
                self.calibration.record(chances, self.scores, table, rank)
            self.ranked[rank], self.known = int(label), max(self.known, rank + 1)
            self.tally[rank] += 1
            if t >= self.last_time:
                self.last_time, self.last_class = t, label
        finite = True
        for k in range(heads_for(self.known)):
            y = math.nan if math.isnan(label) else 1.0 if k == _head_of(rank) else -1.0
            finite &= self.heads[k].study(y, self.row_of(record, k), spacing, fresh, looked)
        return finite

    @kernel
    def read_scores(self, record: Floats) -> int:
        """Fill in each class's score, from −1 to 1, and say if the row came just after a label."""
        first = self.row_of(record, 0)[0]
        for rank in range(self.known):
            score = math.nan
            if _head_of(rank) < heads_for(self.known):
                notes = self.row_of(record, _head_of(rank))[0]
                score = math.nan if math.isnan(notes[NEWS]) else notes[PREDICTION]
            if math.isnan(score):
                score = -1.0 if rank else -first[PREDICTION]
            self.scores[rank] = score
        return int(first[NEWS] == 1.0)


@kernel
def heads_for(classes: int) -> int:
    """How many heads this many classes need."""
    return classes if classes > 2 else 1 if classes else 0


@kernel
def _head_of(rank: int) -> int:
    return rank if rank > 1 else 1 - rank
