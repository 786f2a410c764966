"""One target under the Green law: f(row) = Σ λ g(row, labelled row), with (G + noise) λ = y."""

import math

import numpy as np

from leastaction.laws.green.design import Design, moments
from leastaction.laws.green.evidence import Evidence
from leastaction.laws.green.factor import Factor
from leastaction.laws.green.function import green, in_space, in_time
from leastaction.laws.green.influence import follow_influences
from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.priors import DRIFT_TIME, NOISE, QUICK_TIME, SLOW_TIME, Beliefs, Priors
from leastaction.laws.green.warp import unwarped, warped
from leastaction.native.algebra import assign, dot, exchange, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import WIDTH, absolute, fma, load, span, splat, store, total
from leastaction.native.state import Floats, Kept, State
from leastaction.native.strips import LOWER, times_strip

# What is kept of a label besides its lags. EXTRA is noise of its own, for lying far from what the
# other labels say, and NEXT_EXTRA is what that will be from the next refit on. Its weight divides
# the common noise.
TIME, VALUE, EXTRA, NEXT_EXTRA, WEIGHT = range(5)

KEPT, BETWEEN = 464, 32  # labels that a refit keeps, and the most that come between two refits
_ROOMS = (24, 56, 120, 248, KEPT + BETWEEN)
_SHARE = 20  # until then, it refits when its labels have grown by one in so many
_WARP_STEP, _USUAL_WARP, _MOST_WARP = 0.05, 0.15, 0.8
_FAR, _FAR_IN_HINDSIGHT = 3.0, 2.5  # deviations; extra noise brings a label within this reach

Label = tuple[float, float, float]  # its time, value and weight


