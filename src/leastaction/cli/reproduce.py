"""`leastaction reproduce`: a paper's experiments, with their progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from leastaction.cli.messages import notices
from leastaction.papers.output import prepare
from leastaction.papers.parallel import Progress


def reproduce_paper(name: str, out: Path, runs: int | None, **options: object) -> Path:
    """Run `papers.<name>.reproduce`, and return the path of its page."""
    experiment = import_module(f"leastaction.papers.{name}")
    prepare(out)
    with _bars() if sys.stderr.isatty() else _lines() as progress, notices():
        page: Path = experiment.reproduce(out, runs, progress, **options)
    return page


@contextmanager
def _bars() -> Iterator[Progress]:
    columns = (bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn())
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=Console(stderr=True)) as display:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=total)
            display.update(tasks[stage], completed=done, total=total)

        yield show


@contextmanager
def _lines() -> Iterator[Progress]:
    """A line as a stage starts and at each fifth of it, which suits a log."""
    fifths: dict[str, int] = {}

    def show(stage: str, done: int, total: int) -> None:
        fifth = 5 * done // max(total, 1)
        if fifths.get(stage) != fifth:
            fifths[stage] = fifth
            print(f"leastaction: {stage}: {done} of {total}", file=sys.stderr, flush=True)

    yield show
