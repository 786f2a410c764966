"""Why the predictions have moved between two rows."""

import numpy as np

from leastaction.engine.engine import Engine
from leastaction.engine.records import DEVICE, NUMBER, STOPPED, TIME
from leastaction.errors import InputError
from leastaction.models.questions.asking import ask, estimates
from leastaction.native.state import Floats


def causes(engine: Engine, since: float, device: int) -> tuple[Floats, Floats]:
    """The predictions for a device's last row up to a time and for its last of all, by head.

    Then each input's part in the change, as the model now sees it. The inputs are changed from the
    one row to the other in their order and in the reverse order, and share what they do together.
    """
    stream, held = engine.stream, engine.stream.ledger.records.held
    own = np.flatnonzero((held[:, DEVICE] == device) & (held[:, STOPPED] == 0))
    earlier = own[held[own, TIME] <= since]
    if not earlier.size:
        raise InputError("that is before the rows that the model keeps exactly")
    rows = held[[earlier[-1], own[-1]]]
    numbers = rows[:, NUMBER].astype(int)
    then, now = (engine.past.features_of(stream, numbers[[k]])[0] for k in range(2))
    inputs = stream.features.inputs
    owners, steps = np.arange(then.size) * inputs // max(then.size, 1), range(inputs + 1)
    forwards, backwards = (
        np.vstack([ask(stream, np.where(owners < k, *pair)[None], device) for k in steps])
        for pair in ((now, then), (then, now))
    )
    return estimates(stream, rows), 0.5 * (np.diff(forwards, axis=0) - np.diff(backwards, axis=0))
