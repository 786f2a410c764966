"""A module as the laws see it: one vector of weights, and neurons that depend on it."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from leastaction import checks
from leastaction.errors import InputError, suggestion
from leastaction.native.state import Floats

_RESHAPES = ("Clone", "Select", "View", "Squeeze", "Unsqueeze", "Reshape")  # nodes of a graph


class Neurons(NamedTuple):
    """What one forward pass gave, with no batch axis and with its graph."""

    hidden: list[Tensor]  # in the order of `neurons`, and once for each call of a submodule
    outputs: Tensor
    repeats: list[bool]  # for each of the hidden, whether it is the outputs over again

    def flat(self) -> Tensor:
        """Every neuron once, with the outputs last."""
        own = [part for part, repeat in zip(self.hidden, self.repeats, strict=True) if not repeat]
        return torch.cat([part.flatten() for part in (*own, self.outputs)])


class Body:
    """The weights are the parameters that require a gradient, in the order of `parameters()`."""

    def __init__(self, module: Any, neurons: Iterable[Any] | None) -> None:
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"Learner takes a torch.nn.Module and a law, not {module!r}")
        self.module, self._layers = module, _submodules(module, neurons)
        self._named = _trained(module)
        self.parameters = list(self._named.values())
        if not self.parameters:
            raise InputError("the module has no parameter that requires a gradient")
        if len({each.device for each in self.parameters}) > 1:
            raise InputError("the module's parameters must all be on one device")
        if not all(each.is_floating_point() for each in self.parameters):
            raise InputError("the module's parameters must be real numbers")

    @property
    def dtype(self) -> Any:
        """That of a law's state, which needs at least 32 bits for its small steps to add up."""
        wide = any(each.dtype == torch.float64 for each in self.parameters)
        return torch.float64 if wide else torch.float32

    def names(self) -> list[list[str]]:
        """Those of the parameters that are weights, and those of the submodules in `neurons`."""
        by_identity = {id(layer): name for name, layer in self.module.named_modules()}
        return [list(self._named), [by_identity.get(id(layer), "") for layer in self._layers]]

    def check_parameters(self) -> None:
        """Refuse a module whose weights are no longer the same parameters."""
        if list(map(id, _trained(self.module).values())) != list(map(id, self.parameters)):
            raise InputError(
                "parameters of the module have been frozen, thawed or replaced since the Learner "
                "was made; make a new Learner for it"
            )

    def tensor(self, values: Any) -> Tensor:
        """Numbers in the type and on the device of a law's state."""
        return torch.as_tensor(values, dtype=self.dtype, device=self.parameters[0].device)

    def by_weight(self, name: str, values: Any) -> Floats:
        """A law's parameter, as one value a weight."""
        size = sum(each.numel() for each in self.parameters)
        if np.shape(values) not in ((), (size,)):
            raise InputError(f"{name} has {np.size(values)} values for a module of {size} weights")
        return np.full(size, values, float)

    def fan_ins(self) -> Floats:
        """For each weight, how many arcs lead to its neuron. A bias has its layer's number."""
        arcs: dict[int, int] = {}
        for layer in self.module.modules():
            own = list(layer.parameters(recurse=False))
            widest = max((each[0].numel() for each in own if each.ndim > 1), default=1)
            arcs |= {id(each): each[0].numel() if each.ndim > 1 else widest for each in own}
        sizes = [each.numel() for each in self.parameters]
        return np.repeat([float(arcs[id(each)]) for each in self.parameters], sizes)

    def count_neurons(self, x: Tensor) -> int:
        """The inputs, and the outputs of the layers that have parameters of their own."""
        layers = [m for m in self.module.modules() if list(m.parameters(recurse=False))]
        with torch.no_grad():
            found = self._run(x, layers, self._detached(self.weights()))[0]
        return int(x.numel() + sum(each.numel() for calls in found for each in calls))

    def weights(self) -> Tensor:
        """The parameters as they are, in a new vector that has their graph."""
        return self._joined(self.parameters)

    def load(self, weights: Tensor) -> None:
        """Write weights into the parameters."""
        with torch.no_grad():
            for parameter, part in zip(self.parameters, self._split(weights), strict=True):
                parameter.copy_(part)

    def forward(self, x: Tensor, *, again: bool = False) -> Neurons:
        """One row through the module, as a batch of one.

        A further pass for the same row goes `again`, and leaves running statistics as they are.
        """
        found, outputs = self._run(x, self._layers, self._buffers() if again else {})
        for layer, calls in zip(self._layers, found, strict=True):
            if not calls:
                raise InputError(f"`neurons` has {layer}, which gave no tensor on this row")
        hidden = [each for calls in found for each in calls]
        repeats = [h.numel() == outputs.numel() and _is_copy(h, outputs) for h in hidden]
        return Neurons(hidden, outputs, repeats)

    def outputs_with(self, weights: Tensor, x: Tensor) -> Tensor:
        """The outputs under other weights. The module does not change, nor do its buffers."""
        with torch.no_grad():
            return self._run(x, [], self._detached(weights))[1]

    def pull_back(self, values: Tensor, by_value: Tensor | None = None, **keep: bool) -> Tensor:
        """Jᵀ by_value, for J the Jacobian of some values with respect to the weights."""
        if not values.requires_grad:
            return torch.zeros_like(self.weights())
        by_value = None if by_value is None else by_value.to(values.dtype)
        parts = torch.autograd.grad(
            values, self.parameters, by_value, retain_graph=True, materialize_grads=True, **keep
        )
        return self._joined(parts)

    def _run(
        self, x: Tensor, layers: Sequence[Any], instead: dict[str, Tensor]
    ) -> tuple[list[list[Tensor]], Tensor]:
        found: list[list[Tensor]] = [[] for _ in layers]
        hooks = [
            layer.register_forward_hook(partial(_note, calls))
            for layer, calls in zip(layers, found, strict=True)
        ]
        batch = x[None].clone()  # the module may work in place
        try:
            if instead:
                places = _in_each_place(self.module, instead)
                outputs = torch.func.functional_call(self.module, places, batch, tie_weights=False)
            else:
                outputs = self.module(batch)
        finally:
            for hook in hooks:
                hook.remove()
        if not torch.is_tensor(outputs):
            raise InputError(f"the module must return one tensor, not {type(outputs).__name__}")
        return found, _unbatched(outputs).clone()  # it may be a view of a parameter

    def _detached(self, weights: Tensor) -> dict[str, Tensor]:
        pairs = zip(self._named.items(), self._split(weights.detach()), strict=True)
        return self._buffers() | {name: part.to(like.dtype) for (name, like), part in pairs}

    def _buffers(self) -> dict[str, Tensor]:
        return {name: buffer.clone() for name, buffer in self.module.named_buffers()}

    def _split(self, weights: Tensor) -> list[Tensor]:
        parts = weights.split([each.numel() for each in self.parameters])
        return [part.view(like.shape) for part, like in zip(parts, self.parameters, strict=True)]

    def _joined(self, parts: Iterable[Tensor]) -> Tensor:
        return torch.cat([part.to_dense().flatten() for part in parts]).to(self.dtype)


