"""`learn --by`, and `predict` with a fleet's file."""

import copy
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from leastaction.cli.checkpoints import Checkpoints, Stopped
from leastaction.cli.devices import Device, Devices
from leastaction.cli.fleet_summary import FleetSummary, failure_lines
from leastaction.cli.learn import Job, Run
from leastaction.cli.messages import notices, progress_bar
from leastaction.cli.predict import Prediction, target_names
from leastaction.cli.saved import Saved, annotate, save
from leastaction.errors import DivergenceError, InputError
from leastaction.fleet.fleet import Fleet
from leastaction.tables.account import counted, notes
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.devices import DeviceFeed, Piece, check_one_column, partitions
from leastaction.tables.feed import Feed
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading
from leastaction.tables.roles import no_labels


def is_fleet(found: Any, path: Path | None, by: list[str], scheduler: str | None) -> bool:
    """Whether a run is a fleet's. `found` is what the model file holds, if there is one."""
    if isinstance(found, Fleet):
        return True
    if by and found:
        raise Place(str(path)).error("it holds one model, not a fleet; leave out --by")
    if scheduler and not by:
        raise InputError("--scheduler spreads the devices of a fleet; give --by too")
    return bool(by)


def learn_fleet(job: Job, fleet: Fleet | None, scheduler: str | None) -> FleetSummary:
    for option, given in ("--labels", job.labels), ("--report", job.report):
        if given:
            raise InputError(f"{option} is for one device's file, and does not go with --by")
    with notices():
        run = _FleetRun(job, fleet)
        piped = run.feed.rows.source.live
        checkpoints = Checkpoints(run.save if job.model else None, job.checkpoint, piped)
        with checkpoints.running():
            stopped = run.through(scheduler, checkpoints)
    return FleetSummary(run.feed, run.gathered(), job.model, run.devices, stopped, run.new)


class _FleetRun:
    def __init__(self, job: Job, fleet: Fleet | None) -> None:
        reading = job.reading
        if fleet is not None and job.model:
            job.settings.check(Saved.of(job.model, fleet._template))
            reading = _continued(job.model, fleet, reading)
        if not reading.targets:
            raise InputError("give --target, the column to predict, or the --model to go on with")
        self._job, self._resumed = job, bool(fleet)
        self.feed = Feed(job.file, reading, bookmark=Bookmark() if job.model else None)
        check_one_column(self.feed.reading)
        classify = self.feed.classes is not None
        self._fleet = Fleet(job.settings.build(classify)) if fleet is None else fleet
        self._names = _by_text(self._fleet)
        self.devices = Devices(self.feed, self._start)

    @property
    def new(self) -> list[str]:
        """The devices that a saved fleet did not have."""
        return [name for name in self.devices if self._resumed and name not in self._names]

    def through(self, scheduler: str | None, checkpoints: Checkpoints) -> str | None:
        """Take the file to its end, or to a signal, whose name is then the result."""
        job, table, live = self._job, self.feed.rows, checkpoints.live
        wanted = not table.source.live and str(job.predictions) != "-"
        running = self.devices.running(scheduler, job.predictions, table.reading.targets, live)
        with ExitStack() as stack:
            stack.callback(checkpoints.close)
            take, show = stack.enter_context(running), stack.enter_context(progress_bar(wanted))
            try:
                for partition in partitions(table):
                    with checkpoints.step():
                        take(partition)
                    show(table.source.file.progress)
                checkpoints.close()
            except Stopped as signal:
                if not (job.model or table.source.live):
                    raise
                return str(signal)
            self._check_learned()
        return None

    def gathered(self) -> Fleet:
        """The fleet with this run's models."""
        for name, device in self.devices.items():
            # A divergence stops in the middle of a batch, where no bookmark is.
            if self._job.model and not isinstance(device.error, DivergenceError):
                device.run.annotate()
            if device.run.model.counts["rows"] or device.run.model._source:
                self._fleet._models[self._names.get(name, name)] = device.run.model
        return self._fleet

    def save(self) -> None:
        assert self._job.model is not None
        fleet, reading = self.gathered(), self.feed.reading
        classes = list(dict.fromkeys([*reading.classes, *fleet.classes]))
        annotate(fleet._template, replace(reading, classes=classes), Bookmark())
        save(fleet, self._job.model)

    def _start(self, name: str, first: Piece) -> Device:
        path, reading, bookmark = self._job.model, None, None
        if path and name in self._names:
            _, model, reading, bookmark = Saved.of(path, self._fleet[self._names[name]])
        else:
            model, bookmark = copy.deepcopy(self._fleet._template), Bookmark() if path else None
            model._source = None
        feed = DeviceFeed(self.feed, first, reading, bookmark)
        return Device(feed, Run(feed, model, path))

    def _check_learned(self) -> None:
        table, runs = self.feed.rows, [device.run for device in self.devices.values()]
        if self._resumed or (self._job.model and table.source.live):
            return
        if not any(score.labels for run in runs for score in run.summary.scores.values()):
            errors = self.devices.failures.values()
            raise next(iter(errors), no_labels(table.name, table.reading.targets[0]))


