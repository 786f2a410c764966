"""A run's times: where the solver stops, and where the motion is reported."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.continuous.signal import Signal
from leastaction.errors import InputError
from leastaction.native.state import Floats


def edges(signal: Signal, until: float) -> list[float]:
    """The start, the switches and the end."""
    (start, last), end = signal._span, checks.finite("until", until)
    if end.ndim or not start < end <= last:
        limit = f" and at most {last:g}, where it ends" if np.isfinite(last) else ""
        raise InputError(f"until must be after the signal's start at {start:g}{limit}, not {until}")
    switches = signal.switches
    return [start, *switches[(start < switches) & (switches < end)].tolist(), float(end)]


def reported(times: ArrayLike | None, start: float, end: float) -> Floats:
    """The user's times, checked, or 1,001 that are evenly spaced."""
    if times is None:
        return np.linspace(start, end, 1001)
    given = checks.finite("times", times)
    if given.ndim != 1 or not given.size or (np.diff(given) < 0).any():
        raise InputError("times must be a list of one time or more, in rising order")
    if given[0] < start or given[-1] > end + 4 * np.spacing(abs(end)):
        raise InputError(
            f"times must lie between {start!r} and {end!r}, not from {given[0]} to {given[-1]}"
        )
    return np.minimum(given, end)


def stretches(edges: list[float], times: ArrayLike) -> Iterator[tuple[float, float, Floats]]:
    """Each stretch's two ends, and its share of the times, counted from its start.

    A time on a switch belongs to what follows.
    """
    every = np.asarray(times, float)
    shares = np.split(every, np.searchsorted(every, edges[1:-1]))
    for (start, end), share in zip(pairwise(edges), shares, strict=True):
        yield start, end, share - start


def interior(start: float, end: float) -> tuple[float, float]:
    """The first and last times at which to read a signal, which jumps at a stretch's ends."""
    margin = min(16 * math.ulp(max(abs(start), abs(end))), (end - start) / 2)
    return start + margin, end - margin
