"""The *known part* of a target: its base, and the effects of the inputs whose signs are given.

Nothing else sees a signed input, and all else learns the *rest*, which is a label less this part.
So no step of such an input can move a prediction the wrong way, however the members are blended.
"""

import math

import numpy as np

from leastaction.laws.green.design import moments
from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.priors import Priors
from leastaction.native.algebra import combine, dot, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State

FALLS, FREE, RISES, BASE, DROPPED = range(-1, 4)  # an input's *role*

# An input's *curve*. Its lags are held between LOW and HIGH, and their distances from CENTRE times
# their SLOPES add up to u. The effect follows u with a steepness for each stretch between knots.
_KNOTS = -math.inf, -1.1, -0.35, 0.35, 1.1, math.inf  # in WIDTH, the labelled rows' deviation of u
_PIECES = len(_KNOTS) - 1
CENTRE, LOW, HIGH, WIDTH, SLOPES = range(5)
STEEPNESS = SLOPES + LAGS
_CURVE = STEEPNESS + _PIECES

_VALUE, _USUAL, _RIDGE, _UNIT = range(4)  # of a coefficient that is being fitted
_SIGNED = 1.0  # the prior variance of all the signed effects, in the target's
_BENT = 0.35  # the prior deviation of a steepness
_REACH = 2.0  # spreads beyond the labels, to which a signed input is always followed
_FLOOR = 0.5  # the least spread of a lag, over that of its input's value
_SWEEPS = 30
_USELESS, _RESCALED = 1.5, 3.0  # the log odds against a base that counts for nothing, or not as 1
_DEAD = 10  # labels; a base that has had one value on so many has yet to begin
_UPSET = 3.0  # a factor on the rest's deviation


