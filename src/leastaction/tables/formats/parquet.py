"""The columns of a Parquet file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from leastaction.models.arguments.arrow import is_index, is_zoned
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.formats.file import File
from leastaction.tables.formats.frame import flattened, frame_column
from leastaction.tables.formats.header import HEAD, Format
from leastaction.tables.place import Row
from leastaction.tables.typed import Typed, stored_cell_or_na


def parquet_format(file: File) -> Format:
    """Rows are numbered as the lines of the same table in CSV."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with file.library("Parquet"), file.binary() as raw:
        stored = flattened(pa.Table.from_batches([], ParquetFile(raw).schema_arrow)).column_names
    names = ["" if is_index(name) else name for name in stored]
    order = sorted(range(len(names)), key=lambda i: bool(names[i]))  # the index first

    def blocks(skipped: int, size: int) -> Iterator[Block]:
        with file.library("Parquet"), file.binary() as raw:
            table, done = ParquetFile(raw, pre_buffer=False), 0
            for batch in table.iter_batches(size, use_threads=False):
                rows = pa.Table.from_batches([batch.slice(max(skipped - done, 0))])
                done += len(batch)
                if len(rows):
                    columns = flattened(rows).columns
                    yield Block.of(done - len(rows) + 2, [_column(columns[i]) for i in order])
                file.progress = done / table.metadata.num_rows

    # The first rows are kept, since they are looked at often and a column is unpacked in bulk.
    first = next(blocks(0, HEAD), Block([]))
    head: list[Row] = [(1, [names[i] for i in order]), *first.rows]

    def body(plan: BlockPlan) -> Iterator[Block]:
        skipped = max(plan.start - 1, 0)
        if first.lines[skipped:]:
            yield Block.of(skipped + 2, [column[skipped:] for column in first.columns])
        yield from blocks(len(first.lines), plan.size)

    return Format("Parquet", head, body, ".")


def _column(column: Any) -> Sequence[str]:
    import pyarrow as pa

    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return frame_column(column)
    if not pa.types.is_duration(column.type):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, lists and maps
            cells: list[str] = column.cast(pa.string()).fill_null("NA").to_pylist()
            if is_zoned(column) is False:
                return Typed(np.asarray(column), np.array(cells, object), str)
            return cells
    return list(map(stored_cell_or_na, column.to_pylist()))
