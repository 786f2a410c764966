"""The interface between a model and the packages above it.

Whatever a model shows without an underscore is promised to users for good. So what only fleets,
runs, reports and front ends need is here, and they reach into no model themselves.
"""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.engine import amend, backfill, finding, placing
from leastaction.engine.amend import Changes
from leastaction.engine.backfill import BEYOND, NEW, OTHER, SEEN
from leastaction.engine.ledger import LABELS, OWNER, SAMPLED, TURN, WEIGHT, WINDOW
from leastaction.engine.reach import USUAL_REACH
from leastaction.engine.records import LABELLED, STOPPED, TIME
from leastaction.errors import InputError, suggestion
from leastaction.laws.law import Law
from leastaction.models import sizes
from leastaction.models.answers import Answers
from leastaction.models.arguments.columns import Columns, Names
from leastaction.models.arguments.knowledge import Knowledge, of_target
from leastaction.models.arguments.timeline import Timeline
from leastaction.models.classifier import Classifier
from leastaction.models.estimator import Estimator, checked_level
from leastaction.models.model import Model, missed_in_words
from leastaction.models.questions.effects import Effect
from leastaction.models.regressor import Regressor
from leastaction.native.state import Floats, Ints, kept_fields

__all__ = [
    "BEYOND",
    "NEW",
    "OTHER",
    "SEEN",
    "Changes",
    "Effect",
    "Handle",
    "HeldLabel",
    "Knowledge",
    "MadeWith",
    "SampleStanding",
    "labelled",
    "missed_in_words",
]


class MadeWith(NamedTuple):
    """What a `Regressor` or a `Classifier` was made with."""

    parameters: dict[str, Any]  # those of the law that were given
    hidden: list[int] | None
    spacing: float | None
    seed: int


class SampleStanding(NamedTuple):
    """What a model has for one sample time."""

    has_row: bool  # the last at or before that time is near it, and is held exactly or coarsely
    beyond: bool  # that time is before all the rows that are held, so none can come for it
    stopped: bool  # that row was
    has_label: bool
    settled: bool  # that label is too old to be taken back


class HeldLabel(NamedTuple):
    """One target's label, as a model has it."""

    value: Any  # a number or a class
    weight: float
    window: float  # 0 unless it is a composite


