"""What a run keeps in a model's file: how its rows are read, and how far they have got.

`archive.schema` declares the keys. A later release may add one, but must never rename one.
"""

from dataclasses import replace
from typing import Any, NamedTuple, Self

from leastaction.tables.bookmark import Bookmark, Stretch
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
        mark = mark._replace(files=tuple(Stretch(*file) for file in mark.files))
        return cls(plain["rows"], Reading(**plain["reading"]), mark, lab and Extent(**lab))

    def plain(self) -> dict[str, Any]:
        files = tuple((file.rows, file.digest, file.head) for file in self.bookmark.files)
        return {
            "rows": self.rows,
            "reading": plain_reading(replace(self.reading, sort=False, skip_bad_rows=False)),
            "bookmark": self.bookmark._asdict() | {"files": files},
            "lab": self.lab and self.lab._asdict(),
        }


def plain_reading(reading: Reading) -> dict[str, Any]:
    """As a model file and the summary hold it."""
    return dict(vars(reading))
