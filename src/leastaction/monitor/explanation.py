"""A model's effects under the table's names, and in the words that pages and terminals share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from leastaction.models.handle import Effect, Handle
from leastaction.monitor.words import length
from leastaction.tables.place import listed

LEAST_SHARE, _FAINT = 0.02, 0.002
HEADER = "Input", "Gain", "90% interval", "Dead time", "Lag", "Share"
MEANING = (
    "The gain is the lasting change of the target for a lasting rise of 1 in the input, which "
    "begins after the dead time and is 63% done after a further lag. The share is the input's "
    "part in the prediction's movement. These are associations in the data, not proof of cause."
)
DOUBT = "* The interval holds 0, so the sign is not known and the times mean little."
CATEGORIES = (
    "A category is an input that is 1 or 0, so a change from one category to another is worth the "
    "difference of their gains."
)


class Explanation(NamedTuple):
    """Of one target, or of one class's probability."""

    name: str  # of the target or the class
    title: str
    effects: dict[str, Effect]  # by descending share

    @property
    def mattering(self) -> dict[str, Effect]:
        """Those with a share, a gain that the labels have shown, or a sign from the user."""
        return {
            name: x
            for name, x in self.effects.items()
            if x.share >= LEAST_SHARE or x.sign or (x.share >= _FAINT and not holds_zero(x))
        }

    def remarks(self) -> list[str]:
        """One line for all the other inputs, and one for each sign that the labels dispute."""
        shown, found = self.mattering, []
        if rest := [name for name in self.effects if name not in shown]:
            share = sum(self.effects[name].share for name in rest)
            found.append(f"Hardly matter, with {share:.1%} between them: {listed(rest)}.")
        return found + [
            f"The labels disagree with the sign of {listed([name])}: they say that the target "
            f"{'falls' if x.sign > 0 else 'rises'} with it. Check the sign, and whether a "
            "controller moves that input."
            for name, x in shown.items()
            if x.disputed
        ]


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
        return ["", "nothing to go by", "", "", share]
    interval = f"{effect.low:.3g} to {effect.high:.3g}{' *' * holds_zero(effect)}"
    times = length(effect.dead_time, unit), length(effect.lag, unit)
    return [f"{effect.gain:+.3g}", interval, *times, share]


def footnotes(effects: Sequence[Effect], categories: bool) -> list[str]:
    marked = any(holds_zero(effect) and math.isfinite(effect.high) for effect in effects)
    return [DOUBT] * marked + [CATEGORIES] * categories
