"""Which rows from before a model's last it has seen, and which it lacks and can still take.

Files and the service both ask here. A file's other rows are left out, and a request's are refused.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.handle import BEYOND, NEW, OTHER, Handle, labelled
from leastaction.tables.batches import Batch, Seen, blanks
from leastaction.tables.values.inputs import CALENDAR

# What becomes of such a row. A `coarse` one is taken too, but is too old to be answered.
KINDS = "seen", "taken", "coarse", "other_inputs", "before_first_row"
LACKING = "taken", "coarse"
FORGOTTEN = "forgotten"  # the model no longer holds the rows of that time, so it cannot tell


def kinds_of(model: Handle, rows: Batch, loose: Sequence[str] = ()) -> NDArray[np.str_]:
    """One of `KINDS` or `FORGOTTEN` for each row. In `loose` inputs, missing agrees with all."""
    own = [k for k, name in enumerate(rows.names) if name not in CALENDAR]
    found = model.compare(rows.t, rows.X[:, own], [rows.names[k] for k in own], loose)
    early = model.timeline.floats("t", rows.t) < model.began
    return np.select(
        [found == NEW, found == OTHER, (found == BEYOND) & early, found == BEYOND],
        [_once_taken(model, rows), "other_inputs", "before_first_row", FORGOTTEN],
        "seen",
    )


def _once_taken(model: Handle, rows: Batch) -> NDArray[np.str_]:
    """The kind that each row has if the model lacks it."""
    return np.where(model.timeline.floats("t", rows.t) >= model.first_exact, "taken", "coarse")


class Compared(NamedTuple):
    """A file's rows from before the model's last, in stretches of one kind."""

    stretches: list[tuple[str, Batch]]
    lacking: list[Batch]  # the stretches that the model is to take, as it is to take them

    @classmethod
    def of(cls, model: Handle, seen: Seen, filled: Any) -> "Compared":
        """`filled` is the time of the last row that this run took, which more rows may share."""
        rows, kinds = seen.rows, kinds_of(model, seen.rows, seen.loose)
        kinds[kinds == FORGOTTEN] = "seen"
        if filled is not None:
            kinds = np.where(rows.t == filled, _once_taken(model, rows), kinds)
        edges = [0, *(np.flatnonzero(kinds[1:] != kinds[:-1]) + 1).tolist(), len(kinds)]
        stretches = [(str(kinds[a]), rows.part(slice(a, b))) for a, b in pairwise(edges)]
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
