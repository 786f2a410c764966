"""Which column is the time, which are targets and inputs, and what kind of target it is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from leastaction.errors import InputError
from leastaction.tables import condition
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import ROW_NAMES, key
from leastaction.tables.formats.reader import Reader
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import (
    Numbers,
    is_blank,
    is_finite_number,
    looks_numeric,
    number,
)
from leastaction.tables.values.classes import Classes
from leastaction.tables.values.dates import CLOCK, is_date
from leastaction.tables.values.weights import weighed

_TIME_NAME = re.compile(r"(time ?stamp|date ?time|time|date|epoch|unix ?time)( ?[(\[].*)?")
_PARTS = ("year", "month", "day", "hour", "minute", "second")


def assign_columns(reader: Reader, first: Chunk, reading: Reading, time_option: str) -> Reading:
    """Check the user's names against the file, and settle from the file the roles left open."""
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


def _weight_and_window(reader: Reader, reading: Reading) -> tuple[str | None, str | None]:
    """The columns of the two, as the file spells them."""
    weight = None if reading.weight is None else reader.column("--weight", reading.weight)
    if (window := reading.window_column) is not None:
        hint = "or give a length such as 90s, 8h, 1h30m or 3d"
        return weight, reader.column("--sample-window", window, hint)
    if reading.sample_window in reader.names:
        cause = f"--sample-window {reading.sample_window} is both a length and a column"
        raise reader.file.error(f"{cause}; rename the column, or spell the length otherwise")
    return weight, None


def label_columns(reader: Reader, reading: Reading, wanted: Sequence[str]) -> set[str]:
    """Those of a table whose labels are not read. A plant may have a `weight` that is `wanted`."""

    def present(names: Sequence[str]) -> set[str]:
        return set(filter(None, (reader.find(x) for n in names for x in (n, *n.split(",")))))

    own = present([*reading.targets, *reading.label_time])
    return own | (present(reading.of_labels) - present(wanted))


def check_condition(reader: Reader, reading: Reading, own_labels: bool) -> None:
    """Refuse a --valid-when that names what is no column, or one that comes with the label."""
    late = reading.of_labels if own_labels else reading.targets
    keys = {key(part) for name in late for part in (name, *name.split(","))}
    for name in condition.names(reading.valid_when):
        if key(name) in keys:
            raise InputError(
                f"--valid-when cannot use {name!r}, which comes with the label and is not known "
                "when a row is predicted; to leave a label out, give it a --weight of 0"
            )
        hint = "text goes between quotes, and there is no arithmetic"
        reader.column("--valid-when", name, hint)


def plain_time(reader: Reader, first: Chunk, names: Sequence[str], option: str) -> list[str]:
    """The only dates, with their time of day; or year, month and day; or a column named so."""
    samples = {name: _sample(first.cells[name]) for name in names}
    found = [name for name in names if _mostly(list(map(is_date, samples[name])))]
    clocks = [name for name in names if _mostly(list(map(_is_clock, samples[name])))]
    clocks = [name for name in clocks if name not in found]  # 12.03.24 could be either
    if len(found) == len(clocks) == 1:
        both = _sample(first.joined(found + clocks).cells)
        if _mostly(list(map(is_date, both))):
            return found + clocks
    parts = list(takewhile(names.__contains__, (reader.find(part) or "" for part in _PARTS)))
    if not found and len(parts) >= 3:
        return parts
    found = found or [
        name
        for name in names
        if (name == "t" or _TIME_NAME.fullmatch(key(name))) and not _wanders(first.cells[name])
    ]
    if len(found) > 1:
        cause = f"both {found[0]!r} and {found[1]!r} look like the time; choose with {option}"
        raise reader.file.error(cause)
    return found


def assign_task(reader: Reader, reading: Reading) -> Reading:
    """Settle the task and the classes from the labels in view."""
    target, numbers = reading.targets[0], Numbers(reading.decimal, reading.na)
    task = reading.task or ("classification" if reading.classes else None)
    if task is None:
        wordy = len(reading.targets) == 1 and _holds_only_words(reader, reading, numbers)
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
    """The columns that go up by one on each of the first rows."""
    if len(first.lines) < 5:
        return []
    steps = {name: pairwise(map(number, first.cells[name])) for name in names}
    return [name for name in names if all(a is not None and a + 1 == b for a, b in steps[name])]


def no_labels(file: str, target: str) -> InputError:
    return Place(file, column=target).error("it has no labels, so there is nothing to learn")


def _sample(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells[:9] if not is_blank(cell)]


def _mostly(verdicts: list[bool]) -> bool:
    return 2 * sum(verdicts) >= len(verdicts) > 0


def _is_clock(cell: str) -> bool:
    return bool(CLOCK.fullmatch(cell)) and not is_finite_number(cell)


def _wanders(cells: Sequence[str]) -> bool:
    """Does it often go both up and down, like a duration? A time that slips once does not."""
    values = (number(cell) or number(cell, ",") or 0 for cell in cells if is_finite_number(cell))
    steps = list(pairwise(values))
    rises, falls = sum(a < b for a, b in steps), sum(a > b for a, b in steps)
    return min(rises, falls) > max(1, len(steps) / 10)


def _holds_only_words(reader: Reader, reading: Reading, numbers: Numbers) -> bool:
    """One number is enough: a note such as "offline" must not turn measurements into classes."""
    words = False
    for chunk in reader.ahead():
        cells = weighed(chunk, reading, reading.decimal).cells[reading.targets[0]]
        labels = [x for x in set(cells) if not (is_blank(x) or numbers.is_na(x))]
        if any(map(looks_numeric, labels)):
            return False
        words = words or bool(labels)
    return words
