"""Readings of single tags, which a grid for each device makes into rows.

Dates are counted in microseconds since 1970. A grid's state is kept in the sensor's notes.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from leastaction.errors import InputError
from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.objects import Objects, pass_over
from leastaction.serve.sensor.replies import Reply
from leastaction.serve.sensor.sensor import Plan, Sensor
from leastaction.tables import leaps
from leastaction.tables.long.grid import Grid, Held, step_of
from leastaction.tables.long.tags import is_good
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find
from leastaction.tables.typed import Number
from leastaction.tables.values.times import Times

NOTHING = Plan(False, list)

_MICRO = 10**6
_ASLEEP = 5 * _MICRO  # no rows are made up if the computer's clock skips two steps and this much
_LATE_STEPS, _LATE = 10, 60 * _MICRO  # a reading that is overtaken by more than both is reported


class Scan(NamedTuple):
    """All that a source has had to say up to a time. Times are microseconds since 1970 in UTC."""

    until: int
    readings: list[tuple[int, str | None, Any]]  # in order; one with no tag begins a gap
    standing: dict[str, tuple[int, Any]]  # what targets held at first, which is not learned
    held: bool  # a target that repeats its value has no new result

    def request(self, every: str) -> bytes:
        scan = json.dumps(self, separators=(",", ":"), allow_nan=False)
        return json.dumps({"every": every, "scan": scan}).encode()


class Message(NamedTuple):
    """One reading, or a scan. With neither, it only says that time has passed."""

    every: str
    tag: str | None
    device: str
    time: str | None  # None is when it came
    value: str | None
    again: bool  # the broker may have delivered it before
    retained: bool  # it was published before the service subscribed
    queued: bool  # it may have waited, so its arrival does not give its time
    may_leap: bool  # its sender confirms its time
    scan: Scan | None

    @classmethod
    def of(cls, given: dict[str, Any], reading: Reading) -> Self:
        """From the flat object in which the bridge has put the message's own as `sent`."""
        own = {x.removeprefix("sent.").lower(): y for x, y in given.items() if x.startswith("sent")}
        if own and not own.keys() & {"sent", "value"}:
            raise RefusalError('a reading is a value alone, or an object with "value" and "time"')
        time, value = own.get("time", own.get("timestamp")), own.get("value", own.get("sent"))
        value = _text(value, reading)
        quality = reading.quality and find(reading.quality, own)
        if quality and not is_good(own[quality] or "", reading.good):
            value = None
        again, retained, queued = (given.get(x) == "True" for x in ("again", "retained", "queued"))
        scan = Scan(*json.loads(given["scan"], parse_float=Number)) if "scan" in given else None
        about = given["every"], given.get("tag"), given.get("device", ""), time, value
        return cls(*about, again, retained, queued, limits.take_confirmation([own]), scan)


def _text(value: Any, reading: Reading) -> str | None:
    """A value is held as text, beside those that a table has left."""
    if isinstance(value, Number):
        return value.replace(".", reading.decimal or ".")
    return None if value in (None, "") else str(value)


def tag_step(reading: Reading, every: str) -> float:
    """The step of the rows that are made of single tags, on a grid's clock."""
    times = Times(reading.time_format or "ymd", None)
    if not times.dated and times.form != "number":
        raise InputError("a topic for each tag needs dates or numbers, and not times of day")
    return step_of(times, every)


def first_row(reading: Reading, message: Message, now: float) -> tuple[Reading, Objects]:
    """What stands for the first rows of a new model: its columns, and the form of its times."""
    time = reading.time or ["time"]
    row = {time[0]: message.time or datetime.fromtimestamp(now, UTC).isoformat()}
    return replace(reading, time=time), [row | dict.fromkeys(reading.by, message.device)]


def reached(sensor: Sensor) -> float:
    """A time that a dated stream has come to, in seconds since 1970, or −∞."""
    grids = sensor.notes.get("tags", {}).values()
    read = (own["latest"] / _MICRO for own in grids if own["latest"] is not None)
    return float(
        max(
            [*islice(read, 1), *sensor.last_times(islice(sensor.devices, 1)).values()],
            default=-np.inf,
        )
    )


def position(sensor: Sensor, every: str) -> tuple[int | None, dict[str, int]]:
    """Where a scan goes on: the time that the rows have reached, and each target's last result."""
    return _TagGrid(sensor, "", every, 0.0).position()


