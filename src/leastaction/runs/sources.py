"""Where a runner's rows and labels come from: a feed for one model, for many, or by device."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from leastaction.errors import InputError
from leastaction.fleet.fleet import check_room
from leastaction.runs.saving.models import Models
from leastaction.tables import partitions
from leastaction.tables.batches import Batch, Item, Seen, Skipped
from leastaction.tables.bookmark import Search
from leastaction.tables.devices import DeviceFeed, Left, searches
from leastaction.tables.feed import Feed
from leastaction.tables.labels.joining import Labels
from leastaction.tables.place import Place

_GATHERED = 20_000  # rows


class Part(NamedTuple):
    """What a runner takes in one step. A source is any series of these."""

    items: Iterable[tuple[str, Sequence[Item]]]  # for some of the seats, by name
    owners: Sequence[str | None] = ()  # of interleaved rows, each one's device, if it has one


def to_each(feed: Feed, names: Sequence[str], cells: int = 0) -> Iterator[Part]:
    """All of a feed for each of these seats, in parts of at least so many cells.

    A file's rows from before the model's last are gathered, as back-filling costs a replay a part.
    """
    items: list[Item] = []
    size, seen, cut, table = 0, 0, False, feed.rows
    for item in feed.batches():
        items.append(item)
        if isinstance(item, Batch):
            size, cut = size + item.X.size + item.Y.size + item.t.size, item.cut
        elif isinstance(item, Seen | Skipped) and not table.reader.live:
            seen += len(item.rows.t) if isinstance(item, Seen) else 0
            if 0 < seen < min(table.most_rows, _GATHERED):
                continue
        if size >= cells and not cut:
            yield Part([(name, items) for name in names])
            items, size, seen = [], 0, 0
    if items:
        yield Part([(name, items) for name in names])


class Devices:
    """A table's rows for the models of their devices. Without --by, all are for the one model.

    If it `resumes`, each device's rows are placed against its model's bookmark.
    """

    def __init__(self, feed: Feed, models: Models, resumes: bool) -> None:
        self._feed, self._models, self._resumes = feed, models, resumes
        self._own: dict[str, DeviceFeed] = {}
        self._named = set(models.devices)
        self._searches: dict[str, Search] = {}

    @property
    def feeds(self) -> Mapping[str, Feed]:
        """That of each device which the table has named so far."""
        return {"": self._feed} if self._models.fleet is None else self._own

    def __iter__(self) -> Iterator[Part]:
        if self._models.fleet is None:
            yield from to_each(self._feed, [""])
            return
        table = self._feed.rows
        if table.most_rows < sys.maxsize and not table.reader.live:  # no partition shows many
            self._check_room(partitions.devices(table))
        if self._models.devices and not (table.reading.time or table.reader.live):
            self._searches = searches(self._feed, {x: self._left(x) for x in self._models.devices})
        for owners, pieces in partitions.partitions(table):
            self._check_room(pieces)
            # Each piece is converted only as a worker is about to take it.
            yield Part(((name, self._read(name, piece)) for name, piece in pieces.items()), owners)
        yield Part((name, items) for name, items in self._ends() if items)

    def _check_room(self, names: Iterable[str]) -> None:
        """Refuse a fleet that these devices would make too large."""
        known = len(self._named)
        self._named.update(names)
        if len(self._named) == known:
            return
        reading, fleet = self._feed.reading, self._models.fleet
        heads = len(self._feed.classes or ()) - 1 if self._feed.classes else len(reading.targets)
        assert fleet is not None
        try:
            check_room(fleet, len(self._named), len(reading.inputs or ()), heads)
        except InputError as error:
            raise Place(self._feed.rows.name, column=reading.by[0]).error(error.cause) from None

    def _read(self, name: str, piece: partitions.Piece) -> list[Item]:
        if name not in self._own:
            left, search = self._left(name) if self._resumes else None, self._searches.get(name)
            self._own[name] = DeviceFeed(self._feed, name, piece.chunk, left, search)
        return self._own[name].read(piece)

    def _left(self, name: str) -> Left:
        if name not in self._models.devices:
            return Left()
        saved = self._models.saved(name)
        return Left(saved.reading, saved.bookmark)

    def _ends(self) -> Iterator[tuple[str, list[Item]]]:
        """What is left for each device. One that had no row here may still have new results."""
        for name, feed in self._own.items():
            yield name, feed.end()
        if self._feed.lab is None:
            return
        for name in self._models.devices:
            if name not in self._own:
                bookmark = self._models.saved(name).bookmark
                yield name, list(Labels(self._feed.lab, self._feed.rows, bookmark, name).join([]))
