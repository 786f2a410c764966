"""The potentials that run in Python, as squares that the kernels can read."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from leastaction import checks
from leastaction.errors import InputError
from leastaction.native.callback import Callback
from leastaction.native.state import Floats, Kept
from leastaction.network.instant import Previous, Probe
from leastaction.network.network import Network
from leastaction.network.passes import Passes
from leastaction.network.potential import Custom, Loss, Penalty, Potential, Region
from leastaction.network.squares import Squares, gradient_of, measured

_OUTPUTS = "outputs", 0  # the row's own, as a part of a `Reading`


class Moving(Protocol):
    """A law's state, which has just predicted a row."""

    net: Passes

    def predicted_weights(self) -> Floats: ...


class Written(Callback):
    """A term that sees only the outputs gives squares on them. Any other gives one *pull*, which
    is a square on the weights."""

    wanted: bool
    has_loss: bool  # a term stands in the place of the squared loss
    t: float = 0.0
    x: Floats
    label: Floats
    weight: float = 1.0  # the label's
    fresh: bool = True  # the row is new, and not one whose label has come late
    previous: Kept[Floats]  # the last row's time, or NaN, and then its neurons
    value: float = 0.0
    count: int = 0
    slopes: Floats
    residuals: Floats
    pulls: int = 0
    pull_slopes: Floats  # with the weights in the kernels' order
    pull_residuals: Floats

    @classmethod
    def of(
        cls, terms: Sequence[Potential], network: Network, moving: Moving | None, curved: bool
    ) -> "Written":
        """Those of a potential's terms that run in Python. Without `curved`, gradients suffice."""
        if foreign := [term for term in terms if term._needs_torch]:
            raise InputError(f"{foreign[0]!r} is a potential for leastaction.torch.Learner")
        customs = [term for term in terms if isinstance(term, Custom)]
        wide = [term for term in terms if isinstance(term, Loss | Penalty | Region)]
        if wide and moving is None:
            raise InputError(
                f"{wide[0]!r} acts on rows, so give it to la.Learner; in continuous time a "
                "potential sees the outputs only, and leastaction.symbolic takes any other"
            )
        for term in wide:
            if isinstance(term, Region):
                term._check((network.inputs,), network.outputs)
        squares, zeros = (len(customs) + len(wide)) * network.outputs, np.zeros(network.outputs)
        return cls(  # type: ignore[call-arg]
            function=_Expansion(customs, wide, network, moving if wide else None, curved),
            wanted=squares > 0,
            has_loss=any(isinstance(term, Loss) for term in wide),
            x=zeros,
            label=zeros,
            previous=np.full(1 + network.neurons if wide else 0, math.nan),
            slopes=np.zeros((squares, network.outputs)),
            residuals=np.zeros(squares),
            pull_slopes=np.zeros((len(wide), network._weights.size)),
            pull_residuals=np.zeros(len(wide)),
        )

    def apply_to_fields(self, function: Callable[..., Any]) -> None:
        self.value, self.count, self.pulls = 0.0, 0, 0
        function(self)

    def add(self, squares: Squares) -> None:
        """Take squares on the outputs."""
        rows = slice(self.count, self.count + squares.residuals.size)
        self.slopes[rows], self.residuals[rows], self.count = *squares, rows.stop

    def add_pull(self, slope: Floats, residual: float) -> None:
        """Take a square on the weights."""
        self.pull_slopes[self.pulls], self.pull_residuals[self.pulls] = slope, residual
        self.pulls += 1


