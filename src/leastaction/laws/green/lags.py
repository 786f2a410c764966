"""Each input's past, as its means over windows of lags and as its exponential means."""

import math

import numpy as np

from leastaction.native.algebra import assign, combine, fill, scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

# An input's *lags* are its value, its means over the windows [1, 2), [2, 4), [4, 8) … rows ago,
# and its exponential means. A row here is one spacing of elapsed time, however many really came.
WINDOWS = 15
MEMORIES = (2.0, 8.0, 32.0, 128.0, 512.0, 2048.0, 8192.0)  # rows
LAGS = 1 + WINDOWS + len(MEMORIES)

_BINS = 5
_LONGEST = 1e9  # rows


def step_responses(rows: Floats) -> Floats:
    """How far each lag has followed a step of its input, so many rows after it: a row a lag."""
    starts = 2.0 ** np.arange(WINDOWS)[:, None]
    windows = np.clip((rows + 1 - starts) / starts, 0, 1)
    return np.vstack([np.ones(rows.size), windows, -np.expm1(-(rows + 1) / np.c_[list(MEMORIES)])])


class Lags(State):
    """A window keeps five means, over bins of half its length. The first bin is still filling.

    The window itself lies two to four bins back, so it is read from the last three. Each field has
    a column for each input, and a `next` twin, so that a prediction keeps nothing.
    """

    values: Kept[Floats]  # the last trusted ones
    ages: Kept[Floats]  # rows since the first
    means: Kept[Floats]  # a row a memory
    bins: Kept[Floats]  # five rows a window
    phases: Kept[Floats]  # how much of each window's first bin is filled
    next_values: Floats
    next_ages: Floats
    next_means: Floats
    next_bins: Floats
    next_phases: Floats
    level: Floats  # the mean since the last row

    @classmethod
    def of(cls, inputs: int) -> "Lags":
        """A past that is empty."""
        kept = {
            "values": np.zeros(inputs),
            "ages": np.zeros(inputs),
            "means": np.zeros((len(MEMORIES), inputs)),
            "bins": np.zeros((_BINS * WINDOWS, inputs)),
            "phases": np.zeros(WINDOWS),
        }
        twins = {f"next_{name}": zeros for name, zeros in kept.items()}
        return cls(**kept, **twins, level=np.zeros(inputs))

    def inherit(self, old: "Lags") -> None:
        """Take over the past of the first inputs."""
        for name in self._kept:
            earlier = getattr(old, name)
            getattr(self, name)[..., : earlier.shape[-1]] = earlier

    @kernel
    def hold(self, i: int, value: float, rows: float) -> None:
        """Have an input at a new value for one row, and half-way there for the rest of a gap.

        NaN holds the last value, or leaves an input that has had none as it is.
        """
        last = self.values[i] if self.ages[i] else value
        value = self.next_values[i] = last if math.isnan(value) else value
        if math.isnan(value):
            self.level[i] = self.next_ages[i] = self.next_values[i] = 0.0
            return
        self.level[i] = value if rows <= 1.0 else value + 0.5 * (last - value) * (1.0 - 1.0 / rows)
        self.next_ages[i] = min(self.ages[i] + rows, _LONGEST) if self.ages[i] else 1.0

    @kernel
    def advance(self, rows: float) -> None:
        """Work out the next means and bins, once every input is held."""
        for k in range(len(MEMORIES)):
            share = -math.expm1(-rows / MEMORIES[k])
            for i in range(self.ages.size):  # at first, it is the plain mean
                own = max(share, min(rows / self.next_ages[i], 1.0)) if self.ages[i] else 1.0
                old = self.means[k, i] if self.ages[i] else 0.0
                self.next_means[k, i] = old + own * (self.level[i] - old)
        for window in range(WINDOWS):
            phase, first = self.phases[window], _BINS * window
            reached = phase + min(rows, _LONGEST) * 2.0 / (1 << window)
            closed = math.floor(reached)
            self.next_phases[window] = reached - closed
            for k in range(_BINS):
                new = self.next_bins[first + k]
                if k > closed:
                    assign(new, self.bins[first + k - closed])
                elif k < closed:
                    assign(new, self.level)
                else:  # it was the first
                    filled = 1.0 if closed else reached
                    old = phase / filled if phase else 0.0
                    scale(new, old, self.bins[first])
                    combine(new, new, 1.0 - old, self.level)

    @kernel
    def write(self, lags: Floats, i: int) -> None:
        """An input's next lags. A window that reaches before its first value repeats the last."""
        if not self.next_ages[i]:
            fill(lags, math.nan)
            return
        bins = self.next_bins
        value = lags[0] = self.next_values[i]
        for window in range(WINDOWS):
            if self.next_ages[i] > 2.5 * (1 << window) + 0.9:  # so, no tie that rounding decides
                phase, at = self.next_phases[window], _BINS * window
                ends = bins[at + 4, i] + phase * (bins[at + 2, i] - bins[at + 4, i])
                value = 0.5 * (ends + bins[at + 3, i])
            lags[1 + window] = value
        for k in range(len(MEMORIES)):
            lags[1 + WINDOWS + k] = self.next_means[k, i]

    @kernel
    def adopt(self) -> None:
        """Keep the past as it was last worked out."""
        assign(self.values, self.next_values)
        assign(self.means, self.next_means)
        assign(self.bins, self.next_bins)
        assign(self.phases, self.next_phases)
        assign(self.ages, self.next_ages)
