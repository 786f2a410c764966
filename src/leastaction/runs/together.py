"""The seats of devices that share one model, whose rows go through it in the order of time."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from leastaction.errors import InputError
from leastaction.fleet.shared import with_advice
from leastaction.models.answers import Answers
from leastaction.models.handle import BEYOND, Handle
from leastaction.native.state import Floats, Ints
from leastaction.runs.merging import merged
from leastaction.runs.seats import RowOutcome, Seat, answer, backfill
from leastaction.tables.batches import Batch, Item, Results, Revision
from leastaction.tables.spelling import are_categories

Work = Iterable[tuple[Seat, Sequence[Item]]]

_ADVICE = "so the rows of all devices must be in the order of time; give --sort"


class Together:
    """Takes a part for all its seats at once. Rows of one time keep the order of their lines.

    If it `backfills`, it takes the rows that the model lacks from before its last at the start.
    """

    def __init__(
        self, whole: Handle, file: str, columns: Sequence[str], backfills: bool = False
    ) -> None:
        self._whole, self._file, self._columns = whole, file, columns
        self._past = whole.all_now if backfills and whole.all_rows else None

    def take(self, work: Work) -> list[tuple[Seat, list[RowOutcome]]]:
        """Each seat afterwards, and what became of its rows."""
        turns = [(seat, item) for seat, items in work for item in items]
        own = {k: rows for k, turn in enumerate(turns) if (rows := self._rows_of(*turn))}
        sizes = [len(own[k].t) if k in own else 0 for k in range(len(turns))]
        starts = np.cumsum([0, *sizes]).tolist()
        done = {} if self._past is None else backfill(self._whole, turns, self._file, self._merged)
        if own:
            rows, order = self._merged(list(own.values()))
            devices = np.repeat([seat.model.device for seat, _ in turns], sizes)[order]
            places, parts = np.argsort(order), []
            # A change of labels comes straight after the row of its device that it follows.
            between = _changes_by_place(turns, starts, places)
            for start, stop in pairwise([0, *sorted({*between, len(order)})]):
                if start < stop:
                    parts.append(self._answer(rows.part(slice(start, stop)), devices[start:stop]))
                for k in between.get(stop, ()):
                    done[k] = turns[k][0].take([turns[k][1]])[1]
            answers = Answers.joined(parts)
            for k, batch in own.items():
                said = answers.part(places[starts[k] : starts[k + 1]])
                done[k] = turns[k][0].accept(batch, said)
        outcomes: dict[Seat, list[RowOutcome]] = {}
        for k, (seat, item) in enumerate(turns):
            outcomes.setdefault(seat, []).extend(done[k] if k in done else seat.take([item])[1])
        return list(outcomes.items())

    def _behind(self, rows: Batch) -> int:
        """How many of the first rows are after their own device's last, but before another's."""
        if self._past is None:
            return 0
        count = int(np.searchsorted(self._whole.timeline.floats("t", rows.t), self._past))
        if count and self._whole.compare(rows.t[:1], rows.X[:1], rows.names)[0] == BEYOND:
            return 0
        return count

    def _rows_of(self, seat: Seat, item: Item) -> Batch | None:
        """Those of an item that go through the model with the other devices' rows."""
        if isinstance(item, Batch) and not item.unfinished and seat.error is None:
            return item
        return None

    def _answer(self, rows: Batch, devices: Ints) -> Answers:
        count = self._behind(rows)
        parts = (slice(count), True), (slice(count, None), False)
        try:
            return Answers.joined(
                [
                    answer(self._whole, rows.part(own), self._file, devices=devices[own], late=late)
                    for own, late in parts
                    if devices[own].size
                ]
            )
        except InputError as error:
            raise InputError(with_advice(error, _ADVICE), place=error.place) from error

    def _merged(self, batches: Sequence[Batch]) -> tuple[Batch, Ints]:
        known = list(map(str, self._whole.input_names or ()))
        rows, order = merged(batches, known)
        self._fill_categories(rows.X, rows.names, len(known))
        return rows, order

    def _fill_categories(self, X: Floats, names: Sequence[str], known: int) -> None:
        """Once any device has had a category, it is 0 for the rows that are in another."""
        for column in (name for name in self._columns if name not in names):
            own = np.flatnonzero(are_categories(names, column, self._columns))
            present = ~np.isnan(X[:, own])
            met = np.logical_or.accumulate(present, axis=0) | (own < known)
            other = met & ~present & present.any(axis=1, keepdims=True)
            X[:, own] = np.where(other, 0.0, X[:, own])


def _changes_by_place(
    turns: Sequence[tuple[Seat, Item]], starts: Sequence[int], places: Ints
) -> dict[int, list[int]]:
    """The turns that change labels, by the number of the merged rows that come before each."""
    found: dict[int, list[int]] = {}
    after: dict[Seat, int] = {}
    for k, (seat, item) in enumerate(turns):
        if starts[k] < starts[k + 1]:
            after[seat] = int(places[starts[k + 1] - 1]) + 1
        elif isinstance(item, Results | Revision):
            found.setdefault(after.get(seat, 0), []).append(k)
    return found
