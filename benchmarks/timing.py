"""Timing that contestants share fairly."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np


def best_seconds(
    calls: dict[str, Callable[[], Any]],
    repeats: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The least time of each call after a warm-up. Calls take turns, so they share any noise."""
    for name, call in calls.items():
        if not np.isfinite(call()).all():
            raise RuntimeError(f"{name} diverged, so its time would mean nothing")
    best = dict.fromkeys(calls, np.inf)
    for _ in range(repeats):
        for name, call in calls.items():
            start = clock()
            call()
            best[name] = min(best[name], clock() - start)
    return best
