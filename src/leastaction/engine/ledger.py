"""Every label that a model was given: its row, its sample's time, and when it was learned."""

import math

import numpy as np
from numpy.typing import NDArray

from leastaction.engine.agent import Labels
from leastaction.engine.records import (
    DEVICE,
    FEATURES,
    LABELLED,
    NEEDED,
    NUMBER,
    TIME,
    Records,
    rounded_up,
)
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State

# An entry is one vector. From LABELS on it has a value for each target, where NaN is none.
(
    ROW,  # the row's number
    ROW_TIME,
    SAMPLED,  # the sample's time
    KNOWN_AT,  # the time of its arrival
    MANNER,  # how it is learned
    BY_CALL,  # 1 if `label` or `retract` set it, so that no table may change it, or else 0
    TURN,  # how many entries were learned before it; infinite while it waits
    LEARNED_AT,  # how many rows had been seen by then
    LEARNED_SPACING,  # τ as it was then
    OWNER,  # the device's number
    WEIGHT,
    WINDOW,  # the length of time of which a composite is the mean, or else 0
    MEAN,  # where `means` has a composite's features, or else -1
    LABELS,
) = range(14)

# The manners. A prompt entry is learned just after its row's prediction, and a late one at some
# time after that. A postponed one stands for a whole row, which had to wait until τ was known.
PROMPT, LATE, POSTPONED = range(3)

# Two times of arrival that precede every row: that of an entry that waits only for τ, and that of
# one that is learned at once, and so needs no room to wait.
SOON, NOW = -math.inf, -1e308

_REMEMBERED = 2**14  # entries, so that an edit is noticed even when it is too late to correct


@kernel
def any_known(values: Floats) -> bool:
    """Whether some value is not NaN."""
    known = False
    for i in range(values.size):
        known |= not math.isnan(values[i])
    return known


