"""Reading each sensor's lab table at its interval. A table that cannot be read stops nothing."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from leastaction.errors import InputError
from leastaction.options import flag
from leastaction.runs.options.job import origin_of
from leastaction.serve import limits
from leastaction.serve.lab.results import Account, Lines
from leastaction.serve.limits import RefusalError
from leastaction.serve.station import Station
from leastaction.tables.formats.database import Database
from leastaction.tables.labels.lab import check_clock, lab_reading, read_lab, samples_of
from leastaction.tables.reading import Reading

_Result = TypeVar("_Result")

_INTERVAL = 60.0  # seconds between two readings, unless --labels-every says otherwise
_TICK = 0.1  # seconds between two looks for what is being waited for
_PATIENCE = 30.0  # seconds for an answer, after which health speaks of it
_GIVEN_UP = 600.0  # seconds after which the table is asked anew
_REMINDER = 86400.0  # seconds for which health speaks of a result that was not taken
# A query with one of these may stop giving a result that its table still has.
_MOVING = re.compile(
    r"\b(now|today|current_\w+|localtime\w*|\w+_timestamp|sys\w*(date|time)\w*|get\w*date|curdate"
    r"|unixepoch|limit|top|fetch|rownum|max)\b",
    re.IGNORECASE,
)


class Polling:
    """Files are found from the `folder`."""

    def __init__(self, stations: list[Station], folder: Path) -> None:
        self._stopping, self._threads = threading.Event(), list[threading.Thread]()
        self._polls: dict[Station, _Poll] = {}
        for station in stations:
            try:
                if _has_table(station):
                    self._polls[station] = _Poll(station, folder, self._stopping)
            except InputError as error:
                place = f"sensors.{station.name}: " if station.name else ""
                raise InputError(f"{place}{error}") from None

    def add(self, station: Station) -> None:
        if poll := self._polls.get(station):
            self._threads.append(threading.Thread(target=poll.run))

    @contextmanager
    def running(self) -> Iterator[None]:
        for thread in self._threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            for thread in self._threads:
                thread.join()


def _has_table(station: Station) -> bool:
    run, reading = station.service.run, station.service.reading
    given = vars(run) | vars(reading)
    for name in "labels_query", "labels_long", "labels_every", "sample_time", "password_file":
        if given[name] and run.labels is None:
            raise InputError(f"{flag(name)} is for the lab's table; give --labels")
    if run.labels == "-":
        raise InputError("the service reads --labels again and again, so it cannot be a pipe")
    return run.labels is not None


class _StoppedError(Exception):
    """The service is stopping."""


class _Poll:
    def __init__(self, station: Station, folder: Path, stopping: threading.Event) -> None:
        self._station, self._service, self._stopping = station, station.service, stopping
        run = station.service.run
        origin = origin_of(run.labels, run.password_file and folder / run.password_file)
        assert isinstance(origin, Path | Database)
        self._origin = folder / origin if isinstance(origin, Path) else origin
        self._interval = run.labels_every or _INTERVAL
        self._reading: Reading | None = None  # as the table's first results settled it
        self._accounts: dict[tuple[str, int], Account] = {}  # by device and target
        self._noticed: dict[str, float] = {}  # when each of the present doubts first came up

    def run(self) -> None:
        while not self._stopping.is_set():
            if not self._service.has_begun:  # a result needs a row
                self._stopping.wait(_TICK)
                continue
            try:
                self._tell(self._poll())
                self._station.tell("lab", None)
            except _StoppedError:
                return
            except Exception as error:  # noqa: BLE001  # it would end the thread
                known = isinstance(error, InputError | OSError | RefusalError)
                cause = str(error).replace(" (--skip-bad-rows skips such rows)", "")
                said = f"No results come from the lab's table: {cause if known else repr(error)}."
                self._station.tell("lab", said)
            self._stopping.wait(self._interval)

    def _poll(self) -> list[str]:
        """Read the table once, and give the doubts about its results."""
        rows, doubts = self._service.reading, list[str]()
        own = self._reading or replace(lab_reading(rows, rows.by, False), sheet=None)
        table, batches = self._patiently(partial(read_lab, self._origin, own, rows, True, True))
        if not (found := samples_of(table, batches)):
            return []
        absent = Lines.none(found.values())
        moving = bool(table.reader.is_database and _MOVING.search(own.query or ""))
        with self._service.settled() as sensor:
            assert sensor is not None
            clocks = {x: sensor.intake(x, set()).times for x in sensor.devices}
        for device, clock in clocks.items():
            check_clock(table, clock, "the model")
            self._reading = table.reading
            for target in range(len(rows.targets)):
                if (device, target) not in self._accounts:
                    new = Account(self._service, device, target, self._origin.name)
                    self._accounts[device, target] = new
                samples = found.get(device)
                lines = Lines.of(samples, target, moving, bool(own.long)) if samples else absent
                for step in self._accounts[device, target].steps(lines):
                    if self._stopping.is_set():
                        raise _StoppedError
                    if doubt := self._station.worker.submit(step).result():
                        doubts.append(doubt)
        return doubts

    def _patiently(self, read: Callable[[], _Result]) -> _Result:
        """In a thread of its own, as a server may never answer, and nothing can interrupt that."""
        answer, began = Future[_Result](), time.monotonic()

        def ask() -> None:
            try:
                answer.set_result(read())
            except Exception as error:  # noqa: BLE001  # it is raised below
                answer.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        while not wait([answer], _TICK).done:
            if self._stopping.is_set():
                raise _StoppedError
            if (waited := time.monotonic() - began) > _GIVEN_UP:
                raise InputError("it does not answer")
            if waited > _PATIENCE:
                self._station.tell(
                    "lab", "No results come from the lab's table: it does not answer."
                )
        return answer.result()

    def _tell(self, doubts: list[str]) -> None:
        now = time.monotonic()
        for doubt in [x for x in doubts if x not in self._noticed][: limits.CORRECTIONS]:
            self._station.log(doubt)
        self._noticed = {x: self._noticed.get(x, now) for x in doubts}
        fresh = [x for x, since in self._noticed.items() if now - since < _REMINDER]
        more = f" The log has {len(fresh) - 1} more." if fresh[1:] else ""
        self._station.tell("lab results", fresh[-1] + more if fresh else None, logged=True)
