"""The equations as numbers, solved for the weights' highest derivatives and the multipliers.

The unknowns are the highest derivative of each weight and of each multiplier, which for most
multipliers is the 0th. The state is all their lower derivatives. The neurons and their derivatives
follow from the network, so its constraints hold to rounding. The equations are affine in the
unknowns, so evaluating them once with the unknowns set to i times the identity gives, with no
cancellation, the constant term as the real part and the matrix as the imaginary part.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray

from leastaction.continuous.symbolic.derivation import Derivation
from leastaction.continuous.symbolic.jets import HIGHEST, TIME, Expr
from leastaction.errors import InputError
from leastaction.native.state import Floats

_RECOVERIES = 100  # how many times in a run a further constraint's error shrinks by e


class Moment(NamedTuple):
    """All that the equations take besides the weights."""

    t: float
    inputs: Floats  # one row a derivative, from the 0th to the 4th
    labels: Floats  # the targets, and then whether each is there
    parameters: Floats
    duration: float  # of the run, which sets how fast a further constraint's error dies out


class Evaluation:
    """A derivation, compiled.

    A `table` has one row a derivative, and one column for each weight and then each multiplier.
    """

    def __init__(self, derivation: Derivation, weight_orders: list[int]) -> None:
        self.derivation = d = derivation
        self.columns = d.weights + d.multipliers
        self.orders = np.array(weight_orders + d.multiplier_orders)
        self.is_state = np.arange(HIGHEST + 1)[:, None] < self.orders
        self._duration = sympy.Dummy()
        rates = [d.jets.rates(G, self._depth(G)) for G in d.further]
        equations = d.motion + [self._stabilised(series) for series in rates]
        held = d.jets.within(sympy.Tuple(*equations))
        driven = d.inputs + d.neurons if d.inputs else []
        self.input_order = max((k for jet, k in held if jet in driven), default=0)
        self._equations = self._compile(equations)
        self._positions = self._compile([x[0] for x in d.neurons] + d.constraints)
        self.constraint_orders = np.array([d.order(G) for G in d.further], dtype=int)
        pairs = list(zip(self.constraint_orders, rates, strict=True))
        levels = [dict(enumerate(series[:-1], order)) for order, series in pairs]
        self.binds = np.array([[k in level for level in levels] for k in range(HIGHEST)], bool)
        """Whether each further constraint restricts each derivative in the state."""
        self._levels = [
            self._compile([level[k] for level in levels if k in level]) for k in range(HIGHEST)
        ]
        self._rates = {
            k: self._compile([series[1] for order, series in pairs if order == k])
            for k in set(self.constraint_orders.tolist())
        }

    def linear_system(self, moment: Moment, table: Floats) -> tuple[Floats, Floats]:
        """A and b in A u = b, where u is each column's highest derivative."""
        unknowns = 1j * np.eye(len(self.columns))
        filled: list[list[Any]] = [list(row) for row in table]
        for i, order in enumerate(self.orders):
            filled[order][i] = unknowns[i]
        rows = _stacked(self._equations(*moment, filled), len(unknowns))
        return rows.imag, -rows.real[:, 0]

    def positions(self, moment: Moment, table: Floats) -> Floats:
        """The neurons, and then the value of every constraint."""
        return np.array(self._positions(*moment, table), dtype=float)

    def violations(self, moment: Moment, table: Floats, level: int) -> Floats:
        """The constraints that bind the weights' derivative `level`, differentiated to hold it."""
        return np.array(self._levels[level](*moment, table), dtype=float)

    def gradients(self, moment: Moment, table: Floats) -> Floats:
        """Each further constraint's gradient in the weights, or in their velocities if it has any.

        The neurons follow the weights. A constraint's rate is affine in the next derivative, with
        this gradient as its slope.
        """
        count = len(self.derivation.weights)
        gradients = np.empty((len(self.constraint_orders), count))
        for k, rates in self._rates.items():
            moving = [*table[: k + 1], 1j * np.eye(len(self.columns), count), *table[k + 2 :]]
            gradients[self.constraint_orders == k] = _stacked(rates(*moment, moving), count).imag
        return gradients

    def _depth(self, G: Expr) -> int:
        """How often to differentiate a constraint before a highest derivative appears in it."""
        d, orders = self.derivation, dict(zip(self.columns, self.orders.tolist(), strict=True))
        gaps = (orders[w] - k for jet, k in d.jets.within(G) for w in d.movers(jet))
        return min(gaps, default=1)

    def _stabilised(self, series: list[Expr]) -> Expr:
        """(d/dt + r)ⁿ G, after Baumgarte (1972).

        rⁿ multiplies the solver's error in G, so beyond n = 2 it is kept from growing with n.
        """
        n = len(series) - 1
        r = _RECOVERIES ** min(1, 2 / n) / self._duration
        return sum(math.comb(n, k) * r ** (n - k) * G for k, G in enumerate(series))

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
        inputs, table = (
            [[q[k] for q in jets] for k in range(HIGHEST + 1)] for jets in (d.inputs, self.columns)
        )
        arguments = [TIME, inputs, [q[0] for q in d.labels], d.parameters, self._duration, table]
        return _function(arguments, program + shared, results)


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