def as_tensor(name: str, values: Any) -> Tensor:
    """A user's tensor as it is, or any other numbers in float64."""
    return values if torch.is_tensor(values) else torch.from_numpy(checks.floats(name, values))


def _trained(module: Any) -> dict[str, Tensor]:
    return {name: each for name, each in module.named_parameters() if each.requires_grad}


def _in_each_place(module: Any, instead: dict[str, Tensor]) -> dict[str, Tensor]:
    """The stand-ins under one name for each attribute that holds their tensors.

    Torch's own tying swaps a layer that has two names twice, and then puts a stand-in back.
    """
    own = dict(module.named_parameters()) | dict(module.named_buffers())
    by_identity = {id(own[name]): each for name, each in instead.items()}
    return {
        name: by_identity[id(each)]
        for prefix, layer in module.named_modules()
        for members in (layer.named_parameters, layer.named_buffers)
        for name, each in members(prefix, recurse=False, remove_duplicate=False)
        if id(each) in by_identity
    }


def _note(calls: list[Tensor], layer: Any, inputs: Any, output: Any) -> None:
    """Keep a copy of a layer's output, as the next layer may work in place."""
    if torch.is_tensor(output):
        calls.append(_unbatched(output).clone())


def _unbatched(values: Tensor) -> Tensor:
    return values[0] if values.ndim > 1 and len(values) == 1 else torch.atleast_1d(values)


def _is_copy(hidden: Tensor, outputs: Tensor) -> bool:
    """Whether both come from one result, through nothing but copies and views."""
    return _origin(hidden) is _origin(outputs)


def _origin(values: Tensor) -> Any:
    node = values.grad_fn
    while node is not None and node.name().startswith(_RESHAPES):
        node = node.next_functions[0][0]
    return node


def _submodules(module: Any, neurons: Iterable[Any] | None) -> list[Any]:
    named = dict(module.named_modules())
    layers: list[Any] = []
    if isinstance(neurons, str) or not isinstance(neurons, Iterable | None):
        raise InputError(f"neurons must be a list of submodules or of their names, not {neurons!r}")
    for given in neurons or ():
        if isinstance(given, str) and given not in named:
            raise InputError(f"the module has no submodule {given!r}; {suggestion(given, named)}")
        layer = named[given] if isinstance(given, str) else given
        if not any(layer is each for each in named.values()):
            raise InputError(f"`neurons` has {given!r}, which is no part of the module")
        if not any(layer is each for each in layers):
            layers.append(layer)
    return layers
