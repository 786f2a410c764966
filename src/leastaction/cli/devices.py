"""A file's devices, each through its own model, on the local cores or on a cluster."""

import copy
import csv
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from leastaction.cli.rows import text_file
from leastaction.errors import DivergenceError, InputError
from leastaction.fleet.workers import Spread, workers
from leastaction.tables.devices import DeviceFeed, Partition, Piece
from leastaction.tables.feed import Feed
from leastaction.tables.predictions import PredictionsWriter, as_text
from leastaction.tables.table import Table

_log = logging.getLogger("leastaction")


class _Lines(list[str]):
    """Stands in for a file. `csv` writes each row in one call."""

    write = list.append

    def flush(self) -> None:
        pass


class Device:
    """`run` takes the feed's items and tells its sinks. After an error it is given no more."""

    def __init__(self, feed: DeviceFeed, run: Any, error: Exception | None = None) -> None:
        self.feed, self.run, self.error = feed, run, error

    def take(self, piece: Piece, form: tuple[Any, ...] | None) -> tuple[Self, list[str]]:
        """Itself afterwards, and a line of predictions for each row if there is a form for them."""
        lines: Any = _Lines()
        writer = form and PredictionsWriter(lines, *form)
        if self.error is None:
            self._take(piece, [writer] if writer else [])
        if writer:
            time, chunk = self.feed.rows.reading.time, piece.chunk
            stamps = chunk.joined(time).cells if time else [""] * len(chunk.lines)
            writer.skip(stamps[len(lines) - 1 :])
        return self, lines[1:]

    def _take(self, piece: Piece, writers: list[PredictionsWriter]) -> None:
        sinks, self.run.sinks = self.run.sinks, [*self.run.sinks, *writers]
        self.feed.hold(piece)
        try:
            for item in self.feed.batches():
                self.run.take(item)
        except (InputError, DivergenceError) as error:
            self.error = copy.copy(error)  # without its traceback, which holds the rows
        self.feed.hold(None)
        self.run.sinks = sinks


class Devices(dict[str, Device]):
    """Those that the file has named so far. `start` makes one from its name and first rows."""

    def __init__(self, feed: Feed, start: Callable[[str, Piece], Device]) -> None:
        self._feed, self._start = feed, start
        self._blank = ""  # the predictions' line for a row that has no device
        self.rows = 0

    @property
    def failures(self) -> dict[str, Exception]:
        return {name: device.error for name, device in self.items() if device.error}

    def count_in(self, whole: Table) -> None:
        """Once the file has ended, add the devices' counts to the whole table's."""
        for device in self.values():
            whole.skipped += device.feed.rows.skipped
            whole.converter.undated += device.feed.rows.converter.undated

    @contextmanager
    def running(
        self, scheduler: str | None, predictions: Path | None, targets: list[str], live: bool
    ) -> Iterator[Callable[[Partition], None]]:
        """A function that takes a partition through the devices, and writes its predictions."""
        with spreading(scheduler) as spread:
            if predictions is None:
                yield partial(self._take, spread, None, None)
                return
            with text_file(predictions, live) as text:
                form = targets, self._feed.classes
                lines: Any = _Lines()
                PredictionsWriter(lines, *form).skip([""])
                text.write(_with_cell(lines[0], _cell(self._feed.reading.by[0])))
                self._blank = lines[1]
                yield partial(self._take, spread, form, text)

    def _take(self, spread: Spread, form: Any, text: Any, partition: Partition) -> None:
        owners, pieces = partition
        failed = {name for name in pieces if name in self and self[name].error}
        calls = (
            partial((self.get(name) or self._start(name, piece)).take, piece, form)
            for name, piece in pieces.items()
        )
        lines: dict[str | None, Iterator[str]] = {}
        for name, (device, own) in zip(pieces, spread(calls), strict=True):
            self[name], cell = device, _cell(name)
            lines[name] = iter([_with_cell(line, cell) for line in own])
            device.feed.tell(self._feed.rows)
            if device.error and name not in failed:
                _log.warning("device %r failed: %s", name, device.error)
        self.rows += len(owners)
        if text:
            blank = _with_cell(self._blank, "")
            text.writelines(blank if name is None else next(lines[name]) for name in owners)
            text.flush()


@contextmanager
def spreading(scheduler: str | None) -> Iterator[Spread]:
    """Workers for calls of `answered`, whose own filter of warnings is not safe among threads."""
    with warnings.catch_warnings(), workers(scheduler) as spread:
        warnings.filterwarnings("ignore", "a label was not learned")
        yield spread


def _cell(text: str) -> str:
    lines = _Lines()
    csv.writer(lines, lineterminator="\n").writerow([as_text(text)])
    return lines[0][:-1]


def _with_cell(line: str, cell: str) -> str:
    return f"{line[:-1]},{cell}\n"
