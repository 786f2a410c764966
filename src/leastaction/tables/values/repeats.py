"""Results that an export repeats on every row until the next, and how each is learned once."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.handle import labelled
from leastaction.tables.chunk import Chunk
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import Numbers, amount, rough_number
from leastaction.tables.values.times import ticks_of

_log = logging.getLogger("leastaction")

_ENOUGH = 500  # runs of one value, from which a target is judged
_LOOKS = 6, 12, 24, 48, 96, 192, _ENOUGH  # the numbers of runs at which a pipe's target is judged
_KEPT = 200  # results of a target that are remembered, for a later file that overlaps


class _Runs:
    """The stretches over which one device's target keeps a value. Blanks are passed over."""

    def __init__(self) -> None:
        self.values: list[float] = []
        self.lengths: list[int] = []
        self.moved = False  # an input has changed within a run
        self._inputs: Any = None
        self._settings: dict[int, dict[Any, float]] = {}  # the target by each input that sets it

    def add(self, value: float, inputs: list[Any]) -> None:
        if not self.values:
            self._settings = {k: {} for k in range(len(inputs))}
        stays = bool(self.values) and value == self.values[-1]
        for k, targets in list(self._settings.items()):
            if targets.setdefault(inputs[k], value) != value or (
                stays and inputs[k] != self._inputs[k]
            ):
                del self._settings[k]
        if stays:
            self.lengths[-1] += 1
            self.moved |= not inputs or inputs != self._inputs
        else:
            self.values.append(value)
            self.lengths.append(1)
        self._inputs = inputs

    @property
    def needs_inputs(self) -> bool:
        return not self.moved or bool(self._settings)

    @property
    def judged(self) -> bool:
        count = len(self.lengths)
        return count >= _ENOUGH or (count >= 10 and self.lengths.count(1) > 0.8 * count)

    @property
    def held(self) -> bool:
        """Nearly every value stays, and then jumps to a new one or changes by a timetable.

        A target that rests does so at a few levels, and a coarse sensor creeps by its least step.
        One that returns to the same value whenever some input does is set by that input.
        """
        levels, count = np.unique(self.values), len(self.values)
        if len(levels) < 4 or self.lengths.count(1) > count / 4 or not self.moved:
            return False
        if any(len(targets) + 3 <= count for targets in self._settings.values()):
            return False
        steps, least = np.diff(self.values), np.quantile(np.diff(levels), 0.25, method="lower")
        creeps = np.mean(np.abs(steps) < 1.5 * least) > 0.7
        if not creeps and len(levels) >= min(count / 2, 10):
            return True
        whole = self.lengths[1:-1]
        period = Counter(whole).most_common(1)[0][0]
        regular = period > 2 and sum(x % period == 0 for x in whole) >= max(8, 0.9 * len(whole))
        return regular and any(a * b < 0 for a, b in pairwise(steps))


def _open_targets(reading: Reading) -> list[str]:
    """Those of which it is not yet known whether their results are held."""
    if reading.repeats is not None or reading.task != "regression":
        return []
    return [name for name in reading.targets if name not in reading.repeated]


def held_targets(chunks: Iterable[Chunk], reading: Reading) -> list[str]:
    """The targets whose results are repeated, by what the model knows or these rows show."""
    if reading.repeats is not None:
        return reading.targets if reading.repeats == "held" else []
    if not (open_ := _open_targets(reading)):
        return reading.repeated
    runs = {name: defaultdict[str, _Runs](_Runs) for name in open_}
    numbers = Numbers(reading.decimal, reading.na)
    for chunk in chunks:
        for name in open_:
            _add_runs(runs[name], chunk, name, reading, numbers)
        if not (open_ := [x for x in open_ if not _most([y.judged for y in runs[x].values()])]):
            break
    found = [name for name, own in runs.items() if _most([x.held for x in own.values()])]
    return [*reading.repeated, *found]


def _most(verdicts: list[bool]) -> bool:
    return 2 * sum(verdicts) > len(verdicts)


