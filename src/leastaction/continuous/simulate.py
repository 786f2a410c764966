"""`simulate`: a law on a network, under a signal, in continuous time."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from leastaction import checks
from leastaction.continuous import schedule
from leastaction.continuous.callbacks import NotFiniteError, StalledError
from leastaction.continuous.equations import Equations, Options
from leastaction.continuous.mechanics import Mechanics
from leastaction.continuous.path import Energy, Path
from leastaction.continuous.signal import Function, Signal
from leastaction.continuous.solvers import Solver, SolverError
from leastaction.continuous.system import OdeSystem
from leastaction.errors import DivergenceError, InputError, suggestion
from leastaction.laws.law import Law
from leastaction.native.state import Floats
from leastaction.network.activations import RELU
from leastaction.network.forces import Forces
from leastaction.network.network import Network
from leastaction.network.potential import Potential


def simulate(
    net: Network,
    law: Law,
    signal: Signal,
    until: float,
    *,
    potential: Potential | None = None,
    times: ArrayLike | None = None,
    method: str = "LSODA",
    rtol: float = 1e-9,
    atol: float = 1e-9,
    multipliers: str = "exact",
    stabilise: bool = True,
    initial: str = "consistent",
    weighting_rate: Function | None = None,
    ramp: bool | float = False,
    max_evaluations: int = 20_000_000,
) -> Path:
    """Integrate a law from the signal's start, which is 0 or its first sample, to `until`.

    Args:
        net: the graph and its first weights, which start at rest. It is left unchanged.
        law: `Constrained`, `Gradient` or `Dissipative`, with its parameters given.
        signal: the inputs and the target.
        until: the last time.
        potential: V, by default the squared loss.
        times: the rising times to report. The default is 1,001, evenly spaced.
        method: LSODA, BDF, Radau, RK23, RK45 or DOP853, from SciPy.
        rtol: the solver's relative tolerance.
        atol: its absolute tolerance.
        multipliers: "exact" solves Eq. 7 of Betti et al. (2020) directly, and "iterative" by
            conjugate gradients from the last solution, to a relative residual of 1e-12.
        stabilise: compute the neurons from the weights, so that the constraints hold. False
            integrates Eqs. 5 to 7 as printed, and they drift.
        initial: the neurons' first velocity is "consistent" with the inputs' motion. Where
            `stabilise` is False they may instead be at "rest", as in Eq. 8.
        weighting_rate: for a general weighting ϖ(t), the function t → ϖ̇/ϖ. It replaces
            `Constrained`'s damping.
        ramp: multiply V by 1 − e^{−ϑt}. True takes ϑ from the law, and a number is ϑ itself.
        max_evaluations: how often the equations may be evaluated between two switches. The run
            stops as soon as its pace shows that it needs more.

    Raises:
        DivergenceError: the motion ran away, or the solver failed.
    """
    kinds = ("net", net, Network), ("signal", signal, Signal), ("stabilise", stabilise, bool)
    for name, value, kind in kinds:
        if not isinstance(value, kind):
            raise InputError(f"{name} must be a {kind.__name__}, not {value!r}")
    if weighting_rate is not None and not callable(weighting_rate):
        raise InputError(f"weighting_rate must be a function t → ϖ̇/ϖ, not {weighting_rate!r}")
    edges = schedule.edges(signal, until)
    reported = schedule.reported(times, edges[0], edges[-1])
    mechanics = Mechanics.of(law, net, weighting_rate is not None)
    iterative = _is_second("multipliers", multipliers, ("exact", "iterative"))
    at_rest = _is_second("initial", initial, ("consistent", "rest"))
    if at_rest and stabilise:
        raise InputError("initial='rest' needs stabilise=False, or the neurons follow the inputs")
    options = Options(stabilise, iterative, _ramp_rate(ramp, mechanics), edges[0])
    forces = Forces.of(potential, net)
    source = signal._source(net.inputs, net.outputs, forces.loss)
    if mechanics.neuron_mass:
        signal._check_derivatives(net.inputs, edges[-1])
    equations = Equations.of(net, mechanics, source, forces, options)
    budget = checks.whole("max_evaluations", max_evaluations, 1)
    system = OdeSystem(equations, signal, weighting_rate, budget)
    solver = Solver(system, method, rtol, atol)
    with _explained(system, law, method):
        system.cover(edges[0], edges[1])
        z = system.first_state(net.weights, at_rest)
        states, table = _integrate(system, solver, z, edges, [edges[0], *reported, edges[-1]])
    return _path(net, mechanics, reported, states, table)


def _integrate(
    system: OdeSystem, solver: Solver, z: Floats, edges: list[float], times: list[float]
) -> tuple[Floats, Floats]:
    """The states and their records at the times."""
    states, tables = [], []
    for start, end, since in schedule.stretches(edges, times):
        system.cover(start, end)
        stops = np.unique(np.concatenate([[0.0, end - start], since]))
        solved = solver.states(z, stops)
        z = solved[-1]
        states.append(solved[np.searchsorted(stops, since)])
        tables.append(system.record(since, states[-1]))
    return np.concatenate(states), np.concatenate(tables)


def _path(net: Network, law: Mechanics, times: Floats, states: Floats, table: Floats) -> Path:
    """The first and last rows, at the two ends of the run, are not among the reported times."""
    count = law.gain.size
    network = net.with_weights(states[-1, :count])
    first_potential, states, table = table[0, -1], states[1:-1], table[1:-1]
    neurons, multipliers, violation, rates = np.split(table[:, :-1], 4, axis=1)
    kinetic, elastic = law.stored_energy(
        states[:, : law.order * count].reshape(-1, law.order, count)
    )
    if law.neuron_mass:
        kinetic += law.neuron_mass / 2 * np.sum(rates**2, axis=1)
    # The state's work lacks ∫ ∂V/∂t dt but holds −∫ V_x ẋ dt, and the two differ by V's change.
    work = states[:, -1] + table[:, -1] - first_potential
    energy = Energy(kinetic, table[:, -1] + elastic, states[:, -2], work)
    return Path(times, states[:, :count], neurons, multipliers, violation, energy, network)


@contextmanager
def _explained(system: OdeSystem, law: Law, method: str) -> Iterator[None]:
    """Turn the ways in which a run can fail into one error that says when and why."""
    try:
        yield
    except NotFiniteError:
        system.blame_input()
        cause = "the motion diverged; more mass or damping may hold it"
    except StalledError:
        cause = (
            f"{method} is too slow to reach the next switch within max_evaluations. The motion may "
            "be running away or too stiff for this method, or the signal may not be smooth"
        )
        if RELU in system.equations.arcs.activation:
            cause += ". Weights can also stick on a ReLU's kink, which softplus lacks"
    except SolverError as error:
        cause = f"{method} failed: {error}"
    else:
        return
    raise DivergenceError(f"at t = {system.stretch.now:g} under {law!r}, {cause}") from None


def _is_second(name: str, value: str, choices: tuple[str, str]) -> bool:
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}; {suggestion(value, choices)}")
    return value == choices[1]


def _ramp_rate(ramp: bool | float, law: Mechanics) -> float:
    if not isinstance(ramp, bool | np.bool_):
        return float(checks.positive("ramp", ramp) or 0.0)
    if ramp and not law.damping:
        raise InputError("this law has no constant damping, so give the ramp's rate: ramp=ϑ")
    return float(ramp * (law.damping or 0.0))
