"""Streams with rare labels, each as two cases: its labels come at once, or when they are known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.protocol import REGIMES, REGRESSION, Case, Floats, Stream, as_times

TIMINGS = ("prompt", "late")


@dataclass(frozen=True)
class Lab:
    """A stream, the labels that a learner is given (NaN elsewhere), and when each is known."""

    stream: Stream
    labels: Floats
    known: NDArray[Any]

    @classmethod
    def read(cls, path: Path) -> "Lab":
        """A file's labels are its targets where `known` is filled in, or else one in 20."""
        frame = pd.read_csv(path)
        if "known" not in frame:
            return cls.thinned(Stream.of(frame, path.stem))
        known = frame.pop("known")
        stream = Stream.of(frame, path.stem)
        return cls(stream, np.where(known.notna(), stream.targets, np.nan), as_times(known))

    @classmethod
    def thinned(cls, stream: Stream) -> "Lab":
        """One label in 20 rows, known 20 rows later."""
        return cls(stream, REGIMES["sparse"].of(stream).labels, REGIMES["late"].of(stream).known_at)

    def case(self, timing: str) -> Case:
        return Case(self.stream, self.labels, known=self.known if timing == "late" else None)


def files(labs: Path, streams: Path | None) -> dict[str, Path]:
    """Every file of one device's lab results, and then those regression streams that exist."""
    found = [path for path in sorted(labs.glob("*.csv")) if _has_lab_results(path)]
    if streams is not None:
        found += [path for name in REGRESSION if (path := streams / f"{name}.csv").is_file()]
    return {path.stem: path for path in found}


def _has_lab_results(path: Path) -> bool:
    columns = set(pd.read_csv(path, nrows=0))
    return {"time", "target", "known"} <= columns and "device" not in columns
