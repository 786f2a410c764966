"""Dates as people write them, and which way round a column has its days and months."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, timezone
from functools import lru_cache

from leastaction.tables.chunk import Column
from leastaction.tables.place import quoted

# "yymd" stands apart, or a model that began with 2024-03-26 would read 27.03.24 as in 2027.
ORDERS = {"ymd": "year first", "yymd": "short year first", "dmy": "day first", "mdy": "month first"}

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_TIME = r"""(?:(?:T|[\s,_]+)(?P<hour>\d\d?)
    (?:(?:[:h\ ]|\.(?=\d\d))(?P<minute>\d\d?)(?:[:.\ ](?P<second>\d\d?(?:[.,]\d+)?))?)?
    \s*(?P<half>[ap]m)?\s*(?P<zone>Z|UTC|GMT)?(?P<offset>[-+]\d\d?(?::?\d\d)?)?)?"""
_DATE = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (\d{1,4}|[a-z]{3,9})(?P<mark>[-/.\ ])\ ?(\d\d?|[a-z]{3,9})(?:(?P=mark)|[,.]\ )\ ?(\d{1,4})"""
    + _TIME,
    re.VERBOSE | re.IGNORECASE,
)
_USUAL = re.compile(r"(\d+[-/.]\d+[-/.]\d+) ((?:[01]\d|2[0-3])(?:[:.][0-5]\d){1,2})", re.ASCII)
_DIGITS = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ ]?(\d\d)(\d\d)?(\d\d)?| (\d.*))?")
_DECIMAL = re.compile(r"\d+[.,]\d+")  # Python would read 12340101.10 as a day and an hour
_MONTH = re.compile(r"\d{4}([-/ ])\d\d?")
_RUN_TOGETHER = re.compile(r"(\d\d?)([a-z]{3})(\d{4}|\d\d)(?:[:T_ ]\s*(\d.*))?", re.IGNORECASE)
_YEAR_LAST = re.compile(
    r"(?:[a-z]{3} )?([a-z]{3}) +(\d\d?) (\d+:\S+(?: \w+)*) (\d{4})", re.IGNORECASE
)
_ORDINAL = re.compile(r"(\d{4})[-/:](\d{3})[T :/-](\d\d?:.*)")
_DAY_AND_DIGITS = re.compile(r"(.*\d)[T_ ](\d{1,6})((?: [A-Za-z].*|Z)?)", re.ASCII)
_ZONE_NAME = re.compile(
    r"(.*\d(?: ?[APap][Mm])?)(?: +[(\[]?|[(\[]|(?=[A-Z]{3,5}$))"
    r"(?!UTC|GMT|[AP]M\b)([A-Z]{2,5}|[A-Za-z]+(?:/[-\w]+)+)[)\]]?( \d{4})?"
)
_HOUR_AND_MINUTE = re.compile(r"%H%M(%S)?")
DIGITS = "hhmm", "hhmmss"  # a time of day with no colon, and perhaps no leading zeros
CLOCK = re.compile(r"(\d+)[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?( ?[ap]m)?", re.IGNORECASE)


def parse(text: str, order: str) -> datetime:
    """A date and time. `order` matters only where the text leaves it open. Raises ValueError."""
    if usual := _USUAL.fullmatch(text):  # a day is read once for all of its rows
        clock = time.fromisoformat(usual[2].replace(".", ":"))
        return datetime.combine(_day(usual[1], order), clock)
    match = _DATE.fullmatch(_spelled_out(text.strip()))
    plain = match and _plain_order(match)
    if _DECIMAL.fullmatch(text.strip()) or (match and not plain and order == "ymd"):
        raise ValueError(text)
    if match is None:
        return datetime.fromisoformat(text.strip())
    parts = dict(zip(plain or order[-3:], match.group(1, 3, 4), strict=True))
    year, month, day = parts["y"], parts["m"].lower(), parts["d"]
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(text)
    if month.isalpha():
        month = "".join(str(i) for i, name in enumerate(_MONTHS, 1) if name.startswith(month))
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    moment = datetime(century + int(year), int(month), int(day), tzinfo=_zone(match))
    seconds = time_of_day(*match.group("hour", "minute", "second", "half"))
    if seconds > 86400:
        raise ValueError(text)
    return moment + timedelta(seconds=seconds)


_day = lru_cache(parse)


