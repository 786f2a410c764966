"""`--hindsight`: a run's rows and answers wait on the disk, and are estimated once it has ended.

The estimates go only to the predictions table. No sink that judges a model ever sees them.
"""

import csv
import logging
import math
import pickle
import shutil
import sqlite3
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np

from leastaction.errors import InputError
from leastaction.laws.green.hindsight.record import Shelf, chunks
from leastaction.laws.green.hindsight.smoothing import DeviceRows, estimates
from leastaction.monitor.trace import moments
from leastaction.native.state import Floats
from leastaction.runs.options.job import RunPlan
from leastaction.runs.seats import Seat, stamps_of
from leastaction.runs.sinks.sink import Predictions, Sink
from leastaction.runs.sources import Part
from leastaction.tables.batches import Batch, Item, Seen
from leastaction.tables.feed import Feed
from leastaction.tables.output.files import is_stream, output_file, streamed_file
from leastaction.tables.output.predictions import Cells, Layout
from leastaction.tables.values.cells import number

_log = logging.getLogger("leastaction")

_ROWS, _ANSWERS = range(2)


class Hindsight:
    """It takes every row of the table, those that a resumed model has seen as well.

    A device's k-th row in the source is its k-th in the predictions, which is how they are matched.
    `path` is where the run is to write the predictions.
    """

    def __init__(self, job: RunPlan, feed: Feed, layout: Layout) -> None:
        self._layout, self._inputs, self._out = layout, feed.reading.inputs or (), job.predictions
        self.path = job.predictions
        if self.path and is_stream(self.path):  # what has gone there cannot be filled in
            self.path = Path(tempfile.mkdtemp(), "predictions.csv")
            weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)
        # With no name, SQLite makes a file that it deletes even if the process is killed.
        self._spool = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._spool.close)
        self._spool.execute("CREATE TABLE parts (device, kind, content)")
        self._spool.execute("CREATE INDEX by_device ON parts (device, kind)")
        self._counts = defaultdict[str, int](int)  # of each device's rows
        self._names: dict[str, None] = {}  # of the inputs, with every category so far
        self._estimates = Shelf(len(layout.hindsight))

    def follow(
        self, source: Iterable[Part], written: Predictions | None, sinks: list[Sink]
    ) -> Iterator[Part]:
        """The same parts, whose rows and answers are kept as they go by.

        The file's sink is asked if there is one, since it also has an earlier run's answers.
        """
        if written:
            written.writers.append(self._note)
        else:
            sinks.append(Predictions(self._layout, self._note))
        return (x._replace(items=starmap(self._keep, x.items)) for x in source)

    def finish(self, seats: Iterable[Seat], feeds: Mapping[str, Feed], sharing: bool) -> None:
        """Work the estimates out, and put them in the predictions file."""
        sound = [seat for seat in seats if seat.error is None and self._counts[seat.name]]
        with _on_disk():
            for group in [sound] if sharing and sound else [[seat] for seat in sound]:
                live = self._live(group)
                devices = [partial(self._rows, x, feeds[x.name], *live) for x in group]
                bounded, targets = group[0].model.within_bounds, self._estimates.width // 3
                for target, places, values in estimates(devices):
                    own = bounded(values[..., None].repeat(targets, axis=2))[..., target]
                    self._estimates[places, 3 * target : 3 * target + 3] = own
        if self.path and self._out:
            self._fill(self.path, self._out)

    def columns(self) -> dict[str, Floats]:
        """By name, for all the table's rows."""
        names = [self._layout.header[k] for k in self._layout.hindsight]
        return dict(zip(names, self._estimates[:].T, strict=True))

    def _keep(self, name: str, items: Sequence[Item]) -> tuple[str, Sequence[Item]]:
        for item in items:
            batch, count = item.rows if isinstance(item, Seen) else item, len(stamps_of(item))
            if count and isinstance(batch, Batch):
                self._names |= dict.fromkeys(batch.names)
                Y = batch.Y * np.nan if batch.unfinished else batch.Y
                batch = batch._replace(Y=Y, stamps=(), lines=(), after=None)
                self._put(name, _ROWS, (self._counts[name], batch))
            self._counts[name] += count
        return name, items

    def _note(self, cells: Cells) -> None:
        """Keep the live answers in some rows of the predictions."""
        count, start = len(cells[0]), self._estimates.count
        live = [[_number(cell) for cell in cells[k]] for k in self._layout.live]
        table = np.column_stack([start + np.arange(count), *live])
        own = defaultdict[Any, list[int]](list)
        for k, name in enumerate(cells[-1] if self._layout.by else [""] * count):
            own[name].append(k)
        for name, rows in own.items():
            self._put(name, _ANSWERS, table[rows])
        with _on_disk():
            self._estimates.add(np.full((count, self._estimates.width), np.nan))

    def _put(self, name: str | None, kind: int, content: Any) -> None:
        with _on_disk():
            part = name, kind, pickle.dumps(content)
            self._spool.execute("INSERT INTO parts VALUES (?, ?, ?)", part)

    def _get(self, name: str, kind: int) -> Iterator[Any]:
        query = "SELECT content FROM parts WHERE device = ? AND kind = ? ORDER BY rowid"
        return (pickle.loads(content) for (content,) in self._spool.execute(query, (name, kind)))

    def _live(self, seats: Sequence[Seat]) -> tuple[Shelf, dict[str, int]]:
        """The places and live answers of these devices' rows, and where each device's begin."""
        shelf, starts = Shelf(1 + len(self._layout.live)), {}
        for seat in seats:
            starts[seat.name] = shelf.count
            for table in self._get(seat.name, _ANSWERS):
                shelf.add(table)
        return shelf, starts

    def _rows(
        self, seat: Seat, feed: Feed, live: Shelf, starts: dict[str, int]
    ) -> Iterator[DeviceRows]:
        """With the results that the lab's table has for them at the end."""
        name, last, columns = seat.name, -np.inf, {x: k for k, x in enumerate(self._names)}
        absent = [np.nan if x in self._inputs else 0.0 for x in columns]  # 0 for a category
        parts: Iterator[Any] = chain(self._get(name, _ROWS), [(0, None)])
        for (first, own), (_, after) in pairwise(parts):
            batch, count = own, len(own.t)
            if feed.labels:
                batch = feed.labels.final(own, _expected(own.t) if after is None else after.t[0])
            X, t = np.tile(absent, (count, 1)), np.maximum(moments(batch.t), last)
            X[:, [columns[name] for name in batch.names]] = batch.X
            valid = np.ones(count) if batch.valid is None else batch.valid.astype(float)
            valid[seat.model.are_excluded(batch.t)] = 0.0
            said, last = live[starts[name] + first + np.arange(count)], t.max()
            answers = said[:, 1:].reshape(count, -1, 3)
            t = np.maximum.accumulate(t)
            yield DeviceRows(
                t, X, batch.Y, batch.weights, batch.windows, valid, answers, said[:, 0]
            )

    def _fill(self, path: Path, out: Path) -> None:
        """The file ends with the table's rows. Those before them are an earlier run's, and stay."""
        own, shelf = self._layout.hindsight, self._estimates
        earlier = sum(1 for _ in _lines(path)) - shelf.count
        with (output_file if path == out else streamed_file)(out, "--predictions") as text:
            lines, writer = _lines(path), csv.writer(text, lineterminator="\n")
            writer.writerows(islice(lines, earlier))
            values = chain.from_iterable(shelf[rows].tolist() for rows in chunks(0, shelf.count))
            for line, row in zip(lines, values, strict=True):
                line[own.start : own.stop] = ["" if math.isnan(x) else x for x in row]
                writer.writerow(line)


