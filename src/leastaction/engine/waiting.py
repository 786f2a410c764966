"""Rows that wait for their labels, and labels that wait for their time.

Both hold records: a row's time, labels, features and notes, side by side in one vector. They start
small, and Python enlarges them on request up to their limit.
"""

import math

import numpy as np

from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, Kept, State

_ROUNDING = 2.0**-51


@kernel
def rounded_up(t: float, other: float) -> float:
    """Past the rounding in t = other ± delay, so that t does not fall just short of a row."""
    return t + _ROUNDING * max(abs(t), abs(other)) if math.isfinite(t) else t


def _lengthened(array: Floats, limit: int) -> Floats:
    extra = min(max(len(array), 1), limit - len(array))
    return np.concatenate([array, np.zeros((extra, *array.shape[1:]))])


class Recent(State):
    """The latest rows, in a ring."""

    limit: Kept[int]
    records: Kept[Floats]
    count: Kept[int] = 0  # of all the rows ever added

    def enlarge(self) -> None:
        """Double the room, within the limit."""
        self.records = _lengthened(self.records, self.limit)

    @kernel
    def is_cramped(self) -> bool:
        """Whether it is full, and allowed to be larger."""
        return self.count >= len(self.records) and len(self.records) < self.limit

    @kernel
    def add(self, record: Floats) -> None:
        """Keep a row, in the place of the oldest if need be."""
        assign(self.records[self.count % len(self.records)], record)
        self.count += 1

    @kernel
    def find(self, t: float) -> int:
        """The slot of the last row at or before t, or -1 if that row is not here."""
        size = len(self.records)
        oldest = low = max(self.count - size, 0)
        high = self.count
        while low < high:
            middle = (low + high) // 2
            if self.records[middle % size, 0] <= t:
                low = middle + 1
            else:
                high = middle
        return (low - 1) % size if low > oldest else -1


class Pending(State):
    """Labelled rows in a binary heap, by when each is known and then by arrival."""

    limit: Kept[int]
    records: Kept[Floats]
    tickets: Kept[Floats]  # by slot: when it is known, its arrival, and 1 if it is a fresh row
    slots: Kept[Ints]  # the heap, followed by the free slots
    count: Kept[int] = 0
    arrivals: Kept[int] = 0

    def enlarge(self) -> None:
        """Double the room, within the limit."""
        self.records = _lengthened(self.records, self.limit)
        self.tickets = _lengthened(self.tickets, self.limit)
        self.slots = np.append(self.slots, np.arange(self.slots.size, len(self.records)))

    @kernel
    def is_cramped(self) -> bool:
        """Whether it lacks room for one row's two entries, and is allowed to be larger."""
        return self.count + 2 > self.slots.size and self.slots.size < self.limit

    @kernel
    def precedes(self, i: int, j: int) -> bool:
        """Whether the heap's i-th entry is due before its j-th."""
        a, b = self.tickets[self.slots[i]], self.tickets[self.slots[j]]
        return bool(a[0] < b[0] or (a[0] == b[0] and a[1] < b[1]))

    @kernel
    def hold(self, record: Floats, known_at: float, fresh: bool) -> bool:
        """Keep a record until its time, if there is room."""
        i, slots = self.count, self.slots
        if i == slots.size:
            return False
        assign(self.records[slots[i]], record)
        ticket = self.tickets[slots[i]]
        ticket[0], ticket[1], ticket[2] = rounded_up(known_at, record[0]), self.arrivals, fresh
        self.count, self.arrivals = i + 1, self.arrivals + 1
        while i > 0 and self.precedes(i, (i - 1) // 2):
            slots[i], slots[(i - 1) // 2] = slots[(i - 1) // 2], slots[i]
            i = (i - 1) // 2
        return True

    @kernel
    def has_due(self, t: float) -> bool:
        """Whether anything is known before t."""
        return bool(self.count > 0 and self.tickets[self.slots[0], 0] < t)

    @kernel
    def release(self) -> int:
        """Remove the first entry, and return its slot, which lasts until the next `hold`."""
        slots, i = self.slots, 0
        self.count -= 1
        slots[0], slots[self.count] = slots[self.count], slots[0]
        while 2 * i + 1 < self.count:
            child = 2 * i + 1
            if child + 1 < self.count and self.precedes(child + 1, child):
                child += 1
            if not self.precedes(child, i):
                break
            slots[i], slots[child], i = slots[child], slots[i], child
        return int(slots[self.count])
