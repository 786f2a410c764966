"""Labels for rows that a model has already seen: late ones, corrected ones and retracted ones."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.engine import loop
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import (
    BY_CALL,
    LABELS,
    LATE,
    MANNER,
    NOW,
    OWNER,
    ROW,
    ROW_TIME,
    SAMPLED,
    SOON,
    TURN,
    WEIGHT,
    WINDOW,
    Ledger,
)
from leastaction.engine.records import (
    DEVICE,
    FEATURES,
    GAP,
    LABELLED,
    NUMBER,
    STOPPED,
    TIME,
    rounded_up,
)
from leastaction.errors import DivergenceError
from leastaction.native.state import Floats, Ints

# The most and the least time, in spacings, for which one row counts in a composite.
_LONGEST_GAP, _LEAST_SHARE = 5.0, 1e-3


class Changes(NamedTuple):
    """What became of some labels, with one count for each target's value."""

    added: int = 0
    replaced: int = 0
    retracted: int = 0
    too_old: int = 0  # edited or removed when they were settled, so their effect stays
    no_row: int = 0  # put in between two rows that the model has had, where it could not take them


class Label(NamedTuple):
    """A sample's values, with NaN for each target that it lacks."""

    values: Floats
    sampled: float  # its time
    weight: float = 1.0
    window: float = 0.0  # a composite is the mean over so long before its time


def label(engine: Engine, given: Label, device: int) -> Changes:
    """Learn a label for the last row at or before its time, in place of any with that time."""
    stream, ledger = engine.stream, engine.stream.ledger
    given = given._replace(values=given.values.copy())
    engine.keep_up()
    number = ledger.records.find(rounded_up(given.sampled, stream.clock.now), device)
    changes = Changes()
    if number is None or ledger.records.get(number)[LABELLED]:
        changes = _replace(engine, given, number, device)
    if np.isnan(given.values).all() or not given.weight:
        return changes
    if number is None:
        ledger.missed += 1
    elif (place := add(engine, number, given, NOW)) >= 0:
        ledger.entries[place, BY_CALL] = 1.0
    return changes


def add(engine: Engine, number: int, given: Label, known_at: float) -> int:
    """Enter a label for a row in the ring, and learn it at once if it is known NOW.

    Return its place, or -1 if it has no room to wait or its row was stopped.
    """
    stream, ledger = engine.stream, engine.stream.ledger
    engine.keep_up()
    record = ledger.records.get(number)
    if record[STOPPED]:
        return -1
    if known_at == NOW and not stream.can_learn(stream.clock.spacing):
        known_at = SOON
    place = ledger.enter(record, (given.values, given.weight), given.sampled, known_at, LATE)
    if place >= 0 and given.window:
        ledger.make_composite(place, given.window, _mean_over(engine, number, given))
    if known_at == NOW and loop.run(stream, _CATCH_UP) != loop.DONE:
        raise DivergenceError("a late label made the weights diverge", stream.clock.rows)
    return place


_CATCH_UP = loop.Batch(task=loop.CATCH_UP)  # the loop only reads it


def _mean_over(engine: Engine, number: int, given: Label) -> Floats:
    """The mean features of a composite's rows, each of which counts for the time before it."""
    stream, records = engine.stream, engine.stream.ledger.records
    start, device = given.sampled - given.window, int(records.get(number)[DEVICE])
    before = records.find(start, device)
    first = records.first_recent if before is None else min(before + 1, number)
    places = np.arange(first, number + 1) % len(records.ring)
    places = places[(records.ring[places, DEVICE] == device) & (records.ring[places, STOPPED] == 0)]
    rows, spacing = records.ring[places], np.nan_to_num(stream.clock.spacing, nan=1.0)
    shares = np.minimum(np.minimum(rows[:, GAP], rows[:, TIME] - start) / spacing, _LONGEST_GAP)
    features = rows[:, FEATURES : FEATURES + stream.agent.feature_count]
    return stream.features.mean(features, np.maximum(shares, _LEAST_SHARE))


