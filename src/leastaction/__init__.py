"""Neural networks that learn in time, by the principle of least cognitive action.

The public interface is the names listed here, and those in the `__all__` of the other modules that
the docs name. Everything else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leastaction import potentials, signals
    from leastaction.continuous.signal import Signal
    from leastaction.continuous.simulate import simulate
    from leastaction.errors import DivergenceError
    from leastaction.fleet.fleet import Fleet, load
    from leastaction.laws.constrained import Constrained
    from leastaction.laws.dissipative import Dissipative
    from leastaction.laws.gradient import Gradient
    from leastaction.laws.green.law import Green
    from leastaction.laws.riccati import Riccati
    from leastaction.models.classifier import Classifier
    from leastaction.models.learner import Learner
    from leastaction.models.regressor import Regressor
    from leastaction.network.network import Network
    from leastaction.runs.api import edit, learn, sweep

__version__ = "0.2.0"

__all__ = [
    "Classifier",
    "Constrained",
    "Dissipative",
    "DivergenceError",
    "Fleet",
    "Gradient",
    "Green",
    "Learner",
    "Network",
    "Regressor",
    "Riccati",
    "Signal",
    "edit",
    "learn",
    "load",
    "potentials",
    "signals",
    "simulate",
    "sweep",
]

# Names load on first use, so that `leastaction --help` does not wait for Numba.
_HOMES = {
    "Classifier": "models.classifier",
    "Constrained": "laws.constrained",
    "Dissipative": "laws.dissipative",
    "DivergenceError": "errors",
    "Fleet": "fleet.fleet",
    "Gradient": "laws.gradient",
    "Green": "laws.green.law",
    "Learner": "models.learner",
    "Network": "network.network",
    "Regressor": "models.regressor",
    "Riccati": "laws.riccati",
    "Signal": "continuous.signal",
    "edit": "runs.api",
    "learn": "runs.api",
    "load": "fleet.fleet",
    "simulate": "continuous.simulate",
    "sweep": "runs.api",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"{__name__}.{name}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
