"""Rows from a SQLite database, which is opened read-only."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from leastaction.errors import suggestion
from leastaction.tables.formats.blocks import Block, BlockPlan
from leastaction.tables.formats.file import File
from leastaction.tables.formats.header import Format, find, names_found
from leastaction.tables.place import Row
from leastaction.tables.reading import Reading
from leastaction.tables.typed import column_of, stored_cell, stored_cell_or_na

_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_TABLES = """SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"""


def sqlite_format(file: File, reading: Reading, wanted: Sequence[str]) -> Format:
    """Those of the query, or of the table that is named or else alone has the wanted columns."""
    table = None if reading.query else _chosen(file, reading.table, wanted)
    query = reading.query or _all_of(table or "")

    def body(plan: BlockPlan) -> Iterator[Block]:
        """Rows are numbered as the lines of the same table in CSV."""
        line = 2
        with _executed(file, query) as cursor:
            while rows := cursor.fetchmany(plan.size):
                columns = [column_of(x, stored_cell_or_na) for x in zip(*rows, strict=True)]
                yield Block.of(line, columns)
                line += len(rows)

    with _executed(file, query) as cursor:
        head = [_header(file, cursor)]
    return Format("SQLite, " + (f"table {table!r}" if table else "a query"), head, body, ".")


def _chosen(file: File, name: str | None, wanted: Sequence[str]) -> str:
    with _executed(file, _TABLES) as cursor:
        tables = [table for (table,) in cursor]
    if not tables:
        raise file.error("the database has no tables")
    if name is not None:
        if (table := find(name, tables)) is None:
            raise file.error(f"there is no table {name!r} for --table; {suggestion(name, tables)}")
        return table
    merits = {}
    for table in tables:
        with _executed(file, f"{_all_of(table)} LIMIT 0") as cursor:
            merits[table] = sum(names_found([_header(file, cursor)], wanted))
    first, *others = (table for table in tables if merits[table] == max(merits.values()))
    if others:
        cause = f"it could be table {first!r} or {others[0]!r}; choose with --table or --query"
        raise file.error(cause)
    return str(first)


def _all_of(table: str) -> str:
    return 'SELECT * FROM "' + table.replace('"', '""') + '"'


def _header(file: File, cursor: sqlite3.Cursor) -> Row:
    if cursor.description is None:
        raise file.error("--query takes one SELECT statement")
    return 1, [column[0] for column in cursor.description]


@contextmanager
def _executed(file: File, query: str) -> Iterator[sqlite3.Cursor]:
    if not isinstance(file.origin, Path):
        raise file.error("a database cannot be read inside a zip; unpack it first")
    address = f"{file.origin.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            # Read-only mode alone would let ATTACH and VACUUM INTO write other files.
            database.set_authorizer(_only_reads)
            database.set_progress_handler(lambda: False, 100_000)  # so that Ctrl-C is heard
            database.text_factory = stored_cell
            yield database.execute(query)
    except sqlite3.Error as error:
        if "authoriz" in str(error):
            raise file.error("--query takes one SELECT statement, as it may only read") from error
        raise file.error(f"cannot read it as SQLite ({error})") from error


def _only_reads(action: int, *details: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _READS else sqlite3.SQLITE_DENY
