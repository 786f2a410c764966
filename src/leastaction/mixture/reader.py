"""A row as one head takes it: which of its inputs are believed, and what they leave in doubt."""

import math

import numpy as np

from leastaction.laws.green.known import BASE, DROPPED, is_hidden
from leastaction.laws.green.lags import FIRST_MEAN
from leastaction.mixture import trials
from leastaction.mixture.inputs import signs
from leastaction.mixture.inputs.signs import FAULT, MISSING, SIGNS, VALUE, WAY
from leastaction.mixture.moments import standard
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.trials import NEAR, NO_GROUP, SETTLED, Hearing, Trials
from leastaction.mixture.watch import LABELS, MOVE, Watch
from leastaction.native.algebra import assign, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State

_CLIP, _FURTHEST = 5.0, 30.0  # deviations: of what the networks see, and of a doubt
_RESTING = 10  # labels
_BRIEF = 2.0  # rows, for which a base's last value stands in for it
_MOST = 0.75  # of the inputs
_FAINT, _NOTICEABLE = 0.03, 0.1  # influences


class RowReader(State):
    """It chooses one of each input's two sets of lags. Variances are in the target's."""

    trials: Trials
    watch: Watch
    eras: Kept[Floats]  # of each input, at the last label
    binary: bool  # classes say little of an input, so it is believed unless it is far and lifeless
    each: int  # lags of an input
    roles: Ints

    # The rest is of the row last read.
    signs: Floats  # NaN for an input that had not appeared by then, or has been dropped
    lags: Floats
    scaled: Floats  # for the networks: each input's value and first means, standardised
    deviations: Floats
    odds: Floats  # that each is right; infinite if its two sets of lags are alike
    groups: Ints
    heard: int = 0  # a bit for each of those groups
    blind: bool = False  # most inputs stand still, or are mere noise
    frozen: bool = False  # or even repeat themselves exactly
    far: bool = False  # an input is believed where the members that saturate cannot follow it
    strange: bool = False  # an input that has always rested has a value that labels have not tested
    baseless: bool = False  # the base is frozen, or has a fault and is not believed
    based: bool = False  # there is a base, and it has a value or has only just lost it
    new_base: bool = False  # and that is beyond the values that labels have had
    lost: float = 0.0  # the variance that doing without some inputs leaves
    wander: float = 0.0  # that of its change between labels, for the inputs that show no life
    unsure: float = 0.0  # that of verdicts which are not settled
    untried: float = 0.0  # that of values beyond the labelled ones
    pending: float = 0.0  # and that of far inputs which are left out, but may yet be right
    shift: float = 0.0  # of the labels of such rows, where no input explains them
    scatter: float = 0.0  # the size of the latest misses on such rows

    @classmethod
    def of(cls, recipe: Recipe, inputs: int, binary: bool) -> "RowReader":
        """That of a head that has seen no label."""
        zeros = np.zeros(inputs)
        return cls(
            trials=Trials.of(inputs),
            watch=Watch.of(inputs),
            eras=zeros,
            binary=binary,
            each=recipe.lags,
            roles=zeros.astype(int),
            signs=np.zeros((inputs, SIGNS)),
            lags=np.zeros(inputs * recipe.lags),
            scaled=np.zeros((inputs, recipe.seen)),
            deviations=zeros,
            odds=zeros,
            groups=zeros.astype(int),
        )

    @kernel
    def read(self, features: Floats, group: int, believing: bool) -> None:
        """Read a row by the odds, but for one group of inputs, which is believed or is not."""
        inputs, each, lifeless, frozen = self.odds.size, self.each, 0, 0
        for i in range(inputs):
            assign(self.signs[i], span(features, i * (SIGNS + 2 * each), SIGNS))
            said = self.signs[i]
            if self.roles[i] == DROPPED:
                fill(said, math.nan)
            lifeless += signs.NOISY <= said[FAULT] < MISSING and not self.trials.vouches(i, said)
            frozen += said[FAULT] == signs.FROZEN and not self.trials.is_acquitted(i)
        most = max(_MOST * inputs, 2.0)
        self.heard, self.blind, self.frozen, self.far = 0, lifeless >= most, frozen >= most, False
        self.strange = self.baseless = self.based = self.new_base = False
        self.lost = self.untried = self.unsure = self.pending = self.shift = self.scatter = 0.0
        self.wander = 0.0
        for i in range(inputs):
            said, odds, own = self.signs[i], math.inf, NO_GROUP
            if said[WAY] > 0.0:
                odds = self.trials.odds(i, said, self.watch.is_tested(i, said[VALUE]))
                own = self.trials.group(i, said)
            believed = odds > 0.0 or (self.binary and own != trials.FAR_AND_LIFELESS)
            believed = believing if own == group != NO_GROUP else believed
            lags = span(features, i * (SIGNS + 2 * each) + SIGNS + each * believed, each)
            assign(span(self.lags, i * each, each), lags)
            for k in range(self.scaled.shape[1]):
                value = lags[FIRST_MEAN + k - 1 if k else 0]
                unseen = math.isnan(value) or is_hidden(self.roles[i])
                self.scaled[i, k] = 0.0 if unseen else standard(said, value, _CLIP)
            self.odds[i], self.groups[i], self.deviations[i] = odds, own, said[signs.DEVIATION]
            if said[FAULT] > 0.0 or own:
                self.heard |= 1 << own
                self.weigh_fault(i, believed and said[FAULT] < MISSING)
            if believed or not said[FAULT]:
                self.weigh_distance(i)
            if self.roles[i] == BASE and not math.isnan(lags[0]):
                self.based = not self.baseless or said[signs.LASTED] < _BRIEF
                self.new_base = self.based and self.watch.beyond(i, lags[0]) > 0.0

    @kernel
    def weigh_fault(self, i: int, believed: bool) -> None:
        """Add what an input's fault leaves in doubt."""
        said, influence = self.signs[i], self.watch.influences[i]
        if not said[FAULT]:
            return
        if self.roles[i] == BASE:
            self.baseless = not believed or said[FAULT] == signs.FROZEN
        if not believed:
            self.lost += said[signs.DOUBT] * influence**2
            if self.groups[i] == trials.FAR_AND_LIFELESS:
                move = min(self.watch.covers[i, MOVE] ** 2, 2.0 * said[signs.DOUBT])
                self.wander += move * influence**2
        elif not self.is_cleared(i):
            self.unsure += said[signs.DOUBT] * influence**2
        if said[FAULT] < MISSING and abs(self.odds[i]) < SETTLED:  # either answer may be right
            stake = min(said[signs.SIZE], _FURTHEST) * max(influence - _FAINT, 0.0)
            self.unsure += (0.5 * stake) ** 2
            if self.groups[i] == trials.FAR_AND_LIFELESS and not believed:
                self.pending += stake**2
        trial = self.trials.table[self.trials.find(i, said)]
        shift, scatter = trial[trials.SHIFT], trial[trials.SCATTER]
        if abs(shift) < 3.0 * scatter:  # the labels do not agree on one
            shift, scatter = 0.0, scatter + abs(shift)
        if abs(shift) > abs(self.shift):
            self.shift = shift
        if self.groups[i] > NEAR or trial[trials.SHIFT]:
            self.scatter = max(self.scatter, scatter)

    @kernel
    def weigh_distance(self, i: int) -> None:
        """Add what an input leaves in doubt by lying beyond its labelled values."""
        self.far |= abs(self.scaled[i, 0]) == _CLIP
        resting = self.watch.covers[i, LABELS] >= _RESTING or not self.deviations[i]
        self.strange |= resting and self.watch.is_unknown(i) and self.is_new(i)
        beyond = self.watch.beyond(i, self.signs[i, VALUE])
        if beyond > 0.0 and self.deviations[i] > 0.0:
            stake = min(beyond / self.deviations[i], _FURTHEST) * self.watch.influences[i]
            self.untried += (0.5 * stake) ** 2
            self.far |= stake > 0.5 and not is_hidden(self.roles[i])

    @kernel
    def is_cleared(self, i: int) -> bool:
        """Whether labels have shown an input to be right in spite of its fault."""
        said = self.signs[i]
        if said[FAULT] >= MISSING or self.blind:
            return False
        return self.trials.clears(i, said, self.odds[i])

    @kernel
    def is_new(self, i: int) -> bool:
        """Whether an input has a value that too few labels have tested."""
        value = self.signs[i, VALUE]
        return not (math.isnan(value) or self.watch.is_tested(i, value))

    @kernel
    def count_new(self) -> int:
        """How many inputs have such a value, or have leapt, and do not stand still."""
        count = 0
        for i in range(self.odds.size):
            new = self.is_new(i) or self.groups[i] > NEAR
            count += new and not self.signs[i, FAULT] >= signs.STILL
        return count

    @kernel
    def hear(self, group: int, heard: Hearing) -> None:
        """Let a label speak of a group of inputs."""
        for i in range(self.odds.size):
            if self.groups[i] == group:
                new = self.watch.beyond(i, self.signs[i, VALUE]) > 2.0 * self.deviations[i]
                self.trials.hear(i, self.signs[i], heard, new)

    @kernel
    def explains(self) -> bool:
        """Whether labels speak for an input that is far away, so that it explains a far label."""
        found = False
        for i in range(self.odds.size):
            found |= self.groups[i] > NEAR and self.odds[i] > 1.0
        return found

    @kernel
    def count(self, miss: float, far_off: bool) -> float:
        """Count a label's miss in the trials of the present faults.

        If its row says nothing of the plant at work, return for how many rows that may have been
        so unnoticed, which is at least 0. Otherwise return -1.
        """
        rows = 0.0 if self.blind else -1.0
        for i in range(self.odds.size):
            said = self.signs[i]
            if said[FAULT] > 0.0:
                grave = self.groups[i] > NEAR or self.watch.influences[i] > _NOTICEABLE
                doubted = self.blind or (grave and (self.odds[i] <= 0.0 or said[FAULT] == MISSING))
                quiet = self.blind and not self.frozen
                if self.trials.count(i, said, miss, far_off and doubted, quiet):
                    labels = self.trials.table[self.trials.find(i, said), trials.LABELS]
                    early = labels <= trials.EARLY
                    if early and self.blind:
                        self.trials.dismiss(i, said)
                    own = said[signs.LASTED] if early else 0.0
                    rows = own if rows <= 0.0 else min(rows, own or rows)
        return rows

    @kernel
    def cover(self, age: float) -> None:
        """Count the row as labelled."""
        for i in range(self.odds.size):
            said = self.signs[i]
            if not math.isnan(said[VALUE]) and (not said[FAULT] or self.odds[i] > 0.0):
                self.watch.cover(i, said[VALUE], said[signs.DEVIATION])
        self.watch.count_age(age)

    @kernel
    def forget(self) -> None:
        """Begin again at this row, whose inputs have left their usual behaviour behind."""
        fill(self.watch.influences, 0.0)
        fill(self.watch.covers, 0.0)
        for i in range(self.odds.size):
            self.trials.close(i)
            if self.signs[i, FAULT] > 0.0:
                self.trials.acquit(i)
