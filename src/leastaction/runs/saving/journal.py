"""What a service has acknowledged since its model was last saved, in SQLite beside that file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from leastaction.tables.place import Place

_ENDINGS = "-wal", "-shm", ""  # of the files that SQLite keeps
_TABLE = """CREATE TABLE IF NOT EXISTS entries
    (number INTEGER PRIMARY KEY, model TEXT, came REAL, kind TEXT, body BLOB, mark TEXT)"""
_DAMAGES = sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT
_ADVICE = (
    "; this journal is damaged: with the service stopped, move it away with any -wal and -shm "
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

    def __init__(self, model: Path) -> None:
        self.path = _beside(model)
        self._connection: sqlite3.Connection | None = None

    def add(self, entry: JournalEntry) -> None:
        """It takes the place of any with its number, which a failed attempt may have left."""
        with self._opened() as connection:
            connection.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", entry)

    def entries(self) -> Iterator[JournalEntry]:
        if self._exists():
            with self._opened() as connection:
                rows = connection.execute("SELECT * FROM entries ORDER BY number")
                with closing(rows):
                    yield from map(JournalEntry._make, rows)

    def remove_through(self, number: int) -> None:
        if self._exists():
            with self._opened() as connection:
                connection.execute("DELETE FROM entries WHERE number <= ?", [number])

    def move(self, model: Path) -> None:
        """Become the journal of another file."""
        self.close()
        for ending in _ENDINGS:
            with suppress(FileNotFoundError):
                Path(f"{self.path}{ending}").replace(f"{_beside(model)}{ending}")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def discard(self) -> None:
        """The model's file has it all."""
        self.close()
        for ending in _ENDINGS:
            Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def _exists(self) -> bool:
        with suppress(OSError):  # as for a name that is too long
            return self.path.exists()
        return False

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                self._connection = _connect(self.path)
            yield self._connection
        except sqlite3.Error as error:
            damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGES
            raise OSError(f"{self.path}: {error}{_ADVICE if damaged else ''}") from error


def check_empty(model: Path) -> None:
    """Refuse to change a model whose service ended before it could save."""
    with closing(Journal(model)) as journal:
        if sum(1 for _ in journal.entries()):
            raise Place(str(model)).error(
                f"its service did not stop cleanly, and {journal.path.name} holds rows that the "
                "model lacks; start `leastaction serve` on it and stop that, to save them"
            )


def _beside(model: Path) -> Path:
    return Path(f"{model.resolve()}.journal")


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        for setting in "journal_mode = WAL", "synchronous = FULL", "fullfsync = ON":
            connection.execute(f"PRAGMA {setting}")
        connection.execute(_TABLE)
    except sqlite3.Error:
        connection.close()
        raise
    return connection
