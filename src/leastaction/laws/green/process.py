"""One target under the Green law: f(row) = Σ λ g(row, labelled row), with (G + noise) λ = y."""

import math
from typing import Any

import numpy as np

from leastaction.laws.green.design import Design, moments
from leastaction.laws.green.evidence import Evidence
from leastaction.laws.green.factor import Factor
from leastaction.laws.green.function import green, in_space, in_time
from leastaction.laws.green.influence import follow_influences
from leastaction.laws.green.known import Known, is_hidden
from leastaction.laws.green.labelled import (
    BETWEEN,
    EXTRA,
    GIVEN,
    JUDGED,
    KEPT,
    LINES,
    NEXT_EXTRA,
    TIME,
    VALUE,
    WEIGHT,
    Label,
    Labelled,
)
from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.priors import DRIFT_TIME, NOISE, QUICK_TIME, SLOW_TIME, Beliefs, Priors
from leastaction.laws.green.warp import Warp, log_prior
from leastaction.native.algebra import assign, dot, exchange, fill
from leastaction.native.compiler import inline, kernel
from leastaction.native.lanes import WIDTH, Lanes, absolute, fma, load, span, splat, store, total
from leastaction.native.state import Floats, Ints, Kept, inherit
from leastaction.native.strips import LOWER, times_strip

_ROOMS = (24, 56, 120, 248, KEPT + BETWEEN)
_SHARE = 20  # it refits when its labels have grown by one in so many, or by BETWEEN
_RECENT = 64  # labels, from which the posterior deviation is worked out
_FAR, _FAR_IN_HINDSIGHT = 3.0, 2.5  # deviations; extra noise brings a label within this reach
_MARGIN, _SKILLED = 12.0, 0.15  # spreads beyond the labels, for a doubt up to this one


