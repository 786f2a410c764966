"""The equations as numbers, solved for the weights' highest derivatives and the multipliers.

The state is the weights with their lower derivatives. The neurons and their derivatives follow
from the network, so its constraints hold to rounding. The equations are affine in the unknowns,
so evaluating them once with the unknowns set to i times the identity gives, with no cancellation,
the constant term as the real part and the matrix as the imaginary part.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray

from leastaction.continuous.symbolic.derivation import Derivation
from leastaction.continuous.symbolic.jets import HIGHEST, TIME, Expr, Jet
from leastaction.errors import InputError
from leastaction.native.state import Floats


class Moment(NamedTuple):
    """All that the equations take besides the weights."""

    t: float
    inputs: Floats  # one row a derivative, from the 0th to the 4th
    labels: Floats  # the targets, and then whether each is there
    parameters: Floats
    recovery: float  # the rate at which a further constraint's error dies out


class Evaluation:
    """A derivation, compiled. `weights` always has one row a derivative and one column a weight."""

    def __init__(self, derivation: Derivation, orders: list[int]) -> None:
        self.derivation = d = derivation
        self.orders = np.array(orders)
        self.is_state = np.arange(HIGHEST + 1)[:, None] < self.orders
        self._recovery = sympy.Dummy()
        self._series = [d.jets.rates(G, self._depth(G)) for G in d.further]
        self.depths = np.array([len(series) - 1 for series in self._series], dtype=int)
        equations = d.motion + [self._stabilised(series) for series in self._series]
        held = d.jets.within(sympy.Tuple(*equations))
        self.input_order = max((k for jet, k in held if d.inputs and jet in d.neurons), default=0)
        self._equations = self._compile(equations)
        self._positions = self._compile([x[0] for x in d.neurons] + d.constraints)
        self._levels = [
            self._compile([series[k] if k < len(series) else 0 for series in self._series])
            for k in range(max(self.depths.max(initial=0), 2))
        ]

    def linear_system(self, moment: Moment, weights: Floats) -> tuple[Floats, Floats]:
        """A and b in A u = b, where u is each weight's highest derivative and then δ."""
        count = len(self.orders)
        unknowns = 1j * np.eye(count + len(self.derivation.multipliers))
        filled: list[list[Any]] = [list(row) for row in weights]
        for i, order in enumerate(self.orders):
            filled[order][i] = unknowns[i]
        rows = _stacked(self._equations(*moment, filled, unknowns[count:]), len(unknowns))
        return rows.imag, -rows.real[:, 0]

    def positions(self, moment: Moment, weights: Floats) -> Floats:
        """The neurons, and then the value of every constraint."""
        return np.array(self._call(self._positions, moment, weights), dtype=float)

    def violations(self, moment: Moment, weights: Floats, level: int) -> Floats:
        """The further constraints' derivatives of order `level`."""
        return np.array(self._call(self._levels[level], moment, weights), dtype=float)

    def gradients(self, moment: Moment, weights: Floats) -> Floats:
        """The further constraints' gradients in the weights, with the neurons following them."""
        count = len(self.orders)
        moving = [weights[0], 1j * np.eye(count), *weights[2:]]
        return _stacked(self._call(self._levels[1], moment, moving), count).imag

    def _call(self, function: Callable[..., Any], moment: Moment, weights: Any) -> Any:
        return function(*moment, weights, np.zeros(len(self.derivation.multipliers)))

    def _depth(self, G: Expr) -> int:
        """How often to differentiate a constraint before a highest derivative appears in it."""
        d = self.derivation
        moved = {w for jet, _ in d.jets.within(G) for w in movers(d, jet)}
        return min((int(self.orders[d.weights.index(w)]) for w in moved), default=1)

    def _stabilised(self, series: list[Expr]) -> Expr:
        """(d/dt + recovery)ⁿ G, after Baumgarte (1972)."""
        n = len(series) - 1
        return sum(math.comb(n, k) * self._recovery ** (n - k) * G for k, G in enumerate(series))

    def _compile(self, expressions: Sequence[Expr]) -> Any:
        d, targets = self.derivation, sympy.Tuple(*expressions)
        if rough := targets.atoms(sympy.DiracDelta, sympy.Derivative):
            raise InputError(
                f"F and the constraints must be smooth, but give {d.jets.text(min(rough, key=str))}"
            )
        depth = max((k for jet, k in d.jets.within(targets) if jet in d.neurons), default=-1)
        steps = [
            (x[k], rate)
            for x, value in zip(d.neurons, d.values, strict=True)
            for k, rate in enumerate(d.jets.rates(value, depth)[: depth + 1])
        ]
        program, fresh = [], sympy.numbered_symbols(cls=sympy.Dummy)
        for symbol, value in steps:
            shared, (short,) = sympy.cse([value], fresh)
            program += [*shared, (symbol, short)]
        shared, results = sympy.cse(list(targets), fresh)
        inputs, weights = (
            [[q[k] for q in jets] for k in range(HIGHEST + 1)] for jets in (d.inputs, d.weights)
        )
        labels, multipliers = ([q[0] for q in jets] for jets in (d.labels, d.multipliers))
        arguments = [TIME, inputs, labels, d.parameters, self._recovery, weights, multipliers]
        return _function(arguments, program + shared, results)


def movers(derivation: Derivation, jet: Jet) -> set[Jet]:
    """The weights on which a neuron or a weight depends."""
    if jet not in derivation.neurons:
        return {jet} & set(derivation.weights)
    value = derivation.values[derivation.neurons.index(jet)]
    return {w for source, _ in derivation.jets.within(value) for w in movers(derivation, source)}


def _function(arguments: list[Any], program: list[tuple[Expr, Expr]], results: list[Expr]) -> Any:
    """A Python function that makes the program's assignments in turn and returns the results."""
    symbols = [*sympy.flatten(arguments), *(symbol for symbol, _ in program)]
    names = {symbol: sympy.Symbol(f"v{i}", real=True) for i, symbol in enumerate(symbols)}
    nested, steps, returned = (
        sympy.Tuple(*_tuples(part)).xreplace(names) for part in (arguments, program, results)
    )
    return sympy.lambdify(
        list(nested),
        list(returned),
        ["scipy", "numpy"],
        cse=lambda values: ([tuple(step) for step in steps], values),
        docstring_limit=0,
    )


def _tuples(items: Sequence[Any]) -> list[Any]:
    return [sympy.Tuple(*_tuples(i)) if isinstance(i, list | tuple) else i for i in items]


def _stacked(values: Sequence[Any], width: int) -> NDArray[np.complex128]:
    rows = np.empty((len(values), width), dtype=complex)
    for i, value in enumerate(values):
        rows[i] = value
    return rows
