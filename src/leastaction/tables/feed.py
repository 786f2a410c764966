"""What a run reads: a table of rows, with its labels in it or in a lab table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from leastaction.errors import InputError
from leastaction.options import Concerns
from leastaction.tables.batches import Item
from leastaction.tables.bookmark import Bookmark, Resumption
from leastaction.tables.formats.file import Origin
from leastaction.tables.labels.joining import Labels
from leastaction.tables.labels.lab import Extent, Lab
from leastaction.tables.long.pivot import Pivot
from leastaction.tables.long.results import LongResults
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
        _check_options(reading, labels is not None or not learning)
        own, growing = learning and labels is None, learning and bookmark is not None
        self.learning = learning
        self.rows = Table(origin, reading, own_labels=own, growing=growing)
        if len(self.rows.reading.by) > 1:
            raise InputError("--by takes the one column that names each row's device")
        self.resumption = bookmark and Resumption(self.rows, bookmark, strict=learning)
        self.lab = None if labels is None else Lab(labels, reading, self.rows, extent, growing)
        self.labels = Labels(self.lab, self.rows, bookmark) if self.lab and not reading.by else None
        self.classes = self.labelled.classes
        if not reading.settled:
            self._check_used(reading)

    def _check_used(self, reading: Reading) -> None:
        """Refuse an option that could have been for either table, and fits neither."""
        readers = self.rows.reader, self.labelled.reader
        if (reading.table or reading.query) and not any(x.is_database for x in readers):
            raise self.rows.reader.file.error(
                "--table and --query are for a SQLite database or a database's URL"
            )
        if reading.labels_query and not (self.lab and self.labelled.reader.is_database):
            raise InputError("--labels-query is for a database that is given as --labels")
        long = [x.tags for x in readers if isinstance(x, Pivot | LongResults) and x.tags]
        if reading.quality and not any(tags.quality for tags in long):
            cause = f"there is no column {reading.quality!r} for --quality"
            raise self.labelled.reader.file.error(cause)

    @property
    def labelled(self) -> Table:
        """The table that has the labels."""
        return self.lab.table if self.lab else self.rows

    @property
    def reading(self) -> Reading:
        """How it has been read so far. Hand this to a later feed, and that reads the same way."""
        return replace(self.with_labels(self.rows.reading), held=self._held)

    @property
    def _held(self) -> dict[str, Any]:
        return self.rows.reader.held if isinstance(self.rows.reader, Pivot) else {}

    def with_labels(self, reading: Reading) -> Reading:
        """A reading of the rows, with that of their labels."""
        if not self.rows.reading.by:  # a fleet notes those of all its devices once
            reading = replace(reading, held=self._held)
        if self.lab is None:
            return reading
        theirs = self.lab.table.reading
        taken = theirs.options_for(Concerns.LABELS)
        units, time = reading.units | theirs.units, theirs.time or reading.sample_time
        return replace(reading, sample_time=time, units=units, repeated=theirs.repeated, **taken)

    def batches(self, ending: bool = True) -> Iterator[Item]:
        """Every row, once, in order. Unless `ending`, a later call brings more of them."""
        items = self.resumption.batches(ending) if self.resumption else self.rows.batches()
        return self.labels.join(items, ending) if self.labels else items


def _check_options(reading: Reading, has_labels: bool) -> None:
    if reading.labels_long and not has_labels:
        raise InputError("--labels-long names columns of the --labels file; give that too")
    if (reading.quality is None) == bool(reading.good):
        raise InputError("--quality names a column, and --good its good values; give both")
    if reading.quality is not None and not (reading.long or reading.labels_long):
        raise InputError(
            "--quality is for the readings of --long or --labels-long; to leave out rows of a wide "
            "table, give --valid-when"
        )
