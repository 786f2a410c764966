"""One device's objects as a model takes them, with the rows that it has had set apart."""

import copy
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.native.state import Floats, Ints
from leastaction.runs.trace import Trace, moments
from leastaction.serve.limits import REQUEST, RefusalError
from leastaction.tables.batches import Batch, Converter, Skipped
from leastaction.tables.bookmark import Bookmark, to_plain
from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import Numbers
from leastaction.tables.values.dates import ORDERS
from leastaction.tables.values.times import Times
from leastaction.tables.values.weights import weights

_ISO = re.compile(r"\d{4}-\d\d-\d\dT\d")
_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$")
_HOUR = np.timedelta64(1, "h")


class Rows(NamedTuple):
    """Some rows that have been read, and have changed nothing yet."""

    new: Batch | None
    again: tuple[Batch, Answers] | None  # those that were sent before, with their first answers
    converter: Converter  # as it is after the new ones


class Intake:
    def __init__(self, reading: Reading, bookmark: Bookmark, trace: Trace) -> None:
        self._reading, self.bookmark, self.trace = reading, bookmark, trace
        marked = replace(reading, decimal=reading.decimal or ".")
        self._converter = Converter(marked, ".", ordered=False, live=True)
        if bookmark.clock:
            self._converter.times.state = bookmark.clock
        # The time of the model's last row, as `moments` has it.
        self.last = -np.inf if bookmark.time is None else moments(np.array([bookmark.last]))[0]

    @property
    def reading(self) -> Reading:
        """As it is saved. JSON shows nothing of the decimal mark of the next file."""
        return replace(self._converter.reading, decimal=self._reading.decimal)

    def rows(self, chunk: Chunk) -> Rows:
        """A row with the time and the inputs of one that was answered is that row again."""
        batch, converter = self._converted(chunk)
        times = moments(batch.t)
        places = self._places(batch, converter) if self._may_repeat(times) else None
        if places is None or (places < 0).all():
            self._check_order(batch, times)
            return Rows(batch, None, converter)
        old, new = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        again = self._converted(chunk.take(old.tolist()))[0] if new.size else batch
        if (changed := self.trace.brings_labels(places[old], again.Y)).any():
            cause = "it was answered before without this label; send that to /labels"
            raise RefusalError(cause, again.lines[int(changed.argmax())])
        first = again, self.trace.answers(places[old])
        if not new.size:
            return Rows(None, first, self._converter)
        batch, converter = self._converted(chunk.take(new.tolist()))
        self._check_order(batch, moments(batch.t))
        return Rows(batch, first, converter)

    def move_on(self, batch: Batch, converter: Converter) -> None:
        """The model has had these rows. For a later file, all rows up to their time are seen."""
        self._converter, self.last = converter, moments(batch.t[-1:])[0]
        time, stamp, files = to_plain(batch.t[-1]), str(batch.stamps[-1]), self.bookmark.files
        self.bookmark = Bookmark(time, stamp, sys.maxsize, files=files, clock=converter.times.state)

    def labels(self, chunk: Chunk, time: list[str], weight: str, window: str) -> Batch:
        """Given the names of their columns. One with a weight of 0 keeps its value."""
        own = self._converter.reading
        shared = "task", "classes", "time_format", "timezone", "na", "decimal"
        reading = Reading(own.targets, time, [], sample_window=window)
        reading = replace(reading, **{name: getattr(own, name) for name in shared})
        converter = Converter(reading, ".", ordered=False, live=True)
        converter.times = self.times
        batch = _whole(converter, chunk, chunk.cells[time[0]][0])
        assert batch.window is not None
        if own.sample_window and not own.window_column:
            usual = converter.times.length(own.sample_window, "--sample-window")
            batch.window[np.isnan(batch.window)] = usual
        return batch._replace(weight=weights(chunk.column(weight), Numbers(own.decimal, own.na)))

    @property
    def times(self) -> Times:
        """A reader of its own, for times in no order."""
        return self._converter.times.afresh()

    def time_of(self, cell: str, times: Times) -> Any:
        with _in_form_of(cell, times):
            return times.read(_column([cell]), self._converter.decimal)[0]

    def check(self, chunk: Chunk, times: Times) -> None:
        """Refuse rows whose cells cannot be read."""
        converter, time = copy.copy(self._converter), self._reading.time
        assert time
        converter.times = copy.copy(times)
        _whole(converter, chunk, chunk.cells[time[0]][0])

    def know_classes(self, names: list[str]) -> None:
        """So that a row which spells one of them otherwise has the same class."""
        self._converter.classes.include(names)

    def _converted(self, chunk: Chunk) -> tuple[Batch, Converter]:
        converter, time = copy.copy(self._converter), self._reading.time
        assert time
        return _whole(converter, chunk, chunk.cells[time[0]][0]), converter

    def _may_repeat(self, times: Floats) -> bool:
        return bool(self._reading.timezone or times.min() <= self.last)

    def _places(self, batch: Batch, converter: Converter) -> Ints:
        """Where the clocks go back, a row that is sent again reads as an hour later."""
        places = self.trace.places(batch)
        if self._reading.timezone and converter.times.form in ORDERS:
            earlier = self.trace.places(batch._replace(t=batch.t - _HOUR))
            for row in np.flatnonzero((places < 0) & (earlier >= 0)).tolist():
                both: NDArray[Any] = batch.t[row] - _HOUR * np.arange(2)
                wall = converter.times.local(both, _column([]))
                if wall[0] == wall[1] and not _OFFSET.search(str(batch.stamps[row])):
                    places[row] = earlier[row]
        return places

    def _check_order(self, batch: Batch, times: Floats) -> None:
        known = self.trace.times
        if times[0] <= self.last and not (known.size and known[0] <= times[0] <= known[-1]):
            raise RefusalError(
                f"{quoted(str(batch.stamps[0]))} is not after the model's last row, at "
                f"{quoted(self.bookmark.stamp)}, and no answer is kept for that time",
                batch.lines[0],
            )
        if times[0] < self.last:
            raise backwards(batch, 0, self.bookmark.stamp)
        if len(times) > 1 and (back := times[1:] < times[:-1]).any():
            raise backwards(batch, int(back.argmax()) + 1, batch.stamps[int(back.argmax())])


def _column(cells: list[str]) -> Column:
    return Column(REQUEST, "time", cells, range(len(cells)))


def backwards(batch: Batch, row: int, before: object, advice: str = "") -> RefusalError:
    cause = f"time goes backwards, from {quoted(str(before))} to {quoted(str(batch.stamps[row]))}"
    return RefusalError(cause + advice, batch.lines[row])


def _whole(converter: Converter, chunk: Chunk, first: str) -> Batch:
    """All the rows, or else the first fault. `first` is the first row's time."""
    with _in_form_of(first, converter.times):
        for item in converter.convert(chunk):
            if isinstance(item, Skipped):
                raise item.error
            batch = item  # only a bad row parts a chunk
    return batch


@contextmanager
def _in_form_of(cell: str, times: Times) -> Iterator[None]:
    """Dates may be in ISO 8601, whatever form the model's tables had."""
    form = times.form
    if times.dated and form not in ORDERS and _ISO.match(cell):
        times.form = "ymd"
    try:
        yield
    finally:
        times.form = form