def _add_runs(
    runs: dict[str, _Runs], chunk: Chunk, target: str, reading: Reading, numbers: Numbers
) -> None:
    cells = list(chunk.cells[target])
    amounts = {cell: amount(cell) for cell in set(cells) if not numbers.is_na(cell)}
    values = {cell: rough_number(found.number) for cell, found in amounts.items() if found}
    inputs = [chunk.cells[name] for name in reading.inputs or ()]
    for row, cell in enumerate(cells):
        if cell in values:
            own = runs[chunk.cells[reading.by[0]][row] if reading.by else ""]
            if len(own.values) < _ENOUGH:
                own.add(values[cell], [x[row] for x in inputs] if own.needs_inputs else [])


def blank_repeats(labels: NDArray[Any], before: Any = None) -> NDArray[np.intp]:
    """Blank those of one target's labels that equal the last. Returns the rows of the others."""
    rows = np.flatnonzero(labelled(labels if labels.dtype == object else labels[:, None]))
    values, new = labels[rows], np.ones(len(rows), bool)
    new[1:] = values[1:] != values[:-1]
    new[:1] = [value != before for value in values[:1]]
    labels[rows[~new]] = None if labels.dtype == object else np.nan
    return rows[new]


class Repeats:
    """Leaves each result on its first row only.

    A shallow copy is a snapshot, but for the runs by which a pipe is judged. Those are too slow to
    copy for each row, so a row that is read again after a bad one counts twice in them.
    """

    def __init__(self, reading: Reading, piped: bool) -> None:
        """A pipe could not be judged beforehand, so it is judged by its rows so far."""
        self._targets, self._all_held = reading.targets, reading.repeats == "held"
        self._runs = {name: _Runs() for name in _open_targets(reading) if piped}
        # These are replaced, never changed.
        self.held = reading.repeated
        self.results = reading.results
        self._last: dict[str, Any] = {}

    def blank(self, t: NDArray[Any], Y: NDArray[Any], inputs: Sequence[NDArray[Any]]) -> None:
        for i, name in enumerate(self._targets):
            labels = Y if Y.ndim == 1 else Y[:, i]
            for rows in self._stretches(name, labels, inputs):
                if (self._all_held or name in self.held) and len(t[rows]):
                    self._blank(name, ticks_of(t[rows]).tolist(), labels[rows])

    def _stretches(
        self, name: str, labels: NDArray[Any], inputs: Sequence[NDArray[Any]]
    ) -> Iterator[slice]:
        """The rows in parts, each given while the verdict on it stands."""
        start, runs = 0, self._runs.get(name)
        if runs is None or runs.judged:
            yield slice(None)
            return
        for row in np.flatnonzero(~np.isnan(labels)).tolist():
            if runs.judged:
                break
            before, cells = len(runs.values), inputs if runs.needs_inputs else ()
            runs.add(labels.item(row), [repr(column.item(row)) for column in cells])
            looks = len(runs.values) > before and len(runs.values) in _LOOKS
            if looks and runs.held != (name in self.held):
                yield slice(start, row)
                start = row
                self._change_verdict(name)
        yield slice(start, None)

    def _change_verdict(self, name: str) -> None:
        if name in self.held:
            self.held = [other for other in self.held if other != name]
            _log.warning("%r does not repeat its results after all, so each row is learned", name)
        else:
            self.held = [*self.held, name]
            _log.warning(
                "the results of %r are repeated until the next, so from now on each is learned "
                "once; to have that from the start, begin a new model with --repeats held",
                name,
            )

    def _blank(self, name: str, times: Sequence[float], labels: NDArray[Any]) -> None:
        """A file may start in the midst of a result that an earlier one brought."""
        known = self.results.get(name, [])
        if name not in self._last:
            earlier = (value for t, value in reversed(known) if t < times[0])
            self._last = self._last | {name: next(earlier, None)}
        rows = blank_repeats(labels, self._last[name]).tolist()
        if new := {times[row]: labels.item(row) for row in rows}:
            self._last = self._last | {name: labels.item(rows[-1])}
            merged = sorted((dict(known) | new).items())
            self.results = self.results | {name: list(map(list, merged[-_KEPT:]))}
