"""What a potential can see of a module."""

from typing import Any, NamedTuple

from torch import Tensor

from leastaction.network.instant import InstantBase, Previous
from leastaction.torch.body import Body, Neurons, as_tensor


class Given(NamedTuple):
    """What came with one call of `step`."""

    t: float
    inputs: Tensor
    label: Tensor  # flat, of float64 and on the CPU; NaN is missing
    group: int | str | None
    flow: Tensor | None


class Instant(InstantBase):
    """One row in the module. `outputs`, `hidden` and `weights` are differentiable."""

    def __init__(
        self, body: Body, given: Given, neurons: Neurons, label: Any, previous: Previous | None
    ) -> None:
        super().__init__(given.t, given.inputs.clone(), label, previous)
        self.outputs, self.hidden = neurons.outputs, neurons.hidden
        self.group, self.flow = given.group, given.flow
        self._body, self._given = body, given

    @property
    def weights(self) -> Tensor:
        """The parameters as one vector."""
        return self._body.weights()

    def at(self, inputs: Any) -> "Instant":
        """The same instant, had the row had other inputs."""
        x = as_tensor("the inputs of `at`", inputs).to(self.inputs)
        given, neurons = self._given._replace(inputs=x), self._body.forward(x, again=True)
        return Instant(self._body, given, neurons, self._label, self.previous)
