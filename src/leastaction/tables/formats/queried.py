"""The rows of a server's answer. It is asked once, and they wait in a temporary file.

So every pass over the table sees the same rows, and no transaction stays open during a run.
"""

import pickle
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from leastaction.tables.formats import reader
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.formats.database import Database
from leastaction.tables.formats.file import File
from leastaction.tables.formats.header import Format
from leastaction.tables.reading import Reading
from leastaction.tables.typed import column_of, frame_cell


def database_format(file: File, database: Database, reading: Reading) -> Format:
    """Rows are numbered as the lines of the same table in CSV."""
    spool, starts = tempfile.TemporaryFile(), list[int]()  # noqa: SIM115

    def body(plan: BlockPlan) -> Iterator[Block]:
        line = 2
        for done, start in enumerate(starts, 1):
            spool.seek(start)
            block = Block.of(line, pickle.load(spool))
            line, file.progress = line + len(block.lines), done / len(starts)
            yield block

    weakref.finalize(body, spool.close)
    answer = database.rows(reading.table, reading.query, reader.CHUNK_CELLS)
    names = list(next(answer))
    for rows in answer:
        starts.append(spool.tell())
        pickle.dump(list(map(_column, zip(*rows, strict=True))), spool)
    about = f"table {reading.table!r}" if reading.table else "a query"
    return Format(f"SQL, {about}", [(1, names)], body, ".")


def _column(values: Sequence[Any]) -> Sequence[str]:
    if Decimal in map(type, values):
        values = [_plain(x) if isinstance(x, Decimal) else x for x in values]
    return column_of(values, frame_cell)


def _plain(number: Decimal) -> int | float:
    return int(number) if number.is_finite() and number == int(number) else float(number)
