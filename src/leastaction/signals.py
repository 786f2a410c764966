"""Ready-made signals for `simulate`."""

import math

import numpy as np
from scipy.optimize import brentq

from leastaction import checks
from leastaction.continuous.signal import Signal
from leastaction.continuous.source import ORBIT
from leastaction.native.state import Floats

__all__ = ["xor"]

_CENTRE, _RADIUS, _SPEED = 0.5, math.sqrt(0.5), 0.25
_RAMP_MIDDLE, _RAMP_WIDTH = 6.0, 0.9
_DISC = 0.2
_LAP = 2 * math.pi / _SPEED  # after the first, the ramp is 1 to the last bit


def xor(duration: float = 100_000.0) -> Signal:
    """The XOR task of Betti, Gori, Marullo and Melacci (2020), from t = 0 to `duration`.

    Two inputs leave the origin and circle through the corners of the unit square, once in 8π.
    Within 0.2 of a corner the target is +1 if its coordinates differ, and −1 if they do not.
    """
    duration = checks.positive("duration", checks.finite("duration", duration))
    switches = _switches(duration)
    signal = Signal(_inputs, _target, switches[switches < duration])
    signal._kind, signal._span = ORBIT, (0.0, duration)
    signal._orbit = np.array([_CENTRE, _RADIUS, _SPEED, _RAMP_MIDDLE, _RAMP_WIDTH])
    return signal


def _inputs(t: float) -> tuple[Floats, Floats, Floats]:
    rise = math.tanh((t - _RAMP_MIDDLE) / _RAMP_WIDTH)
    ramp, ramp_rate = (1 + rise) / 2, (1 - rise**2) / (2 * _RAMP_WIDTH)
    ramp_bend = -2 * rise * ramp_rate / _RAMP_WIDTH
    x, y = _RADIUS * math.cos(_SPEED * t), _RADIUS * math.sin(_SPEED * t)
    circle = np.array([[_CENTRE + x, _CENTRE + y], [-y, x], [-x, -y]])
    product_rule = [
        [ramp, 0.0, 0.0],
        [ramp_rate, ramp * _SPEED, 0.0],
        [ramp_bend, 2 * ramp_rate * _SPEED, ramp * _SPEED**2],
    ]
    e, rate, bend = np.array(product_rule) @ circle
    return e, rate, bend


def _nearest_corner(t: float) -> tuple[float, float]:
    """How far the inputs are outside the nearest corner's disc, and that corner's target."""
    x, y = _inputs(t)[0].tolist()
    right, top = x > 0.5, y > 0.5
    return math.hypot(x - right, y - top) - _DISC, 1.0 if right != top else -1.0


def _target(t: float) -> Floats | None:
    outside, label = _nearest_corner(t)
    return np.array([label]) if outside <= 0 else None


def _switches(duration: float) -> Floats:
    """The first lap's are found by search, and the others follow from the circle."""
    grid = np.linspace(0, _LAP, 256)
    crossed = np.flatnonzero(np.diff([_target(t) is None for t in grid]))
    first = [brentq(lambda t: _nearest_corner(t)[0], grid[i], grid[i + 1]) for i in crossed]
    corners = np.arange(_LAP + _LAP / 8, duration + _LAP, _LAP / 4)
    half_window = 2 * math.asin(_DISC / (2 * _RADIUS)) / _SPEED
    return np.concatenate([first, corners - half_window, corners + half_window])
