"""What `Learner`, `Regressor` and `Classifier` share: taking calls, and driving the loop."""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import pairwise
from typing import Any, Self

import numpy as np

from leastaction import checks
from leastaction.archive import file
from leastaction.archive.schema import Record
from leastaction.engine import amend, backfill, finding, loop, placing
from leastaction.engine.agent import Agent
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import CAUSES, NOW, TURN
from leastaction.engine.loop import Job, Stream
from leastaction.engine.reach import USUAL_REACH, Reach
from leastaction.errors import DivergenceError, InputError
from leastaction.laws.law import Law
from leastaction.models.arguments.columns import Columns, Names
from leastaction.models.arguments.rows import Rows, require
from leastaction.models.arguments.terms import Terms
from leastaction.models.arguments.timeline import Timeline, as_times
from leastaction.models.quick import QuickRow
from leastaction.models.saving.settings import law_record
from leastaction.models.saving.streams import restore_stream, stream_record
from leastaction.native.state import Floats

COUNTS = "rows", "labels", "waiting", "missed", "wild_labels", "wild_inputs"
_BATCH = 4096  # rows a call of the loop, between which Python can be interrupted


class _OverdueError(Exception):
    """Only a copy of the model can make this prediction, since it must learn first."""


class Model(ABC):
    """A learner of a stream. Nothing changes until a whole call has been checked."""

    _engine: Engine
    _device = 0  # the one that a call is for, if devices share the model
    _no_input = math.nan  # what stands for an input of a stopped row

    def __init__(self, law: Law | None, spacing: float | None, buffer: int | None) -> None:
        if law is not None and not isinstance(law, Law):
            raise InputError(f"law must be a law such as leastaction.Constrained(), not {law!r}")
        self._law = law
        self._spacing = checks.positive("spacing", spacing)
        self._timeline: Timeline | None = None
        self._names: Names | None = None
        self._inputs: int | None = None
        self._source: dict[str, Any] | None = None  # the command's notes, which are saved too
        self._quick: QuickRow | None = None  # made by the first call for one row
        self.buffer = buffer

    @property
    def _stream(self) -> Stream:
        return self._engine.stream

    @property
    def spacing(self) -> float | None:
        """τ, the nominal time between rows. None while it has yet to be measured."""
        spacing = self._spacing if self._inputs is None else self._stream.clock.spacing
        return None if spacing is None or math.isnan(spacing) else float(spacing)

    @property
    def buffer(self) -> int | None:
        """How many of the latest rows are kept exactly, or None for the default. It may be set."""
        return self._buffer

    @buffer.setter
    def buffer(self, rows: int | None) -> None:
        self._buffer = None if rows is None else checks.whole("buffer", rows, 1)
        if self._inputs is not None:
            self._engine.have_reach(self._reach_for(self._stream.agent))

    @property
    def counts(self) -> dict[str, int]:
        """How many `rows` it has seen, and what became of their labels.

        `labels` have arrived, `waiting` ones are not known yet or have no row near them yet, and
        `missed` ones found no row or no room. `wild_labels` had next to no weight, and
        `wild_inputs` were codes or far leaps.
        """
        counts = dict.fromkeys(COUNTS, 0)
        if self._inputs is None:
            return counts
        return counts | {"rows": self._stream.clock.rows} | self._stream.ledger.counts()

    def step(self, t: Any, x: Any, y: Any = None) -> Any:
        """Predict one row, and then learn from its label, if it has one."""
        return self._one(self._answer_one(loop.STEP, t, x, y))

    def predict(self, x: Any, *, t: Any = None) -> Any:
        """What `step` would predict at time t, by default the last row's. It changes nothing."""
        return self._one(self._answer_one(loop.PRESENT if t is None else loop.PREDICT, t, x))

    def label(self, t: Any, y: Any, weight: Any = 1.0, window: Any = None) -> None:
        """Learn a late label for the last row seen at or before t, the time of its sample.

        A label that this sample already has is replaced, as if it had never been given. It counts
        as `weight` labels would, so 0 is none. With a `window` it is a composite: the mean of the
        target over that length of time, up to t. If no row is near t, it waits for one.
        """
        missed = self._missed
        changes = self._label(t, y, weight, window)
        self._warn_of_missed(missed)
        if changes.too_old:
            warnings.warn(
                f"the earlier label for {t} is too old to be taken back, so its effect stays",
                RuntimeWarning,
                stacklevel=2,
            )

    def _label(self, t: Any, y: Any, weight: Any, window: Any) -> amend.Changes:
        time, terms = self._sample_time(t), self._terms(1, weight, window)
        labels = self._read_labels(y, 1, single=True)
        values = self._encode(labels)[0] if terms.weights[0] else self._placeholders(labels)
        given = placing.OneLabel(values, time, terms.weights[0], terms.windows[0])
        with self._explaining_divergence():
            return amend.label(self._engine, given, self._device)

    def retract(self, t: Any) -> None:
        """Take back the labels whose sample time is t, as if they had never been given."""
        time = self._sample_time(t)
        places = finding.entries_at(self._engine, time, self._device)
        if not places.size:
            raise InputError(f"the model holds no label with the sample time {t}")
        ledger = self._stream.ledger
        if (ledger.entries[places, TURN] < ledger.first_open).any():
            raise InputError(
                f"the label for {t} is too old to be taken back; a larger `buffer` reaches further"
            )
        with self._explaining_divergence():
            amend.retract(self._engine, places)

    def exclude(self, start: Any, end: Any) -> None:
        """Go on as if the plant had been stopped between two past times, both included.

        Their rows and labels are left out. Of labels that are too old to be corrected, only the
        Green law can let go, and a warning says so.
        """
        first, last = self._sample_time(start), self._sample_time(end)
        if first > last:
            raise InputError(f"the stretch to exclude ends at {end}, before its start at {start}")
        if (changes := self._exclude(first, last)).too_old:
            warnings.warn(
                f"{changes.too_old:,} of those labels are too old to be taken back wholly, "
                "so some of their effect stays",
                RuntimeWarning,
                stacklevel=2,
            )

    def _exclude(self, start: float, end: float) -> amend.Changes:
        with self._explaining_divergence():
            return backfill.exclude(self._engine, start, end, self._device)

    def save(self, path: file.PathLike) -> None:
        """Write all of the model to one `.npz` file, atomically. `leastaction.load` reads it."""
        file.write(path, self._record())

    def _progress(self) -> tuple[int, float]:
        """How many rows it has seen, and the time of the last, which is NaN before the first."""
        if self._timeline is None:
            return 0, math.nan
        return self._stream.clock.rows, self._stream.clock.now

    def _sample_time(self, t: Any) -> float:
        if self._timeline is None:
            raise InputError("there is no row yet for this label to belong to")
        times = self._timeline.floats("t", [t])
        require(np.isfinite(times), "the label's time is missing or infinite")
        return float(times[0])

    def _record(self) -> Record:
        """All that the model is, as `archive.schema` declares it. Each kind adds its own part."""
        return {
            "law": self._law and law_record(self._law),
            "spacing": self._spacing,
            "buffer": self._buffer,
            "names": self._names,
            "timeline": self._timeline and asdict(self._timeline),
            "source": self._source,
            "state": None if self._inputs is None else stream_record(self._engine),
        }

    def _restore(self, record: Record) -> Self:
        """Take a record's state, once the model has been given the shape that it had."""
        self._names, self._source = record["names"], record["source"]
        self._timeline = record["timeline"] and Timeline(**record["timeline"])
        if self._inputs is not None:
            restore_stream(self._engine, record["state"])
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_quick": None}

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    @abstractmethod
    def _read_labels(self, Y: Any, rows: int, *, single: bool, blank: Any = False) -> Any:
        """Check labels, which may be None, changing nothing. The rows marked `blank` have none."""

    def _terms(self, rows: int, weight: Any = None, window: Any = None, valid: Any = None) -> Terms:
        return Terms.of(rows, weight, window, valid)

    def _placeholders(self, labels: Any) -> Floats:
        """The values of a label of weight 0, which only say which targets' labels it removes."""
        width = self._stream.agent.label_count
        return labels.values[0] if labels.values.shape[1] == width else np.full(width, math.nan)

    @abstractmethod
    def _encode(self, labels: Any) -> Floats:
        """Checked labels as the agent takes them. The agent grows if they call for it."""

    @abstractmethod
    def _check_inputs(self, inputs: Columns) -> None:
        """Refuse inputs that this model cannot take."""

    @abstractmethod
    def _adapt_to(self, task: int, rows: Rows) -> tuple[Floats, Floats]:
        """Begin or grow as checked rows call for. Return their inputs and labels for the loop."""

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
        return

    def _answer_one(self, task: int, t: Any, x: Any, y: Any = None, level: float = 0.9) -> Floats:
        """The answer to one row, in a buffer that the next call reuses."""
        if (quick := self._quick) is not None:
            label = math.nan if y is None else self._plain_label(y)
            status = quick.send(self._engine, self._names, task, t, x, label, level)
            if status == loop.DONE:
                return quick.answer
            if status == loop.DIVERGED:
                raise self._divergence()
        try:
            times = None if t is None else [t]
            inputs, labels = Columns.of_row("x", x), self._read_labels(y, 1, single=True)
            rows = self._check(task, times, inputs, labels, None)
        except InputError as error:
            raise InputError(error.cause) from None
        # A prediction that would start the stream, or give it an input, uses a copy.
        model = self if task == loop.STEP or self._predicts_in_place(rows) else self._scratch_copy()
        missed = self._missed
        try:
            answer = model._drive(task, rows, level)[0]
        except _OverdueError:
            answer = self._scratch_copy()._drive(loop.STEP, rows, level)[0]
        self._warn_of_missed(missed)
        if self._quick is None and self._timeline is not None and not self._stream.shared:
            sizes = self._inputs or 0, self._answer_size()
            self._quick = QuickRow(self._stream, self._timeline, *sizes)
        return answer  # type: ignore[no-any-return]

    def _scratch_copy(self) -> Self:
        """A copy for one prediction, which shares the snapshots' values, as those never change."""
        snapshots = self._engine.snapshots if self._inputs is not None else []
        return copy.deepcopy(self, {id(each.values): each.values for each in snapshots})

    def _answer_many(
        self, t: Any, inputs: Columns, Y: Any, known_at: Any, level: float = 0.9, **more: Any
    ) -> Floats:
        rows = self._rows_of(t, inputs, Y, known_at, **more)
        if not len(rows.times):
            return np.zeros((0, self._answer_size()))
        return self._drive(loop.STEP, rows, level)

    def _answer_late(self, t: Any, inputs: Columns, Y: Any, known_at: Any, **more: Any) -> Floats:
        """The same for rows from before the last, which are put in their places."""
        rows = self._rows_of(t, inputs, Y, known_at, late=True, **more)
        return self._backfill(rows, *self._adapt_to(loop.STEP, rows))

    def _rows_of(
        self, t: Any, inputs: Columns, Y: Any, known_at: Any, late: bool = False, **more: Any
    ) -> Rows:
        """`more` may give `weight`, `window`, `valid`, `sampled` and `devices`."""
        count = len(inputs.values)
        sampled, devices = more.pop("sampled", None), more.pop("devices", None)
        terms = self._terms(count, **more)
        labels = self._read_labels(Y, count, single=False, blank=terms.unlabelled)
        inputs.values[terms.stopped] = self._no_input
        rows = self._check(loop.STEP, t, inputs, labels, known_at, late)._replace(terms=terms)
        if sampled is not None:
            rows = rows._replace(sampled=rows.timeline.floats("sampled", sampled))
        if devices is not None:
            rows = rows._replace(devices=devices)
        return rows

    def _run(
        self, t: Any, X: Any, Y: Any, known_at: Any, level: float = 0.9, **more: Any
    ) -> Floats:
        missed = self._missed
        answers = self._answer_many(t, Columns.of_rows("X", X), Y, known_at, level, **more)
        self._warn_of_missed(missed)
        if len(answers) > 10 and self._stream.agent.needs_spacing and self.spacing is None:
            warnings.warn(
                "nothing is learned yet: every row has the same time, so the law's parameters "
                "have no unit; give `spacing`",
                RuntimeWarning,
                stacklevel=3,
            )
        return answers

    def _check(
        self, task: int, t: Any, inputs: Columns, labels: Any, known_at: Any, late: bool = False
    ) -> Rows:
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
        unsaid = np.full(count, math.nan), Terms.of(count), np.full(count, self._device)
        rows = Rows(timeline, times, inputs, labels, known, *unsaid)
        rows.check(math.nan if late else now)
        return rows

    def _predicts_in_place(self, rows: Rows) -> bool:
        """Whether these rows can be predicted by the model itself, with no copy of it."""
        return self._timeline is not None

    def _drive(self, task: int, rows: Rows, level: float) -> Floats:
        """Run the loop over checked rows, giving it what it asks for."""
        inputs, labels = self._adapt_to(task, rows)
        answers, count, terms = [], len(rows.times), rows.terms
        # A composite is learned from its window's rows, so the loop takes those first.
        composite = terms.windows > 0
        composite[composite] = ~np.isnan(labels[composite]).all(axis=1)
        plain = np.where(composite[:, None], math.nan, labels) if composite.any() else labels
        pauses = np.flatnonzero(composite | self._pauses_after(count)) + 1
        cuts = sorted({*range(0, count, _BATCH), *pauses.tolist(), count})
        for start, stop in pairwise(cuts):
            part = slice(start, stop)
            job = Job(
                task=task,
                level=level,
                times=rows.times[part],
                inputs=inputs[part],
                labels=plain[part],
                known_at=rows.known_at[part],
                sampled=rows.sampled[part],
                weights=terms.weights[part],
                stopped=terms.stopped[part].astype(int),
                devices=rows.devices[part],
                answers=np.empty((stop - start, self._answer_size())),
            )
            self._through(job)
            answers.append(job.answers)
            if composite[stop - 1]:
                self._add_composite(rows, stop - 1, labels[stop - 1])
        return np.concatenate(answers)

    def _pauses_after(self, count: int) -> Any:
        """After which of the next so many rows the loop must return to Python."""
        return False

    def _through(self, job: Job) -> None:
        while (status := self._engine.run(job)) != loop.DONE:
            if status == loop.OVERDUE:
                job.task = loop.PREDICT
                if self._engine.look_ahead(job):
                    return
                raise _OverdueError
            if status == loop.REACHED:
                placing.place_waiting(self._engine)
            elif status == loop.OUTGROWN:
                self._admit(job.inputs[job.done])
            else:
                raise self._divergence()

    def _backfill(self, rows: Rows, inputs: Floats, labels: Floats) -> Floats:
        terms, sampled = rows.terms, np.fmax(rows.sampled, rows.times)
        for x in inputs:
            self._admit(x)
        known_at = np.fmax(rows.known_at, rows.times)
        given = amend.Offers(rows.times, labels, sampled, known_at, terms.weights, terms.windows)
        late = backfill.LateRows(
            rows.times, inputs, terms.stopped.astype(float), rows.devices, given
        )
        with self._explaining_divergence():
            return backfill.insert(self._engine, late, self._answer_size())

    def _add_composite(self, rows: Rows, row: int, values: Floats) -> None:
        """Enter the label of the row that the loop has just taken."""
        t, known_at, sampled = rows.times[row], rows.known_at[row], rows.sampled[row]
        if not known_at > t:
            known_at = t if self._stream.shared else NOW
        terms = rows.terms.weights[row], rows.terms.windows[row]
        given = placing.OneLabel(values, t if math.isnan(sampled) else sampled, *terms)
        with self._explaining_divergence():
            number, device = self._stream.clock.rows - 1, int(rows.devices[row])
            placing.add(self._engine, number, given, known_at, device)

    @property
    def _missed(self) -> dict[str, int]:
        """How many labels were missed, by cause."""
        counts = [0] * len(CAUSES) if self._inputs is None else self._stream.ledger.missed.tolist()
        return dict(zip(CAUSES, counts, strict=True))

    def _warn_of_missed(self, before: dict[str, int]) -> None:
        if (missed := self._missed) != before:
            new = {cause: count - before[cause] for cause, count in missed.items()}
            warnings.warn("; ".join(missed_in_words(new, "`buffer`")), RuntimeWarning, stacklevel=3)

    @contextmanager
    def _explaining_divergence(self) -> Iterator[None]:
        """Give the engine's divergence this model's row and advice."""
        try:
            yield
        except DivergenceError:
            raise self._divergence() from None

    def _divergence(self) -> DivergenceError:
        row = self._stream.clock.rows
        return DivergenceError(
            f"the weights diverged at row {row} under {self._law or 'the default law'}; "
            "a larger mass, damping or friction, or smaller inputs and labels, would steady them",
            row,
        )

    def _reach_for(self, agent: Agent) -> Reach:
        return Reach.of(self._buffer, agent.note_count, agent.feature_count, halved=False)


def missed_in_words(missed: dict[str, int], buffer: str) -> list[str]:
    """A phrase for each cause for which labels were missed, given the name of the buffer."""
    causes = {
        "too_late": f"came after its rows had been let go, which is after {USUAL_REACH} by "
        f"default; a larger {buffer} keeps more",
        "before_first_row": "was sampled before the first row",
        "no_room": f"found too many others waiting; a larger {buffer} keeps more",
    }
    return [
        f"{'a label was' if count == 1 else f'{count:,} labels were'} not learned, as "
        f"{'it' if count == 1 else 'each'} {causes[cause]}"
        for cause, count in missed.items()
        if count
    ]
