"""Which column is the time, which are targets and inputs, and what kind of target it is."""

from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

from leastaction.errors import InputError, suggestion
from leastaction.tables.cells import MISSING, is_finite_number
from leastaction.tables.classes import Classes
from leastaction.tables.place import Place
from leastaction.tables.source import CsvSource
from leastaction.tables.times import date

_TIME_NAMES = frozenset({"time", "timestamp", "datetime", "date"})


class Roles(NamedTuple):
    time: str | None
    inputs: list[str]
    targets: list[str]
    classes: list[str] | None  # every class in the file; None for regression


def assign_roles(
    source: CsvSource, targets: Sequence[str], time: str | None, task: str | None
) -> Roles:
    """Check the user's choices against the file, and settle from the file those left open."""
    _check_names(source, targets, time)
    if not source.head(source.header[0], 1):
        raise Place(source.name).error("there are no rows under the header")
    others = [name for name in source.header if name not in targets]
    if time is None:
        time = _plain_time(source, others)
    if task is None:
        numeric = len(targets) > 1 or _holds_a_number(source, targets[0])
        task = "regression" if numeric else "classification"
    classes = _scan_classes(source, targets) if task == "classification" else None
    return Roles(time, [name for name in others if name != time], list(targets), classes)


def _check_names(source: CsvSource, targets: Sequence[str], time: str | None) -> None:
    chosen = [("--target", name) for name in targets]
    if time is not None:
        chosen.append(("--time", time))
    names = [name for _, name in chosen]
    for option, name in chosen:
        if name not in source.header:
            advice = suggestion(name, source.header)
            if len(source.header) == 1:
                advice = "the header reads as one column, and cells must be separated by commas"
            raise Place(source.name).error(f"there is no column {name!r} for {option}; {advice}")
        if names.count(name) > 1:
            raise InputError(f"column {name!r} is named twice in --target and --time")


def _plain_time(source: CsvSource, names: list[str]) -> str | None:
    """The only column of dates, or else the only one named like a time that runs like one."""
    with closing(source.chunks()) as chunks:
        first = next(chunks).cells
    found = [name for name in names if date(first[name][0])] or [
        name
        for name in names
        if (name == "t" or name.casefold() in _TIME_NAMES) and not _wanders(source.head(name, 1000))
    ]
    if len(found) > 1:
        raise Place(source.name).error(
            f"both {found[0]!r} and {found[1]!r} look like the time; choose with --time"
        )
    return found[0] if found else None


def _wanders(cells: list[str]) -> bool:
    """Does it often go both up and down, like a duration? A time that slips once does not."""
    steps = list(pairwise(float(cell) for cell in cells if is_finite_number(cell)))
    rises, falls = sum(a < b for a, b in steps), sum(a > b for a, b in steps)
    return min(rises, falls) > max(1, len(steps) / 10)


def _holds_a_number(source: CsvSource, target: str) -> bool:
    """One number is enough: a note such as "offline" must not turn measurements into classes."""
    with closing(source.chunks()) as chunks:
        return any(
            is_finite_number(cell)
            for chunk in chunks
            for cell in set(chunk.cells[target]) - MISSING
        )


def _scan_classes(source: CsvSource, targets: Sequence[str]) -> list[str]:
    if len(targets) > 1:
        raise InputError("--task classification takes one --target")
    classes = Classes()
    with closing(source.chunks()) as chunks:
        for chunk in chunks:
            classes.read(chunk.column(targets[0]))
    if not classes.names:
        raise no_labels(source.name, targets[0])
    return classes.names


def no_labels(file: str, target: str) -> InputError:
    return Place(file, column=target).error("it has no labels, so there is nothing to learn")
