"""The Green's function g between two rows, on lanes.

g = (a z·z′ + b (1 + D) e^−D) (1 + d e^(−Δ/T_d)) + s₁ e^(−Δ/T₁) + s₂ e^(−Δ/T₂) + 1

Here z is a row's features times √ρ, D² = 3c |z − z′|², and Δ is the time between the rows in usual
gaps between labels.
"""

from leastaction.laws.green.priors import (
    BENDS,
    CURVED,
    DRIFT,
    DRIFT_TIME,
    LINEAR,
    QUICK,
    QUICK_TIME,
    SLOW,
    SLOW_TIME,
)
from leastaction.native.compiler import inline
from leastaction.native.elementary import decay
from leastaction.native.lanes import Lanes, at_least, fma, root
from leastaction.native.state import Floats


@inline
def in_space(scales: Floats, inner: Lanes, norms: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """a z·z′, D and b e^−D, from z·z′ and |z|² + |z′|²."""
    distance = root(at_least(fma(-2.0, inner, norms), 0.0) * (3.0 * scales[BENDS]))
    return scales[LINEAR] * inner, distance, scales[CURVED] * decay(distance)


@inline
def in_time(scales: Floats, apart: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The three terms that fade with Δ: those of d, s₁ and s₂."""
    return (
        scales[DRIFT] * decay(apart * (1.0 / scales[DRIFT_TIME])),
        scales[QUICK] * decay(apart * (1.0 / scales[QUICK_TIME])),
        scales[SLOW] * decay(apart * (1.0 / scales[SLOW_TIME])),
    )


@inline
def green(scales: Floats, inner: Lanes, norms: Lanes, apart: Lanes) -> Lanes:
    """g itself."""
    linear, distance, near = in_space(scales, inner, norms)
    drift, quick, slow = in_time(scales, apart)
    return fma(fma(near, 1.0 + distance, linear), 1.0 + drift, quick + slow + 1.0)
