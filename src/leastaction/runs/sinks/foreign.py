"""Whether a predictions file holds the answers of the model that is to go on with it."""

from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np

from leastaction.errors import InputError
from leastaction.monitor.log import Log
from leastaction.monitor.trace import PREDICTION, moments
from leastaction.runs.saving.models import Models
from leastaction.tables.chunk import Column
from leastaction.tables.feed import Feed
from leastaction.tables.leaps import too_long
from leastaction.tables.output.earlier import Earlier, EarlierLine
from leastaction.tables.output.predictions import as_text
from leastaction.tables.place import Place
from leastaction.tables.values.cells import number

_COMPARED = 2000  # lines at each end of the file


def check_own(path: Path, models: Models, feed: Feed, earlier: Earlier) -> None:
    """Refuse answers that begin outside the model's time, or are mostly not those that it gave.

    A run that was killed before its save has left answers for the rows that come next.
    """
    answered = (line for line in earlier.lines if line[1])
    lines = [*islice(answered, _COMPARED), *deque(answered, _COMPARED)]
    known = [""] if models.fleet is None else list(models.devices)
    devices = {as_text(name): name for name in known}
    device = next((x for x in map(earlier.device, lines) if x in devices), None)
    if device is None:
        return
    own = [line for line in lines if earlier.device(line) == device]
    column = Column(str(path), "time", [line[0] for line in own], range(len(own)))
    model = models.saved(devices[device]).handle
    if not model.has_rows:
        return
    try:
        t = feed.rows.converter.times.afresh().read(column, None)
        first = model.timeline.floats("t", t[:1])[0]
    except InputError:  # an earlier export may have spelled its times in another way
        return
    trace = Log.of(model, len(feed.reading.targets), models.path).trace
    starts, ends = (trace.times.searchsorted(moments(t), side) for side in ("left", "right"))
    said = trace.said[:, 0, PREDICTION]
    agree = [
        _is_among(line, said[start:end], trace.classes)
        for line, start, end in zip(own, starts, ends, strict=True)
        if start < end
    ]
    is_far = too_long(first - model.now, model.model.spacing or np.inf)
    time = feed.rows.reading.time
    is_far = is_far and not (time and own[0][0] in feed.rows.first.joined(time).cells)
    if first < model.began or is_far or 2 * sum(agree) < len(agree):
        raise Place(str(path)).error(
            f"it holds answers that {models.path} did not give, so it belongs to another stream; "
            "give --predictions a new name, or delete the file"
        )


def _is_among(line: EarlierLine, said: np.ndarray, classes: list[object] | None) -> bool:
    if classes is not None:
        return any(line[1] == as_text(str(classes[int(x)])) for x in said[~np.isnan(said)])
    value = number(line[1])
    return value is not None and bool(np.isclose(said, value, rtol=1e-4, atol=0).any())
