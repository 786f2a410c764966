"""Finds inputs whose spikes recur. Each then gets a second input, for its *pulses* alone.

The first input goes on passing them over, and the labels decide whether the second matters. So a
dosing pump's pulses are learned, and a transmitter's glitches do no harm.
"""

from collections.abc import Sequence

import numpy as np

from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, Kept, State

_RECURRING, _ALIKE = 3, 3.0  # spikes of one sign, and of sizes within this factor
_ECHO = 8  # rows after a pulse in which a label may be far out


class Pulses(State):
    """An input of pulses has the same column as its *base*, and comes later among the inputs."""

    bases: Ints  # for each input, or -1 if it is an ordinary one
    has_pulses: Ints  # 1 for each input that is a base
    sizes: Kept[Floats]  # of each input's latest spikes
    counts: Kept[Ints]  # how many of those there have been
    since: Kept[int] = _ECHO + 1  # rows since the last pulse
    onsets: Floats  # of the row in hand: the size of each spike that begins on it, or else 0
    heights: Floats  # and that of each pulse

    @classmethod
    def of(cls, columns: Sequence[int]) -> "Pulses":
        """For inputs in these columns."""
        first = {column: i for i, column in reversed(list(enumerate(columns)))}
        bases = np.array([-1 if first[c] == i else first[c] for i, c in enumerate(columns)], int)
        zeros = np.zeros(bases.size)
        return cls(
            bases=bases,
            has_pulses=np.isin(np.arange(bases.size), bases).astype(int),
            sizes=zeros,
            counts=zeros.astype(int),
            onsets=zeros,
            heights=zeros,
        )

    def wanted(self) -> Ints:
        """The inputs whose spikes have recurred, and have no input of their own yet."""
        return np.flatnonzero((self.counts >= _RECURRING) & (self.has_pulses == 0))

    @kernel
    def consider(self, i: int, spike: float, begins: bool) -> bool:
        """Note an input's spike, which is 0 for none, and say whether it is one of its pulses."""
        pulse = bool(self.has_pulses[i] == 1 and _is_alike(spike, self.sizes[i]))
        self.onsets[i], self.heights[i] = spike if begins else 0.0, spike if pulse else 0.0
        return pulse

    @kernel
    def echoes(self, pulsed: bool) -> bool:
        """Whether a row has a pulse, or comes soon after one."""
        return pulsed or self.since < _ECHO

    @kernel
    def adopt(self) -> bool:
        """Count the row in hand, and say whether an input is now `wanted`."""
        self.since, wanted = min(self.since + 1, _ECHO), False
        for i in range(self.onsets.size):
            if self.heights[i]:
                self.since = 0
            if self.onsets[i] and not self.has_pulses[i]:
                if not _is_alike(self.onsets[i], self.sizes[i]):
                    self.sizes[i], self.counts[i] = self.onsets[i], 0
                self.counts[i] += 1
                wanted |= self.counts[i] >= _RECURRING
        return wanted


@kernel
def _is_alike(spike: float, size: float) -> bool:
    return size != 0.0 and 1.0 / _ALIKE < spike / size < _ALIKE