class Handle:
    """One model, as the rest of the library sees it. A handle holds nothing else."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def has_rows(self) -> bool:
        """Whether the model has seen a row."""
        return self.rows > 0

    @property
    def rows(self) -> int:
        """How many rows the model has seen. It costs less than `counts`."""
        return self.model._progress()[0]

    @property
    def all_rows(self) -> int:
        """The same, with the rows of the other devices that share the model."""
        return Model._progress(self.model)[0]

    @property
    def shares(self) -> bool:
        """Whether devices share the model, of which this may be one device's view."""
        return self.room > 0

    @property
    def room(self) -> int:
        """For how many devices that share it the model has room."""
        return self.model._room if isinstance(self.model, Estimator) else 0

    def have_room(self, devices: int) -> None:
        """Have room for at least this many."""
        if devices > self.room:
            self.estimator._have_devices(devices)

    @property
    def device(self) -> int:
        """The number of the device whose view this is."""
        return self.model._device

    @property
    def law(self) -> Law | None:
        """The law of any model, or None for the default mixture."""
        return self.model._law

    @property
    def timeline(self) -> Timeline:
        """How the user's times become the floats of the model's clock."""
        return self.model._timeline or Timeline()

    @property
    def now(self) -> float:
        """The last row's time on the model's clock, or NaN before the first."""
        return self.model._progress()[1]

    @property
    def all_now(self) -> float:
        """The same, with the rows of the other devices that share the model."""
        return Model._progress(self.model)[1]

    @property
    def input_names(self) -> Names | None:
        """The inputs' names, if the rows have given any."""
        return self.model._names

    @property
    def target_count(self) -> int | None:
        """How many numbers a `Regressor` predicts, once a label has shown that."""
        return self.model._targets if isinstance(self.model, Regressor) else None

    @property
    def target_names(self) -> Names | None:
        """The names of a `Regressor`'s targets, if the labels have given any."""
        return self.model._target_names if isinstance(self.model, Regressor) else None

    @property
    def classes(self) -> list[Any] | None:
        """A `Classifier`'s classes, and None for any other model."""
        return self.model.classes if isinstance(self.model, Classifier) else None

    @property
    def settings(self) -> MadeWith:
        """The arguments of a `Regressor` or a `Classifier`."""
        model = self.estimator
        law, recipe = model._law, model._recipe
        parameters = law._settings() if law else {}
        return MadeWith(parameters, recipe.hidden, model._spacing, recipe.seed)

    @property
    def knowledge(self) -> Knowledge:
        """What a model has been told."""
        return self.model._knowledge if isinstance(self.model, Estimator) else Knowledge()

    def tell(self, **given: Any) -> None:
        """Change some of that, and keep what was learned."""
        knowledge = self.knowledge.changed(**given)
        of_targets = replace(knowledge, dropped=(), derived={}, excluded=())
        if self.classes is not None and of_targets != Knowledge():
            raise InputError(f"{', '.join(given)}: only a target of numbers can have that")
        self.estimator._know(knowledge)

    def are_excluded(self, t: Any) -> NDArray[np.bool_]:
        """Which of these times lie in a stretch that `exclude` has left out."""
        return self.knowledge.are_excluded(self.timeline.floats("t", t), self.device)

    def bases(self, targets: int) -> list[Any]:
        """Each target's base, or None."""
        names = self.target_names or range(targets)
        return [of_target(self.knowledge.base, k, name) for k, name in enumerate(names)]

    def add_inputs(self, names: Sequence[Hashable]) -> None:
        """Know these too, as inputs that have had no value yet."""
        if self.input_names is not None:
            model = self.estimator
            model._check_inputs(Columns(np.zeros((0, len(names))), tuple(names)))
            model._have_names(tuple(names))

    def rename(self, names: Mapping[Any, Hashable]) -> None:
        """Give some inputs new names."""
        model, old = self.estimator, self.input_names or ()
        if model._inputs is not None:
            if unknown := [name for name in names if name not in old]:
                raise InputError(f"{unknown[0]!r} is no input; {suggestion(unknown[0], old)}")
            new = tuple(names.get(name, name) for name in old)
            if twice := [name for name in new if new.count(name) > 1]:
                raise InputError(f"the model would have two inputs named {twice[0]!r}")
            model._names = new or None
        model._knowledge = model._knowledge.renamed(names)

    @property
    def source(self) -> dict[str, Any] | None:
        """Plain values that a run keeps in the model's file: how it reads rows, and how far."""
        return self.model._source

    @source.setter
    def source(self, notes: dict[str, Any] | None) -> None:
        self.model._source = notes

    @property
    def can_explain(self) -> bool:
        """Whether the model has the Green law in it."""
        return isinstance(self.model, Estimator) and bool(self.model._recipe.fits)

    def within_bounds(self, values: Floats) -> Floats:
        """Values with a last axis of targets, kept within a `Regressor`'s bounds."""
        return self.model._within_bounds(values) if isinstance(self.model, Regressor) else values

    def size_with(self, inputs: int, heads: int) -> int:
        """About how many bytes a copy grows to with so many inputs, and targets or classes."""
        model = self.model
        if not isinstance(model, Estimator):
            fields = (getattr(*field) for field in kept_fields(model._stream.agent))
            past = sizes.size_of_past(model._engine.reach, model._inputs or 0, 0)
            agent = sum(np.asarray(field).nbytes for field in fields)
            return past + 3 * agent  # with its two snapshots
        return sizes.size_of(model._recipe, max(inputs, model._inputs or 0), heads, model.buffer)

    def effects(self) -> dict[Hashable, dict[Hashable, Effect]]:
        """Like `explain`, with each input's response, and always by target. None is a lone one."""
        return self.estimator._effects()

    def copy_on_floats(self) -> "Handle":
        """A copy of the model that takes times as its clock counts them, from `all_now` on."""
        twin = copy.deepcopy(self.model)
        twin._timeline = twin._timeline and Timeline()
        return Handle(twin)

    def answer(
        self,
        t: Any,
        X: Any,
        Y: Any,
        known_at: Any = None,
        *,
        names: Sequence[Hashable] | None = None,
        **more: Any,
    ) -> Answers:
        """Like `run`, with all that a `Regressor` or a `Classifier` has to say.

        `more` may give `weight`, `window` and `valid`, as `sampled` the time of each label's
        sample, where that is later than its row's, and the `devices` of a model that they share. A
        missed label is counted, with no warning.
        """
        model = self.estimator
        inputs = Columns.of_rows("X", X, names)
        return model._many(model._answer_many(t, inputs, Y, known_at, **more))

    def backfill(
        self, t: Any, X: Any, Y: Any, known_at: Any = None, *, names: Any = None, **more: Any
    ) -> Answers:
        """Like `answer`, for one or more rows that `compare` has found NEW.

        The model goes on as if they had come in their turn, and gives the answers that they would
        have had. Those of a row from before the reach of a correction are NaN, as a stopped row's.
        """
        model, inputs = self.estimator, Columns.of_rows("X", X, names)
        return model._many(model._answer_late(t, inputs, Y, known_at, **more))

    def run_devices(
        self, devices: Ints, t: Any, X: Any, Y: Any, known_at: Any, **options: Any
    ) -> Any:
        """Like `run` on a model that devices share, given the number of each row's device."""
        model = self.estimator
        more = options.pop("return_interval" if self.classes is None else "return_proba", False)
        status = options.pop("return_status", False)
        level = checked_level(options.pop("level", 0.9))
        answers = model._run(t, X, Y, known_at, level, devices=devices, **options)
        return model._returned(answers, more, status)

    @property
    def missed(self) -> dict[str, int]:
        """How many labels the model has missed, by cause. `missed_in_words` says them."""
        return self.model._missed

    @property
    def unplaced(self) -> int:
        """How many of the labels that wait do so for a row near their samples."""
        return self.model._stream.ledger.unplaced().size if self.all_rows else 0

    @property
    def unplaced_times(self) -> list[Any]:
        """The sample times of this device's labels among those, as `label` takes them."""
        if not self.all_rows:
            return []
        return list(map(self.timeline.given, np.unique(self._unplaced_samples()).tolist()))

    @property
    def nearness(self) -> float:
        """By how much a sample may be after its row."""
        return finding.nearness(self.model._engine, self.device)

    def beyond_in_words(self, t: Any, buffer: str) -> str:
        """Why no row is held as early as this time, given the name of the buffer."""
        engine = self.model._engine
        if self.model._sample_time(t) < engine.stream.ledger.records.began:
            return "is before the model's first row"
        if engine.reach.hard:
            return f"is before the rows that the model still holds; a larger {buffer} keeps more"
        return f"is before the rows that the model still holds, which go back {USUAL_REACH}"

    def are_unplaced(self, t: Any) -> NDArray[np.bool_]:
        """Which of these sample times have a label that waits for a row near it."""
        return np.isin(self.timeline.floats("t", t), self._unplaced_samples())

    def _unplaced_samples(self) -> Floats:
        ledger = self.model._stream.ledger
        waiting = ledger.entries[ledger.unplaced()]
        own: Floats = waiting[waiting[:, OWNER] == self.device, SAMPLED]
        return own

    @property
    def began(self) -> float:
        """The time on its clock of the first row that it had, of any device."""
        return float(self.model._stream.ledger.records.began)

    @property
    def first_exact(self) -> float:
        """The time on its clock from which a late row can be answered."""
        return self.model._engine.first_exact

    def compare(
        self, t: Any, X: Floats, names: Sequence[Hashable], loose: Sequence[Hashable] = ()
    ) -> Ints:
        """For rows from before the last, whether each is SEEN, OTHER, NEW or BEYOND.

        Only the inputs that both the model and the rows have are compared. In those that are
        `loose`, a missing value agrees with any other.
        """
        model = self.estimator
        places = {name: k for k, name in enumerate(model._names or names)}
        shared = [k for k, name in enumerate(names) if name in places]
        columns = np.array([places[names[k]] for k in shared], int)
        times = self.timeline.floats("t", t)
        free = np.array([places[name] for name in loose if name in places], int)
        return backfill.compare(model._engine, times, X[:, shared], columns, model._device, free)

    def revise(self, cells: Sequence[tuple[int, Any, Hashable, float]]) -> None:
        """Go on as if some rows had had other values, each given by device, time and input.

        Rows that are not held exactly stay as they are.
        """
        model, names = self.estimator, self.input_names or ()
        inputs = {names[column]: column for column in model._features.columns.tolist() if names}
        revised = [
            (device, model._sample_time(t), inputs[name], value)
            for device, t, name, value in cells
            if name in inputs
        ]
        with model._explaining_divergence():
            backfill.revise(model._engine, revised)

    def awaits_label(self, time: float) -> bool:
        """Whether the model holds exactly one row of this time on its clock, with no label."""
        recent = self.model._stream.ledger.records.recent
        own = recent[np.searchsorted(recent[:, TIME], time) :][:2]
        return int((own[:, TIME] == time).sum()) == 1 and not own[0, LABELLED]

    def sample(self, t: Any) -> SampleStanding:
        """What `label` or `retract` would find at this time."""
        engine, device, time = self.model._engine, self.model._device, self.model._sample_time(t)
        ledger = engine.stream.ledger
        row = placing.row_of(engine, finding.row_for(engine, time, device), time, device)
        turns = ledger.entries[finding.entries_at(engine, time, device), TURN]
        stopped, settled = row is not None and row[STOPPED] > 0, (turns < ledger.first_open).any()
        beyond = time < engine.earliest
        return SampleStanding(row is not None, beyond, bool(stopped), turns.size > 0, bool(settled))

    def labels_at(self, t: Any) -> dict[int, HeldLabel]:
        """The labels of a sample time, by the place of their target."""
        model, classes, found = self.model, self.classes, {}
        places = finding.entries_at(model._engine, model._sample_time(t), model._device)
        for entry in model._stream.ledger.entries[places].tolist():
            for target, number in enumerate(entry[LABELS:]):
                if not np.isnan(number):
                    value = number if classes is None else classes[int(number)]
                    found[target] = HeldLabel(value, entry[WEIGHT], entry[WINDOW])
        return found

    def check_terms(self, rows: int, weight: Any, window: Any) -> None:
        """Refuse weights or windows that the model would refuse."""
        self.model._terms(rows, weight, window)

    def label(self, t: Any, y: Any, weight: Any, window: Any) -> Changes:
        """Like the model's own, but what that would warn of is counted."""
        return self.model._label(t, y, weight, window)

    def reconcile_rows(
        self,
        t: Any,
        Y: NDArray[Any],
        known_at: Any,
        weight: Any = None,
        window: Any = None,
        retracting: bool = True,
    ) -> Changes:
        """Take these as the labels of rows that the model has seen, with a blank for no label.

        A label that differs is replaced, a new one waits until `known_at`, and one that has gone
        is retracted if `retracting`. Labels that were given by `label` are left alone.
        """
        times, engine, device = self.timeline.floats("t", t), self.model._engine, self.model._device
        rows = finding.rows_of(engine, times, device)
        # A table may begin in the midst of rows that share a time, and those are not left out.
        between = np.isnan(rows) & (times > max(engine.first_exact, times[0]))
        complete = None if retracting else (np.inf, -np.inf)
        changes = self._reconcile(rows, times, Y, known_at, complete, (weight, window))
        return changes._replace(no_row=int(labelled(Y)[between].sum()))

    def reconcile_results(
        self,
        t: Any,
        Y: NDArray[Any],
        known_at: Any,
        since: Any,
        weight: Any = None,
        window: Any = None,
    ) -> Changes:
        """The same for a lab's results in order of time, each for the last row at or before it.

        A row takes its first result for each target. The results are all that there are from the
        time `since`, so a label from then on that they lack is retracted. With None, none is.
        """
        times = self.timeline.floats("t", t)
        first = np.inf if since is None else float(self.timeline.floats("since", [since])[0])
        engine, device = self.model._engine, self.model._device
        rows = finding.first_labelled(engine, finding.rows_for(engine, times, device), device)
        return self._reconcile(rows, times, Y, known_at, (first, self.now), (weight, window))

    def _reconcile(
        self,
        rows: Floats,
        times: Floats,
        Y: NDArray[Any],
        known_at: Any,
        complete: tuple[float, float] | None,
        weight_and_window: tuple[Any, Any],
    ) -> Changes:
        model, found = self.model, ~np.isnan(rows)
        terms = model._terms(len(rows), *weight_and_window)
        labels = np.zeros((0, model._stream.agent.label_count))
        if found.any():
            Y = Y[found, 0] if Y.shape[1:] == (1,) else Y[found]
            labels = model._encode(
                model._read_labels(Y, len(Y), single=False, blank=terms.unlabelled[found])
            )
        known = np.fmax(self.timeline.floats("known_at", known_at), times)
        given = amend.Offers(
            rows[found],
            labels,
            times[found],
            known[found],
            terms.weights[found],
            terms.windows[found],
        )
        return amend.reconcile(model._engine, given, complete, model._device)

    @property
    def estimator(self) -> Estimator:
        """The model, which must be a `Regressor` or a `Classifier`."""
        if not isinstance(self.model, Estimator):
            raise TypeError(f"only a Regressor or a Classifier can do this, not {self.model!r}")
        return self.model


def labelled(Y: NDArray[Any]) -> NDArray[np.bool_]:
    """For each row and target, whether there is a label."""
    present: NDArray[np.bool_] = np.not_equal(Y, np.array(None)) if Y.ndim == 1 else ~np.isnan(Y)
    return present[:, None] if Y.ndim == 1 else present
