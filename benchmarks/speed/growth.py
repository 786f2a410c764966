"""How the time a row grows with the rows, the inputs, the arcs and the depth."""

from collections.abc import Sequence
from functools import partial

import numpy as np

import leastaction as la
from benchmarks.report import Target, print_table
from benchmarks.speed.constrained import Case, learner_run, simulated_rows
from benchmarks.timing import best_seconds

LAWS = {  # heavy enough for the widest network
    "Constrained": la.Constrained(neuron_mass=1e-2, weight_mass=100.0, damping=2.0),
    "Dissipative": la.Dissipative(),
    "Gradient": la.Gradient(),
}
NETWORKS = {
    "width": [(20, width, 1) for width in (16, 64, 256, 1024, 4096)],
    "depth": [(32, *[32] * depth, 1) for depth in (1, 2, 4, 8, 16)],
}
STREAMS = {
    "rows": [Case((10, 1), rows) for rows in (1_000, 10_000, 100_000)],
    "inputs": [Case((inputs, 1), 2_000) for inputs in (5, 20, 100, 500, 2_000)],
}
SPARSE_ROWS, PERIOD = (2_000, 20_000, 200_000), 20


def regressor(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    return la.Regressor().run(np.arange(len(X)), X, Y)


def sparse(repeats: int, counts: Sequence[int] = SPARSE_ROWS) -> list[Target]:
    """The default model with rare labels. The target is for the last two counts of rows."""
    calls = {}
    for rows in counts:
        X, Y = simulated_rows(Case((10, 1), rows))
        Y[np.arange(rows) % PERIOD > 0] = np.nan
        calls[f"{rows:,}"] = partial(regressor, X, Y)
    seconds = best_seconds(calls, repeats).values()
    table = [(rows, s, 1e6 * s / rows) for rows, s in zip(counts, seconds, strict=True)]
    title = f"Regressor(), by rows, with one label in {PERIOD}"
    print_table(title, ["Rows", "Seconds", "Microseconds a row"], table)
    name = f"Time a row with one label in {PERIOD}, {counts[-1]:,} rows / {counts[-2]:,}"
    return [Target(name, table[-1][2] / table[-2][2], 1.25)]


def run(repeats: int) -> list[Target]:
    """But for the last table, every row has a label, which is the most work."""
    repeats = min(repeats, 3)
    for name, shapes in NETWORKS.items():
        table = []
        for sizes in shapes:
            arcs = la.Network.layered(sizes).weights.size
            case = Case(sizes, 50_000_000 // (arcs + 2_000))
            calls = {k: learner_run(law, sizes, *simulated_rows(case)) for k, law in LAWS.items()}
            seconds = best_seconds(calls, repeats).values()
            size = sizes[1] if name == "width" else len(sizes) - 2
            table.append((size, arcs, *(1e9 * s / case.rows / arcs for s in seconds)))
        print_table(f"Nanoseconds a weight and row, by {name}", [name, "Weights", *LAWS], table)
    for name, cases in STREAMS.items():
        calls = {case: partial(regressor, *simulated_rows(case)) for case in cases}
        table = [
            (case.rows, case.sizes[0], 1e6 * seconds / case.rows)
            for case, seconds in best_seconds(calls, repeats).items()
        ]
        print_table(f"Regressor(), by {name}", ["Rows", "Inputs", "Microseconds a row"], table)
    return sparse(repeats)
