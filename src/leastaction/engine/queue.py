"""The labels that wait, in the order in which they will be known."""

from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, State


class Queue(State):
    """A heap of places in the ledger, by their times and then by the places themselves."""

    places: Ints
    times: Floats
    size: int = 0

    @kernel
    def has_due(self, t: float) -> bool:
        """Whether the first is known before t."""
        return bool(self.size > 0 and self.times[0] < t)

    @kernel
    def precedes(self, i: int, j: int) -> bool:
        """Whether the heap's i-th is due before its j-th."""
        a, b = self.times[i], self.times[j]
        return bool(a < b or (a == b and self.places[i] < self.places[j]))

    @kernel
    def swap(self, i: int, j: int) -> None:
        """Exchange two of them."""
        self.places[i], self.places[j] = self.places[j], self.places[i]
        self.times[i], self.times[j] = self.times[j], self.times[i]

    @kernel
    def push(self, place: int, t: float) -> None:
        """Add one, for which there must be room."""
        i = self.size
        self.places[i], self.times[i] = place, t
        self.size += 1
        while i > 0 and self.precedes(i, (i - 1) // 2):
            self.swap(i, (i - 1) // 2)
            i = (i - 1) // 2

    @kernel
    def pop(self) -> None:
        """Take off the first."""
        self.size -= 1
        self.swap(0, self.size)
        i = 0
        while 2 * i + 1 < self.size:
            child = 2 * i + 1
            if child + 1 < self.size and self.precedes(child + 1, child):
                child += 1
            if not self.precedes(child, i):
                break
            self.swap(i, child)
            i = child

    @kernel
    def take_due(self, other: "Queue", t: float) -> None:
        """Have just those of another queue that are known before t.

        They lie at the top of its heap, so the search need go no further than their children.
        """
        self.size, i, end = 0, 0, 1
        while i < min(end, other.size):
            if other.times[i] < t:
                self.push(other.places[i], other.times[i])
                end = 2 * i + 3
            i += 1
