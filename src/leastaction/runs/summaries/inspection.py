"""What a model file holds, as plain values and in words."""

import time
from pathlib import Path
from typing import Any

from leastaction.monitor import checkup
from leastaction.monitor.log import Log
from leastaction.runs.options.settings import law_name
from leastaction.runs.options.told import told_facts, told_lines
from leastaction.runs.saving.memo import plain_reading
from leastaction.runs.saving.models import Models
from leastaction.runs.saving.saved import Saved
from leastaction.runs.summaries.summary import count_lines, titled, waits
from leastaction.tables.account import columns
from leastaction.tables.place import counted, listed


def inspected(path: Path) -> tuple[dict[str, Any], str]:
    models = Models.load(path)
    saved, counts = models.shared, models.counts
    kind, law, reading = type(saved.model).__name__, law_name(saved.handle), saved.reading
    facts: dict[str, Any] = {"file": str(path), "kind": type(models.held).__name__, "law": law}
    facts["settings"] = repr(saved.model)
    facts |= told_facts(saved.handle, reading)
    rest = {"counts": counts, **waits(models), "reading": reading and plain_reading(reading)}
    lines = {"settings": facts["settings"], **told_lines(saved.handle, reading)}
    if models.fleet is not None:
        lines["devices"] = listed(list(models.devices))
    if reading:
        lines |= {"targets": listed(reading.targets), **columns(reading)}
        lines["labels"] = "from a table of their own" if reading.sample_time else ""
    if models.fleet is None:
        facts |= _facts(saved) | rest
        lines |= _lines(saved, facts)
        first = f"{path}: {kind}, law {law}, {counted(counts['rows'], 'row')} seen"
    else:
        devices = {name: models.saved(name) for name in models.devices}
        facts |= rest | {"share": models.sharing}
        facts["devices"] = {
            name: {"last_time": own.bookmark.time, "counts": own.model.counts}
            for name, own in devices.items()
        }
        of = counted(len(devices), "device") + " that share a model" * models.sharing
        first = f"{path}: Fleet of {of}, {kind}, law {law}"
    facts["health"] = health = _health(models, path)
    text = [first, *titled(lines.items()), "", *count_lines(models)]
    return facts, "\n".join([*text, "", *checkup.lines(health)] if health else text)


def _health(models: Models, path: Path) -> dict[str, Any] | None:
    """None for models that have noted none, as those from Python have not."""
    each = {name: models.saved(name) for name in ([""] if models.fleet is None else models.devices)}
    reading = models.shared.reading
    if not (reading and any("health" in (own.handle.source or ()) for own in each.values())):
        return None
    monitored = {
        name: checkup.Monitored(
            own.handle, Log.of(own.handle, len(reading.targets), path), own.bookmark.zoned
        )
        for name, own in each.items()
    }
    if models.fleet is None:
        return checkup.checkup(monitored[""], reading.targets, time.time(), live=False)
    return checkup.fleet_checkup(monitored, reading.targets, models.counts, time.time(), live=False)


def _facts(saved: Saved) -> dict[str, Any]:
    model, reading = saved.handle, saved.reading
    return {
        "targets": reading.targets if reading else model.target_names,
        "time": reading and (",".join(reading.time or ()) or None),
        "inputs": reading.inputs if reading else model.input_names,
        "classes": model.classes,
        "spacing": saved.model.spacing,
        "last_time": saved.bookmark.time,
    }


def _lines(saved: Saved, facts: dict[str, Any]) -> dict[str, str]:
    lines = {}
    if not saved.reading:
        names = "targets", "inputs", "classes"
        lines = {title: listed(list(map(str, facts[title] or ()))) for title in names}
    unit = " s" if saved.handle.timeline.dated else ""
    lines["spacing"] = "" if facts["spacing"] is None else f"{facts['spacing']:g}{unit}"
    lines["last row"] = saved.bookmark.stamp
    if saved.bookmark.unfinished:
        lines["last row"] += (
            ", and then a line that had no line end or lay far ahead, which is not learned yet"
        )
    return lines
