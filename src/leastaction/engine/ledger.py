"""Every label that a model was given: its row, its sample's time, and when it was learned."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.engine.agent import WeighedLabels
from leastaction.engine.queue import Queue
from leastaction.engine.records import DEVICE, LABELLED, NEEDED, NUMBER, TIME, Records, rounded_up
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State

# An entry is one vector. From LABELS on it has a value for each target, where NaN is none.
(
    ROW,  # the row's number, or a negative one of its own if no row was at hand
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
    MEAN,  # where `means` has a record that stands for its row's, or else -1
    LABELS,
) = range(14)

# The manners. A prompt entry is learned just after its row's prediction, and a late one at some
# time after that. A postponed one stands for a whole row, which had to wait until τ was known.
# An unplaced one waits for a row near its sample. A missed one is kept only to be counted once.
PROMPT, LATE, POSTPONED, UNPLACED, MISSED = range(5)

# Why a label was missed.
CAUSES = "too_late", "before_first_row", "no_room"
TOO_LATE, BEFORE_FIRST_ROW, NO_ROOM = range(len(CAUSES))

# Two times of arrival that precede every row: that of an entry that waits only for τ, and that of
# one that is learned at once, and so needs no room to wait.
SOON, NOW = -math.inf, -1e308

_FEW = 2**13  # entries
_REMEMBERED = 2**14  # entries, so that an edit is noticed even when it is too late to correct


@kernel
def any_known(values: Floats) -> bool:
    """Whether some value is not NaN."""
    known = False
    for i in range(values.size):
        known |= not math.isnan(values[i])
    return known


class Ledger(State):
    """Entries in their order of arrival.

    An entry is *settled* once it is too old to be corrected, and *open* until then.
    """

    records: Records
    entries: Kept[Floats]
    count: Kept[int] = 0
    # Records made of means: over an open composite's window, or of rows that are kept coarsely.
    means: Kept[Floats]
    mean_count: Kept[int] = 0
    queue: Queue  # of the entries that wait for their time of arrival
    limit: int = 0  # of its size
    turns: Kept[int] = 0  # entries learned
    order: Ints  # a ring of the open ones' places, by their turns
    first_open: int = 0  # the first turn that is not settled
    learned: Kept[int] = 0  # entries learned that hold a label
    missed: Kept[Ints]  # labels, by cause
    forgotten: Kept[float] = -math.inf  # the latest sample time of an entry that it has let go

    @classmethod
    def of(cls, records: Records, targets: int) -> "Ledger":
        """An empty ledger."""
        return cls(
            records=records,
            entries=np.zeros((16, LABELS + targets)),
            means=records.older,
            queue=Queue(places=np.zeros(16, int), times=np.zeros(16)),
            order=np.zeros(16, int),
            missed=np.zeros(len(CAUSES), int),
        )

    def saved(self, name: str) -> Any:
        used = {"entries": self.held, "means": self.means[: self.mean_count]}
        return used[name] if name in used else super().saved(name)

    def make_room_for(self, record: dict[str, Any]) -> None:
        for name in "entries", "means":
            self.enlarge(name, (len(record[name]), getattr(self, name).shape[1]))

    def is_sound(self) -> bool:
        held = self.held
        counted = self.count == len(self.entries) and self.mean_count == len(self.means)
        return bool(
            counted
            and (held[:, ROW] < self.records.count).all()
            and (held[:, MEAN] < self.mean_count).all()
            and (held[:, WEIGHT] > 0).all()
        )

    def has_every_turn(self) -> bool:
        """Whether each open turn has just one entry."""
        turns = np.sort(self.held[:, TURN])
        turns = turns[(turns >= self.first_open) & np.isfinite(turns)]
        return self.first_open >= 0 and np.array_equal(
            turns, np.arange(self.first_open, self.turns)
        )

    @property
    def held(self) -> Floats:
        """A view of the entries."""
        return self.entries[: self.count]

    def counts(self, device: int | None = None) -> dict[str, int]:
        """How many labels have been learned, are waiting, and were missed.

        For one device, it counts only the labels that it still holds.
        """
        held = self.held if device is None else self.held[self.of_device(device)]
        waits = np.isinf(held[:, TURN])
        waiting = int(is_labelled(held[waits]).sum())
        if device is None:
            return {"labels": self.learned, "waiting": waiting, "missed": int(self.missed.sum())}
        return {"labels": int(is_labelled(held[~waits]).sum()), "waiting": waiting}

    def of_device(self, device: int) -> NDArray[np.bool_]:
        """Which entries are a device's."""
        own: NDArray[np.bool_] = self.held[:, OWNER] == device
        return own

    def unplaced(self) -> Ints:
        """The places of the labels that wait for a row near their samples."""
        places = np.flatnonzero(self.held[:, MANNER] == UNPLACED)
        return places[is_labelled(self.entries[places])]

    def give_mean(self, place: int, record: Floats | None) -> None:
        """Have an entry be learned with this record, or with its row's own."""
        self.entries[place, MEAN] = -1.0
        if record is not None:
            if self.mean_count == len(self.means):
                self._keep_open_means()
            self.entries[place, MEAN], self.means[self.mean_count] = self.mean_count, record
            self.mean_count += 1

    def _keep_open_means(self) -> None:
        held = self.held
        needed = (held[:, MEAN] >= 0) & (held[:, TURN] >= self.first_open)
        means = self.means[held[needed, MEAN].astype(int)]
        held[:, MEAN], self.mean_count = np.where(needed, np.cumsum(needed) - 1, -1), len(means)
        self.enlarge("means", (2 * len(means) + 1, means.shape[1]), means)

    def tidy(self) -> None:
        """Keep the entries that are open, or of a recent row, or among the latest."""
        held = self.held
        kept = (held[:, TURN] >= self.first_open) | (held[:, ROW] >= self.records.first_recent)
        kept[-_REMEMBERED:] = True
        self.forgotten = held[:, SAMPLED].max(initial=self.forgotten, where=~kept)
        self.keep(held.compress(kept, axis=0))
        if self.mean_count:
            self._keep_open_means()

    def keep(self, entries: Floats) -> None:
        """Hold only these entries, with room for as many again, or for more while they are few."""
        count, turns, queue = len(entries), entries[:, TURN], self.queue
        room = max(2 * count, min(4 * count, _FEW)) + 16
        if not (0.75 * room <= self.order.size <= room and self.order.size == len(self.entries)):
            self.enlarge("entries", (room, entries.shape[1]))
            for owner, name in (self, "order"), (queue, "places"), (queue, "times"):
                owner.enlarge(name, (room,))
        self.entries[:count], self.count = entries, count
        waiting = np.flatnonzero(np.isinf(turns) & (entries[:, MANNER] != UNPLACED))
        waiting = waiting[np.argsort(entries[waiting, KNOWN_AT], kind="stable")]
        queue.size = size = waiting.size  # a sorted list is a heap
        queue.places[:size], queue.times[:size] = waiting, entries[waiting, KNOWN_AT]
        learned = np.flatnonzero((turns >= self.first_open) & np.isfinite(turns))
        self.order[turns[learned].astype(int) % self.order.size] = learned

    def miss(self, place: int, cause: int) -> None:
        """Count an entry that is in no queue as missed."""
        self.entries[place, [MANNER, TURN]] = MISSED, -1.0
        self.missed[cause] += 1

    @kernel
    def is_cramped(self) -> bool:
        """Whether it lacks room for one row's two entries."""
        return self.count + 2 > len(self.entries)

    @kernel
    def enter(
        self, record: Floats, given: WeighedLabels, sampled: float, known_at: float, manner: int
    ) -> int:
        """Add a label, from whatever source. Return its place, or -1 if it has no room to wait.

        Python calls this too, so it uses none of the operations that exist only in kernels.
        """
        labels, weight = given
        queued = manner == LATE or manner == POSTPONED  # kernels compile no sets
        if queued and self.queue.size >= self.limit and known_at != NOW:
            self.missed[NO_ROOM] += any_known(labels)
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
        if queued:
            self.queue.push(place, entry[KNOWN_AT])
        return place

    @kernel
    def mark_learned(self, place: int, rows: int, spacing: float) -> None:
        """Note that an entry was learned, after this many rows."""
        entry, labels = self.parts(place)
        entry[TURN], entry[LEARNED_AT], entry[LEARNED_SPACING] = self.turns, rows, spacing
        self.order[self.turns % self.order.size] = place
        self.turns += 1
        self.learned += any_known(labels)

    @kernel
    def place_of(self, turn: int) -> int:
        """The place of the entry that was learned in an open turn."""
        return int(self.order[turn % self.order.size])

    @kernel
    def parts(self, place: int) -> tuple[Floats, Floats]:
        """Views of a whole entry, and of its labels."""
        entry = self.entries[place]
        return entry, span(entry, LABELS, entry.size - LABELS)


def is_labelled(entries: Floats) -> NDArray[np.bool_]:
    """Which entries hold a label that was not missed."""
    blank = np.isnan(entries[:, LABELS:]).all(axis=1)
    return np.asarray(~blank & (entries[:, MANNER] != MISSED))
