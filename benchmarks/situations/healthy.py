"""Ordinary plant behaviour that looks unusual. A scene is about its third time and later."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from benchmarks.protocol import Floats
from benchmarks.situations.scene import DAY, NOISE, Mask, Plant, Scene


def _recurring(plant: Plant, length: int, every: int) -> tuple[Floats, Mask]:
    """1 while something recurs, and its rows once two of its times and five labels have passed."""
    on, rows = np.zeros(plant.rows), np.arange(plant.rows)
    starts = np.arange(every - length, plant.rows - length, every)
    for start in starts - plant.rng.integers(0, every // 5, starts.size):
        on[start : start + length] = 1.0
    times = np.cumsum(np.diff(on, prepend=0) > 0)
    seen = times[np.searchsorted(np.cumsum(on), 5 * plant.period).clip(max=rows[-1])]
    return on, (on > 0) & (times > max(seen, 2))


def _eased(plant: Plant, on: Floats) -> Floats:
    """A change takes no time, or some minutes."""
    kept = plant.rng.choice([0.0, 0.0, 0.7, 0.9])
    return lfilter([1 - kept], [1, -kept], on)


def _far(plant: Plant) -> Floats:
    """A move of the first tag and of some others, by 6 to 14 deviations."""
    count = plant.tags.shape[1]
    moved = np.append(True, plant.rng.random(count - 1) < plant.rng.choice([0.0, 0.5, 1.0]))
    return moved * plant.rng.choice([-1, 1], count) * plant.rng.uniform(6, 14, count)


def _grade(plant: Plant, on: Floats, during: Mask, offset: float = 0.0) -> Scene:
    on = _eased(plant, on)
    return plant.scene(plant.tags + np.outer(on, _far(plant)), during, offset * plant.lagged(on))


def steady(seed: int) -> Scene:
    plant = Plant(seed)
    return plant.scene(plant.tags, plant.between(plant.rows // 2, plant.rows))


def second_grade(seed: int) -> Scene:
    plant = Plant(seed)
    return _grade(plant, *_recurring(plant, DAY, 5 * DAY))


def grade_with_its_own_level(seed: int) -> Scene:
    plant = Plant(seed)
    offset = plant.rng.choice([-1, 1]) * plant.rng.uniform(3, 15)
    return _grade(plant, *_recurring(plant, DAY, 5 * DAY), offset)


def grade_by_name(seed: int) -> Scene:
    """Only an input that is 0 or 1 tells the grades apart."""
    plant = Plant(seed)
    on, during = _recurring(plant, DAY, 5 * DAY)
    scene = plant.scene(plant.tags, during, plant.rng.uniform(2, 10) * on)
    return scene._replace(inputs=np.column_stack([scene.inputs, on, 1 - on]))


def returning_grade(seed: int) -> Scene:
    """It ran twice for 20 labels, and is back after 900."""
    plant = Plant(seed, labels=1100)
    runs = [plant.between(plant.period * k, plant.period * (k + 20)) for k in (60, 120, 1050)]
    return _grade(plant, 1.0 * np.any(runs, axis=0), runs[-1], plant.rng.uniform(-5, 5))


def lasting_grade(seed: int) -> Scene:
    plant = Plant(seed)
    start = plant.rows * plant.rng.uniform(0.2, 0.5)
    on, late = plant.between(start, plant.rows), plant.between(0.8 * plant.rows, plant.rows)
    return _grade(plant, 1.0 * on, late, plant.rng.uniform(-5, 5))


def storms(seed: int) -> Scene:
    """A tag rises by up to 80 deviations, and dies away over hours."""
    plant = Plant(seed)
    hours = plant.rng.uniform(2, 5)
    on, during = _recurring(plant, int(180 * hours), 3 * DAY)
    kicks = (np.diff(on, prepend=0) > 0) * plant.rng.uniform(20, 80, plant.rows)
    rise = plant.rng.uniform(0.8, 0.97)
    storm = lfilter([1], [1, -np.exp(-1 / (60 * hours))], lfilter([1 - rise], [1, -rise], kicks))
    plant.tags[:, 0] += storm
    return plant.scene(plant.tags, during)


def excursions(seed: int) -> Scene:
    """A tag leaps by 15 to 40 deviations, for half a period between labels."""
    plant = Plant(seed)
    on, during = _recurring(plant, plant.period // 2, int(plant.period * plant.rng.uniform(8, 15)))
    plant.tags[:, 0] += plant.rng.uniform(15, 40) * on
    labelled = plant.scene(plant.tags, during)
    seen = np.cumsum((on > 0) & ~np.isnan(labelled.labels))
    return labelled._replace(during=during & (seen >= 4))


def _pump(plant: Plant, running: Floats, during: Mask) -> Scene:
    """The first tag is its flow, which reads 0 or noise about 0 while it is off."""
    plant.levels[0] = plant.rng.uniform(4, 12)
    plant.tags[:, 0] = np.where(running > 0, plant.tags[:, 0], -plant.levels[0])
    scene = plant.scene(plant.tags, during, plant.rng.choice([0, 3]) * plant.lagged(running))
    scene.inputs[running == 0, 0] *= plant.rng.choice([0, 1])
    return scene


def pump_seldom_on(seed: int) -> Scene:
    plant = Plant(seed)
    return _pump(plant, *_recurring(plant, 3 * plant.period, 30 * plant.period))


def pump_often_off(seed: int) -> Scene:
    plant = Plant(seed)
    off, during = _recurring(plant, 5 * plant.period, int(plant.rng.uniform(12, 30) * plant.period))
    return _pump(plant, 1 - off, during)


def lognormal_input(seed: int) -> Scene:
    """It is about the rows of the second half on which the first tag is among its top 5%."""
    plant = Plant(seed, linear=True)
    flow = np.exp(plant.rng.uniform(0.7, 1.1) * plant.tags[:, 0])
    plant.tags[:, 0] = flow
    high = flow > np.quantile(flow, 0.95)
    return plant.scene(plant.tags, high & plant.between(plant.rows // 2, plant.rows))


def higher_rate(seed: int) -> Scene:
    """A linear plant goes 8 deviations beyond its usual rate, where it has no labels."""
    plant = Plant(seed, linear=True)
    start, rows = plant.rows - DAY, np.arange(plant.rows)
    plant.tags[:, 0] += 8 * np.clip((rows - start + 1) / plant.rng.choice([1, 30, 400]), 0, 1)
    scene = plant.scene(plant.tags, rows >= start)
    scene.labels[start:] = np.nan
    return scene


def spectra(seed: int) -> Scene:
    """Each row is a sample's spectrum of four components, on a baseline that shifts and tilts."""
    rng = np.random.default_rng(seed)
    channels, period = int(rng.choice([40, 100, 200])), int(rng.choice([2, 10]))
    rows, place = 200 * period, np.linspace(0, 1, channels)
    centres, widths = rng.uniform(0.1, 0.9, (4, 1)), rng.uniform(0.05, 0.15, (4, 1))
    peaks = np.exp(-0.5 * ((place - centres) / widths) ** 2)
    amounts = rng.normal(5, 1, (rows, 4))
    baseline = rng.normal(0, rng.uniform(2, 10), (rows, 2)) @ [np.ones(channels), place]
    inputs = amounts @ peaks + baseline + rng.normal(0, 0.02, (rows, channels))
    truth = 1.5 * amounts[:, 0]
    labels = np.where(np.arange(rows) % period, np.nan, truth + rng.normal(0, NOISE, rows))
    return Scene(inputs, labels, 0, truth, np.arange(rows) >= rows // 2)


def floods(seed: int) -> Scene:
    """A load that is a power of the flow, with labels that are off by a tenth of their size."""
    plant = Plant(seed)
    flow = np.exp(plant.rng.uniform(0.8, 1.4) * plant.tags[:, 0])
    truth = flow ** plant.rng.uniform(1.5, 2.2) * np.exp(0.2 * plant.tags[:, 1])
    inputs = np.column_stack([flow, plant.readings(plant.tags)[:, 1:]])
    labels = np.exp(0.1 / NOISE * plant.samples(0 * truth)) * truth
    return Scene(inputs, labels, plant.delay, truth, plant.between(plant.rows // 2, plant.rows))


SITUATIONS: dict[str, Callable[[int], Scene]] = {
    each.__name__: each
    for each in (
        steady,
        second_grade,
        grade_with_its_own_level,
        grade_by_name,
        returning_grade,
        lasting_grade,
        storms,
        excursions,
        pump_seldom_on,
        pump_often_off,
        lognormal_input,
        spectra,
    )
}
