"""An answer's flags as a status and a reason in words."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.mixture import flags as named
from leastaction.mixture.head import TRAINED
from leastaction.mixture.inputs import signs
from leastaction.native.state import Floats

_NAMES = {
    named.OK: "ok",
    named.STALE: "stale",
    named.UNTRAINED: "untrained",
    named.NOVEL: "novel",
    named.SUSPECT: "suspect",
    named.IS_FROZEN: "frozen",
    named.IS_MISSING: "missing",
}
_REASONS = {
    "untrained": f"fewer than {TRAINED} labels have been learned",
    "stale": "the last label is far older than usual",
    "stopped": "the row is not valid",
}
_FAULTS = {
    signs.MISSING: "no value",
    signs.FROZEN: "stuck",
    named.PINNED: "stuck at a far value",
    signs.STILL: "hardly moves",
    signs.NOISY: "far noisier than usual",
    signs.LEAPT: "has leapt far away",
    signs.ASTRAY: "unlike the inputs that it follows",
    named.UNTESTED: "unlike the labelled rows",
}


class _Answer(NamedTuple):
    prediction: Any
    lower: Any
    upper: Any
    status: str
    reason: str


class Assessment(_Answer):
    """An answer for one row, and how far it can be trusted. A class has no interval.

    It is a tuple of `prediction`, `lower`, `upper`, `status` and `reason`. With a specification,
    it also has `p_off_spec`, which is NaN while the interval is infinite.
    """

    p_off_spec: Any = None


def in_words(flags: Floats, inputs: Sequence[Hashable]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's status and reason, given each input's name. A stopped row's flags are NaN."""
    status, reason = np.full(len(flags), "ok", object), np.full(len(flags), "", object)
    raised = np.flatnonzero(flags[:, named.STATUS] != named.OK)
    if raised.size:
        # Flags last for many rows, so only the first of each run is put into words.
        codes = np.nan_to_num(flags[raised], nan=-1).astype(int)
        begins = np.append(True, (codes[1:] != codes[:-1]).any(axis=1))
        words = np.array([_of_row(row, inputs) for row in codes[begins].tolist()], object)
        status[raised], reason[raised] = words[np.cumsum(begins) - 1].T
    return status, reason


def _of_row(flags: list[int], inputs: Sequence[Hashable]) -> tuple[str, str]:
    status, count = _NAMES.get(flags[named.STATUS], "stopped"), flags[named.BLAMED]
    if count <= 0:
        return status, _REASONS[status]
    blamed = [divmod(code, named.CAUSES) for code in flags[named.FIRST_BLAMED :][:count]]
    parts = [
        f"{words}: {', '.join(dict.fromkeys(names))}"
        for fault, words in _FAULTS.items()
        if (names := [str(inputs[i]) for i, own in blamed if own == fault])
    ]
    more = f"; and {count - len(blamed)} more" if count > len(blamed) else ""
    return status, "; ".join(parts) + more
