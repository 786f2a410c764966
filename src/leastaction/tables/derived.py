"""The values of formulas on a chunk's rows. What is undefined is missing."""

from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.engine.loop import LARGEST
from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.formula import Formula, Name, Operation, Tree, names, nodes, spelled
from leastaction.tables.spelling import find
from leastaction.tables.typed import Typed, frame_cell, typed_values
from leastaction.tables.values.measures import Measures
from leastaction.tables.values.times import ticks_of
from leastaction.tables.values.totals import Floats, Rises, Totals

_OF_ONE: dict[str, np.ufunc] = {"log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.fabs}
_OF_SEVERAL: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply}
_OF_SEVERAL |= {"/": np.divide, "**": np.power, "min": np.minimum, "max": np.maximum}


class Sheet:
    """A chunk's columns, and those that are derived from them. It moves the `totals` on.

    The words among the numbers of the `inputs` are counted where those are read.
    """

    def __init__(
        self,
        chunk: Chunk,
        t: NDArray[Any],
        numbers: Measures,
        totals: Totals,
        inputs: Mapping[str, Floats],
    ) -> None:
        self.chunk, self._t, self._totals, self._inputs = chunk, t, totals, inputs
        self._numbers = numbers
        self.derived: dict[str, Floats] = {}
        self.relative: dict[str, Tree] = {}  # those of them that depend on earlier rows
        self.counted: dict[str, Floats] = {}  # the columns of the table that counters read
        self._rises: dict[str, Rises] = {}
        self._read: dict[str, Floats] = {}

    @cached_property
    def uncounted(self) -> Measures:
        return self._numbers.uncounted()

    @cached_property
    def _marks(self) -> Floats:
        """The sum of each row's inputs, which is enough to tell two rows of one time apart."""
        return sum(map(np.nan_to_num, self._inputs.values()), np.zeros(len(self._t)))

    def derive(self, formula: Formula) -> None:
        counts = any(isinstance(x, Operation) and x.word == "increase" for x in nodes(formula.tree))
        if counts or any(find(name, self.relative) for name in names(formula.tree)):
            self.relative[formula.name] = formula.tree
            own = (name for name in names(formula.tree) if not find(name, self.relative))
            self.counted |= {name: self.value(Name(name)) for name in own}
        values = self.value(formula.tree)
        self.derived[formula.name] = _in_range(values)

    def following(self, name: str) -> Floats:
        """For each row, the time of the next reading behind a relative column, and its value then.

        If that reading's row is not here, the value is missing unless it needs only counters.
        """
        times, tree = ticks_of(self._t), self.relative[name]
        later = reduce(np.fmin, (own.next_time for own in self._counters(tree)))
        values, known = self._value_at(tree, later), np.flatnonzero(~np.isnan(self.derived[name]))
        if known.size:
            rows = known[np.minimum(np.searchsorted(times[known], later), known.size - 1)]
            values = np.where(times[rows] == later, self.derived[name][rows], values)
        return np.column_stack([later, _in_range(values)])

    def _counters(self, tree: Tree) -> Iterator[Rises]:
        for part in nodes(tree):
            if isinstance(part, Operation) and part.word == "increase":
                yield self._rises[spelled(part.parts[0])]
            elif isinstance(part, Name) and (name := find(part.text, self.relative)):
                yield from self._counters(self.relative[name])

    def _value_at(self, tree: Tree, later: Floats) -> Floats:
        """On later rows, of which only the counters' readings are known."""
        if isinstance(tree, Name):
            name = find(tree.text, self.relative)
            return self._value_at(self.relative[name], later) if name else later * np.nan
        if not isinstance(tree, Operation):
            return self.value(tree)
        if tree.word == "increase":
            own = self._rises[spelled(tree.parts[0])]
            return np.where(own.next_time == later, own.next_rise, np.nan)
        return self._defined(tree, [self._value_at(part, later) for part in tree.parts])

    def column(self, side: Tree) -> Column | None:
        """The table's column, if this names one. Single precision reads as it would be printed."""
        if not isinstance(side, Name) or find(side.text, self.derived):
            return None
        column = self.chunk.column(find(side.text, self.chunk.cells) or side.text)
        if (values := typed_values(column.cells, "f")) is None or values.itemsize >= 8:
            return column
        values = values.astype(str).astype(float)
        return column._replace(cells=Typed(values, values, frame_cell))

    def value(self, tree: Tree) -> Floats:
        if isinstance(tree, Name):
            return self._named(tree)
        if not isinstance(tree, Operation):
            return np.full(len(self._t), float(tree))
        return self._defined(tree, list(map(self.value, tree.parts)))

    def _defined(self, tree: Operation, parts: list[Floats]) -> Floats:
        with np.errstate(all="ignore"):
            values = self._applied(tree, parts)
        defined = np.isfinite([values, *parts]).all(axis=0)
        return np.where(defined, values, np.nan)

    def _named(self, name: Name) -> Floats:
        if derived := find(name.text, self.derived):
            return self.derived[derived]
        if name.text not in self._read:
            column = self.column(name)
            assert column is not None
            numbers = self.uncounted if column.name in self._inputs else self._numbers
            self._read[name.text] = numbers.read(column, "; a formula needs numbers")
        return self._read[name.text]

    def _applied(self, tree: Operation, parts: list[Floats]) -> Any:
        if tree.word in _OF_SEVERAL:
            return reduce(_OF_SEVERAL[tree.word], parts)
        if tree.word in _OF_ONE:
            return _OF_ONE[tree.word](parts[0])
        if tree.word == "increase":
            if (name := spelled(tree.parts[0])) not in self._rises:
                self._rises[name] = self._totals.rises(name, self._t, parts[0], self._marks)
            return self._rises[name].own
        from scipy.special import cosdg, sindg  # exact at right angles, but slow to import

        return (sindg if tree.word == "sind" else cosdg)(parts[0] % 360)


def _in_range(values: Floats) -> Floats:
    return np.where(np.abs(values) <= LARGEST, values, np.nan)
