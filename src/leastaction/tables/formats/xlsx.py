"""The columns of a sheet of an xlsx workbook."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby, islice
from typing import IO, Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from leastaction.errors import suggestion
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.formats.file import File
from leastaction.tables.formats.header import HEAD, Format, best_row
from leastaction.tables.formats.strict import transitional
from leastaction.tables.place import Row
from leastaction.tables.spelling import key
from leastaction.tables.typed import column_of, stored_cell
from leastaction.tables.values.dates import CLOCK, is_date

LARGEST_WORKBOOK = 2**32  # bytes, unpacked

_Merged = dict[tuple[int, int], int]  # by the line and column where merged cells start, their end
_FORMULA_OR_MERGE = re.compile(rb"[<:](f[ >/]|mergeCell )")


def xlsx_format(file: File, sheet: str | None, wanted: Sequence[str]) -> Format:
    """The sheet that is named, or else the only one that has the wanted columns."""
    with file.library("xlsx"), file.binary() as raw, ZipFile(raw) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if "[Content_Types].xml" not in archive.namelist():
            raise file.error("a zip inside another cannot be read; unpack the outer one first")
    file.check_unpacked(size)
    if size > LARGEST_WORKBOOK:
        raise file.error("it unpacks to more than the limit of 4 GiB; save it as CSV")
    with _workbook(file) as book:
        heads = {each.title: _head(each, {}) for each in book.worksheets}
        title = _chosen(file, heads, sheet, wanted)
        merged, uncomputed = _hidden(book[title]._get_source)
        head = _head(book[title], merged)

    def body(plan: BlockPlan) -> Iterator[Block]:
        line = plan.start + 1
        with _workbook(file) as book:
            for _, alike in groupby(islice(_rows(book[title], merged), plan.start, None), len):
                while rows := list(islice(alike, plan.size)):
                    columns = [column_of(x, stored_cell) for x in zip(*rows, strict=True)]
                    yield Block.of(line, columns)
                    line += len(rows)

    return Format(f"xlsx, sheet {title!r}", head, body, ".", uncomputed)


def _chosen(
    file: File, heads: dict[str, list[Row]], sheet: str | None, wanted: Sequence[str]
) -> str:
    if not heads:
        raise file.error("the workbook has no sheet of cells")
    merits = {title: best_row(head, wanted)[0] for title, head in heads.items()}
    found = [title for title in heads if merits[title] == max(merits.values())]
    if sheet is not None and not (found := [x for x in heads if key(x) == key(sheet)]):
        raise file.error(f"there is no sheet {sheet!r} for --sheet; {suggestion(sheet, heads)}")
    if len(found) > 1 and merits[found[0]][0]:
        raise file.error(f"sheets {found[0]!r} and {found[1]!r} both fit; choose with --sheet")
    return found[0]


@contextmanager
def _workbook(file: File) -> Iterator[Any]:
    with file.library("xlsx"), file.binary() as stored, transitional(stored) as raw:
        from openpyxl import load_workbook

        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = load_workbook(raw, read_only=True, data_only=True)
        with closing(book):
            yield book


def _head(sheet: Any, merged: _Merged) -> list[Row]:
    rows = enumerate(islice(_rows(sheet, merged), HEAD), 1)
    return [(line, list(map(stored_cell, values))) for line, values in rows]


def _rows(sheet: Any, merged: _Merged) -> Iterator[list[Any]]:
    """A sheet leaves out the empty cells at the end of a row, and all but the first merged cell.

    Only a date or a time is repeated down its merged cells, since a label must count once.
    """
    sheet.reset_dimensions()  # some programs store wrong ones
    columns, widest = {column for _, column in merged}, 1
    running: dict[int, tuple[Any, int]] = {}
    for number, row in enumerate(sheet.values, 1):
        widest = max(widest, len(row))
        values = [*row, *[None] * (widest - len(row))]
        for i in (i for i in columns if i < widest):
            cell = stored_cell(values[i])
            if (number, i) in merged and (is_date(cell) or CLOCK.fullmatch(cell)):
                running[i] = values[i], merged[number, i]
            elif i in running and number <= running[i][1] and any(map(stored_cell, values)):
                values[i] = running[i][0]
        yield values


def _hidden(source: Callable[[], IO[bytes]]) -> tuple[_Merged, dict[int, int]]:
    """What openpyxl does not tell as it streams: merged cells, and formulas with no value."""
    from openpyxl import utils

    merged: _Merged = {}
    uncomputed: dict[int, int] = {}
    if not _may_hide(source):
        return merged, uncomputed
    with source() as xml:
        for _, node in iterparse(xml):
            kind = node.tag.rpartition("}")[2]
            if kind == "mergeCell":
                column, top, _, bottom = utils.range_boundaries(node.attrib["ref"])
                merged[top, column - 1] = bottom
            elif kind == "row":
                for cell in (formula for formula in node if formula.find("{*}f") is not None):
                    value = cell.findtext("{*}v")
                    if not (value or (value == "" and cell.get("t") == "str")):
                        line, column = utils.coordinate_to_tuple(cell.attrib["r"])
                        uncomputed[column - 1] = line
                node.clear()
    return merged, uncomputed


def _may_hide(source: Callable[[], IO[bytes]]) -> bool:
    """A search of the bytes is many times quicker than parsing them."""
    with source() as xml:
        tail = b""
        for block in iter(partial(xml.read, 2**20), b""):
            if _FORMULA_OR_MERGE.search(tail + block):
                return True
            tail = block[-16:]
    return False
