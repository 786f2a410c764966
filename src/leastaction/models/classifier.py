"""Classification on a stream, with probabilities."""

from collections.abc import Hashable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.schema import Record
from leastaction.engine import loop
from leastaction.errors import InputError
from leastaction.mixture.agents import Classification, head_of
from leastaction.models.answers import Answers
from leastaction.models.columns import is_missing
from leastaction.models.estimator import Estimator
from leastaction.native.state import Floats

MOST_CLASSES = 1000


class Labels(NamedTuple):
    """Checked labels."""

    values: Floats  # each class's number
    numbers: dict[Hashable, int]  # of every class, the new ones included


class Classifier(Estimator):
    """Predicts a class, or None before the first label. Classes may first appear at any time."""

    _agent_kind = Classification
    _binary = True
    _numbers: dict[Hashable, int] = {}  # noqa: RUF012  # replaced, never changed
    _classes: NDArray[Any] = np.array([None])  # with None last, for -1 to pick

    @property
    def classes(self) -> list[Any]:
        """The classes in order of first appearance, which is the order of the probabilities."""
        return list(self._numbers)

    def run(
        self, t: Any, X: Any, Y: Any = None, known_at: Any = None, *, return_proba: bool = False
    ) -> Any:
        """Predict and learn many rows, with the same result as `step` on each.

        `known_at` gives the time at which each row's label arrives; it serves only later rows.
        With `return_proba`, the result is the classes and the probabilities, which are NaN for
        rows before the first label.
        """
        answers = self._many(self._run(t, X, Y, known_at))
        return (answers.prediction, answers.probabilities) if return_proba else answers.prediction

    def predict_proba(self, x: Any, *, t: Any = None) -> Floats:
        """The probability of each of `classes`. It changes nothing."""
        return self._answer_one(loop.PRESENT if t is None else loop.PREDICT, t, x)[3:].copy()

    def _record(self) -> Record:
        return {"kind": "Classifier"} | super()._record() | {"classes": self.classes}

    def _restore_targets(self, record: Record) -> None:
        self._encode(Labels(np.zeros(0), {name: i for i, name in enumerate(record["classes"])}))

    def _read_labels(self, Y: Any, rows: int, *, single: bool) -> Labels:
        given = [Y] * rows if single or Y is None else _one_a_row(Y, rows)
        numbers, values = dict(self._numbers), np.full((rows, 1), np.nan)
        for row, label in enumerate(given):
            if not isinstance(label, Hashable) or (isinstance(label, float) and np.isinf(label)):
                raise InputError(f"{label!r} cannot be a class", row)
            if not is_missing(label):
                name = label.item() if isinstance(label, np.generic) else label
                values[row] = numbers.setdefault(name, len(numbers))
                if len(numbers) > MOST_CLASSES:
                    cause = f"there are more than {MOST_CLASSES} classes; is this a regression?"
                    raise InputError(cause, row)
        return Labels(values, numbers)

    def _encode(self, labels: Labels) -> Floats:
        if len(labels.numbers) > len(self._numbers):
            self._numbers = labels.numbers
            self._classes = np.fromiter([*labels.numbers, None], object)
            self._grow(lambda agent: agent.add_classes(self._recipe, len(self._numbers)))
        return labels.values

    def _heads_by_target(self) -> dict[Hashable, tuple[int, float]]:
        """A head's score runs from −1 to 1, so a probability moves by half as much."""
        agent = cast(Classification, self._agent)
        heads = {int(agent.ranked[rank]): (head_of(rank), 0.5) for rank in range(agent.known)}
        if agent.known == 2:  # they share one head
            heads[int(agent.ranked[0])] = (0, -0.5)
        return {self._classes[number]: heads[number] for number in sorted(heads)}

    def _answer_size(self) -> int:
        return 3 + len(self._numbers)

    def _one(self, answer: Floats) -> Any:
        return self._classes[int(answer[0]) if answer[0] >= 0 else -1]

    def _many(self, answers: Floats) -> Answers:
        classes = self._classes[np.nan_to_num(answers[:, :3], nan=-1).astype(int)]
        return Answers(classes[:, 0], classes[:, 1], classes[:, 2], probabilities=answers[:, 3:])

    def _plain_label(self, y: Any) -> Any:
        return self._numbers.get(y) if isinstance(y, str | int | float) else None


def _one_a_row(Y: Any, rows: int) -> list[Any]:
    if getattr(Y, "ndim", 1) == 2 and Y.shape[1] == 1:
        Y = np.asarray(Y, dtype=object)[:, 0]
    if isinstance(Y, str) or not hasattr(Y, "__len__") or getattr(Y, "ndim", 1) != 1:
        raise InputError(f"Y must hold one class a row, not have shape {np.shape(Y)}")
    if len(Y) != rows:
        raise InputError(f"Y has {len(Y)} rows, but X has {rows}")
    return list(Y)
