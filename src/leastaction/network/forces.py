"""A potential in the compiled form that the laws read."""

import math
from typing import Any

import numpy as np

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.algebra import assign, combine, dot, fill, scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Kept, State
from leastaction.network.activations import LINEAR, sigmoid, softplus
from leastaction.network.network import Network
from leastaction.network.potential import LOSSES, Balance, Bounds, Coherence, Potential, terms_of
from leastaction.network.squares import LEAST_CURVATURE
from leastaction.network.written import Moving, Written

SQUARED, LOGISTIC, SOFTMAX = range(len(LOSSES))


def _bands(term: Potential, outputs: int) -> Floats:
    """Bounds and balances as rows (coefficients, least, most), all times √strength."""
    if not isinstance(term, Bounds | Balance):
        return np.zeros((0, outputs + 2))
    given = [term.lower, term.upper] if isinstance(term, Bounds) else [term.coefficients]
    arrays = [checks.floats("a potential", values) for values in given]
    if any(array.shape not in ((), (outputs,)) for array in arrays):
        raise InputError(f"{term!r} needs one value for each of the network's {outputs} outputs")
    if isinstance(term, Balance):
        rows = np.append(arrays[0], [term.total, term.total])[None]
    else:  # a missing bound is NaN, which no comparison finds violated
        rows = np.column_stack([np.eye(outputs), *(np.resize(a, outputs) for a in arrays)])
    return math.sqrt(term.strength) * rows


