"""Regression on a stream, with intervals."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from leastaction.archive.schema import Record
from leastaction.engine import loop
from leastaction.engine.loop import Job
from leastaction.errors import InputError, suggestion
from leastaction.laws.law import Law
from leastaction.mixture import regression
from leastaction.mixture.flags import FLAGS
from leastaction.mixture.regression import EACH, LOWER, OFF_SPEC, PREDICTED, UPPER, Regression
from leastaction.models.answers import Answers
from leastaction.models.arguments.columns import Columns, Names
from leastaction.models.arguments.knowledge import Knowledge, ends
from leastaction.models.arguments.rows import read_numbers
from leastaction.models.estimator import Estimator, checked_level
from leastaction.models.questions import foresight
from leastaction.models.questions.causes import causes
from leastaction.models.statuses import Assessment
from leastaction.native.state import Floats


class Regressor(Estimator):
    """Predicts numbers: a float for labels that are numbers, an array for labels that are arrays.

    Each target is learned on its own, and may be missing on its own. Before its first label the
    prediction is 0, and the interval is infinite until labels have differed, or ten have not.

    It scales its inputs, and fills in missing ones. Named inputs may appear or vanish at any row.

    Args:
        law: `Green()`, or how the weights of a single network move. Left out, the model is a
            mixture of the Green law, networks under the Riccati law, a line and a level.
        hidden: the sizes of the hidden layers, which are of tanh units, or `[]` for none. Left out,
            they are chosen from the number of inputs.
        spacing: τ, the nominal time between rows. Left out, it is measured from the stream.
        seed: for the first weights.
        buffer: how many of the latest rows are kept exactly, for late labels. Left out, it is some
            thousands, and older rows are kept coarsely. Below that number it is a hard limit, also
            on the labels that may wait.
        bounds: the target's physical range, such as (0, 100) or (0, None). Predictions and
            intervals are kept within it.
        base: an input that is another model's estimate of the target, whose error is learned.
        signs: for some inputs, 1 if the target can only rise with them, or -1 if it can only fall.
        ramp: the time over which a label's effect enters the predictions.

    With several targets, `bounds`, `base` and `signs` may be dictionaries by target.
    """

    _agent_kind = Regression
    _blank_answer = EACH + FLAGS
    _binary = False
    _targets: int | None = None
    _target_names: Names | None = None
    _flat = True
    _bounds: Floats | None = None  # the lowest and the highest value of each target
    _misses: Sequence[float] = ()  # of the forecast that goes with every answer, by target

    def __init__(
        self,
        law: Law | None = None,
        *,
        hidden: Sequence[int] | None = None,
        spacing: float | None = None,
        seed: int = 0,
        buffer: int | None = None,
        bounds: Any = None,
        base: Any = None,
        signs: Mapping[Any, Any] | None = None,
        ramp: Any = None,
    ) -> None:
        super().__init__(law, hidden=hidden, spacing=spacing, seed=seed, buffer=buffer)
        self._know(Knowledge().changed(bounds=bounds, base=base, signs=signs, ramp=ramp))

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

    def assess(self, x: Any, t: Any = None, level: float = 0.9, spec: Any = None) -> Assessment:
        """A row's prediction and interval, with its status and the reason. It changes nothing.

        The status is `ok`, `untrained`, `missing`, `frozen`, `suspect`, `novel` or `stale`. With a
        `spec` such as (None, 3.5), `p_off_spec` is the chance that a label would be outside it.
        """
        if spec is None:
            return super().assess(x, t, level)
        usual, asked = self._knowledge, self._knowledge.changed(spec=spec)
        self._check_targets(asked)
        try:
            self._knowledge = asked
            self._tell_limits()
            return super().assess(x, t, level)
        finally:
            self._knowledge = usual
            self._tell_limits()

    def contributions(self, since: Any) -> dict[Any, Any]:
        """Why the prediction has moved, from the last row up to the time `since` to the last one.

        The parts are by input, and `"labels"` for what has been learned in between. They sum to the
        change. With several targets, the result has one such dictionary for each of them.
        """
        if not self._progress()[0]:
            raise InputError("there is no row yet, so no prediction has moved")
        try:
            (then, now), parts = causes(self._engine, self._sample_time(since), self._device)
        except InputError as error:
            raise InputError(f"cannot say what has changed since {since}: {error}") from None
        names = ["labels (the input)" if x == "labels" else x for x in self._input_names]
        change, found = self._within_bounds(now) - self._within_bounds(then), {}
        cut = (change != now - then) & (now != then)  # then each cause has its share of the rest
        parts = parts * np.divide(change, now - then, out=np.ones(change.size), where=cut)
        for target, (k, _) in self._heads_by_target().items():
            own = zip(self._features.columns.tolist(), parts[:, k].tolist(), strict=True)
            found[target] = dict.fromkeys(names, 0.0) | {names[at]: part for at, part in own}
            found[target]["labels"] = float(change[k] - parts[:, k].sum())
        return found[None] if list(found) == [None] else found

    def _assessment(self, answer: Floats) -> Assessment:
        assessment = super()._assessment(answer)
        if self._knowledge.spec:
            chances = answer[OFF_SPEC:-FLAGS:EACH]
            assessment.p_off_spec = float(chances[0]) if self._flat else chances.copy()
        return assessment

    def _allowing_for_moves(self, job: Job) -> Floats:
        misses = foresight.misses(self._engine, job.horizon, job.level, self._device)
        answer = foresight.widened(job.answers[0], misses)
        answer[OFF_SPEC:-FLAGS:EACH] = np.nan  # it would not allow for them
        return answer

    def _pauses_after(self, count: int) -> Any:
        rows = self._stream.clock.rows + 1
        return bool(self._knowledge.ahead) and foresight.are_due(np.arange(rows, rows + count))

    def _through(self, job: Job) -> None:
        """With a horizon, each answer gets the forecast that was made after its row."""
        if job.task != loop.STEP or not self._knowledge.ahead:
            super()._through(job)
            return
        job.horizon, job.forecasts = self._knowledge.ahead, np.full(job.answers.shape, np.nan)
        if len(self._misses) != self._stream.agent.label_count:
            self._measure_misses()
        super()._through(job)
        forecasts = foresight.widened(job.forecasts, np.array(self._misses))
        for own, part in enumerate((PREDICTED, LOWER, UPPER), regression.AHEAD):
            job.answers[:, own:-FLAGS:EACH] = forecasts[:, part:-FLAGS:EACH]
        if foresight.are_due(np.array(self._stream.clock.rows)):
            self._measure_misses()

    def _measure_misses(self) -> None:
        self._misses = foresight.misses(self._engine, self._knowledge.ahead, 0.9, 0).tolist()

    def _know(self, knowledge: Knowledge) -> None:
        self._check_targets(knowledge)
        self._misses = self._misses if knowledge.ahead == self._knowledge.ahead else ()
        super()._know(knowledge)

    def _check_targets(self, knowledge: Knowledge) -> None:
        if self._targets is not None:
            knowledge.check_targets(self._targets, self._target_names)

    def _tell(self) -> None:
        if self._knowledge.base and self._targets == len(self._agent.heads):
            self._grow(Regression.add_spares, lasting=True)
        super()._tell()
        self._tell_limits()

    def _tell_limits(self) -> None:
        """A limit of the specification that the bounds keep the target within is none."""
        if self._inputs is None:
            return
        names, open_sides = self._head_names(), np.array([-np.inf, np.inf])
        bounds, limits = ends(self._knowledge.bounds, names), ends(self._knowledge.spec, names)
        bounds = np.where(np.isnan(bounds), open_sides, bounds)
        self._bounds = bounds.T if self._knowledge.bounds else None
        idle = np.c_[limits[:, 0] <= bounds[:, 0], limits[:, 1] >= bounds[:, 1]]
        self._stream.spec.limits = np.where(idle, open_sides, limits)

    def _head_names(self) -> Sequence[Hashable]:
        return self._target_names or range(self._agent.label_count)

    def _returned(self, answers: Floats, more: bool, status: bool) -> Any:
        parts = [self._part(answers, i) for i in (PREDICTED, LOWER, UPPER)[: 3 if more else 1]]
        parts = [part[:, 0].copy() if self._flat else part.copy() for part in parts]
        return (*parts, *self._in_words(answers)) if status else tuple(parts) if more else parts[0]

    def _record(self) -> Record:
        targets = {"targets": self._targets, "target_names": self._target_names, "flat": self._flat}
        return {"kind": "Regressor"} | super()._record() | targets | {"misses": [*self._misses]}

    def _restore(self, record: Record) -> Self:
        self._misses = record["misses"]
        return super()._restore(record)

    def _restore_targets(self, record: Record) -> None:
        no_rows = np.zeros((0, record["targets"] or 0))
        self._encode(Columns(no_rows, record["target_names"], record["flat"]))
        if len(record["shape"]["units"]) > len(self._agent.heads):  # it once had a base
            self._grow(Regression.add_spares)

    def _read_labels(self, Y: Any, rows: int, *, single: bool, blank: Any = False) -> Columns:
        labels = read_numbers(Y, rows, self._targets, single=single, blank=blank)
        if self._targets is None and labels.values.shape[1]:
            self._knowledge.check_targets(labels.values.shape[1], labels.names)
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
        return (self._targets or labels.values.shape[1] or 1) * (2 if self._knowledge.base else 1)

    def _encode(self, labels: Columns) -> Floats:
        rows, targets = labels.values.shape
        if not targets:
            return np.full((rows, 1), np.nan)
        if self._targets is None:
            self._check_size(self._inputs or 0, labels)
            self._targets, self._target_names, self._flat = targets, labels.names, labels.flat
            self._grow(lambda agent: agent.add_targets(self._recipe, targets))
            self._tell()
        return labels.values

    def _heads_by_target(self) -> dict[Hashable, tuple[int, float]]:
        names = self._target_names or ([None] if self._flat else range(self._targets or 0))
        return {name: (k, 1.0) for k, name in enumerate(names)}

    def _one(self, answer: Floats, at: int = PREDICTED) -> Any:
        if self._flat and self._bounds is None:
            return float(answer[at])
        values = self._part(answer, at)
        return float(values[0]) if self._flat else values.copy()

    def _ends(self, answer: Floats) -> tuple[Any, Any]:
        return self._one(answer, LOWER), self._one(answer, UPPER)

    def _part(self, answers: Floats, at: int) -> Floats:
        """A prediction or an interval's end for each target, within the bounds."""
        return self._within_bounds(answers[..., at:-FLAGS:EACH])

    def _within_bounds(self, values: Floats) -> Floats:
        return values if self._bounds is None else np.clip(values, *self._bounds)

    def _many(self, answers: Floats) -> Answers:
        prediction, lower, upper = (self._part(answers, i) for i in (PREDICTED, LOWER, UPPER))
        last, mean, chances = (
            answers[:, i:-FLAGS:EACH]
            for i in (regression.LAST_LABEL, regression.MEAN_LABEL, OFF_SPEC)
        )
        said = Answers(prediction, last, mean, lower, upper, None, *self._in_words(answers))
        if self._knowledge.ahead:
            ahead, lower, upper = (self._part(answers, i) for i in range(regression.AHEAD, EACH))
            said = said._replace(ahead=ahead, ahead_lower=lower, ahead_upper=upper)
        return said._replace(p_off_spec=chances) if self._knowledge.spec else said

    def _plain_label(self, y: Any) -> Any:
        return y if self._targets == 1 and isinstance(y, float | int) else None
