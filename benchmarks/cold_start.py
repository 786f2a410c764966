"""How long the first run of each law takes, with nothing compiled."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.command import cost, learn, write_rows
from benchmarks.report import Target, print_table

LAWS = ("auto", "riccati", "constrained", "dissipative", "gradient")


def run(repeats: int) -> list[Target]:
    """Each law runs once, on ten rows, with an empty cache of its own."""
    table = []
    for law in LAWS:
        with TemporaryDirectory() as folder:
            words = learn(write_rows(Path(folder, "ten.csv"), 10), "--law", law)
            table.append((law, cost(words, NUMBA_CACHE_DIR=folder).seconds))
    print_table("The first run", ["`--law`", "Seconds"], table)
    return []
