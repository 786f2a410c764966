"""One device's objects as a model takes them, with the rows that it has had set apart."""

import bisect
import copy
import re
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.models.handle import Handle
from leastaction.monitor.trace import Trace, moments
from leastaction.native.state import Ints
from leastaction.runs.late import FORGOTTEN, LACKING, kinds_of
from leastaction.serve.limits import REQUEST, RefusalError
from leastaction.tables.batches import Batch, Converter, Skipped
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import Numbers, if_missing, is_blank, is_status, is_word
from leastaction.tables.values.measures import OTHER_WORDS
from leastaction.tables.values.times import Times
from leastaction.tables.values.weights import weights
from leastaction.tables.values.zones import REPEATED, may_come_twice

_ISO = re.compile(r"\d{4}-\d\d-\d\dT\d")


class ReadRows(NamedTuple):
    """A device's rows of one request, which have been read and have changed nothing yet."""

    fresh: Batch | None  # those that the model has not had, in the order of time
    behind: int  # how many of them are from before its last row
    again: tuple[Batch, Answers] | None  # those that were sent before, with their first answers
    converter: Converter  # as it is after the fresh ones

    @property
    def late(self) -> Batch | None:
        return self.fresh.part(slice(self.behind)) if self.fresh and self.behind else None

    @property
    def new(self) -> Batch | None:
        if self.fresh is None or self.behind == len(self.fresh.t):
            return None
        return self.fresh.part(slice(self.behind, None)) if self.behind else self.fresh