def _replace(engine: Engine, given: Label, number: int | None, device: int) -> Changes:
    """Write a label over the entries that its sample already has.

    The values that found a place there become NaN in `given`, and the caller adds the others.
    """
    ledger, labels = engine.stream.ledger, given.values
    places = sampled_at(engine, given.sampled, device)
    if places.size:
        rows = ledger.entries[places, ROW]
        places = places[rows == (rows.max() if number is None else number)]
    old, turns = ledger.entries[places, LABELS:], ledger.entries[places, TURN][:, None]
    weights, both = ledger.entries[places, WEIGHT], ~np.isnan(old) & ~np.isnan(labels)
    # A label that waits, or is settled, gives way to a new entry, which needs its row at hand. So
    # does one whose new weight or window is not meant for the entry's other values.
    windows = ledger.entries[places, WINDOW]
    retermed = (weights != given.weight) | (windows != given.window)
    unlike = retermed & ~(both | np.isnan(old)).all(axis=1)
    unlike |= (windows != given.window) & ~_takes_window(ledger, places)
    differs = (old != labels) | retermed[:, None]
    anew = np.isinf(turns) | ((turns < ledger.first_open) & differs) | unlike[:, None]
    anew = both & ((anew & (number is not None)) | (given.weight == 0))
    new = np.where(anew, np.nan, np.where(both, labels, old))
    labels[(both & ~anew).any(axis=0)] = np.nan
    stays = (both & ~anew).any(axis=1)
    weights[stays] = given.weight
    windows[stays & _takes_window(ledger, places)] = given.window
    changes = _rewrite(engine, places, new, weights, windows)
    ledger.entries[places[both.any(axis=1)], BY_CALL] = 1.0
    return changes


def retract(engine: Engine, places: Ints) -> None:
    """Take back all that these entries hold."""
    ledger = engine.stream.ledger
    entries = ledger.entries[places]
    blank = np.full_like(entries[:, LABELS:], np.nan)
    _rewrite(engine, places, blank, entries[:, WEIGHT], entries[:, WINDOW])
    ledger.entries[places, BY_CALL] = 1.0


def sampled_at(engine: Engine, t: float, device: int) -> Ints:
    """The places of the entries that hold a label of this sample time."""
    held = engine.stream.ledger.held
    rounding = rounded_up(t, engine.stream.clock.now) - t
    places = np.flatnonzero((np.abs(held[:, SAMPLED] - t) <= rounding) & (held[:, OWNER] == device))
    return places[~np.isnan(held[places, LABELS:]).all(axis=1)]


def rows_at(engine: Engine, times: Floats, device: int) -> Floats:
    """The numbers of the held rows with these times, which are in order. NaN is no such row.

    Rows that share a time are told apart by their order, so all of them must be given.
    """
    numbers, held = _known_rows(engine.stream.ledger, device)
    first, given_first = np.searchsorted(held, times), np.searchsorted(times, times)
    found = np.searchsorted(held, times, "right") - first
    whole = found == np.searchsorted(times, times, "right") - given_first
    rank = np.arange(times.size) - given_first
    return np.append(numbers, np.nan)[np.where(whole, first + rank, -1)]


def between(engine: Engine, times: Floats, device: int) -> NDArray[np.bool_]:
    """Which of these times are after the first row in the ring, and are that of no row."""
    records = engine.stream.ledger.records
    held = records.recent(TIME)[records.recent(DEVICE) == device]
    between: NDArray[np.bool_] = (times > held.min(initial=math.inf)) & ~np.isin(times, held)
    return between


def rows_before(engine: Engine, times: Floats, device: int) -> Floats:
    """For each sample time, the number of the last row at or before it. NaN is no such row."""
    ledger = engine.stream.ledger
    (numbers, held), own = _known_rows(ledger, device), ledger.held[ledger.of_device(device)]
    last = np.searchsorted(held, times, "right") - 1
    found, found_times = np.append(numbers, np.nan)[last], np.append(held, np.nan)[last]
    # Of rows that share a time, the one that took a label keeps it when more of them come.
    labelled, places = np.unique(own[:, ROW], return_index=True)
    labelled_times = own[places, ROW_TIME]
    same = np.searchsorted(labelled_times, found_times, "right") - 1
    shares = np.append(labelled_times, np.nan)[same] == found_times
    found = np.where(shares, np.append(labelled, np.nan)[same], found)
    # Before the ring, only labelled rows are known, so the row must be that of the sample.
    near = (times - found_times < engine.stream.clock.spacing) | (times == found_times)
    near |= np.isin(times, own[:, SAMPLED])
    return np.where(near | (found >= ledger.records.first_recent), found, np.nan)


def _known_rows(ledger: Ledger, device: int) -> tuple[Floats, Floats]:
    """The numbers and times of a device's rows in the ring, and of older ones with entries."""
    records, held = ledger.records, ledger.held[ledger.of_device(device)]
    own = records.recent(DEVICE) == device
    older = held[held[:, ROW] < records.first_recent]
    numbers, places = np.unique(older[:, ROW], return_index=True)
    return (
        np.append(numbers, records.recent(NUMBER)[own]),
        np.append(older[places, ROW_TIME], records.recent(TIME)[own]),
    )


