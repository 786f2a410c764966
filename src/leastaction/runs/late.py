"""Which rows from before a model's last it has seen, and which it lacks and can still take.

Files and the service both ask here. A file's other rows are left out, and a request's are refused.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.handle import BEYOND, NEW, OTHER, Handle, labelled
from leastaction.tables.batches import Batch, Seen, blanks, taken
from leastaction.tables.place import Place, quoted
from leastaction.tables.values.inputs import CALENDAR
from leastaction.tables.values.times import ticks_of, times_of
from leastaction.tables.values.zones import REPEATED, may_come_twice

# What becomes of such a row. A `coarse` one is taken too, but is too old to be answered.
KINDS = "seen", "taken", "coarse", "other_inputs", "before_first_row"
LACKING = "taken", "coarse"
FORGOTTEN = "forgotten"  # the model no longer holds the rows of that time, so it cannot tell


def kinds_of(model: Handle, rows: Batch, loose: Sequence[str] = ()) -> NDArray[np.str_]:
    """One of `KINDS` or `FORGOTTEN` for each row. In `loose` inputs, missing agrees with all."""
    own = [k for k, name in enumerate(rows.names) if name not in (*CALENDAR, *rows.relative)]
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
    """Rows from before the model's last, in stretches of one kind."""

    stretches: list[tuple[str, Batch]]
    lacking: list[Batch]  # the stretches that the model is to take, as it is to take them
    misplaced: list[Any]  # the times of rows that the model has in the other pass of their hour

    @classmethod
    def of(cls, model: Handle, seen: Seen, filled: Any) -> "Compared":
        """`filled` is the time of the last row that this run took, which more rows may share."""
        rows = seen.rows
        kinds = _once_taken(model, rows) if seen.lacking else kinds_of(model, rows, seen.loose)
        kinds[kinds == FORGOTTEN] = "seen"
        misplaced = _in_other_pass(model, seen, np.flatnonzero(kinds != "seen"))
        kinds[misplaced] = "seen"
        if filled is not None:
            kinds = np.where(rows.t == filled, _once_taken(model, rows), kinds)
        edges = [0, *(np.flatnonzero(kinds[1:] != kinds[:-1]) + 1).tolist(), len(kinds)]
        stretches = [(str(kinds[a]), rows.part(slice(a, b))) for a, b in pairwise(edges)]
        lacking = [_unheld(model, x) for kind, x in stretches if kind in LACKING]
        return cls(stretches, lacking, list(rows.t[misplaced]))

    def check_hours(self, model: Handle, before: str, file: str) -> None:
        """With no zone, refuse unseen rows that begin where the clocks may have gone back.

        `before` is the kind of the row before these.
        """
        for kind, rows in self.stretches:
            begins = kind != before and kind in (*LACKING, "other_inputs")
            if begins and may_come_twice(rows.t[0], model.model.spacing):
                raise Place(file, rows.lines[0]).error(f"{quoted(str(rows.stamps[0]))} {REPEATED}")
            before = kind


def revise_following(model: Handle, lacking: Sequence[tuple[int, Batch]]) -> None:
    """Before a model takes some devices' late rows, take their rises from the rows after them."""
    cells = []
    for device, rows in lacking:
        for k, name in enumerate(rows.relative if rows.following is not None else ()):
            times, values = taken(rows.following, (slice(None), k)).T
            own = np.isfinite(times) & ~np.isin(times, ticks_of(rows.t))
            later = zip(times_of(times[own], rows.t), values[own], strict=True)
            cells += [(device, time, name, value) for time, value in later]
    model.revise(cells)


def _in_other_pass(model: Handle, seen: Seen, unseen: NDArray[np.intp]) -> NDArray[np.intp]:
    """Those of the `unseen` rows that the model has, in the other pass of an hour."""
    rows = seen.rows
    if seen.clock is None or not unseen.size:
        return unseen[:0]
    other = seen.clock.other_pass(rows.t[unseen])
    if not (twice := other != rows.t[unseen]).any():
        return unseen[:0]
    moved = rows._replace(t=other[twice], X=rows.X[unseen[twice]])
    return np.asarray(unseen[twice][kinds_of(model, moved, seen.loose) == "seen"])


def _unheld(model: Handle, rows: Batch) -> Batch:
    """Without the lab's results that the model has already. Those find their rows by themselves."""
    if rows.sampled is None:
        return rows
    given = np.flatnonzero(labelled(rows.Y).any(axis=1))
    held = [row for row in given.tolist() if model.sample(rows.sampled[row]).has_label]
    Y = rows.Y.copy()
    Y[held] = blanks(Y, len(held))
    return rows._replace(Y=Y)
