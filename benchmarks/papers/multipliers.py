"""Measure the 2020 paper's conjecture: that Eq. 7 can be iterated from the last multipliers.

The systems are those that RK45 meets once it has settled. Each is solved *cold*, from 0, and
*warm*, from the solution before it. The last is also timed, without the passes that set it up,
beside two dense solves: `simulate`'s own, and LAPACK's. LAPACK is called from Python, which
dominates its time on small networks.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.integrate import RK45
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dsyrk

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.timing import best_seconds
from leastaction.continuous.equations import Equations, Options
from leastaction.continuous.mechanics import Mechanics
from leastaction.continuous.multipliers import Multipliers
from leastaction.continuous.system import OdeSystem
from leastaction.native.algebra import scale
from leastaction.native.compiler import Entry
from leastaction.network.forces import Forces

SHAPES = [(2, 2, 1), (3, 8, 8, 1), *((9, h, h, h, 1) for h in (30, 160)), (10, 663, 663, 663, 1)]
LAWS = {"light": la.Constrained(1e-3, 0.1, 5.0), "heavy": la.Constrained(1.0, 1.0, 1.0)}
SETTLING, MEASURED = 20, 2  # solver steps
LOOSE = 1e-6


@Entry
def solve_from(system: Multipliers, start: Floats, times: int) -> None:
    for _ in range(times):
        scale(system.delta, 1.0, start)
        system.solve()


def met_on_a_run(net: la.Network, law: la.Constrained) -> Iterator[tuple[Multipliers, Floats]]:
    """The systems that RK45 meets in a row under a simulated signal, and the solution before."""
    rates = np.random.default_rng(0).uniform(0.5, 2, net.inputs)
    signal = la.Signal.from_function(lambda t: np.cos(rates * t), np.cos)
    forces = Forces.of(None, net)
    source = signal._source(net.inputs, net.outputs, forces.loss)
    mechanics = Mechanics.of(law, net, weighted=False)
    equations = Equations.of(net, mechanics, source, forces, Options(iterative=True))
    system, asked = OdeSystem(equations, signal, None, 10**6), []
    system.cover(0.0, 1e3)

    def slope(t: float, z: Floats) -> Floats:
        asked.append((t, z.copy(), equations.multipliers.delta.copy()))
        del asked[: -6 * MEASURED]  # a step takes six evaluations
        return system.slope(t, z, system.stretch, system.rate).copy()

    solver = RK45(slope, 0.0, system.first_state(net.weights, False), 1e3, rtol=1e-6, atol=1e-6)
    for _ in range(SETTLING + MEASURED):
        solver.step()
    for t, z, before in asked:
        system.slope(t, z, system.stretch, system.rate)
        yield equations.multipliers, before


def iterations(system: Multipliers, start: Floats, tolerance: float) -> int:
    usual, system.tolerance, system.iterations = system.tolerance, tolerance, 0
    solve_from(system, start, 1)
    system.tolerance = usual
    return system.iterations


def lapack(exact: Multipliers, times: int) -> Floats:
    """The dense solve by BLAS and LAPACK, given the matrix L."""
    first = exact.arcs.inputs
    for _ in range(times):
        gram = dsyrk(1.0, exact.matrix.T, trans=1)
        gram.flat[:: len(gram) + 1] += exact.inertia[first:]
        factor = cho_factor(gram, overwrite_a=True, check_finite=False)
        delta = cho_solve(factor, exact.right[first:], check_finite=False)
    return delta


def measure(net: la.Network, law: la.Constrained, repeats: int) -> list[float]:
    """Mean iterations, microseconds for the last system, and its error against LAPACK."""
    counts, cold = [], np.zeros(net.neurons)
    for system, warm in met_on_a_run(net, law):
        tolerances = LOOSE, system.tolerance
        counts.append([iterations(system, s, tol) for tol in tolerances for s in (cold, warm)])
    exact = Multipliers.of(system.arcs, iterative=False, dense=True)
    exact.inertia, exact.right = system.inertia, system.right
    times = 1 + 20_000 // net.neurons**2

    def ours(solver: Multipliers, start: Floats) -> Floats:
        solve_from(solver, start, times)
        return solver.delta[net.inputs :]

    calls = {
        "cold": partial(ours, system, cold),
        "warm": partial(ours, system, warm),
        "exact": partial(ours, exact, cold),
        "LAPACK": partial(lapack, exact, times),
    }
    micros = [1e6 * seconds / times for seconds in best_seconds(calls, repeats).values()]
    expected = calls["LAPACK"]()
    error = np.linalg.norm(calls["warm"]() - expected) / np.linalg.norm(expected)
    return [*np.mean(counts, axis=0), *micros, error]


def run(largest: int, repeats: int) -> list[Target]:
    """Print the iterations and the times, and return the targets for the largest network."""
    nets = [la.Network.layered(shape) for shape in SHAPES if sum(shape) <= largest]
    header = ["Neurons", "Cold to 1e-6", "Warm to 1e-6", "Cold to 1e-12", "Warm to 1e-12"]
    header += ["Cold, µs", "Warm, µs", "Exact, µs", "LAPACK, µs", "Relative error"]
    targets = []
    for name, law in LAWS.items():
        rows = [(net.neurons, *measure(net, law, repeats)) for net in nets]
        print_table(f"Iterations and time a solve, {name} neurons: {law!r}", header, rows)
        neurons, _, _, cold, warm, _, micros, *dense, _ = rows[-1]
        case = f"{neurons} {name} neurons"
        targets.append(Target(f"warm / cold iterations, {case}", warm / cold, 1.0, strict=True))
        targets.append(Target(f"warm / the faster dense solve, {case}", micros / min(dense), 1.0))
    return targets
