"""Time `simulate` on the first row of the 2020 paper's Table II, beside dense NumPy."""

from functools import partial

import numpy as np

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.rivals import dense_law
from benchmarks.timing import best_seconds

LAW = la.Constrained(neuron_mass=1e-4, weight_mass=1e-2, damping=33.3)
PAPER, REFERENCE = 1.49e-8, 1e-11  # tolerances
LADDER = np.geomspace(1e-4, 1e-12, 17)
SPEED_UP = 15
PEER = "dense NumPy"


def run(repeats: int, until: float = 2000.0) -> list[Target]:
    """Print each contestant's tolerance, error and time, and return the target."""
    weights = np.random.default_rng(0).uniform(-np.sqrt(2), np.sqrt(2), 9)
    net = la.Network.layered([2, 2, 1], output="tanh").with_weights(weights)
    signal = la.signals.xor(until)
    edges = np.concatenate([[0.0], signal.switches, [until]])
    peer = partial(dense_law.solve, net, LAW, signal, edges)
    reference = peer(REFERENCE)

    def ours(tolerance: float, stabilise: bool = True) -> Floats:
        options = {"rtol": tolerance, "atol": tolerance, "stabilise": stabilise}
        return la.simulate(net, LAW, signal, until, times=edges, **options).weights

    def error(path: Floats) -> float:
        return float(np.abs(path - reference).max())

    allowed = error(peer(PAPER))
    worse = [i for i, tolerance in enumerate(LADDER) if not error(ours(tolerance)) <= allowed]
    equal = LADDER[min(max(worse, default=-1) + 1, len(LADDER) - 1)]
    runs = {
        PEER: partial(peer, PAPER),
        "simulate, at equal error": partial(ours, equal),
        "simulate, at equal tolerance": partial(ours, PAPER),
        "simulate, literal form": partial(ours, PAPER, stabilise=False),
    }
    errors = {name: allowed if name == PEER else error(call()) for name, call in runs.items()}
    seconds = best_seconds(runs, min(repeats, 2))  # the peer is slow
    rows = [
        (name, call.args[-1], errors[name], seconds[name], seconds[PEER] / seconds[name])
        for name, call in runs.items()
    ]
    header = ["Solver", "Tolerance", "Error in the weights", "Seconds", "Speed-up"]
    print_table(f"Table II, first row, to T = {until:g}", header, rows)
    name = "simulate, at equal error"
    return [
        Target(f"error of simulate / {PEER}", errors[name] / allowed, 1.0),
        Target(f"time of simulate / {PEER}", seconds[name] / seconds[PEER], 1 / SPEED_UP),
    ]
