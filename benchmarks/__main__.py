"""`python -m benchmarks`: print Markdown tables, and exit with 1 if a target is missed."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.report import Target, print_targets

app = typer.Typer(add_completion=False, no_args_is_help=True)


def _finish(targets: list[Target]) -> None:
    print_targets(targets)
    raise typer.Exit(0 if all(target.met for target in targets) else 1)


def _pin_to_one_core() -> None:
    """Must come before NumPy and JAX are imported: they size their thread pools as they load."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        typer.echo("Only Linux can pin a process, so these times may use several cores.", err=True)


@app.command()
def accuracy(
    folder: Annotated[Path, typer.Argument(help="The folder of the streams' CSV files.")],
    stream: Annotated[list[str] | None, typer.Option(help="Only this stream; repeatable.")] = None,
    regime: Annotated[list[str] | None, typer.Option(help="dense, sparse or late.")] = None,
) -> None:
    """Score each law and peer on real streams."""
    from benchmarks.accuracy import run
    from benchmarks.protocol import REGIMES, STREAMS

    names, regimes = stream or list(STREAMS), regime or list(REGIMES)
    for chosen, known in [(names, list(STREAMS)), (regimes, list(REGIMES))]:
        if unknown := [name for name in chosen if name not in known]:
            raise typer.BadParameter(f"{unknown[0]} is not one of {', '.join(known)}")
    if missing := [f"{name}.csv" for name in names if not (folder / f"{name}.csv").is_file()]:
        raise typer.BadParameter(f"{folder} lacks {', '.join(missing)}")
    _finish(run(folder, names, regimes))


@app.command()
def speed(repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each.")] = 7) -> None:
    """Time each law beside a jitted JAX scan, on one core."""
    _pin_to_one_core()
    from benchmarks.speed import run

    _finish(run(repeats))


@app.command()
def papers(
    runs: Annotated[int, typer.Option(min=200, help="Seeds for each setting.")] = 200,
    lsoda: Annotated[bool, typer.Option(help="Also solve Table II by LSODA.")] = False,
) -> None:
    """Hold the 2020 paper's Tables I and II to its published means."""
    from benchmarks.papers import run

    _finish(run(runs, lsoda))


@app.command()
def simulate(
    until: Annotated[float, typer.Option(min=1, help="The length of the run.")] = 2000.0,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each.")] = 1,
) -> None:
    """Time `simulate` beside LSODA over dense NumPy, at equal error, on one core."""
    _pin_to_one_core()
    from benchmarks.simulate import run

    _finish(run(until, repeats))


@app.command()
def multipliers(
    largest: Annotated[int, typer.Option(min=5, help="The most neurons.")] = 2000,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each.")] = 3,
) -> None:
    """Compare the iterated multipliers, warm and cold, with the dense solve, on one core."""
    _pin_to_one_core()
    from benchmarks.multipliers import run

    _finish(run(largest, repeats))


if __name__ == "__main__":
    app(prog_name="python -m benchmarks")
