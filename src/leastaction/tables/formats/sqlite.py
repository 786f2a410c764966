"""Rows from a SQLite database, which is opened read-only and keeps no writer waiting."""

import os
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from leastaction.errors import InputError, suggestion
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.formats.file import File
from leastaction.tables.formats.header import Format, names_found
from leastaction.tables.place import Row
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find
from leastaction.tables.typed import column_of, stored_cell, stored_cell_or_na

_STEPS = 256, 4096, 65_536, -1  # pages that are copied under one lock, and at last all of them
_PRAGMAS = "data_version", "page_size"  # which virtual tables ask for
# Each with whether it is plain: neither virtual, as a full-text index is, nor the store of one.
_TABLES = """SELECT name, NOT EXISTS (
        SELECT 1 FROM sqlite_master AS virtual WHERE type = 'table' AND rootpage = 0
        AND instr(own.name || '_', virtual.name || '_') = 1
    ) FROM sqlite_master AS own
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"""


class _OvertakenError(Exception):
    """A write has made the copy start again."""


class _Database:
    """A database that can be read at leisure, for as long as this object lives."""

    def __init__(self, file: File) -> None:
        if not isinstance(file.origin, Path):
            raise file.error("a database cannot be read inside a zip; unpack it first")
        self._file = file
        with self._explaining():
            self._connection = connection = _opened(file.origin.resolve())
            weakref.finalize(self, connection.close)
            connection.execute("PRAGMA query_only = ON")
        connection.set_authorizer(_stays_inside)
        connection.set_progress_handler(lambda: False, 100_000)  # so that Ctrl-C is heard
        connection.text_factory = stored_cell

    @contextmanager
    def executed(self, query: str) -> Iterator[sqlite3.Cursor]:
        with self._explaining():
            yield self._connection.execute(query)

    def header(self, query: str) -> Row:
        with self.executed(query) as cursor:
            if cursor.description is None:
                raise self._file.error("--query takes one SELECT statement")
            return 1, [column[0] for column in cursor.description]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause, name = (
                f"cannot read it as SQLite ({error})",
                getattr(error, "sqlite_errorname", ""),
            )
            if name == "SQLITE_READONLY" or "authoriz" in str(error):
                cause = "--query takes one SELECT statement, as it may only read"
            elif name == "SQLITE_FULL":
                cause = "the temporary folder has no room for a copy of the database"
            raise self._file.error(cause) from error


def sqlite_format(file: File, reading: Reading, wanted: Sequence[str]) -> Format:
    """Those of the query, or of the table that is named or else alone has the wanted columns."""
    database = _Database(file)
    table = None if reading.query else _chosen(file, database, reading.table, wanted)
    query = reading.query or _all_of(table or "")

    def body(plan: BlockPlan) -> Iterator[Block]:
        """Rows are numbered as the lines of the same table in CSV."""
        line = 2
        with database.executed(query) as cursor:
            while rows := cursor.fetchmany(plan.size):
                columns = [column_of(x, stored_cell_or_na) for x in zip(*rows, strict=True)]
                yield Block.of(line, columns)
                line += len(rows)

    head = [database.header(query)]
    return Format("SQLite, " + (f"table {table!r}" if table else "a query"), head, body, ".")


def _chosen(file: File, database: _Database, name: str | None, wanted: Sequence[str]) -> str:
    """The table of this name, or else with the most wanted columns. A plain table wins a tie."""
    with database.executed(_TABLES) as cursor:
        plain = dict(cursor)
    tables = list(plain)
    if not tables:
        raise file.error("the database has no tables")
    if name is not None:
        if (table := find(name, tables)) is None:
            raise file.error(f"there is no table {name!r} for --table; {suggestion(name, tables)}")
        return table
    merits = {}
    for table in tables:
        with suppress(InputError):  # a stale view, or a table of a module that is not here
            header = database.header(f"{_all_of(table)} LIMIT 0")
            merits[table] = sum(names_found([header], wanted)), plain[table]
    if not merits:
        return str(tables[0])  # whose reading says what is wrong
    first, *others = (table for table in merits if merits[table] == max(merits.values()))
    if others:
        cause = f"it could be table {first!r} or {others[0]!r}; choose with --table or --query"
        raise file.error(cause)
    return str(first)


def _all_of(table: str) -> str:
    return 'SELECT * FROM "' + table.replace('"', '""') + '"'


def _address(path: PurePath) -> str:
    """SQLite takes no host, so the server of a Windows network path goes in the path."""
    return f"file:///{quote(os.fsencode(path.as_posix().removeprefix('/')), '/:')}?mode=ro"


def _opened(path: Path) -> sqlite3.Connection:
    """A temporary copy, since a reader shuts writers out unless there is a write-ahead log.

    It locks the database for a megabyte at a time, or for longer if writes keep restarting it.
    """
    with ExitStack() as stack:
        source = sqlite3.connect(_address(path), uri=True, check_same_thread=False)
        stack.enter_context(closing(source))
        if source.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
            stack.pop_all()
            return source
        copy = sqlite3.connect("", check_same_thread=False)
        try:
            next(pages for pages in _STEPS if _copied(source, copy, pages))
        except BaseException:
            copy.close()
            raise
        return copy


def _copied(source: sqlite3.Connection, copy: sqlite3.Connection, pages: int) -> bool:
    """Whether it could be done in steps of so many pages, with no write between two of them."""
    done = 0

    def stepped(status: int, left: int, total: int) -> None:
        nonlocal done
        if status == sqlite3.SQLITE_BUSY:  # after the connection's own wait
            raise sqlite3.OperationalError("database is locked")
        if status == sqlite3.SQLITE_OK and total - left <= done:
            raise _OvertakenError
        done = total - left

    try:
        source.backup(copy, pages=pages, progress=stepped)
    except _OvertakenError:
        return False
    return True


def _stays_inside(action: int, name: str | None, *details: str | None) -> int:
    """`query_only` stops writes, but not ATTACH and VACUUM INTO, which make other files."""
    is_setting = action == sqlite3.SQLITE_PRAGMA and name not in _PRAGMAS
    return (
        sqlite3.SQLITE_DENY if is_setting or action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK
    )
