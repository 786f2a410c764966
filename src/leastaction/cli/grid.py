"""The options of `sweep`, each with any number of values, as a list of settings to try."""

import inspect
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, NamedTuple, get_args

from typer import Option

from leastaction.cli.options import model_options
from leastaction.cli.settings import PARAMETERS, LawName, Settings, flag
from leastaction.errors import InputError, suggestion

_LEARNS = inspect.signature(model_options).parameters
_LISTS = ("hidden", "operator", "roots")  # whose one value has commas
_SHARED = ("hidden", "spacing", "buffer")
_BY_ROOTS = ("roots", "gain")


class Point(NamedTuple):
    """A point of the grid: its options as `learn` takes them, and its settings for each seed."""

    options: str
    seeds: list[Settings]


def grid_options(**given: list[str] | None) -> list[Point]:
    """Each law, by default all, with every combination of the values of its own parameters."""
    values = {name: _values(name, texts) for name, texts in given.items() if texts}
    laws = [LawName(law) for law in values.pop("law", LawName)]
    seeds = [_value("seed", seed) for seed in values.pop("seed", ["0"])]
    for name in values:
        if not any(name in _taken(law, values) for law in laws):
            raise InputError(f"{flag(name)} does not go with the laws and parameters to be tried")
    return [point for law in laws for point in _points(law, values, seeds)]


def _option(parameter: inspect.Parameter) -> inspect.Parameter:
    name = parameter.name
    text = get_args(parameter.annotation)[1].help
    if name == "law":
        text = f"Any of {', '.join(LawName)}; by default all."
    option = Option(metavar="LIST", help=f"{text} Repeat it for more.")
    if name not in _LISTS:
        option = Option(metavar="A,B,...", help=text)
    return parameter.replace(annotation=Annotated[list[str] | None, option])


grid_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    list(map(_option, _LEARNS.values()))
)


def _values(name: str, texts: list[str]) -> list[str]:
    every = texts if name in _LISTS else [x for text in texts for x in text.split(",")]
    values = list(dict.fromkeys(value.strip() for value in every))
    for law in set(values if name == "law" else ()) - set(LawName):
        raise InputError(f"--law does not know {law!r}; {suggestion(law, LawName)}")
    return values


def _value(name: str, text: str) -> Any:
    whole = name in ("seed", "buffer")
    try:
        return text if name in _LISTS else int(text) if whole else float(text)
    except ValueError:
        kind = "whole numbers" if whole else "numbers"
        raise InputError(f"{flag(name)} takes {kind}, not {text!r}") from None


def _taken(law: LawName, values: dict[str, list[str]]) -> list[str]:
    own = _BY_ROOTS if law is LawName.DISSIPATIVE and "roots" in values else PARAMETERS[law]
    return [name for name in values if name in (*own, *_SHARED)]


def _points(law: LawName, values: dict[str, list[str]], seeds: list[int]) -> Iterator[Point]:
    names = _taken(law, values)
    for texts in product(*(values[name] for name in names)):
        chosen = dict(zip(names, texts, strict=True))
        options = "".join(f" {flag(name)} {text}" for name, text in chosen.items())
        typed = {name: _value(name, text) for name, text in chosen.items()}
        yield Point(f"--law {law}{options}", [model_options(law, seed=x, **typed) for x in seeds])