def planned(sensor: Sensor, message: Message, now: float) -> Plan:
    if message.scan:
        holder = _TagGrid(sensor, "", message.every, now)
        labels, faults = holder.scan(message.scan)
        return _plan(sensor, [holder], now, "; ".join(faults[:3]), labels)
    if message.tag is None:
        devices = [x for x, own in sensor.notes.get("tags", {}).items() if own["by_clock"]]
        holders = [_TagGrid(sensor, device, message.every, now) for device in devices]
        return _plan(sensor, [holder for holder in holders if holder.tick()], now)
    reading = sensor.reading
    columns = [x for x in sensor.columns.names if x not in (*reading.by, *(reading.time or ()))]
    if (tag := find(message.tag, columns)) is None:
        pass_over(message.tag)
        return NOTHING
    holder = _TagGrid(sensor, message.device, message.every, now)
    t = holder.time_of(message)
    if holder.has_had(tag, t, message) or (tag in reading.targets and message.value is None):
        return NOTHING
    if tag in reading.targets and message.time is not None and t <= holder.last_row:
        return _plan(sensor, [holder], now, first=[holder.label(message.time, tag, message.value)])
    if tag in reading.targets and message.time is None and message.retained:
        return NOTHING  # nothing says how old it is
    if tag in reading.targets and message.time is None and message.queued:
        raise RefusalError(
            f"the label {quoted(message.value or '')} is not learned, as it has no time and was "
            "queued while the service was away or held up; send it to labels with its time"
        )
    late = holder.lateness(t, message)
    if late and tag in reading.targets:
        raise RefusalError(late)
    fault = holder.fault(tag, message.value)
    holder.add(t, tag, None if fault else message.value, message)
    return _plan(sensor, [holder], now, fault or late)


def _plan(
    sensor: Sensor,
    holders: list["_TagGrid"],
    now: float,
    fault: str = "",
    first: Sequence[Plan] = (),
) -> Plan:
    """A fault is the reply's last object, and has a `detail`."""
    if not holders:
        return NOTHING
    rows = [row for holder in holders for row in holder.objects()]
    plan = sensor.rows(rows, now, may_leap=True) if rows else NOTHING  # each reading was checked

    def carry_out() -> Reply:
        for label in first:
            label.carry_out()
        sensor.notes.setdefault("tags", {}).update({x.device: x.state() for x in holders})
        reply = plan.carry_out()
        for holder in holders:
            holder.date_rows()
        return reply + ([RefusalError(fault).plain()] if fault else [])

    return Plan(True, carry_out)


