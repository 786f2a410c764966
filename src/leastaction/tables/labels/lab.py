"""A lab table: timed results apart from the rows, held in memory and read again as it changes."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leastaction.errors import InputError
from leastaction.models.handle import labelled
from leastaction.options import Concerns
from leastaction.tables.batches import Batch
from leastaction.tables.bookmark import from_plain, to_plain
from leastaction.tables.formats.database import Database
from leastaction.tables.formats.file import Origin
from leastaction.tables.labels.samples import LabSamples
from leastaction.tables.partitions import partitions
from leastaction.tables.reading import Reading
from leastaction.tables.roles import no_labels
from leastaction.tables.table import Table
from leastaction.tables.values.times import Times

_log = logging.getLogger("leastaction")

_SETTLING = 2.0  # seconds for which a table that has shrunk may be in the midst of being rewritten
_POLL = 60.0  # seconds after which a server's table is read again
_FATES = "used", "before_first_row", "after_last_row", "same_row", "in_gap"


class Extent(NamedTuple):
    """The sample times at a lab table's ends, as plain data. They tell a rolling export."""

    first: Any
    second: Any
    last: Any
    since: Any  # from when it has held every result; None once it has been seen to roll

    def after(self, old: "Extent") -> "Extent":
        """This extent, as that of the table which had the old one.

        If nothing but the first sample has gone, that was withdrawn. An export that rolls can look
        the same, so this is believed only once, and only of a table that has never rolled.
        """
        if old.since is None:
            return self._replace(since=None)
        if from_plain(self.first) <= from_plain(old.first):
            return self._replace(since=min(old.since, self.first, key=from_plain))
        withdrawn = (old.since, old.second, old.last) == (old.first, self.first, self.last)
        return self._replace(since=old.since if withdrawn else None)


class Lab:
    """Beside a pipe of rows it is `followed`. One that is `growing` may end in half a line."""

    def __init__(
        self, origin: Origin, reading: Reading, rows: Table, extent: Extent | None, growing: bool
    ) -> None:
        if not rows.reading.time:
            raise rows.reader.file.error("--labels needs a time column here; name it with --time")
        self._origin, self._rows, self.extent = origin, rows, extent
        lasts = isinstance(origin, Database) or (isinstance(origin, Path) and origin.is_file())
        self.followed = rows.reader.live and lasts
        self.current = False  # the rows reach as far as the model has, so this is no old export
        self.rolled = False  # this run is the first to take it for an export that rolls
        self.fates = Counter[str]()  # of the results, as `Labels` has found them
        self.aside: defaultdict[str, set[Any]] = defaultdict(set)  # sample times with no row near
        self._presumed: dict[tuple[str, Any], Counter[str]] = {}
        self.overruled = 0  # results that took the weight or the window of another target's
        self.places: dict[str, int] = {}  # for each device, the lines that its rows have passed
        self._signature, self._changed_at = self._look(), 0.0
        self._tried = self._signature  # that of the last version to be taken or refused
        self._shrunk: tuple[int, ...] | None = None  # that of one which waits to settle
        self._samples: dict[str, LabSamples] = {}
        own = lab_reading(reading, rows.reading.by, rows.reader.is_database)
        if rows.reader.about.startswith("xlsx"):
            own = replace(own, sheet=None)
        self._resumed = reading.settled
        self._take(*self._read(own, growing))

    def samples(self, device: str) -> LabSamples:
        """A device's results. They are another object once the table has been read again."""
        return self._samples.get(device, self._none)

    def since(self, device: str) -> Any:
        """The time from which the table has all of a device's results, if that is known."""
        if (
            self.extent is None
            or self._cut_short
            or not self.current
            or device not in self._samples
        ):
            return None
        since = self.extent.since
        return self._samples[device].t[0] if since is None else from_plain(since)

    def follow(self, patient: bool = True) -> None:
        """Read the table again if it has changed. If it cannot be read, it stays as it was."""
        if not self.followed or (signature := self._look()) in (None, self._tried):
            return
        if signature != self._signature:
            self._signature, self._changed_at = signature, time.monotonic()
        settled = not patient or time.monotonic() - self._changed_at > _SETTLING
        if not settled and self._shrunk == signature:
            return
        try:
            table, batches = self._read(self.table.reading, growing=True)
        except (InputError, OSError) as error:
            self._tried = signature
            _log.warning("%s; its earlier results stand until it changes again", error)
            return
        if not settled and _count(batches) < self._count:
            self._shrunk = signature
        else:
            self._tried = signature
            self._take(table, batches)

    def presume(self, device: str, t: Any, fates: Counter[str]) -> None:
        """Count a sample's results as if a row were near it, until they are set aside."""
        self.fates += fates
        self._presumed[device, t] = fates

    def set_aside(self, device: str, times: Iterable[Any]) -> None:
        """The model has no row near these samples, so their results wait for one."""
        samples = self.samples(device)
        for t in set(times) - self.aside[device]:
            self.aside[device].add(t)
            self.fates -= self._presumed.pop((device, t), Counter())
            self.fates["in_gap"] += int(samples.counts(samples.before(t), samples.through(t)).sum())

    def counts(self, added: int = 0) -> dict[str, int]:
        """What became of the results. `added` of those for rows already seen were new."""
        counts = {name: self.fates[name] for name in _FATES} | {"unknown_device": 0}
        counts["used"] += added
        if self._rows.reading.valid_when:
            counts["stopped"] = self.fates["stopped"]
        total = 0
        for device, samples in self._samples.items():
            total += int(samples.counts().sum())
            fate = "after_last_row" if device in self.places else "unknown_device"
            counts[fate] += int(samples.counts(self.places.get(device, 0)).sum())
        counts["earlier_run"] = max(total - sum(counts.values()), 0)
        return counts | {"retested": sum(each.retested for each in self._samples.values())}

    def _look(self) -> tuple[int, ...] | None:
        """What changes when the file does, or None if it is not there."""
        if isinstance(self._origin, Database):
            return (int(time.monotonic() / _POLL),)
        if isinstance(self._origin, Path):
            with suppress(OSError):
                status = self._origin.stat()
                log = self._origin.with_name(f"{self._origin.name}-wal")  # SQLite's newest rows
                newest = log.stat().st_mtime_ns if log.exists() and log.stat().st_size else 0
                return status.st_ino, status.st_size, status.st_mtime_ns, newest
        return None

    def _read(self, reading: Reading, growing: bool) -> tuple[Table, dict[str, list[Batch]]]:
        table, batches = read_lab(self._origin, reading, self._rows.reading, growing, self._resumed)
        if _count(batches):
            check_times(table, self._rows)
        elif table.first.lines or reading.settled:  # on resuming, a header alone is no news
            raise no_labels(table.name, table.reading.targets[0])
        return table, batches

    def _take(self, table: Table, batches: dict[str, list[Batch]]) -> None:
        self.table, self._count = table, _count(batches)
        self._samples = samples_of(table, batches)
        self._cut_short = not batches
        if not batches:
            self._none = LabSamples([_no_results(table, self._rows)])
            return
        self._none = LabSamples([next(iter(batches.values()))[0].part(slice(0))])
        times = np.unique(np.concatenate([samples.t for samples in self._samples.values()]))
        first, second, last = (to_plain(t) for t in (times[0], times[:2][-1], times[-1]))
        old, new = self.extent, Extent(first, second, last, since=first)
        # A line that has lost its line end is left out, but it has not been withdrawn.
        unfinished = table.reader.unfinished is not None
        self._cut_short = bool(old and unfinished and times[-1] < from_plain(old.last))
        if not self._cut_short:
            self.extent = new.after(old) if old else new
            self.rolled |= bool(old and old.since is not None and self.extent.since is None)


