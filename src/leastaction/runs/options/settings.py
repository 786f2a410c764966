"""The options that say what model to make, and the model that they make."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import leastaction as la
from leastaction.errors import InputError
from leastaction.options import Group, ReadBy, choice, declared, flag, option, seconds_in, texts
from leastaction.runs.options.known import Known

if TYPE_CHECKING:  # `--help` must not wait for Numba
    from leastaction.laws.law import Law
    from leastaction.models.estimator import Estimator
    from leastaction.models.handle import Handle


class LawName(StrEnum):
    AUTO = "auto"
    GREEN = "green"
    RICCATI = "riccati"
    CONSTRAINED = "constrained"
    DISSIPATIVE = "dissipative"
    GRADIENT = "gradient"


def _read_law(value: object) -> "LawName | Law":
    from leastaction.laws.law import Law

    return value if isinstance(value, Law) else LawName(choice(value, LawName))


def _read_spacing(value: object) -> object:
    seconds = seconds_in(value)
    return value if seconds is None else seconds


def _read_list(convert: Callable[[str], Any], example: str, value: object) -> list[Any]:
    try:
        return [convert(item) for item in spelled(value).split(",")]
    except ValueError:
        raise ValueError(f"takes a list such as {example}, not {value!r}") from None


def _read_root(text: str) -> complex:
    root = complex(text)
    return root if root.imag else root.real


def _read_widths(value: object) -> list[int]:
    widths = _read_list(int, "32,16", value)
    if widths == [0]:
        return []
    if min(widths) < 1:
        raise ValueError(f"takes positive widths, or 0 alone for no layer, not {value!r}")
    return widths


_PerWeight = float | list[float]  # Python may give a value for each weight
_Widths = Annotated[list[int], ReadBy(_read_widths)]
_Coefficients = Annotated[list[float], ReadBy(partial(_read_list, float, "0,1"))]
_Roots = Annotated[list[Any], ReadBy(partial(_read_list, _read_root, "-1e-8,-1+2j,-1-2j"))]
LIST_KINDS = _Widths | None, _Coefficients | None, _Roots | None  # one value of these has commas

_WITH_OPERATOR = "dissipative", "riccati"


@dataclass(frozen=True)
class ModelOptions(Known):
    """None is an option that was not given. A sweep names its settings in this order."""

    law: Annotated[Any, ReadBy(_read_law)] = option(
        "|".join(LawName),
        "How the model learns. green finds the inputs that matter and their delays, and "
        "the last four move a network's weights. The default, auto, mixes green with networks.",
        group=Group.MODEL,
    )
    hidden: _Widths | None = option(
        "N,...",
        "The widths of the hidden layers; 0 for none. green has none, and a sweep tries it "
        "without.",
        group=Group.MODEL,
    )
    spacing: Annotated[float, ReadBy(_read_spacing)] | None = option(
        "NUMBER",
        "The usual time between rows, in seconds for dates. Measured if left out.",
        group=Group.MODEL,
    )
    seed: int | None = option(
        "N", "The seed of the initial weights; by default 0.", group=Group.MODEL
    )
    neuron_mass: float | None = option("NUMBER", "the neurons' mass.", laws=("constrained",))
    weight_mass: _PerWeight | None = option("NUMBER", "the weights' mass.", laws=("constrained",))
    damping: float | None = option(
        "NUMBER", "the rate of dissipation.", laws=("constrained", *_WITH_OPERATOR)
    )
    operator: _Coefficients | None = option(
        "A0,A1,...", "the operator's coefficients.", laws=_WITH_OPERATOR
    )
    mass: _PerWeight | None = option("NUMBER", "the weights' mass.", laws=_WITH_OPERATOR)
    roots: _Roots | None = option(
        "R,...",
        "the motion's roots, such as -1+2j,-1-2j, in place of an operator.",
        laws=("dissipative",),
    )
    gain: _PerWeight | None = option(
        "NUMBER", "with --roots, the strength of a label.", laws=("dissipative",)
    )
    friction: _PerWeight | None = option(
        "NUMBER", "the learning rate is spacing / friction.", laws=("gradient",)
    )
    noise: float | None = option("NUMBER", "the variance of a label's error.", laws=("riccati",))
    prior: _PerWeight | None = option("NUMBER", "the first weights' variance.", laws=("riccati",))
    buffer: int | None = option(
        "N",
        "How many of the latest rows to keep exactly; by default 8,192, or fewer for wide rows. "
        "Below twice the default, it also limits how late a label may be.",
        group=Group.MODEL,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        law, given = self.law or LawName.AUTO, self.parameters
        for name in given:
            if not isinstance(law, LawName):
                raise InputError(f"{name} does not go with {law!r}; give it to the law itself")
            if law not in (laws := declared(ModelOptions)[name].laws):
                owners = " or ".join(f"--law {other}" for other in laws)
                raise InputError(f"{flag(name)} belongs to {owners}, not to --law {law}")
            if "roots" in given and name not in ("roots", "gain"):
                raise InputError(f"{flag(name)} does not go with --roots, which takes only --gain")
        if "gain" in given and "roots" not in given:
            raise InputError("--gain needs --roots; with an operator, set --mass instead")
        for name, least in ("seed", 0), ("buffer", 1):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{flag(name)} takes a whole number from {least}, not {value}")

    @property
    def parameters(self) -> dict[str, Any]:
        """The law's parameters that were given."""
        names = [name for name, each in declared(ModelOptions).items() if each.laws]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def build(self, classify: bool) -> "Estimator":
        """A model that has yet to be told what is `Known`."""
        kind = la.Classifier if classify else la.Regressor
        return kind(
            self._law(),
            hidden=self.hidden,
            spacing=self.spacing,
            seed=self.seed or 0,
            buffer=self.buffer,
        )

    def conflict(self, model: "Handle") -> tuple[str, Any, Any] | None:
        """The first setting that a model does not have: its name, its value, and the model's.

        The buffer is never one, as it may change.
        """
        if not isinstance(model.model, la.Regressor | la.Classifier):
            return None
        own = model.settings
        kept: dict[str, Any] = {"law": law_name(model), "hidden": own.hidden, "seed": own.seed}
        kept |= {"spacing": own.spacing}
        given = {name: getattr(self, name) for name in kept}
        if not isinstance(self.law, LawName | None):
            given["law"], kept["law"] = (
                repr(self.law),
                repr(model.law) if model.law else LawName.AUTO,
            )
        kept |= own.parameters
        for name, value in (given | self.parameters).items():
            if value is not None and _plain(value) != (had := _plain(kept.get(name))):
                return name, value, had
        return None

    def _law(self) -> "Law | None":
        if self.law in (None, LawName.AUTO):
            return None
        if "roots" in self.parameters:
            return la.Dissipative.from_roots(**self.parameters)
        law: Law = self.law
        if isinstance(self.law, LawName):
            law = getattr(la, self.law.capitalize())(**self.parameters)
        return law


def law_name(model: "Handle") -> str:
    return LawName.AUTO.value if model.law is None else type(model.law).__name__.lower()


def spelled(value: Any) -> str:
    """A list as an option has it: with commas, and 0 if it is empty."""
    return value if isinstance(value, str) else ",".join(texts(value)) or "0"


def _plain(value: Any) -> Any:
    """As the option has it: an array as a list, and no hidden layer as 0."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) or [0] if isinstance(value, list | tuple) else value
