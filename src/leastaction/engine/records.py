"""The rows that a model still holds, so that a late label can be learned with its own row."""

import math
from typing import Any

import numpy as np

from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Ints, Kept, State

# A *record* is one vector: the row's number and time, the gap before it, the spacing τ as it was
# then, three flags, its device's number, its notes, and last its features. A *raw row* has its
# inputs in the place of the features. A replay cannot do without a row that is NEEDED, and nothing
# is learned of one that is STOPPED.
NUMBER, TIME, GAP, SPACING, LABELLED, NEEDED, STOPPED, DEVICE, NOTES = range(9)
IMAGINED = -2.0  # the number of a row that is only asked about

_ROUNDING = 2.0**-51


@kernel
def rounded_up(t: float, other: float) -> float:
    """t plus the rounding error of t = other ± delay, so that it never just misses a row."""
    return t + _ROUNDING * max(abs(t), abs(other)) if math.isfinite(t) else t


def all_rounded_up(times: Floats, other: Any) -> Floats:
    """The same for many finite times."""
    rounded: Floats = times + _ROUNDING * np.maximum(np.abs(times), np.abs(other))
    return rounded


class Records(State):
    """The latest rows raw, and the records of the older ones that the ledger still needs.

    The features of a raw row can be worked out again. A cache has those that are likely to be asked
    for, so what it holds changes the speed and nothing else.
    """

    first: Kept[int] = 0  # the number of the first raw row
    count: Kept[int] = 0  # of all the rows ever added
    began: Kept[float] = math.nan  # the time of the very first
    rebuilt: Kept[float] = -math.inf  # up to this time, a migration has only estimated the inputs
    rows: Kept[Floats]
    older: Kept[Floats]  # by ascending number
    limit: int = 0  # of the rows that a label can find; 0 is all that are held
    head: int  # the length of a record before its features
    cache: Floats  # each line is a row's number and its features, and the oldest gives way
    cached: int = 0  # lines ever written
    lines: Ints  # for a number, the line that may have it

    @classmethod
    def of(cls, inputs: int, notes: int, features: int) -> "Records":
        """Room for a few rows."""
        head = NOTES + notes
        return cls(
            rows=np.zeros((16, head + inputs)),
            older=np.zeros((0, head + features)),
            head=head,
            cache=np.full((4, 1 + features), -1.0),
            lines=np.zeros(16, int),
        )

    def saved(self, name: str) -> Any:
        return self.held if name == "rows" else super().saved(name)

    def make_room_for(self, record: dict[str, Any]) -> None:
        self.enlarge("older", (len(record["older"]), self.older.shape[1]))
        self.have_room(len(record["rows"]) + 1)

    def is_sound(self) -> bool:
        numbers = np.append(self.older[:, NUMBER], self.first)
        in_turn = np.array_equal(self.held[:, NUMBER], np.arange(self.first, self.count))
        return 0 <= self.first <= self.count and in_turn and bool((np.diff(numbers) > 0).all())

    @property
    def held(self) -> Floats:
        """A view of the raw rows."""
        return self.rows[: self.count - self.first]

    @property
    def first_recent(self) -> int:
        """The number of the oldest row that a label can find."""
        return max(self.count - self.limit, self.first) if self.limit else self.first

    @property
    def recent(self) -> Floats:
        """A view of the raw rows from that one on."""
        return self.held[self.first_recent - self.first :]

    def get(self, numbers: Any) -> Floats:
        """Raw rows by their numbers. One row is a view."""
        rows: Floats = self.rows[numbers - self.first]
        return rows

    def have_room(self, rows: int) -> None:
        """Have room for so many raw rows."""
        self.enlarge("rows", (rows, self.rows.shape[1]), self.held)
        self.enlarge("lines", (rows,))
        self.remember_lines()

    def keep(self, rows: Floats) -> None:
        """Hold only these raw rows, whose numbers follow one another."""
        if len(rows) >= len(self.rows):
            self.have_room(len(rows) + 1)
        self.first, self.count = int(rows[0, NUMBER]), int(rows[-1, NUMBER]) + 1
        self.rows[: len(rows)] = rows

    def have_cache(self, lines: int, *, keep: bool) -> None:
        """Give the cache so many lines. To `keep` what it has, they must be no fewer."""
        old = self.cache if keep else self.cache[:0]
        self.enlarge("cache", (lines, self.older.shape[1] - self.head + 1), old if keep else None)
        self.cache[len(old) :, 0], self.cached = -1.0, len(old)
        self.enlarge("lines", self.lines.shape)
        self.remember_lines()

    def remember_lines(self) -> None:
        """Note where the cache has each row."""
        lines = np.flatnonzero(self.cache[:, 0] >= self.first)
        self.lines[self.cache[lines, 0].astype(int) % self.lines.size] = lines

    def put_in_cache(self, numbers: Ints, features: Floats) -> None:
        """Take in the features of no more rows than it has lines."""
        lines = (self.cached + np.arange(numbers.size)) % len(self.cache)
        self.cache[lines, 0], self.cache[lines, 1:] = numbers, features
        self.lines[numbers % self.lines.size] = lines
        self.cached += numbers.size

    def have_inputs(self, inputs: int) -> None:
        """Give the raw rows so many inputs, of which the new ones are NaN."""
        more = self.head + inputs - self.rows.shape[1]
        self.rows = np.pad(self.rows, ((0, 0), (0, more)), constant_values=math.nan)

    def grow(self, notes: int, features: int) -> None:
        """Give every record so many more notes and features."""
        self.rows = np.insert(self.rows, [self.head] * notes, math.nan, axis=1)
        self.older = self.grown(self.older, notes, features)
        self.head += notes
        self.have_cache(len(self.cache), keep=False)

    def grown(self, records: Floats, notes: int, features: int) -> Floats:
        """Some records with so many more notes and features, which are NaN."""
        places = [self.head] * notes + [records.shape[1]] * features
        return np.insert(records, places, math.nan, axis=1)

    @kernel
    def is_cramped(self) -> bool:
        """Whether another row would find no room."""
        return self.count - self.first == len(self.rows)

    @kernel
    def add(self, record: Floats, x: Floats, wanted: bool) -> None:
        """Keep a row, and if they may be `wanted`, its features too."""
        row = self.rows[self.count - self.first]
        assign(span(row, 0, self.head), record)
        assign(span(row, self.head, x.size), x)
        if wanted:
            line = self.lines[self.count % self.lines.size] = self.cached % len(self.cache)
            size = record.size - self.head
            self.cache[line, 0] = self.count
            assign(span(self.cache[line], 1, size), span(record, self.head, size))
            self.cached += 1
        self.began = self.began if self.count else record[TIME]
        self.count += 1

    @kernel
    def place_in_older(self, number: int) -> int:
        """That of the first of the older records with this number or a higher one."""
        low, high = 0, len(self.older)
        while low < high:
            middle = (low + high) // 2
            if self.older[middle, NUMBER] < number:
                low = middle + 1
            else:
                high = middle
        return low

    @kernel
    def next_held(self, number: int) -> int:
        """The first row that is held, from this number on."""
        if number >= self.first:
            return number
        place = self.place_in_older(number)
        return int(self.older[place, NUMBER]) if place < len(self.older) else self.first

    @kernel
    def load_head(self, number: int, record: Floats) -> bool:
        """Write a row's record as far as its features. False if the row is not held."""
        if self.next_held(number) != number:
            return False
        head = span(record, 0, self.head)
        if number < self.first:
            assign(head, self.older[self.place_in_older(number)])
        else:
            assign(head, self.rows[number - self.first])
        return True

    @kernel
    def load_features(self, number: int, record: Floats) -> bool:
        """Write the rest, for a row that is held. False if they must first be worked out."""
        size = record.size - self.head
        features = span(record, self.head, size)
        if number < self.first:
            assign(features, span(self.older[self.place_in_older(number)], self.head, size))
            return True
        line = self.cache[self.lines[number % self.lines.size]]
        assign(features, span(line, 1, size))
        return bool(line[0] == number)

    @kernel
    def store_head(self, record: Floats) -> None:
        """Keep what a replay has changed in a record."""
        number = int(record[NUMBER])
        if number < self.first:
            assign(span(self.older[self.place_in_older(number)], 0, self.head), record)
        else:
            assign(span(self.rows[number - self.first], 0, self.head), record)