class Process(Labelled):
    """It *refits* now and then, which moves the priors one step and solves for λ afresh.

    Between refits a label is appended under the priors as they stand, which is exact and costs far
    less.
    """

    binary: bool  # the target is ±1, so it has no warp and no outliers
    priors: Priors
    spacing: Kept[float] = 1.0  # τ at the last refit
    warp: Warp
    known: Known
    doubt: Kept[float] = 0.0  # the usual deviation of a label, given the others
    fitted_doubt: Kept[float] = 0.0  # as it was when the last refit began

    # All the rest follows from the above, to the bit, once `solved` is set.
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
    column: Floats
    recent: Factor  # of the labels from `first` on, which alone make the posterior deviation
    first: int = 0
    posterior: float = 0.0  # the deviation of a label on the row last predicted
    neighbours: float = 0.0  # and the mean of the labels nearest to that row

    @classmethod
    def of(cls, beliefs: Beliefs, inputs: int, binary: bool) -> "Process":
        """A process that has seen no label."""
        design, by_label = Design.of(inputs, _ROOMS[0]), np.zeros(_ROOMS[0])
        return cls(
            binary=binary,
            priors=Priors.of(beliefs, inputs),
            labels=np.zeros((LINES, by_label.size)),
            lags=np.full((inputs * LAGS, by_label.size), np.nan),
            design=design,
            factor=Factor.of(by_label.size),
            recent=Factor.of(by_label.size),
            warp=Warp(),
            known=Known.of(inputs),
            evidence=Evidence.of(design),
            times=by_label,
            targets=by_label,
            weights=by_label,
            drifts=by_label,
            inner=by_label,
            noises=by_label,
            shares=by_label,
            alone=by_label,
            marks=by_label,
            column=by_label,
            row=np.zeros(inputs * LAGS),
        )

    def inherit(self, old: "Process") -> None:
        """Take over a process that had fewer inputs. Its labels know nothing of the others."""
        lags = np.full((len(self.lags), old.lags.shape[1]), np.nan)
        lags[: len(old.lags)] = old.lags
        for name in self._kept:
            setattr(self, name, lags if name == "lags" else getattr(old, name))
        self.priors.inherit(old.priors)
        self.warp, self.known = old.warp, inherit(self.known, old.known)
        self.make_room(0)

    def tell(self, roles: Ints) -> None:
        """Give the inputs these roles, from the next label or prediction on."""
        self.known.wanted = roles
        self.known.make_room(self.weights.size)

    def saved(self, name: str) -> Any:
        value = super().saved(name)
        return value[:, : self.count] if isinstance(value, np.ndarray) else value

    def make_room_for(self, record: dict[str, Any]) -> None:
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
        self.known.make_room(room)
        self.factor, self.evidence = Factor.of(room), Evidence.of(self.design)
        self.recent = Factor.of(min(room, _RECENT + WIDTH + BETWEEN))
        self.times = self.targets = self.weights = self.drifts = self.inner = np.zeros(room)
        self.noises = self.shares = self.alone = self.marks = self.column = np.zeros(room)
        self.solved = False

    @kernel
    def is_cramped(self, labels: int) -> bool:
        """Whether so many more labels would need more room."""
        return bool(self.weights.size < min(self.count + labels, KEPT + BETWEEN))

    @kernel
    def predict(self, lags: Floats, t: float, spacing: float) -> float:
        """The expected label of a row, less its known part. It must have had a label."""
        if not self.solved:
            self.solve()
        count, design, scales, sums = self.count, self.design, self.priors.scales, splat(0.0)
        gap = self.gap if self.spread_out else spacing
        since = max((t - self.labels[TIME, 0]) / gap - self.latest, 0.0)
        norm, fading = design.read(lags), math.exp(-min(since / scales[DRIFT_TIME], 80.0))
        design.inner_products(self.inner, count)
        closeness = said = splat(0.0)
        for k in range(0, count, WIDTH):
            left = count - k
            inner, norms = load(self.inner, k, left), load(design.norms, k, left) + norm
            linear, distance, near = in_space(scales, inner, norms)
            weights = load(self.weights, k, left) * fma(fading, load(self.drifts, k, left), 1.0)
            sums = fma(fma(near, 1.0 + distance, linear), weights, sums)
            close = _closeness(distance) * load(self.labels[WEIGHT], k, left)
            closeness = closeness + close
            said = fma(close, load(self.labels[VALUE], k, left) - self.mean, said)
            if k >= self.first:
                apart = absolute(self.latest + since - load(self.times, k, left))
                store(self.column, k - self.first, left, green(scales, inner, norms, apart))
        self.neighbours = self.mean + total(said) / total(closeness)
        variance = total(green(scales, splat(norm), splat(2.0 * norm), splat(0.0))) / WIDTH
        for k in range(count - self.first):
            variance -= dot(span(self.recent.a[k], 0, k + 1), self.column) ** 2
        f = total(sums) + self.constant
        f += self.quick * math.exp(-since / scales[QUICK_TIME])
        f += self.slow * math.exp(-since / scales[SLOW_TIME])
        y = 0.5 * (self.warp.unwarped(f - self.doubt) + self.warp.unwarped(f + self.doubt))
        stretch = math.exp(-self.warp.warped(y)[1])
        self.posterior = math.sqrt(max(variance, 0.0) + scales[NOISE]) * stretch * self.deviation
        return self.mean + self.deviation * y

    @kernel
    def learn(self, lags: Floats, label: Label, spacing: float, keep: int) -> bool:
        """Take in a label, for which there must be room, and say whether that brought a refit.

        A refit keeps up to `keep` labels.
        """
        known = self.known.part(lags, 0, 1)
        k, t, y = self.count, label[0], label[1] - known
        if k and not self.solved:
            self.solve()
        due = k - self.fitted + 1 >= min(self.taken // _SHARE, BETWEEN)
        due |= not self.deviation and y != self.labels[VALUE, max(k - 1, 0)]
        due |= not self.spread_out and t != self.labels[TIME, 0]
        self.add(lags, label, known)
        if not due:
            self.design.read(lags)
            due = self.design.is_beyond  # the features' ranges are to take this row in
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
    def follow(self, influences: Floats, deviations: Floats) -> None:
        """Just after a refit, bring the inputs' influences up to date.

        They hold on the warped scale, or on the target's own if the recent labels move more there.
        """
        whole = moments(span(self.labels[GIVEN], 0, self.count))[1]
        if self.deviation and whole:
            stretches = 0.0
            for k in range(self.first, self.count):
                stretches += math.exp(-self.warp.warped(self.standard(k))[1])
            stretch = max(stretches / (self.count - self.first), 1.0) * (self.deviation / whole)
            found = influences, deviations, stretch
            weights, scales = span(self.weights, 0, self.count), self.priors.scales
            follow_influences(found, self.design, self.evidence, scales, weights, self.times)
        for i in range(influences.size if self.known.acts and whole else 0):
            influences[i] = max(influences[i], self.known.influence(i) * deviations[i] / whole)

    @kernel
    def refit(self, spacing: float, keep: int) -> None:
        """Take the step that the last refit planned, solve, and plan the next."""
        if self.count > keep:
            self.drop_predictable(keep)
        self.fitted = count = self.count
        self.spacing, self.fitted_doubt = spacing, self.doubt
        assign(self.labels[EXTRA], self.labels[NEXT_EXTRA])
        self.priors.take_step()
        self.known.take_roles()
        self.factorise()
        self.fit_known()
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
    def fit_known(self) -> None:
        """Fit the known part, and have each label's value be what that leaves."""
        known, given = self.known, span(self.labels[GIVEN], 0, self.count)
        if known.acts:
            whole = moments(given)[1]
            doubt = self.fitted_doubt * known.deviation / whole if whole else 0.0
            terms = self.gap / self.spacing, _margin(doubt)
            known.fit(given, self.lags, self.factor.a, self.priors, terms)
        lags, room = span(self.lags, 0, self.lags.size), self.lags.shape[1]
        for k in range(self.count):
            self.labels[VALUE, k] = given[k] - known.part(lags, k, room)
        self.mean, self.deviation = moments(span(self.labels[VALUE], 0, self.count))
        known.mean, known.deviation = self.mean, self.deviation

    @kernel
    def forget_priors(self) -> None:
        """Have the priors and the warp as they were before any label."""
        self.priors.forget()
        fill(self.labels[NEXT_EXTRA], 0.0)
        self.warp.bend, self.solved = 0.0, False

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
            noise = self.priors.scales[NOISE]
            self.noises[k] = noise / self.labels[WEIGHT, k] + self.labels[EXTRA, k]
            self.shares[k] = noise / self.noises[k]
        for i in range(self.design.hidden.size):
            self.design.hidden[i] = is_hidden(self.known.roles[i])
        margin = _margin(self.fitted_doubt)
        self.design.arrange(self.lags, count, self.priors, self.gap / self.spacing, margin)
        fill(self.alone, math.inf)
        self.first = max(count - _RECENT, 0) // WIDTH * WIDTH
        for start in range(0, count, WIDTH):
            stop = min(start + WIDTH, count)
            self.extend(start, stop)

    @kernel
    def extend(self, start: int, stop: int) -> None:
        """Add up to eight labels to the factor."""
        columns, norms, times = self.factor.columns, self.design.norms, self.times
        self.design.inner_strip(columns, start, stop)
        for k in range(stop):
            for j in range(max(start, k + 1), stop if k < JUDGED else 0):
                square = norms[k] + norms[j] - 2.0 * columns[k, j - start]
                self.alone[k] = min(self.alone[k], square)
            both = load(norms, start, stop - start) + norms[k]
            apart = absolute(load(times, start, stop - start) - times[k])
            g = green(self.priors.scales, load(columns[k], 0, WIDTH), both, apart)
            store(columns[k], 0, WIDTH, g)
        first, rows = self.first, span(self.recent.columns, 0, (stop - self.first) * WIDTH)
        if start >= first:
            assign(rows, span(columns, first * WIDTH, rows.size))
            self.recent.extend(start - first, stop - first, span(self.noises, first, stop - first))
        self.factor.extend(start, stop, self.noises)

    @kernel
    def standard(self, k: int) -> float:
        """A label in standard deviations from the mean."""
        change = self.labels[VALUE, k] - self.mean
        return min(max(change / self.deviation, -1e3), 1e3) if self.deviation else 0.0

    @kernel
    def fit_warp(self, bend: float) -> None:
        """Have the warp take on a bend, for the fitted labels."""
        for k in range(self.fitted):
            self.targets[k] = self.standard(k)
        self.warp.fit(span(self.targets, 0, self.fitted), bend)

    @kernel
    def weigh_labels(self) -> None:
        """Find λ for the fitted labels."""
        self.fit_warp(self.warp.bend)
        for k in range(self.fitted):
            self.targets[k] = self.warp.warped(self.standard(k))[0]
            self.factor.absorb(self.weights, self.targets, k)

    @kernel
    def append(self, k: int, judge: bool) -> None:
        """Bring the k-th label into the solution. To `judge` it is to set its extra noise."""
        for lag in range(self.row.size):
            self.row[lag] = self.lags[lag, k]
        self.design.append(self.row, k)
        self.times[k] = (self.labels[TIME, k] - self.labels[TIME, 0]) / self.gap
        self.targets[k] = self.warp.warped(self.standard(k))[0]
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
        own = k - self.first
        variance = self.recent.begin_row(span(column, self.first, own + 1), own) + noise
        self.recent.end_row(own, variance + self.labels[EXTRA, k])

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
        for way in range(3):
            self.fit_warp(self.warp.tried(way))
            slopes[way] = self.warp.log_slopes(span(self.targets, 0, count))
            for k in range(count):
                factor.columns[k, way] = self.warp.warped(self.targets[k])[0]
        times_strip(factor.projected, factor.a, (count, count), factor.columns, LOWER)
        squares = splat(0.0)
        for k in range(count):
            part = load(factor.projected[k], 0, 3)
            squares = fma(part, part, squares)
        store(factor.corner, 0, WIDTH, squares)
        bend, best = 0.0, -math.inf
        for way in range(3):
            tried = self.warp.tried(way)
            score = slopes[way] + log_prior(tried)
            score -= 0.5 * count * math.log(factor.corner[0, way])
            if score > best:
                bend, best = tried, score
        self.warp.bend = bend

    @kernel
    def leave_out(self) -> None:
        """Judge each label by all the others, which K⁻¹ gives at no cost.

        Labels that repeat shrink the noise, which would make outliers of all those that move.
        """
        values, changes = self.labels[VALUE], 1
        for k in range(1, self.count):
            changes += values[k] != values[k - 1]
        variances, leeway = 0.0, math.sqrt(self.count / changes)
        for k in range(self.count):
            variance = 1.0 / self.evidence.precisions[k]
            error, variance = self.weights[k] * variance, variance - self.labels[EXTRA, k]
            variances += variance - self.priors.scales[NOISE] * (1.0 / self.labels[WEIGHT, k] - 1.0)
            if not self.binary:
                far = _FAR_IN_HINDSIGHT * (leeway if k and values[k] != values[k - 1] else 1.0)
                self.labels[NEXT_EXTRA, k] = max((error / far) ** 2 - variance, 0.0)
        self.doubt = math.sqrt(max(variances, 0.0) / self.count)


@kernel
def _margin(doubt: float) -> float:
    """The better a law predicts its labels, the further beyond them it is trusted to go."""
    return _MARGIN * min((_SKILLED / doubt) ** 2, 1.0) if doubt else 0.0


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


@inline
def _closeness(distance: Lanes) -> Lanes:
    """One over the eighth power of a distance, so that the nearest few labels count."""
    inverse = 1.0 / (distance * distance + 1e-6)
    square = inverse * inverse
    result: Lanes = square * square
    return result
