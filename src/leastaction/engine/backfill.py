"""Edits of the rows themselves: those that come late, or are revised or excluded afterwards."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastaction.engine import blocks, finding, placing
from leastaction.engine.amend import Changes, Offers
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import (
    BY_CALL,
    KNOWN_AT,
    LABELS,
    LATE,
    LEARNED_AT,
    LEARNED_SPACING,
    MANNER,
    MEAN,
    OWNER,
    POSTPONED,
    PROMPT,
    ROW,
    ROW_TIME,
    SAMPLED,
    TURN,
    WEIGHT,
    WINDOW,
    is_labelled,
)
from leastaction.engine.loop import Job
from leastaction.engine.records import (
    DEVICE,
    LABELLED,
    NEEDED,
    NOTES,
    NUMBER,
    SPACING,
    STOPPED,
    TIME,
    all_rounded_up,
)
from leastaction.engine.replay import Snapshot
from leastaction.native.state import Floats, Ints

# What a model makes of a row from before its last. It has had it, or one with its time and OTHER
# inputs. It is NEW and can be taken. Or it is from before all the rows that are held.
SEEN, OTHER, NEW, BEYOND = range(4)


class LateRows(NamedTuple):
    """Rows from before the last, in the order of time, with their labels."""

    times: Floats
    inputs: Floats
    stopped: Floats
    devices: Ints
    labels: Offers


def compare(
    engine: Engine, times: Floats, inputs: Floats, columns: Ints, device: int, loose: Ints
) -> Ints:
    """What it makes of a device's rows, by some columns. One in a coarse block counts as seen.

    In the `loose` ones among those columns, a missing value agrees with any other.
    """
    records = engine.stream.ledger.records
    own = records.recent[records.recent[:, DEVICE] == device]
    first, end = (np.searchsorted(own[:, TIME], times, side) for side in ("left", "right"))
    found = np.where(first < end, OTHER, NEW)
    for rank in range(int((end - first).max(initial=0))):
        left = np.flatnonzero((found == OTHER) & (first + rank < end))
        rows = own[first[left] + rank]
        ours, theirs = rows[:, records.head + columns], inputs[left]
        agree = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        same = (agree | (np.isin(columns, loose) & np.isnan(ours - theirs))).all(axis=1)
        found[left[same | (rows[:, STOPPED] > 0)]] = SEEN
    found[(found != SEEN) & finding.are_coarse(engine, times, device, 0.0)] = SEEN
    found[(found == OTHER) & (times <= records.rebuilt)] = SEEN
    found[times < engine.earliest] = BEYOND
    if records.first_recent:  # up to the end of the oldest that is held, some may have been let go
        ends = engine.past.blocks[: 0 if engine.reach.hard else None, blocks.END]
        found[(found != SEEN) & (times <= ends.min(initial=engine.first_exact))] = BEYOND
    return found


def insert(engine: Engine, late: LateRows, answer_size: int) -> Floats:
    """Go on as if these rows had come in their turn, and return their answers.

    A row from before the recent ones is kept coarsely. It has no answer, and its label is late.
    """
    stream, records = engine.stream, engine.stream.ledger.records
    rows = np.full((late.times.size, records.rows.shape[1]), math.nan)
    rows[:, :NOTES], rows[:, records.head :] = 0.0, late.inputs
    rows[:, TIME], rows[:, STOPPED], rows[:, DEVICE] = late.times, late.stopped, late.devices
    rows[:, NEEDED] = (late.stopped == 0) & (not stream.agent.rests)
    coarse = int(np.searchsorted(late.times, engine.first_exact))
    answers = np.full((len(rows), answer_size), math.nan)
    with engine.editing():
        engine.past.keep_coarsely(stream, rows[:coarse], -math.inf)
        if coarse < len(rows):
            given = Offers(*(column[coarse:] for column in late.labels))
            answers[coarse:] = _insert(engine, rows[coarse:], given, answer_size)
        else:
            placing.place_waiting(engine)
    given = late.labels
    for i in np.flatnonzero(~np.isnan(given.labels[:coarse]).all(axis=1)).tolist():
        label = placing.OneLabel(
            given.labels[i], given.sampled[i], given.weights[i], given.windows[i]
        )
        number = finding.row_for(engine, label.sampled, int(late.devices[i]))
        placing.add(engine, number, label, given.known_at[i], int(late.devices[i]))
    return answers


def _insert(engine: Engine, rows: Floats, given: Offers, answer_size: int) -> Floats:
    stream, ledger, records = engine.stream, engine.stream.ledger, engine.stream.ledger.records
    places = np.searchsorted(records.held[:, TIME], rows[:, TIME], "right")
    before = records.first + places  # the old number of the row that follows each
    rows[:, NUMBER] = numbers = before + np.arange(len(rows))
    rows[:, LABELLED] = ~np.isnan(given.labels).all(axis=1)
    rows[:, NEEDED] = np.maximum(rows[:, NEEDED], rows[:, LABELLED])
    merged = np.insert(records.held, places, rows, axis=0)
    merged[:, NUMBER] = records.first + np.arange(len(merged))
    records.keep(merged)

    held = ledger.held
    held[:, ROW] += np.searchsorted(before, held[:, ROW], "right")
    held[:, LEARNED_AT] += np.searchsorted(before, held[:, LEARNED_AT], "right")
    engine.snapshots = [
        each._replace(rows=each.rows + int(np.searchsorted(before, each.rows)))
        for each in engine.snapshots
    ]
    engine.past.retime(stream, int(numbers[0]), engine.reach.period)
    had = ledger.count
    ledger.keep(np.vstack([held, _entries(engine, rows, given)]))
    new = [*range(had, ledger.count), *placing.place_waiting(engine)]
    _renew_rows(engine, int(numbers[0]))
    _reschedule(engine, np.array(new, int), numbers)
    _renew_spacings(engine, int(numbers[0]))

    running = rows[:, STOPPED] == 0
    found = np.full((len(rows), answer_size), math.nan)
    job = Job(numbers=numbers[running], answers=found[running])
    engine.replay(ledger.first_open, -1, job)
    found[running] = job.answers
    return found


def _entries(engine: Engine, rows: Floats, given: Offers) -> Floats:
    """What `Ledger.enter` would make of late rows' own labels, all at once.

    They are not queued, since `_reschedule` gives most of them a turn in the past.
    """
    entries = np.full((len(rows), LABELS + given.labels.shape[1]), math.nan)
    times, known_at = rows[:, TIME], np.fmax(given.known_at, rows[:, TIME])
    late = (known_at > times) | (given.windows > 0) | engine.stream.shared
    entries[:, [ROW, ROW_TIME, OWNER]] = rows[:, [NUMBER, TIME, DEVICE]]
    entries[:, SAMPLED], entries[:, KNOWN_AT] = given.sampled, all_rounded_up(known_at, times)
    entries[:, MANNER], entries[:, LABELS:] = np.where(late, LATE, PROMPT), given.labels
    entries[:, WEIGHT], entries[:, WINDOW] = given.weights, given.windows
    entries[:, [BY_CALL, TURN, MEAN]] = 0.0, math.inf, -1.0
    return entries[rows[:, LABELLED] > 0]


def _renew_rows(engine: Engine, number: int) -> None:
    """The rows have changed from this one on, so an open label may have another row or mean."""
    ledger, records = engine.stream.ledger, engine.stream.ledger.records
    held = ledger.held
    later = (held[:, TURN] >= ledger.first_open) & (held[:, ROW] >= records.first_recent)
    between = (held[:, SAMPLED] > held[:, ROW_TIME]) | (held[:, WINDOW] > 0)
    since = records.get(number)[TIME]
    for place in np.flatnonzero(later & between & (held[:, SAMPLED] >= since)).tolist():
        entry = held[place]
        own = finding.row_for(engine, entry[SAMPLED], int(entry[OWNER]))
        if own >= number and (row := records.get(own))[TIME] > entry[ROW_TIME]:
            entry[[ROW, ROW_TIME, MANNER]] = own, row[TIME], LATE
            row[LABELLED] = row[NEEDED] = 1.0
        placing.renew_mean(engine, place)


def _renew_spacings(engine: Engine, number: int) -> None:
    """The entries that were learned from this row on take τ as it now was then."""
    stream, held, records = engine.stream, engine.stream.ledger.held, engine.stream.ledger.records
    spacings = np.nan_to_num(np.append(records.held[:, SPACING], stream.clock.spacing), nan=1.0)
    later = held[:, LEARNED_AT] >= number
    held[later, LEARNED_SPACING] = spacings[held[later, LEARNED_AT].astype(int) - records.first]


def _reschedule(engine: Engine, new: Ints, inserted: Ints) -> None:
    """Give the open entries the turns that they would have had. The newer snapshot is emptied."""
    ledger, records = engine.stream.ledger, engine.stream.ledger.records
    held, start = ledger.held, engine.snapshots[0]
    learned = np.flatnonzero((held[:, TURN] >= ledger.first_open) & np.isfinite(held[:, TURN]))
    places = np.append(learned[np.argsort(held[learned, TURN])], new)
    entries, prompt = held[places], held[places, MANNER] == PROMPT
    due = records.first + np.searchsorted(records.held[:, TIME], entries[:, KNOWN_AT], "right")
    # One that was learned just before some row now comes before any of the rows put in there.
    others = np.setdiff1d(np.arange(records.first, records.count), inserted)
    after = (
        np.append(records.first - 1, others)[np.searchsorted(others, entries[:, LEARNED_AT])] + 1
    )
    at = np.fmin(entries[:, LEARNED_AT], np.maximum(due, after))
    at[learned.size :] = due[learned.size :]
    at = np.where(prompt, entries[:, ROW], np.maximum(at, entries[:, ROW] + 1))
    settled = prompt & (at < start.rows)  # no replay reaches its row, so it comes just after
    held[places[settled], MANNER], prompt, at = LATE, prompt & ~settled, np.maximum(at, start.rows)

    comes = (at < records.count) | np.isfinite(entries[:, TURN]) | (entries[:, BY_CALL] > 0)
    order = np.flatnonzero(comes)[np.lexsort((entries[comes, KNOWN_AT], prompt[comes], at[comes]))]
    places, at, turns = places[order], at[order], start.turns + np.arange(order.size)
    ledger.learned += int((np.isinf(held[places, TURN]) & is_labelled(held[places])).sum())
    held[places, TURN], held[places, LEARNED_AT] = turns, at
    ledger.turns = start.turns + order.size
    ledger.keep(held.copy())
    engine.snapshots[1:] = [
        Snapshot(each.rows, start.turns + int(np.searchsorted(at, each.rows)), None)
        for each in engine.snapshots[1:]
    ]


def revise(engine: Engine, cells: Sequence[tuple[int, float, int, float]]) -> None:
    """Give recent rows other values, each by its device, time and column."""
    stream, records, changes = engine.stream, engine.stream.ledger.records, []
    for device, time, column, value in cells:
        rows, at = records.recent, records.head + column
        own = np.flatnonzero((rows[:, TIME] == time) & (rows[:, DEVICE] == device))
        found = rows[own[np.argsort(np.isnan(rows[own, at]), kind="stable")[:1]]]
        changes += [(int(x[NUMBER]), at, value) for x in found if not x[STOPPED] and x[at] != value]
    if not changes:
        return
    first = min(number for number, *_ in changes)
    with engine.editing():
        for number, at, value in changes:
            records.get(number)[at] = value
        engine.past.retime(stream, first, engine.reach.period)
        _renew_rows(engine, first)
        engine.replay(stream.ledger.first_open, -1)


def exclude(engine: Engine, start: float, end: float, device: int) -> Changes:
    """Go on as if a device had been stopped between two times, both included."""
    stream, ledger, records = engine.stream, engine.stream.ledger, engine.stream.ledger.records

    def within(times: Floats, devices: Floats) -> Ints:
        return np.flatnonzero((times >= start) & (times <= end) & (devices == device))

    held, raw = ledger.held, within(records.held[:, TIME], records.held[:, DEVICE])
    older = within(records.older[:, TIME], records.older[:, DEVICE])
    places = within(held[:, ROW_TIME], held[:, OWNER])
    turns, values = held[places, TURN], (~np.isnan(held[places, LABELS:])).sum(axis=1)
    values *= is_labelled(held[places])
    numbers = np.append(records.older[older, NUMBER], raw + records.first)
    with engine.editing():
        ledger.learned -= int(((values > 0) & np.isfinite(turns)).sum())
        held[places, LABELS:], held[places, BY_CALL] = math.nan, 1.0
        held[places[held[places, MANNER] == POSTPONED], MANNER] = LATE
        records.older[older, STOPPED] = 1.0
        engine.past.blocks = blocks.without(engine.past.blocks, start, end, device)
        if raw.size:
            records.held[raw, STOPPED], records.held[raw, NOTES:] = 1.0, math.nan
            engine.past.retime(stream, records.first + int(raw[0]), engine.reach.period)
            _renew_rows(engine, records.first + int(raw[0]))
            _renew_spacings(engine, records.first + int(raw[0]))
        engine.replay(int(turns.min(initial=ledger.turns)), numbers.min(initial=math.inf))
    settled = turns < ledger.first_open
    if values[settled].any() and not stream.shared:
        until = min(end, held[places[settled], ROW_TIME].max())
        engine.change_agent(lambda agent: agent.let_go(start, until), lasting=True)
    return Changes(retracted=int(values[~settled].sum()), too_old=int(values[settled].sum()))
