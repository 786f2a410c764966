"""Streams and label regimes: the rules that every learner is measured by."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]

REGRESSION = ("air_co", "beijing_pm25", "bike", "sru_so2", "turbine_nox")
CLASSIFICATION = ("occupancy", "room_count", "elec2")
STREAMS = REGRESSION + CLASSIFICATION
LEVEL = 0.9  # of every interval


def as_times(column: pd.Series) -> NDArray[Any]:
    """Numbers as they are, and text as dates."""
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_datetime(column, format="ISO8601")
    return column.to_numpy()


@dataclass(frozen=True)
class Stream:
    """Rows in time order. NaN marks a missing value, and classes are 0, 1, 2 and so on."""

    name: str
    times: NDArray[Any]
    inputs: Floats
    targets: Floats
    categorical: bool

    @classmethod
    def read(cls, folder: Path, name: str) -> "Stream":
        return cls.of(pd.read_csv(folder / f"{name}.csv"), name)

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "Stream":
        """Every column but `time` and `target` is an input."""
        return cls(
            name,
            as_times(frame["time"]),
            frame.drop(columns=["time", "target"]).to_numpy(np.float64),
            frame["target"].to_numpy(np.float64),
            categorical=name in CLASSIFICATION,
        )

    @property
    def classes(self) -> int:
        """How many classes there are, or 0 for a regression."""
        return int(np.nanmax(self.targets)) + 1 if self.categorical else 0

    def only(self, rows: NDArray[np.bool_]) -> "Stream":
        kept = {name: getattr(self, name)[rows] for name in ("times", "inputs", "targets")}
        return replace(self, **kept)


@dataclass(frozen=True)
class Case:
    """A stream, the labels that a learner is given (NaN elsewhere), and their delay in rows."""

    stream: Stream
    labels: Floats
    delay: int = 0
    known: NDArray[Any] | None = None
    """In place of a delay: the time at which each row's label arrives."""

    @property
    def late(self) -> bool:
        return self.delay > 0 or self.known is not None

    @property
    def labelled(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self.labels))

    @property
    def serves_from(self) -> NDArray[np.intp]:
        """For each labelled row, the first row whose prediction may use its label."""
        rows = self.labelled
        if self.known is None:
            return rows + self.delay + 1
        return np.maximum(np.searchsorted(self.stream.times, self.known[rows], "right"), rows + 1)

    @property
    def known_at(self) -> NDArray[Any]:
        """The time at which each row's label arrives."""
        if self.known is not None:
            return self.known
        rows = np.arange(len(self.labels))
        return np.asarray(self.stream.times[np.minimum(rows + self.delay, rows[-1])])


@dataclass(frozen=True)
class Regime:
    """One row in `period` is labelled, just after the row `delay` later has been predicted."""

    title: str
    period: int
    delay: int = 0
    scattered: bool = False
    """Whether the labelled rows are drawn at random, not evenly spaced."""
    dropped: float = 0.0
    """The share of rows removed at random, before the labelled ones are chosen."""

    def of(self, stream: Stream) -> Case:
        rng = np.random.default_rng(0)
        stream = stream.only(rng.random(len(stream.targets)) >= self.dropped)
        rows = np.arange(len(stream.targets))
        chosen = (
            rng.integers(self.period, size=len(rows)) if self.scattered else rows
        ) % self.period
        given = (chosen == 0) & (rows + self.delay < len(rows))
        return Case(stream, np.where(given, stream.targets, np.nan), self.delay)


REGIMES = {
    "dense": Regime("dense labels", 1),
    "sparse": Regime("sparse labels", 20),
    "late": Regime("late labels", 20, delay=20),
    "random": Regime("randomly placed labels", 20, scattered=True),
    "dropped": Regime("randomly dropped rows", 10, dropped=0.5),
}
TARGETED = ("dense", "sparse", "late")
"""The regimes that the targets are about. The others show whether the results carry over."""


@dataclass(frozen=True)
class Forecast:
    """What a learner said of each row, before it saw that row's label."""

    predictions: Floats
    intervals: Floats | None = None
    """The lower and upper end, in two columns."""
    probabilities: Floats | None = None
    """A column for each class."""
