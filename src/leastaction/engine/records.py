"""The rows that a model still holds, so that a late label can be learned with its own row."""

import math
from bisect import bisect_right

import numpy as np

from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

# A record is one vector: the row's number and time, the gap before it, the spacing τ as it was
# then, three flags, its device's number, and from FEATURES on its features and notes.
# Nothing is learned of a row that is STOPPED.
NUMBER, TIME, GAP, SPACING, LABELLED, NEEDED, STOPPED, DEVICE, FEATURES = range(9)

_ROUNDING = 2.0**-51


@kernel
def rounded_up(t: float, other: float) -> float:
    """t plus the rounding error of t = other ± delay, so that it never just misses a row."""
    return t + _ROUNDING * max(abs(t), abs(other)) if math.isfinite(t) else t


class Records(State):
    """The latest rows in a ring, and the older ones that the ledger still needs.

    Both start small, and Python enlarges them when the loop asks.
    """

    limit: Kept[int]  # of the ring's length
    count: Kept[int] = 0  # of all the rows ever added
    ring: Kept[Floats]
    older: Kept[Floats]  # by ascending number
    older_count: Kept[int] = 0
    first_needed: int = 0  # no row before this one is needed

    @classmethod
    def of(cls, limit: int, width: int) -> "Records":
        """Room for records of this width."""
        return cls(limit=limit, ring=np.zeros((min(limit, 16), width)), older=np.zeros((1, width)))

    @property
    def first_recent(self) -> int:
        """The number of the oldest row in the ring."""
        return max(self.count - len(self.ring), 0)

    def recent(self, columns: int | slice = slice(None)) -> Floats:
        """A copy of some columns of the ring, from its oldest row to its latest."""
        return np.concatenate([part[:, columns] for part in self.recent_parts()])

    def recent_parts(self) -> tuple[Floats, Floats]:
        """Views of the ring's rows, from its oldest to its end, and from its start on."""
        oldest = self.first_recent % len(self.ring)
        return self.ring[oldest : self.count], self.ring[:oldest]

    def numbers(self) -> Floats:
        """The numbers of all the rows that are held, in order."""
        return np.append(self.older[: self.older_count, NUMBER], self.recent(NUMBER))

    def keep_older(self, older: Floats) -> None:
        """Hold only these of the older rows, with room for as many again."""
        self.enlarge("older", (2 * len(older) + 1, older.shape[1]), older)
        self.older_count = len(older)

    def enlarge_ring(self) -> None:
        """Make the ring four times as long, within its limit."""
        rows, width = self.ring.shape
        self.enlarge("ring", (min(4 * rows, self.limit), width), self.ring)

    def widen(self, at: int, columns: int) -> None:
        """Insert columns of NaN into every record."""
        self.ring = np.insert(self.ring, [at] * columns, math.nan, axis=1)
        self.older = np.insert(self.older, [at] * columns, math.nan, axis=1)

    @kernel
    def is_ring_cramped(self) -> bool:
        """Whether the ring is full, and allowed to be longer."""
        return self.count >= len(self.ring) and len(self.ring) < self.limit

    @kernel
    def is_older_cramped(self) -> bool:
        """Whether a row that left the ring now would find no room."""
        return self.older_count == len(self.older)

    @kernel
    def add(self, record: Floats) -> None:
        """Keep a row, in the place of the ring's oldest if need be."""
        slot = self.ring[self.count % len(self.ring)]
        if slot[NEEDED] and slot[NUMBER] >= self.first_needed:
            assign(self.older[self.older_count], slot)
            self.older_count += 1
        assign(slot, record)
        self.count += 1

    @kernel
    def locate(self, number: int) -> tuple[Floats, int]:
        """The table that holds a row, and the row's place in it."""
        if number >= max(self.count - len(self.ring), 0):
            return self.ring, number % len(self.ring)
        low, high = 0, self.older_count - 1
        while low < high:
            middle = (low + high) // 2
            if self.older[middle, NUMBER] < number:
                low = middle + 1
            else:
                high = middle
        return self.older, low

    def get(self, number: int) -> Floats:
        """A view of the record of a row that is held."""
        table, place = self.locate(number)
        record: Floats = table[place]
        return record

    def find(self, t: float, device: int = 0) -> int | None:
        """The number of a device's last row in the ring at or before time t, if it has one."""
        times, first = self.ring[:, TIME], self.first_recent
        rows = range(first, self.count)
        before = bisect_right(rows, t, key=lambda number: times[number % len(times)])
        if not before or self.ring[(first + before - 1) % len(times), DEVICE] == device:
            return first + before - 1 if before else None
        own = np.flatnonzero(self.recent(DEVICE)[:before] == device)
        return first + int(own[-1]) if own.size else None

    def tables(self) -> tuple[Floats, Floats]:
        """Views of all the records that are held, in no order."""
        return self.ring[: self.count], self.older[: self.older_count]
