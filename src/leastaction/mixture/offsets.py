"""How each device of a fleet that shares differs from the relation that they have in common.

A device's label is f + b + d + g u + noise. Here f is the shared prediction, u is f in standard
deviations of the target, b is a lasting offset, d one that drifts, and g an error of gain. A Kalman
filter for each device finds the three. How large they tend to be is not known, so each device has
a filter under each of several *guesses*, and the labels of the whole fleet weigh the guesses.
"""

import math

import numpy as np

from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

# The variances of b, d and g in that of the noise, and d's lifetime in a device's usual gaps.
GUESSES = tuple(
    (lasting, drifting * lasting, gain * lasting, lifetime)
    for lasting in (0.02, 0.15, 1.0, 6.0, 40.0)
    for drifting, gain, lifetime in ((0.05, 0.05, 30.0), (1.0, 0.1, 15.0), (0.3, 1.5, 30.0))
)
# A device's row: the time of its latest label, that label, their mean and count, the sign of the
# last error if it was far out, its latest offset and gain as they count towards the average,
# whether those were beyond reach, and then its filters.
TIME, LABEL, MEAN, COUNT, SURPRISE, OFFSET, GAIN, IS_FAR, FILTERS = range(9)
_FILTER = 12  # numbers: three estimates, and their covariance
_LASTING = 500.0  # gaps, the lifetime of b and g
_DISCOUNT, _MEMORY = 0.998, 200  # of the evidence, a label; and the labels behind a usual figure
_FAR = 6.0  # spreads


