"""`leastaction predict`: a file through a saved model, which learns nothing from it."""

import copy
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from leastaction.cli.messages import notices, progress_bar
from leastaction.cli.rows import answered, predictions_file
from leastaction.cli.saved import Saved
from leastaction.tables.account import counted, notes
from leastaction.tables.batches import Batch, Seen, Skipped
from leastaction.tables.feed import Feed
from leastaction.tables.output import check_apart
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading


def predict_file(file: Path, given: Reading, path: Path, predictions: Path) -> list[str]:
    """Write the predictions, and return what there is to say of them."""
    check_apart({"--predictions": predictions}, {"the input": file, "the model": path})
    saved = Saved.read(path)
    reading, model = saved.continued(given), saved.model
    if not (model.counts["labels"] or model.counts["waiting"]):
        raise Place(str(path)).error("the model has had no label yet, so it cannot predict")
    count = getattr(model, "_targets", 1)
    targets = reading.targets or [str(number) for number in range(1, count + 1)]
    classes = reading.classes if reading.task == "classification" else None
    with ExitStack() as stack:
        stack.enter_context(notices())
        feed = Feed(file, reading, bookmark=saved.bookmark, learning=False)
        source, past, rows = feed.rows.source, _Past(saved), 0
        writer = stack.enter_context(predictions_file(predictions, targets, classes, source.live))
        wanted = not source.live and str(predictions) != "-"
        show_progress = stack.enter_context(progress_bar(wanted, "Predicting"))
        for item in feed.batches():
            if isinstance(item, Skipped):
                writer.skip([item.stamp])
                continue
            assert isinstance(item, Batch | Seen)
            asked, batch = past.moved(item.rows) if isinstance(item, Seen) else (model, item)
            answers = answered(asked, batch, source.name)
            if batch.stamps:
                writer.add(batch, answers, getattr(model, "classes", ()))
                rows += len(batch.t)
            show_progress(source.file.progress)
    remarks = [f"Predicted {counted(rows, 'row')} of {source.name}.", *notes(feed)]
    if past.rows:
        remarks.append(
            f"Rows from before the model's last, at {saved.bookmark.stamp}: {past.rows:,}. They "
            "were answered as if they came next, and are no fair test if it has learned them."
        )
    return remarks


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
