"""What a command reads: a table of rows, with its labels in it or in a second table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from leastaction.errors import InputError
from leastaction.tables.batches import Batch, Skipped
from leastaction.tables.labels import Labels
from leastaction.tables.reading import Reading
from leastaction.tables.table import Table


class Feed:
    def __init__(self, path: Path, reading: Reading, labels: Path | None = None) -> None:
        if labels is None and reading.sample_time is not None:
            raise InputError("--sample-time names a column of the --labels file; give that too")
        if str(path) == str(labels) == "-":
            raise InputError("FILE and --labels cannot both be standard input")
        self.rows = Table(path, reading, own_labels=labels is None)
        self.labels = None if labels is None else Labels(labels, reading, self.rows)
        self.labelled = self.labels.table if self.labels else self.rows  # the table with the labels
        self.classes = self.labelled.classes

    @property
    def reading(self) -> Reading:
        """How it has been read so far. Hand this to a later feed, and that reads the same way."""
        if self.labels is None:
            return self.rows.reading
        theirs = self.labelled.reading
        shared = ("targets", "task", "classes", "label_time", "delay")
        taken = {name: getattr(theirs, name) for name in shared}
        return replace(self.rows.reading, sample_time=theirs.time, **taken)

    def batches(self) -> Iterator[Batch | Skipped]:
        """Every row, once, in order."""
        return self.labels.join(self.rows.batches()) if self.labels else self.rows.batches()
