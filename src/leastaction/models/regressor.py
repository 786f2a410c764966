"""Regression on a stream, with intervals."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from leastaction.archive.schema import Record
from leastaction.engine import loop
from leastaction.errors import InputError, suggestion
from leastaction.mixture.agents import Regression
from leastaction.models.answers import Answers
from leastaction.models.columns import Columns, Names
from leastaction.models.estimator import Estimator
from leastaction.models.rows import read_numbers
from leastaction.native.state import Floats


class Regressor(Estimator):
    """Predicts numbers: a float for labels that are numbers, an array for labels that are arrays.

    Each target is learned on its own, and may be missing on its own. Before its first label the
    prediction is 0, and the interval is infinite until labels have differed.
    """

    _agent_kind = Regression
    _binary = False
    _targets: int | None = None
    _target_names: Names | None = None
    _flat = True

    def run(
        self,
        t: Any,
        X: Any,
        Y: Any = None,
        known_at: Any = None,
        *,
        return_interval: bool = False,
        level: float = 0.9,
    ) -> Any:
        """Predict and learn many rows, with the same result as `step` on each.

        `known_at` gives the time at which each row's label arrives; it serves only later rows.
        With `return_interval`, the result is the predictions, lower ends and upper ends.
        """
        answers = self._run(t, X, Y, known_at, _level(level))
        prediction, lower, upper = (
            (answers[:, i] if self._flat else answers[:, i::5]).copy() for i in (0, 3, 4)
        )
        return (prediction, lower, upper) if return_interval else prediction

    def predict_interval(self, x: Any, *, t: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        """The ends of an interval that holds the label with probability `level`."""
        task = loop.PRESENT if t is None else loop.PREDICT
        answer = self._answer_one(task, t, x, None, _level(level))
        return self._one(answer[3:]), self._one(answer[4:])

    def _record(self) -> Record:
        targets = {"targets": self._targets, "target_names": self._target_names, "flat": self._flat}
        return {"kind": "Regressor"} | super()._record() | targets

    def _restore_targets(self, record: Record) -> None:
        no_rows = np.zeros((0, record["targets"] or 0))
        self._encode(Columns(no_rows, record["target_names"], record["flat"]))

    def _read_labels(self, Y: Any, rows: int, *, single: bool) -> Columns:
        labels = read_numbers(Y, rows, self._targets, single=single)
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

    def _encode(self, labels: Columns) -> Floats:
        rows, targets = labels.values.shape
        if not targets:
            return np.full((rows, 1), np.nan)
        if self._targets is None:
            self._targets, self._target_names, self._flat = targets, labels.names, labels.flat
            self._grow(lambda agent: agent.add_targets(self._recipe, targets))
        return labels.values

    def _heads_by_target(self) -> dict[Hashable, tuple[int, float]]:
        names = self._target_names or ([None] if self._flat else range(self._targets or 0))
        return {name: (k, 1.0) for k, name in enumerate(names)}

    def _answer_size(self) -> int:
        return 5 * (self._targets or 1)

    def _one(self, answer: Floats) -> Any:
        return float(answer[0]) if self._flat else answer[::5].copy()

    def _many(self, answers: Floats) -> Answers:
        return Answers(*(answers[:, i::5] for i in range(5)))

    def _plain_label(self, y: Any) -> Any:
        return y if self._targets == 1 and isinstance(y, float | int) else None


def _level(level: float) -> float:
    if not (isinstance(level, float) and 0 < level < 1):
        raise InputError(f"level must be a probability between 0 and 1, not {level!r}")
    return level
