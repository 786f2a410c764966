"""`leastaction explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leastaction.cli.messages import failures_as_messages, json_text, notices, say


def explain(
    model: Annotated[Path, Argument(metavar="M.npz")],
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Show each input's gain, delay and share in a saved model.

    The model must be the default one or have --law green. It is not changed.
    """
    with failures_as_messages(), notices():
        from leastaction.runs.summaries.explaining import explained

        facts, text = explained(model)
        say(json_text(facts) if as_json else text)
