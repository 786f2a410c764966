"""What a saved model has found each input to do, as plain values and in words."""

import math
import textwrap
import unicodedata
from pathlib import Path
from typing import Any

from leastaction.errors import InputError
from leastaction.models.handle import Effect
from leastaction.monitor import explanation
from leastaction.monitor.explanation import Explanation
from leastaction.runs.saving.models import Models
from leastaction.runs.saving.saved import Saved
from leastaction.tables.place import Place, listed

_WIDTH = 100
_LEFT = 0, 2  # the columns that are set to the left


def explained(path: Path) -> tuple[dict[str, Any], str]:
    """In a fleet, a device with nothing to explain has no targets, and the text says why."""
    models, place = Models.load(path), Place(str(path))
    if not models.shared.handle.can_explain:
        raise place.error(
            "this model has no Green law in it, so it cannot explain itself; learn a new one "
            "with no --law or with --law green, or see --report for the inputs that it uses"
        )
    single = not models.apart
    each = {"": models.shared} if single else {name: models.saved(name) for name in models.devices}
    found: dict[str, list[Explanation]] = {}
    paragraphs, cause = [], "the fleet has no devices yet"
    for name, saved in each.items():
        device = "" if single else f"Device {listed([name])}: "
        targets = saved.reading.targets if saved.reading else ()
        try:
            found[name] = explanation.explanations(saved.handle, targets)
        except InputError as error:
            found[name], cause = [], str(error)
            paragraphs.append(f"{device}{cause}.")
        paragraphs += [device + _table(one, _unit(saved)) for one in found[name]]
    if not any(found.values()):
        raise place.error(cause)

    effects = [x for own in found.values() for one in own for x in one.mattering.values()]
    categories = any(saved.reading and saved.reading.categories for saved in each.values())
    notes = *explanation.footnotes(effects, categories), explanation.MEANING
    paragraphs.append("\n".join(textwrap.fill(note, _WIDTH) for note in notes))
    facts = {name: _facts(own) for name, own in found.items()}
    return facts[""] if single else {"devices": facts}, "\n\n".join(paragraphs)


def _facts(found: list[Explanation]) -> dict[str, Any]:
    return {
        "targets": {
            one.name: {
                "inputs": {name: _figures(effect) for name, effect in one.effects.items()},
                "minor": [name for name in one.effects if name not in one.mattering],
                "disputed": [name for name, effect in one.effects.items() if effect.disputed],
            }
            for one in found
        }
    }


def _figures(effect: Effect) -> dict[str, float | None]:
    """JSON has no infinity. Adding 0 takes the sign off a zero."""
    return {name: x + 0.0 if math.isfinite(x) else None for name, x in effect.figures().items()}


def _unit(saved: Saved) -> str:
    reading = saved.reading
    if reading and not reading.time:
        return "rows"
    clock = reading is not None and reading.time_format == "clock"
    return "s" if clock or saved.handle.timeline.dated else ""


def _table(found: Explanation, unit: str) -> str:
    title = listed([found.title])
    if not found.effects:
        return f"{title}\n  The model has no inputs."
    shown, lines = found.mattering, [title]
    rows = [list(explanation.HEADER)] if shown else []
    rows += [[listed([name]), *explanation.cells(x, unit)] for name, x in shown.items()]
    widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - _columns(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = (x + gaps[k] if k in _LEFT else gaps[k] + x for k, x in enumerate(row))
        lines.append("  ".join(["", *cells]))
    wrap = textwrap.TextWrapper(_WIDTH, "  ", "  ")
    return "\n".join([*lines, *map(wrap.fill, found.remarks())])


def _columns(text: str) -> int:
    """How wide a terminal shows it."""
    shown = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in shown)
