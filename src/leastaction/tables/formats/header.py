"""Finding the header among a file's first rows, and what stands between it and the data."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.place import Place, Row
from leastaction.tables.spelling import key, keys_named
from leastaction.tables.values.cells import is_blank, is_value
from leastaction.tables.values.dates import is_date

HEAD = 200  # the rows among which the header is sought
MOST_COLUMNS = 10_000
ROW_NAMES = "column 1"  # what a first column with no name is called
EMPTY = "the file is empty"
LONG_ADVICE = (
    "if there is a line for each tag and time, give --long TAG,VALUE with the names of those two "
    "columns, or --labels-long for a table of labels"
)

_TAG_NAME = re.compile(
    "(tag|point|entity|field|variable|var|parameter|param|metric|signal|channel|sensor|topic|key"
    "|item|node|analysis|analyte|test|component|quantity|measurement|attribute|name)"
    " ?(name|id|path|index|code)?"
)
_VALUE_NAME = re.compile(r"(\w+ ?)?(value|result|reading)|val|state|payload")


class Format(NamedTuple):
    """What every format gives."""

    about: str  # the format, for the summary
    head: list[Row]  # the first rows; of a pipe, no more than it took to reach the data
    body: Callable[[BlockPlan], Iterable[Block]]  # the rows under the header
    decimal: str | None = None  # the mark, if the format has a usual one
    # For each column with formulas that have no stored value, the last line that has one.
    uncomputed: Mapping[int, int] = MappingProxyType({})


class Header(NamedTuple):
    names: list[str]
    rows: list[list[str]]  # the names and any units, as the file has them
    start: int  # the position of the first row of data
    notes: list[str]


def is_tag_name(name: str) -> bool:
    """Whether a long table's column of tags is often called so."""
    return _TAG_NAME.fullmatch(key(name)) is not None


def is_value_name(name: str) -> bool:
    return _VALUE_NAME.fullmatch(key(name)) is not None


def is_marker(cell: str) -> bool:
    """Whether it is a panel's word about its own log, such as `$RT_OFF$`."""
    return re.fullmatch(r"\$[^\W\d]\w*\$", cell.strip()) is not None


def looks_long(names: Collection[str]) -> bool:
    return any(map(is_tag_name, names)) and any(map(is_value_name, names))


def filled(rows: Sequence[Row]) -> list[tuple[int, list[str]]]:
    """The positions and cells of the rows that are neither bad nor blank."""
    return [
        (position, cells)
        for position, (_, cells) in enumerate(rows)
        if isinstance(cells, list) and width(cells)
    ]


def width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds anything."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def names_found(rows: Sequence[Row], wanted: Sequence[str]) -> list[int]:
    """For each filled row, how many of the wanted names it has."""
    keys = keys_named(wanted)

    def count(cells: list[str]) -> int:
        whole = key("| " + " ".join(cells))  # which rules out a wide row of numbers at once
        return len(keys.intersection(map(key, cells))) if any(x in whole for x in keys) else 0

    return [count(cells) for _, cells in filled(rows)]


def best_row(rows: Sequence[Row], wanted: Sequence[str]) -> tuple[tuple[int, int, bool], int]:
    """The position of the likeliest header, after its merits.

    These are: how many of the wanted names it has, whether the rows below are as wide as it is
    (2) or have row names too (1), and whether it has several cells.
    """
    table, matches = filled(rows), names_found(rows, wanted)
    most = max(matches, default=0)
    ranked = [((0, 0, False), 0, 0)]
    for i, (position, cells) in enumerate(table):
        if matches[i] == most:
            count, below = width(cells), [row for _, row in table[i + 1 : i + 21]]
            equal, named = (
                2 * sum(width(row) <= size <= len(row) for row in below) > len(below)
                for size in (count, count + 1)
            )
            if not (equal or named) and any(len(row) == count for row in below):  # short rows
                equal = 2 * sum(len(row) > 1 and width(row) <= count for row in below) > len(below)
            words = len({cell for cell in cells if cell.strip() and not is_value(cell)})
            if most or words:
                ranked.append(((most, 2 if equal else named, count > 1), words, -position))
    merits, _, position = max(ranked)
    return merits, -position


