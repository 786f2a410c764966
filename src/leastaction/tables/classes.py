"""Text cells to classes."""

from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from leastaction.tables.cells import MISSING, is_finite_number
from leastaction.tables.source import Column

MOST_CLASSES = 1000


class Classes:
    """The classes of a column. Equal numbers are one class, named as it was first spelled."""

    def __init__(self) -> None:
        self._names: dict[Decimal | str, str] = {}

    @property
    def names(self) -> list[str]:
        """Numbers in order of size, then text in alphabetical order."""
        keys = sorted(self._names, key=lambda key: (isinstance(key, str), key))
        return [self._names[key] for key in keys]

    def read(self, column: Column) -> NDArray[np.object_]:
        """Each cell's class, or None where it is missing. New classes are taken in."""
        named = {cell: self._name(cell, column) for cell in dict.fromkeys(column.cells)}
        return np.fromiter(map(named.get, column.cells), object, len(column.cells))

    def _name(self, cell: str, column: Column) -> str | None:
        text = cell.strip()
        if text in MISSING:
            return None
        key = Decimal(text) if is_finite_number(text) else text
        if key not in self._names and len(self._names) == MOST_CLASSES:
            raise column.error(
                column.cells.index(cell),
                f"there are more than {MOST_CLASSES} classes; "
                "a measured quantity needs --task regression",
            )
        return self._names.setdefault(key, text)
