"""Compiled states as records, under names that do not change when the fields' names do."""

from functools import reduce
from typing import Any

import numpy as np

from leastaction.archive.schema import Record
from leastaction.engine.agent import Features
from leastaction.engine.bare import Bare
from leastaction.engine.clock import Clock
from leastaction.laws.constrained import ConstrainedMotion
from leastaction.laws.covariance import Covariance
from leastaction.laws.dissipative import DissipativeMotion
from leastaction.laws.gradient import GradientMotion
from leastaction.laws.green.lags import Lags
from leastaction.laws.green.priors import Priors
from leastaction.laws.green.process import Process
from leastaction.laws.law import Motion
from leastaction.laws.riccati import RiccatiMotion
from leastaction.mixture.agents import Classification, Regression
from leastaction.mixture.blend import Blend
from leastaction.mixture.calibration import Calibration
from leastaction.mixture.head import Head
from leastaction.mixture.history import History
from leastaction.mixture.inputs.features import ScaledFeatures
from leastaction.mixture.inputs.halt import Halt
from leastaction.mixture.inputs.pulses import Pulses
from leastaction.mixture.interval import Interval
from leastaction.mixture.link import Skew
from leastaction.mixture.members.fits import Fits, NoFits
from leastaction.mixture.members.level import Level
from leastaction.mixture.members.line import Line
from leastaction.mixture.members.networks import Networks, NoNetworks
from leastaction.mixture.offsets import Offsets
from leastaction.mixture.opening import Opening
from leastaction.mixture.watch import Watch
from leastaction.native.state import State


def _named(*alike: str, **others: str) -> dict[str, str]:
    return dict(zip(alike, alike, strict=True)) | others


# For each state, the names in its record, and the path of the field behind each.
FIELDS: dict[type[State], dict[str, str]] = {
    Clock: _named(
        "spacing",
        "rows",
        "devices",
        last_time="now",
        gap_count="gaps",
        gaps="latest",
        sorted_gaps="ascending",
    ),
    Features: _named(),
    ScaledFeatures: _named(
        "traces",
        "periods",
        "shelves",
        "halt",
        "pulses",
        "opening",
        health="health.kept",
        lags="past",
        statistics="scales.kept",
        wild_inputs="wild",
    ),
    Halt: _named("home", "rows", "patience", "calm", "first_row", "left_at"),
    Pulses: _named("sizes", "counts", "since"),
    Opening: _named("values", "counts", "verdicts"),
    Watch: _named("influences", "lowest", "highest", "longest_age"),
    Offsets: _named(
        *("guesses", "devices", "squares", "logarithms", "weights", "mass", "unit", "gap", "gaps"),
        *("certainty", "filtered", "far", "offset_sum", "gain_sum"),
    ),
    Lags: _named("values", "ages", "means", "bins", "phases"),
    Bare: _named(
        "largest",
        network="motion",
        coherence_trace="forces.trace",
        coherence_time="forces.followed",
        previous="forces.written.previous",
    ),
    Regression: _named("heads"),
    Classification: _named(
        "heads", "ranked", "tally", "known", "last_time", "last_class", "calibration"
    ),
    Calibration: _named("sharpness", "evidence", "counts"),
    Head: _named(
        "blends",
        "history",
        "interval",
        "networks",
        "fits",
        "watch",
        "offsets",
        "opening",
        "junk",
        "largest_weight",
        statistics="target.kept",
        wild_labels="wild",
    ),
    NoNetworks: _named(),
    Networks: _named("members", "skew"),
    NoFits: _named(),
    Fits: _named("line", "level", "last_time", "passed", green="process"),
    Process: _named(
        "priors", "labels", "lags", "count", "fitted", "taken", "spacing", "warp", "doubt"
    ),
    Priors: _named("offsets", "momentum", "power", "steps"),
    Line: _named("count", "mass", "means", "sizes", "products", "slopes", "unexplained", "lead"),
    Level: _named("count", "latest", "ascending"),
    Blend: _named("count", "losses", "products", "correction", "weights"),
    History: _named("count", "mean", "time", "latest", "updates", "seen"),
    Skew: _named("lowest", "highest", bend="s"),
    Interval: _named(
        "errors", "size", "growth", "evidence", "peak", "histogram", "mass", usual_age="usual"
    ),
    GradientMotion: _named("time", "weights"),
    DissipativeMotion: _named("time", "derivatives"),
    RiccatiMotion: _named("time", "weights", "covariance"),
    ConstrainedMotion: _named(
        "time",
        "weights",
        "velocity",
        "neurons",
        "neuron_velocity",
        "started",
        multipliers="implicit.u",
        scales="implicit.R",
        coasted="implicit.phi",
    ),
}


def saved_fields(state: State) -> list[tuple[str, Any, str]]:
    """For each value in a state's record: its name, and the owner and name of its field."""
    found = []
    for name, path in FIELDS[type(state)].items():
        *owners, field = path.split(".")
        found.append((name, reduce(getattr, owners, state), field))
    return found


def state_record(state: State) -> Record:
    """A state's record. Weights are in the order of `Network.weights`, however they are stored."""
    record: Record = {"layers": _layers(state)} if isinstance(state, Motion) else {}
    for name, owner, field in saved_fields(state):
        value = getattr(owner, field)
        if isinstance(value, Covariance):
            value = [{"weights": owner.net.order[i], "lower": half} for i, half in value.halves()]
        elif isinstance(value, State):
            value = state_record(value)
        elif isinstance(value, tuple):
            value = [state_record(each) for each in value]
        elif _is_by_weight(owner, field):
            value = owner.net.public(value)
        elif _is_by_label(owner, field):
            value = value[:, : owner.count]
        record[name] = value
    return record


def restore_state(state: State, record: Record) -> None:
    """Overwrite a state, which has the shape that it had, with what its record holds."""
    if isinstance(state, Motion) and not _is_same(_layers(state), record["layers"]):
        raise ValueError("a network's layers do not fit the model")
    if isinstance(state, Process):
        state.make_room(record["count"])
    for name, owner, field in saved_fields(state):
        own, value = getattr(owner, field), record[name]
        if isinstance(own, Covariance):
            _restore_covariance(owner, value)
        elif isinstance(own, State):
            restore_state(own, value)
        elif isinstance(own, tuple):
            for each, part in zip(own, value, strict=True):
                restore_state(each, part)
        elif _is_by_label(owner, field) and own[:, : record["count"]].shape == value.shape:
            own[:, : record["count"]] = value
        elif np.shape(own) != np.shape(value):
            raise ValueError(f"its {name} does not fit the model")
        elif isinstance(own, np.ndarray):
            own[...] = value[..., owner.net.order] if _is_by_weight(owner, field) else value
        else:
            setattr(owner, field, value)
    if isinstance(state, Process | Level | Opening) and not state.is_sound():
        raise ValueError("its counts of labels disagree")


def _is_by_label(owner: State, field: str) -> bool:
    """Whether a field has a column for each label, and then room for more."""
    return isinstance(owner, Process) and field in ("labels", "lags")


def _is_by_weight(owner: State, field: str) -> bool:
    is_array = isinstance(getattr(owner, field), np.ndarray)
    return is_array and isinstance(owner, Motion) and field not in owner._by_neuron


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
    if any(2 * half.size != rows.size * (rows.size + 1) for rows, half in halves):
        raise ValueError("a covariance's entries do not fit its weights")
    if (block := max(rows.size for rows, _ in halves)) != motion.covariance.block:
        motion.covariance = Covariance.of(np.zeros(places.size), block)
    motion.covariance.take(halves)
