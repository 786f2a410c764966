"""Lines of a delimited file to columns, by Arrow's CSV reader."""

import re
from collections.abc import Sequence

import numpy as np

from leastaction.engine.loop import LARGEST
from leastaction.tables.formats.blocks import BlockPlan
from leastaction.tables.typed import Typed, frame_cell
from leastaction.tables.values.cells import PLAINLY_MISSING


def parsed_columns(lines: Sequence[str], separator: str, plan: BlockPlan) -> list[Sequence[str]]:
    """No columns if a line is irregular, as Arrow would either guess or not say which line."""
    text = "\n".join([*lines, ""])
    if "\0" in text or text.startswith("\ufeff") or _has_loose_quotes(text, separator):
        return []
    # The first column stays text, since it shows where a header comes again.
    numeric = [i for i in plan.numeric if i]
    for each in [numeric, []] if numeric else [[]]:
        try:
            return _read(text.encode(), separator, plan._replace(numeric=each))
        except ValueError:
            continue
    return []


def _has_loose_quotes(text: str, separator: str) -> bool:
    """Whether it has a quote that is not around a whole cell on one line."""
    other = f"[^\n{re.escape(separator)}]"
    return '"' in text and '"' in re.sub(f'"(?<!{other}")(?:[^"\n]++|"")*+"(?!{other})', "", text)


def _read(data: bytes, separator: str, plan: BlockPlan) -> list[Sequence[str]]:
    """Raises ValueError unless each line has all its cells, and each expected number is plain."""
    import pyarrow as pa  # slow to import, and a pipe or a service never needs it
    from pyarrow import csv

    names, numeric = list(map(str, range(plan.width))), list(map(str, plan.numeric))
    types = dict.fromkeys(names, pa.string()) | dict.fromkeys(numeric, pa.float64())
    (table,) = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names),
        csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types, null_values=PLAINLY_MISSING, decimal_point=plan.decimal
        ),
    ).to_batches()
    typed: dict[str, Sequence[str]] = {}
    if numeric:
        chosen = table.select(plan.numeric)
        numbers = chosen.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        missing = sum(column.null_count for column in chosen.columns)
        if np.count_nonzero((numbers <= LARGEST) & (numbers >= -LARGEST)) + missing < numbers.size:
            raise ValueError("a message must quote the cell, which may be 1e999 or nan(1)")
        typed = {x: Typed(y, y, frame_cell) for x, y in zip(numeric, numbers.T, strict=True)}
    return [typed.get(name) or table[name].to_pylist() for name in names]
