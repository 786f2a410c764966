"""Which of a table's columns are the time, and in what form they have it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise

from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.formats.reader import TableReader
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import key, keys_named
from leastaction.tables.typed import Seconds
from leastaction.tables.values.cells import (
    is_blank,
    is_finite_number,
    rough_number,
)
from leastaction.tables.values.dates import CLOCK, day_and_digits, is_date, readings, zone_name
from leastaction.tables.values.forms import DAY_OF_YEAR, YEAR, epoch_unit, find_format, part_name

_TIME_NAME = re.compile(r"(time ?stamp|date ?time|time|date|epoch|unix ?time)( ?[(\[].*)?")
_MONTH, _DAY = re.compile("month|mon?|mm"), re.compile("day|dd|dy")
_CLOCK_PARTS = (
    re.compile("hour|hr|hh"),
    re.compile("minute|min|mn|mm|mi"),
    re.compile("sec(ond)?|ss"),
)
_TIME_OF_DAY = re.compile(r"[T ](?!0?0[:.]00([:.]00)?(\.0+)?(Z|$))\d\d?[:.]\d|\d{9}|T\d{4}")
_DIGITS = re.compile("hh ?mm( ?ss)?|hour ?/? ?min(ute)?|hr ?/? ?mi?n")


def plain_time(reader: TableReader, first: Chunk, names: Sequence[str], option: str) -> list[str]:
    """The only dates, with their time of day; or year, month and day; or a column named so."""
    samples = {name: _sample(first.cells[name]) for name in names}
    found = [name for name in names if holds_dates(first.cells[name])]
    clocks = [name for name in names if holds_clocks(first.cells[name])]
    clocks = [name for name in clocks if name not in found]  # 12.03.24 could be either
    clocks = clocks or [name for name in names if _is_time_of_day(name, first.cells[name])]
    if len(found) == len(clocks) == 1:
        both = _sample(first.joined(found + clocks).cells)
        if _mostly(list(map(_is_moment, both))):
            return found + clocks
    if not found and (parts := _date_parts(samples, clocks)):
        return parts
    found = found or [
        name
        for name in names
        if (name == "t" or _TIME_NAME.fullmatch(key(name))) and not _wanders(first.cells[name])
    ]
    if len(found) > 1:
        cause = f"both {found[0]!r} and {found[1]!r} look like the time; choose with {option}"
        raise reader.file.error(cause)
    if not found and (falling := [name for name in names if _newest_first(first.cells[name])]):
        raise reader.file.error(
            f"{falling[0]!r} looks like a time that runs backwards; if the file is newest first, "
            f"give {option} {falling[0]!r} --sort, and else name it in --inputs or --ignore"
        )
    return found


def holds_dates(cells: Sequence[str]) -> bool:
    return _mostly(list(map(_is_moment, _sample(cells))))


def holds_clocks(cells: Sequence[str]) -> bool:
    return _mostly(list(map(_is_clock, _sample(cells))))


def check_time_of_day(
    reader: TableReader, first: Chunk, reading: Reading, option: str, wide: bool = False
) -> None:
    """Refuse a date alone as the time, if a column that no option names has its time of day.

    A `wide` table with one row a day may well have a time of day as an input.
    """
    if not reading.time or reading.time[1:]:
        return
    date = reading.time[0]
    days = [cell.strip() for cell in first.cells[date] if not is_blank(cell)]
    if not days or not all(is_date(x) and not _TIME_OF_DAY.search(x) for x in days):
        return
    if wide and (reading.by or len(set(days)) == len(days)):
        return
    named = [date, *reading.of_labels, *reading.long, *reading.disregard, *reading.ignore]
    taken = keys_named([*named, *reading.categorical, *(reading.inputs or ())])
    free = {name: cells for name, cells in first.cells.items() if key(name) not in taken}
    clocks = [x for x, cells in free.items() if holds_clocks(cells) and not holds_dates(cells)]
    clocks += [x for x, cells in free.items() if not wide and _in_digits(x, cells)]
    if clocks := [name for name in clocks if re.search("[1-9]", "".join(free[name]))]:
        clock = max(clocks, key=lambda name: SequenceMatcher(None, name, date).ratio())
        both, otherwise = f"{date},{clock}", "--ignore" if wide else "--disregard"
        raise reader.file.error(
            f"{date!r} is a date alone, and {clock!r} seems to be its time of day; give {option} "
            f"{both!r}, or if it is not, {otherwise} {clock!r}"
        )


def _in_digits(name: str, cells: Sequence[str]) -> bool:
    """Whether it is called a time, and holds such as 930."""
    given = [cell.strip() for cell in cells if not is_blank(cell)]
    if _is_time_of_day(name, cells):
        return True
    valid = all(re.fullmatch(r"(([01]?\d|2[0-4])[0-5])?\d|[0-5]\d", cell) for cell in given)
    return key(name).endswith("time") and valid and any(len(cell) > 2 for cell in given)


def assign_time(reader: TableReader, reading: Reading, beside: Reading | None) -> Reading:
    """Settle the form of the times, once their columns are known."""
    time, form = reading.time or [], reading.time_format
    if not time and (reading.sort or form not in (None, "number") or reading.timezone):
        cause = "--sort, --time-format and --timezone need a time column; name it with --time"
        raise reader.file.error(cause)

    unseen, seen = reader.ahead(), list[Column]()

    def columns() -> Iterator[Column]:
        """The times from the start. Those that have been looked at are not read again."""
        yield from seen
        for chunk in unseen:
            seen.append(chunk.joined(time))
            yield seen[-1]

    if time and not (reading.every and form):  # a grid has its own form
        form = find_format(columns, form, beside.time_format if beside else None)
    return replace(reading, time_format=form or "number")


def _sample(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells[:9] if not is_blank(cell)]


def _mostly(verdicts: list[bool]) -> bool:
    return 2 * sum(verdicts) >= len(verdicts) > 0


def _is_moment(cell: str) -> bool:
    return not is_finite_number(cell) and (is_date(cell) or day_and_digits(cell) is not None)


def _is_clock(cell: str) -> bool:
    return bool(CLOCK.fullmatch(zone_name(cell)[0])) and not is_finite_number(cell)


def _is_time_of_day(name: str, cells: Sequence[str]) -> bool:
    """Whether its name says so of cells such as 930, or of a spreadsheet's durations."""
    if cells and type(cells[0]) is Seconds:
        return bool(re.fullmatch(r"(\w+ )?(time|hour)( of day)?", key(name)))
    return bool(_DIGITS.fullmatch(key(name)))


