"""Some of one model's rows with their answers: to answer again, to score late labels, to draw."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.native.state import Floats, Ints
from leastaction.tables.batches import Batch
from leastaction.tables.bookmark import keys_of
from leastaction.tables.values.times import ticks_of

SAID = "prediction", "lower", "upper", "last_label", "running_mean"
PREDICTION, LOWER, UPPER, LAST_LABEL, RUNNING_MEAN = range(len(SAID))
# Only some models have these. They follow all the rest, each with a column for every target.
_MORE = "base", "p_off_spec", "ahead", "ahead_lower", "ahead_upper"
JUDGED, BASE = (*SAID, "base"), len(SAID)  # what a label is set against

_TIME, _KEY, _FIRST = range(3)
_EACH = 1 + len(SAID)  # columns for a target: the label that came with the row, and what was said


def moments(t: NDArray[Any]) -> Floats:
    """Times as floats that mean the same in every run: for dates, seconds since 1970."""
    return np.asarray(ticks_of(t) / 1e6) if t.dtype.kind == "M" else t.astype(float)


def window_starts(ends: Floats, lengths: Floats) -> Floats:
    """A row at the very start of a window is outside it, however the times were rounded."""
    return np.asarray(ends - lengths + 4 * np.spacing(np.abs(ends) + lengths))


class Trace:
    """A class is held as its place in `classes`, which is None for targets that are numbers."""

    def __init__(self, targets: int, classes: list[Any] | None) -> None:
        self.targets, self.classes = targets, classes
        self._end = self.width(targets)  # the classes' probabilities follow, or else `_MORE`
        self._table = np.zeros((0, self._end))
        self.flags: list[tuple[str, str]] = []  # each row's status and reason
        self.lost = -np.inf  # the time of the last row that it has let go

    @staticmethod
    def width(targets: int) -> int:
        """That of `table`, without any probabilities."""
        return _FIRST + _EACH * targets

    @classmethod
    def of(
        cls, targets: int, classes: list[Any] | None, table: Floats, flags: list[tuple[str, str]]
    ) -> Self:
        trace = cls(targets, classes)
        trace._table, trace.flags = table, flags
        return trace

    @classmethod
    def read(cls, plain: dict[str, Any]) -> Self:
        classes = None if plain["classes"] is None else list(plain["classes"])
        flags = [x for kind, why, count in plain["flags"] for x in [(kind, why)] * count]
        trace = cls.of(plain["targets"], classes, np.array(plain["table"], float), flags)
        if len(trace.flags) != len(trace._table) or trace._table.shape[1] < trace._end:
            raise ValueError("its latest answers do not fit their statuses")
        return trace

    def plain(self, keep: int) -> dict[str, Any]:
        """With no more than the last `keep` rows."""
        return {
            "targets": self.targets,
            "classes": None if self.classes is None else list(self.classes),
            "table": self.table[-keep:].copy(),
            "flags": [[*flag, len(list(run))] for flag, run in groupby(self.flags[-keep:])],
        }

    def __len__(self) -> int:
        return len(self.flags)

    @property
    def table(self) -> Floats:
        """All its numbers, with a row for each row."""
        return self._table[: len(self.flags)]

    @property
    def times(self) -> Floats:
        return self.table[:, _TIME]

    @property
    def said(self) -> Floats:
        """By row, target, and the names in `SAID`."""
        return self._by_target(self.table)[:, :, 1:]

    def add(self, batch: Batch, answers: Answers, classes: Sequence[Any], keep: int) -> None:
        """Take in some rows, each at its time. At least the last `keep` of the others stay."""
        assert answers.status is not None
        assert answers.reason is not None
        places = [self._code(name) for name in classes]
        said, labels = self.coded_answers(answers), self.coded(batch.Y)
        more = [getattr(answers, name) for name in _MORE]
        while more and more[-1] is None:
            more.pop()
        self._make_room(len(batch.t), keep, len(more))
        had = len(self)
        rows = self._table[had : had + len(batch.t)]
        rows[:, _TIME], rows[:, _KEY] = moments(batch.t), _keys(batch)
        own = self._by_target(rows)
        own[:, :, 0], own[:, :, 1:] = labels, said[:, :, :BASE]
        rows[:, self._end :] = self._blank
        for place, part in enumerate(more):
            if part is not None:
                rows[:, self._end + place * self.targets :][:, : self.targets] = part
        if answers.probabilities is not None:
            rows[:, self._end + np.array(places, int)] = answers.probabilities
        self.flags += zip(answers.status.tolist(), answers.reason.tolist(), strict=True)
        if (start := int(self.times[:had].searchsorted(rows[0, _TIME], "right"))) < had:
            order = start + np.argsort(self.times[start:], kind="stable")
            self.table[start:] = self.table[order]
            self.flags[start:] = [self.flags[place] for place in order.tolist()]

    def like(self, batch: Batch, answers: Answers, classes: Sequence[Any]) -> "Trace":
        """Another with only these rows, whose classes have the same numbers."""
        trace = Trace(self.targets, self.classes)
        trace.add(batch, answers, classes, 1)
        return trace

    def joined(self, later: Sequence["Trace"]) -> "Trace":
        """With the rows of others like it, all in the order of time."""
        if not later:
            return self
        parts = self, *later
        flags = [flag for each in parts for flag in each.flags]
        table, start = np.full((len(flags), max(x.table.shape[1] for x in parts)), self._blank), 0
        for each in parts:
            table[start : start + len(each), : each.table.shape[1]] = each.table
            start += len(each)
        whole = Trace.of(self.targets, self.classes, table, flags)
        return whole._taken(np.argsort(whole.times, kind="stable"))

    def without(self, other: "Trace") -> "Trace":
        """Its rows whose time and inputs the other lacks."""
        had = set(map(tuple, other.table[:, :_FIRST].tolist()))
        rows = self.table[:, :_FIRST].tolist()
        return self._taken(np.flatnonzero([tuple(row) not in had for row in rows]))

    def _taken(self, places: Ints) -> "Trace":
        flags = [self.flags[place] for place in places.tolist()]
        return Trace.of(self.targets, self.classes, self.table[places], flags)

    def places(self, batch: Batch) -> Ints:
        """For each row, the place of the one with its time and inputs, or else -1.

        Rows that are alike in both are matched in their order.
        """
        times, keys = moments(batch.t), _keys(batch).tolist()
        starts, ends = (self.times.searchsorted(times, side) for side in ("left", "right"))
        found, met = np.full(len(times), -1), Counter[tuple[int, int]]()
        for row in np.flatnonzero(starts < ends).tolist():
            alike = np.flatnonzero(self._table[starts[row] : ends[row], _KEY] == keys[row])
            if (turn := met[starts[row], keys[row]]) < alike.size:
                found[row] = starts[row] + alike[turn]
            met[starts[row], keys[row]] += 1
        return found

    def brings_labels(self, places: Ints, Y: NDArray[Any]) -> NDArray[np.bool_]:
        """For rows that come again, whether each has a label that it did not come with before."""
        had = self._by_target(self._table[places])[:, :, 0]
        if self.classes is not None:
            own = self.named(had[:, 0])
            return np.array([x is not None and x != y for x, y in zip(Y, own, strict=True)], bool)
        return np.asarray((~np.isnan(Y) & (had != Y)).any(axis=1))

    def answers(self, places: Ints) -> Answers:
        """Those that these rows got. The probabilities are in the order of `classes`."""
        flags = np.array([self.flags[place] for place in places.tolist()], object)
        answers = self.decoded(self._all_said(places, _MORE))._replace(
            status=flags[:, 0], reason=flags[:, 1]
        )
        if self.classes is None:
            return answers
        self._make_room(0, len(self))
        return answers._replace(probabilities=self._table[places, self._end :])

    def said_of(self, time: float, window: float, near: float) -> Floats:
        """What a label is set against, by target. With no baseline in it, it cannot be scored.

        Its row is no more than `near` before it. A composite has the means over the rows of its
        window that had a baseline.
        """
        end = int(self.times.searchsorted(time, "right"))
        nothing = np.full((self.targets, len(JUDGED)), np.nan)
        if not end or time - self.times[end - 1] > near or time - window < self.times[0]:
            return nothing
        means, _ = self.means(np.array([time]), np.array([window]), np.array([end - 1]))
        if not window:  # a base has something to say before the first label too
            means[0, :, BASE] = self._all_said([end - 1], _MORE[:1])[0, :, BASE]
        return np.asarray(means[0])

    def means(self, ends: Floats, lengths: Floats, lasts: Ints) -> tuple[Floats, Ints]:
        """The means of what was said over windows whose last rows are at these places, and how many
        rows each window has.

        A row counts if it has a baseline, so not if it was stopped or came before the first label.
        """
        firsts = np.minimum(self.times.searchsorted(window_starts(ends, lengths), "right"), lasts)
        said = self._all_said(slice(firsts.min(), lasts[-1] + 1), _MORE[:1])
        said = np.concatenate([said, said[-1:]])  # `reduceat` needs a place after the last
        counts = ~np.isnan(said[:, :, [LAST_LABEL]])
        edges = np.column_stack([firsts, lasts + 1]).ravel() - firsts.min()
        sums = np.add.reduceat(np.where(counts, said, 0.0), edges)[::2]
        sizes = np.add.reduceat(counts, edges, dtype=float)[::2]
        return sums / np.where(sizes, sizes, np.nan), lasts + 1 - firsts

    def coded(self, Y: NDArray[Any]) -> Floats:
        """Labels or predictions as numbers, with a column for each target."""
        if self.classes is None:
            return Y
        codes = {name: np.nan if name is None else self._code(name) for name in dict.fromkeys(Y)}
        return np.array([codes[name] for name in Y], float).reshape(-1, 1)

    def coded_answers(self, answers: Answers) -> Floats:
        """By row, target, and the names in `JUDGED`."""
        said = np.full((len(answers.prediction), self.targets, len(JUDGED)), np.nan)
        for place, name in enumerate(JUDGED):
            if (part := getattr(answers, name)) is not None:
                said[:, :, place] = self.coded(part)
        return said

    def decoded(self, said: Floats) -> Answers:
        parts: dict[str, Any] = dict(zip((*SAID, *_MORE), np.moveaxis(said, 2, 0), strict=False))
        if self.classes is not None:
            names = "prediction", "last_label", "running_mean"
            parts = {name: self.named(parts[name][:, 0]) for name in names}
        return Answers(**parts)

    def named(self, codes: Floats) -> NDArray[np.object_]:
        """The classes that these numbers stand for."""
        names = np.array([*(self.classes or ()), None], object)
        return np.asarray(names[np.nan_to_num(codes, nan=-1).astype(int)])

    def _code(self, name: Any) -> int:
        assert self.classes is not None
        if name not in self.classes:
            self.classes.append(name)
        return self.classes.index(name)

    def _all_said(self, places: Any, names: Sequence[str]) -> Floats:
        """Like `said` for some rows, with the first of `_MORE` too."""
        rows = self.table[places]
        more = np.full((len(rows), len(names) * self.targets), np.nan)
        if self.classes is None:
            own = rows[:, self._end : self._end + more.shape[1]]
            more[:, : own.shape[1]] = own
        by_name = more.reshape(len(rows), len(names), self.targets)
        return np.concatenate([self.said[places], by_name.transpose(0, 2, 1)], axis=2)

    @property
    def _blank(self) -> float:
        """What a row has in a later column that it lacks."""
        return np.nan if self.classes is None else 0.0

    def _by_target(self, rows: Floats) -> Floats:
        return rows[:, _FIRST : self._end].reshape(len(rows), self.targets, _EACH)

    def _make_room(self, count: int, keep: int, more: int = 0) -> None:
        width = self._end + len(self.classes or ()) + more * self.targets
        width = max(width, self._table.shape[1])
        if len(self) + count > len(self._table) or width > self._table.shape[1]:
            held = self.table[-keep:]
            if gone := len(self) - len(held):
                self.lost = float(self.times[gone - 1])
            del self.flags[:gone]
            self._table = np.full((len(held) * 3 // 2 + count + 8, width), self._blank)
            self._table[: len(held), : held.shape[1]] = held


def _keys(batch: Batch) -> NDArray[np.uint64]:
    """Hashes of the inputs alone, which a float holds exactly."""
    return keys_of(batch._replace(Y=batch.X[:, :0]))
