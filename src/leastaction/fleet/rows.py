"""An interleaved table's rows parted by device, and their answers put back in order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.native.state import Floats, Ints


def by_device(devices: Iterable[Hashable]) -> dict[Hashable, Ints]:
    """Each device's rows, with the devices in order of first appearance."""
    rows = defaultdict(list)
    for row, device in enumerate(devices):
        rows[device].append(row)
    return {device: np.array(own) for device, own in rows.items()}


def taken(table: Any, rows: Ints) -> Any:
    """Some rows of whatever a model's `run` takes, in the same form."""
    if table is None:
        return None
    if isinstance(table, Mapping):
        return {name: taken(column, rows) for name, column in table.items()}
    if isinstance(table, Sequence):
        return [table[row] for row in rows.tolist()]
    return table.take(rows) if hasattr(table, "to_pylist") else getattr(table, "iloc", table)[rows]


def merged(count: int, parts: Sequence[tuple[Ints, NDArray[Any]]], blank: NDArray[Any]) -> Any:
    """Parts of an array of `count` rows, each with its rows. The others are NaN or None.

    `blank` has no rows, and gives the least shape. A model that has yet to learn how many targets
    there are gives one column for them all.
    """
    shape = max(array.shape[1:] for array in [blank, *(part for _, part in parts)])
    whole = np.full((count, *shape), None if blank.dtype == object else np.nan)
    for rows, part in parts:
        whole[rows] = part if part.ndim == whole.ndim else part[:, None]
    return whole


def aligned(probabilities: Floats, own: Sequence[Any], classes: Sequence[Any]) -> Floats:
    """Probabilities of a device's own classes, under the fleet's. It gives the others 0."""
    every = np.zeros((len(probabilities), len(classes)))
    every[:, [classes.index(name) for name in own]] = probabilities
    every[np.isnan(probabilities).all(axis=1)] = np.nan
    return every
