"""`leastaction predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from leastaction.cli.messages import failures_as_messages, notices, progress_bar, say
from leastaction.cli.options import FileArgument, with_declared_options


@with_declared_options
def predict(
    file: FileArgument,
    model: Annotated[Path, Option(metavar="M.npz", help="A saved model, which is not changed.")],
    predictions: Annotated[
        Path, Option(metavar="OUT.csv", help="Where to write them; - for standard output.")
    ] = Path("-"),
    **given: Any,
) -> None:
    """Predict each row of FILE with a saved model, and learn nothing.

    The file is read as the model's own rows were, and needs no target column.
    """
    with failures_as_messages(), notices():
        from leastaction.runs.predict import Predicting

        run = Predicting(file, model, predictions, given)
        with progress_bar(not run.live and str(predictions) != "-", "Predicting") as show:
            remarks = run.run(show)
        for remark in remarks:
            say(f"leastaction: {remark}", sys.stderr)
    if run.runner.failures:
        raise typer.Exit(1)
