"""The Euler–Lagrange equations of an action, divided by its weighting ϖ(t)."""

import re
from collections.abc import Iterator, Sequence

import sympy
from sympy.core.function import AppliedUndef

from leastaction.continuous.symbolic.jets import TIME, Expr, Jet, Jets
from leastaction.continuous.symbolic.variables import Variables
from leastaction.errors import InputError


class Derivation:
    """The equations of ∫ (F − ϖ Σ δ_j G_j) dt in plain symbols. Each expression equals zero.

    `motion` has one equation for each neuron and then one for each weight. `constraints` has
    the network's, one a neuron, and then the further ones.

    A constraint on velocities stays in the action if `variational`, and its multiplier then obeys
    a differential equation. Otherwise it only adds the force δ ∂G/∂q̇, after d'Alembert.
    """

    def __init__(
        self, variables: Variables, F: Expr, further: Sequence[Expr], variational: bool
    ) -> None:
        self.network, self.values = variables._network, variables._values
        self.neurons, self.weights = variables._neurons, variables._weights
        self.inputs, self.labels = variables._inputs, variables._targets + variables._labelled
        self.multipliers = [Jet("delta", j) for j in range(len(self.neurons) + len(further))]
        self.coordinates = self.neurons + self.weights
        self.jets = Jets(self.coordinates + self.inputs + self.labels + self.multipliers)
        self.further = [self._constraint(G, i) for i, G in enumerate(further)]
        self.constraints = [
            x[0] - value for x, value in zip(self.neurons, self.values, strict=True)
        ]
        self.constraints += self.further
        self.weighting, lagrangian = self._unweighted(self._read("F", F, highest=2))
        self._damping = sympy.simplify(self.weighting.diff(TIME) / self.weighting)
        ties = [delta[0] * G for delta, G in zip(self.multipliers, self.constraints, strict=True)]
        forces = [] if variational else [tie for tie in ties if self.order(tie)]
        lagrangian -= sympy.Add(*(tie for tie in ties if tie not in forces))
        self.motion = [
            self._euler_lagrange(lagrangian, q) + sympy.Add(*forces).diff(q[1])
            for q in self.coordinates
        ]
        self.multiplier_orders = [self.order(G) if variational else 0 for G in self.constraints]
        everything = sympy.Tuple(*self.motion, *self.constraints)
        if any(k and jet in self.labels for jet, k in self.jets.within(everything)):
            raise InputError("F ties a label to a derivative, but labels jump and have none")
        self.parameters = sorted(everything.free_symbols - {TIME, *self.jets.places}, key=str)

    def order(self, G: Expr) -> int:
        """1 for a constraint on velocities, and 0 for one on positions."""
        return max((k for jet, k in self.jets.within(G) if self.movers(jet)), default=0)

    def movers(self, jet: Jet) -> set[Jet]:
        """The weights on which a neuron or a weight depends."""
        if jet not in self.neurons:
            return {jet} & set(self.weights)
        value = self.values[self.neurons.index(jet)]
        return {w for source, _ in self.jets.within(value) for w in self.movers(source)}

    def _read(self, name: str, given: Expr, highest: int) -> Expr:
        if not isinstance(given, sympy.Expr) or given.is_Matrix:
            raise InputError(f"{name} must be one SymPy expression, not {given!r}")
        if given.has(sympy.I, sympy.nan, sympy.zoo):
            raise InputError(f"{name} must be real and finite")
        if given.doit().has(sympy.Integral):
            raise InputError(f"{name} may hold no integral; System integrates F over time itself")
        own = {"t"} | {jet.name for jet in self.coordinates + self.labels}
        for symbol in given.free_symbols - {TIME}:
            if str(symbol) in own:
                raise InputError(f"{name} has a symbol {symbol} of its own; use that of Variables")
        expression = self.jets.plain(given)
        for function in expression.atoms(AppliedUndef):
            if re.fullmatch(r"([xby]|w_\d+|labelled)_\d+", function.name):
                raise InputError(f"{name} holds {function}, which is not among these Variables")
        orders = [k for _, k in self.jets.within(expression)]
        if max(orders, default=0) > highest or expression.has(sympy.Derivative):
            allowed = (
                "derivatives up to the second"
                if highest > 1
                else "velocities, but no accelerations"
            )
            raise InputError(f"{name} may hold {allowed}")
        return expression

    def _constraint(self, given: Expr, position: int) -> Expr:
        name = f"constraints[{position}]"
        if isinstance(given, bool):
            raise InputError(f"{name} is {given}; in place of a == b, write a - b or Eq(a, b)")
        G = given.lhs - given.rhs if isinstance(given, sympy.Eq) else given
        G = self._read(name, G, highest=1)
        if any(jet in self.labels for jet, _ in self.jets.within(G)):
            raise InputError(f"{name} may hold t, neurons and weights, but no labels, which jump")
        if self.order(G):
            return G
        # The signal sets an input's velocity, so a constraint with no other is one on positions.
        return G.xreplace({x[1]: e[1] for x, e in zip(self.neurons, self.inputs, strict=False)})

    def _unweighted(self, F: Expr) -> tuple[Expr, Expr]:
        """ϖ, the positive function of time that multiplies F's highest derivative, and F/ϖ."""
        terms = list(self._terms(F))
        leading, _ = max(terms, key=lambda term: self._rank(term[1]))
        weighting = sympy.Mul(*filter(_is_weighting, sympy.Mul.make_args(leading)))
        return weighting, sympy.Add(*(_divided(factor, weighting) * rest for factor, rest in terms))

    def _terms(self, F: Expr) -> Iterator[tuple[Expr, Expr]]:
        """F as a sum of products, each of a function of time alone and the rest."""
        for term in sympy.Add.make_args(F):
            factor, rest = term.as_independent(*self.jets.places, as_Add=False)
            sums = [part for part in sympy.Mul.make_args(rest) if part.is_Add and part.has(TIME)]
            if not sums:
                yield factor, rest
                continue
            for part in sums[0].args:
                yield from self._terms(factor * (rest / sums[0]) * part)

    def _rank(self, term: Expr) -> tuple[int, bool]:
        held = self.jets.within(term)
        return max(((k, jet in self.weights) for jet, k in held), default=(-1, False))

    def _euler_lagrange(self, lagrangian: Expr, q: Jet) -> Expr:
        """−(L_q − D L_q̇ + D² L_q̈), where D A = (ϖ A)˙/ϖ = Ȧ + ϑ A never forms ϖ itself."""
        total = lagrangian.diff(q[2])
        for k in 1, 0:
            total = lagrangian.diff(q[k]) - self.jets.rate(total) - self._damping * total
        terms = sympy.Add.make_args(-total)  # tidied, as (2x − 2y)/2 to x − y
        return sympy.Add(*(sympy.Mul(*term.as_content_primitive()) for term in terms))


def _is_weighting(factor: Expr) -> bool:
    if not factor.has(TIME):
        return False
    from_zero = factor.xreplace({TIME: sympy.Dummy(nonnegative=True)})
    return isinstance(factor, sympy.exp) or bool(from_zero.is_positive)


def _divided(factor: Expr, weighting: Expr) -> Expr:
    """factor/ϖ with the exponentials cancelled, as in (e^{ϑt} − 1)/e^{ϑt} = 1 − e^{−ϑt}."""
    ratio = sympy.powsimp(factor / weighting)
    return sympy.powsimp(sympy.expand_mul(ratio)) if ratio.has(sympy.exp) else ratio
