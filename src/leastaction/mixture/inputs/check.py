"""The one check of the inputs: does each behave like itself, and like those that it follows?

It sees no label, so it cannot tell a failed sensor from a change in the plant. It only raises the
doubt, and offers an estimate of the input. A head then lets the labels choose between the two.
"""

import math

import numpy as np

from leastaction.mixture import moments
from leastaction.mixture.inputs import gauges, signs
from leastaction.mixture.inputs.gauges import (
    BANDS,
    DISTANCE,
    GAUGES,
    RESTS,
    ROUGHNESS,
    STEP,
    USUAL,
    WANDER,
)
from leastaction.mixture.inputs.partners import Partners
from leastaction.mixture.inputs.signs import SIGNS
from leastaction.mixture.moments import COUNT, DEVIATION, MEAN, MOMENTS, standard
from leastaction.native.algebra import assign, fill
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

# An input's *course* on one device begins with its signs, and goes on with these.
(
    SEEN,  # 1 once it has had a value
    LAST,  # the last value
    LAST_STEP,
    PERIOD,  # the usual rows between its values
    SINCE,  # and the rows since the last
    HAS_LEAPT,  # it came to a far value in one step, and is still far
    ESTIMATE,  # its value, or what stands in for it
    LOST,  # rows since its last sound value that was new
    CALM,  # rows since its last fault
    AWAY,  # its values with a fault and a life of their own, less the sound ones
    LEVEL,  # its recent mean,
    RUN,  # over so many values since its last leap,
    PACE,  # and its mean step over those
    NEW,  # the count, mean and deviation of the values that were away
) = range(SIGNS, SIGNS + 14)
ANCHORS = NEW + 3  # where each rest began
SHOWN, PEAKS = ANCHORS + RESTS, ANCHORS + RESTS + GAUGES  # of each gauge
COURSE = PEAKS + GAUGES

# In an input's deviations: a far value, the furthest that its partners see, the widest band of a
# rest, and the furthest that a value may be taken from the mean by its partners.
FAR, _FURTHEST, _WIDEST_BAND, _PLAUSIBLE = 4.5, 8.0, 0.3, 3.0
_CLOSE, _USEFUL = 0.7, 0.5  # its distance from partners that can accuse it, and that can replace it
_SLOW, _OVERDUE = 1.5, 2.5  # rows between a slow input's values; and so many of those periods
_AFTERMATH = 4096  # rows for which a fault stays in the lags of the values as they were read
_LASTING = 0.5  # of the values behind the usual behaviour; a new one that lasts so long replaces it
_LEAST_LASTING = 32  # values
_ALIVE = 1.2  # an input that wanders by so many of its steps is more than noise
_SHARE_OF_BLAME = 0.7  # of the largest distance
_QUICK, _LEVEL, _RUN = 8.0, 16.0, 64.0  # values behind a gauge, a level and its wandering
_DEAD = 0.25  # of its usual wandering; an input that has leapt and wanders less is still
_CALMING = 0.4  # of the limit, below which a noisy input is sound again
_SIGMA = 1.25  # the deviation of a normal variable, over its mean size


