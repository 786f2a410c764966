"""A model's effects under the table's names, and in the words that pages and terminals share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from leastaction.models.handle import Effect, Handle
from leastaction.monitor.words import length

HEADER = "Input", "Gain", "90% interval", "Delay", "Share"
MEANING = (
    "The gain is the lasting change of the target for a lasting rise of 1 in the input, the delay "
    "is the mean time by which the target follows, and the share is the input's part in the "
    "prediction's movement. These are associations in the data, not proof of cause."
)
DOUBT = "* The interval holds 0, so the sign is not known and the delay means little."
CATEGORIES = (
    "A category is an input that is 1 or 0, so a change from one category to another is worth the "
    "difference of their gains."
)


class Explanation(NamedTuple):
    """Of one target, or of one class's probability."""

    name: str  # of the target or the class
    title: str
    effects: dict[str, Effect]  # by descending share


def explanations(model: Handle, targets: Sequence[str] = ()) -> list[Explanation]:
    """`targets` are the table's names for them, which the model itself may not know."""
    found = []
    for k, (key, effects) in enumerate(model.effects().items()):
        if model.classes is None:
            name = title = targets[k] if targets else "target" if key is None else str(key)
        else:
            name, title = str(key), f"The probability of {' = '.join([*targets, str(key)])}"
        ranked = sorted(effects.items(), key=lambda item: -item[1].share)
        found.append(Explanation(name, title, {str(x): effect for x, effect in ranked}))
    return found


def holds_zero(effect: Effect) -> bool:
    return effect.low <= 0 <= effect.high


def cells(effect: Effect, unit: str) -> list[str]:
    """All of a row but the input's name. `unit` is as `length` takes it."""
    share = f"{effect.share:.1%}"
    if math.isinf(effect.high):
        return ["", "nothing to go by", "", share]
    interval = f"{effect.low:.3g} to {effect.high:.3g}{' *' * holds_zero(effect)}"
    return [f"{effect.gain:+.3g}", interval, length(effect.delay, unit), share]


def footnotes(effects: Sequence[Effect], categories: bool) -> list[str]:
    marked = any(holds_zero(effect) and math.isfinite(effect.high) for effect in effects)
    return [DOUBT] * marked + [CATEGORIES] * categories
