"""Entering a label for its row: a raw one, a coarse one, or one that has yet to come."""

import math
from typing import NamedTuple

import numpy as np

from leastaction.engine import finding, loop
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import (
    BEFORE_FIRST_ROW,
    BY_CALL,
    KNOWN_AT,
    LABELS,
    LATE,
    MANNER,
    NOW,
    OWNER,
    ROW,
    ROW_TIME,
    SAMPLED,
    SOON,
    TOO_LATE,
    UNPLACED,
    WINDOW,
)
from leastaction.engine.records import DEVICE, GAP, LABELLED, NEEDED, NOTES, NUMBER, STOPPED, TIME
from leastaction.errors import DivergenceError
from leastaction.native.state import Floats

# The most and the least time, in spacings, for which one row counts in a composite.
_LONGEST_GAP, _LEAST_SHARE = 5.0, 1e-3
_COARSE_PARTS = 24  # into which the part of a window before the recent rows is cut

_CATCH_UP = loop.Job(task=loop.CATCH_UP)  # the loop only reads it


class OneLabel(NamedTuple):
    """A sample's values, with NaN for each target that it lacks."""

    values: Floats
    sampled: float  # its time
    weight: float = 1.0
    window: float = 0.0  # a composite is the mean over so long before its time


def add(engine: Engine, number: int, given: OneLabel, known_at: float, device: int) -> int:
    """Enter a label for the row that `finding` gave it, and learn it at once if it is known NOW.

    Return its place, or -1 if it has no room to wait or its row was stopped.
    """
    engine.keep_up()
    stream, ledger = engine.stream, engine.stream.ledger
    row, manner = row_of(engine, number, given.sampled, device), LATE
    if row is None:
        row, manner = np.zeros(NOTES), UNPLACED
        row[[NUMBER, TIME, DEVICE]] = number, given.sampled, device
        known_at = max(stream.clock.now, given.sampled) if known_at == NOW else known_at
    if row[STOPPED]:
        return -1
    if known_at == NOW and not stream.can_learn(stream.clock.spacing):
        known_at = SOON
    place = ledger.enter(row, (given.values, given.weight), given.sampled, known_at, manner)
    if place < 0:
        return place
    ledger.entries[place, WINDOW] = given.window
    if manner == UNPLACED:
        _wait_or_miss(engine, place)
        stream.awaited = min(stream.awaited, _next_awaited(engine))
    elif given.window or number < ledger.records.first_recent:
        give_mean(engine, place, row)
    if known_at == NOW and engine.run(_CATCH_UP) != loop.DONE:
        raise DivergenceError("a late label made the weights diverge", stream.clock.rows)
    return place


def row_of(engine: Engine, number: int, sampled: float, device: int) -> Floats | None:
    """A view of a recent row, or a coarse record for a sample, or None if it has neither."""
    stream, times = engine.stream, np.array([sampled])
    if number >= stream.ledger.records.first_recent:
        return stream.ledger.records.get(number)
    if not finding.are_coarse(engine, times, device, finding.nearness(engine, device))[0]:
        return None
    record: Floats = engine.past.coarse_records(stream, times, device)[0]
    record[NUMBER] = number
    return record


