"""A sensor that loses nothing: each request is checked, put in the journal, and then carried out.

The model's file says which entry of the journal it has had last, and the rest are replayed.
"""

import logging
import os
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

from leastaction.errors import DivergenceError, InputError
from leastaction.models.model import COUNTS
from leastaction.monitor.checkup import VERDICTS, Facts, fleet_checkup
from leastaction.runs.saving.checkpoints import Checkpoints
from leastaction.runs.saving.journal import Journal, JournalEntry
from leastaction.runs.saving.lock import locked
from leastaction.runs.saving.models import Models
from leastaction.serve import earlier, limits
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor import objects, tags
from leastaction.serve.sensor.opening import Wanted, first_sensor, is_settled, warm_up
from leastaction.serve.sensor.replies import Reply
from leastaction.serve.sensor.sensor import Plan, Sensor
from leastaction.tables.place import Place
from leastaction.tables.values.forms import epoch_unit
from leastaction.tables.values.times import EPOCHS

_log = logging.getLogger("leastaction")

ROWS, LABELS, RETRACTIONS, TAGS = "rows", "labels", "retractions", "tags"  # kinds of request
JOURNAL = 32 * 2**20  # bytes, at which the model is saved before the journal takes any more
MARKS = 1000  # of the latest messages, by which a broker's repeats are known

_REMINDER = 86400  # seconds for which health speaks of a session that the broker has lost
_OVERHEAD = 100  # bytes of an entry beside its body


