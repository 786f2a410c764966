"""A file's readings in order of time, kept in a temporary file so that memory does not grow."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from leastaction.tables.long.readings import TagValue
from leastaction.tables.place import BadRowError, LineOf

_BLOCK = 10_000  # readings that are in memory at one time


class Spool:
    """Readings that share a time stay in the order in which they came."""

    def __init__(self, parts: Iterable[list[TagValue] | BadRowError], strict: bool) -> None:
        # With no name, SQLite makes a file that it deletes even if the process is killed.
        self._database = database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, database.close)
        self._table, self._files = "came", {"": 0}
        self.count, self.progress = 0, 0.0
        with _on_disk():
            database.execute("CREATE TABLE came (t, device, tag, cell, line, stamp, file)")
            database.execute("CREATE TABLE faults (message)")
            if not self._take(parts, strict):
                database.execute("CREATE TABLE sorted AS SELECT * FROM came ORDER BY t, rowid")
                self._table = "sorted"
            database.commit()

    def __iter__(self) -> Iterator[list[TagValue] | BadRowError]:
        """The bad lines, and then the readings."""
        for (message,) in self._database.execute("SELECT message FROM faults"):
            yield BadRowError(message)
        files, done = list(self._files), 0
        cursor = self._database.execute(f"SELECT * FROM {self._table} ORDER BY rowid")
        while rows := cursor.fetchmany(_BLOCK):
            done += len(rows)
            self.progress = done / self.count
            if len(files) == 1:
                yield [row[:6] for row in rows]
            else:
                yield [_in_file(row, files) for row in rows]

    def _take(self, parts: Iterable[list[TagValue] | BadRowError], strict: bool) -> bool:
        """Whether they came in order."""
        ordered, last = True, list[Any]()
        for part in parts:
            if isinstance(part, BadRowError):
                if strict:
                    raise part
                self._database.execute("INSERT INTO faults VALUES (?)", [str(part)])
            elif part:
                times = [*last, *(sample[0] for sample in part)]
                ordered, last = ordered and all(a <= b for a, b in pairwise(times)), times[-1:]
                file = self._files.setdefault(getattr(part[0][4], "file", ""), len(self._files))
                insert = f"INSERT INTO came VALUES (?, ?, ?, ?, ?, ?, {file})"
                self._database.executemany(insert, part)
                self.count += len(part)
        return ordered


def _in_file(row: Any, files: list[str]) -> TagValue:
    t, device, tag, cell, line, stamp, file = row
    return t, device, tag, cell, LineOf.each(files[file], [line])[0], stamp


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        cause = f"a long table is sorted in a temporary file, which failed ({error})"
        raise OSError(f"{cause}; TMPDIR names the folder for it") from error