class _Expansion:
    """Differentiates the terms, and fills in a `Written`."""

    def __init__(
        self,
        customs: list[Custom],
        wide: list[Loss | Penalty | Region],
        network: Network,
        moving: Moving | None,
        curved: bool,
    ) -> None:
        self._customs, self._wide, self._curved = customs, wide, curved
        self._network, self._moving = network, moving

    def __call__(self, out: Written) -> None:
        for custom in self._customs if out.fresh else ():
            value = partial(_value_of_custom, custom, out.t)
            derivative = custom.gradient and partial(_gradient_of_custom, custom, out.t)
            out.value += finite_value(custom, value(out.x))
            gradient = derivative(out.x) if derivative else gradient_of(value, out.x)
            self._add(
                out, value, checks.finite(f"the gradient of {custom!r}", gradient), derivative
            )
        if self._moving is None:
            return
        net, labelled = self._moving.net, not np.isnan(out.label).all()
        network = self._network.with_weights(net.public(self._moving.predicted_weights()))
        previous = self._previous(out.previous) if out.fresh else None
        for term in self._wide:
            if labelled if isinstance(term, Loss) else out.fresh:
                label = out.label if isinstance(term, Loss) else None
                probe = Probe(network, [net.x[: net.inputs].copy()])
                self._expand(out, term, probe, (out.t, label, previous), net)
        if out.fresh:
            out.previous[:] = out.t, *net.x[:-1]

    def _previous(self, kept: Floats) -> Previous | None:
        if math.isnan(kept[0]):
            return None
        bounds = self._network.inputs, self._network.neurons - self._network.outputs
        return Previous(float(kept[0]), *np.split(kept[1:].copy(), bounds))

    def _add(self, out: Written, value: Any, gradient: Floats, derivative: Any = None) -> None:
        if gradient.any() and self._curved:
            out.add(measured(value, out.x, gradient, whole=True, derivative=derivative))
        elif gradient.any():
            out.add(Squares.straight(gradient))

    def _expand(self, out: Written, term: Any, probe: Probe, row: Any, net: Passes) -> None:
        def value_of(each: Probe) -> float:
            weight = out.weight if isinstance(term, Loss) else 1.0
            return weight * _number(term, each.call(term._value, *row))

        def nudged(part: tuple[str, int], values: Floats) -> float:
            before, probe.parts[part] = probe.parts[part], values
            value = value_of(probe)
            probe.parts[part] = before
            return value

        def moved(weights: Floats) -> float:
            return value_of(Probe(probe.network.with_weights(weights), probe.sites))

        out.value += finite_value(term, value_of(probe))
        gradients = {
            part: checks.finite(f"the gradient of {term!r}", gradient_of(partial(nudged, part), x))
            for part, x in list(probe.parts.items())
        }
        if list(gradients) == [_OUTPUTS]:
            self._add(out, partial(nudged, _OUTPUTS), gradients[_OUTPUTS])
            return
        gradient = np.sum([probe.by_weight(*part, each) for part, each in gradients.items()], 0)
        if gradient.any():
            squares = Squares.straight(gradient)
            if self._curved:
                squares = measured(moved, probe.network.weights, gradient, whole=False)
            out.add_pull(squares.slopes[0, net.order], squares.residuals[0])


def finite_value(term: Potential, value: float) -> float:
    """A term's value, which is refused unless it is finite."""
    if not math.isfinite(value):
        hint = "; a label has NaN for each output that it lacks" if isinstance(term, Loss) else ""
        raise InputError(f"{term!r} gave {value}{hint}")
    return value


def _number(term: Potential, value: Any) -> float:
    if isinstance(value, float):
        return value
    if value is None or np.size(value) != 1:
        raise InputError(f"{term!r} must give one number, not {value!r}")
    return float(checks.floats(f"the result of {term!r}", value).item())


def _value_of_custom(term: Custom, t: float, x: Floats) -> float:
    return _number(term, term.function(t, x.copy()))


def _gradient_of_custom(term: Any, t: float, x: Floats) -> Floats:
    gradient = checks.floats("a Custom potential's gradient", term.gradient(t, x.copy()))
    if gradient.shape != x.shape:
        raise InputError(f"a Custom potential gives a number, and a gradient of {x.size} values")
    return gradient
