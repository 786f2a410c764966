"""An action with its constraints, as equations to print and to simulate."""

from collections.abc import Iterable, Mapping

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy.core.function import AppliedUndef

from leastaction import checks
from leastaction.continuous import schedule
from leastaction.continuous.signal import Signal
from leastaction.continuous.solvers import tolerances
from leastaction.continuous.symbolic.derivation import Derivation
from leastaction.continuous.symbolic.evaluation import Evaluation
from leastaction.continuous.symbolic.jets import Expr
from leastaction.continuous.symbolic.motion import DerivedMotion, Trajectory
from leastaction.continuous.symbolic.solvability import check_anywhere, weight_orders
from leastaction.continuous.symbolic.surroundings import Surroundings
from leastaction.continuous.symbolic.variables import Variables
from leastaction.errors import InputError, suggestion
from leastaction.native.state import Floats


class System:
    """The Euler–Lagrange equations of ∫ F dt on a network, under further constraints G = 0.

    They are divided by the weighting ϖ(t), so the multipliers are δ = λ/ϖ. An undefined function,
    such as `sympy.Function("varpi", positive=True)(t)`, can be printed but not simulated.

    An input's velocity is set by the signal, so a constraint with no other velocity counts as one
    on positions. That of input j is printed as `e_j'`. If some weights have equations of second
    order and others of fourth, a constraint on both kinds must hold the velocity of one of second
    order, or it may be refused.

    Whether the constraints are independent and the equations solvable is judged from numerical
    ranks, at three random points and again at the start of a run.

    Args:
        variables: the network's.
        F: an expression in t, the neurons, the weights, their first two derivatives and the labels.
        constraints: each is an expression that must vanish, or a `sympy.Eq`, in t, the neurons,
            the weights and their velocities.
        variational: whether a constraint on velocities gives the equations of stationary action
            (vakonomic) or, if False, d'Alembert's. Constraints on positions are the same in both.

    Raises:
        InputError: the constraints are dependent, or the equations do not fix the motion.
    """

    def __init__(
        self,
        variables: Variables,
        F: Expr,
        constraints: Iterable[Expr] = (),
        *,
        variational: bool = True,
    ) -> None:
        if not isinstance(variables, Variables):
            raise InputError(f"System takes Variables(network) first, not {variables!r}")
        if not isinstance(constraints, Iterable):
            raise InputError("constraints must be a list, even of one")
        if not isinstance(variational, bool | np.bool_):
            raise InputError(f"variational must be True or False, not {variational!r}")
        given = [F, *constraints]
        self._derivation = d = Derivation(variables, F, given[1:], variational)
        self._names = {str(s) for part in given for s in part.free_symbols - {variables.t}}
        applied = sympy.Tuple(*(d.jets.plain(part) for part in given)).atoms(AppliedUndef)
        self._abstract = sorted({f.func for f in applied}, key=str)
        if self._abstract:
            F, *further = (_with_stand_ins(part, self._abstract) for part in given)
            d = Derivation(variables, F, further, variational)
        self._evaluation = Evaluation(d, weight_orders(d))
        check_anywhere(self._evaluation)

    @property
    def weighting(self) -> Expr:
        """ϖ(t), the positive function of time that multiplies F's highest derivative."""
        return self._derivation.weighting

    @property
    def equations(self) -> dict[Expr, Expr]:
        """For each neuron and weight of `Variables`, the expression that its motion keeps at 0."""
        d = self._derivation
        pairs = zip(d.coordinates, d.motion, strict=True)
        return {q.function: d.jets.in_time(equation) for q, equation in pairs}

    @property
    def constraints(self) -> dict[Expr, Expr]:
        """For each multiplier δ, its constraint: the network's, one a neuron, and then yours."""
        d = self._derivation
        pairs = zip(d.multipliers, d.constraints, strict=True)
        return {delta.function: d.jets.in_time(G) for delta, G in pairs}

    def latex(self) -> str:
        """The equations and the constraints, as an `aligned` environment."""
        d = self._derivation
        lines = (rf"0 &= {d.jets.latex(line)}" for line in d.motion + d.constraints)
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def simulate(
        self,
        signal: Signal,
        until: float,
        *,
        parameters: Mapping[Expr, float] | None = None,
        velocities: ArrayLike = 0.0,
        times: ArrayLike | None = None,
        rtol: float = 1e-9,
        atol: float = 1e-9,
        step: float = 0.01,
        max_evaluations: int = 200_000,
    ) -> Trajectory:
        """Integrate with LSODA from the network's weights, moved onto the constraints.

        Args:
            signal: the inputs and the target.
            until: the last time.
            parameters: a number for each free symbol, given by the symbol or by its name.
            velocities: the weights' at the start, as one number or one a weight. They too are
                moved onto the constraints.
            times: the rising times to report. The default is 1,001, evenly spaced.
            rtol: the solver's relative tolerance.
            atol: its absolute tolerance.
            step: where the equations need derivatives of ë, that of their central differences.
            max_evaluations: how often the equations may be evaluated between two switches.

        Raises:
            DivergenceError: the motion ran away or became singular, or the solver failed.
        """
        if self._abstract:
            names = ", ".join(map(str, self._abstract))
            raise InputError(f"to simulate, write a formula in place of the function {names}")
        if not isinstance(signal, Signal):
            raise InputError(f"signal must be a Signal, not {signal!r}")
        rtol, atol = tolerances(rtol, atol)
        edges, values = schedule.edges(signal, until), self._values(parameters or {})
        surroundings = Surroundings(self._evaluation, signal, values, edges[-1] - edges[0], step)
        if self._evaluation.input_order:
            signal._check_derivatives(self._derivation.network.inputs, edges[-1])
        budget = checks.whole("max_evaluations", max_evaluations, 1)
        motion = DerivedMotion(self._evaluation, surroundings, rtol, atol, budget)
        reported = schedule.reported(times, edges[0], edges[-1])
        return motion.through(edges, reported, self._velocities(velocities))

    def __repr__(self) -> str:
        d = self._derivation
        lines = zip(d.coordinates + d.multipliers, d.motion + d.constraints, strict=True)
        return "\n".join(f"{q.name}: {d.jets.text(line)} = 0" for q, line in lines)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _velocities(self, given: ArrayLike) -> Floats:
        velocities, count = checks.finite("velocities", given), len(self._derivation.weights)
        if velocities.shape not in ((), (count,)):
            raise InputError(
                f"velocities must be one number or one for each of the {count} weights, "
                f"but has shape {velocities.shape}"
            )
        return np.full(count, velocities)

    def _values(self, parameters: Mapping[Expr, float]) -> Floats:
        if not isinstance(parameters, Mapping):
            raise InputError(f"parameters must map symbols to numbers, not be {parameters!r}")
        given = {str(key): checks.finite(str(key), value) for key, value in parameters.items()}
        for name, value in given.items():
            if name not in self._names:
                advice = f"; {suggestion(name, sorted(self._names))}" if self._names else ""
                raise InputError(f"the action has no parameter {name}{advice}")
            if value.ndim:
                raise InputError(f"{name} must be one number, not {value.size} of them")
        needed = [str(symbol) for symbol in self._derivation.parameters]
        if missing := [name for name in needed if name not in given]:
            raise InputError(f"parameters needs a number for {', '.join(missing)}")
        return np.array([given[name] for name in needed])


def _with_stand_ins(expression: Expr, functions: list[Expr]) -> Expr:
    """Each undefined function as a different smooth positive one, so that ranks can be measured."""
    for n, function in enumerate(functions, 2):
        expression = expression.replace(
            function, lambda *args, n=n: sympy.exp(sum(a**2 / k for k, a in enumerate(args, n)))
        )
    return expression
