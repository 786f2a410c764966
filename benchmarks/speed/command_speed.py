"""Time the whole process of `leastaction learn`: on a long file, and on next to none."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import Target, print_table
from benchmarks.speed.command import learn, least_costs, write_rows

ROWS = 1_000_000
IMPORTS = "import numba, scipy.linalg"
RIVER = """
import sys
from river import linear_model, preprocessing, stream

model = preprocessing.StandardScaler() | linear_model.LinearRegression()
converters = dict.fromkeys([*(f"x{i}" for i in range(10)), "y"], float)
for x, y in stream.iter_csv(sys.argv[1], target="y", converters=converters, drop=["time"]):
    model.predict_one(x)
    model.learn_one(x, y)
"""


def run(repeats: int, rows: int = ROWS) -> list[Target]:
    """River's script neither parses the times, nor scores, nor writes anything."""
    with TemporaryDirectory() as name:
        folder, law = Path(name), ("--law", "constrained")
        ten, long = write_rows(folder / "ten.csv", 10), write_rows(folder / "long.csv", rows)
        starts = {"learn, ten rows": learn(ten), IMPORTS: ["-c", IMPORTS]}
        least_costs(starts | {"law": learn(ten, *law)}, 1)  # compiles the kernels
        files = {
            "learn --law constrained": learn(long, *law),
            "the same with --predictions": learn(long, *law, "--predictions", folder / "out.csv"),
            "River script": ["-c", RIVER, long],
        }
        costs = least_costs(files, min(repeats, 3)) | least_costs(starts, repeats)
    table = [(name, each.seconds) for name, each in costs.items()]
    print_table(f"Whole processes, {rows:,} simulated rows", ["Run", "Seconds"], table)
    ours, _, river, start, imports = (each.seconds for each in costs.values())
    return [
        Target(f"learn --law constrained / River script, {rows:,} rows", ours / river, 1, True),
        Target(f"learn on ten rows / {IMPORTS}", start / imports, 2.5),
    ]
