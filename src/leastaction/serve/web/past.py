"""What the routes ask of the history: a query's stretch of time, and the answer to it."""

import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from leastaction.errors import InputError
from leastaction.serve.history import queries
from leastaction.serve.history.queries import Charted, Stretch
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.sensor import Sensor
from leastaction.serve.service import Service
from leastaction.tables.place import quoted

_MOST_BUCKETS = 5000


def answers(service: Service, query: Mapping[str, str]) -> str:
    """As JSON."""
    with service.settled() as sensor:
        stretch = _stretch(sensor, query)
    with service.reading_history() as database:
        return queries.answers(database, stretch)


def labels(service: Service, query: Mapping[str, str]) -> list[dict[str, Any]]:
    with service.settled() as sensor:
        stretch = _stretch(sensor, query)
    with service.reading_history() as database:
        return queries.labels(database, stretch, bool(service.reading.by), "learned" in query)


def chart(service: Service, stretch: Stretch, target: str | None, most: int) -> dict[str, Any]:
    """Of one device and target. Its times are as `moments` has them, and so are the stretch's."""
    device = stretch.device or ""
    if not (-1e300 < stretch.end >= stretch.start < 1e300 and 0 < most <= _MOST_BUCKETS):
        raise RefusalError(f"give a start up to the end, and up to {_MOST_BUCKETS:,} buckets")
    with service.reading_history() as database:
        with service.settled() as own:
            sensor, place = subject(own, device, target)
            targets, one = sensor.reading.targets, sensor.monitored(device)
            series = sensor.history.series(database, device)
            of = Charted(series, targets, targets[place], one.model.model.spacing)
            classes = None if one.log.trace.classes is None else list(one.log.trace.classes)
        found = queries.chart(database, of, stretch._replace(device=device), most)
    return found | {"classes": classes}


def subject(sensor: Sensor | None, device: str, target: str | None) -> tuple[Sensor, int]:
    """The sensor, if it has this device, and the place of this target or of the first."""
    if sensor is None or device not in sensor.devices:
        raise RefusalError(f"{quoted(device)} has had no row", status=HTTPStatus.NOT_FOUND)
    if target and target not in sensor.reading.targets:
        raise RefusalError(f"there is no target {quoted(target)}", status=HTTPStatus.NOT_FOUND)
    return sensor, sensor.reading.targets.index(target) if target else 0


def _stretch(sensor: Sensor | None, query: Mapping[str, str]) -> Stretch:
    """An end that is left out or empty is open."""
    by = sensor.reading.by if sensor else []
    known = ["start", "end", "learned", "device", *by]
    if odd := [name for name in query if name not in known]:
        raise RefusalError(f"the query takes start, end and device, and not {quoted(odd[0])}")
    if sensor is None and (query.get("start") or query.get("end")):
        return Stretch(math.inf)  # no time can be read before the first row
    ends = {"start": -math.inf, "end": math.inf}
    for name in ends:
        if sensor and query.get(name):
            try:
                ends[name] = sensor.moment(query[name])
            except InputError as error:
                raise RefusalError(f"{name}: {error.cause}") from None
    if ends["start"] > ends["end"]:
        raise RefusalError("the start is after the end")
    device = next((query[name] for name in (*by, "device") if query.get(name)), None)
    return Stretch(ends["start"], ends["end"], device)
