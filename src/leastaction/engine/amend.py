"""Labels for rows that a model has already seen: late ones, corrected ones and retracted ones.

A call and a table differ only in how they say which entry is meant. `_agree` does the rest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.engine import finding, placing
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import (
    BY_CALL,
    LABELS,
    LATE,
    MANNER,
    MISSED,
    NOW,
    ROW,
    ROW_TIME,
    SAMPLED,
    TURN,
    UNPLACED,
    WEIGHT,
    WINDOW,
    is_labelled,
)
from leastaction.engine.placing import OneLabel
from leastaction.engine.records import TIME
from leastaction.native.state import Floats, Ints

Mask = NDArray[np.bool_]


class Changes(NamedTuple):
    """What became of some labels, with one count for each target's value."""

    added: int = 0
    replaced: int = 0
    retracted: int = 0
    too_old: int = 0  # edited or removed when they were settled, so their effect stays
    no_row: int = 0  # put in between two rows that the model has had, where it could not take them
    unplaced: int = 0  # they wait for rows near their samples
    missed: int = 0  # their rows are no longer held


class Offers(NamedTuple):
    """Labels, each with the number that `finding` gave its row."""

    numbers: Floats
    labels: Floats
    sampled: Floats
    known_at: Floats
    weights: Floats
    windows: Floats

    def one_a_row(self) -> "Offers":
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
        return Offers(numbers, labels, self.sampled[first], known_at, *terms)


class _Match(NamedTuple):
    """Entries, and what is said of each."""

    places: Ints
    offers: Ints  # the place of its label among those given, or -1
    complete: Mask  # a value that it is not offered has been withdrawn
    by_call: bool


def label(engine: Engine, given: OneLabel, device: int) -> Changes:
    """Learn a label for the last row at or before its time, in place of any with that time."""
    engine.keep_up()
    ledger, records = engine.stream.ledger, engine.stream.ledger.records
    number = finding.row_for(engine, given.sampled, device)
    places = finding.entries_at(engine, given.sampled, device)
    if places.size and number >= records.first_recent:  # rows of one time keep a label each
        rows, times = ledger.entries[places, ROW], ledger.entries[places, ROW_TIME]
        places = places[(rows == number) | (rows < 0) | (times != records.get(number)[TIME])]
    terms = given.sampled, NOW, given.weight, given.window
    one = Offers(np.array([float(number)]), given.values[None], *np.array(terms)[:, None])
    match = _Match(places, np.zeros(places.size, int), np.zeros(places.size, bool), by_call=True)
    return _agree(engine, one, match, device)


def retract(engine: Engine, places: Ints) -> Changes:
    """Take back all that these entries hold."""
    none, labels = np.zeros(0), np.zeros((0, engine.stream.agent.label_count))
    match = _Match(places, np.full(places.size, -1), np.ones(places.size, bool), by_call=True)
    return _agree(engine, Offers(none, labels, none, none, none, none), match, 0)


def reconcile(
    engine: Engine, given: Offers, complete: tuple[float, float] | None, device: int
) -> Changes:
    """Make the ledger agree with a table, but for rows that `label` or `retract` has changed.

    With `complete`, the table has every label sampled between those two times, and says nothing
    of any other that it lacks. With None, it has every label of the rows that it gives.
    """
    ledger, given = engine.stream.ledger, given.one_a_row()
    held = ledger.held
    by_call = held[(held[:, BY_CALL] == 1.0) & (held[:, MANNER] != MISSED), ROW]
    # It may have had an old label and forgotten that, and none can be for a time before it began.
    old = (given.numbers < ledger.records.first_recent) & ~np.isin(given.numbers, held[:, ROW])
    old &= (given.sampled <= ledger.forgotten) | (given.sampled < ledger.records.began)
    given = Offers(*(column[~old & ~np.isin(given.numbers, by_call)] for column in given))
    places = np.flatnonzero(~np.isin(held[:, ROW], by_call) & ledger.of_device(device))
    rows, sampled = held[places, ROW], held[places, SAMPLED]
    listed = np.isin(rows, given.numbers)
    covered = listed if complete is None else (sampled >= complete[0]) & (sampled <= complete[1])
    offers = np.where(listed, np.searchsorted(given.numbers, rows), -1)
    return _agree(engine, given, _Match(places, offers, covered, by_call=False), device)


