"""The command's arguments. The work is imported only once they parse, so `--help` is quick."""

import atexit
import gc
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from leastaction import __version__
from leastaction.cli.grid import Point, grid_options
from leastaction.cli.messages import failures_as_messages
from leastaction.cli.options import file_options, model_options, reading_options, shared
from leastaction.cli.settings import Settings
from leastaction.tables.reading import Reading, duration

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)

_File = Annotated[
    Path, Argument(metavar="FILE", help="CSV, JSON Lines, xlsx or Parquet; - for standard input.")
]
_Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
_Labels = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table of timed labels, each for the last row up to it."),
]
_Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, in place of the local cores.")
]


class Paper(StrEnum):
    XOR = "xor"
    DISSIPATION = "dissipation"


def _show_version(asked: bool) -> None:
    if asked:
        print(f"leastaction {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Neural networks that learn in time, by the principle of least cognitive action."""


@app.command()
@shared(reading=reading_options, settings=model_options)
def learn(
    file: _File,
    reading: Reading,
    labels: _Labels = None,
    predictions: Annotated[
        Path | None,
        Option(metavar="OUT.csv", help="Write every row's prediction here; - for standard output."),
    ] = None,
    model: Annotated[
        Path | None,
        Option(metavar="M.npz", help="Go on from this model if it exists, and save it here."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="R.html", help="Write a page that says whether to trust the predictions."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        Option(metavar="10min", help="How often to save the model. A pipe's default is 60s."),
    ] = None,
    scheduler: _Scheduler = None,
    as_json: _Json = False,
    *,
    settings: Settings,
) -> None:
    """Predict each row of FILE, then learn from its label.

    Prints the model's error beside those of the last label and the running mean. A law's
    parameters that are left out are derived from the spacing of the rows.
    """
    with failures_as_messages():
        from leastaction.cli.fleet import is_fleet, learn_fleet
        from leastaction.cli.learn import Job, check_outputs, learn_file
        from leastaction.cli.saved import load

        interval = None if checkpoint is None else duration(checkpoint, "--checkpoint")[0]
        job = Job(file, reading, settings, labels, predictions, model, interval, report)
        check_outputs(job)
        found = load(model) if model and model.exists() else None
        many = is_fleet(found, model, reading.by, scheduler)
        summary = learn_fleet(job, found, scheduler) if many else learn_file(job, found)
        out = sys.stderr if str(predictions) == "-" else sys.stdout
        print(summary.as_json() if as_json else summary.as_text(), file=out)
    # For a pipe, a signal is the usual end.
    if summary.failed or (summary.stopped and not summary.feed.rows.source.live):
        raise typer.Exit(1)


@app.command()
@shared(reading=file_options)
def predict(
    file: _File,
    model: Annotated[Path, Option(metavar="M.npz", help="A saved model, which is not changed.")],
    predictions: Annotated[
        Path, Option(metavar="OUT.csv", help="Where to write them; - for standard output.")
    ] = Path("-"),
    scheduler: _Scheduler = None,
    *,
    reading: Reading,
) -> None:
    """Predict each row of FILE with a saved model, and learn nothing.

    The file is read as the model's own rows were, and needs no target column.
    """
    with failures_as_messages():
        from leastaction.cli.fleet import is_fleet, predict_fleet
        from leastaction.cli.predict import predict_file
        from leastaction.cli.saved import Saved, load
        from leastaction.tables.output import check_apart

        check_apart({"--predictions": predictions}, {"the input": file, "the model": model})
        if is_fleet(found := load(model), model, reading.by, scheduler):
            remarks, failed = predict_fleet(file, reading, model, predictions, found, scheduler)
        else:
            remarks, failed = (
                predict_file(file, reading, Saved.of(model, found), predictions),
                False,
            )
        for remark in remarks:
            print(f"leastaction: {remark}", file=sys.stderr)
    if failed:
        raise typer.Exit(1)


@app.command()
def inspect(model: Annotated[Path, Argument(metavar="M.npz")], as_json: _Json = False) -> None:
    """Show a saved model's settings and columns, and how far it has got."""
    with failures_as_messages():
        from leastaction.cli.fleet_summary import inspect_fleet
        from leastaction.cli.inspection import inspect_file
        from leastaction.cli.saved import Saved, load
        from leastaction.fleet.fleet import Fleet

        if isinstance(found := load(model), Fleet):
            print(inspect_fleet(model, found, as_json))
        else:
            print(inspect_file(Saved.of(model, found), as_json))


@app.command()
@shared(reading=reading_options, grid=grid_options)
def sweep(
    file: _File,
    reading: Reading,
    labels: _Labels = None,
    plot: Annotated[Path, Option(metavar="OUT.png", help="Where to draw it.")] = Path("sweep.png"),
    scheduler: _Scheduler = None,
    as_json: _Json = False,
    *,
    grid: list[Point],
) -> None:
    """Rank laws and parameters by their error on FILE, in a table and a plot.

    Each law is tried with every combination of its own parameters' values, once for each seed.
    """
    with failures_as_messages():
        from leastaction.cli.sweep import sweep_file

        result = sweep_file(file, reading, labels, grid, plot, scheduler)
        print(result.as_json() if as_json else result.as_text())


@app.command()
def reproduce(
    paper: Annotated[
        Paper, Argument(metavar="xor|dissipation", help="The 2020 paper, or the 2016 one.")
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
) -> None:
    """Run a paper's experiments on all cores.

    Writes an HTML page, PNG figures and CSV tables, and prints the path of the page.
    """
    if mnist is not None and paper != Paper.DISSIPATION:
        raise typer.BadParameter("only dissipation uses digits", param_hint="--mnist")
    options = {} if mnist is None else {"mnist": mnist}
    with failures_as_messages():
        from leastaction.cli.reproduce import reproduce_paper

        print(reproduce_paper(paper, out or Path(f"reproduce-{paper}"), runs, **options))


def main() -> None:
    # Searching Numba's modules for garbage, as they load and at exit, is a third of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    app(prog_name="leastaction")