class Given(NamedTuple):
    """A table's labels, with one row for each row of the model that it speaks of."""

    numbers: Floats
    labels: Floats
    sampled: Floats
    known_at: Floats
    weights: Floats
    windows: Floats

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
        labelled = np.flatnonzero(~np.isnan(self.labels).all(axis=1))
        own, chosen = np.unique(rows[labelled], return_index=True)
        first[own] = labelled[chosen]
        terms = self.weights[first], self.windows[first]
        return Given(numbers, labels, self.sampled[first], known_at, *terms)


def reconcile(
    engine: Engine, given: Given, complete: tuple[float, float] | None, device: int
) -> Changes:
    """Make the ledger agree with a table, but for rows that `label` or `retract` has changed.

    With `complete`, the table has every label sampled between those two times, and says nothing
    of any other that it lacks. With None, it has every label of the rows that it gives.
    """
    ledger, given = engine.stream.ledger, given.one_a_row()
    held = ledger.held
    by_call = held[held[:, BY_CALL] == 1.0, ROW]
    places = np.flatnonzero(~np.isin(held[:, ROW], by_call) & ledger.of_device(device))
    old, rows = held[places, LABELS:], held[places, ROW]
    listed, at = np.isin(rows, given.numbers), np.searchsorted(given.numbers, rows)
    offered = np.full_like(old, np.nan)
    offered[listed] = given.labels[at[listed]]
    covered = listed
    if complete is not None:
        covered = (held[places, SAMPLED] >= complete[0]) & (held[places, SAMPLED] <= complete[1])
    new = np.where(np.isnan(old) | (np.isnan(offered) & ~covered[:, None]), old, offered)
    weights, windows = held[places, WEIGHT], held[places, WINDOW]
    offers = ~np.isnan(offered).all(axis=1)
    weights[offers], windows[offers] = given.weights[at[offers]], given.windows[at[offers]]
    # An entry that cannot take its new window gives way to another, if its row is still at hand.
    stuck = (windows != held[places, WINDOW]) & ~_takes_window(ledger, places)
    anew = stuck & (rows >= ledger.records.first_recent)
    new[anew], windows[stuck] = np.nan, held[places[stuck], WINDOW]

    fresh = given.labels.copy()
    entries, targets = np.nonzero(~np.isnan(old) & (listed & ~anew)[:, None])
    fresh[at[entries], targets] = np.nan
    fresh[np.isin(given.numbers, by_call) | (given.numbers < ledger.records.first_recent)] = np.nan

    changes, added = _rewrite(engine, places, new, weights, windows), 0
    for i in np.flatnonzero(~np.isnan(fresh).all(axis=1)):
        one = Label(fresh[i], given.sampled[i], given.weights[i], given.windows[i])
        if add(engine, int(given.numbers[i]), one, given.known_at[i]) >= 0:
            added += int(np.sum(~np.isnan(fresh[i])))
    return changes._replace(added=added)


def _takes_window(ledger: Ledger, places: Ints) -> NDArray[np.bool_]:
    """Which entries can be learned again in their turn with another window.

    That needs the entry's row, which must not have been forgotten since as part of a halt.
    """
    entries, ring = ledger.entries[places], ledger.records.ring
    rows = entries[:, ROW].astype(int)
    at_hand = (rows >= ledger.records.first_recent) & (ring[rows % len(ring), STOPPED] == 0)
    is_open = entries[:, TURN] >= ledger.first_open
    takes: NDArray[np.bool_] = at_hand & is_open & (entries[:, MANNER] == LATE)
    return takes


def _rewrite(
    engine: Engine, places: Ints, new: Floats, weights: Floats, windows: Floats
) -> Changes:
    """Give entries these labels, weights and windows, and count those that differ."""
    ledger = engine.stream.ledger
    entries = ledger.entries[places]
    old, moved = entries[:, LABELS:], entries[:, WINDOW] != windows
    differs = ~np.isnan(old) & ((old != new) | ((entries[:, WEIGHT] != weights) | moved)[:, None])
    is_open = (entries[:, TURN] >= ledger.first_open)[:, None]
    changed, composites = differs.any(axis=1), {}
    for k in np.flatnonzero(changed & moved).tolist():
        label = Label(new[k], entries[k, SAMPLED], weights[k], windows[k])
        composites[places[k]] = windows[k], _mean_over(engine, int(entries[k, ROW]), label)
    if changed.any() and not engine.rewrite(
        places[changed], new[changed], weights[changed], composites
    ):
        message = "the weights diverged when the corrected labels were learned, so none was taken"
        raise DivergenceError(message, engine.stream.clock.rows)
    return Changes(
        replaced=int(np.sum(differs & is_open & ~np.isnan(new))),
        retracted=int(np.sum(differs & is_open & np.isnan(new))),
        too_old=int(np.sum(differs & ~is_open)),
    )
