"""What a run reads: a table of rows, with its labels in it or in a lab table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from leastaction.errors import InputError
from leastaction.tables.batches import Item
from leastaction.tables.bookmark import Bookmark, Resumption
from leastaction.tables.formats.file import Origin
from leastaction.tables.lab import Extent, Lab
from leastaction.tables.labels import Labels
from leastaction.tables.reading import Reading
from leastaction.tables.table import Table


class Feed:
    """With a `bookmark` it is one of a series of runs. Unless `learning`, it reads no labels.

    `extent` is that of the lab table in the last run. A table with several devices is read through
    a `DeviceFeed` for each.
    """

    def __init__(
        self,
        origin: Origin,
        reading: Reading,
        labels: Origin | None = None,
        bookmark: Bookmark | None = None,
        extent: Extent | None = None,
        *,
        learning: bool = True,
    ) -> None:
        if labels is None and reading.sample_time is not None and learning:
            raise InputError("--sample-time names a column of the --labels file; give that too")
        if origin == labels == Path("-"):
            raise InputError("FILE and --labels cannot both be standard input")
        own, growing = learning and labels is None, learning and bookmark is not None
        self.rows = Table(origin, reading, own_labels=own, growing=growing)
        if len(self.rows.reading.by) > 1:
            raise InputError("--by takes the one column that names each row's device")
        self.resumption = bookmark and Resumption(self.rows, bookmark, strict=learning)
        self.lab = None if labels is None else Lab(labels, reading, self.rows, extent, growing)
        self.labels = Labels(self.lab, self.rows, bookmark) if self.lab and not reading.by else None
        self.classes = self.labelled.classes

    @property
    def labelled(self) -> Table:
        """The table that has the labels."""
        return self.lab.table if self.lab else self.rows

    @property
    def reading(self) -> Reading:
        """How it has been read so far. Hand this to a later feed, and that reads the same way."""
        return self.with_labels(self.rows.reading)

    def with_labels(self, reading: Reading) -> Reading:
        """A reading of the rows, with that of their labels."""
        if self.lab is None:
            return reading
        theirs = self.lab.table.reading
        shared = ("targets", "task", "classes", "label_time", "delay", "weight", "sample_window")
        taken = {name: getattr(theirs, name) for name in shared}
        return replace(reading, sample_time=theirs.time, **taken)

    def batches(self, ending: bool = True) -> Iterator[Item]:
        """Every row, once, in order. Unless `ending`, a later call brings more of them."""
        items = self.resumption.batches(ending) if self.resumption else self.rows.batches()
        return self.labels.join(items, ending) if self.labels else items