def _date_parts(samples: Mapping[str, Sequence[str]], clocks: Sequence[str]) -> list[str]:
    """The columns of the year, the month and day or the day of the year, and the time of day."""

    def named(patterns: Sequence[re.Pattern[str]], taken: Sequence[str] = ()) -> list[str]:
        found = list[str]()
        for pattern in patterns:
            free = (name for name in samples if name not in (*taken, *found))
            fitting = [name for name in free if pattern.fullmatch(part_name(name))]
            if not fitting or (len(fitting[0]) < 4 and not _whole(samples[fitting[0]])):
                break
            found.append(fitting[0])
        return found

    day = named([YEAR, _MONTH, _DAY])
    if len(day) < 3 and len(day := named([YEAR, DAY_OF_YEAR])) < 2:
        return []
    return day + (named(_CLOCK_PARTS, day) or list(clocks[: len(clocks) == 1]))


def _whole(cells: Sequence[str]) -> bool:
    """A column named `min` may be a minimum."""
    return _mostly([cell.removesuffix(".0").isdecimal() for cell in cells])


def _newest_first(cells: Sequence[str]) -> bool:
    """Whether these are times since 1970, or dates in digits, that only ever fall."""
    if len(cells) < 5 or not all(map(is_finite_number, cells)):
        return False
    values = [rough_number(cell) for cell in cells]
    if values[0] == values[-1] or any(a < b for a, b in pairwise(values)):
        return False
    dated = all(cell.strip().isdigit() and readings(cell) for cell in cells)
    return dated or all(map(epoch_unit, values))


def _wanders(cells: Sequence[str]) -> bool:
    """Does it often go both up and down, like a duration? A time that slips once does not."""
    values = (rough_number(cell) for cell in cells if is_finite_number(cell))
    steps = list(pairwise(values))
    rises, falls = sum(a < b for a, b in steps), sum(a > b for a, b in steps)
    return min(rises, falls) > max(1, len(steps) / 10)
