"""An answer's flags as a status and a reason in words."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.mixture import signs, watch
from leastaction.native.state import Floats

_NAMES = {
    watch.OK: "ok",
    watch.STALE: "stale",
    watch.UNTRAINED: "untrained",
    watch.NOVEL: "novel",
    watch.IS_FROZEN: "frozen",
    watch.IS_MISSING: "missing",
}
_REASONS = {
    "untrained": f"fewer than {watch.TRAINED} labels have been learned",
    "stale": "the last label is far older than usual",
    "stopped": "the row is not valid",
}
_FAULTS = {
    signs.MISSING: "no value",
    signs.FROZEN: "stuck",
    signs.WILD: "wild value",
    watch.BEYOND: "outside the range of the labelled rows",
    signs.FAR: "far from usual operation",
    signs.BACK: "only just back in usual operation",
}


class Assessment(NamedTuple):
    """An answer for one row, and how far it can be trusted. A class has no interval."""

    prediction: Any
    lower: Any
    upper: Any
    status: str
    reason: str


def in_words(flags: Floats, inputs: Sequence[Hashable]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's status and reason, given each input's name. A stopped row's flags are NaN."""
    status, reason = np.full(len(flags), "ok", object), np.full(len(flags), "", object)
    raised = np.flatnonzero(flags[:, watch.STATUS] != watch.OK)
    if raised.size:
        # Flags last for many rows, so only the first of each run is put into words.
        codes = np.nan_to_num(flags[raised], nan=-1).astype(int)
        begins = np.append(True, (codes[1:] != codes[:-1]).any(axis=1))
        words = np.array([_of_row(row, inputs) for row in codes[begins].tolist()], object)
        status[raised], reason[raised] = words[np.cumsum(begins) - 1].T
    return status, reason


def _of_row(flags: list[int], inputs: Sequence[Hashable]) -> tuple[str, str]:
    status, count = _NAMES.get(flags[watch.STATUS], "stopped"), flags[watch.BLAMED]
    if count <= 0:
        return status, _REASONS[status]
    blamed = [divmod(code, watch.FAULTS) for code in flags[watch.FIRST_BLAMED :][:count]]
    parts = [
        f"{words}: {', '.join(dict.fromkeys(names))}"
        for fault, words in _FAULTS.items()
        if (names := [str(inputs[i]) for i, own in blamed if own == fault])
    ]
    more = f"; and {count - len(blamed)} more" if count > len(blamed) else ""
    return status, "; ".join(parts) + more
