"""How far the inputs' own moves take the target from a forecast in which they are held."""

import numpy as np
from numpy.typing import NDArray

from leastaction.engine.engine import Engine
from leastaction.engine.records import DEVICE, NUMBER, STOPPED, TIME
from leastaction.mixture.flags import FLAGS
from leastaction.mixture.regression import EACH, LOWER, PREDICTED, UPPER
from leastaction.models.questions.asking import ask, spacing_of
from leastaction.native.state import Floats, Ints

_TRIALS = 64  # at least, and at most twice as many
_LEAST_ROWS, _HORIZONS, _FEWEST_HORIZONS = 2048, 64, 4  # over which they are spread
_SOONEST, _LATEST = 16, 512  # rows between two measurements, for a forecast on every row


def misses(engine: Engine, horizon: float, level: float, device: int) -> Floats:
    """For each head, the size that this share of such misses stay within.

    The model as it is now forecasts from some of the rows that it holds, and is compared with what
    it says of the rows that followed. If it holds too few for the horizon, any row may follow any.
    """
    stream = engine.stream
    starts, ends = _trials(engine, horizon)
    if not (horizon and starts.size):
        return np.zeros(stream.agent.label_count)
    ends, places = np.unique(ends, return_inverse=True)
    said = ask(stream, engine.past.held_for(stream, starts, horizon), device)
    came = ask(stream, engine.past.held_for(stream, ends, 0.0), device)[places]
    found: Floats = np.quantile(np.abs(came - said), level, axis=0)
    return found


def _trials(engine: Engine, horizon: float) -> tuple[Ints, Ints]:
    """The numbers of some rows, and of the same devices' rows a horizon later."""
    stream, spacing = engine.stream, spacing_of(engine.stream)
    count = max(_LEAST_ROWS, _HORIZONS * horizon / spacing) * len(stream.clock.devices)
    rows = stream.ledger.records.held[-int(min(count, stream.clock.rows)) :, : DEVICE + 1]
    rows = rows[rows[:, STOPPED] == 0]
    if len(rows) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    # The same rows serve from one call to the next, so their features are worked out once.
    numbers, times = rows[:, NUMBER].astype(int), rows[:, TIME] - rows[0, TIME]
    starts = np.flatnonzero(numbers % (1 << (len(rows) // _TRIALS | 1).bit_length() - 1) == 0)
    turns = rows[:, DEVICE] * 2 * (times[-1] + horizon + spacing) + times
    order, due = np.argsort(turns, kind="stable"), turns[starts] + horizon
    ends = order[np.searchsorted(turns[order][:-1], due - spacing / 2)]
    found = np.abs(turns[ends] - due) <= max(spacing, horizon / 4)
    if times[-1] < _FEWEST_HORIZONS * horizon or 4 * found.sum() < found.size:
        return numbers[starts], np.roll(numbers[starts], starts.size // 3)
    return numbers[starts[found]], numbers[ends[found]]


def widened(answers: Floats, by: Floats) -> Floats:
    """Regression's answers, with such a miss for each target added to its interval's halves."""
    wider, middle = answers.copy(), answers[..., PREDICTED:-FLAGS:EACH]
    for end, way in (LOWER, -1), (UPPER, 1):
        half = np.hypot(answers[..., end:-FLAGS:EACH] - middle, by)
        wider[..., end:-FLAGS:EACH] = middle + way * half
    return wider


def are_due(rows: Ints) -> NDArray[np.bool_]:
    """Whether the misses of a forecast on every row are measured again after so many rows."""
    periods = np.clip(2 ** np.floor(np.log2(np.maximum(rows, 1))) / 4, _SOONEST, _LATEST)
    due: NDArray[np.bool_] = rows % periods == 0
    return due
