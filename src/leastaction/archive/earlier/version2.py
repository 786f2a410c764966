"""Records of format version 2, as those of version 3. None stands for a field that starts anew."""

from typing import Any

import numpy as np

from leastaction.archive.earlier import conditions, heads2, inputs2, pulses, rows2
from leastaction.archive.schema import Record

_LATE = 1
_OF_A_ROW = "number", "device", "stopped"
_BELIEFS = {  # for a default model from version 1, which had no Green law
    "medians": [0.25, 0.6, 0.15, 0.1, 50.0, 0.1, 2.0, 0.1, 30.0, 0.12],
    "favours": [1.2, -0.7, 0.3],
    "falls": [0.1, 0.5],
    "deviations": [1.5, 1.5, 1.5, 0.5],
}


def migrated(old: Record) -> Record:
    """The record of a model or a fleet."""
    if old["kind"] == "Fleet":
        devices = old["devices"]
        if "numbered" not in old:
            devices = [[name, migrated(model)] for name, model in devices]
        else:
            devices = [[*device[:2], conditions.migrated(device[2])] for device in devices]
        return old | {"template": migrated(old["template"]), "devices": devices}
    old = old | {"source": conditions.migrated(old["source"])}
    if old["kind"] == "Learner":
        state = _state(old["state"], {}, _bare)
        return old | {"state": rows2.with_ledger(state, state["rows"]["features"], {}, 0)}
    recipe = {name: old["recipe"][name] for name in ("hidden", "seed", "members", "shared")}
    recipe["beliefs"] = (
        old["recipe"]["beliefs"] if old["law"] else old["recipe"]["beliefs"] or _BELIEFS
    )
    recipe["constants"] = old["recipe"]["constants"]
    old = _with_knowledge(old)
    if old["state"] is None:
        return old | {"recipe": recipe}
    old = pulses.joined(old)
    inputs, state = inputs2.Inputs(old), old["state"]
    new = _state(state, inputs.features(), lambda agent: heads2.agent(agent, old, inputs))
    new["rows"]["features"] = inputs.of_rows(state["rows"]["features"])
    new["rows"]["notes"] = heads2.notes(state["rows"]["notes"], old)
    new["labels"]["means"] = inputs.of_rows(state["labels"]["means"])
    if (halt := state["features"]["halt"])["rows"]:
        # Version 2 would have forgotten these rows once the inputs came back.
        new["rows"]["stopped"][new["rows"]["number"] >= halt["first_row"]] = 1.0
        new["clock"]["devices"][0, 1], new["outdated"] = halt["left_at"], True
    _keep_features_of_waiting(new["rows"], new["labels"])
    features, shape = new["rows"]["features"], old["shape"]
    raw = np.full((len(features), shape["width"]), np.nan)
    raw[:, shape["columns"]] = inputs.values(features)
    recent = rows2.are_recent(new)
    first = inputs.before(features[recent], {k: new["rows"][k][recent] for k in _OF_A_ROW})
    return old | {"recipe": recipe, "state": rows2.with_ledger(new, raw, first, inputs.count)}


def _with_knowledge(old: Record) -> Record:
    """All that a model could be told was the bounds, which were those of every target."""
    new = {name: value for name, value in old.items() if name != "bounds"}
    nothing = {"spec": [], "base": [], "signs": [], "dropped": (), "ramp": 0.0, "ahead": 0.0}
    nothing |= {"derived": [], "excluded": []}
    new["knowledge"] = nothing | {"bounds": [[None, old["bounds"]]] if old.get("bounds") else []}
    return new | {"misses": []} if old["kind"] == "Regressor" else new


def _keep_features_of_waiting(rows: Record, labels: Record) -> None:
    """Those that would be worked out again are only near to them, so each label takes its own."""
    own = np.isinf(labels["turn"]) & (labels["mean"] < 0) & (labels["manner"] == _LATE)
    features = rows["features"][np.searchsorted(rows["number"], labels["row"][own])]
    labels["mean"] = np.where(own, len(labels["means"]) + np.cumsum(own) - 1, labels["mean"])
    labels["means"] = np.vstack([labels["means"], features])


def _state(old: Record, features: Record, agent: Any) -> Record:
    clock = old["clock"]
    return old | {
        "clock": {name: clock[name] for name in ("spacing", "rows", "devices")}
        | {"now": clock["last_time"], "gaps": clock["gap_count"]}
        | {"latest": clock["gaps"], "ascending": clock["sorted_gaps"]},
        "features": features,
        "agent": agent(old["agent"]),
        "rows": {name: value for name, value in old["rows"].items() if name != "kind"},
        "snapshots": [
            each | {"agent": each["agent"] and agent(each["agent"])} for each in old["snapshots"]
        ],
        "outdated": False,
    }


def _bare(old: Record) -> Record:
    forces = {"trace": old["coherence_trace"], "followed": old["coherence_time"]}
    forces["written"] = {"previous": old["previous"]}
    return {"largest": old["largest"], "motion": heads2.motion(old["network"]), "forces": forces}