def by_pattern(text: str, pattern: str) -> datetime:
    """`strptime`, which alone would take 130 for 13:00 under %H%M, and refuse 24:00."""
    fields, parts = re.split(r"[^%\w]+", pattern), re.split(r"(\W+)", text.strip())
    for i, field in enumerate(fields[: (len(parts) + 1) // 2]):
        if _HOUR_AND_MINUTE.fullmatch(field):
            parts[2 * i] = parts[2 * i].zfill(len(field))
    try:
        return datetime.strptime(text := "".join(parts), pattern)
    except ValueError:
        day = datetime.strptime(text, pattern.replace("%H", "24"))
        if day.time() != time():
            raise
        return day + timedelta(days=1)


def day_and_digits(text: str) -> re.Match[str] | None:
    """A date that is followed by bare digits, which are the second group."""
    match = _DAY_AND_DIGITS.fullmatch(text.strip())
    return match if match and _is_day(match[1]) else None


@lru_cache
def _is_day(text: str) -> bool:
    match = None if _MONTH.fullmatch(text) else _DATE.fullmatch(_spelled_out(text))
    return bool(match and not match["hour"] and readings(text))


def clocked(text: str, digits: str) -> str:
    """With its time of day, which is in these `DIGITS`, as a clock shows it."""
    if (match := day_and_digits(text)) is None:
        return text
    clock = with_colons(match[2], digits) if len(match[2]) <= len(digits) else "?"
    return f"{match[1]} {clock}{match[3]}"


def with_colons(text: str, digits: str) -> str:
    if not (text.isdecimal() and len(text) <= len(digits)):
        raise ValueError(text)
    return ":".join(re.findall("..", text.zfill(len(digits))))


def zone_name(text: str) -> tuple[str, str | None]:
    """A time apart from the name of its zone, such as EDT, which has no offset of its own."""
    text = text if text.isascii() else " ".join(text.split())  # as spaces that do not break
    match = None if text == text.lower() else _ZONE_NAME.fullmatch(text.strip())
    if match is None or not re.search(r"\d:\d|\d[T ]\d{1,6}$", match[1]):
        return text, None
    return match[1] + (match[3] or ""), match[2]


def time_of_day(*parts: str | None) -> float:
    """Seconds, from the hour, minute and second and "am" or "pm", any of which may be None."""
    hour, minute, second = (float((part or "0").replace(",", ".")) for part in parts[:3])
    if minute > 59 or second >= 61 or (parts[3] and hour > 12):
        raise ValueError(parts)
    if parts[3]:
        hour = hour % 12 + 12 * ("p" in parts[3].lower())
    return 3600 * hour + 60 * minute + second


def is_date(cell: str) -> bool:
    """Whether it is a date in some order. Digits alone are taken for a number."""
    return not cell.strip().isdigit() and bool(readings(cell))


def readings(cell: str) -> dict[str, datetime]:
    """What the cell means in each order that it can have."""
    found, cell = {}, zone_name(cell)[0]
    for order in ORDERS:
        try:
            found[order] = parse(cell, order)
        except (ValueError, OverflowError):
            continue
    return found


def find_order(columns: Iterable[Column], fallback: str | None = None) -> str:
    """Read on until only one order fits every date. A cell that fits none is left to fail later."""
    alive, before, doubt = set(ORDERS), dict[str, datetime](), None
    for column in columns:
        seen = set()
        for row, cell in enumerate(column.cells):
            match = _DATE.fullmatch(_spelled_out(zone_name(cell)[0].strip()))
            if (day := match and match.group(1, 3, 4)) in seen or not (found := readings(cell)):
                continue
            seen.add(day)
            if match is None or _plain_order(match):
                if doubt is None:
                    return "ymd"
                continue
            fitting = alive & found.keys()
            if len(match[4]) == 2:  # a year of two digits: it is the day that moves, not the year
                fitting -= {x for x in fitting & before.keys() if _years_apart(before[x], found[x])}
            alive, before = fitting or alive, found
            if len(alive) == 1:
                return alive.pop()
            doubt = doubt or (column.place(row), cell)
    if doubt is None or fallback in alive:
        return fallback or "ymd"
    orders = [order for order in ORDERS if order in alive]
    raise doubt[0].error(
        f"{quoted(doubt[1])} could be {' or '.join(ORDERS[x] for x in orders)}, and no date in "
        f"view settles it; give --time-format {' or '.join(orders)}"
    )


def _years_apart(a: datetime, b: datetime) -> bool:
    return (a.month, a.day) == (b.month, b.day) and a.year != b.year


def _spelled_out(text: str) -> str:
    """20240331 1800 and 31MAR2024 with separators, 2024-03 with a day, and so on."""
    if digits := _RUN_TOGETHER.fullmatch(text):
        return " ".join(filter(None, digits.groups()))
    if parts := _YEAR_LAST.fullmatch(text):
        return " ".join(parts.group(1, 2, 4, 3))
    if (parts := _ORDINAL.fullmatch(text)) and parts[1] > "1000" and 0 < int(parts[2]) <= 366:
        with suppress(ValueError):
            return f"{datetime.strptime(parts[1] + parts[2], '%Y%j').date()} {parts[3]}"
    if digits := _DIGITS.fullmatch(text):
        return " ".join(filter(None, digits.groups()))
    return f"{text}{month[1]}1" if (month := _MONTH.fullmatch(text)) else text


def _plain_order(match: re.Match[str]) -> str | None:
    if match[1].isalpha():
        return "mdy"
    return "ymd" if len(match[1]) == 4 else "dmy" if match[3].isalpha() else None


def _zone(match: re.Match[str]) -> timezone | None:
    if offset := match["offset"]:
        digits = offset[1:].replace(":", "")
        hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
        return timezone(int(offset[0] + "1") * timedelta(hours=hours, minutes=minutes))
    return UTC if match["zone"] else None
