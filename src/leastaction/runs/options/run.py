"""The options of one run, which no model remembers, and all the options of a subcommand."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from leastaction.errors import suggestion
from leastaction.options import (
    Declaration,
    Group,
    Later,
    ReadBy,
    Repeatable,
    Switch,
    declared,
    option,
    period,
)
from leastaction.runs.options.edits import Edits
from leastaction.runs.options.settings import ModelOptions
from leastaction.tables.reading import Reading, duration

_LEARN = ("learn",)

_Seconds = Annotated[float, ReadBy(lambda value: duration(period(value), "--checkpoint")[0])]
_KEPT = 400 * 86400.0  # seconds


def _with_unit(value: Any, name: str, example: str) -> float:
    seconds, has_unit = duration(period(value), name)
    if not (has_unit and seconds > 0):
        raise ValueError(f"takes a length of time with its unit, such as {example}, not {value!r}")
    return seconds


_Kept = Annotated[float, ReadBy(lambda value: _with_unit(value, "--keep", "400d"))]
_Interval = Annotated[float, ReadBy(lambda value: _with_unit(value, "--labels-every", "1min"))]


@dataclass(frozen=True)
class RunOptions:
    # From Python, this may be a data frame in place of a path.
    labels: Any = option(
        "FILE",
        "A file or a database's URL with timed labels, each for the last row up to it.",
        ("learn", "sweep", "serve"),
    )
    labels_every: _Interval | None = option("1min", "How often to read --labels again.", ("serve",))
    password_file: Path | None = option(
        "FILE",
        "Holds the password of the user in a database's URL.",
        ("learn", "sweep", "predict", "serve"),
        group=Group.DATABASES,
    )
    labels_password_file: Path | None = option(
        "FILE",
        "The same for --labels, where FILE has another server or user.",
        ("learn", "sweep"),
        group=Group.DATABASES,
    )
    predictions: Path | None = option(
        "OUT.csv", "Write every row's prediction here; - for standard output.", _LEARN
    )
    model: Path | None = option(
        "M.npz", "Go on from this model if it exists, and save it here.", _LEARN
    )
    report: Path | None = option(
        "R.html", "Write a page that says whether to trust the predictions.", _LEARN
    )
    tolerance: Repeatable = option(
        "0.5|2%",
        "The report gives the share of errors within this size, in the target's unit or in "
        "percent. Repeat it for more targets.",
        _LEARN,
        default=[],
    )
    checkpoint: _Seconds | None = option(
        "10min",
        "How often to save the model. The default is 60s for a pipe, and 1d for the service.",
        ("learn", "serve"),
    )
    keep: _Kept = option(
        "400d", "How long the history holds rows, answers and labels.", ("serve",), default=_KEPT
    )
    plot: Path | None = option("OUT.png", "Where to draw it; by default sweep.png.", ("sweep",))
    share: Switch = option(
        "",
        "With --by, learn one relation, and an offset for each device.",
        ("learn", "serve"),
        default=False,
        group=Group.FLEETS,
    )
    scheduler: str | None = option(
        "ADDRESS",
        "A Dask scheduler, in place of the local cores.",
        ("learn", "sweep", "predict"),
        group=Group.FLEETS,
    )


def options_of(command: str) -> list[Declaration]:
    """In the order of its help."""
    if command == "edit":  # it takes all that a model remembers
        remembered = (x for group in (Reading, ModelOptions) for x in declared(group).values())
        return [*declared(Edits).values(), *(x for x in remembered if x.later is not Later.FORGETS)]
    groups = Reading, RunOptions, ModelOptions
    return [x for group in groups for x in declared(group).values() if command in x.commands]


def check_keywords(command: str, keywords: Iterable[str]) -> None:
    known = [each.keyword for each in options_of(command)]
    for name in keywords:
        if name not in known:
            raise TypeError(f"there is no option {name!r}; {suggestion(name, known)}")