class Known(State):
    """It is fitted at each refit by generalised least squares, with the law's K for the rest."""

    wanted: Ints  # the roles that the user gives
    roles: Kept[Ints]  # and those for which it was last fitted
    curves: Kept[Floats]  # a base has only its centre and its first slope
    acts: Kept[bool] = False  # some input is a base, or has a sign
    mean: Kept[float] = 0.0  # of the rest
    deviation: Kept[float] = 0.0
    upset: bool = False  # the last fit found that the base had been far off
    columns: Floats  # for each coefficient, A times its values on the labelled rows
    terms: Floats
    left: Floats  # A times what is left of the labels
    plain: Floats

    @classmethod
    def of(cls, inputs: int) -> "Known":
        """Nothing is known."""
        roles, none = np.zeros(inputs, int), np.zeros((0, 0))
        curves, empty = np.zeros((inputs, _CURVE)), np.zeros(0)
        return cls(
            wanted=roles,
            roles=roles,
            curves=curves,
            columns=none,
            terms=none,
            left=empty,
            plain=empty,
        )

    def make_room(self, labels: int) -> None:
        """Have room to fit the wanted roles to so many labels."""
        most = LAGS * int(np.sum(np.abs(self.wanted) == RISES)) + 1
        self.enlarge("columns", (most, labels))
        self.enlarge("terms", (most, 4))
        self.left = self.plain = np.zeros(labels)

    @kernel
    def is_outdated(self) -> bool:
        """Whether the user has changed a role since the last fit."""
        changed = False
        for i in range(self.roles.size):
            changed |= self.roles[i] != self.wanted[i]
        return changed

    @kernel
    def take_roles(self) -> None:
        """An input with a new role starts afresh."""
        self.acts = False
        for i in range(self.roles.size):
            if self.roles[i] != self.wanted[i]:
                self.roles[i] = self.wanted[i]
                fill(self.curves[i], 0.0)
                fill(span(self.curves[i], STEEPNESS, _PIECES), 1.0)
                self.curves[i, SLOPES] = self.roles[i] == BASE
            self.acts |= self.roles[i] != FREE and self.roles[i] != DROPPED

    @kernel
    def part(self, lags: Floats, first: int, step: int) -> float:
        """Its value on a row whose lags lie `step` apart."""
        whole = 0.0
        for i in range(self.roles.size if self.acts else 0):
            whole += self.effect(i, lags, first + i * LAGS * step, step)
        return whole

    @kernel
    def effect(self, i: int, lags: Floats, first: int, step: int) -> float:
        """One input's share of that."""
        curve, effect = self.curves[i], 0.0
        if self.roles[i] == BASE and not math.isnan(lags[first]):
            return float(curve[SLOPES] * (lags[first] - curve[CENTRE]))
        if abs(self.roles[i]) == RISES:
            u = _weighted(curve, lags, first, step)
            for piece in range(_PIECES if curve[WIDTH] else 0):
                effect += curve[STEEPNESS + piece] * _piece(curve, piece, u)
        return effect

    @kernel
    def has_base(self, lags: Floats, count: int) -> bool:
        """Whether so many labels, with a column of `lags` each, have had a base that is alive."""
        first, found = math.nan, 0
        for i in range(self.wanted.size):
            for value in span(lags[i * LAGS], 0, count if self.wanted[i] == BASE else 0):
                if not math.isnan(value):
                    first, found = first if found else value, found + 1
                    if value != first:
                        return True
        return 0 < found < _DEAD

    @kernel
    def base_move(self, row: Floats, lags: Floats, count: int) -> float:
        """How far a row's base is from the first that so many labels have had, if they had one."""
        for i in range(self.wanted.size):
            for value in span(lags[i * LAGS], 0, count if self.wanted[i] == BASE else 0):
                if not math.isnan(value):
                    return float(row[i * LAGS] - value)
        return math.inf

    @kernel
    def influence(self, i: int) -> float:
        """The size of the change in this part for a lasting change of 1 in an input."""
        gain = 0.0
        for lag in range(LAGS):
            gain += self.curves[i, SLOPES + lag]
        return abs(gain)

    @kernel
    def fit(
        self, y: Floats, lags: Floats, a: Floats, priors: Priors, terms: tuple[float, float]
    ) -> None:
        """Fit it to some labels, with a column of `lags` each.

        The terms are the rows between labels, and how many spreads further inputs are followed.
        """
        self.upset, signed, size = False, 0, moments(y)[1]
        for i in range(self.roles.size):
            centre, spread = moments(span(lags[i * LAGS], 0, y.size))
            curve, reach = self.curves[i], (_REACH + terms[1]) * spread
            curve[CENTRE] = curve[LOW] = curve[HIGH] = centre
            for value in span(lags[i * LAGS], 0, y.size):
                if not math.isnan(value):
                    curve[LOW] = min(curve[LOW], value - reach)
                    curve[HIGH] = max(curve[HIGH], value + reach)
            signed += abs(self.roles[i]) == RISES
        for i in range(self.roles.size):
            if self.roles[i] == BASE:
                size = self.fit_base(i, y, lags, a)
        if signed and size:
            self.fit_slopes(y, lags, a, priors, (terms[0], size, signed))
            self.fit_steepness(y, lags, a, size)

    @kernel
    def fit_base(self, i: int, y: Floats, lags: Floats, a: Floats) -> float:
        """Count the base once, not at all or by its best factor, whichever is the most probable.

        Return the deviation of what that leaves.
        """
        curve, count, column = self.curves[i], y.size, span(self.columns[0], 0, y.size)
        before, curve[SLOPES] = curve[SLOPES], 0.0
        self.leave(y, lags, a)
        for k in range(count):
            change = lags[i * LAGS, k] - curve[CENTRE]
            self.plain[k] = 0.0 if math.isnan(change) else change
        self.whiten(column, a)
        left, best = span(self.left, 0, count), -math.inf
        curve[SLOPES] = self.has_base(lags, count)
        own, both, theirs = dot(column, column), dot(column, left), dot(left, left)
        choices = (1.0, 0.0, 0), (0.0, _USELESS, 0), (both / own, _RESCALED, 1)
        for factor, against, fitted in choices:
            square = max(theirs - 2.0 * factor * both + factor**2 * own, 1e-15 * theirs)
            odds = -against - 0.5 * (count - 1) * math.log(square / (count - 1 - fitted) + 1e-300)
            if own and odds > best and count >= 2 + 2 * fitted:
                curve[SLOPES], best = factor, odds
        size = self.size_without(y, lags[i * LAGS], curve[CENTRE], curve[SLOPES])
        self.upset = self.size_without(y, lags[i * LAGS], curve[CENTRE], before) > _UPSET * size
        return size

    @kernel
    def size_without(self, y: Floats, base: Floats, centre: float, factor: float) -> float:
        """The deviation of the labels less a multiple of the base."""
        for k in range(y.size):
            self.plain[k] = y[k] - (0.0 if math.isnan(base[k]) else factor * (base[k] - centre))
        return moments(span(self.plain, 0, y.size))[1]

    @kernel
    def fit_slopes(
        self, y: Floats, lags: Floats, a: Floats, priors: Priors, sizes: tuple[float, float, int]
    ) -> None:
        """No slope has the wrong sign, and the prior of each is as the law's of its lag."""
        (gap, size, signed), count, used = sizes, y.size, 0
        noise = self.leave(y, lags, a, size)
        for i in range(self.roles.size):
            curve, whole, spread = self.curves[i], 0.0, moments(span(lags[i * LAGS], 0, count))[1]
            for lag in range(LAGS):
                whole += priors.relevance(i, lag, gap)
            for lag in range(LAGS if abs(self.roles[i]) == RISES else 0):
                for k in range(count):
                    self.plain[k] = _distance(curve, lags[i * LAGS + lag, k])
                own = max(moments(span(self.plain, 0, count))[1], _FLOOR * spread)
                term, share = self.terms[used], priors.relevance(i, lag, gap) / whole
                term[_UNIT], term[_USUAL] = self.roles[i], 0.0
                term[_VALUE] = self.roles[i] * curve[SLOPES + lag]
                term[_RIDGE] = noise * own**2 * signed / (_SIGNED * share) if spread else math.inf
                self.whiten(span(self.columns[used], 0, count), a)
                used += 1
        self.descend(used, count)
        used = 0
        for i in range(self.roles.size):
            for lag in range(LAGS if abs(self.roles[i]) == RISES else 0):
                self.curves[i, SLOPES + lag] = self.roles[i] * self.terms[used, _VALUE]
                used += 1

    @kernel
    def fit_steepness(self, y: Floats, lags: Floats, a: Floats, size: float) -> None:
        """None is negative, and each is near 1 unless the labels say otherwise."""
        count, flat, room, used = y.size, span(lags, 0, lags.size), lags.shape[1], 0
        for i in range(self.roles.size):
            curve, values = self.curves[i], span(self.left, 0, count)
            for k in range(count if abs(self.roles[i]) == RISES else 0):
                values[k] = _weighted(curve, flat, i * LAGS * room + k, room)
            for piece in range(_PIECES if abs(self.roles[i]) == RISES else 0):
                curve[WIDTH], term = moments(values)[1], self.terms[used]
                for k in range(count):
                    self.plain[k] = _piece(curve, piece, values[k]) if curve[WIDTH] else 0.0
                term[_VALUE], term[_USUAL], term[_UNIT] = curve[STEEPNESS + piece], 1.0, 1.0
                self.whiten(span(self.columns[used], 0, count), a)
                used += 1
        noise = self.leave(y, lags, a, size) * size**2
        for j in range(used):
            self.terms[j, _RIDGE] = noise / _BENT**2
        self.descend(used, count)
        used = 0
        for i in range(self.roles.size):
            for piece in range(_PIECES if abs(self.roles[i]) == RISES else 0):
                self.curves[i, STEEPNESS + piece], used = self.terms[used, _VALUE], used + 1

    @kernel
    def leave(self, y: Floats, lags: Floats, a: Floats, size: float = 1.0) -> float:
        """Set `left`, and return the variance of the rest, over the square of a size.

        A fit to few labels leaves too little, so it also counts two labels of half that size.
        """
        flat, left, free = span(lags, 0, lags.size), span(self.left, 0, y.size), 0.0
        for k in range(y.size):
            self.plain[k] = y[k] - self.part(flat, k, lags.shape[1])
        self.whiten(left, a)
        for i in range(self.roles.size):
            for lag in range(LAGS):
                free += 0.5 * (self.curves[i, SLOPES + lag] != 0.0)
        return (dot(left, left) / size**2 + 0.5) / (max(y.size - 1.0 - free, 0.5 * y.size) + 2.0)

    @kernel
    def whiten(self, out: Floats, a: Floats) -> None:
        """A times `plain` about its mean."""
        plain = span(self.plain, 0, out.size)
        mean = moments(plain)[0]
        for k in range(out.size):
            plain[k] -= mean
            out[k] = dot(span(a[k], 0, k + 1), plain)

    @kernel
    def descend(self, used: int, count: int) -> None:
        """Ridge regression in which no coefficient is negative, by one coefficient at a time."""
        left = span(self.left, 0, count)
        for _ in range(_SWEEPS):
            for j in range(used):
                column, term, new = span(self.columns[j], 0, count), self.terms[j], 0.0
                square = dot(column, column)
                if term[_RIDGE] < math.inf and square:
                    pull = term[_UNIT] * dot(column, left) + square * term[_VALUE]
                    new = max((pull + term[_RIDGE] * term[_USUAL]) / (square + term[_RIDGE]), 0.0)
                new = new if square else term[_USUAL]
                combine(left, left, term[_UNIT] * (term[_VALUE] - new), column)
                term[_VALUE] = new


@kernel
def is_hidden(role: int) -> bool:
    """Whether an input with this role is kept from all but the known part."""
    return role != FREE and role != BASE


@kernel
def _distance(curve: Floats, lag: float) -> float:
    return 0.0 if math.isnan(lag) else float(min(max(lag, curve[LOW]), curve[HIGH]) - curve[CENTRE])


@kernel
def _weighted(curve: Floats, lags: Floats, first: int, step: int) -> float:
    u = 0.0
    for lag in range(LAGS):
        u += curve[SLOPES + lag] * _distance(curve, lags[first + lag * step])
    return u


@kernel
def _piece(curve: Floats, piece: int, u: float) -> float:
    """How far u has gone from 0 within one stretch."""
    low, high = _KNOTS[piece] * curve[WIDTH], _KNOTS[piece + 1] * curve[WIDTH]
    return float(min(max(u, low), high) - min(max(0.0, low), high))
