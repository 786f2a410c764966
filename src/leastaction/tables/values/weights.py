"""What a table says of its labels: how far to trust each, and over how long it was sampled."""

import math
import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import InputError
from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading, duration
from leastaction.tables.typed import Seconds
from leastaction.tables.values.cells import Numbers, number
from leastaction.tables.values.times import Times

# A length as spreadsheets and pandas write it: 8:00, or 1 days 08:00:00.
_CLOCK = re.compile(r"(?:(\d{1,9}) days?,? )?(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")


def weighed(chunk: Chunk, reading: Reading, decimal: str | None) -> Chunk:
    """The rows with a blank for each label that has a weight of 0, whatever that cell held."""
    if reading.weight is None:
        return chunk
    weights = chunk.cells[reading.weight]
    zeros = {
        x for x in set(weights) if number(x, decimal or ".") == 0 or x.strip().lower() == "false"
    }
    kept = {
        name: ["" if w in zeros else x for x, w in zip(chunk.cells[name], weights, strict=True)]
        for name in reading.targets
    }
    return chunk._replace(cells={**chunk.cells, **kept})


def weights(column: Column, numbers: Numbers) -> NDArray[np.float64]:
    """NaN where a cell is empty, which is a weight of 1."""
    values = numbers.read(column)
    if (negative := values < 0).any():
        row = int(negative.argmax())
        raise column.error(row, f"{quoted(column.cells[row])} is negative; a weight is 0 or more")
    return values


def windows(
    column: Column, numbers: Numbers, decimal: str | None, times: Times
) -> NDArray[np.float64]:
    """Lengths on the model's clock, and NaN where a cell is empty."""
    lengths = dict.fromkeys(column.cells, math.nan)
    for cell in lengths:
        if numbers.is_na(cell):
            continue
        size, has_unit = _length(cell, decimal or ".")
        if size is None or size < 0 or math.isinf(size):
            cause = "is not a length of time, such as 90s, 8h, 1h30m, 8:00 or a number of 0 or more"
        elif has_unit and times.form == "number":
            cause = (
                "has a unit, but the times are plain numbers or rows; write a bare number, or name "
                "the times' unit with --time-format"
            )
        else:
            lengths[cell] = size if has_unit or isinstance(cell, Seconds) else size * times.unit
            continue
        raise column.error(column.cells.index(cell), f"{quoted(cell)} {cause}")
    return np.fromiter(map(lengths.get, column.cells), float, len(column.cells))


def _length(cell: str, decimal: str) -> tuple[float | None, bool]:
    """Like `duration`, with None for a cell that is no length."""
    if (bare := number(cell, decimal)) is not None:
        return bare, False
    text = cell.strip().replace(decimal, ".")
    if match := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds, True
    with suppress(InputError):
        size, has_unit = duration(text)
        if has_unit:
            return size, True
    return None, False
