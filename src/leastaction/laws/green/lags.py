"""Each input's past, as its means over windows of lags and as its exponential means."""

import math

import numpy as np

from leastaction.native.algebra import assign, combine, fill, scale
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

# An input's *lags* are its value, its means over the windows [1, 2), [2, 4), [4, 8) … rows ago,
# and its exponential means. A row here is one spacing of elapsed time, however many really came.
WINDOWS = 15
MEMORIES = (2.0, 8.0, 32.0, 128.0, 512.0, 2048.0, 8192.0)  # rows
FIRST_MEAN = 1 + WINDOWS
LAGS = FIRST_MEAN + len(MEMORIES)

CYCLE = 2.0 ** (WINDOWS - 2)  # rows, after which all the windows' bins begin together again

# The lines of a past: the last value, the rows since the first, the means, and five bins a window.
_VALUE, _AGE, _MEANS = range(3)
_BINS, _EACH = _MEANS + len(MEMORIES), 5
_LONGEST = 1e9  # rows


def step_responses(rows: Floats) -> Floats:
    """How far each lag has followed a step of its input, so many rows after it: a row a lag."""
    starts = 2.0 ** np.arange(WINDOWS)[:, None]
    windows = np.clip((rows + 1 - starts) / starts, 0, 1)
    return np.vstack([np.ones(rows.size), windows, -np.expm1(-(rows + 1) / np.c_[list(MEMORIES)])])


def of_values(values: Floats, ages: Floats) -> Floats:
    """Each input's lags, from its values so many rows ago: a row an age, from 0 up."""
    followed = step_responses(np.floor(0.5 * (ages[:-1] + ages[1:])))
    lags: Floats = (np.diff(followed, prepend=0.0, append=1.0) @ values).T
    return lags


class Lags(State):
    """A window keeps five means, over bins of half its length. The first bin is still filling.

    The window itself lies two to four bins back, so it is read from the last three. A past has a
    column for each input. It is worked on as a copy, so that a prediction keeps nothing.
    """

    count: int  # of an input's lags: all of them, or its value alone
    kept: Kept[Floats]  # each device's past in turn
    past: Floats
    level: Floats  # the mean since the last row

    @classmethod
    def of(cls, inputs: int, count: int) -> "Lags":
        """A past that is empty."""
        past = np.zeros((_BINS + _EACH * WINDOWS if count > 1 else _MEANS, inputs))
        return cls(count=count, kept=past, past=past, level=np.zeros(inputs))

    @kernel
    def recall(self, device: int) -> None:
        """Work on a device's past."""
        assign(self.past, span(self.kept, device * self.past.size, self.past.size))

    @kernel
    def keep(self, device: int) -> None:
        """Keep the past as it has been worked out."""
        assign(span(self.kept, device * self.past.size, self.past.size), self.past)

    @kernel
    def take(self, i: int, other: "Lags") -> None:
        """Give an input the past that it has in another."""
        for line in range(len(self.past)):
            self.past[line, i] = other.past[line, i]

    @kernel
    def restart(self, i: int) -> None:
        """Have an input's next value be its first."""
        self.past[_AGE, i] = 0.0

    @kernel
    def advance(self, values: Floats, rows: float, elapsed: float) -> None:
        """Have each input at a new value for one row, and half-way there for the rest of a gap.

        An input that has had no value yet is NaN. `elapsed` is the rows so far in the cycle.
        """
        lasts, ages = self.past[_VALUE], self.past[_AGE]
        for i in range(values.size):
            value = 0.0 if math.isnan(values[i]) else values[i]
            behind = 0.5 * (lasts[i] - value) * (1.0 - 1.0 / rows) if ages[i] and rows > 1 else 0.0
            self.level[i], lasts[i] = value + behind, value
            ages[i] = min(ages[i] + rows, _LONGEST) if ages[i] else 1.0
            if math.isnan(values[i]):
                ages[i] = 0.0
        if self.count > 1:
            self.advance_means(rows)
            self.advance_bins(elapsed, elapsed + min(rows, _LONGEST))

    @kernel
    def hold(self, values: Floats, rows: float, elapsed: float) -> None:
        """Have each input at a value for so many rows, or at its last if that is NaN."""
        for i in range(values.size):
            if math.isnan(values[i]) and self.past[_AGE, i]:
                values[i] = self.past[_VALUE, i]
        first = min(rows, 1.0)
        self.advance(values, first, elapsed)
        self.advance(values, rows - first, (elapsed + first) % CYCLE)

    @kernel
    def advance_means(self, rows: float) -> None:
        """At first, each is the plain mean."""
        ages = self.past[_AGE]
        for k in range(len(MEMORIES)):
            means, share = self.past[_MEANS + k], -math.expm1(-rows / MEMORIES[k])
            for i in range(ages.size):
                own = max(share, min(rows / ages[i], 1.0))
                means[i] = means[i] + own * (self.level[i] - means[i])
                means[i] = self.level[i] if ages[i] <= 1.0 else means[i]

    @kernel
    def advance_bins(self, start: float, stop: float) -> None:
        """Fill the bins from one time in the cycle to a later one."""
        for window in range(WINDOWS):
            rate, first = 2.0 / (1 << window), _BINS + _EACH * window
            begun = math.floor(start * rate)
            phase, closed = start * rate - begun, math.floor(stop * rate) - begun
            for k in range(_EACH - 1 if closed else 0, -1, -1):
                bins = self.past[first + k]
                if k > closed:
                    assign(bins, self.past[first + k - closed])
                elif k < closed:
                    assign(bins, self.level)
                else:  # it was the first
                    old = phase / (1.0 if closed else stop * rate - begun) if phase else 0.0
                    scale(bins, old, self.past[first])
                    combine(bins, bins, 1.0 - old, self.level)

    @kernel
    def write(self, lags: Floats, i: int, elapsed: float) -> None:
        """An input's lags. A window that reaches before its first value repeats the last."""
        past, age = self.past, self.past[_AGE, i]
        if not age:
            fill(lags, math.nan)
            return
        value = lags[0] = past[_VALUE, i]
        if self.count == 1:
            return
        for window in range(WINDOWS):
            if age > 2.5 * (1 << window) + 0.9:  # the 0.9 keeps rounding from deciding a tie
                phase, at = elapsed * 2.0 / (1 << window), _BINS + _EACH * window
                phase -= math.floor(phase)
                ends = past[at + 4, i] + phase * (past[at + 2, i] - past[at + 4, i])
                value = 0.5 * (ends + past[at + 3, i])
            lags[1 + window] = value
        for k in range(len(MEMORIES)):
            lags[FIRST_MEAN + k] = past[_MEANS + k, i]
