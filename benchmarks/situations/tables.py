"""The default model in each situation and fault, beside the bars that it must meet."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.situations import faults, healthy
from benchmarks.situations.scene import NOISE, Mask, Scene

Maker = Callable[[int], Scene]


class Marks(NamedTuple):
    """All but `error_after` are of the rows that a scene is about. NaN is where nothing is true."""

    error: float
    held: float  # the share of the truth that the 90% intervals hold
    ok: float
    total: float  # the sum of the predictions, over that of the truth
    error_after: float


def marks(make: Maker, seed: int) -> Marks:
    """How the default model does in one scene."""
    scene = make(seed)
    t, truth, during = np.arange(len(scene.truth)), scene.truth, scene.during
    prediction, lower, upper, status, _ = la.Regressor().run(
        t, scene.inputs, scene.labels, t + scene.delay, return_interval=True, return_status=True
    )
    held = np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper))
    return Marks(
        _error(prediction - truth, during),
        float(held[during].mean()),
        float(np.mean(status[during] == "ok")),
        float(prediction[during].sum() / truth[during].sum()),
        np.nan if scene.after is None else _error(prediction - truth, scene.after),
    )


def _error(misses: Floats, rows: Mask) -> float:
    return float(np.sqrt(np.mean(misses[rows] ** 2)))


def _each(makers: Mapping[str, Maker], seeds: range, jobs: int) -> dict[str, Marks]:
    """For each kind of scene, each mark as an array over the seeds."""
    work = (delayed(marks)(make, seed) for make in makers.values() for seed in seeds)
    found = np.reshape(Parallel(jobs)(work), (len(makers), len(seeds), -1))
    return {name: Marks(*each.T) for name, each in zip(makers, found, strict=True)}


def situations(seeds: range, jobs: int) -> list[Target]:
    """Errors, coverage and statuses in the healthy situations."""
    table, targets = [], []
    for name, each in _each(healthy.SITUATIONS, seeds, jobs).items():
        error, held, ok = (float(np.mean(x)) for x in (each.error, each.held, each.ok))
        table.append((name, error, float(np.max(each.error)), held, ok))
        targets += [
            Target(f"{name}: error", error, 2 * NOISE),
            Target(f"{name}: truth in the interval", held, least=0.8),
            Target(f"{name}: rows that are ok", ok, least=0.5),
        ]
    header = ["Situation", "Error", "Worst seed's", "Truth in the interval", "Rows that are ok"]
    print_table("Healthy situations, once they have been seen twice", header, table)
    return targets


def extrapolation(seeds: range, jobs: int) -> list[Target]:
    """A rate that no label has covered, and the total load of a power law."""
    found = _each({"rate": healthy.higher_rate, "floods": healthy.floods}, seeds, jobs)
    figures = {
        "error at a rate 8 deviations higher": found["rate"].error,
        "a power law's total load, over the truth": found["floods"].total,
    }
    table = [(name, *map(float, (np.mean(x), np.min(x), np.max(x)))) for name, x in figures.items()]
    print_table("Beyond the labels", ["Figure", "Mean", "Lowest", "Highest"], table)
    return [Target(*table[0][:2], 0.5), Target(*table[1][:2], 1.2, least=0.8)]


def failures(seeds: range, jobs: int) -> list[Target]:
    """Flags and coverage during each fault, and the error after it."""
    table, targets = [], []
    for name, each in _each(faults.FAULTS, seeds, jobs).items():
        ok, held, after = (float(np.mean(x)) for x in (each.ok, each.held, each.error_after))
        table.append((name, 1 - ok, held, after, float(np.max(each.error_after))))
        targets.append(Target(f"{name}: rows flagged", 1 - ok, least=0.8))
        targets.append(Target(f"{name}: error afterwards", after, NOISE))
        if not np.isnan(held):
            targets.append(Target(f"{name}: truth in the interval", held, least=0.8))
    header = ["Fault", "Rows flagged", "Truth in the interval", "Error afterwards", "Worst seed's"]
    print_table("Faults, and the three days from two hours after them", header, table)
    return targets
