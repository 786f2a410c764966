"""What a model has been told, as plain values, in words, and as the flags would give it."""

from collections.abc import Callable
from typing import Any

from leastaction.models.handle import Handle
from leastaction.monitor.words import length
from leastaction.options import flag
from leastaction.runs.options.known import Range, Told, told
from leastaction.tables.reading import Reading


def told_facts(model: Handle, reading: Reading | None) -> dict[str, Any]:
    """As plain values. An option in which the targets differ is by target."""
    each, facts = told(model, reading), dict[str, Any]()
    names = (reading and reading.targets) or model.target_names or range(len(each))
    for name, values in zip(Told._fields, zip(*each, strict=True), strict=True):
        plain = [list(x) if isinstance(x, tuple) else None if x == {} else x for x in values]
        alike = all(x == plain[0] for x in plain)
        facts[name] = plain[0] if alike else dict(zip(map(str, names), plain, strict=True))
    return facts | {name: getattr(model.knowledge, name) or None for name in ("ahead", "ramp")}


def told_lines(model: Handle, reading: Reading | None) -> dict[str, str]:
    """In words, which are empty for what it has not been told."""
    words: dict[str, Callable[[Any], str]] = {
        "bounds": _range_text,
        "spec": _range_text,
        "base": str,
        "sign": lambda own: ", ".join(f"{x} {'+' if y > 0 else '-'}" for x, y in own.items()),
    }
    each, lines = told(model, reading), {}
    names = (reading and reading.targets) or model.target_names or range(len(each))
    for name, values in zip(Told._fields, zip(*each, strict=True), strict=True):
        texts = ["" if x in (None, {}) else words[name](x) for x in values]
        named = (f"{target}: {text}" for target, text in zip(names, texts, strict=True) if text)
        lines[name] = texts[0] if len(set(texts)) == 1 else "; ".join(named)
    unit = "s" if model.timeline.dated or (reading and reading.time_format != "number") else ""
    spans = {name: getattr(model.knowledge, name) for name in ("ahead", "ramp")}
    return lines | {name: length(span, unit) if span else "" for name, span in spans.items()}


def told_flag(name: str, model: Handle, reading: Reading) -> str | None:
    """The model's values of one option, as that takes them."""
    values = [getattr(own, name) for own in told(model, reading)]
    targets = [""] if all(x == values[0] for x in values) else [f"{x}=" for x in reading.targets]
    found = []
    for target, value in zip(targets, values, strict=False):
        if isinstance(value, dict):
            found += [f"{target}{x}={'+' if y > 0 else '-'}" for x, y in value.items()]
        elif value is not None:
            found.append(target + (_spelled(value) if isinstance(value, tuple) else str(value)))
    return f" {flag(name)} ".join(found) or None


def _spelled(sides: Range) -> str:
    return ",".join("" if x is None else repr(x + 0.0).removesuffix(".0") for x in sides)


def _range_text(sides: Range) -> str:
    low, high = _spelled(sides).split(",")
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}"
