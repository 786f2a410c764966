"""The predictions file of an earlier run, whose answers a run that goes on must not lose.

After a run on a file, it has the rows that the input no longer has, and then one for each of the
input's rows. A run on a pipe adds its answers at the end. With no new or back-filled row, the
file is left as it is.
"""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any

from leastaction.tables.output.predictions import Cells, Layout, as_text

EarlierLine = list[Any]  # a row's cells as text, with None for a column that the file lacked
_Numbered = tuple[int, EarlierLine]


class Earlier:
    """It knows a row by its device and its time as spelled, and gives each out once.

    The file is read only as far as need be. Rows that are passed on the way are held in memory.
    """

    def __init__(self, text: IO[str], layout: Layout) -> None:
        self._layout, self._ours = layout, list(map(as_text, layout.header))
        self._reader = csv.reader(line for line in text if line.endswith("\n"))
        self._header = next(self._readable(), [])
        self.lines = self._lines()  # those that have not been read
        self._unread = enumerate(self.lines)
        self._held: defaultdict[str, dict[str, list[_Numbered]]] = defaultdict(dict)
        self._aside: list[_Numbered] = []  # held too, but never to be given out
        self._asked: set[str] = set()  # devices
        self._given: dict[str, int] = {}  # the number of each device's last row that was given out
        self._news: dict[str, list[str]] = {}  # the time and answer of each device's first new row
        self._overtaken: set[str] = set()  # devices whose remaining rows are answered again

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
        device, blank = _text(device), [None] * (self._layout.width - 1)
        times = [(_text(stamp), len(list(tied))) for stamp, tied in groupby(stamps)]
        if device not in self._asked and len(times) > 1:
            # A window may begin in the midst of rows that share a time, and has the last of those.
            self._read(device, times[1][0], 1)
            tied = self._held[device].get(times[0][0], [])
            self._aside += tied[: -times[0][1]]
            del tied[: -times[0][1]]
        self._asked.add(device)
        rows = []
        for time, count in times:
            self._read(device, time, count)
            found = self._held[device].pop(time, [])
            if found[count:]:
                self._held[device][time] = found[count:]
            for number, line in found[:count]:
                self._given[device] = number
                rows.append(line[1 : self._layout.width])
            rows += [blank] * (count - len(found))
        return [stamps, *zip(*rows, strict=True)]

    def note_first_new(self, device: str, time: object, answer: object) -> None:
        """A device has had its first new answer, and so will ask for no more earlier ones."""
        self._news[_text(device)] = [_text(time), _text(answer)]

    def absent(self, ended: bool) -> Iterator[EarlierLine]:
        """The rows that the input turns out not to have, in their order and each only once.

        Unless the input has `ended`, that is known only for a device that has had a new answer.
        """
        aside, held = {number for number, _ in self._aside}, self._in_order()
        self._aside, self._held = [], defaultdict(dict)
        for number, line in chain(held, self._unread):
            device = self.device(line)
            if self._is_first_new(device, number, line):
                self._overtaken.add(device)
            if not (ended or device in self._news or number in aside):
                self._hold(number, line)
            elif not (device in self._overtaken or self._was_unreadable(device, number, line)):
                yield line

    def left(self) -> list[EarlierLine]:
        """After `absent`, the rows that may yet be asked for."""
        return [line for _, line in self._in_order()]

    def _is_first_new(self, device: str, number: int, line: EarlierLine) -> bool:
        """The file has that row too if it was half written, or if a kill came before the save.

        An older row may have the same time, but not the same answer or the same row before it.
        """
        if (new := self._news.get(device)) is None or line[0] != new[0]:
            return False
        return line[1] == new[1] or number > self._given.get(device, number)

    def _was_unreadable(self, device: str, number: int, line: EarlierLine) -> bool:
        """A row with no answer, and no time or one that was cut off, would never be found again."""
        is_last = number > self._given.get(device, number)
        return not any(line[1 : self._layout.width]) and (is_last or not line[0])

    def _in_order(self) -> list[_Numbered]:
        held = (each for own in self._held.values() for tied in own.values() for each in tied)
        return sorted(chain(self._aside, held), key=lambda each: each[0])

    def _read(self, device: str, time: str, count: int) -> None:
        own = self._held[device]
        while len(own.get(time, ())) < count and (each := next(self._unread, None)):
            self._hold(*each)

    def _hold(self, number: int, line: EarlierLine) -> None:
        self._held[self.device(line)].setdefault(line[0], []).append((number, line))

    def device(self, line: EarlierLine) -> str:
        return line[-1] if self._layout.by else ""

    def _lines(self) -> Iterator[EarlierLine]:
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


def _text(cell: object) -> str:
    """As the file has it."""
    return "" if cell is None else str(as_text(cell))


def ends_whole(path: Path) -> bool:
    """Whether the last line has its end, which a full disk or a kill may have cut off."""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
