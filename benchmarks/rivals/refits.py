"""A batch model taken through a stream, by fitting it again and again to the labels so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.protocol import Floats

Rows = NDArray[np.intp]
Predictor = Callable[[Floats], Floats]

SPANS = (4, 16, 64)  # of the exponential means, in rows
FEWEST = 8  # labels; until there are as many, the prediction is their mean
CLIP = 5.0  # deviations


def features(inputs: Floats) -> Floats:
    """The inputs and their exponential means. A missing input keeps its last value."""
    frame = pd.DataFrame(inputs).ffill()
    return np.hstack([frame, *(frame.ewm(alpha=1 / rows).mean() for rows in SPANS)])


@dataclass(frozen=True)
class Refitted:
    """`fit` takes standardised features and labels. `package` is the distribution that it uses."""

    fit: Callable[[Floats, Floats], Predictor]
    growth: float
    """It is fitted again when the labels that it can hold have been joined by this share more."""
    window: int | None = None
    """How many of the latest labels it is fitted to, if not all."""
    package: str = "scikit-learn"

    def predictions(self, X: Floats, rows: Rows, y: Floats, starts: Sequence[Rows]) -> Floats:
        """Predict each row of X, from the labels y of `rows`, which are in order of arrival.

        Each of `starts` has the first row that each label serves, and gets a row of the result.
        They share the fits. Before any label the prediction is NaN.
        """
        result = np.full((len(starts), len(X)), np.nan)
        edges = np.minimum(np.column_stack([starts, np.full(len(starts), len(X))]), len(X))
        for count, following in self._schedule(len(y)):
            firsts, ends = edges[:, count - 1], edges[:, following - 1]
            if (firsts == ends).all():
                continue
            held = slice(max(0, count - (self.window or count)), count)
            first = firsts.min()
            answers = self.answers(X[rows[held]], y[held], X[first : ends.max()])
            for each, start, end in zip(result, firsts, ends, strict=True):
                each[start:end] = answers[start - first : end - first]
        return result

    def _schedule(self, labels: int) -> Iterator[tuple[int, int]]:
        """The count of labels at each fit, and at the next."""
        count = 1
        while count <= labels:
            following = count + max(1, int(self.growth * min(count, self.window or count)))
            yield count, min(following, labels + 1)
            count = following

    def answers(self, X: Floats, y: Floats, asked: Floats) -> Floats:
        """Features are standardised by the labelled rows, and those that never varied dropped."""
        high, low = np.fmax.reduce(X), np.fmin.reduce(X)
        varied = high - low > 1e-12 * abs(high) + 1e-100  # not by rounding, or a mean's last trace
        if len(y) < FEWEST or not varied.any() or not np.ptp(y):
            return np.full(len(asked), y.mean())
        mean, deviation = np.nanmean(X[:, varied], axis=0), np.nanstd(X[:, varied], axis=0)
        X, asked = (
            np.nan_to_num((each[:, varied] - mean) / deviation).clip(-CLIP, CLIP)
            for each in (X, asked)
        )
        return y.mean() + y.std() * self.fit(X, (y - y.mean()) / y.std())(asked)
