"""The history's tables, and the view of them that `learn` reads.

Every record has the number of the journal's `entry` that made it, and is `undone` while a roll-back
has taken that entry from the model. A time `t` is as `moments` has it, `came` is the computer's.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from leastaction.errors import InputError
from leastaction.native.state import Floats

VERSION = 1

_TABLES = f"""BEGIN;
-- `recorded` is the last entry whose records are here. `running` is 0 after a clean stop.
-- `back` is when the checkpoint was saved to which the model has just been rolled back.
CREATE TABLE state (recorded INTEGER, running INTEGER, back REAL);
INSERT INTO state VALUES (0, 0, NULL);
-- Each start gives the model a new name. Before, it had the name `earlier`, and the entries up to
-- `parent`. Those before `since` went to other models. Records are kept for `keep` seconds.
CREATE TABLE starts (entry INTEGER PRIMARY KEY, model TEXT, earlier TEXT, parent INTEGER,
    since INTEGER, keep REAL, came REAL);
-- A device's answers whose numbers have one meaning, which `layout` names.
CREATE TABLE series (id INTEGER PRIMARY KEY, device TEXT, layout TEXT, UNIQUE (device, layout));
CREATE TABLE names (place INTEGER PRIMARY KEY, name TEXT UNIQUE);
-- `numbers` is a row of a `Trace`. `cells` is the row as a JSON list, in the order of `names`, and
-- `given` is the reply. Both are NULL for an answer that was found in the model's file.
-- Of two models' answers to one time, only one is `drawn`: the later, if it was given.
CREATE TABLE answers (id INTEGER PRIMARY KEY, entry INTEGER, came REAL, series INTEGER, t REAL,
    numbers BLOB, status TEXT, reason TEXT, drawn INTEGER, given TEXT, cells TEXT,
    undone INTEGER DEFAULT 0);
CREATE INDEX answers_by_time ON answers (series, t);
-- `state` is what has become of the edit since its `outcome`. One that was found in the model's
-- file is not `sent`.
CREATE TABLE edits (id INTEGER PRIMARY KEY, entry INTEGER, came REAL, device TEXT, target TEXT,
    t REAL, stamp, value, weight REAL, span REAL, user TEXT, outcome TEXT, sent INTEGER,
    state TEXT, undone INTEGER DEFAULT 0);
CREATE INDEX edits_by_time ON edits (device, target, t);
CREATE VIEW last_edits AS SELECT * FROM edits AS own WHERE id = (SELECT max(id) FROM edits
    WHERE (device, target, t) = (own.device, own.target, own.t) AND NOT undone);
CREATE TABLE buckets (series INTEGER, width REAL, start REAL, numbers BLOB,
    PRIMARY KEY (series, width, start)) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT"""

# The latest label that stands, from this row's time to the next row's.
_LABEL = """(SELECT {column} FROM last_edits AS label
    WHERE label.device = series.device AND target IN ({targets})
    AND state NOT IN ('retracted', 'waiting', 'missed')
    AND label.t >= own.t AND label.t < coalesce((
        SELECT t FROM answers WHERE series = own.series AND t >= own.t
        AND (t > own.t OR id > own.id) AND cells IS NOT NULL AND drawn AND NOT undone
        ORDER BY t LIMIT 1
    ), 9e999) ORDER BY label.t DESC LIMIT 1)"""


class Edit(NamedTuple):
    """What was done to one target's label of one sample."""

    device: str
    target: str
    t: float
    stamp: Any  # the sample's time, as it is shown
    value: Any  # a number or a class, or None for a retraction
    weight: float
    span: float  # the window of a composite, or 0
    user: str | None
    outcome: str
    sent: bool = True


def prepare(database: sqlite3.Connection, name: str) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise InputError(f"{name} is from a later release; upgrade leastaction")
    if not version:
        with database:
            database.executescript(_TABLES)


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield


def stacked(blobs: Sequence[bytes], least: int, blank: float = 0.0) -> Floats:
    """Rows of numbers, filled with `blank` to one width, which is at `least` this."""
    width = max([8 * least, *map(len, blobs)])
    filler = np.full(width // 8, blank, "<f8").tobytes()
    whole = b"".join(blob + filler[len(blob) :] for blob in blobs)
    return np.frombuffer(whole, "<f8").reshape(len(blobs), width // 8).astype(float)


def blobs_of(table: Floats) -> list[bytes]:
    whole, width = table.astype("<f8").tobytes(), 8 * table.shape[1]
    return [whole[start : start + width] for start in range(0, len(whole), width)]


def show_rows(database: sqlite3.Connection, by: Sequence[str], targets: Sequence[str]) -> None:
    """Make the view `rows`: each row as a table would have it, with its labels as they stand."""
    names = database.execute("SELECT place, name FROM names").fetchall()
    columns = {name: f"json_extract(cells, '$[{place}]')" for place, name in names}
    columns |= dict.fromkeys(by, "series.device")
    columns |= {x: _LABEL.format(column="value", targets=_quoted(x, "'")) for x in targets}
    every = ", ".join(_quoted(x, "'") for x in targets)
    for name, column, usual in ("sample weight", "weight", 1), ("sample window", "span", 0):
        odd = f"SELECT 1 FROM last_edits WHERE {column} != {usual} AND value IS NOT NULL"
        if database.execute(odd).fetchone():
            columns[name] = _LABEL.format(column=column, targets=every)
    selected = ", ".join(f"{value} AS {_quoted(name)}" for name, value in columns.items())
    view = f"""CREATE VIEW "rows" AS SELECT {selected} FROM answers AS own
        JOIN series ON series.id = own.series
        WHERE cells IS NOT NULL AND drawn AND NOT undone ORDER BY own.t, own.id"""
    fits = len(columns) <= database.getlimit(sqlite3.SQLITE_LIMIT_COLUMN)
    if (
        fits
        and not database.execute("SELECT 1 FROM sqlite_master WHERE sql = ?", [view]).fetchone()
    ):
        database.execute('DROP VIEW IF EXISTS "rows"')
        database.execute(view)


def _quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, 2 * mark) + mark
