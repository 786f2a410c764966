"""Functions of time, each with one plain symbol for every derivative.

SymPy differentiates and compiles plain symbols far faster than it does `Derivative` objects.
"""

from typing import Any, TypeAlias

import sympy

from leastaction.errors import InputError

Expr: TypeAlias = Any  # SymPy ships no types

HIGHEST = 4  # second derivatives in an action give fourth derivatives in its equations
_DOTS = ("{}", r"\dot{{{}}}", r"\ddot{{{}}}", r"\dddot{{{}}}", "{}^{{(4)}}")
_GREEK = {"delta": r"\delta"}

TIME = sympy.Symbol("t", real=True)


class Jet:
    """A function of time such as w_2_0(t). Item k is the symbol of its k-th derivative."""

    def __init__(self, letter: str, *indices: int) -> None:
        self.name = "_".join([letter, *map(str, indices)])
        self.function = sympy.Function(self.name, real=True)(TIME)
        self.symbols = [sympy.Dummy(self.name + "'" * k, real=True) for k in range(HIGHEST + 1)]
        subscript = ",".join(map(str, indices))
        self.latex = [
            f"{dots.format(_GREEK.get(letter, letter))}_{{{subscript}}}" for dots in _DOTS
        ]

    def __getitem__(self, k: int) -> Expr:
        if k > HIGHEST:
            raise InputError(f"the equations would need a derivative of {self.name} above the 4th")
        return self.symbols[k]


class Jets:
    """Calculus and printing over a set of jets."""

    def __init__(self, jets: list[Jet]) -> None:
        self.places = {symbol: (jet, k) for jet in jets for k, symbol in enumerate(jet.symbols)}
        self._functions = {s: jet.function.diff((TIME, k)) for s, (jet, k) in self.places.items()}

    def plain(self, expression: Expr) -> Expr:
        """An expression in functions of time, rewritten in symbols."""
        return expression.doit().xreplace({f: symbol for symbol, f in self._functions.items()})

    def in_time(self, expression: Expr) -> Expr:
        """The reverse of `plain`."""
        return expression.xreplace(self._functions)

    def within(self, expression: Expr) -> list[tuple[Jet, int]]:
        """Each derivative that an expression holds, as a jet and an order."""
        free = expression.free_symbols
        return [place for symbol, place in self.places.items() if symbol in free]

    def rate(self, expression: Expr) -> Expr:
        """The total derivative with respect to time."""
        chain = (expression.diff(jet[k]) * jet[k + 1] for jet, k in self.within(expression))
        return sympy.Add(expression.diff(TIME), *chain)

    def rates(self, expression: Expr, order: int) -> list[Expr]:
        """An expression followed by its total derivatives up to `order`."""
        series = [expression]
        for _ in range(order):
            series.append(self.rate(series[-1]))
        return series

    def text(self, expression: Expr) -> str:
        """Plain text, with a prime for each derivative."""
        named = {symbol: sympy.Symbol(symbol.name) for symbol in self.places}
        return str(sympy.sstr(expression.xreplace(named), full_prec=False))

    def latex(self, expression: Expr) -> str:
        """LaTeX, with a dot for each derivative."""
        names = {symbol: jet.latex[k] for symbol, (jet, k) in self.places.items()}
        return str(sympy.latex(expression, symbol_names=names))
