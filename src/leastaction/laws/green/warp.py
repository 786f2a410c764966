"""The scale on which the target is learned: z = log(1 + s y) / s, for a standardised y.

Inputs then multiply a skewed target, as they do a concentration, and add to a symmetric one
(Snelson, Rasmussen and Ghahramani 2004).
"""

import math

from leastaction.native.compiler import kernel

_KNEE = 0.1  # below this value of 1 + s y, the logarithm goes on as a straight line
_STRAIGHT = 1e-6
_FURTHEST = 10.0  # standard deviations, of a prediction


@kernel
def warped(y: float, s: float) -> tuple[float, float]:
    """z, and the logarithm of its slope."""
    if abs(s) < _STRAIGHT:
        return y, 0.0
    ratio = 1.0 + s * y
    logarithm = math.log(max(ratio, _KNEE))
    return (logarithm + min(ratio / _KNEE - 1.0, 0.0)) / s, -logarithm


@kernel
def unwarped(z: float, s: float) -> float:
    """The y that gives this z."""
    y = z
    if abs(s) >= _STRAIGHT:
        below = s * z - math.log(_KNEE)
        y = (_KNEE * (1.0 + below if below < 0.0 else math.exp(min(below, 20.0))) - 1.0) / s
    return min(max(y, -_FURTHEST), _FURTHEST)