class Intake:
    """Until a device has had a row, its `model` is the one that it will share or start from.

    `recall` gives the device's answers between two times, and one more on each side.
    """

    def __init__(
        self,
        model: Handle,
        reading: Reading,
        bookmark: Bookmark,
        recall: Callable[[float, float], Trace],
    ) -> None:
        self.model, self._reading, self.bookmark, self._recall = model, reading, bookmark, recall
        self.has_moved = False  # whether it has had a row later than those of its model's file
        self._converter = _converter(reading)
        if bookmark.clock:
            self._converter.times.resume(bookmark.clock, bookmark.last)
        # The most by which its rows have been ahead of the computer's clock, if that is known.
        self.lead = 0.0 if bookmark.zoned else -np.inf
        # The time of the model's last row, as `moments` has it.
        self.last = -np.inf if bookmark.time is None else moments(np.array([bookmark.last]))[0]

    @property
    def reading(self) -> Reading:
        """As it is saved. JSON shows nothing of the decimal mark of the next file."""
        held = {} if self.has_moved else self._reading.held
        return replace(self._converter.reading, decimal=self._reading.decimal, held=held)

    def rows(self, chunk: Chunk, last: float) -> ReadRows:
        """A row with the time and the inputs of one that was answered is that row again.

        `last` is the time of the model's last row, whichever device had it.
        """
        batch, converter = self._converted(chunk)
        t = self._unfolded(chunk, batch, last) if self._reading.timezone else batch.t
        times = moments(t)
        if times[0] > last and (t == batch.t).all() and (t[1:] >= t[:-1]).all():
            return ReadRows(batch, 0, None, converter)
        trace = self._recall(times.min(), times.max())
        places, again = trace.places(batch._replace(t=t)), None
        old, fresh = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        if old.size:
            batch = self._converted(chunk.take(old.tolist()), t[old])[0]
            if (changed := trace.brings_labels(places[old], batch.Y)).any():
                cause = "it was answered before without this label; send that to /labels"
                raise RefusalError(cause, batch.lines[int(changed.argmax())])
            again = batch, trace.answers(places[old])
        if not fresh.size:
            return ReadRows(None, 0, again, self._converter)
        fresh = fresh[np.argsort(times[fresh], kind="stable")]
        zoned, *latest = converter.times.zoned, *self._converter.times.state[1:]
        batch, converter = self._converted(chunk.take(fresh.tolist()), t[fresh])
        if self._reading.timezone:  # the next local time follows the latest, and not the last sent
            latest = np.union1d(latest, batch.t.astype("datetime64[us]").view(np.int64)).tolist()
        converter.times.state = zoned, *latest[-2:]
        self._check_lacking(batch, fresh, last, trace)
        if converter.times.zoneless:
            self._check_hours(batch, last)
        return ReadRows(batch, int((times[fresh] < last).sum()), again, converter)

    def move_on(self, batch: Batch, converter: Converter, now: float) -> None:
        """The model has had these rows. For a later file, all rows up to the latest are seen."""
        self._converter = converter
        if (last := moments(batch.t[-1:])[0]) < self.last:
            return
        self.last, self.has_moved, self.lead = last, True, max(self.lead, last - now)
        moved = self.bookmark.after(batch, converter.times.state)
        self.bookmark = moved._replace(ties=sys.maxsize, keys=(), position=0)

    def labels(self, chunk: Chunk, time: list[str], weight: str, window: str) -> Batch:
        """Given the names of their columns. One with a weight of 0 keeps its value."""
        own = self._converter.reading
        reading = replace(own.of_times_alone(), time=time, sample_window=window)
        converter = _converter(
            replace(reading, targets=own.targets, task=own.task, classes=own.classes)
        )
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
        if self.model.rows == 1:
            converter.inputs.reconsider(chunk)
        _whole(converter, chunk, self._reading.time or [])

    def know_classes(self, names: list[str]) -> None:
        """So that a row which spells one of them otherwise has the same class."""
        self._converter.classes.include(names)

    def _converted(self, chunk: Chunk, t: NDArray[Any] | None = None) -> tuple[Batch, Converter]:
        converter = copy.copy(self._converter)
        if self.model.rows == 1:
            converter.inputs.reconsider(chunk)
        return _whole(converter, chunk, self._reading.time or [], t), converter

    def _kinds(self, batch: Batch, last: float) -> NDArray[np.str_]:
        """What the model makes of each row, as it would of a file's."""
        if last == -np.inf:
            return np.full(len(batch.t), "taken")
        kinds = kinds_of(self.model, batch)
        if self.bookmark.time is None:  # the rows that the model holds are other devices'
            kinds[np.isin(kinds, ["seen", "other_inputs"])] = "taken"
        return kinds

    def _unfolded(self, chunk: Chunk, batch: Batch, last: float) -> NDArray[Any]:
        """The times, with each of an hour that comes twice in the pass where it belongs."""
        times, decimal = self._converter.times, self._converter.decimal
        column = chunk.joined(_time_columns(chunk, self._reading.time or []))
        passes = [times.afresh(fold).read(column, decimal) for fold in (0, 1)]
        t, twice = batch.t.copy(), passes[0] != passes[1]
        if not twice.any():
            return t
        other = np.where(t == passes[0], passes[1], passes[0])
        both = moments(np.concatenate(passes))
        trace = self._recall(both.min(), both.max())
        known, known_other = (self._has_had(batch._replace(t=x), last, trace) for x in (t, other))
        held = np.union1d(trace.times, [-np.inf, self.last]).tolist()
        for row, (first, second) in enumerate(zip(*map(moments, passes), strict=True)):
            if twice[row] and not known[row]:
                if known_other[row]:
                    t[row] = other[row]
                elif first != held[-1]:  # or else the reader has told a tie from the next hour
                    live = first < held[-1] <= second
                    t[row] = passes[int(live or _gap(held, second) > _gap(held, first))][row]
            bisect.insort(held, moments(t[row : row + 1])[0])
        return t

    def _has_had(self, batch: Batch, last: float, trace: Trace) -> NDArray[np.bool_]:
        untraced = moments(batch.t) < trace.times.min(initial=np.inf)
        seen = untraced & (self._kinds(batch, last) == "seen")
        return np.asarray(seen | (trace.places(batch) >= 0))

    def _check_hours(self, batch: Batch, last: float) -> None:
        """With no zone, the second pass of an hour cannot be told from late rows."""
        for row in np.flatnonzero(moments(batch.t) < last).tolist():
            if may_come_twice(batch.t[row], self.model.model.spacing):
                raise refusal_of(batch, row, REPEATED)

    def _check_lacking(self, batch: Batch, places: Ints, last: float, trace: Trace) -> None:
        """Rows may share a time only if they follow one another, here or as the model's last."""
        times = moments(batch.t)
        tied = np.where(times == last, "taken", "other_inputs")
        kinds = np.where(np.isin(times, trace.times), tied, self._kinds(batch, last))
        kinds[1:][(np.diff(times) == 0) & (np.diff(places) != 1)] = "other_inputs"
        if (lacking := np.isin(kinds, LACKING)).all():
            return
        row = int(lacking.argmin())
        if kinds[row] in ("before_first_row", FORGOTTEN):
            cause = self.model.beyond_in_words(batch.t[row], "--buffer")
        elif kinds[row] == "seen":
            cause = "is among the rows that the model has had, and no answer is kept for that time"
        else:
            cause = "is the time of another row, which came before with other inputs"
            if self._converter.times.zoneless:
                cause += "; if the clocks went back, the model needs --timezone or UTC offsets"
        raise refusal_of(batch, row, cause)


