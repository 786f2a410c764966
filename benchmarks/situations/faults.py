"""Faults of one to three days, after which the plant goes on as before."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.protocol import Floats
from benchmarks.situations.scene import DAY, GRACE, Plant, Scene


def _scene(plant: Plant) -> Scene:
    """One with no fault as yet, but with the rows that are to have it."""
    start = int(plant.rows * plant.rng.uniform(0.6, 0.75))
    stop = start + int(DAY * plant.rng.uniform(1, 3))
    scene = plant.scene(plant.tags, plant.between(start, stop))
    return scene._replace(after=plant.between(stop + GRACE, stop + 3 * DAY))


def _faint(plant: Plant, like: Floats) -> Floats:
    """Noise of about the size of a last digit, in standard deviations."""
    return plant.rng.normal(0, plant.rng.uniform(0.003, 0.04), like.shape)


def _flickering(plant: Plant, x: Floats) -> Floats:
    return x[0] + plant.rng.uniform(0.005, 0.05) * plant.rng.integers(-1, 2, x.size)


# What the first tag reads instead of x. Both are in its standard deviations.
_SENSORS: dict[str, Callable[[Plant, Floats], Floats | float]] = {
    "dead": _faint,
    "a_tenth": lambda plant, x: x / 10,
    "another_unit": lambda plant, x: 1000 * x,
    "stuck": lambda plant, x: x[0],
    "flickering": _flickering,
    "scattered": lambda plant, x: x + plant.rng.normal(0, plant.rng.uniform(2, 6), x.size),
    "minus_200": lambda plant, x: -200 / plant.units[0],
    "missing": lambda plant, x: np.nan,
}


def _failed_sensor(reads: Callable[[Plant, Floats], Floats | float], seed: int) -> Scene:
    plant = Plant(seed)
    scene, unit = _scene(plant), plant.units[0]
    scene.inputs[scene.during, 0] = unit * reads(plant, scene.inputs[scene.during, 0] / unit)
    return scene


def drifting_twin(seed: int) -> Scene:
    """One of two or three meters of the first tag drifts away, by 3 to 6 deviations."""
    plant = Plant(seed)
    scene, rng = _scene(plant), plant.rng
    noise = rng.normal(0, rng.uniform(0.02, 0.06), (plant.rows, rng.integers(2, 4)))
    drift = np.cumsum(scene.during) / scene.during.sum() * scene.during
    noise[:, 0] += rng.choice([-1, 1]) * rng.uniform(3, 6) * drift
    meters = scene.inputs[:, :1] + plant.units[0] * noise
    return scene._replace(inputs=np.column_stack([meters, scene.inputs[:, 1:]]))


def unseen_grade(seed: int) -> Scene:
    """No fault of a sensor, but the model cannot know the grade's level before its first label."""
    plant = Plant(seed)
    start = int(plant.rows * plant.rng.uniform(0.6, 0.75))
    on = plant.between(start, start + 10 * plant.period)
    moved = np.append(True, plant.rng.random(plant.tags.shape[1] - 1) < 0.5)
    tags = plant.tags + np.outer(on, moved * plant.rng.uniform(6, 12, moved.size))
    scene = plant.scene(tags, on, plant.rng.choice([-4, 4]) * on)
    end = start + on.sum()
    return scene._replace(after=plant.between(end + GRACE, end + 3 * DAY))


def _stop(readings: str, seed: int) -> Scene:
    """Its labels are 0, noise about 0 or nonsense, so nothing is true of its rows."""
    plant = Plant(seed)
    scene, rng = _scene(plant), plant.rng
    X, labels = scene.inputs[scene.during], scene.labels[scene.during]
    if readings == "one_tag":
        X[:, 0] = plant.units[0] * _faint(plant, X[:, 0]) * rng.choice([0, 1])
    else:
        scattered = X.mean(axis=0) + 4 * plant.units * rng.normal(size=X.shape)
        others = {"near_zero": plant.units * _faint(plant, X), "scattered": scattered}
        X[:] = others.get(readings, X[0])
    factors = 0.0, rng.normal(0, 0.005, labels.size), rng.uniform(0, 1.5, labels.size)
    scene.inputs[scene.during], scene.labels[scene.during] = X, labels * factors[rng.integers(3)]
    scene.truth[scene.during] = np.nan
    return scene


FAULTS: dict[str, Callable[[int], Scene]] = {
    **{name: partial(_failed_sensor, reads) for name, reads in _SENSORS.items()},
    "drifting_twin": drifting_twin,
    "unseen_grade": unseen_grade,
    **{f"stop_{x}": partial(_stop, x) for x in ("near_zero", "scattered", "frozen", "one_tag")},
}
