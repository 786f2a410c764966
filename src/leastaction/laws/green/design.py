"""The labelled rows' features: centred, scaled and weighted by their relevance."""

import math

import numpy as np

from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.priors import BENDS, CURVED, LINEAR, NOISE, Priors
from leastaction.native.algebra import fill, scale, vector_columns
from leastaction.native.compiler import kernel
from leastaction.native.lanes import (
    WIDTH,
    absolute,
    at_least,
    at_most,
    fma,
    load,
    or_else,
    span,
    splat,
    store,
    total,
)
from leastaction.native.state import Floats, Ints, State
from leastaction.native.strips import FULL, cut, rounded, transposed_times_strip

FLOOR = 0.1  # the least spread of a lag, over that of its input's value
SHARED = 8.0  # relevances are divided by this many times the inputs
ROUNDING = 1e-13  # of the values' size; a smaller spread is none
SMALLEST = 1e-290  # such size, so that one over a spread is still a float
_FAINT = 0.03  # of the mean relevance, and of that at which a feature is worth the noise
_MOST_ACTIVE = 1024
_REACH = 2.0  # spreads beyond the labels, to which every feature is followed
_USUAL_RANGE = 6.0  # spreads; a feature with a wider range is followed further in proportion


class Design(State):
    """All of it follows from the labelled rows' lags and the priors.

    Each feature in use has a *slot*. The *active* ones come first. The others are so faint that
    they are left out of the Green's function, but the evidence may still call them back.
    """

    relevances: Floats  # of each feature, which is one lag of one input
    hidden: Ints  # 1 for each input that it is to leave out
    floors: Floats  # of each input's spreads
    features: Ints  # the one in each slot
    used: int = 0
    active: int = 0
    centres: Floats  # these five are by slot
    lows: Floats  # a row's features are held between these, which lie beyond the labels'
    highs: Floats
    units: Floats  # one over the spread
    weights: Floats  # √ρ
    z: Floats  # a row a slot, and a column a label
    norms: Floats  # of each label's active features, squared
    row: Floats  # one row's features, as `z` has them
    is_beyond: bool = False  # some of them were held
    strip: Floats

    @classmethod
    def of(cls, inputs: int, room: int) -> "Design":
        """A design with room for so many labels."""
        by_slot = np.zeros(rounded(inputs * LAGS) + WIDTH)
        return cls(
            relevances=np.zeros(inputs * LAGS),
            hidden=np.zeros(inputs, int),
            floors=np.zeros(inputs),
            features=np.zeros(by_slot.size, int),
            centres=by_slot,
            lows=by_slot,
            highs=by_slot,
            units=by_slot,
            weights=by_slot,
            z=np.zeros((by_slot.size, room)),
            norms=np.zeros(room),
            row=by_slot,
            strip=np.zeros((by_slot.size, WIDTH)),
        )

    def make_room(self, room: int) -> None:
        """Forget the labels, and have room for so many."""
        self.enlarge("z", (len(self.z), room))
        self.enlarge("norms", (room,))

    @kernel
    def arrange(self, lags: Floats, count: int, priors: Priors, gap: float, margin: float) -> None:
        """Start afresh from so many labels, with a column of `lags` each.

        The most relevant feature is followed `margin` spreads further beyond the labels than the
        least relevant ones.
        """
        self.weigh(lags, count, priors, gap)
        self.choose_slots(priors)
        fill(span(self.norms, 0, rounded(count)), 0.0)
        largest = 0.0
        for slot in range(self.used):
            largest = max(largest, self.weights[slot])
        for slot in range(self.used):
            low, high = self.standardise(slot, span(lags[self.features[slot]], 0, count))
            own = margin * (self.weights[slot] / largest) * max(1.0, (high - low) / _USUAL_RANGE)
            self.lows[slot], self.highs[slot] = low - (_REACH + own), high + (_REACH + own)

    @kernel
    def standardise(self, slot: int, values: Floats) -> tuple[float, float]:
        """Fill a slot from the labels' values, and return their range in spreads."""
        centre, spread = moments(values)
        spread, z = max(spread, self.floors[self.features[slot] // LAGS]), self.z[slot]
        self.centres[slot], self.units[slot] = centre, 1.0 / spread if spread else 0.0
        lows = highs = splat(0.0)
        for k in range(0, values.size, WIDTH):
            left = values.size - k
            store(z, k, left, or_else((load(values, k, left) - centre) * self.units[slot], 0.0))
            part = load(z, k, left)  # with 0 in the lanes past the end
            lows, highs = at_most(lows, part), at_least(highs, part)
            part = part * self.weights[slot]
            store(z, k, left, part)
            if slot < self.active:
                store(self.norms, k, WIDTH, fma(part, part, load(self.norms, k, WIDTH)))
        store(self.strip[0], 0, WIDTH, lows)
        store(self.strip[1], 0, WIDTH, highs)
        low = high = 0.0
        for k in range(WIDTH):
            low, high = min(low, self.strip[0, k]), max(high, self.strip[1, k])
        return low, high

    @kernel
    def weigh(self, lags: Floats, count: int, priors: Priors, gap: float) -> None:
        """Share a fixed relevance among the inputs that have varied."""
        live = 0
        for i in range(self.floors.size):
            spread = moments(span(lags[i * LAGS], 0, count))[1]
            self.floors[i], lag = FLOOR * spread, 1
            while not spread and lag < LAGS:
                spread, lag = moments(span(lags[i * LAGS + lag], 0, count))[1], lag + 1
            spread = 0.0 if self.hidden[i] else spread
            live += spread > 0.0
            for lag in range(LAGS):
                self.relevances[i * LAGS + lag] = priors.relevance(i, lag, gap) if spread else 0.0
        scale(self.relevances, 1.0 / (SHARED * max(live, 1)), self.relevances)

    @kernel
    def choose_slots(self, priors: Priors) -> None:
        """Give a slot to each feature that has any relevance."""
        relevances, whole = self.relevances, 0.0
        for feature in range(relevances.size):
            whole += relevances[feature]
        self.used = _count_above(relevances, 0.0)
        scales = priors.scales
        variance = scales[LINEAR] + 3.0 * scales[CURVED] * scales[BENDS]  # of f, for each ρ
        least = _FAINT * min(whole / max(self.used, 1), scales[NOISE] / variance)
        while _count_above(relevances, least) > _MOST_ACTIVE:
            least *= 1.1
        self.active = _count_above(relevances, least)
        active, others = 0, self.active
        for feature in range(relevances.size):
            if relevances[feature] > least:
                slot, active = active, active + 1
            elif relevances[feature] > 0.0:
                slot, others = others, others + 1
            else:
                continue
            self.features[slot], self.weights[slot] = feature, math.sqrt(relevances[feature])

    @kernel
    def read(self, lags: Floats) -> float:
        """Put one row's active features in `row`, and return their squared norm."""
        row, norm, cut_off = self.row, splat(0.0), splat(0.0)
        for slot in range(self.active):
            row[slot] = lags[self.features[slot]]
        for slot in range(0, self.active, WIDTH):
            centres, units = load(self.centres, slot, WIDTH), load(self.units, slot, WIDTH)
            part, left = (
                or_else((load(row, slot, WIDTH) - centres) * units, 0.0),
                self.active - slot,
            )
            lows, highs = load(self.lows, slot, WIDTH), load(self.highs, slot, WIDTH)
            held, weights = at_most(at_least(part, lows), highs), load(self.weights, slot, left)
            cut_off, part = fma(absolute(part - held), weights, cut_off), held * weights
            store(row, slot, WIDTH, part)
            norm = fma(part, part, norm)
        self.is_beyond = total(cut_off) > 0.0
        result: float = total(norm)
        return result

    @kernel
    def append(self, lags: Floats, k: int) -> None:
        """Read a row, and add it as the k-th label's, with the centres and spreads as they are."""
        self.norms[k] = self.read(lags)
        for slot in range(self.active):
            self.z[slot, k] = self.row[slot]

    @kernel
    def inner_strip(self, out: Floats, start: int, stop: int) -> None:
        """The inner products of the labels before `stop` with up to eight, from `start` on."""
        cut(self.strip, self.z, 0, self.active, start, stop)
        transposed_times_strip(out, self.z, 0, (stop, self.active), self.strip, FULL)

    @kernel
    def inner_products(self, out: Floats, count: int) -> None:
        """The inner products of `row` with the features of the first so many labels."""
        row, z = span(self.row, 0, self.active), self.z
        vector_columns(span(out, 0, rounded(count)), row, z, z.shape[1])


@kernel
def moments(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation of those values that are not NaN."""
    sums = sizes = known = squares = splat(0.0)
    for k in range(0, values.size, WIDTH):
        part = load(values, k, values.size - k)
        sums, sizes = sums + or_else(part, 0.0), sizes + or_else(absolute(part), 0.0)
        known = known + or_else(fma(part, 0.0, 1.0), 0.0)
    count = max(total(known) - (rounded(values.size) - values.size), 1.0)
    mean, size = total(sums) / count, total(sizes) / count
    if size < SMALLEST:
        return mean, 0.0
    whole, unit = values.size // WIDTH * WIDTH, 1.0 / size  # in which no square underflows
    for k in range(0, whole, WIDTH):
        part = or_else((load(values, k, WIDTH) - mean) * unit, 0.0)
        squares = fma(part, part, squares)
    square = total(squares)
    for k in range(whole, values.size):
        square += 0.0 if math.isnan(values[k]) else ((values[k] - mean) * unit) ** 2
    spread = math.sqrt(square / count)
    return mean, size * spread if spread > ROUNDING else 0.0


@kernel
def _count_above(values: Floats, least: float) -> int:
    count = 0
    for k in range(values.size):
        count += values[k] > least
    return count