def find_header(file: str, rows: Sequence[Row], wanted: Sequence[str], strict: bool) -> Header:
    merits, position = best_row(rows, wanted)
    faults = [fault for _, fault in rows if not isinstance(fault, list)]
    if faults and not merits[0]:
        raise faults[0]
    if not filled(rows):
        raise Place(file).error(EMPTY)
    line, cells = rows[position]
    assert isinstance(cells, list)
    notes = []
    _check_not_long(Place(file, line), rows, position, wanted)
    if filled(rows[:position]):
        notes.append(f"The header is on line {line}; what stands above it was passed over.")
    below = filled(rows)[len(filled(rows[: position + 1])) :]
    units = _units_rows([row for _, row in below])
    for position, _ in below[:units]:
        notes.append(f"Line {rows[position][0]} was taken for units, and passed over.")
    names = _names(cells, [row for _, row in below[units:]], strict)
    if len(names) > MOST_COLUMNS:
        cause = f"there are {len(names):,} columns, and the limit is {MOST_COLUMNS:,}"
        raise Place(file, line).error(cause)
    return Header(names, [cells, *(row for _, row in below[:units])], position + 1, notes)


def given_header(file: str, rows: Sequence[Row], names: list[str], strict: bool) -> Header:
    """That of --names. It replaces one that the file has, unless that goes by these same names."""
    table = filled(rows)
    keys, own = keys_named(names), ({key(cell) for cell in cells} - {""} for _, cells in table)
    if any(keys <= row or (len(row) > 1 and row <= keys) for row in own):
        return find_header(file, rows, names, strict)
    if not table:
        raise next((x for _, x in rows if not isinstance(x, list)), Place(file).error(EMPTY))
    valued = [i for i, (_, cells) in enumerate(table) if any(map(is_value, cells))]
    first = next((i for i in valued if len(table[i][1]) > 1 or len(names) == 1), 0)
    data = [cells for _, cells in table[first:]]
    above = [cells for _, cells in table[:first]] if len(table) > 1 else data
    if len(table) == 1 and valued:
        above = []
    too_wide = 2 * sum(width(cells) > len(names) for cells in data) > len(data)
    if too_wide or max(map(len, data)) < len(names):
        cause = f"--names gives {len(names):,} names, but the row has {width(data[0]):,} cells"
        raise Place(file, rows[table[first][0]][0]).error(cause)
    start = table[len(above) - 1][0] + 1 if above else 0
    notes = [f"The names are those of --names, and the rows start after line {rows[start - 1][0]}."]
    return Header(names, [names, *above], start, notes if above else [])


def distinct(names: Sequence[str]) -> list[str]:
    """A name that comes again is numbered, as in `probe`, `probe (2)`."""
    taken, found = set(names), dict[str, None]()
    for name in names:
        numbered = (f"{name} ({number})" for number in itertools.count(2))
        found[next(x for x in numbered if x not in taken) if name in found else name] = None
        taken.add(next(reversed(found)))
    return list(found)


def _check_not_long(
    place: Place, rows: Sequence[Row], position: int, wanted: Sequence[str]
) -> None:
    """Refuse to take a line of a long table for the header because its tag is a wanted name."""
    above = [cells for _, cells in filled(rows[:position])]
    line, *below = (cells for _, cells in filled(rows[position:]))
    headers = [x for x in above if len(x) == len(line) and not any(map(is_value, x))]
    if not (headers and any(map(is_value, line))):
        return
    keys = keys_named(wanted)
    for i in (i for i, cell in enumerate(line) if key(cell) in keys):
        column = [row[i] for row in below if len(row) > i and row != line]
        again = line[i] in column
        if again or (any(map(is_date, line)) and not any(map(is_value, column))):
            raise place.error(
                f"{line[i].strip()!r} is not a column, but a value of {headers[-1][i].strip()!r}; "
                f"{LONG_ADVICE}"
            )


def _units_rows(rows: list[list[str]]) -> int:
    """How many rows hold no values, and put words over those that follow, or dashes over dates."""
    first = next((i for i, row in enumerate(rows[:4]) if any(map(is_value, row))), 0)
    valued = {i for row in rows[first : first + 20] for i, x in enumerate(row) if is_value(x)}
    for count in range(first, 0, -1):
        words = any(i in valued and not is_blank(cell) for i, cell in enumerate(rows[count - 1]))
        if words or (any(map(is_date, rows[first])) and all(map(is_blank, rows[count - 1]))):
            return count
    return 0


def _names(cells: list[str], data: list[list[str]], strict: bool) -> list[str]:
    """A name for every column that has a name or a value."""
    names = [cell.strip() for cell in cells]
    # R leaves out the name of the row names. A few garbled lines must not hide that.
    longer = [row for row in data if len(row) == len(names) + 1]
    numbered = len({row[0] for row in longer if row[0].strip().isdigit()}) == len(longer)
    mostly = len(longer) > len(data) * (0.9 if strict else 0.5)
    if mostly and numbered and any(row[-1].strip() for row in longer):
        names.insert(0, "")
    count = max([width(names), *(width(row[: len(names)]) for row in data)])
    return [name or f"column {number}" for number, name in enumerate(names[:count], 1)]
