"""The predictions file: one row for each input row, at full precision."""

import csv
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.tables.batches import Batch
from leastaction.tables.cells import is_finite_number


class PredictionsWriter:
    def __init__(self, text: IO[str], targets: list[str], classes: list[str] | None) -> None:
        self._text, self._classes = text, classes or []
        self._writer = csv.writer(text, lineterminator="\n")
        self._header = _header(targets, classes)
        self._writer.writerow(["time", *map(as_text, self._header)])

    def skip(self, stamps: Sequence[object]) -> None:
        """Rows with no answer."""
        self._writer.writerows([as_text(stamp), *[""] * len(self._header)] for stamp in stamps)
        self._text.flush()

    def add(self, batch: Batch, answers: Answers, known: Sequence[Any]) -> None:
        """`known` names the columns of the probabilities. Classes yet to appear get 0."""
        stamps = batch.stamps
        if answers.probabilities is None:
            assert answers.lower is not None
            assert answers.upper is not None
            by_target = np.stack([answers.prediction, answers.lower, answers.upper], axis=2)
            columns: list[Any] = _columns(by_target.reshape(len(stamps), -1))
        else:
            every = np.zeros((len(stamps), len(self._classes)))
            for name, probabilities in zip(known, answers.probabilities.T, strict=True):
                if name in self._classes:
                    every[:, self._classes.index(name)] = probabilities
            every[np.isnan(answers.probabilities).all(axis=1)] = np.nan
            columns = [list(map(as_text, answers.prediction)), *_columns(every)]
        self._writer.writerows(zip(map(as_text, stamps), *columns, strict=True))
        self._text.flush()


def as_text(cell: object) -> object:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if is_finite_number(cell) else f"'{cell}"
    return cell


def _header(targets: list[str], classes: list[str] | None) -> list[str]:
    if classes is not None:
        return ["prediction", *(f"p_{name}" for name in classes)]
    prefixes = [f"{name}_" for name in targets] if len(targets) > 1 else [""]
    return [prefix + name for prefix in prefixes for name in ("prediction", "lower", "upper")]


def _columns(values: NDArray[np.float64]) -> list[list[float | None]]:
    """Python floats, which `csv` writes exactly, and None for NaN, which it leaves empty."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    columns: list[list[float | None]] = cells.T.tolist()
    return columns
