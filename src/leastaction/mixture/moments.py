"""A column's running mean and deviation, as one vector of *moments*."""

import math

from leastaction.laws.green.design import moments
from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats

# The first values are kept too, since only those that follow can show that one of them was junk.
COUNT, MEAN, DEVIATION, FIRSTS = range(4)
YOUNG = 16  # values
MOMENTS = FIRSTS + YOUNG

WINDOW = 20_000  # values; the moments forget older ones
_FAR, _FEW = 6.0, 15.0  # deviations of the other values; n of them make it (1 + _FEW / n) as many
_UNLIKE = 0.15  # of the values' size; a plant that is still settling is off by less


@inline
def add(own: Floats, value: float) -> None:
    """Welford's update of a count, mean and deviation, in a form that cannot underflow."""
    own[COUNT], change = min(own[COUNT] + 1.0, WINDOW), value - own[MEAN]
    share, unit = 1.0 / own[COUNT], own[DEVIATION] + abs(change) + 1e-300
    own[MEAN] += share * change
    variance = (own[DEVIATION] / unit) ** 2 + share * (change / unit) ** 2
    own[DEVIATION] = unit * math.sqrt((1.0 - share) * variance)


@kernel
def add_and_judge(own: Floats, value: float) -> float:
    """Add a value. If one of the first is now far from all the rest, leave it out and return it.

    Otherwise return NaN.
    """
    count = int(own[COUNT])
    add(own, value)
    if not 0 <= count < YOUNG:
        return math.nan
    firsts, furthest = span(own, FIRSTS, count + 1), 0
    firsts[count] = value
    for k in range(firsts.size):
        if abs(firsts[k] - own[MEAN]) > abs(firsts[furthest] - own[MEAN]):
            furthest = k
    if count < 4 or furthest == count:  # the latest may be the first of a new level
        return math.nan
    firsts[furthest], firsts[count] = firsts[count], firsts[furthest]
    mean, deviation = moments(span(firsts, 0, count))
    if not abs(firsts[count] - mean) > _FAR * (1.0 + _FEW / count) * deviation > 0.0:
        return math.nan
    if abs(firsts[count] - mean) < _UNLIKE * max(abs(mean), abs(firsts[count])):
        return math.nan
    own[COUNT], own[MEAN], own[DEVIATION] = count, mean, deviation
    return float(firsts[count])


@inline
def standard(own: Floats, value: float, limit: float) -> float:
    """A value's distance from the mean in deviations, clipped at a limit, or at 1 if none."""
    change = value - own[MEAN]
    if abs(change) < limit * own[DEVIATION]:
        return float(change / own[DEVIATION])
    return math.copysign(limit if own[DEVIATION] else 1.0, change) if change else 0.0
