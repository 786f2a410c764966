"""What `Regressor` and `Classifier` share: they build their networks to fit the stream."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from leastaction import checks
from leastaction.engine.loop import Stream
from leastaction.errors import InputError, suggestion
from leastaction.laws.law import Law
from leastaction.mixture.agents import Scaled
from leastaction.mixture.head import MEMBERS, Head
from leastaction.mixture.recipe import Recipe
from leastaction.mixture.senses import Senses
from leastaction.models.answers import Answers
from leastaction.models.columns import Columns
from leastaction.models.model import Model
from leastaction.models.rows import Rows
from leastaction.native.state import Floats


class Estimator(Model):
    """A model that scales its inputs online, and fills in missing ones.

    Named inputs may appear or vanish at any row.

    Args:
        law: how the weights of a single network move. Left out, the model is a mixture of
            networks under the Riccati law, with a memory of the inputs.
        hidden: the sizes of the hidden layers, which are of tanh units.
        spacing: τ, the nominal time between rows. Left out, it is measured from the stream.
        seed: for the first weights.
        buffer: how many rows, and how many labels, may wait for each other.
    """

    _agent: Scaled
    _binary: bool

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
        if hidden is not None and np.ndim(hidden) != 1:
            raise InputError(f"hidden must list the layers' sizes, such as [32], not {hidden!r}")
        widths = None if hidden is None else [checks.whole("hidden", n, 1) for n in hidden]
        self._recipe = Recipe(law, widths, checks.whole("seed", seed, 0))

    def __repr__(self) -> str:
        given = {"law": self._law, "hidden": self._recipe.hidden}
        settings = (f"{name}={value!r}" for name, value in given.items() if value is not None)
        return f"{type(self).__name__}({', '.join(settings)})"

    @abstractmethod
    def _new_agent(self, **shared: object) -> Scaled:
        """An agent with one head, given the fields that both kinds have."""

    @abstractmethod
    def _many(self, answers: Floats) -> Answers:
        """The agent's answers to many rows, by name."""

    @property
    def _has_fixed_inputs(self) -> bool:
        return self._law is not None and not self._law._fits_any_network()

    def _check_inputs(self, inputs: Columns) -> None:
        if self._inputs is None:
            return
        if self._names is None or inputs.names is None:
            if (found := inputs.values.shape[1]) != self._inputs:
                raise InputError(f"a row must have {self._inputs} inputs, not {found}")
        elif self._has_fixed_inputs:
            for name in set(inputs.names) - set(self._names):
                raise InputError(
                    f"the law has a value for each weight, so it cannot take the new input "
                    f"{name!r}; {suggestion(name, self._names)}"
                )

    def _is_settled(self, rows: Rows) -> bool:
        if not super()._is_settled(rows):
            return False
        if self._names and not set(rows.inputs.names or ()) <= set(self._names):
            return False
        return bool(np.isnan(self._arranged(rows.inputs)[:, self._agent.senses.idle]).all())

    def _feed(self, task: int, rows: Rows, level: float) -> Floats:
        inputs = rows.inputs
        if self._inputs is None:
            present = ~np.isnan(inputs.values[0]) | self._has_fixed_inputs
            self._begin(np.flatnonzero(present).tolist(), present.size)
            self._names = inputs.names
        elif self._names is not None and inputs.names not in (None, self._names):
            self._names = tuple(dict.fromkeys(self._names + inputs.names))
            if len(self._names) > self._inputs:
                self._inputs, self._quick = len(self._names), None
                senses = self._agent.senses
                senses.idle = np.setdiff1d(np.arange(self._inputs), senses.columns)
        self._timeline = rows.timeline
        labels = self._encode(rows.labels)
        return self._drive(task, rows.times, self._arranged(inputs), labels, rows.known_at, level)

    def _arranged(self, inputs: Columns) -> Floats:
        return inputs.arranged(self._names) if self._names else inputs.values

    def _begin(self, columns: list[int], width: int) -> None:
        """Start the stream, with these of a row's columns for inputs."""
        senses = Senses.of(columns, width, self._recipe.memories)
        head = Head.of(self._recipe, len(columns), self._binary)
        self._agent = self._new_agent(
            needs_spacing=head.members[0].needs_spacing,
            label_count=1,
            feature_count=senses.traces.size,
            note_count=MEMBERS + len(head.members),
            senses=senses,
            heads=(head,),
        )
        self._stream = Stream.of(self._agent, self._spacing, self._buffer_for(self._agent))
        self._inputs = width

    def _admit(self, x: Floats) -> None:
        agent, before, old = self._agent, self._agent.parts, self._agent.senses
        columns = [*old.columns, *old.idle[~np.isnan(x[old.idle])]]
        agent.senses = Senses.of(columns, x.size, self._recipe.memories)
        agent.senses.inherit(old)
        agent.heads = tuple(head.widened(self._recipe, len(columns)) for head in agent.heads)
        agent.feature_count = agent.senses.traces.size
        self._stream.widen(before)
        self._stream.limit(self._buffer_for(agent))

    def _grow_heads(self, heads: int, labels: int) -> None:
        """Have this many heads, and records with this many labels."""
        agent, before, inputs = self._agent, self._agent.parts, self._agent.senses.columns.size
        new = [Head.of(self._recipe, inputs, self._binary) for _ in range(len(agent.heads), heads)]
        agent.note_count += len(new) * agent.note_count // len(agent.heads)
        agent.heads, agent.label_count = (*agent.heads, *new), labels
        self._stream.widen(before)
        self._stream.limit(self._buffer_for(agent))
        self._quick = None
