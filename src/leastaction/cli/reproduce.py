"""`leastaction reproduce`: a paper's experiments, with their progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from leastaction.cli.messages import failures_as_messages, notices

if TYPE_CHECKING:
    from leastaction.papers.parallel import Progress


class Paper(StrEnum):
    XOR = "xor"
    DISSIPATION = "dissipation"
    MOTION = "motion"


def reproduce(
    paper: Annotated[
        Paper,
        Argument(
            metavar="xor|dissipation|motion",
            help="The 2020 paper, the 2016 one, or coherence on a simulated video.",
        ),
    ],
    runs: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Seeds for each setting. The default takes minutes."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder to write in; by default reproduce-<name>."),
    ] = None,
    mnist: Annotated[
        Path | None,
        Option(metavar="DIR", help="dissipation: MNIST's IDX files, in place of the small digits."),
    ] = None,
    vowels: Annotated[
        Path | None,
        Option(metavar="FILE", help="dissipation: the authors' vowels.mat, as the stream."),
    ] = None,
) -> None:
    """Run a paper's experiments on all cores.

    Writes an HTML page, PNG figures and CSV tables, and prints the path of the page.
    """
    given = {"mnist": mnist, "vowels": vowels}
    options = {name: path for name, path in given.items() if path is not None}
    if options and paper != Paper.DISSIPATION:
        raise typer.BadParameter("only dissipation takes it", param_hint=f"--{min(options)}")
    with failures_as_messages():
        from leastaction.papers.output import prepare

        experiment = import_module(f"leastaction.papers.{paper}")
        prepare(out := out or Path(f"reproduce-{paper}"))
        with _bars() if sys.stderr.isatty() else _lines() as progress, notices():
            page = experiment.reproduce(out, runs, progress, **options)
        print(page)


@contextmanager
def _bars() -> Iterator["Progress"]:
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn())
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=Console(stderr=True)) as display:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=total)
            display.update(tasks[stage], completed=done, total=total)

        yield show


@contextmanager
def _lines() -> Iterator["Progress"]:
    """A line as a stage starts and at each fifth of it, which suits a log."""
    fifths: dict[str, int] = {}

    def show(stage: str, done: int, total: int) -> None:
        fifth = 5 * done // max(total, 1)
        if fifths.get(stage) != fifth:
            fifths[stage] = fifth
            print(f"leastaction: {stage}: {done} of {total}", file=sys.stderr, flush=True)

    yield show
