"""Writing the history, and recalling from it what the model has answered.

A request is on the disk before it is carried out. The records that it makes wait in memory until
`flush`, since a replay of the journal would make them again.
"""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from leastaction.monitor.trace import Trace
from leastaction.runs.saving.journal import Journal
from leastaction.serve.history import buckets, tables
from leastaction.serve.history.tables import Edit, blobs_of, stacked

_AT_ONCE = 2000  # answers that expire in one step
_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_LIVE = "series = :series AND entry BETWEEN :since AND :entry AND came >= :oldest AND NOT undone"
_RECALL = f"""SELECT numbers, status, reason FROM answers WHERE {_LIVE} AND t BETWEEN
    coalesce((SELECT t FROM answers WHERE {_LIVE} AND t < :start ORDER BY t DESC LIMIT 1), :start)
    AND coalesce((SELECT t FROM answers WHERE {_LIVE} AND t > :end ORDER BY t LIMIT 1), :end)
    ORDER BY t, id"""
_EDIT = "device, target, t, stamp, value, weight, span, user, state, sent"
_LAST_EDIT = """SELECT id, value, weight, span, user, sent, state = 'missed' FROM edits
    WHERE device = ? AND target = ? AND t = ? AND NOT undone ORDER BY id DESC LIMIT 1"""


class Start(NamedTuple):
    """A row of the table `starts`."""

    entry: int
    model: str
    earlier: str | None
    parent: int
    since: int
    keep: float
    came: float


class AnsweredRows(NamedTuple):
    """Some of a device's rows, with their answers."""

    trace: Trace
    given: Sequence[Any] | None = None  # the replies; None for answers from the model's file
    cells: Mapping[str, Sequence[str | None]] = {}