class Process(State):
    """It keeps the latest labels, and *refits* now and then.

    A refit moves the priors one step, and solves for λ afresh. Between refits a label is appended
    under the priors as they stand, which is exact and costs far less.
    """

    binary: bool  # the target is ±1, so it has no warp and no outliers
    priors: Priors
    labels: Kept[Floats]  # a column a label
    lags: Kept[Floats]  # likewise
    count: Kept[int] = 0
    fitted: Kept[int] = 0  # how many of those there were at the last refit
    taken: Kept[int] = 0  # labels ever
    spacing: Kept[float] = 1.0  # τ at the last refit
    warp: Kept[float] = 0.0
    doubt: Kept[float] = 0.0  # the usual deviation of a label, given the others

    # All the rest follows from the above, to the bit, once `solved` is set.
    solved: bool = False
    design: Design
    factor: Factor
    evidence: Evidence
    mean: float = 0.0
    deviation: float = 0.0
    gap: float = 1.0  # the usual time between labels
    spread_out: bool = False  # the labels' times differ; until then τ may not have been known
    times: Floats  # in gaps after the first label
    targets: Floats  # standardised and warped
    weights: Floats  # λ
    # A prediction is never for an earlier time than a label, so the terms in time all fade
    # together from what they are at the latest label: d's for each label, and the offsets' sums.
    latest: float = 0.0
    drifts: Floats
    quick: float = 0.0
    slow: float = 0.0
    constant: float = 0.0
    inner: Floats
    noises: Floats  # of each fitted label
    row: Floats  # one label's lags

    @classmethod
    def of(cls, beliefs: Beliefs, inputs: int, binary: bool) -> "Process":
        """A process that has seen no label."""
        design, by_label = Design.of(inputs, _ROOMS[0]), np.zeros(_ROOMS[0])
        return cls(
            binary=binary,
            priors=Priors.of(beliefs, inputs),
            labels=np.zeros((5, by_label.size)),
            lags=np.full((inputs * LAGS, by_label.size), np.nan),
            design=design,
            factor=Factor.of(by_label.size),
            evidence=Evidence.of(design),
            times=by_label,
            targets=by_label,
            weights=by_label,
            drifts=by_label,
            inner=by_label,
            noises=by_label,
            row=np.zeros(inputs * LAGS),
        )

    def inherit(self, old: "Process") -> None:
        """Take over a process that had fewer inputs. Its labels know nothing of the others."""
        lags = np.full((len(self.lags), old.lags.shape[1]), np.nan)
        lags[: len(old.lags)] = old.lags
        for name in self._kept:
            setattr(self, name, lags if name == "lags" else getattr(old, name))
        self.priors.inherit(old.priors)
        self.make_room(0)

    def make_room(self, labels: int) -> None:
        """Have room for so many more labels, and fit the other arrays to the kept ones."""
        wanted = max(self.count + labels, self.lags.shape[1])
        room = next((room for room in _ROOMS if room >= wanted), _ROOMS[-1])
        if room == self.weights.size == self.lags.shape[1]:
            return
        self.enlarge("labels", (len(self.labels), room), self.labels)
        self.enlarge("lags", (len(self.lags), room), self.lags)
        self.design.make_room(room)
        self.factor, self.evidence = Factor.of(room), Evidence.of(self.design)
        self.times = self.targets = self.weights = self.drifts = self.inner = np.zeros(room)
        self.noises = np.zeros(room)
        self.solved = False

    def is_sound(self) -> bool:
        """Whether its counts are as its kernels take them to be."""
        ordered = min(self.count, 1) <= self.fitted <= self.count <= self.taken
        weighed = bool((self.labels[WEIGHT, : self.count] > 0).all())
        return (
            ordered and weighed and 0 <= self.fitted <= KEPT and self.count - self.fitted < BETWEEN
        )

    @kernel
    def is_cramped(self, labels: int) -> bool:
        """Whether so many more labels would need more room."""
        return bool(self.weights.size < min(self.count + labels, KEPT + BETWEEN))

    @kernel
    def predict(self, lags: Floats, t: float, spacing: float) -> float:
        """The expected label of a row. It must have had a label."""
        if not self.solved:
            self.solve()
        count, design, scales, sums = self.count, self.design, self.priors.scales, splat(0.0)
        gap = self.gap if self.spread_out else spacing
        since = max((t - self.labels[TIME, 0]) / gap - self.latest, 0.0)
        norm, fading = design.read(lags), math.exp(-min(since / scales[DRIFT_TIME], 80.0))
        design.inner_products(self.inner, count)
        for k in range(0, count, WIDTH):
            left = count - k
            inner, norms = load(self.inner, k, left), load(design.norms, k, left) + norm
            linear, distance, near = in_space(scales, inner, norms)
            weights = load(self.weights, k, left) * fma(fading, load(self.drifts, k, left), 1.0)
            sums = fma(fma(near, 1.0 + distance, linear), weights, sums)
        f = total(sums) + self.constant
        f += self.quick * math.exp(-since / scales[QUICK_TIME])
        f += self.slow * math.exp(-since / scales[SLOW_TIME])
        y = 0.5 * (unwarped(f - self.doubt, self.warp) + unwarped(f + self.doubt, self.warp))
        return self.mean + self.deviation * y

    @kernel
    def learn(self, lags: Floats, label: Label, spacing: float, keep: int) -> bool:
        """Take in a label, for which there must be room, and say whether that brought a refit.

        A refit keeps up to `keep` labels.
        """
        k, (t, y, weight) = self.count, label
        if k and not self.solved:
            self.solve()
        due = k - self.fitted + 1 >= min(self.taken // _SHARE, BETWEEN)
        due |= not self.deviation and y != self.labels[VALUE, max(k - 1, 0)]
        due |= not self.spread_out and t != self.labels[TIME, 0]
        self.labels[TIME, k], self.labels[VALUE, k], self.labels[WEIGHT, k] = t, y, weight
        self.labels[EXTRA, k] = self.labels[NEXT_EXTRA, k] = 0.0
        for lag in range(lags.size):
            self.lags[lag, k] = lags[lag]
        self.count, self.taken = k + 1, self.taken + 1
        if not due:
            self.append(k, not self.binary)
            extras = self.labels[NEXT_EXTRA]
            if extras[k] and extras[k - 1]:  # two far labels running are a change, and no outliers
                extras[k], extras[k - 1], due = 0.0, 0.0, True
        if due:
            self.refit(spacing, keep)
        self.sum_time_terms()
        return due

    @kernel
    def follow(self, influences: Floats) -> None:
        """Just after a refit, bring the inputs' influences up to date."""
        if self.deviation:
            weights, scales = span(self.weights, 0, self.count), self.priors.scales
            follow_influences(influences, self.design, self.evidence, scales, weights, self.times)

    @kernel
    def refit(self, spacing: float, keep: int) -> None:
        """Take the step that the last refit planned, solve, and plan the next."""
        dropped = max(self.count - keep, 0)
        self.count = self.fitted = count = self.count - dropped
        self.spacing = spacing
        _drop_columns(self.labels, dropped, count)
        _drop_columns(self.lags, dropped, count)
        assign(self.labels[EXTRA], self.labels[NEXT_EXTRA])
        self.priors.take_step()
        self.factorise()
        if not self.binary and self.deviation:
            self.choose_warp()
        self.weigh_labels()
        if self.deviation:  # until labels have differed, they are no evidence
            weights = span(self.weights, 0, count)
            self.evidence.measure(self.priors, self.design, self.factor.a, weights, self.times)
            self.evidence.measure_noise(self.priors, weights, self.labels[WEIGHT])
            self.priors.plan_step()
            self.leave_out()
        self.solved = True

    @kernel
    def solve(self) -> None:
        """Work out again all that is not kept, by the same steps as at first."""
        self.factorise()
        self.weigh_labels()
        for k in range(self.fitted, self.count):
            self.append(k, False)
        self.sum_time_terms()
        self.solved = True

    @kernel
    def factorise(self) -> None:
        """Set the units of time, target and features from the fitted labels, and factor K."""
        count, times = self.fitted, self.labels[TIME]
        self.mean, self.deviation = moments(span(self.labels[VALUE], 0, count))
        ascending = span(self.times, 0, count)
        fill(ascending, math.inf)
        for k in range(count):
            exchange(span(ascending, 0, k + 1), math.inf, times[k])
        self.gap = max(usual_gap(ascending), self.spacing)
        self.spread_out = ascending[count - 1] > ascending[0]
        for k in range(count):
            self.times[k] = (times[k] - times[0]) / self.gap
        self.priors.set_scales()
        for k in range(count):
            self.noises[k] = (
                self.priors.scales[NOISE] / self.labels[WEIGHT, k] + self.labels[EXTRA, k]
            )
        self.design.arrange(self.lags, count, self.priors, self.gap / self.spacing)
        for start in range(0, count, WIDTH):
            stop = min(start + WIDTH, count)
            self.extend(start, stop)

    @kernel
    def extend(self, start: int, stop: int) -> None:
        """Add up to eight labels to the factor."""
        columns, norms, times = self.factor.columns, self.design.norms, self.times
        self.design.inner_strip(columns, start, stop)
        for k in range(stop):
            both = load(norms, start, stop - start) + norms[k]
            apart = absolute(load(times, start, stop - start) - times[k])
            g = green(self.priors.scales, load(columns[k], 0, WIDTH), both, apart)
            store(columns[k], 0, WIDTH, g)
        self.factor.extend(start, stop, self.noises)

    @kernel
    def standard(self, k: int) -> float:
        """A label in standard deviations from the mean."""
        change = self.labels[VALUE, k] - self.mean
        return min(max(change / self.deviation, -1e3), 1e3) if self.deviation else 0.0

    @kernel
    def weigh_labels(self) -> None:
        """Find λ for the fitted labels."""
        for k in range(self.fitted):
            self.targets[k] = warped(self.standard(k), self.warp)[0]
            self.factor.absorb(self.weights, self.targets, k)

    @kernel
    def append(self, k: int, judge: bool) -> None:
        """Bring the k-th label into the solution. To `judge` it is to set its extra noise."""
        for lag in range(self.row.size):
            self.row[lag] = self.lags[lag, k]
        self.design.append(self.row, k)
        self.times[k] = (self.labels[TIME, k] - self.labels[TIME, 0]) / self.gap
        self.targets[k] = warped(self.standard(k), self.warp)[0]
        noise = self.priors.scales[NOISE] / self.labels[WEIGHT, k]
        column, norms = self.inner, self.design.norms
        self.design.inner_products(column, k + 1)
        for j in range(0, k + 1, WIDTH):
            both = load(norms, j, k + 1 - j) + norms[k]
            apart = absolute(load(self.times, j, k + 1 - j) - self.times[k])
            g = green(self.priors.scales, load(column, j, k + 1 - j), both, apart)
            store(column, j, WIDTH, g)
        variance = self.factor.begin_row(column, k) + noise
        if judge:
            error = self.targets[k] - dot(span(self.weights, 0, k), column)
            extra = max((error / _FAR) ** 2 - variance, 0.0)
            self.labels[EXTRA, k] = self.labels[NEXT_EXTRA, k] = extra
        self.factor.end_row(k, variance + self.labels[EXTRA, k])
        self.factor.absorb(self.weights, self.targets, k)

    @kernel
    def sum_time_terms(self) -> None:
        """Work out the terms in time as they are at the latest label."""
        count, latest = self.count, 0.0
        for k in range(count):
            latest = max(latest, self.times[k])
        quicks = slows = constants = splat(0.0)
        for k in range(0, count, WIDTH):
            weights = load(self.weights, k, count - k)
            drift, quick, slow = in_time(
                self.priors.scales, latest - load(self.times, k, count - k)
            )
            store(self.drifts, k, WIDTH, drift)
            quicks, slows = fma(weights, quick, quicks), fma(weights, slow, slows)
            constants = constants + weights
        self.latest, self.constant = latest, total(constants)
        self.quick, self.slow = total(quicks), total(slows)

    @kernel
    def choose_warp(self) -> None:
        """Keep the warp or move it a step, whichever has the most evidence at its best scale."""
        count, factor, slopes = self.count, self.factor, span(self.inner, 0, 3)
        fill(slopes, 0.0)
        for k in range(count):
            for way in range(3):
                factor.columns[k, way], slope = warped(self.standard(k), _tried(self.warp, way))
                slopes[way] += slope
        times_strip(factor.projected, factor.a, (count, count), factor.columns, LOWER)
        squares = splat(0.0)
        for k in range(count):
            part = load(factor.projected[k], 0, 3)
            squares = fma(part, part, squares)
        store(factor.corner, 0, WIDTH, squares)
        start, best = self.warp, -math.inf
        for way in range(3):
            s = _tried(start, way)
            score = slopes[way] - 0.5 * (s / _USUAL_WARP) ** 2
            score -= 0.5 * count * math.log(factor.corner[0, way])
            if score > best:
                self.warp, best = s, score

    @kernel
    def leave_out(self) -> None:
        """Judge each label by all the others, which K⁻¹ gives at no cost."""
        variances = 0.0
        for k in range(self.count):
            variance = 1.0 / self.evidence.precisions[k]
            error, variance = self.weights[k] * variance, variance - self.labels[EXTRA, k]
            variances += variance - self.priors.scales[NOISE] * (1.0 / self.labels[WEIGHT, k] - 1.0)
            if not self.binary:
                self.labels[NEXT_EXTRA, k] = max((error / _FAR_IN_HINDSIGHT) ** 2 - variance, 0.0)
        self.doubt = math.sqrt(max(variances, 0.0) / self.count)


@kernel
def _tried(warp: float, way: int) -> float:
    return min(max(warp + _WARP_STEP * (-1 if way == 2 else way), -_MOST_WARP), _MOST_WARP)


@kernel
def usual_gap(ascending: Floats) -> float:
    """The mean time between labels, in which an outage counts for at most a few usual gaps."""
    gap = math.inf
    for _ in range(4):
        whole = 0.0
        for k in range(1, ascending.size):
            whole += min(ascending[k] - ascending[k - 1], 4.0 * gap)
        gap = whole / max(ascending.size - 1, 1)
    return gap


@kernel
def _drop_columns(table: Floats, dropped: int, kept: int) -> None:
    if dropped:
        for row in range(len(table)):
            assign(span(table[row], 0, kept), span(table[row], dropped, kept))
