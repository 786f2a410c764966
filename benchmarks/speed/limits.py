"""What ten times the rows cost the command, in time and in peak memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import Target, print_table
from benchmarks.speed.command import cost, learn, least_costs, write_rows


def run(rows: int, repeats: int, period: int = 1) -> list[Target]:
    """The default model learns late labels, one in `period` rows, and writes its predictions."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        options = "--delay", "1min", "--predictions", folder / "out.csv"
        ten, short, long = (
            learn(write_rows(folder / f"{count}.csv", count, period), *options)
            for count in (10, rows, 10 * rows)
        )
        cost(ten)  # compiles the kernels
        costs = least_costs({f"{rows:,}": short, f"{10 * rows:,}": long}, repeats)
    table = [(count, *each) for count, each in costs.items()]
    labels = "dense labels" if period == 1 else f"one label in {period}"
    print_table(f"learn, on simulated rows with {labels}", ["Rows", "Seconds", "Peak MB"], table)
    few, many = costs.values()
    return [
        Target(f"Time, for ten times the rows, {labels}", many.seconds / few.seconds, 11),
        Target(
            f"Peak memory, for ten times the rows, {labels}", many.megabytes / few.megabytes, 1.1
        ),
    ]
