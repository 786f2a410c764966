"""A potential on a module, as the squares that the laws read."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from leastaction.errors import InputError
from leastaction.native.compiler import Entry
from leastaction.native.state import Floats
from leastaction.network import forces
from leastaction.network.instant import Previous
from leastaction.network.network import Network
from leastaction.network.potential import Loss, Penalty, Potential, Region, Sum, limits
from leastaction.network.squares import LEAST_CURVATURE, Squares
from leastaction.network.written import finite_value
from leastaction.torch.body import Body, Neurons
from leastaction.torch.coherence import Memory, OnModules
from leastaction.torch.instant import Given, Instant

_MOST_OUTPUTS = 4096  # under a built-in term, which has a square for each
_MOST_DIRECTIONS = 128  # outputs over which a function's whole curvature is found


class Expansion(NamedTuple):
    """½ Σ (slope · d + residual)², where d is the change of the outputs, or for a pull, of W."""

    slopes: Tensor
    residuals: Tensor
    pulls: list[tuple[Tensor, float]]
    memories: list[Memory]  # to keep once the row is learned

    @property
    def acts(self) -> bool:
        """Whether there is any square."""
        return bool(len(self.residuals) or self.pulls)


@Entry
def _expand(compiled: forces.Forces, t: float, x: Floats, y: Floats) -> None:
    compiled.expand(t, x, y, 1.0, True)


class Forces:
    """The built-in terms on the outputs are those of `leastaction.Learner`, and run on the CPU.

    The others are functions of an instant, and torch differentiates them.
    """

    def __init__(
        self, terms: tuple[Potential, ...], body: Body, outputs: int, curved: bool
    ) -> None:
        self._body, self._curved = body, curved
        self._functions = [t for t in terms if isinstance(t, Loss | Penalty | Region | OnModules)]
        self._has_loss = any(isinstance(term, Loss) for term in terms)
        self.memories: list[Memory] = [{} for _ in self._functions]
        built_in = tuple(term for term in terms if not any(term is f for f in self._functions))
        self.compiled, self.loss = None, forces.SQUARED
        if built_in or not self._has_loss:
            if outputs > _MOST_OUTPUTS:
                raise InputError(
                    f"the built-in potentials take at most {_MOST_OUTPUTS} outputs, not {outputs}; "
                    "write the loss as potentials.Loss(function)"
                )
            potential = Sum(built_in) if built_in else None
            self.compiled = forces.Forces.of(
                potential, Network.layered([0, outputs]), curved=curved
            )
            self.loss = self.compiled.loss

    def predict(self, outputs: Tensor) -> Tensor:
        """The outputs, or the probabilities that they stand for."""
        if self.loss == forces.SOFTMAX:
            return outputs.flatten().softmax(dim=0).view(outputs.shape)
        return outputs.sigmoid() if self.loss == forces.LOGISTIC else outputs

    def expand(self, given: Given, neurons: Neurons, previous: Previous | None) -> Expansion:
        """The potential on a row that has just gone through the module."""
        squares, pulls, memories, straight = [], [], [], []
        for term, memory in zip(self._functions, self.memories, strict=True):
            outputs = neurons.outputs.clone()  # a node of the graph that only this term reaches
            label = given.label.to(outputs).view(outputs.shape) if isinstance(term, Loss) else None
            instant = Instant(self._body, given, neurons._replace(outputs=outputs), label, previous)
            value, later = self._value(term, instant, memory)
            memories.append(later)
            if value is None or not value.requires_grad:
                continue
            if not self._curved:
                straight.append((term, value))
            elif outputs.numel() <= _MOST_DIRECTIONS and _sees_only(value, outputs):
                squares.append(self._on_outputs(term, value, outputs))
            else:
                pulls += self._on_weights(term, value)
        pulls += self._together(straight)
        # These come last, as they move the trace of a `Coherence`, and a function may fail.
        squares.insert(0, self._built_in(given, neurons.outputs))
        slopes, residuals = (np.concatenate(parts) for parts in zip(*squares, strict=True))
        return Expansion(self._body.tensor(slopes), self._body.tensor(residuals), pulls, memories)

    def _built_in(self, given: Given, outputs: Tensor) -> Squares:
        compiled = self.compiled
        if compiled is None:
            return Squares(np.zeros((0, outputs.numel())), np.zeros(0))
        label = np.full(outputs.numel(), math.nan) if self._has_loss else given.label.numpy()
        _expand(compiled, given.t, _floats(outputs), label)
        compiled.raise_failure()
        if compiled.count and not self._curved:
            return Squares.straight(compiled.gradient)
        return Squares(compiled.slopes[: compiled.count], compiled.residuals[: compiled.count])

    def _value(self, term: Any, instant: Instant, memory: Memory) -> tuple[Any, Memory]:
        if isinstance(term, OnModules):
            value, memory = term._value(instant, memory, self.predict)
        elif isinstance(term, Region):
            value = _region(term, instant)
        elif isinstance(term, Loss) and instant.label.isnan().all():
            value = None
        else:
            value = term.function(instant)
            if isinstance(value, int | float) and value == 0:  # it does not act on this row
                return None, memory
            if not torch.is_tensor(value) or value.numel() != 1:
                raise InputError(f"{term!r} must give a tensor of one number, or 0, not {value!r}")
        if value is not None:
            value = value.sum()
            finite_value(term, value.item())
        return value, memory

    def _together(self, values: Sequence[tuple[Potential, Tensor]]) -> list[tuple[Tensor, float]]:
        """For a law that reads only the gradient, one backward pass serves every term."""
        if not values:
            return []
        gradient = self._body.pull_back(sum(value for _, value in values))
        if not gradient.isfinite().all():
            for term, value in values:
                _finite(term, self._body.pull_back(value))
        return [(gradient, 1.0)] if gradient.any() else []

    def _on_outputs(self, term: Potential, value: Tensor, outputs: Tensor) -> Squares:
        slope = torch.autograd.grad(value, outputs, create_graph=True)[0].flatten()
        gradient, size = _floats(_finite(term, slope)), slope.numel()
        if not gradient.any():
            return Squares(np.zeros((0, size)), np.zeros(0))
        curvature = np.zeros((size, size))
        for i in range(size if slope.requires_grad else 0):
            row = torch.autograd.grad(slope[i], outputs, retain_graph=True, materialize_grads=True)
            curvature[i] = _floats(row[0])
        return Squares.of(curvature, gradient, np.eye(size))

    def _on_weights(self, term: Potential, value: Tensor) -> list[tuple[Tensor, float]]:
        """One square along the gradient, with the curvature that V has in that direction."""
        slope = self._body.pull_back(value, create_graph=True)
        gradient = _finite(term, slope.detach())
        if not (length := gradient.norm().item()):
            return []
        unit = gradient / length
        bend = abs((self._body.pull_back(slope, unit) @ unit).nan_to_num(0.0, 0.0, 0.0).item())
        root = math.sqrt(max(bend, LEAST_CURVATURE))
        return [(root * unit, length / root)]


def _region(term: Region, instant: Instant) -> Tensor:
    shape = tuple(instant.inputs.shape)
    term._check(shape, instant.outputs.numel())
    point = term._point(instant.t, _floats(instant.inputs).reshape(shape))
    outputs = instant.at(point).outputs.flatten()
    bounds = (outputs.new_tensor(bound) for bound in limits(term.lower, term.upper))
    return 0.5 * term.strength * (outputs - outputs.clamp(*bounds)).square().sum()


def _sees_only(value: Tensor, outputs: Tensor) -> bool:
    """Whether a value depends on the outputs, and on no parameter except through them."""
    waiting, seen = [value.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        if hasattr(node, "variable"):
            return False
        seen.add(node)
        if node is not outputs.grad_fn:
            waiting += [before for before, _ in node.next_functions]
    return outputs.grad_fn in seen


def _finite(term: Potential, gradient: Tensor) -> Tensor:
    if not gradient.isfinite().all():
        raise InputError(f"the gradient of {term!r} is not finite")
    return gradient


def _floats(values: Tensor) -> Floats:
    floats: Floats = values.detach().cpu().double().flatten().numpy().copy()
    return floats
