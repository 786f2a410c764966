"""The agent behind `Classifier`."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from leastaction.engine import records
from leastaction.engine.agent import WeighedLabels
from leastaction.mixture.agents import Headed
from leastaction.mixture.calibration import Calibration
from leastaction.mixture.flags import FLAGS
from leastaction.mixture.head import Head
from leastaction.mixture.notes import (
    NEWS,
    PREDICTION,
)
from leastaction.mixture.recipe import Recipe
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept


class Classification(Headed):
    """Classes are ranked as they are first learned, and a head tells one class from the rest.

    The first head is the second class's. The first class has the second head, which it needs only
    once there is a third. A label is a class's number. An answer is the likeliest, last and
    commonest class, then each class's probability, and then the flags.
    """

    ranked: Kept[Ints]  # the classes by rank
    tally: Kept[Ints]  # labels by rank
    known: Kept[int] = 0  # classes that have a rank
    last_time: Kept[float] = -math.inf
    last_class: Kept[float] = math.nan
    calibration: Calibration
    scores: Floats  # by rank
    chances: Floats

    @classmethod
    def of(cls, recipe: Recipe, heads: Sequence[Head], labels: int, **own: Any) -> Self:
        whole, real = np.zeros(0, int), np.zeros(0)
        by_rank = {"ranked": whole, "tally": whole, "scores": real, "chances": real}
        return super().of(recipe, heads, labels, calibration=Calibration.new(), **by_rank)

    def blank(self, recipe: Recipe) -> Self:
        agent = super().blank(recipe)
        agent.add_classes(recipe, self.ranked.size)
        return agent

    def add_classes(self, recipe: Recipe, classes: int) -> None:
        """Have room for this many classes."""
        extra = (0, classes - self.ranked.size)
        self.ranked, self.tally = np.pad(self.ranked, extra), np.pad(self.tally, extra)
        self.scores, self.chances = np.zeros(classes), np.zeros(classes)
        self.add_heads(recipe, heads_for(classes))

    @property
    def answer_size(self) -> int:
        return 3 + self.ranked.size + FLAGS

    def takes(self, labels: Floats) -> bool:
        known, classes = set(self.ranked[: self.known]), set(range(self.ranked.size))
        return len(known) == self.known and known | set(labels[~np.isnan(labels)]) <= classes

    @kernel
    def report(self, answer: Floats, record: Floats, level: float, limits: Floats) -> None:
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
        self.flag(answer, record, 1)

    @kernel
    def learn(
        self, record: Floats, labels: WeighedLabels, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        t, label, rank = record[records.TIME], labels[0][0], 0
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
            y = math.nan if math.isnan(label) else 1.0 if k == head_of(rank) else -1.0
            row = self.row_of(record, k)
            finite &= self.heads[k].learn((y, labels[1]), row, spacing, fresh, predicted)
        return finite

    @kernel
    def read_scores(self, record: Floats) -> int:
        """Fill in each class's score, from −1 to 1, and say if the row came just after a label."""
        first = self.row_of(record, 0)[0]
        for rank in range(self.known):
            score = math.nan
            if head_of(rank) < heads_for(self.known):
                notes = self.row_of(record, head_of(rank))[0]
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
def head_of(rank: int) -> int:
    """The head of the class of this rank."""
    return rank if rank > 1 else 1 - rank
