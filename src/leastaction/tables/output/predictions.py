"""The predictions table: one row for each input row, at full precision."""

import csv
from collections.abc import Iterable, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from leastaction.fleet.rows import aligned
from leastaction.models.answers import Answers
from leastaction.models.handle import Knowledge
from leastaction.tables.place import printable
from leastaction.tables.values.cells import is_finite_number

Cells = Sequence[Sequence[object]]  # a list for each column, with None for an empty cell


class Layout:
    """The columns: the time, the answers, perhaps their statuses, and last any device."""

    def __init__(
        self,
        targets: list[str],
        classes: list[str] | None,
        by: list[str],
        status: bool = False,
        hindsight: bool = False,
        told: Knowledge | None = None,
    ) -> None:
        self._classes, self._status = classes or [], status
        if classes is None:
            prefixes = [f"{name}_" for name in targets] if len(targets) > 1 else [""]
            names = [x + name for x in prefixes for name in ("prediction", "lower", "upper")]
        else:
            names = ["prediction", *(f"p_{name}" for name in classes)]
        self.live = range(1, 1 + len(names))
        start = 1 + len(names)
        if hindsight and classes is None:  # they are empty until the run has ended
            names += [f"{x}hindsight{end}" for x in prefixes for end in ("", "_lower", "_upper")]
        self.hindsight = range(start, 1 + len(names))
        self._asked = ["p_off_spec"] if told and told.spec else []
        self._asked += ["ahead", "ahead_lower", "ahead_upper"] if told and told.ahead else []
        self._targets = len(targets)
        names += [x + name for x in prefixes for name in self._asked] if self._asked else []
        self.numeric = range(1 if classes is None else 2, 1 + len(names))  # the rest hold text
        names += ["status", "reason"] if status else []
        self.header, self.by = ["time", *names, *by], by
        self.width = 1 + len(names)  # without the device

    def unanswered(self, stamps: Sequence[object]) -> Cells:
        return [stamps, *[[None] * len(stamps)] * (self.width - 1)]

    def answered(self, stamps: Sequence[object], answers: Answers, known: Sequence[Any]) -> Cells:
        """`known` names the columns of the probabilities. Classes yet to appear get 0."""
        cells = [stamps, *self._predicted(answers, known)]
        cells += [[None] * len(stamps)] * len(self.hindsight)
        for k in range(self._targets):
            for own in (getattr(answers, name) for name in self._asked):
                cells += [[None] * len(stamps)] if own is None else _columns(own[:, [k]])
        if self._status:
            assert answers.status is not None
            assert answers.reason is not None
            cells += [answers.status.tolist(), list(map(printable, answers.reason))]
        return cells

    def _predicted(self, answers: Answers, known: Sequence[Any]) -> Cells:
        if answers.probabilities is None:
            assert answers.lower is not None
            assert answers.upper is not None
            by_target = np.stack([answers.prediction, answers.lower, answers.upper], axis=2)
            return _columns(by_target.reshape(len(by_target), -1))
        every = aligned(answers.probabilities, known, [*self._classes, *known])
        return [answers.prediction.tolist(), *_columns(every[:, : len(self._classes)])]


class PredictionsWriter:
    """Writes the table as CSV, and flushes whatever it is given. A `headed` file has its header."""

    def __init__(self, text: IO[str], layout: Layout, headed: bool = False) -> None:
        self._text, self._numeric = text, layout.numeric
        self._writer = csv.writer(text, lineterminator="\n")
        self._shown = _for_terminal if text.isatty() else as_text
        if not headed:
            self._writer.writerow(map(self._shown, layout.header))

    def add(self, cells: Cells) -> None:
        columns: list[Iterable[object]] = [
            column if i in self._numeric else map(self._shown, column)
            for i, column in enumerate(cells)
        ]
        self._writer.writerows(zip(*columns, strict=True))
        self._text.flush()


class PredictionsKeeper:
    """Keeps the table in memory."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._kinds = [float if i in layout.numeric else object for i in range(len(layout.header))]
        self._parts = [[np.zeros(0, kind)] for kind in self._kinds]

    def add(self, cells: Cells) -> None:
        for parts, kind, column in zip(self._parts, self._kinds, cells, strict=True):
            parts.append(np.array(column, kind))

    def columns(self) -> dict[str, NDArray[Any]]:
        """By name. The times are numbers if they are all spelled as numbers."""
        columns: dict[str, NDArray[Any]] = {}
        for name, parts in zip(self._layout.header, self._parts, strict=True):
            # The devices' column has the user's name for it, which may be taken.
            columns[f"{name}.1" if name in columns else name] = np.concatenate(parts)
        return columns | {"time": _numbers(columns["time"])}


def _numbers(stamps: NDArray[Any]) -> NDArray[Any]:
    for kind in np.int64, np.float64:
        try:
            return stamps.astype(kind)
        except (ValueError, OverflowError):
            continue
    return stamps


def as_text(cell: object) -> object:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if is_finite_number(cell) else f"'{cell}"
    return cell


def _for_terminal(cell: object) -> object:
    return as_text(printable(cell) if isinstance(cell, str) else cell)


def _columns(values: NDArray[np.float64]) -> list[list[float | None]]:
    """Python floats, which `csv` writes exactly, and None for NaN, which it leaves empty."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    columns: list[list[float | None]] = cells.T.tolist()
    return columns
