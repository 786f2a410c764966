"""Which form a column's times have, judged from its cells and its name."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from leastaction.tables.chunk import Column
from leastaction.tables.place import quoted
from leastaction.tables.values import dates
from leastaction.tables.values.cells import is_finite_number, rough_number
from leastaction.tables.values.times import EPOCHS

YEAR = re.compile("year|yr|yy|yyyy")
DAY_OF_YEAR = re.compile("doy|day ?of ?(the ?)?year|j(ulian)? ?da(y|te)|julian|jd|y(ear)? ?day|ddd")

_FAR = 20_000  # cells, among which a time of day in digits shows its length
# From 2020 on. As seconds since 1970 these would be in 2033 or later, so a real count is not one.
_SHORT_DATE = re.compile(r"[23]\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-4])([0-5]\d){1,2}")
_FEWEST_DATES = 5

ColumnsInView = Callable[[], Iterator[Column]]  # all that is in view, from the start


def find_format(columns: ColumnsInView, given: str | None, fallback: str | None = None) -> str:
    """The --time-format. One that is `given` may still leave open a time of day in digits."""
    if given is not None and given not in dates.ORDERS:
        return given
    if given is None and (pattern := _by_day_of_year(columns)):
        return pattern
    if fallback and "%" not in fallback:
        fallback = fallback.split()[0]
    matches = (dates.day_and_digits(cell) for cell in _cells(columns, 9))
    if not any(matches):
        return given or _kind(columns, fallback)
    found = filter(None, map(dates.day_and_digits, _cells(columns, _FAR)))
    if not (digits := _digits(match[2] for match in found)):
        return given or _kind(columns, fallback)
    clocked = (x._replace(cells=[dates.clocked(y, digits) for y in x.cells]) for x in columns())
    order = given or dates.find_order(clocked, fallback if fallback in dates.ORDERS else None)
    return f"{order} {digits}"


def epoch_unit(value: float) -> str | None:
    """That in which a number would fall in 1985 to 2100."""
    return next((name for name, unit in EPOCHS.items() if 4.8e8 < value * unit < 4.1e9), None)


def part_name(name: str) -> str:
    """A column's name as it is compared with those of the parts of a date.

    Campbell's loggers end the names of their clock's columns with _RTM.
    """
    return " ".join(name.casefold().replace("_", " ").lstrip("#").split()).removesuffix(" rtm")


def _kind(columns: ColumnsInView, fallback: str | None) -> str:
    """That of the first time."""
    for cell in (cell.strip() for column in columns() for cell in column.cells[:100]):
        if dates.readings(cell) and (not cell.isdigit() or cell.startswith(("19", "20"))):
            return dates.find_order(columns(), fallback)
        if is_finite_number(cell):
            _refuse_short_dates(columns)
            plain = fallback if fallback in ("excel", *dates.DIGITS) else None
            return epoch_unit(rough_number(cell)) or plain or "number"
        if dates.CLOCK.fullmatch(cell):
            return "clock"
    return fallback or "ymd"


def _refuse_short_dates(columns: ColumnsInView) -> None:
    """2503011200 is a date to a logger, and would be in 2049 as seconds since 1970."""
    cells = list(dict.fromkeys(_cells(columns, 1000)))
    if len(cells) < _FEWEST_DATES or not all(map(_SHORT_DATE.fullmatch, cells)):
        return
    column = next(columns())
    pattern = "%y%m%d%H%M%S"[: len(cells[0])]
    raise column.place(0).error(
        f"{quoted(cells[0])} could be a date with a short year, or a count; give --time-format "
        f"'{pattern}' or {epoch_unit(int(cells[0])) or 'number'}"
    )


def _cells(columns: ColumnsInView, most: int) -> Iterator[str]:
    return islice((cell.strip() for column in columns() for cell in column.cells), most)


def _digits(cells: Iterable[str]) -> str | None:
    """How a time of day with no colon is written. None if it is no more than an hour."""
    found = None
    for cell in cells:
        if len(cell) > 4:
            return "hhmmss"
        if len(cell) > 2 or int(cell) > 24:
            found = "hhmm"
    return found


def _by_day_of_year(columns: ColumnsInView) -> str | None:
    """The pattern for a year and a day with no month, which only the columns' names can tell."""
    if (first := next(columns(), None)) is None:
        return None
    year, day, *rest = [*map(part_name, first.name.split(",")), ""]
    if not (YEAR.fullmatch(year) and (DAY_OF_YEAR.fullmatch(day) or day == "day")):
        return None
    if "month" in rest:
        return None
    parts = first.cells[0].split()
    start = "%Y %j" if len(parts[0]) == 4 else "%y %j"
    if len(parts) != 3:
        return " ".join([start, *("%H", "%M", "%S")[: len(parts) - 2]])
    if ":" in parts[2]:
        return f"{start} " + ":".join(("%H", "%M", "%S")[: parts[2].count(":") + 1])
    ends = (cell.rpartition(" ")[2] for cell in _cells(columns, _FAR))
    digits = _digits(filter(str.isdecimal, ends)) or (rest[0] if rest[0] in dates.DIGITS else "hh")
    return f"{start} " + "%H%M%S"[: len(digits)]
