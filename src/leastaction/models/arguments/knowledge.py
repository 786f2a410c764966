"""What a model is told beside its rows and labels: of the plant, and of the answers wanted."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leastaction import checks
from leastaction.archive.schema import Record
from leastaction.errors import InputError, suggestion
from leastaction.laws.green.known import BASE, DROPPED, FALLS, RISES
from leastaction.native.state import Floats, Ints

Range = tuple[float | None, float | None]
Signs = dict[Hashable, int]

_TABLES = "bounds", "spec", "base", "derived"


@dataclass(frozen=True)
class Knowledge:
    """The first four are by target, which is a name or a number, or None for every target."""

    bounds: dict[Hashable, Range] = field(default_factory=dict)
    spec: dict[Hashable, Range] = field(default_factory=dict)
    base: dict[Hashable, Hashable] = field(default_factory=dict)
    signs: dict[Hashable, Signs] = field(default_factory=dict)
    dropped: tuple[Hashable, ...] = ()  # inputs that it is to do without
    derived: dict[Hashable, tuple[Hashable, ...]] = field(default_factory=dict)  # from other inputs
    excluded: tuple[tuple[float, float, int], ...] = ()  # a start, an end and a device's number
    ramp: float = 0.0
    ahead: float = 0.0  # the horizon of a forecast that goes with every answer

    def changed(self, **given: Any) -> Self:
        """With some of its fields as users give them, where None is nothing."""
        new = replace(self, **{name: _READERS[name](name, x) for name, x in given.items()})
        for target in {*new.base, *new.signs}:
            base, signs = of_target(new.base, target, target), new.signs_of(target, target)
            if base in signs:
                raise InputError(f"{base!r} is the base, so it cannot have a sign too")
            for name, source in new.left_behind(signs):
                if name not in new.base.values():
                    raise InputError(
                        f"{name!r} is derived from {source!r}, and could undo its sign; give "
                        f"{name!r} a sign too, or leave it out of the inputs"
                    )
        if used := [name for name in new.inputs if name in new.dropped]:
            raise InputError(f"{used[0]!r} cannot be dropped while it is the base or has a sign")
        return new

    @property
    def inputs(self) -> list[Hashable]:
        """Those that are a base or have a sign."""
        return [*self.base.values(), *(name for own in self.signs.values() for name in own)]

    def left_behind(self, moved: Collection[Hashable]) -> list[tuple[Hashable, Hashable]]:
        """The other inputs that follow from some, each beside one that it is derived from."""
        others = (name for name in self.derived if name not in moved)
        return [(name, x) for name in others for x in self.derived[name] if x in moved]

    def are_excluded(self, times: Floats, devices: Ints | int) -> NDArray[np.bool_]:
        """Which of some rows lie in a stretch that has been excluded."""
        found = np.zeros(times.size, bool)
        for start, end, device in self.excluded:
            found |= (start <= times) & (times <= end) & (devices == device)
        return found

    def signs_of(self, number: Hashable, name: Hashable) -> Signs:
        """Those of one target."""
        return self.signs.get(None, {}) | self.signs.get(name, self.signs.get(number, {}))

    def renamed(self, names: Mapping[Any, Hashable]) -> Self:
        """With new names for some inputs."""

        def new(name: Hashable) -> Hashable:
            return names.get(name, name)

        signs = {k: {new(x): sign for x, sign in own.items()} for k, own in self.signs.items()}
        base = {target: new(x) for target, x in self.base.items()}
        derived = {new(name): tuple(map(new, own)) for name, own in self.derived.items()}
        dropped = tuple(map(new, self.dropped))
        return replace(self, base=base, signs=signs, dropped=dropped, derived=derived)

    def check_inputs(self, names: Sequence[Hashable]) -> None:
        """Refuse inputs, by name or column number, that lack a base or a signed one."""
        for name in self.inputs:
            if name not in names:
                what = "base" if name in self.base.values() else "signed input"
                raise InputError(f"the {what} {name!r} is no input; {suggestion(name, names)}")

    def check_targets(self, count: int, names: Sequence[Hashable] | None) -> None:
        """Refuse targets that it does not fit."""
        known = [*(names or ()), *range(count)]
        for what in "bounds", "spec", "base", "signs":
            for target in getattr(self, what):
                if target is not None and target not in known:
                    hint = suggestion(target, names or known)
                    raise InputError(f"{what} is given for {target!r}, which is no target; {hint}")
        if None in self.base and count > 1:
            raise InputError("with several targets, say which target the base is for")

    def roles(self, number: int, name: Hashable, inputs: Sequence[Hashable], spare: bool) -> Ints:
        """Each input's role for one target's head, or for its `spare`."""
        given = dict.fromkeys(self.dropped, DROPPED) | self.signs_of(number, name)
        given[of_target(self.base, number, name)] = DROPPED if spare else BASE
        return np.array([given.get(each, 0) for each in inputs], int)

    def record(self) -> Record:
        """As `archive.schema` declares it."""
        pairs = {name: list(getattr(self, name).items()) for name in _TABLES}
        signs = [(target, list(own.items())) for target, own in self.signs.items()]
        return vars(self) | pairs | {"signs": signs, "excluded": list(self.excluded)}

    @classmethod
    def of_record(cls, record: Record) -> Self:
        """It is checked as a user's arguments are."""
        tables = {name: dict(record[name]) for name in _TABLES}
        signs = {target: dict(own) for target, own in record["signs"]}
        return cls().changed(**record | tables | {"signs": signs})


