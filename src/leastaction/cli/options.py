"""The options that several commands share. Each group becomes one object."""

import csv
import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from leastaction.cli.messages import failures_as_messages
from leastaction.cli.settings import LawName, Settings
from leastaction.tables.reading import Reading

_Command = Callable[..., None]


class Task(StrEnum):
    REGRESSION = "regression"
    CLASSIFICATION = "classification"


def shared(**groups: Callable[..., Any]) -> Callable[[_Command], _Command]:
    """Show Typer a group's options in place of the argument so named, which gets its result."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            with failures_as_messages():
                for name, group in groups.items():
                    given[name] = group(**{option: given.pop(option) for option in members[name]})
            command(**given)

        options = [
            option.replace(kind=option.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for option in members.get(name, {name: own}).values()
        ]
        run.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
        run.__annotations__ = {option.name: option.annotation for option in options}
        return run

    return decorate


def _columns(text: str) -> Any:
    return Option(metavar="COL,...", help=text)


def reading_options(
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
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Skip and count the rows that cannot be read.")
    ] = False,
) -> Reading:
    named = [name.strip() for name in next(csv.reader([classes or ""])) if name.strip()]
    return Reading(
        targets=target or [],
        time=time or None,
        by=by or [],
        task=task and task.value,
        classes=named,
        inputs=inputs or None,
        ignore=ignore or [],
        categorical=categorical or [],
        calendar=calendar,
        label_time=label_time or [],
        delay=delay,
        sample_time=sample_time or None,
        time_format=time_format,
        timezone=timezone,
        sort=sort,
        na=na or [],
        decimal=decimal,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
        skip_bad_rows=skip_bad_rows,
    )


def file_options(**given: Any) -> Reading:
    """Those of the reading options that say how a file is written."""
    return reading_options(**given)


_OF_FILES = ("time", "time_format", "timezone", "sort", "na", "decimal", "separator", "encoding")
file_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        inspect.signature(reading_options).parameters[name]
        for name in (*_OF_FILES, "sheet", "skip_bad_rows", "by")
    ]
)


def model_options(
    law: Annotated[
        LawName | None, Option(help="How the weights move. The default, auto, is a mixture.")
    ] = None,
    hidden: Annotated[
        str | None, Option(metavar="N,...", help="The widths of the hidden layers; 0 for none.")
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
        int | None, Option(min=1, metavar="N", help="How many late labels may be waiting at once.")
    ] = None,
) -> Settings:
    parameters = {
        "friction": friction,
        "neuron_mass": neuron_mass,
        "weight_mass": weight_mass,
        "damping": damping,
        "operator": operator,
        "mass": mass,
        "roots": roots,
        "gain": gain,
        "noise": noise,
        "prior": prior,
    }
    return Settings.from_options(law, parameters, hidden, spacing, seed, buffer)
