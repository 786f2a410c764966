"""The options that a model can be told at any time: what is known, and which answers are wanted."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from leastaction.errors import InputError, suggestion
from leastaction.options import Group, Period, ReadBy, flag, is_many, option
from leastaction.tables.reading import Reading, duration
from leastaction.tables.spelling import column_keys, find, key

if TYPE_CHECKING:  # `--help` must not wait for Numba
    from leastaction.models.handle import Handle

Range = tuple[float | None, float | None]

_SIGNS = {"+": 1, "+1": 1, "1": 1, "-": -1, "−": -1, "-1": -1, "0": 0}
_ANSWERING = "learn", "predict", "serve"


def assignments(value: Any) -> list[str]:
    """As the flag has them, from text, a pair of limits, a mapping or a list."""
    if isinstance(value, Mapping):
        return [f"{name}={text}" for name, each in value.items() for text in assignments(each)]
    parts = list(value) if is_many(value) else [value]
    texts = ["" if each is None else str(each) for each in parts]
    bare = isinstance(value, tuple) and not any("," in x or "=" in x for x in texts)
    return [",".join(texts)] if bare or not all(isinstance(x, str) for x in parts) else texts


Assignments = Annotated[list[str], ReadBy(assignments)]  # its flag may come twice


class Told(NamedTuple):
    """What one target has."""

    bounds: Range | None
    spec: Range | None
    base: Any
    sign: dict[Any, int]


@dataclass(frozen=True)
class Known:
    """With `TARGET=` in front, a value is for that target alone."""

    base: Assignments = option(
        "[TARGET=]COL",
        "A column with another model's estimate of the target, whose error is learned.",
        default=[],
        group=Group.PLANT,
    )
    sign: Assignments = option(
        "[TARGET=]COL=+|-",
        "The target can only rise, or only fall, with this input. Repeat it for more.",
        default=[],
        group=Group.PLANT,
    )
    bounds: Assignments = option(
        "[TARGET=]LOW,HIGH",
        "The range of the target. An empty side has no bound.",
        default=[],
        group=Group.PLANT,
    )
    spec: Assignments = option(
        "[TARGET=]LOW,HIGH",
        "Add p_off_spec, the chance of a result outside these limits. A side may be empty.",
        _ANSWERING,
        default=[],
        group=Group.PLANT,
    )
    ahead: Period | None = option(
        "45min",
        "Add the forecast that each row makes for so much later.",
        _ANSWERING,
        group=Group.PLANT,
    )
    ramp: Period | None = option(
        "30min", "A label's effect enters the predictions over this time.", group=Group.PLANT
    )

    def __post_init__(self) -> None:
        for name in "bounds", "spec":
            for text in getattr(self, name):
                _range(name, text.rpartition("=")[2])
        for name in "bounds", "spec", "base":
            if (count := sum("=" not in text for text in getattr(self, name))) > 1:
                raise InputError(f"{flag(name)} is given {count} times; give it once")
        for text in self.sign:
            if "=" not in text or text.rpartition("=")[2].strip() not in _SIGNS:
                raise InputError(f"--sign takes an input and + or -, as in steam=-, not {text!r}")
        for name, text in self._lengths.items():
            duration(text, flag(name))

    @property
    def _lengths(self) -> dict[str, str]:
        return {x: getattr(self, x) for x in ("ahead", "ramp") if getattr(self, x) is not None}

    def bases(self, reading: Reading) -> list[str]:
        """The columns that --base names."""
        return [name for text in self.base if (name := _column(text, reading.targets)[1])]

    def with_bases(self, reading: Reading) -> Reading:
        """A new model's reading, in which each base is an input of numbers."""
        if reading.settled or not (bases := list(dict.fromkeys(self.bases(reading)))):
            return reading
        for name in bases:
            if key(name) in column_keys([*reading.of_labels, *reading.categorical]):
                raise InputError(
                    f"--base {name} must be a column of numbers that is known before the label, "
                    "so it cannot be a category, a target or a column of the labels"
                )

        return replace(reading.with_inputs(bases), numeric=bases)

    def changes(self, model: "Handle", reading: Reading) -> dict[str, Any]:
        """What a model is to be told, by the names that `Handle.tell` takes, where that is new."""
        from leastaction.tables.values.times import Times

        had = told(model, reading)
        wanted, found = [own._replace(sign=dict(own.sign)) for own in had], dict[str, Any]()
        if len(had) > 1 and any(_column(x, reading.targets)[0] is None for x in self.base if x):
            raise InputError("with several targets, --base takes TARGET=COL")
        said = set[tuple[Any, ...]]()
        for name, target, what, value in sorted(
            self._items(reading, model.knowledge.inputs), key=lambda x: x[1] != ""
        ):
            if (name, key(target), what) in said:
                raise InputError(f"{flag(name)} is given twice for the same thing; give it once")
            said.add((name, key(target), what))
            for k in [_place(name, target, reading.targets)] if target else range(len(had)):
                if name == "sign":
                    value_of = {x: y for x, y in (wanted[k].sign | {what: value}).items() if y}
                    wanted[k] = wanted[k]._replace(sign=value_of)
                else:
                    wanted[k] = wanted[k]._replace(**{name: value})
        for name, old, new in zip(Told._fields, zip(*had), zip(*wanted)):  # noqa: B905
            if new != old:
                alike = all(each == new[0] for each in new) and (name != "base" or len(new) == 1)
                found["signs" if name == "sign" else name] = (
                    {None: new[0]} if alike else dict(enumerate(new))
                )
        times = Times(reading.time_format or "number", reading.timezone)
        for name, text in self._lengths.items():
            if (length := times.length(text, flag(name))) != getattr(model.knowledge, name):
                found[name] = length
        if model.classes is not None and found:
            name = flag(next(iter(found)).replace("signs", "sign"))
            raise InputError(f"{name} is for a target of numbers, and this one holds classes")
        if (derived := reading.sources) != model.knowledge.derived:
            found["derived"] = derived
        return found

    def _items(self, reading: Reading, signed: list[Any]) -> Iterator[tuple[str, str, Any, Any]]:
        """Each option with its target or empty text, the input of a sign, and the value."""
        for name in "bounds", "spec":
            for target, _, limits in (text.rpartition("=") for text in getattr(self, name)):
                yield name, target, None, _range(name, limits)
        for text in self.base:
            own, column = _column(text, reading.targets)
            yield "base", own or "", None, _input("--base", column, reading) if column else None
        for text, _, sign in (text.rpartition("=") for text in self.sign):
            own, column = _column(text, reading.targets)
            way = _SIGNS[sign.strip()]  # one that is taken away may go with its input
            name = column if not way and column in signed else _input("--sign", column, reading)
            yield "sign", own or "", name, way


