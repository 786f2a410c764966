"""From the command's options to a model."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import leastaction as la
from leastaction.errors import InputError

if TYPE_CHECKING:
    from leastaction.cli.saved import Saved

_T = TypeVar("_T")


class LawName(StrEnum):
    AUTO = "auto"
    RICCATI = "riccati"
    CONSTRAINED = "constrained"
    DISSIPATIVE = "dissipative"
    GRADIENT = "gradient"


PARAMETERS = {
    LawName.AUTO: (),
    LawName.CONSTRAINED: ("neuron_mass", "weight_mass", "damping"),
    LawName.DISSIPATIVE: ("operator", "damping", "mass", "roots", "gain"),
    LawName.GRADIENT: ("friction",),
    LawName.RICCATI: ("operator", "damping", "mass", "noise", "prior"),
}


class Settings(NamedTuple):
    """Only what was given. The rest is None, or absent."""

    law: LawName | None
    parameters: dict[str, Any]
    hidden: list[int] | None
    spacing: float | None
    seed: int | None
    buffer: int | None

    @classmethod
    def from_options(
        cls,
        law: LawName | None,
        parameters: Mapping[str, Any],
        hidden: str | None,
        spacing: float | None,
        seed: int | None,
        buffer: int | None,
    ) -> Self:
        given = {name: value for name, value in parameters.items() if value is not None}
        _check_belonging(law or LawName.AUTO, given)
        if "operator" in given:
            given["operator"] = _listed("operator", given["operator"], float, "0,1")
        if "roots" in given:
            given["roots"] = _listed("roots", given["roots"], _root, "-1e-8,-1+2j,-1-2j")
        return cls(law, given, None if hidden is None else _widths(hidden), spacing, seed, buffer)

    def build(self, classify: bool) -> "la.Regressor | la.Classifier":
        kind = la.Classifier if classify else la.Regressor
        return kind(
            self._law(),
            hidden=self.hidden,
            spacing=self.spacing,
            seed=self.seed or 0,
            buffer=self.buffer,
        )

    def check(self, saved: "Saved") -> None:
        """Refuse a setting that a saved model does not have."""
        model = saved.model
        if isinstance(model, la.Learner):
            return
        kept = {"law": law_name(model), "hidden": model._recipe.hidden, "seed": model._recipe.seed}
        kept |= {"spacing": model._spacing, "buffer": model._buffer}
        given = {name: getattr(self, name) for name in kept}
        kept |= model._law._settings() if model._law else {}
        for name, value in (given | self.parameters).items():
            if value is not None and _plain(value) != (had := _plain(kept.get(name))):
                raise saved.conflict(name, value, had)

    def _law(self) -> Any:
        if self.law is None or self.law is LawName.AUTO:
            return None
        if "roots" in self.parameters:
            return la.Dissipative.from_roots(**self.parameters)
        return getattr(la, self.law.capitalize())(**self.parameters)


def law_name(model: Any) -> str:
    return LawName.AUTO if model._law is None else type(model._law).__name__.lower()


def _plain(value: Any) -> Any:
    """A list or an array as a list, and a hidden layer of none as the option has it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) or [0] if isinstance(value, list | tuple) else value


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_belonging(law: LawName, given: Mapping[str, Any]) -> None:
    for name in given:
        if name not in PARAMETERS[law]:
            owners = [f"--law {other}" for other, names in PARAMETERS.items() if name in names]
            raise InputError(f"{flag(name)} belongs to {' or '.join(owners)}, not to --law {law}")
        if "roots" in given and name not in ("roots", "gain"):
            raise InputError(f"{flag(name)} does not go with --roots, which takes only --gain")
    if "gain" in given and "roots" not in given:
        raise InputError("--gain needs --roots; with an operator, set --mass instead")


def _listed(name: str, text: str, convert: Callable[[str], _T], example: str) -> list[_T]:
    try:
        return [convert(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f"{flag(name)} takes a list such as {example}, not {text!r}") from None


def _root(text: str) -> complex:
    root = complex(text)
    return root if root.imag else root.real


def _widths(text: str) -> list[int]:
    widths = _listed("hidden", text, int, "32,16")
    if widths == [0]:
        return []
    if min(widths) < 1:
        raise InputError(f"--hidden takes positive widths, or 0 alone for no layer, not {text!r}")
    return widths
