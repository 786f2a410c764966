"""Smooth curves through sampled inputs and labels."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, PchipInterpolator, PPoly

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.state import Floats


class Samples:
    """Checked rows, and the functions of time that pass through them."""

    def __init__(self, t: ArrayLike, X: ArrayLike, Y: ArrayLike | None) -> None:
        self.times = times = checks.finite("t", t)
        if times.ndim != 1 or times.size < 2 or (np.diff(times) <= 0).any():
            raise InputError("t must list two times or more, each later than the one before")
        self.input_curve = CubicSpline(times, _columns("X", checks.finite("X", X), times.size))
        self.labels, self.target_curve, self.switches = np.zeros((0, 0)), None, np.zeros(0)
        if Y is not None:
            self.labels = _columns("Y", checks.floats("Y", Y), times.size)
            if np.isinf(self.labels).any():
                raise InputError("Y must be finite, or NaN where a label is missing")
            self.target_curve = _joined(times, self.labels)
            changes = np.diff(np.isnan(self.labels), axis=0).any(axis=1)
            self.switches = self.target_curve.x[1::2][changes]

    def inputs(self, t: float) -> tuple[Any, ...]:
        """e, ė and ë."""
        return tuple(self.input_curve(t, derivative) for derivative in range(3))

    def target(self, t: float) -> Any:
        """The label, or None."""
        label = math.nan if self.target_curve is None else self.target_curve(t)
        return None if np.isnan(label).all() else label


def _columns(name: str, values: Floats, rows: int) -> Floats:
    if values.ndim not in (1, 2) or len(values) != rows or not values.size:
        raise InputError(f"{name} must have a row for each of {rows} times, not {values.shape}")
    return values.reshape(rows, -1)


def _joined(times: Floats, labels: Floats) -> PPoly:
    """Two pieces to each gap: the nearest label, or a monotone cubic where both ends have one."""
    knots = np.interp(np.arange(2 * times.size - 1) / 2, np.arange(times.size), times)
    coefficients = np.zeros((4, knots.size - 1, labels.shape[1]))
    coefficients[3] = np.repeat(labels, 2, axis=0)[1:-1]
    for column, values in enumerate(labels.T):
        runs = np.flatnonzero(np.diff(np.pad(~np.isnan(values), 1))).reshape(-1, 2)
        for first, stop in runs[runs[:, 1] - runs[:, 0] > 1]:
            curve = PchipInterpolator(times[first:stop], values[first:stop])
            pieces = slice(2 * first, 2 * stop - 2)
            for k in range(4):
                coefficients[3 - k, pieces, column] = curve(knots[pieces], k) / math.factorial(k)
    return PPoly(coefficients, knots)
