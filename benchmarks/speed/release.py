"""The first run's compilation, and a fleet's saving and loading, beside the last release."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.report import Target, print_table
from benchmarks.speed.command import cost, learn, write_rows

RELEASE = "cc28ff2"
ROOT = Path(__file__).parents[2]
LAWS = ("auto", "riccati", "constrained", "dissipative", "gradient")
FLEETS = (200, 50), (20, 2000)  # devices, and the rows of each
FLEET = """
import json, sys, time
import numpy as np
import leastaction as la

path, devices, rows = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
X = np.random.default_rng(0).normal(size=(devices * rows, 8))
fleet = la.Fleet(la.Regressor())
fleet.run(np.arange(len(X)) % devices, np.arange(len(X)) // devices, X, np.tanh(X[:, 0] + X[:, 1]))
start = time.perf_counter()
fleet.save(path)
saved = time.perf_counter()
la.load(path)
print(json.dumps([saved - start, time.perf_counter() - saved]))
"""


def sources(folder: Path) -> dict[str, str]:
    """The path of this checkout's package, and that of the release's, which git unpacks."""
    archive = folder / "release.tar"
    subprocess.run(["git", "archive", "-o", archive, RELEASE, "src"], cwd=ROOT, check=True)
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    return {"now": str(ROOT / "src"), RELEASE: str(folder / "src")}


def first_runs(folder: Path, paths: dict[str, str]) -> Target:
    """Each law runs once, on ten rows, with an empty cache of its own."""
    ten, table = write_rows(folder / "ten.csv", 10), []
    for law in LAWS:
        words, row = learn(ten, "--law", law), []
        for name, path in paths.items():
            cache = str(folder / name / law)
            row.append(cost(words, NUMBA_CACHE_DIR=cache, PYTHONPATH=path).seconds)
        table.append((law, *row, row[0] / row[1]))
    print_table("Seconds of the first run", ["`--law`", *paths, "Ratio"], table)
    return Target(f"the default model's first run / {RELEASE}", table[0][-1], 0.65)


def fleet_files(folder: Path, paths: dict[str, str], repeats: int) -> list[Target]:
    """Simulated devices of 8 inputs, with a label on every row."""

    def milliseconds(name: str, devices: int, rows: int) -> list[float]:
        words = [sys.executable, "-c", FLEET, folder / "fleet.npz", str(devices), str(rows)]
        variables = {"NUMBA_CACHE_DIR": str(folder / name / "auto"), "PYTHONPATH": paths[name]}
        printed = subprocess.check_output(words, env=os.environ | variables)
        return [1e3 * each / devices for each in json.loads(printed)]

    table, targets = [], []
    for devices, rows in FLEETS:
        rounds = [[milliseconds(name, devices, rows) for name in paths] for _ in range(repeats)]
        ours, theirs = np.min(rounds, axis=0).tolist()
        table.append((rows, *ours, *theirs))
        name = f"saving and loading a fleet / {RELEASE}, {rows:,} rows a device"
        targets.append(Target(name, sum(ours) / sum(theirs), 0.25))
    header = ["Rows", *(f"{name}: {verb}" for name in paths for verb in ("save", "load"))]
    print_table("Milliseconds for each device of a fleet", header, table)
    return targets


def run(repeats: int) -> list[Target]:
    """It needs the project's git history."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        paths = sources(folder)
        return [first_runs(folder, paths), *fleet_files(folder, paths, min(repeats, 3))]
