"""Euler–Lagrange equations for an action written in SymPy. Needs the `symbolic` extra."""

from leastaction import extras

with extras.needed("symbolic"):
    import sympy  # noqa: F401

from leastaction.continuous.symbolic.motion import Trajectory
from leastaction.continuous.symbolic.system import System
from leastaction.continuous.symbolic.variables import Variables

__all__ = ["System", "Trajectory", "Variables"]
