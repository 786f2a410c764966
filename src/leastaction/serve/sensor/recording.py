"""What a sensor puts into its history: rows with their replies, and what a model's file brings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from leastaction.models.handle import labelled
from leastaction.monitor.checkup import Monitored, shown
from leastaction.monitor.log import LABEL, TIME
from leastaction.monitor.trace import moments
from leastaction.runs.seats import Answered, Late
from leastaction.runs.sinks.health import Healths
from leastaction.runs.sinks.sink import Sink
from leastaction.serve.history.history import AnsweredRows, History
from leastaction.serve.history.tables import Edit
from leastaction.serve.sensor.replies import Replies
from leastaction.tables.batches import Batch
from leastaction.tables.reading import Reading


class Recorder(Sink):
    """It follows the sink of the replies. `cells` are the request's columns."""

    def __init__(
        self, history: History, reading: Reading, healths: Healths, replies: Replies
    ) -> None:
        self._history, self._healths, self._replies = history, healths, replies
        self._targets = reading.targets
        self._others = {*reading.by, *(reading.time or ()), *reading.of_labels}
        self._time = "row time" if "time" in [*(reading.inputs or ()), *self._targets] else "time"
        self.cells: Mapping[str, Sequence[str]] = {}
        self.zoned: dict[str, bool] = {}  # whether each device's dates are UTC

    def answered(self, name: str, rows: Answered) -> None:
        batch, stamps = rows.batch, _stamps(rows.batch.t, self.zoned[name])
        numbers = dict(zip(batch.names, batch.X.T.tolist(), strict=True))
        cells: dict[str, Sequence[str | None]] = {self._time: list(map(str, stamps))}
        for column, sent in self.cells.items():
            if column in numbers:
                cells[column] = _texts(numbers[column])
            elif column not in self._others:
                cells[column] = [sent[line] for line in batch.lines]
        given = [self._replies.reply[line] for line in batch.lines]
        self._history.add_rows(
            name, AnsweredRows(self._healths[name].trace.like(*rows), given, cells)
        )
        if (present := labelled(batch.Y)).any():
            for row, target in np.argwhere(present).tolist():
                outcome = "stopped" if batch.stops is not None and batch.stops[row] else "learned"
                self.edited(name, batch.part(slice(row, row + 1)), target, outcome)

    def late(self, name: str, rows: Late) -> None:
        if rows.answered:
            self.answered(name, rows.answered)

    def edited(
        self, name: str, label: Batch, target: int, outcome: str, user: str | None = None
    ) -> None:
        """`label` has one sample."""
        weight, window = float(label.weights[0]), float(label.windows[0])
        terms = label.Y.reshape(-1).tolist()[target], weight, window
        if outcome == "retracted" or not weight:
            terms = None, 1.0, 0.0
        sample = self._targets[target], moments(label.t)[0], _stamps(label.t, self.zoned[name])[0]
        self._history.add_edit(Edit(name, *sample, *terms, user, outcome))

    def became(self, name: str, time: float, target: int, outcome: str) -> None:
        """What has become of a label since it was taken."""
        edit = Edit(name, self._targets[target], time, None, None, 1.0, 0.0, None, outcome)
        self._history.add_edit(edit, only_state=True)

    def take_over(self, name: str, one: Monitored) -> None:
        """The latest answers and labels in a model's file, if the history lacks them."""
        trace = one.log.trace
        if len(trace):
            had = self._history.recall(name, trace.classes, trace.times[0], trace.times[-1])
            if len(new := trace.without(had)):
                self._history.add_rows(name, AnsweredRows(new))
        for target, own in zip(self._targets, one.log.labels, strict=True):
            values = own[:, LABEL] if trace.classes is None else trace.named(own[:, LABEL])
            for time, value in zip(own[:, TIME].tolist(), values.tolist(), strict=True):
                sample = name, target, time, shown(one, time)
                self._history.add_edit(Edit(*sample, value, 1.0, 0.0, None, "learned", sent=False))


def _texts(numbers: list[float]) -> list[str | None]:
    """As text, which SQLite's JSON does not round. `repr` would take three times as long."""
    return [None if x == "NaN" else x for x in to_json(numbers)[1:-1].decode().split(",")]


def _stamps(t: NDArray[Any], zoned: bool) -> list[Any]:
    """Numbers, or dates in ISO 8601."""
    if t.dtype.kind != "M":
        return list(t.tolist())
    texts = np.datetime_as_string(t, "us").tolist()
    return [text.removesuffix(".000000") + "Z" * zoned for text in texts]
