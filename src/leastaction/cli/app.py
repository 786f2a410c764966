"""The command. A subcommand imports its work once its arguments parse, so `--help` is quick."""

import atexit
import gc
from typing import Annotated

import typer
from typer import Option

from leastaction import __version__
from leastaction.cli.edit import edit
from leastaction.cli.explain import explain
from leastaction.cli.inspect import inspect
from leastaction.cli.learn import learn
from leastaction.cli.messages import escape_what_consoles_lack, own_process
from leastaction.cli.options import Subcommand
from leastaction.cli.predict import predict
from leastaction.cli.reproduce import reproduce
from leastaction.cli.serve import serve
from leastaction.cli.sweep import sweep

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
for _command in learn, predict, serve, inspect, explain, edit, sweep, reproduce:
    app.command(cls=Subcommand)(_command)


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
    """Soft sensors: estimate a rare or late measurement, such as a lab's, from a plant's readings.

    Start with `leastaction learn plant.csv --target COLUMN`. The models learn in time, by the
    principle of least cognitive action.
    """
    escape_what_consoles_lack()


def main() -> None:
    # Searching Numba's modules for garbage, as they load and at exit, is a third of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    own_process.set()
    app(prog_name="leastaction")
