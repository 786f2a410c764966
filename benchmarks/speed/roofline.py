"""The two hottest kernels, beside what this core can compute and move."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import leastaction as la
from benchmarks.report import Target, print_table
from benchmarks.timing import best_seconds
from leastaction.laws.covariance import Covariance
from leastaction.native.algebra import scale
from leastaction.native.compiler import Entry
from leastaction.native.state import State

TURNS = 2_000
SIDE = 1_000  # of the matrices whose product shows the arithmetic's limit


class Work(State):
    vector: np.ndarray
    out: np.ndarray


@Entry
def update_covariance(covariance: Any, work: Any) -> None:
    for _ in range(TURNS):
        covariance.times(work.out, work.vector)
        covariance.shrink(work.vector)


@Entry
def move_weights(motion: Any) -> None:
    for _ in range(TURNS):
        motion.begin_move(1.0, 0.4, 0.1)
        motion.finish()


@Entry
def rewrite(work: Any, factor: float) -> None:
    for _ in range(TURNS):
        scale(work.vector, factor, work.vector)


def finite(call: Callable[..., None], *arguments: Any) -> float:
    call(*arguments)
    return 0.0


def run(repeats: int) -> list[Target]:
    """The memory's limit is a loop that only reads and rewrites as many bytes as a kernel holds."""
    covariance, vector = Covariance.of(np.ones(240), 512), np.full(240, 1e-6)
    motion = la.Constrained()._start(la.Network.layered([100, 256, 1]))
    entries, weights = covariance.entries.size, motion.weights.size
    # Each with its floats held, floats read or written, and operations.
    kernels = {
        "Riccati: P Jᵀ and P − u uᵀ, 240 weights": (
            partial(update_covariance, covariance, Work(vector=vector, out=vector)),
            (entries, 3 * entries, 6 * entries),
        ),
        "Constrained: the weights' move, 100-256-1": (
            partial(move_weights, motion),
            (2 * weights, 4 * weights, 11 * weights),
        ),
    }
    square, table = np.ones((SIDE, SIDE)), []
    for name, (call, (held, moved, operations)) in kernels.items():
        plain = partial(finite, rewrite, Work(vector=np.ones(held), out=vector), 1.0)
        calls = {"ours": partial(finite, call), "plain": plain, "blas": lambda: square @ square}
        ours, memory, arithmetic = best_seconds(calls, repeats).values()
        rates = np.divide([TURNS * operations, 2 * SIDE**3], [ours, arithmetic])
        flows = 8 * TURNS * np.divide([moved, 2 * held], [ours, memory])
        table.append((name, held * 8 // 1024, *(np.concatenate([rates, flows]) / 1e9).tolist()))
    header = ["Kernel", "KiB", "GFLOP/s", "BLAS's GFLOP/s", "GB/s", "A plain loop's GB/s"]
    print_table("The hottest kernels", header, table)
    return []
