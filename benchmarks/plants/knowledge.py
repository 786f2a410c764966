"""What a base and signs are worth on simulated plants, and how good a forecast is."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter
from scipy.stats import gmean

import leastaction as la
from benchmarks.plants.plant import MINUTE, Plant
from benchmarks.plants.trial import PlantTrial
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_frame

_EVERY, _NOISE = 20, 0.15  # rows to a label; and the lab's noise, in the target's deviations
_AHEAD = 45  # minutes


class Mill(NamedTuple):
    """Thirty smooth tags in groups of three, of which one group and one more tag matter."""

    inputs: Floats
    truth: Floats
    labels: Floats
    signs: dict[int, int]

    @classmethod
    def of(cls, seed: int, samples: int, together: float, bent: bool = False) -> "Mill":
        """A group's tags are correlated by `together`. A `bent` mill has a curve and a product."""
        rng, rows = np.random.default_rng(seed), _EVERY * samples + 1
        common, own = (lfilter([0.2], [1, -0.98], rng.normal(size=(rows, k)), 0) for k in (10, 30))
        tags = together**0.5 * np.repeat(common, 3, axis=1) + (1 - together) ** 0.5 * own
        gains = np.array([1.0, -0.4, 0.3, -0.6]) * rng.uniform(0.7, 1.3, 4) * rng.choice([-1, 1])
        causes = lfilter([0.3], [1, -0.7], tags[:, :4], 0)
        if bent:
            causes[:, 0] = 1.5 * np.tanh(causes[:, 0]) * (1 + 0.2 * np.tanh(causes[:, 3]))
        truth = causes @ gains / (causes @ gains).std()
        labels = np.where(np.arange(rows) % _EVERY, np.nan, truth + rng.normal(0, _NOISE, rows))
        signs = {k: int(np.sign(gain)) for k, gain in enumerate(gains)}
        return cls(tags + rng.normal(0, 0.02, tags.shape), truth, labels, signs)

    def error(self, predictions: Floats, first: int, last: int) -> float:
        """The RMSE from one label to another, in the target's deviations."""
        misses = (predictions - self.truth)[_EVERY * (first - 1) + 1 : _EVERY * last]
        return float(np.sqrt(np.mean(misses**2)))


def _table(trial: PlantTrial, measure, *arguments: object) -> pd.DataFrame:
    """A row for each of ten seeds to each of the trial's."""
    seeds = range(10 * trial.seeds.start, 10 * trial.seeds.stop)
    return pd.DataFrame(Parallel(trial.jobs)(delayed(measure)(k, *arguments) for k in seeds))


def bases(trial: PlantTrial) -> list[Target]:
    table = _table(trial, _with_bases).map(np.log).mean().map(np.exp).to_frame("Error")
    table.index = pd.MultiIndex.from_tuples(table.index)
    table = table["Error"].unstack(sort=False).rename_axis("Base")
    print_frame("A base among 31 inputs: the error, by labels", table)
    targets = [
        Target("Right but for an offset, over the lab's noise", table.iloc[1, 0] / _NOISE, 1)
    ]
    useless = table.filter(like="useless", axis=0).iloc[:, -1] / table.iloc[0, -1]
    return [*targets, Target("The worst useless base, over none", useless.max(), 1.1)]


def _with_bases(seed: int) -> dict[tuple[str, str], float]:
    mill, other = Mill.of(seed, 80, 0.5, bent=True), Mill.of(seed + 10**6, 80, 0.5)
    rows = np.arange(mill.truth.size)
    given = {
        "none": None,
        "right but for an offset": mill.truth + 3,
        "in another unit": 1000 * mill.truth,
        "blind to one input": mill.truth - 0.4 * mill.inputs[:, 7],
        "lost after 30 labels": np.where(rows > 30 * _EVERY, np.nan, mill.truth + 3),
        "useless": other.truth,
        "useless and huge": 1000 * other.truth,
    }
    found = {}
    for name, base in given.items():
        X = mill.inputs if base is None else np.c_[mill.inputs, base]
        said = la.Regressor(base=None if base is None else 30).run(rows, X, mill.labels)
        for first, last in (4, 10), (11, 30), (31, 59), (60, 80):
            found[name, f"{first} to {last}"] = mill.error(said, first, last)
    return found


def signs(trial: PlantTrial) -> list[Target]:
    kinds = {"straight": False, "with a curve and a product": True}
    tables = {name: _table(trial, _with_signs, bent) for name, bent in kinds.items()}
    table = pd.DataFrame(
        {name: {**x.iloc[:, :3].apply(gmean), **x.iloc[:, 3:].mean()} for name, x in tables.items()}
    ).T.rename_axis("Plant")
    print_frame("Signs on tags correlated by 0.95: the error over that with none", table)
    return [
        Target("Signs: the error over the first 30 labels", table.iloc[:, 0].max(), 1, strict=True),
        Target("Signs: the share of held steps that go the wrong way", table.iloc[:, -1].max(), 0),
    ]


def _with_signs(seed: int, bent: bool) -> dict[str, float]:
    mill = Mill.of(seed, 300, 0.95, bent)
    rows, said, wrong = np.arange(mill.truth.size), [], []
    for model in la.Regressor(), la.Regressor(signs=mill.signs):
        parts, steps = [], []
        for part in np.split(rows, _EVERY * np.array([5, 10, 20, 30, 100])):
            parts.append(model.run(part, mill.inputs[part], mill.labels[part]))
            held, last = model.forecast(200).prediction, mill.inputs[part[-1]]
            for k, sign in mill.signs.items():
                for step in -2, 0.5:
                    change = model.forecast(200, {k: last[k] + step}).prediction - held
                    steps.append(sign * change / step < -1e-9)
        said.append(np.concatenate(parts))
        wrong.append(np.mean(steps))
    ratios = {
        f"Labels {a} to {b}": mill.error(said[1], a, b) / mill.error(said[0], a, b)
        for a, b in ((2, 30), (31, 100), (101, 300))
    }
    return ratios | {"Wrong steps, no signs": wrong[0], "Wrong steps": wrong[1]}


def ahead(trial: PlantTrial) -> list[Target]:
    runs = trial.each(_forecasts)
    table = pd.DataFrame({name: pd.DataFrame(each).mean() for name, each in runs.items()}).T
    print_frame(f"{_AHEAD} minutes ahead", table.rename_axis("Plant"))
    if "dead-60" not in runs:
        return []
    return [Target("Ahead with a dead time of an hour", table.loc["dead-60"].iloc[0], 0.6)]


def _forecasts(plant: Plant, seed: int) -> dict[str, float]:
    case, model, found = plant.simulate(seed).case, la.Regressor(), []
    t, truth, rng = case.stream.times, case.stream.targets, np.random.default_rng(seed)
    for part in np.split(np.arange(t.size), np.linspace(t.size / 2, t.size, 400).astype(int)[:-1]):
        now = model.run(t[part], case.stream.inputs[part], case.labels[part], case.known[part])[-1]
        later = np.interp(t[part[-1]] + _AHEAD * MINUTE, t, truth)
        found.append([later, now, *model.forecast(_AHEAD * MINUTE)[:3]])
    later, now, said, lower, upper = np.transpose(found)
    result = later + rng.normal(0, plant.noise * truth.std(), later.size)
    return {
        "Error, over holding the answer": np.sqrt(
            np.mean((said - later) ** 2) / np.mean((now - later) ** 2)
        ),
        "Results within the interval": np.mean((lower <= result) & (result <= upper)),
    }
