"""What the page asks about lab results: a list of them, and what is known of one sample time."""

from typing import Any

import numpy as np

from leastaction.monitor.checkup import Facts
from leastaction.monitor.log import FIRST_SAID, TIME
from leastaction.serve.history import queries
from leastaction.serve.history.queries import Stretch
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.sensor import Sensor
from leastaction.serve.service import Service
from leastaction.serve.web.past import subject

_MOST = 200  # results in one list


def results(service: Service, stretch: Stretch, target: str | None, most: int) -> list[Facts]:
    """The latest in this stretch, from the last, each with its edits and its estimate."""
    if not 0 < most <= _MOST:
        raise RefusalError(f"ask for up to {_MOST} results")
    device = stretch.device or ""
    with service.settled() as own, service.reading_history() as database:
        sensor, place = subject(own, device, target)
        found = queries.latest_labels(database, stretch, sensor.reading.targets[place], most)
        return [x | {"said": _said(sensor, device, place, x["t"], x["window"] or 0)} for x in found]


def sample(service: Service, device: str, target: str | None, t: float) -> Facts:
    """With the weight and the window of any label, which its correction must send to keep them."""
    if not abs(t) < 1e300:
        raise RefusalError("give a finite time")
    with service.settled() as own:
        sensor, place = subject(own, device, target)
        model = sensor.monitored(device).model
        time: Any = t
        if model.timeline.dated:
            time = np.datetime64(round(min(max(t, -1e11), 1e11) * 1e6), "us")
        held = model.labels_at(time).get(place)
        return model.sample(time)._asdict() | {
            "held": held and held._asdict(),
            "said": _said(sensor, device, place, t, held.window if held else 0.0),
        }


def _said(sensor: Sensor, device: str, place: int, t: float, window: float) -> list[float | None]:
    """The prediction and its interval: those that health has scored, or else the history's."""
    one = sensor.monitored(device)
    labels = one.log.labels[place]
    if len(scored := labels[labels[:, TIME] == t]):
        return queries.plain(scored[-1, FIRST_SAID:][:3])
    trace = sensor.recall(device, t - window, t)
    return queries.plain(trace.said_of(t, window, one.model.nearness)[place, :3])
