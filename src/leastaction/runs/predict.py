"""Predicting a table with a saved model or fleet, which learns nothing from it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from leastaction.options import validated
from leastaction.runs.options.job import origin_of
from leastaction.runs.options.known import Known
from leastaction.runs.options.run import RunOptions
from leastaction.runs.past import PredictingTogether, Predictor
from leastaction.runs.runner import Runner, spreading
from leastaction.runs.saving.models import Models, check_scheduler
from leastaction.runs.saving.saved import Saved
from leastaction.runs.seats import OF_A_DEVICE, Seat
from leastaction.runs.sinks.census import Census
from leastaction.runs.sinks.sink import FailureLog, Predictions
from leastaction.runs.sources import Devices
from leastaction.runs.summaries.summary import failure_lines
from leastaction.tables.account import notes
from leastaction.tables.feed import Feed
from leastaction.tables.output.files import check_apart, predictions_file
from leastaction.tables.output.predictions import Layout, PredictionsWriter
from leastaction.tables.place import Place, counted
from leastaction.tables.reading import Reading


class Predicting:
    """Opening it reads the model's file and the start of the table. `run` does the rest."""

    def __init__(self, file: str, model: Path, out: Path, options: Mapping[str, Any]) -> None:
        given = validated(Reading, options)
        password = validated(RunOptions, options).password_file
        rows = origin_of(file, password)
        kept = {"the input": rows if isinstance(rows, Path) else None, "the password": password}
        check_apart({"--predictions": out}, kept | {"the model": model})
        self._out, self._scheduler = out, options.get("scheduler")
        self._models = models = Models.load(model)
        self._many = models.fleet is not None
        reading = models.continued(given)
        check_scheduler(self._scheduler, reading)
        if not (models.apart or _has_label(models.shared)):
            raise Place(str(model)).error("the model has had no label yet, so it cannot predict")
        bookmark = None if self._many else models.shared.bookmark
        self._feed = Feed(rows, reading, bookmark=bookmark, learning=False)
        self.live = self._feed.rows.reader.live
        numbers = range(1, (models.typical.handle.target_count or 1) + 1)
        classes = reading.classes if reading.task == "classification" else None
        targets = reading.targets or list(map(str, numbers))
        models.tell(validated(Known, options), replace(self._feed.reading, targets=targets))
        columns = targets, classes, self._feed.reading.by, bool(reading.status)
        self._layout = Layout(*columns, told=models.shared.handle.knowledge)
        self._census = Census(())
        self._together = None
        if models.sharing:
            now = max(models.saved(name).bookmark.last for name in models.devices)
            whole, inputs = models.shared.handle, reading.inputs or ()
            self._together = PredictingTogether(whole, self._feed.rows.name, inputs, now)
        self.runner = Runner(self._start, [FailureLog(), self._census], self._together)

    def run(self, show: Callable[[float], None]) -> list[str]:
        """Write the predictions, and return what there is to say of them."""
        devices, file = Devices(self._feed, self._models, resumes=True), self._feed.rows.reader.file
        with (
            spreading(self._models.apart, self._scheduler) as spread,
            predictions_file(self._out, self.live) as text,
        ):
            writer = PredictionsWriter(text, self._layout)
            self.runner.sinks.append(Predictions(self._layout, writer.add))
            self.runner.run(devices, spread, lambda: show(file.progress))
        return self._remarks()

    def _start(self, name: str) -> Seat:
        saved, survives = self._models.saved(name), OF_A_DEVICE if self._many else ()
        if self._together:
            return Seat(name, saved.handle, self._feed.rows.name, survives)
        seat = Predictor(name, saved.handle, self._feed.rows.name, survives, saved.bookmark.last)
        if not self._can_predict(name):
            seat.error = Place(str(saved.path)).error("it has learned no label of this device")
        return seat

    def _can_predict(self, name: str) -> bool:
        models = self._models
        return not models.apart or (name in models.devices and _has_label(models.saved(name)))

    def _remarks(self) -> list[str]:
        seats = self.runner.seats
        rows = counted(sum(seat.answered for seat in seats.values()), "row")
        devices = counted(sum(map(self._can_predict, seats)), "device")
        remarks = [f"Predicted {rows} of {self._feed.rows.name}{f', for {devices}' * self._many}."]
        remarks += notes(self._feed)
        if self._census.reasons():
            remarks += self._census.status_lines()
        past = sum(each.past.count for each in seats.values() if isinstance(each, Predictor))
        if past := self._together.past.count if self._together else past:
            last = f"the model's last, at {self._models.shared.bookmark.stamp}"
            if self._many:
                last = "the fleet's last" if self._together else "their device's last"
            remarks.append(
                f"Rows from before {last}: {past:,}. They were answered as if they came next, and "
                "are no fair test if it has learned them."
            )
        return [*remarks, *failure_lines(self.runner.failures)]


def _has_label(saved: Saved) -> bool:
    return bool(saved.model.counts["labels"] or saved.model.counts["waiting"])
