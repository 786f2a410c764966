"""The 2020 paper's Tables I and II, measured again beside its published means."""

from benchmarks.report import Target, print_table
from leastaction.papers.parallel import silent
from leastaction.papers.xor import Experiment, results
from leastaction.papers.xor.published import MEASURES, TABLE_2

_SOLVED = "Table II, LSODA"


def run(runs: int, lsoda: bool) -> list[Target]:
    experiment = Experiment()
    tables = {
        "Table I": results.table_1(experiment, runs, silent),
        "Table II, sampled step": results.table_2_sampled(experiment, runs, silent),
    }
    if lsoda:
        tables[_SOLVED] = results.table_2_solved(experiment, runs, silent, literal=True)
    for name, rows in tables.items():
        header = ["Setting", *(cell.measure for cell in rows[0].comparisons)]
        print_table(f"{name}, {runs} seeds: mean (the paper's; distance)", header, map(_line, rows))
    if lsoda:
        drifts = [
            [f"{i}", f"{row.cell(len(MEASURES))[0]:.3f}", f"{paper.violation[0]:.3f}"]
            for i, (row, paper) in enumerate(zip(tables[_SOLVED], TABLE_2, strict=True), 1)
        ]
        print_table("The literal form's mean violation at T", ["Row", "Ours", "Paper"], drifts)
    return [
        Target(f"{name}: worst gap / standard error", max(row.worst for row in rows), results.LIMIT)
        for name, rows in tables.items()
    ]


def _line(row: results.TableRow) -> list[str]:
    cells = [f"{c.mean:.3f} ({c.paper[0]:.3f}; {c.distance:+.2f})" for c in row.comparisons]
    return [", ".join(f"{value:g}" for value in row.setting), *cells]