def _agree(engine: Engine, given: Offers, match: _Match, device: int) -> Changes:
    """Write labels over the entries that are matched with them, and add those that are left."""
    fresh = np.where(given.weights[:, None] > 0, given.labels, np.nan)
    changes = _overwrite(engine, given, match, fresh, device) if match.places.size else Changes()
    counts = dict.fromkeys([LATE, UNPLACED, MISSED], 0)
    left = np.flatnonzero(~np.isnan(fresh).all(axis=1))
    for i in left[np.argsort(given.sampled[left], kind="stable")].tolist():
        one = OneLabel(fresh[i], given.sampled[i], given.weights[i], given.windows[i])
        place = placing.add(engine, int(given.numbers[i]), one, given.known_at[i], device)
        if place >= 0:
            entry = engine.stream.ledger.entries[place]
            entry[BY_CALL] = match.by_call
            counts[int(entry[MANNER])] += int(np.sum(~np.isnan(fresh[i])))
    return changes._replace(added=counts[LATE], unplaced=counts[UNPLACED], missed=counts[MISSED])


def _overwrite(engine: Engine, given: Offers, match: _Match, fresh: Floats, device: int) -> Changes:
    """The values that find a place in an entry become NaN in `fresh`."""
    ledger, (places, offers, complete, by_call) = engine.stream.ledger, match
    entries = ledger.entries[places]
    old, turns = entries[:, LABELS:], entries[:, [TURN]]
    offered = np.vstack([given.labels, np.full(old.shape[1], np.nan)])[offers]
    weights, windows = np.append(given.weights, 1.0)[offers], np.append(given.windows, 0.0)[offers]
    both = ~np.isnan(old) & ~np.isnan(offered)
    kept = ~np.isnan(old) & ~both & ~complete[:, None]

    # A label gives way to a new entry if its new weight or window cannot be that of its old one. So
    # does one that a call makes known early, or corrects too late. That needs its row at hand.
    moved = entries[:, WINDOW] != windows
    retermed = (moved | (entries[:, WEIGHT] != weights))[:, None]
    in_turn = (turns[:, 0] >= ledger.first_open) & np.isin(entries[:, MANNER], [LATE, UNPLACED])
    at_hand = entries[:, ROW] >= ledger.records.first_recent
    if not at_hand.all():
        near = finding.nearness(engine, device)
        at_hand |= finding.are_coarse(engine, entries[:, SAMPLED], device, near)
    anew = (retermed & kept.any(axis=1, keepdims=True)) | (moved & ~in_turn)[:, None]
    if by_call:
        too_late = (turns < ledger.first_open) & (retermed | (old != offered))
        anew = anew | np.isinf(turns) | too_late
    stays = both & ~(anew & at_hand[:, None]) & (weights > 0)[:, None]

    own, targets = np.nonzero(stays)
    fresh[offers[own], targets] = np.nan
    takes = stays.any(axis=1)
    windows = np.where(takes & in_turn & at_hand, windows, entries[:, WINDOW])
    new = np.where(stays, offered, np.where(kept, old, np.nan))
    changes = _rewrite(engine, places, new, np.where(takes, weights, entries[:, WEIGHT]), windows)
    if by_call:
        engine.stream.ledger.entries[places[both.any(axis=1) | complete], BY_CALL] = 1.0
    return changes


def _rewrite(
    engine: Engine, places: Ints, new: Floats, weights: Floats, windows: Floats
) -> Changes:
    """Give entries these labels, weights and windows, and count those that differ."""
    ledger = engine.stream.ledger
    entries = ledger.entries[places]
    old, turns, moved = entries[:, LABELS:], entries[:, TURN], entries[:, WINDOW] != windows
    differs = ~np.isnan(old) & ((old != new) | ((entries[:, WEIGHT] != weights) | moved)[:, None])
    changed, is_open = differs.any(axis=1), turns >= ledger.first_open
    replayed = turns[changed & is_open & np.isfinite(turns)]

    def write() -> None:
        emptied = np.isnan(new).all(axis=1) & is_labelled(entries) & np.isfinite(turns)
        ledger.learned -= int(emptied.sum())
        ledger.entries[places, LABELS:], ledger.entries[places, WEIGHT] = new, weights
        ledger.entries[places, WINDOW] = windows
        for place in places[changed & moved].tolist():
            placing.renew_mean(engine, place)

    if replayed.size:
        with engine.editing():
            write()
            engine.replay(int(replayed.min()))
    elif changed.any():
        engine.forget_work()
        write()
    differs &= (entries[:, MANNER] != MISSED)[:, None]
    return Changes(
        replaced=int(np.sum(differs[is_open] & ~np.isnan(new[is_open]))),
        retracted=int(np.sum(differs[is_open] & np.isnan(new[is_open]))),
        too_old=int(np.sum(differs[~is_open])),
    )
