"""A file's chunks as the arrays that a model takes."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.cells import numbers
from leastaction.tables.classes import Classes
from leastaction.tables.roles import Roles
from leastaction.tables.source import Chunk, CsvSource
from leastaction.tables.times import Times

_INPUT_ADVICE = "; every column but --time and --target is an input, and must hold numbers"
_TARGET_ADVICE = "; if the target holds classes, use --task classification"


class Batch(NamedTuple):
    t: NDArray[Any] | None
    X: NDArray[np.float64]
    Y: NDArray[Any]  # (rows, targets) of numbers, or (rows,) of classes
    stamps: Sequence[object]  # each row's time as the file spells it, or else its position
    start: int  # the first row's position in the file, from 0
    lines: Sequence[int]
    progress: float


def read_batches(source: CsvSource, roles: Roles) -> Generator[Batch, None, None]:
    times: Times | None = None
    classes = Classes()
    start = 0
    with closing(source.chunks()) as chunks:
        for chunk in chunks:
            t = None
            stamps: Sequence[object] = range(start, start + len(chunk.lines))
            if roles.time is not None:
                column = chunk.column(roles.time)
                times = times or Times(column.cells[0])
                t, stamps = times.read(column), column.cells
            X = _matrix(chunk, roles.inputs, _INPUT_ADVICE)
            Y = (
                _matrix(chunk, roles.targets, _TARGET_ADVICE)
                if roles.classes is None
                else classes.read(chunk.column(roles.targets[0]))
            )
            yield Batch(t, X, Y, stamps, start, chunk.lines, chunk.progress)
            start += len(chunk.lines)


def _matrix(chunk: Chunk, names: list[str], advice: str) -> NDArray[np.float64]:
    matrix = np.empty((len(chunk.lines), len(names)))
    for position, name in enumerate(names):
        matrix[:, position] = numbers(chunk.column(name), advice)
    return matrix
