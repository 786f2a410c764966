"""The one place that finds a sample's row."""

import math

import numpy as np
from numpy.typing import NDArray

from leastaction.engine import blocks
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import OWNER, ROW, ROW_TIME, SAMPLED, is_labelled
from leastaction.engine.records import DEVICE, NUMBER, TIME, all_rounded_up, rounded_up
from leastaction.native.state import Floats, Ints

NEAR = 5.0  # spacings by which a sample may be after its row, however regular the rows are
_LONG_GAP, _NEAR_GAPS = 0.99, 2.0  # or else so many of the gaps at this quantile
_ENOUGH_GAPS = 100


def rows_for(engine: Engine, times: Floats, device: int) -> Floats:
    """For each sample time, the number of the last row at or before it, if that is near.

    Before the recent rows only the labelled ones are known, so the row must be that of the sample.
    A time with no such row keeps the number that its entry has, or else gets a new negative one.
    """
    stream, ledger = engine.stream, engine.stream.ledger
    numbers, held = _known_rows(engine, device, times.min(initial=math.inf))
    last = np.searchsorted(held, all_rounded_up(times, stream.clock.now), "right") - 1
    found, apart = np.full(times.size, math.nan), np.full(times.size, math.inf)
    if held.size:
        found, apart = numbers[last], np.where(last >= 0, times - held[last], math.inf)
    recent = (last >= 0) & (found >= ledger.records.first_recent)
    near = np.where(recent, ~(apart > NEAR * stream.clock.spacing), apart < stream.clock.spacing)
    if near.all():
        return found
    near |= (apart == 0) | (recent & (apart <= nearness(engine, device)))
    return np.where(near, found, _by_sample(engine, times, device))


def _by_sample(engine: Engine, times: Floats, device: int) -> Floats:
    """For each time, the row of the entry that was sampled then, or else a new negative number."""
    stream, ledger = engine.stream, engine.stream.ledger
    own = ledger.held[ledger.of_device(device)]
    own = own[np.lexsort((own[:, ROW], own[:, SAMPLED]))]
    entry = np.searchsorted(own[:, SAMPLED], all_rounded_up(times, stream.clock.now), "right") - 1
    sampled, rows = (np.append(own[:, column], math.nan)[entry] for column in (SAMPLED, ROW))
    same = all_rounded_up(sampled, stream.clock.now) >= times
    new = ledger.held[:, ROW].min(initial=0) - 1 - np.unique(times, return_inverse=True)[1]
    return np.where(same, rows, new)


def row_for(engine: Engine, t: float, device: int) -> int:
    """What `rows_for` gives for one time."""
    return int(rows_for(engine, np.array([t]), device)[0])


def rows_of(engine: Engine, times: Floats, device: int) -> Floats:
    """The numbers of the rows with these times, in order. NaN is a recent time that no row has.

    Rows that share a time are told apart by their order, so all of them must be given.
    """
    numbers, held = _known_rows(engine, device, times.min(initial=math.inf))
    first, given_first = np.searchsorted(held, times), np.searchsorted(times, times)
    count = np.searchsorted(held, times, "right") - first
    whole = count == np.searchsorted(times, times, "right") - given_first
    rank = np.arange(times.size) - given_first
    found = np.append(numbers, math.nan)[np.where(whole, first + rank, -1)]
    if (coarse := (count == 0) & (times < engine.first_exact)).any():
        found[coarse] = _by_sample(engine, times[coarse], device)
    return found


def first_labelled(engine: Engine, numbers: Floats, device: int) -> Floats:
    """These rows, but of those that share a time, the one that took a label keeps it."""
    ledger, records = engine.stream.ledger, engine.stream.ledger.records
    own = ledger.held[ledger.of_device(device) & (ledger.held[:, ROW] >= records.first)]
    labelled, places = np.unique(own[:, ROW], return_index=True)
    times, raw = np.full(numbers.size, math.nan), numbers >= records.first
    times[raw] = records.get(numbers[raw].astype(int))[:, TIME]
    same = np.searchsorted(own[places, ROW_TIME], times, "right") - 1
    shares = np.append(own[places, ROW_TIME], math.nan)[same] == times
    return np.where(shares, np.append(labelled, math.nan)[same], numbers)


def nearness(engine: Engine, device: int) -> float:
    """By how much a sample may be after its row. It is infinite until τ is known."""
    stream = engine.stream
    gaps = np.diff(_known_rows(engine, device, math.inf)[1])
    if gaps.size < _ENOUGH_GAPS:  # as for a slow device among quick ones
        gaps = np.append(gaps, blocks.gaps(blocks.of_device(engine.past.blocks, device)))
    long = np.quantile(gaps, _LONG_GAP, method="lower") if gaps.size else 0.0
    return float(max(NEAR * np.nan_to_num(stream.clock.spacing, nan=math.inf), _NEAR_GAPS * long))


def are_coarse(engine: Engine, times: Floats, device: int, margin: float) -> NDArray[np.bool_]:
    """Which times lie in one of a device's blocks, or within a margin after it."""
    own = blocks.of_device(engine.past.blocks, device)
    ends = blocks.last_before(own, times)[:, blocks.END]
    return (times <= ends + margin) & (not engine.reach.hard)


def entries_at(engine: Engine, t: float, device: int) -> Ints:
    """The places of the entries that hold a label of this sample time."""
    held = engine.stream.ledger.held
    rounding = rounded_up(t, engine.stream.clock.now) - t
    places = np.flatnonzero((np.abs(held[:, SAMPLED] - t) <= rounding) & (held[:, OWNER] == device))
    return places[is_labelled(held[places])]


def _known_rows(engine: Engine, device: int, since: float) -> tuple[Floats, Floats]:
    """The numbers and times of a device's recent rows, and if need be of older labelled ones."""
    ledger, records = engine.stream.ledger, engine.stream.ledger.records
    recent = records.recent
    numbers, times = recent[:, NUMBER], recent[:, TIME]
    if engine.stream.shared:
        own = recent[:, DEVICE] == device
        numbers, times = numbers[own], times[own]
    if times.size and since >= times[0]:
        return numbers, times
    held = ledger.held[ledger.of_device(device)]
    held = held[(held[:, ROW] >= 0) & (held[:, ROW] < records.first_recent)]
    older, places = np.unique(held[:, ROW], return_index=True)
    return np.append(older, numbers), np.append(held[places, ROW_TIME], times)
