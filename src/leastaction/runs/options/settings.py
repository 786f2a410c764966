"""From a run's options to a model."""

import math
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

import leastaction as la
from leastaction.errors import InputError
from leastaction.laws.law import Law
from leastaction.models.estimator import Estimator
from leastaction.models.handle import Handle
from leastaction.runs.options.names import LISTED, PARAMETERS, LawName, flag
from leastaction.runs.options.parse import choice, texts

_T = TypeVar("_T")
Bounds = tuple[float | None, float | None]

_OF_LAWS = tuple(dict.fromkeys(name for names in PARAMETERS.values() for name in names))
SETTINGS = "law", "hidden", "spacing", "seed", *_OF_LAWS, "buffer", "bounds"  # in a sweep's order


class Settings(NamedTuple):
    """Only what was given. The rest is None, or absent."""

    law: LawName | Law | None
    parameters: dict[str, Any]
    hidden: list[int] | None
    spacing: float | None
    seed: int | None
    buffer: int | None
    bounds: Bounds | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        options = {name: _typed(name, options[name]) for name in SETTINGS if name in options}
        law, hidden = options.get("law"), options.get("hidden")
        if not (law is None or isinstance(law, Law)):
            law = choice("law", law, LawName)
        given = {name: options[name] for name in _OF_LAWS if name in options}
        _check_belonging(law or LawName.AUTO, given)
        if "operator" in given:
            given["operator"] = _listed("operator", given["operator"], float, "0,1")
        if "roots" in given:
            given["roots"] = _listed("roots", given["roots"], _root, "-1e-8,-1+2j,-1-2j")
        widths = None if hidden is None else _widths(hidden)
        bounds = read_bounds(options["bounds"]) if "bounds" in options else None
        spacing, seed, buffer = map(options.get, ("spacing", "seed", "buffer"))
        return cls(law, given, widths, spacing, seed, buffer, bounds)

    def build(self, classify: bool) -> Estimator:
        if classify and self.bounds:
            raise InputError("--bounds is for a target of numbers, and this one holds classes")
        kind = la.Classifier if classify else partial(la.Regressor, bounds=self.bounds)
        return kind(
            self._law(),
            hidden=self.hidden,
            spacing=self.spacing,
            seed=self.seed or 0,
            buffer=self.buffer,
        )

    def conflict(self, model: Handle) -> tuple[str, Any, Any] | None:
        """The first setting that a model does not have: its name, its value, and the model's.

        The buffer is never one, as it may change.
        """
        if not isinstance(model.model, Estimator):
            return None
        own = model.settings
        kept: dict[str, Any] = {"law": law_name(model), "hidden": own.hidden, "seed": own.seed}
        kept |= {"spacing": own.spacing}
        given = {name: getattr(self, name) for name in kept}
        if isinstance(self.law, Law):
            given["law"], kept["law"] = repr(self.law), repr(own.law) if own.law else LawName.AUTO
        given["bounds"] = self.bounds and spelled_bounds(self.bounds)
        kept["bounds"] = (bounds := bounds_of(model)) and spelled_bounds(bounds)
        kept |= own.parameters
        for name, value in (given | self.parameters).items():
            if value is not None and _plain(value) != (had := _plain(kept.get(name))):
                return name, value, had
        return None

    def _law(self) -> Law | None:
        if not isinstance(self.law, LawName):
            return self.law
        if self.law is LawName.AUTO:
            return None
        if "roots" in self.parameters:
            return la.Dissipative.from_roots(**self.parameters)
        law: Law = getattr(la, self.law.capitalize())(**self.parameters)
        return law


def law_name(model: Handle) -> str:
    return LawName.AUTO.value if model.law is None else type(model.law).__name__.lower()


def bounds_of(model: Handle) -> Bounds | None:
    """Those of any model, or None if it has none."""
    bounds = model.settings.bounds if isinstance(model.model, Estimator) else None
    return bounds if bounds and any(side is not None for side in bounds) else None


def read_bounds(value: Any) -> Bounds | None:
    """From `0,100`, `0,` or a pair. None if both sides are open."""
    sides = value.split(",") if isinstance(value, str) else value
    try:
        low, high = (None if x is None or not str(x).strip() else float(x) for x in sides)
    except (TypeError, ValueError):
        raise InputError(
            "--bounds takes the lowest and the highest value, as in 0,100 or 0.5,2.5, with nothing "
            f"for an open side, as in '0,'; not {value!r}"
        ) from None
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if not low < high:
        raise InputError(f"--bounds takes the lowest value and then a higher one, not {value!r}")
    bounds = None if math.isinf(low) else low, None if math.isinf(high) else high
    return None if bounds == (None, None) else bounds


def spelled_bounds(bounds: Bounds | None) -> str:
    """As the option has them."""
    sides = bounds or (None, None)
    return ",".join("" if x is None else repr(x + 0.0).removesuffix(".0") for x in sides)


def bounds_text(bounds: Bounds | None) -> str:
    low, high = spelled_bounds(bounds).split(",")
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else high and f"at most {high}"


def spelled(value: Any) -> str:
    """A list as an option has it: with commas, and 0 if it is empty."""
    return value if isinstance(value, str) else ",".join(texts(value)) or "0"


def _typed(name: str, value: Any) -> Any:
    """A setting that is one number may be given as its text."""
    if name in ("law", "bounds", *LISTED) or not isinstance(value, str):
        return value
    whole = name in ("seed", "buffer")
    try:
        return int(value) if whole else float(value)
    except ValueError:
        kind = "whole numbers" if whole else "numbers"
        raise InputError(f"{flag(name)} takes {kind}, not {value!r}") from None


def _plain(value: Any) -> Any:
    """As the option has it: an array as a list, no hidden layer as 0, and a period in seconds."""
    if isinstance(value, timedelta | np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) or [0] if isinstance(value, list | tuple) else value


def _check_belonging(law: LawName | Law, given: Mapping[str, Any]) -> None:
    for name in given:
        if isinstance(law, Law):
            raise InputError(f"{name} does not go with {law!r}; give it to the law itself")
        if name not in PARAMETERS[law]:
            owners = [f"--law {other}" for other, names in PARAMETERS.items() if name in names]
            raise InputError(f"{flag(name)} belongs to {' or '.join(owners)}, not to --law {law}")
        if "roots" in given and name not in ("roots", "gain"):
            raise InputError(f"{flag(name)} does not go with --roots, which takes only --gain")
    if "gain" in given and "roots" not in given:
        raise InputError("--gain needs --roots; with an operator, set --mass instead")


def _listed(name: str, value: Any, convert: Callable[[str], _T], example: str) -> list[_T]:
    try:
        return [convert(item) for item in spelled(value).split(",")]
    except ValueError:
        raise InputError(f"{flag(name)} takes a list such as {example}, not {value!r}") from None


def _root(text: str) -> complex:
    root = complex(text)
    return root if root.imag else root.real


def _widths(value: Any) -> list[int]:
    widths = _listed("hidden", value, int, "32,16")
    if widths == [0]:
        return []
    if min(widths) < 1:
        raise InputError(f"--hidden takes positive widths, or 0 alone for no layer, not {value!r}")
    return widths
