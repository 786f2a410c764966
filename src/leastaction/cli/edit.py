"""`leastaction edit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from leastaction.cli.messages import failures_as_messages, notices, say
from leastaction.cli.options import with_declared_options


@with_declared_options
def edit(model: Annotated[Path, Argument(metavar="M.npz")], **given: Any) -> None:
    """Change a saved model, and keep what it has learned.

    Rename, add or drop a tag, exclude a bad stretch, or give a remembered option a new value. An
    empty value, as in --valid-when '', takes an option away. Stop the model's service first.
    """
    with failures_as_messages(), notices():
        from leastaction.runs.editing import edited

        say("\n".join(edited(model, given)))
