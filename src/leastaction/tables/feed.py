"""What a command reads: a table of rows, with its labels in it or in a second table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from leastaction.errors import InputError
from leastaction.tables.batches import Item
from leastaction.tables.bookmark import Bookmark, Resumption
from leastaction.tables.labels import Labels
from leastaction.tables.reading import Reading
from leastaction.tables.table import Table


class Feed:
    """With a `bookmark` it is one of a series of runs. Unless `learning`, it reads no labels."""

    def __init__(
        self,
        path: Path,
        reading: Reading,
        labels: Path | None = None,
        bookmark: Bookmark | None = None,
        *,
        learning: bool = True,
    ) -> None:
        if labels is None and reading.sample_time is not None and learning:
            raise InputError("--sample-time names a column of the --labels file; give that too")
        if str(path) == str(labels) == "-":
            raise InputError("FILE and --labels cannot both be standard input")
        own, growing = learning and labels is None, learning and bookmark is not None
        self.rows = Table(path, reading, own_labels=own, growing=growing)
        self.labels = None if labels is None else Labels(labels, reading, self.rows, bookmark)
        self.labelled = self.labels.table if self.labels else self.rows  # the table with the labels
        self.classes = self.labelled.classes
        self.resumption = bookmark and Resumption(self.rows, bookmark, strict=learning)

    @property
    def reading(self) -> Reading:
        """How it has been read so far. Hand this to a later feed, and that reads the same way."""
        return self.with_labels(self.rows.reading)

    def with_labels(self, reading: Reading) -> Reading:
        """A reading of the rows, with that of their labels."""
        if self.labels is None:
            return reading
        theirs = self.labelled.reading
        shared = ("targets", "task", "classes", "label_time", "delay")
        taken = {name: getattr(theirs, name) for name in shared}
        return replace(reading, sample_time=theirs.time, **taken)

    def batches(self) -> Iterator[Item]:
        """Every row, once, in order."""
        items = (self.resumption or self.rows).batches()
        return self.labels.join(items) if self.labels else items
