"""A smooth function near a point, as the sum of squares ½ Σ (slope · dx + residual)².

The squares have the function's gradient exactly. Their curvature is measured from how that
gradient changes, so a constant added to the function changes nothing.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from leastaction.native.state import Floats

LEAST_CURVATURE = 1e-12  # keeps a residual finite where a function is straight

_SLOPE_STEP, _BEND_STEP = 6e-6, 5e-4  # of differences, in the size of the point's largest part
_MOST_DIRECTIONS = 16  # each pair of them costs four calls of the function


class Squares(NamedTuple):
    """One row of slopes, and one residual, for each square."""

    slopes: Floats
    residuals: Floats

    @classmethod
    def of(cls, curvature: Floats, gradient: Floats, directions: Floats) -> "Squares":
        """From the Hessian in some orthonormal directions, which span the gradient.

        A negative curvature counts by its size, so that the step is as short as on a positive one.
        """
        bends, axes = np.linalg.eigh(np.nan_to_num(curvature, posinf=0.0, neginf=0.0))
        roots, axes = np.sqrt(np.maximum(np.abs(bends), LEAST_CURVATURE)), axes.T @ directions
        return cls(roots[:, None] * axes, axes @ gradient / roots)

    @classmethod
    def straight(cls, gradient: Floats) -> "Squares":
        """For a law that reads only the gradient."""
        return cls(gradient[None], np.ones(1))


def gradient_of(function: Callable[[Floats], float], x: Floats) -> Floats:
    """By central differences."""
    gradient = np.zeros(x.size)
    for i, step in enumerate(_SLOPE_STEP * np.maximum(np.abs(x), 1.0)):
        up, down = x.copy(), x.copy()
        up[i], down[i] = x[i] + step, x[i] - step
        gradient[i] = (function(up) - function(down)) / (2 * step)
    return gradient


def measured(
    function: Callable[[Floats], float],
    x: Floats,
    gradient: Floats,
    *,
    whole: bool,
    derivative: Callable[[Floats], Floats] | None = None,
) -> Squares:
    """The squares of a function at x, where its gradient is not 0.

    Unless the `whole` curvature is wanted and affordable, there is one square, along the gradient.
    That is exact for the square of a linear function.
    """
    unit = gradient / np.abs(gradient).max()
    whole = whole and x.size <= _MOST_DIRECTIONS
    directions = np.eye(x.size) if whole else unit[None] / np.linalg.norm(unit)
    step = _BEND_STEP * max(np.abs(x).max(), 1.0)
    moves, curvature = step * directions, np.zeros((len(directions),) * 2)
    if derivative is not None:
        changes = [derivative(x + move) - derivative(x - move) for move in moves]
        curvature = directions @ np.transpose(changes) / (2 * step)
        return Squares.of(curvature, gradient, directions)
    for i, j in combinations_with_replacement(range(len(moves)), 2):
        both, apart = moves[i] + moves[j], moves[i] - moves[j]
        rise = function(x + both) - function(x + apart) + function(x - both) - function(x - apart)
        curvature[i, j] = curvature[j, i] = rise / (2 * step) ** 2
    return Squares.of(curvature, gradient, directions)
