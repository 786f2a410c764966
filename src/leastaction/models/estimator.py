"""What `Regressor` and `Classifier` share: they build their networks to fit the stream."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from leastaction import checks
from leastaction.archive.schema import Record
from leastaction.codes import are_codes
from leastaction.engine import loop
from leastaction.engine.agent import Agent
from leastaction.engine.amend import Changes
from leastaction.engine.clock import LAST_RUNNING, LAST_TIME
from leastaction.engine.engine import Engine
from leastaction.engine.loop import Job, Stream
from leastaction.engine.reach import Reach
from leastaction.errors import InputError, suggestion
from leastaction.laws.green.law import Green
from leastaction.laws.law import Law
from leastaction.mixture.agents import Headed
from leastaction.mixture.flags import FLAGS
from leastaction.mixture.head import Head
from leastaction.mixture.inputs.features import CheckedFeatures
from leastaction.mixture.members.fits import Fits
from leastaction.mixture.recipe import Recipe
from leastaction.models import sizes
from leastaction.models.answers import Answers
from leastaction.models.arguments.columns import Columns
from leastaction.models.arguments.knowledge import Knowledge
from leastaction.models.arguments.rows import Rows
from leastaction.models.model import Model
from leastaction.models.questions.effects import NO_EFFECT, Effect, effects
from leastaction.models.saving.settings import law_of, recipe_of, recipe_record
from leastaction.models.statuses import Assessment, in_words
from leastaction.native.state import Floats, Ints, inherit


class Estimator(Model):
    """A model that scales its inputs online, and fills in missing ones.

    Named inputs may appear or vanish at any row. `Regressor` describes the arguments.
    """

    _agent_kind: type[Headed]
    _binary: bool
    _blank_answer: int  # the length of an answer before the first row
    _room = 0  # how many devices it has room for, if they share it
    _knowledge = Knowledge()

    def __init__(
        self,
        law: Law | None = None,
        *,
        hidden: Sequence[int] | None = None,
        spacing: float | None = None,
        seed: int = 0,
        buffer: int | None = None,
    ) -> None:
        super().__init__(law, spacing, buffer)
        widths = sizes.checked_hidden(hidden)
        if hidden is not None and isinstance(law, Green):
            raise InputError("Green() has no network, so hidden does not go with it")
        self._recipe = Recipe.of(law, widths, checks.whole("seed", seed, 0), self._binary)
        sizes.check_model(self._recipe, 1, 1, None)

    def __repr__(self) -> str:
        given = {"law": self._law, "hidden": self._recipe.hidden}
        settings = (f"{name}={value!r}" for name, value in given.items() if value is not None)
        return f"{type(self).__name__}({', '.join(settings)})"

    @property
    def counts(self) -> dict[str, int]:
        counts = super().counts
        if self._inputs is not None:
            heads = self._agent.answering
            counts["wild_labels"] = sum(head.wild + head.fits.faint() for head in heads)
            counts["wild_inputs"] = self._features.wild
        return counts

    def assess(self, x: Any, t: Any = None, level: float = 0.9) -> Assessment:
        """A row's prediction and interval, with its status and the reason. It changes nothing.

        The status is `ok`, `untrained`, `missing`, `frozen`, `suspect`, `novel` or `stale`.
        """
        task = loop.PRESENT if t is None else loop.PREDICT
        return self._assessment(self._answer_one(task, t, x, None, checked_level(level)))

    def forecast(
        self, horizon: Any, changes: Mapping[Any, Any] | None = None, level: float = 0.9
    ) -> Assessment:
        """What `assess` would say so long after the last row. It changes nothing.

        Each input is held at its last value, or from that row on at the one in `changes`, which
        must also give any input that is derived from a changed one. The interval allows for how
        far the inputs usually move in that time. What a ramp now holds back is held back here too.
        """
        length = checks.positive("horizon", horizon, or_zero=True)
        if length is None or not self._progress()[0]:
            raise InputError("a forecast needs a horizon, and a row to start from")
        job = Job(
            task=loop.FORECAST,
            level=checked_level(level),
            horizon=length,
            inputs=self._changes({} if changes is None else changes)[None],
            devices=np.array([self._device]),
            answers=np.full((1, self._answer_size()), np.nan),
        )
        own = self._stream.clock.devices[self._device]
        if own[LAST_RUNNING] == own[LAST_TIME]:  # or else the plant is stopped
            loop.run(self._stream, job)
        return self._assessment(self._allowing_for_moves(job))

    def _changes(self, changes: Mapping[Any, Any]) -> Floats:
        """A row with the new values, and NaN for the other inputs."""
        if not isinstance(changes, Mapping):
            raise InputError(f"changes must map inputs to their new values, not {changes!r}")
        names, row = self._input_names, np.full(self._inputs or 0, np.nan)
        if behind := self._knowledge.left_behind(changes):
            name, source = behind[0]
            raise InputError(f"{name!r} is derived from {source!r}, so give its new value too")
        for name, value in _with_categories(changes, names).items():
            if name not in names:
                raise InputError(f"{name!r} is no input; {suggestion(name, names)}")
            if names.index(name) in self._features.idle or name in self._knowledge.dropped:
                raise InputError(f"the model does without {name!r}, so it cannot follow a change")
            given = Columns.of_row(f"the new value of {name!r}", [value]).values
            if given.size != 1 or np.isnan(given).any() or are_codes(given).any():
                raise InputError(f"the new value of {name!r} must be a reading, not {value!r}")
            row[names.index(name)] = given.item()
        return row

    def _allowing_for_moves(self, job: Job) -> Floats:
        """The answer of a forecast, in which the inputs were held."""
        answer: Floats = job.answers[0]
        return answer

    @property
    def _input_names(self) -> Sequence[Hashable]:
        """Their column numbers, if they have no names."""
        return self._names or range(self._inputs or 0)

    def _assessment(self, answer: Floats) -> Assessment:
        status, reason = self._in_words(answer[None])
        return Assessment(self._one(answer), *self._ends(answer), status[0], reason[0])

    @abstractmethod
    def _ends(self, answer: Floats) -> tuple[Any, Any]:
        """The lower and upper ends of one answer's interval."""

    def _in_words(self, answers: Floats) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each answer's status and reason."""
        columns = self._features.columns.tolist() if self._inputs is not None else []
        names = [self._names[at] if self._names else f"input {at}" for at in columns]
        return in_words(answers[:, -FLAGS:], names)

    def explain(self) -> dict[Any, Any]:
        """What each input does to the model's answer, by the input's name or column number.

        An input has a `gain`, the lasting change of the target for a lasting change of 1 in it,
        with the 90% interval `low` to `high`. Its `delay` is the mean time by which the target
        follows it, which is about a `dead_time` and then a first-order `lag`. Its `share` is its
        part in the prediction's movement. With several targets, or with classes, the result has
        one such dictionary for each of them.
        """
        said = {
            target: {name: effect.figures() for name, effect in each.items()}
            for target, each in self._effects().items()
        }
        return said[None] if list(said) == [None] else said

    def _effects(self) -> dict[Hashable, dict[Hashable, Effect]]:
        """Each input's effect on each target or class. A lone target with no name is None."""
        if not self._recipe.fits:
            raise InputError(
                "only a model with the Green law can explain itself: that is Green() or the default"
            )
        heads = self._agent.leading if self._inputs is not None else ()
        found = [
            effects(self._stream, k, cast(Fits, head.fits).process, self._device)
            for k, head in enumerate(heads)
        ]
        if all(each is None for each in found):
            raise InputError("there is nothing to explain until labels that differ are learned")
        names = self._input_names
        return {
            target: dict.fromkeys(names, NO_EFFECT)
            | {
                names[column]: effect.scaled(factor)
                for column, effect in zip(self._features.columns, found[k] or [], strict=False)
            }
            for target, (k, factor) in self._heads_by_target().items()
        }

    @abstractmethod
    def _heads_by_target(self) -> dict[Hashable, tuple[int, float]]:
        """For each target or class, its head, and its change when that head's changes by 1."""

    def _answer_size(self) -> int:
        return self._blank_answer if self._inputs is None else self._agent.answer_size

    @property
    def _agent(self) -> Headed:
        return cast(Headed, self._stream.agent)

    @property
    def _features(self) -> CheckedFeatures:
        return cast(CheckedFeatures, self._stream.features)

    @abstractmethod
    def _restore_targets(self, record: Record) -> None:
        """Take the targets or classes of a record, and grow the agent to fit."""

    @abstractmethod
    def _returned(self, answers: Floats, more: bool, status: bool) -> Any:
        """What `run` returns: with `more`, intervals or probabilities too."""

    @abstractmethod
    def _many(self, answers: Floats) -> Answers:
        """The agent's answers to many rows, by name."""

    def _reach_for(self, agent: Agent) -> Reach:
        seen = cast(Headed, agent).heads[0].inputs * self._recipe.seen
        return Reach.of(self._buffer, agent.note_count, seen, halved=True)

    @abstractmethod
    def _heads_for(self, labels: Any) -> int:
        """How many heads the agent needs once it has had these labels."""

    def _check_size(self, inputs: int, labels: Any) -> None:
        """Refuse to grow too large for so many inputs and these labels."""
        heads = max(self._heads_for(labels), 1)
        if self._inputs is None or inputs > self._inputs or heads > len(self._agent.heads):
            sizes.check_model(self._recipe, inputs, heads, self._buffer)

    def _check(
        self, task: int, t: Any, inputs: Columns, labels: Any, known_at: Any, late: bool = False
    ) -> Rows:
        rows = super()._check(task, t, inputs, labels, known_at, late)
        names = {*(self._names or ()), *(inputs.names or ())}
        self._check_size(len(names) or inputs.values.shape[1], labels)
        if self._inputs is None and len(inputs.values):
            self._knowledge.check_inputs(inputs.names or range(inputs.values.shape[1]))
        return rows

    def _check_inputs(self, inputs: Columns) -> None:
        if self._inputs is None:
            return
        if self._names is None or inputs.names is None:
            if (found := inputs.values.shape[1]) != self._inputs:
                raise InputError(f"a row must have {self._inputs} inputs, not {found}")
        elif (
            self._recipe.has_fixed_inputs
            and (name := inputs.first_unknown(self._names)) is not None
        ):
            raise InputError(
                f"the law has a value for each weight, so it cannot take the new input "
                f"{name!r}; {suggestion(name, self._names)}"
            )

    def _predicts_in_place(self, rows: Rows) -> bool:
        if not super()._predicts_in_place(rows):
            return False
        if self._names and not set(rows.inputs.names or ()) <= set(self._names):
            return False
        return bool(np.isnan(self._arranged(rows.inputs)[:, self._features.idle]).all())

    def _adapt_to(self, task: int, rows: Rows) -> tuple[Floats, Floats]:
        inputs = rows.inputs
        if self._inputs is None:
            present = ~np.isnan(inputs.values[0]) | self._recipe.has_fixed_inputs
            self._names = inputs.names
            self._begin(np.flatnonzero(present).tolist(), present.size)
        elif self._names is not None and inputs.names not in (None, self._names):
            self._have_names(inputs.names)
        self._timeline = rows.timeline
        labels = self._encode(rows.labels)
        return self._arranged(inputs), labels

    def _exclude(self, start: float, end: float) -> Changes:
        """The stretch is remembered as far as there have been rows, for those that come late."""
        changes, known = super()._exclude(start, end), self._knowledge
        if start <= (now := self._progress()[1]):
            stretch = start, min(end, float(now)), self._device
            self._knowledge = known.changed(excluded=dict.fromkeys([*known.excluded, stretch]))
        return changes

    def _backfill(self, rows: Rows, inputs: Floats, labels: Floats) -> Floats:
        gone = self._knowledge.are_excluded(rows.times, rows.devices)
        rows = rows._replace(terms=rows.terms._replace(stopped=rows.terms.stopped | gone))
        inputs, labels = (np.where(gone[:, None], np.nan, x) for x in (inputs, labels))
        return super()._backfill(rows, inputs, labels)

    def _have_names(self, more: Sequence[Hashable]) -> None:
        self._names = tuple(dict.fromkeys([*(self._names or ()), *more]))
        if len(self._names) > (self._inputs or 0):
            self._inputs, self._quick = len(self._names), None
            self._features.idle = np.setdiff1d(np.arange(self._inputs), self._features.columns)
            self._engine.have_inputs(self._inputs)

    def _arranged(self, inputs: Columns) -> Floats:
        return inputs.arranged(self._names) if self._names else inputs.values

    def _begin(self, columns: list[int], width: int) -> None:
        """Start the stream, with these of a row's columns for inputs."""
        recipe = self._recipe
        features = CheckedFeatures.of(columns, width, recipe.lags)
        agent = self._agent_kind.of(recipe, [Head.of(recipe, len(columns), self._binary)], 1)
        stream = Stream.of(features, agent, self._spacing, width)
        blank = partial(self._agent_kind.blank, recipe=recipe)
        self._engine = Engine(stream, blank, self._reach_for(agent))
        self._inputs, stream.shared = width, recipe.shared
        self._have_devices(self._room)
        self._tell()

    def _know(self, knowledge: Knowledge) -> None:
        """Go by this from now on. Labels that a correction could reach are learned again by it."""
        if knowledge.inputs and not self._recipe.fits:
            raise InputError("a base and signs need the Green law: that is Green() or the default")
        if self._inputs is not None:
            knowledge.check_inputs(self._input_names)
        self._knowledge, self._quick = knowledge, None
        if self._inputs is not None:
            before = [head.reader.roles.tolist() for head in self._agent.heads]
            self._tell()
            self._engine.forget_work()
            if before != [head.reader.roles.tolist() for head in self._agent.heads]:
                with self._explaining_divergence(), self._engine.editing():
                    self._engine.replay(self._stream.ledger.first_open, -1)

    def _tell(self) -> None:
        """Give the stream what the user has said, in the shape that it now has."""
        inputs = [self._input_names[column] for column in self._features.columns.tolist()]
        names = self._head_names()
        for k, head in enumerate(self._agent.heads):
            spare, number = divmod(k, len(names))
            head.tell(self._knowledge.roles(number, names[number], inputs, bool(spare)))
        self._fit_ramp()

    def _head_names(self) -> Sequence[Hashable]:
        return range(len(self._agent.heads))

    def _have_devices(self, room: int) -> None:
        """Have room for this many devices that share the model."""
        self._room = room
        if room and self._inputs is not None:
            for part in self._stream.clock, self._features, self._agent:
                part.have_devices(room)
            self._fit_ramp()
            self._engine.forget_work()

    def _fit_ramp(self) -> None:
        stream = self._stream
        sizes = len(stream.clock.devices), stream.record.size, stream.agent.label_count
        stream.ramp.fit(self._knowledge.ramp, *sizes)

    def _admit(self, x: Floats) -> None:
        idle = self._features.idle
        if idle.size and (more := idle[~np.isnan(x[idle])]).size:
            self._add_inputs(more)

    def _add_inputs(self, more: Ints) -> None:
        """Have a further input for each of these columns."""
        old, recipe = self._features, self._recipe
        columns = [*old.columns, *more]
        asleep = [not head.history.count for head in self._agent.heads]
        self._grow(lambda agent: agent.add_inputs(recipe, len(columns), asleep), lasting=True)
        new = CheckedFeatures.of(columns, self._inputs or 0, recipe.lags)
        new.have_devices(old.elapsed.size)
        self._stream.features = inherit(new, old)
        self._tell()

    def _grow(self, change: Callable[[Any], None], *, lasting: bool = False) -> None:
        self._engine.grow(change, lasting=lasting)
        self._engine.have_reach(self._reach_for(self._agent))
        self._quick = None

    def _record(self) -> Record:
        shape = None
        if self._inputs is not None:
            units = [head.units for head in self._agent.heads]
            shape = {"width": self._inputs, "columns": self._features.columns, "units": units}
        return super()._record() | {
            "room": self._room,
            "knowledge": self._knowledge.record(),
            "recipe": recipe_record(self._recipe),
            "shape": shape,
        }

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        law, shape = record["law"] and law_of(record["law"]), record["shape"]
        model = cls(law, spacing=record["spacing"], buffer=record["buffer"])
        model._recipe = recipe_of(record["recipe"], law)
        model._room, model._names = record["room"], record["names"]
        model._knowledge = Knowledge.of_record(record["knowledge"])
        if record["room"] < 0 or (record["room"] > 0) != model._recipe.shared:
            raise ValueError("its devices do not fit the model")
        if shape is not None:
            if model._room and model._room != len(record["state"]["clock"]["devices"]):
                raise ValueError("its devices do not fit its clock")
            columns = shape["columns"].tolist()
            if not set(columns) <= set(range(shape["width"])):
                raise ValueError("an input has no column")
            sizes.check_model(model._recipe, len(columns), len(shape["units"]), None)
            model._begin(columns, shape["width"])
            model._restore_targets(record)
            model._agent.heads = tuple(
                head
                if head.units == units
                else Head.of(model._recipe, len(columns), head.binary, units)
                for head, units in zip(model._agent.heads, shape["units"], strict=True)
            )
            model._have_devices(model._room)
            model._tell()
        return model._restore(record)


def _with_categories(changes: Mapping[Any, Any], names: Sequence[Hashable]) -> dict[Any, Any]:
    """A column of categories gives inputs such as `grade=A`, which change together."""
    found: dict[Any, Any] = {}
    for column, value in changes.items():
        own = [x for x in names if column not in names and str(x).startswith(f"{column}=")]
        if own and (chosen := f"{column}={value}") not in own:
            raise InputError(f"{column!r} has never been {value!r}; {suggestion(chosen, own)}")
        found |= {x: float(x == chosen) for x in own} or {column: value}
    return found


def checked_level(level: float) -> float:
    """The share of the labels that an interval is to hold."""
    if not (isinstance(level, float) and 0 < level < 1):
        raise InputError(f"level must be a probability between 0 and 1, not {level!r}")
    return level
