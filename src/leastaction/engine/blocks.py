"""Older rows, kept coarsely: as the means of their inputs over blocks of time."""

import math

import numpy as np

from leastaction.native.state import Floats

# A block is one vector: its device, the times of its first and last rows, how many rows it has, how
# many of those were running, and from MEANS on their mean inputs. Blocks are in no order.
OWNER, START, END, ROWS, RUNNING, MEANS = range(6)

_NUMBERS = 2**17  # that all the blocks may hold
_LEAST, _LEAST_EACH = 2048, 64  # blocks that a model may have, and that each of its devices may
_SLACK = 0.75  # of the budget, which merging goes down to


def budget(inputs: int, devices: int) -> int:
    """The most blocks that a model keeps."""
    alone = max(_NUMBERS // (MEANS + inputs), _LEAST)
    return max(int(alone * math.sqrt(devices)), _LEAST_EACH * devices)


def of_rows(times: Floats, devices: Floats, stopped: Floats, inputs: Floats) -> Floats:
    """A block for each row."""
    return np.column_stack([devices, times, times, np.ones(times.size), 1 - stopped, inputs])


def within_budget(blocks: Floats, now: float, most: int) -> Floats:
    """No more than so many. A block's length is a power of two, and in proportion to its age.

    Where the plant stopped or started a block ends, unless that has happened too often since.
    """
    if len(blocks) <= most:
        return blocks
    from scipy.sparse import csr_array  # it takes a while, and short streams never need it

    order = np.lexsort((blocks[:, START], blocks[:, OWNER]))
    means, blocks = blocks[:, MEANS:], np.asfortranarray(blocks[:, :MEANS].take(order, axis=0))
    middles, owners = 0.5 * (blocks[:, START] + blocks[:, END]), blocks[:, OWNER]
    ages, fineness = np.maximum(now - middles, 1e-300), float(most)
    ends = np.diff(owners) != 0
    switches = np.flatnonzero(np.diff(blocks[:, RUNNING] > 0))
    ends[switches[np.argsort(ages[switches], kind="stable")[: most // 2]]] = True
    while True:
        lengths = np.ldexp(1.0, np.frexp(ages / fineness)[1])
        bins = np.floor(middles / lengths) * lengths
        starts = np.flatnonzero(np.append(True, (np.diff(bins) != 0) | ends))
        if starts.size <= _SLACK * most or fineness < 1e-3:
            break
        fineness *= min(_SLACK * most / starts.size, 0.9)
    merging = csr_array((blocks[:, RUNNING], order, np.append(starts, order.size)))
    known = ~np.isnan(means)
    sums, totals = merging @ np.where(known, means, 0.0), merging @ known
    return np.column_stack(
        [
            blocks[starts, :END],
            np.maximum.reduceat(blocks[:, END], starts),
            np.add.reduceat(blocks[:, ROWS:MEANS], starts),
            np.divide(sums, totals, np.full_like(sums, np.nan), where=totals > 0),
        ]
    )


def of_device(blocks: Floats, device: int) -> Floats:
    """A device's blocks, in the order of time."""
    own = np.flatnonzero(blocks[:, OWNER] == device)
    return blocks[own[np.argsort(blocks[own, START], kind="stable")]]


def gaps(own: Floats) -> Floats:
    """The gaps between a device's blocks, and the mean gap within each."""
    several = own[own[:, ROWS] > 1]
    within = (several[:, END] - several[:, START]) / (several[:, ROWS] - 1)
    return np.append(own[1:, START] - own[:-1, END], within)


def without(blocks: Floats, start: float, end: float, device: int) -> Floats:
    """With a device stopped between two times. A block that lies across either is cut there."""
    hit = (blocks[:, OWNER] == device) & (blocks[:, START] <= end) & (blocks[:, END] >= start)
    inside = blocks[hit]
    before, after = inside[inside[:, START] < start], inside[inside[:, END] > end]
    before[:, END], after[:, START] = np.nextafter(start, -np.inf), np.nextafter(end, np.inf)
    inside[:, [START, END]], inside[:, RUNNING] = inside[:, [START, END]].clip(start, end), 0.0
    return np.vstack([blocks[~hit], before, inside, after])


def last_before(own: Floats, times: Floats) -> Floats:
    """For each time, the last of a device's blocks that begins at or before it, or else NaN."""
    last = np.searchsorted(own[:, START], times, "right") - 1
    found: Floats = np.vstack([own[:, :MEANS], np.full(MEANS, np.nan)])[last]
    return found


def values_at(own: Floats, times: Floats) -> Floats:
    """A device's inputs at some times, on lines through the middles of its blocks."""
    middles, values = 0.5 * (own[:, START] + own[:, END]), own[:, MEANS:]
    place = np.interp(times, middles, np.arange(len(own)))
    low, share = place.astype(int), (place % 1)[:, None]
    before, after = values[low], values[np.minimum(low + 1, len(own) - 1)]
    between = before + share * (after - before)
    nearer = np.where(share < 0.5, before, after)
    return np.asarray(np.where(np.isnan(between), nearer, between))
