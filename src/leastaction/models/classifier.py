"""Classification on a stream, with probabilities."""

from collections.abc import Hashable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.schema import Record
from leastaction.engine import loop
from leastaction.errors import InputError
from leastaction.mixture.classification import Classification, head_of, heads_for
from leastaction.mixture.flags import FLAGS
from leastaction.models.answers import Answers
from leastaction.models.arguments import arrow
from leastaction.models.arguments.columns import is_missing
from leastaction.models.arguments.terms import Terms
from leastaction.models.estimator import Estimator
from leastaction.native.state import Floats

MOST_CLASSES = 1000


class ClassLabels(NamedTuple):
    """Checked labels."""

    values: Floats  # each class's number
    numbers: dict[Hashable, int]  # of every class, the new ones included


class Classifier(Estimator):
    """Predicts a class, or None before the first label. Classes may first appear at any time.

    It treats its inputs as `Regressor` does, whose `law`, `hidden`, `spacing`, `seed` and `buffer`
    it takes too.
    """

    _agent_kind = Classification
    _blank_answer = 3 + FLAGS
    _binary = True
    _numbers: dict[Hashable, int] = {}  # noqa: RUF012  # replaced, never changed
    _classes: NDArray[Any] = np.array([None])  # with None last, for -1 to pick

    @property
    def classes(self) -> list[Any]:
        """The classes in order of first appearance, which is the order of the probabilities."""
        return list(self._numbers)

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
        return_proba: bool = False,
        return_status: bool = False,
    ) -> Any:
        """Predict and learn many rows, with the same result as `step` on each.

        `known_at` gives the time at which each row's label arrives; it serves only later rows.
        `weight` is as in `label`. A row that is not `valid` gets None, and neither it nor its label
        is learned. The classes are followed by the probabilities with `return_proba`, which are NaN
        before the first label, and then by the statuses and reasons with `return_status`.
        """
        answers = self._run(t, X, Y, known_at, weight=weight, window=window, valid=valid)
        return self._returned(answers, return_proba, return_status)

    def predict_proba(self, x: Any, *, t: Any = None) -> Floats:
        """The probability of each of `classes`. It changes nothing."""
        return self._answer_one(loop.PRESENT if t is None else loop.PREDICT, t, x)[3:-FLAGS].copy()

    def _returned(self, answers: Floats, more: bool, status: bool) -> Any:
        said = self._many(answers)
        parts = said.prediction, *[said.probabilities] * more, *[said.status, said.reason] * status
        return parts if more or status else said.prediction

    def _terms(self, rows: int, weight: Any = None, window: Any = None, valid: Any = None) -> Terms:
        terms = super()._terms(rows, weight, window, valid)
        if terms.windows.any():
            raise InputError("a class has no mean over a window, so window is for a Regressor")
        return terms

    def _ends(self, answer: Floats) -> tuple[None, None]:
        return None, None

    def _record(self) -> Record:
        return {"kind": "Classifier"} | super()._record() | {"classes": self.classes}

    def _restore_targets(self, record: Record) -> None:
        self._encode(
            ClassLabels(np.zeros(0), {name: i for i, name in enumerate(record["classes"])})
        )

    def _read_labels(self, Y: Any, rows: int, *, single: bool, blank: Any = False) -> ClassLabels:
        given = [arrow.plain(Y)] * rows if single or Y is None else _one_a_row(Y, rows)
        for row in np.flatnonzero(blank).tolist():
            given[row] = None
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
        return ClassLabels(values, numbers)

    def _heads_for(self, labels: ClassLabels) -> int:
        return heads_for(len(labels.numbers))

    def _encode(self, labels: ClassLabels) -> Floats:
        if len(labels.numbers) > len(self._numbers):
            self._check_size(self._inputs or 0, labels)
            self._numbers = labels.numbers
            self._classes = np.fromiter([*labels.numbers, None], object)
            self._grow(lambda agent: agent.add_classes(self._recipe, len(self._numbers)))
            self._tell()
        return labels.values

    def _heads_by_target(self) -> dict[Hashable, tuple[int, float]]:
        """A head's score runs from −1 to 1, so a probability moves by half as much."""
        agent = cast(Classification, self._agent)
        heads = {int(agent.ranked[rank]): (head_of(rank), 0.5) for rank in range(agent.known)}
        if agent.known == 2:  # they share one head
            heads[int(agent.ranked[0])] = (0, -0.5)
        return {self._classes[number]: heads[number] for number in sorted(heads)}

    def _one(self, answer: Floats) -> Any:
        return self._classes[int(answer[0]) if answer[0] >= 0 else -1]

    def _many(self, answers: Floats) -> Answers:
        classes = self._classes[np.nan_to_num(answers[:, :3], nan=-1).astype(int)]
        chances, words = answers[:, 3:-FLAGS], self._in_words(answers)
        return Answers(classes[:, 0], classes[:, 1], classes[:, 2], None, None, chances, *words)

    def _plain_label(self, y: Any) -> Any:
        return self._numbers.get(y) if isinstance(y, str | int | float) else None


def _one_a_row(Y: Any, rows: int) -> list[Any]:
    if arrow.is_table(Y):
        columns = arrow.named_columns(Y)
        Y = columns[0][1] if len(columns) == 1 else arrow.cells(Y)
    if getattr(Y, "ndim", 1) == 2 and Y.shape[1] == 1:
        Y = np.asarray(Y, dtype=object)[:, 0]
    if isinstance(Y, str) or not hasattr(Y, "__len__") or getattr(Y, "ndim", 1) != 1:
        raise InputError(f"Y must hold one class a row, not have shape {np.shape(Y)}")
    if len(Y) != rows:
        raise InputError(f"Y has {len(Y)} rows, but X has {rows}")
    return list(Y if hasattr(Y, "ndim") else arrow.listed(Y))
