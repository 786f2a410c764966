"""A trend export, which has a column of times for each tag, as the long table that it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import ROW_NAMES, is_value_name
from leastaction.tables.formats.reader import ChunkOrFault, TableReader
from leastaction.tables.reading import Reading
from leastaction.tables.roles import counters
from leastaction.tables.spelling import key, keys_named, parts
from leastaction.tables.timing import holds_clocks, holds_dates
from leastaction.tables.values.cells import is_blank, is_finite_number, rough_number

_TIME_WORD = re.compile(r"\b(time ?(stamp)?|date ?(time)?|epoch|zeit)\b")
_NUMBERING = re.compile(r"\W*\d+\W*$")
_MARKS = " _-.:/()[]"


class _Trend(NamedTuple):
    time: list[str]  # its columns
    values: list[str]


class Trends(TableReader):
    """It has a line for each reading. `reading` is the one that it is to be read with."""

    def __init__(
        self, base: TableReader, reading: Reading, trends: list[_Trend], tags: dict[str, str]
    ) -> None:
        super().__init__(base.file, base.strict, base.growing)
        self._base, self._trends, self._tags = base, trends, tags
        self.about = f"{base.about}, a column of times for each tag"
        self.usual_decimal = base.usual_decimal
        time = parts(reading.time or ["time"])
        self.names = [*time, "tag", "value"]
        times = {name for trend in trends for name in trend.time}
        ignore = [name for name in parts(reading.ignore) if base.find(name) not in times]
        self.reading = replace(reading, time=time, long=self.names[-2:], ignore=ignore)

    @property
    def notes(self) -> list[str]:
        return [note for note in self._base.notes if not note.startswith("Another column")]

    def chunks(self) -> Iterator[ChunkOrFault]:
        yield from self._stacked(self._base.chunks())
        self.unfinished = None if self._base.unfinished is None else {}

    def in_view(self) -> Iterator[ChunkOrFault]:
        return self._stacked(self._base.in_view())

    def _stacked(self, source: Iterator[ChunkOrFault]) -> Iterator[ChunkOrFault]:
        for part in source:
            if not isinstance(part, Chunk):
                yield part
            elif found := list(self._readings(part)):
                lines, *columns = zip(*found, strict=True)
                yield Chunk(self.name, dict(zip(self.names, columns, strict=True)), lines)

    def _readings(self, chunk: Chunk) -> Iterator[tuple[Any, ...]]:
        count = len(self.names) - 2
        for trend in self._trends:
            stamps = list(zip(*map(chunk.cells.__getitem__, trend.time), strict=True))
            times = stamps
            if len(trend.time) != count:
                times = [(x, *[""] * (count - 1)) for x in chunk.joined(trend.time).cells]
            for name in trend.values:
                lines = zip(chunk.lines, stamps, times, chunk.cells[name], strict=True)
                for line, stamp, time, value in lines:
                    if not (is_blank(stamp[0]) and is_blank(value)):
                        yield line, *time, self._tags[name], value


def as_trends(base: TableReader, reading: Reading) -> Trends | None:
    """If the table is one. Its times must be named alike, or take turns with three tags or more."""
    if reading.by or reading.label_time or (reading.long and base.find(parts(reading.long)[0])):
        return None
    if len(base.names) < 4 or not (trends := _trends(base.first(may_be_empty=True))):
        return None
    tags, named = _tags(trends), all(map(base.find, parts(reading.time or [""])))
    if tags is None and (named or len(trends) < 3 or any(x.values[1:] for x in trends)):
        return None
    if named and _in_step(base, trends):
        return None
    wanted = keys_named([*reading.of_labels, *(reading.inputs or ()), *reading.ignore])
    wanted |= keys_named([*reading.categorical, *reading.operands])
    names = [name for trend in trends for name in trend.values]
    tags = {x: x if key(x) in wanted else (tags or {}).get(x, x) for x in names}
    return Trends(base, reading, trends, tags)


def _trends(first: Chunk) -> list[_Trend]:
    """Each column of times with that of its name, or else with those that follow it."""
    times = [name for name, cells in first.cells.items() if _holds_times(name, cells)]
    if len(times) < 2:
        return []
    names = list(first.cells)
    if names[0] not in times and (names[0] == ROW_NAMES or counters(first, names[:1])):
        del names[0]
    values = [name for name in names if name not in times]
    if len(values) == len(times):
        by_stem = dict(zip(map(key, _stems(times)), times, strict=True))
        stems = list(map(key, _stems(values)))
        if sorted(by_stem) == sorted(stems):
            return [_Trend([by_stem[x]], [name]) for x, name in zip(stems, values, strict=True)]
    trends = list[_Trend]()
    for name in names:
        if trends and not trends[-1].values and holds_clocks(first.cells[name]):
            trends[-1].time.append(name)
        elif name in times:
            trends.append(_Trend([name], []))
        elif trends:
            trends[-1].values.append(name)
        else:
            return []
    return trends if len(trends) > 1 and all(trend.values for trend in trends) else []


def _holds_times(name: str, cells: Sequence[str]) -> bool:
    return holds_dates(cells) or holds_clocks(cells) or _counts_time(name, cells)


def _counts_time(name: str, cells: Sequence[str]) -> bool:
    """Whether it is called a time, and holds numbers that rise, or nothing if its tag has none."""
    if not _TIME_WORD.search(_NUMBERING.sub("", key(name))):
        return False
    given = [cell for cell in cells if not is_blank(cell)]
    rising = all(a < b for a, b in pairwise(map(rough_number, given)))
    return rising and all(map(is_finite_number, given))


def _tags(trends: list[_Trend]) -> dict[str, str] | None:
    """Where the names show that each time belongs to its values, the tags that they spell."""
    times, values = [x.time[0] for x in trends], [x.values[0] for x in trends]
    if _alike(times):  # Time, flow, Time, temp
        return {}
    stems, own = _stems(times), _stems(values)
    if list(map(key, stems)) == list(map(key, own)):  # flow Time, flow Value
        return dict(zip(values, own, strict=True))
    plain = _NUMBERING.sub("", key(values[0]))
    if _alike(values) and (plain == "column" or is_value_name(plain)):  # flow, Value, temp, Value
        return dict(zip(values, stems, strict=True))
    paired = all(key(stem) and key(stem) in key(x) for stem, x in zip(stems, own, strict=True))
    units = all(re.search(r"[(\[].*[)\]]$", name) for name in values)  # flow Time, flow (t/h)
    return dict(zip(values, stems, strict=True)) if paired and units else None


def _alike(names: Sequence[str]) -> bool:
    return len({_NUMBERING.sub("", key(name)) for name in names}) == 1


def _stems(names: Sequence[str]) -> list[str]:
    """Without the words that they all end with, or else begin with."""
    words = [re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])|.", name) for name in names]
    end = _shared([each[::-1] for each in words])
    ending = "".join(words[0][len(words[0]) - end :]).strip(_MARKS)
    start = 0 if ending else _shared(words)
    stems = ["".join(each[start : len(each) - end]).strip(_MARKS) for each in words]
    return stems if all(stems) else list(names)


def _shared(words: list[list[str]]) -> int:
    """How many words they all begin with."""
    return len(list(takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))))


def _in_step(base: TableReader, trends: list[_Trend]) -> bool:
    """Whether each line has one time, so that the table may as well be read as a wide one."""
    for chunk in base.ahead():
        lines = zip(*(chunk.joined(trend.time).cells for trend in trends), strict=True)
        if any(len({x for x in line if x.strip(" ?")} | {line[0]}) > 1 for line in lines):
            return False
    return True
