"""A signal, read in the form that the derived equations take."""

import numpy as np

from leastaction import checks
from leastaction.continuous.signal import Signal
from leastaction.continuous.source import SAMPLES
from leastaction.continuous.symbolic.evaluation import Evaluation, Moment
from leastaction.continuous.symbolic.jets import HIGHEST
from leastaction.errors import InputError
from leastaction.native.state import Floats


class Surroundings:
    """The inputs with the derivatives that the equations hold, the labels and the parameters."""

    def __init__(
        self,
        evaluation: Evaluation,
        signal: Signal,
        parameters: Floats,
        duration: float,
        step: float,
    ) -> None:
        network = evaluation.derivation.network
        self._inputs, self._outputs = network.inputs, network.outputs
        self._signal, self._parameters, self._duration = signal, parameters, duration
        self._bend = Signal.from_function(lambda t: signal._jet(t, self._inputs)[2], step=step)
        self._is_deep = evaluation.input_order > 2
        if self._is_deep and signal._kind == SAMPLES:
            raise InputError(
                f"the equations hold the inputs' derivative of order {evaluation.input_order}, "
                "which a cubic spline through samples lacks; make the Signal from a smooth function"
            )

    def at(self, t: float) -> Moment:
        inputs = np.zeros((HIGHEST + 1, self._inputs))
        inputs[:3] = self._signal._jet(t, self._inputs)
        if self._is_deep:
            inputs[2:] = self._bend.inputs(t)
        checks.finite(f"the signal's inputs at t = {t:g}", inputs)
        label = np.full(self._outputs, self._signal._label(t, self._outputs))
        if np.isinf(label).any():
            raise InputError(f"the signal's target at t = {t:g} must be finite, or NaN if missing")
        labels = np.concatenate([np.nan_to_num(label), ~np.isnan(label)])
        return Moment(np.float64(t), inputs, labels, self._parameters, self._duration)
