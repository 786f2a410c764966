"""A runner whose source is requests. Each is checked as a whole before anything changes."""

from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

import numpy as np

from leastaction.errors import InputError
from leastaction.monitor import checkup
from leastaction.monitor.log import Log
from leastaction.monitor.trace import Trace, moments
from leastaction.runs.runner import Runner
from leastaction.runs.saving.models import Copy, Models, Reached
from leastaction.runs.seats import Seat
from leastaction.runs.sinks.health import Healths
from leastaction.runs.sinks.judging import Judging
from leastaction.runs.sources import Part
from leastaction.runs.together import Together
from leastaction.serve import limits
from leastaction.serve.history.history import History
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.intake import Intake, ReadRows, refusal_of
from leastaction.serve.sensor.labels import LabelKeys, Labeller, check_labels, corrections
from leastaction.serve.sensor.objects import ObjectColumns, Objects, by_device, check_device
from leastaction.serve.sensor.recording import Recorder
from leastaction.serve.sensor.replies import Replies, Reply
from leastaction.tables.batches import Batch, Seen
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.devices import of_device
from leastaction.tables.leaps import first_leap
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find

REMEMBERED = 1000  # so many retractions are known again if they are repeated


class Plan(NamedTuple):
    """A request that has passed its checks."""

    changes: bool  # whether it is more than a repeat
    carry_out: Callable[[], Reply]


