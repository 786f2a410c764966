"""Records of format version 1, as those of version 2.

Version 1 kept each array as the kernels stored it, and left out the constants and the graphs that
gave it its meaning. They are written out here as they were in that release, so nothing in this
file may be replaced by a call to the present code.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.schema import Record

_MEMORIES = [2.0, 8.0, 32.0]
_CONSTANTS = {
    "windows": 15,  # these two are version 2's, and a model of version 1 has no use for them
    "lag_memories": [2.0, 8.0, 32.0, 128.0, 512.0, 2048.0, 8192.0],
    "offsets": 2,
    "last_labels": 3,
    "label_memories": [4.0, 20.0],
    "error_bins": [-6.0, 0.125, 96.0],
}
_OFFSETS, _LEADING = 2, 7  # a member's inputs before its last labels, and before the features
_LANES = 8
_WHOLE, _BLOCK = 512, 128  # a covariance was whole up to so many weights, and else in such blocks
_LATE, _POSTPONED = 1.0, 2.0
_CROSS_ENTROPIES = {"Logistic", "Softmax"}

_Layers = list[tuple[int, NDArray[Any]]]  # each one's width and sources


def migrated(old: Record) -> Record:
    """The record of a model or a fleet."""
    if old["kind"] == "Fleet":
        devices = [[name, migrated(model)] for name, model in old["devices"]]
        return old | {"template": migrated(old["template"]), "devices": devices}
    same = ["kind", "law", "spacing", "buffer", "names", "timeline", "source"]
    same += ["classes", "targets", "target_names", "flat"]
    new = {name: old[name] for name in same if name in old}
    if old["kind"] == "Learner":
        return new | _learner(old)
    return new | _estimator(old) | ({"bounds": None} if old["kind"] == "Regressor" else {})


def _learner(old: Record) -> Record:
    network, state = old["network"], old["state"]
    layers = [(width, sources) for width, sources, _ in network["groups"]]
    agent = _picked(state, "agent.", largest="largest", coherence_time="followed")
    agent["coherence_trace"] = state["agent.forces.trace"]
    agent["previous"] = np.zeros(0)
    agent["network"] = _motion(old, "agent.motion.", layers)
    names, law = ("width", "sources", "activation"), old["law"]
    if law["name"] == "Riccati" and {name for name, _ in old["potential"]} & _CROSS_ENTROPIES:
        law = law | {"settings": {"noise": 0.1, "prior": 1.0} | law["settings"]}  # its defaults
    return {
        "law": law,
        "network": _picked(network, "", "inputs", "outputs", "weights")
        | {"layers": [dict(zip(names, group, strict=True)) for group in network["groups"]]},
        "potential": [{"name": name, "settings": settings} for name, settings in old["potential"]],
        "state": _state(state, {}, agent, network["outputs"], network["inputs"]),
    }


def _estimator(old: Record) -> Record:
    memories = _MEMORIES if old["memory"] and old["law"] is None else []
    recipe = _picked(old, "", "hidden", "seed", "members")
    recipe |= {"memories": memories, "beliefs": None, "trust": [1.0, 1.0], "ridge": 50.0}
    recipe |= {"guarded": False, "shared": False, "constants": _CONSTANTS}
    if "state" not in old:
        return {"recipe": recipe, "room": 0, "shape": None, "state": None}
    state, inputs, each = old["state"], len(old["columns"]), 1 + len(memories)
    agent: Record = {
        "heads": [
            _head(old, f"agent.heads.{k}.", _graphs(old, inputs, each, units), inputs)
            for k, units in enumerate(old["units"])
        ]
    }
    if old["kind"] == "Classifier":
        agent |= _picked(state, "agent.", "ranked", "tally", "known", "last_time", "last_class")
        calibration = "sharpness", "evidence", "counts"
        agent["calibration"] = _picked(state, "agent.calibration.", *calibration)
    features = _picked(
        state, "agent.senses.", "traces", "periods", statistics="scales.kept", wild_inputs="wild"
    )
    features["lags"] = {"values": np.zeros(0), "ages": np.zeros(0), "phases": np.zeros(15)}
    features["lags"] |= {"means": np.zeros((7, 0)), "bins": np.zeros((75, 0))}
    features |= _guards(features["statistics"], each)
    new = _state(state, features, agent, old.get("targets") or 1, inputs * each)
    _add_signs(new, inputs, each, len(old["units"]))
    return {
        "recipe": recipe,
        "room": 0,
        "shape": _picked(old, "", "width", "units") | {"columns": np.array(old["columns"], int)},
        "state": new,
    }


def _statistics(old: NDArray[Any]) -> NDArray[Any]:
    """With a last value and a share of repeats."""
    return np.pad(old, ((0, 0), (0, 2)))


def _closed_opening(columns: int) -> Record:
    verdicts = np.zeros(columns, int)
    return {"values": np.zeros((columns, 16)), "counts": verdicts + 16, "verdicts": verdicts}


def _guards(statistics: NDArray[Any], each: int) -> Record:
    """What version 1 did not keep of the inputs. Their health starts from their counts."""
    inputs, zeros = len(statistics), np.zeros(len(statistics))
    halt = {"home": np.zeros((inputs, 10)), "rows": 0, "calm": 0}
    return {
        "statistics": _statistics(statistics),
        "health": np.pad(statistics[:, :2], ((0, 0), (0, 8))),
        "shelves": np.zeros((1, 15 + inputs * (each + 13))),
        "halt": halt | dict.fromkeys(["patience", "first_row", "left_at"], 0.0),
        "pulses": {"sizes": zeros, "counts": zeros.astype(int), "since": 8},
        "opening": _closed_opening(inputs),
    }


def _add_signs(state: Record, inputs: int, each: int, heads: int) -> None:
    """Give each input of the held rows its three signs, and each head's notes a widening of 1."""
    rows, count = state["rows"], len(state["rows"]["time"])
    signs = np.broadcast_to([math.nan, 0.0, 0.0], (count, inputs, 3))
    by_input = np.concatenate([rows["features"].reshape(count, inputs, each), signs], axis=2)
    rows["features"] = by_input.reshape(count, inputs * (each + 3))
    starts = np.arange(heads) * (rows["notes"].shape[1] // heads)
    rows["notes"] = np.insert(rows["notes"], starts + 5, 1.0, axis=1)
    state["labels"]["means"] = np.zeros((0, inputs * (each + 3)))


def _picked(values: Record, prefix: str, *same: str, **renamed: str) -> Record:
    names = dict(zip(same, same, strict=True)) | renamed
    return {new: values[prefix + old] for new, old in names.items()}


def _head(old: Record, at: str, graphs: list[_Layers], inputs: int) -> Record:
    state, blend = old["state"], ("count", "losses", "products", "correction", "weights")
    interval = "errors", "size", "growth", "evidence", "peak", "histogram", "mass"
    history = "count", "mean", "time", "latest", "updates", "seen"
    unknown = np.full(inputs, math.inf)
    return _picked(state, at, wild_labels="wild") | {
        "statistics": _statistics(state[at + "target.kept"]),
        "watch": {"influences": np.zeros(inputs), "lowest": unknown, "highest": -unknown}
        | {"longest_age": 2 * math.expm1(state[at + "interval.usual"])},
        "opening": _closed_opening(1),
        "junk": 0,
        "largest_weight": 0.0,
        "offsets": {"guesses": np.ones((15, 4)), "devices": np.zeros((0, 188))}
        | dict.fromkeys(["squares", "logarithms", "weights"], np.zeros(15))
        | dict.fromkeys(["mass", "unit", "gap", "certainty", "offset_sum", "gain_sum"], 0.0)
        | {"gaps": 0, "filtered": 0, "far": 0},
        "networks": {
            "members": [_motion(old, f"{at}members.{k}.", each) for k, each in enumerate(graphs)],
            "skew": _picked(state, at + "skew.", "lowest", "highest", bend="s"),
        },
        "fits": {},
        "blends": [_picked(state, f"{at}mixtures.{k}.", *blend) for k in (0, 1)],
        "history": _picked(state, at + "history.", *history),
        "interval": _picked(state, at + "interval.", *interval, usual_age="usual"),
    }


def _graphs(old: Record, inputs: int, each: int, units: int) -> list[_Layers]:
    """The layers of each of a head's networks, which has `each` features for each input."""
    if old["law"] is not None:
        widths = [units] if old["hidden"] is None else old["hidden"]
        hidden, last = _stacked(widths, np.arange(inputs), inputs)
        return [[*hidden, (1, np.append(np.arange(inputs), last))]]
    graphs, features = [], _LEADING + np.arange(inputs * each).reshape(inputs, each)
    for member in old["members"]:
        labels = np.arange(_OFFSETS, _LEADING if member["follows"] else _OFFSETS)
        widths = [round(member["units"] * units)] if old["hidden"] is None else old["hidden"]
        seen = np.append(labels[:1], features[:, ::2] if member["memory"] > 1 else features[:, 0])
        hidden, last = _stacked(widths if member["units"] else [], seen, _LEADING + features.size)
        direct = features.ravel() if member["memory"] else features[:, 0]
        graphs.append([*hidden, (1, np.concatenate([np.arange(_OFFSETS), labels, direct, last]))])
    return graphs


def _stacked(widths: list[int], sources: NDArray[Any], first: int) -> tuple[_Layers, NDArray[Any]]:
    """Hidden layers that feed each other from neuron `first` on, and the last one's neurons."""
    layers, neurons = [], np.zeros(0, int)
    for width in widths:
        layers.append((width, sources))
        sources = neurons = first + np.arange(width)
        first += width
    return layers, neurons


def _motion(old: Record, at: str, layers: _Layers) -> Record:
    state, order, offset = old["state"], [], 0
    for width, sources in layers:  # a layer was stored by source if it was wide, or filled lanes
        places = offset + np.arange(width * (sources.size + 1)).reshape(width, -1)
        order.append(
            (places.T if width > places.shape[1] or width % _LANES == 0 else places).ravel()
        )
        offset += places.size
    stored = np.concatenate(order)
    motion: Record = {"layers": [{"width": width, "sources": sources} for width, sources in layers]}
    motion["time"] = state[at + "time"]
    for name in "weights", "velocity", "derivatives":
        if at + name in state:
            if state[at + name].shape[-1] != stored.size:
                raise ValueError(f"{at}{name} does not fit the model")
            motion[name] = state[at + name][..., np.argsort(stored)]
    if at + "started" in state:
        motion |= _picked(
            state, at, "neurons", "neuron_velocity", "started", multipliers="implicit.u"
        )
        motion |= {"scales": np.zeros_like(motion["neurons"]), "coasted": 0.0}
    if at + "covariance.entries" in state:
        block = old["law"] and old["law"]["settings"].get("block")
        block = block or (_WHOLE if stored.size <= _WHOLE else _BLOCK)
        motion["covariance"] = _blocks(state[at + "covariance.entries"], stored, block)
    return motion


def _blocks(entries: NDArray[Any], stored: NDArray[Any], block: int) -> list[Record]:
    """Blocks were counted from the end, and kept as strips of eight rows up to the diagonal."""
    blocks, offset = [], 0
    for stop in range(stored.size % block or block, stored.size + 1, block):
        size = min(stop, block)
        matrix = np.zeros((size, size))
        for row in range(0, size, _LANES):
            end = min(row + _LANES, size)
            count = (end - row) * end
            matrix[row:end, :end] = entries[offset : offset + count].reshape(end - row, end)
            offset += math.ceil(count / _LANES) * _LANES
        lower = matrix[np.tri(size, dtype=bool)]
        blocks.append({"weights": stored[stop - size : stop], "lower": lower})
    if offset != entries.size:
        raise ValueError("a covariance does not fit the model")
    return blocks


def _state(old: Record, features: Record, agent: Record, targets: int, width: int) -> Record:
    """The labels learned so far are settled, as there is no snapshot from before them."""
    clock = _picked(old, "clock.", "spacing", "rows", last_time="now", gap_count="gaps")
    clock |= _picked(old, "clock.", gaps="latest", sorted_gaps="ascending")
    clock["devices"] = np.array([[clock["last_time"], clock["last_time"], clock["rows"]]], float)
    numbers, rows, entries = _ledger(old, targets)
    none = np.zeros(entries["row"].size)
    entries |= {"device": none, "weight": none + 1, "window": none, "mean": none - 1}
    entries["means"] = np.zeros((0, width))
    labelled = np.isin(numbers, entries["row"]).astype(float)
    zeros, first = np.zeros(len(rows)), 1 + targets
    gaps, spacings = np.diff(rows[:, 0], prepend=rows[:1, 0]), zeros + clock["spacing"]
    return {
        "clock": clock,
        "features": features,
        "agent": agent,
        "rows": {"number": numbers, "time": rows[:, 0], "gap": gaps, "spacing": spacings}
        | {"kind": zeros, "labelled": labelled, "needed": labelled}
        | {"stopped": zeros, "device": zeros}
        | {"features": rows[:, first : first + width], "notes": rows[:, first + width :]}
        | {"ring": len(old["recent.records"]), "limit": old["recent.limit"]},
        "labels": entries
        | {"limit": old["pending.limit"], "turns": 0, "turns_seen": -1}
        | {"learned": old["labels"], "missed": old["missed"]},
        "snapshots": [
            {"rows": clock["rows"], "turns": 0, "agent": agent if clock["rows"] else None}
        ],
    }


def _ledger(old: Record, targets: int) -> tuple[NDArray[Any], NDArray[Any], Record]:
    """The rows' numbers, the rows, and the entries.

    A row was its time, labels, features and notes. The latest were in a ring, and each label that
    waited had its own copy of its row, with a ticket: when it is known, its arrival, and a flag.
    """
    count, ring = old["recent.count"], old["recent.records"]
    numbers = np.arange(max(count - len(ring), 0), count)
    recent, first = ring[numbers % len(ring)], 1 + targets
    if not 0 <= old["pending.count"] <= len(old["pending.slots"]):
        raise ValueError("its counts and indices disagree")
    slots = old["pending.slots"][: old["pending.count"]]
    slots = slots[np.argsort(old["pending.tickets"][slots, 1])]
    waiting, tickets = old["pending.records"][slots], old["pending.tickets"][slots]

    learned, own = recent[:, 1:first].copy(), np.full(len(waiting), math.nan)
    for k, row in enumerate(waiting):
        low, high = (np.searchsorted(recent[:, 0], row[0], side) for side in ("left", "right"))
        alike = [
            i for i in range(low, high) if np.array_equal(recent[i, first:], row[first:], True)
        ]
        if alike:
            i = max(alike, key=lambda i: np.array_equal(learned[i], row[1:first], True))
            own[k], learned[i, ~np.isnan(row[1:first])] = numbers[i], math.nan
    gone = np.flatnonzero(np.isnan(own))
    gone = gone[np.argsort(waiting[gone, 0], kind="stable")]
    own[gone] = count - len(recent) - gone.size + np.arange(gone.size)

    settled = np.flatnonzero(~np.isnan(learned).all(axis=1))
    times = np.append(recent[settled, 0], waiting[:, 0])
    unknown, postponed = np.full(times.size, math.nan), np.append(0.0 * settled, tickets[:, 2]) > 0
    entries = {
        "row": np.append(numbers[settled], own),
        "row_time": times,
        "sampled": times,
        "known_at": np.append(recent[settled, 0], tickets[:, 0]),
        "manner": np.where(postponed, _POSTPONED, _LATE),
        "by_call": np.zeros(times.size),
        "turn": np.repeat([-1.0, math.inf], [settled.size, len(waiting)]),
        "learned_at": unknown,
        "learned_spacing": unknown,
        "values": np.concatenate([learned[settled], waiting[:, 1:first]]),
    }
    return np.append(own[gone], numbers), np.concatenate([waiting[gone], recent]), entries
