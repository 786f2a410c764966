"""What a model's file keeps of how it has been doing, and the sinks that bring that up to date.

The keys of `plain` are part of the file format, as the memo's others are.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.file import damaged
from leastaction.models.handle import Handle, labelled
from leastaction.models.scores import ClassificationScore, RegressionScore, Score
from leastaction.native.state import Floats
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.runs.sinks.trace import LAST_LABEL, PREDICTION, SAID, Trace, moments

RECENT = 100  # labels of each target, over which a model is judged
TIME, LABEL, FIRST_SAID = range(3)  # the columns of `Health.labels`

_KEPT = 2 * RECENT  # so that a retraction leaves enough
_ARRIVALS = "row_came", "label_came"
_FEWEST = 50  # rows that each model keeps, however many models there are


class Health:
    """Times are as `moments` has them, but those of arrivals are the computer's."""

    def __init__(self, targets: int, classifying: bool) -> None:
        self.trace = Trace(targets, [] if classifying else None)
        self.statuses = Counter[str]()
        # For each target, its latest labels in order of time, beside what had been said of them.
        self.labels = [np.zeros((0, FIRST_SAID + len(SAID))) for _ in range(targets)]
        self.row_came: float | None = None  # None if it came from a table, in a run just now
        self.label_came: float | None = None
        self._scores: list[tuple[Score, float]] | None = None

    @classmethod
    def of(cls, model: Handle, targets: int, file: Path | None) -> Self:
        """As a model has noted it, if it has. What came from a table came as the file was saved."""
        health = cls(targets, model.classes is not None)
        if (plain := (model.source or {}).get("health")) is None:
            return health
        try:
            health.trace, health.statuses = Trace.read(plain["trace"]), Counter(plain["statuses"])
            shape = -1, FIRST_SAID + len(SAID)
            health.labels = [np.reshape(own, shape) for own in plain["labels"]]
            saved = file.stat().st_mtime if file and file.exists() else None
            health.row_came, health.label_came = (plain[x] or saved for x in _ARRIVALS)
        except (LookupError, TypeError, ValueError) as error:
            raise damaged(str(file), error) from error
        return health

    def plain(self, keep: int) -> dict[str, Any]:
        return {
            "trace": self.trace.plain(keep),
            "statuses": dict(self.statuses),
            "labels": list(self.labels),
            **{name: getattr(self, name) for name in _ARRIVALS},
        }

    @property
    def last_label(self) -> float | None:
        """The latest sample time."""
        return max((float(own[-1, TIME]) for own in self.labels if len(own)), default=None)

    def add_labels(self, times: Floats, Y: Floats, said: Floats) -> None:
        """Coded labels with NaN for none, and what each is set against."""
        for target, own in enumerate(self.labels):
            rows = np.flatnonzero(~np.isnan(Y[:, target]))[-_KEPT:]
            new = np.column_stack([times[rows], Y[rows, target], said[rows, target]])
            both = np.concatenate([own, new])
            self.labels[target] = both[np.argsort(both[:, TIME], kind="stable")][-_KEPT:]
        self._scores = None

    def add_sample(self, time: float, Y: NDArray[Any], window: float, near: float) -> None:
        """One sample's labels, set against what the trace has for its time. NaN is no window."""
        said = self.trace.said_of(time, float(np.nan_to_num(window)), near)
        self.add_labels(np.array([time]), self.trace.coded(Y), said[None])

    def remove_labels(self, time: float, targets: Any) -> None:
        """Those of this sample time, for the targets at these places."""
        for target in targets:
            self.labels[target] = self.labels[target][self.labels[target][:, TIME] != time]
        self._scores = None

    def scores(self) -> list[tuple[Score, float]]:
        """For each target, the score of its recent labels, and the sum of the errors."""
        if self._scores is None:
            self._scores = [self._score(own[-RECENT:]) for own in self.labels]
        return self._scores

    def _score(self, labels: Floats) -> tuple[Score, float]:
        answers = self.trace.decoded(labels[:, None, FIRST_SAID:])
        if self.trace.classes is not None:
            rate = ClassificationScore()
            rate.add(self.trace.named(labels[:, LABEL]), answers)
            return rate, 0.0
        score, scored = RegressionScore(0), labels[~np.isnan(labels[:, FIRST_SAID + LAST_LABEL])]
        score.add(labels[:, [LABEL]], answers)
        return score, float((scored[:, FIRST_SAID + PREDICTION] - scored[:, LABEL]).sum())


class Healths(Sink):
    """Each seat's health. It takes the rows as they are answered, and `judge` takes their labels.

    The seats keep about `rows` of their latest answers between them. `now` is when the rows came,
    which only a service says.
    """

    def __init__(self, found: Callable[[str], Health], rows: int) -> None:
        self._found, self._rows = found, rows
        self._each: dict[str, Health] = {}
        self.now: float | None = None
        self.judge = _Judge(self)

    def __getitem__(self, name: str) -> Health:
        if name not in self._each:
            self._each[name] = self._found(name)
        return self._each[name]

    def answered(self, name: str, rows: Answered) -> None:
        batch, answers, classes = rows
        if batch.unfinished:  # the next run learns it
            return
        health = self[name]
        assert answers.status is not None
        health.statuses.update(answers.status.tolist())
        # A request's rows may come in two parts, and the second must not push out the first.
        begun = self.now is not None and health.row_came == self.now
        health.row_came = self.now
        if self.now is None and len(batch.t) > self._share:  # a client may send them all again
            last = slice(-self._share, None)
            batch, answers = batch.part(last), answers.part(last)
        health.trace.add(batch, answers, classes, max(self._share, begun * len(health.trace)))

    def note(self, name: str, model: Handle) -> None:
        """Put a seat's health into its model's memo."""
        if name in self._each and model.source:
            health = self._each[name]
            keep = self._share if self.now is None else len(health.trace)
            model.source = model.source | {"health": health.plain(keep)}

    @property
    def _share(self) -> int:
        return max(_FEWEST, self._rows // len(self._each))


class _Judge(Sink):
    def __init__(self, healths: Healths) -> None:
        self._healths = healths

    def answered(self, name: str, rows: Answered) -> None:
        batch, answers, _ = rows
        present = labelled(batch.Y)
        if batch.unfinished or not present.any():
            return
        own = np.unique(np.concatenate([np.flatnonzero(each)[-_KEPT:] for each in present.T]))
        health = self._healths[name]
        times = moments((batch.t if batch.sampled is None else batch.sampled)[own])
        said = health.trace.coded_answers(answers.part(own))
        health.add_labels(times, health.trace.coded(batch.Y[own]), said)
        health.label_came = self._healths.now
