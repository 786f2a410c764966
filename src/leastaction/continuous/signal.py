"""Inputs and targets as functions of time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, PchipInterpolator, PPoly

from leastaction import checks
from leastaction.continuous.source import SAMPLES, WRITTEN, Cubics, Source
from leastaction.errors import InputError
from leastaction.native.state import Floats

Function = Callable[[float], Any]

# Central differences of order six, for the first and second derivatives.
_STENCILS = np.array([[-3, 27, -135, 0, 135, -27, 3], [2, -27, 270, -490, 270, -27, 2]]) / 180


class Signal:
    """What a network is shown in continuous time.

    Args:
        inputs: `inputs(t)` returns (e, ė, ë): the inputs and their first two derivatives.
        target: `target(t)` returns the outputs' label, or None while there is none. NaN marks an
            output without one.
        switches: every time at which the target jumps, appears or vanishes. The solver stops at
            each, and may step over a short window that is not listed.
    """

    def __init__(
        self, inputs: Function, target: Function | None = None, switches: ArrayLike = ()
    ) -> None:
        self._inputs = _function("inputs", inputs)
        self._target = _unlabelled if target is None else _function("target", target)
        self._switches = np.unique(checks.finite("switches", switches))
        self._span = 0.0, math.inf
        # A kind other than WRITTEN is computed in the kernels, from an orbit or from curves.
        self._kind, self._orbit = WRITTEN, np.zeros(0)
        self._curves: tuple[PPoly | None, PPoly | None] = None, None

    @classmethod
    def from_function(
        cls,
        inputs: Function,
        target: Function | None = None,
        switches: ArrayLike = (),
        *,
        step: float = 0.01,
    ) -> "Signal":
        """A signal whose `inputs(t)` returns e alone. It is differentiated numerically.

        `inputs` is called up to three steps either side of each time. Keep `step` below a fiftieth
        of the inputs' shortest period.
        """
        return cls(
            _Differences(_function("inputs", inputs), checks.positive("step", step)),
            target,
            switches,
        )

    @classmethod
    def from_samples(cls, t: ArrayLike, X: ArrayLike, Y: ArrayLike | None = None) -> "Signal":
        """A cubic spline through the rows of X, from the first of the times `t` to the last.

        Consecutive labels in Y are joined smoothly, without overshoot. NaN or None is a missing
        label, and the label beside it holds until halfway there.
        """
        times = checks.finite("t", t)
        if times.ndim != 1 or times.size < 2 or (np.diff(times) <= 0).any():
            raise InputError("t must list two times or more, each later than the one before")
        inputs = CubicSpline(times, _columns("X", checks.finite("X", X), times.size))
        targets, switches = None, np.zeros(0)
        if Y is not None:
            labels = _columns("Y", checks.floats("Y", Y), times.size)
            if np.isinf(labels).any():
                raise InputError("Y must be finite, or NaN where a label is missing")
            targets = _joined(times, labels)
            switches = targets.x[1::2][np.diff(np.isnan(labels), axis=0).any(axis=1)]
        samples = _Samples(inputs, targets)
        signal = cls(samples.inputs, samples.target, switches)
        signal._kind, signal._curves = SAMPLES, (inputs, targets)
        signal._span = float(times[0]), float(times[-1])
        return signal

    @property
    def inputs(self) -> Function:
        """The function t → (e, ė, ë)."""
        return self._inputs

    @property
    def target(self) -> Function:
        """The function t → label, or None."""
        return self._target

    @property
    def switches(self) -> Floats:
        """The times at which the target jumps, in order."""
        return self._switches.copy()

    def _jet(self, t: float, inputs: int) -> Floats:
        """e, ė and ë as three rows, checked against a network."""
        jet = checks.floats("the signal's (e, ė, ë)", self._inputs(t))
        if jet.shape != (3, inputs) and (jet.shape, inputs) != ((3,), 1):
            raise InputError(
                f"the signal must give (e, ė, ë) for the network's {inputs} inputs, but at "
                f"t = {t:g} gave shape {jet.shape}; Signal.from_function takes e alone"
            )
        return jet.reshape(3, inputs)

    def _label(self, t: float, outputs: int) -> Floats | float:
        """The label, with NaN where it is missing, checked against a network."""
        given = self._target(t)
        if given is None:
            return math.nan
        label = checks.floats("the signal's target", given)
        if label.size != outputs or label.ndim > 1:
            raise InputError(
                f"the network has {outputs} outputs, but at t = {t:g} the signal's target has "
                f"shape {label.shape}"
            )
        return label

    def _source(self, inputs: int, outputs: int) -> Source:
        """The compiled form, at the signal's first time."""
        curve, targets = self._curves
        if targets is not None and targets.c.shape[2] != outputs:
            raise InputError(f"Y has {targets.c.shape[2]} columns for {outputs} outputs")
        return Source(
            kind=self._kind,
            jet=self._jet(self._span[0], inputs),
            label=np.full(outputs, self._label(self._span[0], outputs)),
            orbit=self._orbit,
            inputs=Cubics.of(curve),
            targets=Cubics.of(targets),
        )


class _Differences:
    """A function of time with its numerical derivatives."""

    def __init__(self, function: Function, step: float) -> None:
        self._function, self._step = function, step

    def __call__(self, t: float) -> tuple[Floats, Floats, Floats]:
        around = [self._function(t + k * self._step) for k in range(-3, 4)]
        values = checks.floats("the signal's inputs", around).reshape(len(around), -1)
        rate, bend = _STENCILS @ (values - values[3])
        return values[3], rate / self._step, bend / self._step**2


class _Samples:
    """The curves through samples, as the functions that a signal is made of."""

    def __init__(self, inputs: PPoly, targets: PPoly | None) -> None:
        self._inputs, self._targets = inputs, targets

    def inputs(self, t: float) -> tuple[Any, ...]:
        return tuple(self._inputs(t, derivative) for derivative in range(3))

    def target(self, t: float) -> Any:
        label = math.nan if self._targets is None else self._targets(t)
        return None if np.isnan(label).all() else label


def _unlabelled(t: float) -> None:
    return None


def _function(name: str, value: Function) -> Function:
    if not callable(value):
        raise InputError(f"{name} must be a function of time; Signal.from_samples takes arrays")
    return value


def _columns(name: str, values: Floats, rows: int) -> Floats:
    if values.ndim not in (1, 2) or len(values) != rows:
        raise InputError(f"{name} must have a row for each of {rows} times, not {values.shape}")
    return values.reshape(rows, -1)


def _joined(times: Floats, labels: Floats) -> PPoly:
    """Two pieces to each gap: the nearest label, or a monotone cubic where both ends have one."""
    knots = np.interp(np.arange(2 * times.size - 1) / 2, np.arange(times.size), times)
    coefficients = np.zeros((4, knots.size - 1, labels.shape[1]))
    coefficients[3] = np.repeat(labels, 2, axis=0)[1:-1]
    for column, values in enumerate(labels.T):
        runs = np.flatnonzero(np.diff(np.pad(~np.isnan(values), 1))).reshape(-1, 2)
        for first, stop in runs[runs[:, 1] - runs[:, 0] > 1]:
            curve = PchipInterpolator(times[first:stop], values[first:stop])
            pieces = slice(2 * first, 2 * stop - 2)
            for k in range(4):
                coefficients[3 - k, pieces, column] = curve(knots[pieces], k) / math.factorial(k)
    return PPoly(coefficients, knots)
