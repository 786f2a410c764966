"""One device's objects as a model takes them, with the rows that it has had set apart."""

import copy
import re
import sys
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.native.state import Floats, Ints
from leastaction.runs.sinks.trace import Trace, moments
from leastaction.serve.limits import REQUEST, RefusalError
from leastaction.tables.batches import Batch, Converter, Skipped
from leastaction.tables.bookmark import Bookmark, to_plain
from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import Numbers, if_missing, is_blank, is_status, is_word
from leastaction.tables.values.measures import OTHER_WORDS
from leastaction.tables.values.times import EPOCHS, Times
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
        self._converter = _converter(reading)
        self._held = reading.held
        if bookmark.clock:
            self._converter.times.state = bookmark.clock
        # The time of the model's last row, as `moments` has it.
        self.last = -np.inf if bookmark.time is None else moments(np.array([bookmark.last]))[0]

    @property
    def reading(self) -> Reading:
        """As it is saved. JSON shows nothing of the decimal mark of the next file."""
        return replace(self._converter.reading, decimal=self._reading.decimal, held=self._held)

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
        self._converter, self.last, self._held = converter, moments(batch.t[-1:])[0], {}
        time, stamp, files = to_plain(batch.t[-1]), str(batch.stamps[-1]), self.bookmark.files
        self.bookmark = Bookmark(time, stamp, sys.maxsize, files=files, clock=converter.times.state)

    def labels(self, chunk: Chunk, time: list[str], weight: str, window: str) -> Batch:
        """Given the names of their columns. One with a weight of 0 keeps its value."""
        own = self._converter.reading
        shared = "task", "classes", "time_format", "timezone", "na", "decimal", "units"
        reading = Reading(own.targets, time, [], sample_window=window)
        reading = replace(reading, **{name: getattr(own, name) for name in shared})
        converter = _converter(reading)
        converter.times = self.times
        batch = _whole(converter, chunk, time)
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
        return times.read(_column([cell]), self._converter.decimal)[0]

    def check(self, chunk: Chunk, times: Times) -> None:
        """Refuse rows whose cells cannot be read."""
        converter = copy.copy(self._converter)
        converter.times = copy.copy(times)
        _whole(converter, chunk, self._reading.time or [])

    def know_classes(self, names: list[str]) -> None:
        """So that a row which spells one of them otherwise has the same class."""
        self._converter.classes.include(names)

    def _converted(self, chunk: Chunk) -> tuple[Batch, Converter]:
        converter = copy.copy(self._converter)
        return _whole(converter, chunk, self._reading.time or []), converter

    def _may_repeat(self, times: Floats) -> bool:
        return bool(self._reading.timezone or times.min() <= self.last)

    def _places(self, batch: Batch, converter: Converter) -> Ints:
        """Where the clocks go back, a row that is sent again reads as an hour later."""
        places = self.trace.places(batch)
        if self._reading.timezone and converter.times.form not in EPOCHS:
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


def _converter(reading: Reading) -> Converter:
    """Dates may be in ISO 8601, whatever form the model's tables had. No unit may be new."""
    marked = replace(reading, decimal=reading.decimal or ".")
    converter, form = Converter(marked, ".", ordered=False, live=True), reading.time_format or ""
    converter.times = Times(form, reading.timezone, gridded=not form.startswith("%Y-%d"))
    plain = [name for name in (*reading.numeric, *reading.targets) if name not in reading.units]
    converter.habits.units = dict.fromkeys(plain, "")
    return converter


def _whole(converter: Converter, chunk: Chunk, time: list[str]) -> Batch:
    """All the rows, or else the first fault. The first of several columns may hold a whole time."""
    alone = len(time) > 1 and all(map(_ISO.match, chunk.cells[time[0]]))
    alone = alone and all(cell == "NA" for name in time[1:] for cell in chunk.cells[name])
    converter.read_time_from(time[:1] if alone else time)
    for item in converter.convert(chunk):
        if isinstance(item, Skipped):
            raise item.error
        batch = item  # only a bad row parts a chunk
    if converter.habits.words:
        _check_words(converter.habits.words, chunk)
        converter.habits.words = Counter()
    return batch


def _check_words(words: Counter[tuple[str, str]], chunk: Chunk) -> None:
    """A file's summary counts the words among its numbers, but here nobody would see that."""
    for name in dict.fromkeys(name for name, _ in words):
        for row, cell in enumerate(map(str.strip, chunk.cells[name])):
            counted = (name, cell) in words or ((name, OTHER_WORDS) in words and is_word(cell))
            if counted and not is_status(cell) and not is_blank(cell):
                cause = f"{quoted(cell)} is not a number; {if_missing(cell)}"
                raise chunk.column(name).error(row, cause)
