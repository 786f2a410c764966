"""Seats for `predict`, which answer rows from before the model's last as if they came next."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from leastaction.models.answers import Answers
from leastaction.models.handle import Handle
from leastaction.native.state import Ints
from leastaction.runs.seats import Answered, Errors, Seat, answer
from leastaction.runs.together import Together
from leastaction.tables.batches import Batch, Item, Seen


class PastRows:
    """Time cannot go back, so such rows are moved on to `now`, for a copy of the model."""

    def __init__(self, model: Handle, now: Any) -> None:
        self.model, self.now = copy.deepcopy(model), now
        self.count = 0
        self._first: Any = None  # the time of the first of them

    def moved(self, rows: Batch) -> Batch:
        self._first = rows.t[0] if self._first is None else self._first
        self.count += len(rows.t)
        return rows._replace(t=self.now + (rows.t - self._first))


class Predictor(Seat):
    """`now` is the time of the model's last row. The feed gives it no labels."""

    def __init__(self, name: str, model: Handle, file: str, survives: Errors, now: Any) -> None:
        super().__init__(name, model, file, survives)
        self.past = PastRows(model, now)

    def compared(self, item: Item) -> None:
        """It never back-fills."""

    def _take(self, item: Item) -> Answered | None:
        if not isinstance(item, Seen):
            return super()._take(item)
        twin, rows = self.past.model, self.past.moved(item.rows)
        return Answered.of(twin, rows, answer(twin, rows, self._file))


class PredictingTogether(Together):
    """The same for devices that share one model."""

    def __init__(self, whole: Handle, file: str, columns: Sequence[str], now: Any) -> None:
        super().__init__(whole, file, columns)
        self.past = PastRows(whole, now)

    def _rows_of(self, seat: Seat, item: Item) -> Batch | None:
        if isinstance(item, Seen) and seat.error is None:
            return item.rows
        return super()._rows_of(seat, item)

    def _answer(self, rows: Batch, devices: Ints) -> Answers:
        count, parts = int(np.searchsorted(rows.t, self.past.now, "right")), []
        if count:
            self.past.model.have_room(self._whole.room)
            twin = Together(self.past.model, self._file, self._columns)
            parts.append(twin._answer(self.past.moved(rows.part(slice(count))), devices[:count]))
        if count < len(rows.t):
            parts.append(super()._answer(rows.part(slice(count, None)), devices[count:]))
        return Answers.joined(parts)