class Sensor:
    """The reading must be settled. `notes` are the service's own, and are saved with the models."""

    def __init__(self, models: Models, reading: Reading, history: History) -> None:
        self.models, self.reading, self.history = models, reading, history
        self.row_count = models.counts["rows"]
        self.copy: Copy | None = None  # that a checkpoint is making
        self.most_devices: int | None = None
        self.notes: dict[str, Any] = dict((models.shared.handle.source or {}).get("served", {}))
        self.label_keys, self.columns = LabelKeys(reading), _row_columns(reading)
        self._measured = reading.measured
        told = models.shared.handle.knowledge
        self._healths, self._replies = Healths(self._health, self.recall), Replies(reading, told)
        self._recorder = Recorder(history, reading, self._healths, self._replies)
        self._healths.now = 0.0
        self._intakes: dict[str, Intake] = {}
        self._labellers: dict[str, Labeller] = {}
        judging = Judging([self._healths.judge], self._last_row, self._healths.bias)
        shared = models.shared.handle
        together = Together(shared, limits.REQUEST, reading.inputs or ()) if shared.shares else None
        sinks = self._replies, self._recorder, self._healths, judging
        self._runner = Runner(self._seat, sinks, together)
        classifying = shared.classes is not None
        history.resume(self.notes.get("model"), reading.by, reading.targets, classifying)
        for name in [""] if models.fleet is None else models.devices:
            saved, model = models.saved(name), self._runner.seat(name).model
            own = reading if models.fleet is None else of_device(reading, saved.reading)
            own = replace(own, classes=[*own.classes, *(model.classes or ())])
            self._intakes[name] = Intake(model, own, saved.bookmark, partial(self.recall, name))
            self._recorder.zoned[name] = saved.bookmark.zoned

    @property
    def devices(self) -> Iterable[str]:
        """A single model has the empty name."""
        return self._intakes.keys()

    def intake(self, name: str, others: Set[str], line: int | None = None) -> Intake:
        """A device's own, or a new one if there is room for it beside these `others` too."""
        if name in self._intakes:
            return self._intakes[name]
        check_device(name, self.reading.by[0], line)
        most = self.most_devices
        if most is not None and name not in others and len(self._intakes.keys() | others) >= most:
            cause = f"{quoted(name)} is a new device, and the limit is {most:,}"
            raise RefusalError(f"{cause}; see --max-devices", line)
        reading = of_device(self.reading, None)
        return Intake(self.models.shared.handle, reading, Bookmark(), partial(self.recall, name))

    def recall(self, name: str, start: float, end: float) -> Trace:
        """A device's answers between two times and just outside them."""
        if name not in self._runner.seats:
            return Trace(0, None)
        return self.history.recall(name, self._healths[name].trace.classes, start, end)

    def moment(self, cell: str) -> float:
        """A time that is spelled as a row's, as `moments` has it."""
        intake = next(iter(self._intakes.values()), None) or self.intake("any", set())
        return float(moments(np.array([intake.time_of(cell, intake.times)]))[0])

    def share_with_history(self) -> None:
        """Let it have the latest answers and labels in the models' file, as `learn` leaves them."""
        for name in self.devices:
            self._recorder.take_over(name, self.monitored(name))

    def last_times(self, names: Iterable[str]) -> dict[str, float]:
        """That of each device's last row, or −∞. Devices that share have one clock."""
        if self.models.sharing:
            latest = max((intake.last for intake in self._intakes.values()), default=-np.inf)
            return dict.fromkeys(names, latest)
        return {x: self._intakes[x].last if x in self._intakes else -np.inf for x in names}

    def monitored(self, name: str) -> checkup.Monitored:
        model, zoned = self._intakes[name].model, self._intakes[name].bookmark.zoned
        return checkup.Monitored(model, self._healths[name], zoned)

    def checkup(self, now: float) -> checkup.Facts:
        targets = self.reading.targets
        if self.models.fleet is None:
            return checkup.checkup(self.monitored(""), targets, now, live=True)
        fleet = {name: self.monitored(name) for name in self.devices}
        return checkup.fleet_checkup(fleet, targets, self.models.counts, now, live=True)

    def gather(self) -> None:
        """Note in the models all that their file must hold."""
        self._note(self.devices)
        self._note_in_common()

    def begin_copy(self) -> Copy:
        """Of the models as they are now. `keep_as_is` adds the devices that are left."""
        self._note(() if self.models.apart else self.devices)
        self._note_in_common()
        self.copy = Copy(self.models)
        return self.copy

    def keep_as_is(self, names: Iterable[str]) -> None:
        """Give these devices to the copy that is being made, if it lacks them."""
        for name in names:
            if self.copy and name in self.copy.left:
                self._note([name])
                self.copy.take(name)

    def _note(self, names: Iterable[str]) -> None:
        own = ((self._intakes[name], self._healths.plain(name)) for name in names)
        moved = (Reached(x.model, x.reading, x.bookmark, health) for x, health in own)
        self.models.note(moved, self.models.shared.lab)

    def _note_in_common(self) -> None:
        shared = self.models.shared
        moved = {name for name, intake in self._intakes.items() if intake.has_moved}
        held = {x: own for x, own in self.reading.held.items() if x not in moved}
        self.models.note_in_common(replace(self.reading, held=held), shared.lab)
        shared.handle.source = (shared.handle.source or {}) | {"served": self.notes}

    def rows(self, objects: Objects, now: float, may_leap: bool = False) -> Plan:
        """`now` is the computer's time at which the request first came."""
        if self.reading.inputs:
            self.columns.check_some(objects, self._measured, "model's inputs")
        read: dict[str, tuple[Intake, ReadRows]] = {}
        whole = self.columns.chunk(objects)
        chunks = by_device(whole, self.reading.by)
        lasts = self.last_times(chunks)
        for name, chunk in chunks.items():
            intake = self.intake(name, read.keys(), chunk.lines[0])
            read[name] = intake, (rows := intake.rows(chunk, lasts[name]))
            if rows.fresh is not None:
                self._check_terms(rows.fresh)
        fresh = {name: rows.fresh for name, (_, rows) in read.items() if rows.fresh is not None}
        self._check_classes(fresh)
        late = {name: batch for name, (_, rows) in read.items() if (batch := rows.late)}
        new = {name: batch for name, (_, rows) in read.items() if (batch := rows.new)}
        if not may_leap:
            self._check_leaps(new, now)

        def carry_out() -> Reply:
            self.keep_as_is(fresh)
            reply = self._replies.reply = [{}] * len(objects)
            for name, (_, rows) in read.items():
                if rows.again:
                    self._replies.add(name, *rows.again, self._healths[name].trace.classes or ())
                if name in fresh:
                    self._recorder.zoned[name] = bool(rows.converter.times.zoned)
            self._healths.now, self._recorder.cells = now, whole.cells
            self.row_count += sum(len(batch.t) for batch in fresh.values())
            if late:
                seen = [(x, [Seen(batch, True, lacking=True)]) for x, batch in late.items()]
                self._runner.run([Part(seen)])
            self._runner.run([Part([(name, [batch]) for name, batch in new.items()])])
            for name, batch in fresh.items():
                intake, rows = read[name]
                intake.move_on(batch, rows.converter, now)
                self._labellers[name].follow(batch)
                if name not in self._intakes:
                    intake.model = self._runner.seat(name).model
                    self._intakes[name] = intake
                    self.models.keep(name, intake.model)
            return reply

        return Plan(bool(fresh), carry_out)

    def labels(self, objects: Objects, now: float, may_leap: bool = False) -> Plan:
        found, count = self._samples(objects), 0
        for name, batch in found.items():
            model = self._intakes[name].model
            if not may_leap:  # a label from far ahead would wait for ever
                latest = int(batch.t.argmax())
                self._check_leaps({name: batch.part(slice(latest, latest + 1))}, now)
            self._check_terms(batch)
            check_labels(batch, model, self.reading.targets)
            count += corrections(batch, model)
        if count > limits.CORRECTIONS:
            raise limits.too_large("corrections of earlier labels", limits.CORRECTIONS)
        self._check_classes(found)
        users = self.label_keys.users(objects)
        return self._labelling(found, now, lambda own, x: own.label(x, users[x.lines[0]]))

    def retractions(self, objects: Objects, now: float) -> Plan:
        """One that was carried out before is no fault, so that a client can try again."""
        targets, users = self.label_keys.withdrawn(objects), self.label_keys.users(objects)
        found, earlier = self._samples(objects), self.notes.get("retracted", [])
        new: list[list[Any]] = []
        repeats = set()
        for name, batch in found.items():
            for row, time in enumerate(moments(batch.t).tolist()):
                model, line = self._intakes[name].model, batch.lines[row]
                sample, stamp = model.sample(batch.t[row]), quoted(str(batch.stamps[row]))
                target, own, held = targets[line], [name, time], sample.has_label
                if target is not None:
                    own, held = [*own, target], target in model.labels_at(batch.t[row])
                if own in new or (not held and (own in earlier or own[:2] in earlier)):
                    repeats.add(line)
                elif not held:
                    which = "" if target is None else f" for {self.reading.targets[target]!r}"
                    cause = f"the model holds no label{which} with the sample time {stamp}"
                    raise RefusalError(cause, line, HTTPStatus.NOT_FOUND)
                elif sample.settled:
                    cause = f"the label for {stamp} is too old to be taken back; see --roll-back"
                    raise RefusalError(cause, line)
                else:
                    new.append(own)
        if len(new) > limits.CORRECTIONS:
            raise limits.too_large("retractions", limits.CORRECTIONS)

        def take(labeller: Labeller, item: Batch) -> str:
            if (line := item.lines[0]) in repeats:
                return "retracted"
            return labeller.retract(item, targets[line], users[line])

        plan = self._labelling(found, now, take)

        def carry_out() -> Reply:
            self.notes["retracted"] = [*earlier, *new][-REMEMBERED:]
            return plan.carry_out()

        return Plan(bool(new), carry_out)

    def _samples(self, objects: Objects) -> dict[str, Batch]:
        keys, found = self.label_keys, {}
        whole, time = keys.chunk(objects)
        for name, chunk in by_device(whole, self.reading.by).items():
            if name not in self._intakes or self._intakes[name].bookmark.time is None:
                whose = f"the device {quoted(name)}" if name else "the model"
                raise RefusalError(f"{whose} has had no row for a label", chunk.lines[0])
            found[name] = self._intakes[name].labels(chunk, time, keys.weight, keys.window)
        return found

    def _labelling(
        self, found: dict[str, Batch], now: float, take: Callable[[Labeller, Batch], str]
    ) -> Plan:
        """The labels go to their models in the order of the request."""
        turns = sorted((x, name, row) for name in found for row, x in enumerate(found[name].lines))

        def carry_out() -> Reply:
            self.keep_as_is(found)
            self._healths.now, reply = now, []
            times = {name: self._replies.times(batch) for name, batch in found.items()}
            for _, name, row in turns:
                outcome = take(self._labellers[name], found[name].part(slice(row, row + 1)))
                device = dict.fromkeys(self.reading.by, name)
                reply.append(device | {"time": times[name][row], "outcome": outcome})
            for name in found:
                self._intakes[name].know_classes(self._intakes[name].model.classes or [])
            return reply

        return Plan(True, carry_out)

    def _seat(self, name: str) -> Seat:
        model = self.models.saved(name).handle
        self._labellers[name] = Labeller(name, model, self._healths, self._recorder)
        return Seat(name, model, limits.REQUEST)

    def _last_row(self, name: str) -> Any:
        return self._intakes[name].bookmark.last if name in self._intakes else None

    def _health(self, name: str) -> Log:
        model = self._runner.seat(name).model
        return Log.of(model, len(self.reading.targets), self.models.path)

    def _check_leaps(self, new: dict[str, Batch], now: float) -> None:
        for name, last in self.last_times(new).items():
            batch, own = new[name], self._intakes.get(name)
            model = self.models.shared.handle if self.models.sharing else own and own.model
            spacing, dated = model.model.spacing if model else None, batch.t.dtype.kind == "M"
            lead = own.lead if own else -np.inf
            if leap := first_leap(moments(batch.t), last, spacing, now if dated else None, lead):
                row, cause = leap
                raise refusal_of(batch, row, f"{cause}; {limits.HOW_TO_CONFIRM}")

    def _check_classes(self, batches: dict[str, Batch]) -> None:
        if self.models.shared.handle.classes is None:
            return
        new: set[Any] = set()
        for name, batch in batches.items():
            own = self._intakes.get(name)
            known = (own.model if own else self.models.shared.handle).classes or ()
            new |= set(batch.Y.tolist()) - {None, *known}
        if len(new) > limits.CLASSES:
            raise limits.too_large("new classes", limits.CLASSES)

    def _check_terms(self, batch: Batch) -> None:
        if batch.weight is not None or batch.window is not None:
            try:
                self.models.shared.handle.check_terms(len(batch.t), batch.weight, batch.window)
            except InputError as error:
                raise RefusalError(error.cause, batch.lines[error.row or 0]) from None


def _row_columns(reading: Reading) -> ObjectColumns:
    inputs, time = reading.measured, reading.time or []
    names = list(dict.fromkeys([*reading.by, *time, *inputs, *reading.of_labels]))
    names += [x for x in reading.watched if find(x, names) is None]
    plain = {time[0]: ["time"]} if not find("time", names) else {}
    return ObjectColumns(names, inputs, plain)
