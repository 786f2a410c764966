"""The requests that a service has acknowledged since its model was last saved, in SQLite.

They are a table of the model's history. A file that holds only that table was left by an earlier
release, or lies beside a model that a roll-back has undone.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from leastaction.tables.place import Place

HISTORY, ALONE = "history", "journal"  # how the two kinds of file end

_ENDINGS = "-wal", "-shm", ""  # of the files that SQLite keeps
# A commit writes whole pages, and most requests are small.
_SETTINGS = "page_size = 1024", "journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"
_TABLE = """CREATE TABLE IF NOT EXISTS entries
    (number INTEGER PRIMARY KEY, model TEXT, came REAL, kind TEXT, body BLOB, mark TEXT)"""
_DAMAGES = sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT
_ADVICE = (
    "; this file is damaged: with the service stopped, move it away with any -wal and -shm "
    "files beside it, and send again what came after the model's last checkpoint"
)


class JournalEntry(NamedTuple):
    number: int  # they follow one another with no gap
    model: str  # a name that the model's file has too
    came: float  # by the computer's clock
    kind: str
    body: bytes
    mark: str  # of a message that must not be taken twice, or empty


class Journal:
    """An entry is on the disk when `add` returns. Whatever fails raises an `OSError`."""

    def __init__(self, model: Path, ending: str = HISTORY) -> None:
        self.path = Path(f"{model.resolve()}.{ending}")
        self._connection: sqlite3.Connection | None = None

    def add(self, entry: JournalEntry) -> None:
        """It takes the place of any with its number, which a failed attempt may have left."""
        with self.opened() as connection:
            connection.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", entry)

    def entries(self) -> list[JournalEntry]:
        if not self.exists():
            return []
        with self.opened() as connection:
            rows = connection.execute("SELECT * FROM entries ORDER BY number")
            return list(map(JournalEntry._make, rows))

    def remove(self, first: int = 0, last: int = 2**62) -> None:
        if self.exists():
            with self.opened() as connection:
                connection.execute(
                    "DELETE FROM entries WHERE number BETWEEN ? AND ?", [first, last]
                )

    def set_aside(self, entries: list[JournalEntry]) -> None:
        """Hold these, in a file that is known to be whole with no write-ahead log."""
        for entry in entries:
            self.add(entry)
        if entries:
            with self.opened() as connection:
                connection.execute("PRAGMA user_version = 1")
        self.close()

    def lacks_its_log(self) -> bool:
        """Whether a service was killed over this file alone, and the write-ahead log has gone."""
        if not self.exists() or self.exists("-wal"):
            return False
        with self.opened() as connection:
            return not connection.execute("PRAGMA user_version").fetchone()[0]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def discard(self) -> None:
        self.close()
        for ending in _ENDINGS:
            if self.exists(ending):
                Path(f"{self.path}{ending}").unlink()

    def exists(self, ending: str = "") -> bool:
        with suppress(OSError):  # as for a name that is too long
            return Path(f"{self.path}{ending}").exists()
        return False

    @contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                self._connection = _connect(self.path)
            yield self._connection
        except sqlite3.Error as error:
            damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGES
            raise OSError(f"{self.path}: {error}{_ADVICE if damaged else ''}") from error


def check_empty(model: Path) -> None:
    """Refuse to change a model whose service ended before it could save."""
    for ending in HISTORY, ALONE:
        with closing(Journal(model, ending)) as journal:
            if journal.entries():
                raise Place(str(model)).error(
                    f"its service did not stop cleanly, and {journal.path.name} holds rows that "
                    "the model lacks; start `leastaction serve` on it and stop that, to save them"
                )


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        for setting in _SETTINGS:
            connection.execute(f"PRAGMA {setting}")
        connection.execute(_TABLE)
    except sqlite3.Error:
        connection.close()
        raise
    return connection
