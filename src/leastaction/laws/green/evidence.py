"""The gradient of the log evidence, which is ½ tr(W ∂K) with W = λλᵀ − K⁻¹."""

import numpy as np

from leastaction.laws.green.design import Design
from leastaction.laws.green.function import in_space, in_time
from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.priors import (
    BENDS,
    CURVED,
    DRIFT,
    DRIFT_TIME,
    LINEAR,
    NOISE,
    QUICK,
    QUICK_TIME,
    SLOW,
    SLOW_TIME,
    Priors,
)
from leastaction.native.algebra import fill
from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import WIDTH, Lanes, absolute, fma, load, splat, store, total
from leastaction.native.state import Floats, State
from leastaction.native.strips import FULL, cut, times_strip, transposed_times_strip


class Evidence(State):
    """It goes through the upper half of W, strip by strip.

    With respect to a log relevance, the gradient is ½ Σ M z z′ − Σ h z². There M and h do not
    depend on the feature, so all the features together cost one product.
    """

    inner: Floats  # strips: of z·z′, of K⁻¹ and then of M, and of A
    mixed: Floats
    part: Floats
    pulled: Floats  # z times M
    sums: Floats  # lanes to be added up, for each scale
    slopes: Floats  # the same for each slot
    h: Floats
    precisions: Floats  # the diagonal of K⁻¹

    @classmethod
    def of(cls, design: Design) -> "Evidence":
        """Room for the work on a design."""
        slots, room = design.z.shape
        by_label, by_slot = np.zeros((room, WIDTH)), np.zeros((slots, WIDTH))
        return cls(
            inner=by_label,
            mixed=by_label,
            part=by_label,
            pulled=by_slot,
            sums=np.zeros((NOISE, WIDTH)),
            slopes=by_slot,
            h=np.zeros(room),
            precisions=np.zeros(room),
        )

    @kernel
    def measure(
        self, priors: Priors, design: Design, a: Floats, weights: Floats, times: Floats
    ) -> None:
        """Set the priors' gradient. The weights are λ, and the times are in gaps."""
        count, z = weights.size, design.z
        fill(self.sums, 0.0)
        fill(self.slopes, 0.0)
        fill(self.h, 0.0)
        for start in range(0, count, WIDTH):
            stop = min(start + WIDTH, count)
            design.inner_strip(self.inner, start, stop)
            cut(self.part, a, start, count - start, start, stop)
            transposed_times_strip(self.mixed, a, start, (stop, count - start), self.part, FULL)
            for k in range(start, stop):
                self.precisions[k] = self.mixed[k, k - start]
            self.add_strip(priors.scales, design.norms, weights, times, start)
            times_strip(self.pulled, z, (design.used, stop), self.mixed, FULL)
            for slot in range(design.used):
                own = load(z[slot], start, stop - start)
                _add(self.slopes[slot], own * load(self.pulled[slot], 0, WIDTH))
        self.add_up(priors, design, weights)

    @kernel
    def add_strip(
        self, scales: Floats, norms: Floats, weights: Floats, times: Floats, start: int
    ) -> None:
        """Add one strip to the sums and to h, and turn its K⁻¹ into M."""
        width, sums, pulls = min(weights.size - start, WIDTH), self.sums, splat(0.0)
        for k in range(start + width):
            w = weights[k] * load(weights, start, width) - load(self.mixed[k], 0, WIDTH)
            w = w * (2.0 if k < start else 1.0)  # for the lower half too
            apart = absolute(load(times, start, width) - times[k])
            both = load(norms, start, width) + norms[k]
            linear, distance, near = in_space(scales, load(self.inner[k], 0, WIDTH), both)
            drift, quick, slow = in_time(scales, apart)
            curved, lasting = near * (1.0 + distance), w * (1.0 + drift)
            drift = w * drift * (linear + curved)
            _add(sums[LINEAR], lasting * linear)
            _add(sums[CURVED], lasting * curved)
            _add(sums[BENDS], lasting * near * distance * distance * -0.5)
            _add(sums[DRIFT], drift)
            _add(sums[DRIFT_TIME], drift * apart * (1.0 / scales[DRIFT_TIME]))
            _add(sums[QUICK], w * quick)
            _add(sums[QUICK_TIME], w * quick * apart * (1.0 / scales[QUICK_TIME]))
            _add(sums[SLOW], w * slow)
            _add(sums[SLOW_TIME], w * slow * apart * (1.0 / scales[SLOW_TIME]))
            pull = lasting * near * (1.5 * scales[BENDS])
            store(self.mixed[k], 0, WIDTH, fma(lasting, scales[LINEAR], 2.0 * pull))
            self.h[k] += 0.5 * total(pull)
            pulls = pulls + pull
        store(self.h, start, width, fma(0.5, pulls, load(self.h, start, width)))

    @kernel
    def add_up(self, priors: Priors, design: Design, weights: Floats) -> None:
        """Turn the sums into the gradient."""
        count, gradient = weights.size, priors.gradient
        fill(gradient, 0.0)
        for scale in range(NOISE):
            gradient[scale] = 0.5 * total(load(self.sums[scale], 0, WIDTH))
        for slot in range(design.used):
            slope = 0.5 * load(self.slopes[slot], 0, WIDTH)
            for k in range(0, count, WIDTH):
                z = load(design.z[slot], k, count - k)
                slope = slope - z * z * load(self.h, k, WIDTH)
            i, lag = divmod(design.features[slot], LAGS)
            priors.add_slope(i, lag, total(slope))

    @kernel
    def measure_noise(self, priors: Priors, weights: Floats, label_weights: Floats) -> None:
        """After `measure`, set the gradient of the noise, which each label has over its weight."""
        for k in range(weights.size):
            noise = priors.scales[NOISE] / label_weights[k]
            priors.gradient[NOISE] += 0.5 * noise * (weights[k] ** 2 - self.precisions[k])


@inline
def _add(sums: Floats, lanes: Lanes) -> None:
    store(sums, 0, WIDTH, load(sums, 0, WIDTH) + lanes)
