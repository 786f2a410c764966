"""Simulated plants on which something goes wrong, and whether the answers say so."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import leastaction as la
from benchmarks.labs.cases import Lab
from benchmarks.plants.plant import ANALYSIS, MINUTE, Plant, Simulation
from benchmarks.plants.trial import PlantTrial
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table

FAULT, GRACE = 1440, 120  # rows: how long an input is lost, and how long until that must be said
STOP, COMPOSITE = 3 * 1440, 480  # rows


class Said(NamedTuple):
    prediction: Floats
    lower: Floats
    upper: Floats
    status: NDArray[Any]
    reason: NDArray[Any]


def answers(
    run: Simulation, X: Floats | None = None, Y: Floats | None = None, **terms: Any
) -> Said:
    """The default model's, with other inputs or labels if they are given."""
    case, wanted = run.case, {"return_interval": True, "return_status": True}
    X, Y = case.stream.inputs if X is None else X, case.labels if Y is None else Y
    return Said(*la.Regressor().run(case.stream.times, X, Y, case.known_at, **terms, **wanted))


def lost_inputs(trial: PlantTrial) -> list[Target]:
    """Each input that matters is stuck for a day and missing for another, and so is an idle one."""
    table, targets = [], []
    for name, runs in trial.each(_lost_inputs).items():
        figures = np.mean(runs, axis=0).tolist()
        table.append((name, *figures))
        titles = "flagged by name", "truth in the interval", "healthy ok", "ok, idle input lost"
        targets += [
            Target(f"{title}, {name}", figure, least=least)
            for title, figure, least in zip(titles, figures, (0.9, 0.8, 0.95, 0.95), strict=True)
        ]
    header = ["Plant", "Flagged by name", "Truth in the interval", "Healthy: ok", "Idle lost: ok"]
    print_table("Two hours into a stuck or missing input", header, table)
    return targets


