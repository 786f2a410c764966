"""Answers summed up in buckets of time, so that a chart of any length has few records to read.

A bucket's width is a power of two, and it begins at a multiple of that. So it holds the same rows
whenever it is asked for, and is made of whole narrower buckets.
"""

import sqlite3
from itertools import pairwise

import numpy as np

from leastaction.monitor.trace import LOWER, PREDICTION, UPPER, Trace
from leastaction.native.state import Floats
from leastaction.serve.history.tables import blobs_of, stacked

# From the best to the worst.
RANKED = "ok", "stopped", "untrained", "stale", "novel", "suspect", "missing", "frozen"
# A bucket's columns: its first and last times, its rows, the longest gap between two of them and
# the worst status. Each target then has its least and most prediction, and its interval's ends.
FIRST, LAST, ROWS, GAP, STATUS, TARGETS = range(6)
OF_TARGET = "least", "most", "lower", "upper"

_STORED = 0.0, 2.0**8, 2.0**12, 2.0**16, 2.0**20  # widths; 0 stands for the rows themselves
_RANKS = {name: rank for rank, name in enumerate(RANKED)}


def refresh(database: sqlite3.Connection, series: int, targets: int, times: Floats) -> None:
    """Work out again the buckets that hold these times."""
    for finer, width in pairwise(_STORED):
        places = np.unique(times // width)
        for run in np.split(places, np.flatnonzero(np.diff(places) > 16) + 1):
            start, end = run[0] * width, (run[-1] + 1) * width
            table = _merged(_read(database, series, targets, finer, start, end), width)
            database.execute(
                "DELETE FROM buckets WHERE series = ? AND width = ? AND start >= ? AND start < ?",
                [series, width, start, end],
            )
            starts = (table[:, FIRST] // width * width).tolist()
            database.executemany(
                "INSERT INTO buckets VALUES (?, ?, ?, ?)",
                ((series, width, *own) for own in zip(starts, blobs_of(table), strict=True)),
            )


def between(
    database: sqlite3.Connection, series: int, targets: int, start: float, end: float, most: int
) -> tuple[float, Floats]:
    """The width that parts this stretch in about `most` or fewer, and the buckets with rows."""
    least = max((end - start) / most, 4 * np.spacing(max(abs(start), abs(end), 1e-9)))
    width = float(2.0 ** np.ceil(np.log2(least)))
    stored = max(each for each in _STORED if each <= width)
    start, end = start // width * width, (end // width + 1) * width
    return width, _merged(_read(database, series, targets, stored, start, end), width)


def _read(
    database: sqlite3.Connection, series: int, targets: int, width: float, start: float, end: float
) -> Floats:
    if width:
        found = database.execute(
            """SELECT numbers FROM buckets WHERE series = ? AND width = ?
            AND start >= ? AND start < ? ORDER BY start""",
            [series, width, start, end],
        )
        return stacked([blob for (blob,) in found], TARGETS + targets * len(OF_TARGET))
    rows = database.execute(
        """SELECT numbers, status FROM answers WHERE series = ? AND t >= ? AND t < ?
        AND drawn AND NOT undone ORDER BY t""",
        [series, start, end],
    ).fetchall()
    table = stacked([blob for blob, _ in rows], Trace.width(targets))
    trace = Trace.of(targets, None, table, [(status, "") for _, status in rows])
    said = trace.said[:, :, [PREDICTION, PREDICTION, LOWER, UPPER]]
    said = np.where(np.isfinite(said), said, np.nan).reshape(len(rows), targets * len(OF_TARGET))
    ranks, t = [_RANKS[status] for _, status in rows], trace.times
    return np.column_stack([t, t, np.ones_like(t), np.zeros_like(t), ranks, said])


def _merged(table: Floats, width: float) -> Floats:
    if not len(table):
        return table
    begins = np.diff(table[:, FIRST] // width, prepend=-np.inf) > 0
    gaps = np.where(begins, 0.0, table[:, FIRST] - np.roll(table[:, LAST], 1))
    table[:, GAP] = np.maximum(table[:, GAP], gaps)
    starts = np.flatnonzero(begins)
    merged: Floats = np.fmax.reduceat(table, starts)
    lows = [FIRST, *range(TARGETS, table.shape[1], 2)]
    merged[:, lows] = np.fmin.reduceat(table[:, lows], starts)
    merged[:, ROWS] = np.add.reduceat(table[:, ROWS], starts)
    return merged
