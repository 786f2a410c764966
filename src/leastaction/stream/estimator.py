"""What `Regressor` and `Classifier` share: they build their networks to fit the stream."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from leastaction import checks
from leastaction.errors import InputError, suggestion
from leastaction.laws.constrained import Constrained
from leastaction.laws.law import Law
from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.stream.agents import Scaled
from leastaction.stream.answers import Answers
from leastaction.stream.columns import Columns
from leastaction.stream.head import NOTES, Head
from leastaction.stream.loop import Stream
from leastaction.stream.model import Model, Rows
from leastaction.stream.senses import Senses


class Estimator(Model):
    """A model that scales its inputs online, and fills in missing ones.

    Args:
        law: how the weights move. Left out, it is chosen for you.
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
        self._hidden = None if hidden is None else [checks.whole("hidden", n, 1) for n in hidden]
        self._seed = checks.whole("seed", seed, 0)

    def __repr__(self) -> str:
        given = {"law": self._law, "hidden": self._hidden}
        settings = (f"{name}={value!r}" for name, value in given.items() if value is not None)
        return f"{type(self).__name__}({', '.join(settings)})"

    @abstractmethod
    def _new_agent(self, **shared: object) -> Scaled:
        """An agent with one head, given the fields that both kinds have."""

    @abstractmethod
    def _many(self, answers: Floats) -> Answers:
        """The agent's answers to many rows, by name."""

    def _new_head(self, inputs: int) -> Head:
        sizes = [inputs, *([16] if self._hidden is None else self._hidden), 1]
        network = Network.layered(sizes, skip=True, seed=self._seed)
        weights = network.weights
        weights[-network._groups[-1].size :] = 0  # so that the first prediction is the mean
        return Head.of(network.with_weights(weights), self._law or Constrained(), self._binary)

    def _grow_heads(self, heads: int, labels: int) -> None:
        """Have this many heads, and records with this many labels."""
        agent, before = self._agent, self._agent.parts
        new = [self._new_head(self._inputs or 0) for _ in range(len(agent.heads), heads)]
        agent.heads = (*agent.heads, *new)
        agent.label_count, agent.note_count = labels, NOTES * len(agent.heads)
        self._stream.widen(before)
        self._quick = None

    def _check_inputs(self, inputs: Columns) -> None:
        if self._inputs is None:
            return
        if self._names is not None and inputs.names is not None:
            for name in set(inputs.names) - set(self._names):
                raise InputError(f"unknown input {name!r}; {suggestion(name, self._names)}")
        elif inputs.values.shape[1] != self._inputs:
            raise InputError(f"a row must have {self._inputs} inputs, not {inputs.values.shape[1]}")

    def _begin(self, inputs: Columns) -> None:
        count = inputs.values.shape[1]
        head = self._new_head(count)
        self._agent = self._new_agent(
            needs_spacing=head.motion.needs_spacing,
            label_count=1,
            feature_count=count,
            note_count=NOTES,
            senses=Senses.of(count),
            heads=(head,),
        )
        buffer = self._buffer_for(sum(self._agent.parts))
        self._stream = Stream.of(self._agent, self._spacing, buffer)
        self._inputs, self._names = count, inputs.names

    def _feed(self, task: int, rows: Rows, level: float) -> Floats:
        if self._inputs is None:
            self._begin(rows.inputs)
        self._timeline = rows.timeline
        labels = self._encode(rows.labels)
        inputs = rows.inputs.arranged(self._names) if self._names else rows.inputs.values
        return self._drive(task, rows.times, inputs, labels, rows.known_at, level)
