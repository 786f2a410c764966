"""The bare equations: one network under one law."""

from functools import partial
from typing import Any, Self, cast

import numpy as np

from leastaction.archive.schema import Record
from leastaction.engine import loop
from leastaction.engine.agent import Agent, Features
from leastaction.engine.bare import Bare
from leastaction.engine.engine import Engine
from leastaction.errors import DivergenceError, InputError, suggestion
from leastaction.laws.law import Law
from leastaction.models.columns import Columns
from leastaction.models.model import Model
from leastaction.models.rows import Rows, read_numbers
from leastaction.models.saving import settings
from leastaction.native.state import Floats
from leastaction.network.forces import SOFTMAX, SQUARED
from leastaction.network.network import Network
from leastaction.network.potential import Potential


class Learner(Model):
    """A network whose weights move by a law, on raw inputs. Each prediction has shape (outputs,).

    Args:
        network: the graph and the first weights. It is left unchanged.
        law: how the weights move.
        spacing: τ, the nominal time between rows. Left out, it is measured from the stream.
        potential: from `leastaction.potentials`; by default the squared loss.
        buffer: how many rows, and how many labels, may wait for each other.
    """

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
        stream = loop.Stream.of(Features(), agent, self._spacing, self._buffer_for(agent))
        self._engine = Engine(stream, partial(_blank, network, law, potential))
        self._is_squared = agent.forces.loss == SQUARED

    @property
    def _agent(self) -> Bare:
        return cast(Bare, self._stream.agent)

    @property
    def network(self) -> Network:
        """The network with its weights as of the last row."""
        if self._timeline is None:
            return self._network
        loop.run(self._stream, self._blank_row(loop.PRESENT))
        motion = self._agent.motion
        return self._network.with_weights(motion.net.public(motion.predicted_weights()))

    def run(self, t: Any, X: Any, Y: Any = None, known_at: Any = None) -> Floats:
        """Predict and learn many rows, with the same result as `step` on each.

        `known_at` gives the time at which each row's label arrives; it serves only later rows.
        """
        return self._run(t, X, Y, known_at)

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

    def _read_labels(self, Y: Any, rows: int, *, single: bool) -> Columns:
        outputs = self._network.outputs
        labels = read_numbers(Y, rows, outputs, single=single)
        values, missing = labels.values, np.isnan(labels.values)
        if values.shape[1] != outputs:
            raise InputError(f"a label must have {outputs} values, not {values.shape[1]}")
        if not self._is_squared:
            labels.refuse("y", (values < 0) | (values > 1), "this loss takes labels from 0 to 1")
        if self._agent.forces.loss == SOFTMAX:
            unfit = ~missing.all(axis=1) & ~(np.abs(values.sum(axis=1) - 1) < 1e-6)
            if unfit.any():
                row = int(np.argmax(unfit))
                cause = f"a softmax label must sum to 1 or be wholly missing, unlike {values[row]}"
                raise InputError(cause, row)
        return labels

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

    def _feed(self, task: int, rows: Rows, level: float) -> Floats:
        self._timeline = rows.timeline
        if task == loop.STEP:
            self._names = self._names or rows.inputs.names
        inputs = rows.inputs.arranged(self._names) if self._names else rows.inputs.values
        return self._drive(task, rows, inputs, rows.labels.values, level)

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


def _blank(network: Network, law: Law, potential: Potential | None, like: Agent) -> Bare:
    """A `Learner`'s agent never changes its shape, so a blank one needs nothing from `like`."""
    return Bare.of(network, law, potential)