class Service:
    """Any thread may call it while it is `running`."""

    def __init__(self, wanted: Wanted, interval: float | None, most_devices: int) -> None:
        self._wanted, self._most_devices, self.path = wanted, most_devices, wanted.path
        self._checkpoints = Checkpoints(self._save, interval, piped=True, signals=False)
        self._journal = Journal(wanted.path)
        self._sensor: Sensor | None = None  # None until the first rows say how rows are read
        self._found: Models | None = None  # a saved model that waits for those first rows
        self._entry = 0  # the number of the last entry that the sensor has had
        self._saved: int | None = None  # that of the last in the model's file, once it has one
        self._size = 0  # bytes of the entries since that one
        self._lost: str | None = None  # why the sensor cannot be trusted
        self._storage: str | None = None  # why the latest write was refused
        self._needed = 0  # bytes of the write that was refused
        self._unsaved: str | None = None  # why the latest checkpoint failed
        self._known: tuple[float, Facts] = 0.0, {}  # the latest health, and when that was
        self._clients: dict[str, str] = {}  # the ids at a broker, by the prefix of the topics
        self.reading = wanted.reading
        self.session_lost: float | None = None  # when a broker was found to have dropped its queue
        self.broker_connected: bool | None = None  # None if there is no broker
        self.refusals = Counter[int]()  # by HTTP status

    @property
    def every(self) -> str | None:
        """The step of the rows that are made from single tags."""
        return self._wanted.reading.every or self.reading.every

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
        with self._checkpoints.between_steps():
            return epoch_unit(tags.reached(self._sensor)) == "s"

    def broker_client(self, prefix: str) -> str | None:
        """The id under which a broker has had a session for this model and these topics."""
        return self._clients.get(prefix)

    def keep_broker_client(self, prefix: str, name: str) -> None:
        """In the model's file: at once, or as soon as there is one and the disk takes it."""
        with self._checkpoints.between_steps(), suppress(OSError):
            if self._clients.get(prefix) != name:
                self._clients[prefix], self._saved = name, None
                self._save()

    @contextmanager
    def running(self) -> Iterator[None]:
        with locked(self.path), closing(self._journal):
            self._open()
            self.health()
            with self._checkpoints.running():
                try:
                    yield
                finally:
                    self._checkpoints.close()
                self._save_at_end()
            if not self._lost:
                self._journal.discard()

    def take(self, kind: str, body: bytes, mark: str = "", repeat: bool = False) -> Reply:
        """Once this returns, the request outlives a crash. A `RefusalError` has changed nothing.

        A `repeat` is passed over if a request with its `mark` was taken before.
        """
        with self._checkpoints.step():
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
        with self._checkpoints.between_steps():
            self._check_whole()
            self._look_for_room()
            facts = self._health() | {"stale_seconds": 0.0}
            self._known = time.monotonic(), facts
            yield self._sensor, facts

    def health(self) -> Facts:
        with self.looking() as (_, facts):
            return facts

    def last_health(self) -> Facts:
        """As it was at the latest look. It does not wait for the model."""
        when, facts = self._known
        return facts | {"stale_seconds": time.monotonic() - when}

    def _take(self, entry: JournalEntry) -> Reply:
        self._check_whole()
        sensor, plan = self._planned(self._sensor, entry)
        if sensor is None or not plan.changes:
            return plan.carry_out()
        self._write(sensor, entry)
        try:
            reply = plan.carry_out()
        except Exception:  # the models may have had a part of it
            self._lost = "the model could not be read again after a request failed"
            self._adopt(self._replayed(Models.load(self.path), entry.number - 1))
            self._lost = None
            raise
        self._count(sensor, entry)
        return reply

    def _planned(self, sensor: Sensor | None, entry: JournalEntry) -> tuple[Sensor | None, Plan]:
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
        sensor = first_sensor(self._wanted, self._found, reading, given)
        sensor.most_devices = self._most_devices
        return sensor

    def _write(self, sensor: Sensor, entry: JournalEntry) -> None:
        if sensor is not self._sensor:
            self._adopt(sensor)
        try:
            self._store(sensor, entry)
        except OSError as error:
            if self._storage is None:
                _log.warning("%s; requests are refused until there is room", error)
            self._storage = f"this cannot be stored, so it was not taken ({error})"
            self._needed = len(entry.body)
            raise RefusalError(self._storage, status=HTTPStatus.INSUFFICIENT_STORAGE) from error
        self._storage = None

    def _store(self, sensor: Sensor, entry: JournalEntry) -> None:
        if self._saved is None or self._size >= JOURNAL:
            self._save()
        self._journal.add(entry._replace(model=sensor.notes["model"]))

    def _look_for_room(self) -> None:
        """Try a write as large as the one that was refused. No replay takes an entry 0."""
        if self._storage and self._sensor:
            with suppress(OSError):
                self._store(
                    self._sensor, JournalEntry(0, "", time.time(), "", bytes(self._needed), "")
                )
                self._journal.remove_through(0)
                self._storage = None

    def _count(self, sensor: Sensor, entry: JournalEntry) -> None:
        """Note that the sensor has had this entry."""
        if entry.mark:
            sensor.notes["marks"] = [*sensor.notes.get("marks", ()), entry.mark][-MARKS:]
        self._entry = entry.number
        self._size += len(entry.body) + _OVERHEAD

    def _open(self) -> None:
        """What the journal holds is replayed as it was first read, whatever the options now say."""
        found = Models.load(self.path) if self.path.exists() else None
        self.reading = self._wanted.continued(found)
        warm_up(found or self._wanted.new(self.reading))
        last = max((entry.number for entry in self._journal.entries()), default=0)
        if found is None or not is_settled(found.shared.reading):
            if last:
                raise self._mismatch()
            self._found = found
            return
        as_saved = Models.load(self.path) if last else found  # without any new --buffer
        self._adopt(sensor := self._recovered(as_saved, last))
        if self._size:
            _log.info("the journal's requests since the last checkpoint were replayed")
        sensor.gather()
        found = Models(sensor.models.held, self.path)
        self._adopt(Sensor(found, self._wanted.continued(found)))
        try:
            self._save()
        except OSError as error:
            _log.warning("%s; requests are refused until there is room", error)

    def _recovered(self, found: Models, last: int) -> Sensor:
        """The journal's last entry may be one that failed, and so was never acknowledged."""
        try:
            return self._replayed(found, last)
        except _ReplayError as error:
            if (number := self._entry + 1) < last:
                raise self._mismatch(f"its entry {number} is refused ({error})") from error
            _log.warning("the journal's last request is refused, and left out: %s", error)
            return self._replayed(Models.load(self.path), last - 1)

    def _replayed(self, found: Models, last: int) -> Sensor:
        assert found.shared.reading is not None
        sensor = Sensor(found, found.shared.reading)
        self._entry, self._size = sensor.notes.get("entry", 0), 0
        for entry in self._journal.entries():
            if entry.model != sensor.notes.get("model") or entry.number > self._entry + 1:
                raise self._mismatch()
            if self._entry < entry.number <= last:
                try:
                    self._planned(sensor, entry)[1].carry_out()
                except Exception as error:
                    raise _ReplayError(str(error)) from error
                self._count(sensor, entry)
        return sensor

    def _adopt(self, sensor: Sensor) -> None:
        sensor.notes.setdefault("model", uuid.uuid4().hex)
        self._clients = sensor.notes.get("clients", {}) | self._clients
        sensor.most_devices = self._most_devices
        self._sensor, self._found, self.reading = sensor, None, sensor.reading

    def _save(self) -> None:
        sensor = self._sensor
        if sensor is None or self._lost or self._saved == self._entry:
            return
        try:
            earlier.keep(self.path)
        except OSError as error:
            _log.warning("no earlier checkpoint was kept for today: %s", error)
        sensor.notes["entry"] = self._entry
        if self._clients:
            sensor.notes["clients"] = dict(self._clients)
        sensor.gather()
        try:
            sensor.models.save()
            _sync_folder(self.path)
            self._journal.remove_through(self._entry)
        except (OSError, InputError) as error:  # the second is a model too large for a file
            self._unsaved = str(error)
            raise OSError(self._unsaved) from error
        self._saved, self._size, self._unsaved = self._entry, 0, None

    def _save_at_end(self) -> None:
        try:
            self._save()
        except OSError as error:
            raise OSError(
                f"the last checkpoint failed ({error}); nothing is lost, as {self._journal.path} "
                "still holds the rows and labels: keep it, make room, and start the service again"
            ) from error

    def _mismatch(self, cause: str = "it does not follow on from the model's file") -> InputError:
        return Place(str(self._journal.path)).error(
            f"this journal cannot be replayed, as {cause}; put back the model that it belongs to, "
            "or move the journal away to do without what it holds"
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
    """The journal's next entry was refused."""


def _sync_folder(path: Path) -> None:
    """The file's new name must be on the disk before the journal lets go of what it holds."""
    if sys.platform != "win32":
        folder = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