class Ledger(State):
    """Entries in their order of arrival, and a heap of those that wait, by when each is known.

    An entry is *settled* once it is too old to be corrected, and *open* until then.
    """

    records: Records
    entries: Kept[Floats]
    count: Kept[int] = 0
    means: Kept[Floats]  # each row is the mean of the features in an open composite's window
    mean_count: Kept[int] = 0
    queue: Ints  # the heap, of places in `entries`
    waiting: int = 0  # the heap's length
    limit: Kept[int]  # of that length
    turns: Kept[int] = 0  # entries learned
    first_open: int = 0  # the first turn that is not settled
    learned: Kept[int] = 0  # entries learned that hold a label
    missed: Kept[int] = 0  # labels that found no row, or no room to wait

    @classmethod
    def of(cls, limit: int, features: int, notes: int, targets: int) -> "Ledger":
        """An empty ledger, in which this many rows and labels may wait for each other."""
        return cls(
            records=Records.of(limit, FEATURES + features + notes),
            entries=np.zeros((16, LABELS + targets)),
            means=np.zeros((0, features)),
            queue=np.zeros(16, int),
            limit=limit,
        )

    @property
    def held(self) -> Floats:
        """A view of the entries."""
        return self.entries[: self.count]

    def counts(self) -> dict[str, int]:
        """How many labels have been learned, are waiting, and were missed."""
        blank = np.isnan(self.entries[self.queue[: self.waiting], LABELS:]).all(axis=1)
        return {"labels": self.learned, "waiting": int((~blank).sum()), "missed": self.missed}

    def of_device(self, device: int) -> NDArray[np.bool_]:
        """Which entries are a device's."""
        own: NDArray[np.bool_] = self.held[:, OWNER] == device
        return own

    def with_open_means(self, entries: Floats) -> tuple[Floats, Floats]:
        """A copy of some entries, and the means of those that are open, to which they point."""
        entries = entries.copy()
        needed = (entries[:, MEAN] >= 0) & (entries[:, TURN] >= self.first_open)
        means = self.means[entries[needed, MEAN].astype(int)]
        entries[:, MEAN] = np.where(needed, np.cumsum(needed) - 1, -1)
        return entries, means

    def keep_means(self, means: Floats) -> None:
        """Hold only these means, with room for as many again."""
        self.enlarge("means", (2 * len(means) + 1, means.shape[1]), means)
        self.mean_count = len(means)

    def make_composite(self, place: int, window: float, features: Floats) -> None:
        """Make an entry a composite, with the mean features of its window, unless that is 0."""
        if not window:
            self.entries[place, [WINDOW, MEAN]] = 0.0, -1.0
            return
        if self.mean_count == len(self.means):
            self.held[:], means = self.with_open_means(self.held)
            self.keep_means(means)
        self.entries[place, [WINDOW, MEAN]] = window, self.mean_count
        self.means[self.mean_count] = features
        self.mean_count += 1

    def open_rows(self) -> Floats:
        """The number of each open entry's row."""
        return self.held[:, ROW][self.held[:, TURN] >= self.first_open]

    def worth_keeping(self) -> Floats:
        """A copy of the entries that are open, or of a row in the ring, or among the latest."""
        held = self.held
        kept = (held[:, TURN] >= self.first_open) | (held[:, ROW] >= self.records.first_recent)
        kept[-_REMEMBERED:] = True
        return held.compress(kept, axis=0)

    def keep(self, entries: Floats) -> None:
        """Hold only these entries, with room for about as many again."""
        count, waiting = len(entries), np.flatnonzero(np.isinf(entries[:, TURN]))
        in_order = waiting[np.argsort(entries[waiting, KNOWN_AT], kind="stable")]  # so, a heap
        room = 2 * count + 16
        if not 0.75 * room <= len(self.entries) <= room:  # on a long stream, the old arrays do
            self.enlarge("entries", (room, entries.shape[1]))
            self.enlarge("queue", (room,))
        self.entries[:count], self.count = entries, count
        self.queue[: waiting.size], self.waiting = in_order, waiting.size

    @kernel
    def is_cramped(self) -> bool:
        """Whether it lacks room for one row's two entries."""
        return self.count + 2 > len(self.entries)

    @kernel
    def enter(
        self, record: Floats, given: Labels, sampled: float, known_at: float, manner: int
    ) -> int:
        """Add a label, from whatever source. Return its place, or -1 if it has no room to wait.

        Python calls this too, so it uses none of the operations that exist only in kernels.
        """
        labels, weight = given
        if manner != PROMPT and self.waiting >= self.limit and known_at != NOW:
            self.missed += any_known(labels)
            return -1
        place, entry = self.count, self.entries[self.count]
        entry[ROW], entry[ROW_TIME], entry[SAMPLED] = record[NUMBER], record[TIME], sampled
        entry[KNOWN_AT], entry[MANNER] = rounded_up(known_at, record[TIME]), manner
        entry[BY_CALL], entry[TURN] = 0.0, math.inf
        entry[LEARNED_AT] = entry[LEARNED_SPACING] = math.nan
        entry[OWNER], entry[WEIGHT], entry[WINDOW], entry[MEAN] = record[DEVICE], weight, 0.0, -1.0
        for i in range(labels.size):
            entry[LABELS + i] = labels[i]
        self.count += 1
        record[LABELLED] = record[NEEDED] = 1.0
        self.records.first_needed = min(self.records.first_needed, int(record[NUMBER]))
        if manner != PROMPT:
            self.push(place)
        return place

    @kernel
    def mark_learned(self, place: int, rows: int, spacing: float) -> None:
        """Note that an entry was learned, after this many rows."""
        entry, labels = self.parts(place)
        entry[TURN], entry[LEARNED_AT], entry[LEARNED_SPACING] = self.turns, rows, spacing
        self.turns += 1
        self.learned += any_known(labels)

    @kernel
    def parts(self, place: int) -> tuple[Floats, Floats]:
        """Views of a whole entry, and of its labels."""
        entry = self.entries[place]
        return entry, span(entry, LABELS, entry.size - LABELS)

    @kernel
    def has_due(self, t: float) -> bool:
        """Whether an entry that waits is known before t."""
        return bool(self.waiting > 0 and self.entries[self.queue[0], KNOWN_AT] < t)

    @kernel
    def precedes(self, i: int, j: int) -> bool:
        """Whether the heap's i-th entry is due before its j-th."""
        a, b = self.entries[self.queue[i], KNOWN_AT], self.entries[self.queue[j], KNOWN_AT]
        return bool(a < b or (a == b and self.queue[i] < self.queue[j]))

    @kernel
    def push(self, place: int) -> None:
        """Add an entry to the heap."""
        queue, i = self.queue, self.waiting
        queue[i] = place
        self.waiting += 1
        while i > 0 and self.precedes(i, (i - 1) // 2):
            parent = (i - 1) // 2
            queue[i], queue[parent] = queue[parent], queue[i]
            i = parent

    @kernel
    def pop(self) -> int:
        """Take the first entry off the heap, and return its place."""
        queue, i = self.queue, 0
        first = int(queue[0])
        self.waiting -= 1
        queue[0] = queue[self.waiting]
        while 2 * i + 1 < self.waiting:
            child = 2 * i + 1
            if child + 1 < self.waiting and self.precedes(child + 1, child):
                child += 1
            if not self.precedes(child, i):
                break
            queue[i], queue[child] = queue[child], queue[i]
            i = child
        return first
