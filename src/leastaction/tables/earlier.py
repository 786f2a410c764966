"""The predictions file of an earlier run, whose answers a run that goes on must not lose."""

import csv
import os
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from leastaction.tables.predictions import Cells, Layout, as_text

Line = list[Any]  # a row's cells as text, with None for a column that the file lacked


class Earlier:
    """It knows a row by its device and its time as spelled, and gives each out once.

    The file is read only as far as need be. Rows that are passed on the way are held in memory.
    """

    def __init__(self, text: IO[str], layout: Layout) -> None:
        self._layout, self._ours = layout, list(map(as_text, layout.header))
        self._reader = csv.reader(line for line in text if line.endswith("\n"))
        self._header = next(self._readable(), [])
        self.lines = self._lines()  # those that have not been read
        self._held: defaultdict[str, dict[str, list[Line]]] = defaultdict(dict)
        self._asked: set[str] = set()  # devices

    @property
    def fits(self) -> bool:
        """Whether it has this run's targets and devices. Statuses and classes may differ."""
        ours, theirs, by = self._ours, self._header, self._layout.by
        return theirs[:2] == ours[:2] and (not by or theirs[-1] == ours[-1])

    @property
    def has_same_columns(self) -> bool:
        return self._header == self._ours

    def answers(self, device: str, stamps: Sequence[object]) -> Cells:
        """Like `Layout.unanswered`, with whatever the file has for these rows of one device."""
        device, blank = str(as_text(device)), [None] * (self._layout.width - 1)
        times = [(str(as_text(stamp)), len(list(tied))) for stamp, tied in groupby(stamps)]
        if device not in self._asked and len(times) > 1:
            # A window may begin in the midst of rows that share a time, and has the last of those.
            self._read(device, times[1][0], 1)
            del self._held[device].get(times[0][0], [])[: -times[0][1]]
        self._asked.add(device)
        rows = []
        for time, count in times:
            self._read(device, time, count)
            found = self._held[device].pop(time, [])
            if found[count:]:
                self._held[device][time] = found[count:]
            rows += [line[1 : self._layout.width] for line in found[:count]]
            rows += [blank] * (count - len(found))
        return [stamps, *zip(*rows, strict=True)]

    def left(self, done: Container[str]) -> list[Line]:
        """The rows that were not given out, but for those of the devices that are `done`."""
        if not self._layout.by and "" in done:
            return []
        for line in self.lines:
            if _unmarked(self._device(line)) not in done:
                self._hold(line)
        held = (own for device, own in self._held.items() if _unmarked(device) not in done)
        return [line for own in held for tied in own.values() for line in tied]

    def _read(self, device: str, time: str, count: int) -> None:
        own = self._held[device]
        while len(own.get(time, ())) < count and (line := next(self.lines, None)):
            self._hold(line)

    def _hold(self, line: Line) -> None:
        self._held[self._device(line)].setdefault(line[0], []).append(line)

    def _device(self, line: Line) -> str:
        return line[-1] if self._layout.by else ""

    def _lines(self) -> Iterator[Line]:
        theirs, width = self._header, self._layout.width
        places = [theirs.index(x) if x in theirs else None for x in self._ours[:width]]
        places += [-1] * len(self._layout.by)
        for line in self._readable():
            if len(line) == len(theirs):
                yield [None if place is None else line[place] for place in places]

    def _readable(self) -> Iterator[list[str]]:
        while True:
            try:
                yield from self._reader
            except csv.Error:  # a line that a power cut has filled with rubbish
                continue
            return


def _unmarked(device: str) -> str:
    """A device's name without the apostrophe that the file may have put before it."""
    return device[1:] if as_text(device[1:]) == device else device


def ends_whole(path: Path) -> bool:
    """Whether the last line has its end, which a full disk or a kill may have cut off."""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