class Offsets(State):
    """A model that does not share has no devices here."""

    guesses: Kept[Floats]  # a saved fleet keeps its own
    devices: Kept[Floats]
    squares: Kept[Floats]  # for each guess, its errors over their variances, squared and summed
    logarithms: Kept[Floats]  # and the logarithms of those variances
    weights: Kept[Floats]
    mass: Kept[float] = 0.0
    unit: Kept[float] = 0.0  # of the errors, in which their squares do not underflow
    gap: Kept[float] = 0.0  # the usual time between one device's labels
    gaps: Kept[int] = 0
    certainty: Kept[float] = 0.0  # the usual share of the noise in a label's variance
    filtered: Kept[int] = 0  # devices, with the sums of their offsets and gains
    far: Kept[int] = 0  # those of them that are beyond reach
    offset_sum: Kept[float] = 0.0
    gain_sum: Kept[float] = 0.0
    moved: Floats  # one device's filters, at the time of a row
    reach: float = math.inf  # a device whose offset is beyond this has failed, unless most are
    shift: float = 0.0  # what that device adds to f
    variance: float = 0.0  # of that, in the noise's

    @classmethod
    def new(cls) -> "Offsets":
        """Of no devices."""
        zeros = np.zeros(len(GUESSES))
        return cls(
            guesses=np.array(GUESSES),
            devices=np.zeros((0, FILTERS + _FILTER * zeros.size)),
            squares=zeros,
            logarithms=zeros,
            weights=zeros + 1 / zeros.size,
            moved=np.zeros((zeros.size, _FILTER)),
        )

    def have_devices(self, devices: int) -> None:
        """Have a row for this many devices."""
        if devices > len(self.devices):
            self.enlarge("devices", (devices, self.devices.shape[1]), self.devices)

    @kernel
    def predict(self, device: int, t: float, u: float) -> None:
        """Set `moved`, `shift` and `variance`."""
        row = self.devices[device]
        gaps = max(t - row[TIME], 0.0) / self.gap if self.gap else 1.0
        begun = row[FILTERS + 3] > 0.0
        lasting = math.exp(-gaps / _LASTING) if begun else 0.0
        self.shift = self.variance = 0.0
        for k in range(len(self.guesses)):
            guess, new, old = (
                self.guesses[k],
                self.moved[k],
                row[FILTERS + k * _FILTER :],
            )
            drifting = math.exp(-gaps / guess[3]) if begun else 0.0
            for i in range(3):
                own = drifting if i == 1 else lasting
                new[i] = own * old[i]
                for j in range(3):
                    new[3 + 3 * i + j] = (
                        own * (drifting if j == 1 else lasting) * old[3 + 3 * i + j]
                    )
                new[3 + 4 * i] += (1.0 - own * own) * guess[i]
            self.shift += self.weights[k] * _along(new, 0, u)
            self.variance += self.weights[k] * _variance(new, u)

    @kernel
    def centred_shift(self, u: float) -> float:
        """`shift` less that of the average device, which is the shared relation's to learn."""
        count = max(self.filtered, 1)
        return self.shift - (self.offset_sum + self.gain_sum * u) / count if self.shift else 0.0

    @kernel
    def is_odd(self, residual: float) -> bool:
        """Whether y − f, or the device last predicted, is far off while most devices are not."""
        return max(abs(residual), abs(self.shift)) > self.reach and 2 * self.far <= self.filtered

    @kernel
    def label_weight(self) -> float:
        """How much a label of the device last predicted says of the shared relation."""
        certainty = 1.0 / (1.0 + self.variance)
        self.certainty += (certainty - self.certainty) / min(self.mass + 1.0, _MEMORY)
        return certainty / self.certainty

    @kernel
    def count_label(self, device: int, t: float, y: float) -> None:
        """Take a label into the device's baselines."""
        row = self.devices[device]
        if row[COUNT] and t > row[TIME]:
            self.gaps += 1
            self.gap += (t - row[TIME] - self.gap) / min(self.gaps, _MEMORY)
        if not row[COUNT] or t >= row[TIME]:
            row[TIME], row[LABEL] = t, y
        row[COUNT] += 1.0
        row[MEAN] += (y - row[MEAN]) / row[COUNT]

    @kernel
    def learn(self, device: int, residual: float, u: float, spread: float, weight: float) -> None:
        """Take in y − f for the row last predicted, whose error was to be about `spread`.

        An error far beyond that is drawn in. A second of the same sign is a change of the offset.
        """
        row, error = self.devices[device], residual - self.shift
        sign = math.copysign(1.0, error) if abs(error) > _FAR * spread else 0.0
        changed, row[SURPRISE] = sign != 0.0 and sign == row[SURPRISE], sign
        if sign and not changed:
            residual = self.shift + sign * _FAR * spread
        self.unit = self.unit or spread
        self.filtered += row[FILTERS + 3] == 0.0
        self.offset_sum, self.gain_sum = self.offset_sum - row[OFFSET], self.gain_sum - row[GAIN]
        self.mass, row[OFFSET], row[GAIN] = _DISCOUNT * self.mass + 1.0, 0.0, 0.0
        for k in range(len(self.guesses)):
            old, new = self.moved[k], row[FILTERS + k * _FILTER :]
            miss = residual - _along(old, 0, u)
            old[3] += min((miss / spread) ** 2, 1e6) if changed else 0.0
            variance = _variance(old, u) + 1.0 / weight
            for i in range(3):
                gain = _along(old, 3 + 3 * i, u) / variance
                new[i] = old[i] + gain * miss
                for j in range(3):
                    new[3 + 3 * i + j] = old[3 + 3 * i + j] - gain * _along(old, 3 + 3 * j, u)
            self.squares[k] = _DISCOUNT * self.squares[k] + (miss / self.unit) ** 2 / variance
            self.logarithms[k] = _DISCOUNT * self.logarithms[k] + math.log(variance)
            row[OFFSET] += self.weights[k] * (new[0] + new[1])
            row[GAIN] += self.weights[k] * new[2]
        is_far = max(abs(row[OFFSET]), abs(row[GAIN])) > self.reach
        self.far, row[IS_FAR] = self.far + is_far - int(row[IS_FAR]), is_far
        if is_far and 2 * self.far <= self.filtered:
            row[OFFSET] = row[GAIN] = 0.0
        self.offset_sum, self.gain_sum = self.offset_sum + row[OFFSET], self.gain_sum + row[GAIN]
        self.weigh()

    @kernel
    def weigh(self) -> None:
        """Weigh each guess by its evidence, with the noise's variance at its best."""
        weights, best, total = self.weights, -math.inf, 0.0
        for k in range(weights.size):
            weights[k] = -0.5 * (
                self.logarithms[k] + self.mass * math.log(self.squares[k] + 1e-300)
            )
            best = max(best, weights[k])
        for k in range(weights.size):
            weights[k] = math.exp(max(0.5 * (weights[k] - best), -40.0))  # errors come in runs
            total += weights[k]
        for k in range(weights.size):
            weights[k] /= total


@kernel
def _along(values: Floats, at: int, u: float) -> float:
    """The product of three values with (1, 1, u)."""
    return float(values[at] + values[at + 1] + u * values[at + 2])


@kernel
def _variance(one: Floats, u: float) -> float:
    return max(_along(one, 3, u) + _along(one, 6, u) + u * _along(one, 9, u), 0.0)
