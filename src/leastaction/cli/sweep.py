"""`leastaction sweep`."""

from typing import Any

from leastaction.cli.messages import failures_as_messages, json_text, notices, progress_bar, say
from leastaction.cli.options import FileArgument, JsonFlag, with_declared_options


@with_declared_options
def sweep(file: FileArgument, *, as_json: JsonFlag = False, **given: Any) -> None:
    """Rank laws and parameters by their error on FILE, in a table and a plot.

    Each law is tried with every combination of its own parameters' values, once for each seed.
    """
    with failures_as_messages(), notices():
        from leastaction.runs import sweep as sweeps

        given["plot"] = given["plot"] or "sweep.png"
        with progress_bar(title="Sweeping") as show:
            ranked = sweeps.sweep(file, given, show)
        say(json_text(ranked.facts()) if as_json else ranked.as_text())
