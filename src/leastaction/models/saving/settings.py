"""What a model was made with: its law, and its network and potential or else its recipe."""

from dataclasses import fields
from typing import Any

import numpy as np

from leastaction.archive.schema import Record
from leastaction.errors import InputError
from leastaction.laws.constrained import Constrained
from leastaction.laws.dissipative import Dissipative
from leastaction.laws.gradient import Gradient
from leastaction.laws.green import lags
from leastaction.laws.green.law import Green
from leastaction.laws.green.priors import Beliefs
from leastaction.laws.law import Law
from leastaction.laws.riccati import Riccati
from leastaction.mixture import history, interval, recipe
from leastaction.mixture.recipe import Member, Recipe
from leastaction.network import potential
from leastaction.network.activations import NAMES, code_of
from leastaction.network.network import Network, NeuronGroup

_LAWS: dict[str, type[Law]] = {
    "Constrained": Constrained,
    "Dissipative": Dissipative,
    "Gradient": Gradient,
    "Green": Green,
    "Riccati": Riccati,
}
_TERMS = (
    *potential.LOSSES,
    potential.Bounds,
    potential.Balance,
    potential.Coherence,
    potential.Region,
)


def law_record(law: Law) -> Record:
    if type(law) not in _LAWS.values():
        raise InputError(f"a model file cannot hold a law of your own, such as {law!r}; pickle can")
    return {"name": type(law).__name__, "settings": law._settings()}


def law_of(record: Record) -> Law:
    if "roots" in record["settings"]:
        return Dissipative.from_roots(**record["settings"])
    return _LAWS[record["name"]](**record["settings"])


def network_record(network: Network) -> Record:
    layers = [
        {"width": group.width, "sources": group.sources, "activation": NAMES[group.activation]}
        for group in network._groups
    ]
    sizes = {"inputs": network.inputs, "outputs": network.outputs}
    return sizes | {"layers": layers, "weights": network.weights}


def network_of(record: Record) -> Network:
    groups = [
        NeuronGroup(layer["width"], layer["sources"], code_of(layer["activation"]))
        for layer in record["layers"]
    ]
    network = Network(record["inputs"], record["outputs"], groups, record["weights"])
    if not network._is_sound():
        raise ValueError("its network is no acyclic graph")
    return network


def potential_record(given: potential.Potential | None) -> list[Record]:
    terms: Any = potential.terms_of(given) if given else ()
    if any(type(term) not in _TERMS for term in terms):
        raise InputError(
            "a model file holds no code, and so no Custom, Penalty or Loss; pickle can"
        )
    return [
        {
            "name": type(term).__name__,
            "settings": {f.name: np.asarray(getattr(term, f.name)).tolist() for f in fields(term)},
        }
        for term in terms
    ]


def potential_of(records: list[Record]) -> potential.Potential | None:
    kinds = {kind.__name__: kind for kind in _TERMS}
    terms = [kinds[record["name"]](**record["settings"]) for record in records]
    return sum(terms[1:], terms[0]) if terms else None


def _constants() -> Record:
    """What gives the saved numbers their meaning, and is fixed in the kernels."""
    return {
        "windows": lags.WINDOWS,
        "lag_memories": list(lags.MEMORIES),
        "offsets": recipe.OFFSETS,
        "last_labels": history.LAST_LABELS,
        "label_memories": list(history.MEMORIES),
        "error_bins": [interval.LOWEST, interval.STEP, float(interval.BINS)],
    }


def recipe_record(given: Recipe) -> Record:
    return {
        "hidden": given.hidden,
        "seed": given.seed,
        "members": [member._asdict() for member in given.members],
        "beliefs": given.beliefs and {k: list(v) for k, v in given.beliefs._asdict().items()},
        "shared": given.shared,
        "constants": _constants(),
    }


def recipe_of(record: Record, law: Law | None) -> Recipe:
    if record["constants"] != _constants():
        raise ValueError(f"its constants are {record['constants']}, and not {_constants()}")
    members = tuple(Member(**member) for member in record["members"])
    beliefs = record["beliefs"] and Beliefs(**{k: tuple(v) for k, v in record["beliefs"].items()})
    return Recipe(law, record["hidden"], record["seed"], members, beliefs, record["shared"])
