"""Time a row of the constrained law beside a compiled peer, on simulated rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.rivals.jax_sgd import momentum_sgd
from benchmarks.timing import best_seconds


class Case(NamedTuple):
    sizes: tuple[int, ...]
    rows: int


SHALLOW, DEEP = (
    [Case((10, 32, 1), 100_000), Case((100, 256, 1), 5_000)],
    Case((10, 64, 64, 1), 5_000),
)
LAWS = {
    "Constrained": la.Constrained(neuron_mass=1e-3, weight_mass=10.0, damping=2.0),
    "Dissipative": la.Dissipative(operator=[0.0, 1.0], damping=1.0, mass=500.0),
    "Gradient": la.Gradient(friction=500.0),
}
PEER = "JAX momentum SGD"


def simulated_rows(case: Case) -> tuple[Floats, Floats]:
    """Independent normal inputs, and a noisy nonlinear label on every row."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(case.rows, case.sizes[0]))
    mixing = rng.normal(0, case.sizes[0] ** -0.5, (case.sizes[0], case.sizes[-1]))
    return inputs, np.sin(inputs @ mixing) + rng.normal(0, 0.1, (case.rows, case.sizes[-1]))


def learner_run(law: Any, sizes: Sequence[int], X: Floats, Y: Floats) -> Callable[[], Any]:
    net, times = la.Network.layered(sizes), np.arange(len(X), dtype=np.float64)
    return lambda: la.Learner(net, law, spacing=1.0).run(times, X, Y)


def run(repeats: int) -> list[Target]:
    """Print the time a row of each law and the peer, and return the targets."""
    rows, targets = [], []
    for case in *SHALLOW, DEEP:
        data = simulated_rows(case)
        calls = {name: learner_run(law, case.sizes, *data) for name, law in LAWS.items()}
        seconds = best_seconds({**calls, PEER: momentum_sgd(case.sizes, *data)}, repeats)
        shape, ratio = "-".join(map(str, case.sizes)), seconds["Constrained"] / seconds[PEER]
        rows.append((shape, *(1e6 * s / case.rows for s in seconds.values()), ratio))
        targets.append(
            Target(f"Constrained / {PEER}, {shape}", ratio, 1.0 if case == DEEP else 0.7)
        )
        if case == DEEP:
            ratio = seconds["Constrained"] / seconds["Gradient"]
            targets.append(Target(f"Constrained / Gradient, {shape}", ratio, 6.0))
    print_table("Microseconds a row", ["Network", *LAWS, PEER, "Constrained / JAX"], rows)
    return targets
