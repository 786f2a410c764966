"""The role of each column that the options name or leave open, and what kind of values it holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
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
from leastaction.tables.timing import check_time_of_day, plain_time
from leastaction.tables.values.cells import (
    Numbers,
    if_missing,
    is_blank,
    is_finite_number,
    is_status,
    is_word,
    number,
)
from leastaction.tables.values.classes import Classes
from leastaction.tables.values.measures import holds_numbers
from leastaction.tables.values.weights import weighed

_IN_VIEW = 500_000  # cells, from which a column of words and numbers is judged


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
