"""A model as a tree of plain values and arrays, and back.

A model is rebuilt from its settings and its shape, and then every `Kept` field is overwritten.
So those fields' names and layouts are part of the file format.
"""

from collections.abc import Callable
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from leastaction import __version__
from leastaction.archive import file as archive
from leastaction.errors import InputError
from leastaction.laws.constrained import Constrained
from leastaction.laws.dissipative import Dissipative
from leastaction.laws.gradient import Gradient
from leastaction.laws.law import Law
from leastaction.laws.riccati import Riccati
from leastaction.mixture.head import Head
from leastaction.mixture.recipe import Member
from leastaction.models.classifier import Classifier, Labels
from leastaction.models.columns import Columns
from leastaction.models.learner import Learner
from leastaction.models.regressor import Regressor
from leastaction.models.timeline import Timeline
from leastaction.native.state import kept_fields
from leastaction.network import potential
from leastaction.network.activations import NAMES, code_of
from leastaction.network.network import Group, Network

Tree = dict[str, Any]

_LAWS = {kind.__name__: kind for kind in (Constrained, Dissipative, Gradient, Riccati)}
_TERMS = (*potential.LOSSES, potential.Bounds, potential.Balance, potential.Coherence)
_BUFFERS = ("recent.records", "pending.records", "pending.tickets", "pending.slots")


def write(path: archive.PathLike, packed: Tree) -> None:
    """Write the file of a packed model or fleet."""
    archive.write(path, {"release": __version__, "model": packed})


def read(path: archive.PathLike, unpacked: Callable[[Tree], Any]) -> Any:
    """What a file holds, once unpacked by this function."""
    tree = archive.read(path)
    try:
        return unpacked(tree["model"])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise archive.damaged(path, error) from error


def pack(model: Any) -> Tree:
    """All that a model is. The arrays are its own, not copies."""
    kind = next(kind for kind in (Learner, Regressor, Classifier) if isinstance(model, kind))
    tree = {
        "kind": kind.__name__,
        "law": model._law and _pack_law(model._law),
        "spacing": model._spacing,
        "buffer": model._buffer,
        "names": model._names,
        "timeline": model._timeline and asdict(model._timeline),
        "source": model._source,
        **(_pack_learner(model) if kind is Learner else _pack_estimator(model)),
    }
    if model._inputs is not None:
        kept = kept_fields(model._stream)
        tree["state"] = {path: getattr(owner, name) for path, owner, name in kept}
    return tree


def unpack(tree: Tree) -> Any:
    """The model that `pack` described."""
    shared = {"law": tree["law"] and _unpack_law(**tree["law"])}
    shared |= {"spacing": tree["spacing"], "buffer": tree["buffer"]}
    model = (_unpack_learner if tree["kind"] == "Learner" else _unpack_estimator)(tree, shared)
    model._names, model._source = tree["names"], tree["source"]
    model._timeline = tree["timeline"] and Timeline(**tree["timeline"])
    if model._inputs is not None:
        for path, owner, name in list(kept_fields(model._stream)):
            value, free = tree["state"][path], int(path in _BUFFERS)
            shapes = [np.shape(array) for array in (value, getattr(owner, name))]
            if shapes[0][free:] != shapes[1][free:] or _kind(value) != _kind(getattr(owner, name)):
                raise ValueError(f"{path} does not fit the model")
            setattr(owner, name, value)
        if not model._stream.is_sound():
            raise ValueError("its counts and indices disagree")
    return model


def _kind(value: Any) -> tuple[int, str]:
    return np.ndim(value), np.asarray(value).dtype.kind


def _pack_law(law: Law) -> Tree:
    if type(law) not in _LAWS.values():
        raise InputError(f"a model file cannot hold a law of your own, such as {law!r}; pickle can")
    return {"name": type(law).__name__, "settings": law._settings()}


def _unpack_law(name: str, settings: Tree) -> Any:
    return (Dissipative.from_roots if "roots" in settings else _LAWS[name])(**settings)


def _pack_learner(learner: Any) -> Tree:
    network, terms = learner._network, learner._potential._terms if learner._potential else ()
    if any(type(term) not in _TERMS for term in terms):
        raise InputError("a model file holds no code, and so no Custom potential; pickle can")
    return {
        "network": {
            "inputs": network.inputs,
            "outputs": network.outputs,
            "groups": [[g.width, g.sources, NAMES[g.activation]] for g in network._groups],
            "weights": network.weights,
        },
        "potential": [
            [type(term).__name__, {f.name: _listed(getattr(term, f.name)) for f in fields(term)}]
            for term in terms
        ],
    }


def _listed(value: Any) -> Any:
    return np.asarray(value).tolist()


def _unpack_learner(tree: Tree, shared: Tree) -> Learner:
    given, kinds = tree["network"], {kind.__name__: kind for kind in _TERMS}
    groups = [Group(width, sources, code_of(name)) for width, sources, name in given["groups"]]
    network = Network(given["inputs"], given["outputs"], groups, given["weights"])
    if not network._is_sound():
        raise ValueError("its network is no acyclic graph")
    terms = [kinds[name](**settings) for name, settings in tree["potential"]]
    return Learner(network, potential=sum(terms[1:], terms[0]) if terms else None, **shared)


def _pack_estimator(model: Any) -> Tree:
    recipe = model._recipe
    tree = {
        "hidden": recipe.hidden,
        "seed": recipe.seed,
        "memory": recipe.memory,
        "members": [] if recipe.law else [member._asdict() for member in recipe.members],
    }
    if model._inputs is not None:
        tree["columns"], tree["width"] = model._agent.senses.columns.tolist(), model._inputs
        tree["units"] = [head.units for head in model._agent.heads]
    if isinstance(model, Classifier):
        return tree | {"classes": model.classes}
    return tree | {
        "targets": model._targets,
        "target_names": model._target_names,
        "flat": model._flat,
    }


def _unpack_estimator(tree: Tree, shared: Tree) -> Any:
    kind = {"Regressor": Regressor, "Classifier": Classifier}[tree["kind"]]
    model = kind(hidden=tree["hidden"], seed=tree["seed"], **shared)
    members = tuple(Member(**member) for member in tree["members"])
    model._recipe = model._recipe._replace(memory=tree["memory"], members=members)
    if "columns" not in tree:
        return model
    columns = tree["columns"]
    if not set(columns) <= set(range(tree["width"])):
        raise ValueError("an input has no column")
    model._begin(columns, tree["width"])
    if isinstance(model, Classifier):
        model._encode(Labels(np.zeros(0), {name: i for i, name in enumerate(tree["classes"])}))
    else:
        model._encode(
            Columns(np.zeros((0, tree["targets"] or 0)), tree["target_names"], tree["flat"])
        )
    model._agent.heads = tuple(
        head if head.units == units else Head.of(model._recipe, len(columns), head.binary, units)
        for head, units in zip(model._agent.heads, tree["units"], strict=True)
    )
    return model
