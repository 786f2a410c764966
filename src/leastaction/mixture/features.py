"""Raw inputs as the features that the networks see: scaled, filled in and remembered."""

import math
from collections.abc import Sequence

import numpy as np

from leastaction.engine.agent import Features
from leastaction.laws.green.lags import Lags
from leastaction.mixture.scaling import COUNT, MEAN, Scales, standard
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept

CLIP = 5.0  # standard deviations
_STALE = 10.0  # periods in which a missing input fades from its last value to its mean


class ScaledFeatures(Features):
    """An input gives a feature for its value, one for each leaky integrator of it, and its lags.

    The lags are not scaled, as the Green law scales them on its own labels.

    A column becomes an input at its first value. So a column that has been empty so far and one
    that has not been mentioned yet come to the same thing.
    """

    columns: Ints  # the inputs' places in a row
    idle: Ints  # the other places
    memories: Floats  # the integrators' time constants, in rows
    scales: Scales
    traces: Kept[Floats]  # for each input, its last trusted value and then its integrators
    periods: Kept[Floats]  # for each input, the usual rows between values, and those since the last
    past: Lags  # of no inputs, where no lags are wanted
    wild: Kept[int] = 0
    next_traces: Floats
    next_periods: Floats
    next_wild: int = 0
    lasting: Floats
    lag: Floats

    @classmethod
    def of(
        cls, columns: Sequence[int], width: int, memories: Sequence[float], lags: int
    ) -> "ScaledFeatures":
        """Features that have seen nothing, for some of a row's columns."""
        times, traces = np.array(memories, float), np.zeros((len(columns), 1 + len(memories)))
        return cls(
            needs_every_input=False,
            columns=np.array(columns, int),
            idle=np.setdiff1d(np.arange(width), columns),
            memories=times,
            scales=Scales.of(len(columns)),
            past=Lags.of(len(columns) if lags else 0),
            traces=traces,
            next_traces=traces,
            periods=np.ones((len(columns), 2)),
            next_periods=np.ones((len(columns), 2)),
            lasting=times,
            lag=times,
        )

    def inherit(self, old: "ScaledFeatures") -> None:
        """Take over what is known of the first inputs."""
        self.scales.kept[: old.columns.size] = old.scales.kept
        self.traces[: old.columns.size], self.wild = old.traces, old.wild
        self.periods[: old.columns.size] = old.periods
        self.past.inherit(old.past)

    @kernel
    def has_newcomer(self, x: Floats) -> bool:
        """Whether a row has a value in a column that is not yet an input."""
        found = False
        for column in self.idle:
            found |= not math.isnan(x[column])
        return found

    @kernel
    def make(self, features: Floats, x: Floats, rows: float) -> bool:
        """Each integrator solves τ ż = e − z exactly, with e a straight line from row to row."""
        for k in range(self.memories.size):
            lost = -math.expm1(-rows / self.memories[k])
            self.lasting[k], self.lag[k] = 1.0 - lost, lost * self.memories[k] / rows if lost else 1
        self.next_wild, each, past = self.wild, self.traces.shape[1], self.past
        step = features.size // max(self.columns.size, 1)
        for i in range(self.columns.size):
            value, old, new = x[self.columns[i]], self.traces[i], self.next_traces[i]
            wild, statistics = self.scales.consider(i, value), self.scales.next[i]
            lifetime = _STALE * self.period(i, not math.isnan(value))
            if wild or math.isnan(value):
                value = statistics[MEAN] + (old[0] - statistics[MEAN]) * math.exp(-rows / lifetime)
            self.next_wild += wild
            new[0] = value
            for k in range(each - 1):
                trail = (old[k + 1] - old[0]) * self.lasting[k] - (value - old[0]) * self.lag[k]
                new[k + 1] = value + trail if self.scales.kept[i, COUNT] else value
            for k in range(each):
                features[i * step + k] = standard(statistics, new[k], CLIP)
            if past.ages.size:
                past.hold(i, math.nan if wild else x[self.columns[i]], rows)
        if past.ages.size:
            past.advance(rows)
            for i in range(self.columns.size):
                past.write(span(features, i * step + each, step - each), i)
        return self.next_wild > self.wild

    @kernel
    def period(self, i: int, present: bool) -> float:
        """The usual rows between an input's values. One outage can do no more than double it."""
        usual, since, new = self.periods[i, 0], self.periods[i, 1], self.next_periods[i]
        new[0], new[1] = usual, since + 1.0
        if present:
            new[0], new[1] = usual + (min(since, 5.0 * usual) - usual) / 4.0, 1.0
        return float(usual)

    @kernel
    def adopt(self) -> None:
        """Keep what the last row showed."""
        self.scales.adopt()
        self.past.adopt()
        assign(self.traces, self.next_traces)
        assign(self.periods, self.next_periods)
        self.wild = self.next_wild
