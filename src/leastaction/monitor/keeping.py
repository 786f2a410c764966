"""What can be kept of a series of any length, in a fixed room and whatever its chunks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.native.state import Floats

Arrays = dict[str, NDArray[Any]]  # by name, each with one row for each row of the series


def joined(parts: Sequence[Arrays], fill: float = np.nan) -> Arrays:
    """One after another. Later parts may have more columns, which earlier ones get as `fill`."""

    def widened(values: Floats, like: Floats) -> Floats:
        if values.shape[1:] == like.shape[1:]:
            return values
        return np.pad(values, [(0, 0), (0, like.shape[1] - values.shape[1])], constant_values=fill)

    return {
        name: np.concatenate([widened(part[name], last) for part in parts if part])
        for name, last in parts[-1].items()
    }


def taken(arrays: Arrays, rows: NDArray[Any] | slice) -> Arrays:
    return {name: values[rows].copy() for name, values in arrays.items()}


class Bins:
    """Consecutive rows in bins of one size, which doubles when there are too many.

    A bin holds the mean of its finite values, unless a reducer is given for that name.
    """

    def __init__(self, most: int, **reducers: np.ufunc) -> None:
        self.rows, self.size = 0, 1
        self._most, self._reducers = most, reducers
        self._totals: Arrays = {}

    def __getitem__(self, name: str) -> Floats:
        if name in self._reducers:
            return self._totals[name]
        counts = self._totals[f"{name} count"]
        return self._totals[name] / np.where(counts, counts, np.nan)

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The rows in each bin. Only the last may have fewer than `size`."""
        return np.diff(np.append(np.arange(0, self.rows, self.size), self.rows))

    def add(self, arrays: Arrays) -> None:
        new = dict(arrays)
        for name in arrays.keys() - self._reducers.keys():
            finite = np.isfinite(arrays[name])
            new[name], new[f"{name} count"] = np.where(finite, arrays[name], 0.0), 1.0 * finite
        end = self.rows + len(next(iter(new.values())))
        places = np.append(np.arange(0, self.rows, self.size), np.arange(self.rows, end))
        while end > self._most * self.size:
            self.size *= 2
        starts = np.flatnonzero(np.diff(places // self.size, prepend=-1))
        self.rows = end
        self._totals = {
            name: self._reducers.get(name, np.add).reduceat(values, starts)
            for name, values in joined([self._totals, new], fill=0.0).items()
        }


class Thinned:
    """Evenly spaced stretches of consecutive rows: all of them, until there are too many."""

    def __init__(self, most: int, stretch: int = 1) -> None:
        self.rows = 0
        self.kept: Arrays = {}
        self._most, self._stretch, self._stride = most, stretch, 1

    def add(self, arrays: Arrays) -> None:
        start, self.rows = self.rows, self.rows + len(next(iter(arrays.values())))
        while self.rows > self._most * self._stretch * self._stride:
            self._stride *= 2
        parts: list[Arrays] = [
            self.kept,
            arrays | {"stretch": np.arange(start, self.rows, dtype=float) // self._stretch},
        ]
        self.kept = joined([taken(x, x["stretch"] % self._stride == 0) for x in parts if x])


class Spread:
    """A column's usual values, from a sample, and its very lowest and highest with their places."""

    ENDS = 100

    def __init__(self) -> None:
        self._sample = Thinned(1000)
        self.ends: Arrays = {"value": np.zeros(0), "line": np.zeros(0), "t": np.zeros(0)}

    @property
    def count(self) -> int:
        return self._sample.rows

    def quantile(self, share: float) -> float:
        return float(np.quantile(self._sample.kept["value"], share, method="nearest"))

    def add(self, values: Floats, lines: Floats, t: Floats) -> None:
        new = taken({"value": values, "line": lines, "t": t}, ~np.isnan(values))
        self._sample.add({"value": new["value"]})
        if len(self.ends["value"]) == 2 * self.ENDS:  # what lies between them need not be sorted
            low, high = self.ends["value"][self.ENDS - 1 : self.ENDS + 1]
            new = taken(new, (new["value"] <= low) | (new["value"] >= high))
        both = joined([self.ends, new])
        order = np.argsort(both["value"], kind="stable")
        self.ends = taken(both, np.delete(order, slice(self.ENDS, -self.ENDS)))

    def beyond(self, low: float, high: float) -> tuple[Arrays, bool]:
        """The values outside a range, furthest first, and whether there may be more of them."""
        excess = np.maximum(low - self.ends["value"], self.ends["value"] - high)
        order = np.argsort(-excess, kind="stable")[: (excess > 0).sum()]
        cut = self.count > excess.size and excess[self.ENDS - 1 : self.ENDS + 1].max() > 0
        return taken(self.ends, order), bool(cut)

    def fences(self) -> tuple[float, float]:
        """Outliers lie outside the middle 80% by over three times its width, if it has any."""
        low, high = self.quantile(0.1), self.quantile(0.9)
        reach = 3 * (high - low) or np.inf
        return low - reach, high + reach
