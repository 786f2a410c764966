"""A model's log: its latest answers and labels, which its file keeps and health is judged from.

The keys of `plain` are part of the file format, under `health` in the model's `source`.
"""

from collections import Counter
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.file import damaged
from leastaction.models.handle import Handle
from leastaction.monitor.bias import Bias
from leastaction.monitor.scores import Score, terms
from leastaction.monitor.trace import (
    BASE,
    JUDGED,
    LAST_LABEL,
    LOWER,
    PREDICTION,
    RUNNING_MEAN,
    SAID,
    UPPER,
    Trace,
)
from leastaction.native.state import Floats

RECENT = 100  # labels of each target, over which a model is judged
TIME, LABEL, FIRST_SAID = range(3)  # the columns of `Log.labels`

KEPT = 2 * RECENT  # labels are kept, so that enough are left after retractions
_ARRIVALS = "row_came", "label_came"
_FAR = 10  # median errors, beyond which a label may be a slip
_OUTSIDE = 1.5  # widths of its interval, likewise
_LEAP = 2  # median steps from one label to the next, likewise
_COMPARABLE = 0.3  # of a label's error, from which a neighbour's error confirms it


class Log:
    """Times are as `moments` has them, but those of arrivals are the computer's."""

    def __init__(self, targets: int, classifying: bool) -> None:
        self.trace = Trace(targets, [] if classifying else None)
        self.statuses = Counter[str]()
        # For each target, its latest labels in order of time, beside what had been said of them.
        self.labels = [np.zeros((0, FIRST_SAID + len(JUDGED))) for _ in range(targets)]
        self.bias = Bias([False] * targets)
        self.row_came: float | None = None  # None if it came from a table, in a run just now
        self.label_came: float | None = None
        self._scores: tuple[int, list[Score]] | None = None  # with the `wild` that gave them

    @classmethod
    def of(cls, model: Handle, targets: int, file: Path | None) -> Self:
        """As a model has noted it, if it has. What came from a table came as the file was saved."""
        log = cls(targets, model.classes is not None)
        log.bias.based = [name is not None for name in model.bases(targets)]
        if (plain := (model.source or {}).get("health")) is None:
            return log
        try:
            log.trace, log.statuses = Trace.read(plain["trace"]), Counter(plain["statuses"])
            log.labels = [_with_base(own) for own in plain["labels"]]
            log.bias = Bias(log.bias.based, plain.get("bias", ()))
            saved = file.stat().st_mtime if file and file.exists() else None
            log.row_came, log.label_came = (plain[x] or saved for x in _ARRIVALS)
        except (LookupError, TypeError, ValueError) as error:
            raise damaged(str(file), error) from error
        return log

    def plain(self, keep: int) -> dict[str, Any]:
        return {
            "trace": self.trace.plain(keep),
            "statuses": dict(self.statuses),
            "labels": list(self.labels),
            **{name: getattr(self, name) for name in _ARRIVALS},
        } | ({"bias": list(self.bias.misses)} if any(self.bias.based) else {})

    @property
    def last_label(self) -> float | None:
        """The latest sample time."""
        return max((float(own[-1, TIME]) for own in self.labels if len(own)), default=None)

    def add_labels(self, times: Floats, Y: Floats, said: Floats) -> None:
        """Coded labels with NaN for none, and what each is set against."""
        for target, own in enumerate(self.labels):
            rows = np.flatnonzero(~np.isnan(Y[:, target]))[-KEPT:]
            new = np.column_stack([times[rows], Y[rows, target], said[rows, target]])
            both = np.concatenate([own, new])
            self.labels[target] = both[np.argsort(both[:, TIME], kind="stable")][-KEPT:]
        self._scores = None

    def remove_labels(self, time: float, targets: Any) -> None:
        """Those of this sample time, for the targets at these places."""
        for target in targets:
            self.labels[target] = self.labels[target][self.labels[target][:, TIME] != time]
            self.bias.remove(np.array([time]), target)
        self._scores = None

    def scores(self, wild: int) -> list[Score]:
        """Of each target's recent labels. Up to `wild` of them may be left out as slips."""
        if self._scores is None or self._scores[0] != wild:
            self._scores = wild, [self._score(k, wild) for k in range(len(self.labels))]
        return self._scores[1]

    def passed_over(self, target: int, wild: int) -> Floats:
        """The sample times of the labels that `scores` leaves out."""
        labels, found = self._scored(self.labels[target], wild)
        return np.asarray(labels[found, TIME])

    def judges(self, target: int, time: float) -> bool:
        """Whether the label of this sample time is among those that `scores` looks at."""
        return time in self._scored(self.labels[target], 0)[0][:, TIME]

    def _scored(self, labels: Floats, wild: int) -> tuple[Floats, NDArray[np.intp]]:
        """Those of the recent labels that can be scored, and the places of the slips among them."""
        labels = labels[-RECENT:]
        labels = labels[~np.isnan(labels[:, FIRST_SAID + LAST_LABEL])]
        if not (wild and len(labels) and self.trace.classes is None):
            return labels, np.zeros(0, np.intp)
        return labels, slips(labels[:, LABEL : FIRST_SAID + UPPER + 1])[:wild]

    def _score(self, target: int, wild: int) -> Score:
        labels, found = self._scored(self.labels[target], wild)
        score = Score(self.trace.classes is not None)
        if len(found):
            last = labels[:, FIRST_SAID + LAST_LABEL]
            for slip in np.sort(found):  # the baseline that repeats a label must not suffer either
                last[last == labels[slip, LABEL]] = last[slip]
            labels, score.passed_over = np.delete(labels, found, axis=0), len(found)
        said = labels[:, FIRST_SAID:]
        band = None if score.classifying else (said[:, LOWER], said[:, UPPER])
        guesses = [said[:, [PREDICTION, LAST_LABEL, RUNNING_MEAN]]]
        if self.bias.based[target]:  # it has no ridge, and may have labels from before the base
            base = np.where(np.isnan(said[:, BASE]), said[:, LAST_LABEL], said[:, BASE])
            guesses += [np.full(len(said), np.nan), base]
        score.add(terms(labels[:, LABEL], np.column_stack(guesses), band))
        return score


