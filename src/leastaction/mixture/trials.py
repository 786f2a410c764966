"""Lets the labels choose between an input that has a fault and the check's estimate of it.

A head keeps a *trial* for each input and each way in which it has been off. The labels of such rows
give the odds that the input is to be believed, so a verdict may change with any label.
"""

import math
from typing import NamedTuple

import numpy as np

from leastaction.mixture.inputs import signs
from leastaction.mixture.inputs.signs import ALIKE, FAULT, MISSING, NOISY, WAY, WAYS, WITHIN
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State

(
    LABELS,
    SIZE,  # of the faults that they were on
    ODDS,  # the log odds that the input is right, by how the labels move,
    LEVEL,  # and by where they lie
    LAST_LABEL,
    LAST_BELIEVED,  # its misses by the two answers
    LAST_WITHOUT,
    UNEXPLAINED,  # the share of the latest labels that the chosen answer missed by far
    SHIFT,  # their mean miss, if that share is most
    SCATTER,  # the size of the misses about that
    TRIAL,
) = range(11)

# Inputs that fail together can seldom be told apart, so a label is heard once for each *group*:
# those with a fault in their past alone, those among their usual values, and those far from them.
NO_GROUP, PAST, NEAR, FAR_AND_LIFELESS, FAR_AND_ALIVE = range(5)

# Log odds: a settled verdict, the most in all, by a label, and by a level; and a factor of two.
SETTLED, _MOST_ODDS, _MOST_A_LABEL, _MOST_BY_LEVEL, _HALF = 3.0, 9.0, 4.0, 6.0, 0.7
_PLAUSIBLE = 20.0  # deviations; an input that leaps no further is believed until labels say more
_VANISHED = 0.15  # of its mean; unless it leaps to less than this, as dead sensors do
_MILDER = 0.1  # a verdict holds down to this share of its faults' size
_OFF = 0.15  # the error of an answer that believes an input, over the change that it explains
_NEW = 0.2  # deviations by which the target may move for each of an input's, where none was seen
EARLY = 8  # labels of a trial, within which what the members have learned may be taken back
_NEW_SCATTER = 0.4  # the least share of the latest miss in a scatter
_RECENT, _ENOUGH = 4, 12  # labels; the second, to clear an input that is among its usual values


class Hearing(NamedTuple):
    """What a label says. All is in the target's unit."""

    label: float
    believed: float  # its miss by the answer that believes a group of inputs
    without: float  # and by the one that does without them
    usual: float  # the deviation of an error
    lost: float  # the same, without them
    wander: float  # of that error's change from one label to the next, were the plant moving on
    deviation: float  # the target's
    binary: bool  # it tells a class from the rest, so it has a level and no movement
    blind: bool  # most of its row's inputs show no life


class Trials(State):
    """An input's first trial is for when it has no value, and can only find a shift."""

    table: Kept[Floats]  # a trial that stays empty, and then one for each input and way

    @classmethod
    def of(cls, inputs: int) -> "Trials":
        """Trials that have had no label."""
        return cls(table=np.zeros((1 + inputs * WAYS, TRIAL)))

    @kernel
    def find(self, i: int, said: Floats) -> int:
        """The trial for an input's signs, or the empty one if it was of another size of fault."""
        at = _place(i, said)
        alike = _MILDER < said[signs.SIZE] / self.table[at, SIZE] < ALIKE
        return at if alike or said[WAY] <= WITHIN or said[FAULT] == MISSING else 0

    @kernel
    def group(self, i: int, said: Floats) -> int:
        """That of an input whose signs have a way. A past fault is heard if it had no label."""
        if said[FAULT] in (signs.SOUND, MISSING):
            return NO_GROUP if said[FAULT] or self.table[self.find(i, said), LABELS] else PAST
        if said[WAY] == WITHIN:
            return NEAR
        return FAR_AND_ALIVE if said[FAULT] < NOISY else FAR_AND_LIFELESS

    @kernel
    def odds(self, i: int, said: Floats, tested: bool) -> float:
        """The log odds that an input is right. Labels have `tested` its value, or have not."""
        if self.is_acquitted(i):
            return _MOST_ODDS
        prior = -1.0
        if said[WAY] == WITHIN:
            prior = -1.0 if said[FAULT] in (signs.ASTRAY, NOISY) else 1.0
        elif said[signs.LATEST] < NOISY:
            vanished = said[FAULT] and abs(said[signs.VALUE]) < _VANISHED * abs(said[signs.MEAN])
            plausible = said[signs.SIZE] <= _PLAUSIBLE and not vanished
            prior = 2.0 if plausible or (tested and said[FAULT]) else prior
        trial = self.table[self.find(i, said)]
        return float(trial[ODDS] + trial[LEVEL] + prior)

    @kernel
    def vouches(self, i: int, said: Floats) -> bool:
        """Whether the labels alone have settled that an input is right."""
        trial = self.table[self.find(i, said)]
        return bool(trial[ODDS] + trial[LEVEL] >= SETTLED or self.is_acquitted(i))

    @kernel
    def clears(self, i: int, said: Floats, odds: float) -> bool:
        """Whether the labels have shown an input to be right, in spite of its fault."""
        enough = said[WAY] > WITHIN or self.table[self.find(i, said), LABELS] >= _ENOUGH
        return bool(odds >= SETTLED and (enough or self.is_acquitted(i)))

    @kernel
    def hear(self, i: int, said: Floats, heard: Hearing, new: bool) -> None:
        """Count what a label says of an input, whose value may be `new` to the labels."""
        trial = self.table[_place(i, said)]
        if not self.find(i, said):
            fill(trial, 0.0)
        level, odds = min(max(_by_level(said, heard), -_MOST_BY_LEVEL), _MOST_BY_LEVEL), trial[ODDS]
        if said[WAY] == WITHIN or not said[FAULT] or heard.binary:
            odds += _limited(level)
        elif trial[LABELS]:  # its labels all have about one level, so that is evidence only once
            odds += _by_movement(trial, said, heard, new)
            trial[LEVEL] += 0.5 * (level - trial[LEVEL])
        else:
            trial[LEVEL] = level
        trial[ODDS] = min(max(odds, -_MOST_ODDS), _MOST_ODDS)
        trial[SIZE], trial[LAST_LABEL] = max(trial[SIZE], said[signs.SIZE]), heard.label
        trial[LAST_BELIEVED], trial[LAST_WITHOUT] = heard.believed, heard.without

    @kernel
    def count(self, i: int, said: Floats, miss: float, unexplained: bool, quiet: bool) -> bool:
        """Count the chosen answer's miss, and say if most of this fault's labels go unexplained.

        The members learn neither those nor the labels of `quiet` rows, so a shift follows them.
        """
        trial = self.table[_place(i, said)]
        trial[LABELS] += 1.0
        share = 1.0 / min(trial[LABELS], _RECENT)
        trial[UNEXPLAINED] += share * (unexplained - trial[UNEXPLAINED])
        apart = trial[UNEXPLAINED] > 0.5
        change = miss - trial[SHIFT] if apart or quiet else miss
        trial[SHIFT] = trial[SHIFT] + share * change if apart or quiet else 0.0
        trial[SCATTER] += max(share, _NEW_SCATTER) * (abs(change) - trial[SCATTER])
        return bool(apart)

    @kernel
    def dismiss(self, i: int, said: Floats) -> None:
        """Take back what a trial's first labels said for an input."""
        trial = self.table[_place(i, said)]
        trial[ODDS] = min(trial[ODDS], -trial[LEVEL] - SETTLED)

    @kernel
    def acquit(self, i: int) -> None:
        """Believe an input whatever its faults, until its trials are closed."""
        self.table[1 + i * WAYS, ODDS] = _MOST_ODDS

    @kernel
    def is_acquitted(self, i: int) -> bool:
        """Whether that was done."""
        return bool(self.table[1 + i * WAYS, ODDS])

    @kernel
    def close(self, i: int) -> bool:
        """End an input's trials, and say whether the longest of them went clearly against it."""
        labels = odds = 0.0
        for at in range(1 + i * WAYS, 1 + (i + 1) * WAYS):
            if self.table[at, LABELS] > labels:
                labels, odds = self.table[at, LABELS], self.table[at, ODDS] + self.table[at, LEVEL]
            fill(self.table[at], 0.0)
        return odds <= -SETTLED and labels >= _ENOUGH