def is_due(job: RunPlan, feed: Feed, kept: bool) -> bool:
    """Whether this run is to estimate. One that cannot is refused only if it gave the flag."""
    if not feed.reading.hindsight:
        return False
    if feed.classes is not None:
        raise InputError("--hindsight estimates numbers, and this target holds classes")
    obstacle = _obstacle(job, feed, kept)
    if obstacle and job.reading.hindsight:
        raise InputError(obstacle)
    if obstacle and (kept or job.predictions):
        _log.warning("This run's rows get no hindsight, since %s.", obstacle)
    return not obstacle


def _obstacle(job: RunPlan, feed: Feed, kept: bool) -> str:
    if feed.rows.reader.live:
        return (
            "--hindsight needs the labels that come after each row, so it takes a file and not a "
            "pipe; save the rows to a file first"
        )
    if not (kept or job.predictions):
        return "--hindsight adds columns to the --predictions; give that too"
    if job.model and job.predictions and is_stream(job.predictions):
        return (
            "--hindsight would hold the answers back until after the --model is saved; give "
            "--predictions the name of a regular file"
        )
    return ""


def _number(cell: Any) -> float:
    """An answer of this run, or the text of an earlier run's."""
    value = number(cell) if isinstance(cell, str) else cell
    return np.nan if value is None else value


def _expected(t: Any) -> Any:
    """When the row after these last ones would have come."""
    return t[-1] + (t[-1] - t[-2]) if len(t) > 1 and t[-1] > t[-2] else None


def _lines(path: Path) -> Iterator[list[Any]]:
    with path.open(encoding="utf-8", newline="") as text:
        yield from csv.reader(text)


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        cause = f"--hindsight keeps the rows in temporary files, which failed ({error})"
        raise OSError(f"{cause}; TMPDIR names the folder for them") from error
