"""The baseline that an engineer would build by hand: a ridge regression, refitted now and then.

It is fitted to the latest 1,000 labels that were known before the row, with their weights. Until it
has ten, the running mean stands in. It is refitted after each of the first 32 labels. After that,
the labels grow by at most a sixteenth between fits, and by at most 256. Each fit takes the penalty
with the least leave-one-out error, among the powers of ten from 0.001 to 10,000.

The inputs are standardised, and a new row's are cut off at ten standard deviations. Of more than
100, each fit takes those that are most correlated with the target. A missing value is the last that
its column had, or else the mean. Stopped rows are left out, and a composite has the mean inputs of
its window, over at most 16,384 rows.

Each of the 50 commonest classes is a target that is 1 or 0, and the highest is predicted. In a
fleet each device has a ridge of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.monitor.keeping import Arrays, joined, taken
from leastaction.native.state import Floats

FEWEST, LATEST = 10, 1000  # labels in a fit
_RAREST = 256  # labels between fits
_WAITING = 20_000  # labels that are not known yet
_FEWEST_ROWS, _MOST_ROWS = 2000, 16_384  # that are kept for windows
_MOST_INPUTS, _MOST_CLASSES = 100, 50
_PENALTIES = 10.0 ** np.arange(-3, 5)
_FURTHEST = 10.0  # standard deviations, so that one wild reading does not decide the error


class Ridge:
    """Predicts one target's labels from their rows' inputs, and learns each once it is known.

    What it says does not depend on how the labels are cut into chunks.
    """

    def __init__(self, classifying: bool) -> None:
        self._classifying = classifying
        self._labels: Arrays = {}  # in the order in which they become known
        self._dropped = 0  # from the start of those
        self._fit: tuple[int, _RidgeFit] | None = None  # with the number of labels that it had

    def add(self, t: Floats, labels: Arrays) -> Floats:
        """The predictions for labelled rows at these times, or NaN while too few labels are known.

        `labels` has their `X`, `y`, `weight` and the time when each is `known`.
        """
        held = joined([self._labels, labels])
        held = taken(held, np.argsort(held["known"], kind="stable"))
        counts = _fitted(self._dropped + np.searchsorted(held["known"], t, "left"))
        said = np.full(len(t), np.nan)
        for count in np.unique(counts[counts >= FEWEST]).tolist():
            if self._fit is None or self._fit[0] != count:
                end = count - self._dropped
                used = taken(held, slice(max(end - LATEST, 0), end))
                self._fit = count, _fit(used, self._classifying)
            rows = slice(*np.searchsorted(counts, [count, count + 1]))
            said[rows] = self._fit[1].predict(labels["X"][rows])
        old = max(int(counts[-1]) - LATEST - self._dropped, 0)
        self._labels = taken(held, slice(old, old + LATEST + _WAITING))
        self._dropped += old
        return said


def _fitted(known: NDArray[np.intp]) -> NDArray[np.intp]:
    """How many labels the last fit had. Fits are at most a sixteenth of the labels apart."""
    step = np.minimum(2 ** np.log2(np.maximum(known // 16, 1)).astype(np.intp), _RAREST)
    counts: NDArray[np.intp] = known - known % step
    return counts


class _Scale(NamedTuple):
    """Of each column. Sums are taken in units of the largest value, so that none overflows."""

    unit: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, values: Floats, weight: Floats) -> "_Scale":
        present = ~np.isnan(values)
        values = np.where(present, values, 0.0)
        unit = np.abs(values).max(axis=0)
        unit[unit == 0] = 1.0
        values /= unit
        total = weight @ present
        mean = weight @ values / np.where(total, total, 1.0)
        deviation = np.sqrt(weight @ ((values - mean) * present) ** 2 / weight.sum())
        return cls(unit, mean, np.where(deviation > 1e-12, deviation, 0.0))

    def standard(self, values: Floats) -> Floats:
        """A missing value is the mean, and a column that never varied is 0."""
        with np.errstate(all="ignore"):
            scores = (values / self.unit - self.mean) / self.deviation
        return np.where(np.isnan(scores) | (self.deviation == 0), 0.0, scores)


class _RidgeFit(NamedTuple):
    inputs: _Scale
    outputs: _Scale
    gains: Floats  # by input and output, between standard scores
    classes: Floats | None  # of the outputs

    def predict(self, X: Floats) -> Floats:
        scores = self.inputs.standard(X[:, : len(self.gains)]).clip(-_FURTHEST, _FURTHEST)
        unit, mean, deviation = self.outputs
        said: Floats = (scores @ self.gains * deviation + mean) * unit
        return said[:, 0] if self.classes is None else self.classes[said.argmax(axis=1)]


def _fit(labels: Arrays, classifying: bool) -> _RidgeFit:
    """Each class is an output that is 1 or 0."""
    Y, classes, weight = labels["y"][:, None], None, labels["weight"] / labels["weight"].max()
    if classifying:
        found, counts = np.unique(Y, return_counts=True)
        classes = found[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]
        Y = 1.0 * (classes == Y)
    inputs, outputs = _Scale.of(labels["X"], weight), _Scale.of(Y, weight)
    root = np.sqrt(weight)[:, None]
    Z, Y = root * inputs.standard(labels["X"]), root * outputs.standard(Y)
    chosen = np.argsort(-np.abs(Z.T @ Y).max(axis=1), kind="stable")[:_MOST_INPUTS]
    gains = np.zeros((Z.shape[1], Y.shape[1]))
    gains[chosen] = _solved(Z[:, chosen], Y, weight / weight.sum())
    return _RidgeFit(inputs, outputs, gains, classes)


def _solved(Z: Floats, Y: Floats, leverage: Floats) -> Floats:
    """With the penalty whose leave-one-out error is least. `leverage` is that of the intercept."""
    squares, axes = np.linalg.eigh(Z.T @ Z)
    turned = Z @ axes
    shrinks = 1 / (squares + _PENALTIES[:, None])
    gains = shrinks[:, :, None] * (turned.T @ Y)
    room = np.maximum(1 - leverage - shrinks @ turned.T**2, 1e-12)
    errors = (((Y - turned @ gains) / room[:, :, None]) ** 2).sum(axis=(1, 2))
    best: Floats = axes @ gains[errors.argmin()]
    return best


class RidgeInputs:
    """The inputs as the ridge takes them.

    A missing value is the last that its column had, and a composite has the mean over its window.
    """

    def __init__(self) -> None:
        self._recent: Arrays = {}
        self._reach = 0.0  # the longest window so far

    def add(self, t: Floats, X: Floats, starts: Floats | None = None) -> Floats:
        """If there are composites, `starts` has the time when each row's began, or else NaN."""
        both = joined([self._recent, {"t": t, "X": X}])
        times, filled, first = both["t"], both["X"], len(both["t"]) - len(t)
        if (missing := np.isnan(filled)).any():
            sources = np.where(missing, 0, np.arange(len(filled))[:, None])
            filled = np.take_along_axis(filled, np.maximum.accumulate(sources), axis=0)
        X, kept = filled[first:].copy(), 1
        if starts is not None:
            for row in np.flatnonzero(starts < t):
                inside = filled[times.searchsorted(starts[row], "right") : first + row + 1]
                X[row] = inside[-_MOST_ROWS:].mean(axis=0)
            self._reach = np.fmax.reduce(t - starts, initial=self._reach)
            kept = int(np.clip((times > t[-1] - 2 * self._reach).sum(), _FEWEST_ROWS, _MOST_ROWS))
        self._recent = taken({"t": times, "X": filled}, slice(-kept, None))
        return X
