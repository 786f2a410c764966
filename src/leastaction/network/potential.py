"""Potentials V(t, x_out): a loss on labels, and knowledge that needs none (Gori et al. 2016)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.state import Floats


class Potential:
    """A penalty on a network's outputs. Potentials add with `+`.

    A sum that names no loss has the squared loss. A term that needs no label acts on every row,
    with the weight of one label.
    """

    @property
    def _terms(self) -> tuple["Potential", ...]:
        return (self,)

    def __add__(self, other: "Potential") -> "Potential":
        if not isinstance(other, Potential):
            return NotImplemented
        return Sum(self._terms + other._terms)


@dataclass(frozen=True)
class Sum(Potential):
    """Several potentials, of which at most one is a loss."""

    parts: tuple[Potential, ...]

    def __post_init__(self) -> None:
        for kinds, name in (LOSSES, "loss"), (Coherence, "Coherence"):
            if sum(isinstance(part, kinds) for part in self.parts) > 1:
                raise InputError(f"a potential can hold only one {name}: {self!r}")

    @property
    def _terms(self) -> tuple[Potential, ...]:
        return self.parts

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


@dataclass(frozen=True)
class Squared(Potential):
    """V = ½ |x_out − y|², over the outputs that have a label."""


@dataclass(frozen=True)
class Logistic(Potential):
    """Cross-entropy for each labelled output on its own. Outputs are logits, labels in [0, 1]."""


@dataclass(frozen=True)
class Softmax(Potential):
    """Cross-entropy over all outputs, which are logits. A label is a vector that sums to 1."""


LOSSES = (Squared, Logistic, Softmax)


@dataclass(frozen=True)
class Bounds(Potential):
    """V = ½ strength · (how far the outputs lie beyond their bounds)².

    Each bound is a number or one value an output. None, or an infinity, is no bound.
    """

    lower: ArrayLike | None = None
    upper: ArrayLike | None = None
    strength: float = 1.0

    def __post_init__(self) -> None:
        checks.positive("strength", self.strength)
        lower, upper = checks.floats("lower", self.lower), checks.floats("upper", self.upper)
        if lower.ndim and upper.ndim and lower.shape != upper.shape:
            raise InputError(f"lower has {lower.size} values, but upper has {upper.size}")
        if (lower > upper).any():
            raise InputError(f"the lower bound {self.lower} is above the upper, {self.upper}")


@dataclass(frozen=True)
class Balance(Potential):
    """V = ½ strength · (coefficients · x_out − total)²: a linear relation among the outputs."""

    coefficients: ArrayLike
    total: float = 0.0
    strength: float = 1.0

    def __post_init__(self) -> None:
        checks.positive("strength", self.strength)
        if checks.finite("coefficients", self.coefficients).ndim != 1:
            raise InputError("coefficients must have one value an output; add one Balance a row")
        if checks.finite("total", self.total).ndim:
            raise InputError(f"total must be one number, not {self.total}")


@dataclass(frozen=True)
class Coherence(Potential):
    """V = ½ strength · |x_out − x̄|²: outputs should change slowly.

    x̄ is the outputs' own recent past, a leaky mean whose time constant is `time`.
    """

    time: float
    strength: float = 1.0

    def __post_init__(self) -> None:
        checks.positive("time", checks.finite("time", self.time))
        checks.positive("strength", self.strength)


@dataclass(frozen=True)
class Custom(Potential):
    """V = function(t, x_out), which must not be negative. It is called in Python.

    `gradient(t, x_out)` is ∂V/∂x_out. Left out, it is found by central differences.
    """

    function: Callable[[float, Floats], float]
    gradient: Callable[[float, Floats], Any] | None = None

    def __post_init__(self) -> None:
        if not callable(self.function) or not (self.gradient is None or callable(self.gradient)):
            raise InputError("a Custom potential takes functions of the time and the outputs")

    def _evaluate(self, t: float, x: Floats) -> tuple[float, Floats]:
        value = checks.positive("a Custom potential", self.function(t, x.copy()), or_zero=True)
        if self.gradient is None:
            steps = 6e-6 * np.maximum(np.abs(x), 1.0)
            rises = [self.function(t, x + dx) - self.function(t, x - dx) for dx in np.diag(steps)]
            gradient = np.ravel(rises) / (2 * steps)
        else:
            gradient = np.asarray(self.gradient(t, x.copy()))
        if value is None or gradient.shape != x.shape:
            raise InputError(
                f"a Custom potential gives a number, and a gradient of {x.size} values"
            )
        return value, checks.finite("a Custom potential's gradient", gradient)
