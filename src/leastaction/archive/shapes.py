"""The words in which the schema is written, and checking a record against it.

A shape is a type, an `Array`, a list of one shape for any number of such values, a tuple of shapes,
a dictionary of shapes for a record with exactly those names, `Some`, or `Either`. `object` is any
value.
"""

from typing import Any, NamedTuple

import numpy as np


class Array(NamedTuple):
    """An array of floats ("f") or integers ("i") with so many axes."""

    kind: str
    axes: int


class Some(dict[str, Any]):
    """A record that may lack any of these names, and has no other."""


class Either:
    """Any one of several shapes."""

    def __init__(self, *shapes: Any) -> None:
        self.shapes = shapes


class SchemaError(ValueError):
    """A value is not as the schema declares it."""


def check(value: Any, shape: Any, where: str = "model") -> None:
    """Raise a `SchemaError` that names the first place at which a value lacks its shape."""
    if isinstance(shape, Either):
        fitting = [each for each in shape.shapes if _fits(value, each)]
        shape = fitting[0] if fitting else shape.shapes[-1]
    if not _fits(value, shape):
        odd = ""
        if isinstance(value, dict) and isinstance(shape, dict):
            odd = f", at {sorted(_odd_names(value, shape))}"
        raise SchemaError(f"{where} is not as the schema declares it{odd}")
    if isinstance(shape, dict):
        for name, part in shape.items():
            if name in value:
                check(value[name], part, f"{where}.{name}")
    elif type(shape) in (list, tuple):
        parts = shape * len(value) if isinstance(shape, list) else shape
        for i, (each, part) in enumerate(zip(value, parts, strict=True)):
            check(each, part, f"{where}[{i}]")


def _odd_names(value: dict[str, Any], shape: dict[str, Any]) -> set[str]:
    return value.keys() - shape.keys() if isinstance(shape, Some) else value.keys() ^ shape.keys()


def _fits(value: Any, shape: Any) -> bool:
    """Whether a value has a shape's outside, whatever its parts are."""
    if isinstance(shape, Array):
        return isinstance(value, np.ndarray) and (value.dtype.kind, value.ndim) == shape
    if isinstance(shape, dict):
        return isinstance(value, dict) and not _odd_names(value, shape)
    if isinstance(shape, list):
        return isinstance(value, list)
    if isinstance(shape, tuple):
        return isinstance(value, list | tuple) and len(value) == len(shape)
    if isinstance(shape, type):
        return isinstance(value, float | int if shape is float else shape)
    return bool(type(value) is type(shape) and value == shape)  # None, or a fixed word
