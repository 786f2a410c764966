"""Inputs and targets as functions of time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.continuous.differences import Differences, check_derivatives
from leastaction.continuous.samples import Samples
from leastaction.continuous.source import SAMPLES, WRITTEN, Cubics, Source
from leastaction.errors import InputError
from leastaction.native.state import Floats
from leastaction.network.forces import SOFTMAX, SQUARED

Function = Callable[[float], Any]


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
        # A kind other than WRITTEN is computed in the kernels, from an orbit or from samples.
        self._kind, self._orbit = WRITTEN, np.zeros(0)
        self._samples: Samples | None = None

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
        step = checks.positive("step", checks.finite("step", step))
        return cls(Differences(_function("inputs", inputs), step), target, switches)

    @classmethod
    def from_samples(cls, t: ArrayLike, X: ArrayLike, Y: ArrayLike | None = None) -> "Signal":
        """A cubic spline through the rows of X, from the first of the times `t` to the last.

        Consecutive labels in Y are joined smoothly, without overshoot. NaN or None is a missing
        label, and the label beside it holds until halfway there.
        """
        samples = Samples(t, X, Y)
        signal = cls(samples.inputs, samples.target, samples.switches)
        signal._kind, signal._samples = SAMPLES, samples
        signal._span = float(samples.times[0]), float(samples.times[-1])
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

    def __repr__(self) -> str:
        return (
            f"Signal(from {self._span[0]:g} to {self._span[1]:g}, {self._switches.size} switches)"
        )

    def _jet(self, t: float, inputs: int) -> Floats:
        """e, ė and ë as three rows, checked against a network."""
        jet = checks.floats("the signal's (e, ė, ë)", self._inputs(t))
        if jet.shape != (3, inputs) and (jet.shape, inputs) != ((3,), 1):
            raise InputError(
                f"the signal must give (e, ė, ë) for the network's {inputs} inputs, but at "
                f"t = {t:g} gave shape {jet.shape}; Signal.from_function takes e alone"
            )
        return jet.reshape(3, inputs)

    def _check_derivatives(self, inputs: int, until: float) -> None:
        """Hold an ė and ë that were written, or taken with a step, to the slopes of e and ė."""
        if self._kind != WRITTEN:
            return
        remedy = "Signal.from_function takes e alone"
        if isinstance(self._inputs, Differences):
            remedy = "give Signal.from_function a smaller step, and inputs that are smooth"
        check_derivatives(lambda t: self._jet(t, inputs), self._span[0], until, remedy)

    def _label(self, t: float, outputs: int, loss: int = SQUARED) -> Floats | float:
        """The label, with NaN where it is missing, checked against a network and a loss."""
        given = self._target(t)
        if given is None:
            return math.nan
        label = checks.floats("the signal's target", given)
        if label.size != outputs or label.ndim > 1:
            raise InputError(
                f"the network has {outputs} outputs, but at t = {t:g} the signal's target has "
                f"shape {label.shape}"
            )
        if loss != SQUARED:
            _check_probabilities(label, t, loss)
        return label

    def _source(self, inputs: int, outputs: int, loss: int = SQUARED) -> Source:
        """The compiled form, at the signal's first time."""
        samples, start = self._samples, self._span[0]
        if samples and samples.labels.size and loss != SQUARED:
            for t, label in zip(samples.times, samples.labels, strict=True):
                _check_probabilities(label, t, loss)
        if samples and samples.labels.shape[1] not in (0, outputs):
            raise InputError(f"Y has {samples.labels.shape[1]} columns for {outputs} outputs")
        return Source(
            kind=self._kind,
            jet=self._jet(start, inputs),
            label=np.full(outputs, self._label(start, outputs, loss)),
            orbit=self._orbit,
            inputs=Cubics.of(samples.input_curve if samples else None),
            targets=Cubics.of(samples.target_curve if samples else None),
            shares=loss == SOFTMAX,
        )


def _unlabelled(t: float) -> None:
    return None


def _function(name: str, value: Function) -> Function:
    if not callable(value):
        raise InputError(f"{name} must be a function of time; Signal.from_samples takes arrays")
    return value


def _check_probabilities(label: Floats, t: float, loss: int) -> None:
    if ((label < 0) | (label > 1)).any():
        raise InputError(f"this loss takes labels from 0 to 1, but at t = {t:g} got {label}")
    if loss == SOFTMAX and not (np.isnan(label).all() or abs(label.sum() - 1) < 1e-6):
        raise InputError(
            f"a softmax label must sum to 1 or be wholly missing, unlike {label} at t = {t:g}"
        )
