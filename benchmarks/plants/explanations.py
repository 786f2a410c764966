"""What `explain` says of a simulated plant, beside the truth."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import leastaction as la
from benchmarks import ours
from benchmarks.plants.plant import Effect, Plant
from benchmarks.plants.trial import PlantTrial
from benchmarks.report import Target, print_frame

Explanation = Mapping[Any, Mapping[str, float]]
"""For each input, in the order of the columns: its gain, low, high, delay and share."""


class Marks(NamedTuple):
    first: float
    """The share of the true inputs that have a larger share than every idle one."""
    gain: float
    """The largest miss of a true input's gain, over that gain."""
    delay: float
    """The same for the delays."""
    held: float
    """The share of the true inputs whose interval holds their gain."""
    idle: float
    """The share of the idle inputs whose interval holds 0."""


def marks(explanation: Explanation, effects: Mapping[int, Effect]) -> Marks:
    said = pd.DataFrame(list(explanation.values()), dtype=float)
    true, idle = said.loc[list(effects)], said.drop(list(effects))
    gains, delays = np.transpose(list(effects.values()))
    return Marks(
        first=float((true["share"] > idle["share"].max()).mean()),
        gain=float((true["gain"] / gains - 1).abs().max(skipna=False)),
        delay=float((true["delay"] / delays - 1).abs().max(skipna=False)),
        held=float(((true["low"] <= gains) & (gains <= true["high"])).mean()),
        idle=float(((idle["low"] <= 0) & (idle["high"] >= 0)).mean()),
    )


def run(trial: PlantTrial) -> list[Target]:
    """A row for each plant and seed. The targets hold for every run of the plants with a bar."""
    runs = {
        (name, seed): each
        for name, results in trial.each(_marks).items()
        for seed, each in zip(trial.seeds, results, strict=True)
    }
    table = pd.DataFrame(
        runs.values(), pd.Index([f"{n}, {s}" for n, s in runs], name="Plant, seed")
    )
    header = ["True inputs first", "Worst gain's miss", "Worst delay's miss"]
    header += ["True gains held", "Idle intervals with 0"]
    print_frame("`explain` on simulated plants", table.set_axis(header, axis=1))
    judged = table[[trial.settings[name].bar is not None for name, _ in runs]]
    if judged.empty:
        return []
    least, most = judged.min(skipna=False), judged.max(skipna=False)
    name = f"explain, worst of {len(judged)} runs"
    return [
        Target(f"{name}: share of the true inputs ranked first", least["first"], least=1),
        Target(f"{name}: a gain's relative miss", most["gain"], 0.25),
        Target(f"{name}: a delay's relative miss", most["delay"], 0.40),
        Target(f"{name}: share of the idle inputs' intervals with 0", least["idle"], least=0.5),
    ]


def _marks(plant: Plant, seed: int) -> Marks:
    simulation, model = plant.simulate(seed), ours.default(la.Regressor)
    case = simulation.case
    model.run(case.stream.times, case.stream.inputs, case.labels, case.known_at)
    said = model.explain()
    return marks({column: said[column] for column in range(plant.tags)}, simulation.effects)
