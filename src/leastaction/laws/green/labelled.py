"""The labelled rows that the Green law keeps, and the ways in which it lets go of them."""

import math

import numpy as np

from leastaction.laws.green.lags import LAGS
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

# What is kept of a label besides its lags. EXTRA is noise of its own, for lying far from what the
# other labels say, and NEXT_EXTRA is what that will be from the next refit on. Its weight divides
# the common noise. VALUE is the label as it was GIVEN, less its row's known part.
TIME, VALUE, EXTRA, NEXT_EXTRA, WEIGHT, GIVEN, LINES = range(7)

KEPT, BETWEEN = 464, 32  # labels that a refit keeps, and the most that come between two refits
JUDGED = KEPT // 2 + BETWEEN  # only the oldest so many can be let go for a newer one

_RESERVE = 0.25  # the share of the kept labels that may be older than those which were let go
_UNUSUAL = 4.0  # times the usual squared distance from the nearest later label
_FEW, _BLANKED = 2, 1e-3  # labels; and a factor on a weight

Label = tuple[float, float, float]  # its time, value and weight


class Labelled(State):
    """Labels lie in the order in which they came. Any change to them clears `solved`."""

    labels: Kept[Floats]  # a column a label
    lags: Kept[Floats]  # likewise
    count: Kept[int] = 0
    fitted: Kept[int] = 0  # how many of those there were at the last refit
    taken: Kept[int] = 0  # labels ever

    solved: bool = False
    shares: Floats  # what each fitted label counts for, with its weight and its extra noise
    alone: Floats  # its squared distance from the nearest later one
    marks: Floats

    def is_sound(self) -> bool:
        """Whether its counts are as its kernels take them to be."""
        ordered = min(self.count, 1) <= self.fitted <= self.count <= self.taken
        weighed = bool((self.labels[WEIGHT, : self.count] > 0).all())
        return (
            ordered and weighed and 0 <= self.fitted <= KEPT and self.count - self.fitted < BETWEEN
        )

    def let_go(self, start: float, end: float) -> None:
        """From Python, what `drop_between` does for times."""
        times = self.labels[TIME, : self.count]
        kept = np.flatnonzero((times < start) | (times > end))
        for table in self.labels, self.lags:
            table[:, : kept.size] = table[:, kept]
        self.fitted = max(int((kept < self.fitted).sum()), min(kept.size, 1))
        self.count, self.solved = kept.size, False

    @kernel
    def add(self, lags: Floats, label: Label, known: float) -> None:
        """Keep a label, for which there must be room."""
        k = self.count
        self.labels[TIME, k], self.labels[GIVEN, k], self.labels[WEIGHT, k] = label
        self.labels[VALUE, k] = label[1] - known
        self.labels[EXTRA, k] = self.labels[NEXT_EXTRA, k] = 0.0
        for lag in range(lags.size):
            self.lags[lag, k] = lags[lag]
        self.count, self.taken = k + 1, self.taken + 1

    @kernel
    def drop_predictable(self, keep: int) -> None:
        """Keep so many: the latest, and those older ones that are least like any later one."""
        older = min(self.count - keep + int(keep * _RESERVE), self.fitted)
        marks, usual = span(self.marks, 0, self.count), 0.0
        for k in range(older - BETWEEN, older):
            usual += math.log(max(min(self.alone[k], 1e300), 1e-300)) / BETWEEN
        fill(marks, math.inf)
        for k in range(older):  # the lowest marks go first
            worth = min(self.alone[k], 1e300) * self.shares[k]
            marks[k] = worth if worth >= _UNUSUAL * math.exp(usual) else k - older
        for _ in range(self.count - keep):
            least = 0
            for k in range(older):
                least = k if marks[k] < marks[least] or math.isnan(marks[least]) else least
            marks[least] = math.nan
        self.drop(marks)

    @kernel
    def drop_between(self, line: int, low: float, high: float) -> int:
        """Let go of the labels whose TIME or GIVEN is in a range, and count them."""
        marks, count = span(self.marks, 0, self.count), 0
        for k in range(marks.size):
            marks[k] = math.nan if low <= self.labels[line, k] <= high else 0.0
            count += math.isnan(marks[k])
        if count:
            self.drop(marks)
        return count

    @kernel
    def drop(self, marks: Floats) -> None:
        """Let go of the labels whose mark is NaN."""
        _close_up(self.labels, marks)
        _close_up(self.lags, marks)
        for k in range(marks.size - 1, -1, -1):
            if math.isnan(marks[k]):
                self.count, self.fitted = self.count - 1, self.fitted - (k < self.fitted)
        self.fitted, self.solved = max(self.fitted, min(self.count, 1)), False

    @kernel
    def blank(self, i: int, usual: tuple[float, float], refuted: bool) -> bool:
        """Take an input's lags for unknown where they are beyond a reach from a centre.

        That is done only if labels have `refuted` them, or they are few. Such labels keep next to
        no weight. The result says whether there were any.
        """
        (centre, reach), values, beyond = usual, self.lags[i * LAGS], 0
        for k in range(self.count):
            beyond += abs(values[k] - centre) > reach
        if beyond > _FEW and not refuted:
            return False
        for k in range(self.count):
            if abs(values[k] - centre) > reach:
                self.labels[WEIGHT, k] *= _BLANKED
            for lag in range(i * LAGS, (i + 1) * LAGS):
                if abs(self.lags[lag, k] - centre) > reach:
                    self.lags[lag, k] = math.nan
        self.solved = False
        return beyond > 0

    @kernel
    def move(self, by: float) -> None:
        """Add to every label."""
        for k in range(self.count):
            self.labels[VALUE, k] += by
            self.labels[GIVEN, k] += by
        self.solved = False

    @kernel
    def forget(self) -> None:
        """Have had no label."""
        self.count = self.fitted = self.taken = 0


@kernel
def _close_up(table: Floats, marks: Floats) -> None:
    for row in range(len(table)):
        own, kept = table[row], 0
        for k in range(marks.size):
            own[kept] = own[k]
            kept += not math.isnan(marks[k])
