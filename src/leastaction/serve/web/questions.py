"""What the routes ask of a model: a forecast, its gains, and why it has moved. Nothing changes."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

import numpy as np

from leastaction.errors import InputError
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.sensor import Sensor
from leastaction.serve.service import Service
from leastaction.tables.place import quoted
from leastaction.tables.spelling import find
from leastaction.tables.values.times import Times


def forecast(service: Service, body: bytes, query: Mapping[str, str]) -> dict[str, Any]:
    """With the keys of a row's answer, but for the time."""
    try:
        given = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RefusalError(f"this is not JSON in UTF-8 ({error})") from None
    if not isinstance(given, dict) or given.get("horizon") is None:
        raise RefusalError('send an object such as {"horizon": "45min", "changes": {"steam": 7}}')
    given = {**query, **given}
    with _asking(service, given, "horizon", "changes", "level") as (sensor, name):
        reading, model = sensor.reading, sensor.monitored(name).model
        times = Times(reading.time_format or "number", reading.timezone)
        changes = given.get("changes") or {}
        if isinstance(changes, dict):
            names = list(map(str, model.input_names or ()))
            changes = {find(x, names) or x: value for x, value in changes.items()}
        horizon = times.length(str(given["horizon"]), "horizon")
        said = model.estimator.forecast(horizon, changes, given.get("level", 0.9))
        prefixes = [f"{x}_" for x in reading.targets] if reading.targets[1:] else [""]
        reply = {
            prefix + part: np.broadcast_to(getattr(said, part), len(prefixes)).tolist()[k]
            for k, prefix in enumerate(prefixes)
            for part in ("prediction", "lower", "upper")[: 3 if model.classes is None else 1]
        }
        return dict(_plain(reply), status=said.status, reason=said.reason)


def explain(service: Service, query: Mapping[str, str]) -> Any:
    with _asking(service, query) as (sensor, name):
        model = sensor.monitored(name).model
        found = {
            target: {x: effect.figures() for x, effect in own.items()}
            for target, own in model.effects().items()
        }
        return _plain(_by_target(sensor, found) if model.classes is None else found)


def contributions(service: Service, query: Mapping[str, str]) -> Any:
    if not query.get("since"):
        raise RefusalError("give the time to compare with, as in /contributions?since=...")
    with _asking(service, query, "since") as (sensor, name):
        model = sensor.monitored(name).model
        if (ask := getattr(model.model, "contributions", None)) is None:
            raise RefusalError("contributions are for a target of numbers")
        intake = sensor.intake(name, set())
        found = ask(intake.time_of(query["since"], intake.times.afresh()))
        alone = isinstance(found.get("labels"), float)
        return _plain(found if alone else _by_target(sensor, found))


@contextmanager
def _asking(service: Service, given: Mapping[str, Any], *keys: str) -> Iterator[tuple[Sensor, str]]:
    """The sensor, which nothing changes meanwhile, and the device that is asked."""
    with service.settled() as sensor:
        if sensor is None:
            raise RefusalError("the model has had no row yet")
        by = sensor.reading.by
        known = [*keys, *["device"] * len(by)]
        if odd := [name for name in given if name not in (*known, *by)]:
            raise RefusalError(f"this takes {', '.join(known) or 'no query'}, not {quoted(odd[0])}")
        name = next((str(given[x]) for x in (*by, "device") if x in given), "")
        if by and not name:
            raise RefusalError("this is a fleet, so give the `device`")
        if name not in sensor.devices:
            raise RefusalError(f"{quoted(name)} has had no row", status=HTTPStatus.NOT_FOUND)
        try:
            yield sensor, name
        except InputError as error:
            raise RefusalError(error.cause) from None


def _by_target(sensor: Sensor, found: Mapping[Any, Any]) -> Any:
    """Under the table's names for the targets, or that of a lone one alone."""
    named = dict(zip(sensor.reading.targets, found.values(), strict=True))
    return named if len(named) > 1 else named.popitem()[1]


def _plain(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
