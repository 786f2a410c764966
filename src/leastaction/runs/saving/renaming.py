"""New names for columns, in all that a run has noted in a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from leastaction.tables import formula
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find

_LISTS = "targets time inputs by categorical label_time sample_time long labels_long names"
_MORE_LISTS = "disregard numeric repeated added"
_SINGLE = "weight", "window_column", "quality"
_KEYED = "categories", "units", "results"


def columns_of(reading: Reading) -> list[str]:
    """All that it names."""
    listed = (x for name in _LISTS.split() for x in getattr(reading, name) or ())
    single = filter(None, (getattr(reading, name) for name in _SINGLE))
    found = list(dict.fromkeys([*listed, *single, *reading.derived]))
    return found + [name for name in reading.watched if not find(name, found)]


def renamed(reading: Reading, names: Mapping[str, str]) -> Reading:
    """`names` has the new name of each column that changes."""

    def new(name: str) -> str:
        return names.get(name, name)

    def in_formula(name: str) -> str | None:
        return names.get(find(name, columns) or "")

    columns, values = columns_of(reading), dict[str, Any]()
    for field in *_LISTS.split(), *_MORE_LISTS.split():
        values[field] = (own := getattr(reading, field)) and list(map(new, own))
    for field in "weight", "sample_window", "quality":
        values[field] = (own := getattr(reading, field)) and new(own)
    for field in _KEYED:
        values[field] = {new(name): own for name, own in getattr(reading, field).items()}
    derive = [formula.renamed(text, "--derive", in_formula) for text in reading.derive]
    counters = dict(zip(_counted(reading.derive), _counted(derive), strict=True))
    condition = reading.valid_when
    return replace(
        reading,
        derive=derive,
        valid_when=condition and formula.renamed(condition, "--valid-when", in_formula),
        totals={counters.get(name, name): own for name, own in reading.totals.items()},
        held=in_grids(reading.held, names),
        **values,
    )


def in_grids(grids: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """Each device's grid has dictionaries by tag."""

    def by_tag(part: Any) -> Any:
        return {names.get(x, x): y for x, y in part.items()} if isinstance(part, dict) else part

    return {device: {x: by_tag(y) for x, y in own.items()} for device, own in grids.items()}


def _counted(texts: list[str]) -> list[str]:
    """What each `increase` is of, as the totals are named."""
    nodes = (x for text in texts for x in formula.nodes(formula.formula(text).tree))
    rises = (x for x in nodes if isinstance(x, formula.Operation) and x.word == "increase")
    return [formula.spelled(each.parts[0]) for each in rises]
