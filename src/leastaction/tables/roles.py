"""Which column is the time, which are targets and inputs, and what kind of target it is."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import filterfalse, islice, pairwise

from leastaction.errors import InputError
from leastaction.models.classifier import MOST_CLASSES
from leastaction.tables import formula
from leastaction.tables.chunk import Chunk, Column
from leastaction.tables.formats.header import ROW_NAMES
from leastaction.tables.formats.reader import RENAMED, TableReader
from leastaction.tables.place import Place, quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find, key, keys_named, whole_and_parts, without
from leastaction.tables.typed import Seconds
from leastaction.tables.values.cells import (
    Numbers,
    if_missing,
    is_blank,
    is_finite_number,
    is_status,
    is_word,
    number,
    rough_number,
)
from leastaction.tables.values.classes import Classes
from leastaction.tables.values.dates import CLOCK, day_and_digits, is_date, readings, zone_name
from leastaction.tables.values.forms import DAY_OF_YEAR, YEAR, epoch_unit, find_format, part_name
from leastaction.tables.values.measures import holds_numbers
from leastaction.tables.values.weights import weighed

_IN_VIEW = 500_000  # cells, from which a column of words and numbers is judged
_TIME_NAME = re.compile(r"(time ?stamp|date ?time|time|date|epoch|unix ?time)( ?[(\[].*)?")
_MONTH, _DAY = re.compile("month|mon?|mm"), re.compile("day|dd|dy")
_CLOCK_PARTS = (
    re.compile("hour|hr|hh"),
    re.compile("minute|min|mn|mm|mi"),
    re.compile("sec(ond)?|ss"),
)
_TIME_OF_DAY = re.compile(r"[T ](?!0?0[:.]00([:.]00)?(\.0+)?(Z|$))\d\d?[:.]\d|\d{9}|T\d{4}")
_DIGITS = re.compile("hh ?mm( ?ss)?|hour ?/? ?min(ute)?|hr ?/? ?mi?n")


def assign_columns(
    reader: TableReader, first: Chunk, reading: Reading, time_option: str
) -> Reading:
    """Check the user's names against the file, and settle from the file the roles left open."""
    if not reading.settled:  # then the only inputs that are known to be numbers are the bases
        reading = replace(reading, numeric=[reader.column("--base", x) for x in reading.numeric])
    given = {
        "--target": reading.targets,
        time_option: reading.time or [],
        "--label-time": reading.label_time,
        "--inputs": reading.inputs or [],
        "--ignore": reading.ignore,
        "--by": reading.by,
    }
    named = {option: reader.columns(option, names) for option, names in given.items()}
    weight, window = _weight_and_window(reader, reading)
    named |= {"--weight": [weight] if weight else [], "--sample-window": [window] if window else []}
    for name, count in Counter(x for names in named.values() for x in names).items():
        options = [option for option, names in named.items() if name in names]
        if count > 1 and options != ["--time", "--inputs"]:
            raise InputError(f"column {name!r} is named twice, in {' and '.join(options)}")
    free = [name for name in reader.names if not any(name in x for x in named.values())]
    time = named[time_option]
    if reading.time is None:
        if named["--by"]:  # each device has its own clock
            devices = first.cells[named["--by"][0]]
            first = first.take([row for row, name in enumerate(devices) if name == devices[0]])
        time = plain_time(reader, first, free, time_option)
    if not reading.settled:
        timed = replace(reading, time=time)
        check_time_of_day(reader, first, timed, time_option, wide=time_option == "--time")
    others = [name for name in free if name not in time and name != ROW_NAMES]
    inputs = others if reading.inputs is None else named["--inputs"]
    categorical = reader.columns("--categorical", reading.categorical)
    if strays := [name for name in categorical if name not in inputs]:
        raise InputError(f"--categorical names {strays[0]!r}, which is not an input")
    return replace(
        reading,
        targets=named["--target"],
        time=time,
        label_time=named["--label-time"],
        inputs=inputs,
        ignore=[],
        by=named["--by"],
        categorical=categorical,
        weight=weight,
        sample_window=window or reading.sample_window,
    )


