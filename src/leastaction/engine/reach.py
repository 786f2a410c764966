"""How far back a model keeps its rows, exactly and coarsely."""

import math
from typing import NamedTuple

import numpy as np

from leastaction.engine.ledger import OWNER, SAMPLED, Ledger, is_labelled
from leastaction.engine.records import NOTES

USUAL_CACHE, MOST_RECORDS = 2**17, 2**22  # numbers
DAYS, GAPS = 30, 100  # by which a label may be late: days, or usual gaps between labels
USUAL_REACH = f"{DAYS} days or {GAPS} usual gaps between labels"

_USUAL_BUFFER, _LEAST_BUFFER = 2**14, 256  # rows
_MOST_WAITING = 2**20  # labels
_LEAST_ROWS, _MOST_ROWS = 512, 8192  # between two marks
_MARGIN, _LATEST = 1.1, 2000  # a factor on the reach; and the labels whose gaps count


class Reach(NamedTuple):
    """A buffer below the usual one is a hard limit, with nothing kept beyond it."""

    rows: int  # the least that are kept raw
    snapshots: int  # the least rows between two of them
    waiting: int  # the most labels that may wait
    hard: bool

    @classmethod
    def of(cls, buffer: int | None, notes: int, numbers: int, *, halved: bool) -> "Reach":
        """The usual buffer is shorter for rows with many notes and other numbers.

        Snapshots are half a buffer apart. If `halved`, only so many rows stay raw by default.
        """
        usual = max(min(_USUAL_BUFFER, MOST_RECORDS // (NOTES + notes + numbers)), _LEAST_BUFFER)
        hard, snapshots = (buffer or usual) < usual, max((buffer or usual) // 2, _LEAST_ROWS)
        waiting = buffer if buffer and hard else max(buffer or 0, _MOST_WAITING)
        return cls(buffer or (usual // 2 if halved else usual), snapshots, waiting, hard)

    @property
    def period(self) -> int:
        """The rows between two marks."""
        return min(self.snapshots, _MOST_ROWS)

    @property
    def kept(self) -> int:
        """The raw rows that stay at a mark. With frequent labels, the older snapshot needs them."""
        return max(self.rows, (2 * math.ceil(self.snapshots / self.period) - 1) * self.period)

    def time(self, ledger: Ledger) -> float:
        """For how long rows are kept coarsely. Times that are plain numbers count as seconds."""
        if self.hard:
            return -math.inf
        latest = ledger.held[-_LATEST:]
        latest = latest[is_labelled(latest)]
        latest = latest[np.lexsort((latest[:, SAMPLED], latest[:, OWNER]))]
        gaps = np.diff(latest[:, SAMPLED])[np.diff(latest[:, OWNER]) == 0]
        gaps = gaps[gaps > 0]
        usual = max(np.median(gaps), gaps.mean()) if gaps.size >= 3 else math.inf
        return float(_MARGIN * max(DAYS * 86_400.0, GAPS * usual))