class _TagGrid:
    """A copy of one device's grid, so that a refusal changes nothing."""

    def __init__(self, sensor: Sensor, device: str, every: str, now: float) -> None:
        self._sensor, self._reading, self.device, self._now = sensor, sensor.reading, device, now
        states = sensor.notes.get("tags", {})
        self._intake = sensor.intake(device, states.keys())
        self._times, own = self._intake.times, states.get(device, {})
        # A long table that was learned since has left the values from which to go on.
        left = self._reading.held.get(device, {})
        self._table = left.get("latest", own.get("table"))
        if self._table != own.get("table"):
            inputs = left["values"].keys() - set(self._reading.of_labels)
            own = {"values": {x: left["values"][x] for x in inputs & set(sensor.columns.names)}}
        self._grid = grid = Grid(tag_step(self._reading, every), self._reading.targets)
        grid.values, self._seen = dict(own.get("values", {})), dict(own.get("seen", {}))
        if own.get("step") == grid.step:
            grid.latest, grid.due = own["latest"], own["due"]
        self._by_clock = own.get("by_clock", False)
        self._heard = own.get("heard", now)  # when an input last came, by the computer's clock
        self._times.zoned = own.get("zoned") if self._times.zoned is None else self._times.zoned
        self._rows: list[Held] = []
        last = self._intake.last
        self.last_row = np.round(last * _MICRO) if self._times.dated else last

    def state(self) -> dict[str, Any]:
        own = {name: getattr(self._grid, name) for name in ("step", "values", "latest", "due")}
        own |= {"seen": self._seen, "by_clock": self._by_clock, "zoned": self._times.zoned}
        return own | {"table": self._table, "heard": self._heard}

    def time_of(self, message: Message) -> float:
        if message.time is None:
            t: float = self._clock(round(self._now * _MICRO))
        else:
            read = self._intake.time_of(message.time, self._times)
            t = (
                read.astype("datetime64[us]").astype(np.int64) if self._times.dated else read
            ).item()
        if message.may_leap:
            return t
        if message.time is None:
            self._check_present(t)
        else:
            self._check_leap(t)
        return t

    def lateness(self, t: float, message: Message) -> str:
        """What to say of a reading that the stream has left far behind."""
        assert self._grid.step is not None
        longest = max(_LATE_STEPS * self._grid.step, _LATE if self._times.dated else 0)
        if message.time is None or message.retained or self._reached - t <= longest:
            return ""
        reached = self._stamp(self._reached)
        return (
            f"it makes no row, as its time is long before the stream's, {reached}; "
            "if a wrong time or a reading with none moved the stream there, see --roll-back"
        )

    def has_had(self, tag: str, t: float, message: Message) -> bool:
        """If not, this is now the tag's latest reading."""
        if message.time is None:
            return False
        if tag in self._seen and t <= self._seen[tag][0]:
            if message.again or message.retained or [t, message.value] == self._seen[tag]:
                return True
            raise RefusalError("it is no later than this tag's last reading")
        self._seen[tag] = [t, message.value]
        return False

    def fault(self, tag: str, value: str | None) -> str:
        """Why a value cannot be read, if it cannot."""
        try:
            self._intake.check(
                self._sensor.columns.chunk([self._object(0, {tag: value})]), self._times
            )
        except InputError as error:
            return f"{RefusalError.of(error).cause}; the tag is missing until its next reading"
        return ""

    def add(self, t: float, tag: str, value: str | None, message: Message) -> None:
        """A reading that other tags have overtaken holds from their time on."""
        grid = self._grid
        if message.retained:  # the rows since its time are not made up
            grid.values[tag] = value
            self._by_clock |= message.time is None
            return
        if tag not in self._reading.targets:
            self._heard = self._now
            if message.queued and message.time is None:  # it holds from now, and no sooner
                if self._by_clock and grid.due is not None and t > grid.due:
                    self._start_again()
                grid.values[tag], self._by_clock = value, True
                return
            self._by_clock = message.time is None
        self._hold(t, tag, value)

    def label(self, time: str, tag: str, value: str | None) -> Plan:
        """For a row that has been answered."""
        label = self.named({self._sensor.label_keys.time: time, tag: value})
        return self._sensor.labels([label], self._now, may_leap=True)

    def scan(self, scan: Scan) -> tuple[list[Plan], list[str]]:
        """Its labels for earlier rows, and why any of its readings could not be taken."""
        grid, labels, faults = self._grid, [], []
        self._by_clock = False
        for name, (utc, given) in scan.standing.items():
            self._seen.setdefault(name, [self._clock(utc), _text(given, self._reading)])
        for utc, tag, given in scan.readings:
            t, value = self._clock(utc), _text(given, self._reading)
            if tag is None:
                self._close(t)
                self._start_again()
                continue
            if type(given) is str and (fault := self.fault(tag, value)):
                faults.append(fault)
                value = None
            if tag in self._reading.targets and not self._is_result(tag, t, value, scan.held):
                continue
            if tag not in self._reading.targets or (t > self.last_row and grid.due is not None):
                self._hold(t, tag, value)
                continue
            try:
                labels.append(self.label(self._stamp(t), tag, value))
            except (RefusalError, InputError) as error:
                faults.append(f"the result {value} of {tag} is not learned: {error.cause}")
        self._close(self._clock(scan.until))
        return labels, faults

    def position(self) -> tuple[int | None, dict[str, int]]:
        seen = {x: self._utc(t) for x, (t, _) in self._seen.items() if x in self._reading.targets}
        return None if self._reached == -np.inf else self._utc(self._reached), seen

    def tick(self) -> bool:
        """Whether the computer's clock has moved the grid on."""
        grid, t = self._grid, self._clock(round(self._now * _MICRO))
        self._skip_outage(t)
        if grid.due is None and grid.values:
            grid.add(max(t, grid.latest or t), *next(iter(grid.values.items())))
            return True
        self._rows += grid.until(t)
        return bool(self._rows)

    def date_rows(self) -> None:
        """For health, the clock's rows are as old as the last input, or no silence would show."""
        if self._by_clock and self.device in self._sensor.devices:
            self._sensor.monitored(self.device).log.row_came = self._heard

    def objects(self) -> Objects:
        return [self._object(t, values) for t, values in self._rows if t > self.last_row]

    def named(self, cells: dict[str, Any]) -> dict[str, Any]:
        return cells | dict.fromkeys(self._reading.by, self.device)

    @property
    def _reached(self) -> float:
        """The time of the latest reading or row, or −∞."""
        latest = self._grid.latest
        return float(self.last_row if latest is None else max(latest, self.last_row))

    def _hold(self, t: float, tag: str, value: str | None) -> None:
        grid = self._grid
        t = t if grid.latest is None else max(t, grid.latest)
        self._skip_outage(t)
        self._rows += grid.add(t, tag, value)

    def _close(self, t: float) -> None:
        """No more readings are to come up to this time."""
        if self._grid.due is not None and t >= self._grid.due:
            self._skip_outage(t)
            if self._grid.due is None:
                self._hold(t, *next(iter(self._grid.values.items())))
            self._rows += self._grid.until(t)

    def _is_result(self, tag: str, t: float, value: str | None, held: bool) -> bool:
        """Whether a target's reading is new. If so, it is now the target's latest."""
        last, had = self._seen.get(tag, (-np.inf, None))
        if value is None or (value == had and (held or t <= last)):
            return False
        self._seen[tag] = [max(t, last), value]
        return True

    def _check_leap(self, t: float) -> None:
        assert self._grid.step is not None
        unit, now = (_MICRO, self._now) if self._times.dated else (1, None)
        last = max(self._reached / unit, self._sensor.last_times([self.device])[self.device])
        if leap := leaps.first_leap(np.array([t / unit]), last, self._grid.step / unit, now):
            raise RefusalError(f"its time {leap[1]}; {limits.HOW_TO_CONFIRM}")

    def _check_present(self, t: float) -> None:
        """A reading with no time must not take a stream of the past to the present."""
        timed = not self._by_clock and self._seen.keys() - set(self._reading.targets)
        if timed and self._grid.latest is not None and t - self._reached > leaps.ZONES * _MICRO:
            raise RefusalError(
                f"it has no time, and would move the stream from {self._stamp(self._reached)} to "
                f'the present; give its "time", or {limits.HOW_TO_CONFIRM} beside its "value"'
            )

    def _stamp(self, t: float) -> str:
        stamp = str(t).replace(".", self._reading.decimal or ".")
        if self._reading.zoned_after:
            return self._times.iso(int(t))
        if self._times.dated:
            stamp = str(np.datetime64(int(t), "us")).removesuffix(".000000")
            stamp += "Z" if self._times.zoned else ""
        return stamp

    def _object(self, t: float, values: dict[str, Any]) -> dict[str, Any]:
        assert self._reading.time
        cells = dict.fromkeys(self._reading.measured) | values
        return self.named(cells | {self._reading.time[0]: self._stamp(t)})

    def _clock(self, utc: int) -> int:
        """A time on the model's clock. One whose dates have no zone has the computer's."""
        if not self._times.dated:
            raise RefusalError("the model's times are plain numbers, so a reading needs its time")
        if self._reading.zoned_after:
            return self._times.tick(utc)
        if self._times.zoned is None:
            self._times.zoned = True
        offset = datetime.fromtimestamp(utc // _MICRO, UTC).astimezone().utcoffset()
        return (
            utc if self._times.zoned or not offset else utc + int(offset.total_seconds()) * _MICRO
        )

    def _utc(self, t: float) -> int:
        """The inverse of `_clock`. A second pass finds the offset beside a change of the clocks."""
        utc = int(t)
        for _ in range(2):
            utc += int(t) - self._clock(utc)
        return utc

    def _skip_outage(self, t: float) -> None:
        """After one, the grid starts again from the present, with the values that it holds."""
        grid = self._grid
        assert grid.step is not None
        longest = 2 * grid.step + _ASLEEP if self._by_clock else limits.ROWS * grid.step
        if grid.due is not None and t - grid.due > longest:
            self._start_again()

    def _start_again(self) -> None:
        """A label that waits for its row gets that row, and not the first after the gap."""
        grid = self._grid
        if not grid.values.keys().isdisjoint(self._reading.targets):
            self._rows += grid.until(grid.due)
        grid.due = grid.latest = None
