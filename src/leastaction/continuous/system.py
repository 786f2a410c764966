"""Joins the compiled equations to the functions that only Python can evaluate."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from leastaction import checks
from leastaction.continuous import callbacks
from leastaction.continuous.callbacks import SolverStretch
from leastaction.continuous.equations import Equations
from leastaction.continuous.signal import Function, Signal
from leastaction.continuous.source import ORBIT, WRITTEN
from leastaction.errors import InputError
from leastaction.native.state import Floats

_LARGE = 200  # unknowns


class OdeSystem:
    """An ordinary differential equation, one stretch between switches at a time."""

    def __init__(
        self, equations: Equations, signal: Signal, weighting: Function | None, budget: int
    ) -> None:
        self.equations, self._signal, self._weighting = equations, signal, weighting
        self._source = equations.source
        self._traced = self._source.label.size if equations.forces.trace_time > 0 else 0
        self.size = equations.trace_at + self._traced + 2
        self.rate = np.zeros(self.size)
        self.stretch = SolverStretch(
            equations=equations, budget=budget, shifted=self.rate, base=self.rate
        )
        self._compiled = signal._kind != WRITTEN and weighting is None
        self._written_at = math.nan
        states = self.rate[None]
        self._record = callbacks.record.compiled_for(self.rate, states, self.stretch, states)
        self.slope = self._fed(
            callbacks.slope.compiled_for(0.0, self.rate, self.stretch, self.rate)
        )

    def jacobian(self) -> Callable[..., Floats]:
        """A function with the arguments of `slope`, which returns ∂ż/∂z transposed."""
        matrix = np.zeros((self.size, self.size))
        compiled = callbacks.jacobian.compiled_for(0.0, self.rate, self.stretch, matrix)
        return self._fed(lambda s, z, stretch, _: compiled(s, z, stretch, matrix))

    def cover(self, start: float, end: float) -> None:
        """Begin the stretch between two switches."""
        self.stretch.cover(start, end)
        if self._signal._kind == ORBIT:  # its label is constant between switches
            self._write_label((start + end) / 2)

    def first_state(self, weights: Floats, at_rest: bool) -> Floats:
        """Still weights, and neurons on the constraints that are still or keep to them."""
        equations, z = self.equations, np.zeros(self.size)
        z[: weights.size] = weights
        literal, equations.literal = equations.literal, False
        x, _, _, rate = np.split(self.record(np.zeros(1), z[None])[0, :-1], 4)
        equations.literal, end = literal, equations.trace_at
        if literal:
            z[end - 2 * x.size : end] = np.concatenate([x, 0 * rate if at_rest else rate])
        z[end:-2] = x[x.size - self._traced :]
        return z

    def record(self, times: Floats, states: Floats) -> Floats:
        """For each state, a row of x, δ, G and ẋ, and then V. Times count from the last switch."""
        table = np.zeros((len(times), 4 * self.equations.arcs.neurons + 1))
        states = np.ascontiguousarray(states)
        if self._compiled:
            self._record(times, states, self.stretch, table)
        else:
            for i, s in enumerate(times.tolist()):
                self._write(s)
                self._record(times[i : i + 1], states[i : i + 1], self.stretch, table[i : i + 1])
        return table

    def blame_input(self) -> None:
        """After a result that is not finite, raise the error of the function behind it, if any."""
        self.equations.forces.raise_failure()
        when = f"at t = {self.stretch.now:g}"
        checks.finite(f"the signal's inputs {when}", self._source.jet[0])
        if not np.isfinite(self._source.jet).all():
            raise InputError(
                f"the signal's ė and ë {when} must be finite. Signal.from_function takes them "
                "from the inputs up to three steps either side, before the start too"
            )
        if np.isinf(self._source.label).any():
            raise InputError(f"the signal's target {when} must be finite, or NaN if it is missing")

    def _fed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def fed(s: float, z: Floats, stretch: SolverStretch, out: Floats) -> Any:
            self._write(s)
            return function(s, z, stretch, out)

        # Passing through Python lets Ctrl-C in, and costs a large system next to nothing.
        return function if self._compiled and self.size < _LARGE else fed

    def _write_label(self, t: float) -> None:
        label = self._source.label
        label[:] = self._signal._label(t, label.size, self.equations.forces.loss)

    def _write(self, s: float) -> None:
        stretch, source, signal = self.stretch, self._source, self._signal
        t = min(max(stretch.start + s, stretch.earliest), stretch.latest)
        if t == self._written_at:  # an implicit solver asks for one time again and again
            return
        self._written_at = t
        if signal._kind == WRITTEN:
            source.jet[:] = signal._jet(t, source.jet.shape[1])
            self._write_label(t)
        if self._weighting is not None:
            name = f"the weighting's rate at t = {t:g}"
            rate = checks.finite(name, self._weighting(t))
            if rate.ndim:
                raise InputError(f"{name} must be one number, the derivative of log ϖ")
            self.equations.chi[1] = rate
