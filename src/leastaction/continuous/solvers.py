"""SciPy's solvers, run from one switch to the next."""

import threading
import warnings
from collections.abc import Callable

import numpy as np
from scipy.integrate import ODEintWarning, odeint, solve_ivp

from leastaction import checks
from leastaction.continuous.system import OdeSystem
from leastaction.errors import InputError, suggestion
from leastaction.native.state import Floats

_IMPLICIT = ("LSODA", "BDF", "Radau")
_METHODS = (*_IMPLICIT, "RK23", "RK45", "DOP853")
_LARGEST_IMPLICIT = 16_000  # its Jacobian then takes 2 GB, and the solver keeps a copy

# Older SciPy keeps LSODA's state in globals, and Python does so with the filters of warnings.
_ODEINT = threading.RLock()


class SolverError(Exception):
    """The solver gave up. The message is its own."""


def tolerances(rtol: float, atol: float) -> tuple[float, float]:
    """The relative and absolute tolerances, checked."""
    rtol = checks.positive("rtol", checks.finite("rtol", rtol))
    if rtol < 1e-13:
        raise InputError(f"rtol must be 1e-13 or more in double precision, not {rtol:g}")
    return rtol, checks.positive("atol", checks.finite("atol", atol))


class Solver:
    """A method with its tolerances."""

    def __init__(self, system: OdeSystem, method: str, rtol: float, atol: float) -> None:
        self._rtol, self._atol = tolerances(rtol, atol)
        if method not in _METHODS:
            raise InputError(f"unknown method {method!r}; {suggestion(method, _METHODS)}")
        if method in _IMPLICIT and system.size > _LARGEST_IMPLICIT:
            raise InputError(
                f"{method} needs a dense matrix for {system.size:,} unknowns; use method='RK45'"
            )
        self._system, self._method = system, method
        self._jacobian = system.jacobian() if method in _IMPLICIT else None

    def states(self, z: Floats, times: Floats) -> Floats:
        """The states at rising times, of which the first is 0 and has the state z."""
        return self._lsoda(z, times) if self._method == "LSODA" else self._stepped(z, times)

    def _lsoda(self, z: Floats, times: Floats) -> Floats:
        """Unlike `solve_ivp`, `odeint` does not return to Python after each step."""
        system = self._system
        with _ODEINT, warnings.catch_warnings():
            warnings.simplefilter("error", ODEintWarning)
            try:
                states: Floats = odeint(
                    system.slope,
                    z,
                    times,
                    args=(system.stretch, system.rate),
                    Dfun=self._jacobian,
                    col_deriv=True,
                    rtol=self._rtol,
                    atol=self._atol,
                    tcrit=times[-1:],
                    mxstep=2**31 - 1,  # the equations count their own evaluations
                    tfirst=True,
                )
            except ODEintWarning as warning:
                raise SolverError(str(warning).partition(" (")[0].partition(".")[0]) from None
        return states

    def _stepped(self, z: Floats, times: Floats) -> Floats:
        system, jacobian = self._system, self._jacobian

        def call(function: Callable[..., Floats]) -> Callable[..., Floats]:
            return lambda s, z: function(s, z.copy(), system.stretch, system.rate).T.copy()

        result = solve_ivp(  # type: ignore[call-overload]
            call(system.slope),
            (0.0, times[-1]),
            z,
            self._method,
            times,
            rtol=self._rtol,
            atol=self._atol,
            **({"jac": call(jacobian)} if jacobian else {}),
        )
        if not result.success:
            raise SolverError(result.message.rstrip("."))
        return np.asarray(result.y.T)