class History:
    """Whatever fails raises an `OSError`. Records belong to the request that `turn_to` named."""

    def __init__(self, model: Path) -> None:
        self.journal = Journal(model)
        self.path = self.journal.path
        self.start: Start | None = None  # that of the model, if this history knows the model
        self.waiting = 0  # records in memory
        self._targets: Sequence[str] = ()
        self._by: Sequence[str] = ()
        self._classifying = False
        self._entry, self._came = 0, 0.0
        self._seen = 0  # the last entry that can be recalled: this one, once it has made records
        self._noted = 0  # the last entry whose records are stored, or wait
        self._rows = defaultdict[str, list[tuple[int, float, AnsweredRows]]](list)
        self._edits: list[tuple[int, float, Edit, bool]] = []

    def open(self) -> bool:
        """Whether the last service did not stop cleanly, and its write-ahead log has gone."""
        logged = self.journal.exists("-wal")
        with self.journal.opened() as database:
            tables.prepare(database, str(self.path))
            self._noted, running, _ = database.execute("SELECT * FROM state").fetchone()
        return bool(running and not logged)

    def resume(
        self, model: str | None, by: Sequence[str], targets: Sequence[str], classifying: bool
    ) -> None:
        """Go on with the model of this name."""
        self._by, self._targets, self._classifying = by, targets, classifying
        with self.journal.opened() as database:
            found = database.execute("SELECT * FROM starts WHERE model = ?", [model]).fetchone()
        self.start = found and Start(*found)

    def begin(self, name: str, earlier: str | None, had: int, keep: float) -> int:
        """Give a new name to the model that has `had` this entry. Return the entry of this start.

        Whatever the history holds beyond that entry is marked as undone.
        """
        self.flush()
        with self._writing() as database:
            (last,) = database.execute("SELECT coalesce(max(entry), 0) FROM starts").fetchone()
            last = max(last, self._noted)
            entry = max(last, had) + 1
            if self.start:
                parent, since = had, self.start.since
            else:  # another model takes over, unless this is a checkpoint from before a start
                query = "SELECT parent FROM starts, state WHERE came >= back ORDER BY entry"
                (parent,), since = database.execute(query).fetchone() or [last], entry
            start = Start(entry, name, earlier, parent, since, keep, time.time())
            database.execute("INSERT INTO starts VALUES (?, ?, ?, ?, ?, ?, ?)", start)
            database.execute("UPDATE state SET running = 1, back = NULL")
            if parent < last:
                self._mark_undone(database, entry)
        with self.journal.opened() as database:  # `running` must not depend on the log
            database.execute("PRAGMA wal_checkpoint")
        self.start = start
        self.turn_to(entry, start.came)
        return entry

    def end(self) -> None:
        """The model's file has it all."""
        with self._writing() as database:
            database.execute("DELETE FROM entries")
            database.execute("UPDATE state SET running = 0")

    def roll_back(self, saved: float) -> None:
        """The model's file is now the checkpoint of this time, which no entry follows."""
        if self.journal.exists():
            self.open()
            with self._writing() as database:
                database.execute("DELETE FROM entries")
                database.execute("UPDATE state SET running = 0, back = ?", [saved])

    def has(self, entry: int) -> bool:
        """Whether the records of this entry have been made."""
        return entry <= self._noted

    def turn_to(self, entry: int, came: float) -> None:
        self._entry, self._came, self._seen = entry, came, entry - 1

    def done(self) -> None:
        """The request has made all its records."""
        self._noted, self._seen = max(self._noted, self._entry), self._entry

    def drop_unfinished(self) -> None:
        lists: list[list[Any]] = [*self._rows.values(), self._edits]
        for own in lists:
            while own and not self.has(own[-1][0]):
                own.pop()

    def add_rows(self, device: str, rows: AnsweredRows) -> None:
        self._seen = self._entry
        if not self.has(self._entry):
            self._rows[device].append((self._entry, self._came, rows))
            self.waiting += len(rows.trace)

    def add_edit(self, edit: Edit, only_state: bool = False) -> None:
        """With `only_state`, its outcome is what has now become of the sample's last edit."""
        if not self.has(self._entry):
            self._edits.append((self._entry, self._came, edit, only_state))
            self.waiting += 1

    def recall(self, device: str, classes: list[Any] | None, start: float, end: float) -> Trace:
        """The model's answers between two times, with at least one more on each side if it has any.

        A request that is replayed finds just what it found at first.
        """
        if self.start is None:
            return Trace(len(self._targets), classes)
        count, oldest = len(self._targets), self._came - self.start.keep
        with self.journal.opened() as database:
            given = {"since": self.start.since, "entry": self._seen, "oldest": oldest}
            given |= {"start": start, "end": end}
            series = {"series": self.series(database, device)}
            rows = database.execute(_RECALL, given | series).fetchall()
        blank = np.nan if classes is None else 0.0
        table = stacked([row[0] for row in rows], Trace.width(count), blank)
        stored = Trace.of(count, classes, table, [row[1:] for row in rows])
        waiting = self._rows.get(device, ())
        return stored.joined(
            [x.trace for n, came, x in waiting if n <= self._seen and came >= oldest]
        )

    def edits_at(self, device: str, target: str, start: float, end: float) -> list[Edit]:
        """The stored edits that stand for the samples between two times, from the first."""
        with self.journal.opened() as database:
            query = f"""SELECT {_EDIT} FROM edits WHERE device = ? AND target = ?
                AND t BETWEEN ? AND ? AND NOT undone ORDER BY id"""
            return [Edit(*row) for row in database.execute(query, [device, target, start, end])]

    def series(self, database: sqlite3.Connection, device: str) -> int | None:
        query = "SELECT id FROM series WHERE device = ? AND layout = ?"
        found = database.execute(query, [device, self._layout]).fetchone()
        return found[0] if found else None

    def flush(self, whole: bool = False) -> None:
        """Store the records that wait. If `whole`, all else is brought up to date too."""
        if not (self.waiting or whole):
            return
        with self._writing() as database:
            query = "SELECT name, place FROM names ORDER BY place"
            names = dict(database.execute(query).fetchall())
            known = len(names)
            for device, parts in self._rows.items():
                if parts:
                    self._store_rows(database, device, parts, names)
            for each in self._edits:
                _store_edit(database, *each)
            database.execute("UPDATE state SET recorded = ?", [self._noted])
            unusual = any((x.weight, x.span) != (1, 0) for _, _, x, _ in self._edits)
            if self._targets and (whole or unusual or len(names) > known):
                tables.show_rows(database, self._by, self._targets)
        self._rows.clear()
        self._edits, self.waiting = [], 0

    def expire(self, now: float) -> bool:
        """Let go of some records that are too old. Return whether there may be more."""
        assert self.start is not None
        with self._writing() as database:
            first = database.execute("SELECT came FROM entries ORDER BY number").fetchone()
            oldest = min(first[0] if first else now, now) - self.start.keep  # a replay needs those
            query = "SELECT id, came, series, t FROM answers ORDER BY id LIMIT ?"
            gone = [row for row in database.execute(query, [_AT_ONCE]) if row[1] < oldest]
            database.executemany("DELETE FROM answers WHERE id = ?", [row[:1] for row in gone])
            _refresh(database, [row[2:] for row in gone])
            if len(gone) < _AT_ONCE:  # a label's edits stay for as long as its last
                database.execute(
                    """DELETE FROM edits AS own WHERE came < :oldest AND NOT EXISTS (
                        SELECT 1 FROM edits WHERE came >= :oldest
                        AND (device, target, t) = (own.device, own.target, own.t))""",
                    {"oldest": oldest},
                )
        return len(gone) == _AT_ONCE

    @property
    def _layout(self) -> str:
        """Each classifier numbers its classes in its own way."""
        since = self.start.since if self.start and self._classifying else None
        return _json([self._targets, since])

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self.journal.opened() as database, tables.transaction(database):
            yield database

    def _store_rows(
        self,
        database: sqlite3.Connection,
        device: str,
        parts: list[tuple[int, float, AnsweredRows]],
        names: dict[str, int],
    ) -> None:
        database.execute("INSERT OR IGNORE INTO series VALUES (NULL, ?, ?)", [device, self._layout])
        series, records = self.series(database, device), list[tuple[Any, ...]]()
        assert series is not None
        assert self.start is not None
        query = "SELECT coalesce(max(t), -9e999) FROM answers WHERE series = ?"
        (latest,) = database.execute(query, [series]).fetchone()
        for entry, came, (trace, given, cells) in parts:
            for name in (name for name in cells if name not in names):
                names[name] = len(names)
                database.execute("INSERT INTO names VALUES (?, ?)", [names[name], name])
            times = trace.times.tolist()
            if given is None:  # the chart keeps what an earlier model answered at that time
                query = "SELECT 1 FROM answers WHERE series = ? AND t = ? AND NOT undone"
                rest: Any = [
                    (not database.execute(query, [series, t]).fetchone(), None, None) for t in times
                ]
            else:
                database.executemany(
                    "UPDATE answers SET drawn = 0 WHERE series = ? AND t = ? AND entry < ?",
                    [(series, t, self.start.since) for t in times if t <= latest],
                )
                columns = [cells.get(name) or [None] * len(times) for name in names]
                texts = _texts(given), _texts(zip(*columns, strict=True))
                rest = zip(repeat(True), *texts)
            rows = zip(times, blobs_of(trace.table), trace.flags, rest, strict=True)
            records += [(entry, came, series, t, x, *flag, *more) for t, x, flag, more in rows]
        database.executemany(f"INSERT INTO answers VALUES (NULL, {'?, ' * 10}0)", records)
        times = np.concatenate([rows.trace.times for _, _, rows in parts])
        buckets.refresh(database, series, len(self._targets), times)

    def _mark_undone(self, database: sqlite3.Connection, entry: int) -> None:
        """All that does not lead up to this entry is undone, and all that does is not."""
        database.execute("CREATE TEMP TABLE had (first INTEGER PRIMARY KEY, last INTEGER)")
        query = "SELECT entry, parent FROM starts ORDER BY entry DESC"
        for first, parent in database.execute(query).fetchall():
            if first <= entry:
                database.execute("INSERT INTO had VALUES (?, ?)", [first, entry])
                entry = parent
        wrong = """undone = coalesce(
            (SELECT entry <= last FROM had WHERE first <= entry ORDER BY first DESC LIMIT 1), 0)"""
        changed = database.execute(f"SELECT series, t FROM answers WHERE {wrong}").fetchall()
        for table in "answers", "edits":
            database.execute(f"UPDATE {table} SET undone = NOT undone WHERE {wrong}")
        database.execute("DROP TABLE had")
        _refresh(database, changed)


