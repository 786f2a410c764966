"""Finds a *halt* that nobody announced: a stretch in which most inputs are far off or frozen,
or all are missing.

While it lasts it may as well be a new regime, so the model goes on learning. If the inputs come
back to where they were, it was a stop, and the model goes back too.

One input is enough if it is *pinned* at a far value, such as 0. That may be a pump which is off or
a transmitter which has failed, and in neither case does it say anything of usual operation.
"""

import numpy as np

from leastaction.mixture.scaling import COUNT, DEVIATION, LAST, STATISTICS, is_pinned, standard
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, Kept, State

STAYS, BEGINS, ENDS = range(3)  # what a row does to a halt

_FURTHEST, FAR_OFF = 5.0, 3.0  # standard deviations
# A halt begins where the inputs' squared distances reach both this mean and this sum.
_LEAST_MEAN, _LEAST_SUM = 6.0, 50.0
_IDLE = 0.75  # the share of the inputs that are frozen in an idle plant
_GONE = 32.0  # an input's periods with no value
_LEAST_PAST = 200  # rows before a halt
_PATIENCE = 0.6  # its rows that are not idle, over those that the statistics count
_SHORTEST, _CALM = 16, 8  # rows of a halt that is worth forgetting, and of its end
LONG, _NEAR = 200, 3.0  # rows of a halt, and the mean squared distance of a row that ends it


class Halt(State):
    """It is told of each input of a row, and then judges the row."""

    home: Kept[Floats]  # the inputs' statistics from before it
    rows: Kept[int] = 0  # 0 while there is none
    patience: Kept[float] = 0.0  # rows with readings that are not idle, until it is the new regime
    # Rows since the last that was far from home. Just after a long halt it rises from below 0.
    calm: Kept[int] = 0
    first_row: Kept[float] = 0.0
    left_at: Kept[float] = 0.0  # the time of the row before that
    live: int = 0  # of the row in hand: the inputs that vary, those frozen, and their squares
    frozen: int = 0
    squares: float = 0.0
    overdue: int = 0  # the inputs that vary, and have long been missing
    past: float = 0.0
    pins: Ints  # 1 for each input that is pinned on the row in hand

    @classmethod
    def of(cls, inputs: int) -> "Halt":
        """No halt."""
        return cls(home=np.zeros((inputs, STATISTICS)), pins=np.zeros(inputs, int))

    @kernel
    def begin_row(self) -> None:
        """Forget the last row."""
        self.live, self.frozen, self.squares, self.past = 0, 0, 0.0, 0.0
        self.overdue = 0
        for i in range(self.pins.size):
            self.pins[i] = 0

    @kernel
    def add(self, i: int, value: float, statistics: Floats, frozen: bool) -> float:
        """Count an input's value, and return its distance from home in standard deviations."""
        count, distance = statistics[COUNT], 0.0
        if self.rows and self.home[i, DEVIATION]:
            distance = abs(standard(self.home[i], value, _FURTHEST))
        elif not self.rows and statistics[DEVIATION]:
            distance = abs(standard(statistics, value, _FURTHEST))
        else:
            return 0.0
        self.live, self.frozen = self.live + 1, self.frozen + frozen
        self.squares, self.past = self.squares + distance * distance, max(self.past, count)
        return distance

    @kernel
    def miss(self, statistics: Floats, periods: float) -> None:
        """Count an input that has had no value for so many of its usual periods."""
        if statistics[DEVIATION] and periods > _GONE:
            self.overdue, self.past = self.overdue + 1, max(self.past, statistics[COUNT])

    @kernel
    def pin(self, i: int, value: float, statistics: Floats, stuck: bool, seen: float) -> None:
        """Note whether an input is pinned, by a far value that is believed, and may be `stuck`."""
        usual = self.home[i] if self.rows else statistics
        pinned = is_pinned(usual, value, 0.0 if self.rows else seen)
        self.pins[i] = pinned or (stuck and value == usual[LAST])

    @kernel
    def is_ending(self) -> bool:
        """Whether the row in hand is back from a halt that is worth forgetting."""
        return self.rows >= _SHORTEST and not self.is_away()

    @kernel
    def is_over(self) -> bool:
        """Whether the row in hand is so plainly back from a long halt that it ends it alone."""
        return self.rows >= LONG and self.squares <= _NEAR * self.live and not self.is_away()

    @kernel
    def is_idle(self) -> bool:
        """Whether most inputs of the row in hand are frozen."""
        return self.frozen >= max(_IDLE * self.live, 1.0)

    @kernel
    def is_away(self) -> bool:
        """Whether the row in hand belongs to a halt."""
        pinned = False
        for pin in self.pins:
            pinned |= pin == 1
        return self.is_far() or (pinned and (self.rows > 0 or self.past >= _LEAST_PAST))

    @kernel
    def is_far(self) -> bool:
        """Whether the row as a whole is far from home. During a halt, half as far is enough."""
        least = max(_LEAST_MEAN * self.live, _LEAST_SUM)
        if self.rows:
            return self.is_idle() or self.squares >= 0.5 * least or not self.live
        blind = self.overdue > 0 and not self.live
        return self.past >= _LEAST_PAST and (self.is_idle() or blind or self.squares >= least)

    @kernel
    def end(self) -> None:
        """The inputs are back."""
        self.rows, self.calm = 0, -_CALM if self.rows >= LONG else 0

    @kernel
    def adopt(self, statistics: Floats, number: float, last_time: float) -> int:
        """Count the row in hand. The statistics are those from before it."""
        away = self.is_away()
        if not self.rows:
            if not away:
                self.calm += self.calm < 0
                return STAYS
            assign(self.home, statistics)
            rows = LONG if self.calm < 0 else 1  # scattered readings may pass through home
            self.rows, self.calm, self.patience = rows, 0, _PATIENCE * self.past
            if not self.live:  # inputs that come back from an outage elsewhere are a new regime
                self.patience = _SHORTEST
            self.first_row, self.left_at = number, last_time
            return BEGINS
        self.rows, self.calm = self.rows + 1, 0 if away else self.calm + 1
        self.patience -= self.live > 0 and not self.is_idle()
        ended = self.calm >= _CALM and self.rows >= _SHORTEST + _CALM
        if self.calm >= _CALM or self.patience <= 0.0:
            self.rows = 0
        return ENDS if ended else STAYS
