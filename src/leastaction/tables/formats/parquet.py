"""Rows from a Parquet file, as the text that a CSV file would hold."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from leastaction.models.arguments.arrow import is_index
from leastaction.tables.formats.file import File
from leastaction.tables.formats.frame import flattened
from leastaction.tables.formats.header import HEAD, Format, cell_text
from leastaction.tables.place import Row


def parquet_rows(file: File) -> Format:
    return Format("Parquet", list(islice(_rows(file), HEAD)), partial(_rows, file), ".")


def _rows(file: File) -> Iterator[Row]:
    """Rows are numbered as the lines of the same table in CSV."""
    with file.library("Parquet"), file.binary() as raw:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        table, done = ParquetFile(raw, pre_buffer=False), 0
        stored = flattened(pa.Table.from_batches([], table.schema_arrow)).column_names
        names = ["" if is_index(name) else name for name in stored]
        order = sorted(range(len(names)), key=lambda i: bool(names[i]))  # the index first
        yield 1, [names[i] for i in order]
        for batch in table.iter_batches(max(1, 50_000 // len(names)), use_threads=False):
            columns = flattened(pa.Table.from_batches([batch])).columns
            rows = zip(*(_texts(columns[i]) for i in order), strict=True)
            yield from enumerate(map(list, rows), done + 2)
            done += len(batch)
            file.progress = done / table.metadata.num_rows


def _texts(column: Any) -> list[str]:
    import pyarrow as pa

    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
    if not pa.types.is_duration(column.type):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, lists and maps
            return list(column.cast(pa.string()).fill_null("NA").to_pylist())
    return [cell_text(value) or "NA" for value in column.to_pylist()]