def _weight_and_window(reader: TableReader, reading: Reading) -> tuple[str | None, str | None]:
    """The columns of the two, as the file spells them."""
    weight = None if reading.weight is None else reader.column("--weight", reading.weight)
    if (window := reading.window_column) is not None:
        hint = "or give a length such as 90s, 8h, 1h30m or 3d"
        return weight, reader.column("--sample-window", window, hint)
    if reading.sample_window in reader.names:
        cause = f"--sample-window {reading.sample_window} is both a length and a column"
        raise reader.file.error(f"{cause}; rename the column, or spell the length otherwise")
    return weight, None


def label_columns(reader: TableReader, reading: Reading, wanted: Sequence[str]) -> set[str]:
    """Those of a table whose labels are not read. A plant may have a `weight` that is `wanted`."""

    def present(names: Sequence[str]) -> set[str]:
        return set(filter(None, map(reader.find, whole_and_parts(names))))

    own = present([*reading.targets, *reading.label_time])
    return own | (present(reading.of_labels) - present(wanted))


def check_formulas(reader: TableReader, reading: Reading, own_labels: bool) -> None:
    """Refuse a formula or a condition that names what is no column, or comes with the label."""
    late, operands = (
        keys_named(reading.of_labels if own_labels else reading.targets),
        reading.operands,
    )
    for name in () if reading.settled else reader.names:
        if find(name, reading.derived):
            raise reader.file.error(f"it has a column {name!r}, so --derive needs another name")
        if any(formula.splits(text, name) for text in reading.derive):
            cause = f"in --derive, {name!r} could be a column or arithmetic"
            raise reader.file.error(f"{cause}; put each column's name between backticks")
    for name in reading.watched:
        option = "--derive" if name in operands else "--valid-when"
        if key(name) in late:
            advice = "; to leave a label out, give it a --weight of 0" * (name not in operands)
            raise InputError(
                f"{option} cannot use {name!r}, which comes with the label and is not known "
                f"when a row is predicted{advice}"
            )
        hint = "text goes between quotes, and a sign of arithmetic between spaces"
        hint = formula.BACKTICKS if name in operands else hint
        reader.column(option, name, RENAMED if reading.settled else hint)


def without_derived(reading: Reading) -> tuple[Reading, list[str]]:
    """A reading of the table's own columns, and those derived ones that are to be inputs too."""
    if not (derived := reading.derived):
        return reading, []
    others = [*reading.of_labels, *(reading.time or ()), *reading.by, *reading.categorical]
    if named := [name for name in derived if key(name) in keys_named(others)]:
        raise InputError(
            f"{named[0]!r} is made by --derive, so it can be an input of numbers, but not the "
            "time, the device, a category or a column of the labels"
        )

    wanted = keys_named(derived if reading.inputs is None else reading.inputs)
    chosen = [name for name in derived if key(name) in wanted - keys_named(reading.ignore)]
    inputs = reading.inputs and without(reading.inputs, derived)
    ignore, numeric = without(reading.ignore, derived), without(reading.numeric, derived)
    return replace(reading, inputs=inputs, ignore=ignore, numeric=numeric), chosen


def with_derived(reading: Reading, derived: list[str]) -> Reading:
    """Put those back, once the table has settled its own."""
    inputs = [*(reading.inputs or ()), *derived]
    return replace(reading, inputs=inputs, numeric=[*reading.numeric, *derived])


def check_operands(reader: TableReader, reading: Reading) -> None:
    """Refuse a formula on a column of text, which would be missing on every row."""
    numbers = Numbers(reading.decimal, reading.na)
    for name, cells in _counts(
        reader, list(filter(None, map(reader.find, reading.operands)))
    ).items():
        given = (x for x in cells if not (is_blank(x) or is_status(x) or numbers.is_na(x)))
        if (word := next(filter(is_word, given), None)) and not holds_numbers(cells, numbers):
            cause = f"--derive needs numbers, and {name!r} holds text such as {quoted(word)}"
            raise reader.file.error(f"{cause}; {if_missing(word)}")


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


