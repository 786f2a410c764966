"""`leastaction inspect`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from leastaction.cli.messages import failures_as_messages, say
from leastaction.cli.options import JsonFlag


def inspect(model: Annotated[Path, Argument(metavar="M.npz")], as_json: JsonFlag = False) -> None:
    """Show a saved model's settings and columns, and how far it has got."""
    with failures_as_messages():
        from leastaction.runs.summaries.inspection import inspected

        facts, text = inspected(model)
        say(json.dumps(facts, indent=2, default=str) if as_json else text)
