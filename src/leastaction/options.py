"""How an option is declared, and how a given value is checked against its declaration.

An option is a field of a dataclass. Its type says how pydantic reads a value, and `option` says
the rest. The flags, the keywords and what a model remembers all follow from that.

`--help` reads the declarations, so they import neither pydantic nor NumPy until a value comes.
"""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from enum import Enum, StrEnum, auto
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from leastaction.errors import InputError, suggestion

_Group = TypeVar("_Group")

_LONGEST_SECRET = 2**20  # characters
_UNITS = {"d": 86400, "h": 3600, "min": 60}  # in seconds
# What an option takes, by the first word of pydantic's name for the error.
_TAKES = {"float": "numbers", "int": "whole numbers", "path": "the path of a file"}


class Later(Enum):
    """What a later run does with the value that a saved model remembers."""

    REPLACES = auto()  # it may give another
    REPEATS = auto()  # it may give only the same
    EXTENDS = auto()  # what it gives is added to the list
    KEEPS = auto()  # the first run's value stays, whatever it gives
    FORGETS = auto()  # the value is not saved


class Group(StrEnum):
    """The headings of the help, in their order."""

    MAIN = "Options"
    PLANT = "What you know of the plant"
    LABELS = "The lab's results"
    READING = "Reading the table"
    LONG = "Tables with a line for each tag"
    DATABASES = "Databases"
    FLEETS = "Many devices"
    MODEL = "The model"
    LAWS = "The laws' own parameters"


class Concerns(Enum):
    """Which table a field of `Reading` is for, where the labels have one of their own."""

    ROWS = auto()
    LABELS = auto()
    BOTH = auto()


class Declaration(NamedTuple):
    """What `option` was told."""

    metavar: str
    help: str
    commands: tuple[str, ...]
    later: Later
    meaning: Callable[[Any], Any]
    laws: tuple[str, ...]
    keyword: str
    group: Group
    concerns: Concerns
    kind: Any = None  # the field's type, which `declared` fills in


def option(
    metavar: str,
    text: str,
    commands: tuple[str, ...] = ("learn", "sweep", "serve"),
    *,
    default: Any = None,
    later: Later = Later.REPLACES,
    meaning: Callable[[Any], Any] = lambda value: value,
    laws: tuple[str, ...] = (),
    keyword: str = "",
    group: Group = Group.MAIN,
    concerns: Concerns = Concerns.ROWS,
) -> Any:
    """A field that is an option.

    Args:
        metavar: how the help shows a value. It is empty for a switch.
        text: the help.
        commands: the subcommands that take it.
        default: its value if it is left out.
        later: for a field of `Reading`, what a later run does with the remembered value.
        meaning: a value without its spelling, by which `Later.REPEATS` compares two.
        laws: for a law's parameter, the laws that have it.
        keyword: its name in Python and as a flag, if that is not the field's.
        group: its heading in the help. The laws' parameters have their own.
        concerns: for a field of `Reading`, the table that it is for.
    """
    group = Group.LAWS if laws else group
    own = Declaration(metavar, text, commands, later, meaning, laws, keyword, group, concerns)
    metadata = {"option": own}
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@cache
def declared(group: Any) -> dict[str, Declaration]:
    """The options of a dataclass, by the names of their fields."""
    return {
        each.name: own._replace(keyword=own.keyword or each.name, kind=each.type)
        for each in fields(group)
        if (own := each.metadata.get("option"))
    }


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def validated(group: Callable[..., _Group], given: Mapping[str, Any]) -> _Group:
    """A group's options, from those keywords that are its own. None leaves one out."""
    values = {name: given.get(each.keyword) for name, each in declared(group).items()}
    return built(group, {name: value for name, value in values.items() if value is not None})


def built(group: Callable[..., _Group], values: Mapping[str, Any]) -> _Group:
    """A group from values by the names of its fields. A wrong one raises an `InputError`."""
    from pydantic import ValidationError

    try:
        result: _Group = _adapter(group).validate_python(values)
    except ValidationError as error:
        raise _refusal(group, error.errors()[0]) from None
    return result


@cache
def _adapter(group: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(group)


def _refusal(group: Any, fault: Mapping[str, Any]) -> InputError:
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    name = fault["loc"][0]
    if name in declared(group):
        name = flag(declared(group)[name].keyword)
    if takes := _TAKES.get(fault["type"].split("_")[0]):
        cause = f"takes {takes}, not {fault['input']!r}"
    return InputError(f"{name} {cause}" if cause else f"{name}: {fault['msg']}")


def secret(path: Path | None, option: str) -> str | None:
    """The one line of a file. No message repeats it."""
    if path is None:
        return None
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_SECRET).strip()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"{path}: {option} cannot read it: {cause}") from None
    if not (text and text.isprintable()):
        raise InputError(f"{path}: {option} must hold one line of text, which is not empty")
    return text


# The kinds of value. Each takes the flag's text, or Python's own value.


@dataclass(frozen=True)
class ReadBy:
    """Pydantic's `BeforeValidator`, which is imported only when it is used.

    The function may raise a `ValueError` whose text follows the flag, as in "takes a list".
    """

    function: Callable[[Any], Any]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import BeforeValidator

        return BeforeValidator(self.function).__get_pydantic_core_schema__(source, handler)


def is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def texts(value: Any) -> list[str]:
    """One value or several, each as text. A mapping gives `KEY=VALUE` for each item."""
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, each in value.items()]
    return [str(each) for each in value] if is_many(value) else [str(value)]


def single(what: str, read: Callable[[Any], str] = str) -> ReadBy:
    """One text. An array or a function is refused, with `what` the option takes instead."""

    def check(value: object) -> str:
        if is_many(value) or callable(value):
            raise ValueError(f"takes {what}, not a {type(value).__name__}")
        return read(value)

    return ReadBy(check)


def choice(value: object, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in list(choices):
        raise ValueError(f"does not know {value!r}; {suggestion(value, choices)}")
    return str(value)


def seconds_in(value: object) -> float | None:
    """None unless the value is a `timedelta` of Python, pandas or NumPy."""
    import numpy as np

    if isinstance(value, timedelta | np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    return None


def period(value: object) -> str:
    """A length of time as the command spells it."""
    import numpy as np

    if (seconds := seconds_in(value)) is None:
        return str(value)
    unit = next((name for name, size in _UNITS.items() if seconds % size == 0), "s")
    return np.format_float_positional(seconds / _UNITS.get(unit, 1), trim="-") + unit


def _switch(value: object) -> bool:
    if value not in (True, False):
        raise ValueError(f"takes True or False, not {value!r}")
    return bool(value)


def split(value: object) -> list[str]:
    """A list, or the parts of a text. A part that holds a comma is quoted, as in CSV."""
    if not isinstance(value, str):
        return texts(value)
    return [part.strip() for part in next(csv.reader([value]), [])]


OneText = Annotated[str, single("one value")]
Repeatable = Annotated[list[str], ReadBy(texts)]  # its flag may come twice
CommaList = Annotated[list[str], ReadBy(split)]
Period = Annotated[str, single("a length of time", period)]
Switch = Annotated[bool, ReadBy(_switch)]  # `Switch | None` has a flag --no-NAME too
