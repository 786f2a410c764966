"""What the live page shows, as plain values."""

from typing import Any

import numpy as np

from leastaction.errors import InputError
from leastaction.models.handle import Handle
from leastaction.monitor import explanation
from leastaction.monitor.checkup import Facts, Monitored, shown
from leastaction.monitor.log import FIRST_SAID, LABEL, TIME
from leastaction.monitor.statuses import MEANINGS
from leastaction.monitor.trace import LOWER, PREDICTION, UPPER, Trace, moments
from leastaction.serve.history.queries import plain
from leastaction.serve.sensor.sensor import Sensor

_POINTS = 600  # rows that are drawn
_ROWS = 20_000  # among which those are chosen
_LISTED = 8  # labels
_DEVICES = 200


class Viewer:
    """It keeps the last gains, which are slow to work out, until their model has another label."""

    def __init__(self) -> None:
        self._gains: tuple[object, list[Facts]] = None, []

    def view(self, sensor: Sensor | None, health: Facts, device: str | None, rows: int) -> Facts:
        """The latest `rows` of one device, which is the worst unless a known one is named."""
        view = {name: health[name] for name in ("verdict", "concerns")}
        devices = health.get("devices", {"": health})
        if sensor is None or not devices:
            return view
        name = device if device in devices else next(iter(devices))
        assert name is not None
        one, reading, keys = sensor.monitored(name), sensor.reading, sensor.label_keys
        trace, own = sensor.recall(name, -np.inf, np.inf, min(rows, _ROWS)), devices[name]
        dated = one.model.timeline.dated
        clock = not dated and reading.time_format != "number"
        places = _thinned(trace, min(rows, _ROWS))
        if sensor.models.fleet is not None:
            view["devices"] = [_line(x, each) for x, each in list(devices.items())[:_DEVICES]]
            view["more_devices"] = max(len(devices) - _DEVICES, 0)
        return view | {
            "device": name,
            "keys": {"time": keys.time, "device": reading.by[:1]},
            "times": "dates" if dated else "clock" if clock else "numbers",
            "zoned": one.zoned,
            "classes": trace.classes,
            "health": own,
            "meaning": MEANINGS.get(own["status"], "No row has come yet."),
            "t": trace.times[places].tolist(),
            "flagged": [trace.flags[x][0] != "ok" for x in places.tolist()],
            "targets": [
                _target(sensor, one, k, trace.said[places, k]) for k in range(len(reading.targets))
            ],
            "gains": self._explained(one, reading.targets, "s" if dated or clock else ""),
        }

    def _explained(self, one: Monitored, targets: list[str], unit: str) -> list[Facts]:
        model, log = one.model, one.log
        labels = b"".join(own[:, :FIRST_SAID].tobytes() for own in log.labels)
        state = id(model.model), labels, model.model.counts["labels"]
        if state != self._gains[0]:
            self._gains = state, _gains(model, targets, unit)
        return self._gains[1]


def _gains(model: Handle, targets: list[str], unit: str) -> list[Facts]:
    try:
        found = explanation.explanations(model, targets) if model.can_explain else []
    except InputError:  # there are too few labels
        return []
    return [
        {
            "title": each.title,
            "header": explanation.HEADER,
            "rows": [[name, *explanation.cells(x, unit)] for name, x in each.mattering.items()],
            "notes": each.remarks() + explanation.footnotes(list(each.mattering.values()), False),
        }
        for each in found
    ]


def _thinned(trace: Trace, rows: int) -> Any:
    """Evenly spread places, with the last among them."""
    first = max(len(trace) - rows, 0)
    return np.linspace(first, len(trace) - 1, min(len(trace) - first, _POINTS)).round().astype(int)


def _target(sensor: Sensor, one: Monitored, target: int, said: Any) -> Facts:
    labels = one.log.labels[target]
    return {
        "name": sensor.reading.targets[target],
        "prediction": plain(said[:, PREDICTION]),
        "lower": plain(said[:, LOWER]),
        "upper": plain(said[:, UPPER]),
        "labels": labels[:, [TIME, LABEL]].tolist(),
        "waiting": _waiting(sensor, one, target),
        "latest": [
            {"t": own[TIME], "time": shown(one, own[TIME]), "value": own[LABEL], "said": guess}
            | {"terms": _terms(sensor, one.model, target, own[TIME])}
            for own, guess in zip(
                labels[::-1][:_LISTED].tolist(),
                plain(labels[::-1][:_LISTED, FIRST_SAID + PREDICTION]),
                strict=True,
            )
        ],
    }


def _waiting(sensor: Sensor, one: Monitored, target: int) -> list[Facts]:
    """The latest labels that wait for their rows. A class is given by its name."""
    times = one.model.unplaced_times[::-1][:_LISTED]
    return [
        {"t": time, "time": shown(one, time), "value": held.value}
        | {"terms": _terms(sensor, one.model, target, time)}
        for t, time in zip(times, moments(np.array(times)).tolist(), strict=True)
        if (held := one.model.labels_at(t).get(target))
    ]


def _terms(sensor: Sensor, model: Handle, target: int, time: float) -> Facts:
    """The weight and the window of a label, as its correction must send them to keep them."""
    t = np.datetime64(round(time * 1e6), "us") if model.timeline.dated else time
    if (held := model.labels_at(t).get(target)) is None:
        return {}
    keys, plain = sensor.label_keys, sensor.reading.time_format == "number"
    window = held.window if plain else f"{np.format_float_positional(held.window, trim='-')}s"
    return {keys.weight: held.weight, keys.window: window}


def _line(name: str, own: Facts) -> Facts:
    concern = own["concerns"][0] if own["concerns"] else ""
    return {"name": name, "verdict": own["verdict"], "status": own["status"], "concern": concern}
