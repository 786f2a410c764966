"""The predictions file: one row for each input row, at full precision."""

import csv
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from leastaction.stream.answers import Answers
from leastaction.tables.roles import Roles


class PredictionsWriter:
    def __init__(self, text: TextIO, roles: Roles) -> None:
        self._classes = roles.classes or []
        self._writer = csv.writer(text, lineterminator="\n")
        self._writer.writerow(["time", *_header(roles)])

    def write(self, stamps: Sequence[object], answers: Answers, known: Sequence[Any] = ()) -> None:
        """`known` names the columns of the probabilities. Classes yet to appear get 0."""
        if answers.probabilities is None:
            assert answers.lower is not None
            assert answers.upper is not None
            by_target = np.stack([answers.prediction, answers.lower, answers.upper], axis=2)
            columns = _columns(by_target.reshape(len(stamps), -1))
        else:
            every = np.zeros((len(stamps), len(self._classes)))
            every[:, [self._classes.index(name) for name in known]] = answers.probabilities
            every[np.isnan(answers.probabilities).all(axis=1)] = np.nan
            columns = [answers.prediction.tolist(), *_columns(every)]
        self._writer.writerows(zip(stamps, *columns, strict=True))


def _header(roles: Roles) -> list[str]:
    if roles.classes is not None:
        return ["prediction", *(f"p_{name}" for name in roles.classes)]
    prefixes = [f"{name}_" for name in roles.targets] if len(roles.targets) > 1 else [""]
    return [prefix + name for prefix in prefixes for name in ("prediction", "lower", "upper")]


def _columns(values: NDArray[np.float64]) -> list[list[float | None]]:
    """Python floats, which `csv` writes exactly, and None for NaN, which it leaves empty."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    columns: list[list[float | None]] = cells.T.tolist()
    return columns
