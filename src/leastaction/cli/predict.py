"""`leastaction predict`: a file through a saved model, which learns nothing from it."""

import copy
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from leastaction.cli.messages import notices, progress_bar
from leastaction.cli.rows import answered, predictions_file
from leastaction.cli.saved import Saved
from leastaction.tables.account import counted, notes
from leastaction.tables.batches import Batch, Item, Seen, Skipped
from leastaction.tables.feed import Feed
from leastaction.tables.place import Place
from leastaction.tables.predictions import PredictionsWriter
from leastaction.tables.reading import Reading


def predict_file(file: Path, given: Reading, saved: Saved, predictions: Path) -> list[str]:
    """Write the predictions, and return what there is to say of them."""
    reading, model = saved.continued(given), saved.model
    if not (model.counts["labels"] or model.counts["waiting"]):
        raise Place(str(saved.path)).error("the model has had no label yet, so it cannot predict")
    targets = target_names(reading, model)
    classes = reading.classes if reading.task == "classification" else None
    with ExitStack() as stack:
        stack.enter_context(notices())
        feed = Feed(file, reading, bookmark=saved.bookmark, learning=False)
        source, run = feed.rows.source, Prediction(saved, feed.rows.name)
        writer = stack.enter_context(predictions_file(predictions, targets, classes, source.live))
        run.sinks.append(writer)
        wanted = not source.live and str(predictions) != "-"
        show_progress = stack.enter_context(progress_bar(wanted, "Predicting"))
        for item in feed.batches():
            run.take(item)
            show_progress(source.file.progress)
    remarks = [f"Predicted {counted(run.rows, 'row')} of {source.name}.", *notes(feed)]
    if run.past.rows:
        remarks.append(
            f"Rows from before the model's last, at {saved.bookmark.stamp}: {run.past.rows:,}. "
            "They were answered as if they came next, and are no fair test if it has learned them."
        )
    return remarks


def target_names(reading: Reading, model: Any) -> list[str]:
    count = getattr(model, "_targets", 1) or 1
    return reading.targets or [str(number) for number in range(1, count + 1)]


class Prediction:
    """A saved model that answers a feed's items one by one, and tells its sinks."""

    def __init__(self, saved: Saved, file: str) -> None:
        self._model, self._file = saved.model, file
        self.past, self.rows = _Past(saved), 0
        self.sinks: list[PredictionsWriter] = []

    def take(self, item: Item) -> None:
        if isinstance(item, Skipped):
            for sink in self.sinks:
                sink.skip([item.stamp])
            return
        assert isinstance(item, Batch | Seen)
        asked, batch = self.past.moved(item.rows) if isinstance(item, Seen) else (self._model, item)
        answers = answered(asked, batch, self._file)
        self.rows += len(batch.stamps)
        for sink in self.sinks if batch.stamps else ():
            sink.add(batch, answers, getattr(self._model, "classes", ()))


class _Past:
    """Time cannot go back, so earlier rows are moved to the present of a copy of the model."""

    def __init__(self, saved: Saved) -> None:
        self._model, self._now = copy.deepcopy(saved.model), saved.bookmark.last
        self._first: Any = None
        self.rows = 0

    def moved(self, batch: Batch) -> tuple[Any, Batch]:
        self._first = batch.t[0] if self._first is None else self._first
        self.rows += len(batch.t)
        return self._model, batch._replace(t=self._now + (batch.t - self._first))
