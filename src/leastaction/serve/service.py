"""A sensor that loses nothing: each request is checked, put in the journal, and then carried out.

The model's file says which entry of the journal it has had last, and the rest are replayed. So a
checkpoint only keeps a restart short. It saves a copy of the model, while the requests go on.
"""

import logging
import os
import sqlite3
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

from leastaction.errors import DivergenceError, InputError
from leastaction.models.model import COUNTS
from leastaction.monitor.checkup import VERDICTS, Facts, fleet_checkup
from leastaction.runs.options.run import RunOptions
from leastaction.runs.saving.journal import ALONE, Journal, JournalEntry
from leastaction.runs.saving.lock import locked
from leastaction.runs.saving.models import Copy, Models
from leastaction.serve import earlier, limits
from leastaction.serve.history.history import History
from leastaction.serve.history.queries import in_utc
from leastaction.serve.history.receipt import Acknowledged, Receipt
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor import objects, tags
from leastaction.serve.sensor.opening import Wanted, first_sensor, is_settled, warm_up
from leastaction.serve.sensor.replies import Reply
from leastaction.serve.sensor.sensor import Plan, Sensor
from leastaction.tables.place import Place, counted
from leastaction.tables.values.forms import epoch_unit
from leastaction.tables.values.times import EPOCHS

_log = logging.getLogger("leastaction")

ROWS, LABELS, RETRACTIONS, TAGS = "rows", "labels", "retractions", "tags"  # kinds of request
JOURNAL = 64 * 2**20  # bytes of requests, after which a checkpoint is due
WORK = 120.0  # seconds spent on requests, likewise, as a replay would take about as long
MARKS = 1000  # of the latest messages, by which a broker's repeats are known

_REMINDER = 86400  # seconds for which health speaks of a session that the broker has lost
_INTERVAL = 86400.0  # seconds between two checkpoints, unless --checkpoint says otherwise
_AGAIN = 60.0  # seconds until a checkpoint that failed is tried again
_TICK = 1.0  # seconds for which the history's records may wait in memory
_TURN = 0.001  # seconds between two steps of a long job, in which a request can take the lock
_WAITING = 1000  # records that may wait so
_EXPIRY = 3600.0  # seconds between two looks for records that are too old
_OVERHEAD = 100  # bytes of an entry beside its body
_COPYING = threading.Lock()  # the sensors of a process take turns, so it holds one copy at a time


