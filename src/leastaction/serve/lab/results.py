"""A lab table's results beside those of the model, and the requests that make them agree.

The history says what the table has given, and what anyone else has. So nothing more is stored, and
a kill at any moment leaves only the same comparison to be made again.
"""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

import numpy as np

from leastaction.models.handle import HeldLabel, labelled
from leastaction.monitor.trace import moments
from leastaction.serve import limits
from leastaction.serve.history.tables import Edit
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.sensor import Sensor
from leastaction.serve.service import LABELS, RETRACTIONS, Service
from leastaction.tables.labels.samples import LabSamples
from leastaction.tables.place import printable

SOURCE = "lab table "  # how the `user` of a table's edits begins, so that the table may move

_UNLEARNED = "missed", "stopped", "too_old"


class Lines(NamedTuple):
    """A table's lines for one device and target, by their times as `moments` has them."""

    labels: dict[float, HeldLabel | None]  # None for a line with no result
    first: float  # the time from which they go
    moving: bool  # the query may leave out results that the table has
    long: bool  # a test's blank line cannot be told from one that is not there

    @classmethod
    def of(cls, samples: LabSamples, target: int, moving: bool, long: bool) -> "Lines":
        labels: dict[float, HeldLabel | None] = dict.fromkeys(moments(samples.t).tolist())
        found = samples.results(0, len(samples.t))
        values = (found.Y if found.Y.ndim == 1 else found.Y[:, target]).tolist()
        weights, windows = (
            [usual] * len(values) if x is None else np.nan_to_num(x, nan=usual).tolist()
            for x, usual in ((found.weight, 1.0), (found.window, 0.0))
        )
        times = moments(found.t).tolist()
        for row in np.flatnonzero(labelled(found.Y)[:, target]).tolist():
            labels[times[row]] = HeldLabel(values[row], weights[row], windows[row])
        return cls(labels, min(labels), moving, long)

    @classmethod
    def none(cls, others: Iterable[LabSamples]) -> "Lines":
        """Those of a device that the table lacks, which may only have been left out."""
        return cls({}, min(moments(each.t).min() for each in others), True, False)


