"""What the live page shows of the present, as plain values. Times are as `moments` has them."""

import time

import numpy as np

from leastaction.errors import InputError
from leastaction.models.arguments.knowledge import of_target
from leastaction.models.handle import Handle
from leastaction.monitor import explanation
from leastaction.monitor.checkup import Facts, Monitored
from leastaction.monitor.log import FIRST_SAID
from leastaction.monitor.rules import FEWEST_RECENT, longest_silence
from leastaction.monitor.statuses import MEANINGS
from leastaction.serve.history import queries
from leastaction.serve.sensor.sensor import Sensor
from leastaction.serve.service import Service

_SKEW = 300.0  # seconds by which two computers' clocks may differ
_ZONES = 12 * 3600.0  # seconds by which a clock on the wall may be behind UTC


class Viewer:
    """It keeps the last gains, which are slow to work out, until their model has another label."""

    def __init__(self, service: Service, name: str) -> None:
        self._service, self._name = service, name
        self._gains: tuple[object, list[Facts]] = None, []

    def view(self, device: str | None) -> Facts:
        """Of this device, or else the worst. With no such device, it has no `targets`."""
        with self._service.looking() as (sensor, health):
            view = {name: health[name] for name in ("verdict", "concerns")}
            view |= {"model": self._service.path.name, "sensor": self._name}
            devices = health.get("devices", {"": health})
            if "devices" in health:
                view["devices"] = [
                    [x, y["verdict"], *y["concerns"][:1]] for x, y in devices.items()
                ]
            name = next(iter(devices), "") if device is None else device
            if sensor is None or name not in devices:
                return view
            return view | self._of_device(sensor, name, devices[name])

    def _of_device(self, sensor: Sensor, name: str, health: Facts) -> Facts:
        one, reading, keys = sensor.monitored(name), sensor.reading, sensor.label_keys
        trace, clock = one.log.trace, _clock(sensor, name)
        return {
            "device": name,
            "keys": {x: getattr(keys, x) for x in ("time", "weight", "window", "user", "target")}
            | {"device": reading.by[:1]},
            "clock": clock,
            "t": float(trace.times[-1]) if len(trace) else None,
            "old": len(trace) > 0 and self._is_old(sensor, name, health["last_row"]["age"]),
            "spacing": one.model.model.spacing,
            "ahead": one.model.knowledge.ahead,
            "classes": None if trace.classes is None else list(map(str, trace.classes)),
            "health": health,
            "meanings": MEANINGS,
            "targets": [_target(one, k, x, health) for k, x in enumerate(reading.targets)],
            "gains": self._explained(one, reading.targets, "s" * (clock["kind"] != "numbers")),
        }

    def _is_old(self, sensor: Sensor, name: str, age: float | None) -> bool:
        """Whether the last row came long ago, or was from long ago when it came."""
        one = sensor.monitored(name)
        if not one.model.timeline.dated:
            with self._service.reading_history() as database:
                pace = queries.pace(database, sensor.history.series(database, name))
            return age is None or age > longest_silence(pace)
        longest = longest_silence(one.model.model.spacing or 0.0)
        behind = time.time() - float(one.log.trace.times[-1]) - (_SKEW if one.zoned else _ZONES)
        return age is None or max(age, behind) > longest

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


def _clock(sensor: Sensor, name: str) -> Facts:
    """How the page spells times. Dates are those on the wall up to `since`, and from then on are
    `lead` seconds ahead of UTC. With no `since`, their zone is not known."""
    times, now = sensor.intake(name, set()).times, time.time()
    if not times.dated:
        return {"kind": "numbers" if times.form == "number" else "hours"}
    if times.zoneless:
        return {"kind": "dates", "since": None, "now": now + time.localtime(now).tm_gmtoff}
    since, lead = times.in_utc_from
    zone = sensor.reading.timezone
    return {"kind": "dates", "since": since, "lead": lead, "zone": zone, "now": now + lead}


def _target(one: Monitored, place: int, name: str, health: Facts) -> Facts:
    """With what was said for the last row. A class is given by its number."""
    trace, names = one.log.trace, one.model.target_names
    said: list[float | None] = [None] * 3
    chance = None
    if len(trace):
        said = queries.plain(trace.said[-1, place, :3])
        if (chances := trace.answers(np.array([len(trace) - 1])).p_off_spec) is not None:
            (chance,) = queries.plain(chances[:, place])
    return {
        "name": name,
        "said": said,
        "untrained": health["targets"][name]["scored"] < FEWEST_RECENT,
        "spec": of_target(one.model.knowledge.spec, place, names[place] if names else place),
        "p_off_spec": chance,
    }
