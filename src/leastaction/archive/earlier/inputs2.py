"""What format 2 kept of the inputs, as the check and the lags of format 3."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.schema import Record

Array = NDArray[Any]

_WINDOWS, _LAGS, _PAST, _YOUNG = 15, 23, 84, 16  # the third is the lines of an input's past
_MEANS_AT = 1 + _WINDOWS  # among the lags
_MEMORIES = np.c_[2.0 * 4 ** np.arange(7)]
_SIGNS, _COURSE, _MISSING = 10, 46, 6
# Places in format 3: in a course, and among what is usual for the gauges of rests and of steps.
_SEEN, _LAST, _PERIOD, _SINCE, _ESTIMATE, _LEVEL, _ANCHORS, _REST = 10, 11, 13, 14, 16, 20, 26, 30
_USUAL, _REST_RECORD, _STEP = 32, 2, 20


def moments(statistics: Array, opening: Record) -> Array:
    """A row a column: its count, mean and deviation, and its first values."""
    counts = statistics[:, 0]
    counts = np.where((counts > 0) & (counts != opening["counts"]), np.fmax(counts, _YOUNG), counts)
    return np.column_stack([counts, statistics[:, 1:3], opening["values"]])


class Inputs:
    """In the middle of a halt, the inputs are taken as they were before it."""

    def __init__(self, old: Record) -> None:
        self.old, recipe = old["state"]["features"], old["recipe"]
        self.count, self.seen = len(self.old["statistics"]), 1 + len(recipe["memories"])
        self.had_lags = recipe["beliefs"] is not None
        self.lags = _LAGS if self.had_lags or not old["law"] else 1
        halted = self.old["halt"]["rows"] > 0
        self.statistics = self.old["halt"]["home"] if halted else self.old["statistics"]
        self.shelves = self.old["shelves"] if halted or recipe["shared"] else self._shelf()[None]

    def _shelf(self) -> Array:
        """The inputs' past, as a shelf has it."""
        old, lags = self.old, self.old["lags"]
        parts = [old["traces"], old["periods"], old["health"], np.zeros(self.count)]
        if self.had_lags:
            parts += [lags["values"], lags["ages"], lags["means"].T, lags["bins"].T]
        return np.append(lags["phases"], np.column_stack(parts))

    def features(self) -> Record:
        """The record of the features."""
        devices, seen = len(self.shelves), self.seen
        each = seen + 13 + _PAST * self.had_lags
        own = self.shelves[:, _WINDOWS:].reshape(devices, self.count, each)
        traces, periods, health = own[..., :seen], own[..., seen : seen + 2], own[..., seen + 2 :]
        begun = health[..., 0] > 0
        courses = np.zeros((devices, self.count, _COURSE))
        courses[..., _SEEN], courses[..., _PERIOD] = begun, periods[..., 0]
        courses[..., _SINCE], courses[..., _REST] = np.fmax(periods[..., 1] - 1, 0), health[..., 3]
        courses[..., [_LAST, _ESTIMATE, _LEVEL, *range(_ANCHORS, _REST)]] = traces[..., :1]
        past = own[..., seen + 13 :] if self.had_lags else self._past(traces, begun)
        kept = past.transpose(0, 2, 1).reshape(devices * past.shape[2], self.count)
        return {
            "elapsed": self.shelves[:, _WINDOWS - 1] * 2.0 ** (_WINDOWS - 2),
            "wild": self.old["wild_inputs"],
            "check": {"moments": moments(self.statistics, self.old["opening"]), "partners": None}
            | {"usual": self._usual(health), "courses": courses.reshape(devices, -1)},
            "estimated": {"kept": kept},
            "read": None,
        }

    def _past(self, traces: Array, begun: Array) -> Array:
        """A past of a hundred rows that has the last value and the integrators."""
        past = np.repeat(traces[..., -1:], _PAST if self.lags > 1 else 2, axis=2)
        past[..., 0], past[..., 1] = traces[..., 0], 100.0 * begun
        past[..., 2 : 1 + self.seen] = traces[..., 1:]
        return past

    def _usual(self, health: Array) -> Array:
        """The longest rest and the size of a step were known. The other gauges start anew."""
        usual, changes = np.zeros((self.count, _USUAL)), health[..., 2].max(axis=0)
        step = np.sqrt(health[..., 6].max(axis=0)) * self.statistics[:, 2]
        usual[:, _REST_RECORD : _REST_RECORD + 2] = np.c_[health[..., 4].max(axis=0), changes]
        usual[:, _STEP : _STEP + 4] = np.c_[np.fmin(changes, 200), 0.8 * step, 5 * step, changes]
        return usual

    def of_rows(self, features: Array) -> Array:
        """The features of rows. Their inputs count as sound, unless they were missing."""
        rows, seen = len(features), self.seen
        old = features.reshape(rows, self.count, seen + 3 + _LAGS * self.had_lags)
        means, deviations = self.statistics[:, 1:2], self.statistics[:, 2:3]
        lags = old[..., seen + 3 :]
        if not self.had_lags:
            unscaled = means + deviations * old[..., :seen]
            lags = np.repeat(unscaled[..., -1:], self.lags, axis=2)
            lags[..., [0, *range(_MEANS_AT, _MEANS_AT + seen - 1)]] = unscaled
        signs, missing = np.zeros((rows, self.count, _SIGNS)), old[..., seen + 2] == 4
        signs[..., 0] = np.where(missing, math.nan, lags[..., 0])
        signs[..., 1:3], signs[..., 4] = self.statistics[:, 1:3], _MISSING * missing
        signs[..., 8] = np.where(missing, old[..., seen + 1], 0.0)
        new = np.concatenate([signs, lags, lags], axis=2)
        return new.reshape(rows, self.count * new.shape[2])

    def values(self, features: Array) -> Array:
        """The inputs of rows, from their new features."""
        return features[:, :: _SIGNS + 2 * self.lags]

    def before(self, features: Array, rows: Record) -> Record:
        """The record of the features before some rows: each device has the lags of its first."""
        record, devices = self.features(), len(self.shelves)
        past = np.zeros((devices, _PAST if self.lags > 1 else 2, self.count))
        running = np.flatnonzero(rows["stopped"] == 0)
        owners, firsts = np.unique(rows["device"][running], return_index=True)
        for device, row in zip(owners.astype(int), running[firsts], strict=True):
            lags = features[row].reshape(self.count, _SIGNS + 2 * self.lags)[:, -self.lags :].T
            age = np.where(np.isnan(lags[0]), 0.0, rows["number"][row] // devices)
            bins = np.repeat(lags[1:_MEANS_AT], 5, axis=0)
            means, value = lags[_MEANS_AT:], lags[0]
            shares = -np.expm1(-1 / _MEMORIES[: len(means)])  # that row had in them
            past[device] = np.nan_to_num(
                np.vstack([value, age, (means - shares * value) / (1 - shares), bins])
            )
        kept = past.reshape(devices * past.shape[1], self.count)
        check = record["check"] | {"courses": None}
        return record | {"elapsed": None, "check": check, "estimated": {"kept": kept}}
