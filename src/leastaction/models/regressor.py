"""Regression on a stream, with intervals."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from leastaction import checks
from leastaction.archive.schema import Record
from leastaction.engine import loop
from leastaction.errors import InputError, suggestion
from leastaction.laws.law import Law
from leastaction.mixture.agents import Regression
from leastaction.mixture.flags import FLAGS
from leastaction.models.answers import Answers
from leastaction.models.arguments.columns import Columns, Names
from leastaction.models.arguments.rows import read_numbers
from leastaction.models.estimator import Estimator, checked_level
from leastaction.native.state import Floats


class Regressor(Estimator):
    """Predicts numbers: a float for labels that are numbers, an array for labels that are arrays.

    Each target is learned on its own, and may be missing on its own. Before its first label the
    prediction is 0, and the interval is infinite until labels have differed, or ten have not.

    It scales its inputs, and fills in missing ones. Named inputs may appear or vanish at any row.

    Args:
        law: `Green()`, or how the weights of a single network move. Left out, the model is a
            mixture of the Green law, networks under the Riccati law, a line and a level.
        hidden: the sizes of the hidden layers, which are of tanh units.
        spacing: τ, the nominal time between rows. Left out, it is measured from the stream.
        seed: for the first weights.
        buffer: how many rows, and how many labels, may wait for each other.
        bounds: the target's physical range, such as (0, 100) or (0, None). Predictions and
            intervals are kept within it.
    """

    _agent_kind = Regression
    _binary = False
    _targets: int | None = None
    _target_names: Names | None = None
    _flat = True

    def __init__(
        self,
        law: Law | None = None,
        *,
        hidden: Sequence[int] | None = None,
        spacing: float | None = None,
        seed: int = 0,
        buffer: int | None = None,
        bounds: Sequence[float | None] | None = None,
    ) -> None:
        super().__init__(law, hidden=hidden, spacing=spacing, seed=seed, buffer=buffer)
        self._bounds = _checked_bounds(bounds)

    def run(
        self,
        t: Any,
        X: Any,
        Y: Any = None,
        known_at: Any = None,
        weight: Any = None,
        window: Any = None,
        valid: Any = None,
        *,
        return_interval: bool = False,
        level: float = 0.9,
        return_status: bool = False,
    ) -> Any:
        """Predict and learn many rows, with the same result as `step` on each.

        `known_at` gives the time at which each row's label arrives; it serves only later rows.
        `weight` and `window` are as in `label`. A row that is not `valid` gets NaN, and neither it
        nor its label is learned. The predictions are followed by the lower and upper ends with
        `return_interval`, and then by the statuses and reasons with `return_status`.
        """
        terms = {"weight": weight, "window": window, "valid": valid}
        answers = self._run(t, X, Y, known_at, checked_level(level), **terms)
        return self._returned(answers, return_interval, return_status)

    def predict_interval(self, x: Any, *, t: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        """The ends of an interval that holds the label with probability `level`."""
        task = loop.PRESENT if t is None else loop.PREDICT
        return self._ends(self._answer_one(task, t, x, None, checked_level(level)))

    def _returned(self, answers: Floats, more: bool, status: bool) -> Any:
        parts = [self._part(answers, i) for i in ((0, 3, 4) if more else (0,))]
        parts = [part[:, 0].copy() if self._flat else part.copy() for part in parts]
        return (*parts, *self._in_words(answers)) if status else tuple(parts) if more else parts[0]

    def _record(self) -> Record:
        targets = {"targets": self._targets, "target_names": self._target_names, "flat": self._flat}
        return {"kind": "Regressor"} | super()._record() | targets | {"bounds": self._bounds}

    def _restore(self, record: Record) -> Self:
        self._bounds = _checked_bounds(record["bounds"])
        return super()._restore(record)

    def _restore_targets(self, record: Record) -> None:
        no_rows = np.zeros((0, record["targets"] or 0))
        self._encode(Columns(no_rows, record["target_names"], record["flat"]))

    def _read_labels(self, Y: Any, rows: int, *, single: bool, blank: Any = False) -> Columns:
        labels = read_numbers(Y, rows, self._targets, single=single, blank=blank)
        if self._target_names is not None and labels.names is not None:
            if (name := labels.first_unknown(self._target_names)) is not None:
                raise InputError(
                    f"unknown target {name!r}: the first label must name every target, with None "
                    f"for any that it lacks; {suggestion(name, self._target_names)}"
                )
            return Columns(labels.arranged(self._target_names))
        if self._targets not in (None, found := labels.values.shape[1]):
            raise InputError(f"a label must have {self._targets} values, not {found}")
        return labels

    def _heads_for(self, labels: Columns) -> int:
        return self._targets or labels.values.shape[1] or 1

    def _encode(self, labels: Columns) -> Floats:
        rows, targets = labels.values.shape
        if not targets:
            return np.full((rows, 1), np.nan)
        if self._targets is None:
            self._check_size(self._inputs or 0, labels)
            self._targets, self._target_names, self._flat = targets, labels.names, labels.flat
            self._grow(lambda agent: agent.add_targets(self._recipe, targets))
        return labels.values

    def _heads_by_target(self) -> dict[Hashable, tuple[int, float]]:
        names = self._target_names or ([None] if self._flat else range(self._targets or 0))
        return {name: (k, 1.0) for k, name in enumerate(names)}

    def _answer_size(self) -> int:
        return 5 * (self._targets or 1) + FLAGS

    def _one(self, answer: Floats, at: int = 0) -> Any:
        if self._flat and self._bounds is None:
            return float(answer[at])
        values = self._part(answer, at)
        return float(values[0]) if self._flat else values.copy()

    def _ends(self, answer: Floats) -> tuple[Any, Any]:
        return self._one(answer, 3), self._one(answer, 4)

    def _part(self, answers: Floats, at: int) -> Floats:
        """A prediction or an interval's end for each target, within the bounds."""
        values = answers[..., at:-FLAGS:5]
        return values if self._bounds is None else np.clip(values, *self._bounds)

    def _many(self, answers: Floats) -> Answers:
        prediction, lower, upper = (self._part(answers, i) for i in (0, 3, 4))
        baselines = answers[:, 1:-FLAGS:5], answers[:, 2:-FLAGS:5]
        return Answers(prediction, *baselines, lower, upper, None, *self._in_words(answers))

    def _plain_label(self, y: Any) -> Any:
        return y if self._targets == 1 and isinstance(y, float | int) else None


def _checked_bounds(bounds: Any) -> tuple[float | None, float | None] | None:
    """None, NaN and an infinity on its own side are no bound."""
    if bounds is None:
        return None
    given = checks.floats("bounds", bounds)
    if given.shape != (2,):
        raise InputError(f"bounds must be a pair such as (0, 100) or (0, None), not {bounds!r}")
    low, high = np.where(np.isnan(given), [-np.inf, np.inf], given).tolist()
    if not low < high:
        raise InputError(f"the lower of the bounds must be below the upper, unlike {bounds!r}")
    if low == -np.inf and high == np.inf:
        return None
    return low if low > -np.inf else None, high if high < np.inf else None
