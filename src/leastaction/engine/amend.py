"""Labels for rows that a model has already seen: late ones, corrected ones and retracted ones."""

import math
from typing import NamedTuple

import numpy as np

from leastaction.engine import loop
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import (
    BY_CALL,
    LABELS,
    LATE,
    NOW,
    ROW,
    ROW_TIME,
    SAMPLED,
    SOON,
    TURN,
    Ledger,
)
from leastaction.engine.records import LABELLED, NUMBER, TIME, rounded_up
from leastaction.errors import DivergenceError
from leastaction.native.state import Floats, Ints


class Changes(NamedTuple):
    """What became of some labels, with one count for each target's value."""

    added: int = 0
    replaced: int = 0
    retracted: int = 0
    too_old: int = 0  # edited or removed when they were settled, so their effect stays


def label(engine: Engine, t: float, labels: Floats) -> Changes:
    """Learn labels for the last row at or before t, in place of any with the same sample time."""
    stream, ledger, labels = engine.stream, engine.stream.ledger, labels.copy()
    engine.keep_up()
    number = ledger.records.find(rounded_up(t, stream.clock.now))
    changes = Changes()
    if number is None or ledger.records.get(number)[LABELLED]:
        changes = _replace(engine, t, number, labels)
    if np.isnan(labels).all():
        return changes
    if number is None:
        ledger.missed += 1
        return changes
    ready = stream.can_learn(stream.clock.spacing)
    place = ledger.enter(ledger.records.get(number), labels, t, NOW if ready else SOON, LATE)
    if place >= 0:
        ledger.entries[place, BY_CALL] = 1.0
    if ready and loop.run(stream, _CATCH_UP) != loop.DONE:
        raise DivergenceError("a late label made the weights diverge", stream.clock.rows)
    return changes


_CATCH_UP = loop.Batch(task=loop.CATCH_UP)  # the loop only reads it


def _replace(engine: Engine, t: float, number: int | None, labels: Floats) -> Changes:
    """Put labels in the place of those of their sample. Those that need no more become NaN."""
    ledger = engine.stream.ledger
    places = sampled_at(engine, t)
    if places.size:
        rows = ledger.entries[places, ROW]
        places = places[rows == (rows.max() if number is None else number)]
    old, turns = ledger.entries[places, LABELS:], ledger.entries[places, TURN][:, None]
    both = ~np.isnan(old) & ~np.isnan(labels)
    # A label that waits, or is settled, gives way to a new entry, which needs its row at hand.
    anew = both & (number is not None)
    anew &= np.isinf(turns) | ((turns < ledger.first_open) & (old != labels))
    new = np.where(anew, np.nan, np.where(both, labels, old))
    labels[(both & ~anew).any(axis=0)] = np.nan
    changes = _rewrite(engine, places, new)
    ledger.entries[places[both.any(axis=1)], BY_CALL] = 1.0
    return changes


def retract(engine: Engine, places: Ints) -> None:
    """Take back all that these entries hold."""
    ledger = engine.stream.ledger
    _rewrite(engine, places, np.full_like(ledger.entries[places, LABELS:], np.nan))
    ledger.entries[places, BY_CALL] = 1.0


def sampled_at(engine: Engine, t: float) -> Ints:
    """The places of the entries that hold a label of this sample time."""
    held = engine.stream.ledger.held
    rounding = rounded_up(t, engine.stream.clock.now) - t
    places = np.flatnonzero(np.abs(held[:, SAMPLED] - t) <= rounding)
    return places[~np.isnan(held[places, LABELS:]).all(axis=1)]


def rows_at(engine: Engine, times: Floats) -> Floats:
    """The numbers of the held rows with these times, which are in order. NaN is no such row.

    Rows that share a time are told apart by their order, so all of them must be given.
    """
    numbers, held = _known_rows(engine.stream.ledger)
    first, given_first = np.searchsorted(held, times), np.searchsorted(times, times)
    found = np.searchsorted(held, times, "right") - first
    whole = found == np.searchsorted(times, times, "right") - given_first
    rank = np.arange(times.size) - given_first
    return np.append(numbers, np.nan)[np.where(whole, first + rank, -1)]