def wild_labels(model: Handle) -> int:
    """How many it has passed over. A shared model draws in lone far labels, and counts none."""
    return RECENT if model.shares else model.model.counts["wild_labels"]


def _with_base(labels: Floats) -> Floats:
    """An earlier release kept no column for the base."""
    if labels.shape[1] == FIRST_SAID + len(SAID):
        return np.column_stack([labels, np.full(len(labels), np.nan)])
    return np.reshape(labels, (-1, FIRST_SAID + len(JUDGED)))


def unexpected(table: Floats) -> NDArray[np.bool_]:
    """Which labels are far outside their intervals, or had none. The table is as for `slips`."""
    labels, predictions, lower, upper = table.T
    width = upper - lower
    return np.asarray(np.isinf(width) | (np.abs(labels - predictions) > _OUTSIDE * width))


def slips(table: Floats) -> NDArray[np.intp]:
    """The places of the labels that look mistyped, with the furthest first.

    The table's columns are the label, the prediction and the ends of the interval.
    A model says how many labels it has passed over, but not which. A slip is far from its
    prediction, and is the one of the two that is further from the usual label. If a neighbour with
    another value has a comparable error, the model is really off, and both errors count.
    """
    labels, predictions = table[:, 0], table[:, 1]
    errors, usual = np.abs(labels - predictions), np.median(labels)
    differs = labels[1:] != labels[:-1]
    neighbours = np.maximum(np.append(errors[1:] * differs, 0), np.append(0, errors[:-1] * differs))
    far = (errors > _FAR * np.median(errors)) & (neighbours < _COMPARABLE * errors)
    steps = np.abs(np.diff(labels)) if len(labels) > 1 else errors
    far &= unexpected(table) & (errors > _LEAP * np.median(steps))
    places = np.flatnonzero(far & (np.abs(labels - usual) > np.abs(predictions - usual)))
    return places[np.argsort(-errors[places], kind="stable")]