def _texts(rows: Iterable[Any]) -> Iterator[str]:
    """Each as JSON. The standard encoder takes longer to start than to write a row."""
    return map(bytes.decode, map(to_json, rows))


def _refresh(database: sqlite3.Connection, changed: Sequence[tuple[int, float]]) -> None:
    """The buckets of these series and times."""
    times = defaultdict(list)
    for series, t in changed:
        times[series].append(t)
    for series, own in times.items():
        (layout,) = database.execute("SELECT layout FROM series WHERE id = ?", [series]).fetchone()
        buckets.refresh(database, series, len(json.loads(layout)[0]), np.array(own))


def _store_edit(
    database: sqlite3.Connection, entry: int, came: float, edit: Edit, only_state: bool
) -> None:
    """A label that only repeats the last edit is none, since a client may always try again."""
    last = database.execute(_LAST_EDIT, edit[:3]).fetchone()
    if only_state:
        before = "learned" if edit.outcome == "doubted" else "waiting"
        query = "UPDATE edits SET state = ? WHERE id = ? AND state IN ('waiting', ?)"
        database.execute(query, [edit.outcome, last and last[0], before])
    elif not last or (edit.sent and last[1:] != (*edit[4:8], True, False)):
        values = entry, came, *edit, edit.outcome
        database.execute(f"INSERT INTO edits VALUES (NULL, {'?, ' * 13}0)", values)
