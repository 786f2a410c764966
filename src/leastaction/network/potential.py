"""Potentials V: a loss on labels, and knowledge that needs none (Gori et al. 2016)."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.state import Floats


class Potential:
    """What pulls on a network. Potentials add with `+`, and a function in a sum is a `Penalty`.

    A sum that names no loss has the squared loss. A term that needs no label acts on every row,
    with the weight of one label.
    """

    _needs_torch = False

    @property
    def _terms(self) -> tuple["Potential", ...]:
        return (self,)

    def __add__(self, other: "Potential | Callable[[Any], Any]") -> "Potential":
        if not (isinstance(other, Potential) or callable(other)):
            return NotImplemented
        return Sum(self._terms + terms_of(other))

    def __radd__(self, other: Callable[[Any], Any]) -> "Potential":
        return Sum(terms_of(other) + self._terms) if callable(other) else NotImplemented


def terms_of(potential: Any) -> tuple[Potential, ...]:
    """The terms of what a user gave as `potential`."""
    if potential is None:
        return (Squared(),)
    if isinstance(potential, Potential):
        return potential._terms
    if callable(potential) and not isinstance(potential, type):
        return (Penalty(potential),)
    raise InputError(
        f"potential must come from leastaction.potentials, or be a function: {potential!r}"
    )


def is_likelihood(potential: Any) -> bool:
    """Whether the loss is a negative log-likelihood as it stands, with no noise to divide by."""
    return any(isinstance(term, Logistic | Softmax | Loss) for term in terms_of(potential))


@dataclass(frozen=True)
class Sum(Potential):
    """Several potentials, of which at most one is a loss."""

    parts: tuple[Potential, ...]

    def __post_init__(self) -> None:
        for kinds, name in ((*LOSSES, Loss), "loss"), (Coherence, "Coherence"):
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
class Region(Potential):
    """`Bounds` that hold in a whole box of inputs (Gnecco, Gori, Melacci and Sanguineti 2014).

    The box goes from `start` to `end`, each a number or one value an input, where None is no
    limit. Each row tests one point of the box. Equal bounds give the box a label.
    """

    start: ArrayLike | None
    end: ArrayLike | None
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None
    strength: float = 1.0

    def __post_init__(self) -> None:
        Bounds(self.lower, self.upper, self.strength)
        if self.lower is None and self.upper is None:
            raise InputError("a Region needs a lower or an upper bound on the outputs")
        start, end = checks.floats("start", self.start), checks.floats("end", self.end)
        if start.ndim and end.ndim and start.shape != end.shape:
            raise InputError(f"start has {start.size} values, but end has {end.size}")
        if (start > end).any() or np.isposinf(start).any() or np.isneginf(end).any():
            raise InputError(f"the box from {start} to {end} is empty")

    def _check(self, inputs: tuple[int, ...], outputs: int) -> None:
        """Refuse a network whose inputs have another shape, or that has other outputs."""
        corners, bounds = (self.start, self.end), (self.lower, self.upper)
        if any(np.shape(corner) not in ((), inputs) for corner in corners):  # type: ignore[arg-type]
            raise InputError(f"{self!r} needs corners of the inputs' shape, {inputs}")
        if any(np.shape(bound) not in ((), (outputs,)) for bound in bounds):  # type: ignore[arg-type]
            raise InputError(f"{self!r} needs one bound for each of the {outputs} outputs")

    def _point(self, t: float, x: Floats) -> Floats:
        """A point of the box: uniform between two limits, and else the row's own, mirrored into it.

        The draw is seeded by the time, so a run that is resumed or corrected repeats it.
        """
        start, end = limits(self.start, self.end)
        closed = np.isfinite(start) & np.isfinite(end)
        draw = np.random.default_rng(np.float64(t).view(np.uint64)).random(x.shape)
        drawn = np.where(closed, start, 0.0) * (1 - draw) + np.where(closed, end, 0.0) * draw
        return np.where(closed, drawn, 2 * np.clip(x, start, end) - x)

    def _value(self, instant: Any) -> float:
        """V at an instant of a `leastaction.Learner`."""
        outputs = instant.at(self._point(instant.t, instant.inputs)).outputs
        beyond = outputs - np.clip(outputs, *limits(self.lower, self.upper))
        return 0.5 * self.strength * float(beyond @ beyond)


def limits(least: Any, most: Any) -> tuple[Floats, Floats]:
    """Limits as arrays, in which an infinity is no limit."""
    low, high = checks.floats("a limit", least), checks.floats("a limit", most)
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


@dataclass(frozen=True)
class Custom(Potential):
    """V = function(t, x_out). It is called in Python, with NumPy arrays.

    `gradient(t, x_out)` is ∂V/∂x_out. Left out, it is found by central differences.
    """

    function: Callable[[float, Floats], float]
    gradient: Callable[[float, Floats], Any] | None = None

    def __post_init__(self) -> None:
        if not callable(self.function) or not (self.gradient is None or callable(self.gradient)):
            raise InputError("a Custom potential takes functions of the time and the outputs")


@dataclass(frozen=True, repr=False)
class _OfInstant(Potential):
    function: Callable[[Any], Any]

    def __post_init__(self) -> None:
        try:
            with suppress(ValueError):  # a function written in C may have no signature
                inspect.signature(self.function).bind(None)
        except TypeError:
            raise InputError(
                f"{self!r} must be a function of one argument, the instant; "
                "a function of the time and the outputs goes in Custom"
            ) from None

    def _value(self, instant: Any) -> Any:
        return self.function(instant)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self.function, '__name__', self.function)})"


class Penalty(_OfInstant):
    """V = function(instant), on every row. The instant shows the whole network, but no label."""


class Loss(_OfInstant):
    """V = function(instant), on each label, in the place of the squared loss."""
