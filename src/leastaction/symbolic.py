"""Euler–Lagrange equations for an action written in SymPy. Needs the `symbolic` extra."""

try:
    import sympy  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "leastaction.symbolic needs SymPy: pip install 'leastaction[symbolic]'", name="sympy"
    ) from error

from leastaction.continuous.symbolic.motion import Trajectory
from leastaction.continuous.symbolic.system import System
from leastaction.continuous.symbolic.variables import Variables

__all__ = ["System", "Trajectory", "Variables"]
