"""`leastaction learn`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from leastaction.cli import options
from leastaction.cli.messages import (
    failures_as_messages,
    json_text,
    leave,
    notices,
    own_process,
    progress_bar,
    say,
)


@options.shared(reading=options.READING, settings=options.SETTINGS)
def learn(
    file: options.File,
    reading: options.Given,
    labels: options.Labels = None,
    predictions: Annotated[
        Path | None,
        Option(metavar="OUT.csv", help="Write every row's prediction here; - for standard output."),
    ] = None,
    status: options.Status = None,
    model: Annotated[
        Path | None,
        Option(metavar="M.npz", help="Go on from this model if it exists, and save it here."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="R.html", help="Write a page that says whether to trust the predictions."),
    ] = None,
    tolerance: Annotated[
        str | None,
        Option(metavar="0.5|2%", help="The report gives the share of errors within this size."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        Option(metavar="10min", help="How often to save the model. A pipe's default is 60s."),
    ] = None,
    share: options.Share = False,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    *,
    settings: options.Given,
) -> None:
    """Predict each row of FILE, then learn from its label.

    Prints the model's error beside those of the last label and the running mean. A law's
    parameters that are left out are derived from the spacing of the rows.
    """
    with failures_as_messages(), notices():
        from leastaction.runs.learn import Job, Learning

        files = {"labels": labels, "predictions": predictions, "model": model, "report": report}
        rest: options.Given = {"checkpoint": checkpoint, "scheduler": scheduler, "status": status}
        rest |= {"tolerance": tolerance, "share": share}
        run = Learning(Job.of(file, reading | settings | files | rest))
        piped = str(predictions) == "-"
        with progress_bar(not (run.live or piped)) as show:
            summary = run.run(show, leave=leave if own_process.is_set() else None)
        text = json_text(summary.facts()) if as_json else summary.as_text()
        say(text, sys.stderr if piped else sys.stdout)
    # For a pipe, a signal is the usual end.
    if run.runner.failures or (summary.stopped and not run.live):
        raise typer.Exit(1)
