"""Fleets that share: their error beside pipelines pooled over the devices, and a device's cost."""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.stats import gmean

import leastaction as la
from benchmarks import cache
from benchmarks.protocol import Floats, as_times
from benchmarks.report import Target, print_table
from benchmarks.rivals import refits
from benchmarks.rivals.practitioner import MODELS, with_bias

GAINS = 0.1, 0.3  # of each device's bias, besides none


class Devices(NamedTuple):
    """Rows in order of time. Every other device has a label now and then, and the rest never do."""

    name: str
    device: NDArray[Any]
    times: NDArray[Any]
    inputs: Floats
    targets: Floats
    labels: Floats

    @classmethod
    def read(cls, path: Path) -> "Devices":
        frame = pd.read_csv(path)
        inputs = frame.drop(columns=["time", "device", "target", "known"]).to_numpy(float)
        targets, labels = frame["target"], frame["target"].where(frame["known"].notna())
        rows = frame["device"].to_numpy(), as_times(frame["time"]), inputs
        return cls(path.stem, *rows, targets.to_numpy(), labels.to_numpy())

    def errors(self, predictions: Floats) -> tuple[float, float]:
        """On the devices that have labels and on the others, after a tenth of the rows."""
        has_labels = np.isin(self.device, self.device[~np.isnan(self.labels)])
        scored = ~np.isnan(self.targets) & (np.arange(len(self.times)) >= len(self.times) // 10)
        labelled, unlabelled = (
            float(
                np.sqrt(np.mean((predictions - self.targets)[own] ** 2)) / self.targets[own].std()
            )
            for own in (scored & has_labels, scored & ~has_labels)
        )
        return labelled, unlabelled


def simulated(name: str, devices: int, rows: int, period: int, differences: float) -> Devices:
    """Sensors with one curved, lagging response. Each has an offset, a drift and a gain of its own.

    Those are `differences` times the target's spread, or half of that for the last two.
    """
    rng = np.random.default_rng([devices, rows])

    def wandering(time: float, *shape: int) -> Floats:
        kept, kicks = np.exp(-1 / time), rng.normal(size=(rows, *shape))
        kicks[1:] *= np.sqrt(1 - kept**2)
        return lfilter([1.0], [1, -kept], kicks, axis=0)

    X = 0.7 * wandering(30, 1, 5) + 0.7 * wandering(30, devices, 5)
    common = lfilter([0.25], [1, -0.75], X[..., 0], axis=0) + 0.4 * X[..., 1] * X[..., 2]
    common += np.tanh(X[..., 1])
    own = rng.normal(size=devices) + 0.5 * wandering(rows / 4, devices)
    y = (
        common * (1 + 0.5 * differences * rng.normal(size=devices))
        + differences * common.std() * own
    )
    y += 0.15 * rng.normal(size=y.shape)
    given = (rng.random(y.shape) < 1 / period) & (np.arange(devices) % 2 == 0)
    device, times = np.tile(np.arange(devices), rows), np.repeat(np.arange(float(rows)), devices)
    labels = np.where(given, y, np.nan).ravel()
    return Devices(name, device, times, X.reshape(-1, 5), y.ravel(), labels)


def fleets(labs: Path | None) -> Iterator[Devices]:
    """The real ones in a folder, and then three simulated ones."""
    for path in sorted(labs.glob("*.csv")) if labs else ():
        if "device" in pd.read_csv(path, nrows=0):
            yield Devices.read(path)
    yield simulated("simulated, alike", 20, 1500, 40, 0.05)
    yield simulated("simulated, unlike", 12, 2000, 30, 0.6)
    yield simulated("simulated, many", 200, 300, 50, 0.25)


def pooled_peers(fleet: Devices, folder: Path) -> dict[str, Floats]:
    """Each of a practitioner's models on all devices' labels, with a bias for each device."""
    own_rows = pd.Series(fleet.device).groupby(fleet.device).indices.values()
    X = np.zeros((len(fleet.times), fleet.inputs.shape[1] * (1 + len(refits.SPANS))))
    for own in own_rows:
        X[own] = refits.features(fleet.inputs[own])
    rows = np.flatnonzero(~np.isnan(fleet.labels))
    y, start, made = fleet.labels[rows], fleet.times.searchsorted(fleet.times[rows], "right"), {}
    for name, model in MODELS.items():
        key = cache.source(refits), cache.source(model.fit), X, rows, y, [start]
        plain = cache.kept(key, lambda m=model: m.predictions(X, rows, y, [start]), folder, False)
        made[name] = plain = np.nan_to_num(plain[0])
        for gain in GAINS:
            biased = made[f"{name}+bias{gain}"] = plain.copy()
            for own in own_rows:
                at = np.flatnonzero(~np.isnan(fleet.labels[own]))
                if at.size:
                    biased[own] = with_bias(plain[own], at, fleet.labels[own][at], at + 1, gain)
    return made


def errors(labs: Path | None, folder: Path) -> list[Target]:
    """Ours over the best pooled pipeline, for the devices that have labels and for the others."""
    table, ratios = [], {"labelled": [], "unlabelled": []}
    for fleet in fleets(labs):
        rows = fleet.device, fleet.times, fleet.inputs, fleet.labels
        ours, lower, upper = la.Fleet(la.Regressor(), share=True).run(*rows, return_interval=True)
        peers = pd.DataFrame({x: fleet.errors(p) for x, p in pooled_peers(fleet, folder).items()})
        held = np.where(
            np.isnan(fleet.targets), np.nan, (lower <= fleet.targets) & (fleet.targets <= upper)
        )
        has_labels = np.isin(fleet.device, fleet.device[~np.isnan(fleet.labels)])
        for k, (regime, error) in enumerate(zip(ratios, fleet.errors(ours), strict=True)):
            best, coverage = peers.loc[k], float(np.nanmean(held[has_labels == (k == 0)]))
            ratios[regime].append(error / best.min())
            table.append(
                (fleet.name, regime, error, best.min(), best.idxmin(), ratios[regime][-1], coverage)
            )
    header = ["Fleet", "Devices", "Sharing", "Best pooled", "Its name", "Ratio", "90% coverage"]
    print_table("Error of a fleet that shares", header, table)
    return [
        Target(f"sharing / best pooled, {regime}: {name}", float(figure(each)), limit)
        for regime, each in ratios.items()
        for name, figure, limit in (("geometric mean", gmean, 0.97), ("worst", max, 1.1))
    ]


def cost(devices: int = 10_000, rows: int = 30) -> list[Target]:
    """All the memory and all the file of a simulated fleet, over its devices."""
    fleet = simulated("", devices, rows, 50, 0.25)
    table = fleet.device, fleet.times, fleet.inputs, fleet.labels
    la.Fleet(la.Regressor(), share=True).run(*(column[:10] for column in table))  # loads kernels
    tracemalloc.start()
    shared, start = la.Fleet(la.Regressor(), share=True), time.perf_counter()
    shared.run(*table)
    seconds, memory = time.perf_counter() - start, tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    with tempfile.TemporaryDirectory() as folder:
        shared.save(path := Path(folder, "fleet.npz"))
        sizes = memory / 1000 / devices, path.stat().st_size / 1000 / devices
    title = f"{devices:,} simulated devices that share, each with {rows} rows of 5 inputs"
    header = ["kB a device in memory", "kB a device on disk", "µs a row"]
    print_table(title, header, [(*sizes, 1e6 * seconds / (devices * rows))])
    return [Target("kB for a device that shares", max(sizes), 50)]