def predict_fleet(
    file: Path, given: Reading, path: Path, predictions: Path, fleet: Fleet, scheduler: str | None
) -> tuple[list[str], bool]:
    """Write the predictions. The result is what there is to say, and whether a device failed."""
    reading, names = _continued(path, fleet, given), _by_text(fleet)

    def start(name: str, first: Piece) -> Device:
        saved = Saved.of(path, fleet[names[name]] if name in names else fleet._template)
        own = DeviceFeed(feed, first, saved.reading, saved.bookmark)
        if name in names and (saved.model.counts["labels"] or saved.model.counts["waiting"]):
            return Device(own, Prediction(saved, feed.rows.name))
        return Device(own, None, Place(str(path)).error("it has learned no label of this device"))

    with notices():
        feed = Feed(file, reading, learning=False)
        check_one_column(feed.reading)
        devices, source = Devices(feed, start), feed.rows.source
        targets = target_names(reading, next(iter(fleet.values()), fleet._template))
        wanted = not source.live and str(predictions) != "-"
        with (
            devices.running(scheduler, predictions, targets, source.live) as take,
            progress_bar(wanted, "Predicting") as show,
        ):
            for partition in partitions(feed.rows):
                take(partition)
                show(source.file.progress)
    devices.count_in(feed.rows)
    runs = [device.run for device in devices.values() if device.run]
    rows = counted(sum(run.rows for run in runs), "row")
    remarks = [f"Predicted {rows} of {source.name}, for {counted(len(runs), 'device')}."]
    if past := sum(run.past.rows for run in runs):
        remarks.append(
            f"Rows from before their device's last: {past:,}. They were answered as if they came "
            "next, and are no fair test if it has learned them."
        )
    return [*remarks, *notes(feed), *failure_lines(devices)], bool(devices.failures)


def _continued(path: Path, fleet: Fleet, given: Reading) -> Reading:
    """A fleet from Python has no reading of its own, and takes after its first device."""
    template = fleet._template
    model: Any = template if template._source else next(iter(fleet.values()), template)
    reading = Saved.of(path, model).continued(given)
    if not reading.by:
        raise Place(str(path)).error("it holds a fleet; give --by, the column of the devices")
    if not all(isinstance(name, str) for name in fleet.classes):
        raise Place(str(path)).error("its classes are not text, so they cannot be found in a file")
    return replace(reading, classes=list(dict.fromkeys([*reading.classes, *fleet.classes])))


def _by_text(fleet: Fleet) -> dict[str, Hashable]:
    """The devices as a file spells them, since Python may have named them by numbers."""
    return {str(name): name for name in fleet}
