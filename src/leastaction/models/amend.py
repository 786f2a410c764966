"""Labels for rows that a model has already seen, which it may or may not have had then."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.engine.waiting import Pending
from leastaction.native.compiler import Entry
from leastaction.native.state import Floats


def amend(model: Any, t: Any, Y: NDArray[Any], known_at: Any, *, exact: bool) -> int:
    """Queue the labels that recent rows still lack, until `known_at`, and count them.

    Each is for the last row at or before its time or, if `exact`, for the only row at its time.
    The first to be given for a row wins.
    """
    stream, count = model._stream, model._stream.agent.label_count
    size, end = len(stream.recent.records), stream.recent.count
    slots = np.arange(max(end - size, 0), end) % size
    times, wanted = stream.recent.records[slots, 0], model._timeline.floats("t", t)
    last = np.searchsorted(times, wanted, side="right") - 1
    first = np.searchsorted(times, times[last])
    rows = np.flatnonzero((last >= 0) & (not exact or (times[last] == wanted) & (first == last)))

    # Rows that share a time share their labels, so that none is learned with two of them.
    had = np.cumsum(~np.isnan(stream.recent.records[slots, 1 : 1 + count]), axis=0)
    had = np.vstack([np.zeros(count), had])
    lacking = had[last[rows] + 1] == had[first[rows]]
    rows, lacking = rows[lacking.any(axis=1)], lacking[lacking.any(axis=1)]
    if not rows.size:
        return 0
    given = model._encode(model._read_labels(Y[rows], rows.size, single=False))
    given, due = np.where(lacking, given, np.nan), model._timeline.floats("known_at", known_at)
    kept = ~np.isnan(given).all(axis=1)
    rows, given, added = rows[kept], given[kept], 0
    for row in np.unique(last[rows]):
        own = np.flatnonzero(last[rows] == row)
        present = ~np.isnan(given[own])
        targets = np.flatnonzero(present.any(axis=0))
        chosen = own[present.argmax(axis=0)[targets]]
        _queue(stream, slots[row], targets, given[chosen, targets], due[rows[chosen]].max())
        added += targets.size
    return added


def _queue(stream: Any, slot: int, targets: Any, labels: Any, known_at: float) -> None:
    record = stream.recent.records[slot].copy()
    record[1 : 1 + stream.agent.label_count] = np.nan
    record[1 + targets] = stream.recent.records[slot, 1 + targets] = labels
    if stream.pending.is_cramped():
        stream.pending.enlarge()
    stream.missed += not _hold(stream.pending, record, float(known_at))


@Entry
def _hold(pending: Pending, record: Floats, known_at: float) -> bool:
    return pending.hold(record, known_at, False)
