"""A simulated fleet: time and memory a device, and two cores against one."""

import os
import tempfile
import time
import tracemalloc
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table

INPUTS = 8
SPEED_UP = 1.7
WAYS = "one core", "two cores", "two separate processes"


def simulated(devices: int, rows: int) -> tuple[Any, ...]:
    """Devices that report in turn, each with its own weights. Every row has a label."""
    rng = np.random.default_rng(0)
    device, t = np.tile(np.arange(devices), rows), np.repeat(np.arange(float(rows)), devices)
    X = rng.normal(size=(devices * rows, INPUTS))
    return device, t, X, np.tanh((X * rng.normal(size=(devices, INPUTS))[device]).sum(axis=1))


def seconds(call: Any) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def on_cores(cores: list[int], table: tuple[Any, ...]) -> float:
    """The time of a new fleet, whose threads take after the process."""
    os.sched_setaffinity(0, cores)
    fleet = la.Fleet(la.Regressor())
    return seconds(partial(fleet.run, *table))


def alone(core: int, devices: int, rows: int) -> float:
    """The time of a fleet in a process of its own."""
    on_cores([core], simulated(1, 10))  # loads the kernels
    return on_cores([core], simulated(devices, rows))


def in_turns(devices: int, rows: int, rounds: int) -> Floats:
    """For each round, the seconds in each of the `WAYS`.

    Separate processes take half the devices each and share nothing: all that the machine gives.
    """
    table, cores = simulated(devices, rows), sorted(os.sched_getaffinity(0))
    halves = [(core, devices // 2, rows) for core in cores[:2]]
    with get_context("spawn").Pool(2) as pool:
        times = [
            (
                on_cores(cores[:1], table),
                on_cores(cores[:2], table),
                max(pool.starmap(alone, halves)),
            )
            for _ in range(rounds)
        ]
    os.sched_setaffinity(0, cores)
    return np.array(times)


def print_short_rounds(rows: int) -> None:
    """A shared machine's speed wanders from minute to minute, and less within a short round."""
    times = in_turns(24, rows, 30)
    spread = np.percentile(times[:, :1] / times[:, 1:], [10, 50, 90], axis=0).T.tolist()
    table = [(name, *each) for name, each in zip(WAYS[1:], spread, strict=True)]
    print_table("Speed-up in 30 rounds of 24 devices", ["On", "10%", "Median", "90%"], table)


def sizes(table: tuple[Any, ...], buffer: int | None) -> tuple[float, ...]:
    """For each device: KiB in memory and on disk, and milliseconds to save and to load."""
    tracemalloc.start()
    fleet = la.Fleet(la.Regressor(buffer=buffer))
    fleet.run(*table)
    memory = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fleet.npz")
        saving, loading = seconds(partial(fleet.save, path)), seconds(partial(la.load, path))
        totals = memory / 1024, path.stat().st_size / 1024, 1e3 * saving, 1e3 * loading
    return tuple(total / len(fleet) for total in totals)


def run(repeats: int, devices: int = 1000, rows: int = 2000) -> list[Target]:
    """Print the figures, and hold two cores to `SPEED_UP`."""
    la.Fleet(la.Regressor()).run(*simulated(1, 10))  # loads the kernels
    table, times = simulated(devices, rows), in_turns(devices, rows, min(repeats, 3)).min(axis=0)
    one, two, _ = times.tolist()
    title = f"{devices:,} simulated devices, each with {rows:,} rows of {INPUTS} inputs"
    print_table(
        title,
        ["On", "Seconds", "ms a device", "Speed-up"],
        [
            (name, each, 1e3 * each / devices, one / each)
            for name, each in zip(WAYS, times.tolist(), strict=True)
        ],
    )
    print_short_rounds(rows)
    print_table(
        "For each device",
        ["`buffer`", "KiB in memory", "KiB on disk", "ms to save", "ms to load"],
        [(buffer or "default", *sizes(table, buffer)) for buffer in (None, 64)],
    )
    return [Target("Two cores against one", one / two, least=SPEED_UP)]
