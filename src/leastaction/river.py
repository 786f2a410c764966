"""`Regressor` and `Classifier` as River estimators. Needs the `river` extra."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from leastaction import extras
from leastaction.laws.law import Law
from leastaction.models.arguments.columns import Columns
from leastaction.models.arguments.timeline import Timeline
from leastaction.models.classifier import Classifier
from leastaction.models.handle import Handle
from leastaction.models.regressor import Regressor

with extras.needed("river"):
    from river import base

__all__ = ["LeastActionClassifier", "LeastActionRegressor"]

RiverInputs = Mapping[Hashable, Any]


class _Estimator:
    _kind: type[Regressor | Classifier]

    def __init__(
        self,
        law: Law | None = None,
        hidden: Sequence[int] | None = None,
        spacing: float | None = None,
        seed: int = 0,
    ) -> None:
        self.law = law
        self.hidden = hidden
        self.spacing = spacing
        self.seed = seed
        self._model = self._kind(law, hidden=hidden, spacing=spacing, seed=seed)
        self._timeline: Timeline | None = None  # kept here, as the model is quickest on floats
        self._unlabelled: dict[Hashable, Any] | None = None  # the latest row, if it had no label
        self._has_ties = False  # two rows have come with one time

    def learn_one(self, x: RiverInputs, y: Any, t: Any = None) -> None:
        """Take in a row, which has no label if y is None. Without `t` it follows the last one.

        A row from before the latest that was taken in is learned at that latest time, unless it
        was itself taken in with no label. Then it gets its label now, if it is the only row of its
        time. A row with no label feeds the scaling and the memory of the inputs.

        A call with the latest row's time may bring that row's label, or a second row. It is taken
        for the label if `x` is the same, or differs only as much as a pipeline's scaler may have
        changed it. Once the stream has had two rows with one time, `x` must be exactly the same.
        """
        timeline = self._timeline or (Timeline() if t is None else Timeline.starting_at([t]))
        time = self._time(t, timeline)
        again = y is not None and time == self._now and self._is_unlabelled(x)
        if self._timeline and (again or time < self._now) and self._handle.awaits_label(time):
            self._model.label(time, y)
        else:
            tied = time == self._now
            self._model.step(self._not_past(time), self._ordered(x), y)
            self._has_ties |= tied
            self._unlabelled = dict(x) if y is None else None
        self._timeline = timeline

    def predict_one(self, x: RiverInputs, t: Any = None) -> Any:
        """Predict a row at time t, by default as the next one. It changes nothing."""
        return self._ask(self._model.predict, x, t)

    def _is_unlabelled(self, x: RiverInputs) -> bool:
        """Whether this is the latest row again. A scaler that has learned since gives other values.

        Among n rows, learning a standardised value again moves it by less than 0.3 of its size,
        which is below 2√n, and learning another row's moves it by about 1/n.
        """
        last = self._unlabelled
        if last is None or last.keys() != x.keys():
            return False
        old, new = Columns.of_rows("x", [last, dict(x)]).values
        n = self._handle.rows
        leeway = 0.0 if self._has_ties else 0.3 * np.minimum(np.abs(old), 2 * n**0.5) + 3 / n
        return bool(np.all((np.abs(new - old) <= leeway) | (np.isnan(old) & np.isnan(new))))

    def _ask(self, method: Any, x: RiverInputs, t: Any) -> Any:
        time = self._timeline and self._not_past(self._time(t, self._timeline))
        return method(self._ordered(x), t=time)

    @property
    def _handle(self) -> Handle:
        return Handle(self._model)

    @property
    def _now(self) -> float:
        return self._handle.now

    def _time(self, t: Any, timeline: Timeline) -> float:
        if t is None:
            return self._now + (self._model.spacing or 1.0) if self._timeline else 0.0
        time = timeline.plain(t)
        return float(timeline.floats("t", [t])[0]) if time is None else time

    def _not_past(self, time: float) -> float:
        return self._now if self._timeline and -np.inf < time < self._now else time

    def _ordered(self, x: RiverInputs) -> dict[Hashable, Any]:
        """In the model's order, with new names sorted, so that a row's own order has no effect."""
        row: dict[Hashable, Any] = dict.fromkeys(self._handle.input_names or (), np.nan)
        if not x.keys() <= row.keys():
            row |= dict.fromkeys(sorted(x.keys() - row.keys(), key=repr))
        row.update(x)
        return row


class LeastActionRegressor(_Estimator, base.Regressor):  # type: ignore[misc]
    """Predicts a number, or 0 before the first label. It scales its inputs itself.

    Args:
        law, hidden, spacing, seed: as for `leastaction.Regressor`.
    """

    _kind = Regressor


class LeastActionClassifier(_Estimator, base.Classifier):  # type: ignore[misc]
    """Predicts a class, or None before the first label. It scales its inputs itself.

    Args:
        law, hidden, spacing, seed: as for `leastaction.Classifier`.
    """

    _kind = Classifier
    _model: Classifier
    _multiclass = True

    def predict_proba_one(self, x: RiverInputs, t: Any = None) -> dict[Any, float]:
        """The probability of each class seen so far. It changes nothing."""
        probabilities = self._ask(self._model.predict_proba, x, t)
        if np.isnan(probabilities).any():  # the first label waits for the stream's spacing
            return {}
        return dict(zip(self._model.classes, probabilities.tolist(), strict=True))
