"""What every law provides, and how the row loop drives one."""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from leastaction.native.algebra import assign, dot
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.passes import Passes

_BY_WEIGHT = ("friction", "weight_mass", "mass", "gain", "prior")


class Law(ABC):
    """A law's parameters. They are checked on construction, and never change."""

    _reads_curvature = True  # and not only the potential's gradient

    @abstractmethod
    def _start(self, network: Network) -> "Motion":
        """The state of this law at rest on a network's weights."""

    def _for_likelihood(self, fan_ins: Floats) -> "Law":
        """This law with the defaults that suit a cross-entropy, given each weight's fan-in."""
        return self

    def _settings(self) -> dict[str, Any]:
        """The parameters that were given, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def _fits_any_network(self) -> bool:
        """Whether no parameter is given weight by weight."""
        return not any(np.ndim(getattr(self, name, 0)) for name in _BY_WEIGHT)

    def __repr__(self) -> str:
        settings = (f"{name}={_brief(value)}" for name, value in self._settings().items())
        return f"{type(self).__name__}({', '.join(settings)})"

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and all(
            plain(value) == plain(getattr(other, name)) for name, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash(type(self))


def plain(value: Any) -> Any:
    """A parameter as Python numbers and lists."""
    return list(map(plain, value)) if isinstance(value, tuple) else np.asarray(value).tolist()


def _brief(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_brief, value))}]"
    return f"<{np.size(value)} values>" if np.size(value) > 8 else repr(plain(value))


class Motion(State):
    """A law's state. Each law adds its own fields, and two kernels: `predict` and `learn`."""

    net: Passes
    rests: bool  # it moves in closed form between labels, so it need not see unlabelled rows
    paced: bool = False  # a row takes at least τ, however soon it comes
    needs_spacing: bool
    may_wait: bool = False  # `learn` may leave some of its work to the next `predict` or `finish`
    reach: float = 1e6  # a step that moves a neuron further than this is divergence
    time: Kept[float] = math.inf  # of the last row that it learned from
    gap: float = 0.0  # from then to the row being predicted
    spacing: float = 1.0  # τ

    _by_neuron = frozenset[str]()  # the kept arrays that are not one value a weight

    def predict(self) -> None:
        """Run the forward pass with the weights as they will be after `gap`. Keep nothing."""
        raise NotImplementedError

    def learn(self, forces: Forces) -> bool:
        """Move through the gap just predicted, and let the forces act.

        Where the step is not tame, change nothing and return False.
        """
        raise NotImplementedError

    @kernel
    def pull(self, slope: Floats, residual: float) -> None:
        """After `learn`, let the square ½ (slope · dW + residual)² act on the weights as well."""

    @kernel
    def finish(self) -> None:
        """Do whatever `learn` has left undone, so that Python finds the state whole."""

    def predicted_weights(self) -> Floats:
        """The weights that the last `predict` used."""
        raise NotImplementedError

    def predicted_velocities(self) -> Floats | None:
        """Their velocities in unit time, if the law gives them any."""
        return None

    def displace(self, shift: Floats) -> None:
        """Move the weights, and leave the rest of their state as it is."""
        vars(self)["weights"] += shift

    def place_neurons(self, network: Network) -> None:
        """Put any neurons that have mass where a changed network has them on the last row."""

    def inherit(self, old: Self, weights: Ints, neurons: Ints) -> None:
        """Take over the motion of another graph, given where its parts now are, or -1 if gone.

        The places of weights are in the order of `Network.weights`. New parts are at rest at 0.
        """
        weights = self.stored_places(old, weights)
        for name in self._kept:
            if np.ndim(value := getattr(old, name)):
                places = neurons if name in self._by_neuron else weights
                getattr(self, name)[...] = 0.0
                getattr(self, name)[..., places[places >= 0]] = value[..., places >= 0]
            else:
                setattr(self, name, value)

    def stored_places(self, old: Self, weights: Ints) -> Ints:
        """The places that `inherit` is given, as both graphs' kernels store the weights."""
        stored: Ints = np.append(np.argsort(self.net.order), -1)[weights[old.net.order]]
        return stored

    @kernel
    def predict_row(self, inputs: Floats, t: float, spacing: float, fresh: bool) -> None:
        """Predict a row. One that is not `fresh` takes up no time of its own."""
        assign(span(self.net.x, 0, self.net.inputs), inputs)
        self.gap, self.spacing = max(t - self.time, 0.0), spacing
        if fresh and self.paced:
            self.gap = max(self.gap, spacing)
        self.predict()

    @kernel
    def predict_past_row(self, inputs: Floats, t: float, spacing: float, fresh: bool) -> None:
        """Predict an earlier row again, to learn its label.

        A law that rests has not spent the row's time yet. Spending it now lets the weights answer
        each of a burst of labels before the next.
        """
        self.predict_row(inputs, t, spacing, fresh or self.rests)

    @kernel
    def learn_row(self, forces: Forces, t: float) -> bool:
        """Learn from the row just predicted, unless it exerts no force and the law can rest."""
        if forces.count or forces.written.pulls or not self.rests:
            if not self.learn(forces):
                return False
            self.time = t if math.isinf(self.time) else max(self.time, t)
        return True

    @kernel
    def is_tame(self, amount: float, step: Floats) -> bool:
        """Whether `amount` times a step is within reach, and so leaves room for more arithmetic."""
        return abs(amount) * math.sqrt(dot(step, step)) < self.reach


def split(net: Passes, name: str, values: float | Floats) -> tuple[float, Floats]:
    """A number or one value a weight, as the amount and mobility that `Passes.push` takes."""
    amount = float(np.max(values))
    return amount, net.stored(name, values) / amount if np.ndim(values) else np.zeros(0)


@kernel
def add_scaled(target: Floats, amount: float, slope: Floats, mobility: Floats) -> None:
    """target += amount · slope · mobility, where an empty mobility is 1."""
    for i in range(target.size):
        target[i] += amount * slope[i] * (mobility[i] if mobility.size else 1.0)


def default_rate(neurons: int) -> float:
    """A learning rate at which gradient descent on standardised inputs stays stable.

    The loss's curvature grows with the number of signals that reach a neuron.
    """
    return 0.5 / (neurons + 4)
