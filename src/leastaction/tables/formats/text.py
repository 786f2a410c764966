"""Rows from lines of text: delimited, aligned with spaces, or JSON Lines.

Arrow parses the rows of a delimited file. Lines are split here to find the header, for a pipe, and
where a block has an irregular line, which must be mended or named.
"""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from leastaction.errors import InputError
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.formats.delimited import parsed_columns
from leastaction.tables.formats.file import File, NumberedLine
from leastaction.tables.formats.header import (
    HEAD,
    MOST_COLUMNS,
    Format,
    best_row,
    filled,
    names_found,
    width,
)
from leastaction.tables.place import Place, Row
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import key
from leastaction.tables.typed import Number
from leastaction.tables.values.cells import is_value

# It takes a line, and those that the line may run on into.
_Split = Callable[[str, Iterable[NumberedLine]], list[str]]

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}
_QUOTED = r'"(?:[^"]|"")*"(?!\S)|'
_WORDS = (  # a cell among spaces: a word or a date with its time; words one space apart; a word
    re.compile(_QUOTED + r"\d+[-/.]\w+[-/.]\d+ \d+:\S+(?: [AP]M)?|\S+"),
    re.compile(_QUOTED + r"\S+(?: \S+)*"),
    re.compile(_QUOTED + r"\S+"),
)
_UNDECODED = re.compile("[\udc80-\udcff]")
_LONG_HEAD = 500_000  # characters, after which the header of a wide table is sought no further
_NOT_JSON = "this is not one JSON object on one line, as JSON Lines has it"
_COMMENT = re.compile(r"\s*(#|//|$)")  # among JSON Lines


def text_format(file: File, reading: Reading, wanted: Sequence[str], named: bool) -> Format:
    splits = _splits(reading.separator)
    lines, head = file.lines(), list[NumberedLine]()
    given = reading.names

    def rows(
        split: _Split, lines: Iterable[NumberedLine], later: Iterable[NumberedLine] = ()
    ) -> Iterator[Row]:
        """If bad rows are skipped a cell may not run on, or a stray quote would swallow others."""
        lines = iter(lines)
        return _rows(file, split, lines, () if reading.skip_bad_rows else chain(lines, later))

    def fitted(name: str, split: partial[list[str]]) -> tuple[str, _Split]:
        """Among spaces, a splitter that knows where the header's names stand."""
        if name != "space" or not head:
            return name, split
        header = head[best_row(list(rows(split, head)), wanted)[1]][1]
        return name, partial(_aligned, split.args[0], header if "  " in header else None)

    def best() -> tuple[str, _Split]:
        if given:
            return max(splits, key=lambda each: _fit(list(rows(each[1], head)), len(given)))
        # Ranking the rows is slow where none has a wanted name, and such a splitter cannot win.
        found = [max(names_found(list(rows(x, head)), wanted), default=0) for _, x in splits]
        trials = (fitted(*x) for x, count in zip(splits, found, strict=True) if count == max(found))
        chosen = max(trials, key=lambda each: best_row(list(rows(each[1], head)), wanted)[0])
        if chosen[0] != "space":
            return chosen
        # A wanted name may be only a word of a column's name, as in `purity Time`.
        header = best_row(list(rows(chosen[1], head)), wanted)[1]
        marked = (each for each in splits if each[0] != "space")
        return next((x for x in marked if _is_table(list(rows(x[1], head))[header:])), chosen)

    def again() -> Iterator[NumberedLine]:
        return chain(head, [(0, "")], lines) if file.live else file.lines()

    for line in islice((line for line in lines if line[0]), HEAD):
        head.append(line)
        if len(head) > 3 and sum(len(text) for _, text in head) > _LONG_HEAD:
            break
        if _is_json(head) or (
            file.live and _reaches_data(list(rows(best()[1], head)), reading, wanted, named)
        ):
            break
    if _is_json(head):
        return _json_format(file, head, again, wanted, open_ended=reading.inputs is None)
    name, split = best()
    about = f"{name}-separated {file.encoding}"
    decimal = "." if name == "comma" else None
    first = list(rows(split, head))
    mark = None if name == "space" or file.live else _SEPARATORS.get(name, reading.separator)
    body = partial(_body, again, partial(rows, split), first, mark, {})
    return Format(about, first, body, decimal)


