"""Text cells to classes."""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from leastaction.models.classifier import MOST_CLASSES
from leastaction.tables.chunk import Column
from leastaction.tables.place import quoted
from leastaction.tables.values.cells import Numbers, is_missing, looks_numeric


def identity(text: str) -> Decimal | str:
    """What makes two classes or categories the same: equal text, or an equal number."""
    try:
        return Decimal(text.replace(",", ".")) if looks_numeric(text) else normalize("NFKC", text)
    except InvalidOperation:
        return text


class Classes:
    """The classes of a column, each named as it was first spelled."""

    def __init__(self, names: Sequence[str], live: bool = False) -> None:
        self._live = live  # a pipe's first label may have been a note among measurements
        self._names = {identity(name): name for name in names}  # replaced, never changed

    @property
    def names(self) -> list[str]:
        """Numbers in order of size, then text in alphabetical order."""
        keys = sorted(self._names, key=lambda key: (isinstance(key, str), key))
        return [self._names[key] for key in keys]

    def include(self, names: Sequence[str]) -> None:
        """Know these too, which were met elsewhere."""
        self._names = {identity(name): name for name in names} | self._names

    def read(self, column: Column, numbers: Numbers) -> NDArray[np.object_]:
        """Each cell's class, or None where it is missing. New classes are taken in."""
        names, named = dict(self._names), {}
        for cell in dict.fromkeys(column.cells):
            text = cell.strip()
            if text in names or not (is_missing(text) or numbers.is_na(text)):
                if self._live and names and looks_numeric(text) and text not in names:
                    _check_not_words(column, cell, list(names.values()))
                named[cell] = names.setdefault(identity(text), text)
            if len(names) > MOST_CLASSES:
                raise column.place(column.cells.index(cell)).error(
                    f"there are more than {MOST_CLASSES} classes; "
                    "a measured quantity needs --task regression"
                )
        self._names = names
        return np.fromiter(map(named.get, column.cells), object, len(column.cells))


def _check_not_words(column: Column, cell: str, names: list[str]) -> None:
    if not any(map(looks_numeric, names)):
        raise column.error(
            column.cells.index(cell),
            f"{quoted(cell)} is a number, but the labels began with text; if that means missing, "
            f"start again with --na {quoted(names[0])}; if both are classes, give --classes",
        )