class Check(State):
    """What is usual for an input is learned from the rows of all devices on which it was sound."""

    moments: Kept[Floats]  # a row an input, of its values that differed from the one before
    usual: Kept[Floats]  # likewise, for its gauges
    courses: Kept[Floats]  # a row a device
    partners: Partners
    course: Floats  # that device's, a row an input, with the row in hand
    standards: Floats  # of that row

    @classmethod
    def of(cls, inputs: int) -> "Check":
        """A check that has seen no row."""
        return cls(
            moments=np.zeros((inputs, MOMENTS)),
            usual=np.zeros((inputs, GAUGES * USUAL)),
            courses=np.zeros((1, inputs * COURSE)),
            partners=Partners.of(inputs),
            course=np.zeros((inputs, COURSE)),
            standards=np.zeros(inputs),
        )

    @kernel
    def judge(self, values: Floats, rows: float, device: int) -> None:
        """Work out the `course` with a row that comes so many spacings after the last."""
        assign(self.course, self.courses[device])
        for i in range(values.size):
            own = self.course[i]
            own[signs.VALUE], own[LOST] = values[i], own[LOST] + max(rows, 1.0)
            own[SINCE] += 1.0
            own[signs.LASTED] = own[signs.LASTED] + rows if own[signs.FAULT] else 0.5
            if not math.isnan(values[i]):
                own[signs.FAULT] = self.measure(i, values[i])
            elif own[PERIOD] < _SLOW or own[SINCE] > _OVERDUE * own[PERIOD]:
                own[signs.FAULT] = signs.MISSING
            if not own[signs.FAULT] or own[signs.FAULT] == signs.ASTRAY:
                own[ESTIMATE] = own[LAST]
            own[signs.MEAN] = self.moments[i, MEAN] if self.moments[i, COUNT] else own[LAST]
            own[signs.DEVIATION] = self.moments[i, DEVIATION]
            self.standards[i] = standard(own, own[ESTIMATE], _FURTHEST) * own[SEEN]
        self.compare()
        for i in range(values.size):
            self.estimate(i, rows)
            self.describe(i)

    @kernel
    def measure(self, i: int, value: float) -> int:
        """Read an input's own gauges for a new value, and return its gravest fault."""
        own = self.course[i]
        step = value - own[LAST] if own[SEEN] else 0.0
        fault = self.measure_leap(i, value, abs(step))
        fault = signs.NOISY if self.measure_roughness(i, step) else fault
        fault = self.measure_rests(i, value) or fault
        period = max(own[PERIOD], 1.0)  # one outage can do no more than double it
        own[PERIOD] = period + (min(own[SINCE], 5.0 * period) - period) / 4.0
        own[LAST], own[LAST_STEP], own[SINCE] = value, step if own[SEEN] else math.nan, 0.0
        own[SEEN] = 1.0
        return fault

    @kernel
    def measure_leap(self, i: int, value: float, step: float) -> int:
        """Whether it has come to a far value in one odd step, and if so whether it still lives."""
        own, usual = self.course[i], self.usual[i]
        own[SHOWN + STEP], away = step, abs(own[LAST] - self.moments[i, MEAN])
        leaps = step > max(gauges.limit(usual, STEP), 2.0 * away)
        leaps |= not own[SEEN] and gauges.limit(usual, STEP) < math.inf  # a device's first value
        if leaps or not own[SEEN]:
            own[LEVEL], own[RUN] = value, 0.0
        else:
            own[RUN] = min(own[RUN] + 1.0, _RUN)
            own[SHOWN + WANDER] += (abs(value - own[LEVEL]) - own[SHOWN + WANDER]) / own[RUN]
            own[PACE] += (step - own[PACE]) / own[RUN]
            own[LEVEL] += (value - own[LEVEL]) / min(own[RUN] + 1.0, _LEVEL)
        own[HAS_LEAPT] = self.is_far(i, value) and (leaps or own[HAS_LEAPT] > 0.0)
        if not own[HAS_LEAPT]:
            return signs.SOUND
        least = _DEAD * gauges.mean(usual, WANDER) * min(2.0 * own[RUN] / _RUN, 1.0) ** 2
        return signs.STILL if own[RUN] > 3 and own[SHOWN + WANDER] < least else signs.LEAPT

    @kernel
    def measure_roughness(self, i: int, step: float) -> bool:
        """Whether it keeps turning back by far larger steps than it ever has."""
        own, most = self.course[i], gauges.limit(self.usual[i], ROUGHNESS)
        turn = min(abs(step), abs(own[LAST_STEP])) if (step > 0) != (own[LAST_STEP] > 0) else 0.0
        turn = min(turn, 0.5 * _QUICK * most)  # so a spike alone is not rough
        own[SHOWN + ROUGHNESS] += (turn - own[SHOWN + ROUGHNESS]) / _QUICK
        was_noisy = own[signs.FAULT] == signs.NOISY
        return bool(own[SHOWN + ROUGHNESS] > (_CALMING * most if was_noisy else most))

    @kernel
    def measure_rests(self, i: int, value: float) -> int:
        """Whether it has repeated itself, or kept within a band, for far longer than ever."""
        own, usual, fault = self.course[i], self.usual[i], signs.SOUND
        widest = _WIDEST_BAND * self.moments[i, DEVIATION]
        for k in range(RESTS - 1, -1, -1):
            band = min(BANDS[k] * gauges.mean(usual, STEP), widest)
            own[SHOWN + k] += 1.0
            if not (own[SEEN] and abs(value - own[ANCHORS + k]) <= band):
                own[ANCHORS + k], own[SHOWN + k] = value, 0.0
            if own[SHOWN + k] > gauges.limit(usual, k):
                fault = signs.STILL if k else signs.FROZEN
                own[signs.LASTED] = max(own[signs.LASTED], own[SHOWN + k] * own[PERIOD] + 0.5)
        return fault

    @kernel
    def is_far(self, i: int, value: float) -> bool:
        """Whether a value is far from an input's usual ones."""
        return bool(abs(value - self.moments[i, MEAN]) > FAR * self.moments[i, DEVIATION])

    @kernel
    def compare(self) -> None:
        """Find the inputs that are astray. One of them draws its partners' distances up too."""
        worst = 0.0
        for i in range(len(self.course)):
            own = self.course[i]
            if not (own[SINCE] or own[signs.FAULT]):
                miss = self.partners.miss(i, self.standards)
                own[SHOWN + DISTANCE] += (abs(miss) - own[SHOWN + DISTANCE]) / _QUICK
                if own[LAST_STEP]:
                    own[LOST] = 0.0
                worst = max(worst, self.straying(i))
        for i in range(len(self.course) if worst else 0):
            own = self.course[i]
            if not own[signs.FAULT] and self.straying(i) > _SHARE_OF_BLAME * worst:
                own[signs.FAULT] = signs.ASTRAY

    @kernel
    def straying(self, i: int) -> float:
        """An input's distance from partners that are usually close, if that is odd; or else 0."""
        most, distance = gauges.limit(self.usual[i], DISTANCE), self.course[i, SHOWN + DISTANCE]
        # Two inputs that have hardly crossed their ranges yet may have moved together by chance.
        walk = gauges.mean(self.usual[i], STEP) * math.sqrt(self.moments[i, COUNT])
        known = walk > self.moments[i, DEVIATION]
        return float(distance) if known and 0.0 < most < min(_CLOSE, distance) else 0.0

    @kernel
    def estimate(self, i: int, rows: float) -> None:
        """For an input with a fault, go from its last sound value to what its partners say."""
        own, usual, spread = self.course[i], self.usual[i], self.moments[i, DEVIATION]
        own[signs.DOUBT] = 0.0
        if not (own[signs.FAULT] and own[SEEN] and spread):
            own[signs.DOUBT] = own[signs.FAULT] > 0.0
            return
        miss = self.partners.miss(i, self.standards)
        if own[signs.FAULT] == signs.ASTRAY:  # with one partner, either may be the wrong one
            share, own[signs.DOUBT] = 1.0, (0.4 * own[SHOWN + DISTANCE]) ** 2
        else:  # the last value serves until the input has had time to move as far as they are off
            pace = _SIGMA * gauges.mean(usual, STEP) / spread / max(own[PERIOD], 1.0)
            apart = min(_SIGMA * gauges.mean(usual, DISTANCE), 1.0) or 1.0
            share = -math.expm1(-0.25 * (pace / apart) ** 2 * max(rows, 1.0))
            own[signs.DOUBT] = min((pace * own[LOST]) ** 2, 1.5 * apart**2 + min(miss**2, 4.0))
            miss = miss if apart <= _USEFUL else self.standards[i]  # or else it goes to its mean
        most = max(abs(self.standards[i]), _PLAUSIBLE)
        self.standards[i] = min(max(self.standards[i] - share * miss, -most), most)
        own[ESTIMATE] = self.moments[i, MEAN] + spread * self.standards[i]

    @kernel
    def describe(self, i: int) -> None:
        """Fill in the rest of an input's signs. `CALM` is -1 on the first row of a new fault."""
        own, spread = self.course[i], self.moments[i, DEVIATION]
        if not own[signs.FAULT] or own[signs.FAULT] == signs.MISSING:
            own[CALM] = max(own[CALM], 0.0) + 1.0
            own[signs.WAY] *= own[CALM] < _AFTERMATH
            return
        way, size = signs.WITHIN, max(abs(own[LAST] - own[ESTIMATE]) / (spread or math.inf), 1.0)
        if own[signs.FAULT] != signs.NOISY and self.is_far(i, own[LAST]):
            way = signs.ABOVE if own[LAST] > self.moments[i, MEAN] else signs.BELOW
            size = max(abs(own[LAST] - self.moments[i, MEAN]) / (spread or math.inf), 1.0)
        goes_on = own[signs.WAY] > 0.0 and own[CALM] <= 0.0
        recurs = way == own[signs.WAY] and 1 / signs.ALIKE < size / own[signs.SIZE] < signs.ALIKE
        own[CALM], own[signs.WAY] = 0.0 if goes_on or recurs else -1.0, way
        own[signs.LATEST] = own[signs.FAULT]
        own[signs.SIZE] = size if own[CALM] else max(size, own[signs.SIZE])

    @kernel
    def learn(self, i: int) -> bool:
        """Take in an input's value on the row in hand, and say if it has begun a new era."""
        own, usual = self.course[i], self.usual[i]
        if own[SINCE]:
            return False
        for k in range(RESTS if own[signs.FAULT] else DISTANCE + self.partners.are_known()):
            own[PEAKS + k] = gauges.learn(usual, k, own[SHOWN + k], own[PEAKS + k])
        if own[signs.FAULT]:
            renewed = self.follow_fault(i)
        else:
            own[AWAY] = max(own[AWAY] - 1.0, 0.0)
            counts = self.moments[i, DEVIATION] > 0.0 or own[LAST_STEP] != 0.0
            renewed = counts and not math.isnan(moments.add_and_judge(self.moments[i], own[LAST]))
        if renewed:
            fill(usual, 0.0)
            fill(span(own, SHOWN, 2 * GAUGES), 0.0)
            own[AWAY] = own[HAS_LEAPT] = own[signs.WAY] = own[LAST_STEP] = 0.0
            own[signs.ERA] += 1.0
        return renewed

    @kernel
    def follow_fault(self, i: int) -> bool:
        """Make what an input does with its fault the usual behaviour, if it is alive and lasts."""
        own, new, value = self.course[i], span(self.course[i], NEW, 3), self.course[i, LAST]
        hardly_moves = own[signs.FAULT] == signs.STILL and own[SHOWN + WANDER] <= _ALIVE * own[PACE]
        if hardly_moves or not own[LAST_STEP]:
            return False
        if not own[AWAY]:
            fill(new, 0.0)
        moments.add(new, value)
        own[AWAY] += 1.0
        if own[AWAY] < max(_LASTING * self.moments[i, COUNT], _LEAST_LASTING):
            return False
        assign(span(self.moments[i], 0, 3), new)
        return True

    @kernel
    def keep(self, device: int) -> None:
        """Keep the course of the row in hand, once each input has been learned."""
        assign(self.courses[device], self.course)
        self.partners.learn(self.standards)
