"""The options of a run, as the command spells them or as Python's own values."""

import csv
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from leastaction.errors import InputError, suggestion
from leastaction.runs.options.names import Task, flag
from leastaction.tables.formats.file import Origin
from leastaction.tables.formats.frame import Frame
from leastaction.tables.reading import Reading

_Choice = TypeVar("_Choice", bound=StrEnum)

_LISTS = (
    "time",
    "by",
    "inputs",
    "ignore",
    "categorical",
    "label_time",
    "sample_time",
    "na",
    "long",
    "labels_long",
    "good",
    "names",
)
_TEXTS = (
    "time_format",
    "timezone",
    "decimal",
    "separator",
    "encoding",
    "sheet",
    "weight",
    "quality",
    "table",
    "query",
)
_PERIODS = "delay", "sample_window", "every"
_SWITCHES = "calendar", "sort", "skip_bad_rows"
_OF_ONE_TEXT = {  # a model's `run` takes arrays for these, which is easily mistaken
    "valid_when": "a condition as text, such as 'feed > 10'",
    "weight": "the name of a column",
    "sample_window": "a length of time or the name of a column",
}
_UNITS = {"d": 86400, "h": 3600, "min": 60}  # in seconds
_OWN = "target", "task", "classes", "valid_when", *_PERIODS
READING = *_OWN, *_LISTS, *_TEXTS, *_SWITCHES


def parted(options: Mapping[str, Any], others: Iterable[str]) -> tuple[Reading, dict[str, Any]]:
    """How to read the rows, and those of the `others` that were given. None is not given."""
    known = [*READING, *others]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"there is no option {unknown[0]!r}; {suggestion(unknown[0], known)}")
    given = {name: value for name, value in options.items() if value is not None}
    return _reading(given), {name: given[name] for name in given if name not in READING}


def _reading(given: Mapping[str, Any]) -> Reading:
    fields: dict[str, Any] = {name: texts(given[name]) for name in _LISTS if name in given}
    fields |= {name: str(given[name]) for name in _TEXTS if name in given}
    for name in [name for name in (*_SWITCHES, "status") if name in given]:
        fields[name] = switch(name, given[name])
    for name, kind in _OF_ONE_TEXT.items():
        if is_many(given.get(name)) or callable(given.get(name)):
            raise InputError(f"{name} takes {kind}, not a {type(given[name]).__name__}")
    fields |= {name: period(given[name]) for name in _PERIODS if name in given}
    if len(names := fields.get("names", [])) == 1:
        fields["names"] = [name.strip() for name in next(csv.reader(names), [])]
    if not all(fields.get("names", [])):
        raise InputError("--names needs a name for every column; leave one out with --ignore")
    classes = given.get("classes", [])
    classes = next(csv.reader([classes])) if isinstance(classes, str) else texts(classes)
    return Reading(
        targets=texts(given.get("target", [])),
        task=choice("task", given["task"], Task).value if "task" in given else None,
        classes=[name.strip() for name in classes if name.strip()],
        valid_when=str(given["valid_when"]).strip() if "valid_when" in given else None,
        **fields,
    )


def switch(name: str, value: object) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} takes True or False, not {value!r}")
    return bool(value)


def is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def texts(value: Any) -> list[str]:
    """One value or several, each as text."""
    return [str(each) for each in value] if is_many(value) else [str(value)]


def period(value: object) -> str:
    """A length of time as the command spells it."""
    if not isinstance(value, timedelta | np.timedelta64):
        return str(value)
    seconds = float(value / np.timedelta64(1, "s"))
    unit = next((name for name, size in _UNITS.items() if seconds % size == 0), "s")
    return np.format_float_positional(seconds / _UNITS.get(unit, 1), trim="-") + unit


def choice(name: str, value: object, choices: type[_Choice]) -> _Choice:
    if value not in list(choices):
        raise InputError(f"{flag(name)} does not know {value!r}; {suggestion(value, choices)}")
    return choices(str(value))


def origins(rows: Any, labels: Any) -> tuple[Origin, Origin | None]:
    """Each is a path, or else a data frame."""
    table = _origin(rows, "the data frame")
    return table, None if labels is None else _origin(labels, "the lab's data frame")


def _origin(table: Any, name: str) -> Origin:
    return Path(table) if isinstance(table, str | os.PathLike) else Frame(table, name)


def path(name: str, value: object) -> Path | None:
    if value is not None and not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} takes the path of a file, not {value!r}")
    return None if value is None else Path(value)


def input_paths(rows: Origin, labels: Origin | None) -> dict[str, Path | None]:
    """The files that no output may replace, by what a message calls them."""
    named = {"the input": rows, "the input of --labels": labels}
    return {name: each if isinstance(each, Path) else None for name, each in named.items()}
