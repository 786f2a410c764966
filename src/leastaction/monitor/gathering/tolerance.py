"""The error that a user can accept, and counts of errors that serve whichever is asked for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import InputError
from leastaction.native.state import Floats

_SLACK = 1e-9  # rounding must not put 0.4 − 0.1 outside a tolerance of 0.3


class Tolerance(NamedTuple):
    size: float
    relative: bool  # the size is then in per cent of the label

    def __str__(self) -> str:
        return f"±{self.size:.12g}{'%' * self.relative}"

    def around(self, labels: Floats) -> Floats:
        return self.size * (np.abs(labels) / 100 if self.relative else np.ones_like(labels))

    def holds(self, errors: Floats, labels: Floats) -> NDArray[np.bool_]:
        return errors * (1 - _SLACK) <= self.around(labels)


def tolerances(given: Sequence[str], targets: int, classifying: bool) -> Sequence[Tolerance | None]:
    """One for each target, from the texts of `--tolerance`."""
    found = [_read(part) for text in given for part in text.split(",")]
    if not found:
        return [None] * targets
    if classifying:
        raise InputError("--tolerance is for a target that is a number, and this one has classes")
    if len(found) not in (1, targets):
        raise InputError(
            f"--tolerance has {len(found)} values; give one, or one for each target, "
            "with a point as the decimal mark"
        )
    return found * (targets // len(found))


def _read(text: str) -> Tolerance:
    text = text.strip()
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf:
        raise InputError(f"--tolerance takes a positive size, such as 0.5 or 2%, not {text!r}")
    return Tolerance(size, text.endswith("%"))


class Sizes:
    """How many errors of each predictor have each size, rounded up to two significant digits.

    So the share within any size of two digits is exact, and so is that within `exact`.
    """

    def __init__(self, predictors: int, exact: float | None = None) -> None:
        self.edges, self._counts = np.zeros(0), np.zeros((0, predictors), int)
        self._exact = exact

    def add(self, errors: Floats) -> None:
        """A row for each label, and a column for each predictor."""
        errors = errors * (1 - _SLACK)
        bounded = np.nan_to_num(errors, nan=1e305).clip(1e-305, 1e305)
        units = _unit(bounded)
        rounded = np.ceil(bounded / units) * units
        if self._exact is not None:
            rounded[(errors <= self._exact) & (self._exact < rounded)] = self._exact
        edges = np.union1d(self.edges, rounded)
        places = np.searchsorted(edges, rounded.T)
        counts = np.column_stack([np.bincount(each, minlength=len(edges)) for each in places])
        counts[np.searchsorted(edges, self.edges)] += self._counts
        self.edges, self._counts = edges, counts

    @property
    def shares(self) -> Floats:
        """Of each predictor's errors, within each edge."""
        shares: Floats = self._counts.cumsum(axis=0) / self._counts.sum(axis=0)
        return shares

    def counted(self, size: float) -> float:
        """The largest size up to this one for which the share is exact."""
        unit = float(_unit(np.array(max(size, 1e-305))))
        return size if size == self._exact else math.floor(size / unit * (1 + _SLACK)) * unit

    def within(self, size: float) -> Floats:
        inside = self.edges <= size * (1 + _SLACK)
        shares: Floats = self._counts[inside].sum(axis=0) / self._counts.sum(axis=0)
        return shares


def _unit(sizes: Floats) -> Floats:
    """Of the second significant digit."""
    units: Floats = 10.0 ** (np.floor(np.log10(sizes)) - 1)
    return units


class Misses:
    """One target's errors, in its unit and in per cent. The `tolerance` is counted exactly."""

    def __init__(self, predictors: int, tolerance: Tolerance | None) -> None:
        self.absolute, self.relative = (
            Sizes(predictors, tolerance.size if tolerance and tolerance.relative == kind else None)
            for kind in (False, True)
        )

    def add(self, errors: Floats, labels: Floats) -> None:
        self.absolute.add(errors)
        with np.errstate(all="ignore"):
            self.relative.add(np.where(errors == 0, 0.0, errors / np.abs(labels)[:, None] * 100))

    def sizes(self, tolerance: Tolerance | None) -> Sizes:
        return self.relative if tolerance and tolerance.relative else self.absolute

    def counted(self, tolerance: Tolerance) -> Tolerance:
        """The tolerance itself, or else the nearest below it for which the shares are known."""
        return tolerance._replace(size=self.sizes(tolerance).counted(tolerance.size))

    def within(self, tolerance: Tolerance) -> Floats:
        """Each predictor's share within the tolerance, as that is counted."""
        return self.sizes(tolerance).within(self.counted(tolerance).size)