class Account:
    """What a table has given for one device and target."""

    def __init__(self, service: Service, device: str, target: int, table: str) -> None:
        self._service, self._device, self._target = service, device, target
        self._name, self._user = service.reading.targets[target], (SOURCE + table)[: limits.NAME]
        self._done: dict[float, HeldLabel | None] = {}  # the lines that need nothing more
        self._gone: set[float] = set()  # the results that the last reading lacked
        self._begun = False
        with service.settled() as sensor:
            assert sensor is not None
            intake = sensor.intake(device, set())
            self._clock, self._spacing = intake.times, intake.model.model.spacing or 0.0
            edits = sensor.history.edits_at(device, self._name, -math.inf, math.inf)
        self._learned = np.unique([x.t for x in edits if not x.sent])  # by `learn`, its latest
        own = {x.t: x for x in edits if x.sent}.values()
        self._given = {x.t for x in own if _is_own(x) and x.value is not None}
        self._oldest = min((x.t for x in own if _is_own(x)), default=math.inf)  # that it ever gave
        self._last = max(self._given, default=None)  # its last line, when it still had them all

    def steps(self, lines: Lines) -> Iterator[Callable[[], str | None]]:
        """Each is to be done before the next is asked for, and gives any doubt in words."""
        labels = self._matched(lines.labels)
        for t, label in labels.items():
            if label and self._done.get(t) != label:
                yield partial(self._agree, t, label)
        first = lines.first if lines.moving else self._since(labels)
        whole = not lines.moving and first <= min(self._given, default=first)
        gone = {t for t in self._given if labels.get(t) is None and t >= first}
        twice, self._gone, self._begun = sorted(gone & self._gone), gone, True  # not a reload
        for t in twice:
            if len(twice) > limits.CORRECTIONS:
                yield partial(self._kept, t, f"over {limits.CORRECTIONS} have gone")
            elif whole or (t in labels and not lines.long):
                yield partial(self._agree, t, None)
            else:
                yield partial(self._kept, t, "the table may hold only the latest")

    def _since(self, times: Collection[float]) -> float:
        """From when the table has every result. One that loses its oldest may be rolling.

        As in `learn`, that result is taken for withdrawn if it alone has gone, and only once.
        """
        first, last = min(times), max(times)
        self._oldest = min([self._oldest, *self._given])
        if not (lost := [t for t in self._given if t < first]):
            self._last = last
        return self._oldest if lost == [self._oldest] and last == self._last else first

    def _matched(self, labels: dict[float, HeldLabel | None]) -> dict[float, HeldLabel | None]:
        """A label that `learn` found on a row has that row's time, and not its sample's."""
        times = np.array(list(labels))
        for learned in self._learned.tolist():
            if learned not in labels:
                near = times[np.abs(times - learned) < self._spacing].tolist()
                if own := [t for t in near if labels.get(t) and t not in self._learned]:
                    labels[learned] = labels.pop(own[0])
        return labels

    def _agree(self, t: float, label: HeldLabel | None) -> str | None:
        """No other edit can come between the look at the sample and the request."""
        with self._service.settled() as sensor:
            assert sensor is not None
            try:
                doubt = self._reconciled(sensor, t, label)
            except RefusalError as refusal:
                if refusal.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise
                cause = refusal.cause.removesuffix(f"; {limits.HOW_TO_CONFIRM}")
                return self._said(t, f"was not taken: {cause}")
        if doubt is None:
            self._done[t] = label
        return doubt

    def _reconciled(self, sensor: Sensor, t: float, label: HeldLabel | None) -> str | None:
        model, time = sensor.intake(self._device, set()).model, self._time(t)
        held = model.labels_at(time).get(self._target)
        edits = sensor.history.edits_at(self._device, self._name, t, t)
        sent, learned = [x for x in edits if x.sent], [x.value for x in edits if not x.sent]
        own = next(filter(_is_own, reversed(sent)), None)
        is_news = own is None or _label(own) != label
        if sent and sent[-1] is not own and (label is None or _label(sent[-1]) != label):
            self._given.discard(t)
            if label is None or not is_news or (own is None and label.value in learned):
                return None  # they have overruled the table on purpose
            who = sent[-1].user or "someone"
            did = "retracted it" if sent[-1].value is None else f"entered {sent[-1].value}"
            return self._said(t, f"is {label.value}, but {who} {did}, which stands")
        if held != label and (is_news or (held is None and own and own.outcome not in _UNLEARNED)):
            sample = model.sample(time)
            before = not held and not sent and len(self._learned) and t < self._learned[0]
            if before or sample.settled or (sample.beyond and not held):
                return self._said(t, "has changed too late to count") if self._begun else None
            self._send(sensor, t, label)
        if label is None:
            self._given.discard(t)
        else:
            self._given.add(t)
        return None

    def _kept(self, t: float, cause: str) -> str | None:
        with self._service.settled() as sensor:
            assert sensor is not None
            if self._target in sensor.intake(self._device, set()).model.labels_at(self._time(t)):
                return self._said(t, f"has gone, and is kept as {cause}; retract it if it is wrong")
        self._given.discard(t)
        return None

    def _send(self, sensor: Sensor, t: float, label: HeldLabel | None) -> None:
        keys = sensor.label_keys
        given: dict[str, Any] = dict.fromkeys(sensor.reading.by, self._device)
        given |= {keys.time: self._stamp(t), keys.user: self._user}
        if label is None:
            given[keys.target] = self._name
        else:
            given[self._name] = label.value
            if label.weight != 1:
                given[keys.weight] = label.weight
            if label.window:
                given[keys.window] = f"{label.window:f}s" if self._clock.dated else label.window
        self._service.take(LABELS if label else RETRACTIONS, json.dumps(given).encode())

    def _time(self, t: float) -> Any:
        return np.datetime64(round(t * 1e6), "us") if self._clock.dated else self._stamp(t)

    def _stamp(self, t: float) -> Any:
        if self._clock.dated:
            return self._clock.iso(round(t * 1e6))
        return int(t) if t.is_integer() else t

    def _said(self, t: float, what: str) -> str:
        whose = f" of {self._device}" if self._device else ""
        return printable(f"The lab table's {self._name}{whose} for {self._stamp(t)} {what}.")


def _is_own(edit: Edit) -> bool:
    return (edit.user or "").startswith(SOURCE)


def _label(edit: Edit) -> HeldLabel | None:
    return None if edit.value is None else HeldLabel(edit.value, edit.weight, edit.span)
