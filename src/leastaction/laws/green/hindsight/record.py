"""One device's rows on the disk, and the lags of any of them, before it and after it."""

import tempfile
import weakref
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from leastaction.native.state import Floats, Ints

CHUNK = 1024  # rows that are worked on at one time
_LONGEST, _LEADS = 4.0, 1.0  # octaves beyond the usual gap between labels, back and ahead
_FAVOURS = {"value": 1.2, "window": -1.0, "mean": 0.3, "around": 0.0}  # log relevances
_FALL, _LATE_FALL = 0.1, 0.5  # with each octave, and with each beyond half a gap


class Shelf:
    """Rows of numbers in a temporary file. It is mapped for each use, so memory does not grow."""

    def __init__(self, width: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.width, self.count = width, 0

    def add(self, rows: Floats) -> None:
        self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(rows, float).tobytes())
        self._file.flush()
        self.count += len(rows)

    def mapped(self) -> Floats:
        if not self.count:
            return np.zeros((0, self.width))
        return np.memmap(self._file, float, "r+", shape=(self.count, self.width)).view(np.ndarray)

    def __getitem__(self, index: Any) -> Floats:
        return np.array(self.mapped()[index])

    def __setitem__(self, index: Any, values: Floats) -> None:
        self.mapped()[index] = values


class Spans:
    """The stretches of time over which an input is averaged, and the prior relevance of each.

    A stretch is from `near` to `far` spacings before a row. The present value comes before them.
    """

    def __init__(self, gap: float) -> None:
        usual = np.log2(max(gap, 1.0))  # `gap` is in spacings
        back, ahead = range(int(usual + _LONGEST) + 1), range(0, int(usual + _LEADS) + 1, 2)
        halves = np.arange(0.5, usual + 1)  # of octaves, where dead times are likely
        edges = np.unique(np.round(2 ** np.append(np.arange(back.stop + 1), halves)))
        spans = [("window", np.log2(near) + 1, near, far) for near, far in pairwise(edges)]
        spans += [("mean", k, 0, 2 ** (k + 1)) for k in back[1::2]]
        spans += [("around", k + 1, -(2**k), 2**k + 1) for k in ahead]
        kinds, octaves, self.near, self.far = map(np.array, zip(*spans, strict=True))
        favours = np.array([_FAVOURS[kind] for kind in ("value", *kinds)])
        octaves = np.append(0, octaves)
        late = np.maximum(octaves - max(usual - 1, 0), 0)
        self.relevances: Floats = np.exp(favours - _FALL * octaves - _LATE_FALL * late)


class DeviceRecord:
    """The rows of the devices that are fitted together, each device's in one run of the shelves.

    An input's integral over time is kept beside it, so any of its means costs two look-ups. A
    missing input keeps its last value, and is 0 before its first.
    """

    def __init__(self, inputs: int) -> None:
        self._times, self._values, self.inputs = Shelf(1), Shelf(2 * inputs + 1), inputs
        self.runs: list[range] = []

    def begin_device(self) -> None:
        self.runs.append(range(self._times.count, self._times.count))
        self._last, self._integral = np.zeros(self.inputs), np.zeros(self.inputs)

    def add(self, t: Floats, X: Floats) -> None:
        """More rows of the latest device. A value counts from the row before it."""
        X = np.vstack([self._last, X])
        known = np.where(np.isnan(X), 0, np.arange(len(X))[:, None])
        X = np.take_along_axis(X, np.maximum.accumulate(known), 0)[1:]
        steps = np.diff(t, prepend=self._times[-1, 0] if self.runs[-1] else t[0])
        integrals = np.cumsum(np.vstack([self._integral, X * steps[:, None]]), axis=0)[1:]
        self._times.add(t)
        self._values.add(np.column_stack([t, X, integrals]))
        self._last, self._integral = X[-1], integrals[-1]
        self.runs[-1] = range(self.runs[-1].start, self._times.count)

    def times(self, rows: Ints) -> Floats:
        return self._times[rows, 0]

    def find(self, device: int, t: Any, side: Any) -> Any:
        """Where these times would go among a device's rows."""
        run = self.runs[device]
        return run.start + self._times.mapped()[run.start : run.stop, 0].searchsorted(t, side)

    def lags(self, device: int, rows: Ints, spans: Spans, spacing: float) -> Floats:
        """By row, input and lag. Beyond the record, an input is as it was at that end."""
        own, inputs, integrals = self._values[rows], self.inputs, {}
        for edge in {*spans.near, *spans.far}:
            t = own[:, 0] - edge * spacing
            at = self._values[np.minimum(self.find(device, t, "left"), self.runs[device].stop - 1)]
            integrals[edge] = at[:, 1 + inputs :] - at[:, 1 : 1 + inputs] * (at[:, :1] - t[:, None])
        means = [
            (integrals[near] - integrals[far]) / ((far - near) * spacing)
            for near, far in zip(spans.near, spans.far, strict=True)
        ]
        return np.stack([own[:, 1 : 1 + inputs], *means], axis=2)


def chunks(start: int, stop: int) -> Iterator[Ints]:
    """The rows of a range, a few at a time."""
    return (np.arange(k, min(k + CHUNK, stop)) for k in range(start, stop, CHUNK))
