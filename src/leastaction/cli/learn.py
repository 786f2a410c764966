"""`leastaction learn`."""

import sys
from typing import Any

import typer

from leastaction.cli.messages import (
    failures_as_messages,
    json_text,
    leave,
    notices,
    own_process,
    progress_bar,
    say,
)
from leastaction.cli.options import FileArgument, JsonFlag, with_declared_options


@with_declared_options
def learn(file: FileArgument, *, as_json: JsonFlag = False, **given: Any) -> None:
    """Build a soft sensor from FILE, and say how good it is.

    Each row's target is predicted from its other columns, and then its label, such as a lab's
    result, is learned if it has one. The model's error is printed beside those of the last label
    and the running mean. A first run usually needs only --target.
    """
    with failures_as_messages(), notices():
        from leastaction.runs.learn import Learning
        from leastaction.runs.options.job import RunPlan

        run = Learning(RunPlan.of(file, given))
        piped = str(run.job.predictions) == "-"
        with progress_bar(not (run.live or piped)) as show:
            summary = run.run(show, leave=leave if own_process.is_set() else None)
        text = json_text(summary.facts()) if as_json else summary.as_text()
        say(text, sys.stderr if piped else sys.stdout)
    # For a pipe, a signal is the usual end.
    if run.runner.failures or (summary.stopped and not run.live):
        raise typer.Exit(1)
