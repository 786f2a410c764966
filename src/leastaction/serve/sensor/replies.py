"""Answers as JSON objects, with the columns of the predictions file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from leastaction.models.answers import Answers
from leastaction.models.handle import Knowledge
from leastaction.runs.seats import Answered, Late
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.batches import Batch
from leastaction.tables.output.predictions import Layout
from leastaction.tables.reading import Reading
from leastaction.tables.values.times import EPOCHS

Reply = list[dict[str, Any]]

_ENDS = "lower", "upper", "ahead_lower", "ahead_upper"


class Replies(Sink):
    """Puts each answer in its row's place in `reply`."""

    def __init__(self, reading: Reading, told: Knowledge) -> None:
        self._reading = reading
        self._worded = reading.time_format not in ("number", "excel", *EPOCHS)
        self._layout = Layout(reading.targets, None, [], status=True, told=told)
        self.reply: Reply = []

    def answered(self, name: str, rows: Answered) -> None:
        self.add(name, *rows)

    def late(self, name: str, rows: Late) -> None:
        if rows.answered:
            self.add(name, *rows.answered)

    def add(self, name: str, batch: Batch, answers: Answers, classes: Sequence[Any]) -> None:
        layout = self._layout
        if answers.lower is None or answers.upper is None:
            every = list(dict.fromkeys([*self._reading.classes, *classes]))
            layout = Layout(self._reading.targets, every, [], status=True)
        else:  # JSON has no infinity
            ends = {name: getattr(answers, name) for name in _ENDS}
            wide = {name: x for name, x in ends.items() if x is not None and np.isinf(x).any()}
            answers = answers._replace(
                **{x: np.where(np.isinf(y), np.nan, y) for x, y in wide.items()}
            )
        cells = layout.answered(self.times(batch), answers, classes)
        for line, row in zip(batch.lines, zip(*cells, strict=True), strict=True):
            self.reply[line] = dict(zip(layout.header, row, strict=True))
        for column in self._reading.by:
            title = f"{column}.1" if column in layout.header else column
            for line in batch.lines:
                self.reply[line][title] = name

    def times(self, batch: Batch) -> Sequence[object]:
        """As they were sent: dates as text, and numbers as numbers."""
        return batch.stamps if self._worded else [self._number(str(x)) for x in batch.stamps]

    def _number(self, stamp: str) -> object:
        for kind in int, float:
            with suppress(ValueError):
                return kind(stamp.replace(self._reading.decimal or ".", "."))
        return stamp