def _body(
    every: Callable[[], Iterator[NumberedLine]],
    rows: Callable[..., Iterator[Row]],
    head: list[Row],
    mark: str | None,
    kept: dict[tuple[NumberedLine, ...], list[Sequence[str]]],
    plan: BlockPlan,
) -> Iterator[Block]:
    """The rows under the header. Only a delimited file has a `mark`, and goes to Arrow.

    The first rows are looked at again and again to settle the roles, so their columns are `kept`.
    """
    if mark is None or not head[plan.start :]:
        yield Block(islice(rows(every()), plan.start, None))
        return
    lines = islice(every(), head[plan.start][0] - 1, None)
    while block := list(islice(lines, plan.size)):
        early = not plan.numeric and block[0][0] - head[plan.start][0] < HEAD
        if not (early and (columns := kept.get(tuple(block)))):
            columns = parsed_columns([text for _, text in block], mark, plan)
            if early:
                kept[tuple(block)] = columns
        yield Block(rows(block, lines), range(block[0][0], block[-1][0] + 1), columns)


def _fit(rows: list[Row], count: int) -> tuple[int, int]:
    """How many rows have so many cells, and then how many have several."""
    table = [cells for _, cells in filled(rows)]
    return sum(width(x) <= count <= len(x) for x in table), sum(len(x) > 1 for x in table)


def _is_table(rows: list[Row]) -> bool:
    """Whether the first row has at least four names, and the next as many cells."""
    if len(table := filled(rows)) < 2:
        return False
    (position, header), (_, below) = table[:2]
    return position == 0 and 4 <= width(header) <= len(below) <= len(header)


def _rows(
    file: File, split: _Split, lines: Iterable[NumberedLine], following: Iterable[NumberedLine] = ()
) -> Iterator[Row]:
    """A quoted cell may run on into the lines that are `following`."""
    for number, line in lines:
        try:
            if "\0" in line:
                raise ValueError("it holds a NUL, so it is damaged or needs --encoding utf-16-le")
            if not line.isascii() and _UNDECODED.search(line):
                raise ValueError(f"this is not {file.encoding} text; give --encoding")
            cells = split(line, following) if line else []
        except InputError:
            raise
        except (ValueError, csv.Error, RecursionError) as error:
            cause = f"its quotes are not valid CSV ({error})" if type(error) is csv.Error else error
            yield number, Place(file.name, number).bad_row(str(cause))
        else:
            yield number, cells


def _splits(separator: str | None) -> list[tuple[str, partial[list[str]]]]:
    """The ways to split a line that are worth trying, the likeliest first."""
    splits = [
        *((name, partial(_delimited, mark)) for name, mark in _SEPARATORS.items()),
        *(("space", partial(_aligned, pattern, None)) for pattern in _WORDS),
    ]
    if separator is None:
        return splits
    names = {mark: name for name, mark in _SEPARATORS.items()} | {" ": "space", "\\t": "tab"}
    chosen = [each for each in splits if each[0] == names.get(separator, separator)]
    if not chosen and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator takes one character, tab or space, not {separator!r}")
    return chosen or [(repr(separator), partial(_delimited, separator))]


def _delimited(mark: str, line: str, following: Iterable[NumberedLine]) -> list[str]:
    if '"' not in line:
        return line.split(mark)
    if '" ' in line:
        line = re.sub(f'" +(?={re.escape(mark)}|$)', '"', line)
    text = chain([line + "\n"], (more + "\n" for number, more in following if number))
    return next(csv.reader(text, delimiter=mark, skipinitialspace=True, strict=True))


