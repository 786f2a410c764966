"""A chunk as the arrays that a model takes."""

import copy
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import InputError
from leastaction.models.handle import labelled
from leastaction.tables import formula
from leastaction.tables.chunk import Chunk
from leastaction.tables.derived import Sheet
from leastaction.tables.place import BadRowError, quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import are_categories, find
from leastaction.tables.stops import stops
from leastaction.tables.values.cells import Numbers, find_decimal, is_status
from leastaction.tables.values.classes import Classes
from leastaction.tables.values.inputs import InputReader, calendar
from leastaction.tables.values.measures import ColumnNotes, Measures
from leastaction.tables.values.repeats import Repeats
from leastaction.tables.values.times import Times, check_order
from leastaction.tables.values.totals import Totals
from leastaction.tables.values.undetected import NOT_DETECTED, undetected
from leastaction.tables.values.weights import weighed, weights, windows

_T = TypeVar("_T")

_TARGET_ADVICE = "; if the target holds classes, use --task classification"
_CHANGING = "times", "inputs", "classes", "column_notes", "_repeats", "_totals"
_BY_ROW = (
    "t",
    "X",
    "Y",
    "known_at",
    "stamps",
    "lines",
    "sampled",
    "weight",
    "window",
    "stops",
    "counted",
    "following",
)


class Batch(NamedTuple):
    t: NDArray[Any]
    X: NDArray[np.float64]
    names: list[str]  # of the columns of X; a later batch may have more
    Y: NDArray[Any]  # (rows, targets) of numbers, or (rows,) of classes
    known_at: NDArray[Any] | None
    stamps: Sequence[object]  # each row's time as the file spells it, or else its position
    lines: Sequence[int]
    sampled: NDArray[Any] | None = None  # from a lab table, the time of each row's first sample
    weight: NDArray[np.float64] | None = None  # of each row's labels; NaN is 1
    window: NDArray[np.float64] | None = None  # of a composite, on the model's clock; NaN is none
    stops: NDArray[np.object_] | None = None  # why each row is stopped; empty text if it is not
    after: Any = None  # in a series of runs, the reading and the bookmark that follow these rows
    unfinished: bool = False  # a last line that may be half written, so it is not to be learned
    carried: bool = False  # such a line of the last run, which has had its answer
    cut: bool = False  # the rest of its chunk follows, and no bookmark lies between them
    # The inputs that depend on earlier rows say nothing of which row this is. What they are
    # worked out from does.
    relative: Sequence[str] = ()
    counted: NDArray[np.float64] | None = None
    following: NDArray[np.float64] | None = None  # by row and relative input; see `Sheet.following`

    def part(self, rows: slice) -> "Batch":
        return self._replace(**{name: taken(getattr(self, name), rows) for name in _BY_ROW})

    # The next four are there for every row, with the usual value where the table gives none.

    @property
    def sample_times(self) -> NDArray[Any]:
        return self.t if self.sampled is None else self.sampled

    @property
    def known_times(self) -> NDArray[Any]:
        return self.t if self.known_at is None else self.known_at

    @property
    def weights(self) -> NDArray[np.float64]:
        return np.ones(len(self.t)) if self.weight is None else np.nan_to_num(self.weight, nan=1.0)

    @property
    def windows(self) -> NDArray[np.float64]:
        return np.zeros(len(self.t)) if self.window is None else np.nan_to_num(self.window)

    @property
    def valid(self) -> NDArray[np.bool_] | None:
        return None if self.stops is None else self.stops == ""

    @property
    def valid_labels(self) -> NDArray[Any]:
        """The labels, with blanks on the stopped rows."""
        if (valid := self.valid) is None:
            return self.Y
        Y = blanks(self.Y, len(self.Y))
        Y[valid] = self.Y[valid]
        return Y

    @property
    def stopped_labels(self) -> int:
        return 0 if (valid := self.valid) is None else int(labelled(self.Y[~valid]).sum())

    def missing(self, inputs: Sequence[str]) -> dict[str, int]:
        """How many values each of the table's inputs lacks, if it lacks any."""
        absent = np.isnan(self.X)
        counts = dict(zip(self.names, absent.sum(axis=0).tolist(), strict=True))
        for name in [name for name in inputs if name not in counts]:  # it has categories
            own = are_categories(self.names, name, inputs)
            counts[name] = int(absent[:, np.array(own, bool)].all(axis=1).sum())
        return {name: counts[name] for name in inputs if counts[name]}


class Seen(NamedTuple):
    """Rows from before the model's last. It has mostly seen them, but some may be back-filled."""

    rows: Batch
    comparable: bool = False  # they are whole and have times, so the model can say which it lacks
    loose: Sequence[str] = ()  # inputs that are missing or not by where the table begins
    clock: Times | None = None  # which read their times
    lacking: bool = False  # the model is known to lack them all


class Revision(NamedTuple):
    """The labels that such rows have now, with a blank where they have none."""

    t: NDArray[Any]
    Y: NDArray[Any]
    known_at: NDArray[Any]
    weight: NDArray[np.float64] | None = None
    window: NDArray[np.float64] | None = None
    current: bool = True  # the table reaches the model's last row, so a blank is a withdrawal


