"""The exponential and tanh on lanes, good to a few units in the last place."""

import math

from leastaction.native.compiler import inline
from leastaction.native.lanes import (
    Lanes,
    absolute,
    at_least,
    at_most,
    fma,
    nearest,
    power_of_two,
    splat,
    with_sign,
)

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 21 spare bits
_SERIES = tuple((1 / math.factorial(k), 1 / math.factorial(k + 1)) for k in range(12, 1, -2))
_FAINTEST = -80.0  # products of anything smaller would become subnormal, which is very slow


@inline
def _split(a: Lanes) -> tuple[Lanes, Lanes]:
    """A power of two p and a rest r, such that e^a = p (1 + r)."""
    k = nearest(a * (1.0 / math.log(2.0)))
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, a))
    square, series = r * r, splat(0.0)
    for low, high in _SERIES:  # two terms at a time halve the wait for each result
        series = fma(series, square, fma(high, r, low))
    return power_of_two(k), fma(series, square, r)


@inline
def decay(a: Lanes) -> Lanes:
    """e^-a for a ≥ 0. It levels off at e^-80."""
    power, rest = _split(at_least(0.0 - a, _FAINTEST))
    return fma(power, rest, power)


@inline
def tanh(a: Lanes) -> Lanes:
    """E / (E + 2) with E = expm1(2|a|)."""
    power, rest = _split(at_most(2.0 * absolute(a), 40.0))
    grown = fma(power, rest, power - 1.0)
    return with_sign(grown / (grown + 2.0), a)