def rows_before(engine: Engine, times: Floats) -> Floats:
    """For each sample time, the number of the last row at or before it. NaN is no such row."""
    ledger = engine.stream.ledger
    numbers, held = _known_rows(ledger)
    last = np.searchsorted(held, times, "right") - 1
    found, found_times = np.append(numbers, np.nan)[last], np.append(held, np.nan)[last]
    # Of rows that share a time, the one that took a label keeps it when more of them come.
    labelled, places = np.unique(ledger.held[:, ROW], return_index=True)
    labelled_times = ledger.held[places, ROW_TIME]
    same = np.searchsorted(labelled_times, found_times, "right") - 1
    shares = np.append(labelled_times, np.nan)[same] == found_times
    found = np.where(shares, np.append(labelled, np.nan)[same], found)
    # Before the ring, only labelled rows are known, so the row must be that of the sample.
    near = (times - found_times < engine.stream.clock.spacing) | (times == found_times)
    near |= np.isin(times, ledger.held[:, SAMPLED])
    return np.where(near | (found >= ledger.records.first_recent), found, np.nan)


def _known_rows(ledger: Ledger) -> tuple[Floats, Floats]:
    """The numbers and times of the rows in the ring, and of the older ones that have entries."""
    records, held = ledger.records, ledger.held
    older = held[held[:, ROW] < records.first_recent]
    numbers, places = np.unique(older[:, ROW], return_index=True)
    return (
        np.append(numbers, records.recent(NUMBER)),
        np.append(older[places, ROW_TIME], records.recent(TIME)),
    )


class Given(NamedTuple):
    """A table's labels, with one row for each row of the model that it speaks of."""

    numbers: Floats
    labels: Floats
    sampled: Floats
    known_at: Floats

    def one_a_row(self) -> "Given":
        """Each row's first label for each target, known when the last of those is."""
        numbers, first, rows = np.unique(self.numbers, return_index=True, return_inverse=True)
        labels = np.full((numbers.size, self.labels.shape[1]), np.nan)
        known_at = np.full(numbers.size, -math.inf)
        for target, values in enumerate(self.labels.T):
            present = np.flatnonzero(~np.isnan(values))
            own, chosen = np.unique(rows[present], return_index=True)
            labels[own, target] = values[present[chosen]]
            known_at[own] = np.fmax(known_at[own], self.known_at[present[chosen]])
        return Given(numbers, labels, self.sampled[first], known_at)


def reconcile(engine: Engine, given: Given, complete: tuple[float, float] | None) -> Changes:
    """Make the ledger agree with a table. Rows on which a call has had a word are left alone.

    With `complete`, the table has every label sampled between those two times, and says nothing
    of any other that it lacks. With None, it has every label of the rows that it gives.
    """
    ledger, given = engine.stream.ledger, given.one_a_row()
    held = ledger.held
    by_call = held[held[:, BY_CALL] == 1.0, ROW]
    places = np.flatnonzero(~np.isin(held[:, ROW], by_call))
    old, rows = held[places, LABELS:], held[places, ROW]
    listed, at = np.isin(rows, given.numbers), np.searchsorted(given.numbers, rows)
    offered = np.full_like(old, np.nan)
    offered[listed] = given.labels[at[listed]]
    covered = listed
    if complete is not None:
        covered = (held[places, SAMPLED] >= complete[0]) & (held[places, SAMPLED] <= complete[1])
    new = np.where(np.isnan(old) | (np.isnan(offered) & ~covered[:, None]), old, offered)

    fresh = given.labels.copy()
    entries, targets = np.nonzero(~np.isnan(old) & listed[:, None])
    fresh[at[entries], targets] = np.nan
    fresh[np.isin(given.numbers, by_call) | (given.numbers < ledger.records.first_recent)] = np.nan

    changes, added = _rewrite(engine, places, new), 0
    for i in np.flatnonzero(~np.isnan(fresh).all(axis=1)):
        engine.keep_up()
        record = ledger.records.get(int(given.numbers[i]))
        if ledger.enter(record, fresh[i], given.sampled[i], given.known_at[i], LATE) >= 0:
            added += int(np.sum(~np.isnan(fresh[i])))
    return changes._replace(added=added)


def _rewrite(engine: Engine, places: Ints, new: Floats) -> Changes:
    """Give entries these labels, and count those that differ."""
    ledger = engine.stream.ledger
    old = ledger.entries[places, LABELS:]
    differs = ~np.isnan(old) & (old != new)
    is_open = (ledger.entries[places, TURN] >= ledger.first_open)[:, None]
    changed = differs.any(axis=1)
    if changed.any() and not engine.rewrite(places[changed], new[changed]):
        message = "the weights diverged when the corrected labels were learned, so none was taken"
        raise DivergenceError(message, engine.stream.clock.rows)
    return Changes(
        replaced=int(np.sum(differs & is_open & ~np.isnan(new))),
        retracted=int(np.sum(differs & is_open & np.isnan(new))),
        too_old=int(np.sum(differs & ~is_open)),
    )