class Results(NamedTuple):
    """Lines of a lab table. As an item, they are for rows that the model has already had."""

    t: NDArray[Any]
    Y: NDArray[Any]
    known_at: NDArray[Any]
    weight: NDArray[np.float64] | None = None
    window: NDArray[np.float64] | None = None
    whole: bool = False  # all of them up to now, and not only those of the last row
    since: Any = None  # the time from which a result that is not among them has been withdrawn


class Skipped(NamedTuple):
    """A bad row."""

    stamp: object
    error: InputError


class Failed(NamedTuple):
    """A device's rows from its first bad one on."""

    stamps: Sequence[object]
    error: InputError


Item = Batch | Seen | Revision | Results | Skipped | Failed


def taken(values: Any, rows: Any) -> Any:
    """Some rows of a column that a table need not have."""
    return None if values is None else values[rows]


def joined(parts: Sequence[Any]) -> Any:
    """The parts of such a column, end to end."""
    return None if parts[0] is None else np.concatenate(parts)


def blanks(Y: NDArray[Any], count: int) -> NDArray[Any]:
    """Labels of the same kind as these for so many rows, all missing."""
    return np.full((count, *Y.shape[1:]), None if Y.ndim == 1 else np.nan, Y.dtype)


class Converter:
    """Converts chunk after chunk. A bad row leaves no trace in what it has learned of the file."""

    def __init__(
        self, reading: Reading, usual_decimal: str | None, ordered: bool, live: bool = False
    ) -> None:
        self._reading, self._usual_decimal, self.ordered = reading, usual_decimal, ordered
        self.decimal = reading.decimal
        gridded = reading.every is not None
        form = reading.time_format or "number"
        self.times = Times(form, reading.timezone, gridded, reading.zoned_after)
        self._time = (reading.time or [])[: 1 if gridded else None]  # a grid fills only the first
        self.column_notes = ColumnNotes(reading.units)
        self.inputs = InputReader(reading)
        self.classes = Classes(reading.classes, live)
        self._repeats = Repeats(reading, piped=live and ordered)
        self.remarks: list[str] = []  # columns that may say why a lab's one result is blank
        self.task_guessed = False  # from a pipe's first row, which had no label
        self.position = 0
        self.undated = 0  # labels whose --label-time is missing
        self._delay = None if reading.delay is None else self.times.delay(reading.delay)
        self._window_column, self._window = reading.window_column, None
        if reading.sample_window is not None and self._window_column is None:
            self._window = self.times.length(reading.sample_window, "--sample-window")
        self._totals = Totals(reading.totals, ordered)
        self._formulas = list(map(formula.formula, reading.derive))
        self._last: Sequence[Any] = ()
        if (reading.calendar or reading.timezone) and not self.times.dated:
            option = "--calendar" if reading.calendar else "--timezone"
            raise InputError(f"{option} needs dates; see --time and --time-format")

    @property
    def reading(self) -> Reading:
        """The one that it was given, with what it has met on the way."""
        return replace(
            self._reading,
            decimal=self.decimal,
            classes=self.classes.names,
            numeric=[name for name in self._reading.inputs or () if name in self.inputs.numeric],
            categories=self.inputs.categories,
            units=self.column_notes.known_units,
            repeated=self._repeats.held,
            results=self._repeats.results,
            totals=self._totals.saved,
        )

    def __copy__(self) -> "Converter":
        """A snapshot, which can go on without changing this one."""
        other = _shallow(self)
        vars(other).update({name: _shallow(vars(self)[name]) for name in _CHANGING})
        return other

    def read_time_from(self, names: list[str]) -> None:
        """These of the time's columns, from now on."""
        self._time = names

    def add_inputs(self, names: list[str]) -> None:
        """Those that a pipe has brought since its first rows."""
        self._reading = replace(self._reading, inputs=[*(self._reading.inputs or ()), *names])
        self.inputs.add(names)

    def convert(
        self, chunk: Chunk | BadRowError, t: NDArray[Any] | None = None
    ) -> Iterator[Batch | Skipped]:
        """The rows in order. `t` holds their times if those have been read already."""
        if isinstance(chunk, BadRowError):
            yield self._skip(chunk, "")
            return
        before = copy.copy(self)
        try:
            batch = self._batch(chunk, t)
        except BadRowError as error:
            vars(self).update(vars(before))
            count = len(chunk.lines)
            if count == 1:
                time = self._time
                yield self._skip(error, chunk.joined(time).cells[0] if time else "")
                return
            for half in range(count // 2), range(count // 2, count):
                yield from self.convert(chunk.take(half), None if t is None else t[half])
        else:
            yield batch

    def _skip(self, error: BadRowError, stamp: str) -> Skipped:
        self.position += 1
        return Skipped(stamp if self._reading.time else self.position - 1, error)

    def _batch(self, chunk: Chunk, t: NDArray[Any] | None) -> Batch:
        reading, count = self._reading, len(chunk.lines)
        if self.decimal is None:
            columns = map(chunk.column, number_columns(reading, chunk.cells))
            self.decimal = find_decimal(columns, self._usual_decimal)
        numbers = Measures(self.decimal, reading.na, self.column_notes)
        stamps: Sequence[object] = range(self.position, self.position + count)
        features = {}
        if reading.time:
            column = chunk.joined(self._time)
            t = self.times.read(column, self.decimal) if t is None else t
            if self.ordered:
                check_order(t, column, self._last, self.times)
            self._last, stamps = (t[-1], column.cells[-1]), list(column.cells)
            if len(self._time) > 1 and self.times.dated:
                stamps = [x.isoformat() for x in self.times.local(t, column).tolist()]
            if reading.calendar:
                features = calendar(self.times.local(t, column))
        else:
            t = np.array(stamps)
        measured = self.inputs.read(chunk, numbers)
        sheet = Sheet(chunk, t, numbers, self._totals, measured)
        for each in self._formulas:
            sheet.derive(each)
        derived = {x: values for x, values in sheet.derived.items() if x in self.inputs.numeric}
        features = measured | derived | features
        X = np.array(list(features.values()), float).reshape(-1, count).T.copy()
        weight = weights(chunk.column(reading.weight), numbers.strict()) if reading.weight else None
        window = self._windows(chunk, numbers)
        reasons = stops(reading.valid_when, sheet) if reading.valid_when else None
        Y = self._labels(weighed(self._with_limits(chunk), reading, self.decimal), numbers)
        if self.ordered:
            self._repeats.blank(t, Y, list(measured.values()))
        known_at = self._known_at(chunk, t, Y)
        self.position += count
        rows = Batch(t, X, list(features), Y, known_at, stamps, chunk.lines)
        if sheet.relative:
            counted = np.column_stack(list(sheet.counted.values()))
            following = np.stack(list(map(sheet.following, sheet.relative)), axis=1)
            rows = rows._replace(
                relative=list(sheet.relative), counted=counted, following=following
            )
        return rows._replace(weight=weight, window=window, stops=reasons)

    def _windows(self, chunk: Chunk, numbers: Numbers) -> NDArray[np.float64] | None:
        if self._window_column is not None:
            return windows(chunk.column(self._window_column), numbers, self.decimal, self.times)
        return None if self._window is None else np.full(len(chunk.lines), self._window)

    def _with_limits(self, chunk: Chunk) -> Chunk:
        if not (remarks := [name for name in self.remarks if name in chunk.cells]):
            return chunk
        target, notes = self._reading.targets[0], self.column_notes
        cells, unknown = undetected(chunk, target, remarks)
        notes.words = notes.words + Counter({(target, NOT_DETECTED): len(unknown)})
        return chunk._replace(cells={**chunk.cells, target: cells})

    def _labels(self, chunk: Chunk, numbers: Measures) -> NDArray[Any]:
        columns = [chunk.column(name) for name in self._reading.targets]
        if columns and self._reading.task == "classification":
            return self.classes.read(columns[0], numbers)
        values = [numbers.read(column, _TARGET_ADVICE) for column in columns]
        for column in columns if self.task_guessed else ():
            if column.name not in self.column_notes.units:  # words before any number may be classes
                cells = ["" if is_status(cell) else cell for cell in column.cells]
                numbers.strict().read(column._replace(cells=cells), _TARGET_ADVICE)
        return np.column_stack([np.empty((len(chunk.lines), 0)), *values])

    def _known_at(self, chunk: Chunk, t: NDArray[Any], Y: NDArray[Any]) -> NDArray[Any] | None:
        if not (names := self._reading.label_time):
            return None if self._delay is None else t + self._delay
        cells = chunk.joined(names).cells
        with_label = np.flatnonzero(labelled(Y).any(axis=1)).tolist()
        rows = [row for row in with_label if any(map(str.isdigit, cells[row]))]
        self.undated += len(with_label) - len(rows)
        if not rows:
            return t
        column = chunk.take(rows).joined(names)
        times = self.times.afresh().read(column, self.decimal)
        if (early := times < t[rows]).any():
            row = int(early.argmax())
            raise column.error(row, f"{quoted(column.cells[row])} is before its own row's time")
        known_at = t.astype(np.result_type(t, times))
        known_at[rows] = times
        return known_at


def _shallow(thing: _T) -> _T:
    """As `copy.copy` would make it, in a third of the time, which counts when rows come singly."""
    other = object.__new__(type(thing))
    vars(other).update(vars(thing))
    return other


def number_columns(reading: Reading, columns: Collection[str]) -> list[str]:
    """Those of a table's columns that may show the decimal mark."""
    names = [*reading.underived(reading.inputs or ()), *reading.targets]
    names += filter(None, (reading.weight, reading.window_column))
    if reading.time_format in ("number", "s", "ms", "excel"):
        names += reading.time or ()
    names = [name for name in names if name not in reading.categorical]
    parts = formula.nodes(formula.condition(reading.valid_when)) if reading.valid_when else ()
    compared = (x for part in parts if formula.is_of_numbers(part) for x in formula.names(part))
    names += (find(x, columns) or x for x in reading.underived([*reading.operands, *compared]))
    return list(dict.fromkeys(names))