def refusal_of(batch: Batch, row: int, cause: str) -> RefusalError:
    """`cause` is said of the row's time."""
    return RefusalError(f"{quoted(str(batch.stamps[row]))} {cause}", batch.lines[row])


def _gap(held: list[float], time: float) -> float:
    """The length of the gap in which a time lies, or 0 if it is held. `held` begins with −∞."""
    place = bisect.bisect_left(held, time)
    after = held[place] if place < len(held) else np.inf
    return 0.0 if after == time else after - held[place - 1]


def _column(cells: list[str]) -> Column:
    return Column(REQUEST, "time", cells, range(len(cells)))


def _converter(reading: Reading) -> Converter:
    """Dates may be in ISO 8601, whatever form the model's tables had. No unit may be new."""
    marked = replace(reading, decimal=reading.decimal or ".")
    converter, form = Converter(marked, ".", ordered=False, live=True), reading.time_format or ""
    gridded = not form.startswith("%Y-%d")
    converter.times = Times(form, reading.timezone, gridded, reading.zoned_after)
    plain = [name for name in (*reading.numeric, *reading.targets) if name not in reading.units]
    converter.column_notes.units = dict.fromkeys(plain, "")
    return converter


def _time_columns(chunk: Chunk, time: list[str]) -> list[str]:
    """The first of several columns may hold a whole time."""
    alone = len(time) > 1 and all(map(_ISO.match, chunk.cells[time[0]]))
    alone = alone and all(cell == "NA" for name in time[1:] for cell in chunk.cells[name])
    return time[:1] if alone else time


def _whole(
    converter: Converter, chunk: Chunk, time: list[str], t: NDArray[Any] | None = None
) -> Batch:
    """All the rows, or else the first fault. `t` holds their times if those have been read."""
    converter.read_time_from(_time_columns(chunk, time))
    for item in converter.convert(chunk, t):
        if isinstance(item, Skipped):
            raise item.error
        batch = item  # only a bad row parts a chunk
    if converter.column_notes.words:
        _check_words(converter.column_notes.words, chunk)
        converter.column_notes.words = Counter()
    return batch


def _check_words(words: Counter[tuple[str, str]], chunk: Chunk) -> None:
    """A file's summary counts the words among its numbers, but here nobody would see that."""
    for name in dict.fromkeys(name for name, _ in words):
        for row, cell in enumerate(map(str.strip, chunk.cells[name])):
            counted = (name, cell) in words or ((name, OTHER_WORDS) in words and is_word(cell))
            if counted and not is_status(cell) and not is_blank(cell):
                cause = f"{quoted(cell)} is not a number; {if_missing(cell)}"
                raise chunk.column(name).error(row, cause)
