"""The ring of rows and the labels of format 2, as the ledger and the marks of format 3."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.schema import Record

Array = NDArray[Any]

_HEADER = "number", "time", "gap", "spacing", "labelled", "needed", "stopped", "device"
_ENTRY = (
    *("row", "row_time", "sampled", "known_at", "manner", "by_call", "turn", "learned_at"),
    *("learned_spacing", "device", "weight", "window", "mean"),
)
_BLOCK = 5  # numbers before a block's inputs


def are_recent(state: Record) -> Array:
    """Which of the rows were in the ring."""
    return np.asarray(state["rows"]["number"] >= state["clock"]["rows"] - state["rows"]["ring"])


def with_ledger(state: Record, inputs: Array, features: Record, count: int) -> Record:
    """A whole state, given each row's inputs, and the features before the ring's first row."""
    rows, labels, recent = state["rows"], state["labels"], are_recent(state)
    heads = np.column_stack([*(rows[name] for name in _HEADER), rows["notes"]])
    first, earliest = state["clock"]["rows"] - int(recent.sum()), rows["time"][recent][:1]
    means, has = np.pad(labels["means"], ((0, 0), (heads.shape[1], 0))), labels["mean"] >= 0
    own = heads[np.searchsorted(rows["number"], labels["row"][has])]
    means[labels["mean"][has].astype(int), : heads.shape[1]] = own
    records = {
        "first": first,
        "count": state["clock"]["rows"],
        "began": -np.inf if first else float(rows["time"].min(initial=np.inf)),
        "rebuilt": state["clock"]["now"] if count else -np.inf,
        "rows": np.c_[heads, inputs][recent],
        "older": np.c_[heads, rows["features"]][~recent],
    }
    ledger = {
        "records": records,
        "entries": np.column_stack([*(labels[name] for name in _ENTRY), labels["values"]]),
        "count": len(labels["values"]),
        "means": means,
        "mean_count": len(labels["means"]),
        "turns": labels["turns"],
        "learned": labels["learned"],
        "missed": np.array([labels["missed"], 0, 0]),
        "forgotten": float(np.nextafter(earliest[0], -np.inf)) if first else -np.inf,
    }
    return {name: value for name, value in state.items() if name not in ("rows", "labels")} | {
        "ledger": ledger,
        "ramp": None,
        "turns_seen": labels["turns_seen"],
        "exact_from": state["clock"]["rows"] + 1,
        "awaited": np.inf,
        "marks": [{"clock": _clock_before(state, first), "features": features, "inputs": count}],
        "blocks": np.zeros((0, _BLOCK + inputs.shape[1])),
    }


def _clock_before(state: Record, first: int) -> Record:
    """As it was before the ring's first row, but for the spacing, which is the present one."""
    clock, rows, recent = state["clock"], state["rows"], are_recent(state)
    devices = clock["devices"].copy()
    for row in np.flatnonzero(recent)[::-1].tolist():
        own, gap = devices[int(rows["device"][row])], rows["gap"][row]
        own[2] -= 1
        own[:2] = rows["time"][row] - gap if own[2] else np.nan
    return {**clock, "rows": first, "devices": devices}
