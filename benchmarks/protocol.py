"""Streams, label regimes and scores: the rules that every learner is measured by."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]

REGRESSION = ("air_co", "beijing_pm25", "bike", "sru_so2", "turbine_nox")
CLASSIFICATION = ("occupancy", "room_count", "elec2")
STREAMS = REGRESSION + CLASSIFICATION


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
        frame = pd.read_csv(folder / f"{name}.csv")
        times, targets = frame.pop("time"), frame.pop("target")
        if not pd.api.types.is_numeric_dtype(times):
            times = pd.to_datetime(times, format="ISO8601")
        return cls(
            name,
            times.to_numpy(),
            frame.to_numpy(np.float64),
            targets.to_numpy(np.float64),
            categorical=name in CLASSIFICATION,
        )

    def score(self, predictions: Floats) -> float:
        """Error rate, or RMSE over the targets' deviation, without the first tenth of the rows."""
        scored = ~np.isnan(self.targets)
        scored[: len(scored) // 10] = False
        targets, predictions = self.targets[scored], predictions[scored]
        if self.categorical:
            return float(np.mean(predictions != targets))
        return float(np.sqrt(np.mean((predictions - targets) ** 2)) / targets.std())


@dataclass(frozen=True)
class Regime:
    """Every `period`-th row is labelled, just after the row `delay` later has been predicted."""

    period: int
    delay: int

    def labels(self, stream: Stream) -> Floats:
        """The targets that a learner is given, and NaN on the other rows."""
        rows = np.arange(len(stream.targets))
        given = (rows % self.period == 0) & (rows + self.delay < len(rows))
        return np.where(given, stream.targets, np.nan)

    def known_at(self, stream: Stream) -> NDArray[Any]:
        """The time at which each row's label arrives."""
        rows = np.arange(len(stream.times))
        return np.asarray(stream.times[np.minimum(rows + self.delay, rows[-1])])


REGIMES = {"dense": Regime(1, 0), "sparse": Regime(20, 0), "late": Regime(20, 20)}
