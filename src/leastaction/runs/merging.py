"""Several batches as one, for one call of a model, and its answers parted again."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.native.state import Floats, Ints
from leastaction.tables.batches import Batch, joined


def merged(batches: Sequence[Batch], known: Sequence[str] = ()) -> tuple[Batch, Ints]:
    """All their rows in order, and where each of those was when they lay end to end.

    The inputs that are `known` come first.
    """
    t, lines = joined([x.t for x in batches]), joined([x.lines for x in batches])
    order = np.lexsort((lines, t))
    names = list(dict.fromkeys([*known, *(name for x in batches for name in x.names)]))
    X = joined([_arranged(batch, names) for batch in batches])[order]
    # A batch with no label may lack the columns that describe labels.
    Y, terms = joined([x.Y for x in batches])[order], {}
    for name in "known_at", "sampled", "weight", "window", "stops":
        if any(getattr(batch, name) is not None for batch in batches):
            terms[name] = joined([_column(batch, name) for batch in batches])[order]
    return Batch(t[order], X, names, Y, None, lines, lines[order])._replace(**terms), order


def parted(answers: Answers, order: Ints, sizes: Sequence[int]) -> Iterator[Answers]:
    """The answers to merged rows, for each of their batches in turn."""
    places = np.argsort(order)
    return (answers.part(places[start:end]) for start, end in pairwise([0, *accumulate(sizes)]))


def _arranged(batch: Batch, names: Sequence[str]) -> Floats:
    X = np.full((len(batch.t), len(names)), np.nan)
    X[:, [names.index(name) for name in batch.names]] = batch.X
    return X


def _column(batch: Batch, name: str) -> NDArray[Any]:
    """One of a batch's columns, or what stands for it if the batch has none."""
    values: NDArray[Any] | None = getattr(batch, name)
    if values is not None:
        return values
    return batch.t if name in ("known_at", "sampled") else np.full(len(batch.t), np.nan)
