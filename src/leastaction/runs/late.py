"""Which of a table's rows from before a model's last it lacks, and so can be back-filled."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leastaction.models.handle import BEYOND, NEW, OTHER, Handle, labelled
from leastaction.tables.batches import Batch, Seen, blanks
from leastaction.tables.values.inputs import CALENDAR

# What becomes of such a row. A `coarse` one is taken too, but is too old to be answered.
KINDS = "seen", "taken", "coarse", "other_inputs", "before_first_row"
LACKING = "taken", "coarse"


class Compared(NamedTuple):
    """Those rows in stretches of one kind."""

    stretches: list[tuple[str, Batch]]
    lacking: list[Batch]  # the stretches that the model is to take, as it is to take them

    @classmethod
    def of(cls, model: Handle, seen: Seen, filled: Any) -> "Compared":
        """`filled` is the time of the last row that this run took, which more rows may share."""
        rows, times = seen.rows, model.timeline.floats("t", seen.rows.t)
        own = [k for k, name in enumerate(rows.names) if name not in CALENDAR]
        found = model.compare(rows.t, rows.X[:, own], [rows.names[k] for k in own], seen.loose)
        new = found == NEW if filled is None else (found == NEW) | (rows.t == filled)
        early = (found == BEYOND) & (times < model.began)
        kinds = np.select(
            [new & (times >= model.first_exact), new, found == OTHER, early], [1, 2, 3, 4]
        )
        edges = [0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(kinds)]
        stretches = [(KINDS[kinds[a]], rows.part(slice(a, b))) for a, b in pairwise(edges)]
        return cls(stretches, [_unheld(model, x) for kind, x in stretches if kind in LACKING])


def _unheld(model: Handle, rows: Batch) -> Batch:
    """Without the lab's results that the model has already. Those find their rows by themselves."""
    if rows.sampled is None:
        return rows
    given = np.flatnonzero(labelled(rows.Y).any(axis=1))
    held = [row for row in given.tolist() if model.sample(rows.sampled[row]).has_label]
    Y = rows.Y.copy()
    Y[held] = blanks(Y, len(held))
    return rows._replace(Y=Y)
