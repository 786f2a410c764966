"""Online standardisation that a spike cannot spoil and a change of regime cannot outrun."""

import math

import numpy as np

from leastaction.native.algebra import assign
from leastaction.native.compiler import inline, kernel
from leastaction.native.state import Floats, Kept, State

# All the values; the furthest from their mean; how many in a row were wild; the latest run of
# values that lie close together; the last value, and the share of values that repeat the last.
COUNT, MEAN, DEVIATION, PEAK, STREAK, RUN_COUNT, RUN_MEAN, RUN_DEVIATION = range(8)
LAST, REPEATS, STATISTICS = range(8, 11)

_WINDOW = 20_000  # values; the statistics forget older ones
_WILD = 10.0  # standard deviations
_RECORD = 3.0  # peaks, so that a rare event like one that was believed before is not wild
PATIENCE = 4  # this many wild values in a row are a new regime, not a spike
_FRESH = 8.0  # the values that the past counts for in a new regime
_CLOSE = 0.03  # standard deviations
_OUT_OF_SCALE = 3.0  # times the largest size of the values so far
_ABSURD = 30.0  # times that size, which only a failed transmitter reaches
_BLANKS = 32  # so many wild labels of 0 or -1 in a row may mean "no result", but no more
_STEPWISE = 0.5  # the share of repeats from which a column is a setting, and no measurement
_FLOAT32 = 3.4e38  # about the largest such number, which a failing transmitter writes


class Scales(State):
    """The statistics of some columns, one row each."""

    kept: Kept[Floats]
    next: Floats  # as they would be with the values last considered

    @classmethod
    def of(cls, columns: int) -> "Scales":
        """Statistics of no values."""
        return cls(kept=np.zeros((columns, STATISTICS)), next=np.zeros((columns, STATISTICS)))

    def restart(self, column: int, values: Floats) -> None:
        """Make a column's statistics those of these few values."""
        own = self.kept[column]
        own[:] = 0.0
        own[[COUNT, MEAN, DEVIATION, LAST]] = values.size, values.mean(), values.std(), values[-1]
        own[PEAK] = np.abs(values - own[MEAN]).max()

    @kernel
    def consider(self, column: int, value: float, expected: bool, doubts_blanks: bool) -> bool:
        """Work out a column's `next` statistics, and say whether the value is wild.

        One that is `expected` to be far out is believed at once, unless it is a code. With
        `doubts_blanks`, a wild 0 or -1 is not soon believed.
        """
        new = self.next[column]
        assign(new, self.kept[column])
        if math.isnan(value):
            return False
        count, change, deviation = new[COUNT], value - new[MEAN], new[DEVIATION]
        limit = max(_WILD * (1.0 + 20.0 / (count + 1.0)) * deviation, _RECORD * new[PEAK])
        impossible, repeated = 0.999 < abs(value) / _FLOAT32 < 1.002, value == new[LAST]
        wild = impossible or bool(count >= 3 and abs(change) > limit)
        wild &= not expected or is_code(value)
        new[STREAK], new[LAST] = new[STREAK] + 1.0 if wild else 0.0, value
        if wild:
            # A measurement's new regime has noise, and keeps to something like its old size.
            blank = doubts_blanks and value in (0.0, -1.0) and new[STREAK] <= _BLANKS
            stuck = repeated and not is_stepwise(new)
            stuck &= blank or abs(value) > _OUT_OF_SCALE * (abs(new[MEAN]) + new[PEAK])
            if impossible or (
                deviation > 0.0 and (new[STREAK] < PATIENCE or stuck or is_code(value))
            ):
                return True
            new[COUNT], new[STREAK] = min(count, _FRESH), 0.0
        new[REPEATS] += ((1.0 if repeated else 0.0) - new[REPEATS]) / min(count + 1.0, 1000.0)
        _add(new, COUNT, change)
        new[PEAK] = max(abs(value - new[MEAN]), new[PEAK] * (1.0 - 1.0 / _WINDOW))

        # A bad value that got in, being early or one of many, is found out by those after it.
        if not abs(value - new[RUN_MEAN]) < _CLOSE * deviation:
            new[RUN_COUNT], new[RUN_MEAN], new[RUN_DEVIATION] = 1.0, value, 0.0
            return False
        _add(new, RUN_COUNT, value - new[RUN_MEAN])
        if new[RUN_COUNT] >= max(0.8 * new[COUNT], 16.0) and new[RUN_DEVIATION] > 0.0:
            new[COUNT], new[MEAN], new[DEVIATION] = _FRESH, new[RUN_MEAN], new[RUN_DEVIATION]
            new[PEAK] = new[RUN_COUNT] = 0.0
        return False

    @kernel
    def adopt(self) -> None:
        """Keep the statistics last worked out."""
        assign(self.kept, self.next)


def is_about_zero(statistics: Floats) -> bool:
    """Whether 0 is about as good a guess of a column's values as their mean."""
    return bool(abs(statistics[MEAN]) <= statistics[DEVIATION])


@inline
def is_stepwise(statistics: Floats) -> bool:
    """Whether most of a column's values repeat the one before."""
    return bool(statistics[REPEATS] >= _STEPWISE)


@kernel
def is_pinned(statistics: Floats, value: float, seen: float) -> bool:
    """Whether a measurement has been wild for long enough to be believed, but looks failed.

    It then repeats one value, or is absurdly large. It may rather be back at an earlier level,
    if the statistics have started afresh, and so count few of the values that have been `seen`.
    """
    absurd = abs(value) > _ABSURD * (abs(statistics[MEAN]) + statistics[PEAK])
    absurd &= statistics[COUNT] >= 0.9 * min(seen, _WINDOW)
    believed = statistics[STREAK] == PATIENCE - 1 and not is_stepwise(statistics)
    return bool(believed and (absurd or value == statistics[LAST]))


@kernel
def is_code(value: float) -> bool:
    """Whether a value that is far out is one of those that instruments write for "no reading"."""
    size = abs(value)
    if math.isnan(size) or size < 999.0:
        return False
    nines = 0.0 < 10.0 ** math.ceil(math.log10(size)) - size <= 1.0
    return nines or size in (32767.0, 32768.0, 65535.0) or 1e30 <= size <= 1e39


@inline
def _add(statistics: Floats, at: int, change: float) -> None:
    """Welford's update of a count, mean and deviation, in a form that cannot underflow."""
    statistics[at] = min(statistics[at] + 1.0, _WINDOW)
    share, unit = 1.0 / statistics[at], statistics[at + 2] + abs(change) + 1e-300
    statistics[at + 1] += share * change
    variance = (statistics[at + 2] / unit) ** 2 + share * (change / unit) ** 2
    statistics[at + 2] = unit * math.sqrt((1.0 - share) * variance)


@inline
def standard(statistics: Floats, value: float, limit: float) -> float:
    """A value's distance from the mean in standard deviations, clipped at a limit."""
    change = value - statistics[MEAN]
    if abs(change) < limit * statistics[DEVIATION]:
        return float(change / statistics[DEVIATION])
    return math.copysign(limit, change) if change else 0.0
