"""`leastaction inspect`: what a model file holds."""

import json
from dataclasses import asdict
from typing import Any

from leastaction.cli.saved import Saved
from leastaction.cli.settings import law_name
from leastaction.cli.summary import count_lines, titled
from leastaction.tables.account import columns, counted, listed


def inspect_file(saved: Saved, as_json: bool) -> str:
    facts = _facts(saved)
    if as_json:
        return json.dumps(facts, indent=2, default=str)
    model, reading, counts = saved.model, saved.reading, facts["counts"]
    lines = {"settings": repr(model)}
    if reading:
        lines |= {"targets": listed(reading.targets), **columns(reading)}
        lines["labels"] = "from a table of their own" if reading.sample_time else ""
    else:
        names = {
            "targets": facts["targets"],
            "inputs": facts["inputs"],
            "classes": facts["classes"],
        }
        lines |= {title: listed(list(map(str, each or ()))) for title, each in names.items()}
    unit = " s" if model._timeline and model._timeline.dated else ""
    lines["spacing"] = "" if model.spacing is None else f"{model.spacing:g}{unit}"
    lines["last row"] = saved.bookmark.stamp
    if saved.bookmark.unfinished:
        lines["last row"] += ", and then a line that had no line end, which is not learned yet"
    rows = counted(counts["rows"], "row")
    first = f"{saved.path}: {facts['kind']}, law {facts['law']}, {rows} seen"
    return "\n".join([first, *titled(lines.items()), "", *count_lines(counts)])


def _facts(saved: Saved) -> dict[str, Any]:
    model, reading = saved.model, saved.reading
    return {
        "file": str(saved.path),
        "kind": type(model).__name__,
        "law": law_name(model),
        "settings": repr(model),
        "targets": reading.targets if reading else getattr(model, "_target_names", None),
        "time": reading and (",".join(reading.time or ()) or None),
        "inputs": reading.inputs if reading else model._names,
        "classes": getattr(model, "classes", None),
        "spacing": model.spacing,
        "last_time": saved.bookmark.time,
        "counts": model.counts,
        "reading": reading and asdict(reading),
    }