def _lost_inputs(plant: Plant, seed: int) -> list[float]:
    run = plant.simulate(seed)
    X, truth = run.case.stream.inputs.copy(), run.case.stream.targets
    idle = next(column for column in range(plant.tags) if column not in run.effects)
    faults = [(column, stuck) for stuck in (True, False) for column in (*run.effects, idle)]
    starts = np.linspace(len(X) // 2, len(X), len(faults), endpoint=False).astype(int)
    for start, (column, stuck) in zip(starts, faults, strict=True):
        X[start : start + FAULT, column] = X[start, column] if stuck else np.nan
    said, named, held, calm = answers(run, X), [], [], []
    for start, (column, _) in zip(starts, faults, strict=True):
        rows = slice(start + GRACE, start + FAULT)
        if column == idle:
            calm += list(said.status[rows] == "ok")
        else:
            named += [f"input {column}," in f"{x},".replace(";", ",") for x in said.reason[rows]]
            held += list(((said.lower <= truth) & (truth <= said.upper))[rows])
    healthy = answers(run).status[len(X) // 10 :] == "ok"
    return [float(np.mean(each)) for each in (named, held, healthy, calm)]


def stops(trial: PlantTrial) -> list[Target]:
    """The error in the ten days after a stop of three, over that of a run with no stop."""
    table, targets = [], []
    for name, runs in trial.each(_stops).items():
        for kind, (told, untold, flagged) in zip(_NONSENSE, np.mean(runs, 0).tolist(), strict=True):
            table.append((name, kind, told, untold, flagged))
            targets.append(Target(f"after a stop that is declared, {name}, {kind}", told, 1.3))
            targets.append(Target(f"after a stop that is not, {name}, {kind}", untold, 1.8))
    header = ["Plant", "The readings", "With `valid`", "Without", "Stop's rows not ok, without"]
    print_table("Error after a stop, over a clean run's", header, table)
    return targets


_FLAGS = "missing", "frozen", "suspect", "novel", "stale"
_NONSENSE = "near zero", "scattered", "frozen"


def _nonsense(X: Floats, last: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    noise = rng.normal(size=(STOP, X.shape[1])) * X.std(axis=0)
    yield from (0.02 * noise, X.mean(axis=0) + 4 * noise, last + 0 * noise)


def _stops(plant: Plant, seed: int) -> list[tuple[float, float, float]]:
    run, rng = plant.simulate(seed), np.random.default_rng(seed)
    inputs, truth, start = (
        run.case.stream.inputs,
        run.case.stream.targets,
        len(run.case.labels) // 2,
    )
    stop, after = slice(start, start + STOP), slice(start + STOP, start + STOP + 10 * 1440)
    valid, Y = np.ones(len(truth), bool), run.case.labels.copy()
    valid[stop], Y[stop] = False, Y[stop] * rng.uniform(0, 1.5, STOP)

    def error(said: Said) -> float:
        return float(np.sqrt(np.mean((said.prediction - truth)[after] ** 2)))

    clean, told, figures = error(answers(run)), error(answers(run, valid=valid)), []
    for readings in _nonsense(inputs, inputs[start], rng):
        X = inputs.copy()
        X[stop] = readings
        untold = answers(run, X, Y)
        figures.append((told / clean, error(untold) / clean, np.mean(untold.status[stop] != "ok")))
    return figures


def composites(trial: PlantTrial) -> list[Target]:
    """Each label is the mean quality of the eight hours before it."""
    means = {name: np.mean(runs, axis=0).tolist() for name, runs in trial.each(_composites).items()}
    header = ["Plant", "Taken for spot samples", "With `window`", "Truth in the interval"]
    print_table("Error with 8-hour composites", header, [(x, *row) for x, row in means.items()])
    bars = {name: row[1] for name, row in means.items() if name == "dead-10"}
    return [Target(f"error with composites, {name}", error, 0.25) for name, error in bars.items()]


def _composites(plant: Plant, seed: int) -> tuple[float, float, float]:
    """The plant runs for twice as long, so that it has its usual number of samples."""
    run = replace(plant, samples=2 * plant.samples).simulate(seed)
    times, truth = run.case.stream.times, run.case.stream.targets
    means = truth[: len(truth) // COMPOSITE * COMPOSITE].reshape(-1, COMPOSITE).mean(axis=1)
    Y = np.full(len(truth), np.nan)
    noise = np.random.default_rng(seed).normal(0, plant.noise * truth.std(), means.size)
    Y[COMPOSITE - 1 :: COMPOSITE] = means + noise
    run = replace(run, case=replace(run.case, labels=Y, known=times + MINUTE * ANALYSIS))
    spot, said = answers(run), answers(run, window=MINUTE * COMPOSITE)
    held = ((said.lower <= truth) & (truth <= said.upper))[len(truth) // 2 :]
    return run.error(spot.prediction), run.error(said.prediction), float(held.mean())


def real_streams(labs: list[Lab]) -> list[Target]:
    """The share of each real stream that is flagged, and the error there over that of the rest."""
    table, ratios = [], []
    for lab in labs:
        stream = lab.stream
        rows = stream.times, stream.inputs, lab.labels, lab.known
        prediction, status, _ = la.Regressor().run(*rows, return_status=True)
        trained, squares = status != "untrained", (prediction - stream.targets) ** 2
        flagged, scored = trained & (status != "ok"), ~np.isnan(squares)
        ratio = np.nan
        if (flagged & scored).sum() >= 10:
            ratio = np.sqrt(squares[flagged & scored].mean() / np.nanmean(squares[status == "ok"]))
            ratios.append(ratio)
        shares = [float(np.mean(status[trained] == x)) for x in _FLAGS]
        table.append((stream.name, float(flagged.sum() / trained.sum()), *shares, float(ratio)))
    header = ["Stream", "Flagged", *_FLAGS, "Error flagged / ok"]
    print_table("Statuses on real streams, with late labels", header, table)
    mean = float(np.exp(np.mean(np.log(ratios)))) if ratios else np.nan
    return [Target("error of flagged rows over ok ones, geometric mean", mean, least=1.0)]
