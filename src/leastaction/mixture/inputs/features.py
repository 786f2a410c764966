"""Raw inputs as the features that the networks see: scaled, filled in and remembered."""

import math
from collections.abc import Sequence

import numpy as np

from leastaction.engine import records
from leastaction.engine.agent import Features
from leastaction.laws.green.lags import WINDOWS, Lags
from leastaction.mixture import signs
from leastaction.mixture.inputs.halt import BEGINS, ENDS, FAR_OFF, Halt
from leastaction.mixture.inputs.health import COLUMNS, LONGEST, REST, SEEN, Health, is_overdue
from leastaction.mixture.inputs.pulses import Pulses
from leastaction.mixture.inputs.start import Start
from leastaction.mixture.notes import IDLE, PLAIN, PULSE, SPIKE
from leastaction.mixture.opening import LENGTH, Opening
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.scaling import DEVIATION, MEAN, PATIENCE, STREAK, Scales, is_code, standard
from leastaction.mixture.signs import SIGNS
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept

CLIP = 5.0  # standard deviations
_STALE = 10.0  # periods in which a missing input fades from its last value to its mean
_BURST = 1024  # rows of wild values, after which labels are learned without the input


class ScaledFeatures(Features):
    """An input's features are its scaled value and leaky integrators, its signs, and its lags.

    The lags are not scaled, as the Green law scales them on its own labels.

    A column becomes an input at its first value. So a column that has been empty so far and one
    that has not been mentioned yet come to the same thing.
    """

    columns: Ints  # the inputs' places in a row
    idle: Ints  # the other places
    memories: Floats  # the integrators' time constants, in rows
    guarded: bool  # it looks for halts
    revises: bool  # it looks for pulses and for junk among the first values
    shared: bool
    scales: Scales
    traces: Kept[Floats]  # for each input, its last trusted value and then its integrators
    periods: Kept[Floats]  # for each input, the usual rows between values, and those since the last
    past: Lags  # of no inputs, where no lags are wanted
    health: Health
    # The four above as they were put aside: for each device that shares, or else before a halt.
    shelves: Kept[Floats]
    halt: Halt
    start: Start
    pulses: Pulses
    opening: Opening
    wild: Kept[int] = 0
    halt_ended: bool = False
    just_pinned: bool = False  # a halt has begun, and for no other cause
    next_traces: Floats
    next_periods: Floats
    next_wild: int = 0
    lasting: Floats
    lag: Floats

    @classmethod
    def of(cls, columns: Sequence[int], width: int, recipe: Recipe) -> "ScaledFeatures":
        """Features that have seen nothing, for some of a row's columns."""
        inputs, times = len(columns), np.array(recipe.memories, float)
        traces, past = np.zeros((inputs, 1 + times.size)), Lags.of(inputs if recipe.lags else 0)
        guarded = recipe.guarded and not recipe.shared
        each = traces.shape[1] + 2 + COLUMNS + 1
        each += 2 + len(past.means) + len(past.bins) if recipe.lags else 0
        return cls(
            needs_every_input=False,
            columns=np.array(columns, int),
            idle=np.setdiff1d(np.arange(width), columns),
            memories=times,
            guarded=guarded,
            revises=guarded and not recipe.has_fixed_inputs,
            shared=recipe.shared,
            scales=Scales.of(inputs),
            past=past,
            health=Health.of(inputs),
            shelves=np.zeros((1, WINDOWS + inputs * each)),
            halt=Halt.of(inputs),
            start=Start(),
            pulses=Pulses.of(columns),
            opening=Opening.of(inputs),
            traces=traces,
            next_traces=traces,
            periods=np.ones((inputs, 2)),
            next_periods=np.ones((inputs, 2)),
            lasting=times,
            lag=times,
        )

    def inherit(self, old: "ScaledFeatures") -> None:
        """Take over what is known of the first inputs."""
        self.past.inherit(old.past)
        self.enlarge("shelves", (len(old.shelves), self.shelves.shape[1]))
        parts = "scales", "health", "halt", "pulses", "opening"
        for new, earlier in (self, old), *((vars(self)[x], vars(old)[x]) for x in parts):
            for name in new._kept:
                if np.ndim(value := getattr(earlier, name)):
                    getattr(new, name)[tuple(map(slice, value.shape))] = value
                else:
                    setattr(new, name, value)

    def have_devices(self, devices: int) -> None:
        """Have a shelf for this many devices."""
        self.enlarge("shelves", (devices, self.shelves.shape[1]), self.shelves)

    def first_halted(self) -> float:
        return float(self.halt.first_row) if self.halt.rows else math.inf

    def backdate_halt(self) -> None:
        """Have a halt begin where its pinned inputs took their values."""
        self.halt.first_row -= float(self.health.kept[self.halt.pins == 1, REST].max())

    def drop_pins(self) -> None:
        """After a halt, do not fill its gap with a far value that was stuck before it began."""
        own, statistics = self.health.kept, self.scales.kept
        far = np.abs(self.traces[:, 0] - statistics[:, MEAN]) > FAR_OFF * statistics[:, DEVIATION]
        pins = far & (own[:, REST] > own[:, LONGEST]) & (statistics[:, DEVIATION] > 0)
        self.traces[pins, 0], own[pins, REST] = statistics[pins, MEAN], 0.0
        if self.past.ages.size:
            self.past.values[pins] = statistics[pins, MEAN]

    def restart(self, i: int) -> Floats:
        """Start afresh an input that began with junk, and return its values that were good."""
        good = self.opening.close(i)
        self.health.kept[i] = self.traces[i] = 0.0
        self.scales.restart(i, good)
        if self.past.ages.size:
            self.past.ages[i] = 0.0
        return good

    @kernel
    def has_newcomer(self, x: Floats) -> bool:
        """Whether a row has a value in a column that is not yet an input."""
        found = False
        for column in self.idle:
            found |= not math.isnan(x[column])
        return found

    @kernel
    def is_halted(self) -> bool:
        return self.halt.rows > 0

    @kernel
    def may_have_started(self) -> bool:
        """Whether the row last made may be the first on which the plant runs."""
        return self.start.is_first_move() or self.start.is_rise()

    @kernel
    def is_halt_over(self) -> bool:
        return self.halt.is_over()

    @kernel
    def end_halt(self) -> None:
        assign(self.scales.kept, self.halt.home)
        self.shelve(self.shelves[0], False)
        self.halt.end()
        self.halt_ended = self.has_second_thoughts = True

    @kernel
    def make(self, features: Floats, x: Floats, rows: float, device: int) -> float:
        if self.shared:
            self.shelve(self.shelves[device], False)
        for k in range(self.memories.size):
            lost = -math.expm1(-rows / self.memories[k])
            self.lasting[k], self.lag[k] = 1.0 - lost, lost * self.memories[k] / rows if lost else 1
        self.next_wild, each, past = self.wild, self.traces.shape[1], self.past
        step, spiked, pulsed = features.size // max(self.columns.size, 1), False, False
        self.halt.begin_row()
        self.start.begin_row()
        for i in range(self.columns.size):
            base = self.pulses.bases[i]
            value = x[self.columns[i]] if base < 0 else self.pulses.heights[base]
            wild = self.judge(span(features, i * step + each, SIGNS), i, value, rows)
            streak = self.scales.next[i, STREAK]
            spike = value - self.traces[i, 0] if wild and not is_code(value) else 0.0
            if self.pulses.consider(i, spike, streak == 1.0):
                pulsed = True
            elif wild:
                self.next_wild, spiked = self.next_wild + 1, spiked or streak <= _BURST
            self.integrate(span(features, i * step, each), i, math.nan if wild else value, rows)
            features[i * step + each + signs.VALUE] = self.next_traces[i, 0]
            if past.ages.size:
                past.hold(i, math.nan if wild else value, rows)
        if past.ages.size:
            past.advance(rows)
            for i in range(self.columns.size):
                past.write(span(features, i * step + each + SIGNS, step - each - SIGNS), i)
        self.settle_faults(features, each + signs.FAULT, step)
        # A rise is judged by the inputs' influences from before it, which its label would change.
        if spiked or self.start.is_rise():
            return SPIKE
        if self.guarded and self.halt.is_idle():
            return IDLE
        return PULSE if self.pulses.echoes(pulsed) else PLAIN

    @kernel
    def settle_faults(self, features: Floats, first: int, step: int) -> None:
        """Outside a halt it is no fault to be far from the mean. At its end, no input is sound."""
        halted = self.guarded and (self.halt.rows > 0 or self.halt.is_away())
        ending = self.halt.is_ending() or self.may_have_started()
        for at in range(first, features.size, max(step, 1)):
            if features[at] == signs.FAR and not halted:
                features[at] = signs.SOUND
            elif features[at] == signs.SOUND and ending:
                features[at] = signs.BACK

    @kernel
    def judge(self, out: Floats, i: int, value: float, rows: float) -> bool:
        """Write an input's doubt and fault, and say whether its value is wild."""
        ordinary, present, before = (
            self.pulses.bases[i] < 0,
            not math.isnan(value),
            self.scales.kept[i],
        )
        frozen = ordinary and self.health.is_frozen(i, value)
        if self.shared and self.health.repeats_oddly(i, value):
            before[STREAK] = 0.0  # one device's failed sensor must not be a new regime for all
        wild = self.scales.consider(i, value, not ordinary, False)
        self.health.consider(i, value, wild, before, rows)
        self.count_period(i, present)
        far = ordinary and present and self.halt.add(i, value, before, frozen) > FAR_OFF
        if far and not wild:  # only a newly frozen input begins a halt, so that it is judged once
            stuck = frozen and (self.halt.rows > 0 or self.health.has_just_frozen(i))
            self.halt.pin(i, value, before, stuck, self.health.kept[i, SEEN])
        if self.guarded and self.halt.rows < PATIENCE:  # a rise takes a few rows to be believed
            usual = self.halt.home[i] if self.halt.rows else before
            self.start.add(math.nan if wild else value, usual)
        fault = signs.FAR if far else signs.SOUND
        if not present and is_overdue(self.periods[i, 0], self.periods[i, 1]):
            fault = signs.MISSING
            self.halt.miss(before, self.periods[i, 1] / max(self.periods[i, 0], 1.0))
        elif frozen and far and self.halt.rows:
            fault = signs.HELD
        elif frozen or wild:
            fault = signs.FROZEN if frozen else signs.WILD
        out[signs.FAULT], out[signs.DOUBT] = fault, 0.0
        if fault > signs.FAR:
            out[signs.DOUBT] = self.health.doubt(i)
        return wild

    @kernel
    def integrate(self, out: Floats, i: int, value: float, rows: float) -> None:
        """Each integrator solves τ ż = e − z exactly, with e a straight line from row to row."""
        old, new, statistics = self.traces[i], self.next_traces[i], self.scales.next[i]
        begun = self.health.kept[i, SEEN] > 0.0
        if math.isnan(value):
            left = math.exp(-rows / (_STALE * max(self.periods[i, 0], 1.0))) if begun else 0.0
            value = statistics[MEAN] + (old[0] - statistics[MEAN]) * left
        new[0] = value
        for k in range(out.size - 1):
            trail = (old[k + 1] - old[0]) * self.lasting[k] - (value - old[0]) * self.lag[k]
            new[k + 1] = value + trail if begun else value
        for k in range(out.size):
            out[k] = standard(statistics, new[k], CLIP)

    @kernel
    def count_period(self, i: int, present: bool) -> None:
        """The usual rows between an input's values. One outage can do no more than double it."""
        usual, since, new = (
            max(self.periods[i, 0], 1.0),
            max(self.periods[i, 1], 1.0),
            self.next_periods[i],
        )
        new[0], new[1] = usual, since + 1.0
        if present:
            new[0], new[1] = usual + (min(since, 5.0 * usual) - usual) / 4.0, 1.0

    @kernel
    def adopt(self, record: Floats, x: Floats) -> None:
        change, last_time = 0, record[records.TIME] - record[records.GAP]
        far = self.halt.is_far()
        if self.guarded:
            change = self.halt.adopt(self.scales.kept, record[records.NUMBER], last_time)
        if change == BEGINS:
            self.shelve(self.shelves[0], True)
            self.just_pinned = self.has_second_thoughts = not far
            self.halt.first_row -= self.rows_unnoticed()
        self.has_second_thoughts |= self.may_have_started()
        self.scales.adopt()
        self.past.adopt()
        self.health.adopt()
        assign(self.traces, self.next_traces)
        assign(self.periods, self.next_periods)
        self.wild = self.next_wild
        if self.shared:
            self.shelve(self.shelves[int(record[records.DEVICE])], True)
        if change == ENDS:
            self.end_halt()
        if self.revises and not self.halt.rows:
            self.has_second_thoughts |= self.pulses.adopt()
            for i in range(self.columns.size):
                if self.opening.counts[i] < LENGTH and self.pulses.bases[i] < 0:
                    self.opening.add(i, x[self.columns[i]])
                    self.has_second_thoughts |= self.opening.verdicts[i] > 0

    @kernel
    def rows_unnoticed(self) -> float:
        """How many rows had passed, since the inputs froze or went missing, when a halt showed."""
        if self.halt.is_idle():
            return self.health.shortest_freeze()
        if self.halt.live:
            return 0.0
        since = math.inf
        for i in range(self.columns.size):
            since = min(since, self.periods[i, 1])
        return since

    @kernel
    def shelve(self, shelf: Floats, away: bool) -> None:
        """Put the inputs' past `away` on a shelf, or else take it from there."""
        past = self.past
        at = _move(shelf, 0, past.phases, away)
        for i in range(self.columns.size):
            at = _move(shelf, at, self.traces[i], away)
            at = _move(shelf, at, self.periods[i], away)
            at = _move(shelf, at, self.health.kept[i], away)
            at = _move(shelf, at, span(self.scales.kept[i], STREAK, 1), away)
            if past.ages.size:
                at = _move(shelf, at, span(past.values, i, 1), away)
                at = _move(shelf, at, span(past.ages, i, 1), away)
                for k in range(len(past.means)):
                    at = _move(shelf, at, span(past.means[k], i, 1), away)
                for k in range(len(past.bins)):
                    at = _move(shelf, at, span(past.bins[k], i, 1), away)


@kernel
def _move(shelf: Floats, at: int, values: Floats, away: bool) -> int:
    for k in range(values.size):
        if away:
            shelf[at + k] = values[k]
        else:
            values[k] = shelf[at + k]
    return at + values.size
