"""The signs that a table which was not said to be long is, and would be learned as one column."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import is_tag_name, is_value_name
from leastaction.tables.formats.reader import TableReader
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import parts
from leastaction.tables.values.cells import is_blank, is_finite_number, number

_IN_VIEW = 200_000  # rows
_MOST_SUSPECTS = 5
_MOST_VALUES = 5  # columns of numbers
_FEWEST = 8  # values of a tag, which chance would hardly keep apart from another's


class _Signs(NamedTuple):
    several: bool  # tags recur
    shared: bool  # they share times
    apart: bool  # the values of two never meet
    in_turn: bool  # a line seldom has the tag of the line before


def long_doubts(reader: TableReader, first: Chunk, reading: Reading) -> list[str]:
    """Refuse a table that is plainly long, and return a remark on one that may be."""
    inputs = reading.inputs or []
    columns = [x for x in (*inputs, *reading.targets) if any(map(is_finite_number, first.cells[x]))]
    varying = [name for name in columns if reader.live or len(set(first.cells[name])) > 1]
    # Beside the values there may be whole numbers, such as a tag's or a quality's.
    values = [name for name in columns if is_value_name(name)] or varying
    others = (name for name in varying if name not in values)
    alone = len(values) == 1 and all(_whole(first.cells[name]) for name in others)
    if not alone:  # a historian may add a few columns, such as the lowest and the highest value
        values = [name for name in reading.targets if name in columns]
        if not values or len(varying) > _MOST_VALUES:
            return []
    value, doubts = values[0], []
    free = (name for name in inputs if name not in (*reading.categorical, value))
    suspects = [name for name in free if name not in columns or is_tag_name(name)]
    for tag in sorted(suspects, key=is_tag_name, reverse=True)[:_MOST_SUSPECTS]:
        named = is_tag_name(tag) + is_value_name(value)
        several, shared, apart, in_turn = _signs(reader, reading, tag, value)
        option = f"--long {tag},{value}"
        likely = (named == 2 and (several or reader.live)) or (shared and (apart or named > 0))
        if likely and (alone or (named == 2 and shared and apart)):
            raise reader.file.error(
                f"it seems to have a line for each {tag!r} and time; give {option} with a tag as "
                f"--target, or else --by {tag} for devices, or --categorical {tag} for an input"
            )
        possible = alone and (shared or (apart and named > 0))
        if likely or possible or (apart and in_turn and (alone or is_tag_name(tag))):
            doubts.append(f"If there is a line for each {tag!r} and time, give {option}.")
    return doubts[:1]


def check_lab(reader: TableReader, reading: Reading) -> None:
    """Refuse a table of labels whose one target holds the results of several tests.

    If it was said to be long, one test may still hold those of several sample points.
    """
    if reading.task == "classification" or (len(reading.targets) > 1 and not reading.long):
        return
    taken = {*reading.of_labels, *(reading.time or ()), *map(reader.find, parts(reading.disregard))}
    suspects = (name for name in reader.names if name not in taken)
    likeliest = sorted(suspects, key=is_tag_name, reverse=True)[:_MOST_SUSPECTS]
    for test, target in product(likeliest, reading.targets):
        signs = _signs(reader, reading, test, target)
        named = is_tag_name(test) and is_value_name(target)
        if signs.shared + signs.apart + named > 1:
            columns = ",".join([test, *(reading.long or [target])])
            choice = f"a --target such as 'NAME.{target}'" if reading.long else "a test as --target"
            raise reader.file.error(
                f"it seems to have a line for each {test!r}; give --labels-long {columns} "
                f"with {choice}"
            )


def _whole(cells: Sequence[str]) -> bool:
    return all(cell.strip().lstrip("-").isdecimal() or is_blank(cell) for cell in cells)


def _signs(reader: TableReader, reading: Reading, tag: str, value: str) -> _Signs:
    names = tag, value, *(reading.time or ())
    lines = (x for y in reader.ahead() for x in zip(*(y.cells[n] for n in names), strict=True))
    if reading.long:  # the lines of other tests are blank
        lines = (line for line in lines if not is_blank(line[1]))
    ranges: dict[str, list[float]] = defaultdict(lambda: [float("inf"), -float("inf")])
    times, pairs, count, sizes = set(), set(), 0, Counter[str]()
    before, repeats = None, 0
    for name, cell, *time in islice(lines, _IN_VIEW):
        count, repeats, before = count + 1, repeats + (name == before), name
        times.add(stamp := hash(tuple(time)))
        pairs.add(hash((name, stamp)))
        if (size := number(cell, reading.decimal or ".")) is not None and not is_blank(cell):
            sizes[name] += 1
            ranges[name][:] = min(ranges[name][0], size), max(ranges[name][1], size)
    several = 1 < len(ranges) <= count / 2
    shared = bool(reading.time) and len(pairs) > 0.9 * count and len(times) < 0.75 * count
    usual = sorted(ranges[name] for name, size in sizes.most_common(100) if size >= _FEWEST)
    apart = any(a[1] < b[0] for a, b in combinations(usual, 2))
    return _Signs(several, several and shared, several and apart, repeats < count / 5)