def told(model: "Handle", reading: Reading | None) -> list[Told]:
    """For each target."""
    from leastaction.models.arguments.knowledge import of_target

    known = model.knowledge
    names = model.target_names or (reading and reading.targets) or range(model.target_count or 1)
    tables = known.bounds, known.spec, known.base
    return [
        Told._make([*(of_target(x, k, name) for x in tables), known.signs_of(k, name)])
        for k, name in enumerate(names)
    ]


def _column(text: str, targets: Sequence[str]) -> tuple[str | None, str]:
    """Any target in front, and the rest. A column's own name may have an equals sign."""
    target, found, rest = text.partition("=")
    if found and key(target) in [*map(key, targets), *column_keys(list(targets))]:
        return target, rest.strip()
    return None, text.strip()


def _place(name: str, target: str, targets: list[str]) -> int:
    if key(target) not in (keys := list(map(key, targets))):
        cause = f"{flag(name)} is given for {target!r}, which is no target"
        raise InputError(f"{cause}; {suggestion(target, targets)}")
    return keys.index(key(target))


def _input(name: str, column: str, reading: Reading) -> str:
    if (found := find(column, inputs := reading.inputs or [])) is None:
        raise InputError(
            f"{name} names {column!r}, which is no input; {suggestion(column, inputs)}"
        )
    if found in (*reading.categorical, *reading.categories):
        raise InputError(f"{name} needs numbers, and {found!r} holds categories")
    return found


def _range(name: str, text: str) -> Range | None:
    """From `0,100` or `0,`. None if both sides are open."""
    try:
        low, high = (float(x) if x.strip() else None for x in text.split(","))
    except ValueError:
        raise InputError(
            f"{flag(name)} takes the lowest and the highest value, as in 0,100 or 0.5,2.5, with "
            f"nothing for an open side, as in '0,'; not {text!r}"
        ) from None
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if not low < high:
        raise InputError(f"{flag(name)} takes the lowest value and then a higher one, not {text!r}")
    sides = None if math.isinf(low) else low, None if math.isinf(high) else high
    return None if sides == (None, None) else sides