def _aligned(
    pattern: re.Pattern[str], header: str | None, line: str, following: Iterable[NumberedLine]
) -> list[str]:
    """A short row has empty cells, if each of its values stands under just one name."""
    cells = pattern.findall(line.removeprefix("# "))
    if header and cells and len(cells) < len(names := [x.span() for x in pattern.finditer(header)]):
        over = [
            [i for i, (start, end) in enumerate(names) if start < x.end() and x.start() < end]
            for x in pattern.finditer(line)
        ]
        placed = {at[0]: cell for at, cell in zip(over, cells, strict=False) if len(at) == 1}
        if len(placed) == len(over) == len(cells):
            cells = [placed.get(i, "") for i in range(len(names))]
    return [x[1:-1].replace('""', '"') if x[:1] == '"' == x[-1] else x for x in cells]


def _reaches_data(rows: list[Row], reading: Reading, wanted: Sequence[str], named: bool) -> bool:
    """Whether a pipe has given its header and a row of data, which for classes may be all words."""
    if reading.names:
        return len(rows) > 3 or any(any(map(is_value, cells)) for _, cells in filled(rows))
    wordy = bool(reading.classes or reading.task == "classification") and not reading.time
    (matches, fits, _), position = best_row(rows, wanted)
    below = [cells for _, cells in filled(rows[position + 1 :])]
    valued = any(is_value(cell) for cells in below for cell in cells)
    if not (matches or named) and fits == 2 and valued:  # only its shape can show the header
        header = filled(rows[position:])[0][1]
        if len(header) > 1 and not any(map(is_value, header)):
            return True
    if not matches:  # a misspelt name must not go unnoticed for hours
        return bool(fits) and valued and len(below[0]) > 2 and len(below) > 2
    return valued or len(below) > (0 if wordy else 3)


def _is_json(head: list[NumberedLine]) -> bool:
    first = next((line for _, line in head if not _COMMENT.match(line)), "")
    return bool(re.match(r'\s*(\[?\s*\{\s*("|}|$)|\[\s*$)', first))


def _json_format(
    file: File,
    head: list[NumberedLine],
    lines: Callable[[], Iterator[NumberedLine]],
    wanted: Sequence[str],
    open_ended: bool,
) -> Format:
    """The columns are all the keys of a file; of a pipe, the first line's and those named."""
    names: dict[str, None] = {}

    def collect(line: str, following: Iterable[NumberedLine]) -> list[str]:
        names.update(dict.fromkeys(_record(line)))
        if len(names) > MOST_COLUMNS:
            raise file.error(f"there are more keys than the limit of {MOST_COLUMNS:,} columns")
        return []

    first: list[Row] = []  # the first bad row
    for row in _rows(file, collect, head if file.live else lines()):
        first = first or ([] if isinstance(row[1], list) else [row])
    if not names:
        return Format("JSON Lines", first, lambda plan: [Block(first[plan.start :])])
    if file.live:
        file.columns_assumed = True
        keys = set(map(key, names))
        named = (part for name in wanted for part in name.split(",") if key(name) not in keys)
        names.update((name, None) for name in named if key(name) not in keys)

    def split(line: str, following: Iterable[NumberedLine]) -> list[str]:
        record = _record(line)
        if open_ended and (new := record.keys() - names.keys()):
            raise ValueError(f"the first line had no key {min(new)!r}; list the keys in --inputs")
        return [record.get(name, "") or "NA" for name in names] if not _COMMENT.match(line) else []

    def every(source: Iterable[NumberedLine] | None = None) -> Iterator[Row]:
        return chain([(1, list(names))], _rows(file, split, source or lines()))

    first = list(islice(every(head if file.live else None), HEAD))
    return Format("JSON Lines", first, lambda plan: [Block(islice(every(), plan.start, None))], ".")


def _record(line: str) -> dict[str, str]:
    """A line's values as text, numbers as they are written. Nested keys are joined by points."""
    if _COMMENT.match(line):
        return {}
    try:
        record = json.loads(line, parse_float=Number, parse_int=str)
    except ValueError as error:
        raise ValueError(f"{_NOT_JSON} ({error})") from None
    if not isinstance(record, dict):
        raise ValueError(_NOT_JSON)
    return dict(flat(record, ""))


def flat(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """A JSON value's cells, each with its name."""
    if isinstance(value, dict | list):
        for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flat(inner, f"{name}.{part}" if name else str(part))
    elif isinstance(value, str):
        yield name, value
    else:
        yield name, "" if value is None else str(value)
