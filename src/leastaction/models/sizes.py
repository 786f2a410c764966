"""How large a model or a fleet may be, judged by all that it will grow to."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from leastaction import checks
from leastaction.engine import blocks
from leastaction.engine.reach import USUAL_CACHE, Reach
from leastaction.engine.records import NOTES
from leastaction.errors import InputError
from leastaction.laws.covariance import block_for
from leastaction.laws.riccati import Riccati
from leastaction.mixture.notes import MEMBERS
from leastaction.mixture.recipe import LEADING, Recipe

MOST_LAYERS, WIDEST = 100, 65_536
MOST_DEVICES = 100_000
LARGEST_MODEL, LARGEST_FLEET = 2**33, 2**35  # bytes

# Bytes, as measured with the two snapshots: of the Green law for an input and in all, of the rest
# of a head, and of a law for a weight and for an entry of its covariance.
_FIT, _GREEN, _HEAD, _WEIGHT, _RICCATI_WEIGHT, _ENTRY = 400_000, 3_500_000, 40_000, 80, 170, 12


def checked_hidden(hidden: Any) -> list[int] | None:
    """The widths of the hidden layers, or None for the usual ones."""
    if hidden is None:
        return None
    if np.ndim(hidden) != 1:
        raise InputError(f"hidden must list the layers' sizes, such as [32], not {hidden!r}")
    if len(hidden) > MOST_LAYERS:
        raise InputError(f"hidden has {len(hidden):,} layers, and the limit is {MOST_LAYERS}")
    widths = [checks.whole("hidden", width, 1) for width in hidden]
    if (widest := max(widths, default=0)) > WIDEST:
        raise InputError(f"hidden has a layer of {widest:,} units, and the limit is {WIDEST:,}")
    return widths


def size_of(recipe: Recipe, inputs: int, heads: int, buffer: int | None) -> int:
    """About how many bytes a model grows to, with a head for each target or class."""
    notes = heads * (MEMBERS + len(recipe.followers) + recipe.fits)
    reach = Reach.of(buffer, notes, inputs * recipe.seen, halved=True)
    size = _HEAD + (_GREEN + _FIT * inputs if recipe.fits else 0)
    for weights in _networks(recipe, inputs):
        if isinstance(recipe.law, Riccati | None):
            block = min((recipe.law and recipe.law.block) or block_for(weights), weights)
            size += weights * (_RICCATI_WEIGHT + _ENTRY * block)
        else:
            size += weights * _WEIGHT
    return heads * size + size_of_past(reach, inputs, notes)


def size_of_past(reach: Reach, inputs: int, notes: int) -> int:
    """The bytes of the raw rows, the blocks and the cache."""
    numbers = (reach.kept + reach.period) * (NOTES + notes + inputs)
    coarse = blocks.budget(inputs, 1) * (blocks.MEANS + inputs) + 2 * USUAL_CACHE
    return 8 * (numbers + (0 if reach.hard else coarse))


def check_model(recipe: Recipe, inputs: int, heads: int, buffer: int | None) -> None:
    """Refuse a model that would be too large."""
    if (size := size_of(recipe, inputs, heads, buffer)) > LARGEST_MODEL:
        advice = "give smaller hidden layers, or" if recipe.hidden else "give"
        cause = _too_large("model", size, LARGEST_MODEL)
        smaller = ", or a smaller buffer" if buffer else ""
        raise InputError(f"{cause}; {advice} fewer inputs, targets or classes{smaller}")


def check_fleet(devices: int, each: int) -> None:
    """Refuse so many devices, of which each adds so many bytes."""
    if devices > MOST_DEVICES:
        raise InputError(
            f"the fleet would have {devices:,} devices, and the limit is {MOST_DEVICES:,}; "
            "is that the column of the devices?"
        )
    if devices * each > LARGEST_FLEET:
        cause = _too_large(f"fleet of {devices:,} devices", devices * each, LARGEST_FLEET)
        raise InputError(f"{cause}; let the devices share one model, or divide them among fleets")


def _too_large(what: str, size: int, limit: int) -> str:
    about = f"about {size / 2**30:,.1f} GiB"
    return f"the {what} would grow to {about}, and the limit is {limit >> 30} GiB"


def _networks(recipe: Recipe, inputs: int) -> list[int]:
    """About how many weights each of a head's networks has."""
    units, hidden = recipe.units_for(inputs), recipe.hidden
    if recipe.law is not None:
        layers = [units] if hidden is None else hidden
        return [] if recipe.fits else [_weights([inputs, *layers]) + inputs]
    found = []
    for member in recipe.members:
        layers = [round(member.units * units)] if hidden is None else hidden
        sources = inputs * (2 if member.memory > 1 else 1)
        direct = LEADING + inputs * (recipe.seen if member.memory else 1)
        found.append(direct + (_weights([sources, *layers]) if member.units else 0))
    return found


def _weights(layers: Sequence[int]) -> int:
    """Of dense layers that end in one output."""
    return sum((before + 1) * width for before, width in pairwise([*layers, 1]))
