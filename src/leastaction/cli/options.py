"""The arguments and options that several subcommands share."""

import functools
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from leastaction.runs.options.names import LawName, Task

_Command = Callable[..., None]

Given = dict[str, Any]  # the values of a group's options, by name
File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="CSV, JSON Lines, xlsx, Parquet, SQLite, or a folder or zip; - for standard input.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Labels = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table of timed labels, each for the last row up to it."),
]
Status = Annotated[
    bool | None,
    Option(
        "--status/--no-status",
        help="Add each row's status, and the reason for it, to the predictions.",
        show_default=False,
    ),
]
Share = Annotated[
    bool, Option("--share", help="With --by, learn one relation, and an offset for each device.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, in place of the local cores.")
]


def shared(**groups: Sequence[Parameter]) -> Callable[[_Command], _Command]:
    """Show Typer a group's options in place of the argument so named, which gets their values."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            for name, group in groups.items():
                given[name] = {option.name: given.pop(option.name) for option in group}
            command(**given)

        options = [
            option.replace(kind=option.KEYWORD_ONLY)
            for name, own in signature(command).parameters.items()
            for option in groups.get(name, [own])
        ]
        run.__signature__ = Signature(options)  # type: ignore[attr-defined]
        run.__annotations__ = {option.name: option.annotation for option in options}
        return run

    return decorate


def _columns(text: str) -> Any:
    return Option(metavar="COL,...", help=text)


def _reading(
    target: Annotated[
        list[str] | None, _columns("The columns to predict. A saved model knows them.")
    ] = None,
    time: Annotated[
        list[str] | None, _columns("The time, in one column or several. Found if it is plain.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COL", help="The devices' names: one model for each.")
    ] = None,
    task: Annotated[
        Task | None, Option(help="By default a numeric target means regression.")
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,...", help="The classes whose probabilities a pipe gets.")
    ] = None,
    inputs: Annotated[list[str] | None, _columns("The inputs; by default all the rest.")] = None,
    ignore: Annotated[list[str] | None, _columns("Columns that are not inputs.")] = None,
    categorical: Annotated[
        list[str] | None, _columns("Inputs that are categories even where they hold numbers.")
    ] = None,
    calendar: Annotated[
        bool, Option("--calendar", help="Add the time of day, week and year as inputs.")
    ] = False,
    label_time: Annotated[list[str] | None, _columns("When each label became known.")] = None,
    delay: Annotated[
        str | None, Option(metavar="2h", help="How long every label takes to become known.")
    ] = None,
    sample_time: Annotated[
        list[str] | None, _columns("With --labels: the time in that table. Found if it is plain.")
    ] = None,
    weight: Annotated[
        str | None,
        Option(metavar="COL", help="How far to trust each label: empty is 1, 0 is none."),
    ] = None,
    sample_window: Annotated[
        str | None,
        Option(metavar="8h|COL", help="A label is the mean over this long before its time."),
    ] = None,
    valid_when: Annotated[
        str | None,
        Option(
            metavar="'feed > 10'",
            help="Rows that fail this are a stop, and are neither predicted nor learned.",
        ),
    ] = None,
    long: Annotated[
        list[str] | None,
        Option(
            metavar="TAG,VALUE", help="FILE has a line for each tag and time, in these columns."
        ),
    ] = None,
    labels_long: Annotated[
        list[str] | None,
        Option(metavar="TEST,RESULT", help="The --labels table has a line for each test."),
    ] = None,
    quality: Annotated[
        str | None, Option(metavar="COL", help="A long table's column of quality flags.")
    ] = None,
    good: Annotated[
        list[str] | None,
        Option(metavar="VALUE,...", help="The good qualities. Other readings are missing."),
    ] = None,
    every: Annotated[
        str | None, Option(metavar="1min", help="A row at each such step, with the last values.")
    ] = None,
    time_format: Annotated[
        str | None,
        Option(
            metavar="FORM",
            help="dmy, mdy, ymd, yymd; epoch s, ms, us, ns; excel, clock, number; or a % pattern.",
        ),
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The zone of times with no offset: Europe/Rome.")
    ] = None,
    sort: Annotated[
        bool, Option("--sort", help="Sort the rows by time, holding the file in memory.")
    ] = False,
    na: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A spelling of missing. Repeat it for more.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark. Found if it is plain.")
    ] = None,
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="A character, tab or space. Found if left out.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="A file's is found, and a pipe's is UTF-8.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="xlsx: the sheet, if several have the columns.")
    ] = None,
    names: Annotated[
        str | None, Option(metavar="A,B,...", help="The columns' names, in place of a header.")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="SQLite: the table, if several have the columns.")
    ] = None,
    query: Annotated[
        str | None, Option(metavar="SQL", help="SQLite: a SELECT statement that gives the rows.")
    ] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Skip and count the rows that cannot be read.")
    ] = False,
) -> None:
    """Only its signature is used: the options that say how a table is read."""


def _settings(
    law: Annotated[
        LawName | None,
        Option(
            help="How the model learns. green finds the inputs that matter and their delays, and "
            "the last four move a network's weights. The default, auto, mixes green with networks."
        ),
    ] = None,
    hidden: Annotated[
        str | None,
        Option(metavar="N,...", help="The widths of the hidden layers; 0 for none. Not for green."),
    ] = None,
    spacing: Annotated[
        float | None,
        Option(help="The usual time between rows, in seconds for dates. Measured if left out."),
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="The seed of the initial weights.")] = None,
    friction: Annotated[
        float | None, Option(help="gradient: the learning rate is spacing / friction.")
    ] = None,
    neuron_mass: Annotated[float | None, Option(help="constrained: the neurons' mass.")] = None,
    weight_mass: Annotated[float | None, Option(help="constrained: the weights' mass.")] = None,
    damping: Annotated[
        float | None, Option(help="constrained, dissipative, riccati: the rate of dissipation.")
    ] = None,
    operator: Annotated[
        str | None,
        Option(metavar="A0,A1,...", help="dissipative, riccati: the operator's coefficients."),
    ] = None,
    mass: Annotated[float | None, Option(help="dissipative, riccati: the weights' mass.")] = None,
    roots: Annotated[
        str | None,
        Option(metavar="R,...", help="dissipative: the motion's roots, in place of an operator."),
    ] = None,
    gain: Annotated[
        float | None, Option(help="dissipative, with --roots: the strength of a label.")
    ] = None,
    noise: Annotated[float | None, Option(help="riccati: the variance of a label's error.")] = None,
    prior: Annotated[float | None, Option(help="riccati: the first weights' variance.")] = None,
    buffer: Annotated[
        int | None, Option(min=1, metavar="N", help="How many of the latest rows to keep exactly.")
    ] = None,
    bounds: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="The range of the target. An empty side has no bound."),
    ] = None,
) -> None:
    """Only its signature is used: the options that say what model to make."""


READING = list(signature(_reading).parameters.values())
SETTINGS = list(signature(_settings).parameters.values())
_OF_FILES = (
    *("time", "time_format", "timezone", "sort", "na", "decimal", "separator", "encoding", "sheet"),
    *("skip_bad_rows", "by", "long", "quality", "good", "every", "names", "table", "query"),
)
OF_FILES = [signature(_reading).parameters[name] for name in _OF_FILES]
_OF_OBJECTS = (
    *("target", "time", "by", "task", "classes", "inputs", "ignore", "categorical", "calendar"),
    *("label_time", "delay", "weight", "sample_window", "valid_when", "every"),
    *("time_format", "timezone", "na", "decimal"),
)
OF_OBJECTS = [signature(_reading).parameters[name] for name in _OF_OBJECTS]
