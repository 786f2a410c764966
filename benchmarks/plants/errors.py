"""Errors on simulated plants, against the true quality. Each is the mean over the seeds."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import ours
from benchmarks.plants.plant import Plant
from benchmarks.plants.trial import PlantTrial
from benchmarks.report import Target, print_frame, print_table


def errors(trial: PlantTrial) -> list[Target]:
    """The default model's error, and how often its intervals hold the true quality."""
    table, targets = [], []
    for name, runs in trial.each(_ours, ours.default).items():
        (plant, bar), (error, coverage) = trial.settings[name], np.transpose(runs)
        rows = f"{plant.spacing:g} s" + (", irregular" if plant.irregular else "")
        figures = map(float, (error.mean(), error.min(), error.max(), coverage.mean()))
        table.append((name, plant.dead_time, plant.tags, plant.noise, rows, *figures))
        if bar is not None:
            targets.append(Target(f"error, simulated plant {name}", float(error.mean()), bar))
    header = ["Plant", "Dead time, min", "Tags", "Noise", "Rows"]
    header += ["Default", "Best seed", "Worst seed", "Truth in the interval"]
    print_table(f"Error on simulated plants, {len(trial.seeds)} seeds", header, table)
    return targets


def practice(trial: PlantTrial) -> list[Target]:
    """The practitioner's best pipeline for each plant."""
    runs = trial.each(_peers, trial.cache, trial.fresh)
    means = {name: pd.DataFrame(each).mean() for name, each in runs.items()}
    table = [(name, float(each.min()), each.idxmin()) for name, each in means.items()]
    print_table("The best practice on simulated plants", ["Plant", "Error", "Its name"], table)
    return []


def ablation(trial: PlantTrial) -> list[Target]:
    """What each part of the default model adds."""
    table = {
        model: {name: np.mean(runs, axis=0)[0] for name, runs in trial.each(_ours, build).items()}
        for model, build in ours.ABLATIONS.items()
    }
    print_frame("Ablation: error on simulated plants", pd.DataFrame(table).T.rename_axis("Model"))
    return []


def _ours(plant: Plant, seed: int, build: ours.Builder) -> tuple[float, float]:
    run = plant.simulate(seed)
    forecast, truth = ours.forecast(build, run.case), run.case.stream.targets
    if forecast.intervals is None:
        return run.error(forecast.predictions), np.nan
    held = (forecast.intervals[:, 0] <= truth) & (truth <= forecast.intervals[:, 1])
    return run.error(forecast.predictions), float(held[len(held) // 2 :].mean())


def _peers(plant: Plant, seed: int, folder: Path, fresh: bool) -> dict[str, float]:
    from benchmarks.rivals.practitioner import predictions

    run = plant.simulate(seed)
    [made] = predictions([run.case], folder, fresh)
    return {name: run.error(values) for name, values in made.items()}