def assign_kinds(reader: TableReader, first: Chunk, reading: Reading) -> Reading:
    """Settle which inputs are numbers, so that `offline` on the first rows makes no category."""
    numbers = Numbers(reading.decimal, reading.na)
    settled = {*reading.categorical, *reading.categories, *reading.numeric}
    open_ = [name for name in reading.inputs or () if name not in settled]
    numeric = [name for name in open_ if _all_numbers(first.cells[name])]
    counts = _counts(reader, sorted(set(open_).difference(numeric)))
    kinds = {name: holds_numbers(cells, numbers) for name, cells in counts.items()}
    numeric += [name for name, kind in kinds.items() if kind]
    worded = {name: list[str]() for name, kind in kinds.items() if kind is False}
    return replace(
        reading, numeric=[*reading.numeric, *numeric], categories=reading.categories | worded
    )


def _all_numbers(cells: Sequence[str]) -> bool:
    """Judged on the first few that hold anything."""
    given = list(islice(filterfalse(is_blank, cells), 5))
    return len(given) == 5 and all(map(is_finite_number, given))


def _counts(reader: TableReader, names: Sequence[str]) -> dict[str, Counter[str]]:
    """How often each cell comes in these columns, among the first rows."""
    counts, cells = {name: Counter[str]() for name in names}, 0
    for chunk in reader.ahead() if names else ():
        for name in names:
            counts[name].update(chunk.cells[name])
        if (cells := cells + len(chunk.lines) * len(chunk.cells)) > _IN_VIEW:
            break
    return counts


def assign_task(reader: TableReader, reading: Reading) -> Reading:
    """Settle the task and the classes from the labels in view."""
    target, numbers = reading.targets[0], Numbers(reading.decimal, reading.na)
    task = reading.task or ("classification" if reading.classes else None)
    if task is None:
        wordy = len(reading.targets) == 1 and _holds_classes(reader, reading, numbers)
        task = "classification" if wordy else "regression"
    if task == "regression":
        return replace(reading, task=task)
    if len(reading.targets) > 1:
        raise InputError("--task classification takes one --target")
    if reading.sample_window is not None:
        raise InputError("--sample-window is for a target of numbers, since classes have no mean")
    classes = Classes(reading.classes)
    if reader.live:
        return replace(reading, task=task)
    for chunk in reader.ahead():
        classes.read(weighed(chunk, reading, reading.decimal).column(target), numbers)
    return replace(reading, task=task, classes=classes.names)


def counters(first: Chunk, names: Sequence[str]) -> list[str]:
    """The columns that rise by one on each of the first rows."""
    if len(first.lines) < 5:
        return []
    steps = {x: pairwise(map(number, first.cells[x])) for x in names if x in first.cells}
    return [name for name in steps if all(a is not None and a + 1 == b for a, b in steps[name])]


def no_labels(file: str, target: str) -> InputError:
    return Place(file, column=target).error("it has no labels, so there is nothing to learn")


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


def _holds_classes(reader: TableReader, reading: Reading, numbers: Numbers) -> bool:
    """Whether the labels are all words. A note such as "offline" must not make them classes."""
    counts, target = Counter[str](), reading.targets[0]
    stray: tuple[Column, str] | None = None  # the first word
    for chunk in reader.ahead():
        column = weighed(chunk, reading, reading.decimal).column(target)
        own = Counter(column.cells)
        counts.update({x: n for x, n in own.items() if not numbers.is_na(x)})
        words = (x for x in own if x in counts and not is_blank(x))
        stray = stray or next(((column, word) for word in words if is_word(word)), None)
        if len(counts) > MOST_CLASSES or (len(counts) > 20 and holds_numbers(counts, numbers)):
            break
    if (numeric := holds_numbers(counts, numbers)) is False and stray:
        column, word = stray
        raise column.place(column.cells.index(word)).error(
            f"{quoted(word)} is not a number, and the labels are both words and numbers; give "
            "--task classification if they are classes, or --task regression if words are missing"
        )
    return numeric is None and not all(is_blank(x) or is_status(x) for x in counts)
