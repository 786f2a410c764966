"""Many plain lines of a wide table at once, with their numbers parsed by Arrow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastaction.tables.chunk import ParsedCells
from leastaction.tables.values.cells import PLAINLY_MISSING

BLOCK_CELLS = 1_000_000  # fewer would spend the time on Arrow's work for each column
FEWEST_COLUMNS, FEWEST_BYTES = 50, 2_000_000  # below which it is not worth its import and memory


class Blocks(NamedTuple):
    """How a file's lines are laid out."""

    names: list[str]
    numeric: list[str]
    separator: str
    decimal: str

    def parsed(self, lines: Sequence[str]) -> ParsedCells | None:
        """None unless each line has all its cells, and each number is plain or plainly missing."""
        import pyarrow as pa
        from pyarrow import csv

        text = "\n".join([*lines, ""])
        if "\0" in text or self.separator == self.decimal:
            return None
        types = dict.fromkeys(self.names, pa.string()) | dict.fromkeys(self.numeric, pa.float64())
        try:
            data = text.encode()
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(use_threads=False, block_size=len(data), column_names=self.names),
                csv.ParseOptions(
                    delimiter=self.separator, quote_char=False, ignore_empty_lines=False
                ),
                csv.ConvertOptions(
                    column_types=types, null_values=PLAINLY_MISSING, decimal_point=self.decimal
                ),
            )
        except ValueError:  # the usual way of reading will say what is wrong, if anything is
            return None
        numbers = np.array([table[name].to_numpy() for name in self.numeric])
        if np.isnan(numbers).sum() > sum(table[name].null_count for name in self.numeric):
            return None  # Arrow takes any nan(...) for a number
        numeric = set(self.numeric)
        texts = {name: table[name].to_pylist() for name in self.names if name not in numeric}
        return ParsedCells(self.names, lines, self.separator, texts, self.numeric, numbers)
