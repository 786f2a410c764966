"""Reading the history for users. Each query has a connection of its own, so no request waits."""

import math
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from leastaction.native.state import Floats
from leastaction.serve import limits
from leastaction.serve.history import buckets

_OUTAGE = 10  # spacings with no row
_POINTS = 10_000  # labels in a chart, beyond which each bucket keeps its least and its most


class Stretch(NamedTuple):
    """Times as `moments` has them, with both ends included. With no device, it is of them all."""

    start: float = -math.inf
    end: float = math.inf
    device: str | None = None


def answers(database: sqlite3.Connection, stretch: Stretch) -> str:
    """A JSON list of the replies as they were given, in the order of their rows' times."""
    found = database.execute(
        """SELECT given, undone FROM answers WHERE given IS NOT NULL AND t BETWEEN :start AND :end
        AND series IN (SELECT id FROM series WHERE device = coalesce(:device, device))
        ORDER BY t, id LIMIT :most""",
        stretch._asdict() | {"most": limits.LISTED + 1},
    )
    texts = [f'{given[:-1]},"rolled_back":true}}' if undone else given for given, undone in found]
    if len(texts) > limits.LISTED:
        raise limits.too_large("answers", limits.LISTED)
    return f"[{','.join(texts)}]"


def labels(
    database: sqlite3.Connection, stretch: Stretch, fleet: bool, unsent: bool = False
) -> list[dict[str, Any]]:
    """Each target's label of each sample as it stands, with its edits from the first.

    With `unsent`, those that only the model's file has brought are listed too.
    """
    own = "" if stretch.device is None else "AND device = :device"  # which can use the index
    cursor = database.cursor()
    cursor.row_factory = sqlite3.Row
    cursor.execute(
        f"SELECT * FROM edits WHERE t BETWEEN :start AND :end {own} ORDER BY t, device, target, id",
        stretch._asdict(),
    )
    found = []
    for (_, device, target), group in groupby(cursor, lambda x: (x["t"], x["device"], x["target"])):
        edits = list(group)
        if unsent or any(each["sent"] for each in edits):
            standing = [each for each in edits if not each["undone"]]
            now = _terms(standing[-1]) if standing else dict.fromkeys(_terms(edits[-1]))
            found.append(
                ({"device": device} if fleet else {})
                | {"time": edits[-1]["stamp"], "target": target, **now}
                | {"outcome": standing[-1]["state"] if standing else "rolled_back"}
                | {"edits": list(map(_edit, edits))}
            )
    return found


def latest_labels(
    database: sqlite3.Connection, stretch: Stretch, target: str, most: int
) -> list[dict[str, Any]]:
    """As `labels` has them and with their times `t`, for one device and target, from the last."""
    found = database.execute(
        """SELECT DISTINCT t FROM edits WHERE device = :device AND target = :target
        AND t BETWEEN :start AND :end ORDER BY t DESC LIMIT :most""",
        stretch._asdict() | {"target": target, "most": most},
    )
    if not (times := [t for (t,) in found]):
        return []
    every = labels(database, stretch._replace(start=times[-1], end=times[0]), False, True)
    own = [each for each in reversed(every) if each["target"] == target]
    return [each | {"t": t} for t, each in zip(times, own, strict=True)]


def pace(database: sqlite3.Connection, series: int | None) -> float:
    """The usual seconds between two of the latest requests with rows, or 0 if that is not known."""
    query = "SELECT came FROM answers WHERE series = ? AND NOT undone ORDER BY t DESC LIMIT 1000"
    gaps = np.diff(np.unique(database.execute(query, [series]).fetchall()))
    return float(np.median(gaps)) if gaps.size else 0.0


class Charted(NamedTuple):
    """What a chart is of."""

    series: int | None
    targets: Sequence[str]
    target: str
    spacing: float | None  # the usual time between two rows


def chart(database: sqlite3.Connection, of: Charted, stretch: Stretch, most: int) -> dict[str, Any]:
    """About `most` buckets or fewer, as columns, and the labels that stand among them.

    An open end of the stretch is that of the history. A bucket with no row is left out. One has
    `gap_before` if no row came for long before its first, and `gap_within` if that is so inside it.
    """
    ends = "SELECT t FROM answers WHERE series = ? AND NOT undone ORDER BY t {} LIMIT 1"
    found = [database.execute(ends.format(x), [of.series]).fetchone() for x in ("ASC", "DESC")]
    first, last = (row[0] if row else None for row in found)
    start = stretch.start if math.isfinite(stretch.start) else min(first or 0.0, stretch.end)
    end = stretch.end if math.isfinite(stretch.end) else max(last or 0.0, start)
    width, table = buckets.between(database, of.series or 0, len(of.targets), start, end, most)
    firsts, lasts = table[:, buckets.FIRST], table[:, buckets.LAST]
    longest = _OUTAGE * (of.spacing or math.inf)
    own = buckets.TARGETS + len(buckets.OF_TARGET) * of.targets.index(of.target)
    points = database.execute(
        """SELECT t, value, state FROM last_edits WHERE device = :device AND target = :target
        AND t BETWEEN :start AND :end AND value IS NOT NULL ORDER BY t""",
        stretch._asdict() | {"target": of.target},
    ).fetchall()
    if len(points) > _POINTS:
        groups = (list(group) for _, group in groupby(points, lambda x: x[0] // width))
        points = sorted({end(own, key=lambda x: x[1]) for own in groups for end in (min, max)})
    return {
        "extent": [first, last],
        "width": width,
        "t": (firsts // width * width).tolist(),
        "first": firsts.tolist(),
        "last": lasts.tolist(),
        "rows": table[:, buckets.ROWS].astype(int).tolist(),
        **{name: plain(table[:, own + k]) for k, name in enumerate(buckets.OF_TARGET)},
        "status": [buckets.RANKED[int(rank)] for rank in table[:, buckets.STATUS]],
        "gap_before": (firsts - np.append(firsts[:1], lasts[:-1]) > longest).tolist(),
        "gap_within": (table[:, buckets.GAP] > longest).tolist(),
        "labels": [dict(zip(("t", "value", "outcome"), row, strict=True)) for row in points],
    }


def plain(values: Floats) -> list[float | None]:
    """As JSON can hold them."""
    return [x if math.isfinite(x) else None for x in values.tolist()]


def in_utc(came: float) -> str:
    return datetime.fromtimestamp(came, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _terms(edit: sqlite3.Row) -> dict[str, Any]:
    return {"value": edit["value"], "weight": edit["weight"], "window": edit["span"]}


def _edit(edit: sqlite3.Row) -> dict[str, Any]:
    when = in_utc(edit["came"]) if edit["sent"] else None
    own = {"what": edit["outcome"], **_terms(edit), "when": when, "user": edit["user"]}
    return own | ({"rolled_back": True} if edit["undone"] else {})
