"""A row's inputs as features: each one's signs, and its two sets of lags."""

import math
from collections.abc import Sequence

import numpy as np

from leastaction.codes import are_codes, is_code
from leastaction.engine import records
from leastaction.engine.agent import Features
from leastaction.laws.green.lags import CYCLE, Lags, of_values
from leastaction.mixture.inputs import signs
from leastaction.mixture.inputs.check import (
    CALM,
    ESTIMATE,
    FAR,
    HAS_LEAPT,
    LAST,
    SEEN,
    SINCE,
    Check,
)
from leastaction.mixture.inputs.signs import SIGNS
from leastaction.mixture.moments import DEVIATION, MEAN
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept


class CheckedFeatures(Features):
    """A column becomes an input at its first value.

    So a column that has been empty so far and one that has not been mentioned yet come to the same
    thing.
    """

    columns: Ints  # the inputs' places in a row
    idle: Ints  # the other places
    check: Check
    estimated: Lags
    read: Lags  # they are up to date only for an input whose signs have a way
    elapsed: Kept[Floats]  # for each device, the rows so far in the cycle of its lags
    wild: Kept[int] = 0  # values that were codes, or had leapt far away
    differ: bool = False  # on the row in hand, some input's two sets of lags do
    next_elapsed: float = 0.0
    values: Floats

    @classmethod
    def of(cls, columns: Sequence[int], width: int, lags: int) -> "CheckedFeatures":
        """Features that have seen nothing, with so many lags, for some of a row's columns."""
        return cls(
            needs_every_input=False,
            columns=np.array(columns, int),
            idle=np.setdiff1d(np.arange(width), columns),
            check=Check.of(len(columns)),
            estimated=Lags.of(len(columns), lags),
            read=Lags.of(len(columns), lags),
            elapsed=np.zeros(1),
            values=np.zeros(len(columns)),
        )

    def have_devices(self, devices: int) -> None:
        """Have room for this many devices."""
        self.enlarge("elapsed", (devices,), self.elapsed)
        self.check.enlarge("courses", (devices, self.check.course.size), self.check.courses)
        for lags in self.estimated, self.read:
            lags.enlarge("kept", (devices * len(lags.past), self.columns.size), lags.kept)

    @property
    def inputs(self) -> int:
        return self.columns.size

    @property
    def deviations(self) -> Floats:
        """Each input's usual one."""
        return self.check.moments[:, DEVIATION]

    def last_values(self, device: int) -> Floats:
        """Each input's last value on a device, or what stood in for it, or NaN."""
        course = self.check.courses[device].reshape(self.check.course.shape)
        return np.where(course[:, SEEN] > 0, course[:, ESTIMATE], np.nan)

    def blank(self, inputs: int, devices: int) -> "CheckedFeatures":
        width = self.columns.size + self.idle.size
        features = self.of(self.columns[:inputs].tolist(), width, self.read.count)
        features.have_devices(devices)
        return features

    def inputs_for(self, x: Floats) -> int:
        return int(np.flatnonzero(~np.isnan(x[self.columns]))[-1]) + 1

    def measured(self, inputs: Floats) -> Floats:
        return np.where(are_codes(inputs), np.nan, inputs)

    def of_past(self, values: Floats, ages: Floats) -> Floats:
        """All that the check can say of such a past is which values are missing or far away."""
        values, count = values[:, self.columns], self.read.count
        means, deviations = self.check.moments[:, MEAN], self.check.moments[:, DEVIATION]
        sizes = np.abs(values - means) / np.where(deviations > 0, deviations, np.inf)
        missing, far = np.isnan(values[0]), sizes > FAR
        said = np.zeros((self.columns.size, SIGNS))
        said[:, [signs.VALUE, signs.MEAN, signs.DEVIATION]] = np.c_[values[0], means, deviations]
        said[:, signs.FAULT] = np.where(missing, signs.MISSING, signs.LEAPT * far[0])
        said[:, signs.DOUBT], said[:, signs.LATEST] = missing | far[0], signs.LEAPT
        latest = far.argmax(axis=0), np.arange(len(said))
        way = np.where(values[latest] > means, signs.ABOVE, signs.BELOW)
        said[:, signs.WAY] = way * far.any(axis=0)
        said[:, signs.SIZE] = np.where(far.any(axis=0), sizes[latest], 0.0)
        read = np.where(np.isnan(values), means, values)
        lags = [of_values(each, ages)[:, :count] for each in (np.where(far, means, read), read)]
        return np.column_stack([said, *lags]).ravel()

    def of_lags(self, lags: Floats) -> Floats:
        """The features of rows that have no fault, from their lags by row, input and lag."""
        said = np.zeros((*lags.shape[:2], SIGNS))
        said[..., signs.VALUE] = lags[..., 0]
        said[..., [signs.MEAN, signs.DEVIATION]] = self.check.moments[:, [MEAN, DEVIATION]]
        return np.concatenate([said, lags, lags], axis=2).reshape(len(lags), -1)

    def mean(self, features: Floats, shares: Floats) -> Floats:
        """An input's signs are those of its furthest value, as a composite covers that too."""
        known = ~np.isnan(features)
        totals, sums = shares @ known, shares @ np.where(known, features, 0.0)
        mean: Floats = np.divide(sums, totals, np.full(sums.size, np.nan), where=totals > 0)
        inputs = np.arange(self.columns.size)
        each = features.reshape(len(features), inputs.size, SIGNS + 2 * self.read.count)
        apart = np.abs(each[:, :, signs.VALUE] - each[:, :, signs.MEAN])
        furthest = np.nan_to_num(apart, nan=-1.0).argmax(axis=0)
        mean.reshape(each.shape[1:])[:, :SIGNS] = each[furthest, inputs, :SIGNS]
        return mean

    @kernel
    def has_newcomer(self, x: Floats) -> bool:
        """Whether a row has a value in a column that is not yet an input."""
        found = False
        for column in self.idle:
            found |= not math.isnan(x[column])
        return found

    @kernel
    def make(self, features: Floats, x: Floats, rows: float, device: int) -> None:
        values = self.values
        for i in range(values.size):
            values[i] = math.nan if is_code(x[self.columns[i]]) else x[self.columns[i]]
        self.check.judge(values, rows, device)
        self.advance(rows, device)
        self.write(features)

    @kernel
    def hold(self, features: Floats, changes: Floats, rows: float, device: int) -> None:
        """The check does not see held values, which it would take for stuck."""
        course, values, elapsed = self.check.course, self.values, self.elapsed[device]
        assign(course, self.check.courses[device])
        for lags in self.estimated, self.read:
            for i in range(values.size):
                values[i] = changes[self.columns[i]] if changes.size else math.nan
                if not math.isnan(values[i]):
                    course[i, signs.VALUE], course[i, signs.FAULT] = values[i], signs.SOUND
            lags.recall(device)
            lags.hold(values, rows, elapsed)
        self.next_elapsed = (elapsed + min(rows, 1e9)) % CYCLE
        self.write(features)

    @kernel
    def write(self, features: Floats) -> None:
        """Write each input's signs and lags, as they have been worked out."""
        course, count = self.check.course, self.read.count
        for i in range(len(course)):
            at = i * (SIGNS + 2 * count)
            estimated, read = span(features, at + SIGNS, count), at + SIGNS + count
            assign(span(features, at, SIGNS), course[i])
            self.estimated.write(estimated, i, self.next_elapsed)
            if course[i, signs.WAY]:
                self.read.write(span(features, read, count), i, self.next_elapsed)
            else:
                assign(span(features, read, count), estimated)

    @kernel
    def advance(self, rows: float, device: int) -> None:
        """Work out both sets of lags. With a new fault, the second sets out from the first."""
        course, values, elapsed = self.check.course, self.values, self.elapsed[device]
        self.estimated.recall(device)
        self.differ, self.next_elapsed = False, (elapsed + min(rows, 1e9)) % CYCLE
        for i in range(values.size):
            self.differ |= course[i, signs.WAY] > 0.0
        if self.differ:
            self.read.recall(device)
            for i in range(values.size):
                if course[i, CALM] < 0.0:
                    self.read.take(i, self.estimated)
                missing = course[i, signs.FAULT] == signs.MISSING
                values[i] = course[i, ESTIMATE if missing else LAST]
            self.read.advance(values, rows, elapsed)
        for i in range(values.size):
            values[i] = course[i, ESTIMATE] if course[i, SEEN] else math.nan
        self.estimated.advance(values, rows, elapsed)

    @kernel
    def adopt(self, record: Floats, x: Floats) -> None:
        device = int(record[records.DEVICE])
        for i in range(self.columns.size):
            own = self.check.course[i]
            self.wild += is_code(x[self.columns[i]]) or (own[HAS_LEAPT] > 0.0 and not own[SINCE])
            renewed = self.check.learn(i)
            if renewed and own[signs.FAULT]:  # the fault has become its usual behaviour
                self.estimated.take(i, self.read)
            elif renewed:  # one of its first values was junk
                self.estimated.restart(i)
        self.check.keep(device)
        self.estimated.keep(device)
        if self.differ:
            self.read.keep(device)
        self.elapsed[device] = self.next_elapsed
