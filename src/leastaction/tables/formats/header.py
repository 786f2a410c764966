"""Finding the header among a file's first rows, and what stands between it and the data."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from leastaction.tables.place import Place, Row
from leastaction.tables.values.cells import is_blank, is_value
from leastaction.tables.values.dates import is_date

HEAD = 200  # the rows among which the header is sought
MOST_COLUMNS = 10_000
ROW_NAMES = "column 1"  # what a first column with no name is called


class Format(NamedTuple):
    """What every format gives."""

    about: str  # the format, for the summary
    head: list[Row]  # the first of `every`; of a pipe, no more than it took to reach the data
    every: Callable[[], Iterator[Row]]
    decimal: str | None = None  # the mark, if the format has a usual one


class Header(NamedTuple):
    names: list[str]
    rows: list[list[str]]  # the names and any units, as the file has them
    start: int  # the position of the first row of data
    notes: list[str]


def key(name: str) -> str:
    """What is left of a name without its letter case, stray spaces and comment sign."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()
    return " ".join(words).removeprefix("# ")


def find(name: str, names: Collection[str]) -> str | None:
    """The column of this name, or else the only one that differs in case or spaces."""
    if name in names:
        return name
    near = [other for other in names if key(other) == key(name)]
    return near[0] if len(near) == 1 else None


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
    keys = {key(part) for name in wanted for part in (name, *name.split(","))} - {""}
    return [len(keys.intersection(map(key, cells))) for _, cells in filled(rows)]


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
        raise Place(file).error("the file is empty")
    line, cells = rows[position]
    assert isinstance(cells, list)
    notes = []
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
    if merits[0] and len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise Place(file, line).error(f"{count} columns are named {name!r}; rename them")
    return Header(names, [cells, *(row for _, row in below[:units])], position + 1, notes)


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
