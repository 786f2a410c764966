"""The stream's present time, and its nominal spacing τ."""

import math

import numpy as np

from leastaction.native.algebra import exchange
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_WINDOW = 31

# Of each device: the time of its last row, that of the last which was not stopped, and its rows.
LAST_TIME, LAST_RUNNING, ROWS = range(3)


class Clock(State):
    """Unless it is given, τ is the lower median of the latest positive gaps.

    A gap is from one row of a device to its next, and leaves out the rows that were stopped.
    """

    measures: bool
    spacing: Kept[float]  # NaN until there has been a positive gap
    now: Kept[float] = math.nan
    rows: Kept[int] = 0
    gaps: Kept[int] = 0
    latest: Kept[Floats]  # a ring of gaps
    ascending: Kept[Floats]  # the same gaps, sorted
    devices: Kept[Floats]  # a model that does not share has one

    @classmethod
    def of(cls, spacing: float | None) -> "Clock":
        """A clock that has seen no row."""
        empty = np.full(_WINDOW, math.inf)
        return cls(
            measures=spacing is None,
            spacing=spacing or math.nan,
            latest=empty,
            ascending=empty,
            devices=np.array([[math.nan, math.nan, 0.0]]),
        )

    def is_sound(self) -> bool:
        return self.gaps >= 0 and np.array_equal(np.sort(self.latest), self.ascending)

    def have_devices(self, devices: int) -> None:
        """Have room for this many devices."""
        new = np.tile([math.nan, math.nan, 0.0], (devices - len(self.devices), 1))
        self.devices = np.concatenate([self.devices, new])

    @kernel
    def gap_at(self, t: float, device: int) -> float:
        """The gap before a device's row at time t. Its first row has none."""
        last = self.devices[device, LAST_RUNNING]
        return 0.0 if math.isnan(last) else float(t - last)

    @kernel
    def spacing_at(self, t: float, device: int) -> float:
        """τ for a row at time t. The first positive gap serves the row that ends it."""
        gap = self.gap_at(t, device)
        return gap if math.isnan(self.spacing) and gap > 0.0 else self.spacing

    @kernel
    def tick(self, t: float, device: int, running: bool) -> None:
        """Count a row."""
        gap, own = self.gap_at(t, device), self.devices[device]
        if running and self.measures and gap > 0.0:
            slot = self.gaps % _WINDOW
            exchange(self.ascending, self.latest[slot], gap)
            self.latest[slot] = gap
            self.gaps += 1
            self.spacing = self.ascending[(min(self.gaps, _WINDOW) - 1) // 2]
        if running:
            own[LAST_RUNNING] = t
        self.now = own[LAST_TIME] = t
        self.rows, own[ROWS] = self.rows + 1, own[ROWS] + 1.0
