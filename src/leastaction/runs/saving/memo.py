"""What a run keeps in a model's file: how its rows are read, and how far they have got.

`Reading` declares its own keys, and `archive.schema` the rest. A later release may add a key, but
must never rename one.
"""

from typing import Any, NamedTuple, Self

from leastaction.errors import InputError
from leastaction.options import Later, built, declared
from leastaction.tables.bookmark import Bookmark, FileStart
from leastaction.tables.labels.lab import Extent
from leastaction.tables.reading import Reading


class Memo(NamedTuple):
    rows: int  # that the model had seen when this was written
    reading: Reading
    bookmark: Bookmark
    lab: Extent | None

    @classmethod
    def read(cls, plain: dict[str, Any]) -> Self:
        """Raises LookupError or TypeError if it is damaged."""
        mark, lab = Bookmark(**plain["bookmark"]), plain.get("lab")
        mark = mark._replace(files=tuple(FileStart(*file) for file in mark.files))
        return cls(plain["rows"], _stored_reading(plain["reading"]), mark, lab and Extent(**lab))

    def plain(self) -> dict[str, Any]:
        files = tuple((file.rows, file.digest, file.head) for file in self.bookmark.files)
        names = [name for name, each in declared(Reading).items() if each.later is Later.FORGETS]
        forgotten = {name: getattr(Reading(), name) for name in names}
        return {
            "rows": self.rows,
            "reading": vars(self.reading) | forgotten,
            "bookmark": self.bookmark._asdict() | {"files": files},
            "lab": self.lab and self.lab._asdict(),
        }


def plain_reading(reading: Reading) -> dict[str, Any]:
    """As the summary shows it, without the long lists of the counters' readings."""
    return vars(reading) | {"totals": {name: own[-1:] for name, own in reading.totals.items()}}


def _stored_reading(plain: dict[str, Any]) -> Reading:
    """A key that is absent takes its default. One that is unknown or needs converting is damage."""
    try:
        reading = built(Reading, plain)
    except InputError as error:
        raise TypeError(str(error)) from None
    if odd := [item[0] for item in plain.items() if item not in vars(reading).items()]:
        raise TypeError(f"its options {odd} are not understood")
    return reading
