"""How far f moves when an input is off by its own spread, from the slopes at the latest labels."""

import math

from leastaction.laws.green.design import FLOOR, Design
from leastaction.laws.green.evidence import Evidence
from leastaction.laws.green.function import in_space, in_time
from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.priors import BENDS, LINEAR
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, absolute, fma, load, splat, store, total
from leastaction.native.state import Floats
from leastaction.native.strips import FULL, times_strip

_WIDEST = 3.0  # an input's usual deviation counts for at most so many of its labelled ones
_NEW = 0.4  # the share of each refit in the mean square


@kernel
def follow_influences(
    found: tuple[Floats, Floats, float],
    design: Design,
    work: Evidence,
    scales: Floats,
    weights: Floats,
    times: Floats,
) -> None:
    """Update the first of `found`, in the inputs' usual deviations, which are the second.

    The third is how far the target moves with f. The weights are λ, and the times are in gaps.
    `work` lends its scratch space.
    """
    count, bends = weights.size, splat(0.0)
    start = max(count - WIDTH, 0)
    width = count - start
    design.inner_strip(work.inner, start, count)
    for k in range(count):
        both = load(design.norms, start, width) + design.norms[k]
        near = in_space(scales, load(work.inner[k], 0, WIDTH), both)[2]
        drift = in_time(scales, absolute(load(times, start, width) - times[k]))[0]
        lasting = (1.0 + drift) * weights[k]
        bend = lasting * near * (3.0 * scales[BENDS])
        store(work.mixed[k], 0, WIDTH, fma(lasting, scales[LINEAR], bend))
        bends = bends + bend
    times_strip(work.pulled, design.z, (design.active, count), work.mixed, FULL)
    fill(work.slopes, 0.0)
    for slot in range(design.active):
        slope = load(work.pulled[slot], 0, width) - load(design.z[slot], start, width) * bends
        own = work.slopes[design.features[slot] // LAGS]
        store(own, 0, WIDTH, fma(slope, design.weights[slot], load(own, 0, WIDTH)))
    influences, deviations, stretch = found
    for i in range(influences.size):
        slopes = load(work.slopes[i], 0, width)
        square = stretch**2 * total(slopes * slopes) / width
        if deviations[i] > 0.0 and design.floors[i]:
            square *= min(deviations[i] * FLOOR / design.floors[i], _WIDEST) ** 2
        influences[i] = math.sqrt(influences[i] ** 2 + _NEW * (square - influences[i] ** 2))