class Forces(State):
    """A potential near the present outputs, as a sum of squares ½ Σ (slope · dx + residual)².

    That form gives a first-order law its gradient, an implicit step its curvature, and a
    least-squares law the equations that it fits.
    """

    loss: int
    bands: Floats
    coherence: float  # √strength
    trace_time: float  # 0 without a Coherence
    trace: Kept[Floats]  # x̄
    followed: Kept[float] = -math.inf  # the time of the last row that moved it
    written: Written
    slopes: Floats
    residuals: Floats
    count: int = 0  # how many of the squares are in use
    gradient: Floats
    value: float = 0.0
    shown: Floats  # the outputs as users see them

    @classmethod
    def of(
        cls, potential: Any, network: Network, moving: Moving | None = None, *, curved: bool = False
    ) -> "Forces":
        """Check a potential against a network, and compile it.

        Terms that see more than the outputs read them from `moving`. `curved` asks for the
        curvature of those that run in Python.
        """
        terms, outputs = terms_of(potential), network.outputs
        loss = max(LOSSES.index(type(term)) if isinstance(term, LOSSES) else 0 for term in terms)
        if loss != SQUARED and network._groups[-1].activation != LINEAR:
            raise InputError(f"{potential!r} takes logits, so the network needs output='linear'")
        bands = np.concatenate([_bands(term, outputs) for term in terms])
        coherence = next((term for term in terms if isinstance(term, Coherence)), None)
        written = Written.of(terms, network, moving, curved)
        squares = outputs + len(bands) + (outputs if coherence else 0) + written.residuals.size
        zeros = np.zeros(outputs)
        return cls(
            loss=loss,
            bands=bands,
            coherence=math.sqrt(coherence.strength) if coherence else 0.0,
            trace_time=coherence.time if coherence else 0.0,
            trace=zeros,
            written=written,
            slopes=np.zeros((squares, outputs)),
            residuals=np.zeros(squares),
            gradient=zeros,
            shown=zeros,
        )

    def raise_failure(self) -> None:
        """Raise the exception of a user's potential, if that is what made the gradient NaN."""
        self.written.raise_failure()

    @kernel
    def show(self, x: Floats) -> None:
        """Fill `shown` with the outputs, or with the probabilities that they stand for."""
        if self.loss == SQUARED:
            assign(self.shown, x)
        elif self.loss == LOGISTIC:
            for i in range(x.size):
                self.shown[i] = sigmoid(x[i])
        else:
            normaliser = _log_sum_exp(x)
            for i in range(x.size):
                self.shown[i] = math.exp(x[i] - normaliser)

    @kernel
    def evaluate(self, x: Floats, y: Floats) -> None:
        """Expand the loss at the outputs x, for labels y in which NaN is missing."""
        self.clear()
        self.show(x)
        normaliser = _log_sum_exp(x) if self.loss == SOFTMAX else 0.0
        for i in range(x.size):
            if math.isnan(y[i]):
                continue
            p, slope = self.shown[i], self.slopes[self.count]
            fill(slope, 0.0)
            if self.loss == SQUARED:
                root = 1.0
                self.value += 0.5 * (p - y[i]) ** 2
            elif self.loss == LOGISTIC:
                root = math.sqrt(max(p * (1.0 - p), LEAST_CURVATURE))
                self.value += softplus(x[i]) - y[i] * x[i]
            else:
                root = math.sqrt(max(p, LEAST_CURVATURE))
                scale(slope, -root, self.shown)
                self.value += y[i] * (normaliser - x[i])
            slope[i] += root
            self.add_square((p - y[i]) / root)

    @kernel
    def add_knowledge(self, x: Floats) -> None:
        """Add the compiled terms that need no label to what `evaluate` found."""
        for k in range(len(self.bands)):
            band = self.bands[k]
            level, least, most = dot(x, band), band[-2], band[-1]
            if level < least or level > most or least == most:
                assign(self.slopes[self.count], band)
                self.add_penalty(level - (least if level < least else most))
        if self.trace_time:
            for i in range(x.size):
                fill(self.slopes[self.count], 0.0)
                self.slopes[self.count, i] = self.coherence
                self.add_penalty(self.coherence * (x[i] - self.trace[i]))

    @kernel
    def add_written(self, t: float, x: Floats, y: Floats, fresh: bool) -> None:
        """Add the terms that run in Python. If one fails, the gradient is NaN."""
        written = self.written
        written.t, written.fresh = t, fresh
        assign(written.x, x)
        assign(written.label, y)
        written.call()
        if written.failed:
            written.count, written.pulls, written.residuals[0] = 1, 0, math.nan
        self.value += written.value
        for k in range(written.count):
            assign(self.slopes[self.count], written.slopes[k])
            self.add_square(written.residuals[k])

    @kernel
    def weigh(self, weight: float) -> None:
        """Multiply what `evaluate` found by a label's weight."""
        if weight != 1.0:
            root, self.value = math.sqrt(weight), weight * self.value
            scale(self.gradient, weight, self.gradient)
            for k in range(self.count):
                self.residuals[k] *= root
                scale(self.slopes[k], root, self.slopes[k])

    @kernel
    def expand(self, t: float, x: Floats, y: Floats, weight: float, fresh: bool) -> None:
        """Expand the whole potential on a row. One that is not `fresh` has only its loss."""
        self.evaluate(x, y)
        self.weigh(weight)
        self.written.weight = weight
        if self.written.has_loss:
            self.clear()
        if self.written.wanted:
            self.add_written(t, x, y, fresh)
            if self.written.failed:  # the row is not learned, so it must not move the trace
                return
        if fresh and self.trace_time:
            lasting = math.exp(-(t - self.followed) / self.trace_time)
            combine(self.trace, self.trace, -1.0, x)
            combine(self.trace, x, lasting, self.trace)
            self.followed = t
        if fresh:
            self.add_knowledge(x)

    @kernel
    def clear(self) -> None:
        """Have no squares."""
        self.count, self.value = 0, 0.0
        fill(self.gradient, 0.0)

    @kernel
    def add_penalty(self, residual: float) -> None:
        """Like `add_square`, for a term whose value is half its residual's square."""
        self.value += 0.5 * residual**2
        self.add_square(residual)

    @kernel
    def add_square(self, residual: float) -> None:
        """Accept the slope that has been written to the next free row."""
        self.residuals[self.count] = residual
        combine(self.gradient, self.gradient, residual, self.slopes[self.count])
        self.count += 1


@kernel
def _log_sum_exp(x: Floats) -> float:
    top, total = -math.inf, 0.0
    for value in x:
        top = max(top, value)
    for value in x:
        total += math.exp(value - top)
    return top + math.log(total)
