"""The options of a sweep, each with any number of values, as a list of settings to try."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from leastaction.errors import InputError
from leastaction.laws.green.law import Green
from leastaction.laws.law import Law
from leastaction.options import declared, flag, is_many, texts, validated
from leastaction.runs.options.known import Known
from leastaction.runs.options.settings import LIST_KINDS, LawName, ModelOptions, spelled

_OPTIONS = declared(ModelOptions)
_BY_ROOTS = ("roots", "gain")

_Values = dict[str, list[Any]]


class Point(NamedTuple):
    """A point of the grid: its options as `learn` takes them, and its settings for each seed."""

    options: str
    seeds: list[ModelOptions]


def grid_of(given: Mapping[str, Any]) -> list[Point]:
    """Each law, by default all, with every combination of the values of its own parameters."""
    values = {name: _values(name, x) for name, x in given.items() if name not in declared(Known)}
    known = validated(Known, given)  # that is the plant's, and so the same for every setting
    green = known.base or known.sign
    named = values.pop("law", [LawName.AUTO, LawName.GREEN] if green else list(LawName))
    laws = [validated(ModelOptions, {"law": law}).law for law in named]
    seeds = values.pop("seed", ["0"])
    for name in values:
        if not any(name in _taken(law, values) for law in laws):
            raise InputError(f"{flag(name)} does not go with the laws and parameters to be tried")
    return [point for law in laws for point in _points(law, values, seeds, known)]


def _values(name: str, given: Any) -> list[Any]:
    """Each value to try, once, as text unless it is a law."""
    values: list[Any] = []
    for value in given if is_many(given) else [given]:
        if isinstance(value, Law):
            values.append(value)
        elif _OPTIONS[name].kind in LIST_KINDS:
            values.append(spelled(value).strip())
        else:
            values += map(str.strip, str(value).split(","))
    if not values:
        raise InputError(f"{name} has no value to try")
    return list(dict.fromkeys(values))


def _taken(law: LawName | Law, values: _Values) -> list[str]:
    """Those of the options that go with a law."""

    def goes(name: str) -> bool:
        if name == "hidden":
            return not (law is LawName.GREEN or isinstance(law, Green))
        if not _OPTIONS[name].laws:
            return True
        if law is LawName.DISSIPATIVE and "roots" in values:
            return name in _BY_ROOTS
        return law in _OPTIONS[name].laws

    return list(filter(goes, values))


def _points(law: LawName | Law, values: _Values, seeds: list[str], known: Known) -> Iterator[Point]:
    names, own = _taken(law, values), {x: y for x, y in vars(known).items() if y}
    fixed = "".join(f" {flag(x)} {text}" for x in own for text in texts(own[x]))
    for tried in product(*(values[name] for name in names)):
        chosen = dict(zip(names, tried, strict=True))
        options = "".join(f" {flag(name)} {text}" for name, text in chosen.items())
        settings = [
            validated(ModelOptions, own | chosen | {"law": law, "seed": seed}) for seed in seeds
        ]
        yield Point(f"--law {law}{options}{fixed}", settings)
