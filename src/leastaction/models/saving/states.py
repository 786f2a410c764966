"""Compiled states as records, and back.

A state's record has each of its fields that is marked `Kept`, and the record of each state in it
that has any, under the field's name. So those names are part of the file format.
"""

from typing import Any

import numpy as np

from leastaction.archive.schema import Record
from leastaction.laws.covariance import Covariance
from leastaction.laws.law import Motion
from leastaction.laws.riccati import RiccatiMotion
from leastaction.native.state import State, saved_names


def state_record(state: State) -> Record:
    """A state's record. Weights are in the order of `Network.weights`, however they are stored."""
    record: Record = {"layers": _layers(state)} if isinstance(state, Motion) else {}
    for name in saved_names(state):
        value = state.saved(name)
        if isinstance(state, Motion) and isinstance(value, Covariance):
            value = [{"weights": state.net.order[i], "lower": half} for i, half in value.halves()]
        elif isinstance(value, State):
            value = state_record(value)
        elif isinstance(value, tuple):
            value = [state_record(each) for each in value]
        elif isinstance(state, Motion) and _is_by_weight(state, name):
            value = state.net.public(value)
        record[name] = value
    return record


def restore_state(state: State, record: Record) -> None:
    """Overwrite a new state, which has the shape that it had, with what its record holds.

    A field whose record is None stays as it is, since an earlier format did not have it.
    """
    names = saved_names(state)
    if record.keys() - {"layers"} != set(names):
        raise ValueError(f"it has the fields {sorted(record)}, and not {sorted(names)}")
    if isinstance(state, Motion) and not _is_same(_layers(state), record["layers"]):
        raise ValueError("a network's layers do not fit the model")
    names = [name for name in names if record[name] is not None]
    for name in names:
        if isinstance(own := getattr(state, name), int | float):
            _check_fit(name, own, record[name])
            setattr(state, name, record[name])
    state.make_room_for(record)
    for name in names:
        own, value = getattr(state, name), record[name]
        if isinstance(state, RiccatiMotion) and isinstance(own, Covariance):
            _restore_covariance(state, value)
        elif isinstance(own, State):
            restore_state(own, value)
        elif isinstance(own, tuple):
            for each, part in zip(own, value, strict=True):
                restore_state(each, part)
        elif isinstance(own, np.ndarray):
            _restore_array(state, name, value)
    if not state.is_sound():
        raise ValueError("its counts disagree")


def _restore_array(state: State, name: str, value: Any) -> None:
    own = state.saved(name)
    _check_fit(name, own, value)
    by_weight = isinstance(state, Motion) and _is_by_weight(state, name)
    own[...] = value[..., vars(state)["net"].order] if by_weight else value


def _check_fit(name: str, own: Any, value: Any) -> None:
    own, value = np.asarray(own), np.asarray(value)
    if own.shape != value.shape or not np.can_cast(value.dtype, own.dtype):
        raise ValueError(f"its {name} does not fit the model")


def _is_by_weight(motion: Motion, name: str) -> bool:
    return isinstance(getattr(motion, name), np.ndarray) and name not in motion._by_neuron


def _layers(motion: Motion) -> list[Record]:
    return [{"width": layer.width, "sources": layer.sources[:-1]} for layer in motion.net.layers]


def _is_same(ours: list[Record], theirs: list[Record]) -> bool:
    return len(ours) == len(theirs) and all(
        a["width"] == b["width"] and np.array_equal(a["sources"], b["sources"])
        for a, b in zip(ours, theirs, strict=True)
    )


def _restore_covariance(motion: RiccatiMotion, blocks: list[Record]) -> None:
    """It goes on with blocks of the size that it had."""
    places = np.argsort(motion.net.order)
    listed = np.sort(np.concatenate([block["weights"] for block in blocks]))
    if not np.array_equal(listed, np.arange(places.size)):
        raise ValueError("a covariance does not have each weight once")
    halves = [(places[block["weights"]], block["lower"]) for block in blocks]
    if any(half.shape != (rows.size * (rows.size + 1) // 2,) for rows, half in halves):
        raise ValueError("a covariance's entries do not fit its weights")
    if (block := max(rows.size for rows, _ in halves)) != motion.covariance.block:
        motion.covariance = Covariance.of(np.zeros(places.size), block)
    motion.covariance.take(halves)