def of_target(given: Mapping[Hashable, Any], number: Hashable, name: Hashable) -> Any:
    """What is given for one target, or else for all, or else None."""
    return given.get(name, given.get(number, given.get(None)))


def ends(given: Mapping[Hashable, Range], names: Sequence[Hashable]) -> Floats:
    """A row for each target, in which an open side is infinite. It is NaN if none is given."""
    found = np.full((len(names), 2), math.nan)
    for number, name in enumerate(names):
        if own := of_target(given, number, name):
            low, high = own
            found[number] = -math.inf if low is None else low, math.inf if high is None else high
    return found


def _by_target(read: Callable[[str, Any], Any]) -> Callable[[str, Any], dict[Hashable, Any]]:
    def read_each(name: str, given: Any) -> dict[Hashable, Any]:
        each = given if isinstance(given, Mapping) else {None: given}
        found = {_plain(k): None if x is None else read(name, x) for k, x in each.items()}
        return {target: x for target, x in found.items() if x is not None}

    return read_each


def _range(name: str, given: Any) -> Range | None:
    """None, NaN and an infinity on its own side leave that side open."""
    sides = checks.floats(name, given)
    if sides.shape != (2,):
        raise InputError(f"{name} must be a pair such as (0, 100) or (0, None), not {given!r}")
    low, high = np.where(np.isnan(sides), [-np.inf, np.inf], sides).tolist()
    if not low < high:
        raise InputError(f"the lower of the {name} must be below the upper, unlike {given!r}")
    if low == -np.inf and high == np.inf:
        return None
    return low if low > -np.inf else None, high if high < np.inf else None


def _input(name: str, given: Any) -> Hashable:
    if not isinstance(given, Hashable):
        raise InputError(f"{name} must be an input's name or column number, not {given!r}")
    return _plain(given)


def _signs(name: str, given: Any) -> dict[Hashable, Signs]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"signs must map inputs to 1 or -1, as in {{'steam': -1}}, not {given!r}")
    nested = all(isinstance(own, Mapping) for own in (given or {}).values())
    each = (given or {}) if nested else {None: given}
    return {
        _plain(target): {_plain(x): _sign(x, sign) for x, sign in own.items()}
        for target, own in each.items()
        if own
    }


def _sign(name: Hashable, given: Any) -> int:
    spellings = {1: RISES, "+": RISES, -1: FALLS, "-": FALLS}
    if isinstance(given, bool) or not isinstance(given, Hashable) or given not in spellings:
        raise InputError(f"the sign of {name!r} must be 1 or -1, not {given!r}")
    return spellings[given]


def _length(name: str, given: Any) -> float:
    return float(checks.positive(name, given, or_zero=True) or 0.0)


def _plain(name: Hashable) -> Hashable:
    plain: Hashable = name.item() if isinstance(name, np.generic) else name
    return plain


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "bounds": _by_target(_range),
    "spec": _by_target(_range),
    "base": _by_target(_input),
    "signs": _signs,
    "dropped": lambda _, given: tuple(given or ()),
    "derived": lambda _, given: {name: tuple(own) for name, own in given.items()},
    "excluded": lambda _, given: tuple(map(tuple, given)),
    "ramp": _length,
    "ahead": _length,
}
