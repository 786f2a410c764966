"""Rows from xlsx and Parquet files, as the text that a CSV file would hold."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice

from leastaction import extras
from leastaction.errors import InputError, suggestion
from leastaction.tables.formats.file import File
from leastaction.tables.formats.header import HEAD, Format, best_row, key
from leastaction.tables.place import Row
from leastaction.tables.values.cells import Seconds


def xlsx_rows(file: File, sheet: str | None, wanted: Sequence[str]) -> Format:
    """The sheet that is named, or else the only one that has the wanted columns."""
    with _library(file, "xlsx"):
        heads = {title: list(islice(rows, HEAD)) for title, rows in _sheets(file)}
    merits = {title: best_row(head, wanted)[0] for title, head in heads.items()}
    found = [title for title in heads if merits[title] == max(merits.values())]
    if sheet is not None and not (found := [x for x in heads if key(x) == key(sheet)]):
        raise file.error(f"there is no sheet {sheet!r} for --sheet; {suggestion(sheet, heads)}")
    if len(found) > 1 and merits[found[0]][0]:
        raise file.error(f"sheets {found[0]!r} and {found[1]!r} both fit; choose with --sheet")

    def every() -> Iterator[Row]:
        with _library(file, "xlsx"):
            for title, rows in _sheets(file):
                if title == found[0]:
                    yield from rows

    return Format(f"xlsx, sheet {found[0]!r}", heads[found[0]], every, ".")


def parquet_rows(file: File) -> Format:
    return Format("Parquet", list(islice(_parquet(file), HEAD)), partial(_parquet, file), ".")


@contextmanager
def _library(file: File, kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise file.error(extras.advice("tables", f"reading {kind}")) from error
    except InputError:
        raise
    except Exception as error:  # a damaged file raises errors of many kinds
        raise file.error(f"cannot read it as {kind} ({error})") from error


def _sheets(file: File) -> Iterator[tuple[str, Iterator[Row]]]:
    from openpyxl import load_workbook

    with file.path.open("rb") as raw:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = load_workbook(raw, read_only=True, data_only=True)
        with closing(book):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs store wrong ones
                yield sheet.title, _padded(sheet.values)


def _padded(values: Iterator[Sequence[object]]) -> Iterator[Row]:
    """A sheet leaves out the empty cells at the end of a row."""
    widest = 0
    for number, row in enumerate(values, 1):
        widest = max(widest, len(row))
        yield number, [*map(_text, row), *[""] * (widest - len(row))]


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()  # the time of day may be in the next column
    if isinstance(value, timedelta):
        return Seconds(value.total_seconds())
    return "" if value is None else str(value)


def _parquet(file: File) -> Iterator[Row]:
    """Rows are numbered as the lines of the same table in CSV."""
    with _library(file, "Parquet"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        def texts(column: pa.Array) -> list[str]:
            if pa.types.is_nested(column.type) or pa.types.is_duration(column.type):
                return [_text(value) or "NA" for value in column.to_pylist()]
            if pa.types.is_floating(column.type):
                column = column.cast(pa.float64())
            return list(column.cast(pa.string()).fill_null("NA").to_pylist())

        parts, names, line = file.parts or {file.path: {}}, list[str](), 2
        for number, (path, spelled) in enumerate(parts.items()):
            with path.open("rb") as raw:
                table, done = ParquetFile(raw, pre_buffer=False), 0
                stored = ["" if x == "__index_level_0__" else x for x in table.schema_arrow.names]
                constant = {name: cell for name, cell in spelled.items() if name not in stored}
                own = [*stored, *constant]
                order = sorted(range(len(own)), key=lambda i: bool(own[i]))  # pandas' index first
                if not number:
                    names = own
                    yield 1, [own[i] for i in order]
                if own != names:
                    raise file.error(f"{path} does not have the same columns as the first file")
                for batch in table.iter_batches(max(1, 50_000 // len(own)), use_threads=False):
                    cells = [
                        *map(texts, batch.columns),
                        *([x] * len(batch) for x in constant.values()),
                    ]
                    rows = zip(*(cells[i] for i in order), strict=True)
                    yield from enumerate(map(list, rows), line)
                    done, line = done + len(batch), line + len(batch)
                    file.progress = (number + done / table.metadata.num_rows) / len(parts)
