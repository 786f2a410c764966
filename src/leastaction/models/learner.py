"""The bare equations: one network under one law."""

from typing import Any

import numpy as np

from leastaction.engine import loop
from leastaction.engine.bare import Bare
from leastaction.errors import DivergenceError, InputError, suggestion
from leastaction.laws.law import Law
from leastaction.models.columns import Columns
from leastaction.models.model import Model
from leastaction.models.rows import Rows, read_numbers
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
        self._agent = Bare.of(network, law, potential)
        self._stream = loop.Stream.of(self._agent, self._spacing, self._buffer_for(self._agent))
        self._is_squared = self._agent.forces.loss == SQUARED

    @property
    def network(self) -> Network:
        """The network with its weights as of the last row."""
        if self._timeline is None:
            return self._network
        batch = self._batch(
            loop.PRESENT,
            np.array([self._stream.clock.now]),
            np.zeros((1, self._network.inputs)),
            np.zeros((1, self._network.outputs)),
            np.zeros(1),
            0.9,
        )
        loop.run(self._stream, batch)
        motion = self._agent.motion
        return self._network.with_weights(motion.net.public(motion.predicted_weights()))

    def run(self, t: Any, X: Any, Y: Any = None, known_at: Any = None) -> Floats:
        """Predict and learn many rows, with the same result as `step` on each.

        `known_at` gives the time at which each row's label arrives; it serves only later rows.
        """
        return self._run(t, X, Y, known_at)

    def __repr__(self) -> str:
        return f"Learner({self._network!r}, {self._law!r})"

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
            for row in np.flatnonzero(unfit)[:1]:
                cause = f"a softmax label must sum to 1 or be wholly missing, unlike {values[row]}"
                raise InputError(cause, int(row))
        return labels

    def _encode(self, labels: Columns) -> Floats:
        return labels.values

    def _check_inputs(self, inputs: Columns) -> None:
        for name in set(inputs.names or ()) - set(self._names or inputs.names or ()):
            raise InputError(f"unknown input {name!r}; {suggestion(name, self._names or ())}")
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
        return self._drive(task, rows.times, inputs, rows.labels.values, rows.known_at)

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
