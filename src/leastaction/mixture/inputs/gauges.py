"""Measures of how an input behaves, each beside the largest that is usual for it: its *record*."""

import math

from leastaction.native.compiler import inline
from leastaction.native.state import Floats

# The first four count the values for which it has rested: exactly, or within a band. The others
# are the size of its latest turns, its last step, how far it wanders about its recent mean, and its
# distance from what its partners say.
RESTS, ROUGHNESS, STEP, WANDER, DISTANCE, GAUGES = 4, 4, 5, 6, 7, 8
BANDS = 0.0, 1.0, 3.0, 9.0  # usual steps

# What is usual for a gauge: its mean, its record, and how many of its rises have ended.
COUNT, MEAN, RECORD, RISES, USUAL = range(5)

_FACTORS = 4.0, 3.0, 3.0, 3.0, 3.0, 2.0, math.inf, 3.0  # records, beyond which each is odd
_LEAST_RISES, _LEAST_REST = 10, 12.0
_FADE = 1e-4  # of a record, with each rise
_FADE_OF_DISTANCE = 2e-3  # it was set while the partners were still poorly known
_MEMORY = 4000  # values behind a mean


@inline
def limit(usual: Floats, gauge: int) -> float:
    """The most that a gauge may show and not be odd."""
    if usual[USUAL * gauge + RISES] < _LEAST_RISES:
        return math.inf
    most = _FACTORS[gauge] * usual[USUAL * gauge + RECORD]
    return float(max(most, _LEAST_REST) if gauge < RESTS else most)


@inline
def mean(usual: Floats, gauge: int) -> float:
    """What a gauge usually shows."""
    return float(usual[USUAL * gauge + MEAN])


@inline
def learn(usual: Floats, gauge: int, shown: float, peak: float) -> float:
    """Take in what a gauge shows, and return the peak of the rise that is going on.

    A record is raised only when a rise has ended, so that a slow fault cannot take it along. An odd
    rise does not count, but an odd rest doubles the record, since some inputs often rest for long.
    """
    at, most = USUAL * gauge, limit(usual, gauge)
    if gauge >= RESTS and 0.0 < shown <= most:
        usual[at + COUNT] = min(usual[at + COUNT] + 1.0, _MEMORY)
        usual[at + MEAN] += (shown - usual[at + MEAN]) / usual[at + COUNT]
    if shown > usual[at + MEAN]:
        return max(peak, shown)
    if peak > most:
        peak = 0.5 * most if gauge < RESTS else 0.0
    if peak or gauge < RESTS:
        fade = _FADE_OF_DISTANCE if gauge == DISTANCE else _FADE
        usual[at + RECORD] = max(usual[at + RECORD] * (1.0 - fade), peak)
        usual[at + RISES] += 1.0
    return 0.0
