"""`leastaction sweep`."""

from inspect import Parameter
from pathlib import Path
from typing import Annotated, get_args

from typer import Option

from leastaction.cli import options
from leastaction.cli.messages import failures_as_messages, json_text, notices, progress_bar, say
from leastaction.runs.options.names import LISTED, LawName


def _with_many_values(setting: Parameter) -> Parameter:
    if setting.name == "bounds":
        return setting
    text = get_args(setting.annotation)[1].help
    if setting.name == "law":
        text = f"Any of {', '.join(LawName)}; by default all."
    option = Option(metavar="A,B,...", help=text)
    if setting.name in LISTED:
        option = Option(metavar="LIST", help=f"{text} Repeat it for more.")
    return setting.replace(annotation=Annotated[list[str] | None, option])


@options.shared(reading=options.READING, grid=list(map(_with_many_values, options.SETTINGS)))
def sweep(
    file: options.File,
    reading: options.Given,
    labels: options.Labels = None,
    plot: Annotated[Path, Option(metavar="OUT.png", help="Where to draw it.")] = Path("sweep.png"),
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    *,
    grid: options.Given,
) -> None:
    """Rank laws and parameters by their error on FILE, in a table and a plot.

    Each law is tried with every combination of its own parameters' values, once for each seed.
    """
    with failures_as_messages(), notices():
        from leastaction.runs import sweep as sweeps

        given = reading | grid | {"labels": labels, "plot": plot, "scheduler": scheduler}
        with progress_bar(title="Sweeping") as show:
            ranked = sweeps.sweep(file, given, show)
        say(json_text(ranked.facts()) if as_json else ranked.as_text())