class Service:
    """Any thread may call it while it is `running`."""

    def __init__(self, wanted: Wanted, most_devices: int) -> None:
        self._wanted, self._most_devices, self.path = wanted, most_devices, wanted.path
        self._interval = _INTERVAL if wanted.run.checkpoint is None else wanted.run.checkpoint
        self._history, self._receipt = History(self.path), Receipt(self.path)
        self._journal, self._alone = self._history.journal, Journal(self.path, ALONE)
        self._lock = threading.RLock()  # on the sensor and the history
        self._saving = threading.Lock()  # on the model's file; it is taken before the other
        self._sensor: Sensor | None = None  # None until the first rows say how rows are read
        self._found: Models | None = None  # a saved model that waits for those first rows
        self._entry = 0  # the number of the last entry that the sensor has had
        self._based = False  # whether the model's file is one that this run's entries follow
        self._changed = False  # since the last checkpoint
        self._size, self._work = 0, 0.0  # bytes and seconds of the entries since then
        self._saved_at = time.monotonic()  # of the last checkpoint, even if it failed
        self._lost: str | None = None  # why the sensor cannot be trusted
        self._storage: str | None = None  # why the latest write was refused
        self._needed = 0  # bytes of the write that was refused
        self._unsaved: str | None = None  # why the latest checkpoint failed
        self._known: tuple[float, Facts] = 0.0, {}  # the latest health, and when that was
        self._clients: dict[str, str] = {}  # the ids at a broker, by the prefix of the topics
        self.reading = wanted.reading
        self.session_lost: float | None = None  # when a broker was found to have dropped its queue
        self.broker_connected: bool | None = None  # None if there is no broker
        self.troubles: dict[str, str] = {}  # what connections add to health, each under its own key
        self.refusals = Counter[int]()  # by HTTP status

    @property
    def every(self) -> str | None:
        """The step of the rows that are made from single tags."""
        return self._wanted.reading.every or self.reading.every

    @property
    def run(self) -> RunOptions:
        return self._wanted.run

    @property
    def has_begun(self) -> bool:
        """Whether it is settled how rows are read."""
        return self._sensor is not None

    @property
    def time_key(self) -> str:
        """That of a label."""
        return self._sensor.label_keys.time if self._sensor else "time"

    @property
    def counts_from_1970(self) -> bool:
        """Whether the times are numbers with a unit that stand for dates, as no uptime does."""
        if self._sensor is None or self.reading.time_format not in EPOCHS:
            return False
        with self._lock:
            return epoch_unit(tags.reached(self._sensor)) == "s"

    def broker_client(self, prefix: str) -> str | None:
        """The id under which a broker has had a session for this model and these topics."""
        return self._clients.get(prefix)

    def keep_broker_client(self, prefix: str, name: str) -> None:
        """In the model's file: at once, or as soon as there is one and the disk takes it."""
        with self._lock:
            if self._clients.get(prefix) == name:
                return
            self._clients[prefix], self._changed = name, True
        with suppress(OSError):
            self.checkpoint()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(locked(self.path))
            for each in self._journal, self._alone, self._receipt:
                stack.callback(each.close)
            self._open()
            self.health()
            with (
                _every(min(self._interval or _TICK, _TICK), self._save_if_due),
                _every(_TICK, self._flush),
                _every(_EXPIRY, self.expire),
            ):
                yield
            if not self._lost:
                self._save_at_end()

    def checkpoint(self) -> None:
        """Save what has changed. Requests wait only while the model is copied."""
        with _COPYING, self._saving:
            if self._based and self._changed:
                self._save()

    def expire(self) -> None:
        """Let go of the records that are older than --keep, a few at a time."""
        more = True
        while more:
            with self._lock:
                more = self._based and self._history.expire(time.time())
            time.sleep(_TURN)

    def take(self, kind: str, body: bytes, mark: str = "", repeat: bool = False) -> Reply:
        """Once this returns, the request outlives a crash. A `RefusalError` has changed nothing.

        A `repeat` is passed over if a request with its `mark` was taken before.
        """
        with self._lock:
            try:
                if repeat and self._sensor and mark in self._sensor.notes.get("marks", ()):
                    return []
                return self._take(JournalEntry(self._entry + 1, "", time.time(), kind, body, mark))
            except (RefusalError, InputError, DivergenceError) as error:
                refusal = error if isinstance(error, RefusalError) else RefusalError.of(error)
        raise refusal

    @contextmanager
    def looking(self) -> Iterator[tuple[Sensor | None, Facts]]:
        """The sensor, which nothing changes meanwhile, and its health."""
        with self._lock:
            self._check_whole()
            self._look_for_room()
            facts = self._health() | {"stale_seconds": 0.0}
            self._known = time.monotonic(), facts
            yield self._sensor, facts

    @contextmanager
    def settled(self) -> Iterator[Sensor | None]:
        """The sensor, which nothing changes meanwhile, with all its records in the history."""
        with self._lock:
            self._check_whole()
            with suppress(OSError):  # on a full disk, the history lacks the last second
                self._flush()
            yield self._sensor

    @contextmanager
    def reading_history(self) -> Iterator[sqlite3.Connection]:
        """A connection for one thread, which sees one state of the history and delays nothing."""
        path = self._history.path
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as own:
                own.execute("BEGIN")
                yield own
        except sqlite3.Error as error:
            cause = f"{path.name} cannot be read ({error})"
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_CORRUPT:
                cause += "; stop the service, and move it away or put back a copy"
                self.troubles["history"] = f"The history {cause}."
            raise RefusalError(cause, status=HTTPStatus.INTERNAL_SERVER_ERROR) from error

    def health(self) -> Facts:
        with self.looking() as (_, facts):
            return facts

    def last_health(self) -> Facts:
        """As it was at the latest look. It does not wait for the model."""
        when, facts = self._known
        return facts | {"stale_seconds": time.monotonic() - when}

    def _take(self, entry: JournalEntry) -> Reply:
        self._check_whole()
        began = time.monotonic()
        sensor, plan = self._planned(self._sensor, entry)
        if sensor is None or not plan.changes:
            return plan.carry_out()
        work, entry = time.monotonic() - began, self._write(sensor, entry)
        began = time.monotonic()
        try:
            reply = plan.carry_out()
        except Exception:  # the models may have had a part of it
            self._lost = "the model could not be read again after a request failed"
            self._adopt(self._replayed(Models.load(self.path), self._journal, entry.number - 1))
            self._lost = None
            with suppress(OSError):
                self._journal.remove(entry.number)
            raise
        self._count(sensor, entry)
        self._work += work + time.monotonic() - began
        self._receipt.write(Acknowledged(entry.number, sensor.row_count, entry.came))
        if self._history.waiting >= _WAITING:
            with suppress(OSError):  # the next request is refused, if it cannot be stored
                self._flush()
        return reply

    def _planned(self, sensor: Sensor | None, entry: JournalEntry) -> tuple[Sensor | None, Plan]:
        self._history.turn_to(entry.number, entry.came)
        most = limits.ROWS if entry.kind == ROWS else limits.LABELS
        given = objects.parsed(entry.body, most, entry.kind)
        if not given:
            return sensor, tags.NOTHING
        may_leap = limits.take_confirmation(given)
        if sensor is None:
            sensor = self._first(entry, given)
        if entry.kind == TAGS:
            return sensor, tags.planned(
                sensor, tags.Message.of(given[0], sensor.reading), entry.came
            )
        if entry.kind == ROWS:
            return sensor, sensor.rows(given, entry.came, may_leap)
        if entry.kind == LABELS:
            return sensor, sensor.labels(given, entry.came, may_leap)
        return sensor, sensor.retractions(given, entry.came)

    def _first(self, entry: JournalEntry, given: objects.Objects) -> Sensor:
        reading = self.reading
        if entry.kind == TAGS:
            reading, given = tags.first_row(reading, tags.Message.of(given[0], reading), entry.came)
        elif entry.kind != ROWS:
            raise RefusalError("the model has had no row for a label")
        sensor = first_sensor(self._wanted, self._found, reading, given, self._history)
        sensor.most_devices = self._most_devices
        return sensor

    def _write(self, sensor: Sensor, entry: JournalEntry) -> JournalEntry:
        """The entry with the number under which it is stored, as the first follows a start."""
        try:
            if sensor is not self._sensor:
                self._begin(sensor)
                self._adopt(sensor)
            entry = entry._replace(number=self._entry + 1)
            self._store(sensor, entry)
        except OSError as error:
            if self._storage is None:
                _log.warning("%s; requests are refused until there is room", error)
            self._storage = f"this cannot be stored, so it was not taken ({error})"
            self._needed = len(entry.body)
            raise RefusalError(self._storage, status=HTTPStatus.INSUFFICIENT_STORAGE) from error
        self._storage = None
        self._history.turn_to(entry.number, entry.came)
        return entry

    def _store(self, sensor: Sensor, entry: JournalEntry) -> None:
        if not self._based:
            self._save()
        if self._history.waiting >= _WAITING:
            self._flush()
        self._journal.add(entry._replace(model=sensor.notes["model"]))

    def _look_for_room(self) -> None:
        """Try a write as large as the one that was refused. No replay takes an entry 0."""
        if self._storage and self._sensor:
            with suppress(OSError):
                self._store(
                    self._sensor, JournalEntry(0, "", time.time(), "", bytes(self._needed), "")
                )
                self._journal.remove(0, 0)
                self._storage = None

    def _count(self, sensor: Sensor, entry: JournalEntry) -> None:
        """Note that the sensor has had this entry."""
        if entry.mark:
            sensor.notes["marks"] = [*sensor.notes.get("marks", ()), entry.mark][-MARKS:]
        self._history.done()
        self._entry, self._changed = entry.number, True
        self._size += len(entry.body) + _OVERHEAD

    def _open(self) -> None:
        """What the journal holds is replayed as it was first read, whatever the options now say."""
        found = Models.load(self.path) if self.path.exists() else None
        self.reading = self._wanted.continued(found)
        warm_up(found or self._wanted.new(self.reading))
        unlogged = self._history.open() or self._alone.lacks_its_log()
        journal = self._alone if self._alone.entries() else self._journal
        last = max((entry.number for entry in journal.entries()), default=0)
        if found is None or not is_settled(found.shared.reading):
            if last:
                raise self._mismatch(journal)
            self._found = found
            return
        as_saved = Models.load(self.path) if last else found  # without any new --buffer
        sensor = self._recovered(as_saved, journal, last)
        self._check_receipt(sensor, unlogged)
        if self._size:
            _log.info("the journal's requests since the last checkpoint were replayed")
        sensor.gather()
        found = Models(sensor.models.held, self.path)
        sensor = Sensor(found, self._wanted.continued(found), self._history)
        if journal is self._journal or not self._size:  # or else its replay has begun this run
            self._begin(sensor)
        self._adopt(sensor)
        try:
            self._save()
            self.expire()
        except OSError as error:
            _log.warning("%s; requests are refused until there is room", error)

    def _check_receipt(self, sensor: Sensor, unlogged: bool) -> None:
        """Refuse to go on in silence if the history lacks requests that were acknowledged."""
        last, path = self._receipt.read(), self._history.path
        if last and last.entry > self._entry and not self._history.has(last.entry):
            entries = self._journal.entries()
            after = entries[-1].came if entries else self.path.stat().st_mtime
            rows = counted(max(last.rows - sensor.row_count, 0), "row")
            raise Place(str(path)).error(
                f"it has lost {counted(last.entry - self._entry, 'acknowledged request')} with "
                f"{rows}, and any labels among them, as it or its write-ahead log is damaged or "
                f"missing; they came after {in_utc(after)}, up to {in_utc(last.came)}; put back "
                f"{path.name}-wal if it was moved, or else delete {self._receipt.path.name}, start "
                "again, and send those again"
            )
        if unlogged and not last:
            _log.warning(
                "the service did not stop cleanly, and the write-ahead log of its requests is "
                "missing; the latest may be lost, so send them again"
            )
        if (last or self._history.start) and not self._history.has(self._entry):
            _log.warning("%s lacks the model's latest rows and labels, which are lost to it", path)

    def _recovered(self, found: Models, journal: Journal, last: int) -> Sensor:
        """The journal's last entry may be one that failed, and so was never acknowledged."""
        try:
            return self._replayed(found, journal, last)
        except _ReplayError as error:
            number, cause = error.args
            if number < last:
                raise self._mismatch(journal, f"its entry {number} is refused ({cause})") from error
            _log.warning("the journal's last request is refused, and left out: %s", cause)
            return self._replayed(Models.load(self.path), journal, last - 1)

    def _replayed(self, found: Models, journal: Journal, last: int) -> Sensor:
        assert found.shared.reading is not None
        self._history.drop_unfinished()
        sensor = Sensor(found, found.shared.reading, self._history)
        self._entry, self._size = sensor.notes.get("entry", 0), 0
        entries = self._lacking(sensor, journal)
        if entries and journal is self._alone:  # they enter the history as new requests would
            if self._lacking(sensor, self._journal):
                raise self._mismatch(journal)
            self._begin(sensor)
        for entry in (entry for entry in entries if entry.number <= last):
            own = entry._replace(number=self._entry + 1)
            try:
                self._planned(sensor, own)[1].carry_out()
            except Exception as error:
                raise _ReplayError(entry.number, str(error)) from error
            self._count(sensor, own)
        return sensor

    def _lacking(self, sensor: Sensor, journal: Journal) -> list[JournalEntry]:
        """The entries that follow the model's file. It may have some under its earlier name."""
        name, start, found = sensor.notes.get("model"), self._history.start, list[JournalEntry]()
        for entry in journal.entries():
            if entry.number <= self._entry and entry.model in (name, start and start.earlier):
                continue
            if entry.model != name or entry.number != self._entry + len(found) + 1:
                raise self._mismatch(journal)
            found.append(entry)
        return found

    def _begin(self, sensor: Sensor) -> None:
        """Under a new name, so that no copy of the model is taken for the one that goes on here."""
        name, earlier = uuid.uuid4().hex, sensor.notes.get("model")
        had = max(self._entry, sensor.notes.get("entry", 0))
        self._entry = self._history.begin(name, earlier, had, self._wanted.run.keep)
        sensor.notes["model"] = name
        sensor.share_with_history()
        self._history.done()

    def _adopt(self, sensor: Sensor) -> None:
        self._clients = sensor.notes.get("clients", {}) | self._clients
        sensor.most_devices = self._most_devices
        self._sensor, self._found, self.reading = sensor, None, sensor.reading

    def _flush(self) -> None:
        with self._lock:
            self._history.flush()

    def _save_if_due(self) -> None:
        age = time.monotonic() - self._saved_at
        if self._unsaved:
            due = age >= min(_AGAIN, self._interval)
        else:
            due = age >= self._interval or self._size >= JOURNAL or self._work >= WORK
        if due:
            self.checkpoint()

    def _save(self, copying: bool = True) -> None:
        try:
            with self._lock:
                sensor, entry, size, work = self._sensor, self._entry, self._size, self._work
                if sensor is None or self._lost:
                    return
                self._history.flush(whole=True)
                sensor.notes["entry"] = entry
                if self._clients:
                    sensor.notes["clients"] = dict(self._clients)
                self._changed = False
                if not (copy := sensor.begin_copy() if copying and self._based else None):
                    sensor.gather()
            if copy:
                self._complete(sensor, copy)
            try:
                earlier.keep(self.path)
            except OSError as error:
                _log.warning("no earlier checkpoint was kept for today: %s", error)
            (copy or sensor.models).save()
            _sync_folder(self.path)
            with self._lock:
                self._journal.remove(0, entry)
                self._alone.discard()
                self._size, self._work = max(self._size - size, 0), self._work - work
                self._based, self._unsaved = True, None
        except (OSError, InputError) as error:  # the second is a model too large for a file
            self._unsaved, self._changed = str(error), True
            raise OSError(self._unsaved) from error
        finally:
            self._saved_at = time.monotonic()

    def _complete(self, sensor: Sensor, copy: Copy) -> None:
        """A device at a time, with any requests between them."""
        with self._lock:
            names = list(copy.left)
        for name in names:
            time.sleep(_TURN)
            with self._lock:
                sensor.keep_as_is([name])
        with self._lock:
            sensor.copy = None

    def _save_at_end(self) -> None:
        try:
            with self._saving, self._lock:
                if self._changed or not self._based:
                    self._save(copying=False)
                self._history.end()
                self._receipt.discard()
        except OSError as error:
            raise OSError(
                f"the last checkpoint failed ({error}); nothing is lost, as {self._journal.path} "
                "still holds the rows and labels: keep it, make room, and start the service again"
            ) from error

    def _mismatch(
        self, journal: Journal, cause: str = "it does not follow on from the model's file"
    ) -> InputError:
        return Place(str(journal.path)).error(
            f"this journal cannot be replayed, as {cause}; put back the model that it belongs to, "
            "or move this file away to do without what it holds"
        )

    def _check_whole(self) -> None:
        if self._lost:
            cause = f"{self._lost}; start the service again"
            raise RefusalError(cause, status=HTTPStatus.SERVICE_UNAVAILABLE)

    def _health(self) -> Facts:
        if self._sensor:
            facts = self._sensor.checkup(time.time())
        else:
            counts = self._found.counts if self._found else dict.fromkeys(COUNTS, 0)
            facts = fleet_checkup({}, (), counts, time.time(), live=True)
            facts["concerns"] = ["No row has come yet."]
            del facts["devices"]
        troubles = ["The MQTT broker is not connected."] if self.broker_connected is False else []
        troubles += list(self.troubles.values())
        if self.session_lost and time.time() - self.session_lost < _REMINDER:
            troubles.append("The MQTT broker lost the service's session, and what it had queued.")
        if self._storage:
            troubles.append("Requests are being refused, as the disk takes no more.")
        elif self._unsaved:
            troubles.append(f"The latest checkpoint failed: {self._unsaved}.")
        if troubles:
            facts["verdict"] = max(facts["verdict"], "watch", key=VERDICTS.index)
            facts["concerns"] = [*troubles, *facts["concerns"]]
        own = {"writable": self._storage is None, "journal_bytes": self._size}
        return facts | own | {"broker_connected": self.broker_connected}


class _ReplayError(Exception):
    """An entry of the journal was refused. It has that entry's number, and the cause."""


@contextmanager
def _every(seconds: float, job: Callable[[], None]) -> Iterator[None]:
    """Do a job again and again in a thread. A full disk must not stop the answers."""

    def repeat() -> None:
        told = None
        while not ended.wait(seconds):
            try:
                job()
                told = None
            except OSError as error:
                if told != (told := str(error)):
                    _log.warning("%s; the service goes on, and will try again", error)

    ended, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _sync_folder(path: Path) -> None:
    """The file's new name must be on the disk before the journal lets go of what it holds."""
    if sys.platform != "win32":
        folder = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
