"""The bare equations: one network under one law."""

from functools import partial
from typing import Any, Self, cast

import numpy as np

from leastaction.archive.schema import Record
from leastaction.engine import loop
from leastaction.engine.agent import Agent, Features
from leastaction.engine.bare import Bare
from leastaction.engine.engine import Engine
from leastaction.engine.records import NOTES, STOPPED
from leastaction.errors import DivergenceError, InputError, suggestion
from leastaction.laws.constrained import ConstrainedMotion
from leastaction.laws.law import Law, Motion
from leastaction.laws.riccati import RiccatiMotion
from leastaction.models.arguments.columns import Columns
from leastaction.models.arguments.rows import Rows, read_numbers
from leastaction.models.model import Model
from leastaction.models.quick import blank_row
from leastaction.models.saving import settings
from leastaction.native.state import Floats
from leastaction.network.editing import Editor, GraphEdit
from leastaction.network.forces import SOFTMAX, SQUARED
from leastaction.network.network import Network
from leastaction.network.potential import Potential

_MEAN_ROWS = 256  # over which a removed arc's source is averaged


class Learner(Model):
    """A network whose weights move by a law, on raw inputs. Each prediction has shape (outputs,).

    Args:
        network: the graph and the first weights. It is left unchanged.
        law: how the weights move.
        spacing: τ, the nominal time between rows. Left out, it is measured from the stream.
        potential: from `leastaction.potentials`; by default the squared loss.
        buffer: how many of the latest rows are kept exactly, for late labels, as in `Regressor`.
    """

    _no_input = 0.0

    def __init__(
        self,
        network: Network,
        law: Law,
        *,
        spacing: float | None = None,
        potential: Potential | None = None,
        buffer: int | None = None,
    ) -> None:
        super().__init__(law, spacing, buffer)
        if not isinstance(network, Network) or law is None:
            raise InputError(f"Learner takes a Network and a law, not {network!r} and {law!r}")
        self._network, self._potential, self._inputs = network, potential, network.inputs
        agent = Bare.of(network, law, potential)
        stream = loop.Stream.of(Features(), agent, self._spacing, network.inputs)
        blank = partial(_blank, network, law, potential)
        self._engine = Engine(stream, blank, self._reach_for(agent))
        self._is_squared = agent.forces.loss == SQUARED

    @property
    def _agent(self) -> Bare:
        return cast(Bare, self._stream.agent)

    @property
    def network(self) -> Network:
        """The network with its weights as of the last row."""
        if self._timeline is None:
            return self._network
        motion = self._present_motion()
        return self._network.with_weights(motion.net.public(motion.predicted_weights()))

    @property
    def velocities(self) -> Floats | None:
        """The weights' velocities in unit time, under `Constrained` and `Dissipative`."""
        motion = self._present_motion()
        velocities = motion.predicted_velocities()
        return None if velocities is None else motion.net.public(velocities)

    @property
    def multipliers(self) -> Floats | None:
        """Each neuron's δ = λ/ϖ in the last step, under `Constrained`. The inputs have 0."""
        motion = self._agent.motion
        return motion.multipliers() if isinstance(motion, ConstrainedMotion) else None

    @property
    def covariance(self) -> Floats | None:
        """The weights' covariance P just after the last label, under `Riccati`."""
        motion = self._agent.motion
        if not isinstance(motion, RiccatiMotion):
            return None
        matrix = np.zeros((motion.weights.size,) * 2)
        for rows, block in motion.covariance.blocks():
            matrix[np.ix_(motion.net.order[rows], motion.net.order[rows])] = block
        return matrix

    def add_neurons(
        self,
        count: int,
        *,
        sources: Any = None,
        targets: Any = None,
        activation: str | None = None,
        seed: int = 0,
    ) -> range:
        """Add hidden neurons, and return their numbers. Later neurons' numbers rise by `count`.

        By default they are like the last hidden neuron, and feed the outputs. Their arcs to the
        targets start at 0, so no prediction changes.
        """
        edit, numbers = Editor(self.network).add_neurons(count, sources, targets, activation, seed)
        self._adopt(edit)
        return numbers

    def add_arcs(self, arcs: Any) -> None:
        """Add arcs, each a pair (source, target), with the weight 0."""
        self._adopt(Editor(self.network).add_arcs(arcs))

    def remove_neurons(self, neurons: Any) -> None:
        """Remove hidden neurons with their arcs. Later neurons' numbers fall to fill the gaps."""
        self._adopt(Editor(self.network).remove_neurons(neurons, self._mean_neurons()))

    def remove_arcs(self, arcs: Any) -> None:
        """Remove arcs. What each carried on average of late goes into its target's bias."""
        self._adopt(Editor(self.network).remove_arcs(arcs, self._mean_neurons()))

    def _present_motion(self) -> Motion:
        """The law's state, having just predicted at the last row's time.

        Stopped rows learn nothing, so labels may be due after them. Then it is a twin's state.
        """
        stream = self._stream
        if self._timeline is not None:
            job = blank_row(stream, self._network.inputs, self._answer_size())
            if loop.run(stream, job) == loop.OVERDUE:
                stream = self._engine.look_ahead(job) or stream
        return cast(Bare, stream.agent).motion

    def _mean_neurons(self) -> Floats:
        records = self._stream.ledger.records.recent[-self._engine.reach.rows :]
        inputs = records[records[:, STOPPED] == 0.0][-_MEAN_ROWS:, NOTES:]
        means: Floats = self.network._neurons_at(inputs).sum(axis=0) / max(len(inputs), 1)
        return means

    def _adopt(self, edit: GraphEdit) -> None:
        """Go on with a changed graph."""
        assert self._law is not None
        if not self._law._fits_any_network():
            raise InputError(
                f"{self._law!r} has a value for each weight, so its network cannot change"
            )
        blank = partial(_blank, edit.network, self._law, self._potential)
        agent = blank(self._agent)
        agent.inherit(self._agent, edit)
        self._engine.restart(agent, blank)
        self._network = edit.network

    def run(
        self,
        t: Any,
        X: Any,
        Y: Any = None,
        known_at: Any = None,
        weight: Any = None,
        window: Any = None,
        valid: Any = None,
    ) -> Floats:
        """Predict and learn many rows, with the same result as `step` on each.

        `known_at` gives the time at which each row's label arrives; it serves only later rows.
        `weight` and `window` are as in `label`, and a row that is not `valid` is passed over.
        """
        return self._run(t, X, Y, known_at, weight=weight, window=window, valid=valid)

    def __repr__(self) -> str:
        return f"Learner({self._network!r}, {self._law!r})"

    def _record(self) -> Record:
        own = {
            "network": settings.network_record(self._network),
            "potential": settings.potential_record(self._potential),
        }
        return {"kind": "Learner"} | super()._record() | own

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        return cls(
            settings.network_of(record["network"]),
            settings.law_of(record["law"]),
            spacing=record["spacing"],
            potential=settings.potential_of(record["potential"]),
            buffer=record["buffer"],
        )._restore(record)

    def _read_labels(self, Y: Any, rows: int, *, single: bool, blank: Any = False) -> Columns:
        outputs, loss = self._network.outputs, self._agent.forces.loss
        return read_labels(Y, rows, outputs, loss, single=single, blank=blank)

    def _encode(self, labels: Columns) -> Floats:
        return labels.values

    def _check_inputs(self, inputs: Columns) -> None:
        if self._names and (name := inputs.first_unknown(self._names)) is not None:
            raise InputError(f"unknown input {name!r}; {suggestion(name, self._names)}")
        if inputs.values.shape[1] != self._inputs:
            raise InputError(f"a row must have {self._inputs} inputs, not {inputs.values.shape[1]}")
        inputs.refuse(
            "x",
            np.isnan(inputs.values),
            "a Learner takes no missing inputs; Regressor and Classifier fill them in",
        )

    def _adapt_to(self, task: int, rows: Rows) -> tuple[Floats, Floats]:
        self._timeline = rows.timeline
        if task == loop.STEP:
            self._names = self._names or rows.inputs.names
        inputs = rows.inputs.arranged(self._names) if self._names else rows.inputs.values
        return inputs, rows.labels.values

    def _divergence(self) -> DivergenceError:
        self._agent.forces.raise_failure()
        return super()._divergence()

    def _answer_size(self) -> int:
        return self._network.outputs

    def _one(self, answer: Floats) -> Floats:
        return answer.copy()

    def _plain_label(self, y: Any) -> Any:
        outputs = self._network._outputs
        if isinstance(y, float):
            return y if outputs == 1 and self._is_squared else None
        plain = type(y) is np.ndarray and y.shape == (outputs,) and y.dtype.kind == "f"
        return y if plain and self._is_squared else None


def read_labels(
    Y: Any, rows: int, outputs: int, loss: int, *, single: bool, blank: Any = False
) -> Columns:
    """Labels for a network's outputs, checked for a loss."""
    labels = read_numbers(Y, rows, outputs, single=single, blank=blank)
    values, missing = labels.values, np.isnan(labels.values)
    if values.shape[1] != outputs:
        raise InputError(f"a label must have {outputs} values, not {values.shape[1]}")
    if loss != SQUARED:
        labels.refuse("y", (values < 0) | (values > 1), "this loss takes labels from 0 to 1")
    if loss == SOFTMAX:
        unfit = ~missing.all(axis=1) & ~(np.abs(values.sum(axis=1) - 1) < 1e-6)
        if unfit.any():
            row = int(np.argmax(unfit))
            cause = f"a softmax label must sum to 1 or be wholly missing, unlike {values[row]}"
            raise InputError(cause, row)
    return labels


def _blank(network: Network, law: Law, potential: Potential | None, like: Agent) -> Bare:
    """The network fixes a `Learner`'s shape, so a blank agent needs nothing from `like`."""
    return Bare.of(network, law, potential)