def lab_reading(reading: Reading, by: list[str], rows_in_database: bool) -> Reading:
    """How to read the lab table of rows that are read in this way."""
    apart = rows_in_database or bool(reading.labels_query)
    return Reading(
        **reading.options_for(Concerns.LABELS, Concerns.BOTH),
        time=reading.sample_time,
        inputs=[],
        by=by,
        zoned_after=reading.zoned_after,
        sheet=reading.sheet,
        long=reading.labels_long,
        repeated=reading.repeated,
        table=None if apart else reading.table,
        query=reading.labels_query if apart else reading.query,
        units={name: unit for name, unit in reading.units.items() if name in reading.targets},
    )


def read_lab(
    origin: Origin, reading: Reading, beside: Reading, growing: bool, resumed: bool
) -> tuple[Table, dict[str, list[Batch]]]:
    """The table, and its lines by device. Without devices they are under the empty name."""
    table = Table(origin, reading, beside=beside, growing=growing, resumed=resumed)
    if not table.reading.time and table.first.lines:
        raise table.reader.file.error("no column is plainly the time; give --sample-time")
    batches = defaultdict(list)
    if reading.by:
        pieces = (each for part in partitions(table) for each in part.pieces.items())
        whole = ((name, piece.chunk) for name, piece in pieces if not piece.unfinished)
        items = ((name, x) for name, chunk in whole for x in table.converted(chunk))
    else:
        items = (("", item) for item in table.batches())
    for device, item in items:
        if isinstance(item, Batch):
            batches[device].append(item)
    return table, batches


def samples_of(table: Table, batches: dict[str, list[Batch]]) -> dict[str, LabSamples]:
    held = [i for i, x in enumerate(table.reading.targets) if x in table.reading.repeated]
    return {device: LabSamples(own, held) for device, own in batches.items()}


def _no_results(lab: Table, rows: Table) -> Batch:
    t = np.empty(0, "datetime64[us]" if rows.converter.times.dated else np.int64)
    Y = np.empty((0, len(lab.reading.targets))) if lab.classes is None else np.empty(0, object)
    return Batch(t, np.empty((0, 0)), [], Y, None, [], [])


def _count(batches: dict[str, list[Batch]]) -> int:
    return sum(int(labelled(batch.Y).sum()) for own in batches.values() for batch in own)


def check_times(lab: Table, rows: Table) -> None:
    check_clock(lab, rows.converter.times, rows.name)


def check_clock(lab: Table, theirs: Times, whose: str) -> None:
    """Refuse a lab table's times if they cannot be compared with those of the rows."""
    ours, start = lab.converter.times, f"its times and those of {whose} cannot be compared"
    if ours.dated != theirs.dated:
        raise lab.reader.file.error(f"{start}: only one has dates; see --time-format")
    if ours.dated and theirs.zoned not in (None, ours.zoned):
        raise lab.reader.file.error(f"{start}: only one has a zone; give --timezone")
