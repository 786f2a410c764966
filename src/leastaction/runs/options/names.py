"""The names that options take. `--help` needs them, and so this imports nothing heavy."""

from enum import StrEnum


class Task(StrEnum):
    REGRESSION = "regression"
    CLASSIFICATION = "classification"


class LawName(StrEnum):
    AUTO = "auto"
    GREEN = "green"
    RICCATI = "riccati"
    CONSTRAINED = "constrained"
    DISSIPATIVE = "dissipative"
    GRADIENT = "gradient"


PARAMETERS = {
    LawName.AUTO: (),
    LawName.CONSTRAINED: ("neuron_mass", "weight_mass", "damping"),
    LawName.DISSIPATIVE: ("operator", "damping", "mass", "roots", "gain"),
    LawName.GRADIENT: ("friction",),
    LawName.GREEN: (),
    LawName.RICCATI: ("operator", "damping", "mass", "noise", "prior"),
}
LISTED = ("hidden", "operator", "roots")  # the settings whose one value is a list


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
