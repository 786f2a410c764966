"""What is derived from the rows that a stream has had: any row's features, exactly or coarsely."""

import copy
import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leastaction.engine import blocks, loop
from leastaction.engine.agent import Features
from leastaction.engine.clock import Clock
from leastaction.engine.loop import Job, Stream
from leastaction.engine.records import DEVICE, NUMBER, STOPPED, TIME
from leastaction.native.state import Floats, Ints, inherit

# In rows, the ages at which a coarse past is read.
_AGES = np.unique(np.append(0, np.round(2 ** np.arange(0, 15.1, 0.125))))
_STASHED = 512  # rows whose features are set aside at a mark
_WAY = 512  # rows of each device between two waypoints
_REMEMBERED = 2**21  # numbers that `held_for` keeps


class Mark(NamedTuple):
    """The clock and the features as they were before some row. They never change."""

    clock: Clock
    features: Features

    @property
    def rows(self) -> int:
        """The number of that row."""
        return self.clock.rows

    @classmethod
    def of(cls, stream: Stream) -> "Mark":
        """A mark at a stream's next row."""
        return cls(copy.deepcopy(stream.clock), copy.deepcopy(stream.features))


class Past:
    """The first mark is at the first raw row, and the rows before it are in blocks.

    A *cursor* is a stream with a clock and features of its own, which goes over the raw rows from a
    mark. It stays where it stopped, as labels mostly come in the order of their samples. For the
    others, it leaves copies of its features on the way.
    """

    def __init__(self, stream: Stream) -> None:
        records = stream.ledger.records
        self.marks = [Mark.of(stream)]
        self.blocks: Floats = np.zeros((0, blocks.MEANS + records.rows.shape[1] - records.head))
        self.forget_work()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cursor": None, "_stash": None, "_waypoints": {}, "_held": {}}

    def forget_work(self) -> None:
        """Let go of what has been worked out, once the rows or the features' shape have changed."""
        self._cursor: Stream | None = None
        self._stash: Floats | None = None
        self._waypoints: dict[int, Features] = {}
        self._held: dict[tuple[float, int], Floats] = {}

    def mark(self, stream: Stream) -> None:
        """Take a mark, and set aside the latest of the cache for when those rows are let go."""
        cache = stream.ledger.records.cache
        self.marks = [*self.marks, Mark.of(stream)]
        self._waypoints = {at: x for at, x in self._waypoints.items() if at > self.marks[0].rows}
        self._stash = cache[np.argsort(cache[:, 0])[-_STASHED:]]

    def features_of(self, stream: Stream, numbers: Ints) -> Floats:
        """The features of some raw rows, whose numbers ascend."""
        records = stream.ledger.records
        lines = records.cache[records.lines[numbers % records.lines.size]]
        if self._stash is not None and (lacking := lines[:, 0] != numbers).any():
            places = np.searchsorted(self._stash[:-1, 0], numbers[lacking])
            lines[lacking] = self._stash[places]
        lacking = np.flatnonzero(lines[:, 0] != numbers)
        lines[lacking, 1:] = self._derived(stream, numbers[lacking], 0.0)
        return lines[:, 1:]

    def held_for(self, stream: Stream, numbers: Ints, horizon: float) -> Floats:
        """The same a length of time later, had the inputs been held. It remembers the latest."""
        held = self._held if len(self._held) * stream.record.size < _REMEMBERED else {}
        lacking = [number for number in numbers.tolist() if (horizon, number) not in held]
        found = self._derived(stream, np.array(lacking, int), horizon)
        self._held = held | {(horizon, k): row for k, row in zip(lacking, found, strict=True)}
        return np.array([self._held[horizon, number] for number in numbers.tolist()])

    def _derived(self, stream: Stream, numbers: Ints, horizon: float) -> Floats:
        cuts = np.searchsorted(numbers, [mark.rows for mark in self.marks])
        parts = zip(self.marks, np.split(numbers, cuts)[1:], strict=True)
        found = [self._from_mark(stream, mark, own, horizon) for mark, own in parts if own.size]
        return np.vstack([np.zeros((0, stream.agent.feature_count)), *found])

    def _from_mark(self, stream: Stream, mark: Mark, numbers: Ints, horizon: float) -> Floats:
        cursor, first, way = self._cursor, int(numbers[0]), _WAY * len(stream.clock.devices)
        start = max((at for at in self._waypoints if mark.rows < at <= first), default=mark.rows)
        if cursor is None or not start <= cursor.at_row <= first:
            earlier = self._waypoints[start] if start > mark.rows else mark.features
            cursor = self._cursor = _cursor_at(stream, mark._replace(features=earlier))
            cursor.at_row = start
            for stop in range(start + way, first + 1, way):
                _advance(stream, cursor, Job(task=loop.DERIVE, stop_row=stop))
                self._waypoints[stop] = copy.deepcopy(cursor.features)
        answers = np.full((numbers.size, stream.agent.feature_count), math.nan)
        job = Job(task=loop.DERIVE, stop_row=numbers[-1] + 1, numbers=numbers, answers=answers)
        job.horizon = horizon
        _advance(stream, cursor, job)
        return job.answers

    def retime(self, stream: Stream, number: int, period: int) -> None:
        """Bring the clock and features up to date with raw rows that have changed from one on."""
        records = stream.ledger.records
        self.marks = [mark for mark in self.marks if mark.rows <= number]
        cursor = _cursor_at(stream, self.marks[-1])
        for _, stop in pairwise([*range(cursor.at_row, records.count, period), records.count]):
            _advance(stream, cursor, Job(task=loop.RETIME, stop_row=stop))
            if stop < records.count:
                self.marks.append(Mark.of(cursor))
        stream.clock = cursor.clock
        stream.features = _grown(stream, cursor.features, stream.features.inputs)
        records.have_cache(len(records.cache), keep=False)
        self.forget_work()

    def keep_coarsely(self, stream: Stream, rows: Floats, since: float) -> None:
        """Take raw rows into the blocks, and keep those that end after a time."""
        inputs = stream.features.measured(rows[:, stream.ledger.records.head :])
        new = blocks.of_rows(rows[:, TIME], rows[:, DEVICE], rows[:, STOPPED], inputs)
        kept = np.concatenate([self.blocks, new])
        most = blocks.budget(inputs.shape[1], len(stream.clock.devices))
        kept = kept.compress(kept[:, blocks.END] >= since, axis=0)
        self.blocks = blocks.within_budget(kept, stream.clock.now, most)

    def coarse_records(self, stream: Stream, times: Floats, device: int) -> Floats:
        """Records for some times before the raw rows. Their notes are those of the latest row."""
        records, own = stream.ledger.records, blocks.of_device(self.blocks, device)
        spacing = np.nan_to_num(stream.clock.spacing, nan=1.0)
        usual = _grown(stream, self.marks[0].features, stream.features.inputs)
        found = np.tile(stream.record, (times.size, 1))
        found[:, : records.head] = records.held[-1, : records.head]
        found[:, NUMBER], found[:, TIME], found[:, DEVICE] = -1.0, times, device
        block = blocks.last_before(own, times)
        found[:, STOPPED] = ~(block[:, blocks.RUNNING] > 0)
        running = own[own[:, blocks.RUNNING] > 0]
        for record in found:
            if not record[STOPPED]:
                values = blocks.values_at(running, record[TIME] - _AGES * spacing)
                record[records.head :] = usual.of_past(values, _AGES)
        return found


def _grown(stream: Stream, earlier: Features, inputs: int) -> Features:
    """A copy of earlier features with so many inputs, for the present columns and devices."""
    return inherit(stream.features.blank(inputs, len(stream.clock.devices)), earlier)


def _cursor_at(stream: Stream, mark: Mark) -> Stream:
    cursor = copy.copy(stream)
    cursor.features = _grown(stream, mark.features, mark.features.inputs)
    cursor.clock, cursor.at_row = copy.deepcopy(mark.clock), mark.rows
    cursor.clock.have_devices(len(stream.clock.devices))
    return cursor


def _advance(stream: Stream, cursor: Stream, job: Job) -> None:
    """Run a cursor, which gains inputs at the rows at which the stream did."""
    records = stream.ledger.records
    while loop.run(cursor, job) == loop.OUTGROWN:
        inputs = stream.features.inputs_for(records.get(cursor.at_row)[records.head :])
        cursor.features = _grown(stream, cursor.features, inputs)
