"""What `Learner`, `Regressor` and `Classifier` share: taking calls, and driving the loop."""

import copy
import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from leastaction import checks
from leastaction.engine import loop
from leastaction.engine.agent import Agent
from leastaction.engine.loop import Batch, Stream
from leastaction.errors import DivergenceError, InputError
from leastaction.laws.law import Law
from leastaction.models.answers import Answers
from leastaction.models.columns import Columns, Names
from leastaction.models.rows import Rows, require
from leastaction.models.timeline import Timeline, as_times
from leastaction.native.state import Floats

_BATCH = 4096  # rows a call of the loop, between which Python can be interrupted


class Model(ABC):
    """A learner of a stream. Nothing changes until a whole call has been checked."""

    _stream: Stream

    def __init__(self, law: Law | None, spacing: float | None, buffer: int | None) -> None:
        if law is not None and not isinstance(law, Law):
            raise InputError(f"law must be a law such as leastaction.Constrained(), not {law!r}")
        self._law = law
        self._spacing = checks.positive("spacing", spacing)
        self._buffer = None if buffer is None else checks.whole("buffer", buffer, 1)
        self._timeline: Timeline | None = None
        self._names: Names | None = None
        self._inputs: int | None = None
        self._source: dict[str, Any] | None = None  # the command's notes, which are saved too
        self._quick: Any = None  # what `_quickly` needs, made on demand

    @property
    def spacing(self) -> float | None:
        """τ, the nominal time between rows. None while it has yet to be measured."""
        spacing = self._spacing if self._inputs is None else self._stream.clock.spacing
        return None if spacing is None or math.isnan(spacing) else float(spacing)

    @property
    def counts(self) -> dict[str, int]:
        """How many `rows` it has seen, and what became of their labels.

        `labels` have arrived, `waiting` ones are not known yet, and `missed` ones found no row or
        no room. `wild_labels` and `wild_inputs` were passed over as spikes.
        """
        counts = dict.fromkeys(
            ["rows", "labels", "waiting", "missed", "wild_labels", "wild_inputs"], 0
        )
        return counts if self._inputs is None else counts | self._stream.counts()

    def step(self, t: Any, x: Any, y: Any = None) -> Any:
        """Predict one row, and then learn from its label, if it has one."""
        return self._one(self._answer_one(loop.STEP, t, x, y))

    def predict(self, x: Any, *, t: Any = None) -> Any:
        """What `step` would predict at time t, by default the last row's. It changes nothing."""
        return self._one(self._answer_one(loop.PRESENT if t is None else loop.PREDICT, t, x))

    def label(self, t: Any, y: Any) -> None:
        """Learn a late label for the last row seen at or before time t."""
        if self._timeline is None:
            raise InputError("there is no row yet for this label to belong to")
        times = self._timeline.floats("t", [t])
        require(np.isfinite(times), "the label's time is missing or infinite")
        labels = self._encode(self._read_labels(y, 1, single=True))
        self._drive(loop.LABEL, times, np.zeros((1, 0)), labels, times)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all of the model to one `.npz` file, atomically. `leastaction.load` reads it."""
        from leastaction.models.packing import pack, write

        write(path, pack(self))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_quick": None}

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    @abstractmethod
    def _read_labels(self, Y: Any, rows: int, *, single: bool) -> Any:
        """Check labels, which may be None, changing nothing."""

    @abstractmethod
    def _encode(self, labels: Any) -> Floats:
        """Checked labels as the agent takes them. The agent grows if they call for it."""

    @abstractmethod
    def _check_inputs(self, inputs: Columns) -> None:
        """Refuse inputs that this model cannot take."""

    @abstractmethod
    def _feed(self, task: int, rows: Rows, level: float) -> Floats:
        """Send checked rows through the loop."""

    @abstractmethod
    def _answer_size(self) -> int:
        """The length of the agent's answer to a row."""

    @abstractmethod
    def _one(self, answer: Floats) -> Any:
        """One row's answer as a prediction."""

    @abstractmethod
    def _plain_label(self, y: Any) -> Any:
        """A label that can go to the loop with no more checks, as it takes it, or else None."""

    def _admit(self, x: Floats) -> None:
        """Make room for the inputs that have their first value in this row."""
        raise NotImplementedError

    def _answer_one(self, task: int, t: Any, x: Any, y: Any = None, level: float = 0.9) -> Floats:
        """The answer to one row, in a buffer that the next call reuses."""
        if self._quick is not None and (answer := self._quickly(task, t, x, y, level)) is not None:
            return answer
        try:
            times = None if t is None else [t]
            inputs, labels = Columns.of_row("x", x), self._read_labels(y, 1, single=True)
            rows = self._check(task, times, inputs, labels, None)
        except InputError as error:
            raise InputError(error.cause) from None
        # A prediction that would start the stream, or learn labels that have come due, uses a copy.
        model = self if task == loop.STEP or self._is_settled(rows) else copy.deepcopy(self)
        answer = model._feed(task, rows, level)[0]
        if model is self and self._quick is None and self._timeline == Timeline():
            blank = np.zeros((1, self._inputs or 0)), np.zeros((1, self._stream.agent.label_count))
            batch = self._batch(task, rows.times, *blank, np.full(1, math.nan), level)
            call = loop.run.compiled_for(self._stream, batch)
            views = batch.times, batch.inputs[0], batch.labels[0], batch.answers[0]
            # In a function, or what measures a model's memory would wander into the compiler's.
            self._quick = (lambda stream: call(stream, batch)), batch, *views
        return answer  # type: ignore[no-any-return]

    def _quickly(self, task: int, t: Any, x: Any, y: Any, level: float) -> Floats | None:
        """The usual row, with the checks left to the loop. None if it needs the long way."""
        call, batch, times, inputs, labels, answer = self._quick
        if type(x) is dict and tuple(x) == self._names:
            x = list(x.values())
        plain = type(x) is list or (type(x) is np.ndarray and x.ndim == 1 and x.dtype.kind == "f")
        label = math.nan if y is None else self._plain_label(y)
        if not plain or len(x) != len(inputs) or label is None or not isinstance(t, float | int):
            return None
        try:
            times[0], inputs[:], labels[:] = t, x, label
        except (TypeError, ValueError, OverflowError):
            return None
        if batch.task != task or batch.level != level:
            batch.task, batch.level = task, level
        if (status := call(self._stream)) == loop.DIVERGED:
            raise self._divergence()
        return answer if status == loop.DONE else None

    def _answer_many(
        self, t: Any, inputs: Columns, Y: Any, known_at: Any, level: float = 0.9
    ) -> Floats:
        labels = self._read_labels(Y, len(inputs.values), single=False)
        rows = self._check(loop.STEP, t, inputs, labels, known_at)
        if not len(rows.times):
            return np.zeros((0, self._answer_size()))
        return self._feed(loop.STEP, rows, level)

    def _run(self, t: Any, X: Any, Y: Any, known_at: Any, level: float = 0.9) -> Floats:
        answers = self._answer_many(t, Columns.of_rows("X", X), Y, known_at, level)
        if len(answers) > 10 and self._stream.agent.needs_spacing and self.spacing is None:
            warnings.warn(
                "nothing is learned yet: every row has the same time, so the law's parameters "
                "have no unit; give `spacing`",
                RuntimeWarning,
                stacklevel=3,
            )
        return answers

    def _check(self, task: int, t: Any, inputs: Columns, labels: Any, known_at: Any) -> Rows:
        count = len(inputs.values)
        if count:
            self._check_inputs(inputs)
        now = math.nan if self._timeline is None else self._stream.clock.now
        timeline = self._timeline or Timeline()
        if t is None:
            spacing = 0.0 if task == loop.PRESENT else self.spacing or 1.0
            first = 0.0 if math.isnan(now) else now + spacing
            times = np.cumsum(np.append(first, np.full(count, spacing)))[:count]
        else:
            if self._timeline is None and len(as_times("t", t)):
                timeline = Timeline.starting_at(t)
            times = timeline.floats("t", t)
        known = np.full(count, math.nan)
        if known_at is not None:
            known = timeline.floats("known_at", known_at)
        rows = Rows(timeline, times, inputs, labels, known)
        rows.check(now)
        return rows

    def _is_settled(self, rows: Rows) -> bool:
        """Whether a prediction for these rows can be made without changing anything."""
        return self._timeline is not None and not self._stream.pending.has_due(rows.times[0])

    def _batch(
        self, task: int, times: Floats, inputs: Floats, labels: Floats, known: Floats, level: float
    ) -> Batch:
        answers = np.empty((len(times), self._answer_size()))
        return Batch(
            task=task,
            level=level,
            times=times,
            inputs=inputs,
            labels=labels,
            known_at=known,
            answers=answers,
        )

    def _drive(
        self,
        task: int,
        times: Floats,
        inputs: Floats,
        labels: Floats,
        known_at: Floats,
        level: float = 0.9,
    ) -> Floats:
        """Run the loop over checked rows, giving it what it asks for."""
        stream, answers, missed = self._stream, [], self._stream.missed
        for start in range(0, len(times), _BATCH):
            part = slice(start, start + _BATCH)
            batch = self._batch(
                task, times[part], inputs[part], labels[part], known_at[part], level
            )
            while (status := loop.run(stream, batch)) != loop.DONE:
                if status == loop.OVERDUE:  # this is a copy, so it may learn
                    batch.task = loop.STEP
                elif status == loop.CRAMPED:
                    (stream.recent if stream.recent.is_cramped() else stream.pending).enlarge()
                elif status == loop.OUTGROWN:
                    self._admit(batch.inputs[batch.done])
                else:
                    raise self._divergence()
            answers.append(batch.answers)
        if stream.missed > missed:
            warnings.warn(
                "a label was not learned, as its row is older than the first or than the last "
                f"{stream.recent.limit} rows, or too many labels were waiting; "
                "a larger `buffer` keeps more",
                RuntimeWarning,
                stacklevel=3,
            )
        return np.concatenate(answers)

    def _divergence(self) -> DivergenceError:
        row = self._stream.clock.rows
        return DivergenceError(
            f"the weights diverged at row {row} under {self._law or 'the default law'}; "
            "a larger mass, damping or friction, or smaller inputs and labels, would steady them",
            row,
        )

    def _buffer_for(self, agent: Agent) -> int:
        """The rows that may wait for labels: by default 16,384, or what fits in about 32 MiB."""
        return self._buffer or max(min(2**14, 2**22 // sum(agent.parts)), 256)


def answer(
    model: Any,
    t: Any,
    X: Any,
    Y: Any,
    known_at: Any = None,
    names: Sequence[Hashable] | None = None,
) -> Answers:
    """Like `run` for a `Regressor` or a `Classifier`, but with all that it has to say."""
    answers: Answers = model._many(
        model._answer_many(t, Columns.of_rows("X", X, names), Y, known_at)
    )
    return answers
