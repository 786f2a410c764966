"""Numerical derivatives of a signal's inputs: to supply them, and to check them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.state import Floats

# Central differences of order six, for the first and second derivatives.
_STENCILS = np.array([[-3, 27, -135, 0, 135, -27, 3], [2, -27, 270, -490, 270, -27, 2]]) / 180

# As shares of a run. The probes are irrational, so that they miss a jump at any round time.
_PROBES = np.sqrt([0.05, 0.3, 0.7])
_STEPS = np.geomspace(1e-2, 1e-10, 9)
_NAMES = ("e", "ė", "ë")


class Differences:
    """A function of time with its numerical derivatives."""

    def __init__(self, function: Callable[[float], Any], step: float) -> None:
        self._function, self._step = function, step

    def __call__(self, t: float) -> tuple[Floats, Floats, Floats]:
        around = [self._function(t + k * self._step) for k in range(-3, 4)]
        values = checks.floats("the signal's inputs", around).reshape(len(around), -1)
        rate, bend = _STENCILS @ (values - values[3])
        return values[3], rate / self._step, bend / self._step**2


def check_derivatives(
    jet: Callable[[float], Floats], start: float, end: float, remedy: str
) -> None:
    """Refuse an ė or ë that no step's difference comes near, at two probes or more.

    One probe may fall on a kink. Values that are not finite are left for the run to name.
    """
    times, steps = start + (end - start) * _PROBES, (end - start) * _STEPS
    given = np.array([jet(t) for t in times])  # probe, derivative, input
    with np.errstate(invalid="ignore", over="ignore"):
        slopes = np.array([[(jet(t + h) - jet(t - h))[:2] / (2 * h) for t in times] for h in steps])
        allowed = 1e-2 * np.abs(given[:, 1:]) + 1e-6 * (1 + np.abs(given[:, :2]))
        wrong = (np.abs(slopes - given[:, 1:]) > allowed).all(axis=0)
    refused = np.argwhere(wrong.sum(axis=0) > 1)
    if refused.size:
        k, i = refused[0]
        probe = wrong[:, k, i].argmax()
        raise InputError(
            f"the signal's {_NAMES[k + 1]} is not the derivative of its {_NAMES[k]}: for input {i} "
            f"at t = {times[probe]:g} it is {given[probe, k + 1, i]:.4g}, but the slope is about "
            f"{np.median(slopes[:, probe, k, i]):.4g}; {remedy}"
        )
