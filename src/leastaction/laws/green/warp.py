"""The scale on which the target is learned: log(1 + s y) for a standardised y, standardised again.

Inputs then multiply a skewed target, as they do a concentration, and add to a symmetric one
(Snelson, Rasmussen and Ghahramani 2004).
"""

import math

from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

_STRAIGHT, _MOST, _STEP = 1e-6, 9.0, 0.1  # of the bend
_USUAL, _TAILS = 0.8, 4.0  # its prior is a Student density of this scale and this power
_FURTHEST, _RECORDS = 15.0, 2.0  # of a prediction: standard deviations, or furthest labels


class Warp(State):
    """At the *edge* of the labels 1 + s y is e^−|bend|, so a large bend is a plain logarithm.

    The edge is the second lowest value, or the second highest if the bend is negative. Beyond it
    the logarithm goes on as a straight line.
    """

    bend: Kept[float] = 0.0
    s: float = 0.0
    knee: float = 1.0  # 1 + s y at the edge
    centre: float = 0.0
    spread: float = 1.0
    furthest: float = _FURTHEST

    @kernel
    def tried(self, way: int) -> float:
        """The bend as it is, one step higher or one step lower."""
        step = _STEP * (1.0 + abs(self.bend)) * (-1 if way == 2 else way)
        return min(max(self.bend + step, -_MOST), _MOST)

    @kernel
    def fit(self, standards: Floats, bend: float) -> None:
        """Take on a bend, for these standardised labels."""
        sign, edge, outermost, largest = math.copysign(1.0, bend), -math.inf, -math.inf, 0.0
        for y in standards:
            if -sign * y != outermost:
                edge, outermost = max(edge, min(-sign * y, outermost)), max(outermost, -sign * y)
            largest = max(largest, abs(y))
        self.knee, self.furthest = math.exp(-abs(bend)), max(_FURTHEST, _RECORDS * largest)
        self.s, self.centre, self.spread = 0.0, 0.0, 1.0
        if abs(bend) < _STRAIGHT or edge <= 0.0:
            return
        self.s, whole, squares = sign * (1.0 - self.knee) / edge, 0.0, 0.0
        for y in standards:
            z = self.warped(y)[0]
            whole, squares = whole + z, squares + z * z
        self.centre = whole / standards.size
        self.spread = math.sqrt(max(squares / standards.size - self.centre**2, 1e-12))

    @kernel
    def warped(self, y: float) -> tuple[float, float]:
        """z, and the logarithm of its slope."""
        if not self.s:
            return y, 0.0
        ratio = 1.0 + self.s * y
        logarithm = math.log(max(ratio, self.knee))
        z = (logarithm + min(ratio / self.knee - 1.0, 0.0)) / self.s
        return (z - self.centre) / self.spread, -logarithm - math.log(self.spread)

    @kernel
    def log_slopes(self, standards: Floats) -> float:
        """The logarithm of the Jacobian, in which a repeat of the outermost value gains nothing.

        Such labels lie at a limit, as zeros do, and have no density for a steep slope to raise.
        """
        whole, outermost, repeats = 0.0, 0.0, 0
        for y in standards:
            whole += self.warped(y)[1]
            if self.s * y < self.s * outermost:
                outermost, repeats = y, 0
            elif y == outermost:
                repeats += 1
        return whole - repeats * max(self.warped(outermost)[1], 0.0)

    @kernel
    def unwarped(self, z: float) -> float:
        """The y that gives this z."""
        y = z
        if self.s:
            below = self.s * (self.centre + self.spread * z) - math.log(self.knee)
            ratio = self.knee * (1.0 + below if below < 0.0 else math.exp(min(below, 30.0)))
            y = (ratio - 1.0) / self.s
        return min(max(y, -self.furthest), self.furthest)


@kernel
def log_prior(bend: float) -> float:
    """The logarithm of a bend's prior density, but for a constant."""
    return -_TAILS * math.log1p((bend / _USUAL) ** 2)
