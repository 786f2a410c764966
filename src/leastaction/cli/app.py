"""The command's arguments. The work is imported only once they parse, so `--help` is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from leastaction import __version__
from leastaction.cli.messages import failures_as_messages
from leastaction.cli.settings import LawName, Settings

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)


class Task(StrEnum):
    REGRESSION = "regression"
    CLASSIFICATION = "classification"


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
def learn(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A CSV file with a header, oldest row first.")
    ],
    target: Annotated[
        list[str], Option(metavar="COL", help="The column to predict. Repeat it for several.")
    ],
    time: Annotated[
        str | None,
        Option(metavar="COL", help="The column of numbers or ISO times. Found if it is plain."),
    ] = None,
    task: Annotated[
        Task | None, Option(help="By default a numeric target means regression.")
    ] = None,
    law: Annotated[LawName, Option(help="How the weights move.")] = LawName.AUTO,
    predictions: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write every row's prediction here.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
    hidden: Annotated[
        str | None, Option(metavar="N,...", help="The widths of the hidden layers; 0 for none.")
    ] = None,
    spacing: Annotated[
        float | None,
        Option(help="The usual time between rows, in seconds for dates. Measured if left out."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The seed of the initial weights.")] = 0,
    friction: Annotated[
        float | None, Option(help="gradient: the learning rate is spacing / friction.")
    ] = None,
    neuron_mass: Annotated[float | None, Option(help="constrained: the neurons' mass.")] = None,
    weight_mass: Annotated[float | None, Option(help="constrained: the weights' mass.")] = None,
    damping: Annotated[
        float | None, Option(help="constrained, dissipative: the rate of dissipation.")
    ] = None,
    operator: Annotated[
        str | None,
        Option(metavar="A0,A1,...", help="dissipative: the operator's coefficients."),
    ] = None,
    mass: Annotated[float | None, Option(help="dissipative: the weights' mass.")] = None,
    roots: Annotated[
        str | None,
        Option(metavar="R,...", help="dissipative: the motion's roots, in place of an operator."),
    ] = None,
    gain: Annotated[
        float | None, Option(help="dissipative, with --roots: the strength of a label.")
    ] = None,
) -> None:
    """Predict each row of FILE, then learn from its label.

    Prints the model's error beside those of the last label and the running mean. A law's
    parameters that are left out are derived from the spacing of the rows.
    """
    parameters = {
        "friction": friction,
        "neuron_mass": neuron_mass,
        "weight_mass": weight_mass,
        "damping": damping,
        "operator": operator,
        "mass": mass,
        "roots": roots,
        "gain": gain,
    }
    with failures_as_messages():
        settings = Settings.from_options(law, parameters, hidden, spacing, seed)

        from leastaction.cli.learn import learn_file

        summary = learn_file(file, target, time, task, settings, predictions)
        print(summary.as_json() if as_json else summary.as_text())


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
    app(prog_name="leastaction")