@kernel
def _place(i: int, said: Floats) -> int:
    known = said[FAULT] != MISSING and 0.0 < said[WAY] < WAYS
    return 1 + i * WAYS + (int(said[WAY]) if known else 0)


@kernel
def _by_level(said: Floats, heard: Hearing) -> float:
    """The log likelihood of a label if an input is right, less that if it is wrong."""
    believed, without = heard.believed, heard.without
    close = math.hypot(heard.usual, _OFF * (believed - without))
    right, wrong = _likelihood(believed, close), _likelihood(without, heard.lost)
    if said[WAY] > WITHIN and said[FAULT] < NOISY:  # the plant may be doing something new
        reach = _NEW * min(said[signs.SIZE], 100.0) * heard.deviation
        new = _likelihood(believed, math.hypot(close, reach))
        # Once the fault is over, a far label may have any other cause.
        right = max(right, new if said[FAULT] else min(new, wrong + _HALF))
    elif said[WAY] > WITHIN and wrong < _nonsense(heard):  # neither may be right
        return max(right - _nonsense(heard), 0.0)
    return right - wrong


@kernel
def _by_movement(trial: Floats, said: Floats, heard: Hearing, new: bool) -> float:
    """The same for its change since the last label. Each side takes the best of its accounts."""
    steady = math.hypot(1.4 * heard.usual, 0.2 * heard.lost)
    miss = min(abs(heard.believed), abs(heard.believed - trial[LAST_BELIEVED]))
    if heard.blind:  # then an answer that believes the inputs stands still too
        miss = min(miss, abs(heard.label - trial[LAST_LABEL]))
    right = _likelihood(miss, steady)
    wrong = max(_likelihood(heard.without, heard.lost), _nonsense(heard))
    if abs(heard.without) < 3.0 * heard.lost:
        moving = math.hypot(steady, heard.wander)
        wrong = max(wrong, _likelihood(heard.without - trial[LAST_WITHOUT], moving))
    elif said[FAULT] >= NOISY:  # the labels may stand still with the input
        if heard.label == trial[LAST_LABEL]:
            return -_MOST_A_LABEL
        wrong = max(wrong, _likelihood(heard.label - trial[LAST_LABEL], steady) - _HALF)
    else:  # they may follow it in a way that has yet to be learned
        right = max(right, wrong if new else _likelihood(miss, heard.deviation))
    return _limited(right - wrong)


@kernel
def _nonsense(heard: Hearing) -> float:
    """The log likelihood of a label that says nothing of the plant, and may be of any size."""
    return -math.log(abs(heard.without) + heard.lost) - 1.5


@kernel
def _limited(evidence: float) -> float:
    return min(max(evidence, -_MOST_A_LABEL), _MOST_A_LABEL)


@kernel
def _likelihood(miss: float, size: float) -> float:
    """The logarithm of Student's density with four degrees, but for a constant."""
    return -math.log(size) - 2.5 * math.log1p(0.25 * min(abs(miss) / size, 1e100) ** 2)
