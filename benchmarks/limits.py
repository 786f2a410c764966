"""What ten times the rows cost the command, in time and in peak memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.command import cost, learn, least_costs, write_rows
from benchmarks.report import Target, print_table


def run(rows: int, repeats: int) -> list[Target]:
    """The default model learns late labels, and writes its predictions."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        options = "--delay", "1min", "--predictions", folder / "out.csv"
        ten, short, long = (
            learn(write_rows(folder / f"{count}.csv", count), *options)
            for count in (10, rows, 10 * rows)
        )
        cost(ten)  # compiles the kernels
        costs = least_costs({f"{rows:,}": short, f"{10 * rows:,}": long}, repeats)
    table = [(count, *each) for count, each in costs.items()]
    print_table("learn, on simulated rows", ["Rows", "Seconds", "Peak MB"], table)
    few, many = costs.values()
    return [
        Target("Time, for ten times the rows", many.seconds / few.seconds, 11),
        Target("Peak memory, for ten times the rows", many.megabytes / few.megabytes, 1.1),
    ]
