"""The options that only `edit` has."""

from dataclasses import dataclass

from leastaction.options import Repeatable, option

_EDIT = ("edit",)


@dataclass(frozen=True)
class Edits:
    rename: Repeatable = option(
        "OLD=NEW", "A column or tag has a new name. Repeat it for more.", _EDIT, default=[]
    )
    add: Repeatable = option("COL", "A further input, from the next row on.", _EDIT, default=[])
    drop: Repeatable = option("COL", "An input to do without.", _EDIT, default=[])
    exclude: Repeatable = option(
        "START/END",
        "Go on as if the plant had been stopped then, both ends included.",
        _EDIT,
        default=[],
    )
    device: Repeatable = option(
        "NAME", "In a fleet, the devices that --exclude is for; by default all.", _EDIT, default=[]
    )