def place_waiting(engine: Engine) -> list[int]:
    """Give rows to the labels that wait for them, where they can have one, and return those."""
    stream, ledger, placed = engine.stream, engine.stream.ledger, []
    for place in ledger.unplaced().tolist():
        entry = ledger.entries[place]
        sampled, device = entry[SAMPLED], int(entry[OWNER])
        row = None
        if sampled < stream.clock.now:
            row = row_of(engine, finding.row_for(engine, sampled, device), sampled, device)
        if row is None or row[STOPPED]:
            _wait_or_miss(engine, place, stopped=row is not None)
            continue
        if row[LABELLED]:  # the row's own label is a retest, and of a table's it takes the first
            held = ledger.held[(ledger.held[:, ROW] == row[NUMBER])]
            rivals = held[:, SAMPLED] == sampled if entry[BY_CALL] else held[:, SAMPLED] <= sampled
            entry[LABELS:][~np.isnan(held[rivals, LABELS:]).all(axis=0)] = math.nan
            if np.isnan(entry[LABELS:]).all():
                continue
        entry[[ROW, ROW_TIME, MANNER]] = row[NUMBER], row[TIME], LATE
        row[LABELLED] = row[NEEDED] = 1.0
        give_mean(engine, place, row)
        ledger.queue.push(place, entry[KNOWN_AT])
        placed.append(place)
    stream.awaited = _next_awaited(engine)
    return placed


def _next_awaited(engine: Engine) -> float:
    """The first sample time of a label that waits for its rows, and that they have not passed."""
    stream, ledger = engine.stream, engine.stream.ledger
    times = ledger.entries[ledger.unplaced(), SAMPLED]
    return float(times[times >= stream.clock.now].min(initial=math.inf))


def _wait_or_miss(engine: Engine, place: int, *, stopped: bool = False) -> None:
    ledger = engine.stream.ledger
    sampled = ledger.entries[place, SAMPLED]
    if stopped:
        ledger.entries[place, LABELS:] = math.nan
    elif sampled < engine.earliest:
        ledger.miss(place, BEFORE_FIRST_ROW if sampled < ledger.records.began else TOO_LATE)


def give_mean(engine: Engine, place: int, row: Floats) -> None:
    """Give a composite, or an entry with a coarse row, the record that stands for its row's."""
    ledger, records = engine.stream.ledger, engine.stream.ledger.records
    sampled, window = ledger.entries[place, [SAMPLED, WINDOW]]
    record = row if row[NUMBER] < records.first_recent else None
    if window:
        record = np.append(row[: records.head], _mean_over(engine, row, sampled - window))
    ledger.give_mean(place, record)


def renew_mean(engine: Engine, place: int) -> None:
    """Work out an entry's record again, as its window or the rows in that have changed."""
    entry = engine.stream.ledger.entries[place]
    row = row_of(engine, int(entry[ROW]), entry[SAMPLED], int(entry[OWNER]))
    if row is not None and not row[STOPPED] and entry[MANNER] != UNPLACED:
        give_mean(engine, place, row)


def _mean_over(engine: Engine, last: Floats, start: float) -> Floats:
    """The mean features from a time to a row. Each row counts for the time before it."""
    stream, records = engine.stream, engine.stream.ledger.records
    rows, spacing = records.recent, np.nan_to_num(stream.clock.spacing, nan=1.0)
    end = max(int(last[NUMBER]) + 1 - records.first_recent, 0)
    rows = rows[max(min(np.searchsorted(rows[:, TIME], start, "right"), end - 1), 0) : end]
    rows = rows[(rows[:, DEVICE] == last[DEVICE]) & (rows[:, STOPPED] == 0)]
    shares = np.minimum(np.minimum(rows[:, GAP], rows[:, TIME] - start) / spacing, _LONGEST_GAP)
    features = engine.past.features_of(stream, rows[:, NUMBER].astype(int))
    if (length := min(engine.first_exact, last[TIME]) - start) > 0 and records.first:
        times, device = start + length * np.linspace(1, 0, _COARSE_PARTS, False), int(last[DEVICE])
        times = times[finding.are_coarse(engine, times, device, finding.nearness(engine, device))]
        coarse = engine.past.coarse_records(stream, times, device)
        coarse = coarse[coarse[:, STOPPED] == 0, records.head :]
        features = np.vstack([coarse, features])
        shares = np.append(np.full(len(coarse), length / spacing / _COARSE_PARTS), shares)
    if not shares.size:
        return last[records.head :]
    return stream.features.mean(features, np.maximum(shares, _LEAST_SHARE))
